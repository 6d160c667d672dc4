//! What a user has let a client start: a project's servers, and Codex's hooks.

use std::path::Path;

use serde_json::{Value, json};

use super::plugins::settings;
use super::servers::{Server, claude_settings, has};
use super::{Client, read_settings};
use crate::error::Result;
use crate::text;

/// Whether the user has agreed to a server. A project's file may have come with a clone.
#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    Given,
    /// The client has not asked yet.
    Pending,
    /// The client does not trust the folder.
    Refused,
    /// The client keeps the answer where toolhone cannot read it.
    Unknown,
}

/// What one client's user has said of the project at hand.
pub(super) struct Trust {
    /// For any server in the project's files.
    project: Consent,
    /// The settings in which Claude Code's approvals of single servers count.
    approvals: Vec<Value>,
}

impl Trust {
    /// `own` is the user's file of servers, and `folders` are the project's, the nearest first.
    pub fn of(client: Client, own: &Value, folders: &[&Path]) -> Trust {
        let here = folders.first().copied().unwrap_or(Path::new(""));
        let record = |folder: &Path| {
            let mut projects = own["projects"].as_object().into_iter().flatten();
            projects.find(|(known, _)| Path::new(known) == folder).map(|(_, record)| record)
        };
        let mut approvals = Vec::new();
        let project = match client {
            Client::ClaudeCode => {
                // A project's own settings cannot approve its servers until the folder is trusted.
                let is_trusted = here
                    .ancestors()
                    .filter_map(record)
                    .any(|it| it["hasTrustDialogAccepted"] == true);
                let files = claude_settings(if is_trusted { folders } else { &[] });
                approvals.extend(files.map(|file| settings(&file)));
                approvals.extend(folders.iter().filter_map(|folder| record(folder)).cloned());
                Consent::Pending
            }
            Client::Codex => {
                match folders.iter().find_map(|it| record(it)?["trust_level"].as_str()) {
                    Some("trusted") => Consent::Given,
                    _ => Consent::Refused,
                }
            }
            Client::Gemini if own["security"]["folderTrust"]["enabled"] == false => Consent::Given,
            Client::Gemini => by_gemini(here),
            _ => Consent::Unknown,
        };
        Trust { project, approvals }
    }

    pub fn consent(&self, server: &Server) -> Consent {
        let approves = |settings: &Value| {
            settings["enableAllProjectMcpServers"] == true
                || has(&settings["enabledMcpjsonServers"], &server.name)
        };
        // In a folder that it does not trust, Gemini CLI starts not even the user's servers.
        let is_barred = server.client == Client::Gemini && self.project == Consent::Refused;
        let is_given = server.project.is_none() || self.approvals.iter().any(approves);
        if is_given && !is_barred { Consent::Given } else { self.project }
    }
}

/// The rule for the longest path that covers the folder counts.
fn by_gemini(here: &Path) -> Consent {
    let rules = settings(&Client::Gemini.folder().join("trustedFolders.json"));
    let covering = rules.as_object().into_iter().flatten().filter(|(folder, level)| {
        let folder = Path::new(folder);
        let reach = folder.parent().filter(|_| *level == "TRUST_PARENT").unwrap_or(folder);
        here.starts_with(reach)
    });
    match covering.max_by_key(|(folder, _)| folder.len()).and_then(|(_, level)| level.as_str()) {
        Some("TRUST_FOLDER" | "TRUST_PARENT") => Consent::Given,
        Some(_) => Consent::Refused,
        None => Consent::Pending,
    }
}

/// Codex keeps a hash of each hook that its user has approved, and skips one that no longer has it.
pub fn is_trusted_by_codex(file: &Path, position: &str, handler: &Value) -> Result<bool> {
    let config = read_settings(&Client::Codex.folder().join("config.toml"))?;
    let state = |file: &Path| {
        &config["hooks"]["state"][format!("{}:session_start:{position}", file.display())]
    };
    let state = Some(state(file))
        .filter(|state| !state.is_null())
        .unwrap_or_else(|| state(&file.canonicalize().unwrap_or_default()));
    let timeout = handler.get("timeout").unwrap_or(&json!(600)).clone();
    let identity = json!({"event_name": "session_start", "hooks": [{"async": false, "command": handler["command"], "timeout": timeout, "type": "command"}]});
    let hash = text::sha256(identity.to_string().as_bytes());
    // A hook with more fields hashes otherwise; of that, only the entry's presence can be checked.
    let is_plain = handler.as_object().is_some_and(|fields| fields.len() == 2);
    let trusted = state["trusted_hash"].as_str().filter(|_| state["enabled"] != false);
    Ok(trusted.is_some_and(|trusted| !is_plain || trusted == format!("sha256:{hash}")))
}
