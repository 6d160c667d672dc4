//! What a maintainer should do now.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::advice;
use crate::experiment::{State, Summary};
use crate::model::{EntryKind, ErrorKind, named_enum};
use crate::pipeline::Night;
use crate::stats::Rate;
use crate::teacher::{ToolHealth, Verdict};
use crate::text::{self, count, percent, shell};
use ActionKind::{Delivery, Failure, SetUp, Trial};

/// A long weekend passes without remark.
pub const QUIET_DAYS: i64 = 4;

named_enum! {
    #[derive(Default)]
    ActionKind {
        /// Switch off what is never used.
        Unused = "unused",
        /// Have the agent use what it is asked to.
        Skipped = "skipped",
        /// Mend what keeps failing.
        Failure = "failure",
        /// Write, approve or try a text.
        Trial = "trial",
        /// Change how a tool is served or discovered.
        Delivery = "delivery",
        /// Give toolhone what it needs.
        #[default]
        SetUp = "set_up",
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Action {
    /// Stays the same from night to night, so that cron mentions each action once.
    pub key: String,
    pub kind: ActionKind,
    /// The ids of what it is about.
    pub subjects: Vec<String>,
    pub text: String,
    pub command: Option<String>,
    /// What the text says to add to a file.
    pub addition: Option<String>,
}

impl Action {
    pub(super) fn new(kind: ActionKind, key: impl Into<String>, text: impl Into<String>) -> Action {
        Action { kind, key: key.into(), text: text.into(), ..Action::default() }
    }

    pub(super) fn about(self, subjects: impl IntoIterator<Item = impl Into<String>>) -> Action {
        Action { subjects: subjects.into_iter().map(Into::into).collect(), ..self }
    }

    pub(super) fn by(self, command: impl Into<String>) -> Action {
        Action { command: Some(command.into()), ..self }
    }

    pub(super) fn adding(self, addition: impl Into<String>) -> Action {
        Action { addition: Some(addition.into()), ..self }
    }

    fn by_starting(self, tool: &str) -> Action {
        self.about([tool]).by(format!("toolhone experiment start {}", shell::quoted(tool)))
    }
}

/// The most pressing first.
pub fn of(night: &Night, now: DateTime<Utc>) -> Vec<Action> {
    // A person's transcripts bring their own tools.
    let reads_clients = !night.scavenge.looked_in.is_empty();
    let no_tools = (night.tools.is_empty() && night.overview.transcripts == 0 && !reads_clients).then(|| {
        Action::new(SetUp, "import", "Add your servers' tools to the catalog; this starts each server once. `toolhone import` takes any other.").by("toolhone init --import")
    });
    let no_logs = (night.scavenge.sessions == 0 && night.scavenge.calls == 0).then(|| match reads_clients {
        true => Action::new(SetUp, "logs", format!(
            "There are no transcripts in {}. Use Claude Code, Codex or Gemini CLI for a while; or, if yours are elsewhere, set CLAUDE_CONFIG_DIR, CODEX_HOME or GEMINI_CLI_HOME as you do for the client.",
            text::series(&night.scavenge.looked_in, usize::MAX)
        )),
        false => Action::new(SetUp, "logs", "Give toolhone logs to learn from: name them to `run`, or have it find your clients' transcripts.").by("toolhone init"),
    });
    let first = [
        stale_logs(night, now).filter(|_| !reads_clients),
        no_tools,
        no_logs,
        unserved_trials(night),
    ];
    let first = first.into_iter().flatten().chain(advice::of(&night.overview));
    first.chain(about_tools(night)).chain(about_servers(night)).collect()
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
        Action::new(Delivery, format!("regression {tool} {level}"), text).about([tool])
    });
    let declined = night.augment.declined.iter().filter(|declined| !declined.needs_repair);
    let declined = declined.map(|declined| {
        let text = format!("Write a text for {} yourself: {}.", declined.tool, declined.reason);
        Action::new(Trial, format!("write {}", declined.tool), text).about([&declined.tool])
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
        Action::new(Delivery, format!("keywords {}", missed.tool), text).about([&missed.tool])
    });
    let idle = teach.idle_triggers.iter().map(|idle| {
        let text = format!(
            "Narrow or remove a trigger of {}: {} fired {} and never led to a call.",
            idle.tool,
            idle.trigger,
            count(idle.fired, "time")
        );
        Action::new(Delivery, format!("trigger {} {}", idle.tool, idle.trigger), text)
            .about([&idle.tool])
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
    Some(Action::new(
        SetUp,
        format!("stale {} {}", newest.date_naive(), (days - QUIET_DAYS) / 7),
        text,
    ))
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
    (!unserved.is_empty())
        .then(|| Action::new(Trial, "exposures", text).about(unserved).by("toolhone doctor"))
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
        Action::new(
            Trial,
            format!("approve {}", trial.id),
            format!("Read {path} and approve it; it waits because {why}."),
        )
        .by_starting(&trial.tool)
    })
}

fn repairs(night: &Night) -> impl Iterator<Item = Action> {
    let needs_repair = |health: &&ToolHealth| {
        let by_rate = health.failed >= 3 && health.error_rate > Some(0.7);
        let is_current = night.has_other_logs()
            || night.overview.failures.iter().any(|it| it.is_current && it.tool == health.tool);
        !health.builtin
            && is_current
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
        Action::new(Failure, format!("repair {}", health.tool), text).about([&health.tool])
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
    Some(Action::new(Trial, format!("suspected {tool}"), text).by_starting(tool))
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
        actions.push(
            Action::new(SetUp, format!("alias {logged}"), text).about([format!("server/{server}")]),
        );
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
    if let Some((busiest, _)) = servers.first().filter(|_| night.has_other_logs()) {
        let named: Vec<String> = servers
            .iter()
            .map(|(server, calls)| format!("{server} ({})", count(calls, "call")))
            .collect();
        let text = format!(
            "Import the servers whose tools are called but not in the catalog: {}.",
            text::series(&named, 3)
        );
        actions.push(
            Action::new(SetUp, format!("import {}", servers.len()), text)
                .about(servers.iter().map(|(server, _)| format!("server/{server}")))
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
    if !idle.is_empty() && night.other_sessions() >= 10 {
        let names: Vec<&String> = idle.iter().map(|server| &server.server).collect();
        let text = format!(
            "Consider switching off {}, unless newly added: no call in {}, and {} wherever loaded.",
            text::series(&names, 3),
            count(night.other_sessions(), "session"),
            count(idle.iter().map(|server| server.tokens).sum::<usize>(), "token")
        );
        let subjects = names.iter().map(|name| format!("server/{name}"));
        actions.push(
            Action::new(ActionKind::Unused, format!("unused {}", names.len()), text)
                .about(subjects),
        );
    }
    actions
}
