//! The tools that the proxy adds to a server's.

use itertools::Itertools;
use serde_json::{Value, json};
use strum::VariantArray;
use toolhone_base::Level;

use crate::{stats, text};

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::IntoStaticStr)]
#[derive(strum::VariantArray)]
#[strum(const_into_str)]
pub enum ProxyTool {
    #[strum(serialize = "describe_tool")]
    Describe,
    #[strum(serialize = "find_tools")]
    Find,
    #[strum(serialize = "call_read_only_tool")]
    CallReadOnly,
    #[strum(serialize = "call_gated_tool")]
    CallGated,
}

/// Up to this many hidden tools are named in `find_tools`; of more, their commonest words are.
const MOST_NAMED: usize = 60;

impl ProxyTool {
    /// The one that a logged name ends with; clients put the server in front.
    pub fn in_name(name: &str) -> Option<ProxyTool> {
        ProxyTool::VARIANTS.iter().copied().find(|tool| name.ends_with(tool.into_str()))
    }

    pub fn is_wrapper(self) -> bool {
        matches!(self, ProxyTool::CallReadOnly | ProxyTool::CallGated)
    }

    pub fn offered(level: Level, hides_any: bool) -> &'static [ProxyTool] {
        match level {
            Level::Original | Level::Cards => &[],
            Level::Tiered if hides_any => ProxyTool::VARIANTS,
            Level::Lean | Level::Index | Level::Tiered => &[ProxyTool::Describe],
        }
    }

    pub fn definition(self, name: &str, server: &str, hidden: &[&str]) -> Value {
        let description = match self {
            ProxyTool::Describe => format!(
                "Get the full definition of one of {server}'s tools: all of its description and parameters."
            ),
            ProxyTool::Find => format!(
                "Find {server}'s {} by task or by name. Use it before deciding that no tool fits. {}",
                text::count(hidden.len(), "unlisted tool"),
                overview(hidden)
            ),
            ProxyTool::CallReadOnly => "Call a found tool that only reads.".into(),
            ProxyTool::CallGated => "Call a found tool that may write, delete or execute.".into(),
        };
        let text = json!({"type": "string"});
        let (properties, required) = match self {
            ProxyTool::Describe => (json!({"name": text}), "name"),
            ProxyTool::Find => (json!({"query": text, "limit": {"type": "integer"}}), "query"),
            _ => (json!({"name": text, "arguments": {"type": "object"}}), "name"),
        };
        let hints = match self {
            ProxyTool::CallReadOnly => json!({"readOnlyHint": true}),
            ProxyTool::CallGated => json!({"readOnlyHint": false, "destructiveHint": true}),
            _ => json!({"readOnlyHint": true, "openWorldHint": false}),
        };
        let schema = json!({"type": "object", "properties": properties, "required": [required]});
        json!({"name": name, "description": description, "inputSchema": schema, "annotations": hints})
    }
}

/// An agent does not search for what it has no reason to think is there.
fn overview(hidden: &[&str]) -> String {
    if hidden.len() <= MOST_NAMED {
        return format!("They are: {}.", hidden.join(", "));
    }
    let words = hidden.iter().flat_map(|name| text::words(name));
    let commonest = stats::commonest(words.filter(|word| !text::is_stop_word(word)));
    let mut topics = commonest.into_iter().take(2 * MOST_NAMED).map(|(word, _)| word);
    format!("Their names speak of: {}.", topics.join(" "))
}
