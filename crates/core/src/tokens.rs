//! Token counts. The only module that knows tiktoken.

use std::cell::RefCell;

use foldhash::HashMap;
use tiktoken_rs::{CoreBPE, cl100k_base_singleton, o200k_base_singleton};
use toolhone_base::Tokenizer;

/// The encoder's pattern overflows its stack on a very long run of one kind of character.
const LONGEST_PIECE: usize = 100_000;

thread_local! {
    /// Counts of pieces, for each tokenizer. Fitting a card counts the same words many times.
    static COUNTS: RefCell<[HashMap<Box<str>, usize>; 2]> = RefCell::default();
}

/// Cuts where both vocabularies always end a token: before a space that follows something else,
/// and between a letter and a quote.
fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let ends_token = |pair: &[u8]| match pair[1] {
            b' ' => pair[0].is_ascii_graphic(),
            b'"' => pair[0].is_ascii_alphabetic(),
            _ => false,
        };
        let limit = rest.floor_char_boundary(LONGEST_PIECE);
        let end =
            rest.as_bytes()[..limit].windows(2).position(ends_token).map_or(limit, |at| at + 1);
        let piece;
        (piece, rest) = rest.split_at(end);
        (end > 0).then_some(piece)
    })
}

pub trait CountTokens {
    fn count(self, text: &str) -> usize;
}

impl CountTokens for Tokenizer {
    fn count(self, text: &str) -> usize {
        COUNTS.with_borrow_mut(|counts| {
            let counts = &mut counts[self as usize];
            let mut count = |piece: &str| match counts.get(piece) {
                Some(&known) => known,
                None => *counts
                    .entry(piece.into())
                    .or_insert(encoder(self).encode_ordinary(piece).len()),
            };
            pieces(text).map(&mut count).sum()
        })
    }
}

/// The first call builds the vocabulary, which takes long enough for other work to overlap with it.
pub fn encoder(tokenizer: Tokenizer) -> &'static CoreBPE {
    match tokenizer {
        Tokenizer::O200k => o200k_base_singleton(),
        Tokenizer::Cl100k => cl100k_base_singleton(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use toolhone_base::Tokenizer;

    #[test]
    fn counting_by_pieces_is_exact() {
        let parts = [
            " ", "  ", "\n", "\"", "it's", "Word", "HTTP", "12345", ".", "\":{", "é", "検索", "/",
            "\u{a0}",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..12).map(|_| parts[random.usize(..parts.len())]).collect();
            for tokenizer in [Tokenizer::O200k, Tokenizer::Cl100k] {
                assert_eq!(
                    tokenizer.count(&text),
                    encoder(tokenizer).encode_ordinary(&text).len(),
                    "{text:?}"
                );
            }
        }
    }

    #[test]
    fn special_markers_count_as_plain_text() {
        assert_eq!(Tokenizer::O200k.count("hello world"), 2);
        assert!(Tokenizer::O200k.count("<|endoftext|>") > 1);
    }
}
