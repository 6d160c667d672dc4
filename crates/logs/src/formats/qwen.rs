//! Qwen Code's chats, and its sub-agents' beside them. A fork repeats its parent's records.

use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_base::{Outcome, key};
use toolhone_core::event::{Offer, TokenUsage};
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, pattern};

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
        let (id, parts) =
            (key(&[b"qwen", line["uuid"].text().as_bytes()]), &line["message"]["parts"]);
        match line["type"].text() {
            "user" if !transcript.place.subagent => self.user(id, &line),
            "assistant" => self.assistant(id, parts, &line["usageMetadata"]),
            "tool_result" => parts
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
            "" | "realtime_message" if is_typed => self.transcript.request(id, &typed),
            "mid_turn_user_message" if is_typed => self.transcript.interjection(&typed),
            _ => {}
        }
    }

    fn assistant(&mut self, id: u64, parts: &Value, usage: &Value) {
        let transcript = &mut self.transcript;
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
            // A deferred tool is called through this one.
            let (name, arguments) =
                match call["args"]["name"].as_str().filter(|_| call["name"] == "tool_call") {
                    Some(name) => (name, &call["args"]["arguments"]),
                    None => (call["name"].text(), &call["args"]),
                };
            let name = ToolName::in_client(name);
            let arguments = Arguments::of(&name, arguments);
            transcript.call(self.calls.begin(id, call["id"].text()), name, arguments);
        }
    }

    fn result(&mut self, answer: &Value, details: &Value) {
        let Some(call) = self.calls.get(answer["id"].text()) else { return };
        let (error, output) =
            (answer["response"]["error"].as_str(), answer["response"]["output"].text());
        let said = error.unwrap_or(output);
        let denied = pattern!(
            r#"^This "[^"]*" invocation was denied|requires permission to use|User did not allow"#
        );
        let status = pattern!(r"\nExit Code: (-?[0-9]{1,9})").captures_iter(said).last();
        let ending = match status.filter(|_| self.transcript.is_shell_call(call)) {
            // A sub-agent's results have no details, so their words must do.
            _ if details["errorType"] == "execution_denied"
                || error.is_some_and(|it| denied.is_match(it)) =>
            {
                Ending::new(Outcome::Denied)
            }
            _ if details["status"] == "cancelled" || said.starts_with("[Operation Cancelled]") => {
                Ending::new(Outcome::Cancelled)
            }
            Some(status) => {
                let printed = pattern!(r"(?s)\nOutput: (?:\(empty\))?(.*)\nError: ").captures(said);
                Ending::exit(
                    status[1].parse().unwrap_or(1),
                    printed.as_ref().map_or(said, |found| &found[1]),
                )
            }
            None => Ending::unless(error.is_some() || details["status"] == "error", said),
        };
        self.transcript.result(call, ending.sized(said.len()));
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
}
