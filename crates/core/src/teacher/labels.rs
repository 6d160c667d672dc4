//! For each request, which tools fitted it and whether they were used.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::{Decision, Outcome, ToolId};

use super::episode::Episode;
use super::history::{History, Step, TextId, ToolIndex};
use super::judging::Rankings;
use super::offers::{Availability, Offers};
use super::substitutes::{Job, Substitutes};
use crate::event::LogKind;
use crate::judge::Ranking;
use crate::{pattern, text};

/// A tool with this share of the best tool's score may have been a second try at the same job.
const SAME_JOB: f32 = 0.5;
/// Advice on tools stands in this many opening bytes; later words are mostly pasted.
const OPENING: usize = 300;

/// Why a tool is thought to have fitted a request, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Evidence {
    /// A person corrected the label.
    Person,
    Logged,
    /// A command, a hook, a rule or the user asked for it by name.
    Asked,
    /// The user named the tool in a correction.
    Correction,
    /// A shell command did its job.
    Shell,
    /// It worked after another tool had failed.
    Recovery,
    Judge,
}

/// What people have told the Teacher.
#[derive(Default, Serialize, Deserialize)]
pub struct Corrections {
    /// Tool ids, with the reason.
    pub dismissed: BTreeMap<ToolId, String>,
    /// The right tool for a request, or none, by the request's id in hex.
    pub labels: BTreeMap<String, Option<ToolId>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Instead<'a> {
    Tool(ToolIndex),
    Command(&'a str),
    Nothing,
}

/// One opportunity for one tool.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub episode: usize,
    /// Those of its request, which a tool's labels would each have to fetch from afar.
    pub time: i64,
    pub session: u32,
    pub tool: ToolIndex,
    pub evidence: Evidence,
    /// None if the tool was used.
    pub instead: Option<Instead<'a>>,
    pub on_offer: bool,
    /// A judged miss in a request that succeeded all the same.
    pub is_served: bool,
    /// A judged miss in a transcript. It counts only where something else backs it.
    pub is_guess: bool,
    pub succeeded: Option<bool>,
}

pub struct Labeller<'a> {
    history: &'a History,
    rankings: &'a Rankings,
    offers: Offers<'a>,
    jobs: HashMap<TextId, Vec<Job>>,
    /// Tools whose misses the shell shows in full, so that their uses must count in full too.
    with_substitutes: HashSet<ToolIndex>,
    by_person: HashMap<u64, Option<ToolIndex>>,
    by_name: HashMap<String, Option<ToolIndex>>,
    /// Tools that are asked for by name. Each use counts against their skips.
    with_asks: HashSet<ToolIndex>,
    complaints: HashSet<u64>,
}

impl<'a> Labeller<'a> {
    pub fn new(
        history: &'a History,
        rankings: &'a Rankings,
        mut substitutes: Substitutes<'_>,
        offers: Offers<'a>,
        corrections: &Corrections,
    ) -> Self {
        let mut jobs: HashMap<TextId, Vec<Job>> = HashMap::default();
        for step in history.steps.iter().filter(|step| step.command != 0) {
            jobs.entry(step.command)
                .or_insert_with(|| substitutes.jobs(history.texts.get(step.command)));
        }
        let with_substitutes = jobs.values().flatten().flat_map(Job::tools).collect();
        let mut by_name = HashMap::default();
        for (tool, known) in (0..).zip(&history.tools) {
            let bare = known.id.rsplit('/').next().unwrap_or_default();
            let in_client = format!("mcp__{}", known.id.replacen('/', "__", 1));
            for name in HashSet::from_iter([&*known.id, bare, &in_client]) {
                let only = by_name.entry(name.to_lowercase());
                only.and_modify(|only| *only = None).or_insert(Some(tool));
            }
        }
        let position =
            |id| history.tools.iter().position(|tool| tool.id == id).map(|at| at as ToolIndex);
        let by_person = corrections.labels.iter().filter_map(|(request, tool)| {
            Some((u64::from_str_radix(request, 16).ok()?, tool.clone().and_then(position)))
        });
        let asks = || history.asks.values().flatten();
        Labeller {
            history,
            rankings,
            offers,
            jobs,
            with_substitutes,
            by_person: by_person.collect(),
            by_name,
            with_asks: asks().map(|&(tool, _)| tool).collect(),
            complaints: asks().filter_map(|(_, ask)| ask.complaint).collect(),
        }
    }

    pub fn label_all(&self, episodes: &[Episode<'_>]) -> Vec<Label<'_>> {
        let numbered = episodes.par_iter().enumerate();
        numbered.flat_map_iter(|(index, episode)| self.label(index, episode)).collect()
    }

    /// Each tool gets at most one label, from the strongest evidence.
    fn label(&self, index: usize, episode: &Episode<'_>) -> Vec<Label<'_>> {
        let mut labels: Vec<Label<'_>> = Vec::new();
        let mut add = |tool: ToolIndex, evidence, instead: Option<_>| {
            let is_asked_for =
                || self.history.asks_in(episode.request).iter().any(|ask| ask.0 == tool);
            let availability = match (evidence, instead) {
                _ if is_asked_for() => Availability::Shown,
                (Evidence::Person | Evidence::Logged | Evidence::Recovery, _) | (_, None) => {
                    Availability::Shown
                }
                _ => self.offers.of(tool, episode.request),
            };
            // A guess about a tool that may not have been there counts only where a request failed.
            let is_void = availability == Availability::Absent
                || (evidence, availability) == (Evidence::Judge, Availability::Unproven)
                    && (episode.succeeded != Some(false) || self.lists_tools(episode));
            let is_against =
                |step: &Step| step.tool == tool && step.decision.is_some_and(|it| !it.is_fit());
            let is_ruled_out = evidence != Evidence::Person && episode.steps.iter().any(is_against);
            if (is_void || is_ruled_out) && evidence != Evidence::Logged
                || labels.iter().any(|label| label.tool == tool)
            {
                return;
            }
            let is_judged_miss = evidence == Evidence::Judge && instead.is_some();
            let is_guess = is_judged_miss && !episode.request.is_from_own_agent();
            // A transcript that breaks off shows no failure.
            let is_served = is_judged_miss && episode.succeeded.unwrap_or(is_guess);
            labels.push(Label {
                episode: index,
                time: episode.request.time,
                session: episode.request.session,
                tool,
                evidence,
                instead,
                on_offer: availability == Availability::Shown,
                is_served,
                is_guess,
                succeeded: episode.succeeded,
            });
        };
        let unless_called = |tool| (!episode.called(tool)).then(|| self.first_choice(episode));
        if let Some(&chosen) = self.by_person.get(&episode.request.id) {
            chosen.into_iter().for_each(|tool| add(tool, Evidence::Person, unless_called(tool)));
            return labels;
        }
        for step in episode.steps.iter().filter(|it| it.decision.is_some_and(Decision::is_fit)) {
            let instead =
                step.alternative.map(Instead::Tool).filter(|_| !episode.called(step.tool));
            add(step.tool, Evidence::Logged, instead.or_else(|| unless_called(step.tool)));
        }
        for &(tool, ref ask) in self.history.asks_in(episode.request) {
            let evidence =
                if ask.complaint.is_some() { Evidence::Correction } else { Evidence::Asked };
            add(tool, evidence, ask.was_skipped.then(|| self.first_choice(episode)));
        }
        if episode.is_decided()
            || episode.is_repair
            || self.complaints.contains(&episode.request.id)
        {
            return labels;
        }
        for step in episode.steps.iter().filter(|step| self.with_asks.contains(&step.tool)) {
            add(step.tool, Evidence::Asked, None);
        }
        for tool in episode.reactions.iter().filter_map(|&reaction| self.tool_asked_for(reaction)) {
            if !episode.called(tool) {
                add(tool, Evidence::Correction, unless_called(tool));
            }
        }
        for call in episode.calls().filter(|call| self.with_substitutes.contains(&call.tool)) {
            add(call.tool, Evidence::Shell, None);
        }
        let client = self.history.sessions[episode.request.session as usize].client;
        let client = if episode.request.log == LogKind::Transcripts {
            self.history.texts.get(client)
        } else {
            ""
        };
        let calls = episode.calls().filter(|call| call.outcome != Outcome::Denied);
        for job in calls.filter_map(|call| self.jobs.get(&call.command)).flatten() {
            let builtin =
                job.builtins.iter().find(|(its, _)| *its == client).map(|&(_, tool)| tool);
            // For a basic job, no server's tool is even suspected unless it was there.
            let served = job.catalog_tool.filter(|&tool| {
                !job.is_basic || self.offers.of(tool, episode.request) == Availability::Shown
            });
            if let Some(tool) = served.or(builtin)
                && !builtin.is_some_and(|builtin| episode.called(builtin))
            {
                add(tool, Evidence::Shell, Some(Instead::Command(&job.name)));
            }
        }
        let ranking = self.rankings.get(episode.request.text);
        for (failed, worked) in episode.calls().zip(episode.calls().skip(1)) {
            if self.is_recovery(episode, failed, worked, ranking) {
                add(worked.tool, Evidence::Recovery, Some(Instead::Tool(failed.tool)));
            }
        }
        let is_unwanted = |tool| {
            !episode.called(tool)
                && self.advice(episode.request.text).any(|advice| advice == (tool, false))
        };
        let likely = ranking.and_then(Ranking::likely).map(|tool| tool as ToolIndex);
        if let Some(tool) = likely.filter(|&tool| !is_unwanted(tool)) {
            add(tool, Evidence::Judge, unless_called(tool));
        }
        labels
    }

    /// Whether the session's log names the servers' tools that it had.
    fn lists_tools(&self, episode: &Episode<'_>) -> bool {
        !self.history.sessions[episode.request.session as usize].offers.is_empty()
    }

    fn is_recovery(
        &self,
        episode: &Episode<'_>,
        failed: &Step,
        worked: &Step,
        ranking: Option<&Ranking>,
    ) -> bool {
        let first_call = episode.calls().find(|call| call.tool == worked.tool);
        let is_first_call = first_call.is_some_and(|first| std::ptr::eq(first, worked));
        let was_retried = episode
            .calls()
            .any(|call| call.tool == failed.tool && call.outcome == Outcome::Success);
        // After a failed build, whatever comes next is the next job and no second try.
        let is_same_job = (failed.command == 0
            && !self.history.tools[failed.tool as usize].builtin)
            || ranking.is_some_and(|ranking| ranking.score_of(worked.tool as usize) >= SAME_JOB);
        (failed.outcome, worked.outcome) == (Outcome::Failure, Outcome::Success)
            && self.history.in_catalog(worked.tool)
            && is_first_call
            && !was_retried
            && is_same_job
    }

    /// What the agent reached for: a catalog tool if it called any, else its first call.
    fn first_choice(&self, episode: &Episode<'_>) -> Instead<'_> {
        let call = episode.calls().find(|call| self.history.in_catalog(call.tool));
        call.or(episode.calls().next()).map_or(Instead::Nothing, |call| Instead::Tool(call.tool))
    }

    /// The tool in "use the X tool", "use X instead" or "you should have used X".
    fn tool_asked_for(&self, reaction: TextId) -> Option<ToolIndex> {
        self.advice(reaction).find_map(|(tool, is_wanted)| is_wanted.then_some(tool))
    }

    /// The tools that a user speaks of using, and whether for or against.
    fn advice(&self, said: TextId) -> impl Iterator<Item = (ToolIndex, bool)> {
        let said = self.history.texts.get(said);
        let opening = &said[..said.floor_char_boundary(OPENING)];
        let advice = pattern!(
            r#"(?i-u)\b(?:use|used|using|try|call) (?:the |your )?[`'"]?([a-z][a-z0-9_./-]*[a-z0-9])[`'"]?( (?:mcp )?tool| instead)?"#
        );
        advice.captures_iter(opening).filter_map(move |found| {
            let tool = self.by_name.get(&found[1].to_lowercase()).copied().flatten()?;
            let clause = opening[..found.get_match().start()]
                .rsplit([',', '.', ';', ':', '!', '?', '-'])
                .next()?;
            let against = pattern!(
                r"(?i)n['’]t\b|\b(?:not|never|stop|avoid|without|no need|instead of|why did you)\b"
            );
            let is_against = against.is_match(clause)
                && !pattern!(r"(?i)why (?:not|didn.t|did you not)").is_match(clause);
            let is_pointed = found.get(2).is_some() || text::is_correction(opening);
            (is_against || is_pointed).then_some((tool, !is_against))
        })
    }
}
