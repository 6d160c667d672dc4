//! One thing to do, as the report stores and shows it.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_core::text::shell;

use crate::apply::{Ledger, Lever, typed};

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
    /// The command that carries it out, if one can.
    pub apply: Option<String>,
    #[serde(skip)]
    pub lever: Option<Lever>,
    /// The text without the way to do it by hand.
    #[serde(skip)]
    pub brief: Option<String>,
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

    pub fn through(self, lever: Lever) -> Action {
        let apply = Some(format!("toolhone apply {}", shell::quoted(&typed(&self.key))));
        Action { apply, lever: Some(lever), ..self }
    }

    pub fn is_done(&self, ledger: &Ledger) -> bool {
        self.lever.as_ref().is_some_and(|lever| ledger.covers(&self.subjects, lever))
    }

    /// All that a person needs in order to do it.
    pub fn by_hand(&self) -> String {
        let command = self.command.iter().map(|command| format!("Run `{command}`."));
        [self.text.clone()].into_iter().chain(self.addition.clone()).chain(command).join(" ")
    }

    pub fn adding(self, addition: impl Into<String>) -> Action {
        Action { addition: Some(addition.into()), ..self }
    }
}
