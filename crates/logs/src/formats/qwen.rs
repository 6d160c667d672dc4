//! Qwen Code's chats, and its sub-agents' beside them. A fork repeats its parent's records.

use foldhash::HashSet;
use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_base::{EntryKind, Outcome, key};
use toolhone_core::event::{Offer, TokenUsage};
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, kind_of_target, pattern};

use crate::call::Arguments;
use crate::ending::Ending;
use crate::output::Output;
use crate::reader::{CallIds, Fault, Occurrences, Reader};
use crate::records::Record;
use crate::transcript::Transcript;

#[derive(Default)]
pub struct Log {
    transcript: Transcript,
    calls: CallIds,
    /// A command as it was typed. The next request is its expansion.
    command: Option<String>,
    /// The types of sub-agent that were started.
    launched: HashSet<String>,
    /// Numbers each sub-agent's calls, which its own file and its parent's telemetry may both have.
    delegated: Occurrences,
}

/// Claude Code's records have the same ids, but other content.
pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    let is_ours = record["message"]["parts"].is_array()
        || record["systemPayload"].is_object()
        || record["provenance"].is_string();
    is_ours
        && record["uuid"].is_string()
        && record["sessionId"].is_string()
        && record["message"]["content"].is_null()
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, _: &mut Output<'_>) -> Result<(), Fault> {
        let line: Value = serde_json::from_slice(record.bytes)?;
        let (transcript, session) = (&mut self.transcript, line["sessionId"].text());
        if !session.is_empty() && transcript.place.origin.session != session {
            transcript.begin_session(session);
            let origin = transcript.origin();
            origin.client = "qwen-code".into();
            (origin.version, origin.project) =
                (line["version"].text().into(), line["cwd"].text().into());
        }
        transcript.visit(record.line, line["timestamp"].text());
        transcript.place.subagent = line["isSidechain"] == true;
        transcript.place.is_copy = !line["forkedFrom"].is_null();
        let id = key(&[b"qwen", line["uuid"].text().as_bytes()]);
        match line["type"].text() {
            "user" if !transcript.place.subagent => self.user(id, &line),
            "assistant" => self.assistant(id, &line),
            "system" => self.system(&line["systemPayload"]),
            "tool_result" => line["message"]["parts"]
                .list()
                .iter()
                .for_each(|part| self.result(&part["functionResponse"], &line["toolCallResult"])),
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Output<'_>) {
        self.transcript.emit(output);
    }
}

impl Log {
    fn user(&mut self, id: u64, line: &Value) {
        let added = pattern!(
            r"(?s)<system-reminder>.*?</system-reminder>|<qwen:[a-z-]+>.*</qwen:[a-z-]+>",
            r"|--- Content from referenced files ---.*"
        );
        let sent = line["message"]["parts"].prose();
        let typed =
            added.replace_all(line["systemPayload"]["displayText"].as_str().unwrap_or(&sent), "");
        let is_typed = !typed.trim().is_empty()
            && line["provenance"].as_str().is_none_or(|it| it == "real_user");
        match line["subtype"].text() {
            "" | "realtime_message" if is_typed => self.request(id, &typed, &sent),
            "mid_turn_user_message" if is_typed => self.transcript.interjection(&typed),
            _ => {}
        }
    }

    fn request(&mut self, id: u64, typed: &str, sent: &str) {
        // Without a terminal nothing records the command, but a skill's text names its folder.
        let skill = pattern!(r"^Base directory for this skill: [^\n]*[/\\]([^/\\\n]+)\n");
        let of_skill = || {
            let words = pattern!(r"(?s)<skill-args>(.*)</skill-args>").captures(sent);
            Some(format!(
                "/{} {}",
                &skill.captures(sent)?[1],
                words.as_ref().map_or("", |it| &it[1])
            ))
        };
        let Some(command) = self.command.take().or_else(of_skill) else {
            return self.transcript.request(id, typed);
        };
        let name = command.split_whitespace().next().unwrap_or_default();
        // The person's own words follow the body, on a line that opens with the command.
        let body = sent.rsplit_once(&format!("\n\n{name} ")).map_or(sent, |(body, _)| body);
        self.transcript.typed_command(id, &command, name, body);
    }

    fn system(&mut self, payload: &Value) {
        if payload["phase"] == "invocation" {
            let command = payload["rawCommand"].as_str().filter(|_| payload["sentToModel"] == true);
            self.command = command.map(str::to_owned);
        }
        let event = &payload["uiEvent"];
        // It is the session, the sub-agent if any, and a number.
        let agent = event["prompt_id"].text().split('#').nth(1);
        match (event["event.name"].text(), agent) {
            ("qwen-code.api_error", Some("")) => self.transcript.turn_is(Outcome::Failure),
            ("qwen-code.tool_call", Some(agent)) if !self.transcript.place.is_copy => {
                self.reported_call(agent, event)
            }
            _ => {}
        }
    }

    /// A fork of the agent has no file of its own, and in older versions no sub-agent has.
    fn reported_call(&mut self, agent: &str, event: &Value) {
        let is_of = |kind: &String| agent.strip_prefix(kind).is_some_and(|it| it.starts_with('-'));
        // The client's own helpers, such as the one that keeps its memory, are nobody's sub-agents.
        if !self.launched.iter().any(is_of) {
            return;
        }
        // The sub-agent's file says more, and so takes this row's place.
        (self.transcript.place.subagent, self.transcript.place.is_copy) = (true, true);
        self.transcript.reply = 0;
        let call = self.delegated_call(agent);
        self.call(call, event["function_name"].text(), &event["function_args"]);
        let (status, kind) = (event["status"].text(), event["error_type"].text());
        let ending = self.ending(call, event["error"].as_str(), "", status, kind);
        self.transcript.result(call, ending.lasting(event["duration_ms"].number()));
    }

    fn delegated_call(&mut self, agent: &str) -> u64 {
        let session = &self.transcript.place.origin.session;
        self.delegated.next(key(&[b"qwen", session.as_bytes(), agent.as_bytes()]))
    }

    fn call(&mut self, id: u64, name: &str, arguments: &Value) {
        // A deferred tool is called through this one.
        let (name, arguments) = match arguments["name"].as_str().filter(|_| name == "tool_call") {
            Some(name) => (name, &arguments["arguments"]),
            None => (name, arguments),
        };
        let name = ToolName::in_client(name);
        let arguments = Arguments::of(&name, arguments);
        if kind_of_target(&name.tool) == Some(EntryKind::Agent) {
            self.launched.insert(arguments.target.clone());
        }
        self.transcript.call(id, name, arguments);
    }

    fn assistant(&mut self, id: u64, line: &Value) {
        let (transcript, parts, usage) =
            (&mut self.transcript, &line["message"]["parts"], &line["usageMetadata"]);
        let count = |name: &str| usage[name].number().unwrap_or(0);
        transcript.reply = id;
        transcript.usage(TokenUsage {
            input: count("promptTokenCount"),
            output: count("candidatesTokenCount"),
            cached: count("cachedContentTokenCount"),
        });
        for said in parts
            .list()
            .iter()
            .filter(|part| part["thought"] != true)
            .filter_map(|it| it["text"].as_str())
        {
            transcript.assistant_text(said);
            transcript.turn_is(Outcome::Success);
        }
        for call in parts.list().iter().filter_map(|part| part.get("functionCall")) {
            let own = match line["agentId"].as_str().map(|agent| self.delegated_call(agent)) {
                Some(own) => self.calls.adopt(own, call["id"].text()),
                None => self.calls.begin(id, call["id"].text()),
            };
            self.call(own, call["name"].text(), &call["args"]);
        }
    }

    fn result(&mut self, answer: &Value, details: &Value) {
        let Some(call) = self.calls.get(answer["id"].text()) else { return };
        let (error, output) =
            (answer["response"]["error"].as_str(), answer["response"]["output"].text());
        let (status, kind) = (details["status"].text(), details["errorType"].text());
        self.transcript.result(call, self.ending(call, error, output, status, kind));
        // The model is not asked to go on after that.
        if status == "cancelled" {
            self.transcript.turn_is(Outcome::Cancelled);
        }
        let loaded = pattern!(r"(?m)^<function>(.*)</function>$");
        for found in loaded.captures_iter(if answer["name"] == "tool_search" { output } else { "" })
        {
            let definition: Value = serde_json::from_str(&found[1]).unwrap_or_default();
            self.transcript.define(
                ToolName::in_client(definition["name"].text()),
                Offer::Loaded,
                &definition,
            );
        }
    }

    /// A sub-agent's results have no `status` or `kind` of error, so their words must do.
    fn ending(
        &self,
        call: u64,
        error: Option<&str>,
        output: &str,
        status: &str,
        kind: &str,
    ) -> Ending {
        let said = error.unwrap_or(output);
        let denied = pattern!(
            r#"^This "[^"]*" invocation was denied|requires permission to use|User did not allow"#
        );
        let exit = pattern!(r"\nExit Code: (-?[0-9]{1,9})").captures_iter(said).last();
        let ending = match exit.filter(|_| self.transcript.is_shell_call(call)) {
            _ if kind == "execution_denied" || error.is_some_and(|it| denied.is_match(it)) => {
                Ending::new(Outcome::Denied)
            }
            _ if status == "cancelled" || said.starts_with("[Operation Cancelled]") => {
                Ending::new(Outcome::Cancelled)
            }
            Some(exit) => {
                let printed = pattern!(r"(?s)\nOutput: (?:\(empty\))?(.*)\nError: ").captures(said);
                Ending::exit(
                    exit[1].parse().unwrap_or(1),
                    printed.as_ref().map_or(said, |found| &found[1]),
                )
            }
            None => Ending::unless(error.is_some() || status == "error", said),
        };
        ending.sized(said.len())
    }
}
