//! The invocation recorder of the Tooli CLI framework. It logs calls, and no requests.

use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_base::{Outcome, SessionId, key, time};
use toolhone_core::event::{Call, Event, What};
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, text};

use super::usage_outcome;
use crate::call::Arguments;
use crate::ending::error_kind;
use crate::output::Output;
use crate::reader::{Fault, Occurrences, Reader};
use crate::records::Record;

#[derive(Default)]
pub struct Log(Occurrences);

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    record["command"].is_string()
        && record.get("recorded_at").is_some()
        && record.get("status").is_some()
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault> {
        let line: Value = serde_json::from_slice(record.bytes)?;
        if !recognises(&line, output.options.settings) {
            return Err(Fault::Content("no command, recorded_at or status"));
        }
        let id = self.0.next(key(&[record.bytes]));
        if !output.is_new() {
            return Ok(());
        }
        let time = time::parse(&line["recorded_at"].id()).unwrap_or(output.options.now);
        let name = ToolName::bare(line["command"].text());
        let arguments = Arguments::of(&name, &line["args"]);
        let outcome = usage_outcome(line["status"].text()).unwrap_or_else(|| {
            output.unknown_value("status", line["status"].text());
            Outcome::Unknown
        });
        let code = line["error_code"].id();
        let error = &*text::redact_within(&code, 60);
        // Tooli numbers its input errors E1xxx.
        let cause = if code.starts_with("E1") { "invalid input" } else { &code };
        let session = match line["session_id"].id() {
            given if given.is_empty() => format!("tooli-{}", time::date(time)).into(),
            given => given,
        };
        let what = What::Call(Call {
            arguments: &arguments.shape,
            digest: arguments.digest,
            outcome,
            error_kind: (outcome == Outcome::Failure).then(|| error_kind(cause)),
            error,
            duration_ms: line["duration_ms"].number(),
            ..Call::default()
        });
        let (session, name, line) = (SessionId(&*session), name.borrowed(), output.line);
        output.emit(Event {
            id,
            time,
            session,
            client: "tooli",
            name,
            what,
            line,
            ..Event::default()
        });
        Ok(())
    }
}
