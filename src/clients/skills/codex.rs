//! Where Codex keeps skills and sub-agents, which it calls roles.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Finder, Installed, Reach, described, files_under, is_in_dot_folder};
use crate::clients::Client::Codex;
use crate::clients::home;
use crate::clients::plugins::{Plugin, settings};
use crate::manifest::front_matter::forbids_implicit_use;
use crate::model::EntryKind;
use crate::workspace::files;

pub const SKILLS: &str = "create-statusline imagegen match-settings-to-the-task openai-docs \
    plugin-creator review-agent skill-creator skill-installer";
pub const AGENTS: &str = "default explorer worker";
/// Codex looks six folders deep.
const DEEPEST: usize = 7;

pub fn find(finder: &mut Finder, folders: &[&Path], plugins: &[Plugin]) {
    let of_projects = || folders.iter().rev().map(|folder| Codex.folder_in(folder));
    let homes = || [Codex.folder()].into_iter().chain(of_projects());
    let configs: Vec<(PathBuf, Value)> = homes()
        .map(|home| (home.join("config.toml"), settings(&home.join("config.toml"))))
        .collect();
    let switches = configs.iter().filter_map(|(_, config)| config["skills"]["config"].as_array());
    let off: Vec<&Value> = switches.flatten().filter(|entry| entry["enabled"] == false).collect();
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
    for (file, config) in &configs {
        for (name, role) in config["agents"].as_object().into_iter().flatten() {
            add_role(finder, name, role, file.clone());
        }
    }
}

fn skills(finder: &mut Finder, root: &Path, plugin: Option<&Plugin>, off: &[&Value]) {
    let mut found = files_under(root, DEEPEST, "SKILL.md");
    found.retain(|file| !is_in_dot_folder(root, file));
    for (file, front) in finder.fronts(found) {
        let mut skill = described(Codex, EntryKind::Skill, file, &front);
        if let Some(plugin) = plugin {
            skill.name = format!("{}:{}", plugin.name, skill.name);
        }
        let is_its_file = |path: &str| {
            files::resolve(root, Path::new(path)).canonicalize().ok()
                == skill.file.canonicalize().ok()
        };
        let is_its = |entry: &&Value| {
            entry["name"] == *skill.name || entry["path"].as_str().is_some_and(is_its_file)
        };
        if off.iter().any(is_its) {
            skill.reach = Reach::Off;
        } else if forbids_implicit_use(&skill.file) {
            skill.reach = skill.reach.min(Reach::ExplicitOnly);
        }
        finder.add(skill, plugin);
    }
}

fn add_role(finder: &mut Finder, name: &str, role: &Value, file: PathBuf) {
    let Some(description) = role["description"].as_str() else { return };
    let (kind, name, description) = (EntryKind::Agent, name.into(), description.into());
    let (plugin, reach, is_typeable) = (None, Reach::Offered, false);
    let preloads = Vec::new();
    finder.add(
        Installed {
            kind,
            name,
            description,
            file,
            plugin,
            reach,
            is_typeable,
            preloads,
            tool_rules: Vec::new(),
        },
        None,
    );
}
