"""Runs the real Claude Code, Codex and Gemini CLI against a scripted model, with the hook and the proxy installed.

usage: clients.py [--data DIR] [--work DIR] [--toolhone FILE] [CLIENT ...]
Installs the clients from npm. Each runs under the data folder's client rig: offline, in a scratch home. Linux only.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[1]
PACKAGES = {"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex", "gemini": "@google/gemini-cli"}
TOOL = "probe/git_log"
ARGUMENTS = {"path": "src/ü 42.rs", "author": "007", "limit": 3}
MARK = "Prefer this to the shell for history."
MOST_SESSIONS = 16


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def install(work: Path, kind: str) -> Path:
    modules = work / "npm" / "node_modules"
    if not (modules / PACKAGES[kind]).exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", work / "npm", PACKAGES[kind]], check=True)
    # Where npm runs no install scripts, Claude Code's launcher is missing, and its program is not.
    return next(modules.glob("@anthropic-ai/claude-code-*/claude")) if kind == "claude" else modules / ".bin" / kind


class Trial:
    def __init__(self, kind: str, data: Path, work: Path, toolhone: Path) -> None:
        self.kind, self.data, self.client, self.program = kind, data, install(work, kind), toolhone
        self.out = work / kind
        shutil.rmtree(self.out, ignore_errors=True)
        self.home, self.workspace = self.out / "home", self.out / "workspace"
        self.workspace.mkdir(parents=True)
        self.received = self.out / "server.jsonl"
        catalog = PROJECT / "catalog" / "code.json"
        script = data / "tools" / "catalog_server.py"
        self.server = ["python3", str(script), "--log", str(self.received), str(catalog)]
        self.original = next(tool for tool in json.loads(catalog.read_bytes())["tools"] if tool["name"] == "git_log")
        steps = [{"search": ["git_log"]}, {"mcp": "git_log", "args": ARGUMENTS}]
        (self.out / "script.json").write_text(json.dumps({"history": steps, "none": []}))

    def toolhone(self, *words: str, days_later: int = 0) -> Any:
        now = datetime.now(UTC) + timedelta(days=days_later)
        sealed = {"HOME": str(self.home), "PATH": os.defpath, "TOOLHONE_NOW": now.isoformat()}
        command = [str(self.program), "-C", str(self.workspace), "--json", *words]
        done = subprocess.run(command, env=sealed, cwd=self.out / "project", capture_output=True, check=False)
        return json.loads(done.stdout)["result"]

    def session(self, turn: str, server: list[str], *flags: str) -> list[str]:
        """Every request that reached the model."""
        (self.out / "model.jsonl").unlink(missing_ok=True)
        rig = [sys.executable, str(self.data / "tools" / "client-rig" / "run.py"), "--out", str(self.out), "--hook", ""]
        options = ["--script", str(self.out / "script.json"), "--turns", turn, "--allow", "git_log", *flags]
        # As an entry, since the rig's own command line would lose the proxy's `--`.
        entry = {"args": server[1:], **({"required": True} if self.kind == "codex" else {})}
        options += ["--server-config", json.dumps(entry)]
        subprocess.run([*rig, *options, str(self.client), "--", server[0]], check=True, stdout=subprocess.DEVNULL)
        return (self.out / "model.jsonl").read_text().splitlines()

    def set_up(self) -> list[str]:
        """As a newcomer would. Gives the server's command as `install` left it."""
        self.session("none", self.server)
        self.toolhone("init", "--import")
        text = self.workspace / "augmented" / f"{TOOL}-persuasive.md"
        text.parent.mkdir(parents=True)
        text.write_text(MARK)
        self.toolhone("experiment", "start", TOOL)
        self.toolhone("run")
        self.toolhone("install", "hook", "--yes")
        self.toolhone("install", "proxy", "probe", "--level", "index", "--yes")
        if self.kind != "codex":
            return self.server
        # The rig writes this file anew for each session, so it has to be told what `install` put there.
        entry = tomllib.loads((self.home / ".codex" / "config.toml").read_text())["mcp_servers"]["probe"]
        wrapped = [entry["command"], *entry["args"]]
        self.session("none", wrapped, "--keep-config")
        assert self.hook_check()["status"] == "failed" and not self.exposures(), "Codex ran a hook that is not trusted"
        self.trust_in_codex()
        return wrapped

    def trust_in_codex(self) -> None:
        """Writes, in the scratch home, what Codex does when its user approves the hook."""
        hooks = self.home / ".codex" / "hooks.json"
        for event, name in (("SessionStart", "session_start"), ("UserPromptSubmit", "user_prompt_submit")):
            handler = json.loads(hooks.read_text())["hooks"][event][0]["hooks"][0]
            identity = {"event_name": name, "hooks": [{"async": False, "timeout": 600, **handler}]}
            digest = hashlib.sha256(json.dumps(identity, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
            with (self.home / ".codex" / "config.toml").open("a") as config:
                config.write(f'\n[hooks.state."{hooks}:{name}:0:0"]\ntrusted_hash = "sha256:{digest}"\n')

    def hook_check(self) -> Any:
        return next(check for check in self.toolhone("doctor")["checks"] if check["name"].startswith("hook"))

    def exposures(self) -> dict[str, str]:
        lines = [line for file in self.workspace.glob(".toolhone/journal/*") for line in file.read_text().splitlines()]
        return {entry["session"]: entry["arm"] for entry in map(json.loads, lines) if entry["kind"] == "exposure"}

    def play(self) -> None:
        server = self.set_up()
        card = json.loads((self.workspace / "compressed" / f"{TOOL}.json").read_bytes())["tldr"]
        arms: dict[str, str] = {}
        while len(set(arms.values())) < 2:
            assert len(arms) < MOST_SESSIONS, "only one arm was ever drawn"
            requests = self.session("history", server, "--keep-config")
            ((session, arm),) = (entry for entry in self.exposures().items() if entry[0] not in arms)
            arms[session] = arm
            assert (MARK in requests[-1]) == (arm == "treatment"), f"the {arm} arm got the wrong text"
            assert card[:60] in requests[-1] and self.original["description"][-60:] not in requests[-1]
        messages = map(json.loads, self.received.read_text().splitlines())
        calls = [message["params"]["arguments"] for message in messages if message.get("method") == "tools/call"]
        assert calls == [ARGUMENTS] * len(arms), calls
        assert self.hook_check()["status"] == "ok"
        report = self.toolhone("run", days_later=2)
        counted = [report["experiments"][0]["test"][arm]["sessions"] for arm in ("control", "treatment")]
        assert counted == [list(arms.values()).count(arm) for arm in ("control", "treatment")], counted
        assert report["scavenge"]["tools"][TOOL] == len(arms), "a call did not count exactly once"
        print(f"{self.kind}: {counted[0]} control and {counted[1]} treatment sessions joined to their transcripts")

    def stand_as_model(self) -> None:
        """A replay through the client, whose settings have a hook and a server, must use neither and save nothing."""
        shutil.rmtree(self.home, ignore_errors=True)
        workspace, programs = self.out / "replay", self.out / "bin"
        # To a question with no tools, the scripted model answers "done".
        write(workspace / "catalog" / "s.json", json.dumps({"tools": [{"name": "done", "description": "Ends it."}]}))
        write(workspace / "augmented" / "s" / "done-persuasive.md", MARK)
        (self.out / "project" / "private.txt").write_text("not for the model")
        request = {"request": f"RIG:replayed on @{self.out / 'project' / 'private.txt'}", "tools": ["done"]}
        (workspace / "labelled-requests.jsonl").write_text(json.dumps(request))
        programs.mkdir()
        (programs / self.kind).symlink_to(self.client)
        client = {"claude": "claude-code", "codex": "codex"}[self.kind]
        replay = f"experiment replay done --yes --json --set judge.llm.client={client} --set judge.llm.retries=0"
        # The rig takes a program of the client's name, and gives it the client's environment.
        stand_in = self.out / f"{self.kind}-by-toolhone"
        stand_in.write_text(f"#!/bin/sh\nPATH='{programs}':$PATH exec '{self.program}' -C '{workspace}' {replay}\n")
        stand_in.chmod(0o755)
        (self.out / "model.jsonl").unlink()
        rig = [sys.executable, str(self.data / "tools/client-rig/run.py"), "--out", str(self.out), "--turns", "none"]
        server = self.data / "tools" / "client-rig" / "mock_mcp.py"
        subprocess.run([*rig, stand_in, "--", "python3", server], check=False, stdout=subprocess.DEVNULL)
        bodies = [json.loads(line)["body"] for line in (self.out / "model.jsonl").read_text().splitlines()]
        assert len(bodies) == 2 and [MARK in json.dumps(body) for body in bodies] == [False, True]
        assert not any(body.get("tools") or "additional_tools" in json.dumps(body) for body in bodies)
        assert not any("not for the model" in json.dumps(body) for body in bodies), "a file was attached"
        assert not (self.out / "hooks.jsonl").exists() and not (self.out / "mcp.jsonl").exists()
        saved = [file for file in self.home.rglob("*") if file.is_file() and b"RIG:replayed" in file.read_bytes()]
        assert not saved, saved
        print(f"{self.kind}: stood as the model with no tool, hook, server or transcript")


def trials(usage: str | None) -> Iterator[Trial]:
    """One for each client that the command line names."""
    parser = argparse.ArgumentParser(description=usage)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--work", type=Path, default=Path("target/clients"))
    parser.add_argument("--toolhone", type=Path, default=Path("target/release/toolhone"))
    parser.add_argument("clients", nargs="*", default=list(PACKAGES))
    arguments = parser.parse_args()
    for kind in arguments.clients:
        yield Trial(kind, arguments.data.resolve(), arguments.work.resolve(), arguments.toolhone.resolve())


if __name__ == "__main__":
    for trial in trials(__doc__):
        trial.play()
        if trial.kind != "gemini":
            trial.stand_as_model()
