"""Sends real frameworks' traces to `toolhone serve --http`: at full speed, through kills, and past its limit.

usage: service.py [--data DIR] [--work DIR] [--toolhone FILE]
"""

import argparse
import gzip
import http.client
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import duckdb
import otlp

SENDERS, KILLS, SECONDS = 32, 20, 15
# A batch holds the sample this many times, which comes to about the 512 spans of an SDK's batch.
COPIES = 18
MARK = b"\xf0\x9f\x93\xa6\xf0\x9f\x93\xa6"


class Sample:
    """Pydantic AI's traces, as protobuf in which each copy gets trace ids of its own."""

    def __init__(self, data: Path) -> None:
        lines = (data / "data" / "traces" / "pydantic-ai.jsonl").read_text().splitlines()
        self.spans = sum(line.count('"spanId"') for line in lines) * COPIES
        self.bytes = b"".join(otlp.protobuf(line, MARK) for line in lines)
        self.expected = json.loads((data / "data" / "traces" / "expected.json").read_bytes())["pydantic-ai.jsonl"]

    def batch(self, number: int) -> bytes:
        return b"".join(self.bytes.replace(MARK, (number * COPIES + it).to_bytes(8)) for it in range(COPIES))


class Service:
    def __init__(self, program: Path, work: Path) -> None:
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.command: list[str | Path] = [program, "-C", work]
        self.work, self.peak, self.sealed = work, 0, {"HOME": str(work)}
        self.start()

    def start(self) -> None:
        command = [*self.command, "serve", "--http", str(self.port)]
        self.process = subprocess.Popen(command, env=self.sealed, stderr=subprocess.PIPE)
        assert self.process.stderr and b"listening" in self.process.stderr.readline()

    def kill(self) -> None:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        self.peak = max(self.peak, int(status.split("VmHWM:")[1].split()[0]) // 1024)
        self.process.kill()
        self.process.wait()

    def post(self, body: bytes, **headers: str) -> int:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        headers = {"Content-Type": "application/x-protobuf", **{f"Content-{k}": v for k, v in headers.items()}}
        try:
            connection.request("POST", "/v1/traces", body, headers)
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return 0
        finally:
            connection.close()

    def counted(self) -> Any:
        subprocess.run([*self.command, "scavenge"], env=self.sealed, check=True, capture_output=True)
        query = """select count_if(kind = 'request'), count_if(kind = 'call'),
            sum(input_tokens) filter (kind = 'request') from read_parquet(?)"""
        return duckdb.execute(query, [f"{self.work}/.toolhone/store/events/*/*.parquet"]).fetchone()


def send(service: Service, sample: Sample, numbers: Iterator[int], until: list[float]) -> Counter[int]:
    """As an exporter does, it sends a batch again until that is acknowledged, and never afterwards."""
    statuses: Counter[int] = Counter()
    while time.monotonic() < until[0]:
        body = sample.batch(next(numbers))
        while (status := service.post(body)) != 200:
            statuses[status] += 1
            time.sleep(0.05)
        statuses[200] += 1
    return statuses


def load(service: Service, sample: Sample, kills: int) -> tuple[int, float]:
    """The batches that were acknowledged, and the seconds that they took."""
    numbers, start, dice = itertools.count(1), time.monotonic(), random.Random(1)
    until = [float("inf") if kills else start + SECONDS]
    with ThreadPoolExecutor(SENDERS) as pool:
        senders = [pool.submit(send, service, sample, numbers, until) for _ in range(SENDERS)]
        for left in reversed(range(kills)):
            time.sleep(dice.uniform(0.2, 1.0))
            service.kill()
            service.start()
            until[0] = until[0] if left else 0
    statuses, seconds = sum((sender.result() for sender in senders), Counter[int]()), time.monotonic() - start
    service.kill()
    each = (len(sample.expected["requests"]), sample.expected["calls"], sample.expected["input_tokens"])
    sent, counted = tuple(statuses[200] * COPIES * it for it in each), service.counted()
    print(f"{kills} kills: {statuses[200] * sample.spans:,} spans acknowledged; answers {dict(statuses)}")
    print(f"  requests, calls and input tokens: sent {sent}, counted {counted}; peak {service.peak} MiB")
    assert counted == sent
    return statuses[200], seconds


def plain_write(file: Path, body: bytes, batches: int) -> float:
    start = time.monotonic()
    with file.open("wb", buffering=0) as plain:
        for _ in range(batches):
            plain.write(body)
            os.fdatasync(plain.fileno())
    seconds = time.monotonic() - start
    file.unlink()
    return seconds


def refusals(service: Service, sample: Sample) -> None:
    bodies = {"21 MiB": (bytes(21 << 20), "identity"), "1 GiB in gzip": (gzip.compress(bytes(1 << 30)), "gzip")}
    for name, (body, encoding) in bodies.items():
        start = time.monotonic()
        print(f"{name}: {service.post(body, Encoding=encoding)} in {(time.monotonic() - start) * 1000:.0f} ms")
    largest = sample.bytes * ((20 << 20) // len(sample.bytes))
    for name, body, encoding in (("plain", largest, "identity"), ("in gzip", gzip.compress(largest), "gzip")):
        with ThreadPoolExecutor(SENDERS) as pool:
            posts = [pool.submit(service.post, body, Encoding=encoding) for _ in range(SENDERS * 3)]
        print(f"bodies of 20 MiB, {name}, from {SENDERS} senders: {dict(Counter(it.result() for it in posts))}")
    service.kill()
    print(f"  peak {service.peak} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--work", type=Path, default=Path("target/bench/service"))
    parser.add_argument("--toolhone", type=Path, default=Path("target/release/toolhone"))
    arguments = parser.parse_args()
    sample, program, work = Sample(arguments.data), arguments.toolhone.resolve(), arguments.work.resolve()
    batches, seconds = load(Service(program, work), sample, 0)
    plain, spans = plain_write(work / "plain", sample.batch(0), batches), batches * sample.spans
    print(f"  {spans / seconds:,.0f} spans a second, in batches of {sample.spans} and {len(sample.batch(0)):,} bytes")
    print(f"  a plain write of the same bytes, flushed after each batch: {spans / plain:,.0f} spans a second")
    load(Service(program, work), sample, KILLS)
    refusals(Service(program, work), sample)
    shutil.rmtree(work)


if __name__ == "__main__":
    main()
