//! How well toolhone's own output serves: levels that confuse, and triggers that miss or misfire.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::{ErrorKind, Level, ToolId};

use super::HABIT;
use super::history::{Discovered, History, Step, TextId, ToolIndex};
use crate::catalog::Catalog;
use crate::event::BY_JUDGE;
use crate::judge::Vocabulary;
use crate::stats::Rate;
use crate::tool::Tool;

/// Intervals at this `z` that do not overlap are about a one-sided test at 5%.
const APART: f64 = 1.16;

const KEYWORDS: usize = 4;
/// Requests of each tool that keywords are drawn from.
const MOST_REQUESTS: usize = 200;

/// A tool whose calls have invalid parameters more often since the proxy shortened it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Regression {
    pub tool: ToolId,
    pub level: Level,
    pub before: Rate,
    pub after: Rate,
}

/// A tool that sessions called without any discovery having given it to them.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Undiscovered {
    pub tool: ToolId,
    pub sessions: usize,
    /// Words that recur in those requests, for its `keywords`.
    pub keywords: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct IdleTrigger {
    pub tool: ToolId,
    pub trigger: String,
    pub fired: u64,
}

pub fn regressions(catalog: &Catalog, history: &History, calls: &[Vec<&Step>]) -> Vec<Regression> {
    let of_tool = |(tool, calls): (&Tool, &Vec<&Step>)| {
        let servings = history.servings.get(&tool.server)?;
        let mut by_level: BTreeMap<Level, Rate> = BTreeMap::new();
        for call in calls.iter().filter(|call| call.outcome.succeeded().is_some()) {
            let earlier = &servings[..servings.partition_point(|&(time, _)| time <= call.time)];
            let level = earlier.last().map_or(Level::Original, |&(_, level)| level);
            let is_invalid = call.error_kind == Some(ErrorKind::InvalidParams);
            by_level.entry(level).or_default().add(is_invalid);
        }
        let level = servings.last()?.1;
        let after = *by_level.get(&level)?;
        let fuller = by_level.range(..level).map(|(_, rate)| *rate);
        let before =
            fuller.reduce(|a, b| Rate { count: a.count + b.count, total: a.total + b.total })?;
        let has_risen = after.count >= HABIT && after.wilson(APART).0 > before.wilson(APART).1;
        has_risen.then(|| Regression { tool: tool.id.clone(), level, before, after })
    };
    catalog.tools.iter().zip(calls).filter_map(of_tool).collect()
}

pub fn undiscovered(
    catalog: &Catalog,
    history: &History,
    calls: &[Vec<&Step>],
) -> Vec<Undiscovered> {
    let mut given: HashMap<u32, HashSet<ToolIndex>> = HashMap::default();
    for Discovered { session, tools, .. } in &history.discoveries {
        if history.sessions[*session as usize].is_named {
            given.entry(*session).or_default().extend(tools.iter().map(|(tool, _)| *tool));
        }
    }
    let was_missed =
        |call: &&&Step| given.get(&call.session).is_some_and(|it| !it.contains(&call.tool));
    let (mut lessons, mut repeated) = (Vec::new(), Vec::new());
    for (tool, _) in catalog.tools.iter().enumerate().filter(|(_, tool)| !tool.is_internal()) {
        let missed = calls[tool].iter().rev().filter(was_missed);
        let missed =
            missed.unique_by(|call| (call.session, call.request)).take(MOST_REQUESTS).collect_vec();
        let requests = missed.iter().filter_map(|call| history.requests.get(call.request as usize));
        lessons.extend(requests.map(|request| history.lesson(tool, request, 1.0)));
        let sessions = missed.iter().unique_by(|call| call.session).count();
        repeated.extend((sessions > 1).then_some((tool, sessions)));
    }
    let vocabulary = Vocabulary::new(&lessons);
    let found = repeated.into_iter().map(|(index, sessions)| {
        let Tool { id, guidance, .. } = &catalog.tools[index];
        let fresh =
            vocabulary.of(index).into_iter().filter(|word| !guidance.keywords.contains(word));
        Undiscovered { tool: id.clone(), sessions, keywords: fresh.take(KEYWORDS).collect() }
    });
    found.sorted_by_key(|tool| Reverse(tool.sessions)).collect()
}

/// Only sessions whose logs have arrived count, since in others no call could be seen.
pub fn idle_triggers(history: &History, calls: &[Vec<&Step>]) -> Vec<IdleTrigger> {
    let mut last_calls: HashMap<(ToolIndex, u32), i64> = HashMap::default();
    for call in calls.iter().flatten().filter(|_| !history.discoveries.is_empty()) {
        let last = last_calls.entry((call.tool, call.session)).or_insert(call.time);
        *last = call.time.max(*last);
    }
    let mut led_to_call: BTreeMap<(ToolIndex, &str), Rate> = BTreeMap::new();
    let logged =
        history.discoveries.iter().filter(|it| !history.requests_of(it.session).is_empty());
    for discovery in logged {
        for (tool, triggers) in &discovery.tools {
            let was_called = last_calls.get(&(*tool, discovery.session)) >= Some(&discovery.time);
            let named = triggers.iter().map(|&trigger: &TextId| history.texts.get(trigger));
            for trigger in named.filter(|&trigger| trigger != BY_JUDGE) {
                led_to_call.entry((*tool, trigger)).or_default().add(was_called);
            }
        }
    }
    let idle = led_to_call.into_iter().filter(|(_, rate)| rate.count == 0 && rate.total >= HABIT);
    let idle = idle.map(|((tool, trigger), rate)| IdleTrigger {
        tool: history.name(tool).clone(),
        trigger: trigger.into(),
        fired: rate.total,
    });
    idle.sorted_by_key(|trigger| Reverse(trigger.fired)).collect()
}
