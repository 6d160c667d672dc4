//! What a maintainer should do now.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::experiment::{State, Summary};
use crate::model::{EntryKind, ErrorKind};
use crate::pipeline::Night;
use crate::stats::Rate;
use crate::teacher::{ToolHealth, Verdict};
use crate::text::{self, count, percent, shell};

/// A long weekend passes without remark.
pub const QUIET_DAYS: i64 = 4;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    /// Stays the same from night to night, so that cron mentions each action once.
    pub key: String,
    pub text: String,
    pub command: Option<String>,
}

fn action(key: impl Into<String>, text: impl Into<String>) -> Action {
    Action { key: key.into(), text: text.into(), command: None }
}

impl Action {
    fn by(self, command: impl Into<String>) -> Action {
        Action { command: Some(command.into()), ..self }
    }

    fn by_starting(self, tool: &str) -> Action {
        self.by(format!("toolhone experiment start {}", shell::quoted(tool)))
    }
}

/// The most pressing first.
pub fn of(night: &Night, now: DateTime<Utc>) -> Vec<Action> {
    let no_tools = (night.compress.tools == 0).then(|| {
        action("import", "Add your servers' tools to the catalog; this starts each server once. `toolhone import` takes any other.").by("toolhone init --import")
    });
    let no_logs = (night.scavenge.sessions == 0 && night.scavenge.calls == 0)
        .then(|| action("logs", "Give toolhone logs to learn from: name them to `run`, or have it find your clients' transcripts.").by("toolhone init"));
    let first = [stale_logs(night, now), no_tools, no_logs, unserved_trials(night)];
    first.into_iter().flatten().chain(about_tools(night)).chain(about_servers(night)).collect()
}

pub fn about_tools(night: &Night) -> Vec<Action> {
    let teach = &night.teach;
    let share = |rate: Rate| percent(rate.share().unwrap_or(0.0));
    let regressions = teach.regressions.iter().map(|risen| {
        let (tool, level) = (&risen.tool, risen.level);
        let text = format!(
            "Serve {tool} at a fuller level, or edit its card: calls with invalid parameters rose from {} of {} to {} of {} at `{level}`.",
            share(risen.before), risen.before.total, share(risen.after), risen.after.total
        );
        action(format!("regression {tool} {level}"), text)
    });
    let declined = night.augment.declined.iter().filter(|declined| !declined.needs_repair);
    let declined = declined.map(|declined| {
        action(
            format!("write {}", declined.tool),
            format!("Write a text for {} yourself: {}.", declined.tool, declined.reason),
        )
    });
    let undiscovered = teach.undiscovered.iter().map(|missed| {
        let words = if missed.keywords.is_empty() {
            String::new()
        } else {
            format!(", such as [{}]", missed.keywords.join(", "))
        };
        let text = format!(
            "Give {} keywords in the manifest{words}: {} called it without discovering it.",
            missed.tool,
            count(missed.sessions, "session")
        );
        action(format!("keywords {}", missed.tool), text)
    });
    let idle = teach.idle_triggers.iter().map(|idle| {
        let text = format!(
            "Narrow or remove a trigger of {}: {} fired {} and never led to a call.",
            idle.tool,
            idle.trigger,
            count(idle.fired, "time")
        );
        action(format!("trigger {} {}", idle.tool, idle.trigger), text)
    });
    let pressing = regressions.chain(approvals(night)).chain(repairs(night));
    pressing.chain(suspects(night)).chain(declined).chain(undiscovered).chain(idle).collect()
}

fn stale_logs(night: &Night, now: DateTime<Utc>) -> Option<Action> {
    let newest = night.scavenge.newest.filter(|_| night.scavenge.new_calls == 0)?;
    let days = Some((now - newest).num_days()).filter(|&days| days >= QUIET_DAYS)?;
    let text = format!(
        "Logs have stopped arriving: the newest event is from {}, {} ago. Check `scavenge.sources`.",
        newest.date_naive(),
        count(days, "day")
    );
    // The key changes weekly, so that cron repeats this one.
    Some(action(format!("stale {} {}", newest.date_naive(), (days - QUIET_DAYS) / 7), text))
}

fn unserved_trials(night: &Night) -> Option<Action> {
    let is_unserved = |trial: &&Summary| {
        trial.state == State::Running
            && trial.test.as_ref().is_some_and(|test| {
                test.nights.len() >= 3 && test.control.sessions + test.treatment.sessions == 0
            })
    };
    let unserved: Vec<&String> =
        night.experiments.iter().filter(is_unserved).map(|trial| &trial.tool).collect();
    let text = format!(
        "No session has taken part in the trial of {}. Each session needs the hook, or `load --session ID`, as it starts.",
        text::series(&unserved, 3)
    );
    (!unserved.is_empty()).then(|| action("exposures", text).by("toolhone doctor"))
}

fn approvals(night: &Night) -> impl Iterator<Item = Action> {
    let waiting = night
        .experiments
        .iter()
        .filter(|trial| trial.state == State::Draft && trial.reason.contains("experiment start"));
    waiting.map(|trial| {
        let path = night
            .augment
            .drafts
            .iter()
            .find(|draft| draft.tool == trial.tool)
            .map_or("its draft", |draft| &draft.path);
        let why = trial.reason.split_once("because ").map_or("", |(_, why)| why);
        action(
            format!("approve {}", trial.id),
            format!("Read {path} and approve it; it waits because {why}."),
        )
        .by_starting(&trial.tool)
    })
}

fn repairs(night: &Night) -> impl Iterator<Item = Action> {
    let needs_repair = |health: &&ToolHealth| {
        let by_rate = health.failed >= 3 && health.error_rate > Some(0.7);
        !health.builtin
            && night.teach.finding(&health.tool).map_or(by_rate, |finding| finding.needs_repair)
    };
    night.teach.tools.iter().filter(needs_repair).map(|health| {
        let commonest = health.top_errors.first().filter(|error| error.kind != ErrorKind::Other);
        let cause =
            commonest.map_or(String::new(), |error| format!(", mostly {}", error.kind.in_words()));
        let text = format!(
            "Repair {}: {} of its {} failed{cause}. Persuasion would not help.",
            health.tool,
            health.failed,
            count(health.calls, "call")
        );
        action(format!("repair {}", health.tool), text)
    })
}

fn suspects(night: &Night) -> Option<Action> {
    let is_tried = |tool: &str| night.experiments.iter().any(|trial| trial.tool == tool);
    let mut suspected = night.teach.findings.iter().filter(|finding| {
        finding.verdict == Verdict::Suspected
            && finding.in_catalog
            && !finding.needs_repair
            && !is_tried(&finding.tool)
    });
    let tool = &suspected.next()?.tool;
    let others = match suspected.count() {
        0 => String::new(),
        more => format!(", the first of {}", count(more + 1, "suspected tool")),
    };
    let text = format!(
        "If your agents have {tool}{others}, a trial would show whether they should use it more."
    );
    Some(action(format!("suspected {tool}"), text).by_starting(tool))
}

fn about_servers(night: &Night) -> Vec<Action> {
    let (teach, mut actions) = (&night.teach, Vec::new());
    let aliases: BTreeMap<&str, &String> = teach
        .uncatalogued
        .iter()
        .filter_map(|tool| Some((tool.tool.split_once('/')?.0, tool.likely_server.as_ref()?)))
        .collect();
    for (logged, server) in &aliases {
        let text = format!(
            "The logs' server {logged} seems to be {server}. If so, add to toolhone.toml, under [aliases]: {logged:?} = {server:?}"
        );
        actions.push(action(format!("alias {logged}"), text));
    }
    let uncatalogued: BTreeSet<&str> =
        teach.uncatalogued.iter().map(|tool| tool.tool.as_str()).collect();
    let mut servers: BTreeMap<&str, u64> = BTreeMap::new();
    for health in teach.tools.iter().filter(|health| uncatalogued.contains(health.tool.as_str())) {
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
        actions.push(
            action(format!("import {}", servers.len()), text)
                .by(format!("toolhone import --server {} -- COMMAND", shell::quoted(busiest))),
        );
    }
    let is_server = |name: &str| name.parse::<EntryKind>().is_err();
    // A server that should be used more, or that is used under another name, is not idle.
    let is_wanted = |name: &String| {
        let passed_over = teach
            .findings
            .iter()
            .filter(|finding| matches!(finding.verdict, Verdict::Underused | Verdict::Suspected));
        aliases.values().any(|server| *server == name)
            || passed_over
                .filter_map(|finding| finding.tool.split_once('/'))
                .any(|(server, _)| server == name)
    };
    let idle: Vec<_> = teach
        .unused
        .iter()
        .filter(|server| {
            server.whole_server && is_server(&server.server) && !is_wanted(&server.server)
        })
        .collect();
    if !idle.is_empty() && night.scavenge.sessions >= 10 {
        let names: Vec<&String> = idle.iter().map(|server| &server.server).collect();
        let text = format!(
            "Consider switching off {}, unless newly added: no call in {}, and {} wherever loaded.",
            text::series(&names, 3),
            count(night.scavenge.sessions, "session"),
            count(idle.iter().map(|server| server.tokens).sum::<usize>(), "token")
        );
        actions.push(action(format!("unused {}", names.len()), text));
    }
    actions
}
