//! Usage records: one line is one event.

pub mod fields;

use std::collections::BTreeMap;

use fields::UsageRecord;
use foldhash::{HashMap, HashSet};
use toolhone_base::{Decision, Outcome, SessionId, key, time};
use toolhone_core::event::{Call, Event, Kind, Offer, Request, TokenUsage, Turn, What};
use toolhone_core::{ToolName, text};

use crate::call::{Arguments, LONGEST_COMMAND, LONGEST_REQUEST};
use crate::ending::error_kind;
use crate::output::Output;
use crate::reader::{Fault, Occurrences, Reader};
use crate::records::Record;
use crate::transcript::offer_id;

pub use fields::recognises;

/// Bytes of an error or a note that are kept.
pub const LONGEST_ERROR: usize = 300;

/// Sessions whose last request is remembered; more than this are not open at one time.
const OPEN_SESSIONS: usize = 100_000;

#[derive(Default)]
pub struct Log {
    lines: Occurrences,
    requests: Occurrences,
    turns: HashMap<u64, Latest>,
    offers: HashSet<u64>,
    /// How often each `event_id` has come again.
    repeats: HashMap<u64, u8>,
    buffer: Vec<u8>,
}

/// A session's latest request.
#[derive(Default)]
struct Latest {
    context: u64,
    request_id: u64,
    topic: String,
}

/// A record's values, once synonyms and settings have been applied.
struct Meaning {
    kind: Kind,
    decision: Option<Decision>,
    outcome: Outcome,
    time: Option<i64>,
    revision: u64,
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault> {
        let mut parsed = UsageRecord::default();
        parsed.fill_from(record.bytes)?;
        self.accept(&parsed, record.bytes, false, output)
    }
}

impl Log {
    /// `written` is the record as the file has it, which identifies it unless it has an id or a time.
    /// `mapped` says that the settings chose its fields.
    pub fn accept(
        &mut self,
        record: &UsageRecord<'_>,
        written: &[u8],
        mapped: bool,
        output: &mut Output<'_>,
    ) -> Result<(), Fault> {
        record.check().map_err(Fault::Content)?;
        let session = record.session.trim();
        let session_key = key(&[session.as_bytes()]).to_le_bytes();
        let id = match record.event_id.as_str() {
            "" if record.timestamp.is_empty() => {
                let id = self.lines.next(key(&[written]));
                output.notes.undated.push((self.lines.next(record.digest(&mut self.buffer)), id));
                id
            }
            "" => self.lines.next(record.digest(&mut self.buffer)),
            event_id => {
                let so_far = output.notes.correctable.unwrap_or_default();
                let hashes = [so_far, record.digest(&mut self.buffer)].map(u64::to_le_bytes);
                output.notes.correctable = Some(key(&[hashes.as_flattened()]));
                key(&[b"event", &session_key, event_id.as_bytes()])
            }
        };
        let repeats = (!record.event_id.is_empty()).then(|| {
            *self
                .repeats
                .entry(id)
                .and_modify(|count| *count = count.saturating_add(1))
                .or_default()
        });
        // Format 1 knew a dated record with arguments by its bytes.
        let is_renamed = output.options.is_upgrade && record.arguments.is_some();
        let former_id = (is_renamed && repeats.is_none() && !record.timestamp.is_empty())
            .then(|| self.lines.next(key(&[written])));
        if self.turns.len() > OPEN_SESSIONS {
            self.turns.clear();
        }
        let turn = self.turns.entry(u64::from_le_bytes(session_key)).or_default();
        let context = record.context.trim();
        let follows_up = text::is_follow_up(context);
        let is_verdict = !record.verdict.is_empty();
        let context_key = key(&[&session_key, context.as_bytes()]);
        if turn.context != context_key && !is_verdict {
            (turn.context, turn.request_id) = (context_key, self.requests.next(context_key));
            if !follows_up {
                context[..context.floor_char_boundary(LONGEST_REQUEST * 4)]
                    .clone_into(&mut turn.topic);
            }
        }
        if !output.is_new() {
            return Ok(());
        }
        let request_id = match record.request_id.as_str() {
            "" if is_verdict => 0,
            "" => turn.request_id,
            request_id => key(&[b"request", &session_key, request_id.as_bytes()]),
        };
        let Some(meaning) = interpret(record, mapped, output) else { return Ok(()) };
        let mut name = ToolName::written(record.tool_name());
        if name.server.is_empty() {
            name.server = record.server.trim();
        }
        let arguments = record.arguments.as_ref().map(|given| Arguments::of(&name.owned(), given));
        let arguments = arguments.unwrap_or_default();
        let command = text::redact_within(record.command.as_str(), LONGEST_COMMAND);
        let is_failed_call = meaning.kind == Kind::Call && meaning.outcome == Outcome::Failure;
        let cause = if record.error.is_empty() { record.outcome.as_str() } else { &record.error };
        let shared = Event {
            time: meaning.time.unwrap_or(output.options.now),
            undated: meaning.time.is_none(),
            session: SessionId(session),
            client: record.client.as_str(),
            project: record.project.as_str(),
            line: output.line,
            ..Event::default()
        };
        if let Some(id) = former_id {
            output.emit(Event { id, ..shared }.superseded());
        }
        let numbers = [
            ("input_tokens", &record.input_tokens),
            ("output_tokens", &record.output_tokens),
            ("duration_ms", &record.duration_ms),
        ];
        let [input, output_tokens, duration_ms] = numbers.map(|(field, written)| {
            let number = written.number();
            if number.is_none() && !written.is_empty() {
                output.unknown_value(field, written);
            }
            number
        });
        let (input, output_tokens, outcome) =
            (input.unwrap_or(0), output_tokens.unwrap_or(0), meaning.outcome);
        let tokens = TokenUsage { input, output: output_tokens, cached: 0 };
        let error = &*text::redact_within(
            if is_verdict { &record.note } else { &record.error },
            LONGEST_ERROR,
        );
        let call = Call {
            arguments: &arguments.shape,
            digest: arguments.digest,
            command: if command.is_empty() { &arguments.command } else { &command },
            decision: meaning.decision,
            alternative: record.alternative.trim(),
            error_kind: is_failed_call.then(|| error_kind(cause)),
            outcome,
            error,
            duration_ms,
            tokens,
            ..Call::default()
        };
        let what = match meaning.kind {
            Kind::Call => What::Call(call),
            Kind::Decision => What::Decision(call),
            Kind::Verdict => What::Verdict { outcome, note: error },
            _ => What::Request(Turn { outcome, error, duration_ms, tokens, text_tokens: 0 }),
        };
        let text = &*text::redact_within(context, LONGEST_REQUEST);
        let topic =
            &*text::redact_within(if follows_up { &turn.topic } else { "" }, LONGEST_REQUEST);
        let corrected = repeats.map(|it| correction(&meaning, output.options.changed, it));
        let revision = corrected.unwrap_or(meaning.revision);
        let request = Request { id: request_id, text, topic };
        output.emit(Event { id, revision, request, name, what, ..shared });
        for name in
            record.tools.iter().flat_map(|tools| fields::offered(tools)).map(ToolName::written)
        {
            let id = offer_id(session, name.server, name.tool, Offer::Listed);
            let offer = Offer::Listed;
            if !name.tool.is_empty() && self.offers.insert(id) {
                let what = What::Offer { offer, description: "", tokens: 0 };
                output.emit(Event { id, name, what, ..shared });
            }
        }
        Ok(())
    }
}

/// The revision of a record with an `event_id`. One that has an outcome stands; of those, the one
/// in the log that was changed last; of those, the last.
fn correction(meaning: &Meaning, changed: i64, repeats: u8) -> u64 {
    const YEAR_2020_MS: i64 = 1_577_836_800_000;
    let age = (changed - YEAR_2020_MS).clamp(1, (1 << 41) - 1) as u64;
    let (generation, is_settled) = ((meaning.revision >> 8).min(0xFFF), meaning.revision & 1);
    is_settled << 61 | age << 20 | generation << 8 | u64::from(repeats)
}

/// Nothing, for a verdict that cannot be understood.
fn interpret(record: &UsageRecord<'_>, mapped: bool, output: &mut Output<'_>) -> Option<Meaning> {
    let options = output.options;
    let mut values = Values { output, unknown: 0, mapped };
    let outcomes = &options.settings.outcomes;
    let outcome = match record.verdict.as_str() {
        "" => values.read("outcome", &record.outcome, outcomes, fields::outcome),
        verdict => Some(values.read("verdict", verdict, outcomes, fields::outcome)?),
    };
    let decided = !record.decision.trim().is_empty();
    let decision = decided
        .then(|| {
            values.read(
                "usage_decision",
                &record.decision,
                &options.settings.decisions,
                fields::decision,
            )
        })
        .flatten();
    let time = match record.timestamp.as_str() {
        "" => None,
        written => values.read("timestamp", written, &BTreeMap::new(), time::parse),
    };
    let kind = match decision {
        _ if !record.verdict.is_empty() => Kind::Verdict,
        _ if record.tool_name().is_empty() => Kind::Request,
        Some(Decision::Missed | Decision::NotApplicable) => Kind::Decision,
        // Whether the tool was called is not known, so only the request counts.
        None if decided => Kind::Request,
        _ => Kind::Call,
    };
    let outcome = outcome.unwrap_or_default();
    let understood = (3 - values.unknown) * 2 + u64::from(outcome != Outcome::Unknown);
    let generation = if values.mapped { options.generation.into() } else { 0_u64 };
    Some(Meaning { kind, decision, outcome, time, revision: generation << 8 | understood })
}

struct Values<'a, 'b> {
    output: &'a mut Output<'b>,
    unknown: u64,
    mapped: bool,
}

impl Values<'_, '_> {
    fn read<T: Copy>(
        &mut self,
        field: &'static str,
        written: &str,
        settings: &BTreeMap<String, T>,
        synonyms: fn(&str) -> Option<T>,
    ) -> Option<T> {
        let mapped =
            settings.iter().find(|(name, _)| name.to_lowercase() == written.trim().to_lowercase());
        self.mapped |= mapped.is_some();
        let value = mapped.map(|(_, value)| *value).or_else(|| synonyms(written));
        if value.is_none() {
            self.unknown += 1;
            self.output.unknown_value(field, written);
        }
        value
    }
}
