//! Which of the store's events are read into memory.

use std::path::Path;

use chrono::NaiveDate;
use foldhash::HashSet;

use super::sample::Sample;
use crate::catalog::Catalog;
use crate::error::Result;
use crate::model::Event;
use crate::model::time::{self, DAY_MS};
use crate::store::Store;
use crate::teacher::history::{History, HistoryBuilder, Requested};
use crate::workspace::Workspace;

/// Before the window, days are read until there are this many requests and calls in all.
const ENOUGH_EVENTS: u64 = 20_000;
/// The most that are in memory at once.
const MOST_EVENTS: u64 = 1_000_000;
/// The same for long requests, by their size in the store.
const MOST_BYTES: u64 = 96 << 20;

/// Which events a report is about.
#[derive(Default)]
pub struct Scope {
    pub since: Option<i64>,
    pub until: Option<i64>,
    pub project: Option<String>,
}

impl Scope {
    pub fn is_everything(&self) -> bool {
        self.since.or(self.until).is_none() && self.project.is_none()
    }

    pub(super) fn has(&self, event: &Event<'_>) -> bool {
        let is_in = |wanted: &String| {
            Path::new(event.project).ancestors().any(|folder| folder.ends_with(wanted))
        };
        Some(event.time) >= self.since
            && self.until.is_none_or(|until| event.time < until)
            && self.project.as_ref().is_none_or(is_in)
    }
}

/// The events of the Teacher's window. Of more than memory should hold, it is a sample of sessions.
pub fn history(
    workspace: &Workspace,
    store: &Store,
    catalog: &Catalog,
    asks: &[Requested],
    scope: &Scope,
) -> Result<History> {
    let since = scope.since.unwrap_or_else(|| window_start(workspace, store, scope.until));
    let last_day = scope.until.map_or(NaiveDate::MAX, time::date);
    let (mut first_day, mut events) = (time::date(since), 0);
    for (&day, &count) in store.totals().activity.range(..=last_day).rev() {
        if day < first_day && (events >= ENOUGH_EVENTS || events + count > MOST_EVENTS) {
            break;
        }
        (first_day, events) = (first_day.min(day), events + count);
    }
    let mut sample = Sample {
        shard: 0,
        shards: shards(events, store.bytes(first_day..=last_day)),
        whole: HashSet::default(),
    };
    if sample.shards > 1 {
        (events, sample) =
            Sample::of(workspace, store, catalog, first_day, scope, (events, sample.shards))?;
    }
    let history = read(workspace, store, catalog, asks, first_day, scope, &sample)?;
    Ok(History { since, left_out: events - events / sample.shards, ..history })
}

/// Every event since the oldest live trial began, in as many shards of whole sessions as memory needs.
pub fn of_trials<'a>(
    workspace: &'a Workspace,
    store: &'a Store,
    catalog: &'a Catalog,
    asks: &'a [Requested],
    started: NaiveDate,
) -> impl Iterator<Item = Result<History>> + 'a {
    // A session that is exposed after midnight may have begun before it.
    let first_day = started.pred_opt().unwrap_or(started);
    let events: u64 = store.totals().activity.range(first_day..).map(|(_, count)| count).sum();
    let shards = shards(events, store.bytes(first_day..));
    (0..shards).map(move |shard| {
        let sample = Sample { shard, shards, whole: HashSet::default() };
        read(workspace, store, catalog, asks, first_day, &Scope::default(), &sample)
    })
}

fn shards(events: u64, bytes: u64) -> u64 {
    events.div_ceil(MOST_EVENTS).max(bytes.div_ceil(MOST_BYTES)).max(1)
}

fn read(
    workspace: &Workspace,
    store: &Store,
    catalog: &Catalog,
    asks: &[Requested],
    first_day: NaiveDate,
    scope: &Scope,
    sample: &Sample,
) -> Result<History> {
    let mut builder = HistoryBuilder::new(catalog, &workspace.settings.aliases);
    store.scan(first_day.., |event| match scope.has(event) {
        true if sample.has(event) => builder.push(event),
        true => builder.pass(event),
        false => {}
    })?;
    Ok(builder.finish(asks))
}

/// It counts back from the newest event, so that old logs give one result on any date.
fn window_start(workspace: &Workspace, store: &Store, until: Option<i64>) -> i64 {
    let (totals, horizon) =
        (store.totals(), time::date(workspace.now.timestamp_millis() + 3 * DAY_MS));
    let mut newest = totals.newest.unwrap_or(0).min(until.unwrap_or(i64::MAX));
    // One wrong date must not push every real event out of the window.
    if let Some((day, _)) =
        totals.activity.range(..horizon).next_back().filter(|_| time::date(newest) >= horizon)
    {
        workspace.warn(format!(
            "some events are dated in the future, up to {}. Check the clock of whatever logs them",
            time::date(newest)
        ));
        newest = day.and_time(chrono::NaiveTime::MIN).and_utc().timestamp_millis() + DAY_MS;
    }
    (newest - i64::from(workspace.settings.teach.window_days.get()) * DAY_MS).max(0)
}
