//! OTLP spans as a framework would send them, in JSON and in protobuf.

use chrono::{DateTime, TimeDelta, Utc};
use prost::encoding::{bytes, fixed64, int32};
use serde_json::{Value, json};
use toolhone_base::key;

use crate::world::list;

pub const TRACK: &str = "Get the delivery status of an order's parcel, and when it will arrive.";
pub const SEARCH: &str = "Search the orders by a customer's name or by an item.";

/// Each span starts a second after the one before.
pub struct Trace {
    id: String,
    start: DateTime<Utc>,
    pub spans: Vec<Value>,
}

fn pairs(attributes: &[(&str, &str)]) -> Value {
    attributes
        .iter()
        .map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}))
        .collect()
}

pub fn definitions(track: &str) -> String {
    let parameters = json!({"type": "object", "properties": {"token": {"type": "string"}}});
    let tools = [("track_parcel", track), ("search_orders", SEARCH)];
    json!(
        tools.map(|(name, it)| json!({"name": name, "description": it, "parameters": parameters}))
    )
    .to_string()
}

impl Trace {
    pub fn new(name: &str, start: DateTime<Utc>) -> Trace {
        Trace { id: format!("{:032x}", key(&[name.as_bytes()])), start, spans: Vec::new() }
    }

    /// An agent's run, whose span is number 1.
    pub fn of_run(session: &str, start: DateTime<Utc>, request: &str) -> Trace {
        let mut trace = Trace::new(&format!("{session} {start}"), start);
        trace.span(0, "run", &[("session.id", session), ("input.value", request)]);
        trace
    }

    /// Spans are numbered from 1, and a parent of 0 is none.
    pub fn span(&mut self, parent: usize, name: &str, attributes: &[(&str, &str)]) -> &mut Self {
        let number = self.spans.len() + 1;
        let time = (self.start + TimeDelta::seconds(number as i64)).timestamp_nanos_opt().unwrap();
        self.spans.push(json!({
            "traceId": self.id, "spanId": format!("{number:016x}"), "name": name, "attributes": pairs(attributes),
            "parentSpanId": if parent == 0 { String::new() } else { format!("{parent:016x}") },
            "startTimeUnixNano": time.to_string(), "endTimeUnixNano": (time + 1_000_000).to_string(),
        }));
        self
    }

    pub fn call(&mut self, parent: usize, tool: &str) -> &mut Self {
        self.span(
            parent,
            "tool",
            &[("gen_ai.operation.name", "execute_tool"), ("gen_ai.tool.name", tool)],
        )
    }

    /// A reply that calls `wanted`, from a model that was given these definitions.
    pub fn model(&mut self, definitions: &str, wanted: &str) -> &mut Self {
        let reply =
            json!([{"role": "assistant", "parts": [{"type": "tool_call", "name": wanted}]}])
                .to_string();
        let given = [("gen_ai.tool.definitions", definitions), ("gen_ai.output.messages", &reply)];
        let usual = [("gen_ai.operation.name", "chat"), ("gen_ai.usage.input_tokens", "100")];
        self.span(1, "chat", &[&usual[..], &given[usize::from(definitions.is_empty())..]].concat())
    }

    pub fn failing(&mut self, message: &str) -> &mut Self {
        self.spans.last_mut().unwrap()["status"] = json!({"code": 2, "message": message});
        self
    }

    /// Gives the last span an event.
    pub fn event(&mut self, name: &str, attributes: Value) -> &mut Self {
        let attributes = attributes.as_object().unwrap().iter().map(|(key, value)| {
            let kind = if value.is_boolean() { "boolValue" } else { "stringValue" };
            json!({"key": key, "value": {kind: value}})
        });
        self.spans.last_mut().unwrap()["events"] =
            json!([{"name": name, "attributes": Value::from_iter(attributes)}]);
        self
    }

    pub fn flag(&mut self, provider: &str, salt: &str, arm: &str) -> &mut Self {
        let attributes = json!({
            "feature_flag.provider.name": provider, "feature_flag.key": "shop/track_parcel",
            "feature_flag.version": salt, "feature_flag.result.variant": arm,
        });
        self.event("feature_flag.evaluation", attributes)
    }

    pub fn batch(&self) -> Value {
        batch(&self.spans)
    }
}

pub fn batch(spans: &[Value]) -> Value {
    let resource = json!({"attributes": pairs(&[("service.name", "shop")])});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})
}

fn field(tag: u32, content: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut encoded = Vec::new();
    bytes::encode(tag, &content.into(), &mut encoded);
    encoded
}

/// The same batch, as far as `Trace` writes one, without its events.
pub fn protobuf(batch: &Value) -> Vec<u8> {
    let attributes = |tag, holder: &Value| {
        let pair = |pair: &Value| {
            let value = field(2, field(1, pair["value"]["stringValue"].as_str().unwrap()));
            field(tag, [field(1, pair["key"].as_str().unwrap()), value].concat())
        };
        list(&holder["attributes"]).iter().flat_map(pair).collect::<Vec<u8>>()
    };
    let span = |span: &Value| {
        let text = |name: &str| span[name].as_str().unwrap_or_default();
        let id = |(tag, name)| {
            let digits = text(name).as_bytes().chunks(2).map(|it| str::from_utf8(it).unwrap());
            field(tag, Vec::from_iter(digits.map(|it| u8::from_str_radix(it, 16).unwrap())))
        };
        let mut encoded = [(1, "traceId"), (2, "spanId"), (4, "parentSpanId")].map(id).concat();
        encoded.extend([field(5, text("name")), attributes(9, span)].concat());
        for (tag, name) in [(7, "startTimeUnixNano"), (8, "endTimeUnixNano")] {
            fixed64::encode(tag, &text(name).parse().unwrap(), &mut encoded);
        }
        if let Some(message) = span["status"]["message"].as_str() {
            let mut status = field(2, message);
            int32::encode(3, &2, &mut status);
            encoded.extend(field(15, status));
        }
        field(2, encoded)
    };
    let resource = &batch["resourceSpans"][0];
    let spans = Vec::from_iter(list(&resource["scopeSpans"][0]["spans"]).iter().flat_map(span));
    field(1, [field(1, attributes(1, &resource["resource"])), field(2, spans)].concat())
}
