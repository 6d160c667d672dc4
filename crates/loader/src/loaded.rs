//! The texts of one session.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use toolhone_base::{Level, SessionId, Tier};
use toolhone_workspace::Folders;

use crate::arm::persuasive_texts;
use crate::is_disabled;
use crate::snapshot::{Published, Snapshot, persuasive_description};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Variant {
    Compressed,
    Augmented,
    Original,
}

/// The descriptions of one session.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Loaded {
    /// Every tool but the internal ones, in the order of their ids.
    pub tools: Vec<Description>,
    /// The tokens of all the texts.
    pub tokens: usize,
}

/// One tool as a session sees it.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Description {
    /// `<server>/<name>`.
    pub tool: String,
    variant: Variant,
    /// What to put in the prompt.
    pub text: String,
    /// For a caller that builds tool definitions: the description alone.
    pub description: String,
    /// The schema that goes with it.
    #[serde(rename = "inputSchema")]
    #[schemars(with = "serde_json::Value")]
    schema: Option<Box<RawValue>>,
    #[serde(skip)]
    tokens: usize,
}

impl FromIterator<Description> for Loaded {
    fn from_iter<Tools: IntoIterator<Item = Description>>(tools: Tools) -> Loaded {
        let tools = Vec::from_iter(tools);
        Loaded { tokens: tools.iter().map(|tool| tool.tokens).sum(), tools }
    }
}

impl Description {
    fn of(tool: &Published, level: Level, persuasive: Option<&str>) -> Description {
        let rendering = tool.at(level);
        let (variant, tokens) = match tool.persuasion.as_ref().filter(|_| persuasive.is_some()) {
            Some(persuasion) => (Variant::Augmented, persuasion.tokens.get(level.slot())),
            None if level == Level::Original => (Variant::Original, rendering.map(|it| &it.tokens)),
            None => (Variant::Compressed, rendering.map(|it| &it.tokens)),
        };
        let description = match persuasive {
            Some(text) => persuasive_description(text, &tool.quick_params, level),
            None => rendering.map_or(&tool.tldr, |rendering| &rendering.description).clone(),
        };
        Description {
            tool: tool.tool.to_string(),
            variant,
            text: tool.text(level, persuasive),
            description,
            schema: rendering.map(|rendering| rendering.schema.clone()),
            tokens: tokens.copied().unwrap_or(0),
        }
    }

    /// The input schema that goes with the description, as JSON.
    pub fn input_schema(&self) -> &str {
        self.schema.as_ref().map_or("{}", |schema| schema.get())
    }

    /// Whether the session gets a persuasive text for this tool.
    pub fn is_augmented(&self) -> bool {
        self.variant == Variant::Augmented
    }
}

impl Snapshot {
    /// `route` names the way by which the texts reach the agent.
    pub fn load(
        &self,
        folders: &Folders,
        session: Option<&SessionId>,
        level: Level,
        route: &str,
    ) -> Loaded {
        let level = if is_disabled() { Level::Original } else { level };
        let tools = Vec::from_iter(self.tools.iter().filter(|tool| tool.tier != Tier::Internal));
        let texts = match level {
            Level::Original => vec![None; tools.len()],
            _ => persuasive_texts(folders, &tools, session, route),
        };
        let is_listed = |(tool, text): &(&Published, Option<&str>)| {
            level != Level::Tiered || tool.tier == Tier::Core || text.is_some()
        };
        let listed = tools.into_iter().zip(texts).filter(is_listed);
        listed.map(|(tool, text)| Description::of(tool, level, text)).collect()
    }
}
