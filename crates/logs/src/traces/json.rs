//! A batch of spans in OTLP's JSON encoding.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use toolhone_base::time;
use toolhone_core::json::Lenient;

use super::sent::{Sent, SentEvent};
use crate::loose::parse;

/// Spans stay text until their turn, since a batch of values would take twenty times its size.
#[derive(Deserialize)]
struct Batch<'a> {
    #[serde(borrow, rename = "resourceSpans", alias = "resource_spans")]
    resources: Option<Vec<Resource<'a>>>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    #[serde(default)]
    resource: Value,
    #[serde(borrow, rename = "scopeSpans", alias = "scope_spans")]
    scopes: Option<Vec<Scope<'a>>>,
}

#[derive(Deserialize)]
struct Scope<'a> {
    #[serde(borrow)]
    spans: Option<Vec<&'a RawValue>>,
}

/// Visits each span, with the attributes of its resource.
pub fn each_span(batch: &[u8], mut visit: impl FnMut(Sent, &Value)) -> serde_json::Result<()> {
    for Resource { mut resource, scopes } in
        parse::<Batch<'_>>(batch)?.resources.unwrap_or_default()
    {
        let resource = attributes(&mut resource);
        for span in scopes.into_iter().flatten().filter_map(|scope| scope.spans).flatten() {
            visit(sent(serde_json::from_str(span.get())?), &resource);
        }
    }
    Ok(())
}

fn sent(mut span: Value) -> Sent {
    let event = |event: &mut Value| SentEvent {
        name: event["name"].text().into(),
        time: time::parse(&event["timeUnixNano"].or(&event["time_unix_nano"]).id()),
        attributes: attributes(event),
    };
    let events = items(&mut span, "events").map(event).collect();
    let attributes = attributes(&mut span);
    let field = |camel: &str, snake: &str| span[camel].or(&span[snake]);
    let text = |camel, snake| field(camel, snake).id().into_owned();
    let code = &span["status"]["code"];
    Sent {
        trace: text("traceId", "trace_id"),
        id: text("spanId", "span_id"),
        parent: text("parentSpanId", "parent_span_id"),
        flags: span["flags"].number().unwrap_or(0) as u32,
        name: span["name"].text().into(),
        start: time::parse(&text("startTimeUnixNano", "start_time_unix_nano")),
        end: time::parse(&text("endTimeUnixNano", "end_time_unix_nano")),
        has_error_status: code.number() == Some(2) || code == "STATUS_CODE_ERROR",
        status_message: span["status"]["message"].text().into(),
        is_cut: field("droppedAttributesCount", "dropped_attributes_count").number() > Some(0),
        attributes,
        events,
    }
}

fn items<'a>(holder: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    holder.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Takes the attributes out of a span, an event or a resource, as a plain object.
fn attributes(holder: &mut Value) -> Value {
    items(holder, "attributes").map(pair).collect()
}

fn pair(pair: &mut Value) -> (String, Value) {
    (pair["key"].text().to_owned(), pair.get_mut("value").map(plain).unwrap_or_default())
}

fn plain(typed: &mut Value) -> Value {
    let Some((kind, inner)) = typed.as_object_mut().and_then(|typed| typed.iter_mut().next())
    else {
        return if typed.is_object() { Value::Null } else { typed.take() };
    };
    match kind.as_str() {
        "kvlistValue" | "kvlist_value" => items(inner, "values").map(pair).collect(),
        "arrayValue" | "array_value" => items(inner, "values").map(plain).collect(),
        "intValue" | "int_value" if let Ok(number) = inner.text().parse::<i64>() => number.into(),
        _ => inner.take(),
    }
}
