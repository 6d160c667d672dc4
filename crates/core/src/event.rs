//! One thing that a log says happened. `docs/formats.md` describes how it is stored.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::{Arm, Decision, ErrorKind, Level, Outcome, SessionId, TrialId};

use crate::ask::Via;
use crate::tool_name::ToolName;

/// The client of calls that the proxy journalled.
pub const PROXY_CLIENT: &str = "toolhone-proxy";
/// In a discovery, stands for reasons that would quote the user.
pub const BY_JUDGE: &str = "the judge";

/// It borrows from a reader or from the store. Empty text and zero stand for "not known".
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event<'a> {
    /// Derived from the log's content, so that every copy of an event has the same one.
    pub id: u64,
    /// Among events with one id, the highest revision stays.
    pub revision: u64,
    /// Milliseconds since the Unix epoch.
    pub time: i64,
    /// The log gave no time, so `time` is when the event was first read.
    pub undated: bool,
    pub session: SessionId<&'a str>,
    pub client: &'a str,
    pub client_version: &'a str,
    pub project: &'a str,
    pub subagent: bool,
    /// The name of the log's format.
    pub format: &'a str,
    pub source: &'a str,
    pub line: u64,
    pub request: Request<'a>,
    pub name: ToolName<&'a str>,
    pub what: What<'a>,
}

/// The request that an event belongs to. Only some kinds repeat its words.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Request<'a> {
    pub id: u64,
    pub text: &'a str,
    /// For a bare "yes" or "continue", the request that it carries on.
    pub topic: &'a str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::EnumDiscriminants)]
#[strum_discriminants(name(Kind), doc = "What a row records.")]
#[strum_discriminants(derive(Serialize, JsonSchema, strum::EnumString, strum::IntoStaticStr))]
#[strum_discriminants(derive(strum::Display))]
#[strum_discriminants(serde(rename_all = "snake_case"))]
#[strum_discriminants(strum(serialize_all = "snake_case", const_into_str))]
pub enum What<'a> {
    /// Something the user asked for.
    Request(Turn<'a>),
    /// A call that was made.
    Call(Call<'a>),
    /// A logged `missed` or `not_applicable`: about a tool, but not a call.
    Decision(Call<'a>),
    /// Words that the user typed in mid-turn.
    Interjection,
    /// An outside judgement of a session or a request.
    Verdict { outcome: Outcome, note: &'a str },
    /// The arm of a trial that a session was given.
    Exposure { trial: TrialId<&'a str>, arm: Arm, route: &'a str },
    /// A tool that was on offer in a session.
    Offer { offer: Offer, description: &'a str, tokens: u64 },
    /// A skill, sub-agent or server that was used without a call to it.
    Use { via: Via },
    /// A command's body, a hook or an instructions file named a tool to use.
    Ask { json: &'a str },
    /// A hook added text, turned a call away, or failed.
    Hook { outcome: Outcome, program: &'a str, message: &'a str, tokens: u64 },
    /// A description that a log revealed. Only traces give the last two.
    Definition {
        description: &'a str,
        schema: &'a str,
        annotations: &'a str,
        witness: Option<Witness>,
    },
    /// A model called a tool that does not exist, so nothing ran.
    Invented,
    /// Text that imitates a call, which no client ran.
    #[default]
    Marker,
    /// What `discover` or the prompt hook gave for a request.
    Discovery { json: &'a str },
    /// One stage of `route`.
    Route { json: &'a str },
    /// The level at which the proxy listed a server's tools.
    Served { level: Level },
    /// A row that a better record replaced. It stays so that an old copy of the log cannot
    /// bring it back.
    Superseded { digest: u64 },
}

/// How the work on a request went.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Turn<'a> {
    pub outcome: Outcome,
    pub error: &'a str,
    pub duration_ms: Option<u64>,
    pub tokens: TokenUsage,
    pub text_tokens: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Call<'a> {
    /// Names and types, in name order: `limit:number,path:string`.
    pub arguments: &'a str,
    /// Of the arguments' values.
    pub digest: u64,
    /// The command line, if the tool is a shell.
    pub command: &'a str,
    /// The skill or sub-agent that a client's own tool ran.
    pub launched: &'a str,
    pub decision: Option<Decision>,
    pub alternative: &'a str,
    pub outcome: Outcome,
    pub error_kind: Option<ErrorKind>,
    /// As a usage record gives it.
    pub error: &'a str,
    /// The line of a transcript's error that names its cause.
    pub message: &'a str,
    pub duration_ms: Option<u64>,
    pub tokens: TokenUsage,
    pub result_tokens: u64,
}

/// What a format's logs hold, which is all that the steps after its reader need to know of it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum LogKind {
    /// Their outcomes are those of the request, and the whole catalog was on offer.
    #[default]
    UsageRecords,
    /// The whole catalog was on offer, unless they list tools.
    Traces,
    /// Where they list tools, the list is whole.
    Conversations,
    /// A coding client's record of a person's sessions.
    Transcripts,
    /// They have no requests.
    Calls,
}

/// How a tool was shown to the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Offer {
    /// With its definition, from the start.
    Listed,
    /// By name only.
    Deferred,
    /// Deferred, then fetched by the model.
    Loaded,
    Withdrawn,
}

/// Which span showed a definition, the surest of the original last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::EnumString)]
#[derive(strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Witness {
    Call,
    /// It has what the model read, which may be a text of ours.
    Model,
    /// It has what the program gave to a loader.
    Loader,
}

/// Tokens that a model read and wrote. `input` includes `cached`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TokenUsage {
    pub input: u64,
    pub output: u64,
    pub cached: u64,
}

impl TokenUsage {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub fn add(&mut self, other: TokenUsage) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cached = self.cached.saturating_add(other.cached);
    }
}

impl Event<'_> {
    /// What stays of an event that a better record replaced. It outranks every live revision.
    pub fn superseded(self) -> Self {
        let Event { id, time, session, client, project, source, line, .. } = self;
        let digest = if let What::Call(call) = self.what { call.digest } else { 0 };
        let (what, revision) = (What::Superseded { digest }, 1 << 62 | self.revision);
        let name = ToolName { tool: self.name.tool, ..ToolName::default() };
        let kept = Event { id, time, session, client, project, source, line, ..Event::default() };
        Event { revision, name, what, ..kept }
    }
}

impl Kind {
    /// Whether it is a session's work, and not what surrounds that.
    pub fn is_activity(self) -> bool {
        matches!(self, Kind::Request | Kind::Call | Kind::Decision)
    }
}

/// A session has one exposure to a trial: the store keeps the earliest of equal rows.
pub fn exposure_id(trial: &str, session: &str) -> u64 {
    toolhone_base::key(&[b"exposure", trial.as_bytes(), session.as_bytes()])
}
