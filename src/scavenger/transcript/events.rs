//! Joins a conversation's calls with their results and tokens, and writes it out as events.

use super::{Place, Transcript};
use crate::model::{Event, Format, Kind, Outcome, TokenUsage};
use crate::scavenger::call::{Ending, Name};
use crate::scavenger::output::Output;
use crate::text::{self, shell};
use foldhash::HashMap;

/// Results are too large to count, and are reckoned at this many bytes to a token.
const BYTES_PER_TOKEN: usize = 4;
/// In the revisions of calls and of requests, these bits outrank what format 1 read of the same log.
const CALL_READ_ANEW: u64 = 1 << 39;
const REQUEST_READ_ANEW: u64 = 1 << 31;
/// A span that is read before its root has none.
const CALL_HAS_SESSION: u64 = 1 << 38;

impl Transcript {
    pub fn emit(mut self, output: &mut Output<'_>) {
        self.emit_requests(output);
        let request_id = |index: Option<usize>| index.map_or(0, |index| self.requests[index].id);
        for call in &self.calls {
            let (mut ending, ended, overruled) =
                self.endings.get(&call.handle).cloned().unwrap_or_default();
            if ending.silent_exit && shell::ends_in_search(&call.arguments.command) {
                ending = Ending::new(Outcome::Success).lasting(ending.duration_ms);
            }
            let tokens = self.replies.remove(&call.reply).unwrap_or_default().1;
            let settled = u64::from(ending.outcome != Outcome::Unknown);
            // The proxy's rows have revisions below all of these.
            let standing = 1 + settled * 2 + u64::from(!call.place.is_copy);
            let event = Event {
                id: call.id,
                revision: standing << 48
                    | overruled << 40
                    | CALL_READ_ANEW
                    | if call.place.origin.session.is_empty() { 0 } else { CALL_HAS_SESSION }
                    | tokens.total().min(CALL_HAS_SESSION - 1),
                request_id: request_id(call.request),
                arguments: &call.arguments.shape,
                arguments_digest: call.arguments.digest,
                command: &call.arguments.command,
                detail: &call.arguments.target,
                outcome: Some(ending.outcome),
                error_kind: ending.error_kind,
                // A refusal has a row of its own.
                message: if self.refused.contains(&call.handle) { "" } else { &ending.message },
                text_tokens: ending.bytes.div_ceil(BYTES_PER_TOKEN) as u64,
                duration_ms: ending.duration_ms.or_else(|| elapsed(call.place.time, ended)),
                tokens,
                ..base(Kind::Call, &call.place, &call.name, output.options.now)
            };
            output.emit(self.unless_superseded(event));
        }
        for remark in &self.remarks {
            let is_said = remark.kind == Kind::Interjection;
            let is_counted = !remark.paid_for.is_empty();
            output.emit(self.unless_superseded(Event {
                id: remark.id,
                // A count by the present tokenizer replaces an earlier one.
                revision: if is_counted { output.options.generation.into() } else { 0 },
                request_id: request_id(remark.request),
                request: if is_said { &remark.text } else { "" },
                detail: if is_said { "" } else { &remark.text },
                arguments: &remark.schema,
                offer: remark.offer,
                outcome: remark.outcome,
                message: &remark.message,
                text_tokens: output.options.tokenizer.count(&remark.paid_for) as u64,
                ..base(remark.kind, &remark.place, &remark.name, output.options.now)
            }));
        }
    }

    fn emit_requests(&self, output: &mut Output<'_>) {
        let mut tokens = vec![TokenUsage::default(); self.requests.len()];
        for (request, usage) in self.replies.values() {
            request.iter().for_each(|&index| tokens[index].add(*usage));
        }
        let mut topics: HashMap<&str, &str> = HashMap::default();
        let no_tool = Name::default();
        for (request, tokens) in self.requests.iter().zip(tokens) {
            let topic = topics.entry(&request.place.origin.session).or_default();
            // Another file may have more of a trace: its words, and the name of its session.
            let standing =
                u64::from(!request.text.is_empty()) * 2 + u64::from(!request.place.is_copy);
            // A sub-agent's log may replay its parent's requests.
            let is_trace = output.notes.format == Some(Format::Otlp);
            let standing = if is_trace { standing } else { u64::from(!request.place.subagent) };
            let follows_up = text::is_follow_up(&request.text);
            if !follows_up && !self.superseded.contains(&request.id) {
                *topic = &request.text;
            }
            output.emit(self.unless_superseded(Event {
                id: request.id,
                revision: standing << 56
                    | request.progress.min((1 << 24) - 1) << 32
                    | REQUEST_READ_ANEW
                    | tokens.total().min(REQUEST_READ_ANEW - 1),
                text_tokens: request.text.len().div_ceil(BYTES_PER_TOKEN) as u64,
                request_id: request.id,
                request: &request.text,
                topic: if follows_up { topic } else { "" },
                outcome: Some(request.outcome),
                duration_ms: elapsed(request.place.time, request.ended),
                tokens,
                ..base(Kind::Request, &request.place, &no_tool, output.options.now)
            }));
        }
    }

    fn unless_superseded<'a>(&self, event: Event<'a>) -> Event<'a> {
        if self.is_void || self.superseded.contains(&event.id) { event.superseded() } else { event }
    }
}

fn elapsed(start: Option<i64>, end: Option<i64>) -> Option<u64> {
    u64::try_from(end? - start?).ok()
}

fn base<'a>(kind: Kind, place: &'a Place, name: &'a Name, now: i64) -> Event<'a> {
    Event {
        kind,
        time: place.time.unwrap_or(now),
        undated: place.time.is_none(),
        session: &place.origin.session,
        client: &place.origin.client,
        client_version: &place.origin.version,
        project: &place.origin.project,
        subagent: place.subagent,
        server: &name.server,
        tool: &name.tool,
        builtin: name.builtin,
        line: place.line,
        ..Event::default()
    }
}
