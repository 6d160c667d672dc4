//! Which of the store's events are read into memory.

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use toolhone_base::time::{self, DAY_MS};
use toolhone_base::{Result, warn};
use toolhone_core::catalog::Catalog;
use toolhone_core::teacher::history::{History, HistoryBuilder, Requested};
use toolhone_logs::kind_of_log;
use toolhone_store::Store;

use super::sample::Sample;
use super::scope::Scope;

/// Before the window, days are read until there are this many requests and calls in all.
const ENOUGH_EVENTS: u64 = 20_000;
/// The most that are in memory at once.
const MOST_EVENTS: u64 = 1_000_000;
/// The same for long requests, by their size in the store.
const MOST_BYTES: u64 = 96 << 20;
/// No time zone or slow clock explains a date this far ahead.
const CLOCK_SKEW: TimeDelta = TimeDelta::days(3);

pub struct Window<'a> {
    pub store: &'a Store,
    pub catalog: &'a Catalog,
    pub asks: &'a [Requested],
    pub days: u32,
    pub now: DateTime<Utc>,
}

impl Window<'_> {
    /// Its events. Of more than memory should hold, it is a sample of sessions.
    pub fn history(&self, scope: &Scope) -> Result<History> {
        let since = scope.since.unwrap_or_else(|| self.start(scope.until));
        let last_day = scope.until.map_or(NaiveDate::MAX, time::date);
        let (mut first_day, mut events) = (time::date(since), 0);
        for (&day, &count) in self.store.totals().activity.range(..=last_day).rev() {
            if day < first_day && (events >= ENOUGH_EVENTS || events + count > MOST_EVENTS) {
                break;
            }
            (first_day, events) = (first_day.min(day), events + count);
        }
        let mut sample = Sample::shard(0, shards(events, self.store.bytes(first_day..=last_day)));
        if sample.shards > 1 {
            (events, sample) =
                Sample::of(self.store, self.catalog, first_day, scope, (events, sample.shards))?;
        }
        let history = self.read(first_day, scope, &sample)?;
        Ok(History { since, left_out: events - events / sample.shards, ..history })
    }

    /// Every event since the oldest live trial began, in as many shards of whole sessions as memory needs.
    pub fn of_trials(&self, started: NaiveDate) -> impl Iterator<Item = Result<History>> {
        // A session that is exposed after midnight may have begun before it.
        let first_day = started.pred_opt().unwrap_or(started);
        let events = self.store.totals().activity.range(first_day..).map(|(_, count)| count).sum();
        let shards = shards(events, self.store.bytes(first_day..));
        (0..shards)
            .map(move |it| self.read(first_day, &Scope::default(), &Sample::shard(it, shards)))
    }

    fn read(&self, first_day: NaiveDate, scope: &Scope, sample: &Sample) -> Result<History> {
        let mut builder = HistoryBuilder::new(self.catalog, kind_of_log);
        self.store.scan(first_day.., |event| match scope.has(event) {
            true if sample.has(event) => builder.push(event),
            true => builder.pass(event),
            false => {}
        })?;
        Ok(builder.finish(self.asks))
    }

    /// It counts back from the newest event, so that old logs give one result on any date.
    fn start(&self, until: Option<i64>) -> i64 {
        let (totals, horizon) = (self.store.totals(), (self.now + CLOCK_SKEW).date_naive());
        let mut newest = totals.newest.unwrap_or(0).min(until.unwrap_or(i64::MAX));
        // One wrong date must not push every real event out of the window.
        if let Some((day, _)) = totals.activity.range(..horizon).next_back()
            && time::date(newest) >= horizon
        {
            warn!(
                "some events are dated in the future, up to {}. Check the clock of whatever logs them",
                time::date(newest)
            );
            newest = day.and_time(chrono::NaiveTime::MIN).and_utc().timestamp_millis() + DAY_MS;
        }
        (newest - i64::from(self.days) * DAY_MS).max(0)
    }
}

fn shards(events: u64, bytes: u64) -> u64 {
    events.div_ceil(MOST_EVENTS).max(bytes.div_ceil(MOST_BYTES)).max(1)
}
