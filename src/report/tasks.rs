//! What a maintainer should do now. `wording` puts it into words.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, NaiveDate, Utc};
use itertools::Itertools;
use toolhone_base::{EntryKind, ToolId};
use toolhone_core::drafts::Declined;
use toolhone_core::replay;
use toolhone_core::teacher::{HABIT, IdleTrigger, Regression, ToolHealth, Undiscovered, Verdict};
use toolhone_core::trials::{Approval, PhaseSummary, Purpose, Reason, State, Summary};

use crate::night::Night;
use crate::overview::ENOUGH_SESSIONS;
use crate::scavenge::Scavenged;

/// A long weekend passes without remark.
pub const QUIET_DAYS: i64 = 4;
/// After this many nights with no session, a trial's texts are not reaching anyone.
const UNSERVED_NIGHTS: usize = 3;
/// So many requests with no words are no accident.
const WORDLESS: usize = 20;
/// A tool with no finding needs a repair above this share of failures.
const MOSTLY_FAILS: f64 = 0.7;

pub enum Task<'a> {
    MendStaleLogs {
        newest: NaiveDate,
        days: i64,
    },
    ImportTools,
    TraceMessages(usize),
    NameLogs,
    UseAClient {
        looked_in: &'a [String],
    },
    ServeTrials(Vec<&'a ToolId>),
    ServeFuller(&'a Regression),
    Approve {
        trial: &'a Summary,
        path: Option<&'a str>,
        why: Approval,
    },
    Ship(&'a Summary),
    Repair(&'a ToolHealth),
    TrySuspect {
        tool: &'a ToolId,
        suspects: usize,
    },
    WriteText(&'a Declined),
    AddKeywords(&'a Undiscovered),
    NarrowTrigger(&'a IdleTrigger),
    AddAlias {
        logged: &'a str,
        server: &'a str,
    },
    /// With their calls, the busiest first.
    ImportServers(Vec<(&'a str, u64)>),
    SwitchOff {
        servers: Vec<&'a str>,
        sessions: u64,
        tokens: usize,
    },
}

/// These are the most pressing.
pub fn about_set_up(night: &Night, now: DateTime<Utc>) -> impl Iterator<Item = Task<'_>> {
    let Scavenged { looked_in, newest, new_calls, sessions, calls, .. } = &night.scavenge;
    // A person's transcripts bring their tools with them, and pause when the person does.
    let reads_clients = !looked_in.is_empty();
    let stale = newest.filter(|_| *new_calls == 0 && !reads_clients).and_then(|newest| {
        let (days, newest) = ((now - newest).num_days(), newest.date_naive());
        (days >= QUIET_DAYS).then_some(Task::MendStaleLogs { newest, days })
    });
    let has_no_tools = night.tools.is_empty() && night.overview.transcripts == 0 && !reads_clients;
    let (requests, without_words) = (night.teach.requests, night.teach.without_words);
    let has_no_words = requests >= WORDLESS
        && without_words == requests
        && night.teach.findings.iter().all(|it| it.missed == 0);
    let get_logs = if reads_clients { Task::UseAClient { looked_in } } else { Task::NameLogs };
    let is_unserved = |test: &PhaseSummary| {
        test.nights.len() >= UNSERVED_NIGHTS && test.control.sessions + test.treatment.sessions == 0
    };
    let running = night.experiments.iter().filter(|trial| trial.state == State::Running);
    let unserved =
        running.filter(|it| it.test.iter().any(is_unserved)).map(|it| &it.tool).collect_vec();
    stale
        .into_iter()
        .chain(has_no_tools.then_some(Task::ImportTools))
        .chain((sessions + calls == 0).then_some(get_logs))
        .chain(has_no_words.then_some(Task::TraceMessages(requests)))
        .chain((!unserved.is_empty()).then_some(Task::ServeTrials(unserved)))
}

pub fn about_tools(night: &Night) -> Vec<Task<'_>> {
    let Night { teach, augment, experiments, overview, .. } = night;
    let mut tasks = teach.regressions.iter().map(Task::ServeFuller).collect_vec();
    for trial in experiments {
        if let (State::Draft, &Reason::NeedsApproval(why)) = (trial.state, &trial.reason) {
            let path = augment.drafts.iter().find(|it| it.tool == trial.tool).map(|it| &*it.path);
            tasks.push(Task::Approve { trial, path, why });
        }
    }
    let is_ready = |trial: &&Summary| match trial.state {
        State::Kept => trial.purpose != Purpose::SetUpCheck,
        State::Draft | State::Running => {
            trial.replayed.as_ref().is_some_and(|it| it.verdict == replay::Verdict::Better)
        }
        State::Reverted => false,
    };
    tasks.extend(experiments.iter().filter(is_ready).map(Task::Ship));
    let needs_repair = |health: &&ToolHealth| {
        let by_rate = health.failed >= HABIT && health.error_rate > Some(MOSTLY_FAILS);
        let is_current = night.has_other_logs()
            || overview.failures.iter().any(|it| it.is_current && it.tool == *health.tool);
        !health.builtin
            && is_current
            && teach.finding(&health.tool).map_or(by_rate, |finding| finding.needs_repair)
    };
    tasks.extend(teach.tools.iter().filter(needs_repair).map(Task::Repair));
    let suspects =
        teach.with_verdict(Verdict::Suspected).filter(|it| it.in_catalog && !it.needs_repair);
    let mut untried = suspects.filter(|it| experiments.iter().all(|trial| trial.tool != it.tool));
    tasks.extend(
        untried.next().map(|it| Task::TrySuspect { tool: &it.tool, suspects: 1 + untried.count() }),
    );
    tasks.extend(augment.declined.iter().filter(|it| !it.needs_repair).map(Task::WriteText));
    tasks.extend(teach.undiscovered.iter().map(Task::AddKeywords));
    tasks.extend(teach.idle_triggers.iter().map(Task::NarrowTrigger));
    tasks
}

pub fn about_servers(night: &Night) -> Vec<Task<'_>> {
    let (teach, sessions) = (&night.teach, night.other_sessions());
    let aliases: BTreeMap<&str, &str> = teach
        .uncatalogued
        .iter()
        .filter_map(|it| it.tool.server().zip(it.likely_server.as_deref()))
        .collect();
    let mut tasks =
        aliases.iter().map(|(logged, server)| Task::AddAlias { logged, server }).collect_vec();
    let uncatalogued: BTreeSet<&ToolId> = teach.uncatalogued.iter().map(|it| &it.tool).collect();
    let mut called: BTreeMap<&str, u64> = BTreeMap::new();
    for health in teach.tools.iter().filter(|health| uncatalogued.contains(&health.tool)) {
        if let Some(server) = health.tool.server().filter(|it| !aliases.contains_key(it)) {
            *called.entry(server).or_default() += health.calls;
        }
    }
    if !called.is_empty() && night.has_other_logs() {
        tasks.push(Task::ImportServers(
            called.into_iter().sorted_by_key(|it| Reverse(it.1)).collect(),
        ));
    }
    // A server that should be used more, or that is used under another name, is not idle.
    let is_wanted = |name: &str| {
        aliases.values().contains(&name) || teach.flagged().any(|it| it.tool.server() == Some(name))
    };
    let idle = teach.unused.iter().filter(|it| {
        it.whole_server && it.server.parse::<EntryKind>().is_err() && !is_wanted(&it.server)
    });
    let servers = idle.clone().map(|it| &*it.server).collect_vec();
    let tokens = idle.map(|it| it.tokens).sum();
    if !servers.is_empty() && sessions >= ENOUGH_SESSIONS as u64 {
        tasks.push(Task::SwitchOff { servers, sessions, tokens });
    }
    tasks
}
