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

/// A word fits few tools if it has no more postings than the tools divided by this.
const FEW: usize = 8;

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

struct Word {
    stem: u64,
    is_meaningful: bool,
    scores: Scores,
}

/// What a word adds to the tools' scores.
enum Scores {
    OfEach(Vec<f32>),
    /// Numbers and names fit few tools, and are most of the words there are.
    OfFew(Vec<(u32, f32)>),
}

impl Scores {
    fn add_to(&self, sums: &mut [f32]) {
        match self {
            Scores::OfEach(scores) => {
                sums.iter_mut().zip(scores).for_each(|(sum, score)| *sum += score)
            }
            Scores::OfFew(postings) => add(postings, sums),
        }
    }
}

fn add(postings: &[(u32, f32)], sums: &mut [f32]) {
    postings.iter().for_each(|&(tool, score)| sums[tool as usize] += score);
}

/// The words that one thread has seen.
#[derive(Default)]
pub struct Scratch {
    positions: HashMap<String, usize>,
    words: Vec<Word>,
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
        let seen = &scratch.words;
        let stem = |&word: &usize| (seen[word].stem, seen[word].is_meaningful);
        let mut pairs = pair_features(&words.iter().map(stem).collect_vec());
        words.retain(|&word| seen[word].is_meaningful);
        let with_repeats = words.len();
        // In the order of their stems, so that sums do not depend on which words a thread met first.
        words.sort_by_key(|&word| seen[word].stem);
        words.dedup_by_key(|word| seen[*word].stem);
        // No pair comes twice unless a stem does.
        if words.len() < with_repeats {
            pairs.sort_unstable();
            pairs.dedup();
        }
        let mut scores = vec![0.0; self.tools];
        words.iter().for_each(|&word| seen[word].scores.add_to(&mut scores));
        self.postings_of(&pairs, scratch).for_each(|postings| add(postings, &mut scores));
        (scores, words.len())
    }

    /// The few words of the request that count most for a tool.
    pub fn telling_words(&self, request: &str, tool: usize, scratch: &mut Scratch) -> Vec<String> {
        let mut scored: Vec<(f32, String)> = Vec::new();
        for word in request_words(request) {
            let (position, mut scores) = (self.look_up(&word, scratch), vec![0.0; self.tools]);
            scratch.words[position].scores.add_to(&mut scores);
            scored.extend(scores.get(tool).map(|&score| (score, word)));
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
        let (stem, is_meaningful) = (stem_feature(word), !text::is_stop_word(word));
        let features = if is_meaningful { word_features(word, stem) } else { Vec::new() };
        let postings = self.postings_of(&features, scratch).collect_vec().concat();
        let (size, scores) = if postings.len() * FEW <= self.tools {
            (2 * postings.len(), Scores::OfFew(postings))
        } else {
            let mut scores = vec![0.0; self.tools];
            add(&postings, &mut scores);
            (self.tools, Scores::OfEach(scores))
        };
        scratch.size += size + 32;
        scratch.positions.insert(word.into(), scratch.words.len());
        scratch.words.push(Word { stem, is_meaningful, scores });
        scratch.words.len() - 1
    }

    /// For each feature, the tools that have it. It goes in steps, so that the waits for memory overlap.
    fn postings_of(
        &self,
        features: &[u64],
        Scratch { sought, .. }: &mut Scratch,
    ) -> impl Iterator<Item = &[(u32, f32)]> {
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
        sought.iter().map(|(_, holders)| &self.postings[holders.clone()])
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
