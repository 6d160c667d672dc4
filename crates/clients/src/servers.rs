//! The MCP servers in a client's settings.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;
use toolhone_base::settings::Aliases;
use toolhone_core::json::Lenient;

use crate::clients::Client;
use crate::definition::project_folders;
use crate::launch::{flag, launch, proxy_words};
use crate::settings_file::read_or_warn;
use crate::{plugins, remote};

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
    /// If the proxy is in front of its address, the entry as it was before, and the proxy's words.
    pub(crate) entry: Value,
    pub(crate) front: Option<Vec<String>>,
}

/// Whose servers to read, besides those of the user and of the project at hand.
#[derive(Clone, Copy, PartialEq)]
pub enum Others {
    None,
    /// Those that the user's own file keeps for other projects.
    Projects,
}

/// A client's servers as they are being gathered.
pub struct Listed<'a> {
    pub servers: Vec<Server>,
    /// Other projects' servers, to which this one's switches do not apply.
    pub elsewhere: Vec<Server>,
    /// Settings that may have lists of servers to turn off.
    pub switches: Vec<Value>,
    /// The user's own file.
    pub users: &'a Value,
    pub folders: &'a [&'a Path],
}

/// Later ones take precedence. A file that cannot be read is a warning.
pub fn of(client: Client, here: &Path, others: Others) -> Vec<Server> {
    let folders = &project_folders(here);
    let users_file = client.servers_file(None).unwrap_or_default();
    let (users, (servers, elsewhere, switches)) = (&read_or_warn(&users_file), Default::default());
    let mut listed = Listed { servers, elsewhere, switches, users, folders };
    for plugin in plugins::of(client, folders) {
        listed.servers.extend(plugin.servers().into_iter().map(|(name, file, entry)| Server {
            is_enabled: plugin.is_enabled,
            plugin: Some((plugin.name.clone(), plugin.root.clone())),
            ..Server::new(client, name, file, entry)
        }));
    }
    let projects = [None].into_iter().chain(folders.iter().rev().copied().map(Some));
    let files = projects.filter_map(|project| Some((client.servers_file(project)?, project)));
    // In the home folder, a project's file is the user's.
    for (file, project) in files.unique_by(|(file, _)| file.clone()) {
        for (file, keys) in (client.servers.places)(file) {
            let other = (file != users_file).then(|| read_or_warn(&file));
            let settings = other.as_ref().unwrap_or(users);
            listed.switches.push(settings["mcp"].clone());
            for server in Server::all_in(client, &file, project, keys, settings) {
                listed.add(Server {
                    consent: (client.servers.consent)(&server, users, folders),
                    ..server
                });
            }
        }
    }
    (client.servers.complete)(&mut listed);
    listed.servers.iter_mut().for_each(|server| server.switch(&listed.switches));
    listed.servers.extend(listed.elsewhere.into_iter().filter(|_| others == Others::Projects));
    listed.servers
}

impl Listed<'_> {
    fn add(&mut self, mut server: Server) {
        let is_layer = server.client.servers.has_layers && server.consent == Consent::Given;
        let is_beneath =
            |it: &&mut Server| is_layer && it.name == server.name && it.consent == Consent::Given;
        if let Some(beneath) = self.servers.iter_mut().rfind(is_beneath) {
            // A layer that only adjusts a server leaves it in the file that starts it.
            if ["command", "args", "url"].iter().all(|key| server.entry[key].is_null()) {
                return beneath.entry = merged(&beneath.entry, &server.entry);
            }
            server.entry = merged(&beneath.entry, &server.entry);
        }
        self.servers.push(server);
    }
}

/// What the user's file keeps about the project in `folder`.
pub(crate) fn project_record<'a>(users: &'a Value, folder: &Path) -> Option<&'a Value> {
    users["projects"].fields().find(|(known, _)| Path::new(known) == folder).map(|(_, it)| it)
}

fn merged(beneath: &Value, layer: &Value) -> Value {
    let (Some(mut fields), Some(layer)) = (beneath.as_object().cloned(), layer.as_object()) else {
        return layer.clone();
    };
    fields.extend(layer.iter().map(|(key, value)| (key.clone(), merged(&beneath[key], value))));
    fields.into()
}

impl Server {
    fn new(client: Client, name: String, file: PathBuf, mut entry: Value) -> Server {
        let front = remote::front(&entry);
        if let (Some(Value::Object(original)), Some(fields)) =
            (remote::original(&entry, &file), entry.as_object_mut())
        {
            fields.retain(|name, _| !["command", "args", "env"].contains(&name.as_str()));
            fields.extend(original);
        }
        let (consent, (keys, project, plugin)) = (Consent::Given, Default::default());
        Server {
            client,
            name,
            file,
            keys,
            project,
            is_enabled: true,
            consent,
            plugin,
            entry,
            front,
        }
    }

    /// Those under `keys` in the settings of one file.
    pub(crate) fn all_in(
        client: Client,
        file: &Path,
        project: Option<&Path>,
        keys: &[&str],
        settings: &Value,
    ) -> Vec<Server> {
        let entries = keys.iter().fold(settings, |value, key| &value[key]).fields();
        let servers = entries.filter(|(_, entry)| entry.is_object()).map(|(name, entry)| Server {
            keys: keys.iter().copied().chain([name.as_str()]).map(str::to_owned).collect(),
            project: project.map(Path::to_owned),
            ..Server::new(client, name.clone(), file.into(), entry.clone())
        });
        servers.collect()
    }

    /// Disables it if its entry, or a list in any of these settings, says so.
    pub(crate) fn switch(&mut self, switches: &[Value]) {
        // Claude Code writes a plugin's server with colons here, and with underscores elsewhere.
        let is_it = |listed: &Value| {
            let name = listed.as_str().or(listed["serverName"].as_str());
            name.is_some_and(|name| name.replace(':', "_") == self.name.replace(':', "_"))
        };
        let turns_off = |switch: &Value| {
            let lists =
                ["disabledMcpServers", "disabledMcpjsonServers", "deniedMcpServers", "excluded"];
            let only = switch["allowed"].as_array().filter(|names| !names.is_empty());
            lists.iter().flat_map(|list| switch[list].list()).any(is_it)
                || only.is_some_and(|names| !names.iter().any(is_it))
        };
        let is_off = self.entry["enabled"] == false || self.entry["disabled"] == true;
        self.is_enabled &= !is_off && !switches.iter().any(turns_off);
    }

    /// The words of the proxy in front of it, if there is one.
    pub fn proxy(&self) -> Option<Vec<String>> {
        let Some(launch) = launch(&self.entry) else { return self.front.clone() };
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

    pub fn catalog_name(&self, aliases: &Aliases) -> String {
        let proxy = self.proxy().unwrap_or_default();
        let name = flag(&proxy, "--server").unwrap_or(&self.name);
        aliases.get(name).map_or(name, String::as_str).replace('/', "_")
    }

    pub fn offers(&self, tool: &str) -> bool {
        let has = |list: &&str| self.entry[list].texts().contains(tool);
        let is_included = |list: &&str| !self.entry[list].is_array() || has(list);
        ["enabled_tools", "includeTools"].iter().all(is_included)
            && !["disabled_tools", "excludeTools"].iter().any(has)
    }

    /// Whether its client reads the file that has it.
    pub fn is_loaded(&self) -> bool {
        self.consent != Consent::Refused
    }
}

/// Whether the user has agreed to a server. A project's file may have come with a clone.
#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    Given,
    /// The client has not asked yet.
    Pending,
    /// The client does not trust the folder.
    Refused,
    /// The client keeps the answer where toolhone cannot read it.
    Unknown,
}
