//! Pi. Its model uses a skill by reading the file.

use std::path::Path;

use serde_json::json;
use toolhone_core::json::Lenient;
use toolhone_workspace::places::{home, variable};

use super::Client::Pi;
use crate::definition::{
    Definition, Remedy, SERVERS, SKILLS, Servers, Skills, USUAL, Unwanted, file_name,
};
use crate::plugins::Plugin;
use crate::settings_file::settings;
use crate::skills::{Finder, within};
use crate::switch::{Switch, Switchable, Switches};

pub static CLIENT: Definition = Definition {
    title: "Pi",
    home: || variable("PI_CODING_AGENT_DIR").unwrap_or_else(|| home().join(".pi/agent")),
    project_folder: ".pi",
    transcripts: Some(|| {
        vec![
            variable("PI_CODING_AGENT_SESSION_DIR").unwrap_or_else(|| Pi.folder().join("sessions")),
        ]
    }),
    is_transcript: |path| file_name(path).contains(".jsonl"),
    servers: Servers { takes_proxy: false, ..SERVERS },
    skills: Skills { find, ..SKILLS },
    remedy,
    switches,
    ..USUAL
};

fn find(finder: &mut Finder, folders: &[&Path], _: &[Plugin]) {
    let skills = [
        vec![home().join(".agents/skills"), Pi.folder().join("skills")],
        within(folders, ".agents/skills .pi/skills"),
    ];
    finder.add_standard(Pi, &skills.concat(), &[]);
    let (settings, found) = (settings(&Pi.folder().join("settings.json")), &mut finder.found);
    for path in settings["skills"].texts().filter_map(|rule| rule.strip_prefix('-')) {
        let off = found.installed.iter().filter(|(_, skill)| skill.file.ends_with(path));
        found.hidden.extend(off.map(|(id, _)| id.clone()));
    }
}

/// The path is from the folder that has the skills' folder.
fn exclusion(skill: &str) -> String {
    format!("-skills/{skill}/SKILL.md")
}

fn remedy(unwanted: Unwanted<'_>) -> Option<Remedy> {
    match unwanted {
        Unwanted::Servers(_) => Some(Remedy::Set { setting: "\"enabled\": false" }),
        Unwanted::Skills { skills, agents: [] } => Some(Remedy::adding([(
            "skills",
            json!(Vec::from_iter(skills.iter().map(|it| exclusion(it)))),
            skills,
        )])),
        _ => None,
    }
}

fn switches(kind: Switchable, name: &str, _: &[&Path]) -> Switches {
    let is_the_users = [Pi.folder(), home().join(".agents")]
        .iter()
        .any(|it| it.join(&exclusion(name)[1..]).is_file());
    match kind {
        Switchable::Skill if is_the_users => {
            vec![(Pi.folder().join("settings.json"), Switch::add(&["skills"], exclusion(name)))]
        }
        Switchable::Server => Switch::in_entry(Pi, name, "enabled", false),
        _ => Vec::new(),
    }
}
