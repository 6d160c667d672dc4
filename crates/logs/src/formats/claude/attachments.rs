//! The attachments of a Claude Code session: what the client put before the model.

use serde::Deserialize;
use serde_json::Value;
use toolhone_base::EntryKind;
use toolhone_core::event::Offer;
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, Via, pattern, text};

use crate::listing::{self, Entry};
use crate::loose::{Loose, Object, Text};
use crate::reader::Fault;
use crate::transcript::Transcript;

/// The others are mostly files' contents, which are not worth parsing.
const WANTED: &str = "skill_listing agent_listing_delta mcp_instructions_delta \
    deferred_tools_delta deferred_tools_record instructions agent_mention queued_command \
    hook_additional_context hook_non_blocking_error async_hook_response";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Header<'a> {
    r#type: Text<'a>,
    hook_event: Text<'a>,
    /// Of a file or of a server's resource that was mentioned.
    filename: Text<'a>,
    server: Text<'a>,
}

/// `record` is an id of the row that has it.
pub fn read(transcript: &mut Transcript, raw: &str, record: u64) -> Result<(), Fault> {
    let Loose(header): Object<Header<'_>> = serde_json::from_str(raw)?;
    let Some(Header { r#type: kind, hook_event, filename, server }) = header else { return Ok(()) };
    match kind.as_str() {
        "file" => listing::skill_at(&filename)
            .iter()
            .for_each(|it| transcript.at_work(EntryKind::Skill, it)),
        "mcp_resource" => transcript.used(record, EntryKind::Server, &server, Via::Read),
        _ => {}
    }
    let is_opening = hook_event.as_str() == "SessionStart";
    if !(is_opening || text::listed(WANTED, &kind)) {
        return Ok(());
    }
    let attachment: Value = serde_json::from_str(raw)?;
    let texts = |field: &str| attachment[field].list().iter().map(Lenient::text);
    match kind.as_str() {
        "skill_listing" => {
            let names: Vec<&str> = texts("names").collect();
            let entries = listing::entries(attachment["content"].text(), &names);
            entries.iter().for_each(|entry| transcript.list(EntryKind::Skill, entry));
            // A listing that outgrew its budget may leave some out altogether.
            let bare = |name| Entry { name, alias: None, description: "", whole: "" };
            names.into_iter().for_each(|name| transcript.list(EntryKind::Skill, &bare(name)));
        }
        "agent_listing_delta" => {
            let lines = texts("addedLines").chain(std::iter::repeat(""));
            for (name, whole) in texts("addedTypes").zip(lines) {
                let described = whole.split_once(": ").unwrap_or_default().1;
                let description = &pattern!(r"\s*\(Tools: [^\n]*\)$").replace(described, "");
                transcript.list(EntryKind::Agent, &Entry { name, alias: None, description, whole });
            }
            texts("removedTypes").for_each(|name| transcript.withdraw(EntryKind::Agent, name));
        }
        "mcp_instructions_delta" => texts("addedNames")
            .zip(texts("addedBlocks"))
            .for_each(|(name, block)| transcript.server_instructions(name, block)),
        "deferred_tools_delta" => {
            texts("addedNames").for_each(|name| transcript.announce(name));
            for name in texts("removedNames") {
                transcript.offer(ToolName::in_client(name), Offer::Withdrawn);
            }
        }
        "deferred_tools_record" => attachment["entries"].list().iter().for_each(|entry| {
            transcript.define(ToolName::in_client(entry["name"].text()), Offer::Loaded, entry)
        }),
        "instructions" => attachment["files"]
            .list()
            .iter()
            .for_each(|file| transcript.instructions(file["path"].text(), file["content"].text())),
        "agent_mention" => {
            transcript.used(record, EntryKind::Agent, attachment["agentType"].text(), Via::Typed)
        }
        "queued_command" if matches!(attachment["commandMode"].as_str(), None | Some("prompt")) => {
            transcript.interjection(&attachment["prompt"].prose())
        }
        // A hook's plain output is context too, and is logged as its success.
        "hook_additional_context" | "hook_success" if is_opening => {
            transcript.opening_context(&attachment["content"].prose())
        }
        "hook_non_blocking_error" | "async_hook_response" if attachment["exitCode"] != 0 => {
            let (command, error) = (attachment["command"].text(), attachment["stderr"].text());
            // The client's own words would pass for the cause.
            let error =
                error.strip_prefix("Failed with non-blocking status code:").unwrap_or(error);
            transcript.hook_failed(&hook_event, command, error)
        }
        _ => {}
    }
    Ok(())
}
