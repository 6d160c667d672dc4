//! BM25 over stems, pairs of stems and four-letter pieces of words, with past requests appended
//! to each tool's text. Terms are kept as hashes, so an index holds no user's words.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Lesson;
use super::profile::Profile;
use crate::model::key;
use crate::text;

const SATURATION: f32 = 1.5;
const LENGTH_NORMALISATION: f32 = 0.75;
/// Above one, rare terms count for more than plain BM25 gives them.
const RARITY_POWER: f32 = 1.5;
const PAIR_WEIGHT: f32 = 0.45;
const PIECE_WEIGHT: f32 = 0.22;
/// What a ten-word request adds to a tool's text, against one for its description.
const LESSON_WEIGHT: f32 = 0.7;
/// Stems with which people ask for anything at all.
const POLITE: &str = "abl assist base best detail differ find get give good hello help hey hi how \
    inform kind know let like look make need new provid realli relat show specif tell thank tool \
    use various want when where who whi";
const POLITE_WEIGHT: f32 = 0.2;
/// A long paste is read at both ends, where the question is.
const WORDS_AT_EACH_END: usize = 100;
/// Bounds the memory of one thread's remembered words.
const REMEMBERED_SCORES: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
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
}

/// A feature's kind travels in its two lowest bits.
#[derive(Clone, Copy)]
enum Kind {
    Stem,
    PoliteStem,
    Pair,
    Piece,
}

fn feature(kind: Kind, parts: &[&[u8]]) -> u64 {
    key(parts) << 2 | kind as u64
}

fn bucket_of(feature: u64, buckets: usize) -> usize {
    ((u128::from(feature) * buckets as u128) >> 64) as usize
}

fn weight_of(feature: u64) -> f32 {
    [1.0, POLITE_WEIGHT, PAIR_WEIGHT, PIECE_WEIGHT][(feature & 3) as usize]
}

fn stem_feature(word: &str) -> u64 {
    static STEMS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| POLITE.split_ascii_whitespace().collect());
    let stem = text::stem(word);
    feature(if STEMS.contains(&*stem) { Kind::PoliteStem } else { Kind::Stem }, &[stem.as_bytes()])
}

/// Neighbouring stems in order; and, counting for less, stems up to two apart in any order, and a
/// stem with the small word beside it. Each word is its stem, and whether it carries meaning.
fn pair_features(words: &[(u64, bool)]) -> Vec<u64> {
    let pair = |kind, tag: u8, first: u64, second: u64| {
        feature(kind, &[[first.to_le_bytes(), second.to_le_bytes(), [tag; 8]].as_flattened()])
    };
    let stems: Vec<u64> =
        words.iter().filter(|(_, is_meaningful)| *is_meaningful).map(|&(stem, _)| stem).collect();
    let ordered = stems.windows(2).map(|two| pair(Kind::Pair, 0, two[0], two[1]));
    let near = [1, 2].into_iter().flat_map(|gap| stems.iter().zip(stems.iter().skip(gap)));
    let unordered = near.map(|(&a, &b)| pair(Kind::Piece, 1, a.min(b), a.max(b)));
    let with_small_word = words
        .windows(2)
        .filter(|two| two[0].1 != two[1].1)
        .map(|two| pair(Kind::Piece, 2, two[0].0, two[1].0));
    ordered.chain(unordered).chain(with_small_word).collect()
}

/// Pieces match what stems miss: compounds, typos and other languages' endings.
fn piece_features(word: &str) -> Vec<u64> {
    let marked = format!("<{word}>");
    let pieces = marked.as_bytes().windows(marked.len().min(4)).take(24);
    pieces
        .filter(|_| !word.starts_with(text::is_cjk))
        .map(|piece| feature(Kind::Piece, &[piece]))
        .collect()
}

fn request_words(request: &str) -> Vec<String> {
    let mut words = text::words(request);
    if words.len() > 2 * WORDS_AT_EACH_END {
        words.drain(WORDS_AT_EACH_END..words.len() - WORDS_AT_EACH_END);
    }
    words
}

/// The features of some words, with repeats, and how many of the words carry meaning.
pub fn features(words: &[String]) -> (Vec<u64>, usize) {
    let stems: Vec<(u64, bool)> =
        words.iter().map(|word| (stem_feature(word), !text::is_stop_word(word))).collect();
    let meaningful = words.iter().zip(&stems).filter(|(_, (_, is_meaningful))| *is_meaningful);
    let own = meaningful
        .clone()
        .flat_map(|(word, &(stem, _))| piece_features(word).into_iter().chain([stem]));
    (own.chain(pair_features(&stems)).collect(), meaningful.count())
}

impl Index {
    pub fn new(profiles: &[Profile], lessons: &[Lesson<'_>]) -> Index {
        let mut by_tool = vec![Vec::new(); profiles.len()];
        lessons.iter().for_each(|lesson| by_tool[lesson.tool].push(lesson));
        let taught: Vec<Profile> = profiles
            .par_iter()
            .zip(by_tool)
            .map(|(profile, lessons)| taught(profile, &lessons))
            .collect();
        let mean_length = (taught.iter().map(|profile| profile.length).sum::<f32>()
            / profiles.len() as f32)
            .max(1.0);
        let counted = taught.iter().zip(0..).flat_map(|(profile, tool)| {
            profile.features.iter().map(move |(&feature, &count)| (feature, tool, count))
        });
        let mut counted: Vec<(u64, u32, f32)> = counted.collect();
        counted.par_sort_unstable_by_key(|&(feature, tool, _)| (feature, tool));

        // Rarity is relative to that of a term which one tool has, so scores mean the same in any catalog.
        let tools = profiles.len() as f32;
        let rarity = |holders: f32| {
            (1.0 + (tools - holders + 0.5) / (holders + 0.5)).ln().powf(RARITY_POWER)
        };
        let (k1, b) = (SATURATION, LENGTH_NORMALISATION);
        let mut index = Index {
            tools: profiles.len(),
            features: Vec::new(),
            buckets: Vec::new(),
            starts: vec![0],
            postings: Vec::with_capacity(counted.len()),
        };
        for holders in counted.chunk_by(|a, b| a.0 == b.0) {
            // A term that one tool has often and others by chance counts as nearly that tool's alone.
            let (sum, squares) = holders.iter().fold((0.0, 0.0), |(sum, squares), &(.., count)| {
                (sum + count, squares + count * count)
            });
            let effective = sum * sum / squares;
            let weight = weight_of(holders[0].0) * rarity(effective) / rarity(1.0);
            index.postings.extend(holders.iter().map(|&(_, tool, count)| {
                let damping = k1 * (1.0 - b + b * taught[tool as usize].length / mean_length);
                (tool, weight * count * (k1 + 1.0) / (count + damping))
            }));
            index.features.push(holders[0].0);
            index.starts.push(index.postings.len() as u32);
        }
        for (at, &feature) in (0..).zip(&index.features) {
            index
                .buckets
                .resize(index.buckets.len().max(bucket_of(feature, index.features.len()) + 1), at);
        }
        index.buckets.resize(index.features.len() + 1, index.features.len() as u32);
        index
    }

    /// Every tool's score, where one word that only it has gives about 1; and the request's length.
    pub fn scores(&self, request: &str, scratch: &mut Scratch) -> (Vec<f32>, usize) {
        if scratch.words.len() * self.tools.max(64) > REMEMBERED_SCORES {
            *scratch = Scratch::default();
        }
        let mut words: Vec<usize> =
            request_words(request).into_iter().map(|word| self.look_up(word, scratch)).collect();
        let mut pairs = pair_features(
            &words
                .iter()
                .map(|&word| (scratch.words[word].0, scratch.words[word].2))
                .collect::<Vec<_>>(),
        );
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
        pairs.into_iter().for_each(|pair| self.add(pair, &mut scores));
        (scores, words.len())
    }

    /// The few words of the request that count most for a tool.
    pub fn telling_words(&self, request: &str, tool: usize, scratch: &mut Scratch) -> Vec<String> {
        let mut scored: Vec<(f32, String)> = Vec::new();
        for word in request_words(request) {
            let position = self.look_up(word.clone(), scratch);
            scored.extend(scratch.words[position].1.get(tool).map(|&score| (score, word)));
        }
        scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        scored.dedup();
        let floor = scored.first().map_or(0.0, |(top, _)| top / 4.0);
        scored
            .into_iter()
            .take(4)
            .filter(|(score, _)| *score > floor)
            .map(|(_, word)| word)
            .collect()
    }

    fn look_up(&self, word: String, scratch: &mut Scratch) -> usize {
        *scratch.positions.entry(word).or_insert_with_key(|word| {
            let (stem, mut scores) = (stem_feature(word), vec![0.0; self.tools]);
            let is_meaningful = !text::is_stop_word(word);
            piece_features(word)
                .into_iter()
                .chain([stem])
                .filter(|_| is_meaningful)
                .for_each(|feature| self.add(feature, &mut scores));
            scratch.words.push((
                stem,
                if scores.iter().any(|&score| score > 0.0) { scores } else { Vec::new() },
                is_meaningful,
            ));
            scratch.words.len() - 1
        })
    }

    fn add(&self, feature: u64, scores: &mut [f32]) {
        let guess = bucket_of(feature, self.features.len());
        let bucket = self
            .buckets
            .get(guess..guess + 2)
            .map_or(0..0, |ends| ends[0] as usize..ends[1] as usize);
        if let Some(at) = bucket.into_iter().find(|&at| self.features[at] == feature) {
            let postings = &self.postings[self.starts[at] as usize..self.starts[at + 1] as usize];
            postings.iter().for_each(|&(tool, score)| scores[tool as usize] += score);
        }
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
        features
            .into_iter()
            .for_each(|feature| *profile.features.entry(feature).or_default() += weight);
        profile.length += weight * length as f32;
    }
    profile
}
