//! Cline's command line.

use std::path::{Path, PathBuf};

use toolhone_workspace::places::{home, variable};

use super::Client::Cline;
use crate::definition::{
    Definition, Remedy, SERVERS, SKILLS, Servers, Skills, USUAL, Unwanted, file_name,
};
use crate::plugins::Plugin;
use crate::skills::{Finder, within};
use crate::switch::{Switch, Switchable};

pub static CLIENT: Definition = Definition {
    title: "Cline",
    home: || variable("CLINE_DIR").unwrap_or_else(|| home().join(".cline")),
    project_folder: ".cline",
    users_instructions: |client| client.folder().join("rules/AGENTS.md"),
    transcripts: Some(|| {
        vec![variable("CLINE_SESSION_DATA_DIR").unwrap_or_else(|| data().join("sessions"))]
    }),
    is_transcript: |path| file_name(path).contains(".messages.json"),
    servers: Servers {
        file: |_, project| {
            let usual = || data().join("settings/cline_mcp_settings.json");
            project.is_none().then(|| variable("CLINE_MCP_SETTINGS_PATH").unwrap_or_else(usual))
        },
        tool_name: |server, tool| Some(format!("{server}__{tool}")),
        takes_proxy: false,
        ..SERVERS
    },
    skills: Skills { find, ..SKILLS },
    remedy: |unwanted| match unwanted {
        Unwanted::Servers(_) => Some(Remedy::Set { setting: "\"disabled\": true" }),
        Unwanted::Skills { agents: [], .. } => Some(Remedy::Set { setting: "disabled: true" }),
        _ => None,
    },
    switches: |kind, name, _| match kind {
        Switchable::Server => Switch::in_entry(Cline, name, "disabled", true),
        _ => Vec::new(),
    },
    ..USUAL
};

fn data() -> PathBuf {
    variable("CLINE_DATA_DIR").unwrap_or_else(|| Cline.folder().join("data"))
}

fn find(finder: &mut Finder, folders: &[&Path], _: &[Plugin]) {
    let of_project =
        within(folders, ".agents/skills .claude/skills .cline/skills .clinerules/skills");
    finder.add_standard(
        Cline,
        &[vec![home().join(".agents/skills"), Cline.folder().join("skills")], of_project].concat(),
        &[],
    );
}
