//! The store's events, joined into sessions and requests, in a form small enough to hold.

mod builder;

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use toolhone_base::{Arm, Decision, ErrorKind, Level, Outcome, ToolId, TrialId};

use crate::Asker;
use crate::event::{LogKind, Offer};
use crate::judge::Lesson;

pub use crate::text::{TextId, Texts};
pub use builder::HistoryBuilder;

/// A position in `History::tools`, which begins with the catalog's tools in their order.
pub type ToolIndex = u32;

#[derive(Default)]
pub struct KnownTool {
    pub id: ToolId,
    pub builtin: bool,
    /// The catalog's tools of this name, if it is a bare name that several have.
    pub namesakes: Vec<ToolId>,
    /// Its newest description, if it is outside the catalog and a log has it.
    pub description: TextId,
}

#[derive(Default)]
pub struct Session {
    /// Of its name.
    pub key: u64,
    /// False for the calls of a proxy that knew no session.
    pub is_named: bool,
    pub client: TextId,
    pub version: TextId,
    pub project: TextId,
    pub offers: Vec<(ToolIndex, Offer, i64)>,
    /// The latest outside verdict on the whole session, with its time.
    pub verdict: Option<(i64, bool)>,
    /// In the order of time.
    pub requests: Range<usize>,
}

#[derive(Clone, Default)]
pub struct Request {
    pub id: u64,
    pub session: u32,
    pub time: i64,
    pub undated: bool,
    pub source: TextId,
    pub line: u32,
    pub log: LogKind,
    /// What was asked; for a bare follow-up, its topic.
    pub text: TextId,
    pub is_follow_up: bool,
    /// As logged. In a transcript, success means only that the turn finished.
    pub outcome: Outcome,
    pub verdict: Option<bool>,
    pub tokens: u32,
    pub steps: Range<u32>,
}

impl Request {
    /// Whether its log implies the whole catalog, as usage records and traces do.
    pub fn is_from_own_agent(&self) -> bool {
        self.is_logged() || self.log == LogKind::Traces
    }

    /// Whether it comes from usage records, whose outcomes are the outcomes of the request.
    pub fn is_logged(&self) -> bool {
        self.log == LogKind::UsageRecords
    }
}

/// A call, a use of a skill, or a logged decision not to make a call.
#[derive(Clone)]
pub struct Step {
    pub(crate) request: u32,
    pub session: u32,
    pub time: i64,
    pub(crate) line: u32,
    pub tool: ToolIndex,
    pub is_call: bool,
    /// It is no call, but a skill that was typed or read.
    pub is_use: bool,
    pub subagent: bool,
    pub decision: Option<Decision>,
    pub alternative: Option<ToolIndex>,
    pub outcome: Outcome,
    pub error_kind: Option<ErrorKind>,
    pub duration_ms: Option<u32>,
    pub digest: u64,
    /// Only a usage record's are its own; other logs count them in the request.
    pub tokens: u32,
    pub command: TextId,
}

/// A tool that was asked for by name, while it was on offer.
#[derive(Clone)]
pub struct Requested {
    pub tool: ToolId,
    pub request: u64,
    pub was_skipped: bool,
    pub by: Asker,
    /// The name of the command, the hook or the file.
    pub from: String,
    /// The request that complained of the skip. It is no new opportunity.
    pub complaint: Option<u64>,
}

/// A model's call to a tool that does not exist.
pub struct Invention {
    pub session: u32,
    pub time: i64,
    pub source: TextId,
    pub line: u32,
}

/// What one discovery gave a session.
pub struct Discovered {
    pub session: u32,
    pub time: i64,
    /// Each with the triggers that found it; the core has none.
    pub tools: Vec<(ToolIndex, Vec<TextId>)>,
}

#[derive(Default)]
pub struct History {
    /// The start of the Teacher's window.
    pub since: i64,
    /// The window's requests and calls that were too many to read.
    pub left_out: u64,
    /// The tools that were used in the sessions outside the sample.
    pub used_elsewhere: foldhash::HashSet<ToolIndex>,
    pub texts: Texts,
    pub tools: Vec<KnownTool>,
    pub catalog_size: usize,
    pub sessions: Vec<Session>,
    pub requests: Vec<Request>,
    /// By request, then those that belong to none.
    pub steps: Vec<Step>,
    /// What users typed in mid-turn, by request id.
    pub interjections: HashMap<u64, Vec<TextId>>,
    /// What was asked for by name, by request id.
    pub asks: HashMap<u64, Vec<(ToolIndex, Requested)>>,
    /// By trial: each session with its first exposure.
    pub exposures: HashMap<TrialId, Vec<(u32, i64, Arm)>>,
    pub discoveries: Vec<Discovered>,
    /// By server: when the proxy listed its tools, and at which level.
    pub servings: HashMap<String, Vec<(i64, Level)>>,
    /// Imitations of calls in the model's prose, by the tool that they name.
    pub markers: BTreeMap<ToolId, u64>,
    /// By the name that was called.
    pub inventions: BTreeMap<ToolId, Vec<Invention>>,
}

impl History {
    pub fn asks_in(&self, request: &Request) -> &[(ToolIndex, Requested)] {
        self.asks.get(&request.id).map_or(&[], Vec::as_slice)
    }

    pub fn requests_of(&self, session: u32) -> &[Request] {
        &self.requests[self.sessions[session as usize].requests.clone()]
    }

    pub fn calls(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.is_call)
    }
    pub(crate) fn lesson(&self, tool: usize, request: &Request, weight: f32) -> Lesson<'_> {
        Lesson { tool, request: self.texts.get(request.text), session: request.session, weight }
    }

    pub fn steps_of(&self, request: &Request) -> &[Step] {
        &self.steps[request.steps.start as usize..request.steps.end as usize]
    }

    pub fn name(&self, tool: ToolIndex) -> &ToolId {
        &self.tools[tool as usize].id
    }

    pub fn in_catalog(&self, tool: ToolIndex) -> bool {
        (tool as usize) < self.catalog_size
    }
}
