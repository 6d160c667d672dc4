//! Which of the catalog's entries a client has in one project, and by what names.

use std::path::{Path, PathBuf};

use super::launch::flag;
use super::servers::{self, Others, Server};
use super::{Client, project_folders, read_settings};
use crate::catalog::loose;
use crate::model::{EntryKind, Level, OwnTool};
use crate::text;
use crate::workspace::Workspace;

pub struct Project<'a> {
    client: Client,
    folders: Vec<PathBuf>,
    /// The catalog's name, loosely; the client's; and the entry, if its settings have one.
    servers: Vec<(String, String, Option<Server>)>,
    workspace: &'a Workspace,
}

impl<'a> Project<'a> {
    pub fn read(client: Client, here: &Path, workspace: &'a Workspace) -> Self {
        let (aliases, folders) = (&workspace.settings.aliases, project_folders(here));
        let mut servers: Vec<(String, String, Option<Server>)> = Vec::new();
        for server in servers::of(client, here, Others::None, workspace) {
            servers.retain(|(_, name, _)| *name != server.name);
            servers.extend(server.is_enabled.then(|| {
                (loose(&server.catalog_name(workspace)), server.name.clone(), Some(server))
            }));
        }
        let plugins = aliases
            .keys()
            .filter(|name| client == Client::ClaudeCode && is_enabled_plugin(name, &folders));
        for name in workspace.settings.hook.servers.iter().chain(plugins) {
            servers.push((loose(aliases.get(name).unwrap_or(name)), name.clone(), None));
        }
        Project {
            client,
            folders: folders.into_iter().map(Path::to_owned).collect(),
            servers,
            workspace,
        }
    }

    /// The client's name for an entry, and whether a proxy hides the server's tools.
    pub fn name(&self, kind: EntryKind, server: &str, name: &str) -> Option<(String, bool)> {
        if matches!(kind, EntryKind::Skill | EntryKind::Workflow) {
            let mut folders = self
                .folders
                .iter()
                .map(|folder| self.client.folder_in(folder))
                .chain([self.client.folder()]);
            let has_it = |folder: PathBuf| {
                [format!("skills/{name}"), format!("commands/{name}.md")]
                    .iter()
                    .any(|file| folder.join(file).exists())
            };
            return folders.any(has_it).then(|| (format!("The {kind} {name}"), false));
        }
        let wanted = loose(server);
        let (_, server, entry) = self.servers.iter().find(|(known, _, entry)| {
            *known == wanted && entry.as_ref().is_none_or(|entry| entry.offers(name))
        })?;
        let level = entry.as_ref().and_then(Server::proxy).map(|proxy| {
            flag(&proxy, "--level")
                .unwrap_or(self.workspace.settings.compress.level.name())
                .to_owned()
        });
        Some((
            self.client.tool_name(server, name)?,
            level.is_some_and(|level| level == Level::Tiered.name()),
        ))
    }

    pub fn note(&self, kind: EntryKind, server: &str, tool: &str, body: &str) -> Option<String> {
        let (name, is_tiered) = self.name(kind, server, tool)?;
        let loading = match self.client {
            _ if kind != EntryKind::Tool => String::new(),
            _ if is_tiered => format!(
                "\nIf it is not listed, get it from its server's {} as \"{tool}\".",
                OwnTool::Find
            ),
            Client::ClaudeCode => {
                format!("\nIf it is deferred, load it with ToolSearch: \"select:{name}\".")
            }
            Client::Codex => {
                "\nIf it is not listed, find it in ALL_TOOLS or with tool_search.".into()
            }
            _ => String::new(),
        };
        Some(text::printable(&format!("{name}: {body}{loading}")))
    }
}

/// Claude Code names a plugin's server `plugin_<plugin>_<server>`.
fn is_enabled_plugin(server: &str, folders: &[&Path]) -> bool {
    let Some(rest) = server.strip_prefix("plugin_").map(loose) else { return false };
    let switch = |path: PathBuf| {
        let settings = read_settings(&path).ok()?;
        let is_its = |plugin: &str| {
            rest.starts_with(&format!("{}_", loose(plugin.split('@').next().unwrap_or(plugin))))
        };
        settings["enabledPlugins"]
            .as_object()?
            .iter()
            .find(|(plugin, _)| is_its(plugin))
            .map(|(_, on)| *on == true)
    };
    servers::claude_settings(folders).filter_map(switch).last().unwrap_or(false)
}
