//! Counts over the whole store, kept up to date from the parts that come and go.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use toolhone_base::{Outcome, Result, key};
use toolhone_core::ToolName;
use toolhone_core::event::Kind;

use crate::columns::Column;
use crate::keys::{Keys, Section};
use crate::part::{Part, in_parallel};
use crate::rows::{Row, Rows};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub sessions: u64,
    pub requests: u64,
    /// Calls by tool, outcome and arguments, in the logs' own names.
    pub calls: Vec<CallCount>,
    /// The time of the newest request or call.
    pub newest: Option<i64>,
    /// Requests and calls for each day, which size the Teacher's window.
    pub activity: BTreeMap<NaiveDate, u64>,
    /// Requests and calls that have come or gone, in all. Expiry cannot hide arrivals in it.
    pub turnover: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallCount {
    #[serde(flatten)]
    pub name: ToolName,
    pub outcome: Outcome,
    /// The shape of the arguments.
    pub arguments: String,
    pub count: u64,
}

/// Hashes of sessions, and ids of requests; each sorted.
type Ids = [Vec<u64>; 2];

const ID_COLUMNS: [Column; 3] = [Column::Kind, Column::Session, Column::RequestId];

impl Totals {
    pub fn calls_ending(&self, wanted: impl Fn(Outcome) -> bool) -> u64 {
        self.calls.iter().filter(|calls| wanted(calls.outcome)).map(|calls| calls.count).sum()
    }

    /// The totals of the parts `after`, given that these are the totals of those `before`. Parts that
    /// are in both are only searched for the ids that came or went.
    pub(crate) fn revised(&self, folder: &Path, before: &[Part], after: &[Part]) -> Result<Totals> {
        let [old, new] = [before, after].map(|it| HashSet::from_iter(it.iter().map(|it| &it.path)));
        let (kept, came): (Vec<&Part>, Vec<&Part>) =
            after.iter().partition(|it| old.contains(&it.path));
        let went = before.iter().filter(|part| !new.contains(&part.path)).collect_vec();
        let ((went, went_ids), (came, came_ids)) = (count(folder, &went)?, count(folder, &came)?);
        if went.newest >= self.newest && came.newest < went.newest {
            return Totals::default().revised(folder, &[], after);
        }
        let (mut totals, mut calls) = (self.clone(), BTreeMap::new());
        totals.activity.clear();
        for (share, sign) in [(self, 1), (&came, 1), (&went, -1)] {
            let add = |total: &mut u64, count: u64| {
                *total = total.saturating_add_signed(sign * count as i64)
            };
            for it in &share.calls {
                add(calls.entry(CallCount { count: 0, ..it.clone() }).or_default(), it.count);
            }
            share
                .activity
                .iter()
                .for_each(|(day, rows)| add(totals.activity.entry(*day).or_default(), *rows));
        }
        calls.retain(|_, count| *count > 0);
        totals.calls =
            calls.into_iter().map(|(calls, count)| CallCount { count, ..calls }).collect();
        totals.activity.retain(|_, rows| *rows > 0);
        totals.turnover +=
            totals.activity.values().sum::<u64>().abs_diff(self.activity.values().sum());
        let lost = without(went_ids.clone(), &came_ids);
        let gained = without(came_ids, &went_ids);
        let elsewhere = found_in(folder, &kept, &[&gained, &lost])?;
        let [gained, lost] =
            [gained, lost].map(|ids| without(ids, &elsewhere).map(|it| it.len() as u64));
        totals.sessions = (self.sessions + gained[0]).saturating_sub(lost[0]);
        totals.requests = (self.requests + gained[1]).saturating_sub(lost[1]);
        Ok(Totals { newest: self.newest.max(came.newest), ..totals })
    }
}

/// The calls and the activity of some parts, and their ids.
fn count(folder: &Path, parts: &[&Part]) -> Result<(Totals, Ids)> {
    use Column::{Arguments, Builtin, Server, Time, Tool};
    let columns =
        [&ID_COLUMNS[..], &[Time, Server, Tool, Builtin, Column::Outcome, Arguments]].concat();
    let of_part = |part: &&Part| {
        let (rows, mut calls) = (part.read(folder, Some(&columns))?, HashMap::default());
        let activity = activity(&rows);
        for row in activity.iter().filter(|row| row.text(Column::Kind) == Kind::Call.into_str()) {
            let (name, outcome, arguments) =
                (row.name(), row.text(Column::Outcome), row.text(Arguments));
            let first = || CallCount {
                name: name.owned(),
                outcome: outcome.parse().unwrap_or_default(),
                arguments: arguments.into(),
                count: 0,
            };
            // By a hash, since glibc is very slow to compare two empty texts on some processors.
            let alike = key(&[outcome.as_bytes(), arguments.as_bytes()]);
            calls.entry((name.spelling(), alike)).or_insert_with(first).count += 1;
        }
        let newest = activity.iter().map(|row| row.nonzero(Time) as i64).max();
        Ok((part.day, calls, activity.len(), newest, ids_of(&activity)))
    };
    let (mut totals, mut all_ids) = (Totals::default(), Ids::default());
    // A few parts at a time, so that their ids are not all held twice.
    for parts in parts.chunks(32) {
        for (day, calls, rows, newest, ids) in in_parallel(parts, of_part)? {
            all_ids.iter_mut().zip(ids).for_each(|(all, ids)| all.extend(ids));
            totals.calls.extend(calls.into_values());
            *totals.activity.entry(day).or_default() += rows as u64;
            totals.newest = totals.newest.max(newest);
        }
    }
    Ok((totals, sorted(all_ids)))
}

fn sorted(ids: Ids) -> Ids {
    ids.map(|mut ids| {
        ids.par_sort_unstable();
        ids.dedup();
        ids
    })
}

fn without(mut ids: Ids, others: &Ids) -> Ids {
    for (ids, others) in ids.iter_mut().zip(others) {
        ids.retain(|id| others.binary_search(id).is_err());
    }
    ids
}

/// Those of the `sought` ids that the parts have.
fn found_in(folder: &Path, parts: &[&Part], sought: &[&Ids]) -> Result<Ids> {
    if parts.is_empty() || sought.iter().all(|ids| ids.iter().all(Vec::is_empty)) {
        return Ok(Ids::default());
    }
    let sought = [0, 1].map(|kind| HashSet::from_iter(sought.iter().flat_map(|ids| &ids[kind])));
    let [sessions, requests]: [Keys; 2] =
        sought.each_ref().map(|ids| ids.iter().map(|id| **id).collect());
    let found = in_parallel(parts, |part| {
        if !part.may_hold(folder, Section::Sessions, &sessions)
            && !part.may_hold(folder, Section::Requests, &requests)
        {
            return Ok(Ids::default());
        }
        let ids = ids_of(&activity(&part.read(folder, Some(&ID_COLUMNS))?));
        Ok([0, 1].map(|kind| {
            ids[kind].iter().copied().filter(|id| sought[kind].contains(id)).collect_vec()
        }))
    })?;
    Ok(sorted([0, 1].map(|kind| found.iter().flat_map(|ids| &ids[kind]).copied().collect())))
}

fn activity(rows: &Rows) -> Vec<Row<'_>> {
    rows.iter().filter(|row| row.parsed(Column::Kind).is_some_and(Kind::is_activity)).collect()
}

fn ids_of(rows: &[Row<'_>]) -> Ids {
    let sessions =
        rows.iter().map(|row| row.text(Column::Session)).filter(|it| !it.is_empty()).dedup();
    let requests =
        rows.iter().map(|row| row.nonzero(Column::RequestId)).filter(|&id| id != 0).dedup();
    [sessions.map(|name| key(&[name.as_bytes()])).collect(), requests.collect()]
}
