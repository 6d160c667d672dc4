//! Reads logs into the staging area, on every core.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::{HashMap, HashSet};
use indicatif::{ProgressBar, ProgressStyle};
use toolhone_base::{Error, Result};
use toolhone_core::event::{Event, Request};
use toolhone_core::text;
use toolhone_logs::{Container, Input, Notes, Options, read_database, read_log, table_as_log};
use toolhone_store::table::Table;
use toolhone_store::{Cursor, Progress, Staged, Staging, other};
use toolhone_workspace::files::Fingerprint;

use super::exclusions::{Exclusions, Traces};
use super::names::Redactor;

pub struct Log {
    pub input: Input,
    pub name: String,
    /// A person named it or its folder on the command line.
    pub is_named: bool,
    /// It is a part of another workspace's store.
    pub is_part: bool,
}

impl Log {
    /// What its cursor is kept under, if its name may be that of a forgotten project or session.
    pub fn veiled_name(&self) -> String {
        text::digest(&self.name)
    }

    /// When it was last changed, in milliseconds.
    pub fn changed(&self) -> Option<i64> {
        self.input.stamp.map(|(_, nanoseconds)| (nanoseconds / 1_000_000) as i64)
    }

    pub fn cursor<'a>(&self, progress: &'a Progress) -> Option<&'a Cursor> {
        progress.cursors.get(&self.name).or_else(|| progress.cursors.get(&self.veiled_name()))
    }
}

/// What reading one log gave.
pub struct Reading {
    pub notes: io::Result<(Notes, Fingerprint)>,
    pub has_only_grown: bool,
    /// Some of its events were left out.
    pub is_covered: bool,
    pub traces: Traces,
}

pub struct Reader<'a> {
    pub options: Options<'a>,
    pub progress: &'a Progress,
    pub exclusions: &'a Exclusions<'a>,
    /// In the order of the logs.
    pub amendments: &'a [Amendment],
    pub format_1: Option<&'a Format1>,
    pub spans: &'a toolhone_logs::Spans,
}

/// Format 1 kept no trace of the undated events that it forgot. They are those that it had read,
/// and has no more.
pub struct Format1 {
    pub progress: Progress,
    pub undated: HashSet<u64>,
}

impl Reader<'_> {
    /// The readings are in the order of the logs.
    pub fn read_all(
        &self,
        logs: &[&Log],
        staging: &Staging,
    ) -> Result<(Vec<Reading>, Vec<Staged>)> {
        let bytes: u64 = logs.iter().flat_map(|log| log.input.stamp).map(|(size, _)| size).sum();
        // indicatif draws only on a terminal.
        let bar = if bytes > 0 { ProgressBar::new(bytes) } else { ProgressBar::hidden() };
        let style = ProgressStyle::with_template("Reading logs {wide_bar} {bytes}/{total_bytes}");
        bar.set_style(style.map_err(Error::internal)?);
        let next = AtomicUsize::new(0);
        let by_thread = rayon::broadcast(|_| {
            let (mut writer, mut readings, mut redactor) =
                (staging.writer(), Vec::new(), Redactor::default());
            loop {
                writer.log = next.fetch_add(1, Ordering::Relaxed);
                let (index, Some(log)) = (writer.log, logs.get(writer.log)) else { break };
                let reading =
                    self.read(index, log, &bar, &mut redactor, |event| writer.push(event));
                readings.push((index, reading));
                writer.end_log();
            }
            Ok((readings, writer.finish()?))
        });
        bar.finish_and_clear();
        let (readings, staged): (Vec<_>, Vec<_>) =
            by_thread.into_iter().collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let mut readings: Vec<_> = readings.into_iter().flatten().collect();
        readings.sort_by_key(|(index, _)| *index);
        let readings = readings.into_iter().map(|(_, reading)| reading);
        Ok((readings.collect(), staged.into_iter().flatten().collect()))
    }

    fn read(
        &self,
        index: usize,
        log: &Log,
        bar: &ProgressBar,
        redactor: &mut Redactor,
        mut push: impl FnMut(&Event<'_>),
    ) -> Reading {
        let earlier = (log.cursor(self.progress))
            .filter(|cursor| cursor.format.is_some() && log.input.begins_with(cursor.read));
        let (mut traces, mut is_covered) = (Traces::default(), false);
        let (amendment, source) = (self.amendments.get(index), text::redact_name(&log.name));
        let read_by_format_1 = self.format_1.and_then(|old| {
            let cursor = log.cursor(&old.progress).filter(|it| log.input.begins_with(it.read))?;
            Some((cursor.lines, &old.undated))
        });
        let mut sink = |event: &Event<'_>| {
            let id = amendment.and_then(|it| it.ids.get(&event.id).copied()).unwrap_or(event.id);
            let event = Event { id, ..*event };
            let was_forgotten = event.undated
                && read_by_format_1
                    .is_some_and(|(lines, kept)| event.line <= lines && !kept.contains(&id));
            if was_forgotten {
                traces.add(id);
            }
            if was_forgotten || self.exclusions.cover(&event, &mut traces) {
                is_covered = true;
                return;
            }
            let topic = if self.exclusions.cover_topic(&event) { "" } else { event.request.topic };
            let request = Request { topic, ..event.request };
            let source = if log.is_part { event.source } else { &source };
            redactor.with_clean_names(&Event { request, source, ..event }, &mut push);
        };
        let changed = amendment.and_then(|amendment| amendment.written).or(log.changed());
        let options = Options { changed: changed.unwrap_or(self.options.now), ..self.options };
        let keeps_ids = amendment.is_none_or(|amendment| amendment.ids.is_empty());
        let known_lines = earlier.filter(|_| keeps_ids).map_or(0, |cursor| cursor.lines);
        // Nothing is known to stay as it is in such a file.
        let whole = |notes| (Notes { lines: 0, ..notes }, Fingerprint::default());
        let notes = match log.input.container() {
            _ if log.is_part => other::read_part(&log.input.path, sink)
                .map(|()| Default::default())
                .map_err(io::Error::other),
            Some(Container::Sqlite) => {
                read_database(&log.input.path, &log.name, options, self.spans, &mut sink).map(whole)
            }
            Some(Container::Parquet) => Table::open(&log.input.path)
                .map(|rows| table_as_log(rows.names(), rows, options.settings))
                .and_then(|text| read_log(text, &log.name, 0, options, self.spans, &mut sink))
                .map(whole),
            None => log.input.read(bar, |text| {
                read_log(text, &log.name, known_lines, options, self.spans, &mut sink)
            }),
        };
        Reading { notes, has_only_grown: earlier.is_some(), is_covered, traces }
    }
}

/// What a second reading of a log must do otherwise than the first.
#[derive(Default, PartialEq)]
pub struct Amendment {
    /// The ids that take the place of its reader's.
    pub ids: HashMap<u64, u64>,
    /// When the log that it copies was written, so that a copy undoes no later correction.
    pub written: Option<i64>,
}
