//! What a client's file says of it. It starts from `USUAL`, and gives only what differs.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use serde_json::Value;
use strum::VariantArray;
use toolhone_base::{EntryKind, Result};
use toolhone_core::manifest::front_matter::Flaw;
use toolhone_core::text::{listed, series, shell};
use toolhone_workspace::places::{abbreviated, home, resolve};

use crate::clients::Client;
use crate::launch::Shell;
use crate::plugins::{Installation, Plugin};
use crate::rules;
use crate::servers::{Consent, Listed, Server};
use crate::settings_file::settings;
use crate::skills::Finder;
use crate::switch::{Switchable, Switches};

use itertools::Itertools;

/// Wherever a function takes `folders`, they are the project's, the nearest first.
pub struct Definition {
    /// As its makers write it.
    pub title: &'static str,
    /// The user's folder of its settings, and the name of a project's.
    pub(crate) home: fn() -> PathBuf,
    pub(crate) project_folder: &'static str,
    /// The files of instructions that it reads in a project, and the user's.
    pub instructions: &'static [&'static str],
    pub(crate) users_instructions: fn(Client) -> PathBuf,
    /// The name of its file of settings.
    pub settings: &'static str,
    /// Its folders of transcripts, or its databases; and whether a path from one is a transcript, and no note or index.
    pub(crate) transcripts: Option<fn() -> Vec<PathBuf>>,
    pub is_transcript: fn(&Path) -> bool,
    pub servers: Servers,
    pub hooks: Option<Hooks>,
    pub skills: Skills,
    pub(crate) plugins: fn(folders: &[&Path]) -> Vec<Installation>,
    pub(crate) plugin_manifests: &'static [&'static str],
    pub plugin_noun: &'static str,
    /// The files that may allow, deny or watch calls.
    pub(crate) rule_files: fn(Client, folders: &[&Path]) -> Vec<PathBuf>,
    /// How a person switches off the things of these names.
    pub remedy: fn(Unwanted<'_>) -> Option<Remedy>,
    /// The settings that switch one off. `projects` are those that have had sessions.
    pub switches: fn(Switchable, name: &str, projects: &[&Path]) -> Switches,
    /// The folders whose skills and sub-agents are its plugins', its own or an administrator's.
    pub(crate) foreign_folders: fn() -> Vec<PathBuf>,
}

/// Its MCP servers.
pub struct Servers {
    /// The user's file, or a project's.
    pub(crate) file: fn(Client, project: Option<&Path>) -> Option<PathBuf>,
    /// Where servers may be kept beside such a file, the weakest first.
    pub(crate) places: fn(PathBuf) -> Vec<Place>,
    /// Whether the user has agreed to a server, by their own file and the project's folders.
    pub(crate) consent: fn(&Server, users: &Value, folders: &[&Path]) -> Consent,
    /// Adds what only this client has, such as servers and switches in other places.
    pub(crate) complete: fn(&mut Listed<'_>),
    /// A later file adjusts a server key by key, and does not replace it.
    pub(crate) has_layers: bool,
    /// The field for the address of a streamable HTTP server whose entry has no `type`.
    pub(crate) streamable_address: &'static str,
    /// Whether a server gets a variable, by its name and value, besides the usual ones.
    pub(crate) inherits: fn(entry: &Value, &str, &str) -> bool,
    pub(crate) expands: Expands,
    /// The name that its model sees for a server's tool, unless it leaves the tool out.
    pub tool_name: fn(server: &str, tool: &str) -> Option<String>,
    /// How its model gets a tool of that name that is not listed.
    pub how_to_load: fn(&str) -> Option<String>,
    pub(crate) name_in_plugin: fn(plugin: &str, server: &str) -> String,
    /// The variables that an entry must name, if the proxy is to see them.
    pub(crate) variables_to_pass: fn() -> Vec<&'static str>,
    /// Whether `install proxy` can rewrite its entries.
    pub takes_proxy: bool,
}

/// A file, and the keys that lead to its servers.
pub(crate) type Place = (PathBuf, &'static [&'static str]);

/// Which references to variables it fills in.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Expands {
    None,
    InBraces,
    AlsoBare,
}

pub struct Hooks {
    /// The names of the user's file, and of a project's.
    pub(crate) files: [&'static str; 2],
    pub(crate) session_events: &'static [&'static str],
    pub prompt_event: &'static str,
    pub(crate) shell_on_windows: Shell,
    /// Whether it runs a handler.
    pub is_trusted: fn(file: &Path, event: &str, position: &str, handler: &Value) -> Result<bool>,
}

/// Its skills and sub-agents.
pub struct Skills {
    pub(crate) find: fn(&mut Finder, folders: &[&Path], &[Plugin]),
    /// The flaws for which it leaves out one of that kind.
    pub refuses: fn(EntryKind) -> &'static [Flaw],
    /// The names of the skills, sub-agents and servers that come with it.
    pub(crate) bundled: [&'static str; 3],
    /// What a person types before a skill's name.
    pub mark: char,
    /// A person can still type a skill that is hidden from the model.
    pub stays_typeable: bool,
    /// How its model starts one.
    pub how_to_load: fn(EntryKind, name: &str, file: Option<&Path>) -> String,
}

pub enum Unwanted<'a> {
    Plugins,
    Servers(&'a [&'a str]),
    Skills { skills: &'a [&'a str], agents: &'a [&'a str] },
}

pub enum Remedy {
    /// Run this for each name.
    Run(&'static str),
    /// Add this to the file of settings.
    Add(String),
    /// Set `enabled = false` under this table of that file.
    Disable(&'static str),
    /// Put this in each one's own entry or front matter.
    Set { setting: &'static str },
    /// Type this in the client.
    Menu(&'static str),
}

impl Remedy {
    /// Those of the settings that are about any name.
    pub(crate) fn adding<const N: usize>(settings: [(&str, Value, &[&str]); N]) -> Remedy {
        let needed = settings.into_iter().filter(|(.., names)| !names.is_empty());
        Remedy::Add(Value::from_iter(needed.map(|(key, value, _)| (key, value))).to_string())
    }
}

pub const USUAL: Definition = Definition {
    title: "",
    home,
    project_folder: "",
    instructions: &["AGENTS.md"],
    settings: "settings.json",
    users_instructions: |client| client.folder().join(client.instructions[0]),
    transcripts: None,
    is_transcript: |_| true,
    servers: SERVERS,
    hooks: None,
    skills: SKILLS,
    plugins: |_| Vec::new(),
    plugin_manifests: &[],
    plugin_noun: "plugin",
    rule_files: rules::usual_files,
    remedy: |_| None,
    switches: |_, _, _| Vec::new(),
    foreign_folders: Vec::new,
};

pub const SKILLS: Skills = Skills {
    find: |_, _, _| {},
    refuses: |_| &[],
    bundled: [""; 3],
    mark: '/',
    stays_typeable: false,
    how_to_load: |_, _, _| String::new(),
};

pub const SERVERS: Servers = Servers {
    file: |client, project| Some(client.folder_of(project).join("mcp.json")),
    places: |file| vec![(file, &["mcpServers"])],
    consent: |server, _, _| {
        if server.project.is_none() { Consent::Given } else { Consent::Unknown }
    },
    complete: |_| {},
    has_layers: false,
    streamable_address: "url",
    inherits: |_, _, _| true,
    expands: Expands::InBraces,
    tool_name: |server, tool| mcp_name(server, tool, "-"),
    how_to_load: |_| None,
    name_in_plugin: |_, server| server.into(),
    variables_to_pass: Vec::new,
    takes_proxy: true,
};

/// With `_` for all punctuation but what is `kept`.
pub fn respelt(name: &str, kept: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !kept.contains(c), "_")
}

/// MCP's own limit on a tool's name.
const LONGEST_NAME: usize = 128;

pub fn mcp_name(server: &str, tool: &str, kept: &str) -> Option<String> {
    Some(respelt(&format!("mcp__{server}__{tool}"), kept)).filter(|name| name.len() <= LONGEST_NAME)
}

impl Client {
    pub fn all() -> impl Iterator<Item = Client> + Clone {
        Client::VARIANTS.iter().copied()
    }

    /// The coding agents, whose transcripts toolhone reads.
    pub fn agents() -> impl Iterator<Item = Client> + Clone {
        Client::all().filter(|client| client.transcripts.is_some())
    }

    /// Those that run toolhone's hook.
    pub fn hooked() -> impl Iterator<Item = Client> + Clone {
        Client::all().filter(|client| client.hooks.is_some())
    }

    pub fn folder(self) -> PathBuf {
        (self.home)()
    }

    /// The user's folder of its settings, or a project's.
    pub fn folder_of(self, project: Option<&Path>) -> PathBuf {
        project.map_or_else(self.home, |project| project.join(self.project_folder))
    }

    /// The folder at these keys of the user's settings, unless it is a different one for each project.
    pub(crate) fn folder_set_by(self, keys: &[&str]) -> Option<PathBuf> {
        let settings = settings(&self.folder().join(self.settings));
        let written = keys.iter().fold(&settings, |within, key| &within[key]).as_str()?;
        Some(resolve(Path::new(""), Path::new(written))).filter(|it| it.is_absolute())
    }

    /// The user's folder, and then those of the project, the nearest last.
    pub(crate) fn layers(self, folders: &[&Path]) -> Vec<PathBuf> {
        [None]
            .into_iter()
            .chain(folders.iter().rev().copied().map(Some))
            .map(|it| self.folder_of(it))
            .collect()
    }

    pub fn servers_file(self, project: Option<&Path>) -> Option<PathBuf> {
        (self.servers.file)(self, project)
    }

    pub fn hooks_file(self, project: Option<&Path>) -> Option<PathBuf> {
        Some(
            self.folder_of(project)
                .join(self.hooks.as_ref()?.files[usize::from(project.is_some())]),
        )
    }

    pub fn is_present(self) -> bool {
        self.folder().is_dir()
            || self.servers_file(None).is_some_and(|file| file.is_file())
            || self.transcripts().any(|it| it.exists())
    }

    pub fn transcripts(self) -> impl Iterator<Item = PathBuf> {
        self.transcripts.into_iter().flat_map(|find| find())
    }

    /// Those that exist, by the real paths under which their logs are found.
    pub fn real_transcripts(self) -> Vec<PathBuf> {
        self.transcripts().filter_map(|folder| folder.canonicalize().ok()).collect()
    }

    /// Whether an id is of something that comes with the client, and so is not the user's.
    pub fn bundles(self, id: &str) -> bool {
        let [skills, agents, servers] = self.skills.bundled;
        id.split_once('/').is_none_or(|(kind, name)| match kind {
            "skill" => listed(skills, name),
            "agent" => listed(agents, name),
            _ => listed(servers, name),
        })
    }

    pub fn users_instructions(self) -> PathBuf {
        (self.users_instructions)(self)
    }

    pub fn not_the_users(self) -> Vec<PathBuf> {
        (self.foreign_folders)()
    }

    /// How a person switches off what no setting of ours can.
    pub fn by_hand(self, kind: Switchable, names: &[&str]) -> Option<String> {
        let unwanted = match kind {
            Switchable::Plugin => Unwanted::Plugins,
            Switchable::Server => Unwanted::Servers(names),
            Switchable::Skill => Unwanted::Skills { skills: names, agents: &[] },
            Switchable::Agent => Unwanted::Skills { skills: &[], agents: names },
        };
        let (listed, file) =
            (series(names, usize::MAX), abbreviated(&self.folder().join(self.settings)));
        Some(match (self.remedy)(unwanted)? {
            Remedy::Run(command) => format!(
                "Run {}",
                names.iter().map(|name| format!("{command} {}", shell::quoted(name))).join("; ")
            ),
            Remedy::Add(addition) => format!("Add this to {file}: {addition}"),
            Remedy::Disable(table) => format!(
                "Set `enabled = false` for {listed} under [{table}], in the file that has it."
            ),
            Remedy::Set { setting } => {
                format!("Set `{setting}` for {listed}, where {} finds each.", self.title)
            }
            Remedy::Menu(menu) => format!("Type {menu} in {}, and disable {listed}.", self.title),
        })
    }

    /// The files of instructions that it reads for a project.
    pub fn instructions_files(self, project: Option<&Path>) -> Vec<PathBuf> {
        let folders = project.map(project_folders).unwrap_or_default();
        let of_project =
            folders.iter().cartesian_product(self.instructions).map(|(it, name)| it.join(name));
        of_project.chain([self.users_instructions()]).filter(|it| it.is_file()).collect()
    }
}

/// A folder, and those above it as far as its repository's root: where a project's settings may be.
pub fn project_folders(here: &Path) -> Vec<&Path> {
    let depth = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    here.ancestors().take(depth + 1).collect()
}

pub(crate) fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
