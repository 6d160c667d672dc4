"""A LangGraph agent whose tools toolhone tunes."""

from langchain.agents import create_agent
from langchain_core.tools import tool
from openinference.instrumentation.langchain import LangChainInstrumentor
from shop import MODEL, TOOLHONE, TOOLS, requests, start_tracing
from toolhone_loader import Loader  # toolhone

start_tracing()
LangChainInstrumentor().instrument()

tools = [tool(function) for function in TOOLS]
loader = Loader(TOOLHONE)  # toolhone

for session, request in requests():
    graph = create_agent(f"openai:{MODEL}", loader.tools(tools, session))  # toolhone
    try:
        state = graph.invoke(
            {"messages": [{"role": "user", "content": request}]}, {"configurable": {"thread_id": session}}
        )
        print(state["messages"][-1].content)
    except LookupError as cause:
        print(cause)
