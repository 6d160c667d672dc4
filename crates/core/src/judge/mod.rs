//! Which tools fit a request. `docs/teacher.md` describes the method.

mod features;
mod index;
mod models;
mod profile;
mod rewording;
mod topic;
mod vocabulary;

use foldhash::HashMap;
use index::{Index, Scratch};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use toolhone_base::key;

pub use models::{Chat, Models};
pub use profile::Profile;
pub use rewording::Rewording;
pub use topic::Topic;
pub use vocabulary::Vocabulary;

/// From this confidence on, a ranking's first tool is an answer; below it, the answer is "none".
pub const CONFIDENT: f32 = 0.7;
/// More likely right than wrong, which is enough for a count over many requests.
const LIKELY: f32 = 0.5;

/// A tool with less than this share of the best tool's score does not belong in a request.
pub const OUT_OF_PLACE: f32 = 0.3;

/// How many tools a ranking keeps unless more are asked for.
pub const SHORTLIST: usize = 5;
/// How many tools that are hard to tell apart can stand as one answer.
pub const CLOSE: usize = 3;
/// How many examples a description is worth in a tool's mean vector.
const DESCRIPTION_WEIGHT: f32 = 2.0;
/// What the words' score adds to a cosine.
const LEXICAL_WEIGHT: f32 = 0.14;

/// Unit vectors of texts, by `key`. Empty unless embeddings are configured.
#[derive(Default)]
pub struct Vectors(pub HashMap<u64, Box<[f32]>>);

impl Vectors {
    pub fn get(&self, text: &str) -> Option<&[f32]> {
        if self.0.is_empty() {
            None
        } else {
            self.0.get(&key(&[text.as_bytes()])).map(|vector| &**vector)
        }
    }
}

/// A past request that a tool served.
#[derive(Clone, Copy)]
pub struct Lesson<'a> {
    pub tool: usize,
    pub request: &'a str,
    pub session: u32,
    /// Less than one when the request took several tools.
    pub weight: f32,
}

#[derive(Serialize, Deserialize)]
pub struct Judge {
    index: Index,
    /// Each tool's direction among sentence vectors; empty without embeddings.
    centres: Vec<Vec<f32>>,
}

/// They lie within their ranking, of which the Teacher keeps a million.
type Leaders = SmallVec<[(usize, f32); SHORTLIST]>;

#[derive(Clone, Debug, Default)]
pub struct Ranking {
    /// Tools with their scores, best first. The best scores 1, and none scores 0.
    pub tools: Leaders,
    /// The chance that the first tool is the right one.
    pub confidence: f32,
    /// The chance that one of the first `CLOSE` is.
    pub close_confidence: f32,
    /// The first tool's own score: about 1 for each word that only it has.
    pub fit: f32,
    /// A language model saw these tools and chose none.
    pub declined: bool,
}

impl Ranking {
    pub fn best(&self) -> Option<usize> {
        self.tools.first().filter(|_| !self.declined).map(|&(tool, _)| tool)
    }

    pub fn answer(&self) -> Option<usize> {
        self.best().filter(|_| self.confidence >= CONFIDENT)
    }

    pub fn likely(&self) -> Option<usize> {
        self.best().filter(|_| self.confidence >= LIKELY)
    }

    pub fn score_of(&self, wanted: usize) -> f32 {
        self.tools.iter().find(|(tool, _)| *tool == wanted).map_or(0.0, |&(_, score)| score)
    }
}

impl Judge {
    /// Tools are known by their position in `profiles`.
    pub fn new(profiles: &[Profile], lessons: &[Lesson<'_>], vectors: &Vectors) -> Judge {
        let scaled = |profile: &Profile| {
            Some(vectors.get(&profile.summary)?.iter().map(|x| x * DESCRIPTION_WEIGHT).collect())
        };
        let mut centres: Vec<Vec<f32>> =
            profiles.iter().map(scaled).collect::<Option<_>>().unwrap_or_default();
        for lesson in lessons {
            if let (Some(centre), Some(vector)) =
                (centres.get_mut(lesson.tool), vectors.get(lesson.request))
            {
                centre.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x * lesson.weight);
            }
        }
        for centre in &mut centres {
            let length = dot(centre, centre).sqrt().max(f32::EPSILON);
            centre.iter_mut().for_each(|x| *x /= length);
        }
        Judge { index: Index::new(profiles, lessons), centres }
    }

    /// By the descriptions alone.
    pub fn unschooled(profiles: &[Profile]) -> Judge {
        Judge::new(profiles, &[], &Vectors::default())
    }

    /// Ranks on every core, in order.
    pub fn rank_all<'a>(
        &'a self,
        requests: Vec<&'a str>,
        vectors: &'a Vectors,
    ) -> impl IndexedParallelIterator<Item = Ranking> {
        // Few rankers, since a new one has to look every word up again.
        let share = requests.len().div_ceil(2 * rayon::current_num_threads());
        let rank = |ranker: &mut Ranker<'_>, request| ranker.rank(request, SHORTLIST);
        requests.into_par_iter().with_min_len(share).map_init(|| self.ranker(vectors), rank)
    }

    pub fn uses_embeddings(&self) -> bool {
        !self.centres.is_empty()
    }

    /// For one thread, which remembers the words that it has looked up.
    pub fn ranker<'a>(&'a self, vectors: &'a Vectors) -> Ranker<'a> {
        Ranker { judge: self, vectors, scratch: Scratch::default() }
    }
}

pub struct Ranker<'a> {
    judge: &'a Judge,
    vectors: &'a Vectors,
    scratch: Scratch,
}

impl Ranker<'_> {
    pub fn rank(&mut self, request: &str, limit: usize) -> Ranking {
        self.rank_without(request, limit, &[])
    }

    /// As if the tools in `excluded` were not there.
    pub fn rank_without(&mut self, request: &str, limit: usize, excluded: &[usize]) -> Ranking {
        let (mut scores, words) = self.judge.index.scores(request, &mut self.scratch);
        let vector = self.vectors.get(request).filter(|_| self.judge.uses_embeddings());
        let cosines: Vec<f32> = vector
            .iter()
            .flat_map(|vector| self.judge.centres.iter().map(|centre| dot(centre, vector)))
            .collect();
        let length = (words.max(1) as f32).sqrt();
        for (score, cosine) in scores.iter_mut().zip(&cosines) {
            *score = cosine.max(0.0) + LEXICAL_WEIGHT * *score / length;
        }
        excluded.iter().for_each(|&tool| scores[tool] = 0.0);
        let mut tools = best_of(&scores, limit.max(CLOSE + 1));
        let Some(&(best, top)) = tools.first() else { return Ranking::default() };
        // Weights chosen on labelled requests: the lead over the best of the rest, then the fit itself.
        let [confidence, close_confidence] = [1, CLOSE].map(|leaders| {
            let lead = top - tools.get(leaders).map_or(0.0, |&(_, score)| score);
            let log_odds = match cosines.get(best) {
                None => -2.15 + 9.5 * lead / (top + 0.5) + 1.2 * (top / length).ln(),
                Some(cosine) => -3.0 + 10.0 * lead + 4.0 * cosine,
            };
            1.0 / (1.0 + (-log_odds).exp())
        });
        tools.truncate(limit);
        tools.iter_mut().for_each(|(_, score)| *score /= top);
        Ranking { tools, confidence, close_confidence, fit: top, declined: false }
    }

    /// Why a tool fits a request, in words.
    pub fn reasons(&mut self, request: &str, tool: usize) -> Vec<String> {
        let words = self.judge.index.telling_words(request, tool, &mut self.scratch);
        let by_words =
            (!words.is_empty()).then(|| format!("matches the words {}", words.join(", ")));
        let cosine =
            self.vectors.get(request).zip(self.judge.centres.get(tool)).map(|(a, b)| dot(a, b));
        by_words
            .into_iter()
            .chain(cosine.map(|cosine| format!("similar in meaning (cosine {cosine:.2})")))
            .collect()
    }
}

fn best_of(scores: &[f32], limit: usize) -> Leaders {
    let mut best = Leaders::new();
    let mut floor = 0.0;
    for (some, first) in scores.chunks(16).zip((0..).step_by(16)) {
        // Without an early exit, the compiler tests many scores at once.
        if !some.iter().fold(false, |is_any, &score| is_any | (score > floor)) {
            continue;
        }
        for (&score, tool) in some.iter().zip(first..) {
            if score > floor {
                best.truncate(limit - 1);
                best.insert(best.partition_point(|&(_, other)| other >= score), (tool, score));
                floor = best.get(limit - 1).map_or(0.0, |last| last.1);
            }
        }
    }
    best
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Eight sums at once, which the compiler may not reorder a single sum into.
    let ((a_lanes, a_rest), (b_lanes, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a_lanes.iter().zip(b_lanes) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tool::Tool;

    fn judge(lessons: &[Lesson<'_>]) -> Judge {
        let tools = [
            ("getForecast", "Weather for the next days in a city. Not for: stock prices."),
            ("quote", "Latest price of a stock or fund."),
            ("helper", "A general helper."),
            ("翻訳", "文章を英語に翻訳します。"),
        ];
        let profile = |(name, description)| {
            Profile::of(&Tool::from_json("s", json!({"name": name, "description": description})))
        };
        Judge::new(&tools.map(profile), lessons, &Vectors::default())
    }

    #[test]
    fn it_answers_when_a_tool_fits_and_not_otherwise() {
        let (judge, vectors) = (judge(&[]), Vectors::default());
        let mut ranker = judge.ranker(&vectors);
        assert_eq!(ranker.rank("what is the weather forecast for Oslo?", 5).answer(), Some(0));
        assert_eq!(ranker.rank("この文章を翻訳して", 5).answer(), Some(3));
        assert_eq!(ranker.rank("stock prices", 5).score_of(0), 0.0);
        assert_eq!(ranker.rank("thanks, that's all", 5).answer(), None);
        assert_eq!(ranker.reasons("the forecast please", 0), ["matches the words forecast"]);
    }

    #[test]
    fn history_teaches_what_a_description_does_not_say() {
        let requests =
            ["resize this photo", "crop the photo", "rotate my photo", "resize the image"];
        let taught =
            judge(&requests.map(|request| Lesson { tool: 2, request, session: 0, weight: 1.0 }));
        let vectors = Vectors::default();
        assert_eq!(taught.ranker(&vectors).rank("resize a photo for print", 5).answer(), Some(2));
        assert_eq!(judge(&[]).ranker(&vectors).rank("resize a photo for print", 5).answer(), None);
    }
}
