//! The words of a sentence, with the marks that show a name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{pattern, text};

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

pub fn words(sentence: &str) -> Vec<Word> {
    let word = pattern!(r"[/@$]?[A-Za-z0-9_](?:[A-Za-z0-9_:./'’-]*[A-Za-z0-9])?");
    let mut end = 0;
    let of_match = |found: regex::Match<'_>| {
        let gap = &sentence[std::mem::replace(&mut end, found.end())..found.start()];
        let (prefix, written) = match found.as_str().split_at(1) {
            // `~/bin` and `./run` are paths.
            ("/", _) if gap.ends_with(['~', '.', '}']) => (None, found.as_str()),
            ("/" | "$", name) => (Some(Noun::Skill), name),
            ("@", name) => (Some(Noun::Agent), name.strip_prefix("agent-").unwrap_or(name)),
            _ => (found.as_str().starts_with("mcp__").then_some(Noun::Tool), found.as_str()),
        };
        let marks = ['`', '*', '"', '\''];
        let mut lower = written.replace('’', "'");
        lower.make_ascii_lowercase();
        Word {
            written: written.into(),
            noun: Noun::of(&lower),
            lower,
            is_marked: gap.ends_with(marks) && sentence[end..].starts_with(marks),
            prefix,
            is_marked_as_agent: found.as_str().starts_with("@agent-"),
            opens_clause: found.start() == gap.len()
                || gap.contains([',', ':', '(', '—', '–', '-', '→', '>']),
            start: found.start(),
            end,
        }
    };
    word.find_iter(sentence).map(of_match).collect()
}
