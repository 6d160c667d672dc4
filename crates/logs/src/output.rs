//! Where a reader puts events and complaints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolhone_core::event::Event;
use toolhone_core::text;

use crate::Options;
use crate::formats::Format;
use crate::traces::Spans;
use crate::traces::sent::{NO_IDS, Sent};

/// A file of nothing but odd values must not fill the memory with them.
const MOST_UNKNOWN_VALUES: usize = 50;

/// What reading one log found, besides events.
#[derive(Debug, Default)]
pub struct Notes {
    pub format: Option<Format>,
    /// The file has content, in no known format.
    pub is_unknown: bool,
    /// The line and cause of the first syntax error before a format was recognised.
    pub first_fault: Option<(u64, String)>,
    pub ends_early: bool,
    /// Some of its lines are from a later version of toolhone.
    pub is_newer: bool,
    /// For each record with no time and no id, a hash of its values and its event's id.
    pub undated: Vec<(u64, u64)>,
    /// A hash of all the records that have an `event_id`.
    pub correctable: Option<u64>,
    pub lines: u64,
    /// The time of the newest event.
    pub newest: i64,
    pub skipped: Option<Skipped>,
    pub unknown_values: BTreeMap<(&'static str, String), UnknownValue>,
}

/// The lines of a file that could not be read, and the first of them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub count: u64,
    pub path: String,
    pub line: u64,
    pub reason: String,
}

/// A value that no synonym or setting explains, and where it first stands.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UnknownValue {
    pub field: String,
    pub value: String,
    pub count: u64,
    pub path: String,
    pub line: u64,
}

pub struct Output<'a> {
    pub source: &'a str,
    /// The line of the record in hand.
    pub line: u64,
    pub options: Options<'a>,
    pub notes: Notes,
    pub known_lines: u64,
    last_skipped: u64,
    pub spans: &'a Spans,
    pub sink: &'a mut dyn FnMut(&Event<'_>),
}

impl<'a> Output<'a> {
    pub fn new(
        source: &'a str,
        options: Options<'a>,
        spans: &'a Spans,
        sink: &'a mut dyn FnMut(&Event<'_>),
    ) -> Self {
        let (line, notes, known_lines, last_skipped) = Default::default();
        Output { source, line, options, notes, known_lines, last_skipped, spans, sink }
    }

    pub fn take_span(&mut self, span: Sent, resource: &Value) {
        match span.reduce(resource, &self.spans.toolsets) {
            Some(span) => self.spans.add(span, self.source, self.line),
            None => self.skip(NO_IDS.into()),
        }
    }

    /// Whether no earlier run has seen the record in hand.
    pub fn is_new(&self) -> bool {
        self.line > self.known_lines
    }

    #[inline]
    pub fn emit(&mut self, event: Event<'_>) {
        self.notes.newest = self.notes.newest.max(event.time);
        let format = self.notes.format.map_or("", |format| format.into_str());
        let source = if event.source.is_empty() { self.source } else { event.source };
        (self.sink)(&Event { format, source, ..event });
    }

    pub fn skip(&mut self, reason: String) {
        // Several records can share a line.
        if self.is_new() && std::mem::replace(&mut self.last_skipped, self.line) != self.line {
            let first = || Skipped { count: 0, path: self.source.into(), line: self.line, reason };
            self.notes.skipped.get_or_insert_with(first).count += 1;
        }
    }

    pub fn unknown_value(&mut self, field: &'static str, written: &str) {
        let value = text::clip(&text::redact(written), 60).into_owned();
        // Every unreadable time or number is a different value, and one example explains them all.
        let grouped = !text::listed("outcome verdict usage_decision", field)
            || self.notes.unknown_values.len() >= MOST_UNKNOWN_VALUES;
        let known = (field, value.to_lowercase());
        let key = match grouped && !self.notes.unknown_values.contains_key(&known) {
            true => (field, String::new()),
            false => known,
        };
        let (path, line) = (self.source.into(), self.line);
        let first = || UnknownValue { field: field.into(), value, count: 0, path, line };
        self.notes.unknown_values.entry(key).or_insert_with(first).count += 1;
    }
}
