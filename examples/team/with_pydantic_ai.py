"""A Pydantic AI agent whose tools toolhone tunes."""

from pydantic_ai import Agent
from pydantic_ai.capabilities import PrepareTools  # toolhone
from shop import MODEL, TOOLHONE, TOOLS, requests, start_tracing
from toolhone_loader import Loader  # toolhone

start_tracing()
Agent.instrument_all()

loader = Loader(TOOLHONE)  # toolhone
tuned = PrepareTools[None](lambda run, tools: loader.tools(tools, run.conversation_id))  # toolhone
agent = Agent(f"openai-chat:{MODEL}", tools=TOOLS, capabilities=[tuned])  # toolhone

for session, request in requests():
    try:
        print(agent.run_sync(request, conversation_id=session).output)
    except LookupError as cause:
        print(cause)
