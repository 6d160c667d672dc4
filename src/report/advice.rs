//! What a person should do about their history, in their client's own terms.

use std::collections::BTreeMap;

use itertools::Itertools;
use toolhone_clients::{Client, Remedy, Switchable, Unwanted};
use toolhone_core::Asker;
use toolhone_core::hints::Summary;
use toolhone_core::text::{self, count, shell};
use toolhone_workspace::places::abbreviated;

use super::action::{Action, ActionKind};
use super::overview::{asker, kinds, tokens};
use crate::apply::{Lever, typed};
use crate::overview::{Cause, Failure, FollowUp, Overview, Prospect, Skipped, Unused};

/// What a session is taken to start with where its log does not say, for ranking alone.
const USUAL_BILL: u64 = 8000;
/// A mistake in fewer sessions than this may be the model's alone. A missing skill never is.
const HABIT: usize = 3;

/// An action, with the share of the bill or of the sessions that it would save.
type Ranked = (f64, Action);

/// The most worthwhile first. `unhooked` are hints that no hook has asked for.
pub fn of(overview: &Overview, unhooked: Option<&Summary>) -> Vec<Action> {
    let mut ranked: Vec<Ranked> =
        Client::agents().flat_map(|client| pruning(overview, client)).collect();
    let share = |(sessions, action): (usize, Action)| {
        (sessions as f64 / overview.transcripts.max(1) as f64, action)
    };
    ranked.extend(skips(overview).into_iter().chain(mending(overview)).map(share));
    ranked.extend(unhooked.and_then(|hints| hooking(overview, hints)).map(share));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, action)| action).collect()
}

fn instructions_file(client: Client) -> String {
    abbreviated(&client.users_instructions())
}

fn hooking(overview: &Overview, hints: &Summary) -> Option<(usize, Action)> {
    let is_hinted = |skipped: &&Skipped| {
        hints.tools.iter().any(|it| it.tool == skipped.id && it.dropped.is_none())
    };
    let skipped = overview
        .skipped
        .iter()
        .filter(|it| it.is_current && matches!(it.asked_by, Asker::Command | Asker::User))
        .filter(is_hinted)
        .collect_vec();
    let names = text::series(&skipped.iter().map(|it| it.id.name()).collect_vec(), 2);
    let text = format!(
        "Have the agent reminded of {names} in the very prompt that asks. Half of the sessions get the hint, so the report can say whether it works."
    );
    let action = Action::new(ActionKind::SetUp, "hook", text)
        .about(skipped.iter().map(|it| &it.id))
        .by("toolhone install hook");
    (!skipped.is_empty()).then(|| (skipped.iter().map(|it| it.sessions).sum(), action))
}

/// For something that was switched off, and has been asked for since.
pub fn undoing(FollowUp { key, time, asked_for, .. }: &FollowUp) -> Option<Action> {
    let named = text::series(asked_for, 3);
    let text = format!(
        "Something asked for {named}, which you switched off on {}. If you want that change taken back:",
        time.date_naive()
    );
    let action = Action::new(ActionKind::Unused, format!("undo {key} {}", asked_for.len()), text)
        .about(asked_for);
    (!asked_for.is_empty())
        .then(|| action.by(format!("toolhone apply --undo {}", shell::quoted(&typed(key)))))
}

fn pruning(overview: &Overview, client: Client) -> Vec<Ranked> {
    let with = |prospect| {
        overview.unused.iter().filter(move |it| it.client == client && it.prospect == prospect)
    };
    let (servers, mut listed): (Vec<&Unused>, Vec<&Unused>) =
        with(Prospect::Removable).partition(|it| it.id.starts_with("server/"));
    let of_plugins = with(Prospect::RemovableWithPlugin).collect_vec();
    let plugins =
        of_plugins.iter().flat_map(|it| it.plugin.as_deref()).sorted().dedup().collect_vec();
    let named = |kind| {
        with(Prospect::Removable)
            .filter(move |it| it.id.server() == Some(kind))
            .map(|it| &*it.name)
            .collect_vec()
    };
    let (skills, mut agents, names) = (named("skill"), named("agent"), named("server"));
    // Not every client has a switch for one sub-agent.
    if (client.remedy)(Unwanted::Skills { skills: &skills, agents: &agents }).is_none() {
        agents.clear();
        listed.retain(|it| it.id.starts_with("skill/"));
    }
    let bill =
        overview.bill.iter().find(|bill| bill.client == client).map(|it| it.newest.values().sum());
    let bill = bill.filter(|&tokens| tokens > 0).unwrap_or(USUAL_BILL) as f64;
    let groups = [
        (of_plugins, Unwanted::Plugins, &plugins),
        (listed, Unwanted::Skills { skills: &skills, agents: &agents }, &skills),
        (servers, Unwanted::Servers(&names), &names),
    ];
    let ranked = groups.into_iter().filter(|(unused, ..)| !unused.is_empty()).filter_map(
        |(unused, unwanted, names)| {
            let action =
                switch_off(client, &unused, unwanted, names)?.about(unused.iter().map(|it| &it.id));
            Some((f64::from(tokens(&unused)) / bill, action))
        },
    );
    ranked.collect()
}

fn switch_off(
    client: Client,
    unused: &[&Unused],
    unwanted: Unwanted<'_>,
    names: &[&str],
) -> Option<Action> {
    let (kinds, tokens, number) = (kinds(unused), tokens(unused), names.len());
    let saving = text::when(tokens > 0, format!(", to save {} a session", count(tokens, "token")));
    let (key, text) = match unwanted {
        Unwanted::Plugins => {
            let plugins = count(number, client.plugin_noun);
            (
                format!("plugins {client} {number}"),
                format!("Disable {plugins} whose {kinds} you never used{saving}"),
            )
        }
        Unwanted::Servers(_) => (
            format!("servers {client} {number}"),
            format!("Switch off {kinds} that you never used{saving}"),
        ),
        Unwanted::Skills { .. } => {
            let stays = text::when(
                client.skills.stays_typeable && number > 0,
                "; you can still type a hidden skill",
            );
            (
                format!("skills {client}"),
                format!("Hide from the model {kinds} that you never used{saving}{stays}"),
            )
        }
    };
    let action = |how: String| {
        Action::new(ActionKind::Unused, format!("unused {key}"), format!("{text}{how}"))
    };
    let listed = text::series(names, usize::MAX);
    let file = abbreviated(&client.folder().join(client.settings));
    let entry = |it: &&Unused| Some((it.id.server()?.parse().ok()?, it.name.clone()));
    let entries = match unwanted {
        Unwanted::Plugins => names.iter().map(|&name| (Switchable::Plugin, name.into())).collect(),
        _ => unused.iter().filter_map(entry).collect(),
    };
    let action = match (client.remedy)(unwanted)? {
        Remedy::Run(command) => action(".".into())
            .by(names.iter().map(|name| format!("{command} {}", shell::quoted(name))).join("; ")),
        Remedy::Add(addition) => action(format!(". Add this to {file}:")).adding(addition),
        Remedy::Disable(table) => {
            action(format!(": in {file}, set `enabled = false` for {listed} under [{table}]."))
        }
        Remedy::Set { setting } => {
            action(format!(": set `{setting}` for {listed}, where {} finds each.", client.title))
        }
        Remedy::Menu(menu) => {
            action(format!(". Type {menu} in {}, and disable {listed}.", client.title))
        }
    };
    Some(
        Action { brief: Some(format!("{text}.")), ..action }
            .through(Lever::SwitchOff { client, entries }),
    )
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
        let for_the_model = |Skipped { id, .. }: &&Skipped| match id.server().unwrap_or_default() {
            "skill" => format!("the skill `{}`", id.name()),
            "agent" => format!("the sub-agent `{}`", id.name()),
            "server" => format!("the MCP server `{}`", id.name()),
            server => format!(
                "`{}`",
                (client.servers.tool_name)(server, id.name()).unwrap_or(id.name().into())
            ),
        };
        let each = all.iter().map(|it| name(it)).collect_vec();
        let (names, all_names) =
            (text::series(&each, 2), all.iter().map(for_the_model).join(" or "));
        let (skips, asks) =
            all.iter().fold((0, 0), |sum, it| (sum.0 + it.skipped, sum.1 + it.asked));
        let typed = format!("{}{}", client.skills.mark, name(all[0]));
        let file = instructions_file(client);
        let times = format!("{skips} of {}", count(asks, "time"));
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
                "Whenever I ask for {all_names}, use it, and do not do its work another way."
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
        let action = match action.addition.clone() {
            Some(line) => action.through(Lever::Instruct { client, line }),
            None => action,
        };
        (all.iter().map(|it| it.sessions).sum(), action.about(all.iter().map(|it| &it.id)))
    };
    groups.into_iter().map(advise).collect()
}

fn mending(overview: &Overview) -> Vec<(usize, Action)> {
    let current = overview.failures.iter().chain(&overview.broken_hooks).filter(|it| it.is_current);
    let actions = current.filter_map(|failure| Some((failure.sessions, mend(failure)?)));
    actions.unique_by(|(_, action)| action.key.clone()).collect()
}

fn mend(failure: &Failure) -> Option<Action> {
    let Failure { tool, message, client, cause, .. } = failure;
    let sessions = count(failure.sessions, "session");
    let Some(client) = client else {
        let text = format!(
            "Give the agent a tool `{tool}`, or say in its instructions what to do without one: the model called that name in {sessions}."
        );
        let action = Action::new(ActionKind::Failure, format!("{cause} {tool}"), text);
        return (failure.sessions >= HABIT).then(|| action.about([tool.as_str()]));
    };
    let file = instructions_file(*client);
    let subject = failure.subject.as_deref().unwrap_or_default();
    let text = match cause {
        Cause::MissingTool if let Some(listed) = &failure.listed_as => format!(
            "Write {listed} with its prefix wherever {subject} is named: the agent called it without, and failed, in {sessions}."
        ),
        Cause::MissingTool => format!(
            "Install {subject}, or correct whatever names it: the agent called it in {sessions}, and {} has none.",
            client.title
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
        Cause::InventedTool | Cause::Other => return None,
    };
    // A nameless hook that refuses in several ways opens each time with the same word.
    let which =
        if subject.is_empty() { message.split(' ').next().unwrap_or_default() } else { subject };
    let action = Action::new(ActionKind::Failure, format!("{cause} {which}"), text);
    Some(action.about([if *cause == Cause::MissingTool { subject } else { tool }]))
}
