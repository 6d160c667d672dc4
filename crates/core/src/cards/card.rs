//! A tool in about 40 tokens.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a card is over its budget.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[derive(strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Overrun {
    #[serde(rename = "safety_warning")]
    #[strum(serialize = "safety_warning")]
    Warning,
    RequiredParameters,
    LongName,
    /// A shorter one lost the tool's own requests.
    KeepsChoice,
    Edited,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub tldr: String,
    pub quick_params: String,
    pub overrun: Option<Overrun>,
}

impl Card {
    /// The two lines that the budget covers.
    pub fn text(&self, name: &str) -> String {
        format!("{name}: {}\nParams: {}", self.tldr, self.quick_params)
    }
}

impl Overrun {
    pub fn in_words(self) -> String {
        self.into_str().replace('_', " ")
    }
}
