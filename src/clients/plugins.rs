//! The plugins of Claude Code and Codex, and the extensions of Gemini CLI.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::servers::claude_settings;
use super::{Client, read_settings};
use crate::workspace::files;

pub struct Plugin {
    client: Client,
    pub name: String,
    pub root: PathBuf,
    pub is_enabled: bool,
    manifest_file: PathBuf,
    manifest: Value,
}

/// A file that the client itself cannot read gives it nothing either.
pub(super) fn settings(path: &Path) -> Value {
    read_settings(path).unwrap_or_default()
}

/// The installed ones, each enabled or not for the project with these folders, the nearest first.
pub fn of(client: Client, folders: &[&Path]) -> Vec<Plugin> {
    let (home, manifests): (_, &[&str]) = match client {
        Client::ClaudeCode => (of_claude(folders), &[".claude-plugin/plugin.json"]),
        Client::Codex => (of_codex(), &[".codex-plugin/plugin.json", ".claude-plugin/plugin.json"]),
        Client::Gemini => (of_gemini(folders), &["gemini-extension.json"]),
        _ => return Vec::new(),
    };
    let plugin = |(id, root, is_enabled): (String, PathBuf, bool)| {
        let mut candidates = manifests.iter().map(|name| root.join(name));
        let manifest_file = candidates.find(|file| file.is_file()).unwrap_or_default();
        let manifest = settings(&manifest_file);
        let name = manifest["name"].as_str().or(id.split('@').next()).unwrap_or_default().into();
        Plugin { client, name, root, is_enabled, manifest_file, manifest }
    };
    home.into_iter().map(plugin).collect()
}

fn of_claude(folders: &[&Path]) -> Vec<(String, PathBuf, bool)> {
    let registry = settings(&Client::ClaudeCode.folder().join("plugins/installed_plugins.json"));
    let Some(installed) = registry["plugins"].as_object() else { return Vec::new() };
    let layers: Vec<Value> = claude_settings(folders).map(|path| settings(&path)).collect();
    let plugin = |(id, installs): (&String, &Value)| {
        // The first version of the registry has one install for each plugin.
        let installs = installs.as_array().map_or(std::slice::from_ref(installs), Vec::as_slice);
        let is_here = |install: &&Value| {
            install["projectPath"].as_str().is_none_or(|path| folders.contains(&Path::new(path)))
        };
        let root = installs.iter().rfind(is_here)?["installPath"].as_str()?.into();
        let switch = layers.iter().rev().find_map(|layer| layer["enabledPlugins"][id].as_bool());
        Some((id.clone(), root, switch == Some(true)))
    };
    installed.iter().filter_map(plugin).collect()
}

fn of_codex() -> Vec<(String, PathBuf, bool)> {
    let home = Client::Codex.folder();
    let config = settings(&home.join("config.toml"));
    let plugin = |(id, entry): (&String, &Value)| {
        let (name, marketplace) = id.split_once('@')?;
        let versions =
            files::entries(&home.join("plugins/cache").join(marketplace).join(name)).ok()?;
        let newest = versions
            .into_iter()
            .max_by_key(|path| path.metadata().and_then(|it| it.modified()).ok())?;
        Some((id.clone(), newest, entry["enabled"] != false))
    };
    config["plugins"].as_object().into_iter().flatten().filter_map(plugin).collect()
}

fn of_gemini(folders: &[&Path]) -> Vec<(String, PathBuf, bool)> {
    let home = Client::Gemini.folder().join("extensions");
    let switches = settings(&home.join("extension-enablement.json"));
    let here = folders.first().map_or_else(super::home, |here| here.into());
    let extension = |folder: PathBuf| {
        let name = folder.file_name()?.to_str()?.to_owned();
        let install = settings(&folder.join(".gemini-extension-install.json"));
        let root = install["source"].as_str().filter(|_| install["type"] == "link");
        // Each rule is a folder, with `!` to switch off and `*` for all within; the last one counts.
        let rules = switches[&name]["overrides"].as_array().into_iter().flatten();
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

impl Plugin {
    /// The places that a field of the manifest names.
    pub fn declared(&self, field: &str) -> Vec<PathBuf> {
        let given = &self.manifest[field];
        let paths = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
        paths.iter().filter_map(Value::as_str).map(|path| self.root.join(path)).collect()
    }

    /// The same, or else the folder of that name.
    pub fn declared_or_usual(&self, field: &str) -> Vec<PathBuf> {
        Some(self.declared(field))
            .filter(|paths| !paths.is_empty())
            .unwrap_or(vec![self.root.join(field)])
    }

    /// Whether it does work that no call would show.
    pub fn works_unasked(&self) -> bool {
        ["hooks", "lspServers", "contextFileName"]
            .iter()
            .any(|field| !self.manifest[field].is_null())
            || ["hooks", ".lsp.json", "GEMINI.md"].iter().any(|name| self.root.join(name).exists())
    }

    /// The files that may hold its hooks, or the tools that it excludes.
    pub fn files_of_rules(&self) -> Vec<PathBuf> {
        let usual = [self.manifest_file.clone(), self.root.join("hooks/hooks.json")];
        usual.into_iter().chain(self.declared("hooks")).filter(|file| file.is_file()).collect()
    }

    /// Its MCP servers: the client's name for each, the file that declares it, and its entry.
    pub fn servers(&self) -> Vec<(String, PathBuf, Value)> {
        let files = [self.root.join(".mcp.json")].into_iter().chain(self.declared("mcpServers"));
        let declared = files.map(|file| {
            let mut entries = settings(&file);
            (file, entries.get_mut("mcpServers").map(Value::take).unwrap_or(entries))
        });
        let inline = (self.manifest_file.clone(), self.manifest["mcpServers"].clone());
        let mut servers: Vec<(String, PathBuf, Value)> = Vec::new();
        for (file, entries) in declared.chain([inline]) {
            for (name, entry) in
                entries.as_object().into_iter().flatten().filter(|(_, entry)| entry.is_object())
            {
                let name = match self.client {
                    Client::ClaudeCode => format!("plugin_{}_{name}", self.name),
                    _ => name.clone(),
                };
                servers.retain(|(known, ..)| *known != name);
                servers.push((name, file.clone(), entry.clone()));
            }
        }
        servers
    }
}
