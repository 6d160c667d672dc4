//! The messages that Codex itself writes into a conversation.

use serde_json::Value;
use toolhone_base::EntryKind;
use toolhone_core::json::Lenient;
use toolhone_core::{Via, pattern};

use crate::listing::{self, Entry};
use crate::transcript::Transcript;

/// Reads a developer's or a user's message. `turn` is an id of the turn that it belongs to.
pub fn read(transcript: &mut Transcript, message: &Value, turn: u64) {
    let kinds = &message["internal_chat_message_metadata_passthrough"]["content_item_kinds"];
    for (index, part) in message["content"].list().iter().enumerate() {
        let text = part["text"].text().trim_start();
        let is_instructions =
            text.starts_with("# AGENTS.md instructions") || text.starts_with("<user_instructions>");
        if is_instructions {
            // Some versions list the skills at the end of the instructions.
            let own = text.split("\n## Skills\n").next().unwrap_or(text);
            transcript.instructions("AGENTS.md", own);
        }
        if is_instructions || text.starts_with("<skills_instructions>") {
            skills(transcript, text);
        } else if let Some(found) = pattern!(r"^<skill>\s*<name>([^<]+)</name>").captures(text) {
            transcript.used(turn, EntryKind::Skill, &found[1], Via::Typed);
            let body = text.splitn(3, "\n---").last().unwrap_or(text);
            transcript.body(turn, &found[1], body);
        } else if let Some(found) =
            pattern!(r"^Capabilities from the `([^`]+)` plugin").captures(text)
        {
            // A plugin that is mentioned is wanted, though none of its skills may be.
            transcript.at_work(EntryKind::Skill, &format!("{}:", &found[1]));
        } else if let Some(namespaces) = text.strip_prefix("<tools>") {
            for entry in listing::entries(namespaces.trim_end().trim_end_matches("</tools>"), &[]) {
                if let Some(server) = entry.name.strip_prefix("mcp__") {
                    transcript.server_instructions(server.trim_end_matches('_'), entry.whole);
                }
            }
        } else if kinds[index] == "hooks.additional_context"
            && !(transcript.has_request() || transcript.place.subagent)
        {
            transcript.opening_context(text);
        }
    }
}

fn skills(transcript: &mut Transcript, instructions: &str) {
    let list = pattern!(r"(?s)\n### Available skills\n(.*?)(?:\n#|\n</|\z)").captures(instructions);
    // Each is one line, and a name may have spaces.
    let item = pattern!(r"(?m)^- (.+?): (.*)\(file: (.*)\)$\n?");
    for found in item.captures_iter(list.as_ref().map_or("", |found| &found[1])) {
        // The model uses a skill by reading its file, whose folder may have another name.
        let folder = listing::skills_in(&found[3]).next();
        let (name, alias, description) = (&found[1], folder.as_deref(), found[2].trim());
        transcript.list(EntryKind::Skill, &Entry { name, alias, description, whole: &found[0] });
    }
}

/// The sub-agents, which are listed in the description of a parameter of `spawn_agent`.
pub fn roles(transcript: &mut Transcript, spawn_agent: &Value) {
    let listed = spawn_agent["parameters"]["properties"]["agent_type"]["description"].text();
    for found in pattern!(r"(?ms)^([A-Za-z0-9_.-]+): \{\n(.*?)\n\}").captures_iter(listed) {
        // The tool's own definition pays for them.
        let entry = Entry { name: &found[1], alias: None, description: &found[2], whole: "" };
        transcript.list(EntryKind::Agent, &entry);
    }
}
