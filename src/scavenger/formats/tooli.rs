//! The invocation recorder of the Tooli CLI framework. It logs calls, and no requests.

use serde_json::Value;

use super::{Fault, Occurrences, Reader, usage_outcome};
use crate::model::{Event, Kind, Outcome, key, time};
use crate::scavenger::call::{Arguments, Name, error_kind};
use crate::scavenger::json::Lenient;
use crate::scavenger::output::Output;
use crate::scavenger::records::Record;
use crate::text;

#[derive(Default)]
pub struct Invocations(Occurrences);

pub fn recognises(record: &Value) -> bool {
    record["command"].is_string()
        && record.get("recorded_at").is_some()
        && record.get("status").is_some()
}

impl Reader for Invocations {
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault> {
        let line: Value = serde_json::from_slice(record.bytes)?;
        if !recognises(&line) {
            return Err(Fault::Content("no command, recorded_at or status"));
        }
        let id = self.0.next(key(&[record.bytes]));
        if !output.is_new() {
            return Ok(());
        }
        let time = time::parse(&line["recorded_at"].id()).unwrap_or(output.options.now);
        let name = Name::bare(line["command"].text());
        let arguments = Arguments::of(&name, &line["args"]);
        let outcome = usage_outcome(line["status"].text()).unwrap_or_else(|| {
            output.unknown_value("status", line["status"].text());
            Outcome::Unknown
        });
        let code = line["error_code"].id();
        // Tooli numbers its input errors E1xxx.
        let cause = if code.starts_with("E1") { "invalid input" } else { &code };
        let session = match line["session_id"].id() {
            given if given.is_empty() => format!("tooli-{}", time::date(time)).into(),
            given => given,
        };
        output.emit(Event {
            id,
            kind: Kind::Call,
            time,
            session: &session,
            client: "tooli",
            server: &name.server,
            tool: &name.tool,
            arguments: &arguments.shape,
            arguments_digest: arguments.digest,
            outcome: Some(outcome),
            error_kind: (outcome == Outcome::Failure).then(|| error_kind(cause)),
            duration_ms: line["duration_ms"].number(),
            detail: &text::redact_within(&code, 60),
            line: output.line,
            ..Event::default()
        });
        Ok(())
    }
}
