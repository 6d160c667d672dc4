//! What a person should do about their history, in their client's own terms.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::actions::{Action, ActionKind};
use super::overview::{asker, kinds, tokens};
use crate::clients::{Client, abbreviated};
use crate::model::Asker;
use crate::overview::{Cause, Failure, Overview, Prospect, Skipped, Unused};
use crate::text::{self, count, shell};

/// What a session is taken to start with where its log does not say, for ranking alone.
const USUAL_BILL: u64 = 8000;
/// A mistake in fewer sessions than this may be the model's alone. A missing skill never is.
const HABIT: usize = 3;

/// An action, with the share of the bill or of the sessions that it would save.
type Ranked = (f64, Action);

/// The most worthwhile first.
pub fn of(overview: &Overview) -> Vec<Action> {
    let mut ranked: Vec<Ranked> =
        Client::WITH_HOOKS.into_iter().flat_map(|client| pruning(overview, client)).collect();
    let share = |(sessions, action): (usize, Action)| {
        (sessions as f64 / overview.transcripts.max(1) as f64, action)
    };
    ranked.extend(skips(overview).into_iter().chain(mending(overview)).map(share));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, action)| action).collect()
}

fn settings_file(client: Client) -> String {
    abbreviated(&client.folder().join(if client == Client::Codex {
        "config.toml"
    } else {
        "settings.json"
    }))
}

fn instructions_file(client: Client) -> String {
    abbreviated(&client.folder().join(client.instructions_name()))
}

fn pruning(overview: &Overview, client: Client) -> Vec<Ranked> {
    let with = |prospect| {
        overview.unused.iter().filter(move |it| it.client == client && it.prospect == prospect)
    };
    let (servers, mut skills): (Vec<&Unused>, Vec<&Unused>) =
        with(Prospect::Removable).partition(|it| it.id.starts_with("server/"));
    // Codex has no switch for one sub-agent.
    skills.retain(|it| client != Client::Codex || it.id.starts_with("skill/"));
    let of_plugins: Vec<&Unused> = with(Prospect::RemovableWithPlugin).collect();
    let bill = overview
        .bill
        .iter()
        .find(|bill| bill.client == client)
        .map_or(0, |bill| bill.newest.values().sum());
    type Advise = fn(Client, &[&Unused], &str) -> Action;
    let groups: [(_, Advise); 3] =
        [(of_plugins, disable_plugins), (skills, hide_skills), (servers, disable_servers)];
    let ranked =
        groups.into_iter().filter(|(unused, _)| !unused.is_empty()).map(|(unused, advise)| {
            let saving = match tokens(&unused) {
                0 => String::new(),
                tokens => format!(", to save {} a session", count(tokens, "token")),
            };
            let action = advise(client, &unused, &saving).about(unused.iter().map(|it| &it.id));
            (f64::from(tokens(&unused)) / if bill == 0 { USUAL_BILL } else { bill } as f64, action)
        });
    ranked.collect()
}

fn disable_plugins(client: Client, unused: &[&Unused], saving: &str) -> Action {
    let plugins: Vec<&String> =
        unused.iter().flat_map(|it| &it.plugin).collect::<BTreeSet<_>>().into_iter().collect();
    let noun = if client == Client::Gemini { "extension" } else { "plugin" };
    let text = format!(
        "Disable {} whose {} you never used{saving}",
        count(plugins.len(), noun),
        kinds(unused)
    );
    let action = |text| {
        Action::new(ActionKind::Unused, format!("unused plugins {client} {}", plugins.len()), text)
    };
    let each = |command: &str| {
        plugins
            .iter()
            .map(|name| format!("{command} {}", shell::quoted(name)))
            .collect::<Vec<_>>()
            .join("; ")
    };
    match client {
        Client::ClaudeCode => action(format!("{text}.")).by(each("claude plugin disable")),
        Client::Gemini => action(format!("{text}.")).by(each("gemini extensions disable")),
        _ => {
            let names = text::series(&plugins, usize::MAX);
            action(format!(
                "{text}: in {}, set `enabled = false` for {names} under [plugins].",
                settings_file(client)
            ))
        }
    }
}

fn hide_skills(client: Client, unused: &[&Unused], saving: &str) -> Action {
    let named = |start: &'static str| {
        unused.iter().filter(move |it| it.id.starts_with(start)).map(|it| &it.name)
    };
    let each = |start, value: Value| {
        Value::Object(named(start).map(|name| (name.clone(), value.clone())).collect())
    };
    let (skills, agents) = match client {
        Client::ClaudeCode => (
            ("skillOverrides", each("skill/", json!("user-invocable-only"))),
            (
                "permissions",
                json!({"deny": named("agent/").map(|name| format!("Agent({name})")).collect::<Vec<_>>()}),
            ),
        ),
        _ => (
            ("skills", json!({"disabled": named("skill/").collect::<Vec<_>>()})),
            ("agents", json!({"overrides": each("agent/", json!({"enabled": false}))})),
        ),
    };
    let present = [("skill/", skills), ("agent/", agents)]
        .into_iter()
        .filter(|(start, _)| named(start).next().is_some());
    let settings: Map<String, Value> =
        present.map(|(_, (key, value))| (key.to_owned(), value)).collect();
    let addition = match client {
        Client::Codex => {
            let entry = |name: &String| {
                format!("[[skills.config]]\nname = {}\nenabled = false", Value::from(&**name))
            };
            named("skill/").map(entry).collect::<Vec<_>>().join("\n")
        }
        _ => Value::Object(settings).to_string(),
    };
    let stays = client == Client::ClaudeCode && named("skill/").next().is_some();
    let text = format!(
        "Hide from the model {} that you never used{saving}{}. Add this to {}:",
        kinds(unused),
        if stays { "; you can still type a hidden skill" } else { "" },
        settings_file(client)
    );
    Action::new(ActionKind::Unused, format!("unused skills {client}"), text).adding(addition)
}

fn disable_servers(client: Client, unused: &[&Unused], saving: &str) -> Action {
    let names: Vec<&String> = unused.iter().map(|it| &it.name).collect();
    let (text, listed) = (
        format!("Switch off {} that you never used{saving}", kinds(unused)),
        text::series(&names, usize::MAX),
    );
    let action = |text| {
        Action::new(ActionKind::Unused, format!("unused servers {client} {}", names.len()), text)
    };
    match client {
        Client::ClaudeCode => {
            action(format!("{text}. Type /mcp in Claude Code, and disable {listed}."))
        }
        Client::Gemini => action(format!("{text}. Add this to {}:", settings_file(client)))
            .adding(json!({"mcp": {"excluded": names}}).to_string()),
        _ => action(format!(
            "{text}: in {}, set `enabled = false` for {listed} under [mcp_servers].",
            settings_file(client)
        )),
    }
}

/// One action for each client and kind of asker, with the sessions at stake.
fn skips(overview: &Overview) -> Vec<(usize, Action)> {
    let mut groups: BTreeMap<(Client, Asker), Vec<&Skipped>> = BTreeMap::new();
    // A hook's refusals get their action as failures.
    for skipped in overview.skipped.iter().filter(|it| it.is_current && it.asked_by != Asker::Hook)
    {
        groups.entry((skipped.client, skipped.asked_by)).or_default().push(skipped);
    }
    let advise = |((client, by), all): ((Client, Asker), Vec<&Skipped>)| {
        let name =
            |skipped: &Skipped| skipped.id.strip_prefix("skill/").unwrap_or(&skipped.id).to_owned();
        let names = text::series(&all.iter().map(|it| name(it)).collect::<Vec<_>>(), 2);
        let (skips, asks) =
            all.iter().fold((0, 0), |sum, it| (sum.0 + it.skipped, sum.1 + it.asked));
        let typed = format!("{}{}", if client == Client::Codex { '$' } else { '/' }, name(all[0]));
        let (file, times) =
            (instructions_file(client), format!("{skips} of {}", count(asks, "time")));
        let action =
            |text| Action::new(ActionKind::Skipped, format!("skipped {client} {by}"), text);
        let action = match by {
            Asker::User if all.iter().all(|it| it.is_typeable) => action(format!(
                "Type the command, as in {typed}, which always loads the skill: asked for in words, {names} went unused {times}."
            )),
            Asker::User => action(format!(
                "The agent went without {names} in {times} that you asked. Add this to {file}:"
            ))
            .adding(format!(
                "Use {} wherever it fits the work, and always when I name it.",
                text::series(&all.iter().map(|it| name(it)).collect::<Vec<_>>(), usize::MAX)
            )),
            Asker::Instructions => action(format!(
                "Move the rule for {names} to the top of {}, or take it out: the agent went without it in {skips} of {} where it applied.",
                asker(all[0]),
                count(asks, "session")
            )),
            _ => {
                let sure = if all[0].is_typeable {
                    format!("Type the skill itself, as in {typed}, which always loads it; or add")
                } else {
                    "Add".into()
                };
                action(format!("Commands asked for {names}, and the agent skipped the step {times}. {sure} this to {file}:"))
                    .adding("When a command names a skill or a sub-agent to use, call it at that step; do not do its work yourself.")
            }
        };
        (all.iter().map(|it| it.sessions).sum(), action.about(all.iter().map(|it| &it.id)))
    };
    groups.into_iter().map(advise).collect()
}

fn mending(overview: &Overview) -> Vec<(usize, Action)> {
    let current = overview.failures.iter().chain(&overview.broken_hooks).filter(|it| it.is_current);
    let mut keys = BTreeSet::new();
    let actions = current.filter_map(|failure| Some((failure.sessions, mend(failure)?)));
    actions.filter(|(_, action)| keys.insert(action.key.clone())).collect()
}

fn mend(failure: &Failure) -> Option<Action> {
    let Failure { tool, message, client, cause, .. } = failure;
    let (sessions, file) = (count(failure.sessions, "session"), instructions_file(*client));
    let subject = failure.subject.as_deref().unwrap_or_default();
    let text = match cause {
        Cause::MissingTool if let Some(listed) = &failure.listed_as => format!(
            "Write {listed} with its prefix wherever {subject} is named: the agent called it without, and failed, in {sessions}."
        ),
        Cause::MissingTool => format!(
            "Install {subject}, or correct whatever names it: the agent called it in {sessions}, and {} has none.",
            client.title()
        ),
        _ if failure.sessions < HABIT => return None,
        Cause::MissingProgram => format!(
            "Install `{subject}`, mend any alias or script that calls it, or say in {file} what to run instead: it was not found in {sessions}."
        ),
        Cause::BrokenWrapper => format!(
            "Mend `{subject}`, a shell function or script that cannot run what it calls. It failed in {sessions}: \"{message}\""
        ),
        Cause::WrongUsage => format!(
            "Give the right command in {file}, or mend its alias or wrapper if it has one. This error came in {sessions}: \"{message}\""
        ),
        Cause::HookRefusal if message.starts_with("Hook PreToolUse") => format!(
            "Have the hook on {tool}, which /hooks lists, say why it refuses. It gave no reason in {sessions}."
        ),
        Cause::HookRefusal => format!(
            "Write a hook's rule into {file}, so that the agent need not learn it by being refused. It turned {tool} away in {sessions}: \"{message}\""
        ),
        Cause::BrokenHook if subject.is_empty() => format!(
            "Mend or remove a {tool} hook, which /hooks lists. It failed in {sessions}: \"{message}\""
        ),
        Cause::BrokenHook => format!(
            "Mend or remove the hook that runs `{subject}`, which /hooks lists. It failed in {sessions}: \"{message}\""
        ),
        Cause::Other => return None,
    };
    // A nameless hook that refuses in several ways opens each time with the same word.
    let which =
        if subject.is_empty() { message.split(' ').next().unwrap_or_default() } else { subject };
    let action = Action::new(ActionKind::Failure, format!("{cause} {which}"), text);
    Some(action.about([if *cause == Cause::MissingTool { subject } else { tool }]))
}
