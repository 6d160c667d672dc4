"""Plays published histories to the hook, prompt by prompt, with only the past to learn from, and prints every hint.

usage: hints.py [--data DIR] [--work DIR] [--toolhone FILE] [--every night|session] [HISTORY ...]
Every session is treated. The skips are those that toolhone's reports show at any time in the history.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tarfile
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

NIGHT = timedelta(hours=3)


@dataclass
class Prompt:
    file: Path
    line: int
    time: datetime
    text: str
    hints: list[str] = field(default_factory=list)
    skipped: set[str] = field(default_factory=set)


def typed(row: Any) -> str | None:
    """What the person typed, which is what a client gives its hook."""
    if row.get("type") != "user" or row.get("isMeta") or row.get("isCompactSummary") or row.get("isSidechain"):
        return None
    content = row["message"]["content"]
    text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content).strip()
    if command := re.search("<command-name>(.*?)</command-name>", text):
        arguments = re.search("<command-args>(.*?)(</command-args>|$)", text, re.DOTALL)
        return f"{command[1]} {arguments[1] if arguments else ''}".strip()
    return text if text and not text.startswith(("<", "[Request interrupted")) else None


class Player:
    def __init__(self, archive: Path, work: Path, program: Path) -> None:
        shutil.rmtree(work, ignore_errors=True)
        self.home, self.program = work / "home", program
        self.state = self.home / ".local" / "share" / "toolhone" / ".toolhone"
        self.home.mkdir(parents=True)
        with tarfile.open(archive) as opened:
            opened.extractall(work / "whole", filter="data")
        self.rows: list[tuple[datetime, Path, int, bytes]] = []
        for file in (work / "whole").rglob("*.jsonl"):
            lines = file.read_bytes().splitlines(keepends=True)
            times = [json.loads(line).get("timestamp") for line in lines]
            # A file's rows keep their order, whatever their clocks say.
            latest = next(filter(None, times))
            for number, (line, time) in enumerate(zip(lines, times, strict=True), 1):
                latest = max(latest, time or latest)
                self.rows.append((datetime.fromisoformat(latest), file.relative_to(work / "whole"), number, line))
        self.prompts: list[Prompt] = []

    def toolhone(self, now: datetime, *words: str, given: Any = None) -> Any:
        sealed = {"HOME": str(self.home), "PATH": os.defpath, "TOOLHONE_NOW": now.isoformat()}
        command = [str(self.program), "-g", *words]
        done = subprocess.run(command, env=sealed, input=json.dumps(given).encode(), capture_output=True, check=True)
        return json.loads(done.stdout or "{}")

    def night(self, now: datetime) -> None:
        # The agents of the history never saw these hints, so they must not count as having ignored them.
        shutil.rmtree(self.state / "journal", ignore_errors=True)
        for tool in self.toolhone(now, "run", "--json")["result"]["skipped"]:
            for skip in tool["samples"]:
                its = [it for it in self.prompts if it.file.stem in skip["source"] and it.line <= skip["line"]]
                for prompt in its[-1:]:
                    prompt.skipped.add(tool["id"])
        cues = self.state / "learnt" / "cues.json"
        if cues.exists():
            cues.write_text(json.dumps({**json.loads(cues.read_bytes()), "share": 1}))

    def play(self, every: str) -> None:
        periods = set()
        for time, file, number, line in sorted(self.rows):
            row = json.loads(line)
            if text := typed(row):
                period = file if every == "session" else (time - NIGHT).date()
                if period not in periods:
                    periods.add(period)
                    self.night(time)
                event = {"hook_event_name": "UserPromptSubmit", "session_id": file.stem, "cwd": row["cwd"]}
                said = self.toolhone(time, "hook", "--client", "claude-code", given={**event, "prompt": text})
                hints = said["hookSpecificOutput"]["additionalContext"].splitlines() if said else []
                self.prompts.append(Prompt(file, number, time, text, hints))
            (self.home / file).parent.mkdir(parents=True, exist_ok=True)
            with (self.home / file).open("ab") as log:
                log.write(line)
        self.night(time + timedelta(days=1))

    def report(self) -> None:
        seen: set[str] = set()
        again: list[bool] = []
        for prompt in self.prompts:
            for tool in sorted(prompt.skipped & seen):
                again.append(any(tool.partition("/")[2] in hint for hint in prompt.hints))
            if prompt.hints or prompt.skipped:
                marks = [f"{tool} skipped{' again' * (tool in seen)}" for tool in sorted(prompt.skipped)]
                print(f"{prompt.time:%m-%d %H:%M} {prompt.text[:150]!r}", *marks, *prompt.hints, sep="\n    ")
            seen |= prompt.skipped
        print(f"hinted at {sum(again)} of {len(again)} repeated skips")
        for kind, are_commands in (("commands", True), ("prompts", False)):
            others = [it for it in self.prompts if not it.skipped and it.text.startswith("/") == are_commands]
            print(f"hinted on {sum(bool(it.hints) for it in others)} of {len(others)} other {kind}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--work", type=Path, default=Path("target/bench/hints"))
    parser.add_argument("--toolhone", type=Path, default=Path("target/release/toolhone"))
    parser.add_argument("--every", choices=["night", "session"], default="night", help="when toolhone learns")
    parser.add_argument("histories", nargs="*", default=["*"])
    options = parser.parse_args()
    for name in options.histories:
        for archive in sorted((options.data / "data" / "histories").glob(f"{name}.tar.xz")):
            print(archive.name)
            player = Player(archive, options.work.resolve(), options.toolhone.resolve())
            player.play(options.every)
            player.report()


if __name__ == "__main__":
    main()
