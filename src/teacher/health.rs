//! What the calls show besides underuse: failures, dead weight and wrong names.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::{History, Step, ToolId};
use crate::catalog::{Catalog, Names};
use crate::model::{EntryKind, ErrorKind, Offer, Outcome, OwnTool};
use crate::stats::{Rate, rounded};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ToolHealth {
    pub tool: String,
    pub builtin: bool,
    pub calls: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub denied: u64,
    /// Failures out of the calls that ran and whose result is known.
    pub error_rate: Option<f64>,
    pub invalid_parameter_rate: Option<f64>,
    pub top_errors: Vec<ErrorCount>,
    /// Calls that repeat an earlier one of the same request, arguments and all.
    pub duplicate_calls: u64,
    pub mean_duration_ms: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ErrorCount {
    pub kind: ErrorKind,
    pub count: u64,
}

/// A server's tools that were never called, and what their definitions cost in each session.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Unused {
    pub server: String,
    pub whole_server: bool,
    pub tools: Vec<String>,
    pub tokens: usize,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct UnknownName {
    pub name: String,
    pub count: u64,
    pub nearest: Option<String>,
    /// Written in the model's prose, where no client could run it.
    pub in_text: bool,
}

/// A server's deferred tools that were announced by name and never loaded.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct NeverLoaded {
    pub server: String,
    pub tools: Vec<String>,
    pub sessions: usize,
}

/// A tool that the logs reveal and the catalog lacks.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Uncatalogued {
    pub tool: String,
    pub description: Option<String>,
    /// The catalog server that its server seems to be, under another name.
    pub likely_server: Option<String>,
    /// The catalog tools that its bare name could mean.
    pub namesakes: Vec<String>,
}

/// The calls of each tool, in the order of requests.
pub fn calls_by_tool(history: &History) -> Vec<Vec<&Step>> {
    let mut calls = vec![Vec::new(); history.tools.len()];
    history
        .steps
        .iter()
        .filter(|step| step.is_call)
        .for_each(|call| calls[call.tool as usize].push(call));
    calls
}

pub fn failures<'a>(calls: impl Iterator<Item = &'a Step>) -> Rate {
    let mut rate = Rate::default();
    calls
        .filter(|call| matches!(call.outcome, Outcome::Success | Outcome::Failure))
        .for_each(|call| rate.add(call.outcome == Outcome::Failure));
    rate
}

pub fn health(history: &History, calls: &[Vec<&Step>]) -> Vec<ToolHealth> {
    let of_tool = |(known, calls): (&super::history::KnownTool, &Vec<&Step>)| {
        let failed = failures(calls.iter().copied());
        let mut errors: BTreeMap<ErrorKind, u64> = BTreeMap::new();
        calls
            .iter()
            .filter_map(|call| call.error_kind)
            .for_each(|kind| *errors.entry(kind).or_default() += 1);
        let invalid =
            Rate { count: errors.get(&ErrorKind::InvalidParams).copied().unwrap_or(0), ..failed };
        let mut top_errors: Vec<_> =
            errors.into_iter().map(|(kind, count)| ErrorCount { kind, count }).collect();
        top_errors.sort_by_key(|error| Reverse(error.count));
        let mut seen = HashSet::default();
        let durations: Vec<u64> =
            calls.iter().filter_map(|call| call.duration_ms).map(u64::from).collect();
        ToolHealth {
            tool: known.id.clone(),
            builtin: known.builtin,
            calls: calls.len() as u64,
            succeeded: failed.total - failed.count,
            failed: failed.count,
            denied: calls.iter().filter(|call| call.outcome == Outcome::Denied).count() as u64,
            error_rate: failed.share().map(rounded),
            invalid_parameter_rate: invalid.share().map(rounded),
            top_errors,
            duplicate_calls: calls
                .iter()
                .filter(|call| {
                    call.digest != 0 && !seen.insert((call.session, call.request, call.digest))
                })
                .count() as u64,
            mean_duration_ms: durations.iter().sum::<u64>().checked_div(durations.len() as u64),
        }
    };
    let mut all: Vec<ToolHealth> = history
        .tools
        .iter()
        .zip(calls)
        .filter(|(_, calls)| !calls.is_empty())
        .map(of_tool)
        .collect();
    all.sort_by(|a, b| (b.calls, &a.tool).cmp(&(a.calls, &b.tool)));
    all
}

/// `cost` gives the tokens of a catalog tool's definition.
pub fn unused(
    catalog: &Catalog,
    calls: &[Vec<&Step>],
    history: &History,
    cost: &dyn Fn(usize) -> usize,
) -> Vec<Unused> {
    let used: HashSet<ToolId> =
        (history.steps.iter().filter(|step| step.is_use).map(|step| step.tool))
            .chain(history.used_elsewhere.iter().copied())
            .collect();
    let mut unused = Vec::new();
    let mut first = 0;
    for tools in catalog.servers().filter(|_| calls.iter().any(|calls| !calls.is_empty())) {
        let idle: Vec<usize> = (first..first + tools.len())
            .filter(|&index| calls[index].is_empty() && !catalog.tools[index].is_internal())
            // The overview knows which skills were on offer, and which were typed or read.
            .filter(|&index| !catalog.tools[index].is_learnt && !used.contains(&(index as ToolId)))
            .collect();
        first += tools.len();
        unused.extend((!idle.is_empty()).then(|| Unused {
            server: tools[0].server.clone(),
            whole_server: idle.len() == tools.len(),
            tools: idle.iter().map(|&index| catalog.tools[index].name.clone()).collect(),
            tokens: idle.iter().map(|&index| cost(index)).sum(),
        }));
    }
    unused.sort_by_key(|server| Reverse(server.tokens));
    unused
}

/// Calls that the client refused as unknown, or that only ever failed and nearly name a real tool.
pub fn unknown_names(
    catalog: &Catalog,
    history: &History,
    calls: &[Vec<&Step>],
) -> Vec<UnknownName> {
    let is_real = |index: usize| calls[index].iter().any(|call| call.outcome == Outcome::Success);
    let nearest = |name: &str| {
        let in_logs = (history.catalog_size..history.tools.len())
            .filter(|&index| is_real(index))
            .map(|index| history.tools[index].id.as_str());
        catalog
            .nearest(name)
            .map(|tool| tool.id.as_str())
            .or_else(|| crate::text::nearest(name, in_logs))
            .map(str::to_owned)
    };
    let mut names = Vec::new();
    for (index, known) in history
        .tools
        .iter()
        .enumerate()
        .skip(history.catalog_size)
        .filter(|(index, _)| !calls[*index].is_empty() && !is_real(*index))
    {
        let was_refused =
            calls[index].iter().any(|call| call.error_kind == Some(ErrorKind::UnknownTool));
        let may_be_ours = !known.builtin
            && known.namesakes.is_empty()
            && known
                .id
                .split_once('/')
                .is_none_or(|(server, _)| catalog.files.contains_key(server));
        let is_slip = may_be_ours
            && calls[index].iter().any(|call| call.outcome == Outcome::Failure)
            && catalog.nearest(&known.id).is_some();
        if was_refused || is_slip {
            names.push(UnknownName {
                name: known.id.clone(),
                count: calls[index].len() as u64,
                nearest: nearest(&known.id),
                in_text: false,
            });
        }
    }
    names.extend(history.markers.iter().map(|(name, &count)| UnknownName {
        name: name.clone(),
        count,
        nearest: nearest(name),
        in_text: true,
    }));
    names.sort_by(|a, b| (b.count, &a.name).cmp(&(a.count, &b.name)));
    names
}

pub fn never_loaded(history: &History, calls: &[Vec<&Step>]) -> Vec<NeverLoaded> {
    let mut announced: HashMap<ToolId, Vec<usize>> = HashMap::default();
    let mut seen: HashSet<ToolId> = HashSet::default();
    for (index, session) in history.sessions.iter().enumerate() {
        for &(tool, offer, _) in &session.offers {
            match offer {
                Offer::Deferred => announced.entry(tool).or_default().push(index),
                Offer::Listed | Offer::Loaded => drop(seen.insert(tool)),
                Offer::Withdrawn => {}
            }
        }
    }
    let mut servers: BTreeMap<&str, (Vec<String>, HashSet<usize>)> = BTreeMap::new();
    for (tool, sessions) in announced
        .into_iter()
        .filter(|(tool, _)| !seen.contains(tool) && calls[*tool as usize].is_empty())
    {
        let Some((server, name)) = history.name(tool).split_once('/') else { continue };
        let entry = servers.entry(server).or_default();
        entry.0.push(name.into());
        entry.1.extend(sessions);
    }
    let mut all: Vec<_> = servers
        .into_iter()
        .map(|(server, (tools, sessions))| NeverLoaded {
            server: server.into(),
            tools,
            sessions: sessions.len(),
        })
        .collect();
    all.iter_mut().for_each(|server| server.tools.sort());
    all.sort_by_key(|server| Reverse(server.sessions));
    all
}

pub fn uncatalogued(history: &History, names: &Names<'_>) -> Vec<Uncatalogued> {
    let outside = || {
        history
            .tools
            .iter()
            .skip(history.catalog_size)
            .filter(|tool| !tool.builtin && OwnTool::in_name(&tool.id).is_none())
            .filter(|tool| EntryKind::of_skill_or_agent(&tool.id).is_none())
    };
    let mut servers: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    outside()
        .filter_map(|tool| tool.id.split_once('/'))
        .for_each(|(server, name)| servers.entry(server).or_default().push(name));
    let likely: BTreeMap<&str, &str> = servers
        .iter()
        .filter_map(|(server, tools)| Some((*server, names.likely_server(server, tools)?)))
        .collect();
    let mut all: Vec<Uncatalogued> = outside()
        .map(|tool| Uncatalogued {
            tool: tool.id.clone(),
            description: (tool.description != 0)
                .then(|| history.texts.get(tool.description).into()),
            likely_server: tool
                .id
                .split_once('/')
                .and_then(|(server, _)| likely.get(server))
                .map(|server| server.to_string()),
            namesakes: tool.namesakes.clone(),
        })
        .collect();
    all.sort_by(|a, b| a.tool.cmp(&b.tool));
    all
}
