"""Stands in for a model, at OpenAI's chat address, so that the examples run with no key.

It tracks a parcel one time in five, and nine times in ten once the tool's description says when to prefer it.
Otherwise it searches the orders for the order's number, which fails.

usage: scripted_model.py [PORT]
"""

import json
import random
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def reply(messages: list[Any], tools: list[Any]) -> dict[str, Any]:
    said = str(messages[-1]["content"])
    if messages[-1]["role"] == "tool":
        return {"role": "assistant", "content": said}
    descriptions = {tool["function"]["name"]: tool["function"]["description"] for tool in tools}
    chance = 0.9 if "Prefer it" in descriptions["track_parcel"] else 0.2
    if not (order := re.search(r"\d+", said)):
        call = {"name": "get_opening_hours", "arguments": "{}"}
    elif random.Random(said).random() < chance:
        call = {"name": "track_parcel", "arguments": json.dumps({"order": int(order[0])})}
    else:
        call = {"name": "search_orders", "arguments": json.dumps({"query": order[0]})}
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "call_1", "type": "function", "function": call}],
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = reply(request["messages"], request["tools"])
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        answer = {"id": "1", "object": "chat.completion", "created": 1, "model": "scripted", "usage": usage}
        body = json.dumps({**answer, "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8000), Handler)
print(f"listening on http://127.0.0.1:{server.server_port}", file=sys.stderr, flush=True)
server.serve_forever()
