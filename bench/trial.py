"""Times a night with a running trial, for the same new events, on top of a small store and of a large one.

usage: trial.py [--data DIR] [--work DIR] [--toolhone FILE] [EVENTS ...]
"""

import argparse
import hashlib
import json
import os
import random
import shutil
import statistics
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import traffic
from speed import Cost, run

START = datetime(2026, 11, 1, 3, tzinfo=UTC)
TOOLS, DAYS, REQUESTS_A_SESSION, ROUNDS = 200, 20, 9, 3
# A night keeps the Teacher's findings after the first of these, and makes them afresh after the second.
NEW_EVENTS = (1000, 100_000)


class Team:
    """Its text raises usage and leaves outcomes alone, so that a trial which requires better ones goes on."""

    def __init__(self, program: Path, data: Path, work: Path) -> None:
        self.program, self.work, self.cases = program, work, traffic.cases(data, TOOLS)
        shutil.rmtree(work, ignore_errors=True)
        (work / "before" / "catalog").mkdir(parents=True)
        (work / "before" / "catalog" / "all.json").write_text(json.dumps({"tools": traffic.tools(data, TOOLS)}))
        (work / "before" / "toolhone.toml").write_text("[experiments]\nrequire_improvement = true\nmax_running = 1\n")
        self.tool, self.salt = self.cases[0][0], ""
        self.night("before", 0, self.logs("history", -1, 20_000))
        for trial in self.result("before", "experiment", "list")["experiments"]:
            self.result("before", "experiment", "stop", trial["tool"])
        self.salt = self.result("before", "experiment", "start", json.loads(self.tool))["assignment"]["salt"]

    def result(self, workspace: str, *arguments: str) -> Any:
        done = subprocess.run(
            [self.program, "--json", "-C", self.work / workspace, *arguments], capture_output=True, check=True
        )
        return json.loads(done.stdout)["result"]

    def night(self, workspace: str, day: int, logs: Path) -> Cost:
        os.environ["TOOLHONE_NOW"] = (START + timedelta(days=day)).isoformat()
        return run([self.program, "-C", self.work / workspace, "run", logs])

    def logs(self, name: str, day: int, events: int) -> Path:
        """A day of sessions, each with its exposure. Every request differs, and none has a logged decision."""
        folder, dice, sessions = self.work / name, random.Random(day), events // (REQUESTS_A_SESSION + 1)
        folder.mkdir(exist_ok=True)
        with (folder / f"{day}.jsonl").open("w") as log, (folder / f"{day}-arms.jsonl").open("w") as arms:
            for number in range(sessions):
                session, time = f"s{day}-{number}", (START + timedelta(days=day + number / sessions)).isoformat()
                is_treated = hashlib.sha256(f"{self.salt}:{session}".encode()).digest()[0] < 128
                exposure = {"toolhone": 1, "kind": "exposure", "time": time, "session": session, "trial": self.salt}
                arms.write(json.dumps({**exposure, "tool": "", "arm": ("control", "treatment")[is_treated]}) + "\n")
                for turn in range(REQUESTS_A_SESSION):
                    tool, request = dice.choice(self.cases)
                    chance = (0.5, 0.9)[is_treated] if tool == self.tool else 0.8
                    called = tool if dice.random() < chance else dice.choice(self.cases)[0]
                    outcome = "success" if dice.random() < 0.7 else "failure"
                    log.write(
                        f'{{"timestamp": "{time}", "tool_name": {called}, "session_id": "{session}",'
                        f' "context": {request} #{day}-{number}-{turn}", "outcome": "{outcome}"}}\n'
                    )
        return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--work", type=Path, default=Path("target/bench/trial"))
    parser.add_argument("--toolhone", type=Path, default=Path("target/release/toolhone"))
    parser.add_argument("sizes", nargs="*", type=int, default=[2_000_000, 20_000_000])
    arguments = parser.parse_args()
    program, data, work = arguments.toolhone.resolve(), arguments.data.resolve(), arguments.work.resolve()
    os.environ.clear()
    os.environ.update(HOME=str(work))
    teams = {size: Team(program, data, work / str(size)) for size in arguments.sizes}
    for size, team in teams.items():
        for day in range(DAYS):
            logs = team.logs("days", day, size // DAYS)
        cost = team.night("before", DAYS, logs)
        print(f"{size:,} events in one night: {cost.seconds:.0f} s, {cost.mebibytes:.0f} MiB", flush=True)
        shutil.rmtree(logs)
    for events in NEW_EVENTS:
        logs_of = {size: team.logs(f"new-{events}", DAYS, events) for size, team in teams.items()}
        costs: dict[int, list[Cost]] = {size: [] for size in teams}
        for _ in range(ROUNDS):
            for size, team in teams.items():
                # Files are only ever replaced, so links will do for a copy.
                shutil.rmtree(team.work / "after", ignore_errors=True)
                shutil.copytree(team.work / "before", team.work / "after", copy_function=os.link)
                os.sync()
                costs[size].append(team.night("after", DAYS + 1, logs_of[size]))
        medians = {size: statistics.median(cost.seconds for cost in runs) for size, runs in costs.items()}
        for size, team in teams.items():
            trial = team.result("after", "experiment", "show", team.salt)
            assert trial["state"] == "running", trial["reason"]
            seconds, peak = medians[size], max(cost.mebibytes for cost in costs[size])
            figures = f"{seconds:.2f} s, {seconds / medians[arguments.sizes[0]]:.2f}x, {peak:.0f} MiB"
            sessions = trial["test"]["nights"][-1]["sessions"]
            print(f"{events:,} new events after {size:,}: {figures}; {sessions:,} sessions counted", flush=True)


if __name__ == "__main__":
    main()
