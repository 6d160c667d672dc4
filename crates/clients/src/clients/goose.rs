//! Goose, which calls its servers extensions and keeps them in YAML.

use std::path::{Path, PathBuf};

use toolhone_core::json::Lenient;
use toolhone_core::text::listed;
use toolhone_workspace::places::{application_data, home, variable};

use super::Client::Goose;
use crate::definition::{Definition, Remedy, SERVERS, SKILLS, Servers, Skills, USUAL, Unwanted};
use crate::plugins::Plugin;
use crate::servers::Listed;
use crate::skills::{Finder, within};

pub static CLIENT: Definition = Definition {
    title: "Goose",
    home: || folder("config", "XDG_CONFIG_HOME", ".config"),
    project_folder: ".goose",
    instructions: &[".goosehints", "AGENTS.md"],
    settings: "config.yaml",
    transcripts: Some(|| {
        vec![folder("data", "XDG_DATA_HOME", ".local/share").join("sessions/sessions.db")]
    }),
    servers: Servers {
        file: |client, project| project.is_none().then(|| client.folder().join(client.settings)),
        places: |file| vec![(file, &["extensions"])],
        complete: in_the_usual_shape,
        tool_name: |server, tool| Some(format!("{server}__{tool}")),
        takes_proxy: false,
        ..SERVERS
    },
    skills: Skills { find, bundled: ["goose-doc-guide web-search", "", ""], ..SKILLS },
    remedy: |unwanted| {
        matches!(unwanted, Unwanted::Servers(_))
            .then_some(Remedy::Set { setting: "enabled: false" })
    },
    ..USUAL
};

fn folder(kind: &str, moved_by: &str, usual: &str) -> PathBuf {
    match variable("GOOSE_PATH_ROOT") {
        Some(root) => root.join(kind),
        None if cfg!(windows) => application_data().join("Block/goose").join(kind),
        None => variable(moved_by).unwrap_or_else(|| home().join(usual)).join("goose"),
    }
}

fn in_the_usual_shape(Listed { servers, .. }: &mut Listed<'_>) {
    servers.retain(|server| listed("stdio sse streamable_http", server.entry["type"].text()));
    for entry in servers.iter_mut().map(|server| &mut server.entry) {
        for (its, usual) in [("cmd", "command"), ("envs", "env"), ("uri", "url")] {
            entry[usual] = entry[its].take();
        }
    }
}

fn find(finder: &mut Finder, folders: &[&Path], _: &[Plugin]) {
    let users = within(&[&home()], ".claude/skills .config/agents/skills .agents/skills");
    let of_project = within(folders, ".claude/skills .goose/skills .agents/skills");
    finder.add_standard(
        Goose,
        &[users, vec![Goose.folder().join("skills")], of_project].concat(),
        &[],
    );
}
