//! GitHub Copilot CLI.

use std::path::Path;

use serde_json::json;
use toolhone_base::ToolId;
use toolhone_core::json::Lenient;
use toolhone_workspace::places::{home, variable};

use super::Client::Copilot;
use crate::definition::{
    Definition, Remedy, SERVERS, SKILLS, Servers, Skills, USUAL, Unwanted, respelt,
};
use crate::plugins::Plugin;
use crate::settings_file::settings;
use crate::skills::{Finder, within};
use crate::switch::{Switch, Switchable, Switches};

pub static CLIENT: Definition = Definition {
    title: "Copilot CLI",
    home: || variable("COPILOT_HOME").unwrap_or_else(|| home().join(".copilot")),
    project_folder: ".github",
    instructions: &["AGENTS.md", ".github/copilot-instructions.md"],
    users_instructions: |client| client.folder().join("copilot-instructions.md"),
    transcripts: Some(|| vec![Copilot.folder().join("session-state")]),
    is_transcript: |path| path.ends_with("events.jsonl"),
    servers: Servers {
        // A project's file is also Claude Code's, so it is no sign of this client.
        file: |client, project| match project {
            None => Some(client.folder().join("mcp-config.json")),
            Some(project) => client.folder().is_dir().then(|| project.join(".mcp.json")),
        },
        places: |file| {
            vec![
                (file.with_file_name(".github/mcp.json"), &["mcpServers"]),
                (file, &["mcpServers"]),
            ]
        },
        complete: |listed| listed.switches.push(settings(&Copilot.folder().join("settings.json"))),
        tool_name: |server, tool| Some(respelt(&format!("{server}-{tool}"), "-")),
        takes_proxy: false,
        ..SERVERS
    },
    skills: Skills {
        find,
        bundled: [
            "customize-cloud-agent github-pr-media",
            "code-review explore general-purpose research security-review task",
            "github-mcp-server githubiq",
        ],
        ..SKILLS
    },
    remedy,
    switches,
    ..USUAL
};

fn find(finder: &mut Finder, folders: &[&Path], _: &[Plugin]) {
    let user = Copilot.folder();
    let skills = [
        vec![home().join(".agents/skills"), user.join("skills")],
        within(folders, ".claude/skills .agents/skills .github/skills"),
    ];
    let agents = [within(folders, ".claude/agents .github/agents"), vec![user.join("agents")]];
    finder.add_standard(Copilot, &skills.concat(), &agents.concat());
    let settings = settings(&user.join("settings.json"));
    finder
        .found
        .hidden
        .extend(settings["disabledSkills"].texts().map(|name| ToolId::new("skill", name)));
}

fn remedy(unwanted: Unwanted<'_>) -> Option<Remedy> {
    match unwanted {
        Unwanted::Servers(names) => {
            Some(Remedy::adding([("disabledMcpServers", json!(names), names)]))
        }
        Unwanted::Skills { skills, agents: [] } => {
            Some(Remedy::adding([("disabledSkills", json!(skills), skills)]))
        }
        _ => None,
    }
}

fn switches(kind: Switchable, name: &str, _: &[&Path]) -> Switches {
    let list = match kind {
        Switchable::Skill => "disabledSkills",
        Switchable::Server => "disabledMcpServers",
        _ => return Vec::new(),
    };
    vec![(Copilot.folder().join("settings.json"), Switch::add(&[list], name))]
}
