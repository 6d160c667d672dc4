//! Words and stems for matching requests with tools.

use std::sync::LazyLock;

use foldhash::HashSet;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

const STOP_WORDS: &str = "a about all also am an and any are as at be been being but by can could \
    d did do does for from had has have he her here him his i if in into is it its just ll m may \
    me might my no not of on or our please re s shall she should so some such t than that the \
    their them then there these they this those to us ve very was we were what which will with \
    would you your";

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
    let is_ascii = text.is_ascii();
    let characters: Vec<char> =
        if is_ascii { text.bytes().map(char::from).collect() } else { text.nfkc().collect() };
    let mut words = Vec::with_capacity(characters.len() / 4);
    let same_word =
        |a: &char, b: &char| a.is_alphanumeric() == b.is_alphanumeric() && is_cjk(*a) == is_cjk(*b);
    for run in characters.chunk_by(same_word).filter(|run| run[0].is_alphanumeric()) {
        if is_cjk(run[0]) {
            words.extend(run.windows(run.len().min(2)).map(String::from_iter));
            continue;
        }
        let mut start = 0;
        for end in (1..=run.len()).filter(|&end| end == run.len() || starts_word(run, end)) {
            let letters = run[start..end].iter();
            words.push(match is_ascii {
                true => letters.map(char::to_ascii_lowercase).collect(),
                false => letters.flat_map(|c| c.to_lowercase()).collect(),
            });
            start = end;
        }
    }
    words
}

/// The humps of `parseHTTPHeader`; the "s" of `URLs` is none.
fn starts_word(run: &[char], index: usize) -> bool {
    let lower_at = |index: usize| run.get(index).is_some_and(|c| c.is_lowercase());
    run[index].is_uppercase()
        && (!run[index - 1].is_uppercase() || (lower_at(index + 1) && lower_at(index + 2)))
}

pub fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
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
