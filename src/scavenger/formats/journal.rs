//! toolhone's own journal: what sessions were given, and the calls that a relay saw.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fault, Occurrences, Reader};
use crate::model::{Arm, Event, Kind, Outcome, key, time};
use crate::scavenger::call::{Arguments, Name, error_kind};
use crate::scavenger::output::Output;
use crate::scavenger::records::Record;
use crate::scavenger::transcript::handle;

const VERSION: u32 = 1;

/// One line of the journal.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// The format's version, under a name that marks the file as ours.
    toolhone: u32,
    time: String,
    #[serde(default)]
    session: String,
    #[serde(flatten)]
    what: What,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum What {
    Exposure {
        trial: String,
        tool: String,
        arm: Arm,
        #[serde(default)]
        route: String,
    },
    Call {
        server: String,
        tool: String,
        /// The id that the client's transcript has for this call, where the client sends it.
        call_id: Option<String>,
        #[serde(default)]
        arguments: Value,
        outcome: Outcome,
        error: Option<String>,
        duration_ms: Option<u64>,
    },
    #[serde(other)]
    Other,
}

impl Entry {
    pub fn exposure(
        now: i64,
        session: &str,
        trial: &str,
        tool: &str,
        arm: Arm,
        route: &str,
    ) -> Self {
        let time = time::instant(now).to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
        let what =
            What::Exposure { trial: trial.into(), tool: tool.into(), arm, route: route.into() };
        Entry { toolhone: VERSION, time, session: session.into(), what }
    }
}

#[derive(Default)]
pub struct Journal(Occurrences);

pub fn recognises(record: &Value) -> bool {
    record["toolhone"].is_u64() && record["kind"].is_string()
}

impl Reader for Journal {
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault> {
        let entry: Entry = serde_json::from_slice(record.bytes)?;
        if entry.toolhone > VERSION {
            return Err(Fault::Content("written by a newer toolhone"));
        }
        let time = time::parse(&entry.time).ok_or(Fault::Content("no valid time"))?;
        let shared = Event { time, session: &entry.session, line: output.line, ..Event::default() };
        match &entry.what {
            // The store keeps the earliest of equal rows, which is the session's first exposure.
            What::Exposure { trial, tool, arm, route } => output.emit(Event {
                id: key(&[b"exposure", trial.as_bytes(), entry.session.as_bytes()]),
                kind: Kind::Exposure,
                trial,
                tool,
                arm: Some(*arm),
                detail: route,
                ..shared
            }),
            What::Call { server, tool, call_id, arguments, outcome, error, duration_ms } => {
                let arguments = Arguments::of(&Name::on_server(server, tool), arguments);
                let unnamed = self.0.next(key(&[record.bytes]));
                output.emit(Event {
                    id: call_id.as_deref().filter(|id| id.len() >= 16).map_or(unnamed, handle),
                    revision: u64::from(*outcome != Outcome::Unknown),
                    kind: Kind::Call,
                    client: Event::PROXY,
                    server,
                    tool,
                    arguments: &arguments.shape,
                    arguments_digest: arguments.digest,
                    outcome: Some(*outcome),
                    error_kind: (*outcome == Outcome::Failure)
                        .then(|| error_kind(error.as_deref().unwrap_or_default())),
                    duration_ms: *duration_ms,
                    ..shared
                });
            }
            What::Other => {}
        }
        Ok(())
    }
}
