//! Claude Code sessions.

mod attachments;
mod line;

use itertools::Itertools;
use line::{Block, Line};
use serde_json::Value;
use serde_json::value::RawValue;
use toolhone_base::settings::Scavenge;
use toolhone_base::{EntryKind, Outcome, key};
use toolhone_core::event::{Offer, TokenUsage};
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, Via, pattern, split_mcp_name};

use crate::call::Arguments;
use crate::cause::Refusal;
use crate::ending::Ending;
use crate::loose::{self, Loose, Object, Text};
use crate::output::Output;
use crate::reader::{Fault, Reader};
use crate::records::Record;
use crate::transcript::{Transcript, UNIQUE_ID, handle};

/// How texts that the client wrote in the user's name begin.
const NOT_REQUESTS: [&str; 11] = [
    "<command-name>",
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification",
    "<teammate-message",
    "<user-prompt-submit-hook",
    "Caveat: The messages below",
    "This session is being continued from",
    "Operation stopped by hook",
];

#[derive(Default)]
pub struct Log {
    transcript: Transcript,
    /// The command or skill whose body may come next.
    expanding: Option<String>,
    /// The agent that leads the session. Its record has no time, so it waits for a reply.
    leader: Option<String>,
}

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    let has = |field: &str| record.get(field).is_some();
    let speaks =
        matches!(record["type"].text(), "user" | "assistant") && record["message"].is_object();
    let bookkeeping =
        matches!(record["type"].text(), "summary" | "file-history-snapshot" | "queue-operation");
    (has("sessionId") && (has("parentUuid") || speaks))
        || (has("session_id")
            && (speaks || (record["type"] == "system" && record["subtype"] == "init")))
        || (bookkeeping && (has("leafUuid") || has("messageId") || has("sessionId")))
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, _: &mut Output<'_>) -> Result<(), Fault> {
        let Loose(line): Object<Line<'_>> = loose::parse(record.bytes)?;
        let line = line.ok_or(Fault::Content("not a JSON object"))?;
        self.locate(&line, record.line);
        match line.r#type.as_str() {
            "assistant" => self.assistant(&line),
            "user" => self.user(&line, record.bytes)?,
            "attachment" => {
                let raw = line.attachment.map_or("null", RawValue::get);
                attachments::read(&mut self.transcript, raw, line.id(record.bytes))?
            }
            "system" if line.subtype.as_str() == "local_command" => {
                self.command(line.id(record.bytes), &line.content, Via::Entered)
            }
            "api-request-shape" => {
                self.transcript.define_all(&line.shape["tools"], ToolName::in_client)
            }
            "system" if line.subtype.as_str() == "init" => {
                self.transcript.define_all(&line.tools, ToolName::in_client)
            }
            "system" if line.subtype.as_str() == "turn_duration" => {
                self.transcript.turn_is(Outcome::Success)
            }
            "agent-setting" => self.leader = Some(line.agent_setting.to_string()),
            "progress" => self.nested(&line, record)?,
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Output<'_>) {
        self.transcript.emit(output);
    }
}

impl Log {
    fn locate(&mut self, line: &Line<'_>, number: u64) {
        let transcript = &mut self.transcript;
        transcript.visit(number, &line.timestamp);
        transcript.place.subagent = line.is_sidechain.is_true() || !line.stream_parent.is_empty();
        transcript.place.is_copy = false;
        let session =
            if line.session_id.is_empty() { &line.stream_session_id } else { &line.session_id };
        if !session.is_empty() && session.as_str() != transcript.place.origin.session {
            *transcript.origin() = Default::default();
            transcript.origin().client = "claude-code".into();
            transcript.origin().session = session.to_string();
        }
        if !line.version.is_empty() && line.version.as_str() != transcript.place.origin.version {
            transcript.origin().version = line.version.to_string();
        }
        // The folder in which a session starts is its project; `cd` changes later values.
        if !line.cwd.is_empty() && transcript.place.origin.project.is_empty() {
            transcript.origin().project = line.cwd.to_string();
        }
    }

    /// A sub-agent's record, copied into its parent's file.
    fn nested(&mut self, line: &Line<'_>, record: &Record<&[u8]>) -> Result<(), Fault> {
        let progress = line.data.as_ref().filter(|data| data.r#type.as_str() == "agent_progress");
        let Some(inner) = progress.and_then(|progress| progress.message.as_ref()) else {
            return Ok(());
        };
        self.transcript.visit(record.line, &inner.timestamp);
        (self.transcript.place.subagent, self.transcript.place.is_copy) = (true, true);
        match inner.r#type.as_str() {
            "assistant" => self.assistant(inner),
            _ => self.user(inner, record.bytes)?,
        }
        Ok(())
    }

    fn assistant(&mut self, line: &Line<'_>) {
        let Some(message) = &*line.message else { return };
        let transcript = &mut self.transcript;
        self.leader.take().inspect(|agent| transcript.led_by(agent));
        let at_work = [
            (EntryKind::Agent, line.attribution_agent.as_str()),
            (EntryKind::Server, line.attribution_mcp_server.as_str()),
            commanded(&line.attribution_skill),
        ];
        for (kind, name) in at_work.into_iter().filter(|(_, name)| !name.is_empty()) {
            transcript.at_work(kind, name);
        }
        transcript.reply = key(&[
            message.id.as_bytes(),
            if message.id.is_empty() { line.uuid.as_bytes() } else { b"" },
        ]);
        if let Some(usage) = &*message.usage {
            let count = |field: &Text<'_>| field.number().unwrap_or(0);
            let cached = count(&usage.cache_read_input_tokens);
            let input =
                count(&usage.input_tokens) + count(&usage.cache_creation_input_tokens) + cached;
            transcript.usage(TokenUsage { input, output: count(&usage.output_tokens), cached });
        }
        for block in &message.content.0.0 {
            match block.r#type.as_str() {
                "tool_use" if !block.name.is_empty() => {
                    let name = ToolName::in_client(&block.name);
                    let arguments = Arguments::read(&name, block.input.map_or("", RawValue::get));
                    let is_skill = name.tool == "Skill";
                    self.expanding = is_skill.then(|| arguments.target.clone());
                    transcript.named_call(&block.id, name, arguments);
                }
                "text" if !transcript.place.subagent => {
                    transcript.assistant_text(&block.text);
                    let goes_on = message.stop_reason.as_str() == "tool_use";
                    transcript.turn_is(if goes_on { Outcome::Unknown } else { Outcome::Success });
                }
                _ => {}
            }
        }
    }

    fn user(&mut self, line: &Line<'_>, written: &[u8]) -> Result<(), Fault> {
        let blocks = line.message.as_ref().map_or(&[][..], |message| &message.content.0.0);
        let of_type = |wanted: &'static str| {
            blocks.iter().filter(move |block| block.r#type.as_str() == wanted)
        };
        for block in of_type("tool_result") {
            self.tool_result(block, &line.tool_denial_kind)?;
        }
        let has_only_results =
            !blocks.is_empty() && blocks.iter().all(|block| block.r#type.as_str() == "tool_result");
        if self.transcript.place.subagent && line.is_meta.is_true() {
            let preloaded = of_type("text").filter_map(|block| command_in(&block.text));
            preloaded.for_each(|skill| self.transcript.at_work(EntryKind::Skill, skill));
        }
        if self.transcript.place.subagent || (has_only_results && !line.is_meta.is_true()) {
            return Ok(());
        }
        let from_person = matches!(line.origin["kind"].as_str(), None | Some("human"));
        let typed: Vec<&str> = of_type("text").map(|block| block.text.as_str()).collect();
        let typed = without_wrappers(&typed.join("\n"));
        if line.is_meta.is_true() && !typed.starts_with('<') {
            let called = self.transcript.skill_of_call(handle(&line.source_call));
            if let Some(command) = called.or(self.expanding.take()) {
                self.transcript.body(line.id(written), &command, &typed);
            }
        }
        if line.is_meta.is_true() || line.is_compact_summary.is_true() || !from_person {
            return Ok(());
        }
        if typed.starts_with("[Request interrupted by user") {
            // Approving a plan with a cleared context is logged as a rejection and an interrupt.
            let is_plan =
                self.transcript.last_called("ExitPlanMode") && typed.contains("for tool use");
            self.transcript.turn_is(if is_plan { Outcome::Unknown } else { Outcome::Cancelled });
        } else if typed.starts_with("<command-name>") {
            self.command(line.id(written), &typed, Via::Entered);
        } else if NOT_REQUESTS.iter().any(|marker| typed.starts_with(marker)) {
        } else if of_type("tool_result").next().is_some() {
            if !typed.is_empty() && typed != "Tool loaded." {
                self.transcript.interjection(&typed);
            }
        } else if !typed.is_empty() || of_type("image").next().is_some() {
            let text = if line.plan_content.is_empty() {
                slash_command(&typed)
            } else {
                line.plan_content.to_string()
            };
            let id = match line.uuid.len() {
                0 => key(&[written]),
                1..UNIQUE_ID => key(&[b"request", line.uuid.as_bytes(), typed.as_bytes()]),
                _ => key(&[b"request", line.uuid.as_bytes()]),
            };
            self.transcript.request(id, &text);
            let expanded = if typed.starts_with("<command-message>") { &typed } else { "" };
            self.command(id, expanded, Via::Typed);
        }
        Ok(())
    }

    /// Notes the slash command, if the text has one.
    fn command(&mut self, record: u64, tagged: &str, via: Via) {
        self.expanding = command_in(tagged).map(str::to_owned);
        if let Some((kind, name)) = self.expanding.as_deref().map(commanded) {
            self.transcript.used(record, kind, name, via);
        }
    }

    fn tool_result(&mut self, block: &Block<'_>, denial_kind: &str) -> Result<(), Fault> {
        let raw = block.content.map_or("null", RawValue::get);
        let (call, mut ending) = (handle(&block.tool_use_id), Ending::new(Outcome::Success));
        let opening = &raw[..raw.floor_char_boundary(200)];
        let prose = || serde_json::from_str::<Value>(raw).map(|result| result.prose().into_owned());
        if block.is_error.is_true() {
            let error = prose()?;
            ending = Ending::from_error_result(&error, denial_kind);
            self.transcript.note_refusal(call, &error);
        } else if raw.starts_with('[') && opening.contains("\"tool_reference\"") {
            for reference in serde_json::from_str::<Value>(raw)?.list() {
                self.transcript
                    .offer(ToolName::in_client(reference["tool_name"].text()), Offer::Loaded);
            }
        } else if self.transcript.is_shell_call(call) && Refusal::unmarked(raw).is_some() {
            self.transcript.note_refusal(call, &prose()?);
        }
        // An image's bytes are no text.
        let has_image = raw.starts_with('[') && raw.contains("\"base64\"");
        let bytes = if has_image { prose()?.len() } else { raw.len() };
        self.transcript.result(call, ending.sized(bytes));
        Ok(())
    }
}

fn command_in(tagged: &str) -> Option<&str> {
    Some(pattern!(r"<command-name>/?([^< ]+)").captures(tagged)?.get(1)?.as_str())
}

/// A command is a skill, or a server's prompt.
fn commanded(name: &str) -> (EntryKind, &str) {
    split_mcp_name(name).map_or((EntryKind::Skill, name), |(server, _)| (EntryKind::Server, server))
}

fn without_wrappers(text: &str) -> String {
    let wrapper = pattern!(
        r"(?s)<system-reminder>.*?</system-reminder>|<ide_opened_file>.*?</ide_opened_file>",
        r"|<ide_selection>.*?</ide_selection>|<ide_diagnostics>.*?</ide_diagnostics>",
        r"|<system[-_]instruction>.*?</system[-_]instruction>"
    );
    wrapper.replace_all(text, "").trim().to_owned()
}

/// `/review 12`, from the tags in which the client wraps a slash command.
fn slash_command(text: &str) -> String {
    if !text.starts_with("<command-message>") {
        return text.to_owned();
    }
    let tagged = pattern!(r"(?s)<command-(?:name|args)>(.*?)</command-").captures_iter(text);
    tagged.map(|found| found[1].to_owned()).join(" ")
}
