//! The plugins of Claude Code and Codex, and the extensions of Gemini CLI.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toolhone_core::json::Lenient;

use crate::clients::Client;
use crate::settings_file::settings;

/// A plugin's id, its folder, and whether it is enabled.
pub type Installation = (String, PathBuf, bool);

pub struct Plugin {
    client: Client,
    pub name: String,
    /// The marketplace that it came from, if any.
    pub(crate) market: String,
    pub root: PathBuf,
    pub is_enabled: bool,
    manifest_file: PathBuf,
    pub(crate) manifest: Value,
}

/// The installed ones, each enabled or not for the project with these folders, the nearest first.
pub fn of(client: Client, folders: &[&Path]) -> Vec<Plugin> {
    let plugin = |(id, root, is_enabled): Installation| {
        let mut candidates = client.plugin_manifests.iter().map(|name| root.join(name));
        let manifest_file = candidates.find(|file| file.is_file()).unwrap_or_default();
        let manifest = settings(&manifest_file);
        let name = manifest["name"].as_str().or(id.split('@').next()).unwrap_or_default().into();
        let market = id.split_once('@').unwrap_or_default().1.into();
        Plugin { client, name, market, root, is_enabled, manifest_file, manifest }
    };
    (client.plugins)(folders).into_iter().map(plugin).collect()
}

impl Plugin {
    /// The places that a field of the manifest names.
    pub fn declared(&self, field: &str) -> Vec<PathBuf> {
        let paths = self.manifest[field].items().iter().filter_map(Value::as_str);
        paths.map(|path| self.root.join(path)).collect()
    }

    /// The same, or else the folder of that name.
    pub fn declared_or_usual(&self, field: &str) -> Vec<PathBuf> {
        let declared = self.declared(field);
        if declared.is_empty() { vec![self.root.join(field)] } else { declared }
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
            for (name, entry) in entries.fields().filter(|(_, entry)| entry.is_object()) {
                let name = (self.client.servers.name_in_plugin)(&self.name, name);
                servers.retain(|(known, ..)| *known != name);
                servers.push((name, file.clone(), entry.clone()));
            }
        }
        servers
    }
}
