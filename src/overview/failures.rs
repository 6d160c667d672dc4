//! What keeps failing: calls and hooks, grouped by what their errors say.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_clients::Client;
use toolhone_core::teacher::Invented;
use toolhone_core::text::first_group;
use toolhone_core::{kind_of_target, pattern};

use super::material::{Material, Sample};
use super::sessions::{How, Mishap, Problem, says_missing};

/// Messages that begin with this many equal words are one. The rest often quotes the call.
const TELLING_WORDS: usize = 5;
const MOST_GROUPS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// A skill or a sub-agent that the client does not have.
    MissingTool,
    /// The model called a name that no tool on offer had.
    InventedTool,
    MissingProgram,
    /// A shell function or a script cannot run what it calls.
    BrokenWrapper,
    /// A program refuses the arguments that it keeps being given.
    WrongUsage,
    HookRefusal,
    BrokenHook,
    /// Nothing in the set-up is known to be at fault, as when a test fails.
    Other,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// For a broken hook, its event.
    pub tool: String,
    pub message: String,
    pub sessions: usize,
    pub cause: Cause,
    /// The id of what is missing, or the name of the program or the hook.
    pub subject: Option<String>,
    /// For what is missing, the id that the client has it under, with a prefix.
    pub listed_as: Option<String>,
    /// The latest one.
    pub sample: Sample,
    /// None for a team's own agent.
    pub client: Option<Client>,
    /// It happened in one of the latest sessions, and what was missing has not turned up since.
    pub is_current: bool,
}

/// The calls, and the hooks, that failed alike in two sessions or more; the commonest first.
pub fn failures(material: &Material<'_>) -> (Vec<Failure>, Vec<Failure>) {
    let texts = &material.sessions.texts;
    let mut groups: BTreeMap<_, Vec<(usize, &Problem)>> = BTreeMap::new();
    for (index, session) in material.sessions.all.iter().enumerate() {
        for problem in &session.problems {
            let (tool, message) = (texts.get(problem.tool), texts.get(problem.message));
            let (cause, subject) = cause(problem, tool, message, texts.get(problem.subject));
            let opening: Vec<&str> = message.split(' ').take(TELLING_WORDS).collect();
            let key = match cause {
                // One hook may run on many events, and shells word a missing program in many ways.
                Cause::BrokenHook => ("", opening),
                Cause::MissingProgram => (tool, Vec::new()),
                _ => (tool, opening),
            };
            groups.entry((cause, subject, key)).or_default().push((index, problem));
        }
    }
    let groups = groups
        .into_iter()
        .filter_map(|((cause, subject, _), problems)| group(material, cause, subject, &problems));
    let mut all: Vec<Failure> = groups.collect();
    all.sort_by_key(|failure| Reverse(failure.sessions));
    all.truncate(MOST_GROUPS);
    all.into_iter().partition(|failure| failure.cause != Cause::BrokenHook)
}

/// Even one is a failure worth telling, since no call shows it.
pub fn of_inventions(invented: &[Invented]) -> impl Iterator<Item = Failure> {
    invented.iter().take(MOST_GROUPS).map(|it| Failure {
        tool: it.name.to_string(),
        message: "the model called it, and had no such tool".into(),
        sessions: it.sessions,
        cause: Cause::InventedTool,
        subject: None,
        listed_as: None,
        sample: Sample { time: it.time, source: it.source.clone(), line: it.line },
        client: None,
        is_current: true,
    })
}

fn cause(problem: &Problem, tool: &str, message: &str, subject: &str) -> (Cause, Option<String>) {
    let name_in =
        |pattern: &regex::Regex| first_group(&pattern.captures(message)?).map(str::to_owned);
    // A shell names the function or the script in which it failed.
    let wrapper = name_in(pattern!(
        r"^(?:\(eval\):)?([A-Za-z_][A-Za-z0-9_-]*):N: command not found: ",
        r"|^([^ :]+): (?:[^ ]+: )?bad interpreter"
    ));
    let program = name_in(pattern!(
        r"command not found: ([^ ]+)$|([^ :]+): command not found$",
        r"|^['‘]?([A-Za-z0-9_-]+(?:\.(?:sh|py|m?js))?)['’]?: (?:not found|No such file or directory)$"
    ));
    let named = Some(subject.to_owned()).filter(|name| !name.is_empty());
    let misuse = pattern!(
        r"(?i)\b(?:unknown|invalid|unrecognized|illegal|unexpected) (?:option|flag|argument|command|subcommand)",
        r"|\binvalid value .* for .--|^[a-z-]+: .*does not support"
    );
    let is_a_tests = pattern!(r"Assert|^E |^FAIL").is_match(message);
    match (problem.mishap, kind_of_target(tool)) {
        (Mishap::Refusal, _) => (Cause::HookRefusal, named),
        (Mishap::BrokenHook, _) => (Cause::BrokenHook, wrapper.or(program).or(named)),
        (_, Some(kind)) if says_missing(message) => {
            (Cause::MissingTool, Some(format!("{kind}/{subject}")))
        }
        (Mishap::FailedElsewhere, _) => (Cause::Other, None),
        _ if tool.contains('/') || is_a_tests => (Cause::Other, None),
        _ if wrapper.is_some() => (Cause::BrokenWrapper, wrapper),
        _ if program.is_some() => (Cause::MissingProgram, program),
        _ if misuse.is_match(message) => (Cause::WrongUsage, None),
        _ => (Cause::Other, None),
    }
}

fn group(
    material: &Material<'_>,
    cause: Cause,
    subject: Option<String>,
    problems: &[(usize, &Problem)],
) -> Option<Failure> {
    let Material { sessions, offers, setups, .. } = material;
    let count = problems.iter().map(|&(index, _)| index).collect::<BTreeSet<_>>().len();
    let &(index, last) = problems
        .iter()
        .max_by_key(|(index, problem)| (*index, problem.place))
        .filter(|_| count >= 2)?;
    let words: Vec<&str> = sessions.texts.get(last.message).split(' ').collect();
    let shared = problems.iter().map(|(_, other)| {
        sessions
            .texts
            .get(other.message)
            .split(' ')
            .zip(&words)
            .take_while(|(a, b)| a == *b)
            .count()
    });
    let message = match shared.min()? {
        shared if (TELLING_WORDS..words.len()).contains(&shared) => {
            format!("{} …", words[..shared].join(" "))
        }
        _ => words.join(" "),
    };
    let has_turned_up =
        subject.as_ref().filter(|_| cause == Cause::MissingTool).is_some_and(|id| {
            let was_called = |later: usize| {
                sessions.all[later]
                    .deeds
                    .iter()
                    .any(|it| it.how == How::Called && sessions.texts.get(it.id) == id)
            };
            let setup = setups.of(&sessions.all[index]);
            (index + 1..offers.len()).any(|later| offers[later].has(id) || was_called(later))
                || setup
                    .is_some_and(|setup| setup.offered.iter().any(|standing| *standing.id == **id))
        });
    let listed_as = subject.as_ref().filter(|_| cause == Cause::MissingTool).and_then(|id| {
        let (kind, name) = id.split_once('/')?;
        let is_it =
            |listed: &&str| listed.starts_with(kind) && listed.ends_with(&format!(":{name}"));
        offers[index].tokens.keys().map(|id| &**id).find(is_it).map(str::to_owned)
    });
    Some(Failure {
        listed_as,
        tool: sessions.texts.get(last.tool).into(),
        message,
        sessions: count,
        cause,
        subject,
        sample: material.sample(last.place),
        client: Some(sessions.all[index].client),
        is_current: material.is_latest(index) && !has_turned_up,
    })
}
