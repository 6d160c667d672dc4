//! The overview of a person's history in words, for every form of the report.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use toolhone_clients::Client;
use toolhone_core::Asker;
use toolhone_core::text::{self, count, thousands};
use toolhone_workspace::places::abbreviated;

use super::depth::{Depth, first};
use crate::overview::{Bill, Cause, Failure, Overview, Part, Prospect, Sample, Skipped, Unused};

pub const BILL: &str = "What a session pays before you type";
pub const UNUSED: &str = "Never used";
pub const SKIPPED: &str = "Asked for and skipped";
/// How many entries one line names.
const NAMED: usize = 3;

/// Whether the places in the logs are given. They name the person's folders.
#[derive(Clone, Copy, PartialEq)]
pub enum Places {
    Shown,
    Withheld,
}

fn place(sample: &Sample) -> String {
    format!("  {}:{}", abbreviated(Path::new(&sample.source)), sample.line)
}

/// The parts, the dearest first.
pub fn parts(parts: &BTreeMap<Part, u64>) -> Vec<(Part, u64)> {
    parts.clone().into_iter().sorted_by_key(|&(_, tokens)| Reverse(tokens)).collect()
}

fn of_client(bill: &Bill, named: usize) -> Vec<String> {
    let client = bill.client.title;
    if bill.parts.is_empty() {
        return vec![format!(
            "{client}: not known, because these logs do not record what was listed."
        )];
    }
    let parts = parts(&bill.parts).into_iter();
    let parts: Vec<String> =
        parts.map(|(part, tokens)| format!("{} {}", part.in_words(), thousands(tokens))).collect();
    let dearest = bill.dearest.iter().take(named);
    let dearest: Vec<String> =
        dearest.map(|cost| format!("{} ({})", cost.id, thousands(cost.tokens))).collect();
    let dearest = text::when(
        !dearest.is_empty(),
        format!("; the dearest are {}", text::series(&dearest, named)),
    );
    if bill.client == Client::Gemini {
        let rest = "Its logs do not record skills, sub-agents or definitions.";
        return vec![format!("{client}, median tokens: {}. {rest}", parts.join(", "))];
    }
    vec![
        format!("{client}, median tokens: {}.", parts.join(", ")),
        format!(
            "The newest session paid {} for these{dearest}.",
            thousands(bill.newest.values().sum::<u64>())
        ),
    ]
}

pub fn bill(overview: &Overview, depth: Depth) -> Vec<String> {
    let named = if depth == Depth::ALL { usize::MAX } else { NAMED };
    let mut lines: Vec<String> =
        overview.bill.iter().flat_map(|bill| of_client(bill, named)).collect();
    let results = overview.results.iter().take(named);
    let results: Vec<String> =
        results.map(|it| format!("{} ({})", it.tool, roughly(it.tokens))).collect();
    lines.extend((!results.is_empty()).then(|| {
        format!(
            "Results, over the whole history, cost the most tokens for {}.",
            text::series(&results, named)
        )
    }));
    lines
}

/// An estimate, to two figures.
fn roughly(number: u64) -> String {
    let unit = 10_u64.pow(number.max(10).ilog10() - 1);
    format!("about {}", thousands((number + unit / 2) / unit * unit))
}

/// "2 skills and 1 server".
pub fn kinds(unused: &[&Unused]) -> String {
    let kinds = [("skill/", "skill"), ("agent/", "sub-agent"), ("server/", "server")];
    let numbers = kinds
        .map(|(start, noun)| (unused.iter().filter(|it| it.id.starts_with(start)).count(), noun));
    let present = numbers.iter().filter(|(number, _)| *number > 0);
    text::series(
        &present.map(|(number, noun)| count(number, noun)).collect::<Vec<_>>(),
        kinds.len(),
    )
}

/// The most that one session paid for them. Different projects have different ones.
pub fn tokens(unused: &[&Unused]) -> u32 {
    let mut by_session: BTreeMap<_, u32> = BTreeMap::new();
    unused.iter().for_each(|it| *by_session.entry(it.last_offered).or_default() += it.tokens);
    by_session.into_values().max().unwrap_or(0)
}

pub fn unused(overview: &Overview, depth: Depth) -> Vec<String> {
    let (gone, present): (Vec<&Unused>, Vec<&Unused>) =
        overview.unused.iter().partition(|it| it.prospect == Prospect::Gone);
    let mut groups: BTreeMap<(String, bool), Vec<&Unused>> = BTreeMap::new();
    for &unused in &present {
        let is_lone_server = unused.plugin.is_none() && unused.id.starts_with("server/");
        let is_bundled =
            unused.client.bundles(&unused.id) && unused.prospect == Prospect::NotTheUsers;
        let group = match (&unused.plugin, is_lone_server) {
            (Some(plugin), _) => format!("plugin {plugin}"),
            _ if is_bundled => {
                format!("{}'s own", unused.client.title)
            }
            (None, true) => format!("server {}", unused.name),
            (None, false) => "in no plugin".into(),
        };
        groups.entry((group, is_lone_server && !is_bundled)).or_default().push(unused);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, unused)| Reverse(tokens(unused)));
    let cost = |unused: &[&Unused]| match tokens(unused) {
        0 => String::new(),
        tokens => format!(", {} a session", count(tokens, "token")),
    };
    let each = |unused: &&Unused| {
        format!(
            "  {}: on offer in {}, {}",
            unused.id,
            count(unused.offered_sessions, "session"),
            count(unused.tokens, "token")
        )
    };
    let is_whole = depth == Depth::ALL;
    let mut lines = Vec::from_iter(
        (!present.is_empty())
            .then(|| format!("Still on offer: {}{}.", kinds(&present), cost(&present))),
    );
    lines.extend(first(groups, depth, |((group, is_one_server), unused)| {
        let what = text::when(!is_one_server, format!(": {}", kinds(&unused)));
        let heading = format!("- {group}{what}{}", cost(&unused));
        [heading].into_iter().chain(unused.iter().filter(|_| is_whole).map(each)).collect()
    }));
    if is_whole && !gone.is_empty() {
        lines.push(format!("- no longer on offer: {}", kinds(&gone)));
        lines.extend(gone.iter().map(each));
    }
    lines
}

pub fn asker(skipped: &Skipped) -> String {
    match (skipped.asked_by, &skipped.asked_in) {
        (Asker::Command, Some(command)) => format!("/{command}"),
        (Asker::Command, None) => "a command".into(),
        (Asker::Hook, Some(hook)) => format!("the hook {hook}"),
        (Asker::Hook, None) => "a hook".into(),
        (Asker::Instructions, file) => file.as_deref().unwrap_or("an instructions file").into(),
        (Asker::User, _) => "you".into(),
    }
}

/// For what has not happened in the latest sessions.
fn lately(is_current: bool, last: Option<&Sample>) -> String {
    last.filter(|_| !is_current)
        .map_or(String::new(), |last| format!(" (last on {})", last.time.date_naive()))
}

pub fn skipped(overview: &Overview, depth: Depth, places: Places) -> Vec<String> {
    first(overview.skipped.iter().enumerate(), depth, |(index, skipped)| {
        let line = format!(
            "- {}: skipped {} of {}, asked by {}{}",
            skipped.id,
            skipped.skipped,
            count(skipped.asked, "time"),
            asker(skipped),
            lately(skipped.is_current, skipped.samples.first())
        );
        let shown = if depth == Depth::ALL { usize::MAX } else { usize::from(index == 0) };
        let samples = skipped.samples.iter().filter(|_| places == Places::Shown).take(shown);
        [line].into_iter().chain(samples.map(place)).collect()
    })
}

pub fn failures(overview: &Overview, depth: Depth, places: Places) -> Vec<String> {
    let mut all: Vec<&Failure> = overview.failures.iter().chain(&overview.broken_hooks).collect();
    all.sort_by_key(|failure| Reverse(failure.sessions));
    first(all, depth, |failure| {
        let what = match failure.cause {
            Cause::BrokenHook => "a hook".into(),
            Cause::HookRefusal => format!("{}, refused by a hook", failure.tool),
            _ => failure.tool.clone(),
        };
        let last = lately(failure.is_current, Some(&failure.sample));
        let line = format!(
            "- {what}, in {}{last}: {}",
            count(failure.sessions, "session"),
            failure.message
        );
        let has_place = depth == Depth::ALL && places == Places::Shown;
        [line].into_iter().chain(has_place.then(|| place(&failure.sample))).collect()
    })
}
