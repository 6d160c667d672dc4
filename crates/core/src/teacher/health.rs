//! What the calls show besides underuse: failures, dead weight and wrong names.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::{ErrorKind, Outcome, Tokenizer, ToolId, time};

use super::history::{History, KnownTool, Step, ToolIndex};
use crate::cards::{View, definition_tokens};
use crate::catalog::{Catalog, Names};
use crate::event::Offer;
use crate::proxy_tool::ProxyTool;
use crate::stats::{self, Rate, rounded};
use crate::text;
use crate::tool::{Tool, is_skill_or_agent};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ToolHealth {
    pub tool: ToolId,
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
    pub name: ToolId,
    pub count: u64,
    pub nearest: Option<ToolId>,
    /// Written in the model's prose, where no client could run it.
    pub in_text: bool,
}

/// A name that models called in traces, where no tool of that name was on offer.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Invented {
    pub name: ToolId,
    pub sessions: usize,
    pub nearest: Option<ToolId>,
    /// When and where it last happened.
    pub time: DateTime<Utc>,
    pub source: String,
    pub line: u32,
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
    pub tool: ToolId,
    pub description: Option<String>,
    /// The catalog server that its server seems to be, under another name.
    pub likely_server: Option<String>,
    /// The catalog tools that its bare name could mean.
    pub namesakes: Vec<ToolId>,
}

/// The calls of each tool, in the order of requests.
pub fn calls_by_tool(history: &History) -> Vec<Vec<&Step>> {
    let mut calls = vec![Vec::new(); history.tools.len()];
    history.calls().for_each(|call| calls[call.tool as usize].push(call));
    calls
}

pub fn failures<'a>(calls: impl Iterator<Item = &'a Step>) -> Rate {
    calls.filter_map(|call| Some(!call.outcome.succeeded()?)).collect()
}

pub fn health(history: &History, calls: &[Vec<&Step>]) -> Vec<ToolHealth> {
    let of_tool = |(known, calls): (&KnownTool, &Vec<&Step>)| {
        let failed = failures(calls.iter().copied());
        let errors = || calls.iter().filter_map(|call| call.error_kind);
        let invalid = errors().filter(|&kind| kind == ErrorKind::InvalidParams).count() as u64;
        let top_errors =
            stats::commonest(errors()).into_iter().map(|(kind, count)| ErrorCount { kind, count });
        let mut seen = HashSet::default();
        let repeats = calls
            .iter()
            .filter(|it| it.digest != 0 && !seen.insert((it.session, it.request, it.digest)));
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
            invalid_parameter_rate: Rate { count: invalid, ..failed }.share().map(rounded),
            top_errors: top_errors.collect(),
            duplicate_calls: repeats.count() as u64,
            mean_duration_ms: durations.iter().sum::<u64>().checked_div(durations.len() as u64),
        }
    };
    let called = history.tools.iter().zip(calls).filter(|(_, calls)| !calls.is_empty());
    called.map(of_tool).sorted_by(|a, b| (b.calls, &a.tool).cmp(&(a.calls, &b.tool))).collect()
}

/// The dearest first.
pub fn unused(
    catalog: &Catalog,
    calls: &[Vec<&Step>],
    history: &History,
    tokenizer: Tokenizer,
) -> Vec<Unused> {
    let mut used = history.used_elsewhere.clone();
    used.extend(history.steps.iter().filter(|step| step.is_use).map(|step| step.tool));
    // The overview knows which of the learnt skills were on offer, and which were typed or read.
    let is_idle = |(index, tool): &(ToolIndex, &Tool)| {
        calls[*index as usize].is_empty()
            && !used.contains(index)
            && !tool.is_internal()
            && (!tool.is_learnt || tool.is_traced())
    };
    let (mut unused, mut first) = (Vec::new(), 0);
    for tools in catalog.servers().filter(|_| history.calls().next().is_some()) {
        let idle = (first..).zip(tools).filter(is_idle).map(|(_, tool)| tool).collect_vec();
        first += tools.len() as ToolIndex;
        unused.extend((!idle.is_empty()).then(|| {
            Unused {
                server: tools[0].server.clone(),
                whole_server: idle.len() == tools.len(),
                tools: idle.iter().map(|tool| tool.name.clone()).collect(),
                tokens: idle
                    .iter()
                    .map(|it| definition_tokens(&it.name, &View::original(it), tokenizer))
                    .sum(),
            }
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
    let outside = history.tools.iter().zip(calls).skip(history.catalog_size);
    let (real, failing): (Vec<_>, Vec<_>) =
        outside.partition(|(_, calls)| calls.iter().any(|it| it.outcome == Outcome::Success));
    let unknown = |name: &ToolId, count, in_text| {
        let in_logs = || text::nearest(name, real.iter().map(|(known, _)| &*known.id));
        let nearest = catalog.nearest(name).map(|tool| &*tool.id).or_else(in_logs);
        UnknownName { name: name.clone(), count, nearest: nearest.map(ToolId::from), in_text }
    };
    let is_wrong = |(known, calls): &&(&KnownTool, &Vec<&Step>)| {
        let is_ours = known.id.server().is_none_or(|server| catalog.files.contains_key(server));
        let may_be_slip = is_ours && !known.builtin && known.namesakes.is_empty();
        let has_failed = calls.iter().any(|call| call.outcome == Outcome::Failure);
        calls.iter().any(|call| call.error_kind == Some(ErrorKind::UnknownTool))
            || (may_be_slip && has_failed && catalog.nearest(&known.id).is_some())
    };
    let called = failing
        .iter()
        .filter(is_wrong)
        .map(|(known, calls)| unknown(&known.id, calls.len() as u64, false));
    let written = history.markers.iter().map(|(name, &count)| unknown(name, count, true));
    called.chain(written).sorted_by(|a, b| (b.count, &a.name).cmp(&(a.count, &b.name))).collect()
}

/// The commonest first.
pub fn invented(catalog: &Catalog, history: &History) -> Vec<Invented> {
    let all = history.inventions.iter().filter_map(|(name, calls)| {
        let last = calls.iter().max_by_key(|call| (call.time, call.line))?;
        Some(Invented {
            name: name.clone(),
            sessions: calls.iter().map(|call| call.session).unique().count(),
            nearest: catalog.nearest(name).map(|tool| tool.id.clone()).filter(|id| id != name),
            time: time::instant(last.time),
            source: history.texts.get(last.source).into(),
            line: last.line,
        })
    });
    all.sorted_by_key(|it| Reverse(it.sessions)).collect()
}

pub fn never_loaded(history: &History, calls: &[Vec<&Step>]) -> Vec<NeverLoaded> {
    let mut announced: HashMap<ToolIndex, Vec<usize>> = HashMap::default();
    let mut seen: HashSet<ToolIndex> = HashSet::default();
    for (index, session) in history.sessions.iter().enumerate() {
        for &(tool, offer, _) in &session.offers {
            match offer {
                Offer::Deferred => announced.entry(tool).or_default().push(index),
                Offer::Listed | Offer::Loaded => drop(seen.insert(tool)),
                Offer::Withdrawn => {}
            }
        }
    }
    announced.retain(|tool, _| !seen.contains(tool) && calls[*tool as usize].is_empty());
    let mut servers: BTreeMap<&str, (Vec<String>, HashSet<usize>)> = BTreeMap::new();
    for (tool, sessions) in announced {
        let Some((server, name)) = history.name(tool).split_once('/') else { continue };
        let entry = servers.entry(server).or_default();
        entry.0.push(name.into());
        entry.1.extend(sessions);
    }
    let all = servers.into_iter().map(|(server, (tools, sessions))| NeverLoaded {
        server: server.into(),
        tools: tools.into_iter().sorted().collect(),
        sessions: sessions.len(),
    });
    all.sorted_by_key(|server| Reverse(server.sessions)).collect()
}

pub fn uncatalogued(history: &History, names: &Names<'_>) -> Vec<Uncatalogued> {
    let outside = history.tools.iter().skip(history.catalog_size).filter(|tool| {
        !tool.builtin && ProxyTool::in_name(&tool.id).is_none() && !is_skill_or_agent(&tool.id)
    });
    let servers = outside.clone().filter_map(|tool| tool.id.split_once('/')).into_group_map();
    let likely: HashMap<_, _> = servers
        .iter()
        .map(|(server, tools)| (*server, names.likely_server(server, tools)))
        .collect();
    let all = outside.map(|tool| Uncatalogued {
        tool: tool.id.clone(),
        description: text::non_empty(history.texts.get(tool.description)).map(str::to_owned),
        likely_server: tool.id.server().and_then(|server| likely[server]).map(str::to_owned),
        namesakes: tool.namesakes.clone(),
    });
    all.sorted_by(|a, b| a.tool.cmp(&b.tool)).collect()
}
