//! Words and stems for matching requests with tools.

use std::cell::RefCell;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

const STOP_WORDS: &str = "a about all also am an and any are as at be been being but by can could \
    d did do does for from had has have he her here him his i if in into is it its just ll m may \
    me might my no not of on or our please re s shall she should so some such t than that the \
    their them then there these they this those to us ve very was we were what which will with \
    would you your";

const REMEMBERED_STEMS: usize = 50_000;

pub fn is_stop_word(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| STOP_WORDS.split_ascii_whitespace().collect());
    WORDS.contains(word)
}

/// Whether the character is of a script that is matched by pairs: Chinese, Japanese, Korean or Thai.
pub fn is_cjk(character: char) -> bool {
    matches!(character,
        '\u{0E00}'..='\u{0E7F}' | '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}'
        | '\u{AC00}'..='\u{D7AF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{2FA1F}')
}

/// Lower-case words. Identifiers are split, and text without spaces gives overlapping pairs.
pub fn words(text: &str) -> Vec<String> {
    let mut words = Vec::with_capacity(text.len() / 6);
    each_word(text, |word| words.push(word.into()));
    words
}

/// The same words, without making a string of each.
pub fn each_word(text: &str, mut take: impl FnMut(&str)) {
    if text.is_ascii() {
        let (bytes, lower, mut start) = (text.as_bytes(), text.to_ascii_lowercase(), 0);
        for (at, byte) in
            bytes.iter().chain(b" ").enumerate().filter(|(_, it)| !it.is_ascii_lowercase())
        {
            let is_gap = !byte.is_ascii_alphanumeric();
            if at > start && (is_gap || starts_word(bytes, at)) {
                take(&lower[start..at]);
                start = at;
            }
            start += usize::from(is_gap);
        }
        return;
    }
    let characters: Vec<char> = text.nfkc().collect();
    let same_word =
        |a: &char, b: &char| a.is_alphanumeric() == b.is_alphanumeric() && is_cjk(*a) == is_cjk(*b);
    for run in characters.chunk_by(same_word).filter(|run| run[0].is_alphanumeric()) {
        if is_cjk(run[0]) {
            run.windows(run.len().min(2)).for_each(|pair| take(&String::from_iter(pair)));
            continue;
        }
        let mut start = 0;
        for end in (1..=run.len()).filter(|&end| end == run.len() || starts_word(run, end)) {
            take(&String::from_iter(run[start..end].iter().flat_map(|c| c.to_lowercase())));
            start = end;
        }
    }
}

/// The humps of `parseHTTPHeader`; the "s" of `URLs` is none.
fn starts_word(run: &[impl Copy + Into<char>], index: usize) -> bool {
    let at = |index: usize| run.get(index).map_or(' ', |&letter| letter.into());
    at(index).is_uppercase()
        && (!at(index - 1).is_uppercase()
            || (at(index + 1).is_lowercase() && at(index + 2).is_lowercase()))
}

pub fn stem(word: &str) -> String {
    with_stem(word, str::to_owned)
}

pub fn with_stem<T>(word: &str, take: impl FnOnce(&str) -> T) -> T {
    thread_local! {
        /// Stemming the same words again was an eighth of a large night.
        static STEMS: RefCell<HashMap<Box<str>, String>> = RefCell::default();
    }
    if word.bytes().all(|byte| byte.is_ascii_digit()) {
        return take(word);
    }
    STEMS.with_borrow_mut(|stems| {
        if let Some(stem) = stems.get(word) {
            return take(stem);
        }
        if stems.len() == REMEMBERED_STEMS {
            stems.clear();
        }
        let stem = Stemmer::create(Algorithm::English).stem(word).into_owned();
        take(stems.entry(word.into()).or_insert(stem))
    })
}

/// The stems of the words that carry meaning.
pub fn terms(text: &str) -> Vec<String> {
    words(text).iter().filter(|word| !is_stop_word(word)).map(|word| stem(word)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_into_words() {
        assert_eq!(
            words("parseHTTPHeader git_log URLs"),
            ["parse", "http", "header", "git", "log", "urls"]
        );
        assert_eq!(terms("Show me the failing tests"), ["show", "fail", "test"]);
    }

    #[test]
    fn text_without_spaces_gives_pairs() {
        assert_eq!(words("天気予報API"), ["天気", "気予", "予報", "api"]);
    }
}
