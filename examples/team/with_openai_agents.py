"""An agent of the OpenAI Agents SDK whose tools toolhone tunes."""

from agents import Agent, Runner, function_tool, set_default_openai_api
from openinference.instrumentation import using_session
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from shop import MODEL, TOOLHONE, TOOLS, requests, start_tracing
from toolhone_loader import Loader  # toolhone

start_tracing()
OpenAIAgentsInstrumentor().instrument()
set_default_openai_api("chat_completions")

agent = Agent(name="shop", model=MODEL, tools=[function_tool(tool) for tool in TOOLS])
loader = Loader(TOOLHONE)  # toolhone

for session, request in requests():
    with using_session(session):
        tuned = agent.clone(tools=loader.tools(agent.tools, session))  # toolhone
        print(Runner.run_sync(tuned, request).final_output)
