//! Text for people, for hashes and for file names.

mod display;
mod file_name;

use sha2::{Digest, Sha256};

pub use display::{
    clip, count, fence, is_hidden, longest_backtick_run, one_line, percent, printable, series,
    thousands, when,
};
pub use file_name::{decode_file_name, file_name, file_names};

/// A little over half of the letters, or of their pairs, must agree for a name to be suggested.
const CLOSE: f64 = 0.55;

/// Whether `word` is among the space-separated words of `list`.
pub fn listed(list: &str, word: &str) -> bool {
    // The first test is much the quicker, and most words fail it.
    list.contains(word) && list.split_ascii_whitespace().any(|entry| entry == word)
}

/// The number of the line that a byte is on.
pub fn line_at(source: &str, offset: usize) -> usize {
    source.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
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
    let close = scored.filter(|(likeness, _)| *likeness >= CLOSE);
    close.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, candidate)| candidate)
}

/// "Did you mean `x`?", if any of the candidates is close.
pub fn suggestion<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(wanted, known).map(|meant| format!("Did you mean `{meant}`?"))
}

/// For a word that is none of an enum's names.
pub fn expected<T: strum::VariantNames>() -> String {
    format!("expected one of: {}", T::VARIANTS.join(", "))
}

pub fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
