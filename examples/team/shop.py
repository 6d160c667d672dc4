"""What the Python examples share: a shop's tools, its tracing, and the requests to answer."""

import os
import sys
from collections.abc import Iterator

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

MODEL = os.environ.get("MODEL", "scripted")
TOOLHONE = os.environ.get("TOOLHONE_SERVICE", "http://localhost:4318")


def search_orders(query: str) -> str:
    """Search the orders by a customer's name or by an item."""
    if query.isdigit():
        raise LookupError(f"No customer or item is called {query}.")
    return "Order 1001: one kettle."


def track_parcel(order: int) -> str:
    """Get the delivery status of an order's parcel: where it is, and when it will arrive."""
    return f"The parcel of order {order} is at the depot, and arrives tomorrow."


def get_opening_hours() -> str:
    """Get the hours at which the shop is open."""
    return "From nine to five."


TOOLS = (search_orders, track_parcel, get_opening_hours)


def start_tracing() -> None:
    """The exporter sends to OTEL_EXPORTER_OTLP_ENDPOINT, which defaults to http://localhost:4318."""
    provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def requests() -> Iterator[tuple[str, str]]:
    """Each line of standard input is a session's id, a space, and a request."""
    for line in sys.stdin:
        session, _, request = line.strip().partition(" ")
        yield session, request
