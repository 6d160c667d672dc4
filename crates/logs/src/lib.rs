//! Turns logs into events. It knows no store: each event goes to a sink.

mod call;
mod cause;
mod databases;
mod ending;
mod formats;
mod input;
mod listing;
mod loose;
#[cfg(test)]
#[path = "../../../tests/cli/mutation.rs"]
mod mutation;
mod output;
mod reader;
mod reception;
mod records;
mod table;
#[cfg(test)]
mod tests;
mod traces;
mod transcript;

use std::io::{self, Read};
use std::path::Path;

use chrono::{DateTime, Utc};
use output::Output;
use reader::{Fault, Reader};
use records::{Record, Records};
use serde_json::Value;
use toolhone_base::settings::{Scavenge, Settings};
use toolhone_base::{Tokenizer, json_cause};
use toolhone_core::event::Event;
use toolhone_core::json::{TOO_DEEP, salvage};
use traces::frames::{self, Framing};

pub use call::relayed_call;
pub use ending::error_kind;
pub use formats::{Format, kind_of_log, usage_decision, usage_outcome};
pub use input::{Container, Input, find_logs, find_unclaimed_logs};
pub use output::{Notes, Skipped, UnknownValue};
pub use reception::{Encoding, Reception, without_covered};
pub use traces::{Held, Spans};
pub use transcript::Place;

/// Raised when a reader learns more from the same logs, so that they are read again.
pub const READERS_VERSION: u32 = 3;
/// How many records may pass before one must show the format.
const LOOKAHEAD: usize = 2000;
/// The same, in bytes.
const LOOKAHEAD_BYTES: usize = 64 << 20;

/// What is the same for every log of a run.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub settings: &'a Scavenge,
    /// Counts changes of the settings, so that a corrected mapping outranks the old one.
    pub generation: u32,
    /// The time of records that have none.
    pub now: i64,
    /// Counts what listings and hooks cost.
    pub tokenizer: Tokenizer,
    /// When the log was last changed. Of two records under one id, the later is the correction.
    pub changed: i64,
    /// The store may hold rows under the ids of format 1.
    pub is_upgrade: bool,
    /// The servers that a client's settings have for a project, where its logs do not say.
    pub servers_in: fn(client: &str, project: &str) -> Vec<String>,
}

impl<'a> Options<'a> {
    pub fn new(settings: &'a Settings, now: DateTime<Utc>) -> Self {
        let (tokenizer, now) = (settings.compress.tokenizer, now.timestamp_millis());
        let (generation, changed, is_upgrade) = Default::default();
        let servers_in = |_: &str, _: &str| Vec::new();
        Options {
            settings: &settings.scavenge,
            generation,
            now,
            tokenizer,
            changed,
            is_upgrade,
            servers_in,
        }
    }
}

/// Reads one log. Its first `known_lines` lines were read by an earlier run. Its spans go to `spans`.
pub fn read_log(
    mut text: impl Read,
    source: &str,
    known_lines: u64,
    options: Options<'_>,
    spans: &Spans,
    sink: &mut dyn FnMut(&Event<'_>),
) -> io::Result<Notes> {
    let mut output = Output::new(source, options, spans, sink);
    output.known_lines = known_lines;
    let mut head = Vec::new();
    text.by_ref().take(table::HEAD).read_to_end(&mut head)?;
    let text = head.chain(text);
    if let Some(framing) = Framing::of(&head[..head.len().min(frames::HEAD as usize)]) {
        frames::read(text, framing, &mut output)?;
    } else if let Some(header) = table::Header::of(&head, options.settings) {
        read_records(&mut header.records(&head, text)?, &mut output)?;
    } else {
        read_records(&mut { text }, &mut output)?;
    }
    Ok(output.notes)
}

/// The rows of a table whose columns have these names, as a log. A row's number stands for its line.
pub fn table_as_log(
    names: Vec<String>,
    rows: impl Iterator<Item = io::Result<Vec<Value>>>,
    settings: &Scavenge,
) -> impl Read {
    let rows = (1..).zip(rows).map(|(line, cells)| Ok((line, cells?)));
    table::Columns::named(names, settings).records(rows)
}

/// Reads a client's database.
pub fn read_database(
    path: &Path,
    source: &str,
    options: Options<'_>,
    spans: &Spans,
    sink: &mut dyn FnMut(&Event<'_>),
) -> io::Result<Notes> {
    let mut output = Output::new(source, options, spans, sink);
    databases::read(path, &mut output).map(|()| output.notes)
}

fn read_records(text: &mut dyn Read, output: &mut Output<'_>) -> io::Result<()> {
    let mut records = Records::new(text)?;
    let mut reader: Option<Box<dyn Reader>> = None;
    let mut waiting: Vec<Record<Vec<u8>>> = Vec::new();
    let mut waiting_bytes = 0;
    loop {
        let record = match records.next() {
            Ok(Some(record)) => record,
            Ok(None) => break,
            // A compressed file that is still being written, or was cut short.
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof && reader.is_some() => {
                output.notes.ends_early = true;
                break;
            }
            Err(cause) => return Err(cause),
        };
        if reader.is_none() {
            let Some((format, its_reader)) =
                recognise(&record, output.options.settings, &mut output.notes)
            else {
                waiting.push(record.to_owned());
                waiting_bytes += record.bytes.len();
                if waiting.len() > LOOKAHEAD || waiting_bytes > LOOKAHEAD_BYTES {
                    break;
                }
                continue;
            };
            output.notes.format = Some(format);
            let reader = reader.insert(its_reader);
            waiting.drain(..).for_each(|early| feed(&mut **reader, &early.borrowed(), output));
        }
        if let Some(reader) = &mut reader {
            feed(&mut **reader, &record, output);
        }
    }
    output.notes.lines = records.complete_lines();
    match reader {
        Some(reader) => reader.finish(output),
        None => output.notes.is_unknown = !waiting.is_empty(),
    }
    Ok(())
}

/// If the record cannot be read at all, notes why: for a one-document file that is the reason.
fn recognise(
    record: &Record<&[u8]>,
    settings: &Scavenge,
    notes: &mut Notes,
) -> Option<(Format, Box<dyn Reader>)> {
    let cause = match serde_json::from_slice(record.bytes) {
        Ok(value) => return Format::recognise(&value, settings),
        Err(cause) => cause,
    };
    if notes.first_fault.is_none() && (record.too_long || record.bytes.starts_with(b"{")) {
        let line = record.line + cause.line().saturating_sub(1) as u64;
        notes.first_fault = Some((line, explain(record, &cause)));
    }
    let values = salvage(record.bytes).0.into_iter();
    (values.filter_map(|text| serde_json::from_str::<Value>(&text).ok()))
        .find_map(|value| Format::recognise(&value, settings))
}

fn feed(reader: &mut dyn Reader, record: &Record<&[u8]>, output: &mut Output<'_>) {
    output.line = record.line;
    let fault = match reader.read(record, output) {
        Ok(()) => return,
        Err(Fault::Json(cause)) => {
            let (values, whole) = salvage(record.bytes);
            let faults = values.iter().filter_map(|value| {
                reader.read(&record.with_bytes(value.as_bytes()), output).err()
            });
            match faults.last() {
                Some(fault) => fault,
                // A broken last line without a newline is probably still being written.
                None if (whole || !record.terminated) && !record.too_long => return,
                None => Fault::Json(cause),
            }
        }
        Err(fault) => fault,
    };
    output.skip(match fault {
        Fault::Json(cause) => explain(record, &cause),
        Fault::Content(reason) => reason.to_owned(),
        Fault::Newer => return output.notes.is_newer = true,
    });
}

fn explain(record: &Record<&[u8]>, cause: &serde_json::Error) -> String {
    if record.too_long {
        format!("longer than the limit of {} MiB", records::LONGEST_RECORD >> 20)
    } else if json_cause(cause).contains("recursion limit") {
        TOO_DEEP.into()
    } else {
        format!("not valid JSON ({})", json_cause(cause))
    }
}
