"""Times toolhone beside its peers, as whole processes on the same files in one run.

usage: speed.py [--data DIR] [--work DIR] [SUITE ...]
Needs a release build and `pip install -r bench/requirements.txt`.
"""

import argparse
import importlib
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from glob import glob
from pathlib import Path

import relays
import traffic
import transcripts

RELEASE = Path(__file__).resolve().parents[1] / "target" / "release"
DUCKDB = "import duckdb, sys; duckdb.sql(sys.argv[1])"

Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float
    mebibytes: float


def run(command: Command, given: bytes = b"") -> Cost:
    # GNU time stands between, because a child inherits its parent's peak memory.
    start = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], input=given, capture_output=True, check=True)
    return Cost(time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024)


def race(
    title: str, entrants: dict[str, Command], reset: Callable[[], None], rounds: int = 5, given: bytes = b""
) -> None:
    """Prints each entrant's median time, also over the first entrant's, and its peak memory."""
    costs: dict[str, list[Cost]] = {name: [] for name in entrants}
    for _ in range(rounds):
        reset()
        for name, command in entrants.items():
            costs[name].append(run(command, given))
    medians = {name: statistics.median(cost.seconds for cost in runs) for name, runs in costs.items()}
    print(title)
    for name, seconds in medians.items():
        peak = max(cost.mebibytes for cost in costs[name])
        ratio = seconds / next(iter(medians.values()))
        print(f"  {name:<26} {seconds:8.3f} s  {ratio:6.3f}x  {peak:5.0f} MiB", flush=True)


class Bench:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        self.workspace = work / "workspace"
        self.state = self.workspace / ".toolhone"
        self.catalogs = sorted((data / "data" / "catalogs").glob("*.json"))
        sys.path.insert(0, str(data / "tools"))
        # No setting of this machine's user or clients may count.
        (work / "home").mkdir(parents=True, exist_ok=True)
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=str(work / "home"), PATH=path)
        self.bulk = importlib.import_module("bulk_logs")

    def toolhone(self, *arguments: str | Path) -> Command:
        return [RELEASE / "toolhone", "-C", self.workspace, *arguments]

    def empty(self) -> None:
        shutil.rmtree(self.workspace, ignore_errors=True)
        self.workspace.mkdir(parents=True)

    def import_catalogs(self) -> None:
        self.empty()
        run(self.toolhone("import", *self.catalogs))

    def generated(self, name: str, write: Callable[[Path], None]) -> Path:
        folder = self.work / name
        if not folder.exists():
            write(folder)
            os.sync()
        return folder

    def scavenge(self, kind: str, size: int, rounds: int) -> None:
        logs = self.generated(f"{kind}-{size}", lambda folder: getattr(self.bulk, kind)(folder, size))
        query = getattr(self.bulk, f"duckdb_{kind}")(logs, self.work / "duckdb.parquet")
        megabytes = sum(path.stat().st_size for path in logs.iterdir()) // 10**6
        entrants: dict[str, Command] = {
            "DuckDB": [sys.executable, "-c", DUCKDB, query],
            "scavenge": self.toolhone("scavenge", logs),
            "scavenge, nothing new": self.toolhone("scavenge", logs),
        }
        race(f"{kind}, {megabytes} MB", entrants, self.empty, rounds)

    def logs(self) -> None:
        self.scavenge("usage", 1_000_000, 5)
        self.scavenge("transcripts", 40, 5)

    def history(self) -> None:
        """A first report on the largest published history, beside only reading it."""
        archives = (self.data / "data" / "histories").glob("*.tar.xz")
        archive = max(archives, key=lambda path: path.stat().st_size)
        with tarfile.open(archive) as opened:
            opened.extractall(self.work / "history", filter="data")
        logs = self.work / "history" / ".claude" / "projects"
        other = self.work / "other"

        def reset() -> None:
            self.empty()
            shutil.rmtree(other, ignore_errors=True)
            other.mkdir()

        entrants: dict[str, Command] = {
            "scavenge": [RELEASE / "toolhone", "-C", other, "scavenge", logs],
            "a first night": self.toolhone("run", logs),
        }
        race(archive.name, entrants, reset)

    def large_logs(self) -> None:
        self.scavenge("usage", 10_000_000, 1)
        self.scavenge("transcripts", 400, 1)

    def compress(self) -> None:
        """The yardstick compresses one tool with no description, which is all but only the tokenizer's start."""
        tiny = self.work / "tiny"
        (tiny / "catalog").mkdir(parents=True, exist_ok=True)
        (tiny / "catalog" / "s.json").write_text('{"tools": [{"name": "t"}]}')
        entrants: dict[str, Command] = {
            "starting the tokenizer": [RELEASE / "toolhone", "-C", tiny, "compress"],
            "compress": self.toolhone("compress"),
        }
        race("436 tools", entrants, self.import_catalogs, 9)

    def session(self) -> None:
        self.import_catalogs()
        for tool in ("git/git_log", "time/get_current_time"):
            run(self.toolhone("experiment", "start", tool))
        run(self.toolhone("experiment", "pin", "git/git_diff"))
        run(self.toolhone("run"))
        servers = {path.stem: {"command": "server"} for path in self.catalogs}
        (self.workspace / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
        start = json.dumps({"hook_event_name": "SessionStart", "session_id": "one", "cwd": str(self.workspace)})
        entrants: dict[str, Command] = {
            "--version": self.toolhone("--version"),
            "load": self.toolhone("load", "--session", "one"),
            "hook": self.toolhone("hook"),
            "discover": self.toolhone("discover", "list the open pull requests that touch the parser"),
        }
        said = subprocess.run(entrants["hook"], input=start, capture_output=True, text=True, check=True).stdout
        assert "mcp__git__git_diff" in said, "the hook had nothing to say, so its time would mean nothing"
        race("session start, 436 tools", entrants, lambda: None, 101, start.encode())

    def prompt(self) -> None:
        """Twenty of 500 tools have been skipped. Each prompt is in a new session, so that none is passed over."""
        self.import_catalogs()
        skills = [f"skill-number-{number}" for number in range(64)]
        logs = self.workspace / "logs"
        logs.mkdir()
        for skill in skills[:20]:
            session = transcripts.skip(skill, self.workspace, skills, f"Use the {skill} skill.")
            (logs / f"{skill}.jsonl").write_text(session)
        run(self.toolhone("run", logs))
        tools = len(json.loads((self.state / "snapshot.json").read_bytes())["tools"])
        entrants: dict[str, Command] = {"--version": self.toolhone("--version"), "hook": self.toolhone("hook")}
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "one", "cwd": str(self.workspace)}

        def start_session() -> None:
            shutil.rmtree(self.state / "sessions", ignore_errors=True)
            run(entrants["hook"], json.dumps({**event, "hook_event_name": "SessionStart"}).encode())

        for prompt, fits in (("Mend the parser, and run its tests.", False), ("Use the skill-number-7 skill.", True)):
            given = json.dumps({**event, "prompt": prompt}).encode()
            race(f"{prompt!r}, {tools} tools", entrants, start_session, 101, given)
            assert any(b'"exposure"' in file.read_bytes() for file in self.state.glob("journal/*")) == fits

    def proxy(self) -> None:
        server: Command = [sys.executable, self.data / "tools" / "catalog_server.py", *self.catalogs]
        self.empty()
        run(self.toolhone("import", "--server", "all", "--", *server))
        run(self.toolhone("run"))
        peer = Path(sys.executable).with_name("mcp-compressor")
        entrants: dict[str, Command] = {
            "direct": server,
            "mcp-compressor": [peer, "--", *server],
            "mcp-compressor, max": [peer, "-c", "max", "--", *server],
        }
        for level in ("cards", "index", "tiered"):
            entrants[f"proxy, {level}"] = self.toolhone("proxy", "--server", "all", "--level", level, "--", *server)
        relays.compare(entrants, self.tokens_of)

    def tokens_of(self, tools: list[object]) -> int:
        """As toolhone counts any catalog."""
        with tempfile.TemporaryDirectory() as folder:
            command: Command = [RELEASE / "toolhone", "-C", folder, "--json"]
            run([*command, "import", "--server", "s", "-"], json.dumps(tools).encode())
            counted = subprocess.run([*command, "compress"], capture_output=True, check=True).stdout
        return int(json.loads(counted)["result"]["tokens"]["original"])

    def with_tools(self, number: int) -> None:
        self.empty()
        (self.workspace / "catalog").mkdir()
        (self.workspace / "catalog" / "all.json").write_text(json.dumps({"tools": traffic.tools(self.data, number)}))

    def traffic(self, tools: int, events: int) -> Path:
        return self.generated(f"traffic-{tools}-{events}", lambda to: traffic.write(self.data, to, tools, events))

    def teach(self) -> None:
        entrants: dict[str, Command] = {
            "scavenge": self.toolhone("scavenge", self.traffic(500, 1_000_000)),
            "teach": self.toolhone("teach"),
        }
        race("a million distinct requests, 500 tools", entrants, lambda: self.with_tools(500), 3)
        night: dict[str, Command] = {"a first night": self.toolhone("run", self.traffic(500, 1_000_000))}
        race("the same, from the logs on", night, lambda: self.with_tools(500), 3)

    def scale(self) -> None:
        for tools, events in itertools.product((200, 2000), (1_000_000, 10_000_000)):
            logs = self.traffic(tools, events)
            entrants: dict[str, Command] = {
                "the first night": self.toolhone("run", logs),
                "a thousand events more": self.toolhone("run", logs, self.traffic(tools, 1000)),
            }
            race(f"{events:,} events, {tools:,} tools", entrants, partial(self.with_tools, tools), 1)
            shutil.rmtree(logs)

    def year(self) -> None:
        """The example, with sessions and a night on each of 365 days, beside a copy of it after its first."""
        self.empty()
        for name in ("catalog", "tool-usage-metrics"):
            shutil.copytree(RELEASE.parents[1] / name, self.workspace / name)
        first = self.work / "first-night"
        for day in range(365):
            os.environ["TOOLHONE_NOW"] = (datetime(2026, 11, 1, 3, tzinfo=UTC) + timedelta(days=day)).isoformat()
            run(self.toolhone("run"))
            if day == 0:
                shutil.rmtree(first, ignore_errors=True)
                shutil.copytree(self.workspace, first)
            for session in (f"s{day}-{number}" for number in range(5)):
                run(self.toolhone("load", "--session", session))
                run(self.toolhone("discover", "--session", session, "show me git history"))
                run(self.toolhone("record", "--session", session, "--tool", "wc", "--context", "count the lines"))
        files = Counter(path.parts[0] for path in map(Path, glob("**/*.*", root_dir=self.state, recursive=True)))
        print("after 365 nights, files:", {name: files[name] for name in ("store", "journal", "experiments")})
        entrants: dict[str, Command] = {
            "after the first night": [RELEASE / "toolhone", "-C", first, "load", "--session", "one"],
            "after 365": self.toolhone("load", "--session", "one"),
        }
        race("load", entrants, lambda: None, 101)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--work", type=Path, default=Path("target/bench"))
    parser.add_argument(
        "suites",
        nargs="*",
        default=["logs", "history", "compress", "session", "prompt", "proxy", "teach"],
        help="also: large_logs, scale, year",
    )
    arguments = parser.parse_args()
    bench = Bench(arguments.data.resolve(), arguments.work.resolve())
    for suite in arguments.suites:
        getattr(bench, suite)()


if __name__ == "__main__":
    main()
