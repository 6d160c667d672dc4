//! Claude Code. It lists commands as skills.

use std::path::{Path, PathBuf};
use std::slice;

use itertools::Itertools;
use serde_json::{Value, json};
use toolhone_base::{EntryKind, ToolId};
use toolhone_core::catalog::loose;
use toolhone_core::json::Lenient;
use toolhone_core::manifest::front_matter::{Flaw, FrontMatter};
use toolhone_workspace::places::{home, variable};

use super::Client::ClaudeCode;
use crate::definition::{
    Definition, Hooks, Remedy, SERVERS, Servers, Skills, USUAL, Unwanted, file_name,
    project_folders, respelt,
};
use crate::launch::Shell;
use crate::plugins::{Installation, Plugin};
use crate::servers::{Consent, Listed, Server, project_record};
use crate::settings_file::{read_or_warn, settings};
use crate::skills::{
    EVERY, Finder, Installed, Reach, described, files_under, name_by_place, nested_name,
};
use crate::switch::{Switch, Switchable, Switches};

pub static CLIENT: Definition = Definition {
    title: "Claude Code",
    home: || variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home().join(".claude")),
    project_folder: ".claude",
    instructions: &["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"],
    transcripts: Some(|| vec![super::Client::ClaudeCode.folder().join("projects")]),
    is_transcript: |path| {
        file_name(path).contains(".jsonl")
            && !path.ends_with("journal.jsonl")
            && !path.iter().any(|folder| folder == "tool-results")
    },
    servers: Servers {
        file: |_, project| {
            Some(match project {
                Some(project) => project.join(".mcp.json"),
                None => variable("CLAUDE_CONFIG_DIR").unwrap_or_else(home).join(".claude.json"),
            })
        },
        consent,
        complete: add_local_servers,
        how_to_load: |name| {
            Some(format!("If it is deferred, load it with ToolSearch: \"select:{name}\"."))
        },
        name_in_plugin: |plugin, server| format!("plugin_{plugin}_{server}"),
        ..SERVERS
    },
    hooks: Some(Hooks {
        // The command holds this machine's paths, so it stays out of a project's shared file.
        files: ["settings.json", "settings.local.json"],
        session_events: &["SessionStart", "SubagentStart"],
        prompt_event: "UserPromptSubmit",
        shell_on_windows: Shell::Posix,
        is_trusted: |_, _, _, _| Ok(true),
    }),
    skills: Skills {
        find,
        refuses: |kind| match kind {
            EntryKind::Agent => &[Flaw::Absent, Flaw::NoName, Flaw::NoDescription, Flaw::Broken],
            _ => &[],
        },
        bundled: [SKILLS, AGENTS, "ide claude-in-chrome"],
        mark: '/',
        stays_typeable: true,
        how_to_load: |kind, name, _| match kind {
            EntryKind::Agent => format!("Call the Agent tool with subagent_type \"{name}\"."),
            _ => format!("Call the Skill tool with skill \"{name}\"."),
        },
    },
    plugins,
    plugin_manifests: &[".claude-plugin/plugin.json"],
    rule_files: |_, folders| settings_files(folders),
    remedy,
    switches,
    foreign_folders: || vec![ClaudeCode.folder().join("plugins"), managed_folder()],
    ..USUAL
};

const SKILLS: &str = "batch claude-api claude-developer-platform code-review dataviz debug \
    deep-research doctor fewer-permission-prompts init insights keybindings-help \
    less-permission-prompts loop plugin-authoring pr-comments review run run-skill-generator \
    schedule security-review simplify statusline team-onboarding update-config verify \
    workflow-authoring";
const AGENTS: &str = "Bash Explore Plan claude claude-code-guide general-purpose statusline-setup";
const DEEPEST: usize = 6;

fn managed_folder() -> PathBuf {
    let root = match std::env::consts::OS {
        "macos" => "/Library/Application Support/ClaudeCode",
        "windows" => r"C:\Program Files\ClaudeCode",
        _ => "/etc/claude-code",
    };
    Path::new(root).join(".claude")
}

fn find(finder: &mut Finder, folders: &[&Path], plugins: &[Plugin]) {
    for plugin in plugins {
        let its = Some(plugin);
        plugin.declared_or_usual("commands").iter().for_each(|root| commands(finder, root, its));
        let roots = [plugin.root.join("skills")].into_iter().chain(plugin.declared("skills"));
        roots.for_each(|root| skills(finder, &root, its));
        plugin.declared_or_usual("agents").iter().for_each(|root| agents(finder, root, its));
    }
    // The user's skill stands over a project's, but a project's sub-agent over the user's.
    let of_projects = || folders.iter().rev().map(|folder| ClaudeCode.folder_of(Some(folder)));
    let homes = || of_projects().chain([ClaudeCode.folder(), managed_folder()]);
    homes().for_each(|home| commands(finder, &home.join("commands"), None));
    homes().for_each(|home| skills(finder, &home.join("skills"), None));
    for home in [ClaudeCode.folder()].into_iter().chain(of_projects()).chain([managed_folder()]) {
        agents(finder, &home.join("agents"), None);
    }
    settings_files(folders).into_iter().for_each(|path| hide(finder, &settings(&path)));
}

fn skills(finder: &mut Finder, root: &Path, plugin: Option<&Plugin>) {
    for (file, front) in finder.fronts(files_under(root, 2, "SKILL.md")) {
        finder.add(skill(name_by_place(&file), file, &front, plugin), plugin);
    }
}

fn commands(finder: &mut Finder, root: &Path, plugin: Option<&Plugin>) {
    for (file, front) in finder.fronts(files_under(root, DEEPEST, ".md")) {
        finder.add(skill(nested_name(root, &file), file, &front, plugin), plugin);
    }
}

fn prefixed(name: String, plugin: Option<&Plugin>) -> String {
    plugin.map(|plugin| format!("{}:{name}", plugin.name)).unwrap_or(name)
}

/// Its name comes from its place, and not from its front matter.
fn skill(name: String, file: PathBuf, front: &FrontMatter, plugin: Option<&Plugin>) -> Installed {
    let does =
        Some(front.field("description")).filter(|it| !it.is_empty()).unwrap_or(&front.opening);
    let description = match front.field("when_to_use") {
        "" => does.to_owned(),
        when => format!("{does} - {when}"),
    };
    Installed {
        name: prefixed(name, plugin),
        description,
        reach: if front.is_explicit_only() { Reach::ExplicitOnly } else { Reach::Offered },
        is_typeable: front.field("user-invocable") != "false",
        ..described(ClaudeCode, EntryKind::Skill, file, front)
    }
}

fn agents(finder: &mut Finder, root: &Path, plugin: Option<&Plugin>) {
    for (file, front) in finder.fronts(files_under(root, DEEPEST, ".md")) {
        let place = nested_name(root, &file);
        let mut agent = described(ClaudeCode, EntryKind::Agent, file, &front);
        // A plugin's is loaded whatever its front matter, under its folder's name too.
        if plugin.is_some() {
            let folders = &place[..place.rfind(':').map_or(0, |end| end + 1)];
            agent.name = prefixed(format!("{folders}{}", agent.name), plugin);
            agent.reach = Reach::Offered;
        }
        finder.add(agent, plugin);
    }
}

/// Applies one settings file, over those before it.
fn hide(finder: &mut Finder, settings: &Value) {
    let hidden = &mut finder.found.hidden;
    for (name, state) in settings["skillOverrides"].fields() {
        let id = ToolId::new("skill", name);
        let is_plugins = finder.found.installed.get(&id).is_some_and(|it| it.plugin.is_some());
        match state.as_str() {
            Some("off" | "user-invocable-only") if !is_plugins => hidden.insert(id),
            _ => hidden.remove(&id),
        };
    }
    for rule in settings["permissions"]["deny"].texts() {
        hidden.extend(match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
            Some(("Skill", name)) => {
                Some(ToolId::new("skill", name.trim_end_matches([' ', ':', '*'])))
            }
            Some(("Agent" | "Task", name)) => Some(ToolId::new("agent", name)),
            Some(_) => None,
            None => match (rule, rule.trim_end_matches("__*").strip_prefix("mcp__")) {
                ("Skill", _) => Some(ToolId::new("skill", EVERY)),
                ("Agent" | "Task", _) => Some(ToolId::new("agent", EVERY)),
                (_, name) => name.map(|name| {
                    name.split_once("__").map_or(ToolId::new("server", name), |(server, tool)| {
                        ToolId::new(server, tool)
                    })
                }),
            },
        });
    }
    for (id, is_on) in settings["enabledPlugins"].fields() {
        let id = format!("plugin/{}", id.split('@').next().unwrap_or(id));
        if *is_on == false {
            hidden.insert(ToolId(id))
        } else {
            hidden.remove(&*id)
        };
    }
}

fn plugins(folders: &[&Path]) -> Vec<Installation> {
    let registry = settings(&ClaudeCode.folder().join("plugins/installed_plugins.json"));
    let Some(installed) = registry["plugins"].as_object() else { return Vec::new() };
    let layers: Vec<Value> =
        settings_files(folders).into_iter().map(|path| settings(&path)).collect();
    let plugin = |(id, installs): (&String, &Value)| {
        // The first version of the registry has one install for each plugin.
        let installs = installs.items();
        let is_here = |install: &&Value| {
            install["projectPath"].as_str().is_none_or(|path| folders.contains(&Path::new(path)))
        };
        let root = installs.iter().rfind(is_here)?["installPath"].as_str()?.into();
        let switch = layers.iter().rev().find_map(|layer| layer["enabledPlugins"][id].as_bool());
        Some((id.clone(), root, switch == Some(true)))
    };
    installed.iter().filter_map(plugin).collect()
}

/// The weakest first.
fn settings_files(folders: &[&Path]) -> Vec<PathBuf> {
    let mut homes = ClaudeCode.layers(folders).into_iter();
    let users = homes.next().map(|home| home.join("settings.json"));
    users
        .into_iter()
        .chain(homes.flat_map(|it| [it.join("settings.json"), it.join("settings.local.json")]))
        .collect()
}

fn consent(server: &Server, users: &Value, folders: &[&Path]) -> Consent {
    let mut records = folders
        .iter()
        .take(1)
        .flat_map(|it| it.ancestors())
        .filter_map(|it| project_record(users, it));
    // A project's own settings cannot approve its servers until the folder is trusted.
    let is_trusted = records.any(|record| record["hasTrustDialogAccepted"] == true);
    let approves = |settings: &Value| {
        settings["enableAllProjectMcpServers"] == true
            || settings["enabledMcpjsonServers"].texts().contains(&*server.name)
    };
    let is_given = server.project.is_none()
        || settings_files(if is_trusted { folders } else { &[] })
            .iter()
            .any(|it| approves(&settings(it)))
        || folders.iter().filter_map(|folder| project_record(users, folder)).any(approves);
    if is_given { Consent::Given } else { Consent::Pending }
}

/// The user's own file keeps servers and switches for each project.
fn add_local_servers(listed: &mut Listed<'_>) {
    let file = ClaudeCode.servers_file(None).unwrap_or_default();
    for (project, local) in listed.users["projects"].fields() {
        let (folder, keys) = (Path::new(project), ["projects", project, "mcpServers"]);
        let mut servers = Server::all_in(ClaudeCode, &file, Some(folder), &keys, listed.users);
        if listed.folders.contains(&folder) {
            listed.servers.append(&mut servers);
            listed.switches.push(local.clone());
        } else {
            servers.iter_mut().for_each(|server| server.switch(slice::from_ref(local)));
            listed.elsewhere.append(&mut servers);
        }
    }
    listed.switches.extend(settings_files(listed.folders).iter().map(|file| read_or_warn(file)));
}

/// Whether a server's name is that of a plugin which is enabled in the project.
pub fn is_enabled_plugin(server: &str, folders: &[&Path]) -> bool {
    let Some(rest) = server.strip_prefix("plugin_").map(loose) else { return false };
    let is_its =
        |id: &str| rest.starts_with(&format!("{}_", loose(id.split('@').next().unwrap_or(id))));
    let switch = |file: &PathBuf| {
        Some(*settings(file)["enabledPlugins"].fields().find(|(id, _)| is_its(id))?.1 == true)
    };
    settings_files(folders).iter().rev().find_map(switch).unwrap_or(false)
}

fn remedy(unwanted: Unwanted<'_>) -> Option<Remedy> {
    Some(match unwanted {
        Unwanted::Plugins => Remedy::Run("claude plugin disable"),
        Unwanted::Servers(_) => Remedy::Menu("/mcp"),
        Unwanted::Skills { skills, agents } => {
            let hidden = Value::from_iter(skills.iter().map(|&name| (name, "user-invocable-only")));
            let denied =
                json!({"deny": Value::from_iter(agents.iter().map(|it| format!("Agent({it})")))});
            Remedy::adding([("skillOverrides", hidden, skills), ("permissions", denied, agents)])
        }
    })
}

fn switches(kind: Switchable, name: &str, projects: &[&Path]) -> Switches {
    let users = ClaudeCode.folder().join("settings.json");
    let switch = match kind {
        Switchable::Skill if settings(&users)["skillOverrides"][name] == "off" => {
            Switch::set(&["skillOverrides", name], "off")
        }
        Switchable::Skill => Switch::set(&["skillOverrides", name], "user-invocable-only"),
        Switchable::Agent => Switch::add(&["permissions", "deny"], format!("Agent({name})")),
        // The list takes no other name, and a plugin's server goes by another in it.
        Switchable::Server
            if respelt(name, "-") == name
                && !name.starts_with("plugin_")
                && !name.starts_with("claude_ai_") =>
        {
            Switch::add(&["deniedMcpServers"], json!({"serverName": name}))
        }
        Switchable::Server => return Vec::new(),
        Switchable::Plugin => {
            let files = projects
                .iter()
                .flat_map(|it| settings_files(&project_folders(it)))
                .chain([users.clone()])
                .unique();
            let in_file = |file: PathBuf| {
                let found = settings(&file);
                let on = found["enabledPlugins"]
                    .fields()
                    .filter(|(id, _)| id.split('@').next() == Some(name));
                // A project's shared file stands over the user's, and its local one over that.
                let target =
                    if file == users { file } else { file.with_file_name("settings.local.json") };
                on.map(|(id, _)| (target.clone(), Switch::set(&["enabledPlugins", id], false)))
                    .collect_vec()
            };
            return files.flat_map(in_file).collect();
        }
    };
    vec![(users, switch)]
}
