//! Gemini CLI chats: one document, or lines that write a message again whenever it changes.

use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_base::{EntryKind, Outcome, key};
use toolhone_core::event::{Offer, TokenUsage};
use toolhone_core::json::Lenient;
use toolhone_core::{SOME_SERVER, ToolName, Via, pattern};

use crate::call::Arguments;
use crate::ending::Ending;
use crate::output::Output;
use crate::reader::{Fault, Reader};
use crate::records::Record;
use crate::transcript::Transcript;

#[derive(Default)]
pub struct Log(Transcript);

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    record.get("sessionId").is_some() && record.get("projectHash").is_some()
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault> {
        let line: Value = serde_json::from_slice(record.bytes)?;
        if recognises(&line, output.options.settings) {
            self.0.begin_session(&line["sessionId"].id());
            self.0.origin().client = "gemini-cli".into();
            self.0.origin().project = line["projectHash"].text().into();
            self.0.place.subagent = line["kind"] == "subagent";
            self.0.visit(record.line, line["startTime"].text());
        }
        // Rewound and removed messages stay, because their calls did run.
        let listed = line["messages"].list().iter().chain(line["$set"]["messages"].list());
        for message in listed.chain(line.get("id").map(|_| &line)) {
            self.0.visit(record.line, message["timestamp"].text());
            self.message(message);
        }
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Output<'_>) {
        self.0.emit(output);
    }
}

impl Log {
    fn id(&self, kind: &str, id: &Value) -> u64 {
        key(&[kind.as_bytes(), self.0.place.origin.session.as_bytes(), id.id().as_bytes()])
    }

    fn message(&mut self, message: &Value) {
        let content = message["content"].prose();
        match message["type"].text() {
            "user" => self.user(message, &content),
            "gemini" => {
                self.0.reply = self.id("gemini reply", &message["id"]);
                let count = |field: &str| message["tokens"][field].number().unwrap_or(0);
                let output = count("output") + count("thoughts");
                self.0.usage(TokenUsage {
                    input: count("input") + count("tool"),
                    output,
                    cached: count("cached"),
                });
                self.0.assistant_text(&content);
                if !content.trim().is_empty() && message["toolCalls"].list().is_empty() {
                    self.0.turn_is(Outcome::Success);
                }
                message["toolCalls"].list().iter().for_each(|call| self.call(call));
            }
            "info" if content.starts_with("Request cancelled") => {
                self.0.turn_is(Outcome::Cancelled)
            }
            _ => {}
        }
    }

    fn user(&mut self, message: &Value, content: &str) {
        let id = self.id("gemini request", &message["id"]);
        let hook = pattern!(r"(?s)<hook_context>(.*?)</hook_context>");
        if let Some(found) = hook.captures(content).filter(|found| found.get_match().start() == 0)
            && !self.0.has_request()
        {
            self.0.opening_context(&found[1]);
        }
        if content.trim_start().starts_with("<session_context>") {
            return self.session_context(content);
        }
        let pasted = pattern!(
            r"(?s)<hook_context>.*?</hook_context>|<system_note>.*?</system_note>",
            r"|--- Content from referenced files ---.*"
        );
        let (sent, shown) = (pasted.replace_all(content, ""), message["displayContent"].prose());
        let shown = pasted.replace_all(&shown, "");
        let (sent, shown) = (sent.trim(), shown.trim());
        let typed = if shown.is_empty() { sent } else { shown };
        if typed.is_empty() || typed.starts_with("System: Please continue.") {
            return;
        }
        self.0.request(id, typed);
        let command = typed.strip_prefix('/').and_then(|words| words.split(' ').next());
        match command.filter(|_| sent != typed) {
            // For a typed skill the client has just made the call itself, which is the use.
            Some(_)
                if self.0.last_called("activate_skill")
                    && (typed.ends_with(sent) || sent.starts_with("Use the skill ")) => {}
            // A server's prompt comes in quotation marks.
            Some(_) if serde_json::from_str::<String>(sent).is_ok() => {
                self.0.at_work(EntryKind::Server, SOME_SERVER)
            }
            Some(command) => {
                self.0.used(id, EntryKind::Skill, command, Via::Typed);
                self.0.body(id, command, sent);
            }
            None => {}
        }
        for resource in pattern!(r"@([^\s:@]+):(\S+)").captures_iter(typed) {
            if content.contains(&format!("Content from @{}:", &resource[2])) {
                self.0.used(id, EntryKind::Server, &resource[1], Via::Read);
            }
        }
        let chosen = pattern!(r"explicitly selected the following agent\(s\): ([^.\n]+)");
        for agent in chosen.captures(content).iter().flat_map(|found| found[1].split(", ")) {
            self.0.used(id, EntryKind::Agent, agent, Via::Typed);
        }
    }

    fn session_context(&mut self, context: &str) {
        let file = pattern!(r"(?s)--- Context from: ([^\n]*) ---\n(.*?)--- End of Context from: ");
        file.captures_iter(context).for_each(|found| self.0.instructions(&found[1], &found[2]));
        let server =
            pattern!(r"(?s)provided by the tool server '([^'\n]+)':.*?end of server instructions");
        server
            .captures_iter(context)
            .for_each(|found| self.0.server_instructions(&found[1], &found[0]));
    }

    fn call(&mut self, call: &Value) {
        let written = call["name"].text();
        if written == "read_mcp_resource" {
            self.0.at_work(EntryKind::Server, SOME_SERVER);
        }
        // `mcp_a_b_c` does not say where the server's name ends, but the display name does.
        let displayed = call["displayName"]
            .text()
            .strip_suffix(" MCP Server)")
            .and_then(|name| name.rsplit_once(" ("));
        let name = match displayed {
            Some((tool, server)) => ToolName::on_server(server, tool),
            None if written.starts_with("mcp_") => ToolName::bare(written),
            None => ToolName::in_client(written),
        };
        if call["status"] == "scheduled" && !name.builtin {
            self.0.define(name.clone(), Offer::Listed, call);
        }
        let id = self.id("gemini call", &call["id"]);
        self.0.call(id, name.clone(), Arguments::of(&name, &call["args"]));
        if let Some(ending) = ending_of(call) {
            self.0.visit(self.0.place.line, call["timestamp"].text());
            let response = &call["result"][0]["functionResponse"]["response"];
            self.0.note_refusal(id, response["error"].text());
            self.0.overrule(id, ending.sized(response["output"].text().len()));
        }
    }
}

fn ending_of(call: &Value) -> Option<Ending> {
    let response = &call["result"][0]["functionResponse"]["response"];
    let error =
        response["error"].as_str().map_or_else(|| call["result"].to_string(), str::to_owned);
    // Headless, a tool that would need approval is hidden, and a call to it is "not found".
    let denied =
        pattern!(r#"User denied|User did not allow|denied by policy|^Tool "mcp_[^"]*" not found"#);
    Some(match call["status"].text() {
        "error" | "cancelled" if denied.is_match(&error) => Ending::new(Outcome::Denied),
        "error" => Ending::failure(&error),
        "cancelled" => Ending::new(Outcome::Cancelled),
        "success" if call["name"] == "run_shell_command" => {
            let report = response["output"].text();
            let status = pattern!(r"\nExit Code: (-?[0-9]{1,9})").captures_iter(report).last();
            let is_empty = pattern!(r"(?m)^(?:Output|Stdout): \(empty\)$").is_match(report);
            Ending::exit(
                status.map_or(0, |found| found[1].parse().unwrap_or(1)),
                if is_empty { "" } else { report },
            )
        }
        "success" => Ending::new(Outcome::Success),
        _ => return None,
    })
}
