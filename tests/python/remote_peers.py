"""The MCP SDK's server over streamable HTTP; and its client, which must see it alike directly and through the proxy.

usage: remote_peers.py serve | remote_peers.py URL TOOLHONE
"""

import asyncio
import os
import socket
import sys
from typing import Annotated

import uvicorn
from mcp import Client, StdioServerParameters, stdio_client
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import Field


def serve():
    server = MCPServer("shop")

    @server.tool()
    def get_stock(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        """Count the stock of a region."""
        return f"plenty in {region}"

    @server.tool()
    async def count(context: Context) -> str:
        """Count to two."""
        for step in (1, 2):
            await context.report_progress(step, 2)
        return "done"

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])


async def session(transport, mode):
    steps = []

    async def note(progress, total, message):
        steps.append(progress)

    async with Client(transport, mode=mode) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        calls = [client.call_tool("get_stock", {"region": "Zürich"}), client.call_tool("no_such", {})]
        results = await asyncio.gather(*calls, client.call_tool("count", {}, progress_callback=note))
        return client.protocol_version, names, steps, [(it.is_error, it.content[0].text) for it in results]


async def compare(url, toolhone):
    arguments = ["proxy", "--server", "shop", "--url", url]
    proxy = StdioServerParameters(command=toolhone, args=arguments, env=dict(os.environ))
    seen = [(await session(url, mode), await session(stdio_client(proxy), mode)) for mode in ("auto", "legacy")]
    for direct, through in seen:
        assert direct == through and direct[2] == [1, 2], (direct, through)
    assert [direct[0] for direct, _ in seen] == ["2026-07-28", "2025-11-25"], seen


if sys.argv[1] == "serve":
    serve()
else:
    asyncio.run(compare(*sys.argv[1:]))
