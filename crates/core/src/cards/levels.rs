//! A tool as the agent sees it at each level.

use serde_json::{Map, Value};
use toolhone_base::{Level, Tokenizer};

use super::card::Card;
use super::parameter_notes::with_notes;
use super::schema;
use crate::tokens::CountTokens;
use crate::tool::Tool;

/// The two parts of a definition that a level changes.
#[derive(Clone)]
pub struct View {
    pub description: String,
    pub schema: Value,
}

impl View {
    pub fn original(tool: &Tool) -> View {
        View { description: tool.description().into(), schema: tool.schema().clone() }
    }

    /// One view for each of `Level::RENDERED`.
    pub fn all(tool: &Tool, card: &Card, tokenizer: Tokenizer) -> [View; 4] {
        let original = tool.description();
        let is_shorter = tokenizer.count(&card.tldr) < tokenizer.count(original);
        let tidy = schema::tidy(tool.schema(), &tool.name);
        let lean = schema::lean(&tidy);
        let short = if is_shorter { &card.tldr } else { original };
        Level::RENDERED.map(|level| match level {
            Level::Original => View::original(tool),
            Level::Cards if is_shorter => {
                View { description: short.into(), schema: with_notes(tidy.clone(), tool) }
            }
            Level::Cards => View { description: short.into(), schema: tidy.clone() },
            Level::Lean | Level::Tiered => View { description: short.into(), schema: lean.clone() },
            Level::Index => View {
                description: match card.quick_params.as_str() {
                    "none" => card.tldr.clone(),
                    parameters => format!("{}\nParams: {parameters}", card.tldr),
                },
                schema: schema::open(tool.schema()),
            },
        })
    }

    /// The whole definition. Annotations and unknown fields stay as they were.
    pub fn applied_to(&self, tool: &Tool) -> Map<String, Value> {
        let mut definition = tool.definition.clone();
        if self.description != tool.description() {
            definition.insert("description".into(), self.description.as_str().into());
        }
        definition.insert("inputSchema".into(), self.schema.clone());
        definition
    }
}

/// The tokens of name, description and schema as compact JSON.
pub fn definition_tokens(name: &str, view: &View, tokenizer: Tokenizer) -> usize {
    let (name, description) = (Value::from(name), Value::from(view.description.as_str()));
    tokenizer.count(&format!(
        r#"{{"name":{name},"description":{description},"inputSchema":{}}}"#,
        view.schema
    ))
}
