//! Counts over the whole store.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::NaiveDate;
use foldhash::HashSet;
use polars::prelude::*;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::columns::numbers;
use super::part::{Part, in_parallel};
use crate::error::{Error, Result};
use crate::model::{Kind, Outcome, key};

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallCount {
    pub server: String,
    pub tool: String,
    pub builtin: bool,
    pub outcome: Outcome,
    /// The shape of the arguments.
    pub arguments: String,
    pub count: u64,
}

/// Hashes of sessions, and ids of requests.
type Ids = [Vec<u64>; 2];

/// What some parts add up to.
#[derive(Default)]
struct Share {
    ids: Ids,
    calls: Vec<CallCount>,
    newest: Option<i64>,
    activity: Vec<(NaiveDate, u64)>,
}

const ID_COLUMNS: [&str; 3] = ["kind", "session", "request_id"];
const OTHER_COLUMNS: [&str; 6] = ["time", "server", "tool", "builtin", "outcome", "arguments"];

impl Totals {
    pub fn calls_ending(&self, wanted: impl Fn(Outcome) -> bool) -> u64 {
        self.calls.iter().filter(|calls| wanted(calls.outcome)).map(|calls| calls.count).sum()
    }

    /// The totals of the parts `after`, given that these are the totals of those `before`. Parts that
    /// are in both are only searched for the ids that came or went.
    pub(super) fn revised(&self, folder: &Path, before: &[Part], after: &[Part]) -> Result<Totals> {
        let paths =
            |parts: &[Part]| parts.iter().map(|part| part.path.clone()).collect::<HashSet<_>>();
        let (old, new) = (paths(before), paths(after));
        let (kept, came): (Vec<&Part>, Vec<&Part>) =
            after.iter().partition(|part| old.contains(&part.path));
        let went = Share::of(
            folder,
            &before.iter().filter(|part| !new.contains(&part.path)).collect::<Vec<_>>(),
        )?;
        let came = Share::of(folder, &came)?;
        if went.newest >= self.newest && came.newest < went.newest {
            return Totals::default().revised(folder, &[], after);
        }
        let mut totals = Totals { newest: self.newest.max(came.newest), ..self.clone() };
        let mut calls: BTreeMap<_, u64> = BTreeMap::new();
        let changes = (self.calls.iter().chain(&came.calls).map(|calls| (calls, true)))
            .chain(went.calls.iter().map(|calls| (calls, false)));
        for (CallCount { server, tool, builtin, outcome, arguments, count }, is_added) in changes {
            let total = calls.entry((server, tool, *builtin, *outcome, arguments)).or_default();
            *total = if is_added { *total + count } else { total.saturating_sub(*count) };
        }
        totals.calls = (calls.into_iter().filter(|&(_, count)| count > 0))
            .map(|((server, tool, builtin, outcome, arguments), count)| CallCount {
                server: server.clone(),
                tool: tool.clone(),
                builtin,
                outcome,
                arguments: arguments.clone(),
                count,
            })
            .collect();
        came.activity
            .iter()
            .for_each(|(day, rows)| *totals.activity.entry(*day).or_default() += rows);
        for (day, rows) in &went.activity {
            totals.activity.entry(*day).and_modify(|total| *total = total.saturating_sub(*rows));
        }
        totals.activity.retain(|_, rows| *rows > 0);
        totals.turnover +=
            totals.activity.values().sum::<u64>().abs_diff(self.activity.values().sum());

        let lost = without(went.ids.clone(), &came.ids);
        let gained = without(came.ids, &went.ids);
        let elsewhere = found_in(folder, &kept, &[&gained, &lost])?;
        let [gained, lost] =
            [gained, lost].map(|ids| without(ids, &elsewhere).map(|ids| ids.len() as u64));
        totals.sessions = (self.sessions + gained[0]).saturating_sub(lost[0]);
        totals.requests = (self.requests + gained[1]).saturating_sub(lost[1]);
        Ok(totals)
    }
}

impl Share {
    fn of(folder: &Path, parts: &[&Part]) -> Result<Share> {
        let (columns, mut all) = ([&ID_COLUMNS[..], &OTHER_COLUMNS].concat(), Share::default());
        // A few parts at a time, so that their ids are not all held twice.
        for parts in parts.chunks(32) {
            for share in in_parallel(parts, |part| {
                share(&part.read(folder, Some(&columns))?, part.day).map_err(Error::internal)
            })? {
                all.ids.iter_mut().zip(share.ids).for_each(|(all, ids)| all.extend(ids));
                all.calls.extend(share.calls);
                all.activity.extend(share.activity);
                all.newest = all.newest.max(share.newest);
            }
        }
        Ok(Share { ids: settled(all.ids), ..all })
    }
}

fn settled(ids: Ids) -> Ids {
    ids.map(|mut ids| {
        ids.par_sort_unstable();
        ids.dedup();
        ids
    })
}

fn without(mut ids: Ids, others: &Ids) -> Ids {
    ids.iter_mut()
        .zip(others)
        .for_each(|(ids, others)| ids.retain(|id| others.binary_search(id).is_err()));
    ids
}

/// Those of the `sought` ids that the parts have.
fn found_in(folder: &Path, parts: &[&Part], sought: &[&Ids]) -> Result<Ids> {
    if parts.is_empty() || sought.iter().all(|ids| ids.iter().all(Vec::is_empty)) {
        return Ok(Ids::default());
    }
    let sought = [0, 1]
        .map(|kind| sought.iter().flat_map(|ids| &ids[kind]).copied().collect::<HashSet<u64>>());
    let found = in_parallel(parts, |part| {
        let mut ids = activity(&part.read(folder, Some(&ID_COLUMNS))?)
            .and_then(|rows| ids_of(&rows))
            .map_err(Error::internal)?;
        ids.iter_mut().zip(&sought).for_each(|(ids, sought)| {
            ids.retain(|id| sought.contains(id));
            ids.shrink_to_fit();
        });
        Ok(ids)
    })?;
    Ok(settled([0, 1].map(|kind| found.iter().flat_map(|ids| &ids[kind]).copied().collect())))
}

/// The rows that are requests, calls or decisions.
fn activity(frame: &DataFrame) -> PolarsResult<DataFrame> {
    let kinds = frame.column("kind")?.str()?;
    let [calls, requests, decisions] =
        [Kind::Call, Kind::Request, Kind::Decision].map(|kind| kinds.equal(kind.name()));
    frame.filter(&(&(&calls | &requests) | &decisions))
}

fn ids_of(activity: &DataFrame) -> PolarsResult<Ids> {
    let mut names: Vec<&str> = activity.column("session")?.str()?.iter().flatten().collect();
    names.dedup();
    let mut requests = numbers(activity, "request_id")?;
    requests.dedup();
    let requests = requests.into_iter().filter(|&id| id != 0).map(i64::cast_unsigned);
    Ok([names.iter().map(|name| key(&[name.as_bytes()])).collect(), requests.collect()])
}

fn share(frame: &DataFrame, day: NaiveDate) -> PolarsResult<Share> {
    let activity = activity(&frame.select(ID_COLUMNS.into_iter().chain(["time"]))?)?;
    let is_call = frame.column("kind")?.str()?.equal(Kind::Call.name());
    let keys = ["server", "tool", "builtin", "outcome", "arguments"];
    let calls = frame.select(keys.into_iter().chain(["time"]))?.filter(&is_call)?;
    let counted = calls.group_by(keys)?.select(["time"]).count()?;
    let text = |name: &str, row: usize| {
        PolarsResult::Ok(counted.column(name)?.str()?.get(row).unwrap_or_default())
    };
    let calls = (0..counted.height()).map(|row| {
        Ok(CallCount {
            server: text("server", row)?.into(),
            tool: text("tool", row)?.into(),
            builtin: counted.column("builtin")?.bool()?.get(row).unwrap_or_default(),
            outcome: text("outcome", row)?.parse().unwrap_or_default(),
            arguments: text("arguments", row)?.into(),
            count: counted.column("time_count")?.idx()?.get(row).unwrap_or_default().into(),
        })
    });
    Ok(Share {
        ids: ids_of(&activity)?,
        calls: calls.collect::<PolarsResult<_>>()?,
        newest: numbers(&activity, "time")?.into_iter().max(),
        activity: vec![(day, activity.height() as u64)],
    })
}
