//! The store's events, joined into sessions and requests, in a form small enough to hold.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use crate::catalog::{Catalog, Names, Resolved};
use crate::model::{Arm, Decision, ErrorKind, Event, Format, Kind, Offer, Outcome, key};

/// A position in `Texts`. Zero is the empty text.
pub type TextId = u32;
/// A position in `History::tools`, which begins with the catalog's tools in their order.
pub type ToolId = u32;

/// Each distinct text once.
pub struct Texts {
    ids: HashMap<Arc<str>, TextId>,
    all: Vec<Arc<str>>,
}

impl Default for Texts {
    fn default() -> Self {
        Texts { ids: HashMap::default(), all: vec!["".into()] }
    }
}

impl Texts {
    fn id(&mut self, text: &str) -> TextId {
        if text.is_empty() {
            return 0;
        }
        self.ids.get(text).copied().unwrap_or_else(|| {
            let (text, id) = (Arc::<str>::from(text), self.all.len() as TextId);
            self.all.push(text.clone());
            self.ids.insert(text, id);
            id
        })
    }

    pub fn get(&self, id: TextId) -> &str {
        &self.all[id as usize]
    }
}

pub struct KnownTool {
    pub id: String,
    pub builtin: bool,
    /// The catalog's tools of this name, if it is a bare name that several have.
    pub namesakes: Vec<String>,
    /// Its description, if it is outside the catalog and a log has it.
    pub description: TextId,
}

#[derive(Default)]
pub struct Session {
    pub client: TextId,
    pub version: TextId,
    pub project: TextId,
    pub offers: Vec<(ToolId, Offer, i64)>,
    /// The latest outside verdict on the whole session, with its time.
    pub verdict: Option<(i64, bool)>,
    /// In the order of time.
    pub requests: Range<usize>,
}

#[derive(Clone)]
pub struct Request {
    pub id: u64,
    pub session: u32,
    pub time: i64,
    pub undated: bool,
    pub source: TextId,
    pub line: u32,
    pub format: Format,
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
    /// Whether it comes from usage records, whose outcomes are the outcomes of the request.
    pub fn is_logged(&self) -> bool {
        matches!(self.format, Format::Usage | Format::Mapped)
    }
}

/// A call, or a logged decision not to make one.
#[derive(Clone)]
pub struct Step {
    pub(super) request: u32,
    pub session: u32,
    pub time: i64,
    pub(super) line: u32,
    pub tool: ToolId,
    pub is_call: bool,
    pub subagent: bool,
    pub decision: Option<Decision>,
    pub alternative: Option<ToolId>,
    pub outcome: Outcome,
    pub error_kind: Option<ErrorKind>,
    pub duration_ms: Option<u32>,
    pub digest: u64,
    pub command: TextId,
}

#[derive(Default)]
pub struct History {
    pub texts: Texts,
    pub tools: Vec<KnownTool>,
    pub catalog_size: usize,
    pub sessions: Vec<Session>,
    pub requests: Vec<Request>,
    /// By request, then those that belong to none.
    pub steps: Vec<Step>,
    /// What users typed in mid-turn, by request id.
    pub interjections: HashMap<u64, Vec<TextId>>,
    /// By trial: each session with its first exposure.
    pub exposures: HashMap<String, Vec<(u32, i64, Arm)>>,
    /// Imitations of calls in the model's prose, by the tool that they name.
    pub markers: BTreeMap<String, u64>,
}

impl History {
    pub fn steps_of(&self, request: &Request) -> &[Step] {
        &self.steps[request.steps.start as usize..request.steps.end as usize]
    }

    pub fn name(&self, tool: ToolId) -> &str {
        &self.tools[tool as usize].id
    }

    pub fn in_catalog(&self, tool: ToolId) -> bool {
        (tool as usize) < self.catalog_size
    }
}

pub struct HistoryBuilder<'a> {
    names: Names<'a>,
    history: History,
    sessions: HashMap<u64, u32>,
    requests: HashMap<u64, u32>,
    by_spelling: HashMap<u64, ToolId>,
    by_id: HashMap<(String, bool), ToolId>,
    verdicts: Vec<(i64, u64, bool)>,
}

const NO_REQUEST: u32 = u32::MAX;

impl<'a> HistoryBuilder<'a> {
    pub fn new(catalog: &'a Catalog, aliases: &'a BTreeMap<String, String>) -> Self {
        let known = |id: &str| KnownTool {
            id: id.into(),
            builtin: false,
            namesakes: Vec::new(),
            description: 0,
        };
        let tools = catalog.tools.iter().map(|tool| known(&tool.id)).collect();
        let history = History { tools, catalog_size: catalog.tools.len(), ..History::default() };
        let (sessions, requests, by_spelling, by_id, verdicts) = Default::default();
        HistoryBuilder {
            names: Names::new(catalog, aliases),
            history,
            sessions,
            requests,
            by_spelling,
            by_id,
            verdicts,
        }
    }

    pub fn push(&mut self, event: &Event<'_>) {
        let succeeded = event
            .outcome
            .filter(|&outcome| outcome != Outcome::Unknown)
            .map(|outcome| outcome == Outcome::Success);
        match event.kind {
            Kind::Request => drop(self.request(event)),
            Kind::Call | Kind::Decision => self.step(event),
            Kind::Interjection => {
                let text = self.history.texts.id(event.request);
                self.history.interjections.entry(event.request_id).or_default().push(text);
            }
            Kind::Verdict if event.request_id != 0 => {
                self.verdicts.extend(succeeded.map(|good| (event.time, event.request_id, good)))
            }
            Kind::Verdict => {
                let session = self.session(event) as usize;
                let verdict = &mut self.history.sessions[session].verdict;
                *verdict = succeeded
                    .map(|good| (event.time, good))
                    .filter(|new| verdict.is_none_or(|old| new.0 >= old.0))
                    .or(*verdict);
            }
            Kind::Exposure => {
                let session = self.session(event);
                self.history
                    .exposures
                    .entry(event.trial.into())
                    .or_default()
                    .extend(event.arm.map(|arm| (session, event.time, arm)));
            }
            Kind::Offer => {
                let (session, tool) = (
                    self.session(event) as usize,
                    self.tool(event.server, event.tool, event.builtin),
                );
                self.history.sessions[session]
                    .offers
                    .extend(event.offer.map(|offer| (tool, offer, event.time)));
            }
            Kind::Definition => {
                let tool = self.tool(event.server, event.tool, event.builtin);
                if !self.history.in_catalog(tool)
                    && self.history.tools[tool as usize].description == 0
                {
                    self.history.tools[tool as usize].description =
                        self.history.texts.id(event.detail);
                }
            }
            Kind::Marker => {
                *self
                    .history
                    .markers
                    .entry(self.names.id(event.server, event.tool, false))
                    .or_default() += 1
            }
            Kind::Superseded => {}
        }
    }

    fn session(&mut self, event: &Event<'_>) -> u32 {
        let History { sessions, texts, .. } = &mut self.history;
        let index =
            *self.sessions.entry(key(&[event.session.as_bytes()])).or_insert(sessions.len() as u32);
        sessions.resize_with(sessions.len().max(index as usize + 1), Session::default);
        let session = &mut sessions[index as usize];
        for (known, given) in [
            (&mut session.client, event.client),
            (&mut session.version, event.client_version),
            (&mut session.project, event.project),
        ] {
            if *known == 0 && given != Event::PROXY {
                *known = texts.id(given);
            }
        }
        index
    }

    fn tool(&mut self, server: &str, tool: &str, builtin: bool) -> ToolId {
        *self
            .by_spelling
            .entry(key(&[server.as_bytes(), tool.as_bytes(), &[builtin.into()]]))
            .or_insert_with(|| {
                let namesakes = match self.names.resolve(server, tool, builtin) {
                    Resolved::Known(index) => return index as ToolId,
                    Resolved::Ambiguous(ids) => ids,
                    Resolved::Unknown(_) => Vec::new(),
                };
                let (id, tools) = (self.names.id(server, tool, builtin), &mut self.history.tools);
                *self.by_id.entry((id.clone(), builtin)).or_insert_with(|| {
                    tools.push(KnownTool { id, builtin, namesakes, description: 0 });
                    tools.len() as ToolId - 1
                })
            })
    }

    /// The request that an event belongs to. Any of its rows may come first.
    fn request(&mut self, event: &Event<'_>) -> u32 {
        let session = self.session(event);
        let History { requests, texts, .. } = &mut self.history;
        let index = *self.requests.entry(event.request_id).or_insert(requests.len() as u32);
        let line = event.line as u32;
        if index as usize == requests.len() {
            requests.push(Request {
                id: event.request_id,
                session,
                time: event.time,
                undated: event.undated,
                source: texts.id(event.source),
                line,
                format: event.format.unwrap_or(Format::Usage),
                text: 0,
                is_follow_up: false,
                outcome: Outcome::Unknown,
                verdict: None,
                tokens: 0,
                steps: 0..0,
            });
        }
        let request = &mut requests[index as usize];
        (request.time, request.line) = (request.time, request.line).min((event.time, line));
        if request.text == 0 {
            request.is_follow_up = !event.topic.is_empty();
            request.text = texts.id(if request.is_follow_up { event.topic } else { event.request });
        }
        if event.kind == Kind::Request || request.is_logged() {
            request.tokens =
                request.tokens.saturating_add(event.tokens.total().try_into().unwrap_or(u32::MAX));
        }
        if let Some(outcome) = event
            .outcome
            .filter(|&outcome| event.kind == Kind::Request && outcome != Outcome::Unknown)
        {
            request.outcome = outcome;
        }
        index
    }

    fn step(&mut self, event: &Event<'_>) {
        let (server, alternative) =
            crate::scavenger::split_mcp_name(event.alternative).unwrap_or(("", event.alternative));
        let request = if event.request_id == 0 { NO_REQUEST } else { self.request(event) };
        let step = Step {
            request,
            session: self
                .history
                .requests
                .get(request as usize)
                .map(|request| request.session)
                .unwrap_or_else(|| self.session(event)),
            time: event.time,
            line: event.line as u32,
            tool: self.tool(event.server, event.tool, event.builtin),
            is_call: event.kind == Kind::Call,
            subagent: event.subagent,
            decision: event.decision,
            alternative: (!alternative.is_empty()).then(|| self.tool(server, alternative, false)),
            outcome: event.outcome.unwrap_or_default(),
            error_kind: event.error_kind,
            duration_ms: event.duration_ms.map(|millis| millis.try_into().unwrap_or(u32::MAX)),
            digest: event.arguments_digest,
            command: self.history.texts.id(event.command),
        };
        self.history.steps.push(step);
    }

    pub fn finish(mut self) -> History {
        let mut history = self.history;
        self.verdicts.sort();
        for (_, id, good) in self.verdicts {
            self.requests
                .get(&id)
                .into_iter()
                .for_each(|&index| history.requests[index as usize].verdict = Some(good));
        }
        history.requests.sort_unstable_by_key(|request| {
            (request.session, request.time, request.line, request.id)
        });
        let mut moved = vec![0; history.requests.len()];
        for (index, request) in history.requests.iter().enumerate() {
            moved[self.requests[&request.id] as usize] = index as u32;
            let range = &mut history.sessions[request.session as usize].requests;
            *range = if range.end == 0 { index } else { range.start }..index + 1;
        }
        for step in &mut history.steps {
            // A sub-agent's file names no request: its calls serve the one that was open.
            let open = || {
                let range = history.sessions[step.session as usize].requests.clone();
                let earlier = history.requests[range.clone()]
                    .partition_point(|request| request.time <= step.time);
                earlier.checked_sub(1).map_or(NO_REQUEST, |last| (range.start + last) as u32)
            };
            step.request = moved.get(step.request as usize).copied().unwrap_or_else(open);
        }
        history.steps.sort_by_key(|step| (step.request, step.time, step.line));
        for (index, step) in (0..).zip(&history.steps) {
            if let Some(Request { steps, .. }) = history.requests.get_mut(step.request as usize) {
                *steps = if steps.end == 0 { index } else { steps.start }..index + 1;
            }
        }
        history.sessions.iter_mut().for_each(|session| {
            session.offers.sort_by_key(|&(tool, offer, time)| (tool, time, offer))
        });
        history.texts.ids = HashMap::default();
        history
    }
}
