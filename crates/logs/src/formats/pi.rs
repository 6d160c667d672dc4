//! Pi's sessions. A rewind leaves both branches in the file, and both count, since their calls did run.

use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_base::{EntryKind, Outcome, key};
use toolhone_core::event::TokenUsage;
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, pattern};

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
    /// When the session was forked from another, whose earlier entries it repeats.
    forked: Option<i64>,
}

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    record["type"] == "session" && record["id"].is_string() && record["cwd"].is_string()
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault> {
        let entry: Value = serde_json::from_slice(record.bytes)?;
        let (transcript, time, message) =
            (&mut self.transcript, entry["timestamp"].text(), &entry["message"]);
        transcript.visit(record.line, time);
        if recognises(&entry, output.options.settings) {
            transcript.begin_session(entry["id"].text());
            (transcript.origin().client, transcript.origin().project) =
                ("pi".into(), entry["cwd"].text().into());
            self.forked = transcript.place.time.filter(|_| entry["parentSession"].is_string());
        }
        transcript.place.is_copy = transcript.place.time < self.forked;
        // An entry's own id has only eight digits.
        let id = key(&[b"pi", entry["id"].text().as_bytes(), time.as_bytes()]);
        let text = message["content"].prose();
        match message["role"].text() {
            "user" => self.user(id, text.trim()),
            "assistant" => self.assistant(id, message, &text),
            "toolResult" => self.result(id, message, &text),
            "system" => {
                for skill in listing::tagged_skills(message["sections"]["skills"].text()) {
                    transcript.list(EntryKind::Skill, &skill.entry());
                }
                transcript.define_all(&message["toolsAdded"], ToolName::in_client);
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Output<'_>) {
        self.transcript.emit(output);
    }
}

impl Log {
    fn user(&mut self, id: u64, text: &str) {
        let expanded =
            pattern!(r#"(?s)^<skill name="([^"]+)"[^>]*>(.*)</skill>(.*)"#).captures(text);
        let Some((_, [skill, body, words])) = expanded.map(|found| found.extract()) else {
            let attached = pattern!(r#"(?s)^(?:<file name="[^"]*">.*?</file>\s*)+"#);
            return self.transcript.request(id, &attached.replace(text, ""));
        };
        self.transcript.typed_command(id, &format!("/skill:{skill} {}", words.trim()), skill, body);
    }

    fn result(&mut self, id: u64, message: &Value, text: &str) {
        let Some(call) = self.calls.get(message["toolCallId"].text()) else { return };
        // By default a server's tools are called from a script, whose own result hides their failures.
        let inner = message["nestedCalls"]["calls"].list();
        let cause = text.split_once("Script error:\n").map_or(text, |(_, cause)| cause);
        let mut own = ending(message["isError"] == true, cause).sized(text.len());
        // An error that the script only passed on is told once.
        if inner.iter().filter_map(|it| it["error"].as_str()).any(|error| cause.contains(error)) {
            own.message.clear();
        }
        self.transcript.result(call, own);
        for nested in inner {
            let (call, name) = (
                self.calls.begin(id, nested["id"].text()),
                ToolName::in_client(nested["name"].text()),
            );
            let (arguments, ending) = (
                Arguments::of(&name, &nested["arguments"]),
                ending(nested["status"] == "error", nested["error"].text()),
            );
            self.transcript.call(call, name, arguments);
            if nested["status"] != "unfinished" {
                self.transcript.result(call, ending.lasting(nested["durationMs"].number()));
            }
        }
    }

    fn assistant(&mut self, id: u64, message: &Value, text: &str) {
        let transcript = &mut self.transcript;
        let [fresh, output, cached, written] = ["input", "output", "cacheRead", "cacheWrite"]
            .map(|name| message["usage"][name].number().unwrap_or(0));
        transcript.reply = id;
        transcript.usage(TokenUsage { input: fresh + cached + written, output, cached });
        transcript.assistant_text(text);
        for call in message["content"].list().iter().filter(|part| part["type"] == "toolCall") {
            let name = ToolName::in_client(call["name"].text());
            let arguments = Arguments::of(&name, &call["arguments"]);
            transcript.call(self.calls.begin(id, call["id"].text()), name, arguments);
        }
        match message["stopReason"].text() {
            "stop" => transcript.turn_is(Outcome::Success),
            "aborted" => transcript.turn_is(Outcome::Cancelled),
            "error" => transcript.turn_is(Outcome::Failure),
            _ => {}
        }
    }
}

fn ending(is_error: bool, result: &str) -> Ending {
    let exit = pattern!(r"(?s)^(?:\(no output\))?(.*)Command exited with code (-?[0-9]{1,9})\s*$");
    let cancelled = pattern!(
        r"(?:Command|Operation|MCP request) aborted\s*$|^Script aborted|^Skipped due to queued user message"
    );
    // An extension that blocks a call may give a reason of its own.
    let denied = pattern!(r"^Tool execution was blocked|^Blocked by ");
    match is_error.then(|| exit.captures(result)) {
        None => Ending::new(Outcome::Success),
        Some(Some(found)) => Ending::exit(found[2].parse().unwrap_or(1), &found[1]),
        Some(None) if cancelled.is_match(result) => Ending::new(Outcome::Cancelled),
        Some(None) if denied.is_match(result) => Ending::new(Outcome::Denied),
        Some(None) => Ending::failure(result),
    }
}
