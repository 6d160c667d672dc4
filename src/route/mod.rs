//! Picks one tool for a request, reviews the pick, and gates it. It opens no file and reads no clock.

mod decide;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::model::named_enum;
pub use decide::{Choice, Policy, select};

named_enum! {
    #[derive(Default)]
    Status {
        /// Not decided yet, or waiting for a person or for arguments.
        #[default]
        Pending = "pending",
        AwaitingConfidence = "awaiting_confidence",
        Approved = "approved",
        Executed = "executed",
        Failed = "failed",
        Skipped = "skipped",
        UserDenied = "user_denied",
    }
}

named_enum! {
    Stage {
        Need = "need",
        Select = "select",
        Review = "review",
        Gate = "gate",
        Execute = "execute",
    }
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Candidate {
    pub tool: String,
    pub confidence: f64,
    pub gated: bool,
}

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Round {
    pub needs_tool: bool,
    pub selected_tool: Option<Candidate>,
    pub status: Status,
    pub reason: String,
    pub alternatives: Vec<Candidate>,
    /// Selections that the review turned down.
    pub overturned: Vec<Candidate>,
    pub arguments: Option<Value>,
    /// The server's result, which is returned and never stored.
    pub result: Option<Value>,
    pub trail: Vec<Step>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Step {
    pub stage: Stage,
    pub status: Status,
    pub tool: Option<String>,
    pub confidence: Option<f64>,
    pub reason: String,
}

impl Round {
    pub fn enter(&mut self, stage: Stage, status: Status, reason: impl Into<String>) {
        (self.status, self.reason) = (status, reason.into());
        let (tool, confidence) =
            self.selected_tool.clone().map(|selected| (selected.tool, selected.confidence)).unzip();
        self.trail.push(Step { stage, status, tool, confidence, reason: self.reason.clone() });
    }
}
