"""An MCP server that lists toolhone's texts. It knows no session, so it serves none that is on trial."""

from mcp.server import MCPServer
from mcp.types import Tool
from shop import TOOLHONE, TOOLS, start_tracing
from toolhone_loader import Loader  # toolhone

start_tracing()
loader = Loader(TOOLHONE)  # toolhone


class TunedServer(MCPServer):  # toolhone
    async def list_tools(self) -> list[Tool]:  # toolhone
        return loader.tools(await super().list_tools())  # toolhone


server = TunedServer("shop")
for tool in TOOLS:
    server.add_tool(tool)
server.run()
