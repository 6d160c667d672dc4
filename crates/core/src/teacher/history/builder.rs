//! Joins events, in whatever order the store yields them, into a `History`.

use foldhash::HashMap;
use rayon::prelude::*;
use serde_json::Value;
use toolhone_base::{EntryKind, Outcome, ToolId, key};

use super::{
    Discovered, History, Invention, KnownTool, Request, Requested, Session, Step, ToolIndex,
};
use crate::catalog::{Catalog, Names, Resolved};
use crate::event::{self, Call, Event, LogKind, PROXY_CLIENT, What};
use crate::json::Lenient;
use crate::text;
use crate::tool::Tool;
use crate::tool_name::{ToolName, kind_of_target};

pub struct HistoryBuilder<'a> {
    names: Names<'a>,
    /// By the name of a log's format.
    kind_of_log: fn(&str) -> LogKind,
    history: History,
    sessions: HashMap<u64, u32>,
    requests: HashMap<u64, u32>,
    by_spelling: HashMap<u64, ToolIndex>,
    by_id: HashMap<(ToolId, bool), ToolIndex>,
    verdicts: Vec<(i64, u64, bool)>,
    /// The time and the id of the definition that each tool's description is from.
    described: HashMap<usize, (i64, u64)>,
}

const NO_REQUEST: u32 = u32::MAX;

/// What an agent tells its sub-agent is no request of a person's, though Codex logs it as one.
fn is_delegated(event: &Event<'_>) -> bool {
    event.subagent && event.format == "codex"
}

fn narrow(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

impl<'a> HistoryBuilder<'a> {
    pub fn new(catalog: &'a Catalog, kind_of_log: fn(&str) -> LogKind) -> Self {
        let known = |tool: &Tool| KnownTool { id: tool.id.clone(), ..KnownTool::default() };
        let (names, tools) = (catalog.names(), catalog.tools.iter().map(known).collect());
        let history = History { tools, catalog_size: catalog.tools.len(), ..History::default() };
        let (sessions, requests, by_spelling, by_id, verdicts, described) = Default::default();
        Self {
            names,
            kind_of_log,
            history,
            sessions,
            requests,
            by_spelling,
            by_id,
            verdicts,
            described,
        }
    }

    pub fn push(&mut self, event: &Event<'_>) {
        let Event { name, time, request, .. } = *event;
        match event.what {
            What::Request(_) if is_delegated(event) => {}
            What::Request(_) => drop(self.request(event)),
            What::Call(call) | What::Decision(call) => self.step(event, &call),
            What::Use { .. } if self.skill(event).is_some() => self.step(event, &Call::default()),
            What::Interjection => {
                let text = self.history.texts.id(request.text);
                self.history.interjections.entry(request.id).or_default().push(text);
            }
            What::Verdict { outcome, .. } => {
                let verdict =
                    (outcome != Outcome::Unknown).then_some((time, outcome == Outcome::Success));
                if request.id != 0 {
                    return self
                        .verdicts
                        .extend(verdict.map(|(time, good)| (time, request.id, good)));
                }
                let session = self.session(event) as usize;
                let latest = &mut self.history.sessions[session].verdict;
                *latest =
                    verdict.filter(|_| latest.is_none_or(|(then, _)| time >= then)).or(*latest);
            }
            What::Exposure { trial, arm, .. } => {
                let session = self.session(event);
                self.history
                    .exposures
                    .entry(trial.0.into())
                    .or_default()
                    .push((session, time, arm));
            }
            What::Offer { offer, .. } if !name.tool.is_empty() => {
                let (session, tool) = (self.session(event) as usize, self.tool(name));
                self.history.sessions[session].offers.push((tool, offer, time));
            }
            What::Definition { description, .. } => {
                let tool = self.tool(name) as usize;
                let History { tools, texts, catalog_size, .. } = &mut self.history;
                let newest = self.described.entry(tool).or_insert((time, event.id));
                if tool >= *catalog_size && (time, event.id) >= *newest {
                    *newest = (time, event.id);
                    tools[tool].description = texts.id(description);
                }
            }
            What::Marker => *self.history.markers.entry(self.names.id(name)).or_default() += 1,
            What::Invented => {
                let (session, source) = (self.session(event), self.history.texts.id(event.source));
                let invention = Invention { session, time, source, line: event.line as u32 };
                self.history.inventions.entry(self.names.id(name)).or_default().push(invention);
            }
            What::Discovery { json } => self.discovery(event, json),
            What::Served { level } => {
                self.history.servings.entry(name.server.into()).or_default().push((time, level))
            }
            _ => {}
        }
    }

    /// For an event outside the sample, of which only a use is noted.
    pub fn pass(&mut self, event: &Event<'_>) {
        if matches!(event.what, What::Call(_)) || self.skill(event).is_some() {
            let tool = self.called(event);
            self.history.used_elsewhere.insert(tool);
        }
    }

    fn discovery(&mut self, event: &Event<'_>, json: &str) {
        let details: Value = serde_json::from_str(json).unwrap_or_default();
        let mut tools = Vec::new();
        for found in details["core"].list().iter().chain(details["tools"].list()) {
            if let Resolved::Known(tool) =
                self.names.resolve_written(found["tool"].or(found).text())
            {
                let reasons = found["reasons"].texts().map(|reason| self.history.texts.id(reason));
                tools.push((tool as ToolIndex, reasons.collect()));
            }
        }
        let session = self.session(event);
        self.history.discoveries.push(Discovered { session, time: event.time, tools });
    }

    /// A client runs every skill or sub-agent through one tool of its own; the call counts for that.
    fn called(&mut self, event: &Event<'_>) -> ToolIndex {
        self.skill(event).map_or_else(|| self.tool(event.name), |index| index as ToolIndex)
    }

    /// The catalog's skill or sub-agent that the event shows in use.
    fn skill(&self, Event { name, what, .. }: &Event<'_>) -> Option<usize> {
        match what {
            What::Use { via } if via.is_use() => {
                self.names.skill(EntryKind::of_skill_or_agent(name.server)?, name.tool)
            }
            What::Call(call) if name.builtin => {
                self.names.skill(kind_of_target(name.tool)?, call.launched.trim_start_matches('/'))
            }
            _ => None,
        }
    }

    fn session(&mut self, event: &Event<'_>) -> u32 {
        let History { sessions, texts, .. } = &mut self.history;
        let key = key(&[event.session.as_bytes()]);
        let index = *self.sessions.entry(key).or_insert(sessions.len() as u32);
        sessions.resize_with(sessions.len().max(index as usize + 1), Session::default);
        let session = &mut sessions[index as usize];
        (session.key, session.is_named) = (key, !event.session.is_empty());
        for (known, given) in [
            (&mut session.client, event.client),
            (&mut session.version, event.client_version),
            (&mut session.project, event.project),
        ] {
            if *known == 0 && given != PROXY_CLIENT {
                *known = texts.id(given);
            }
        }
        index
    }

    fn tool(&mut self, name: ToolName<&str>) -> ToolIndex {
        *self.by_spelling.entry(name.spelling()).or_insert_with(|| {
            let namesakes = match self.names.resolve(name) {
                Resolved::Known(index) => return index as ToolIndex,
                Resolved::Ambiguous(ids) => ids,
                Resolved::Unknown(_) => Vec::new(),
            };
            let (id, tools) = (self.names.id(name), &mut self.history.tools);
            *self.by_id.entry((id.clone(), name.builtin)).or_insert_with(|| {
                tools.push(KnownTool { id, builtin: name.builtin, namesakes, description: 0 });
                tools.len() as ToolIndex - 1
            })
        })
    }

    /// The request that an event belongs to. Any of its rows may come first.
    fn request(&mut self, event: &Event<'_>) -> u32 {
        let session = self.session(event);
        let History { requests, texts, .. } = &mut self.history;
        let index = *self.requests.entry(event.request.id).or_insert(requests.len() as u32);
        let line = event.line as u32;
        if index as usize == requests.len() {
            let Event { time, undated, request: event::Request { id, .. }, .. } = *event;
            let (source, log) = (texts.id(event.source), (self.kind_of_log)(event.format));
            requests.push(Request {
                id,
                session,
                time,
                undated,
                source,
                line,
                log,
                ..Request::default()
            });
        }
        let request = &mut requests[index as usize];
        (request.time, request.line) = (request.time, request.line).min((event.time, line));
        if request.text == 0 {
            let event::Request { text, topic, .. } = event.request;
            request.is_follow_up = !topic.is_empty();
            request.text = texts.id(if request.is_follow_up { topic } else { text });
        }
        if let What::Request(turn) = event.what {
            request.session = session;
            if turn.outcome != Outcome::Unknown {
                request.outcome = turn.outcome;
            }
            request.tokens = request.tokens.saturating_add(narrow(turn.tokens.total()));
        }
        index
    }

    fn step(&mut self, event: &Event<'_>, call: &Call<'_>) {
        let names_request = event.request.id != 0 && !is_delegated(event);
        let request = if names_request { self.request(event) } else { NO_REQUEST };
        let its = self.history.requests.get(request as usize);
        let (session, is_logged) = (its.map(|it| it.session), its.is_some_and(Request::is_logged));
        let step = Step {
            request,
            session: session.unwrap_or_else(|| self.session(event)),
            time: event.time,
            line: event.line as u32,
            tool: self.called(event),
            is_call: matches!(event.what, What::Call(_)),
            is_use: matches!(event.what, What::Use { .. }),
            subagent: event.subagent,
            decision: call.decision,
            alternative: text::non_empty(call.alternative)
                .map(|it| self.tool(ToolName::written(it))),
            outcome: call.outcome,
            error_kind: call.error_kind,
            duration_ms: call.duration_ms.map(narrow),
            tokens: if is_logged { narrow(call.tokens.total()) } else { 0 },
            digest: call.digest,
            command: self.history.texts.id(call.command),
        };
        self.history.steps.push(step);
    }

    pub fn finish(mut self, asks: &[Requested]) -> History {
        let mut history = self.history;
        let tools: HashMap<&str, ToolIndex> =
            history.tools.iter().map(|tool| &*tool.id).zip(0..).collect();
        for ask in asks.iter().filter(|ask| self.requests.contains_key(&ask.request)) {
            let known = tools.get(&*ask.tool).map(|&tool| (tool, ask.clone()));
            history.asks.entry(ask.request).or_default().extend(known);
        }
        self.verdicts.sort();
        for (_, id, good) in self.verdicts {
            if let Some(&index) = self.requests.get(&id) {
                history.requests[index as usize].verdict = Some(good);
            }
        }
        history.requests.par_sort_unstable_by_key(|it| (it.session, it.time, it.line, it.id));
        let mut moved = vec![0; history.requests.len()];
        let former: Vec<u32> =
            history.requests.par_iter().map(|it| self.requests[&it.id]).collect();
        for (index, request) in history.requests.iter().enumerate() {
            moved[former[index] as usize] = index as u32;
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
        history.steps.par_sort_by_key(|step| (step.request, step.time, step.line));
        for (index, step) in (0..).zip(&history.steps) {
            if let Some(Request { steps, .. }) = history.requests.get_mut(step.request as usize) {
                *steps = if steps.end == 0 { index } else { steps.start }..index + 1;
            }
        }
        history.sessions.iter_mut().for_each(|session| {
            session.offers.sort_by_key(|&(tool, offer, time)| (tool, time, offer))
        });
        history.servings.values_mut().for_each(|servings| servings.sort_unstable());

        history
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tools_newest_description_stands_in_any_order() {
        let catalog = Catalog::default();
        let name = ToolName::written("mcp__shop__order");
        for versions in [[(1, "old"), (2, "new")], [(2, "new"), (1, "old")]] {
            let mut builder = HistoryBuilder::new(&catalog, |_| LogKind::Transcripts);
            for (time, description) in versions {
                let what =
                    What::Definition { description, schema: "", annotations: "", witness: None };
                builder.push(&Event { time, name, what, ..Event::default() });
            }
            let history = builder.finish(&[]);
            assert_eq!(history.texts.get(history.tools[0].description), "new");
        }
    }
}
