"""Measures stdio MCP relays in front of one server: start-up, a call, memory and the list's tokens. Linux only."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

ROUNDS = 15
CALLS = 400
TOOL = "get_current_time"


class Connection:
    def __init__(self, command: Sequence[str | Path]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self.sent = 0

    def tell(self, message: dict[str, object]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method: str, params: dict[str, Any]) -> bytes:
        """The reply as it came, so that the time is not the parser's."""
        self.sent += 1
        self.tell({"id": self.sent, "method": method, "params": params})
        assert self.process.stdout
        reply: bytes = self.process.stdout.readline()
        return reply


def mebibytes(pid: int) -> float:
    """The peak of a process and of all below it, without the server."""
    process = Path(f"/proc/{pid}")
    if b"catalog_server.py" in b"".join((process / "cmdline").read_bytes().split(b"\0")[:2]):
        return 0
    peak = int((process / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    children = [child for task in (process / "task").iterdir() for child in (task / "children").read_text().split()]
    return peak + sum(mebibytes(int(child)) for child in children)


def call_for(names: list[str]) -> dict[str, Any]:
    """The same call, through whichever wrapper the relay has."""
    arguments = {"timezone": "UTC"}
    for name in names:
        if name.endswith("invoke_tool"):
            return {"name": name, "arguments": {"tool_name": TOOL, "tool_input": arguments}}
        if name == "call_gated_tool":
            return {"name": name, "arguments": {"name": TOOL, "arguments": arguments}}
    return {"name": TOOL, "arguments": arguments}


def session(command: Sequence[str | Path]) -> tuple[list[float], list[Any]]:
    start = time.perf_counter()
    connection = Connection(command)
    client = {"name": "claude-code", "version": "1"}
    connection.ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
    connection.tell({"method": "notifications/initialized"})
    listed = connection.ask("tools/list", {})
    start_up = time.perf_counter() - start
    tools = json.loads(listed)["result"]["tools"]
    call, times = call_for([tool["name"] for tool in tools]), []
    for _ in range(CALLS):
        start = time.perf_counter()
        reply = connection.ask("tools/call", call)
        times.append(time.perf_counter() - start)
        assert b"UTC" in reply and b'"isError":true' not in reply, reply
    memory = mebibytes(connection.process.pid)
    connection.process.communicate(timeout=30)
    return [start_up * 1000, statistics.median(times) * 1000, memory], tools


def compare(entrants: dict[str, Sequence[str | Path]], tokens_of: Callable[[list[Any]], int]) -> None:
    """The first entrant is the server alone; times are what each other one adds to it."""
    rounds = [{name: session(command) for name, command in entrants.items()} for _ in range(ROUNDS)]
    medians = {name: [statistics.median(each[name][0][i] for each in rounds) for i in range(3)] for name in entrants}
    alone = next(iter(medians.values()))
    print(f"in front of 436 tools (alone: start-up {alone[0]:.0f} ms, a call {alone[1]:.3f} ms)")
    for name, (start_up, call, memory) in medians.items():
        added = f"start-up {start_up - alone[0]:+7.1f} ms  call {call - alone[1]:+.3f} ms"
        print(f"  {name:<22} {added}  {memory:5.1f} MiB  {tokens_of(rounds[0][name][1]):7} tokens", flush=True)
