//! Which of the catalog's entries a client has in one project, and by what names.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::launch::flag;
use super::servers::{self, Others, Server};
use super::skills::{Finder, Found, Installed, Reach};
use super::{Client, project_folders, read_settings};
use crate::catalog::{Learnt, loose};
use crate::model::{EntryKind, Level, OwnTool};
use crate::text;
use crate::workspace::Workspace;

pub struct Project<'a> {
    client: Client,
    folders: Vec<PathBuf>,
    /// The catalog's name, loosely; the client's; and the entry, if its settings have one.
    servers: Vec<(String, String, Option<Server>)>,
    /// Read only if a skill or a sub-agent has something to say.
    skills: OnceCell<Found>,
    learnt: OnceCell<Learnt>,
    workspace: &'a Workspace,
}

impl<'a> Project<'a> {
    pub fn read(client: Client, here: &Path, workspace: &'a Workspace) -> Self {
        let (aliases, folders) = (&workspace.settings.aliases, project_folders(here));
        let mut servers: Vec<(String, String, Option<Server>)> = Vec::new();
        for server in
            servers::of(client, here, Others::None, workspace).into_iter().filter(Server::is_loaded)
        {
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
            skills: OnceCell::new(),
            learnt: OnceCell::new(),
            workspace,
        }
    }

    /// The client's name for an entry, and whether a proxy hides the server's tools.
    pub fn name(&self, kind: EntryKind, server: &str, name: &str) -> Option<(String, bool)> {
        if matches!(kind, EntryKind::Skill | EntryKind::Workflow | EntryKind::Agent) {
            let noun = if kind == EntryKind::Agent { "sub-agent" } else { kind.name() };
            return self.listed_name(kind, name).map(|name| (format!("The {noun} {name}"), false));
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

    /// The name under which the model is offered a skill or a sub-agent here, if it is.
    fn listed_name(&self, kind: EntryKind, name: &str) -> Option<String> {
        let kind = if kind == EntryKind::Workflow { EntryKind::Skill } else { kind };
        let (id, here) = (format!("{kind}/{name}"), self.folders.first()?);
        let found = self.skills.get_or_init(|| Finder::default().find(self.client, Some(here)));
        // A maintainer's skill reaches a session under its plugin's prefix.
        let in_plugin = || {
            let is_it =
                |it: &&Installed| it.kind == kind && it.name.rsplit(':').next() == Some(name);
            let is_learnt = || self.learnt().skills.get(&id).is_some_and(|it| it.file.is_some());
            found.installed.values().find(is_it).filter(|it| it.plugin.is_some() && !is_learnt())
        };
        if let Some(installed) = found.installed.get(&id).or_else(in_plugin) {
            return (installed.reach == Reach::Offered).then(|| installed.name.clone());
        }
        // One with no file, such as the client's own, is known from this project's latest log.
        let learnt =
            self.learnt().skills.get(&id).filter(|it| it.file.is_none() && !found.hides(&id))?;
        let is_here = |(client, project): &(Client, String)| {
            *client == self.client && self.folders.iter().any(|folder| folder == Path::new(project))
        };
        learnt.listed_in.iter().any(is_here).then(|| name.into())
    }

    fn learnt(&self) -> &Learnt {
        self.learnt.get_or_init(|| Learnt::of(self.workspace).unwrap_or_default())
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
