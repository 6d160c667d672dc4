//! A batch of spans in OTLP's binary encoding: the fields that are read, under the numbers that
//! `opentelemetry/proto/trace/v1/trace.proto` gives them.

use prost::bytes::Bytes;
use prost::{DecodeError, Message, Oneof};
use serde_json::Value;
use toolhone_base::text::hex;

use super::sent::{Sent, SentEvent};

const STATUS_ERROR: i32 = 2;

/// What lies within stays bytes until its turn, so one span at a time is decoded.
#[derive(Message)]
struct Batch {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    resources: Vec<Bytes>,
}

#[derive(Message)]
struct ResourceSpans {
    #[prost(message, optional, tag = "1")]
    resource: Option<Pairs>,
    #[prost(message, repeated, tag = "2")]
    scopes: Vec<ScopeSpans>,
}

#[derive(Message)]
struct ScopeSpans {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    spans: Vec<Bytes>,
}

/// Texts are bytes too, so that one which was cut in mid-character costs only that character.
#[derive(Message)]
struct Span {
    #[prost(bytes = "bytes", tag = "1")]
    trace: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    id: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    parent: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    name: Bytes,
    #[prost(fixed64, tag = "7")]
    start: u64,
    #[prost(fixed64, tag = "8")]
    end: u64,
    #[prost(message, repeated, tag = "9")]
    attributes: Vec<Pair>,
    #[prost(uint32, tag = "10")]
    dropped_attributes: u32,
    #[prost(message, repeated, tag = "11")]
    events: Vec<Event>,
    #[prost(message, optional, tag = "15")]
    status: Option<Status>,
    #[prost(fixed32, tag = "16")]
    flags: u32,
}

#[derive(Message)]
struct Event {
    #[prost(fixed64, tag = "1")]
    time: u64,
    #[prost(bytes = "bytes", tag = "2")]
    name: Bytes,
    #[prost(message, repeated, tag = "3")]
    attributes: Vec<Pair>,
}

#[derive(Message)]
struct Status {
    #[prost(bytes = "bytes", tag = "2")]
    message: Bytes,
    #[prost(int32, tag = "3")]
    code: i32,
}

/// A resource, or a value that is an object.
#[derive(Message)]
struct Pairs {
    #[prost(message, repeated, tag = "1")]
    pairs: Vec<Pair>,
}

#[derive(Message)]
struct Pair {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(message, optional, tag = "2")]
    value: Option<Any>,
}

#[derive(Message)]
struct List {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Any>,
}

#[derive(Message)]
struct Any {
    #[prost(oneof = "Typed", tags = "1, 2, 3, 4, 5, 6")]
    typed: Option<Typed>,
}

#[derive(Oneof)]
enum Typed {
    #[prost(bytes = "bytes", tag = "1")]
    Text(Bytes),
    #[prost(bool, tag = "2")]
    Flag(bool),
    #[prost(int64, tag = "3")]
    Whole(i64),
    #[prost(double, tag = "4")]
    Fraction(f64),
    #[prost(message, tag = "5")]
    List(List),
    #[prost(message, tag = "6")]
    Object(Pairs),
}

/// Visits each span, with the attributes of its resource.
pub fn each_span(batch: Bytes, mut visit: impl FnMut(Sent, &Value)) -> Result<(), DecodeError> {
    for resource in Batch::decode(batch)?.resources {
        let ResourceSpans { resource, scopes } = ResourceSpans::decode(resource)?;
        let resource = object(resource.unwrap_or_default().pairs);
        for span in scopes.into_iter().flat_map(|scope| scope.spans) {
            visit(sent(Span::decode(span)?), &resource);
        }
    }
    Ok(())
}

fn sent(span: Span) -> Sent {
    let millis = |nanoseconds: u64| (nanoseconds > 0).then_some((nanoseconds / 1_000_000) as i64);
    let event = |Event { time, name, attributes }| SentEvent {
        name: text(&name),
        time: millis(time),
        attributes: object(attributes),
    };
    let status = span.status.unwrap_or_default();
    Sent {
        trace: hex(&span.trace),
        id: hex(&span.id),
        parent: hex(&span.parent),
        flags: span.flags,
        name: text(&span.name),
        start: millis(span.start),
        end: millis(span.end),
        has_error_status: status.code == STATUS_ERROR,
        status_message: text(&status.message),
        is_cut: span.dropped_attributes > 0,
        attributes: object(span.attributes),
        events: span.events.into_iter().map(event).collect(),
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn object(pairs: Vec<Pair>) -> Value {
    pairs.into_iter().map(|pair| (text(&pair.key), plain(pair.value.unwrap_or_default()))).collect()
}

fn plain(value: Any) -> Value {
    match value.typed {
        None => Value::Null,
        Some(Typed::Text(bytes)) => text(&bytes).into(),
        Some(Typed::Flag(flag)) => flag.into(),
        Some(Typed::Whole(number)) => number.into(),
        Some(Typed::Fraction(number)) => number.into(),
        Some(Typed::List(list)) => list.items.into_iter().map(plain).collect(),
        Some(Typed::Object(fields)) => object(fields.pairs),
    }
}
