//! Which of the catalog's entries a client has in one project, and by what names.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use toolhone_base::settings::Settings;
use toolhone_base::{EntryKind, Level};
use toolhone_clients::launch::flag;
use toolhone_clients::servers::{self, Others, Server};
use toolhone_clients::skills::{Finder, Found, Installed, Reach};
use toolhone_clients::{Client, is_enabled_plugin, project_folders};
use toolhone_core::catalog::loose;
use toolhone_core::{ProxyTool, text};
use toolhone_workspace::Folders;

use crate::catalog::Learnt;

pub struct Project<'a> {
    client: Client,
    folders: Vec<PathBuf>,
    /// The catalog's name, loosely; the client's; and the entry, if its settings have one.
    servers: Vec<(String, String, Option<Server>)>,
    /// Read only if a skill or a sub-agent has something to say.
    skills: OnceCell<Found>,
    learnt: OnceCell<Learnt>,
    state: &'a Folders,
    level: Level,
}

impl<'a> Project<'a> {
    pub fn read(client: Client, here: &Path, state: &'a Folders, settings: &Settings) -> Self {
        let (aliases, folders) = (&settings.aliases, project_folders(here));
        let mut servers: Vec<(String, String, Option<Server>)> = Vec::new();
        for server in servers::of(client, here, Others::None).into_iter().filter(Server::is_loaded)
        {
            servers.retain(|(_, name, _)| *name != server.name);
            servers.extend(server.is_enabled.then(|| {
                (loose(&server.catalog_name(aliases)), server.name.clone(), Some(server))
            }));
        }
        let plugins = aliases
            .keys()
            .filter(|name| client == Client::ClaudeCode && is_enabled_plugin(name, &folders));
        for name in settings.hook.servers.iter().chain(plugins) {
            servers.push((loose(aliases.get(name).unwrap_or(name)), name.clone(), None));
        }
        let folders = folders.into_iter().map(Path::to_owned).collect();
        let level = settings.compress.level;
        Project {
            client,
            folders,
            servers,
            skills: OnceCell::new(),
            learnt: OnceCell::new(),
            state,
            level,
        }
    }

    /// The client's name for an entry, and whether a proxy hides the server's tools.
    pub fn name(&self, kind: EntryKind, server: &str, name: &str) -> Option<(String, bool)> {
        if matches!(kind, EntryKind::Skill | EntryKind::Workflow | EntryKind::Agent) {
            let noun = if kind == EntryKind::Agent { "sub-agent" } else { kind.into_str() };
            return self.listed_name(kind, name).map(|name| (format!("The {noun} {name}"), false));
        }
        let wanted = loose(server);
        let (_, server, entry) = self.servers.iter().find(|(known, _, entry)| {
            *known == wanted && entry.as_ref().is_none_or(|entry| entry.offers(name))
        })?;
        let level = |proxy: Vec<_>| flag(&proxy, "--level").map_or(Ok(self.level), str::parse);
        let is_tiered =
            entry.as_ref().and_then(Server::proxy).map(level) == Some(Ok(Level::Tiered));
        Some(((self.client.servers.tool_name)(server, name)?, is_tiered))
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
            let is_learnt = || self.learnt().skills.get(&*id).is_some_and(|it| it.file.is_some());
            found.installed.values().find(is_it).filter(|it| it.plugin.is_some() && !is_learnt())
        };
        if let Some(installed) = found.installed.get(&*id).or_else(in_plugin) {
            return (installed.reach == Reach::Offered).then(|| installed.name.clone());
        }
        // One with no file, such as the client's own, is known from this project's latest log.
        let learnt =
            self.learnt().skills.get(&*id).filter(|it| it.file.is_none() && !found.hides(&id))?;
        let is_here = |(client, project): &(Client, String)| {
            *client == self.client && self.folders.iter().any(|folder| folder == Path::new(project))
        };
        learnt.listed_in.iter().any(is_here).then(|| name.into())
    }

    fn learnt(&self) -> &Learnt {
        self.learnt.get_or_init(|| Learnt::read(self.state).unwrap_or_default())
    }

    pub fn note(&self, kind: EntryKind, server: &str, tool: &str, body: &str) -> Option<String> {
        let (name, is_tiered) = self.name(kind, server, tool)?;
        let loading = match kind {
            EntryKind::Tool if is_tiered => Some(format!(
                "If it is not listed, get it from its server's {} as \"{tool}\".",
                ProxyTool::Find
            )),
            EntryKind::Tool => (self.client.servers.how_to_load)(&name),
            _ => None,
        };
        let loading = loading.map(|how| format!("\n{how}")).unwrap_or_default();
        Some(text::printable(&format!("{name}: {body}{loading}")))
    }
}
