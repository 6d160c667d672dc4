//! A maintainer's tasks in words.

use itertools::Itertools;
use toolhone_base::{ErrorKind, ToolId};
use toolhone_core::drafts::Declined;
use toolhone_core::teacher::{IdleTrigger, Regression, ToolHealth, Undiscovered};
use toolhone_core::text::{count, percent, series, shell, when};
use toolhone_core::trials::{Purpose, State};

use super::action::Action;
use super::action::ActionKind::{Delivery, Failure, SetUp, Trial, Unused};
use super::tasks::{QUIET_DAYS, Task};
use crate::apply::Lever;

impl From<Task<'_>> for Action {
    fn from(task: Task<'_>) -> Action {
        let starting = |action: Action, tool: &ToolId| {
            action.about([tool]).by(format!("toolhone experiment start {}", shell::quoted(tool)))
        };
        let server_id = |name: &str| ToolId::new("server", name);
        match task {
            Task::MendStaleLogs { newest, days } => {
                let text = format!(
                    "Logs have stopped arriving: the newest event is from {newest}, {} ago. Check `scavenge.sources`.",
                    count(days, "day")
                );
                // The key changes weekly, so that cron repeats this one.
                Action::new(SetUp, format!("stale {newest} {}", (days - QUIET_DAYS) / 7), text)
            }
            Task::ImportTools => {
                let text = "Add your servers' tools to the catalog; this starts each server once. `toolhone import` takes any other.";
                Action::new(SetUp, "import", text).by("toolhone init --import")
            }
            Task::TraceMessages(requests) => {
                let text = format!(
                    "Log the user's messages: none of the {requests} requests has any words, so nothing shows which tool fitted. Most instrumentations need a setting for that."
                );
                Action::new(SetUp, "messages", text)
            }
            Task::NameLogs => {
                let text = "Give toolhone logs to learn from: name them to `run`, or have it find your clients' transcripts.";
                Action::new(SetUp, "logs", text).by("toolhone init")
            }
            Task::UseAClient { looked_in } => {
                let folders = series(looked_in, usize::MAX);
                let text = format!(
                    "There are no transcripts in {folders}. Use one of those clients for a while; or, if yours are elsewhere, set the variable that you set for the client, such as CLAUDE_CONFIG_DIR or CODEX_HOME."
                );
                Action::new(SetUp, "logs", text)
            }
            Task::ServeTrials(tools) => {
                let named = series(&tools, 3);
                let text = format!(
                    "No session has taken part in the trial of {named}. Each session needs the hook, or `load --session ID`, as it starts."
                );
                Action::new(Trial, "exposures", text).about(tools).by("toolhone doctor")
            }
            Task::ServeFuller(Regression { tool, level, before, after, .. }) => {
                let [before, after] = [before, after]
                    .map(|it| format!("{} of {}", percent(it.share().unwrap_or(0.0)), it.total));
                let text = format!(
                    "Serve {tool} at a fuller level, or edit its card: calls with invalid parameters rose from {before} to {after} at `{level}`."
                );
                Action::new(Delivery, format!("regression {tool} {level}"), text).about([tool])
            }
            Task::Approve { trial, path, why } => {
                let path = path.unwrap_or("its draft");
                let text = format!("Read {path} and approve it; it waits because {why}.");
                starting(Action::new(Trial, format!("approve {}", trial.id), text), &trial.tool)
            }
            Task::Ship(trial) => {
                let standing = match (trial.state, trial.purpose) {
                    (_, Purpose::Pin) => "is pinned",
                    (State::Kept, _) => "was kept",
                    _ => "replayed better",
                };
                let ending = when(trial.assignment.is_some(), " That ends its trial.");
                let text = format!(
                    "Put the text for {}, which {standing}, where the model reads it without toolhone.{ending}",
                    trial.tool
                );
                Action::new(Trial, format!("text {}", trial.tool), text)
                    .about([&trial.tool])
                    .through(Lever::Ship { trial: trial.id.clone() })
            }
            Task::Repair(ToolHealth { tool, failed, calls, top_errors, .. }) => {
                let commonest = top_errors.first().filter(|error| error.kind != ErrorKind::Other);
                let cause = commonest
                    .map_or(String::new(), |it| format!(", mostly {}", it.kind.in_words()));
                let calls = count(calls, "call");
                let text = format!(
                    "Repair {tool}: {failed} of its {calls} failed{cause}. Persuasion would not help."
                );
                Action::new(Failure, format!("repair {tool}"), text).about([tool])
            }
            Task::TrySuspect { tool, suspects } => {
                let others = when(
                    suspects > 1,
                    format!(", the first of {}", count(suspects, "suspected tool")),
                );
                let text = format!(
                    "If your agents have {tool}{others}, a trial would show whether they should use it more."
                );
                starting(Action::new(Trial, format!("suspected {tool}"), text), tool)
            }
            Task::WriteText(Declined { tool, reason, .. }) => {
                let text = format!("Write a text for {tool} yourself: {reason}.");
                Action::new(Trial, format!("write {tool}"), text).about([tool])
            }
            Task::AddKeywords(Undiscovered { tool, keywords, sessions, .. }) => {
                let words =
                    when(!keywords.is_empty(), format!(", such as [{}]", keywords.join(", ")));
                let sessions = count(sessions, "session");
                let text = format!(
                    "Give {tool} keywords in the manifest{words}: {sessions} called it without discovering it."
                );
                Action::new(Delivery, format!("keywords {tool}"), text).about([tool])
            }
            Task::NarrowTrigger(IdleTrigger { tool, trigger, fired, .. }) => {
                let times = count(fired, "time");
                let text = format!(
                    "Narrow or remove a trigger of {tool}: {trigger} fired {times} and never led to a call."
                );
                Action::new(Delivery, format!("trigger {tool} {trigger}"), text).about([tool])
            }
            Task::AddAlias { logged, server } => {
                let text = format!(
                    "The logs' server {logged} seems to be {server}. If so, add to toolhone.toml, under [aliases]: {logged:?} = {server:?}"
                );
                Action::new(SetUp, format!("alias {logged}"), text).about([server_id(server)])
            }
            Task::ImportServers(servers) => {
                let named = servers
                    .iter()
                    .map(|(name, calls)| format!("{name} ({})", count(calls, "call")));
                let named = series(&named.collect_vec(), 3);
                let text = format!(
                    "Import the servers whose tools are called but not in the catalog: {named}."
                );
                Action::new(SetUp, format!("import {}", servers.len()), text)
                    .about(servers.iter().map(|(name, _)| server_id(name)))
                    .by(format!(
                        "toolhone import --server {} -- COMMAND",
                        shell::quoted(servers[0].0)
                    ))
            }
            Task::SwitchOff { servers, sessions, tokens } => {
                let (named, sessions, tokens) =
                    (series(&servers, 3), count(sessions, "session"), count(tokens, "token"));
                let text = format!(
                    "Consider switching off {named}, unless newly added: no call in {sessions}, and {tokens} wherever loaded."
                );
                Action::new(Unused, format!("unused {}", servers.len()), text)
                    .about(servers.into_iter().map(server_id))
            }
        }
    }
}
