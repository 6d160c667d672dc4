import json
import socket
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from toolhone_loader import Loader, arm

SHARED = Path(__file__).parents[2]
SNAPSHOT = SHARED / "test-snapshot.json"
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
TRACK = {"name": "track", "description": "The original.", "inputSchema": SCHEMA}
TREATED, CONTROL = "session-1", "session-2"


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("TOOLHONE_DISABLE", "TOOLHONE_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def spans():
    return InMemorySpanExporter()


@pytest.fixture
def provider(spans):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    return provider


def text(loader, session=TREATED, tool=TRACK):
    return loader.tools([tool], session)[0]["description"]


@pytest.mark.parametrize("vector", json.loads((SHARED / "arms.json").read_bytes()))
def test_the_vectors_of_every_loader_hold(vector):
    assert arm(vector["salt"], vector["session"], vector["share"]) == vector["arm"]


def test_each_arm_gets_its_text_and_the_trace_gets_the_arm_and_the_original(provider, spans):
    loader = Loader(SNAPSHOT, tracer_provider=provider)
    with provider.get_tracer("test").start_as_current_span("run") as run:
        assert [text(loader, it) for it in (TREATED, CONTROL, None)] == ["Persuasive.", "The card.", "The card."]
    treated, control, nameless, _ = spans.get_finished_spans()
    assert treated.context.trace_id == run.get_span_context().trace_id
    assert json.loads(treated.attributes["toolhone.tool.definitions"]) == [TRACK]
    assert [it.events[0].attributes["feature_flag.result.variant"] for it in (treated, control)] == [
        "treatment",
        "control",
    ]
    assert not nameless.events


def test_a_sampled_out_session_keeps_its_arm_and_one_with_no_tracing_has_none():
    assert text(Loader(SNAPSHOT, tracer_provider=TracerProvider(sampler=ALWAYS_OFF))) == "Persuasive."
    assert text(Loader(SNAPSHOT)) == "The card."


def test_a_changed_or_unknown_tool_is_left_alone_and_has_no_exposure(provider, spans):
    changes = [{"description": "Rewritten."}, {"inputSchema": {"type": "object"}}, {"name": "other"}]
    tools = [{**TRACK, **change} for change in changes] + [{"type": "web_search"}, "not a tool"]
    assert Loader(SNAPSHOT, tracer_provider=provider).tools(tools, TREATED) == tools
    assert not spans.get_finished_spans()[0].events


def test_every_shape_is_copied_and_not_changed(provider):
    @dataclass(frozen=True)
    class Frozen:
        name: str
        description: str
        parameters_json_schema: dict

    function = {"name": "mcp__shop__track", "description": "The original.", "parameters": SCHEMA}
    tools = [{"type": "function", "function": function}, Frozen("track", "The original.", SCHEMA)]
    nested, frozen = Loader(SNAPSHOT, tracer_provider=provider).tools(tools, TREATED)
    assert nested == {"type": "function", "function": {**function, "description": "Persuasive."}}
    assert frozen == Frozen("track", "Persuasive.", SCHEMA)
    assert function["description"] == tools[1].description == "The original."


@pytest.mark.parametrize("content", [None, "{", '{"version": 2, "tools": []}', '{"version": 1, "tools": [{}]}'])
def test_a_bad_snapshot_gives_the_originals(content, provider, tmp_path, caplog):
    if content:
        (tmp_path / "snapshot.json").write_text(content)
    assert text(Loader(tmp_path / "snapshot.json", tracer_provider=provider)) == "The original."
    assert "snapshot cannot be had" in caplog.text


def test_the_switch_gives_the_originals(provider, monkeypatch):
    loader = Loader(SNAPSHOT, tracer_provider=provider)
    monkeypatch.setenv("TOOLHONE_DISABLE", "1")
    assert text(loader) == "The original."


def test_a_service_that_never_answers_is_not_waited_for(provider):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        loader = Loader(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05, tracer_provider=provider)
        assert [text(loader), text(loader)] == ["The original."] * 2


def test_the_snapshot_is_revalidated_and_outlives_the_service_for_an_hour(provider, monkeypatch):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Authorization"], self.headers["If-None-Match"]))
            self.send_response([200, 304, 503][min(len(asked), 3) - 1])
            self.send_header("ETag", '"one"')
            self.end_headers()
            self.wfile.write(SNAPSHOT.read_bytes() if len(asked) == 1 else b"")

    def after(seconds):
        monkeypatch.setattr(time, "monotonic", lambda: seconds)
        text(loader)
        for thread in threading.enumerate():
            if thread.name == "toolhone":
                thread.join()
        return text(loader), len(asked)

    monkeypatch.setattr(time, "monotonic", lambda: 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        loader = Loader(f"http://127.0.0.1:{server.server_port}/", token="t", tracer_provider=provider)
        seen = [after(seconds) for seconds in (0, 59, 60, 120, 4000)]
        server.shutdown()
    assert seen == [
        ("Persuasive.", 1),
        ("Persuasive.", 1),
        ("Persuasive.", 2),
        ("Persuasive.", 3),
        ("The original.", 4),
    ]
    assert asked[:2] == [("/v1/snapshot", "Bearer t", None), ("/v1/snapshot", "Bearer t", '"one"')]


def test_notes_on_parameters_follow_every_text_but_the_original(provider, tmp_path):
    snapshot = json.loads(SNAPSHOT.read_bytes())
    snapshot["tools"][0]["parameter_notes"] = "order: Its number."
    (tmp_path / "snapshot.json").write_text(json.dumps(snapshot))
    loaders = [Loader(tmp_path / "snapshot.json", cards=it, tracer_provider=provider) for it in (True, False)]
    assert [[text(loader, it) for it in (TREATED, CONTROL)] for loader in loaders] == [
        ["Persuasive.\norder: Its number.", "The card.\norder: Its number."],
        ["Persuasive.\norder: Its number.", "The original."],
    ]
