"""Turns OTLP JSON lines into the Collector's protobuf file, with OpenTelemetry's own classes.

usage: otlp.py FILE > FILE.pb
"""

import base64
import json
import sys
from pathlib import Path
from typing import Any

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def protobuf(line: str, mark: bytes = b"") -> bytes:
    """One batch. `mark` takes the place of the first bytes of each trace's id."""

    def with_ids(fields: dict[str, Any]) -> dict[str, Any]:
        # OTLP writes ids in hex, where protobuf's JSON has Base64.
        for field in {"traceId", "spanId", "parentSpanId"} & fields.keys():
            raw = bytes.fromhex(fields[field])
            fields[field] = base64.b64encode(mark + raw[len(mark) :] if field == "traceId" else raw).decode()
        return fields

    batch = json_format.ParseDict(json.loads(line, object_hook=with_ids), ExportTraceServiceRequest())
    return bytes(batch.SerializeToString())


if __name__ == "__main__":
    for batch in map(protobuf, Path(sys.argv[1]).read_text().splitlines()):
        sys.stdout.buffer.write(len(batch).to_bytes(4) + batch)
