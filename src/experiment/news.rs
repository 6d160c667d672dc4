//! Makes the rows of the sessions that have new events, and reads no other session.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};
use toolhone_base::{Arm, Result, SessionId, key, time};
use toolhone_core::event::{Event, Kind, LogKind, What};
use toolhone_core::teacher::history::HistoryBuilder;
use toolhone_core::trials::{Phase, SessionRow, WINDOW_MS};
use toolhone_loader::arm;
use toolhone_logs::kind_of_log;
use toolhone_store::{Selection, Skim};

use super::{Counter, Counting};
use crate::teach::window::shards;

/// What is new of one session.
struct News {
    /// Of its earliest new event; a verdict or an undated event bears on any time.
    earliest: i64,
    /// Its first work since the phase began, in the logs of an agent that should record exposures.
    /// With the arm that its name gives.
    work: Option<(i64, Arm)>,
}

fn session_key(event: &Event<'_>) -> u64 {
    key(&[event.session.as_bytes()])
}

impl Counter<'_> {
    pub fn settle_news(&mut self) -> Result<()> {
        // The sessions to be settled, by the day of their exposure.
        let mut days: BTreeMap<NaiveDate, HashSet<u64>> = BTreeMap::new();
        for Counting { phase, settled, .. } in &mut self.phases {
            let started = phase.started.timestamp_millis();
            let parts = self.window.store.parts(time::date(started - WINDOW_MS)..);
            let mut news = news(&parts.clone().unseen(settled.seen()), phase)?;
            let exposures = parts.of_kinds(&[Kind::Exposure]).of_sessions(news.keys().copied());
            exposures.skim(Skim::Sessions, |event| {
                if matches!(event.what, What::Exposure { trial, .. } if *trial == *phase.id)
                    && let Some(news) = news.remove(&session_key(event))
                    && news.earliest < event.time + WINDOW_MS
                {
                    days.entry(time::date(event.time)).or_default().insert(session_key(event));
                }
            })?;
            let unexposed = news.into_iter().filter_map(|(session, news)| {
                news.work.map(|(time, arm)| SessionRow::unexposed(session, time, arm))
            });
            settled.take(unexposed.collect())?;
        }
        days.into_iter().try_for_each(|(day, sessions)| self.settle_day(day, &sessions))
    }

    /// For the sessions that were exposed on one day, in as many shards as memory needs.
    fn settle_day(&mut self, day: NaiveDate, sessions: &HashSet<u64>) -> Result<()> {
        let (store, catalog) = (self.window.store, self.window.catalog);
        let (before, after) = (day.pred_opt().unwrap_or(day), day.succ_opt().unwrap_or(day));
        let parts =
            store.parts(before..).or_timeless_after(after).of_sessions(sessions.iter().copied());
        let of_day = store.parts(day..=day).of_sessions(sessions.iter().copied());
        let shards = shards(of_day.rows(), of_day.bytes());
        for shard in 0..shards {
            let mut builder = HistoryBuilder::new(catalog, kind_of_log);
            parts.scan(|event| {
                let session = session_key(event);
                // A call that names no session belongs to that of its request.
                let is_wanted = match event.session.is_empty() {
                    true => event.request.id != 0,
                    false => session % shards == shard && sessions.contains(&session),
                };
                if is_wanted && !matches!(event.what, What::Offer { .. }) {
                    builder.push(event);
                }
            })?;
            let mut history = builder.finish(self.window.asks);
            // A session's other trials may have begun on other days, whose events were not read.
            for exposures in history.exposures.values_mut() {
                exposures.retain(|&(_, time, _)| time::date(time) == day);
            }
            self.observe(&history)?;
        }
        Ok(())
    }
}

/// By the key of each session's name.
fn news(parts: &Selection<'_>, phase: &Phase) -> Result<HashMap<u64, News>> {
    let (mut sessions, started) = (HashMap::default(), phase.started.timestamp_millis());
    parts.skim(Skim::Sessions, |event| {
        let kind = Kind::from(event.what);
        if event.session.is_empty() || kind == Kind::Offer {
            return;
        }
        let earliest = if event.undated || kind == Kind::Verdict { i64::MIN } else { event.time };
        let news = sessions.entry(session_key(event)).or_insert(News { earliest, work: None });
        news.earliest = news.earliest.min(earliest);
        if kind.is_activity()
            && event.time >= started
            && news.work.is_none_or(|(time, _)| event.time < time)
            && matches!(kind_of_log(event.format), LogKind::UsageRecords | LogKind::Traces)
        {
            let by_name = || arm(&phase.id, &SessionId::from(&*event.session), phase.share);
            news.work = Some((event.time, news.work.map_or_else(by_name, |(_, arm)| arm)));
        }
    })?;
    Ok(sessions)
}
