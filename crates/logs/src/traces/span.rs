//! All that is kept of a span until its trace is joined. It holds no secret, argument or result,
//! so it is also what the service writes down. That makes it a stored format.

use serde::{Deserialize, Serialize};
use toolhone_base::{Arm, ErrorKind};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Span {
    pub trace: String,
    pub id: String,
    /// Empty for the root.
    pub parent: String,
    #[serde(skip_serializing_if = "is_default")]
    pub has_remote_parent: bool,
    pub start: Option<i64>,
    pub end: Option<i64>,
    pub service: String,
    /// After how well its attribute names a conversation; lower is better.
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<(u8, String)>,
    pub role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mishap: Option<Mishap>,
    /// After how directly its attribute gives it; lower is better.
    #[serde(skip_serializing_if = "is_default")]
    pub request: Option<(u8, String)>,
    /// Input, output and cached.
    #[serde(skip_serializing_if = "is_default")]
    pub tokens: [u64; 3],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Called>,
    /// The tools that a model's reply calls.
    #[serde(skip_serializing_if = "is_default")]
    pub wanted: Vec<String>,
    /// It stopped to wait for an approval, or for a result from elsewhere.
    #[serde(skip_serializing_if = "is_default")]
    pub is_paused: bool,
    /// The tools whose waiting calls a person turned down.
    #[serde(skip_serializing_if = "is_default")]
    pub denied: Vec<String>,
    /// The keys of the definitions that it carries.
    #[serde(skip_serializing_if = "is_default")]
    pub toolsets: Vec<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exposures: Vec<Exposure>,
    /// The key of its log's name, and its line there.
    #[serde(skip_serializing_if = "is_default")]
    pub place: (u64, u64),
    /// An earlier run read it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_held: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A framework runs a tool.
    Call,
    /// A client or a server handles `tools/call`.
    McpCall,
    Model,
    /// Any other step of a framework's.
    Agent,
    #[default]
    Other,
}

impl Role {
    pub fn is_call(self) -> bool {
        matches!(self, Role::Call | Role::McpCall)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Called {
    pub name: String,
    /// The next four are as in `Arguments`.
    pub shape: String,
    pub digest: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Mishap {
    pub kind: Option<ErrorKind>,
    pub message: String,
    /// If the error says that some tool is unknown, the keys of its words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unknown_among: Vec<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Exposure {
    pub trial: String,
    pub tool: String,
    pub arm: Arm,
    /// Empty for the session of its trace.
    pub session: String,
    pub time: Option<i64>,
}
