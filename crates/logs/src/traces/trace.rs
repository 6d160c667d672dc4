//! What the spans of one run come to: a request, its calls, and the names that its model invented.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use toolhone_base::{Outcome, key};
use toolhone_core::event::{Offer, TokenUsage, Witness};
use toolhone_core::{ToolName, text};

use super::runs::Run;
use super::span::{Called, Mishap, Role, Span};
use super::toolset::{ByKey, Toolset};
use super::waiting::Waiting;
use crate::call::Arguments;
use crate::ending::Ending;
use crate::transcript::Transcript;

/// No real trace is this deep, and a damaged one may go round in a circle.
const DEEPEST: usize = 200;

/// The name that the spans give their session, if any does.
pub fn session_of(spans: &[Span]) -> Option<&str> {
    let named = spans.iter().filter_map(|span| span.session.as_ref());
    named.min_by_key(|(rank, _)| rank).map(|(_, name)| name.as_str())
}

/// The parent first.
pub fn ancestors<'a>(
    span: &Span,
    by_id: &HashMap<&'a str, &'a Span>,
) -> impl Iterator<Item = &'a Span> {
    let parent =
        |span: &Span| by_id.get(&*span.parent).copied().filter(|parent| parent.id != span.id);
    std::iter::successors(parent(span), move |span| parent(span)).take(DEEPEST)
}

/// What the user asked. Within a call, a prompt is a sub-agent's.
pub fn request_in<'a>(
    spans: impl Iterator<Item = &'a Span>,
    by_id: &HashMap<&'a str, &'a Span>,
) -> Option<&'a str> {
    let stated = spans.filter_map(|span| Some((span, span.request.as_ref()?)));
    let best =
        stated.min_by_key(|(span, (directness, _))| (is_in_a_call(span, by_id), *directness));
    best.map(|(_, (_, request))| request.as_str())
}

pub fn is_in_a_call(span: &Span, by_id: &HashMap<&str, &Span>) -> bool {
    ancestors(span, by_id).any(|outer| outer.role.is_call())
}

pub struct Trace<'a> {
    name: &'a str,
    /// The earliest first; there is at least one.
    pub(super) spans: &'a [Span],
    by_id: HashMap<&'a str, &'a Span>,
    toolsets: Vec<&'a Toolset>,
    /// The span within which all the work lies. It comes last, when the work has ended.
    top: Option<&'a Span>,
}

impl<'a> Trace<'a> {
    pub fn new(Run { name, spans }: &'a Run<'_>, toolsets: &'a ByKey) -> Self {
        let by_id: HashMap<_, _> = spans.iter().map(|span| (&*span.id, span)).collect();
        let keys = spans.iter().flat_map(|span| &span.toolsets).unique();
        let toolsets = keys.filter_map(|key| Some(&**toolsets.get(key)?)).collect();
        // The caller of an agent may send its own spans elsewhere.
        let is_entry = |span: &&Span| {
            span.has_remote_parent && !span.role.is_call() && !by_id.contains_key(&*span.parent)
        };
        let root = spans.iter().find(|span| span.parent.is_empty());
        Trace { name, spans, toolsets, top: root.or_else(|| spans.iter().find(is_entry)), by_id }
    }

    /// `waiting` is what the session's last request left, and `sources` has the names of the logs.
    /// Format 1 took every trace for a request, so `is_upgrade` withdraws those that are none.
    pub fn write(
        &self,
        transcript: &mut Transcript,
        waiting: &mut Option<Waiting<'a>>,
        sources: &BTreeMap<u64, String>,
        is_upgrade: bool,
    ) {
        let (first, named) = (&self.spans[0], session_of(self.spans));
        let is_work = |span: &&Span| {
            matches!(span.role, Role::Agent | Role::Model | Role::Call) || span.request.is_some()
        };
        let work = self.spans.iter().find(is_work);
        transcript.begin_session(named.unwrap_or(if work.is_some() { &first.trace } else { "" }));
        let service = &work.unwrap_or(first).service;
        transcript.origin().client = if service.is_empty() { "otlp" } else { service }.into();
        let visit = |transcript: &mut Transcript, span: &Span| {
            let source = sources.get(&span.place.0).map_or("", String::as_str);
            if transcript.place.origin.source != source {
                transcript.origin().source = source.into();
            }
            (transcript.place.time, transcript.place.line) = (span.start, span.place.1);
        };
        visit(transcript, first);
        let request = self.handle(&text::when(!self.name.is_empty(), format!("run {}", self.name)));
        // A later span may name the session; rows written before then must yield.
        transcript.place.is_copy = named.is_none();
        if work.is_some() {
            *waiting = Some(self.begin_or_resume(transcript, request, waiting.take()));
        } else if is_upgrade && self.top.is_some() {
            transcript.withdraw_request(request);
        }
        // Offers belong to a session, so they wait until the trace has one or has ended.
        if named.is_some() || (self.top.is_some() && work.is_some()) {
            self.write_offers(transcript);
        } else {
            transcript.origin().session.clear();
        }
        let (repeats, wrappers) = (self.repeats(), self.wrappers());
        let within = repeats.iter().map(|(inner, call)| (&*call.id, *inner)).into_group_map();
        let repeats: HashSet<&str> = repeats.iter().map(|(inner, _)| &*inner.id).collect();
        for span in self.spans {
            visit(transcript, span);
            let handle = self.handle(&span.id);
            let [input, output, cached] =
                if wrappers.contains(&*span.id) { [0; 3] } else { span.tokens };
            transcript.reply = handle;
            transcript.usage(TokenUsage { input, output, cached });
            for it in &span.exposures {
                transcript.exposure(&it.session, it.time, &it.trial, &it.tool, it.arm);
            }
            if let Some(call) = &span.call {
                if repeats.contains(&*span.id) || call.name.is_empty() {
                    transcript.supersede(handle);
                }
                let within = within.get(&*span.id).map_or(&[][..], Vec::as_slice);
                write_call(transcript, handle, span, call, within);
            }
            for name in &span.wanted {
                if self.is_invented(name) {
                    transcript.invented(ToolName::bare(name));
                } else if self.ran_untraced(name, span) {
                    let handle = self.untraced_handle(span, name);
                    transcript.call(handle, ToolName::bare(name), Arguments::default());
                }
            }
        }
        if let Some(top) = self.top {
            transcript.place.time = top.end;
            transcript.turn_is(self.outcome(top));
        }
    }

    pub(super) fn untraced_handle(&self, reply: &Span, tool: &str) -> u64 {
        self.handle(&format!("{} {tool}", reply.id))
    }

    pub(super) fn handle(&self, span: &str) -> u64 {
        key(&[b"span", self.spans[0].trace.as_bytes(), span.as_bytes()])
    }

    fn ancestors(&self, span: &Span) -> impl Iterator<Item = &'a Span> {
        ancestors(span, &self.by_id)
    }

    pub(super) fn request(&self) -> &'a str {
        request_in(self.spans.iter(), &self.by_id).unwrap_or_default()
    }

    fn write_offers(&self, transcript: &mut Transcript) {
        for toolset in &self.toolsets {
            // Only a whole list shows that another tool was not on offer.
            let offer = if toolset.is_whole { Offer::Listed } else { Offer::Loaded };
            toolset.tools.iter().for_each(|it| transcript.offer(ToolName::bare(&it.name), offer));
        }
    }

    /// The spans that repeat the tokens of those within them.
    fn wrappers(&self) -> HashSet<&'a str> {
        let spending = self.spans.iter().filter(|span| span.tokens != [0; 3]);
        spending.flat_map(|span| self.ancestors(span)).map(|span| &*span.id).collect()
    }

    /// One call is traced by its framework, its MCP client and its server. This gives each inner
    /// span, with the outermost.
    fn repeats(&self) -> Vec<(&'a Span, &'a Span)> {
        let outer = |inner: &&'a Span| {
            let name = &inner.call.as_ref()?.name;
            let outer = self.ancestors(inner).find(|span| span.role != Role::Other)?;
            let its = &outer.call.as_ref()?.name;
            // Frameworks put a server's name before its tools'.
            let is_prefixed = inner.role == Role::McpCall && its.ends_with(name);
            (its == name || is_prefixed).then_some(outer)
        };
        let outermost = |span| std::iter::successors(outer(&span), outer).take(DEEPEST).last();
        self.spans.iter().filter_map(|span| Some((span, outermost(span)?))).collect()
    }

    fn is_listed(&self, name: &str) -> bool {
        self.toolsets.iter().flat_map(|it| &it.tools).any(|tool| tool.name == name)
    }

    /// A framework makes no span for a tool that is the answer itself, hands over to another agent, or runs in the user's client.
    fn ran_untraced(&self, name: &str, reply: &Span) -> bool {
        let mut calls = self.spans.iter().filter_map(|span| span.call.as_ref());
        reply.role == Role::Model
            && self.top.is_some()
            && self.is_listed(name)
            && !calls.any(|call| name.ends_with(&call.name))
            && self
                .ancestors(reply)
                .find(|it| it.role != Role::Other)
                .is_some_and(|it| it.role == Role::Agent)
    }

    /// A name that has no span may also be a tool that runs elsewhere, so there must be a sign.
    fn is_invented(&self, name: &str) -> bool {
        let lists = || self.toolsets.iter().filter(|it| it.witness == Witness::Model);
        let mut mishaps = self.spans.iter().filter_map(|span| span.mishap.as_ref());
        let mut calls = self.spans.iter().filter_map(|span| span.call.as_ref());
        !self.is_listed(name)
            && ((lists().next().is_some() && lists().all(|list| list.is_whole))
                || mishaps.any(|mishap| mishap.unknown_among.contains(&key(&[name.as_bytes()]))))
            && self.top.is_some()
            && !calls.any(|call| call.name == name)
    }

    /// A run that raised may still have a root that is marked as good. Then a step of it failed,
    /// and no model answered afterwards.
    fn outcome(&self, top: &Span) -> Outcome {
        let answers = self.spans.iter().filter(|it| it.role == Role::Model && it.mishap.is_none());
        let answered = answers.filter_map(|span| span.start).max();
        let is_fatal = |span: &Span| {
            matches!(span.role, Role::Agent | Role::Model)
                && span.mishap.is_some()
                && answered < span.end
                && !self.ancestors(span).any(|outer| outer.role.is_call())
        };
        match top.mishap.is_some() || self.spans.iter().any(is_fatal) {
            true => Outcome::Failure,
            false if self.is_paused() => Outcome::Unknown,
            false => Outcome::Success,
        }
    }
}

/// `within` are the call's inner spans, whose error a framework may hand to the model as a result.
fn write_call(
    transcript: &mut Transcript,
    handle: u64,
    span: &Span,
    call: &Called,
    within: &[&Span],
) {
    let Called { name, shape, digest, command, target } = call.clone();
    let arguments = Arguments { shape, digest, command, target, ..Arguments::default() };
    transcript.call(handle, ToolName::bare(&name), arguments);
    if span.is_paused {
        return;
    }
    let last_try = within.iter().rfind(|inner| inner.parent == span.id);
    let mut tried = within.iter().filter(|inner| last_try.is_none_or(|it| inner.start >= it.start));
    let inner = tried.find_map(|inner| inner.mishap.as_ref());
    let duration = span.start.zip(span.end).and_then(|(start, end)| (end - start).try_into().ok());
    let ending = |mishap: Option<&Mishap>| {
        let ending = mishap.map_or(Ending::new(Outcome::Success), |mishap| Ending {
            error_kind: mishap.kind,
            message: mishap.message.clone(),
            ..Ending::new(Outcome::Failure)
        });
        ending.lasting(duration)
    };
    transcript.result(handle, ending(span.mishap.as_ref()));
    if span.mishap.is_none() && inner.is_some() {
        transcript.overrule(handle, ending(inner));
    }
}
