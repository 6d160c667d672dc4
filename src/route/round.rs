//! What one round has decided, stage by stage.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use toolhone_base::ToolId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// Not decided yet, or waiting for a person or for arguments.
    #[default]
    Pending,
    AwaitingConfidence,
    Approved,
    Executed,
    Failed,
    Skipped,
    UserDenied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Need,
    Select,
    Review,
    Gate,
    Execute,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Candidate {
    pub tool: ToolId,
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
    pub tool: Option<ToolId>,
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
