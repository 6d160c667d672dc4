//! Closed sets of values, by the names that they have in files, flags and JSON.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a call or a request ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[derive(Deserialize, JsonSchema, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Outcome {
    Success,
    Failure,
    Denied,
    Cancelled,
    #[default]
    Unknown,
}

impl Outcome {
    /// None if the work never ran to an end that is known.
    pub fn succeeded(self) -> Option<bool> {
        matches!(self, Outcome::Success | Outcome::Failure).then_some(self == Outcome::Success)
    }
}

/// What a usage record says of a tool's fit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumString)]
#[derive(strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Decision {
    Used,
    Missed,
    Misused,
    NotApplicable,
}

impl Decision {
    /// Whether it says that the tool fitted the request.
    pub fn is_fit(self) -> bool {
        matches!(self, Decision::Used | Decision::Missed)
    }
}

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[derive(Hash, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum ErrorKind {
    InvalidParams,
    UnknownTool,
    Timeout,
    Connection,
    Permission,
    RateLimit,
    NotFound,
    TooLarge,
    ExitStatus,
    Other,
}

impl ErrorKind {
    pub fn in_words(self) -> &'static str {
        match self {
            ErrorKind::InvalidParams => "invalid parameters",
            ErrorKind::UnknownTool => "unknown tool",
            ErrorKind::Timeout => "timed out",
            ErrorKind::Connection => "no connection",
            ErrorKind::Permission => "not permitted",
            ErrorKind::RateLimit => "rate-limited",
            ErrorKind::NotFound => "not found",
            ErrorKind::TooLarge => "too large",
            ErrorKind::ExitStatus => "non-zero exit",
            ErrorKind::Other => "unclassified",
        }
    }
}

/// A side of a trial.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumString)]
#[derive(strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Arm {
    Control,
    Treatment,
}

/// How much of a definition the agent sees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(JsonSchema, strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[derive(strum::VariantNames)]
#[derive(strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Level {
    Original,
    #[default]
    Cards,
    Lean,
    Index,
    Tiered,
}

impl Level {
    /// The levels that have a rendering of every tool.
    pub const RENDERED: [Level; 4] = [Level::Original, Level::Cards, Level::Lean, Level::Index];

    /// Its rendering's position. What `tiered` lists, it lists as `lean`.
    pub fn slot(self) -> usize {
        (if self == Level::Tiered { Level::Lean } else { self }) as usize
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[derive(Deserialize, JsonSchema, strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum EntryKind {
    #[default]
    Tool,
    Server,
    Skill,
    Workflow,
    Pattern,
    Agent,
}

impl EntryKind {
    /// The kind of a skill or a sub-agent, from the first part of its id.
    pub fn of_skill_or_agent(id: &str) -> Option<EntryKind> {
        let kind = id.split('/').next()?.parse().ok();
        kind.filter(|kind| matches!(kind, EntryKind::Skill | EntryKind::Agent))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[derive(strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Tier {
    /// Always loaded.
    Core,
    /// Loaded when a request needs it.
    #[default]
    Specialized,
    /// Never shown.
    Internal,
}

/// A vocabulary to count with. Providers that use another will bill other figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[derive(strum::Display)]
pub enum Tokenizer {
    #[default]
    #[serde(rename = "o200k_base")]
    #[strum(serialize = "o200k_base")]
    O200k,
    #[serde(rename = "cl100k_base")]
    #[strum(serialize = "cl100k_base")]
    Cl100k,
}
