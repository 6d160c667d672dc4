//! toolhone's own journal: what sessions were given, and the calls that a relay saw.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Fault, Occurrences, Reader};
use crate::model::{Arm, ErrorKind, Event, Kind, Level, Outcome, key, time};
use crate::scavenger::call::{Arguments, Name, error_kind};
use crate::scavenger::output::Output;
use crate::scavenger::records::Record;
use crate::scavenger::transcript::handle;

const VERSION: u32 = 1;
/// In a discovery, stands for reasons that would quote the user.
pub const BY_JUDGE: &str = "the judge";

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
pub enum What {
    Exposure {
        trial: String,
        tool: String,
        arm: Arm,
        #[serde(default)]
        route: String,
    },
    Call(Call),
    Served {
        server: String,
        level: Level,
    },
    Discovery(Map<String, Value>),
    Route(Map<String, Value>),
    #[serde(other)]
    Other,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Call {
    pub server: String,
    pub tool: String,
    /// The id that the client's transcript has for this call, where the client sends it.
    pub call_id: Option<String>,
    outcome: Outcome,
    duration_ms: Option<u64>,
    #[serde(default)]
    shape: String,
    #[serde(default)]
    digest: u64,
    error_kind: Option<ErrorKind>,
    /// Another relay may write these two, in place of what is made from them.
    #[serde(default, skip_serializing)]
    arguments: Value,
    #[serde(default, skip_serializing)]
    error: String,
}

impl Call {
    /// Of the arguments, which are JSON text, only the names, the types and a hash are kept.
    pub fn new(server: &str, tool: &str, arguments: &str) -> Call {
        let Arguments { shape, digest, .. } =
            Arguments::read(&Name::on_server(server, tool), arguments);
        Call { server: server.into(), tool: tool.into(), shape, digest, ..Call::default() }
    }

    pub fn ending(self, outcome: Outcome, error_kind: Option<ErrorKind>, duration_ms: u64) -> Call {
        Call { outcome, error_kind, duration_ms: Some(duration_ms), ..self }
    }
}

impl Entry {
    pub fn new(now: DateTime<Utc>, session: Option<&str>, what: What) -> Self {
        let time = now.to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
        Entry { toolhone: VERSION, time, session: session.unwrap_or_default().trim().into(), what }
    }
}

#[derive(Default)]
pub struct Journal(Occurrences);

pub fn recognises(record: &Value) -> bool {
    let version = record["toolhone"].as_u64();
    version > Some(VERSION.into()) || (version.is_some() && record["kind"].is_string())
}

impl Reader for Journal {
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault> {
        let is_newer = || {
            let line: Value = serde_json::from_slice(record.bytes).unwrap_or_default();
            line["toolhone"].as_u64() > Some(VERSION.into())
        };
        let entry = match serde_json::from_slice::<Entry>(record.bytes) {
            Ok(entry) if entry.toolhone <= VERSION => entry,
            Err(cause) if !is_newer() => return Err(cause.into()),
            _ => return Err(Fault::Newer),
        };
        let time = time::parse(&entry.time).ok_or(Fault::Content("no valid time"))?;
        // Two processes can write the same line in one millisecond; their files' names differ.
        let file = output.source.rsplit('/').next().unwrap_or_default();
        let id = self.0.next(key(&[file.as_bytes(), record.bytes]));
        let shared =
            Event { id, time, session: &entry.session, line: output.line, ..Event::default() };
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
            What::Call(call) => {
                let given =
                    Arguments::of(&Name::on_server(&call.server, &call.tool), &call.arguments);
                let (shape, digest) = if call.digest == 0 {
                    (&given.shape, given.digest)
                } else {
                    (&call.shape, call.digest)
                };
                output.emit(Event {
                    id: call
                        .call_id
                        .as_deref()
                        .filter(|id| id.len() >= 16)
                        .map_or(shared.id, handle),
                    revision: u64::from(call.outcome != Outcome::Unknown),
                    kind: Kind::Call,
                    client: Event::PROXY,
                    server: &call.server,
                    tool: &call.tool,
                    arguments: shape,
                    arguments_digest: digest,
                    outcome: Some(call.outcome),
                    error_kind: (call.outcome == Outcome::Failure)
                        .then(|| call.error_kind.unwrap_or_else(|| error_kind(&call.error))),
                    duration_ms: call.duration_ms,
                    ..shared
                });
            }
            What::Served { server, level } => {
                output.emit(Event { kind: Kind::Served, server, detail: level.name(), ..shared })
            }
            What::Discovery(fields) | What::Route(fields) => {
                let kind = if matches!(entry.what, What::Route(_)) {
                    Kind::Route
                } else {
                    Kind::Discovery
                };
                output.emit(Event { kind, detail: &serde_json::to_string(fields)?, ..shared });
            }
            What::Other => {}
        }
        Ok(())
    }
}
