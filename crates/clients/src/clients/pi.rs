//! Pi. Its model uses a skill by reading the file.

use std::path::Path;

use toolhone_base::ToolId;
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
        let usual =
            variable("PI_CODING_AGENT_SESSION_DIR").unwrap_or_else(|| Pi.folder().join("sessions"));
        [usual].into_iter().chain(Pi.folder_set_by(&["sessionDir"])).collect()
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

fn remedy(unwanted: Unwanted<'_>) -> Option<Remedy> {
    match unwanted {
        Unwanted::Servers(_) => Some(Remedy::Set { setting: "\"enabled\": false" }),
        Unwanted::Skills { agents: [], .. } => {
            Some(Remedy::Set { setting: "disable-model-invocation: true" })
        }
        _ => None,
    }
}

fn switches(kind: Switchable, name: &str, _: &[&Path]) -> Switches {
    match kind {
        Switchable::Skill => Vec::from_iter(
            exclusion(name)
                .map(|rule| (Pi.folder().join("settings.json"), Switch::add(&["skills"], rule))),
        ),
        Switchable::Server => Switch::in_entry(Pi, name, "enabled", false),
        _ => Vec::new(),
    }
}

/// For one of the user's own skills. The path is from the folder that has the skills' folder.
fn exclusion(name: &str) -> Option<String> {
    let skill = Finder::default().find(Pi, None).installed.remove(&ToolId::new("skill", name))?;
    let roots = [Pi.folder(), home().join(".agents")];
    let path = roots.iter().find_map(|root| skill.file.strip_prefix(root).ok())?;
    Some(format!("-{}", path.to_string_lossy().replace('\\', "/")))
}
