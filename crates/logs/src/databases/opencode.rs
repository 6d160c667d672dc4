//! OpenCode's database: sessions of messages of parts, the last two as JSON.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rusqlite::Connection;
use serde_json::Value;
use toolhone_base::{EntryKind, Outcome, key};
use toolhone_core::event::TokenUsage;
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, Via, pattern, text};

use super::json_in;
use crate::call::Arguments;
use crate::ending::Ending;
use crate::output::Output;
use crate::transcript::Transcript;

pub const TABLES: &[&str] = &["session", "message", "part"];

/// No server's name is sought in these.
const OWN_TOOLS: &str = "apply_patch plan_enter plan_exit";
const SHELL_ESCAPE: &str = "The following tool was executed by the user";
/// No real chain of sub-agents is this long, and a damaged one may go round in a circle.
const DEEPEST: usize = 50;

struct Session {
    id: String,
    parent: Option<String>,
    folder: String,
    version: String,
    created: i64,
}

pub fn read(database: &Connection, output: &mut Output<'_>) -> rusqlite::Result<()> {
    let mut sessions = database.prepare("SELECT id, parent_id, directory, version, time_created FROM session ORDER BY time_created, id")?;
    let sessions = sessions.query_map([], |row| {
        Ok(Session {
            id: row.get(0)?,
            parent: row.get(1)?,
            folder: row.get(2)?,
            version: row.get(3)?,
            created: row.get(4)?,
        })
    })?;
    let sessions: Vec<Session> = sessions.try_collect()?;
    let parents: HashMap<&str, &str> =
        sessions.iter().filter_map(|it| Some((&*it.id, it.parent.as_deref()?))).collect();
    let mut messages = database.prepare(
        "SELECT rowid, id, data FROM message WHERE session_id = ? ORDER BY time_created, id",
    )?;
    let mut parts = database.prepare("SELECT data FROM part WHERE message_id = ? ORDER BY id")?;
    let folders =
        sessions.iter().map(|it| &*it.folder).unique().filter(|it| Path::new(it).is_dir());
    let servers_in = |folder| (folder, (output.options.servers_in)("opencode", folder));
    let servers: HashMap<&str, Vec<String>> = folders.map(servers_in).collect();
    // A folder that has gone, such as a worktree, most likely had the servers of one that is left.
    let users = (output.options.servers_in)("opencode", "/");
    let all = servers.values().flatten().chain(&users).cloned().sorted().dedup().collect_vec();
    let mut seen = HashSet::default();
    for session in &sessions {
        let servers = servers.get(&*session.folder).unwrap_or(&all);
        let mut transcript = Transcript::default();
        let line = std::iter::successors(Some(&*session.id), |id| parents.get(id).copied());
        transcript.begin_session(line.take(DEEPEST).last().unwrap_or_default());
        let origin = transcript.origin();
        (origin.client, origin.version, origin.project) =
            ("opencode".into(), session.version.clone(), session.folder.clone());
        transcript.place.subagent = session.parent.is_some();
        let (mut rows, mut is_escape) = (messages.query([&session.id])?, false);
        while let Some(row) = rows.next()? {
            output.line = row.get::<_, i64>(0)?.unsigned_abs();
            let (message, id): (Value, String) = (json_in(row, 2, output), row.get(1)?);
            let created = message["time"]["created"].as_i64().unwrap_or(session.created);
            // A fork copies its parent's messages under new ids, with their times.
            if !seen.insert((created, message["role"] == "user")) && created < session.created {
                continue;
            }
            (transcript.place.time, transcript.place.line) = (Some(created), output.line);
            let its: Vec<Value> =
                parts.query_map([&id], |row| Ok(json_in(row, 0, output)))?.try_collect()?;
            let said = its.iter().filter(|it| {
                it["type"] == "text" && it["synthetic"] != true && it["ignored"] != true
            });
            let said = said.map(|part| part["text"].text()).join("\n");
            match message["role"].text() {
                // For a command that the user runs, OpenCode writes a message and a reply of its own.
                "user" if its.iter().any(|part| part["text"].text().starts_with(SHELL_ESCAPE)) => {
                    is_escape = true
                }
                "user" if !transcript.place.subagent => {
                    user(&mut transcript, created, &said, &its);
                    transcript.led_by(message["agent"].text());
                }
                "assistant" if !std::mem::take(&mut is_escape) => {
                    assistant(&mut transcript, &message, &said, &its, servers)
                }
                _ => {}
            }
        }
        transcript.emit(output);
    }
    Ok(())
}

fn user(transcript: &mut Transcript, created: i64, said: &str, parts: &[Value]) {
    let delegated = parts.iter().find(|part| part["type"] == "subtask").unwrap_or_default();
    let Some(said) = Some(said.trim()).filter(|it| !it.is_empty()).or(delegated["prompt"].as_str())
    else {
        return;
    };
    let id = key(&[b"opencode", &created.to_le_bytes(), said.as_bytes()]);
    let skill = pattern!(
        r"(?s)^(.*)\nBase directory for this skill: [^\n]*[/\\]([^/\\\n]+)\nRelative paths[^\n]*(.*)"
    );
    match skill.captures(said).map(|found| found.extract()) {
        Some((_, [body, name, words])) => {
            transcript.typed_command(id, &format!("/{name} {}", unquoted(words.trim())), name, body)
        }
        None => transcript.request(id, &unquoted(said)),
    }
    for mention in parts.iter().filter(|part| part["type"] == "agent") {
        transcript.used(id, EntryKind::Agent, mention["name"].text(), Via::Typed);
    }
}

/// `opencode run` puts quotation marks around an argument of several words.
fn unquoted(said: &str) -> String {
    let quoted = pattern!(r#"^"((?:[^"\\]|\\.)*)"$"#).captures(said);
    quoted.map_or(said.into(), |found| found[1].replace("\\\"", "\""))
}

fn assistant(
    transcript: &mut Transcript,
    message: &Value,
    said: &str,
    parts: &[Value],
    servers: &[String],
) {
    let (created, tokens) = (transcript.place.time, &message["tokens"]);
    let [fresh, output, reasoning, cached, written] = [
        &tokens["input"],
        &tokens["output"],
        &tokens["reasoning"],
        &tokens["cache"]["read"],
        &tokens["cache"]["write"],
    ]
    .map(|count| count.number().unwrap_or(0));
    transcript.reply = transcript.place.line;
    transcript.usage(TokenUsage {
        input: fresh + cached + written,
        output: output + reasoning,
        cached,
    });
    transcript.assistant_text(said);
    for part in parts.iter().filter(|part| part["type"] == "tool") {
        let (state, is_invalid) = (&part["state"], part["tool"] == "invalid");
        let id = key(&[
            b"opencode",
            &created.unwrap_or(0).to_le_bytes(),
            part["callID"].text().as_bytes(),
        ]);
        let name = name_of(
            if is_invalid { &state["input"]["tool"] } else { &part["tool"] }.text(),
            servers,
        );
        let arguments =
            if is_invalid { Arguments::default() } else { Arguments::of(&name, &state["input"]) };
        transcript.place.time = state["time"]["start"].as_i64().or(created);
        transcript.call(id, name, arguments);
        transcript.place.time = state["time"]["end"].as_i64();
        let ending = if is_invalid {
            Some(Ending::failure(state["input"]["error"].text()))
        } else {
            ending(state)
        };
        ending.into_iter().for_each(|ending| transcript.result(id, ending));
    }
    transcript.place.time = message["time"]["completed"].as_i64().or(created);
    match message["error"]["name"].as_str() {
        Some("MessageAbortedError") => transcript.turn_is(Outcome::Cancelled),
        Some(_) => transcript.turn_is(Outcome::Failure),
        None if message["finish"] == "stop" => transcript.turn_is(Outcome::Success),
        None => {}
    }
}

/// A server's tool is `server_tool`, and only the settings say where the server's name ends.
fn name_of(written: &str, servers: &[String]) -> ToolName {
    let tool_of = |server: &str| {
        written
            .strip_prefix(&*pattern!("[^A-Za-z0-9_-]").replace_all(server, "_"))?
            .strip_prefix('_')
    };
    let served = servers
        .iter()
        .filter_map(|server| Some((server, tool_of(server)?)))
        .max_by_key(|(server, _)| server.len());
    match served.filter(|_| !text::listed(OWN_TOOLS, written)) {
        Some((server, tool)) => ToolName::on_server(server, tool),
        None => ToolName::in_client(written),
    }
}

/// None while the call is running.
fn ending(state: &Value) -> Option<Ending> {
    let (output, error) = (state["output"].text(), state["error"].text());
    let denied =
        pattern!(r"^(?:Error: )?The user (?:rejected permission|has specified a rule|dismissed)");
    let stopped = pattern!(
        r"<(?:bash|shell)_metadata>\n(?:(User aborted)|(\w+ tool terminated command[^.\n]*))"
    );
    let ending = match state["status"].text() {
        "completed"
            if let Some(found) =
                stopped.captures(output).filter(|_| state["metadata"]["exit"].is_null()) =>
        {
            found.get(2).map_or(Ending::new(Outcome::Cancelled), |it| Ending::failure(it.as_str()))
        }
        "completed" => Ending::exit(
            state["metadata"]["exit"].as_i64().unwrap_or(0),
            output.trim_start_matches("(no output)"),
        ),
        "error" if denied.is_match(error) => Ending::new(Outcome::Denied),
        "error" if pattern!(r"Tool execution aborted|operation was aborted").is_match(error) => {
            Ending::new(Outcome::Cancelled)
        }
        "error" => Ending::failure(error),
        _ => return None,
    };
    Some(ending.sized(output.len()))
}
