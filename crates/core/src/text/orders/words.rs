//! The words of a sentence, with the marks that show a name.

use std::iter::successors;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text;

/// What a text calls the thing that it names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[derive(strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Noun {
    Skill,
    Agent,
    Server,
    Tool,
}

pub struct Word {
    /// Without any `/`, `$` or `@` in front.
    pub written: String,
    pub lower: String,
    /// What it means, if it is a word like "skill".
    pub noun: Option<Noun>,
    /// It stands alone in backticks, bold or quotes.
    pub is_marked: bool,
    /// What a `/`, `$`, `@` or `mcp__` in front says that it is.
    pub prefix: Option<Noun>,
    /// It was written `@agent-NAME`.
    pub is_marked_as_agent: bool,
    /// Punctuation parts it from the word before.
    pub opens_clause: bool,
    pub start: usize,
    pub end: usize,
}

impl Word {
    /// Whether it is spelt as no ordinary word is.
    pub fn is_compound(&self) -> bool {
        self.written.contains(['-', ':', '_'])
    }

    pub fn is_in(&self, list: &str) -> bool {
        self.prefix.is_none() && text::listed(list, &self.lower)
    }
}

impl Noun {
    fn of(lower: &str) -> Option<Noun> {
        match lower.trim_end_matches('s') {
            "skill" | "sub-skill" | "subskill" => Some(Noun::Skill),
            "agent" | "subagent" | "sub-agent" | "subagent_type" | "agent_type" => {
                Some(Noun::Agent)
            }
            "mcp" | "server" => Some(Noun::Server),
            "tool" => Some(Noun::Tool),
            _ => None,
        }
    }
}

/// Where the first word after `from` lies. It may have a `/`, `@` or `$` in front, and marks within.
fn next_word(sentence: &str, from: usize) -> Option<Range<usize>> {
    let bytes = sentence.as_bytes();
    let first =
        (from..bytes.len()).find(|&at| bytes[at].is_ascii_alphanumeric() || bytes[at] == b'_')?;
    let has_prefix = first > from && b"/@$".contains(&bytes[first - 1]);
    let is_within = |it: char| {
        it.is_ascii_alphanumeric() || matches!(it, '_' | ':' | '.' | '/' | '\'' | '’' | '-')
    };
    let rest = sentence[first + 1..].split(|it| !is_within(it)).next()?;
    let rest = rest.trim_end_matches(|it: char| !it.is_ascii_alphanumeric());
    Some(first - usize::from(has_prefix)..first + 1 + rest.len())
}

pub fn words(sentence: &str) -> Vec<Word> {
    let mut end = 0;
    let word_at = |place: Range<usize>| {
        let gap = &sentence[std::mem::replace(&mut end, place.end)..place.start];
        let (start, found) = (place.start, &sentence[place]);
        let (prefix, written) = match found.split_at(1) {
            // `~/bin` and `./run` are paths.
            ("/", _) if gap.ends_with(['~', '.', '}']) => (None, found),
            ("/" | "$", name) => (Some(Noun::Skill), name),
            ("@", name) => (Some(Noun::Agent), name.strip_prefix("agent-").unwrap_or(name)),
            _ => (found.starts_with("mcp__").then_some(Noun::Tool), found),
        };
        let marks = ['`', '*', '"', '\''];
        let mut lower =
            if written.is_ascii() { written.into() } else { written.replace('’', "'") };
        lower.make_ascii_lowercase();
        Word {
            written: written.into(),
            noun: Noun::of(&lower),
            lower,
            is_marked: gap.ends_with(marks) && sentence[end..].starts_with(marks),
            prefix,
            is_marked_as_agent: found.starts_with("@agent-"),
            opens_clause: start == gap.len()
                || gap.contains([',', ':', '(', '—', '–', '-', '→', '>']),
            start,
            end,
        }
    };
    successors(next_word(sentence, 0), |last| next_word(sentence, last.end)).map(word_at).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_word_keeps_its_inner_marks_and_no_outer_ones() {
        let found = super::words("Don’t run `a:b-c`, /x/y. @agent-z é_ $1— _-");
        let found: Vec<&str> = found.iter().map(|word| &*word.lower).collect();
        assert_eq!(found, ["don't", "run", "a:b-c", "x/y", "z", "_", "1", "_"]);
    }
}
