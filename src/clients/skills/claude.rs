//! Where Claude Code keeps skills, commands and sub-agents. It lists commands as skills.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Finder, Installed, Reach, described, files_under, name_by_place, nested_name};
use crate::clients::Client::ClaudeCode;
use crate::clients::plugins::{Plugin, settings};
use crate::clients::servers::claude_settings;
use crate::manifest::front_matter::FrontMatter;
use crate::model::EntryKind;

pub const SKILLS: &str = "batch claude-api claude-developer-platform code-review dataviz debug \
    deep-research doctor fewer-permission-prompts init insights keybindings-help \
    less-permission-prompts loop plugin-authoring pr-comments review run run-skill-generator \
    schedule security-review simplify statusline team-onboarding update-config verify \
    workflow-authoring";
pub const AGENTS: &str =
    "Bash Explore Plan claude claude-code-guide general-purpose statusline-setup";
const DEEPEST: usize = 6;

fn managed_folder() -> PathBuf {
    let root = match std::env::consts::OS {
        "macos" => "/Library/Application Support/ClaudeCode",
        "windows" => r"C:\Program Files\ClaudeCode",
        _ => "/etc/claude-code",
    };
    Path::new(root).join(".claude")
}

pub fn find(finder: &mut Finder, folders: &[&Path], plugins: &[Plugin]) {
    for plugin in plugins {
        let own = Some(plugin);
        plugin.declared_or_usual("commands").iter().for_each(|root| commands(finder, root, own));
        let roots = [plugin.root.join("skills")].into_iter().chain(plugin.declared("skills"));
        roots.for_each(|root| skills(finder, &root, own));
        plugin.declared_or_usual("agents").iter().for_each(|root| agents(finder, root, own));
    }
    // The user's skill stands over a project's, but a project's sub-agent over the user's.
    let of_projects = || folders.iter().rev().map(|folder| ClaudeCode.folder_in(folder));
    let homes = || of_projects().chain([ClaudeCode.folder(), managed_folder()]);
    homes().for_each(|home| commands(finder, &home.join("commands"), None));
    homes().for_each(|home| skills(finder, &home.join("skills"), None));
    for home in [ClaudeCode.folder()].into_iter().chain(of_projects()).chain([managed_folder()]) {
        agents(finder, &home.join("agents"), None);
    }
    claude_settings(folders).for_each(|path| hide(finder, &settings(&path)));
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
    for (name, state) in settings["skillOverrides"].as_object().into_iter().flatten() {
        let id = format!("skill/{name}");
        let is_plugins = finder.found.installed.get(&id).is_some_and(|it| it.plugin.is_some());
        match state.as_str() {
            Some("off" | "user-invocable-only") if !is_plugins => hidden.insert(id),
            _ => hidden.remove(&id),
        };
    }
    for rule in
        settings["permissions"]["deny"].as_array().into_iter().flatten().filter_map(Value::as_str)
    {
        hidden.extend(match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
            Some(("Skill", name)) => Some(format!("skill/{name}")),
            Some(("Agent" | "Task", name)) => Some(format!("agent/{name}")),
            _ => None,
        });
    }
    for (id, is_on) in settings["enabledPlugins"].as_object().into_iter().flatten() {
        let id = format!("plugin/{}", id.split('@').next().unwrap_or(id));
        if *is_on == false {
            hidden.insert(id)
        } else {
            hidden.remove(&id)
        };
    }
}
