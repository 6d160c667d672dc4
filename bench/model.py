"""Measures what cards and drafts do to a real model's choices, on skills and their authors' trigger tests.

usage: model.py --url URL --model NAME [--data DIR] [--work DIR] [--toolhone FILE] [SUITE ...]
The model is any OpenAI-compatible endpoint. Answers are cached under --work, so a run can be resumed.
"""

import argparse
import hashlib
import json
import math
import os
import random
import shutil
import subprocess
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any

import transcripts

VAGUE = "Helps with work on the project."
CUT_SKILLS = 10
# A small model reads slowly, so lists are short, and one serves many requests.
TOOLS_IN_REPLAY = 6
LISTS_OF_EACH_SET = 2
TOOLS_IN_LIST = 8
REQUESTS_A_LIST = 30
HINT_PAIRS = 40
STEPS = "1. Read the request above.\n2. Invoke the `{}` skill.\n3. Do the work, and run the tests.\n4. Sum it up."


def rate(count: int, total: int) -> str:
    """With Wilson's 95% interval."""
    weight, share = 1.96**2 / total, count / total
    spread = math.sqrt(weight * (share * (1 - share) + weight / 4))
    low, high = ((share + weight / 2 + sign * spread) / (1 + weight) for sign in (-1, 1))
    return f"{count} of {total}, {share:.0%} ({abs(low):.0%} to {high:.0%})"


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.url, self.model, self.program = options.url, options.model, options.toolhone.resolve()
        self.data, self.work = options.data.resolve() / "data" / "skills", options.work.resolve()
        self.cache = self.work / "answers"
        self.sealed = {"HOME": str(self.work / "home"), "PATH": os.defpath}
        self.cache.mkdir(parents=True, exist_ok=True)

    def toolhone(self, *words: str | Path) -> Any:
        command = [self.program, "-C", self.work / "workspace", "--json", *words]
        reply = json.loads(subprocess.run(command, env=self.sealed, capture_output=True, check=False).stdout)
        assert reply["ok"], reply
        for warning in reply["meta"]["warnings"]:
            if "no logs found" not in warning:
                print(" ", warning, flush=True)
        return reply["result"]

    def workspace(self, name: str) -> Path:
        workspace: Path = self.work / "workspace"
        shutil.rmtree(workspace, ignore_errors=True)
        (workspace / ".toolhone").mkdir(parents=True)
        (workspace / ".toolhone" / "cache").symlink_to(self.cache)
        self.toolhone("import", self.data / name / "skills")
        return workspace

    def choose(self, tools: dict[str, str], request: str, hint: str = "") -> str:
        """The question that a replay asks. A hint follows the request, as a client adds it."""
        listed = "\n".join(f"- {name}: {' '.join(text.split())}" for name, text in tools.items())
        task = (
            f"You are an AI agent with these tools.\n\n{listed}\n\nThe user message is JSON, and holds a request. "
            'Do not carry it out. Say which of these tools you would use for it, or "none" if you would do without '
            'them. Answer with JSON: {"tool": its name}.'
        )
        schema = {"type": "object", "required": ["tool"], "properties": {"tool": {"enum": [*tools, "none"]}}}
        question = f"{json.dumps({'request': request})}\n\n{hint}".strip()
        messages = [{"role": "system", "content": task}, {"role": "user", "content": question}]
        form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        body = json.dumps({"model": self.model, "temperature": 0, "messages": messages, "response_format": form})
        cached = self.cache / hashlib.sha256(body.encode()).hexdigest()
        if not cached.exists():
            post = urllib.request.Request(f"{self.url}/chat/completions", body.encode())
            post.add_header("Content-Type", "application/json")
            with urllib.request.urlopen(post) as reply:
                cached.write_text(json.load(reply)["choices"][0]["message"]["content"])
        return str(json.loads(cached.read_text())["tool"])

    def requests(self, name: str) -> list[Any]:
        return [json.loads(line) for line in (self.data / name / "requests.jsonl").open("rb")]

    def cards(self) -> None:
        """The cards are made with no requests at all."""
        for name in ("b2c", "sdd"):
            workspace, dice = self.workspace(name), random.Random(1)
            self.toolhone("compress")
            skills = json.loads((workspace / "catalog" / "skill.json").read_bytes())["tools"]
            originals = {skill["name"]: skill["description"] for skill in skills}
            cards = {
                it: json.loads((workspace / f"compressed/skill/{it}.json").read_bytes())["tldr"] for it in originals
            }
            labelled = [row for row in self.requests(name) if len(row["tools"]) == 1]
            drawn = dice.sample(sorted({row["tools"][0] for row in labelled}), LISTS_OF_EACH_SET * TOOLS_IN_LIST)
            pairs: list[tuple[bool, bool]] = []
            for start in range(0, len(drawn), TOOLS_IN_LIST):
                names = drawn[start : start + TOOLS_IN_LIST]
                rows = [row for row in labelled if row["tools"][0] in names]
                rows = dice.sample(rows, min(REQUESTS_A_LIST, len(rows)))
                right = [
                    [[self.choose({it: texts[it] for it in names}, row["request"])] == row["tools"] for row in rows]
                    for texts in (originals, cards)
                ]
                pairs += zip(right[0], right[1], strict=True)
            with_originals, with_cards = (rate(sum(side), len(pairs)) for side in zip(*pairs, strict=True))
            lost, won = pairs.count((True, False)), pairs.count((False, True))
            print(f"{name}: originals {with_originals}; cards {with_cards}; lost {lost}, won {won}", flush=True)

    def hook(self, session: str, prompt: str) -> str:
        """What the hook adds in a treated session."""
        workspace = self.work / "workspace"
        cues = workspace / ".toolhone" / "learnt" / "cues.json"
        cues.write_text(json.dumps({**json.loads(cues.read_bytes()), "share": 1}))
        event = {"hook_event_name": "UserPromptSubmit", "session_id": session, "cwd": str(workspace), "prompt": prompt}
        command: list[str | Path] = [self.program, "-C", workspace, "hook"]
        said = subprocess.run(
            command, env=self.sealed, input=json.dumps(event).encode(), capture_output=True, check=True
        )
        return str(json.loads(said.stdout)["hookSpecificOutput"]["additionalContext"])

    def hints(self) -> None:
        """Each skill is ordered in the middle of a command's steps, and was once skipped there."""
        workspace, dice = self.workspace("b2c"), random.Random(2)
        skills = json.loads((workspace / "catalog" / "skill.json").read_bytes())["tools"]
        labelled = [row for row in self.requests("b2c") if len(row["tools"]) == 1]
        names = dice.sample(sorted({row["tools"][0] for row in labelled}), TOOLS_IN_LIST)
        tools = {skill["name"]: skill["description"] for skill in skills if skill["name"] in names}
        commands = {name: f"/task-{number}" for number, name in enumerate(names)}
        (workspace / "logs").mkdir()
        for name in names:
            tags = f"<command-message>task</command-message>\n<command-name>{commands[name]}</command-name>"
            skip = transcripts.skip(name, workspace, names, tags, STEPS.format(name))
            (workspace / "logs" / f"{name}.jsonl").write_text(skip)
        self.toolhone("run", workspace / "logs")
        rows = dice.sample([row for row in labelled if row["tools"][0] in names], HINT_PAIRS)
        pairs: list[tuple[bool, bool]] = []
        for number, row in enumerate(rows):
            (name,) = row["tools"]
            typed = f"{commands[name]} {row['request']}"
            request, hint = f"{typed}\n\n{STEPS.format(name)}", self.hook(str(number), typed)
            pairs.append((self.choose(tools, request) == name, self.choose(tools, request, hint) == name))
        without, with_hint = (rate(sum(side), len(pairs)) for side in zip(*pairs, strict=True))
        lost, won = pairs.count((True, False)), pairs.count((False, True))
        print(f"hints: without {without}; with {with_hint}; lost {lost}, won {won}", flush=True)

    def written(self) -> None:
        """The same, and the model writes drafts too. That takes three times as long."""
        self.drafts(by_model=True)

    def drafts(self, by_model: bool = False) -> None:
        """One skill at a time is cut. Drafts see only `history` requests, and replays use only `test` ones."""
        tested = Counter(tool for row in self.requests("sdd") if row["split"] == "test" for tool in row["tools"])
        chosen: dict[str, list[Any]] = {}
        for skill in random.Random(1).sample(sorted(it for it in tested if tested[it] >= 4), CUT_SKILLS):
            for text, sides in self.replays(skill, by_model).items():
                chosen.setdefault(text, []).append(sides)
            print(skill, {text: [f"{it['count']}/{it['total']}" for it in all[-1]] for text, all in chosen.items()})
        for text, skills in chosen.items():
            own, stolen = (
                rate(sum(it["count"] for it in side), sum(it["total"] for it in side))
                for side in zip(*skills, strict=True)
            )
            print(f"{text}: chosen for {own}; steals {stolen}", flush=True)

    def replays(self, skill: str, by_model: bool) -> dict[str, tuple[Any, Any]]:
        """For each text, how often the skill is chosen for its own requests and for others'."""
        workspace = self.workspace("sdd")
        shutil.copy(self.data / "sdd" / "requests.jsonl", workspace / "labelled-requests.jsonl")
        catalog = json.loads((workspace / "catalog" / "skill.json").read_bytes())
        entry = next(tool for tool in catalog["tools"] if tool["name"] == skill)
        original, entry["description"] = entry["description"], VAGUE
        (workspace / "catalog" / "skill.json").write_text(json.dumps(catalog))
        model = {"url": self.url, "model": self.model, "max_tools": TOOLS_IN_REPLAY, "timeout_seconds": 900}
        settings = [word for key, value in model.items() for word in ("--set", f"judge.llm.{key}={value}")]
        found = {}

        def replay(text: str) -> None:
            result = self.toolhone("experiment", "replay", skill, "--yes", *settings)
            assert result["pairs"] == result["planned_pairs"], "it stopped early, so the totals would differ"
            found["vague"] = (result["chosen"]["present"], result["steals"]["present"])
            found[text] = (result["chosen"]["draft"], result["steals"]["draft"])
            print(f"  {text}: {' '.join((workspace / result['path']).read_text().split())}", flush=True)

        replay("template")
        if by_model:
            self.toolhone("augment", skill, *settings, "--set", "judge.llm.write_drafts=true")
            replay("picked by replay")
        (workspace / "augmented" / "skill").mkdir(parents=True, exist_ok=True)
        (workspace / "augmented" / "skill" / f"{skill}-persuasive.md").write_text(original)
        replay("original")
        return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--work", type=Path, default=Path("target/bench/model"))
    parser.add_argument("--toolhone", type=Path, default=Path("target/release/toolhone"))
    parser.add_argument("suites", nargs="*", default=["cards", "drafts", "hints", "written"])
    options = parser.parse_args()
    for suite in options.suites:
        getattr(Bench(options), suite)()


if __name__ == "__main__":
    main()
