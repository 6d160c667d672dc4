//! Which of the catalog's entries a client has in one project, and by what names.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolhone_base::settings::Settings;
use toolhone_base::{EntryKind, Level, ToolId};
use toolhone_clients::launch::flag;
use toolhone_clients::servers::{self, Others, Server};
use toolhone_clients::skills::{Finder, Found, Installed, Reach};
use toolhone_clients::{Client, is_enabled_plugin, project_folders};
use toolhone_core::catalog::loose;
use toolhone_core::hints::Cue;
use toolhone_core::{ProxyTool, text};
use toolhone_workspace::Folders;

use crate::catalog::Learnt;

/// A tool as a session's client has it.
#[derive(Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    pub how_to_load: String,
    /// Nothing shows that it is there, but a command that asks for it would.
    pub needs_its_command: bool,
}

pub struct Project<'a> {
    client: Client,
    folders: Vec<PathBuf>,
    /// The catalog's name, loosely; the client's; and the entry, if its settings have one.
    servers: Vec<(String, String, Option<Server>)>,
    /// The servers that its settings have and do not start, loosely.
    switched_off: Vec<String>,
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
        let all = servers::of(client, here, Others::None);
        let off = all.iter().filter(|it| !it.is_enabled || !it.is_loaded());
        let switched_off = off.map(|it| loose(&it.catalog_name(aliases))).collect();
        for server in all.into_iter().filter(Server::is_loaded) {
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
            switched_off,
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
        let id = format!("{kind}/{name}");
        let found = self.found();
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
        learnt
            .listed_in
            .iter()
            .any(|(client, project)| self.is_here(*client, project))
            .then(|| name.into())
    }

    fn is_here(&self, client: Client, project: &str) -> bool {
        client == self.client && self.folders.iter().any(|folder| folder == Path::new(project))
    }

    fn found(&self) -> &Found {
        self.skills.get_or_init(|| {
            Finder::default().find(self.client, self.folders.first().map(PathBuf::as_path))
        })
    }

    /// None if a hint must not speak of it here.
    pub fn offered(&self, cue: &Cue) -> Option<Named> {
        let (kind, id, name) = (cue.kind(), &cue.tool, cue.tool.name());
        let is_denied = |server| self.found().hides(&format!("server/{server}"));
        if self.found().hides(id) || (kind == EntryKind::Tool && id.server().is_some_and(is_denied))
        {
            return None;
        }
        if matches!(kind, EntryKind::Tool | EntryKind::Server) {
            return self.offered_by_server(kind, id);
        }
        let listed = self.listed_name(kind, name);
        let is_ruled_out = self.learnt().skills.get(id).is_some_and(|it| it.file.is_some())
            || self
                .learnt()
                .listings
                .iter()
                .any(|(client, project, its)| *its == kind && self.is_here(*client, project));
        let needs_its_command = listed.is_none();
        let name =
            listed.or_else(|| (!is_ruled_out && !cue.commands.is_empty()).then(|| name.into()))?;
        let file = self.found().installed.get(&ToolId::new(kind, &name)).map(|it| &*it.file);
        Some(Named {
            how_to_load: (self.client.skills.how_to_load)(kind, &name, file),
            name,
            needs_its_command,
        })
    }

    /// By the client's settings; or, for a server that those do not have, by this project's latest log.
    fn offered_by_server(&self, kind: EntryKind, id: &ToolId) -> Option<Named> {
        let (server, tool) =
            if kind == EntryKind::Server { (id.name(), "") } else { (id.server()?, id.name()) };
        let configured = self.servers.iter().find(|(known, ..)| *known == loose(server));
        let is_announced = || {
            let mut logged = self
                .learnt()
                .servers
                .iter()
                .filter(|(client, project, _)| self.is_here(*client, project));
            !self.switched_off.contains(&loose(server))
                && logged.any(|it| it.2.iter().any(|it| it == server))
        };
        let (name, how_to_load) = match (kind, configured) {
            (EntryKind::Tool, Some(_)) => {
                let (name, is_tiered) = self.name(kind, server, tool)?;
                (name.clone(), self.loading(&name, tool, is_tiered))
            }
            (_, None) if !is_announced() => return None,
            (EntryKind::Tool, None) => {
                let name = (self.client.servers.tool_name)(server, tool)?;
                (name.clone(), self.loading(&name, tool, false))
            }
            _ => {
                let name = configured.map_or(server, |(_, name, _)| name);
                (
                    name.into(),
                    (self.client.servers.tool_name)(name, "").map(|start| {
                        format!(
                            "Its tools begin with {start}; search for them if they are not listed."
                        )
                    }),
                )
            }
        };
        Some(Named { name, how_to_load: how_to_load.unwrap_or_default(), needs_its_command: false })
    }

    fn loading(&self, name: &str, tool: &str, is_tiered: bool) -> Option<String> {
        match is_tiered {
            true => Some(format!(
                "If it is not listed, get it from its server's {} as \"{tool}\".",
                ProxyTool::Find
            )),
            false => (self.client.servers.how_to_load)(name),
        }
    }

    fn learnt(&self) -> &Learnt {
        self.learnt.get_or_init(|| Learnt::read(self.state).unwrap_or_default())
    }

    pub fn note(&self, kind: EntryKind, server: &str, tool: &str, body: &str) -> Option<String> {
        let (name, is_tiered) = self.name(kind, server, tool)?;
        let loading = self.loading(&name, tool, is_tiered).filter(|_| kind == EntryKind::Tool);
        let loading = loading.map(|how| format!("\n{how}")).unwrap_or_default();
        Some(text::printable(&format!("{name}: {body}{loading}")))
    }
}
