//! Which of the store's events are read into memory.

use std::ops::RangeInclusive;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use toolhone_base::time::{self, DAY_MS};
use toolhone_base::{Result, warn};
use toolhone_core::ToolName;
use toolhone_core::catalog::Catalog;
use toolhone_core::event::{Event, What};
use toolhone_core::teacher::history::{History, HistoryBuilder, Requested};
use toolhone_logs::kind_of_log;
use toolhone_store::{Selection, Store};

use super::sample::{Sample, first_of_newest, is_decision};
use super::scope::Scope;

/// Before the window, days are read until there are this many requests and calls in all.
const ENOUGH_EVENTS: u64 = 20_000;
/// The most that are in memory at once.
const MOST_EVENTS: u64 = 1_000_000;
/// The same for long requests, by their size in the store.
const MOST_BYTES: u64 = 96 << 20;
/// A sample is drawn from the newest days that have this many, so that its cost has a bound.
const SAMPLED_FROM: u64 = 2 * MOST_EVENTS;
/// The most logged decisions on a rare tool that are read from the days before those.
const MOST_OLDER: usize = 1000;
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
        let parts = self.store.parts(first_day..=last_day);
        let history = match shards(events, parts.bytes()) {
            1 => self.read(&parts, scope, None)?.finish(self.asks),
            _ => self.sampled(first_day..=last_day, events, scope)?,
        };
        Ok(History { since, ..history })
    }

    /// For days with so many `events`.
    fn sampled(
        &self,
        days: RangeInclusive<NaiveDate>,
        events: u64,
        scope: &Scope,
    ) -> Result<History> {
        let activity =
            || self.store.totals().activity.range(days.clone()).map(|(day, it)| (*day, *it));
        // One project may have few of the events, and those on any day.
        let recent = first_of_newest(activity(), SAMPLED_FROM).filter(|_| scope.project.is_none());
        let recent = recent.unwrap_or(*days.start());
        let older_events: u64 = activity().filter(|(day, _)| *day < recent).map(|(_, it)| it).sum();
        let parts = self.store.parts(recent..=*days.end());
        let by_size = (events - older_events) * MOST_BYTES / parts.bytes().max(1);
        let sample = Sample::of(&parts, self.catalog, scope, MOST_EVENTS.min(by_size))?;
        let mut builder = self.read(&parts, scope, Some(&sample))?;
        if older_events > 0 {
            self.add_older(&mut builder, self.store.parts(*days.start()..recent), &sample, scope)?;
        }
        Ok(History { left_out: older_events + sample.left_out, ..builder.finish(self.asks) })
    }

    /// What the days before a sample's say of its rare tools: that they were called, and the logged
    /// decisions on them.
    fn add_older(
        &self,
        builder: &mut HistoryBuilder<'_>,
        parts: Selection<'_>,
        sample: &Sample,
        scope: &Scope,
    ) -> Result<()> {
        for calls in &self.store.totals().calls {
            builder.pass(&Event {
                name: calls.name.borrowed(),
                what: What::Call(Default::default()),
                ..Event::default()
            });
        }
        if sample.rare.is_empty() {
            return Ok(());
        }
        let names = self.catalog.names();
        let rare =
            |name: ToolName<&str>| names.position(name).filter(|it| sample.rare.contains(it));
        let mut taken = vec![0; self.catalog.tools.len()];
        parts.with_decisions_on(|name| rare(name).is_some())?.scan(|event| {
            if is_decision(event)
                && scope.has(event)
                && let Some(tool) = rare(event.name)
                && taken[tool] < MOST_OLDER
            {
                taken[tool] += 1;
                builder.push(event);
            }
        })
    }

    /// Every event since a day, in as many shards of whole sessions as memory needs.
    pub fn since(&self, day: NaiveDate) -> impl Iterator<Item = Result<History>> {
        // A session that is exposed after midnight may have begun before it.
        let parts = self.store.parts(day.pred_opt().unwrap_or(day)..);
        let shards = shards(parts.rows(), parts.bytes());
        (0..shards).map(move |shard| {
            let sample = Sample::shard(shard, shards);
            Ok(self.read(&parts, &Scope::default(), Some(&sample))?.finish(self.asks))
        })
    }

    fn read(
        &self,
        parts: &Selection<'_>,
        scope: &Scope,
        sample: Option<&Sample>,
    ) -> Result<HistoryBuilder<'_>> {
        let mut builder = HistoryBuilder::new(self.catalog, kind_of_log);
        parts.scan(|event| match scope.has(event) {
            true if sample.is_none_or(|sample| sample.has(event)) => builder.push(event),
            true => builder.pass(event),
            false => {}
        })?;
        Ok(builder)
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

pub fn shards(events: u64, bytes: u64) -> u64 {
    events.div_ceil(MOST_EVENTS).max(bytes.div_ceil(MOST_BYTES)).max(1)
}
