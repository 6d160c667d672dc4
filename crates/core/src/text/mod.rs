//! Words, sentences, shell commands and secrets.

pub mod marked;
pub mod orders;
mod planted;
mod redact;
mod request;
mod sentences;
pub mod shell;
mod terms;
mod texts;

pub use planted::planted_instruction;
pub use redact::{quotable, redact, redact_name, redact_within};
pub use regex::Regex;
pub use request::{is_correction, is_follow_up};
pub use sentences::{
    Sentence, announces_deprecation, irreversibility, margins, sentences, without_filler,
};
pub use terms::{each_word, is_cjk, is_stop_word, stem, terms, with_stem, words};
pub use texts::{TextId, Texts};
pub use toolhone_base::text::*;

/// A regular expression that is compiled on first use.
#[macro_export]
macro_rules! pattern {
    ($($piece:literal),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<$crate::text::Regex> = std::sync::LazyLock::new(|| {
            $crate::text::Regex::new(concat!($($piece),+)).expect("the pattern is valid")
        });
        &*PATTERN
    }};
}

/// Of a pattern whose alternatives each have a group, the one that matched.
pub fn first_group<'a>(found: &regex::Captures<'a>) -> Option<&'a str> {
    found.iter().skip(1).flatten().next().map(|group| group.as_str())
}

#[cfg(test)]
mod tests {
    /// A pattern is compiled on first use, which for some is a rare error in a rare log.
    #[test]
    #[expect(clippy::disallowed_methods, reason = "it reads the source")]
    fn every_pattern_in_the_source_is_valid() {
        let literal = r##"r#"(?s:(.*?))"#|r?"([^"]*)""##;
        let call =
            regex::Regex::new(&format!(r"pattern!\(((?:\s*(?:{literal}),?)+)\s*\)")).unwrap();
        let (literal, mut found) = (regex::Regex::new(literal).unwrap(), 0);
        let folders = ["..", "../../src"].map(|it| format!("{}/{it}", env!("CARGO_MANIFEST_DIR")));
        for file in folders.iter().flat_map(walkdir::WalkDir::new) {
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
