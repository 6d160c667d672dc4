//! What this user's clients have on disk, in each project that their sessions ran in.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use itertools::Itertools;
use toolhone_base::ToolId;
use toolhone_base::settings::Settings;
use toolhone_clients::Client;
use toolhone_clients::servers::{self, Others};
use toolhone_clients::skills::{Finder, Found, Reach};
use toolhone_clients::unasked::Unasked;
use toolhone_core::Ask;
use toolhone_core::catalog::loose;
use toolhone_core::teacher::history::TextId;
use toolhone_core::tokens::CountTokens;
use toolhone_workspace::files;

use super::sessions::{Session, Sessions};

/// Something that a client has had since its file was last changed, and perhaps not before.
pub struct Standing {
    pub id: ToolId,
    pub since: i64,
    /// Of its name and description; zero for a server.
    pub tokens: u32,
    pub plugin: Option<String>,
}

/// What one client has in one project.
#[derive(Default)]
pub struct Setup {
    pub project: Option<PathBuf>,
    pub found: Found,
    pub unasked: Unasked,
    /// The skills, sub-agents and servers that its model is offered.
    pub offered: Vec<Standing>,
    /// The rules of its instructions files, each with the time that its file was last changed.
    pub rules: Vec<(i64, Ask)>,
}

#[derive(Default)]
pub struct Setups {
    pub all: Vec<(Client, Setup)>,
    by_project: HashMap<(Client, TextId), usize>,
    /// The ids of the settings' servers, by their loose spelling.
    servers: HashMap<String, Vec<ToolId>>,
}

fn changed(file: &Path) -> i64 {
    let nanoseconds = file.metadata().map_or(u64::MAX, |it| files::stamp(0, it.modified()).1);
    (nanoseconds / 1_000_000) as i64
}

impl Setups {
    /// Only for sessions in this user's own folders of transcripts: the disk says nothing of others'.
    pub fn read(root: &Path, settings: &Settings, sessions: &Sessions) -> Setups {
        let (mut setups, mut finder) = (Setups::default(), Finder::default());
        let mut position = |client: Client, project: Option<PathBuf>| {
            let known = setups
                .all
                .iter()
                .position(|(its, setup)| (*its, &setup.project) == (client, &project));
            known.unwrap_or_else(|| {
                setups.all.push((client, Setup::read(settings, &mut finder, client, project)));
                setups.all.len() - 1
            })
        };
        for client in Client::agents() {
            let folders = client.real_transcripts();
            if settings.scavenge.clients {
                position(client, None);
            }
            for session in sessions.all.iter().filter(|session| session.client == client) {
                let log = root.join(sessions.texts.get(session.start.source));
                if folders.iter().any(|folder| log.starts_with(folder)) {
                    setups.by_project.entry((client, session.project)).or_insert_with(|| {
                        position(client, project_folder(sessions.texts.get(session.project), &log))
                    });
                }
            }
        }
        let ids = setups.all.iter().flat_map(|(_, setup)| {
            setup.offered.iter().map(|standing| &standing.id).chain(&setup.found.hidden)
        });
        let servers = ids.filter(|id| id.starts_with("server/")).unique().cloned();
        setups.servers = servers.into_group_map_by(|id| loose(id)).into_iter().collect();
        setups
    }

    /// A server's id as the settings have it. Logs spell its punctuation in several ways.
    pub fn as_configured(&self, id: ToolId) -> ToolId {
        match self.servers.get(&loose(&id)).map(Vec::as_slice) {
            Some([only]) => only.clone(),
            _ => id,
        }
    }

    /// The ids of the settings' servers, loosely spelt.
    pub fn loose_servers(&self) -> impl Iterator<Item = &String> {
        self.servers.keys()
    }

    pub fn of(&self, session: &Session) -> Option<&Setup> {
        self.by_project.get(&(session.client, session.project)).map(|&at| &self.all[at].1)
    }
}

/// The folder of a session's project, if it is still there.
fn project_folder(logged: &str, log: &Path) -> Option<PathBuf> {
    // Gemini CLI logs a hash, and keeps the folder's name beside its chats.
    let noted =
        || log.ancestors().take(4).find_map(|it| files::read_text(&it.join(".project_root")).ok());
    let folder = if Path::new(logged).is_absolute() { logged.into() } else { noted()? };
    Some(PathBuf::from(folder.trim())).filter(|folder| folder.is_dir())
}

impl Setup {
    fn read(
        settings: &Settings,
        finder: &mut Finder,
        client: Client,
        project: Option<PathBuf>,
    ) -> Setup {
        let mut found = finder.find(client, project.as_deref());
        let tokenizer = settings.compress.tokenizer;
        let listed = found.installed.values().filter(|it| it.reach == Reach::Offered);
        let mut offered: Vec<Standing> = listed
            .map(|it| Standing {
                id: it.id(),
                since: changed(&it.file),
                tokens: tokenizer.count(&format!("- {}: {}\n", it.name, it.description)) as u32,
                plugin: it.plugin.clone(),
            })
            .collect();
        let here = project.clone().unwrap_or_else(|| client.folder());
        for server in servers::of(client, &here, Others::None) {
            let id = ToolId::new("server", &server.catalog_name(&settings.aliases));
            offered.retain(|standing| standing.id != id);
            if server.is_enabled && server.is_loaded() {
                found.hidden.remove(&id);
                let plugin = server.plugin.map(|(name, _)| name);
                offered.push(Standing { id, since: changed(&server.file), tokens: 0, plugin });
            } else {
                found.hidden.insert(id);
            }
        }
        let mut rules = Vec::new();
        for file in client.instructions_files(project.as_deref()) {
            let (content, since) = (files::read_text(&file).unwrap_or_default(), changed(&file));
            rules.extend(
                Ask::of_instructions(&file.to_string_lossy(), &content).map(|ask| (since, ask)),
            );
        }
        let unasked = Unasked::of(client, project.as_deref());
        Setup { project, found, unasked, offered, rules }
    }
}
