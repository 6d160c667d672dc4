//! Joins events, in whatever order the store yields them, into a `History`.

use super::{Discovered, History, KnownTool, Request, Requested, Session, Step, ToolId};
use crate::catalog::{Catalog, Names, Resolved};
use crate::model::{EntryKind, Event, Format, Kind, Outcome, Via, key};
use crate::scavenger::kind_of_target;
use foldhash::HashMap;
use serde_json::Value;
use std::collections::BTreeMap;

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

/// What an agent tells its sub-agent is no request of a person's, though Codex logs it as one.
fn is_delegated(event: &Event<'_>) -> bool {
    event.subagent && event.format == Some(Format::Codex)
}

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
            Kind::Request if is_delegated(event) => {}
            Kind::Request => drop(self.request(event)),
            Kind::Call | Kind::Decision => self.step(event),
            Kind::Use if self.used(event).is_some() => self.step(event),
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
            Kind::Offer if !event.tool.is_empty() => {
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
            Kind::Discovery => self.discovery(event),
            Kind::Served => {
                let servings = self.history.servings.entry(event.server.into()).or_default();
                servings.extend(event.detail.parse().ok().map(|level| (event.time, level)));
            }
            Kind::Offer | Kind::Use | Kind::Ask | Kind::Hook | Kind::Route | Kind::Superseded => {}
        }
    }

    /// For an event outside the sample, of which only a use is noted.
    pub fn pass(&mut self, event: &Event<'_>) {
        if event.kind == Kind::Call || (event.kind == Kind::Use && self.used(event).is_some()) {
            let tool = self.called(event);
            self.history.used_elsewhere.insert(tool);
        }
    }

    fn discovery(&mut self, event: &Event<'_>) {
        let details: Value = serde_json::from_str(event.detail).unwrap_or_default();
        let mut tools = Vec::new();
        for found in ["core", "tools"].iter().filter_map(|list| details[list].as_array()).flatten()
        {
            let name = found.as_str().or(found["tool"].as_str()).unwrap_or_default();
            if let Resolved::Known(tool) = self.names.resolve_written(name) {
                let reasons =
                    found["reasons"].as_array().into_iter().flatten().filter_map(Value::as_str);
                tools.push((
                    tool as ToolId,
                    reasons.map(|reason| self.history.texts.id(reason)).collect(),
                ));
            }
        }
        let session = self.session(event);
        self.history.discoveries.push(Discovered { session, time: event.time, tools });
    }

    /// A client runs every skill or sub-agent through one tool of its own; the call counts for that.
    fn called(&mut self, event: &Event<'_>) -> ToolId {
        let skill = match event.kind {
            Kind::Use => self.used(event),
            _ => kind_of_target(event.tool)
                .filter(|_| event.builtin)
                .and_then(|kind| self.names.skill(kind, event.detail.trim_start_matches('/'))),
        };
        skill.map_or_else(
            || self.tool(event.server, event.tool, event.builtin),
            |index| index as ToolId,
        )
    }

    /// The catalog's skill or sub-agent that a `use` row shows in use.
    fn used(&self, event: &Event<'_>) -> Option<usize> {
        let is_use = event.detail.parse().is_ok_and(Via::is_use);
        self.names.skill(EntryKind::of_skill_or_agent(event.server).filter(|_| is_use)?, event.tool)
    }

    fn session(&mut self, event: &Event<'_>) -> u32 {
        let History { sessions, texts, .. } = &mut self.history;
        let index =
            *self.sessions.entry(key(&[event.session.as_bytes()])).or_insert(sessions.len() as u32);
        sessions.resize_with(sessions.len().max(index as usize + 1), Session::default);
        let session = &mut sessions[index as usize];
        session.is_named = !event.session.is_empty();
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
            .entry(Event { server, tool, builtin, ..Event::default() }.spelling())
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
        if event.kind == Kind::Request {
            request.session = session;
        }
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
        let names_request = event.request_id != 0 && !is_delegated(event);
        let request = if names_request { self.request(event) } else { NO_REQUEST };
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
            tool: self.called(event),
            is_call: event.kind == Kind::Call,
            is_use: event.kind == Kind::Use,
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

    pub fn finish(mut self, asks: &[Requested]) -> History {
        let mut history = self.history;
        let tools: HashMap<&str, ToolId> =
            history.tools.iter().map(|tool| &*tool.id).zip(0..).collect();
        for ask in asks.iter().filter(|ask| self.requests.contains_key(&ask.request)) {
            let known = tools.get(&*ask.tool).map(|&tool| (tool, ask.clone()));
            history.asks.entry(ask.request).or_default().extend(known);
        }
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
            let request = history.requests.get(step.request as usize);
            step.session = request.map_or(step.session, |request| request.session);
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
        history.servings.values_mut().for_each(|servings| servings.sort_unstable());
        history.texts.ids = HashMap::default();
        history
    }
}
