//! Some of the store's parts, narrowed down without opening them, and their events.

use std::collections::BTreeSet;
use std::iter::{repeat, repeat_n};
use std::path::Path;

use chrono::NaiveDate;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use toolhone_base::Result;
use toolhone_core::ToolName;
use toolhone_core::event::{Event, Kind};

use crate::columns::Column;
use crate::keys::{Keys, Section, UNDATED};
use crate::part::{Part, in_parallel};
use crate::rows::{Row, Rows};

/// What a reader has gone through already. A part never changes, so any other is news.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Seen(pub BTreeSet<u64>);

/// A part stays if it may have a row that is asked for. Its other rows are visited too.
#[derive(Clone)]
pub struct Selection<'a> {
    pub(crate) folder: &'a Path,
    pub(crate) parts: Vec<&'a Part>,
    /// Rows that came from these parts are left out.
    pub(crate) seen: Option<&'a Seen>,
}

/// The columns that a skim fills in, besides the kind.
#[derive(Clone, Copy)]
pub enum Skim {
    /// Session, time, format, and an exposure's trial and arm.
    Sessions,
    /// Session, project, time, tool and decision.
    Tools,
}

impl<'a> Selection<'a> {
    fn such_that(self, is_wanted: impl Fn(&Part) -> bool + Sync) -> Self {
        Selection { parts: self.parts.into_par_iter().filter(|it| is_wanted(it)).collect(), ..self }
    }

    fn holding(self, section: Section, sought: &Keys) -> Self {
        let folder = self.folder;
        self.such_that(|part| part.may_hold(folder, section, sought))
    }

    pub fn unseen(self, seen: &'a Seen) -> Self {
        Selection { seen: Some(seen), ..self.such_that(|part| !seen.0.contains(&part.hash)) }
    }

    pub fn of_formats(self, formats: &[&str]) -> Self {
        self.holding(Section::Traits, &Keys::of_names(formats.iter().copied()))
    }

    pub fn of_kinds(self, kinds: &[Kind]) -> Self {
        self.holding(Section::Traits, &Keys::of_names(kinds.iter().map(|kind| kind.into_str())))
    }

    /// By the keys of their names.
    pub fn of_sessions(self, sessions: impl IntoIterator<Item = u64>) -> Self {
        self.holding(Section::Sessions, &sessions.into_iter().collect())
    }

    /// After `last_day`, only those with a verdict or with an event that has no time of its own.
    pub fn or_timeless_after(self, last_day: NaiveDate) -> Self {
        let (folder, timeless) = (self.folder, Keys::of_names([UNDATED, Kind::Verdict.into_str()]));
        self.such_that(|it| it.day <= last_day || it.may_hold(folder, Section::Traits, &timeless))
    }

    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.rows as u64).sum()
    }

    /// Their size on disk.
    pub fn bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.bytes()).sum()
    }

    /// Visits their events, day by day.
    pub fn scan(&self, visit: impl FnMut(&Event<'_>)) -> Result<()> {
        self.visit(None, visit)
    }

    /// The same, but quicker, with few of the columns.
    pub fn skim(&self, skim: Skim, visit: impl FnMut(&Event<'_>)) -> Result<()> {
        use Column::*;
        let columns: &[Column] = match skim {
            Skim::Sessions => &[Kind, Session, Time, Undated, Format, Trial, Arm],
            Skim::Tools => &[Kind, Session, Project, Time, Server, Tool, Builtin, Decision],
        };
        self.visit(Some(columns), visit)
    }

    /// Those that have a logged decision on a wanted tool.
    pub fn with_decisions_on(
        self,
        is_wanted: impl Fn(ToolName<&str>) -> bool + Sync,
    ) -> Result<Self> {
        use Column::*;
        let has_one = in_parallel(&self.parts, |part| {
            let rows = part.read(self.folder, Some(&[Decision, Server, Tool, Builtin]))?;
            let decided = rows.iter().filter(|row| !row.text(Decision).is_empty());
            Ok(decided.map(|row| row.name()).unique().any(&is_wanted))
        })?;
        let parts = self.parts.into_iter().zip(has_one).filter(|(_, has_one)| *has_one);
        Ok(Selection { parts: parts.map(|(part, _)| part).collect(), ..self })
    }

    fn visit(&self, columns: Option<&[Column]>, mut visit: impl FnMut(&Event<'_>)) -> Result<()> {
        let read = |parts: &[&Part]| -> Result<Vec<Rows>> {
            parts.par_iter().map(|it| it.read(self.folder, columns)).collect()
        };
        let mut in_hand: (&[&Part], Vec<Rows>) = Default::default();
        // Each share is read while the one before it is visited.
        for parts in self.parts.chunks(rayon::current_num_threads()).chain([&[][..]]) {
            let mut next = Ok(Vec::new());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| next = read(parts));
                for (part, rows) in in_hand.0.iter().zip(in_hand.1) {
                    self.unseen_in(part, &rows).for_each(|row| visit(&row.event()));
                }
            });
            in_hand = (parts, next?);
        }
        Ok(())
    }

    fn unseen_in<'r>(&self, part: &Part, rows: &'r Rows) -> impl Iterator<Item = Row<'r>> {
        let is_seen = |hash: &u64| self.seen.is_some_and(|seen| seen.0.contains(hash));
        let runs = part.joined.iter().flat_map(move |(hash, rows)| repeat_n(is_seen(hash), *rows));
        rows.iter()
            .zip(runs.chain(repeat(false)))
            .filter_map(|(row, is_seen)| (!is_seen).then_some(row))
    }
}
