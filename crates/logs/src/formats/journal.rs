//! toolhone's own journal: what sessions were given, and the calls that a relay saw.

use serde_json::{Value, json};
use toolhone_base::settings::Scavenge;
use toolhone_base::{Outcome, SessionId, TrialId, key, time};
use toolhone_core::ToolName;
use toolhone_core::event::{Call, Event, PROXY_CLIENT, What, exposure_id};
use toolhone_loader::journal::{self, Happening, Line, RelayedCall};

use crate::call::Arguments;
use crate::ending::error_kind;
use crate::output::Output;
use crate::reader::{Fault, Occurrences, Reader};
use crate::records::Record;
use crate::transcript::{UNIQUE_ID, handle};

#[derive(Default)]
pub struct Log(Occurrences);

fn is_newer(record: &Value) -> bool {
    record["toolhone"].as_u64() > Some(journal::VERSION.into())
}

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    is_newer(record) || (record["toolhone"].is_u64() && record["kind"].is_string())
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault> {
        let line = match serde_json::from_slice::<Line>(record.bytes) {
            Ok(line) if line.toolhone <= journal::VERSION => line,
            Err(cause) if !is_newer(&serde_json::from_slice(record.bytes).unwrap_or_default()) => {
                return Err(cause.into());
            }
            _ => return Err(Fault::Newer),
        };
        let time = time::parse(&line.time).ok_or(Fault::Content("no valid time"))?;
        // Two processes can write the same line in one millisecond; their files' names differ.
        let file = output.source.rsplit('/').next().unwrap_or_default();
        let id = self.0.next(key(&[file.as_bytes(), record.bytes]));
        let session = SessionId(&*line.session);
        let shared = Event { id, time, session, line: output.line, ..Event::default() };
        let mut emit = |id, server, tool, what: What<'_>| {
            output.emit(Event {
                id,
                name: ToolName { server, tool, builtin: false },
                what,
                ..shared
            })
        };
        match &line.what {
            Happening::Exposure { trial, tool, arm, route } => {
                let id = exposure_id(trial, &session);
                emit(id, "", tool, What::Exposure { trial: TrialId(trial), arm: *arm, route })
            }
            Happening::Call(call) => emit_call(call, shared, output),
            Happening::Served { server, level } => {
                emit(id, server, "", What::Served { level: *level })
            }
            Happening::Discovery(it) => {
                emit(id, "", "", What::Discovery { json: &json!(it).to_string() })
            }
            Happening::Route(it) => emit(id, "", "", What::Route { json: &json!(it).to_string() }),
            Happening::Other => {}
        }
        Ok(())
    }
}

fn emit_call(call: &RelayedCall, shared: Event<'_>, output: &mut Output<'_>) {
    let RelayedCall { outcome, duration_ms, .. } = *call;
    let name = ToolName::on_server(&call.server, &call.tool);
    let given = Arguments::of(&name, &call.arguments);
    let (arguments, digest) =
        if call.digest == 0 { (&given.shape, given.digest) } else { (&call.shape, call.digest) };
    let cause = || call.error_kind.unwrap_or_else(|| error_kind(&call.error));
    let error_kind = (outcome == Outcome::Failure).then(cause);
    output.emit(Event {
        id: call.call_id.as_deref().filter(|id| id.len() >= UNIQUE_ID).map_or(shared.id, handle),
        revision: u64::from(outcome != Outcome::Unknown),
        client: PROXY_CLIENT,
        name: name.borrowed(),
        what: What::Call(Call {
            arguments,
            digest,
            outcome,
            error_kind,
            duration_ms,
            ..Call::default()
        }),
        ..shared
    });
}
