//! What the judge learns from the log, and what it then makes of each request.

use std::cmp::Reverse;

use itertools::Itertools;
use rayon::prelude::*;
use toolhone_base::{Outcome, Result, key, warn};

use super::episode::Episode;
use super::history::{History, Request, TextId, ToolIndex};
use crate::catalog::Catalog;
use crate::judge::{
    Chat, Judge, Lesson, Models, OUT_OF_PLACE, Profile, Ranker, Ranking, SHORTLIST, Vectors,
};
use crate::text;

/// Requests are judged in this many groups, each by a judge that has learnt from the others.
const FOLDS: u64 = 8;
/// The confidence at which descriptions alone overrule a call that worked: above that of an answer.
const SURE: f32 = 0.8;

/// The newest requests that are learnt for each tool; more add little.
const LESSONS_PER_TOOL: usize = 60;
const RANKED_AT_ONCE: usize = 200_000;

/// What the judge makes of requests, by their texts.
#[derive(Default)]
pub struct Rankings(Vec<Option<Ranking>>);

impl Rankings {
    pub fn of(history: &History, texts: &[TextId], judge: &Judge, vectors: &Vectors) -> Rankings {
        let mut rankings = Rankings::default();
        rankings.add(history, texts, judge, vectors);
        rankings
    }

    fn add(&mut self, history: &History, texts: &[TextId], judge: &Judge, vectors: &Vectors) {
        self.0.resize(history.texts.last_id() as usize + 1, None);
        // A part at a time, so that they are not all held twice.
        for texts in texts.chunks(RANKED_AT_ONCE) {
            let requests = texts.iter().map(|&text| history.texts.get(text)).collect();
            let ranked: Vec<Ranking> = judge.rank_all(requests, vectors).collect();
            texts.iter().zip(ranked).for_each(|(&text, it)| self.0[text as usize] = Some(it));
        }
    }

    pub fn get(&self, text: TextId) -> Option<&Ranking> {
        self.0.get(text as usize)?.as_ref()
    }
}

struct Candidate<'a> {
    tool: ToolIndex,
    request: &'a Request,
    weight: f32,
    /// The call succeeded, but no log says that it was the right one.
    is_inferred: bool,
}

/// The requests that each catalog tool served, or that a log says it fitted.
pub fn lessons<'a>(
    history: &'a History,
    episodes: &[Episode<'a>],
    profiles: &[Profile],
) -> Vec<Lesson<'a>> {
    let mut candidates = Vec::new();
    for episode in episodes.iter().filter(|episode| episode.request.text != 0 && !episode.is_repair)
    {
        let fitted = episode.steps.iter().filter(|step| match step.decision {
            Some(decision) => decision.is_fit(),
            None => {
                (step.is_use || step.outcome == Outcome::Success)
                    && episode.succeeded != Some(false)
            }
        });
        let mut tools: Vec<(ToolIndex, bool)> =
            fitted.map(|step| (step.tool, step.decision.is_none())).collect();
        tools.sort_unstable();
        tools.dedup_by_key(|(tool, _)| *tool);
        // A request that took a dozen tools says little about any one of them.
        let (request, weight) = (episode.request, 1.0 / tools.len() as f32);
        let catalogued = tools.into_iter().filter(|&(tool, _)| history.in_catalog(tool));
        let candidate = |(tool, is_inferred)| Candidate { tool, request, weight, is_inferred };
        candidates.extend(catalogued.map(candidate));
    }
    candidates.par_sort_unstable_by_key(|it| (it.tool, Reverse(it.request.time), it.request.id));
    let vectors = Vectors::default();
    let unschooled = Judge::unschooled(if candidates.is_empty() { &[] } else { profiles });
    let of_tool = |ranker: &mut Ranker<'_>, of_tool: &[Candidate<'a>]| {
        // A habitual substitute often succeeds. Learning it would hide the very miss that is sought.
        let mut is_substitute = |candidate: &Candidate<'_>| {
            let by_description = ranker.rank(history.texts.get(candidate.request.text), SHORTLIST);
            by_description.confidence >= SURE
                && by_description.score_of(candidate.tool as usize) < OUT_OF_PLACE
        };
        let newest = of_tool.iter().unique_by(|it| it.request.text).take(4 * LESSONS_PER_TOOL);
        let trusted =
            newest.filter(|it| !(it.is_inferred && is_substitute(it))).take(LESSONS_PER_TOOL);
        trusted.map(|it| history.lesson(it.tool as usize, it.request, it.weight)).collect_vec()
    };
    let by_tool = candidates.par_chunk_by(|a, b| a.tool == b.tool);
    by_tool.map_init(|| unschooled.ranker(&vectors), of_tool).flatten_iter().collect()
}

/// Ranks each request for which no decision was logged, with a judge that has learnt neither it nor
/// a copy of it.
pub fn rank_undecided<'a>(
    history: &'a History,
    episodes: &[Episode<'_>],
    profiles: &'a [Profile],
    lessons: &[Lesson<'a>],
    models: &dyn Models,
) -> Result<Rankings> {
    let open = episodes.iter().filter(|episode| !episode.is_decided() && !episode.is_repair);
    let mut texts =
        open.map(|episode| episode.request.text).filter(|&text| text != 0).collect_vec();
    let mut rankings = Rankings::default();
    if texts.is_empty() || profiles.is_empty() {
        return Ok(rankings);
    }
    texts.par_sort_unstable();
    texts.dedup();
    let requests = texts.iter().map(|&text| history.texts.get(text));
    let vectors = Vectors::of(models, profiles, lessons, requests)?;
    let folds = if lessons.is_empty() { 1 } else { FOLDS };
    let mut worded: Vec<_> =
        texts.into_par_iter().map(|it| (wording(history.texts.get(it)), it)).collect();
    // Requests that differ only in their numbers come together, and find their terms still in the processor's cache.
    worded.par_sort_unstable();
    let taught = lessons.iter().map(|&it| (wording(it.request) % folds, it)).collect_vec();
    for (fold, held_out) in
        worded.into_iter().map(|(wording, text)| (wording % folds, text)).into_group_map()
    {
        let others = taught.iter().filter(|(its, _)| *its != fold).map(|&(_, it)| it).collect_vec();
        rankings.add(history, &held_out, &Judge::new(profiles, &others, &vectors), &vectors);
    }
    Ok(rankings)
}

/// The same for requests that differ only in case, numbers and punctuation.
fn wording(request: &str) -> u64 {
    let (mut letters, mut length) = (request.to_ascii_lowercase().into_bytes(), 0);
    // `retain` would branch at every space.
    for at in 0..letters.len() {
        let byte = letters[at];
        letters[length] = byte;
        length += usize::from(!byte.is_ascii() | byte.is_ascii_lowercase());
    }
    key(&[&letters[..length]])
}

/// Asks the language model about the newest requests that look like misses, and then the others.
pub fn consult(
    chat: &dyn Chat,
    catalog: &Catalog,
    history: &History,
    episodes: &[Episode<'_>],
    rankings: &mut Rankings,
) {
    let judged = episodes.iter().rev().filter_map(|episode| {
        let best = rankings.get(episode.request.text)?.best()?;
        Some((episode.called(best as ToolIndex), episode.request.text))
    });
    let mut unanswered = 0;
    for text in judged.sorted_by_key(|&(was_called, _)| was_called).map(|(_, text)| text).unique() {
        let Some(ranking) = &mut rankings.0[text as usize] else { continue };
        match chat.rerank(history.texts.get(text), &catalog.tools, ranking) {
            Ok(answered) => unanswered += usize::from(!answered),
            Err(fault) => warn!("{fault}; the built-in judge stood in. {}", fault.hint()),
        }
    }
    let cause = match chat.is_spent() {
        true => "`judge.llm.max_calls` was reached; answers are cached, so later nights go further",
        false => "it gave no usable answer",
    };
    if unanswered > 0 {
        let requests = text::count(unanswered, "request");
        warn!("the built-in judge stood in for the language model on {requests}: {cause}");
    }
}
