//! Cline's `*.messages.json`: one document for a session, and one for each of its sub-agents.

use serde_json::{Value, json};
use toolhone_base::settings::Scavenge;
use toolhone_base::{EntryKind, Outcome, key};
use toolhone_core::event::TokenUsage;
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, Via, pattern};

use crate::call::Arguments;
use crate::ending::Ending;
use crate::output::Output;
use crate::reader::{CallIds, Fault, Reader};
use crate::records::Record;
use crate::transcript::Transcript;

#[derive(Default)]
pub struct Log {
    transcript: Transcript,
    calls: CallIds,
}

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    record["sessionId"].is_string() && record["agent"].is_string() && record["messages"].is_array()
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, _: &mut Output<'_>) -> Result<(), Fault> {
        let document: Value = serde_json::from_slice(record.bytes)?;
        let (transcript, session) = (&mut self.transcript, document["sessionId"].text());
        transcript.begin_session(session.split("__").next().unwrap_or(session));
        transcript.place.subagent = document["agent"] != "lead";
        let folder =
            pattern!(r"Working Directory: ([^\n]+)").captures(document["system_prompt"].text());
        let origin = transcript.origin();
        (origin.client, origin.version) =
            ("cline".into(), document["origin"]["version"].text().into());
        origin.project = folder.map(|found| found[1].into()).unwrap_or_default();
        // A session's id opens with its time, and a fork repeats messages from before that.
        let began = session.split('_').next().and_then(|millis| millis.parse::<i64>().ok());
        for message in document["messages"].list() {
            self.transcript.visit(record.line, &message["ts"].id());
            self.transcript.place.is_copy = self.transcript.place.time < began;
            self.message(message);
        }
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Output<'_>) {
        self.transcript.emit(output);
    }
}

impl Log {
    fn message(&mut self, message: &Value) {
        let (transcript, said) = (&mut self.transcript, message["content"].prose());
        let id = key(&[b"cline", message["id"].text().as_bytes(), message["ts"].id().as_bytes()]);
        let typed = pattern!(r"(?s)<user_(?:input|command)\b[^>]*>(.*)</user_(?:input|command)>")
            .captures(&said);
        if message["role"] == "assistant" {
            let [input, output, cached] = ["inputTokens", "outputTokens", "cacheReadTokens"]
                .map(|name| message["metrics"][name].number().unwrap_or(0));
            transcript.reply = id;
            transcript.usage(TokenUsage { input, output, cached });
            transcript.assistant_text(&said);
            transcript.turn_is(Outcome::Success);
        } else if let Some(typed) = typed.filter(|_| !transcript.place.subagent) {
            transcript.request(id, &typed[1]);
            if let Some(command) = pattern!(r"^/([^\s/]+)(?:\s|$)").captures(&typed[1]) {
                transcript.used(id, EntryKind::Skill, &command[1], Via::Entered);
            }
        }
        for block in message["content"].list() {
            if block["type"] == "tool_use" {
                let (written, input) = (block["name"].text(), &block["input"]);
                let name = written.split_once("__").map_or_else(
                    || ToolName::in_client(written),
                    |(server, tool)| ToolName::on_server(server, tool),
                );
                let mut arguments = Arguments::of(&name, input);
                if written == "run_commands" {
                    let script = json!({"command": input["commands"].prose()});
                    let Arguments { command, skills_named, .. } =
                        Arguments::of(&ToolName::in_client("shell"), &script);
                    (arguments.command, arguments.skills_named) = (command, skills_named);
                }
                // Its sub-agents are made on the spot, and have no name.
                if written == "spawn_agent" {
                    arguments.target.clear();
                }
                transcript.call(self.calls.begin(id, block["id"].text()), name, arguments);
            } else if let Some(call) = self.calls.get(block["tool_use_id"].text()) {
                transcript.result(call, ending(block).sized(block["content"].plain().len()));
            }
        }
    }
}

/// Most failures are not marked as such. A batch of commands or files fails with any one of them.
fn ending(result: &Value) -> Ending {
    let content = result["content"].unquoted();
    let error = content["error"].or(&content).text();
    if let Some(failed) = content.list().iter().find(|part| part["success"] == false) {
        let exit = pattern!(r"(?s)^\[Command exited with code (-?[0-9]{1,9})\](.*)")
            .captures(failed["result"].text());
        exit.map_or_else(
            || Ending::failure(failed["error"].text()),
            |found| Ending::exit(found[1].parse().unwrap_or(1), &found[2]),
        )
    } else if content["isError"] == true {
        Ending::failure(&content["content"].prose())
    } else if result["is_error"] == true && error.contains("NOT a tool or system failure") {
        Ending::new(Outcome::Denied)
    } else {
        let is_unknown_skill = result["name"] == "skills" && error.starts_with("Skill \"");
        Ending::unless(
            result["is_error"] == true || content["success"] == false || is_unknown_skill,
            error,
        )
    }
}
