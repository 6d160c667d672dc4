//! Reads logs into the staging area, on every core.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::{HashMap, HashSet};
use indicatif::{ProgressBar, ProgressStyle};

use super::exclusions::{Exclusions, Traces};
use crate::error::{Error, Result};
use crate::model::Event;
use crate::scavenger::{self, Fingerprint, Input, Notes, Options};
use crate::store::{Cursor, Progress, Staged, Staging};
use crate::text;

pub struct Log {
    pub input: Input,
    pub name: String,
    /// A person named it or its folder on the command line.
    pub is_named: bool,
}

impl Log {
    /// What its cursor is kept under, if its name may be that of a forgotten project or session.
    pub fn veiled_name(&self) -> String {
        text::digest(&self.name)
    }

    pub fn cursor<'a>(&self, progress: &'a Progress) -> Option<&'a Cursor> {
        progress.cursors.get(&self.name).or_else(|| progress.cursors.get(&self.veiled_name()))
    }
}

/// What reading one log gave.
pub struct Reading {
    pub notes: std::io::Result<(Notes, Fingerprint)>,
    pub has_only_grown: bool,
    /// Some of its events were left out.
    pub is_covered: bool,
    pub traces: Traces,
}

pub struct Reader<'a> {
    pub options: Options<'a>,
    pub progress: &'a Progress,
    pub exclusions: &'a Exclusions,
    /// By a log's position, the ids that take the place of its reader's.
    pub renamings: &'a [HashMap<u64, u64>],
}

/// Remembers which names hold no secret, since the same few come on every row.
#[derive(Default)]
struct Names(HashSet<Box<str>>);

impl Names {
    const MOST: usize = 100_000;

    fn redacted<'a>(&mut self, name: &'a str) -> Cow<'a, str> {
        if name.is_empty() || self.0.contains(name) {
            return name.into();
        }
        let clean = text::redact_name(name);
        if self.0.len() == Names::MOST {
            self.0.clear();
        }
        self.0.extend((clean == name).then(|| name.into()));
        clean
    }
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
            let (mut writer, mut readings, mut names) =
                (staging.writer(), Vec::new(), Names::default());
            loop {
                writer.log = next.fetch_add(1, Ordering::Relaxed);
                let (index, Some(log)) = (writer.log, logs.get(writer.log)) else { break };
                let reading = self.read(index, log, &bar, &mut names, |event| writer.push(event));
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
        names: &mut Names,
        mut push: impl FnMut(&Event<'_>),
    ) -> Reading {
        let earlier = (log.cursor(self.progress))
            .filter(|cursor| cursor.format.is_some() && log.input.begins_with(cursor.read));
        let (mut traces, mut is_covered) = (Traces::default(), false);
        let (renaming, source) = (self.renamings.get(index), text::redact_name(&log.name));
        let mut sink = |event: &Event<'_>| {
            let id = renaming.and_then(|ids| ids.get(&event.id).copied()).unwrap_or(event.id);
            let event = Event { id, ..*event };
            if self.exclusions.cover(&event, &mut traces) {
                is_covered = true;
                return;
            }
            // The readers redact what is prose; here it is the turn of the names.
            push(&Event {
                topic: if self.exclusions.cover_topic(&event) { "" } else { event.topic },
                session: &names.redacted(event.session),
                client: &names.redacted(event.client),
                client_version: &names.redacted(event.client_version),
                project: &names.redacted(event.project),
                server: &names.redacted(event.server),
                tool: &names.redacted(event.tool),
                alternative: &names.redacted(event.alternative),
                source: &source,
                ..event
            });
        };
        let changed = log.input.stamp.map(|(_, nanoseconds)| (nanoseconds / 1_000_000) as i64);
        let options = Options { changed: changed.unwrap_or(self.options.now), ..self.options };
        let known_lines = earlier.map_or(0, |cursor| cursor.lines);
        let notes = log.input.read(bar, |text| {
            scavenger::read_log(text, &log.name, known_lines, options, &mut sink)
        });
        Reading { notes, has_only_grown: earlier.is_some(), is_covered, traces }
    }
}
