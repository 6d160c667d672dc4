//! What the logs and the catalog add to a draft: who asks for the tool, what stands in for it, and
//! what it could be taken for.

use itertools::Itertools;
use serde::Serialize;
use toolhone_base::ToolId;

use super::jobs::{self, Job};
use super::original::Original;
use crate::Asker;
use crate::cards::{Phrase, Role};
use crate::stats::{self, ONE_SIDED};
use crate::teacher::{Finding, Study};
use crate::text;
use crate::tool::Tool;

/// Once is chance.
const RECURS: u64 = 2;
/// The share of their subjects from which two tools could be taken for each other.
const ALIKE: f64 = 0.3;
/// Bytes of what a neighbour does.
const LONGEST_AIM: usize = 100;

#[derive(Clone, Default, Serialize)]
pub struct Grounds {
    /// What is used instead, if it does the same job.
    pub alternative: String,
    /// Requests succeeded more often with it than without, beyond chance.
    pub does_better: bool,
    pub is_missed: bool,
    /// It was skipped where something had asked for it by name.
    pub is_asked_for: bool,
    pub asked_by: String,
    /// The command that `asked_by` names.
    #[serde(skip)]
    pub command: Option<ToolId>,
    /// Tools whose requests it is most easily taken to fit.
    pub rival_list: Vec<String>,
    pub neighbour: Option<Neighbour>,
}

/// A tool of the same server that does the like on the same things.
#[derive(Clone, Serialize)]
pub struct Neighbour {
    pub name: String,
    /// As it reads after "to".
    pub does: String,
}

impl Grounds {
    /// `phrases` are those of each catalog tool.
    pub fn of(
        index: usize,
        original: &Original,
        rivals: Vec<usize>,
        phrases: &[Vec<Phrase>],
        study: &Study<'_>,
    ) -> Grounds {
        let (tools, tool) = (&study.catalog.tools, &study.catalog.tools[index]);
        let finding = study.teaching.finding(&tool.id);
        let lead = |index: usize| {
            phrases[index].iter().find(|it| it.role == Role::Lead).map_or(&[][..], |it| &it.forms)
        };
        let job = |index: usize| {
            Job::of(&tools[index].name, lead(index).last().map_or("", String::as_str))
        };
        let own = job(index);
        let may_name = |other: &Tool| tool.is_learnt || !other.is_learnt;
        let is_asked_for = finding.is_some_and(Finding::rests_on_asks);

        // What was done after a skip is the work itself, and no rival.
        let used = finding.iter().flat_map(|it| &it.alternatives).collect_vec();
        let alternative =
            used.iter().filter(|it| it.count >= RECURS && !is_asked_for).find_map(|usual| {
                let (name, its) = match study.catalog.position(&usual.tool) {
                    _ if usual.shell => return Some(format!("`{}` in the shell", usual.tool)),
                    Some(other) => {
                        (Some(&*tools[other].name).filter(|_| may_name(&tools[other]))?, job(other))
                    }
                    None => (&*usual.tool, Job::of("", jobs::well_known(&usual.tool)?)),
                };
                own.can_be_done_by(&its).then(|| format!("`{name}`"))
            });

        let is_other = |&other: &usize| {
            other != index
                && may_name(&tools[other])
                && !used.iter().any(|it| it.tool == tools[other].id)
        };
        let siblings = tools.iter().positions(|it| {
            it.server == tool.server
                && !it.is_deprecated()
                && !it.is_internal()
                && !it.is_explicit_only()
        });
        // What every tool of a server works on makes no two of them alike.
        let prefix =
            text::words(&tool.name).into_iter().next().filter(|it| jobs::verb(it).is_none());
        let brand = format!("{} {}", tool.server, prefix.unwrap_or_default());
        let own = own.apart_from(&brand);
        let neighbours =
            siblings.filter(is_other).filter(|_| original.limits.is_empty()).filter_map(|other| {
                let (its, does) = (job(other).apart_from(&brand), aim(lead(other).last()?)?);
                let is_alike = own.can_be_done_by(&its) && own.likeness(&its) >= ALIKE;
                // One that does this tool's job among others is no limit to it.
                let (its_words, name) = (text::terms(&does), text::terms(&tool.name));
                let covers = name.len() > 1 && name.iter().all(|word| its_words.contains(word));
                (is_alike
                    && !covers
                    && lead(index)
                        .last()
                        .and_then(|it| aim(it))
                        .is_none_or(|own| !own.starts_with(&does)))
                .then(|| (own.likeness(&its), Neighbour { name: tools[other].name.clone(), does }))
            });
        let (asked_by, command) = asker(index, study).filter(|_| is_asked_for).unwrap_or_default();
        Grounds {
            alternative: alternative.unwrap_or_default(),
            does_better: finding.is_some_and(|it| {
                it.success_when_used.wilson(1.0).0 > it.success_when_missed.wilson(ONE_SIDED).1
            }),
            is_missed: finding.is_some_and(|it| it.missed > 0),
            is_asked_for,
            asked_by,
            command,
            rival_list: rivals
                .into_iter()
                .filter(is_other)
                .take(2)
                .map(|it| format!("`{}`", tools[it].name))
                .collect(),
            neighbour: neighbours.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| it),
        }
    }
}

/// "Lists the tags" as "list the tags", if it opens with a single verb.
fn aim(lead: &str) -> Option<String> {
    let (first, rest) = lead.split_once(' ')?;
    let (verb, _) = jobs::verb(first)?;
    let has_second_verb = verb != first.to_lowercase()
        && (rest.contains(" and ") || rest.starts_with("and ") || rest.starts_with("or "));
    (lead.len() <= LONGEST_AIM && !has_second_verb && super::facts::is_clean(lead))
        .then(|| format!("{verb} {rest}"))
}

/// What asked for the tool in most of its skips. A command is named only if the catalog has it, and
/// a private one only in a private draft.
fn asker(
    index: usize,
    Study { history, catalog, .. }: &Study<'_>,
) -> Option<(String, Option<ToolId>)> {
    let skips = history
        .asks
        .values()
        .flatten()
        .filter(|(tool, ask)| *tool as usize == index && ask.was_skipped);
    let ((by, from), _) = *stats::commonest(skips.map(|(_, ask)| (ask.by, &*ask.from))).first()?;
    let command = catalog.get(&format!("skill/{from}")).filter(|it| {
        by == Asker::Command
            && (catalog.tools[index].is_learnt || !it.is_learnt)
            && text::redact_name(from) == from
    });
    let words = match by {
        Asker::Command => command
            .map_or("a command or a skill".into(), |it| format!("the `/{}` command", it.name)),
        Asker::Hook => "a hook's message".into(),
        Asker::User => "the user".into(),
        Asker::Instructions => "a rule of the project".into(),
    };
    Some((words, command.map(|it| it.id.clone())))
}
