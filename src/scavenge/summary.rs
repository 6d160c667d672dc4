//! What a scavenge found, and the warnings that it deserves.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::settings::Scavenge;
use toolhone_base::{Outcome, ToolId, time, warn};
use toolhone_clients::Client;
use toolhone_core::catalog::{Catalog, Resolved};
use toolhone_core::pattern;
use toolhone_core::teacher::history::History;
use toolhone_core::text::{self, count};
use toolhone_logs::{Format, Notes, Skipped, UnknownValue};
use toolhone_store::Totals;
use toolhone_workspace::places::abbreviated;

/// Files that are named one by one in warnings; the result lists all.
pub(super) const NAMED: usize = 5;

pub(super) fn advice_on_unknown(names: &[&String]) -> &'static str {
    match names.iter().any(|name| pattern!(r"(?i)\.(?:[ct]sv|parquet)(?:\.|$)").is_match(name)) {
        true => {
            "A table needs a column session_id, and one of tool_name, context and verdict. For other names, add [[scavenge.mappings]] to toolhone.toml"
        }
        false => "For other JSONL, add [[scavenge.mappings]] to toolhone.toml",
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Scavenged {
    pub sessions: u64,
    pub requests: u64,
    pub calls: u64,
    pub failed: u64,
    pub denied: u64,
    pub cancelled: u64,
    pub without_result: u64,
    pub tools: BTreeMap<ToolId, u64>,
    /// Calls to tools that the catalog has.
    pub catalog_calls: u64,
    pub newest: Option<chrono::DateTime<chrono::Utc>>,
    pub new_calls: u64,
    pub skipped_lines: u64,
    pub files: usize,
    pub files_read: usize,
    pub formats: BTreeMap<Format, usize>,
    pub skipped: Vec<Skipped>,
    pub unknown_values: Vec<UnknownValue>,
    pub unknown_files: Vec<String>,
    pub unreadable_files: Vec<String>,
    /// The clients' folders of transcripts, where the settings say to read those.
    #[serde(default)]
    pub looked_in: Vec<String>,
}

impl Scavenged {
    pub(super) fn note(&mut self, name: &str, notes: Notes) {
        if let Some((line, cause)) = notes.first_fault.filter(|_| notes.is_unknown) {
            self.skipped.push(Skipped { count: 1, path: name.into(), line, reason: cause });
        }
        if notes.ends_early {
            warn!(
                "{name}: the compressed data ends early. What came before was read; replace the file if it is not still being written"
            );
        }
        self.skipped.extend(notes.skipped);
        for unknown in notes.unknown_values.into_values() {
            let is_same = |known: &&mut UnknownValue| {
                known.field == unknown.field
                    && (known.field == "timestamp"
                        || known.value.eq_ignore_ascii_case(&unknown.value))
            };
            match self.unknown_values.iter_mut().find(is_same) {
                Some(known) => known.count += unknown.count,
                None => self.unknown_values.push(unknown),
            }
        }
    }

    pub fn total(&mut self, totals: &Totals, catalog: &Catalog, settings: &Scavenge) {
        let names = catalog.names();
        for calls in &totals.calls {
            *self.tools.entry(names.id(calls.name.borrowed())).or_default() += calls.count;
            match names.resolve(calls.name.borrowed()) {
                Resolved::Known(_) => self.catalog_calls += calls.count,
                Resolved::Ambiguous(ids) => warn!(
                    "calls to `{}` could mean {}, and count for neither. Add `server` to those records, or write the whole id",
                    calls.name.tool,
                    ids.join(" or ")
                ),
                Resolved::Unknown(_) => {}
            }
        }
        let ending = |wanted: Outcome| totals.calls_ending(|outcome| outcome == wanted);
        (self.sessions, self.requests, self.calls) =
            (totals.sessions, totals.requests, totals.calls_ending(|_| true));
        (self.failed, self.denied, self.cancelled) =
            (ending(Outcome::Failure), ending(Outcome::Denied), ending(Outcome::Cancelled));
        self.without_result = ending(Outcome::Unknown);
        self.skipped_lines = self.skipped.iter().map(|skipped| skipped.count).sum();
        let folders = Client::agents().flat_map(Client::transcripts);
        let folders = folders.filter(|_| settings.clients);
        self.looked_in = folders.map(|folder| abbreviated(&folder)).collect();
        self.newest = totals.newest.map(time::instant);
    }

    /// The same totals, of a part of the store.
    pub fn total_of(&mut self, history: &History) {
        for call in history.steps.iter().filter(|step| step.is_call) {
            *self.tools.entry(history.name(call.tool).clone()).or_default() += 1;
            self.calls += 1;
            self.catalog_calls += u64::from(history.in_catalog(call.tool));
            self.failed += u64::from(call.outcome == Outcome::Failure);
            self.denied += u64::from(call.outcome == Outcome::Denied);
            self.cancelled += u64::from(call.outcome == Outcome::Cancelled);
            self.without_result += u64::from(call.outcome == Outcome::Unknown);
        }
        self.sessions =
            history.sessions.iter().filter(|session| !session.requests.is_empty()).count() as u64;
        self.requests = history.requests.len() as u64;
        self.newest = history.requests.iter().map(|request| time::instant(request.time)).max();
    }

    pub(super) fn warn(&self, newly_unknown: &[&String]) {
        for Skipped { count: lines, path, line, reason } in self.skipped.iter().take(NAMED) {
            let others = if *lines > 1 {
                format!(", the first of {} skipped in this file", count(lines, "line"))
            } else {
                ", so the line was skipped".into()
            };
            warn!(
                "{path}:{line}: {reason}{others}. Correct it and run again; the other lines were read"
            );
        }
        if self.skipped.len() > NAMED {
            warn!(
                "lines were skipped in {}; `toolhone scavenge --json` lists them as it reads",
                count(self.skipped.len() - NAMED, "more file")
            );
        }
        for UnknownValue { field, value, count: times, path, line } in
            self.unknown_values.iter().take(4 * NAMED)
        {
            let advice = match field.as_str() {
                "timestamp" => {
                    "Such records take the time of this run; write times like 2026-11-01T10:00:00Z"
                }
                "duration_ms" | "input_tokens" | "output_tokens" => {
                    "It is left out; write a plain number, like 1250"
                }
                "usage_decision" => {
                    "Such records count as no call; map it in toolhone.toml, under [scavenge.decisions], to used, missed, misused or not_applicable"
                }
                _ => {
                    "It counts as unknown; map it in toolhone.toml, under [scavenge.outcomes], to success, failure, denied, cancelled or unknown"
                }
            };
            warn!("{path}:{line}: unknown {field} `{value}` ({}). {advice}", count(times, "time"));
        }
        if !newly_unknown.is_empty() {
            let names = text::series(newly_unknown, NAMED);
            warn!(
                "not in a known format, and passed over: {names}. {}",
                advice_on_unknown(newly_unknown)
            );
        }
    }
}
