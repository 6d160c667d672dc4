"""Large catalogs and logs made of the labelled requests. Every request differs and none has a logged decision,
so the judge has to read them all."""

import json
import random
from pathlib import Path
from typing import Any

SETS = ("toole", "azure", "bfcl")
DAYS = 20


def tools(data: Path, number: int) -> list[Any]:
    """Beyond the real ones, they repeat under new names."""
    listed = (json.loads((data / "data" / "selection" / name / "tools.json").read_bytes())["tools"] for name in SETS)
    real = list({tool["name"]: tool for some in listed for tool in some}.values())
    copies = (real[index % len(real)] for index in range(len(real), number))
    return real[:number] + [{**tool, "name": f"{tool['name']}_{index}"} for index, tool in enumerate(copies)]


def cases(data: Path, catalog: int) -> list[tuple[str, str]]:
    """Each a tool and a request as JSON, the request without its closing quote."""
    names = {tool["name"] for tool in tools(data, catalog)}
    lines = [
        json.loads(line) for name in SETS for line in (data / "data" / "selection" / name / "requests.jsonl").open()
    ]
    known = [line for line in lines if line["tools"] and line["tools"][0] in names]
    return [(json.dumps(line["tools"][0]), json.dumps(line["request"])[:-1]) for line in known]


def write(data: Path, folder: Path, catalog: int, events: int) -> None:
    known, dice = cases(data, catalog), random.Random(1)
    folder.mkdir(parents=True)
    for day in range(DAYS):
        with (folder / f"{day}.jsonl").open("w") as log:
            for number in range(events // DAYS):
                tool, request = dice.choice(known)
                called = tool if dice.random() < 0.8 else dice.choice(known)[0]
                log.write(
                    f'{{"timestamp": "2026-11-{day + 1:02}T{number % 24:02}:00:00Z", "tool_name": {called},'
                    f' "session_id": "s{events}-{day}-{number // 20}", "context": {request} #{day}-{number}",'
                    f' "outcome": "{"success" if dice.random() < 0.7 else "failure"}"}}\n'
                )
