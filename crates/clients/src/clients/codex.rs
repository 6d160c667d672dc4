//! Codex. It calls sub-agents roles.

use std::env;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};
use toolhone_base::{EntryKind, Result};
use toolhone_core::catalog::loose;
use toolhone_core::json::Lenient;
use toolhone_core::manifest::front_matter::Flaw;
use toolhone_core::text;
use toolhone_workspace::files;
use toolhone_workspace::places::{self, home, variable};

use super::Client::Codex;
use crate::definition::{
    Definition, Expands, Hooks, Remedy, SERVERS, Servers, Skills, USUAL, Unwanted, file_name,
    mcp_name,
};
use crate::install::SWITCH;
use crate::launch::Shell;
use crate::plugins::{Installation, Plugin};
use crate::servers::{Consent, Server, project_record};
use crate::settings_file::{read_settings, settings};
use crate::skills::{
    Finder, Installed, Reach, described, files_under, has_explicit_policy, visible_skills,
};
use crate::switch::{Switch, Switchable, Switches};

pub static CLIENT: Definition = Definition {
    title: "Codex",
    home: || variable("CODEX_HOME").unwrap_or_else(|| home().join(".codex")),
    project_folder: ".codex",
    transcripts: Some(|| {
        ["sessions", "archived_sessions"]
            .map(|name| super::Client::Codex.folder().join(name))
            .into()
    }),
    is_transcript: |path| file_name(path).contains(".json"),
    servers: Servers {
        file: |client, project| Some(client.folder_of(project).join("config.toml")),
        places: |file| vec![(file, &["mcp_servers"])],
        consent,
        has_layers: true,
        inherits: |entry, name, _| {
            entry["env_vars"].list().iter().any(|it| it["name"].or(it) == name)
        },
        expands: Expands::None,
        tool_name: |server, tool| mcp_name(server, tool, ""),
        how_to_load: |_| {
            Some("If it is not listed, find it in ALL_TOOLS or with tool_search.".into())
        },
        variables_to_pass: || {
            [SWITCH].into_iter().chain(env::var_os("CODEX_HOME").map(|_| "CODEX_HOME")).collect()
        },
        ..SERVERS
    },
    hooks: Some(Hooks {
        files: ["hooks.json"; 2],
        session_events: &["SessionStart", "SubagentStart"],
        prompt_event: "UserPromptSubmit",
        shell_on_windows: Shell::Power,
        is_trusted,
    }),
    skills: Skills {
        find,
        refuses,
        bundled: [SKILLS, AGENTS, "codex_apps"],
        mark: '$',
        stays_typeable: false,
        how_to_load: |kind, name, file| match (kind, file) {
            (EntryKind::Agent, _) => format!("Call spawn_agent with agent_type \"{name}\"."),
            (_, Some(file)) => format!("Read {} and follow it.", file.display()),
            (_, None) => "Read its SKILL.md and follow it.".into(),
        },
    },
    plugins,
    plugin_manifests: &[".codex-plugin/plugin.json", ".claude-plugin/plugin.json"],
    remedy,
    switches,
    foreign_folders: || {
        vec![
            Codex.folder().join("plugins"),
            Codex.folder().join("skills/.system"),
            "/etc/codex".into(),
        ]
    },
    settings: "config.toml",
    ..USUAL
};

const SKILLS: &str = "create-statusline imagegen match-settings-to-the-task openai-docs \
    plugin-creator review-agent skill-creator skill-installer";
const AGENTS: &str = "default explorer worker";
/// Codex looks six folders deep.
const DEEPEST: usize = 7;

fn find(finder: &mut Finder, folders: &[&Path], plugins: &[Plugin]) {
    let homes = || Codex.layers(folders).into_iter();
    let files = homes().map(|home| home.join("config.toml"));
    let configs = files.map(|file| (settings(&file), file)).collect_vec();
    let switches = configs.iter().flat_map(|(config, _)| config["skills"]["config"].list());
    let off: Vec<&Value> = switches.filter(|entry| entry["enabled"] == false).collect();
    for plugin in plugins {
        let migrated = plugin.root.join(".codex-plugin/migrated-command-skills");
        for root in plugin.declared_or_usual("skills").into_iter().chain([migrated]) {
            skills(finder, &root, Some(plugin), &off);
        }
    }
    let shared = [home()].into_iter().chain(folders.iter().rev().map(PathBuf::from));
    let roots = [Codex.folder().join("skills/.system"), "/etc/codex/skills".into()]
        .into_iter()
        .chain(homes().map(|home| home.join("skills")))
        .chain(shared.map(|folder| folder.join(".agents/skills")));
    roots.for_each(|root| skills(finder, &root, None, &off));

    for file in homes().flat_map(|home| files_under(&home.join("agents"), DEEPEST, ".toml")) {
        let role = settings(&file);
        if let Some(name) =
            role["name"].as_str().filter(|_| role["developer_instructions"].is_string())
        {
            add_role(finder, name, &role, file);
        }
    }
    for (config, file) in &configs {
        for (name, role) in config["agents"].fields() {
            add_role(finder, name, role, file.clone());
        }
    }
}

fn skills(finder: &mut Finder, root: &Path, plugin: Option<&Plugin>, off: &[&Value]) {
    for (file, front) in finder.fronts(visible_skills(root, DEEPEST)) {
        let mut skill = described(Codex, EntryKind::Skill, file, &front);
        if let Some(plugin) = plugin {
            skill.name = format!("{}:{}", plugin.name, skill.name);
        }
        let is_its_file = |path: &str| {
            places::resolve(root, Path::new(path)).canonicalize().ok()
                == skill.file.canonicalize().ok()
        };
        let is_its = |entry: &&Value| {
            entry["name"] == *skill.name || entry["path"].as_str().is_some_and(is_its_file)
        };
        if off.iter().any(is_its) {
            skill.reach = Reach::Off;
        } else if has_explicit_policy(&skill.file) {
            skill.reach = skill.reach.min(Reach::ExplicitOnly);
        }
        finder.add(skill, plugin);
    }
}

fn add_role(finder: &mut Finder, name: &str, role: &Value, file: PathBuf) {
    let Some(description) = role["description"].as_str() else { return };
    let (kind, name, description) = (EntryKind::Agent, name.into(), description.into());
    finder.add(Installed { kind, name, description, file, ..Installed::default() }, None);
}

fn plugins(_: &[&Path]) -> Vec<Installation> {
    let home = Codex.folder();
    let config = settings(&home.join("config.toml"));
    let plugin = |(id, entry): (&String, &Value)| {
        let (name, marketplace) = id.split_once('@')?;
        let versions = files::entries(&home.join("plugins/cache").join(marketplace).join(name));
        let changed = |path: &PathBuf| path.metadata().and_then(|it| it.modified()).ok();
        let newest = versions.ok()?.into_iter().max_by_key(changed)?;
        Some((id.clone(), newest, entry["enabled"] != false))
    };
    config["plugins"].fields().filter_map(plugin).collect()
}

/// Codex keeps a hash of each hook that its user has approved, and skips one that no longer has it.
fn is_trusted(file: &Path, event: &str, position: &str, handler: &Value) -> Result<bool> {
    let event = text::words(event).join("_");
    let config = read_settings(&Codex.folder().join("config.toml"))?;
    let state =
        |file: &Path| &config["hooks"]["state"][format!("{}:{event}:{position}", file.display())];
    let state = state(file).or(state(&file.canonicalize().unwrap_or_default()));
    let timeout = handler.get("timeout").unwrap_or(&json!(600)).clone();
    let identity = json!({"event_name": event, "hooks": [{"async": false, "command": handler["command"], "timeout": timeout, "type": "command"}]});
    let hash = text::sha256(identity.to_string().as_bytes());
    // A hook with more fields hashes otherwise; of that, only the entry's presence can be checked.
    let is_plain = handler.as_object().is_some_and(|fields| fields.len() == 2);
    let trusted = state["trusted_hash"].as_str().filter(|_| state["enabled"] != false);
    Ok(trusted.is_some_and(|trusted| !is_plain || trusted == format!("sha256:{hash}")))
}

fn refuses(kind: EntryKind) -> &'static [Flaw] {
    use toolhone_core::manifest::front_matter::Flaw::*;
    let flaws = &[Absent, ByteOrderMark, NoDescription, Broken, RepeatedKey, LongName];
    if kind == EntryKind::Skill { flaws } else { &[] }
}

fn consent(server: &Server, users: &Value, folders: &[&Path]) -> Consent {
    let level = folders.iter().find_map(|it| project_record(users, it)?["trust_level"].as_str());
    if server.project.is_none() || level == Some("trusted") {
        Consent::Given
    } else {
        Consent::Refused
    }
}

/// It has no switch for one sub-agent.
fn remedy(unwanted: Unwanted<'_>) -> Option<Remedy> {
    let entry = |name: &&str| format!("[[skills.config]]\nname = {}\nenabled = false", json!(name));
    match unwanted {
        Unwanted::Plugins => Some(Remedy::Disable("plugins")),
        Unwanted::Servers(_) => Some(Remedy::Disable("mcp_servers")),
        Unwanted::Skills { skills, agents: [] } => {
            Some(Remedy::Add(skills.iter().map(entry).join("\n")))
        }
        Unwanted::Skills { .. } => None,
    }
}

/// Only what the user's own file has: an entry with nothing but `enabled` would stop Codex from starting.
fn switches(kind: Switchable, name: &str, _: &[&Path]) -> Switches {
    let file = Codex.folder().join("config.toml");
    let config = settings(&file);
    let off = |table: &str| {
        let ids = config[table]
            .fields()
            .map(|(id, _)| id)
            .filter(|id| id.split('@').next().map(loose) == Some(loose(name)));
        ids.map(|id| Switch::set(&[table, id, "enabled"], false)).collect()
    };
    let switches: Vec<Switch> = match kind {
        Switchable::Skill => {
            vec![Switch::add(&["skills", "config"], json!({"name": name, "enabled": false}))]
        }
        Switchable::Agent => Vec::new(),
        Switchable::Server => off("mcp_servers"),
        Switchable::Plugin => off("plugins"),
    };
    switches.into_iter().map(|switch| (file.clone(), switch)).collect()
}
