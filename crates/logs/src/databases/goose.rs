//! Goose's database: sessions of messages, whose content is JSON.

use foldhash::HashSet;
use rusqlite::Connection;
use serde_json::Value;
use toolhone_base::{EntryKind, Outcome, key};
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, Via, pattern, text};

use super::json_in;
use crate::call::Arguments;
use crate::ending::Ending;
use crate::output::Output;
use crate::reader::CallIds;
use crate::transcript::Transcript;

pub const TABLES: &[&str] = &["sessions", "messages"];

/// The extensions that come with Goose. Their tools are named as a server's are.
const OWN: &str = "apps autovisualiser chatrecall code_execution computercontroller developer dynamic_task \
    extensionmanager orchestrator platform recipe skills summon todo tutorial";
/// In the place of a tool that was not on offer. Its result has the name.
const UNPARSEABLE: &str = "unparseable_tool_call";

pub fn read(database: &Connection, output: &mut Output<'_>) -> rusqlite::Result<()> {
    // Older versions have fewer columns.
    let mut sessions = database.prepare("SELECT * FROM sessions ORDER BY created_at, rowid")?;
    let mut messages = database.prepare(
        "SELECT content_json, coalesce(metadata_json, 'null'), id, message_id, role, created_timestamp FROM messages WHERE session_id = ? ORDER BY id",
    )?;
    let (mut sessions, mut seen) = (sessions.query([])?, HashSet::default());
    while let Some(session) = sessions.next()? {
        let field = |name: &str| session.get::<_, String>(name).ok();
        let (own_id, mut log): (String, _) = (session.get("id")?, Log::default());
        log.transcript.place.subagent = field("session_type").is_some_and(|it| it == "sub_agent");
        let parent = field("parent_session_id").filter(|_| log.transcript.place.subagent);
        log.transcript.begin_session(parent.as_ref().unwrap_or(&own_id));
        let origin = log.transcript.origin();
        (origin.client, origin.project) =
            ("goose".into(), field("working_dir").unwrap_or_default());
        let (mut rows, mut its) = (messages.query([&own_id])?, Vec::new());
        while let Some(row) = rows.next()? {
            output.line = row.get::<_, i64>(2)?.unsigned_abs();
            let (content, metadata) = (json_in(row, 0, output), json_in(row, 1, output));
            let (given, role, time): (Option<String>, String, i64) =
                (row.get(3)?, row.get(4)?, row.get(5)?);
            let id = key(&[
                b"goose",
                given.unwrap_or_else(|| content.to_string()).as_bytes(),
                &time.to_le_bytes(),
            ]);
            // A fork copies its parent's messages, with their ids and times.
            if !seen.contains(&id) {
                its.push(id);
                log.transcript.visit(output.line, &time.to_string());
                log.message(id, &role, &content, metadata["userVisible"] != false);
            }
        }
        seen.extend(its);
        log.transcript.emit(output);
    }
    Ok(())
}

#[derive(Default)]
struct Log {
    transcript: Transcript,
    calls: CallIds,
    /// The ids of the calls that are waiting for their name.
    nameless: HashSet<u64>,
}

impl Log {
    fn message(&mut self, id: u64, role: &str, content: &Value, is_shown: bool) {
        let (transcript, said) = (&mut self.transcript, content.prose());
        let skill = pattern!(r"(?s)^# Loaded Skill: (\S+)(.*)").captures(&said);
        if role == "assistant" {
            transcript.assistant_text(&said);
            transcript.turn_is(Outcome::Success);
        } else if let Some(skill) = skill.filter(|_| !is_shown) {
            transcript.used(id, EntryKind::Skill, &skill[1], Via::Typed);
            transcript.body(id, &skill[1], &skill[2]);
        } else if is_shown && !said.trim().is_empty() && !transcript.place.subagent {
            transcript.request(id, &said);
        }
        for block in content.list() {
            let (call, result) = (&block["toolCall"]["value"], &block["toolResult"]);
            if block["type"] == "toolRequest" {
                let (id, name) =
                    (self.calls.begin(id, block["id"].text()), name_of(call["name"].text()));
                let arguments = Arguments::of(&name, &call["arguments"]);
                match ["", UNPARSEABLE].contains(&&*name.tool) {
                    true => drop(self.nameless.insert(id)),
                    false => drop(transcript.call(id, name, arguments)),
                }
            } else if let Some(id) =
                self.calls.get(block["id"].text()).filter(|_| result.is_object())
            {
                if self.nameless.remove(&id) {
                    let named = pattern!(r"Tool '([^']+)'").captures(result["error"].text());
                    transcript.call(
                        id,
                        name_of(named.as_ref().map_or(UNPARSEABLE, |found| &found[1])),
                        Arguments::default(),
                    );
                }
                transcript.result(id, ending(result));
            }
        }
    }
}

fn name_of(written: &str) -> ToolName {
    match written.split_once("__") {
        Some((extension, tool)) if text::listed(OWN, extension) => ToolName::in_client(tool),
        Some((server, tool)) => ToolName::on_server(server, tool),
        None => ToolName::in_client(written),
    }
}

fn ending(result: &Value) -> Ending {
    let (value, details) = (&result["value"], &result["value"]["structuredContent"]);
    let said = value["content"].or(value).or(&result["error"]).prose();
    let ending = match details["exit_code"].as_i64().filter(|_| details["stderr"].is_string()) {
        Some(status) => Ending::exit(
            status,
            &format!("{}\n{}", details["stdout"].text(), details["stderr"].text()),
        ),
        None if said.starts_with("The user has declined to run this tool") => {
            Ending::new(Outcome::Denied)
        }
        None => Ending::unless(result["status"] == "error" || value["isError"] == true, &said),
    };
    ending.sized(said.len())
}
