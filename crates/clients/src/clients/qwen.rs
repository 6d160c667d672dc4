//! Qwen Code.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};
use toolhone_base::ToolId;
use toolhone_core::json::Lenient;
use toolhone_workspace::places::{home, variable};

use super::Client::Qwen;
use crate::definition::{
    Definition, Expands, Place, Remedy, SERVERS, SKILLS, Servers, Skills, USUAL, Unwanted,
    file_name,
};
use crate::plugins::Plugin;
use crate::servers::{Consent, Server};
use crate::settings_file::settings;
use crate::skills::{Finder, within};
use crate::switch::{Switch, Switchable, Switches};

pub static CLIENT: Definition = Definition {
    title: "Qwen Code",
    home: || variable("QWEN_HOME").unwrap_or_else(|| home().join(".qwen")),
    project_folder: ".qwen",
    instructions: &["QWEN.md", "AGENTS.md"],
    transcripts: Some(|| {
        let usual = variable("QWEN_RUNTIME_DIR").unwrap_or_else(|| Qwen.folder());
        let moved = Qwen.folder_set_by(&["advanced", "runtimeOutputDir"]);
        [usual].into_iter().chain(moved).map(|it| it.join("projects")).collect()
    }),
    is_transcript: |path| {
        path.iter().any(|it| it == "chats" || it == "subagents")
            && file_name(path).contains(".jsonl")
    },
    servers: Servers {
        file: |client, project| Some(client.folder_of(project).join("settings.json")),
        places,
        consent,
        expands: Expands::AlsoBare,
        streamable_address: "httpUrl",
        takes_proxy: false,
        ..SERVERS
    },
    skills: Skills { find, bundled: [BUNDLED, AGENTS, ""], ..SKILLS },
    remedy,
    switches,
    foreign_folders: || vec![Qwen.folder().join("extensions")],
    ..USUAL
};

const BUNDLED: &str = "batch browser-use computer-use coordinate dataviz extension-creator goal-draft loop new-app \
    qc-helper review simplify stuck workflow-authoring workflow-creator zvec-grep-install";
const AGENTS: &str = "Explore claude-code codex general-purpose review-agent statusline-setup";

/// A project's `.mcp.json` is also Claude Code's, so it is no sign of this client.
fn places(file: PathBuf) -> Vec<Place> {
    let is_a_projects = Qwen.folder().is_dir() && !file.starts_with(Qwen.folder());
    let project = file.ancestors().nth(2).filter(|_| is_a_projects);
    let shared = project.map(|project| project.join(".mcp.json"));
    shared.into_iter().chain([file]).map(|file| (file, &["mcpServers"][..])).collect()
}

/// An approval is of one version of the entry, by a hash that is not checked here.
fn consent(server: &Server, users: &Value, folders: &[&Path]) -> Consent {
    let is_approved = |project: &PathBuf| {
        let approvals = settings(&Qwen.folder().join("mcpApprovals.json"));
        approvals[&*project.to_string_lossy()][&server.name]["status"] == "approved"
    };
    match server.file.ends_with(".mcp.json") && !server.project.as_ref().is_some_and(is_approved) {
        true => Consent::Refused,
        false => (SERVERS.consent)(server, users, folders),
    }
}

fn find(finder: &mut Finder, folders: &[&Path], _: &[Plugin]) {
    let here = &folders[..folders.len().min(1)];
    let skills = [
        vec![home().join(".agents/skills"), Qwen.folder().join("skills")],
        within(here, ".agents/skills .qwen/skills"),
    ];
    let layers = Qwen.layers(here);
    finder.add_standard(
        Qwen,
        &skills.concat(),
        &layers.iter().map(|it| it.join("agents")).collect_vec(),
    );
    for layer in layers {
        let settings = settings(&layer.join("settings.json"));
        finder
            .found
            .hidden
            .extend(settings["skills"]["disabled"].texts().map(|name| ToolId::new("skill", name)));
    }
}

fn remedy(unwanted: Unwanted<'_>) -> Option<Remedy> {
    match unwanted {
        Unwanted::Servers(names) => {
            Some(Remedy::adding([("mcp", json!({"excluded": names}), names)]))
        }
        Unwanted::Skills { skills, agents: [] } => {
            Some(Remedy::adding([("skills", json!({"disabled": skills}), skills)]))
        }
        _ => None,
    }
}

fn switches(kind: Switchable, name: &str, _: &[&Path]) -> Switches {
    let list = match kind {
        Switchable::Skill => ["skills", "disabled"],
        Switchable::Server => ["mcp", "excluded"],
        _ => return Vec::new(),
    };
    vec![(Qwen.folder().join("settings.json"), Switch::add(&list, name))]
}
