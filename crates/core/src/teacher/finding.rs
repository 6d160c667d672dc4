//! What the Teacher says of one tool.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::ToolId;

use super::labels::Evidence;
use crate::stats::Rate;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Underused,
    Suspected,
    Healthy,
    #[default]
    InsufficientEvidence,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub tool: ToolId,
    pub verdict: Verdict,
    pub summary: String,
    /// What a firmer verdict would need.
    pub missing: Option<String>,
    pub opportunities: u64,
    pub missed: u64,
    /// Of the misses, those that rest on the judge alone and whose request succeeded all the same.
    pub served: u64,
    /// Requests in transcripts that only the judge takes for misses. They are in no other count.
    #[serde(default)]
    pub guessed: usize,
    pub sessions: usize,
    /// The 95% interval of the share missed.
    pub interval: Option<(f64, f64)>,
    pub alternatives: Vec<Alternative>,
    /// For each kind of evidence, misses out of opportunities.
    pub evidence: BTreeMap<Evidence, Rate>,
    pub success_when_used: Rate,
    pub success_when_missed: Rate,
    pub trend: Trend,
    pub samples: Vec<Sample>,
    /// Its own calls fail so often that avoiding it is reasonable.
    pub needs_repair: bool,
    pub gated: bool,
    /// Only a catalog tool can get a text; a client's own cannot.
    pub in_catalog: bool,
}

impl Finding {
    /// Whether most of its misses are skips.
    pub fn rests_on_asks(&self) -> bool {
        self.evidence.get(&Evidence::Asked).is_some_and(|asked| 2 * asked.count > self.missed)
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Alternative {
    pub tool: ToolId,
    pub count: u64,
    /// It is a shell command, and no tool.
    pub shell: bool,
}

/// Misses out of opportunities, before and after the middle of the time that they span.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Trend {
    pub earlier: Rate,
    pub later: Rate,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    /// For `toolhone label`.
    pub request_id: String,
    pub request: String,
    pub evidence: Evidence,
    pub time: chrono::DateTime<chrono::Utc>,
    pub source: String,
    pub line: u32,
}
