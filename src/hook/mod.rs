//! Answers a client's hook with the texts that this session should have.

mod hint;
mod project;

use std::cell::LazyCell;
use std::env;
use std::path::PathBuf;

use project::Project;
use serde::Deserialize;
use serde_json::{Value, json};
use toolhone_base::settings::Settings;
use toolhone_base::warnings::OrWarn;
use toolhone_base::{EntryKind, Level, Result, SessionId, Tier, warn};
use toolhone_clients::Client;
use toolhone_core::discovery::{Breadth, Entry, Query};
use toolhone_core::text;
use toolhone_loader::journal::{self, Happening};
use toolhone_loader::{Published, Snapshot, is_disabled, persuasive_texts};
use toolhone_workspace::Folders;

use crate::discover;

use crate::knowledge::CUES;

/// Beyond this many characters, Claude Code and Codex cut the context or put it in a file.
const CLIENT_LIMIT: usize = 10_000;
/// English has about four, so this reckons high.
const BYTES_A_TOKEN: usize = 3;

const SESSION_HEADING: &str = "Notes on some of the tools that you have in this project.";
const PROMPT_HEADING: &str = "These tools may fit this request.";

/// What every client sends. The rest is not needed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Input {
    hook_event_name: Option<String>,
    session_id: Option<String>,
    transcript_path: Option<String>,
    cwd: Option<PathBuf>,
    source: Option<String>,
    prompt: Option<String>,
    turn_id: Option<Value>,
    timestamp: Option<Value>,
}

impl Input {
    /// For a hook that was set up by hand, without `--client`.
    fn client(&self) -> Client {
        let path = self.transcript_path.as_deref().unwrap_or_default().replace('\\', "/");
        if self.turn_id.is_some() || path.contains("/rollout-") || path.contains("/.codex/") {
            Client::Codex
        } else if path.contains("/.gemini/")
            || path.contains("/chats/session-")
            || (path.is_empty() && self.timestamp.is_some())
        {
            Client::Gemini
        } else {
            Client::ClaudeCode
        }
    }
}

/// The hook's output; none if there is nothing to say.
pub fn respond(
    folders: &Folders,
    settings: &Settings,
    input: &Input,
    client: Option<Client>,
    prompt_cards: usize,
) -> Result<Option<Value>> {
    let client = client.unwrap_or_else(|| input.client());
    let event = input.hook_event_name.as_deref().unwrap_or("SessionStart");
    let session = input.session_id.as_deref().map(SessionId::trimmed).filter(|id| !id.is_empty());
    let session = session.as_ref();
    let here = input.cwd.clone().or_else(|| env::current_dir().ok()).unwrap_or_default();
    let project = || Project::read(client, &here, folders, settings);
    let room = Room::new(settings.hook.max_tokens);
    let under = |heading: &str, notes: Vec<String>| {
        text::when(!notes.is_empty(), format!("{heading}\n\n{}", notes.join("\n\n")))
    };
    let context = match (event, input.source.as_deref()) {
        _ if is_disabled() => return Ok(None),
        // Gemini CLI runs the hook after /clear, and drops what it says.
        ("SessionStart", Some("clear")) if client == Client::Gemini => return Ok(None),
        ("SessionStart" | "SubagentStart", source) => {
            journal::mark_seen(folders, &format!("hook-{client}"));
            let (snapshot, project, is_fork) =
                (Snapshot::read(folders)?, LazyCell::new(project), source == Some("fork"));
            let hints = CUES.read(folders).ok().flatten();
            if let (Some(hints), Some(session), "SessionStart") = (hints, session, event) {
                hint::prepare(folders, session, &hints, is_fork, &project).or_warn();
            }
            // A fork has a new id and its parent's context, so it belongs in neither arm.
            under(
                SESSION_HEADING,
                session_notes(folders, &snapshot, session.filter(|_| !is_fork), room, || &*project),
            )
        }
        ("UserPromptSubmit" | "BeforeAgent", _) => {
            journal::mark_seen(folders, &format!("prompt-{client}"));
            let prompt = input.prompt.as_deref().unwrap_or_default();
            // Neither another client's way to write a command, nor a notice in tags, is the person's wish.
            let is_foreign =
                prompt.starts_with('<') || (prompt.starts_with('$') && client.skills.mark != '$');
            let hinted = session
                .filter(|_| settings.hook.hints && !is_foreign)
                .map(|session| hint::lines(folders, session, prompt, project));
            let mut parts = hinted.transpose()?.unwrap_or_default();
            if prompt_cards > 0 {
                let query = Query { request: prompt.into(), ..Query::default() };
                parts.push(under(
                    PROMPT_HEADING,
                    prompt_notes(folders, session, &query, prompt_cards, room, &project())?,
                ));
            }
            parts.join("\n").trim_end().into()
        }
        _ => return Ok(None),
    };
    Ok((!context.is_empty()).then(
        || json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}),
    ))
}

fn session_notes<'a>(
    folders: &Folders,
    snapshot: &Snapshot,
    session: Option<&SessionId>,
    mut room: Room,
    project: impl Fn() -> &'a Project<'a>,
) -> Vec<String> {
    let mut tools: Vec<_> = snapshot
        .tools
        .iter()
        .filter(|tool| tool.tier != Tier::Internal)
        .filter_map(|tool| Some((tool, tool.persuasion.as_ref()?)))
        .collect();
    if tools.is_empty() {
        return Vec::new();
    }
    // What fits is settled before any arm is, so that the cap cannot differ between the arms.
    tools.sort_by_key(|(_, persuasion)| persuasion.split.is_none());
    let project = project();
    let fitting = tools.into_iter().filter_map(|(tool, persuasion)| {
        let text = persuasion.text.as_deref().unwrap_or_default(); let tokens = *persuasion.tokens.get(Level::Index.slot())?;
        let body = match tool.kind {
            EntryKind::Tool => format!("{text}\nParams: {}", tool.quick_params),
            _ => text.to_owned(),
        };
        let note = project.note(tool.kind, &tool.server, &tool.name, &body)?;
        let (fits, id) = (room.take(&note, text, tokens), &tool.tool); if !fits { warn!("{id}: its text is left out, since it would pass `hook.max_tokens` or the client's limit"); }
        fits.then_some((tool, note))
    });
    let (tools, notes): (Vec<&Published>, Vec<String>) = fitting.unzip();
    let texts = persuasive_texts(folders, &tools, session, "hook");
    notes.into_iter().zip(texts).filter_map(|(note, text)| text.and(Some(note))).collect()
}

fn prompt_notes(
    folders: &Folders,
    session: Option<&SessionId>,
    query: &Query,
    most: usize,
    mut room: Room,
    project: &Project<'_>,
) -> Result<Vec<String>> {
    let directory = discover::read_directory(folders)?;
    let note = |entry: &Entry| {
        let card = entry.text.strip_prefix(&format!("{}: ", entry.name)).unwrap_or(&entry.text);
        // The link leads into the workspace, which is not where the agent is.
        project.note(
            entry.kind,
            &entry.server,
            &entry.name,
            card.rsplit_once("\nDocs: ").map_or(card, |(card, _)| card),
        )
    };
    let vectors = discover::vectors(folders, &directory, query);
    let mut discovery = directory.discover(query, &vectors, Breadth::Confident, |entry| {
        project.name(entry.kind, &entry.server, &entry.name).is_some()
    });
    let mut notes = Vec::new();
    discovery.tools.retain(|found| {
        // A card that arrives unasked promotes its tool.
        let note = note(found.entry).filter(|note| {
            !found.gated && notes.len() < most && room.take(note, &found.text, found.token_cost)
        });
        note.map(|note| notes.push(note)).is_some()
    });
    journal::note(folders, session, [Happening::Discovery(discovery.record(query, "hook"))]);
    Ok(notes)
}

/// What is left of the two limits.
struct Room {
    characters: usize,
    tokens: usize,
}

impl Room {
    fn new(max_tokens: usize) -> Room {
        let tokens = max_tokens.saturating_sub(SESSION_HEADING.len() / BYTES_A_TOKEN);
        Room { characters: CLIENT_LIMIT - SESSION_HEADING.len(), tokens }
    }

    /// `tokens` covers `counted`. The rest of the note is reckoned high, since no tokenizer is at hand.
    fn take(&mut self, note: &str, counted: &str, tokens: usize) -> bool {
        let tokens = tokens + note.len().saturating_sub(counted.len()) / BYTES_A_TOKEN;
        let left = self.characters.checked_sub(note.len() + 2).zip(self.tokens.checked_sub(tokens));
        left.map(|(characters, tokens)| *self = Room { characters, tokens }).is_some()
    }
}
