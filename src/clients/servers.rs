//! The MCP servers in a client's settings.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::launch::{flag, launch, proxy_words};
use super::trust::{Consent, Trust};
use super::{Client, plugins, project_folders, read_settings};
use crate::workspace::{Workspace, files};

/// Its entry may hold secrets: it is used to start the server, and never shown or stored.
pub struct Server {
    pub client: Client,
    pub name: String,
    pub file: PathBuf,
    /// The keys that lead to its entry in the file.
    pub keys: Vec<String>,
    /// None if every project has it.
    pub project: Option<PathBuf>,
    pub is_enabled: bool,
    pub consent: Consent,
    /// The name and the folder of the plugin that brings it. That file is not the user's to edit.
    pub plugin: Option<(String, PathBuf)>,
    pub(super) entry: Value,
}

/// Whose servers to read, besides those of the user and of the project at hand.
#[derive(Clone, Copy, PartialEq)]
pub enum Others {
    None,
    /// Those that the user's own file keeps for other projects.
    Projects,
}

pub(super) fn has(list: &Value, name: &str) -> bool {
    list.as_array().is_some_and(|names| names.iter().any(|listed| listed == name))
}

/// The files that may hold servers, the user's first, each with its project and the keys to them.
fn places<'a>(
    client: Client,
    folders: &[&'a Path],
) -> Vec<(PathBuf, Option<&'a Path>, &'static [&'static str])> {
    let mut places: Vec<(PathBuf, _, _)> = Vec::new();
    for project in [None].into_iter().chain(folders.iter().rev().copied().map(Some)) {
        // In the home folder, a project's file is the user's.
        let is_new = |file: &PathBuf| places.iter().all(|(known, ..)| known != file);
        let Some(file) = client.servers_file(project).filter(is_new) else { continue };
        if client == Client::VsCode {
            let profiles = files::entries(&file.with_file_name("profiles")).unwrap_or_default();
            let profiles = profiles.into_iter().filter(|profile| profile.is_dir());
            places.extend(profiles.map(|it| (it.join("mcp.json"), project, &["servers"][..])));
            places.push((file.with_file_name("settings.json"), project, &["mcp", "servers"]));
        }
        let keys: &[&str] = match client {
            Client::Codex => &["mcp_servers"],
            Client::VsCode => &["servers"],
            _ => &["mcpServers"],
        };
        places.push((file, project, keys));
    }
    places
}

fn listed(
    client: Client,
    file: &Path,
    project: Option<&Path>,
    keys: &[&str],
    settings: &Value,
) -> Vec<Server> {
    let entries = keys.iter().fold(settings, |value, key| &value[key]).as_object();
    let server = |(name, entry): (&String, &Value)| Server {
        client,
        name: name.clone(),
        file: file.into(),
        keys: keys.iter().copied().chain([name.as_str()]).map(str::to_owned).collect(),
        project: project.map(Path::to_owned),
        is_enabled: true,
        consent: Consent::Given,
        plugin: None,
        entry: entry.clone(),
    };
    entries.into_iter().flatten().filter(|(_, entry)| entry.is_object()).map(server).collect()
}

/// Later ones take precedence. A file that cannot be read is a warning.
pub fn of(client: Client, here: &Path, others: Others, workspace: &Workspace) -> Vec<Server> {
    let read = |path: &Path| {
        read_settings(path).map_err(|fault| workspace.warn_of(&fault)).unwrap_or_default()
    };
    let folders = project_folders(here);
    let own_file = client.servers_file(None).unwrap_or_default();
    let own = read(&own_file);
    let trust = Trust::of(client, &own, &folders);
    let (mut servers, mut switches) = (brought(client, &folders), Vec::new());
    for (file, project, keys) in places(client, &folders) {
        let other = (file != own_file).then(|| read(&file));
        let settings = other.as_ref().unwrap_or(&own);
        switches.push(settings["mcp"].clone());
        for mut server in listed(client, &file, project, keys, settings) {
            server.consent = trust.consent(&server);
            let is_layer = client == Client::Codex && server.consent == Consent::Given;
            let is_beneath = |earlier: &&mut Server| {
                is_layer && earlier.name == server.name && earlier.consent == Consent::Given
            };
            if let Some(beneath) = servers.iter_mut().rfind(is_beneath) {
                // A layer that only adjusts a server leaves it in the file that starts it.
                if ["command", "args", "url"].iter().all(|key| server.entry[key].is_null()) {
                    beneath.entry = merged(&beneath.entry, &server.entry);
                    continue;
                }
                server.entry = merged(&beneath.entry, &server.entry);
            }
            servers.push(server);
        }
    }
    let mut elsewhere = Vec::new();
    if client == Client::ClaudeCode {
        for (project, local) in own["projects"].as_object().into_iter().flatten() {
            let (folder, keys) = (Path::new(project), ["projects", project, "mcpServers"]);
            let mut locals = listed(client, &own_file, Some(folder), &keys, &own);
            if folders.contains(&folder) {
                servers.append(&mut locals);
                switches.push(local.clone());
            } else if others == Others::Projects {
                locals.iter_mut().for_each(|server| server.switch(std::slice::from_ref(local)));
                elsewhere.append(&mut locals);
            }
        }
        switches.extend(claude_settings(&folders).map(|path| read(&path)));
    }
    let enablement = match client {
        Client::Gemini => read(&client.folder().join("mcp-server-enablement.json")),
        _ => Value::Null,
    };
    for server in &mut servers {
        server.switch(&switches);
        server.is_enabled &= enablement[server.name.trim().to_lowercase()]["enabled"] != false;
    }
    servers.extend(elsewhere);
    servers
}

fn brought(client: Client, folders: &[&Path]) -> Vec<Server> {
    let of_plugin = |plugin: plugins::Plugin| {
        plugin.servers().into_iter().map(move |(name, file, entry)| Server {
            client,
            name,
            file,
            keys: Vec::new(),
            project: None,
            is_enabled: plugin.is_enabled,
            consent: Consent::Given,
            plugin: Some((plugin.name.clone(), plugin.root.clone())),
            entry,
        })
    };
    plugins::of(client, folders).into_iter().flat_map(of_plugin).collect()
}

/// Codex merges its layers key by key.
fn merged(beneath: &Value, layer: &Value) -> Value {
    let (Some(mut fields), Some(layer)) = (beneath.as_object().cloned(), layer.as_object()) else {
        return layer.clone();
    };
    fields.extend(layer.iter().map(|(key, value)| (key.clone(), merged(&beneath[key], value))));
    fields.into()
}

/// Claude Code's settings files, the weakest first.
pub(super) fn claude_settings<'a>(folders: &'a [&Path]) -> impl Iterator<Item = PathBuf> + 'a {
    let of_project = |folder: &&Path| {
        ["settings.json", "settings.local.json"]
            .map(|name| Client::ClaudeCode.folder_in(folder).join(name))
    };
    [Client::ClaudeCode.hooks_file(None)]
        .into_iter()
        .chain(folders.iter().rev().flat_map(of_project))
}

impl Server {
    /// Disables it if its entry, or a list in any of these settings, says so.
    fn switch(&mut self, switches: &[Value]) {
        // Claude Code writes a plugin's server with colons here, and with underscores elsewhere.
        let is_it = |listed: &Value| {
            let name = listed.as_str().or(listed["serverName"].as_str());
            name.is_some_and(|name| name.replace(':', "_") == self.name.replace(':', "_"))
        };
        let turns_off = |switch: &Value| {
            let lists =
                ["disabledMcpServers", "disabledMcpjsonServers", "deniedMcpServers", "excluded"];
            let only = switch["allowed"].as_array().filter(|names| !names.is_empty());
            lists.iter().filter_map(|list| switch[list].as_array()).flatten().any(is_it)
                || only.is_some_and(|names| !names.iter().any(is_it))
        };
        let is_off = self.entry["enabled"] == false || self.entry["disabled"] == true;
        self.is_enabled &= !is_off && !switches.iter().any(turns_off);
    }

    /// The words of the proxy in front of it, if there is one.
    pub fn proxy(&self) -> Option<Vec<String>> {
        let launch = launch(&self.entry)?;
        Some(launch[..proxy_words(&launch)?].to_vec())
    }

    /// The server's own command, whether or not a proxy is in front of it.
    pub fn command(&self) -> Option<Vec<String>> {
        let mut launch = launch(&self.entry)?;
        Some(launch.split_off(proxy_words(&launch).unwrap_or(0)))
            .filter(|command| !command.is_empty())
    }

    pub fn address(&self) -> Option<&str> {
        self.entry["httpUrl"].as_str().or(self.entry["url"].as_str())
    }

    pub fn catalog_name(&self, workspace: &Workspace) -> String {
        let proxy = self.proxy().unwrap_or_default();
        let name = flag(&proxy, "--server").unwrap_or(&self.name);
        workspace.settings.aliases.get(name).map_or(name, String::as_str).replace('/', "_")
    }

    pub fn offers(&self, tool: &str) -> bool {
        let included = ["enabled_tools", "includeTools"].map(|list| &self.entry[list]);
        let excluded = ["disabled_tools", "excludeTools"].map(|list| &self.entry[list]);
        included.iter().all(|list| !list.is_array() || has(list, tool))
            && !excluded.iter().any(|list| has(list, tool))
    }

    /// Whether its client reads the file that has it. Claude Code does, and then asks or connects.
    pub fn is_loaded(&self) -> bool {
        self.consent != Consent::Refused || self.client == Client::ClaudeCode
    }
}
