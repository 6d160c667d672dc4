//! BM25, with past requests appended to each tool's text.

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Lesson;
use super::features::{
    at_both_ends, features, pair_features, request_words, stem_feature, weight_of, word_features,
};
use super::profile::Profile;
use crate::text;

const SATURATION: f32 = 1.5;
const LENGTH_NORMALISATION: f32 = 0.75;
/// Above one, rare terms count for more than plain BM25 gives them.
const RARITY_POWER: f32 = 1.5;
/// What a ten-word request adds to a tool's text, against one for its description.
const LESSON_WEIGHT: f32 = 0.7;
/// How many words a reason names.
const TELLING_WORDS: usize = 4;

/// Bounds the memory of one thread's remembered words.
const REMEMBERED_SCORES: usize = 8 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    tools: usize,
    /// Sorted. Those of `features[i]` are `postings[starts[i]..starts[i + 1]]`.
    features: Vec<u64>,
    /// Where each even share of the range of hashes begins among the features.
    buckets: Vec<u32>,
    starts: Vec<u32>,
    postings: Vec<(u32, f32)>,
}

/// For each word seen: its stem, its score for every tool (none if no tool has it), and whether
/// it carries meaning.
#[derive(Default)]
pub struct Scratch {
    positions: HashMap<String, usize>,
    words: Vec<(u64, Vec<f32>, bool)>,
    /// About how much memory they take, in scores.
    size: usize,
    /// The request in hand's features, and where each may be among the index's.
    sought: Vec<(u64, Range<usize>)>,
}

/// How a term's counts are spread over the tools.
#[derive(Clone, Copy, Default)]
pub struct Spread {
    sum: f32,
    squares: f32,
}

impl Spread {
    /// A negative count takes a tool out.
    pub fn with(self, count: f32) -> Spread {
        Spread { sum: self.sum + count, squares: self.squares + count * count.abs() }
    }
}

/// What BM25 needs to know of the whole catalog.
pub struct Scale {
    tools: f32,
    mean_length: f32,
    /// The rarity of a term that one tool has.
    rarest: f32,
}

fn rarity(tools: f32, holders: f32) -> f32 {
    (1.0 + (tools - holders + 0.5) / (holders + 0.5)).ln().powf(RARITY_POWER)
}

impl Scale {
    pub fn new(tools: f32, mean_length: f32) -> Scale {
        Scale { tools, mean_length, rarest: rarity(tools, 1.0) }
    }

    /// Relative to a term that one tool has, so that scores mean the same in any catalog.
    pub fn weight(&self, feature: u64, spread: Spread) -> f32 {
        // A term that one tool has often and others by chance counts as nearly that tool's alone.
        weight_of(feature) * rarity(self.tools, spread.sum * spread.sum / spread.squares)
            / self.rarest
    }

    pub fn saturated(&self, count: f32, length: f32) -> f32 {
        let (k1, b) = (SATURATION, LENGTH_NORMALISATION);
        count * (k1 + 1.0) / (count + k1 * (1.0 - b + b * length / self.mean_length))
    }
}

fn bucket_of(feature: u64, buckets: usize) -> usize {
    ((u128::from(feature) * buckets as u128) >> 64) as usize
}

impl Index {
    pub fn new(profiles: &[Profile], lessons: &[Lesson<'_>]) -> Index {
        let mut by_tool = vec![Vec::new(); profiles.len()];
        lessons.iter().for_each(|lesson| by_tool[lesson.tool].push(lesson));
        let teach = |(profile, lessons): (_, Vec<_>)| taught(profile, &lessons);
        let taught: Vec<Profile> = profiles.par_iter().zip(by_tool).map(teach).collect();
        let length: f32 = taught.iter().map(|profile| profile.length).sum();
        let mean_length = (length / profiles.len() as f32).max(1.0);
        let counted = taught.iter().zip(0..).flat_map(|(profile, tool)| {
            profile.features.iter().map(move |(&feature, &count)| (feature, tool, count))
        });
        let mut counted: Vec<(u64, u32, f32)> = counted.collect();
        counted.par_sort_unstable_by_key(|&(feature, tool, _)| (feature, tool));

        let scale = Scale::new(profiles.len() as f32, mean_length);
        let mut index = Index { tools: profiles.len(), starts: vec![0], ..Index::default() };
        index.postings.reserve(counted.len());
        for holders in counted.chunk_by(|a, b| a.0 == b.0) {
            let spread =
                holders.iter().fold(Spread::default(), |spread, &(.., count)| spread.with(count));
            let weight = scale.weight(holders[0].0, spread);
            index.postings.extend(holders.iter().map(|&(_, tool, count)| {
                (tool, weight * scale.saturated(count, taught[tool as usize].length))
            }));
            index.features.push(holders[0].0);
            index.starts.push(index.postings.len() as u32);
        }
        for (at, &feature) in (0..).zip(&index.features) {
            let bucket = bucket_of(feature, index.features.len());
            index.buckets.resize(index.buckets.len().max(bucket + 1), at);
        }
        index.buckets.resize(index.features.len() + 1, index.features.len() as u32);
        index
    }

    /// Every tool's score, where one word that only it has gives about 1; and the request's length.
    pub fn scores(&self, request: &str, scratch: &mut Scratch) -> (Vec<f32>, usize) {
        if scratch.size > REMEMBERED_SCORES {
            *scratch = Scratch::default();
        }
        let mut words = Vec::with_capacity(32);
        text::each_word(request, |word| words.push(self.look_up(word, scratch)));
        let mut words = at_both_ends(words);
        let stem = |&word: &usize| (scratch.words[word].0, scratch.words[word].2);
        let mut pairs = pair_features(&words.iter().map(stem).collect_vec());
        words.retain(|&word| scratch.words[word].2);
        // In the order of their stems, so that sums do not depend on which words a thread met first.
        words.sort_by_key(|&word| scratch.words[word].0);
        words.dedup_by_key(|word| scratch.words[*word].0);
        pairs.sort_unstable();
        pairs.dedup();
        let mut scores = vec![0.0; self.tools];
        for &word in &words {
            scores.iter_mut().zip(&scratch.words[word].1).for_each(|(sum, score)| *sum += score);
        }
        self.add(&pairs, &mut scores, scratch);
        (scores, words.len())
    }

    /// The few words of the request that count most for a tool.
    pub fn telling_words(&self, request: &str, tool: usize, scratch: &mut Scratch) -> Vec<String> {
        let mut scored: Vec<(f32, String)> = Vec::new();
        for word in request_words(request) {
            let position = self.look_up(&word, scratch);
            scored.extend(scratch.words[position].1.get(tool).map(|&score| (score, word)));
        }
        scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        scored.dedup();
        let floor = scored.first().map_or(0.0, |(top, _)| top / 4.0);
        let telling = scored.into_iter().take(TELLING_WORDS).filter(|(score, _)| *score > floor);
        telling.map(|(_, word)| word).collect()
    }

    /// Each of a tool's features, with what it adds to the tool's score.
    pub fn terms_of(&self, tool: usize) -> impl Iterator<Item = (u64, f32)> {
        self.features.iter().zip(self.starts.windows(2)).filter_map(move |(&feature, span)| {
            let holders = &self.postings[span[0] as usize..span[1] as usize];
            holders.iter().find(|it| it.0 as usize == tool).map(|it| (feature, it.1))
        })
    }

    fn look_up(&self, word: &str, scratch: &mut Scratch) -> usize {
        if let Some(&position) = scratch.positions.get(word) {
            return position;
        }
        let (stem, mut scores) = (stem_feature(word), vec![0.0; self.tools]);
        let is_meaningful = !text::is_stop_word(word);
        let is_known = is_meaningful && self.add(&word_features(word, stem), &mut scores, scratch);
        let scores = if is_known { scores } else { Vec::new() };
        scratch.size += scores.len() + 32;
        scratch.positions.insert(word.into(), scratch.words.len());
        scratch.words.push((stem, scores, is_meaningful));
        scratch.words.len() - 1
    }

    /// True if any tool has any of the features. It goes in steps, so that the waits for memory overlap.
    fn add(
        &self,
        features: &[u64],
        scores: &mut [f32],
        Scratch { sought, .. }: &mut Scratch,
    ) -> bool {
        let span = |ends: &[u32], at: usize| {
            ends.get(at..at + 2).map_or(0..0, |ends| ends[0] as usize..ends[1] as usize)
        };
        sought.clear();
        sought.extend(
            features
                .iter()
                .map(|&it| (it, span(&self.buckets, bucket_of(it, self.features.len())))),
        );
        for (feature, range) in sought.iter_mut() {
            // Most buckets have one feature or none, and this has no branch that waits for it.
            range.start +=
                usize::from(self.features.get(range.start).is_some_and(|it| it < feature));
        }
        for (feature, range) in sought.iter_mut() {
            *range = range
                .find(|&at| self.features[at] == *feature)
                .map_or(0..0, |at| span(&self.starts, at));
        }
        for (_, holders) in sought.iter() {
            self.postings[holders.clone()]
                .iter()
                .for_each(|&(tool, score)| scores[tool as usize] += score);
        }
        sought.iter().any(|(_, holders)| !holders.is_empty())
    }
}

fn taught(profile: &Profile, lessons: &[&Lesson<'_>]) -> Profile {
    let mut profile = profile.clone();
    for lesson in lessons {
        let (mut features, length) = features(&request_words(lesson.request));
        features.sort_unstable();
        features.dedup();
        // Each word of a long request says less about the tool.
        let weight = LESSON_WEIGHT * lesson.weight * (10.0 / (length + 1) as f32).sqrt();
        profile.count(features, length, weight);
    }
    profile
}
