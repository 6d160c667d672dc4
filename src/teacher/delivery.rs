//! How well toolhone's own output serves: levels that confuse, and triggers that miss or misfire.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::{History, Step, TextId, ToolId};
use crate::catalog::Catalog;
use crate::judge::{Usage, Vocabulary};
use crate::model::{ErrorKind, Level, Outcome};
use crate::scavenger::journal::BY_JUDGE;
use crate::stats::Rate;

/// Fewer events than this say nothing.
const FEWEST: u64 = 3;
const KEYWORDS: usize = 4;
/// Requests of each tool that keywords are drawn from.
const MOST_REQUESTS: usize = 200;

/// A tool whose calls have invalid parameters more often since the proxy shortened it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Regression {
    pub tool: String,
    pub level: Level,
    pub before: Rate,
    pub after: Rate,
}

/// A tool that sessions called without any discovery having given it to them.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Undiscovered {
    pub tool: String,
    pub sessions: usize,
    /// Words that recur in those requests, for its `keywords`.
    pub keywords: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct IdleTrigger {
    pub tool: String,
    pub trigger: String,
    pub fired: u64,
}

pub fn regressions(catalog: &Catalog, history: &History, calls: &[Vec<&Step>]) -> Vec<Regression> {
    let of_tool = |(tool, calls): (&crate::model::Tool, &Vec<&Step>)| {
        let servings = history.servings.get(&tool.server)?;
        let mut by_level: BTreeMap<Level, Rate> = BTreeMap::new();
        for call in
            calls.iter().filter(|call| matches!(call.outcome, Outcome::Success | Outcome::Failure))
        {
            let earlier = &servings[..servings.partition_point(|&(time, _)| time <= call.time)];
            let level = earlier.last().map_or(Level::Original, |&(_, level)| level);
            by_level
                .entry(level)
                .or_default()
                .add(call.error_kind == Some(ErrorKind::InvalidParams));
        }
        let level = servings.last()?.1;
        let after = *by_level.get(&level)?;
        let fuller = by_level.range(..level).map(|(_, rate)| *rate);
        let before =
            fuller.reduce(|a, b| Rate { count: a.count + b.count, total: a.total + b.total })?;
        // Intervals at 1.16 errors that do not overlap are about a one-sided test at 5%.
        let has_risen = after.count >= FEWEST && after.wilson(1.16).0 > before.wilson(1.16).1;
        has_risen.then(|| Regression { tool: tool.id.clone(), level, before, after })
    };
    catalog.tools.iter().zip(calls).filter_map(of_tool).collect()
}

pub fn undiscovered(
    catalog: &Catalog,
    history: &History,
    calls: &[Vec<&Step>],
) -> Vec<Undiscovered> {
    let mut given: HashMap<u32, HashSet<ToolId>> = HashMap::default();
    for discovery in history
        .discoveries
        .iter()
        .filter(|discovery| history.sessions[discovery.session as usize].is_named)
    {
        given
            .entry(discovery.session)
            .or_default()
            .extend(discovery.tools.iter().map(|(tool, _)| *tool));
    }
    let mut usages = Vec::new();
    let mut sessions = vec![HashSet::default(); catalog.tools.len()];
    for (tool, calls) in calls[..catalog.tools.len()]
        .iter()
        .enumerate()
        .filter(|(tool, _)| !catalog.tools[*tool].is_internal())
    {
        let missed = calls.iter().rev().filter(|call| {
            given.get(&call.session).is_some_and(|given| !given.contains(&call.tool))
        });
        let mut seen = HashSet::default();
        for call in
            missed.filter(|call| seen.insert((call.session, call.request))).take(MOST_REQUESTS)
        {
            sessions[tool].insert(call.session);
            let request = history
                .requests
                .get(call.request as usize)
                .map(|request| history.texts.get(request.text));
            usages.extend(request.map(|request| Usage { tool, request, session: call.session }));
        }
    }
    let vocabulary = Vocabulary::new(&usages);
    let repeated = sessions.iter().enumerate().filter(|(_, sessions)| sessions.len() > 1);
    let mut found: Vec<Undiscovered> = repeated
        .map(|(tool, sessions)| {
            let (id, known) = (&catalog.tools[tool].id, &catalog.tools[tool].guidance.keywords);
            let fresh = vocabulary.of(tool).into_iter().filter(|word| !known.contains(word));
            Undiscovered {
                tool: id.clone(),
                sessions: sessions.len(),
                keywords: fresh.take(KEYWORDS).collect(),
            }
        })
        .collect();
    found.sort_by_key(|tool| Reverse(tool.sessions));
    found
}

/// Only sessions whose logs have arrived count, since in others no call could be seen.
pub fn idle_triggers(history: &History, calls: &[Vec<&Step>]) -> Vec<IdleTrigger> {
    let mut last_calls: HashMap<(ToolId, u32), i64> = HashMap::default();
    for call in calls.iter().flatten().filter(|_| !history.discoveries.is_empty()) {
        let last = last_calls.entry((call.tool, call.session)).or_insert(call.time);
        *last = call.time.max(*last);
    }
    let mut led_to_call: BTreeMap<(ToolId, &str), Rate> = BTreeMap::new();
    for discovery in history
        .discoveries
        .iter()
        .filter(|discovery| !history.sessions[discovery.session as usize].requests.is_empty())
    {
        for (tool, triggers) in &discovery.tools {
            let was_called = last_calls
                .get(&(*tool, discovery.session))
                .is_some_and(|&last| last >= discovery.time);
            let named = triggers.iter().map(|&trigger: &TextId| history.texts.get(trigger));
            for trigger in named.filter(|&trigger| trigger != BY_JUDGE) {
                led_to_call.entry((*tool, trigger)).or_default().add(was_called);
            }
        }
    }
    let idle = led_to_call.into_iter().filter(|(_, rate)| rate.count == 0 && rate.total >= FEWEST);
    let mut idle: Vec<_> = idle
        .map(|((tool, trigger), rate)| IdleTrigger {
            tool: history.name(tool).into(),
            trigger: trigger.into(),
            fired: rate.total,
        })
        .collect();
    idle.sort_by_key(|trigger| Reverse(trigger.fired));
    idle
}
