"""Checks that DuckDB and Spark, with the SQL of docs/scale.md, settle a trial as toolhone does alone.

usage: engines.py [--toolhone FILE] [--sessions N] [duckdb] [spark]
Spark needs Java and `pip install pyspark`.
"""

import argparse
import hashlib
import importlib
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import duckdb

PROJECT = Path(__file__).resolve().parents[1]
START = datetime(2026, 11, 1, 3, tzinfo=UTC)
TOOLS = {
    "track_parcel": "Get the delivery status of an order's parcel: where it is, and when it will arrive.",
    "search_orders": "Search the orders by a customer's name or by an item.",
    "get_hours": "Get the hours at which the shop is open.",
}
OTHERS = ["At what hours is the shop open?", "yes", "No, that's wrong.", "Search the orders for a kettle"]


def span(trace: str, name: str, time: datetime, attributes: dict[str, str], **fields: Any) -> dict[str, Any]:
    nanoseconds = str(int(time.timestamp() * 1000) * 10**6)
    ids = {"traceId": trace, "spanId": name, "startTimeUnixNano": nanoseconds, "endTimeUnixNano": nanoseconds}
    return {**ids, "attributes": pairs(attributes), **fields}


def pairs(attributes: dict[str, str]) -> list[Any]:
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def session(number: int, salt: str, dice: random.Random) -> tuple[list[Any], list[Any]]:
    """Its spans and its usage records. Some lack an exposure, outlast their window, or get a verdict days later."""
    name, time = f"session-{number}", START + timedelta(seconds=dice.uniform(0, 5 * 86400))
    is_treated = hashlib.sha256(f"{salt}:{name}".encode()).digest()[0] < 128
    flag = {"provider.name": "toolhone", "version": salt, "result.variant": "treatment" if is_treated else "control"}
    event = {"name": "feature_flag.evaluation", "attributes": pairs({f"feature_flag.{k}": v for k, v in flag.items()})}
    spans = [span(name, "1", time, {"session.id": name}, events=[event])] if dice.random() < 0.95 else []
    records: list[Any] = []
    for turn in range(dice.randrange(5)):
        time += timedelta(hours=dice.choice([0.01, 0.01, 0.01, 15]))
        fits = dice.random() < 0.5
        request = f"Where is the parcel of order {dice.randrange(9)}?" if fits else dice.choice(OTHERS)
        tool = "track_parcel" if dice.random() < (0.3 + 0.5 * is_treated if fits else 0.02) else "search_orders"
        has_failed = fits and tool != "track_parcel" and dice.random() < 0.6
        if number % 2:
            record = {"session_id": name, "timestamp": time.isoformat(), "context": request, "tool_name": tool}
            decided = {"usage_decision": "used"} if dice.random() < 0.2 else {}
            records.append({**record, **decided, "outcome": not has_failed, "input_tokens": 100 + turn})
        else:
            root = {"session.id": name, "input.value": request, "gen_ai.usage.input_tokens": "100"}
            call = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
            spans.append(span(f"{name}-{turn}", "1", time, root))
            spans.append(span(f"{name}-{turn}", "2", time, call, parentSpanId="1", status={"code": 2 * has_failed}))
    if dice.random() < 0.1:
        late = (time + timedelta(days=3)).isoformat()
        records.append({"session_id": name, "timestamp": late, "verdict": dice.choice(["success", "failure"])})
    return spans, records


class Check:
    def __init__(self, program: Path, work: Path) -> None:
        self.program, self.work = program, work

    def toolhone(self, workspace: str, day: int, *arguments: str | Path) -> Any:
        (self.work / workspace).mkdir(exist_ok=True)
        sealed = {"HOME": str(self.work), "TOOLHONE_NOW": (START + timedelta(days=day)).isoformat()}
        command: list[str | Path] = [self.program, "--json", "-C", workspace, *arguments]
        done = subprocess.run(command, cwd=self.work, env=sealed, capture_output=True, check=False)
        assert done.returncode == 0, done.stdout
        return json.loads(done.stdout)["result"]

    def prepare(self, sessions: int) -> Any:
        """Starts a trial, and has two machines scavenge its logs. A fifth of the sessions go to both."""
        tools = [{"name": name, "description": description} for name, description in TOOLS.items()]
        (self.work / "shop.json").write_text(json.dumps(tools))
        self.toolhone("started", 0, "import", self.work / "shop.json")
        trial, dice = self.toolhone("started", 0, "experiment", "start", "track_parcel"), random.Random(1)
        played = [session(number, trial["assignment"]["salt"], dice) for number in range(sessions)]
        for host, share in (("one", played[: sessions * 3 // 5]), ("two", played[sessions * 2 // 5 :])):
            logs = self.work / "logs" / host
            logs.mkdir(parents=True)
            batches = [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]} for spans, _ in share]
            for name, lines in (("traces", batches), ("records", [it for _, records in share for it in records])):
                (logs / f"{name}.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
            self.toolhone(host, 10, "scavenge", logs)
            shutil.copytree(self.work / host / ".toolhone" / "store", self.work / "fleet" / host)
        return trial

    def night(self, name: str, *arguments: str | Path) -> tuple[Any, list[Any]]:
        """The trial after a night, and its settled rows."""
        shutil.copytree(self.work / "started", self.work / name)
        trial = self.toolhone(name, 10, "run", *arguments)["experiments"][0]
        files = self.work / name / ".toolhone" / "experiments" / "sessions" / "*" / "*.parquet"
        rows = duckdb.execute("from read_parquet(?) order by all", [str(files)]).fetchall()
        print(f"{name:<8} {len(rows):,} rows, {trial['state']}: {trial['reason']}")
        return trial, rows


def gather(engine: str, trial: Any, output: Path) -> list[Any]:
    """Runs the documented SQL, and gives its rows in a form that does not depend on the engine's JSON."""
    for_duckdb, for_spark, query = re.findall(
        r"```sql\n(.*?)```", (PROJECT / "docs" / "scale.md").read_text(), re.DOTALL
    )
    query = query.replace("SALT", trial["assignment"]["salt"]).replace("STARTED", trial["started"])
    if engine == "duckdb":
        output.mkdir()
        duckdb.execute(f"set timezone = 'UTC'; {for_duckdb}; copy ({query}) to '{output.name}/rows.jsonl'")
    else:
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        builder = importlib.import_module("pyspark.sql").SparkSession.builder.master("local[2]")
        settings = {
            "sql.session.timeZone": "UTC",
            "ui.enabled": "false",
            "log.level": "OFF",
            "ui.showConsoleProgress": "false",
        }
        spark = builder.config(map={f"spark.{key}": value for key, value in settings.items()}).getOrCreate()
        spark.sql(for_spark)
        spark.sql(query).write.json(output.name)
        spark.stop()

    def plain(fields: dict[str, Any]) -> dict[str, Any]:
        given = {key: value for key, value in fields.items() if value not in (None, [])}
        return {key: datetime.fromisoformat(it) if key in ("time", "began") else it for key, it in given.items()}

    rows = [json.loads(line, object_hook=plain) for file in output.glob("[!._]*") for line in file.open()]
    return sorted(rows, key=lambda row: row["session"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toolhone", type=Path, default=PROJECT / "target" / "release" / "toolhone")
    parser.add_argument("--sessions", type=int, default=50_000)
    parser.add_argument("engines", nargs="*", default=["duckdb", "spark"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        check, work = Check(arguments.toolhone.resolve(), Path(folder)), Path(folder)
        os.chdir(work)
        trial = check.prepare(arguments.sessions)
        alone = check.night("alone", work / "logs")
        assert check.night("stores", work / "fleet") == alone, "the machines' stores give another result"
        outputs = []
        for engine in arguments.engines:
            outputs.append(gather(engine, trial, work / f"by-{engine}"))
            taken = check.night(engine, "--set", f"experiments.gathered={work}/by-{engine}")
            assert taken == alone, f"{engine} gives another result"
        assert all(rows == outputs[0] for rows in outputs), "the engines' own rows differ"
        print("The rows and the verdicts are the same.")


if __name__ == "__main__":
    main()
