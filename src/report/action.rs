//! One thing to do, as the report stores and shows it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    /// Switch off what is never used.
    Unused,
    /// Have the agent use what it is asked to.
    Skipped,
    /// Mend what keeps failing.
    Failure,
    /// Write, approve or try a text.
    Trial,
    /// Change how a tool is served or discovered.
    Delivery,
    /// Give toolhone what it needs.
    #[default]
    SetUp,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Action {
    /// Stays the same from night to night, so that cron mentions each action once.
    pub key: String,
    pub kind: ActionKind,
    /// The ids of what it is about.
    pub subjects: Vec<String>,
    pub text: String,
    pub command: Option<String>,
    /// What the text says to add to a file.
    pub addition: Option<String>,
}

impl Action {
    pub fn new(kind: ActionKind, key: impl Into<String>, text: impl Into<String>) -> Action {
        Action { kind, key: key.into(), text: text.into(), ..Action::default() }
    }

    pub fn about(self, subjects: impl IntoIterator<Item = impl ToString>) -> Action {
        Action { subjects: subjects.into_iter().map(|id| id.to_string()).collect(), ..self }
    }

    pub fn by(self, command: impl Into<String>) -> Action {
        Action { command: Some(command.into()), ..self }
    }

    pub fn adding(self, addition: impl Into<String>) -> Action {
        Action { addition: Some(addition.into()), ..self }
    }
}
