//! Where Gemini CLI keeps skills and sub-agents. It reads a project's only in the folder that it
//! starts in, and gives an extension's no prefix.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Finder, Reach, described, files_under, is_in_dot_folder};
use crate::clients::Client::Gemini;
use crate::clients::plugins::{Plugin, settings};
use crate::model::EntryKind;

pub const SKILLS: &str = "antigravity-support skill-creator";
pub const AGENTS: &str = "browser_agent cli_help codebase_investigator generalist";

pub fn find(finder: &mut Finder, folders: &[&Path], plugins: &[Plugin]) {
    for plugin in plugins {
        skills(finder, &plugin.root.join("skills"), Some(plugin));
        agents(finder, &plugin.root.join("agents"), Some(plugin), |_| true);
    }
    let (user, here) = (Gemini.folder(), folders.first().copied());
    let acknowledged = settings(&user.join("acknowledgments/agents.json"));
    for home in [user.clone()].into_iter().chain(here.map(|here| Gemini.folder_in(here))) {
        skills(finder, &home.join("skills"), None);
        skills(finder, &home.with_file_name(".agents/skills"), None);
        let project = here.filter(|_| home != user).map(Path::to_string_lossy);
        let is_allowed =
            |name: &str| project.as_ref().is_none_or(|it| acknowledged[&**it][name].is_string());
        agents(finder, &home.join("agents"), None, is_allowed);
    }
    for home in [user].into_iter().chain(here.map(|here| Gemini.folder_in(here))) {
        let settings = settings(&home.join("settings.json"));
        let found = &mut finder.found;
        for name in settings["skills"]["disabled"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
        {
            let id = format!("skill/{name}");
            found
                .hidden
                .extend(found.installed.keys().find(|it| it.eq_ignore_ascii_case(&id)).cloned());
        }
        let overrides = settings["agents"]["overrides"].as_object().into_iter().flatten();
        let off = overrides.filter(|(_, agent)| agent["enabled"] == false);
        found.hidden.extend(off.map(|(name, _)| format!("agent/{name}")));
    }
}

fn skills(finder: &mut Finder, root: &Path, plugin: Option<&Plugin>) {
    let mut found = files_under(root, 2, "SKILL.md");
    found.retain(|file| !is_in_dot_folder(root, file));
    for (file, front) in finder.fronts(found) {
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
    let is_draft = |file: &PathBuf| {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"))
    };
    let found = files_under(root, 1, ".md")
        .into_iter()
        .filter(|file| !is_draft(file) && !file.is_symlink());
    for (file, front) in finder.fronts(found.collect()) {
        let mut agent = described(Gemini, EntryKind::Agent, file, &front);
        if !is_allowed(&agent.name) {
            agent.reach = Reach::Off;
        }
        finder.add(agent, plugin);
    }
}
