//! What people add to a definition in `tool_manifest.yaml`.

use serde::{Deserialize, Serialize};
use toolhone_base::Tier;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Guidance {
    /// The description, up to its "Use for:" and "Not for:".
    pub description: String,
    pub use_for: String,
    pub not_for: String,
    pub keywords: Vec<String>,
    pub tags: Vec<String>,
    /// Keywords that count in a tool's recent output.
    pub output_keywords: Vec<String>,
    /// Each is a set of tools that have all been used lately.
    pub after_tools: Vec<Vec<String>>,
    pub rules: Vec<Rule>,
    /// It is loaded only when a request names it.
    pub is_manual: bool,
    pub tier: Option<Tier>,
    pub gated: Option<bool>,
    pub deprecated: bool,
    pub examples: Vec<Example>,
    pub not_examples: Vec<Example>,
    /// A skill's or a workflow's file, as the manifest writes it.
    pub path: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Example {
    pub scenario: String,
    pub command: String,
    pub reasoning: String,
}

/// Conditions on a request that must all hold. Of a list, any one will do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub keywords: Vec<String>,
    pub services: Vec<String>,
    pub min_urls: usize,
    pub min_items: usize,
    pub confidence: f32,
}
