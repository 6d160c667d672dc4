//! OpenCode. It also reads Claude Code's skills.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};
use toolhone_base::ToolId;
use toolhone_core::json::Lenient;
use toolhone_core::pattern;
use toolhone_workspace::files;
use toolhone_workspace::places::{home, variable};

use super::Client::{self, OpenCode};
use crate::definition::{
    Definition, Place, Remedy, SERVERS, SKILLS, Servers, Skills, USUAL, Unwanted, file_name,
    respelt,
};
use crate::plugins::Plugin;
use crate::servers::Listed;
use crate::settings_file::settings;
use crate::skills::{Finder, within};
use crate::switch::{Switch, Switchable, Switches};

pub static CLIENT: Definition = Definition {
    title: "OpenCode",
    home: || variable("XDG_CONFIG_HOME").unwrap_or_else(|| home().join(".config")).join("opencode"),
    project_folder: ".opencode",
    users_instructions,
    settings: "opencode.json",
    transcripts: Some(databases),
    servers: Servers {
        file: |client, project| {
            Some(project.map_or_else(|| client.folder(), Path::to_owned).join("opencode.json"))
        },
        places,
        complete: in_the_usual_shape,
        tool_name: |server, tool| Some(respelt(&format!("{server}_{tool}"), "-")),
        takes_proxy: false,
        ..SERVERS
    },
    skills: Skills {
        find,
        bundled: ["customize-opencode", "build compaction explore general plan summary title", ""],
        ..SKILLS
    },
    remedy,
    switches,
    ..USUAL
};

/// Each of its channels of releases has one.
fn databases() -> Vec<PathBuf> {
    let data =
        variable("XDG_DATA_HOME").unwrap_or_else(|| home().join(".local/share")).join("opencode");
    let of_channels = files::entries(&data).unwrap_or_default().into_iter();
    let of_channels =
        of_channels.filter(|file| pattern!(r"^opencode-.*\.db$").is_match(&file_name(file)));
    [data.join(variable("OPENCODE_DB").unwrap_or("opencode.db".into()))]
        .into_iter()
        .chain(of_channels)
        .unique()
        .collect()
}

/// Without a file of its own it reads Claude Code's, which a new one would put out of force.
fn users_instructions(client: Client) -> PathBuf {
    let (own, borrowed) = (client.folder().join("AGENTS.md"), home().join(".claude/CLAUDE.md"));
    if !own.exists() && borrowed.exists() { borrowed } else { own }
}

/// The files of settings beside one, the weakest first.
fn beside(file: PathBuf) -> Vec<PathBuf> {
    let is_the_users = file.parent() == Some(&OpenCode.folder());
    let older = is_the_users.then(|| file.with_file_name("config.json"));
    let others = match is_the_users {
        true => [
            variable("OPENCODE_CONFIG"),
            variable("OPENCODE_CONFIG_DIR").map(|it| it.join("opencode.json")),
        ],
        false => [".opencode/opencode.json", ".opencode/opencode.jsonc"]
            .map(|name| Some(file.with_file_name(name))),
    };
    older
        .into_iter()
        .chain([file.clone(), file.with_extension("jsonc")])
        .chain(others.into_iter().flatten())
        .collect()
}

fn places(file: PathBuf) -> Vec<Place> {
    beside(file).into_iter().map(|file| (file, &["mcp"][..])).collect()
}

/// Its `command` is a list with the arguments, and it writes a variable as `{env:NAME}`.
fn in_the_usual_shape(listed: &mut Listed<'_>) {
    for entry in listed.servers.iter_mut().map(|server| &mut server.entry) {
        *entry =
            serde_json::from_str(&entry.to_string().replace("{env:", "${env:")).unwrap_or_default();
        if let [program, arguments @ ..] = &entry["command"].list().to_vec()[..] {
            (entry["command"], entry["args"]) = (program.clone(), json!(arguments));
            entry["env"] = entry["environment"].take();
        }
    }
}

fn find(finder: &mut Finder, folders: &[&Path], _: &[Plugin]) {
    let own = [OpenCode.layers(folders), Vec::from_iter(variable("OPENCODE_CONFIG_DIR"))].concat();
    let own = own.iter().rev().map(PathBuf::as_path).collect_vec();
    let borrowed = within(&[folders, &[&home()]].concat(), ".claude/skills .agents/skills");
    finder.add_standard(
        OpenCode,
        &[borrowed, within(&own, "skill skills")].concat(),
        &within(&own, "agent agents"),
    );
    let projects = [None].into_iter().chain(folders.iter().copied().map(Some));
    for file in projects.filter_map(|project| OpenCode.servers_file(project)).flat_map(beside) {
        let settings = settings(&file);
        let denied = settings["permission"]["skill"].fields().filter(|(_, rule)| *rule == "deny");
        let disabled = settings["agent"].fields().filter(|(_, agent)| agent["disable"] == true);
        finder.found.hidden.extend(denied.map(|(name, _)| ToolId::new("skill", name)));
        finder.found.hidden.extend(disabled.map(|(name, _)| ToolId::new("agent", name)));
    }
}

fn remedy(unwanted: Unwanted<'_>) -> Option<Remedy> {
    let each = |names: &[&str], value: Value| {
        Value::from_iter(names.iter().map(|&name| (name, value.clone())))
    };
    match unwanted {
        Unwanted::Plugins => None,
        Unwanted::Servers(_) => Some(Remedy::Set { setting: "\"enabled\": false" }),
        Unwanted::Skills { skills, agents } => Some(Remedy::adding([
            ("permission", json!({"skill": each(skills, json!("deny"))}), skills),
            ("agent", each(agents, json!({"disable": true})), agents),
        ])),
    }
}

fn switches(kind: Switchable, name: &str, _: &[&Path]) -> Switches {
    let usual = OpenCode.folder().join("opencode.json");
    let file = Some(usual.with_extension("jsonc")).filter(|file| file.exists()).unwrap_or(usual);
    match kind {
        Switchable::Skill => vec![(file, Switch::set(&["permission", "skill", name], "deny"))],
        Switchable::Agent => vec![(file, Switch::set(&["agent", name, "disable"], true))],
        Switchable::Server => Switch::in_entry(OpenCode, name, "enabled", false),
        Switchable::Plugin => Vec::new(),
    }
}
