//! Turns the body of a request to the service into lines that are safe to write down.

use foldhash::HashSet;
use prost::bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};
use toolhone_base::{json_cause, key, time};
use toolhone_core::json::Lenient;
use toolhone_core::text;

use crate::call::{LONGEST_COMMAND, LONGEST_REQUEST};
use crate::formats::received::{Line, VERSION};
use crate::formats::usage::LONGEST_ERROR;
use crate::formats::usage::fields::{UsageRecord, offered};
use crate::records::Records;
use crate::traces::sent::{NO_IDS, Sent};
use crate::traces::toolset::{Toolset, Toolsets};
use crate::traces::trace::session_of;
use crate::traces::{json, protobuf};

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Protobuf,
    Json,
}

#[derive(Default)]
pub struct Reception {
    pub lines: Vec<u8>,
    /// Lines that must stand before those in their file, each under its key. Once there is enough.
    pub definitions: Vec<(u64, Vec<u8>)>,
    pub accepted: u64,
    pub rejected: u64,
    /// Why the first was rejected.
    pub complaint: String,
}

fn write_line(lines: &mut Vec<u8>, line: &impl Serialize) {
    serde_json::to_writer(&mut *lines, line).expect("these types and a vector cannot fail");
    lines.push(b'\n');
}

impl Reception {
    /// The error says why the body is no batch of spans.
    pub fn of_traces(body: Bytes, encoding: Encoding) -> Result<Reception, String> {
        let (mut reception, toolsets) = (Reception::default(), Toolsets::default());
        let visit = |span: Sent, resource: &Value| match span.reduce(resource, &toolsets) {
            None => reception.reject(NO_IDS.into()),
            span => reception.accept(&Line::<()> { toolhone_spans: VERSION, span, toolset: None }),
        };
        match encoding {
            Encoding::Protobuf => protobuf::each_span(body, visit).map_err(|it| it.to_string())?,
            Encoding::Json => json::each_span(&body, visit).map_err(|it| json_cause(&it))?,
        }
        for (&key, toolset) in toolsets.lock().iter() {
            let (mut line, toolset) = (Vec::new(), Some((key, &**toolset)));
            write_line(
                &mut line,
                &Line::<&Toolset> { toolhone_spans: VERSION, span: None, toolset },
            );
            reception.definitions.push((key, line));
        }
        Ok(reception)
    }

    /// Usage records, one to a line or in an array. Those with no time get `now`.
    pub fn of_records(body: &[u8], now: i64) -> Result<Reception, String> {
        let mut reception = Reception::default();
        let mut records = Records::new(body).map_err(|cause| cause.to_string())?;
        while let Ok(Some(written)) = records.next() {
            let mut record = UsageRecord::default();
            let parsed = record.fill_from(written.bytes).map_err(|cause| json_cause(&cause));
            match parsed.and_then(|()| Ok(record.check()?)) {
                Ok(()) => reception.accept(&cleaned(&record, now)),
                Err(reason) => {
                    let number = reception.accepted + reception.rejected + 1;
                    reception.reject(format!("record {number}: {}", text::quotable(&reason)))
                }
            }
        }
        match reception.accepted == 0 && reception.rejected > 0 {
            true => Err(reception.complaint),
            false => Ok(reception),
        }
    }

    fn accept(&mut self, line: &impl Serialize) {
        write_line(&mut self.lines, line);
        self.accepted += 1;
    }

    fn reject(&mut self, reason: String) {
        if self.rejected == 0 {
            self.complaint = reason;
        }
        self.rejected += 1;
    }
}

/// The fields that are read, and no secret or argument in them.
fn cleaned(record: &UsageRecord<'_>, now: i64) -> Value {
    let names = [
        ("session_id", &record.session),
        ("usage_decision", &record.decision),
        ("outcome", &record.outcome),
        ("timestamp", &record.timestamp),
        ("server", &record.server),
        ("alternative_tool", &record.alternative),
        ("request_id", &record.request_id),
        ("event_id", &record.event_id),
        ("duration_ms", &record.duration_ms),
        ("verdict", &record.verdict),
        ("project", &record.project),
        ("client", &record.client),
        ("input_tokens", &record.input_tokens),
        ("output_tokens", &record.output_tokens),
    ];
    let prose = [
        ("context", &record.context, LONGEST_REQUEST),
        ("command", &record.command.0, LONGEST_COMMAND),
        ("error", &record.error, LONGEST_ERROR),
        ("note", &record.note.0, LONGEST_ERROR),
    ];
    let names = names.into_iter().map(|(field, name)| (field, text::redact_name(name.as_str())));
    let prose = prose.map(|(field, words, limit)| (field, text::redact_within(words, limit)));
    let mut line: Value = names.chain(prose).filter(|(_, it)| !it.is_empty()).collect();
    line["tool_name"] = text::redact_name(record.tool.as_str()).into();
    if record.timestamp.is_empty() {
        line["timestamp"] = json!(time::instant(now));
    }
    if let Some(tools) = &record.tools {
        line["tools"] = offered(tools).map(text::redact_name).collect();
    }
    if let Some(arguments) = &record.arguments {
        line["arguments"] = match &*arguments.unquoted() {
            Value::Object(fields) => fields
                .iter()
                .map(|(name, value)| (text::redact_name(name), veiled(value)))
                .collect(),
            other => veiled(other),
        };
    }
    line
}

/// A value of the same type, which is equal for equal values and says nothing else.
fn veiled(value: &Value) -> Value {
    let hash = key(&[value.to_string().as_bytes()]) >> 16;
    match value {
        Value::Null | Value::Bool(_) => value.clone(),
        Value::Number(_) => json!(hash),
        Value::String(_) => json!(format!("#{hash:x}")),
        Value::Array(_) => json!([hash]),
        Value::Object(_) => json!({"hash": hash}),
    }
}

/// A journal file without the spans and records of the sessions and times that are `covered`. A
/// trace goes whole, since only some of its spans may name the session.
pub fn without_covered(file: &[u8], covered: impl Fn(&str, &str, i64) -> bool) -> Vec<u8> {
    let lines = || file.split_inclusive(|&byte| byte == b'\n');
    let span = |line: &[u8]| serde_json::from_slice::<Line>(line).ok()?.span;
    let spans = lines().filter_map(span).filter(|span| {
        let session = session_of(std::slice::from_ref(span)).unwrap_or(&span.trace);
        covered(session, "", span.start.unwrap_or(i64::MAX))
    });
    let traces: HashSet<String> = spans.map(|span| span.trace).collect();
    let is_covered = |line: &[u8]| {
        span(line).map(|span| traces.contains(&span.trace)).unwrap_or_else(|| {
            let entry: Value = serde_json::from_slice(line).unwrap_or_default();
            let time = time::parse(entry["time"].or(&entry["timestamp"]).text());
            let session = entry["session"].or(&entry["session_id"]).text();
            covered(session, entry["project"].text(), time.unwrap_or(i64::MAX))
        })
    };
    lines().filter(|line| !is_covered(line)).flatten().copied().collect()
}
