//! One score for each entry, from its triggers and the judge. `docs/discovery.md` has the table.

use toolhone_base::Tier;

use super::directory::{Directory, Entry};
use super::shape::Shape;
use super::signals::{Fired, Situation, Stems, bare_name};
use crate::judge::{CLOSE, Ranking, Vectors};
use crate::text;

pub const AUTO: f32 = 0.8;
pub const SUGGEST: f32 = 0.7;
const BEST_SUGGESTION: f32 = 0.79;
const BEST_REJECTION: f32 = 0.69;
/// The least that each kind of match scores, chosen to fall on the right side of the two bounds.
/// One trigger scores the first of its pair, and the second for each unit of its strength.
const NAMED: f32 = 0.99;
const TWO_TRIGGERS: f32 = 0.9;
const ONE_TRIGGER: (f32, f32) = (0.65, 0.08);
const DOUBTFUL_TRIGGER: f32 = 0.4;

/// A tool is close to the best if it has this share of its score.
const CLOSE_SHARE: f32 = 0.6;
/// How many earlier turns are read.
const TURNS: usize = 4;

#[derive(Clone, Default)]
pub struct Query {
    pub request: String,
    /// The oldest first.
    pub earlier: Vec<String>,
    pub recent_output: String,
    pub recent_tools: Vec<String>,
}

pub struct Match<'a> {
    pub entry: &'a Entry,
    /// The confidence that it is worth loading.
    pub score: f32,
    /// The confidence that it is the one to call, which close rivals lower.
    pub alone: f32,
    /// The judge's score beside its best, which is 1.
    pub standing: f32,
    pub triggers: Vec<String>,
    /// The not-example that rules it out.
    pub veto: Option<&'a str>,
    pub(super) index: usize,
}

impl Query {
    /// The texts that the judge reads: the request and the turn before it.
    pub fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        [&self.request].into_iter().chain(self.earlier.last()).map(String::as_str)
    }

    pub(super) fn situation(&self) -> Situation<'_> {
        let turns = [&self.request].into_iter().chain(self.earlier.iter().rev().take(TURNS));
        Situation {
            turns: turns.map(|turn| Stems::of(turn)).collect(),
            output: Stems::of(&self.recent_output),
            recent_tools: self.recent_tools.iter().map(|tool| bare_name(tool)).collect(),
            shape: Shape::of(&text::clip(&self.request, 20_000)),
        }
    }

    /// A name that is an ordinary word counts only if it is the whole request.
    fn names(&self, entry: &Entry) -> bool {
        let is_part =
            |character: char| character.is_alphanumeric() || matches!(character, '_' | '-');
        let stands_alone = |(at, name): (usize, &str)| {
            !self.request[..at].ends_with(is_part)
                && !self.request[at + name.len()..].starts_with(is_part)
        };
        [&*entry.name, &*entry.id].contains(&self.request.trim())
            || (self.request.match_indices(&*entry.name).any(stands_alone)
                && text::words(&entry.name).len() > 1)
    }
}

/// What the judge makes of each entry: its standing, its confidence alone, and as one of the close.
fn opinions(ranking: &Ranking, entries: &[Entry]) -> Vec<[f32; 3]> {
    let mut opinions = vec![[0.0; 3]; entries.len()];
    // What is loaded already answers the request; its rivals need no place beside it.
    let is_served = ranking.best().is_some_and(|best| entries[best].tier == Tier::Core);
    let is_open = ranking.confidence < SUGGEST && !is_served;
    for (place, &(index, standing)) in ranking.tools.iter().enumerate() {
        let rest = ranking.confidence.min(1.0 - ranking.confidence);
        let alone = if place == 0 { ranking.confidence } else { standing * rest };
        let is_close = is_open && place < CLOSE && standing >= CLOSE_SHARE;
        let together = if is_close { ranking.close_confidence.min(BEST_SUGGESTION) } else { 0.0 };
        opinions[index] = [standing, alone, alone.max(together)];
    }
    opinions
}

/// The least that an entry scores for its triggers, and the most that it can score.
pub(super) fn bounds(entry: &Entry, fired: &Fired) -> (f32, f32) {
    let (floor, ceiling) = match fired.strength {
        2.0.. => (TWO_TRIGGERS, 1.0),
        _ if fired.disagrees => (DOUBTFUL_TRIGGER * fired.strength, BEST_REJECTION),
        1.0.. => {
            (BEST_SUGGESTION.min(ONE_TRIGGER.0 + ONE_TRIGGER.1 * fired.strength), BEST_SUGGESTION)
        }
        weak if entry.signals.has_keywords() => (weak.min(BEST_REJECTION), BEST_SUGGESTION),
        _ => (0.0, 1.0),
    };
    let (floor, ceiling) = (floor.max(fired.rule_confidence), ceiling.max(fired.rule_confidence));
    if entry.deprecated || entry.guidance.is_manual {
        (floor.min(BEST_REJECTION), BEST_REJECTION)
    } else {
        (floor, ceiling)
    }
}

impl Directory {
    /// The `eligible` entries that are not internal, best first. With `heeds_vetoes`, those that a
    /// not-example rules out are left out as well.
    pub fn matches(
        &self,
        query: &Query,
        vectors: &Vectors,
        heeds_vetoes: bool,
        eligible: impl Fn(&Entry) -> bool,
    ) -> Vec<Match<'_>> {
        let situation = query.situation();
        let vetoes: Vec<_> =
            self.entries.iter().map(|entry| entry.signals.veto(&situation.turns[0])).collect();
        let is_out = |index: &usize| {
            let entry = &self.entries[*index];
            entry.tier == Tier::Internal
                || !eligible(entry)
                || (heeds_vetoes && vetoes[*index].is_some())
        };
        let (excluded, included): (Vec<usize>, Vec<usize>) =
            (0..self.entries.len()).partition(is_out);
        let mut ranker = self.judge.ranker(vectors);
        let mut judge = |text: &str| {
            let limit = if text::is_follow_up(text) { 0 } else { self.entries.len() };
            opinions(&ranker.rank_without(text, limit, &excluded), &self.entries)
        };
        let (now, before) = (judge(&query.request), query.earlier.last().map(|turn| judge(turn)));
        let scored = |index: usize| {
            let entry = &self.entries[index];
            let earlier = before.as_ref().map_or([0.0; 3], |before| before[index]);
            let [standing, alone, together] =
                std::array::from_fn(|part| now[index][part].max(earlier[part] * BEST_SUGGESTION));
            let mut fired = entry.signals.fire(&entry.guidance, &situation);
            let (mut floor, mut ceiling) = bounds(entry, &fired);
            if query.names(entry) {
                (floor, ceiling) = (NAMED, 1.0);
                fired.triggers.push("named in the request".into());
            }
            let (score, alone) = (together.clamp(floor, ceiling), alone.clamp(floor, ceiling));
            let (triggers, veto) = (fired.triggers, vetoes[index]);
            Match { entry, score, alone, standing, triggers, veto, index }
        };
        let mut matches: Vec<Match<'_>> = included.into_iter().map(scored).collect();
        matches.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.standing.total_cmp(&a.standing)));
        matches
    }

    /// Why an entry matched, in words.
    pub fn reasons(&self, query: &Query, vectors: &Vectors, found: &Match<'_>) -> Vec<String> {
        let mut ranker = self.judge.ranker(vectors);
        let mut reasons = found.triggers.clone();
        reasons.extend(ranker.reasons(&query.request, found.index));
        if let Some(turn) = query.earlier.last().filter(|_| reasons.is_empty()) {
            let earlier = ranker.reasons(turn, found.index);
            reasons.extend(earlier.iter().map(|reason| format!("an earlier turn {reason}")));
        }
        reasons.extend((found.score > found.alone).then(|| "one of a few close matches".into()));
        reasons.extend(reasons.is_empty().then(|| "nothing in the request points to it".into()));
        reasons
    }
}
