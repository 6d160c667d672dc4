//! Words, sentences, shell commands and secrets.

mod display;
mod file_name;
pub mod orders;
mod page;
mod planted;
mod redact;
mod request;
mod sentences;
pub mod shell;
mod terms;

use sha2::{Digest, Sha256};

pub use display::{
    clip, count, is_hidden, longest_backtick_run, one_line, percent, printable, series, thousands,
};
pub use file_name::{decode_file_name, file_name, file_names};
pub use page::Page;
pub use planted::planted_instruction;
pub use redact::{redact, redact_name, redact_within};
pub use request::{is_correction, is_follow_up};
pub use sentences::{
    Sentence, announces_deprecation, irreversibility, margins, sentences, without_filler,
};
pub use terms::{is_cjk, is_stop_word, stem, terms, words};

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($($piece:literal),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(concat!($($piece),+)).expect("the pattern is valid")
        });
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// Whether `word` is among the space-separated words of `list`.
pub fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

/// The number of the line that a byte is on.
pub fn line_at(source: &str, offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &source.as_bytes()[..offset.min(source.len())]).count() + 1
}

/// Of a pattern whose alternatives each have a group, the one that matched.
pub fn first_group<'a>(found: &regex::Captures<'a>) -> Option<&'a str> {
    found.iter().skip(1).flatten().next().map(|group| group.as_str())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// In hex.
pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// The first 64 bits of SHA-256, in hex.
pub fn digest(text: &str) -> String {
    hex(&Sha256::digest(text)[..8])
}

/// The candidate that `wanted` most likely misspells, if any is close.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = clip(wanted, 200).to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let edits = strsim::normalized_damerau_levenshtein(&wanted, &candidate);
        edits.max(strsim::sorensen_dice(&wanted, &candidate))
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    let close = scored.filter(|(likeness, _)| *likeness >= 0.55);
    close.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    /// A pattern is compiled on first use, which for some is a rare error in a rare log.
    #[test]
    fn every_pattern_in_the_source_is_valid() {
        let literal = r##"r#"(?s:(.*?))"#|r?"([^"]*)""##;
        let call =
            regex::Regex::new(&format!(r"pattern!\(((?:\s*(?:{literal}),?)+)\s*\)")).unwrap();
        let (literal, mut found) = (regex::Regex::new(literal).unwrap(), 0);
        for file in walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")) {
            let source = std::fs::read_to_string(file.unwrap().path()).unwrap_or_default();
            for call in call.captures_iter(&source) {
                let pieces = literal.captures_iter(&call[1]).map(|it| it.extract::<1>().1[0]);
                regex::Regex::new(&pieces.collect::<String>()).unwrap();
                found += 1;
            }
        }
        assert!(found > 100, "{found}");
    }
}
