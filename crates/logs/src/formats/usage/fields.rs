//! A usage record's fields and values, as people write them.

use std::borrow::Cow;

use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_base::{Decision, Outcome, key};
use toolhone_core::json::Lenient;

use crate::call::digest_of_arguments;
use crate::loose::{Loose, Shape, Text};

/// Absent fields are empty.
#[derive(Default)]
pub struct UsageRecord<'a> {
    pub session: Text<'a>,
    pub tool: Text<'a>,
    pub context: Cow<'a, str>,
    pub decision: Text<'a>,
    pub outcome: Text<'a>,
    pub timestamp: Text<'a>,
    pub server: Text<'a>,
    pub alternative: Text<'a>,
    pub request_id: Text<'a>,
    pub event_id: Text<'a>,
    pub duration_ms: Text<'a>,
    pub error: Cow<'a, str>,
    pub verdict: Text<'a>,
    pub note: Text<'a>,
    pub project: Text<'a>,
    pub client: Text<'a>,
    pub command: Text<'a>,
    pub input_tokens: Text<'a>,
    pub output_tokens: Text<'a>,
    pub arguments: Option<Box<Value>>,
    /// The tools that were on offer.
    pub tools: Option<Box<Value>>,
    /// The record has a tool, a request or a verdict field, even if it is null.
    pub says_something: bool,
}

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    let Ok(Loose(record)) = <Loose<UsageRecord<'_>> as serde::Deserialize>::deserialize(record)
    else {
        return false;
    };
    let given = [&record.session.0, &record.tool.0, &record.context, &record.decision.0];
    record.says_something
        && (!record.session.is_empty()
            || given.iter().filter(|field| !field.is_empty()).count() > 1)
}

impl<'a> UsageRecord<'a> {
    /// Parses in place: the record is large, and moving it out of the parser shows in profiles.
    pub fn fill_from(&mut self, line: &'a [u8]) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(
            simdutf8::basic::from_utf8(line).map_err(serde::de::Error::custom)?,
        );
        serde::Deserializer::deserialize_map(&mut parser, self)?;
        parser.end()
    }

    /// Why it is no record, if it is none.
    pub fn check(&self) -> Result<(), &'static str> {
        match () {
            _ if self.session.trim().is_empty() => Err("no session_id"),
            _ if !self.says_something && self.context.is_empty() => {
                Err("no tool_name, context or verdict")
            }
            _ if self.tool.contains('\n') => Err("tool_name is a list, and a record has one tool"),
            _ => Ok(()),
        }
    }

    /// The same for the record in any layout, key order or key spelling.
    pub fn digest(&self, buffer: &mut Vec<u8>) -> u64 {
        buffer.clear();
        let UsageRecord { session, timestamp, request_id, server, tool, alternative, .. } = self;
        let UsageRecord { decision, outcome, verdict, duration_ms, command, note, .. } = self;
        let names = [session, timestamp, request_id, server, tool, alternative].into_iter();
        let fields = names.chain([decision, outcome, verdict, duration_ms, command, note]);
        for field in fields.map(|field| &field.0).chain([&self.context, &self.error]) {
            if !field.is_empty() {
                buffer.extend_from_slice(field.as_bytes());
            }
            buffer.push(0xFF);
        }
        if let Some(arguments) = &self.arguments {
            buffer.extend(digest_of_arguments(Value::clone(arguments)).to_le_bytes());
        }
        key(&[buffer])
    }

    /// Empty if no tool was called, which some loggers write as a word.
    pub fn tool_name(&self) -> &str {
        match self.tool.trim() {
            "none" | "None" | "null" => "",
            name => name,
        }
    }
}

/// Lower case without separators, so that `toolName`, `Tool Name` and `tool_name` are one.
pub fn folded<'b>(text: &str, buffer: &'b mut [u8; 24]) -> &'b [u8] {
    let mut length = 0;
    for byte in text.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')) {
        let Some(slot) = buffer.get_mut(length) else { return &[] };
        *slot = byte.to_ascii_lowercase();
        length += 1;
    }
    &buffer[..length]
}

impl<'de> Shape<'de> for UsageRecord<'de> {
    fn from_map<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        let mut record = UsageRecord::default();
        (&mut record).visit_map(map).map(|()| record)
    }
}

impl<'de> Visitor<'de> for &mut UsageRecord<'de> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let record = self;
        while let Some(name) = map.next_key::<Text<'de>>()? {
            let mut buffer = [0; 24];
            let name: &[u8] = match name.as_str() {
                "session_id" => b"sessionid",
                "tool_name" => b"toolname",
                "usage_decision" => b"usagedecision",
                usual @ ("context" | "outcome" | "timestamp") => usual.as_bytes(),
                other => folded(other, &mut buffer),
            };
            record.says_something |=
                matches!(name, b"toolname" | b"tool" | b"context" | b"usagedecision" | b"verdict");
            // A synonym yields to the field's own name, in whichever order they stand.
            let (field, is_synonym) = match name {
                b"sessionid" => (&mut record.session.0, false),
                b"session" | b"conversationid" => (&mut record.session.0, true),
                b"toolname" => (&mut record.tool.0, false),
                b"tool" => (&mut record.tool.0, true),
                b"context" => (&mut record.context, false),
                b"request" | b"prompt" => (&mut record.context, true),
                b"usagedecision" => (&mut record.decision.0, false),
                b"decision" => (&mut record.decision.0, true),
                b"outcome" => (&mut record.outcome.0, false),
                b"success" | b"status" => (&mut record.outcome.0, true),
                b"timestamp" => (&mut record.timestamp.0, false),
                b"time" | b"ts" | b"@timestamp" | b"date" => (&mut record.timestamp.0, true),
                b"server" | b"servername" => (&mut record.server.0, false),
                b"alternativetool" => (&mut record.alternative.0, false),
                b"alternative" => (&mut record.alternative.0, true),
                b"requestid" => (&mut record.request_id.0, false),
                b"eventid" => (&mut record.event_id.0, false),
                b"durationms" => (&mut record.duration_ms.0, false),
                b"error" => (&mut record.error, false),
                b"verdict" => (&mut record.verdict.0, false),
                b"note" => (&mut record.note.0, false),
                b"project" => (&mut record.project.0, false),
                b"client" => (&mut record.client.0, false),
                b"command" => (&mut record.command.0, false),
                b"inputtokens" => (&mut record.input_tokens.0, false),
                b"outputtokens" => (&mut record.output_tokens.0, false),
                b"arguments" | b"args" => {
                    record.arguments = map.next_value()?;
                    continue;
                }
                b"tools" | b"availabletools" | b"toolsoffered" => {
                    record.tools = map.next_value()?;
                    continue;
                }
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            let Loose(Words(value)) = map.next_value()?;
            if !is_synonym || field.is_empty() {
                *field = value;
            }
        }
        Ok(())
    }
}

/// A scalar, or the text field of an object, or those of a list.
#[derive(Default)]
struct Words<'a>(Cow<'a, str>);

const TEXT_FIELDS: &str = "text request userrequest query userquery prompt message usermessage \
    content input task description name id";

impl<'de> Shape<'de> for Words<'de> {
    fn from_text(text: Cow<'de, str>) -> Self {
        Words(text)
    }

    fn from_map<A: MapAccess<'de>>(mut map: A) -> Result<Self, A::Error> {
        let mut best = (usize::MAX, Words::default());
        while let Some((name, Loose::<Words<'de>>(value))) = map.next_entry::<Text<'de>, _>()? {
            let mut buffer = [0; 24];
            let name = folded(name.as_str(), &mut buffer);
            let rank = TEXT_FIELDS.split(' ').position(|field| field.as_bytes() == name);
            // Under any other name, only words with a space between them pass for prose.
            let rank = rank.or(value.0.contains(' ').then_some(TEXT_FIELDS.len()));
            if let Some(rank) = rank.filter(|&rank| rank < best.0 && !value.0.is_empty()) {
                best = (rank, value);
            }
        }
        Ok(best.1)
    }

    fn from_list<A: SeqAccess<'de>>(mut list: A) -> Result<Self, A::Error> {
        let mut parts = Vec::new();
        while let Some(Loose(Words(part))) = list.next_element()? {
            parts.push(part);
        }
        Ok(Words(parts.join("\n").into()))
    }
}

/// The names in a list of tools, which may be strings or definitions.
pub fn offered(tools: &Value) -> impl Iterator<Item = &str> {
    tools.list().iter().map(|tool| tool["name"].or(&tool["function"]["name"]).or(tool).text())
}

pub fn outcome(written: &str) -> Option<Outcome> {
    Some(match folded(written, &mut [0; 24]) {
        b"success" | b"ok" | b"true" | b"succeeded" | b"successful" | b"executed"
        | b"completed" | b"done" | b"pass" | b"passed" | b"thumbsup" => Outcome::Success,
        b"failure" | b"error" | b"false" | b"fail" | b"failed" | b"err" | b"errored"
        | b"exception" | b"timeout" | b"timedout" | b"thumbsdown" => Outcome::Failure,
        b"denied" | b"userdenied" | b"rejected" | b"userrejected" | b"blocked" | b"declined"
        | b"permissiondenied" => Outcome::Denied,
        b"cancelled" | b"canceled" | b"aborted" | b"interrupted" => Outcome::Cancelled,
        b"unknown" | b"pending" | b"none" | b"null" => Outcome::Unknown,
        _ if written.trim().is_empty() => Outcome::Unknown,
        _ => return None,
    })
}

pub fn decision(written: &str) -> Option<Decision> {
    Some(match folded(written, &mut [0; 24]) {
        b"used" | b"true" | b"called" | b"executed" | b"invoked" => Decision::Used,
        b"missed" | b"false" | b"notused" | b"unused" | b"alternativeused" => Decision::Missed,
        b"misused" | b"wrongtool" => Decision::Misused,
        b"notapplicable" | b"n/a" | b"na" | b"irrelevant" => Decision::NotApplicable,
        _ => return None,
    })
}
