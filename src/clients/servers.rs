//! The MCP servers in a client's settings.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::launch::{flag, launch, proxy_words};
use super::{Client, plugins, project_folders, read_settings};
use crate::error::{Code, Error, Result};
use crate::mcp;
use crate::text::pattern;
use crate::workspace::Workspace;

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
    /// The name and the folder of the plugin that brings it. That file is not the user's to edit.
    pub plugin: Option<(String, PathBuf)>,
    entry: Value,
}

/// Whose servers to read, besides those of the user and of the project at hand.
#[derive(Clone, Copy, PartialEq)]
pub enum Others {
    None,
    /// Those that the user's own file keeps for other projects.
    Projects,
}

fn has(list: &Value, name: &str) -> bool {
    list.as_array().is_some_and(|names| names.iter().any(|listed| listed == name))
}

/// Later ones take precedence. A file that cannot be read is a warning.
pub fn of(client: Client, here: &Path, others: Others, workspace: &Workspace) -> Vec<Server> {
    let read = |path: &Path| {
        read_settings(path).map_err(|fault| workspace.warn_of(&fault)).unwrap_or_default()
    };
    let key = match client {
        Client::Codex => "mcp_servers",
        Client::VsCode => "servers",
        _ => "mcpServers",
    };
    let (folders, mut servers) = (project_folders(here), Vec::new());
    let mut add = |file: &Path, project: Option<&Path>, keys: &[&str], entries: &Value| {
        for (name, entry) in
            entries.as_object().into_iter().flatten().filter(|(_, entry)| entry.is_object())
        {
            servers.push(Server {
                client,
                name: name.clone(),
                file: file.into(),
                keys: keys.iter().copied().chain([name.as_str()]).map(str::to_owned).collect(),
                project: project.map(Path::to_owned),
                is_enabled: entry["enabled"] != false && entry["disabled"] != true,
                plugin: None,
                entry: entry.clone(),
            });
        }
    };
    let mut files: Vec<(PathBuf, Value)> = Vec::new();
    for project in [None].into_iter().chain(folders.iter().rev().copied().map(Some)) {
        // In the home folder, a project's file is the user's.
        if let Some(file) =
            client.servers_file(project).filter(|file| files.iter().all(|(known, _)| known != file))
        {
            let settings = read(&file);
            add(&file, project, &[key], &settings[key]);
            files.push((file, settings));
        }
    }
    let mut switches: Vec<Value> =
        files.iter().map(|(_, settings)| settings["mcp"].clone()).collect();
    if let (Client::ClaudeCode, Some((file, user))) = (client, files.first()) {
        for (project, local) in user["projects"].as_object().into_iter().flatten() {
            let is_here = folders.contains(&Path::new(project));
            if is_here || others == Others::Projects {
                add(file, Some(Path::new(project)), &["projects", project, key], &local[key]);
            }
            switches.extend(is_here.then(|| local.clone()));
        }
        switches.extend(claude_settings(&folders).map(|path| read(&path)));
    }
    let brought = plugins::of(client, &folders).into_iter().flat_map(|plugin| {
        plugin.servers().into_iter().map(move |(name, file, entry)| Server {
            client,
            name,
            file,
            keys: Vec::new(),
            project: None,
            is_enabled: plugin.is_enabled,
            plugin: Some((plugin.name.clone(), plugin.root.clone())),
            entry,
        })
    });
    servers.splice(..0, brought);
    for server in &mut servers {
        let turns_off = |switch: &Value| {
            let lists = ["disabledMcpServers", "disabledMcpjsonServers", "excluded"];
            let mut names = lists.iter().filter_map(|list| switch[list].as_array()).flatten();
            // Claude Code writes a plugin's server with colons here, and with underscores elsewhere.
            names.any(|name| {
                name.as_str()
                    .is_some_and(|name| name.replace(':', "_") == server.name.replace(':', "_"))
            }) || (switch["allowed"].is_array() && !has(&switch["allowed"], &server.name))
        };
        server.is_enabled &= !switches.iter().any(turns_off);
    }
    servers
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

    /// Starts or calls the server as its client would, and asks for its tools.
    pub fn list_tools(&self, limit: Duration) -> Result<Vec<Value>> {
        let pairs = |field: &str| -> Vec<(String, String)> {
            let pair = |(name, value): (&String, &Value)| {
                (
                    name.clone(),
                    value.as_str().map_or_else(|| value.to_string(), |text| self.expanded(text)),
                )
            };
            self.entry[field].as_object().into_iter().flatten().map(pair).collect()
        };
        let connected = if let Some(words) = self.command() {
            let mut command =
                mcp::command(&words.iter().map(|word| self.expanded(word)).collect::<Vec<_>>());
            let folder = self.entry["cwd"]
                .as_str()
                .map(|folder| self.expanded(folder).into())
                .or(self.project.clone());
            command
                .envs(pairs("env"))
                .current_dir(folder.filter(|folder| folder.is_dir()).unwrap_or(".".into()));
            mcp::Client::connect(mcp::Stdio::start(command)?, &self.name, limit)
        } else {
            let url = self.entry["httpUrl"].as_str().or(self.entry["url"].as_str());
            let url = url.ok_or_else(|| {
                Error::new(
                    Code::BadFile,
                    format!("`{}` has no command and no address", self.name),
                    "Correct its entry",
                )
                .at(&self.file, None)
            })?;
            let token =
                self.entry["bearer_token_env_var"].as_str().and_then(|name| env::var(name).ok());
            let mut headers = [pairs("headers"), pairs("http_headers")].concat();
            headers.extend(token.map(|token| ("Authorization".into(), format!("Bearer {token}"))));
            mcp::Client::connect(mcp::Http::new(&self.expanded(url), headers), &self.name, limit)
        };
        Ok(connected?.1)
    }

    /// `${NAME}`, `${env:NAME}` and `${NAME:-default}`; for Gemini CLI also `$NAME`. Codex has none.
    fn expanded(&self, written: &str) -> String {
        let reference =
            pattern!(r"\$\{(?:env:)?([A-Za-z0-9_]+)(?::-([^}]*))?\}|\$([A-Z_][A-Z0-9_]*)");
        let value = |found: &regex::Captures<'_>| {
            let name = found
                .get(1)
                .or(found.get(3).filter(|_| self.client == Client::Gemini))
                .filter(|_| self.client != Client::Codex)?;
            match name.as_str() {
                "workspaceFolder" => Some(self.project.as_ref()?.display().to_string()),
                "CLAUDE_PLUGIN_ROOT" | "extensionPath" => {
                    Some(self.plugin.as_ref()?.1.display().to_string())
                }
                "userHome" => Some(super::home().display().to_string()),
                name => env::var(name).ok().or(found.get(2).map(|default| default.as_str().into())),
            }
        };
        reference
            .replace_all(written, |found: &regex::Captures<'_>| {
                value(found).unwrap_or_else(|| found[0].into())
            })
            .into()
    }
}
