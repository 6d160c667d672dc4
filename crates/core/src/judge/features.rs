//! The terms of a text: stems, pairs of stems and four-letter pieces of words. They are hashes, so
//! an index holds no user's words.

use std::sync::LazyLock;

use foldhash::HashSet;
use toolhone_base::key;

use crate::text;

const PAIR_WEIGHT: f32 = 0.45;
const PIECE_WEIGHT: f32 = 0.22;
/// A longer word is a path or an id.
const MOST_PIECES: usize = 24;

/// Stems with which people ask for anything at all.
const POLITE: &str = "abl assist base best detail differ find get give good hello help hey hi how \
    inform kind know let like look make need new provid realli relat show specif tell thank tool \
    use various want when where who whi";
const POLITE_WEIGHT: f32 = 0.2;
/// A long paste is read at both ends, where the question is.
const WORDS_AT_EACH_END: usize = 100;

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

pub fn weight_of(feature: u64) -> f32 {
    [1.0, POLITE_WEIGHT, PAIR_WEIGHT, PIECE_WEIGHT][(feature & 3) as usize]
}

pub fn stem_feature(word: &str) -> u64 {
    static STEMS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| POLITE.split_ascii_whitespace().collect());
    text::with_stem(word, |stem| {
        feature(
            if STEMS.contains(stem) { Kind::PoliteStem } else { Kind::Stem },
            &[stem.as_bytes()],
        )
    })
}

/// Neighbouring stems in order; and, counting for less, stems up to two apart in any order, and a
/// stem with the small word beside it. Each word is its stem, and whether it carries meaning.
pub fn pair_features(words: &[(u64, bool)]) -> Vec<u64> {
    let pair = |kind, tag: u8, first: u64, second: u64| {
        feature(kind, &[[first.to_le_bytes(), second.to_le_bytes(), [tag; 8]].as_flattened()])
    };
    let mut stems = Vec::with_capacity(words.len());
    stems.extend(words.iter().filter(|(_, is_meaningful)| *is_meaningful).map(|&(stem, _)| stem));
    let ordered = stems.windows(2).map(|two| pair(Kind::Pair, 0, two[0], two[1]));
    let near = [1, 2].into_iter().flat_map(|gap| stems.iter().zip(stems.iter().skip(gap)));
    let unordered = near.map(|(&a, &b)| pair(Kind::Piece, 1, a.min(b), a.max(b)));
    let with_small_word = words
        .windows(2)
        .filter(|two| two[0].1 != two[1].1)
        .map(|two| pair(Kind::Piece, 2, two[0].0, two[1].0));
    let mut pairs = Vec::with_capacity(4 * words.len());
    ordered.chain(unordered).chain(with_small_word).for_each(|pair| pairs.push(pair));
    pairs
}

/// Its pieces, then its stem. Pieces match what stems miss: compounds, typos and other languages' endings.
pub fn word_features(word: &str, stem: u64) -> Vec<u64> {
    let marked = ["<", word, ">"].concat();
    let most = if word.starts_with(text::is_cjk) { 0 } else { MOST_PIECES };
    let pieces = marked.as_bytes().windows(marked.len().min(4)).take(most);
    pieces.map(|piece| feature(Kind::Piece, &[piece])).chain([stem]).collect()
}

pub fn request_words(request: &str) -> Vec<String> {
    at_both_ends(text::words(request))
}

pub fn at_both_ends<Word>(mut words: Vec<Word>) -> Vec<Word> {
    if words.len() > 2 * WORDS_AT_EACH_END {
        words.drain(WORDS_AT_EACH_END..words.len() - WORDS_AT_EACH_END);
    }
    words
}

/// The features of some words, with repeats, and how many of the words carry meaning.
pub fn features(words: &[String]) -> (Vec<u64>, usize) {
    let stems = stems_of(words);
    let meaningful = words.iter().zip(&stems).filter(|(_, (_, is_meaningful))| *is_meaningful);
    let single = meaningful.clone().flat_map(|(word, &(stem, _))| word_features(word, stem));
    (single.chain(pair_features(&stems)).collect(), meaningful.count())
}

fn stems_of(words: &[String]) -> Vec<(u64, bool)> {
    words.iter().map(|word| (stem_feature(word), !text::is_stop_word(word))).collect()
}

/// The stems that carry a request's meaning, and all the features by which `Index::scores` scores it.
pub fn request_features(request: &str) -> (Vec<u64>, Vec<u64>) {
    let words = request_words(request);
    let all = stems_of(&words);
    let (mut stems, mut features) = (Vec::new(), pair_features(&all));
    features.sort_unstable();
    features.dedup();
    for (word, &(stem, is_meaningful)) in words.iter().zip(&all) {
        if is_meaningful && !stems.contains(&stem) {
            stems.push(stem);
            features.extend(word_features(word, stem));
        }
    }
    (stems, features)
}
