//! Counts over the whole store.

use std::collections::BTreeMap;
use std::path::Path;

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
    pub activity: BTreeMap<chrono::NaiveDate, u64>,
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

/// One part's share, before the distinct ids of all are merged.
struct Share {
    sessions: Vec<u64>,
    requests: Vec<i64>,
    calls: Vec<CallCount>,
    newest: Option<i64>,
    rows: u64,
}

impl Totals {
    pub fn calls_ending(&self, wanted: impl Fn(Outcome) -> bool) -> u64 {
        self.calls.iter().filter(|calls| wanted(calls.outcome)).map(|calls| calls.count).sum()
    }

    pub(super) fn count(folder: &Path, parts: &[Part]) -> Result<Totals> {
        let columns = [
            "kind",
            "time",
            "session",
            "request_id",
            "server",
            "tool",
            "builtin",
            "outcome",
            "arguments",
        ];
        let mut totals = Totals::default();
        let (mut sessions, mut requests) =
            (Vec::new(), Vec::with_capacity(parts.iter().map(|part| part.rows).sum()));
        let mut calls: BTreeMap<_, u64> = BTreeMap::new();
        // A few parts at a time, so that their ids are not all held twice.
        for parts in parts.chunks(32) {
            let shares = in_parallel(parts, |part| {
                share(&part.read(folder, Some(&columns))?).map_err(Error::internal)
            });
            for (part, share) in parts.iter().zip(shares?) {
                sessions.extend(share.sessions);
                requests.extend(share.requests);
                totals.newest = totals.newest.max(share.newest);
                *totals.activity.entry(part.day).or_default() += share.rows;
                for CallCount { server, tool, builtin, outcome, arguments, count } in share.calls {
                    *calls.entry((server, tool, builtin, outcome, arguments)).or_default() += count;
                }
            }
        }
        totals.activity.retain(|_, rows| *rows > 0);
        totals.calls = (calls.into_iter())
            .map(|((server, tool, builtin, outcome, arguments), count)| CallCount {
                server,
                tool,
                builtin,
                outcome,
                arguments,
                count,
            })
            .collect();
        Ok(Totals { sessions: distinct(sessions), requests: distinct(requests), ..totals })
    }
}

fn share(frame: &DataFrame) -> PolarsResult<Share> {
    let kinds = frame.column("kind")?.str()?;
    let is_call = kinds.equal(Kind::Call.name());
    let is_activity =
        &(&is_call | &kinds.equal(Kind::Request.name())) | &kinds.equal(Kind::Decision.name());
    let activity = frame.select(["time", "session", "request_id"])?.filter(&is_activity)?;
    let mut names: Vec<&str> = activity.column("session")?.str()?.iter().flatten().collect();
    names.dedup();
    let mut requests = numbers(&activity, "request_id")?;
    requests.dedup();
    requests.retain(|&id| id != 0);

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
        sessions: names.iter().map(|name| key(&[name.as_bytes()])).collect(),
        requests,
        calls: calls.collect::<PolarsResult<_>>()?,
        newest: numbers(&activity, "time")?.into_iter().max(),
        rows: activity.height() as u64,
    })
}

fn distinct<T: Ord + Send>(mut ids: Vec<T>) -> u64 {
    ids.par_sort_unstable();
    ids.dedup();
    ids.len() as u64
}
