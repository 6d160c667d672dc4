//! What the judge learns from the log, and what it then makes of each request.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::episode::Episode;
use super::history::{History, Request, TextId, ToolId};
use crate::judge::{Judge, Lesson, Profile, Ranking, SHORTLIST, Vectors};
use crate::model::{Decision, Outcome, key};

/// Requests are judged in this many groups, each by a judge that has learnt from the others.
const FOLDS: u64 = 8;
/// The newest requests that are learnt for each tool; more add little.
const LESSONS_PER_TOOL: usize = 60;

struct Candidate<'a> {
    tool: ToolId,
    request: &'a Request,
    weight: f32,
    /// The call succeeded, but no log says that it was the right one.
    is_inferred: bool,
}

/// The requests that each catalog tool served, or that a log says it fitted.
pub fn lessons<'a>(
    history: &'a History,
    episodes: &[Episode<'_>],
    profiles: &[Profile],
) -> Vec<Lesson<'a>> {
    let mut candidates = Vec::new();
    for episode in episodes.iter().filter(|episode| episode.request.text != 0 && !episode.is_repair)
    {
        let fitted = episode.steps.iter().filter(|step| match step.decision {
            Some(decision) => matches!(decision, Decision::Used | Decision::Missed),
            None => {
                (step.is_use || step.outcome == Outcome::Success)
                    && episode.succeeded != Some(false)
            }
        });
        let mut tools: Vec<(ToolId, bool)> =
            fitted.map(|step| (step.tool, step.decision.is_none())).collect();
        tools.sort_unstable();
        tools.dedup_by_key(|(tool, _)| *tool);
        // A request that took a dozen tools says little about any one of them.
        let (request, weight) = (episode.request, 1.0 / tools.len() as f32);
        let catalogued = tools.into_iter().filter(|&(tool, _)| history.in_catalog(tool));
        candidates.extend(catalogued.map(|(tool, is_inferred)| Candidate {
            tool,
            request,
            weight,
            is_inferred,
        }));
    }
    candidates.par_sort_unstable_by_key(|Candidate { tool, request, .. }| {
        (*tool, Reverse(request.time), request.id)
    });
    let vectors = Vectors::default();
    let unschooled = Judge::new(if candidates.is_empty() { &[] } else { profiles }, &[], &vectors);
    let mut ranker = unschooled.ranker(&vectors);
    // A habitual substitute often succeeds. Learning it would hide the very miss that is sought.
    let mut is_substitute = |candidate: &Candidate<'_>| {
        let by_description = ranker.rank(history.texts.get(candidate.request.text), SHORTLIST);
        by_description.confidence >= 0.8 && by_description.score_of(candidate.tool as usize) < 0.3
    };
    let mut lessons = Vec::new();
    for of_tool in candidates.chunk_by(|a, b| a.tool == b.tool) {
        let mut seen = HashSet::default();
        let newest = of_tool
            .iter()
            .filter(|candidate| seen.insert(candidate.request.text))
            .take(4 * LESSONS_PER_TOOL);
        let trusted =
            newest.filter(|candidate| !(candidate.is_inferred && is_substitute(candidate)));
        lessons.extend(trusted.take(LESSONS_PER_TOOL).map(
            |&Candidate { tool, request, weight, .. }| Lesson {
                tool: tool as usize,
                request: history.texts.get(request.text),
                session: request.session,
                weight,
            },
        ));
    }
    lessons
}

/// The texts that need the judge: those of requests for which no decision was logged.
pub fn undecided(episodes: &[Episode<'_>]) -> Vec<TextId> {
    let is_decided = |episode: &Episode<'_>| {
        episode
            .steps
            .iter()
            .any(|step| matches!(step.decision, Some(Decision::Used | Decision::Missed)))
    };
    let open = episodes.iter().filter(|episode| !is_decided(episode) && !episode.is_repair);
    let mut texts: Vec<TextId> =
        open.map(|episode| episode.request.text).filter(|&text| text != 0).collect();
    texts.par_sort_unstable();
    texts.dedup();
    texts
}

/// Ranks each text with a judge that has learnt neither it nor a copy of it.
pub fn rank_held_out(
    history: &History,
    texts: &[TextId],
    profiles: &[Profile],
    lessons: &[Lesson<'_>],
    vectors: &Vectors,
) -> HashMap<TextId, Ranking> {
    let folds = if lessons.is_empty() { 1 } else { FOLDS };
    let fold_of = |request: &str| {
        let letters: Vec<u8> = request
            .bytes()
            .filter(|byte| !byte.is_ascii() || byte.is_ascii_alphabetic())
            .map(|byte| byte.to_ascii_lowercase())
            .collect();
        key(&[&letters]) % folds
    };
    let assigned: Vec<u64> =
        texts.par_iter().map(|&text| fold_of(history.texts.get(text))).collect();
    let mut rankings = HashMap::default();
    for fold in (0..folds).filter(|fold| !profiles.is_empty() && assigned.contains(fold)) {
        let own: Vec<TextId> = texts
            .iter()
            .zip(&assigned)
            .filter(|(_, of)| **of == fold)
            .map(|(&text, _)| text)
            .collect();
        let others: Vec<Lesson<'_>> =
            lessons.iter().filter(|lesson| fold_of(lesson.request) != fold).copied().collect();
        rankings.extend(rank(history, &own, &Judge::new(profiles, &others, vectors), vectors));
    }
    rankings
}

pub fn rank(
    history: &History,
    texts: &[TextId],
    judge: &Judge,
    vectors: &Vectors,
) -> Vec<(TextId, Ranking)> {
    let share = texts.len().div_ceil(rayon::current_num_threads()).max(1);
    let ranked = texts.par_chunks(share).flat_map_iter(|texts| {
        let mut ranker = judge.ranker(vectors);
        texts.iter().map(move |&text| (text, ranker.rank(history.texts.get(text), SHORTLIST)))
    });
    ranked.collect()
}
