//! Joins a conversation's calls with their results and tokens, and writes it out as events.

use foldhash::HashMap;
use toolhone_base::{Outcome, SessionId, TrialId};
use toolhone_core::event::{Call, Event, Request, TokenUsage, Turn, What};
use toolhone_core::text::{self, shell};
use toolhone_core::tokens::CountTokens;

use super::{Origin, Place, Prompt, Remark, Remarked, Transcript};
use crate::call::Arguments;
use crate::ending::Ending;
use crate::formats::Format;
use crate::output::Output;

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
        let request = |index: Option<usize>| Request {
            id: index.map_or(0, |index| self.requests[index].id),
            ..Request::default()
        };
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
            let has_session =
                if call.place.origin.session.is_empty() { 0 } else { CALL_HAS_SESSION };
            let revision = standing << 48
                | overruled << 40
                | CALL_READ_ANEW
                | has_session
                | tokens.total().min(CALL_HAS_SESSION - 1);
            let Arguments { shape, digest, command, target, .. } = &call.arguments;
            let what = What::Call(Call {
                arguments: shape,
                digest: *digest,
                command,
                launched: target,
                outcome: ending.outcome,
                error_kind: ending.error_kind,
                // A refusal has a row of its own.
                message: if self.refused.contains(&call.handle) { "" } else { &ending.message },
                result_tokens: ending.bytes.div_ceil(BYTES_PER_TOKEN) as u64,
                duration_ms: ending.duration_ms.or_else(|| elapsed(call.place.time, ended)),
                tokens,
                ..Call::default()
            });
            let (request, name) = (request(call.request), call.name.borrowed());
            self.emit_at(
                &call.place,
                Event { id: call.id, revision, request, name, what, ..Event::default() },
                output,
            );
        }
        for Remark { id, place, request: index, name, what } in &self.remarks {
            let (mut request, mut revision) = (request(*index), 0);
            let mut count = |paid_for: &str| {
                // A count by the present tokenizer replaces an earlier one.
                revision = if paid_for.is_empty() { 0 } else { output.options.generation.into() };
                output.options.tokenizer.count(paid_for) as u64
            };
            let what = match what {
                Remarked::Interjection(text) => {
                    request.text = text;
                    What::Interjection
                }
                Remarked::Marker => What::Marker,
                Remarked::Invented => What::Invented,
                Remarked::Exposure { trial, arm } => {
                    What::Exposure { trial: TrialId(trial), arm: *arm, route: "trace" }
                }
                Remarked::Offer { offer, description, paid_for } => {
                    let tokens = count(paid_for);
                    // A sub-agent's listing must not take the place of its session's.
                    revision = revision << 1 | u64::from(!place.subagent);
                    What::Offer { offer: *offer, description, tokens }
                }
                Remarked::Definition { description, schema } => {
                    What::Definition { description, schema, annotations: "", witness: None }
                }
                Remarked::Use(via) => What::Use { via: *via },
                Remarked::Ask(json) => What::Ask { json },
                Remarked::Hook { outcome, program, message, paid_for } => {
                    What::Hook { outcome: *outcome, program, message, tokens: count(paid_for) }
                }
            };
            let (id, name) = (*id, name.borrowed());
            self.emit_at(
                place,
                Event { id, revision, request, name, what, ..Event::default() },
                output,
            );
        }
    }

    fn emit_requests(&self, output: &mut Output<'_>) {
        let mut tokens = vec![TokenUsage::default(); self.requests.len()];
        for (request, usage) in self.replies.values() {
            request.iter().for_each(|&index| tokens[index].add(*usage));
        }
        let mut topics: HashMap<&str, &str> = HashMap::default();
        for (request, tokens) in self.requests.iter().zip(tokens) {
            let topic = topics.entry(&request.place.origin.session).or_default();
            // Another file may have more of a trace: its words, and the name of its session.
            let standing =
                u64::from(!request.text.is_empty()) * 2 + u64::from(!request.place.is_copy);
            // A sub-agent's log, or a fork's, may replay its parent's requests.
            let is_trace = output.notes.format == Some(Format::Otlp);
            let standing = if is_trace {
                standing
            } else {
                u64::from(!request.place.subagent && !request.place.is_copy)
            };
            let follows_up = text::is_follow_up(&request.text);
            if !follows_up && !self.superseded.contains(&request.id) {
                *topic = &request.text;
            }
            let Prompt { id, ref text, outcome, progress, ended, ref place } = *request;
            let revision = standing << 56
                | progress.min((1 << 24) - 1) << 32
                | REQUEST_READ_ANEW
                | tokens.total().min(REQUEST_READ_ANEW - 1);
            let duration_ms = elapsed(place.time, ended);
            let text_tokens = text.len().div_ceil(BYTES_PER_TOKEN) as u64;
            let what = What::Request(Turn { outcome, error: "", duration_ms, tokens, text_tokens });
            let request = Request { id, text, topic: if follows_up { topic } else { "" } };
            self.emit_at(place, Event { id, revision, request, what, ..Event::default() }, output);
        }
    }

    fn emit_at(&self, place: &Place, event: Event<'_>, output: &mut Output<'_>) {
        let Origin { session, client, version, project, source } = &*place.origin;
        let event = Event {
            time: place.time.unwrap_or(output.options.now),
            undated: place.time.is_none(),
            session: SessionId(session),
            client,
            client_version: version,
            project,
            source,
            subagent: place.subagent,
            line: place.line,
            ..event
        };
        let is_withdrawn = self.is_void || self.superseded.contains(&event.id);
        output.emit(if is_withdrawn { event.superseded() } else { event });
    }
}

fn elapsed(start: Option<i64>, end: Option<i64>) -> Option<u64> {
    u64::try_from(end? - start?).ok()
}
