//! What a maintainer should do now.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::experiment::State;
use crate::model::ErrorKind;
use crate::pipeline::Night;
use crate::teacher::{ToolHealth, Verdict};
use crate::text::{self, count, shell};

/// A long weekend passes without remark.
const QUIET_DAYS: i64 = 4;

#[derive(Clone, Serialize, Deserialize)]
pub struct Action {
    /// Stays the same from night to night, so that cron mentions each action once.
    pub key: String,
    pub text: String,
    pub command: Option<String>,
}

pub fn of(night: &Night, now: DateTime<Utc>) -> Vec<Action> {
    let mut actions = Vec::new();
    let mut add = |key: String, text: String, command: Option<String>| {
        actions.push(Action { key, text, command })
    };
    let start = |tool: &str| Some(format!("toolhone experiment start {}", shell::quoted(tool)));
    if night.compress.tools == 0 {
        add(
            "import".into(),
            "Add your servers' tools to the catalog.".into(),
            Some("toolhone import --server NAME -- COMMAND".into()),
        );
    }
    if night.scavenge.sessions == 0 {
        add(
            "logs".into(),
            "Give toolhone some logs to learn from.".into(),
            Some("toolhone run ~/.claude/projects".into()),
        );
    }
    for trial in night
        .experiments
        .iter()
        .filter(|trial| trial.state == State::Draft && trial.reason.contains("experiment start"))
    {
        let path = night
            .augment
            .drafts
            .iter()
            .find(|draft| draft.tool == trial.tool)
            .map_or("its draft", |draft| &draft.path);
        let why = trial.reason.split_once("because ").map_or("", |(_, why)| why);
        add(
            format!("approve {}", trial.id),
            format!("Read {path} and approve it; it waits because {why}."),
            start(&trial.tool),
        );
    }
    let unserved: Vec<&String> =
        (night.experiments.iter().filter(|trial| trial.state == State::Running))
            .filter(|trial| {
                trial.test.as_ref().is_some_and(|test| {
                    test.nights.len() >= 3 && test.control.sessions + test.treatment.sessions == 0
                })
            })
            .map(|trial| &trial.tool)
            .collect();
    if !unserved.is_empty() {
        let text = format!(
            "No session has taken part in the trial of {}. Have each session load its texts as it starts.",
            text::series(&unserved, 3)
        );
        add("exposures".into(), text, Some("toolhone load --session ID".into()));
    }
    let needs_repair = |health: &&ToolHealth| {
        !health.builtin
            && night
                .teach
                .finding(&health.tool)
                .map_or(health.failed >= 3 && health.error_rate > Some(0.7), |finding| {
                    finding.needs_repair
                })
    };
    for health in night.teach.tools.iter().filter(needs_repair) {
        let cause = health
            .top_errors
            .first()
            .filter(|error| error.kind != ErrorKind::Other)
            .map_or(String::new(), |error| format!(", mostly {}", error.kind.in_words()));
        let text = format!(
            "Repair {}: {} of its {} failed{cause}. Persuasion would not help.",
            health.tool,
            health.failed,
            count(health.calls, "call")
        );
        add(format!("repair {}", health.tool), text, None);
    }
    let aliases: BTreeMap<&str, &String> = night
        .teach
        .uncatalogued
        .iter()
        .filter_map(|tool| Some((tool.tool.split_once('/')?.0, tool.likely_server.as_ref()?)))
        .collect();
    for (logged, server) in &aliases {
        let text = format!(
            "The logs' server {logged} seems to be {server}. If so, add to toolhone.toml, under [aliases]: {logged:?} = {server:?}"
        );
        add(format!("alias {logged}"), text, None);
    }
    let uncatalogued: BTreeSet<&str> =
        night.teach.uncatalogued.iter().map(|tool| tool.tool.as_str()).collect();
    let mut servers: BTreeMap<&str, u64> = BTreeMap::new();
    for health in
        night.teach.tools.iter().filter(|health| uncatalogued.contains(health.tool.as_str()))
    {
        let server = health
            .tool
            .split_once('/')
            .map(|(server, _)| server)
            .filter(|server| !aliases.contains_key(server));
        server.into_iter().for_each(|server| *servers.entry(server).or_default() += health.calls);
    }
    let mut servers: Vec<(&str, u64)> = servers.into_iter().collect();
    servers.sort_by_key(|&(_, calls)| std::cmp::Reverse(calls));
    if let Some((busiest, _)) = servers.first() {
        let named: Vec<String> = servers
            .iter()
            .map(|(server, calls)| format!("{server} ({})", count(calls, "call")))
            .collect();
        let text = format!(
            "Import the servers whose tools are called but not in the catalog: {}.",
            text::series(&named, 3)
        );
        add(
            format!("import {}", servers.len()),
            text,
            Some(format!("toolhone import --server {} -- COMMAND", shell::quoted(busiest))),
        );
    }
    let is_tried = |tool: &str| night.experiments.iter().any(|trial| trial.tool == tool);
    let mut suspected = night.teach.findings.iter().filter(|finding| {
        finding.verdict == Verdict::Suspected
            && finding.in_catalog
            && !finding.needs_repair
            && !is_tried(&finding.tool)
    });
    if let Some(first) = suspected.next() {
        let others = match suspected.count() {
            0 => String::new(),
            more => format!(", the first of {}", count(more + 1, "suspected tool")),
        };
        add(
            format!("suspected {}", first.tool),
            format!(
                "If your agents have {}{others}, a trial would show whether they should use it more.",
                first.tool
            ),
            start(&first.tool),
        );
    }
    for declined in
        night.augment.declined.iter().filter(|declined| !declined.reason.contains("repair"))
    {
        add(
            format!("write {}", declined.tool),
            format!("Write a text for {} yourself: {}.", declined.tool, declined.reason),
            None,
        );
    }
    let idle: Vec<_> = night.teach.unused.iter().filter(|server| server.whole_server).collect();
    if !idle.is_empty() && night.scavenge.sessions >= 10 {
        let (names, tokens): (Vec<&String>, usize) = (
            idle.iter().map(|server| &server.server).collect(),
            idle.iter().map(|server| server.tokens).sum(),
        );
        let text = format!(
            "Consider switching off {}: never called in {}, and {} wherever they are loaded.",
            text::series(&names, 3),
            count(night.scavenge.sessions, "session"),
            count(tokens, "token")
        );
        add(format!("unused {}", names.len()), text, None);
    }
    if let Some(newest) = night.scavenge.newest.filter(|_| night.scavenge.new_calls == 0)
        && let days @ QUIET_DAYS.. = (now - newest).num_days()
    {
        // The key changes weekly, so that cron repeats this one.
        let text = format!(
            "Logs have stopped arriving: the newest event is from {}, {} ago. Check `scavenge.sources`.",
            newest.date_naive(),
            count(days, "day")
        );
        actions.insert(
            0,
            Action {
                key: format!("stale {} {}", newest.date_naive(), (days - QUIET_DAYS) / 7),
                text,
                command: None,
            },
        );
    }
    actions
}
