//! GitHub Copilot CLI's `events.jsonl`. A sub-agent's events lie among its parent's.

use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_base::{EntryKind, Outcome, key};
use toolhone_core::event::TokenUsage;
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, Via, pattern};

use crate::call::Arguments;
use crate::ending::Ending;
use crate::listing;
use crate::output::Output;
use crate::reader::{CallIds, Fault, Reader};
use crate::records::Record;
use crate::transcript::Transcript;

#[derive(Default)]
pub struct Log {
    transcript: Transcript,
    calls: CallIds,
    /// When the session began. A fork repeats events from before that.
    began: Option<i64>,
    /// A skill that the user typed is logged before their message.
    typed_skill: Option<Value>,
}

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    record["type"] == "session.start" && record["data"]["sessionId"].is_string()
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, _: &mut Output<'_>) -> Result<(), Fault> {
        let event: Value = serde_json::from_slice(record.bytes)?;
        let (transcript, data) = (&mut self.transcript, &event["data"]);
        let id =
            key(&[b"copilot", event["id"].text().as_bytes(), event["timestamp"].text().as_bytes()]);
        let is_subagent = event["agentId"].or(&data["parentToolCallId"]).is_string();
        transcript.visit(record.line, event["timestamp"].text());
        transcript.place.subagent = is_subagent;
        transcript.place.is_copy = transcript.place.time < self.began;
        match event["type"].text() {
            "session.start" => {
                self.began = transcript.place.time;
                transcript.begin_session(data["sessionId"].text());
                let origin = transcript.origin();
                (origin.client, origin.version) =
                    ("copilot-cli".into(), data["copilotVersion"].text().into());
                origin.project = data["context"]["cwd"].text().into();
            }
            "system.message" if !is_subagent => {
                for skill in listing::tagged_skills(data["content"].text()) {
                    transcript.list(EntryKind::Skill, &skill.entry());
                }
            }
            "user.message" if !is_subagent => self.user(id, data),
            "skill.invoked" if data["trigger"] == "user-invoked" => {
                self.typed_skill = Some(data.clone())
            }
            "skill.invoked" => transcript.body(id, data["name"].text(), data["content"].text()),
            "session.usage_record" => {
                let [input, cached] = ["inputTokens", "cacheReadTokens"]
                    .map(|name| data["usage"][name].number().unwrap_or(0));
                transcript.reply = id;
                transcript.usage(TokenUsage { input, cached, output: 0 });
            }
            "assistant.message" => {
                transcript.reply = id;
                let output = data["outputTokens"].number().unwrap_or(0);
                transcript.usage(TokenUsage { output, ..TokenUsage::default() });
                transcript.assistant_text(data["content"].text());
                if !is_subagent && data["toolRequests"].list().is_empty() {
                    transcript.turn_is(Outcome::Success);
                }
            }
            "tool.execution_start" => {
                let name = match data["mcpServerName"].as_str().zip(data["mcpToolName"].as_str()) {
                    Some((server, tool)) => ToolName::on_server(server, tool),
                    None => ToolName::in_client(data["toolName"].text()),
                };
                let arguments = Arguments::of(&name, &data["arguments"]);
                transcript.call(self.calls.begin(id, data["toolCallId"].text()), name, arguments);
            }
            // The user's own shell command has a result, and no call.
            "tool.execution_complete" => {
                if let Some(call) = self.calls.get(data["toolCallId"].text()) {
                    transcript.result(call, ending(data, transcript.is_shell_call(call)));
                }
            }
            "session.task_complete" => transcript.turn_is(Outcome::Success),
            "session.error" if !is_subagent => transcript.turn_is(Outcome::Failure),
            "abort" if !is_subagent => transcript.turn_is(Outcome::Cancelled),
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Output<'_>) {
        self.transcript.emit(output);
    }
}

impl Log {
    fn user(&mut self, id: u64, message: &Value) {
        let (typed, source) = (message["content"].text().trim(), message["source"].text());
        // A skill's text, or another agent's message, comes as the user's with a `source`.
        if typed.is_empty()
            || message["isAutopilotContinuation"] == true
            || !["", "user"].contains(&source)
        {
            return;
        }
        match message["delivery"] == "steering" && self.transcript.has_request() {
            true => self.transcript.interjection(typed),
            false => self.transcript.request(id, typed),
        }
        if let Some(skill) = self.typed_skill.take() {
            self.transcript.used(id, EntryKind::Skill, skill["name"].text(), Via::Typed);
            self.transcript.body(id, skill["name"].text(), skill["content"].text());
        }
    }
}

fn ending(data: &Value, is_shell: bool) -> Ending {
    let (result, error) = (data["result"]["content"].text(), &data["error"]);
    let exit = pattern!(
        r"<(?:shellId: [^<>\n]* completed|(?:command with id: \S+ )?exited) with exit code (-?[0-9]{1,9})>\s*$"
    );
    let denial = pattern!(
        r"^(?:The user rejected|Permission (?:denied and|to run this tool was denied)|Denied by)"
    );
    let message = error["message"].or(error).text();
    let ending = match exit.captures(result).filter(|_| is_shell) {
        Some(found) => {
            Ending::exit(found[1].parse().unwrap_or(1), &result[..found.get_match().start()])
        }
        None if data["success"] != false => {
            Ending::exit(data["shellExecution"]["exitCode"].as_i64().unwrap_or(0), result)
        }
        None if error["code"] == "denied"
            || error["code"] == "rejected"
            || denial.is_match(message) =>
        {
            Ending::new(Outcome::Denied)
        }
        None if message.contains("peration was aborted") => Ending::new(Outcome::Cancelled),
        None => Ending::failure(message),
    };
    ending.sized(result.len())
}
