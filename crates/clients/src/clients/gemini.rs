//! Gemini CLI. It reads a project's skills and sub-agents only in the folder that it starts in, and
//! gives an extension's no prefix.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toolhone_base::{EntryKind, ToolId};
use toolhone_core::json::Lenient;
use toolhone_core::manifest::front_matter::Flaw;
use toolhone_core::{pattern, text};
use toolhone_workspace::files;
use toolhone_workspace::places::{self, variable};

use super::Client::Gemini;
use crate::definition::{
    Definition, Expands, Hooks, Remedy, SERVERS, Servers, Skills, USUAL, Unwanted, file_name,
    respelt,
};
use crate::launch::Shell;
use crate::plugins::{Installation, Plugin};
use crate::servers::{Consent, Listed, Server};
use crate::settings_file::{read_or_warn, settings};
use crate::skills::{Finder, Reach, described, files_under, visible_skills};
use crate::switch::{Switch, Switchable, Switches};

pub static CLIENT: Definition = Definition {
    title: "Gemini CLI",
    home: || variable("GEMINI_CLI_HOME").unwrap_or_else(places::home).join(".gemini"),
    project_folder: ".gemini",
    instructions: &["GEMINI.md"],
    transcripts: Some(|| vec![Gemini.folder().join("tmp")]),
    is_transcript: |path| path.iter().any(|it| it == "chats") && file_name(path).contains(".json"),
    servers: Servers {
        file: |client, project| Some(client.folder_of(project).join("settings.json")),
        consent,
        complete: apply_enablement,
        inherits: |_, name, value| !is_private(name) && text::redact(value) == value,
        expands: Expands::AlsoBare,
        streamable_address: "httpUrl",
        tool_name,
        ..SERVERS
    },
    hooks: Some(Hooks {
        files: ["settings.json"; 2],
        session_events: &["SessionStart"],
        prompt_event: "BeforeAgent",
        shell_on_windows: Shell::Power,
        is_trusted: |_, _, _, _| Ok(true),
    }),
    skills: Skills {
        find,
        refuses,
        bundled: [SKILLS, AGENTS, ""],
        mark: '/',
        stays_typeable: false,
        how_to_load: |kind, name, _| match kind {
            EntryKind::Agent => format!("Call invoke_agent with agent_name \"{name}\"."),
            _ => format!("Call activate_skill with name \"{name}\"."),
        },
    },
    plugins: extensions,
    plugin_manifests: &["gemini-extension.json"],
    plugin_noun: "extension",
    remedy,
    switches,
    foreign_folders: || vec![Gemini.folder().join("extensions")],
    ..USUAL
};

const SKILLS: &str = "antigravity-support skill-creator";
const AGENTS: &str = "browser_agent cli_help codebase_investigator generalist";

fn find(finder: &mut Finder, folders: &[&Path], plugins: &[Plugin]) {
    for plugin in plugins {
        skills(finder, &plugin.root.join("skills"), Some(plugin));
        agents(finder, &plugin.root.join("agents"), Some(plugin), |_| true);
    }
    let (user, here) = (Gemini.folder(), folders.first().copied());
    let acknowledged = settings(&user.join("acknowledgments/agents.json"));
    let homes = Gemini.layers(here.as_slice());
    for home in &homes {
        skills(finder, &home.join("skills"), None);
        skills(finder, &home.with_file_name(".agents/skills"), None);
        let project = here.filter(|_| *home != user).map(Path::to_string_lossy);
        let is_allowed =
            |name: &str| project.as_ref().is_none_or(|it| acknowledged[&**it][name].is_string());
        agents(finder, &home.join("agents"), None, is_allowed);
    }
    for home in homes {
        let settings = settings(&home.join("settings.json"));
        let found = &mut finder.found;
        for name in settings["skills"]["disabled"].texts() {
            let id = ToolId::new("skill", name);
            found
                .hidden
                .extend(found.installed.keys().find(|it| it.eq_ignore_ascii_case(&id)).cloned());
        }
        let overrides = settings["agents"]["overrides"].fields();
        let off = overrides.filter(|(_, agent)| agent["enabled"] == false);
        found.hidden.extend(off.map(|(name, _)| ToolId::new("agent", name)));
    }
}

fn skills(finder: &mut Finder, root: &Path, plugin: Option<&Plugin>) {
    for (file, front) in finder.fronts(visible_skills(root, 2)) {
        let mut skill = described(Gemini, EntryKind::Skill, file, &front);
        skill.name = skill.name.replace([':', '\\', '/', '<', '>', '*', '?', '"', '|'], "-");
        finder.add(skill, plugin);
    }
}

fn agents(
    finder: &mut Finder,
    root: &Path,
    plugin: Option<&Plugin>,
    is_allowed: impl Fn(&str) -> bool,
) {
    let is_read = |file: &PathBuf| !file_name(file).starts_with('_') && !file.is_symlink();
    let found = files_under(root, 1, ".md").into_iter().filter(is_read);
    for (file, front) in finder.fronts(found.collect()) {
        let mut agent = described(Gemini, EntryKind::Agent, file, &front);
        if !is_allowed(&agent.name) {
            agent.reach = Reach::Off;
        }
        finder.add(agent, plugin);
    }
}

fn extensions(folders: &[&Path]) -> Vec<Installation> {
    let home = Gemini.folder().join("extensions");
    let switches = settings(&home.join("extension-enablement.json"));
    let here = folders.first().map_or_else(places::home, |here| here.into());
    let extension = |folder: PathBuf| {
        let name = folder.file_name()?.to_str()?.to_owned();
        let install = settings(&folder.join(".gemini-extension-install.json"));
        let root = install["source"].as_str().filter(|_| install["type"] == "link");
        // Each rule is a folder, with `!` to switch off and `*` for all within; the last one counts.
        let rules = switches[&name]["overrides"].list().iter();
        let rule = rules.filter_map(Value::as_str).rfind(|rule| {
            let path = Path::new(rule.trim_start_matches('!').trim_end_matches('*'));
            here == path || (rule.ends_with('*') && here.starts_with(path))
        });
        let is_enabled = rule.is_none_or(|rule| !rule.starts_with('!'));
        Some((name, root.map_or(folder, PathBuf::from), is_enabled))
    };
    let folders = files::entries(&home).unwrap_or_default();
    folders.into_iter().filter(|folder| folder.is_dir()).filter_map(extension).collect()
}

/// The rule for the longest path that covers the folder counts.
fn trust_in(here: &Path) -> Consent {
    let rules = settings(&Gemini.folder().join("trustedFolders.json"));
    let covering = rules.fields().filter(|(folder, level)| {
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

fn refuses(kind: EntryKind) -> &'static [Flaw] {
    use toolhone_core::manifest::front_matter::Flaw::*;
    match kind {
        EntryKind::Skill => &[Absent, NoName, NoDescription],
        _ => &[Absent, NoName, NoDescription, Loose, Broken, RepeatedKey, OddName, ForeignField],
    }
}

fn is_private(variable: &str) -> bool {
    pattern!(r"(?i-u)token|secret|passw|key|auth|cred|private|cert|_url$|_uri$|connection_string|client_id").is_match(variable)
}

fn tool_name(server: &str, tool: &str) -> Option<String> {
    let name =
        respelt(&format!("mcp_{}_{tool}", server.strip_prefix("mcp_").unwrap_or(server)), "-.:");
    Some(if name.len() > 63 {
        format!("{}...{}", &name[..30], &name[name.len() - 30..])
    } else {
        name
    })
}

fn consent(server: &Server, users: &Value, folders: &[&Path]) -> Consent {
    match trust_in(folders.first().unwrap_or(&Path::new(""))) {
        _ if users["security"]["folderTrust"]["enabled"] == false => Consent::Given,
        // In a folder that it does not trust, it starts not even the user's servers.
        Consent::Pending if server.project.is_none() => Consent::Given,
        trust => trust,
    }
}

fn apply_enablement(listed: &mut Listed<'_>) {
    let enablement = read_or_warn(&Gemini.folder().join("mcp-server-enablement.json"));
    for server in &mut listed.servers {
        server.is_enabled &= enablement[server.name.trim().to_lowercase()]["enabled"] != false;
    }
}

fn remedy(unwanted: Unwanted<'_>) -> Option<Remedy> {
    Some(match unwanted {
        Unwanted::Plugins => Remedy::Run("gemini extensions disable"),
        Unwanted::Servers(names) => Remedy::adding([("mcp", json!({"excluded": names}), names)]),
        Unwanted::Skills { skills, agents } => {
            let off =
                Value::from_iter(agents.iter().map(|&name| (name, json!({"enabled": false}))));
            Remedy::adding([
                ("skills", json!({"disabled": skills}), skills),
                ("agents", json!({"overrides": off}), agents),
            ])
        }
    })
}

fn switches(kind: Switchable, name: &str, _: &[&Path]) -> Switches {
    let (file, switch) = match kind {
        Switchable::Skill => ("settings.json", Switch::add(&["skills", "disabled"], name)),
        Switchable::Agent => {
            ("settings.json", Switch::set(&["agents", "overrides", name, "enabled"], false))
        }
        Switchable::Server => ("settings.json", Switch::add(&["mcp", "excluded"], name)),
        Switchable::Plugin => {
            ("extensions/extension-enablement.json", Switch::add(&[name, "overrides"], "!/*"))
        }
    };
    vec![(Gemini.folder().join(file), switch)]
}
