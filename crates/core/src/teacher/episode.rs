//! A request with the follow-ups that carry it on, and how it ended.

use std::ops::Range;

use foldhash::HashSet;
use toolhone_base::{Decision, Outcome};

use super::history::{History, Request, Step, TextId, ToolIndex};
use crate::text;

/// "Commit" twice in a row is two jobs.
const FEWEST_WORDS: usize = 3;

/// The share of words that two requests must have in common to be one question asked twice.
const ASKED_AGAIN: f64 = 0.8;

pub struct Episode<'a> {
    /// The request that opened it.
    pub request: &'a Request,
    pub steps: &'a [Step],
    pub tokens: u64,
    /// What the user said in mid-turn, and next.
    pub reactions: Vec<TextId>,
    /// It repairs the episode before it, and so is no new opportunity.
    pub is_repair: bool,
    pub succeeded: Option<bool>,
}

impl Episode<'_> {
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.iter().filter(|step| step.is_call)
    }

    /// Whether a usage record says which tool fitted.
    pub fn is_decided(&self) -> bool {
        self.steps.iter().any(|step| step.decision.is_some_and(Decision::is_fit))
    }

    pub fn called(&self, tool: ToolIndex) -> bool {
        self.steps.iter().any(|step| step.tool == tool && (step.is_call || step.is_use))
    }
}

/// The episodes of a session that began within a time. Events outside it play no part in them.
pub fn episodes(history: &History, session: u32, within: Range<i64>) -> Vec<Episode<'_>> {
    let (requests, session) = (history.requests_of(session), &history.sessions[session as usize]);
    let (until, first) = (within.end, requests.partition_point(|it| it.time < within.start));
    let requests = &requests[first..];
    let requests =
        &requests[..requests.partition_point(|request| request.time < until || request.undated)];
    let mut episodes: Vec<Episode<'_>> = Vec::new();
    let mut groups = requests.chunk_by(|_, next| next.is_follow_up && !next.is_logged()).peekable();
    let mut is_repair = false;
    while let Some(group) = groups.next() {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let mut with_steps =
            group.iter().filter(|request| request.steps.end > 0).map(|request| &request.steps);
        let span = with_steps.next().map_or(0..0, |start| {
            start.start as usize..with_steps.next_back().unwrap_or(start).end as usize
        });
        let steps = &history.steps[span];
        let steps = &steps[..steps.partition_point(|step| step.time < until || first.undated)];
        let interjections =
            group.iter().filter_map(|request| history.interjections.get(&request.id)).flatten();
        let next = groups.peek().map(|next| next[0].text);
        let reactions: Vec<TextId> = interjections.copied().chain(next).collect();
        let tokens =
            group.iter().map(|request| request.tokens).chain(steps.iter().map(|step| step.tokens));
        let tokens = tokens.map(u64::from).sum();
        let mut episode =
            Episode { request: first, steps, tokens, reactions, is_repair, succeeded: None };

        let is_correction = |&reaction: &TextId| text::is_correction(history.texts.get(reaction));
        is_repair = !first.is_logged()
            && next.is_some_and(|next| {
                is_correction(&next) || is_asked_again(history, first.text, next)
            });
        let by_signals = || {
            let last_call = episode.calls().rfind(|call| !call.subagent);
            let ended_badly = last_call.is_some_and(|call| call.outcome == Outcome::Failure);
            match last.outcome {
                _ if is_repair || episode.reactions.iter().any(is_correction) => Some(false),
                Outcome::Unknown => None,
                finished => Some(finished == Outcome::Success && !ended_badly),
            }
        };
        let as_logged = || {
            let outcomes = episode.steps.iter().map(|step| step.outcome).chain([last.outcome]);
            Some(outcomes.into_iter().rfind(|&it| it != Outcome::Unknown)? == Outcome::Success)
        };
        let verdict = group.iter().rev().find_map(|request| request.verdict);
        let verdict = verdict.or(session.verdict.map(|(_, good)| good));
        episode.succeeded =
            verdict.or_else(|| if first.is_logged() { as_logged() } else { by_signals() });
        episodes.push(episode);
    }
    episodes
}

fn is_asked_again(history: &History, first: TextId, second: TextId) -> bool {
    let words = |id| text::words(history.texts.get(id)).into_iter().collect::<HashSet<_>>();
    let (first, second) = (words(first), words(second));
    let (shared, all) = (first.intersection(&second).count(), first.union(&second).count());
    first.len() >= FEWEST_WORDS && shared as f64 >= ASKED_AGAIN * all as f64
}
