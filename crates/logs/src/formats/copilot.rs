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
    /// The main agent's calls in the turn in hand, and those of the turns that were aborted.
    of_turn: Vec<u64>,
    aborted: Vec<u64>,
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
        let agent = event["agentId"].or(&data["parentToolCallId"]).text();
        let is_subagent = !agent.is_empty();
        // Each agent's model may count its calls from 0.
        let call_id = || format!("{agent} {}", data["toolCallId"].text());
        let reply = |call: &Value| call.as_str().map_or(id, |call| key(&[call.as_bytes()]));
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
            "subagent.selected" if !is_subagent => transcript.led_by(data["agentName"].text()),
            "session.usage_record" => {
                let [input, output, cached] = ["inputTokens", "outputTokens", "cacheReadTokens"]
                    .map(|name| data["usage"][name].number().unwrap_or(0));
                transcript.reply = reply(&data["usage"]["apiCallId"]);
                transcript.usage(TokenUsage { input, output, cached });
            }
            "assistant.message" => {
                transcript.reply = reply(&data["apiCallId"]);
                // Versions that write no usage record give this much.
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
                let call = transcript.call(self.calls.begin(id, &call_id()), name, arguments);
                self.of_turn.extend((!is_subagent).then_some(call));
            }
            // The user's own shell command has a result, and no call.
            "tool.execution_complete" => {
                if let Some(call) = self.calls.get(&call_id()) {
                    transcript.result(call, ending(data, transcript.is_shell_call(call)));
                }
            }
            "session.task_complete" => transcript.turn_is(Outcome::Success),
            "session.error" if !is_subagent => transcript.turn_is(Outcome::Failure),
            "abort" if !is_subagent => {
                transcript.turn_is(Outcome::Cancelled);
                self.aborted.append(&mut self.of_turn);
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, output: &mut Output<'_>) {
        // A call that was cut short has no result, and no time of its end.
        self.transcript.place.time = None;
        for call in self.aborted {
            self.transcript.result(call, Ending::new(Outcome::Cancelled));
        }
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
            false => {
                self.of_turn.clear();
                self.transcript.request(id, typed)
            }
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
