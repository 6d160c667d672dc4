//! The skills and sub-agents that a client has on disk. `docs/skills.md` lists the places.

mod claude;
mod codex;
mod gemini;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;
use walkdir::WalkDir;

use super::plugins::{self, Plugin};
use super::{Client, project_folders};
use crate::manifest::front_matter::{Flaw, FrontMatter};
use crate::model::EntryKind;
use crate::text;

/// How far a client lets a skill or a sub-agent be used, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// It is switched off, or the client refuses its file.
    Off,
    /// Only a person can start it.
    ExplicitOnly,
    Offered,
}

#[derive(Clone)]
pub struct Installed {
    pub kind: EntryKind,
    /// As the client lists it.
    pub name: String,
    pub description: String,
    pub file: PathBuf,
    pub plugin: Option<String>,
    pub reach: Reach,
    /// A person can start it by typing its name.
    pub is_typeable: bool,
    /// The skills that a sub-agent starts with.
    pub preloads: Vec<String>,
    /// The tools that it is allowed or forbidden by name.
    pub tool_rules: Vec<String>,
}

impl Installed {
    pub fn id(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }
}

/// What one client has in one project.
#[derive(Default)]
pub struct Found {
    /// By id. Of two with one name, it has the one that the client takes.
    pub installed: BTreeMap<String, Installed>,
    /// The ids that the settings hide, whether or not they have a file; a plugin is `plugin/NAME`.
    pub hidden: BTreeSet<String>,
    /// The plugins that do work which no call would show.
    pub working_plugins: BTreeSet<String>,
}

impl Found {
    /// Whether the settings or its own file keep something from the model.
    pub fn hides(&self, id: &str) -> bool {
        let plugin = plugin_in(id).map(|plugin| format!("plugin/{plugin}"));
        self.hidden.contains(id)
            || plugin.is_some_and(|plugin| self.hidden.contains(&plugin))
            || self.installed.get(id).is_some_and(|it| it.reach < Reach::Offered)
    }
}

/// The plugin that an id shows. Claude Code calls a plugin's server `plugin_<plugin>_<server>`.
pub fn plugin_in(id: &str) -> Option<&str> {
    match id.split_once('/')? {
        ("server", name) => name.strip_prefix("plugin_")?.split('_').next(),
        (_, name) => name.split_once(':').map(|(plugin, _)| plugin),
    }
}

/// Reads each file once, for however many projects.
#[derive(Default)]
pub struct Finder {
    read: HashMap<PathBuf, Option<Rc<FrontMatter>>>,
    found: Found,
}

impl Finder {
    /// Without a project, it gives the user's own.
    pub fn find(&mut self, client: Client, project: Option<&Path>) -> Found {
        let folders = project.map(project_folders).unwrap_or_default();
        let (plugins, off): (Vec<Plugin>, _) =
            plugins::of(client, &folders).into_iter().partition(|plugin| plugin.is_enabled);
        self.found.hidden.extend(off.iter().map(|plugin| format!("plugin/{}", plugin.name)));
        let working = plugins.iter().filter(|plugin| plugin.works_unasked());
        self.found.working_plugins.extend(working.map(|plugin| plugin.name.clone()));
        match client {
            Client::ClaudeCode => claude::find(self, &folders, &plugins),
            Client::Codex => codex::find(self, &folders, &plugins),
            Client::Gemini => gemini::find(self, &folders, &plugins),
            _ => {}
        }
        let mut found = std::mem::take(&mut self.found);
        for id in &found.hidden {
            found
                .installed
                .get_mut(id)
                .into_iter()
                .for_each(|it| it.reach = it.reach.min(Reach::ExplicitOnly));
        }
        found
    }

    /// Each file that can be read, with its front matter.
    fn fronts(&mut self, files: Vec<PathBuf>) -> Vec<(PathBuf, Rc<FrontMatter>)> {
        let with_front = |file: PathBuf| {
            let front = self.read.entry(file.clone());
            let front = front.or_insert_with(|| FrontMatter::read(&file).ok().map(Rc::new));
            Some((file, front.clone()?))
        };
        files.into_iter().filter_map(with_front).collect()
    }

    /// Adds one, over any earlier one of its name that it can stand in for.
    fn add(&mut self, mut installed: Installed, plugin: Option<&Plugin>) {
        installed.plugin = plugin.map(|plugin| plugin.name.clone());
        if installed.reach > Reach::Off || !self.found.installed.contains_key(&installed.id()) {
            self.found.installed.insert(installed.id(), installed);
        }
    }
}

/// An entry as its front matter describes it.
fn described(client: Client, kind: EntryKind, file: PathBuf, front: &FrontMatter) -> Installed {
    let is_refused = front.flaws.iter().any(|&(_, flaw)| client.refuses(kind, flaw));
    Installed {
        kind,
        name: declared_name(front, &file),
        description: front.field("description").into(),
        file,
        plugin: None,
        reach: if is_refused { Reach::Off } else { Reach::Offered },
        is_typeable: kind == EntryKind::Skill,
        preloads: front.list("skills").collect(),
        tool_rules: front.tool_rules(),
    }
}

/// The `name` in its front matter, or else that of its folder or file.
pub fn declared_name(front: &FrontMatter, file: &Path) -> String {
    let name = Some(front.field("name")).filter(|name| !name.is_empty());
    name.map_or_else(|| name_by_place(file), str::to_owned)
}

/// A skill's folder, or any other file's stem.
fn name_by_place(file: &Path) -> String {
    let name = match file.ends_with("SKILL.md") {
        true => file.parent().and_then(Path::file_name),
        false => file.file_stem(),
    };
    name.unwrap_or_default().to_string_lossy().into()
}

/// The files at most `depth` below `root` whose path ends so, in name order. People link skills in.
pub fn files_under(root: &Path, depth: usize, ending: &str) -> Vec<PathBuf> {
    let walk =
        WalkDir::new(root).max_depth(depth).follow_links(true).sort_by_file_name().into_iter();
    let walk = walk.filter_entry(|entry| {
        entry.depth() == 0 || !matches!(entry.file_name().to_str(), Some("node_modules" | ".git"))
    });
    let is_wanted = |path: &PathBuf| match ending.strip_prefix('.') {
        Some(extension) => path.extension().is_some_and(|its| its == extension),
        None => path.ends_with(ending),
    };
    walk.flatten().map(walkdir::DirEntry::into_path).filter(is_wanted).collect()
}

/// A file's path from `root` as a name: `git/tidy.md` is `git:tidy`.
fn nested_name(root: &Path, file: &Path) -> String {
    let within = file.strip_prefix(root).ok().filter(|within| within.file_name().is_some());
    within.map_or_else(
        || name_by_place(file),
        |within| within.with_extension("").to_string_lossy().replace(['/', '\\'], ":"),
    )
}

fn is_in_dot_folder(root: &Path, file: &Path) -> bool {
    let within = file.strip_prefix(root).unwrap_or(file);
    within.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
}

impl Client {
    /// Whether it leaves out a skill or a sub-agent with this flaw.
    pub fn refuses(self, kind: EntryKind, flaw: Flaw) -> bool {
        use Flaw::*;
        match (self, kind) {
            (Client::ClaudeCode, EntryKind::Agent) => {
                matches!(flaw, Absent | NoName | NoDescription | Broken)
            }
            (Client::Codex, EntryKind::Skill) => {
                matches!(
                    flaw,
                    Absent | ByteOrderMark | NoDescription | Broken | RepeatedKey | LongName
                )
            }
            (Client::Gemini, EntryKind::Skill) => matches!(flaw, Absent | NoName | NoDescription),
            (Client::Gemini, _) => {
                matches!(
                    flaw,
                    Absent
                        | NoName
                        | NoDescription
                        | Loose
                        | Broken
                        | RepeatedKey
                        | OddName
                        | ForeignField
                )
            }
            _ => false,
        }
    }

    /// Whether an id is of something that comes with the client, and so is not the user's.
    pub fn bundles(self, id: &str) -> bool {
        let (skills, agents, servers) = match self {
            Client::ClaudeCode => (claude::SKILLS, claude::AGENTS, "ide claude-in-chrome"),
            Client::Codex => (codex::SKILLS, codex::AGENTS, "codex_apps"),
            _ => (gemini::SKILLS, gemini::AGENTS, ""),
        };
        match id.split_once('/') {
            Some(("skill", name)) => text::listed(skills, name),
            Some(("agent", name)) => text::listed(agents, name),
            Some((_, name)) => text::listed(servers, name),
            None => true,
        }
    }

    /// The files of instructions that it reads for a project.
    pub fn instructions_files(self, project: Option<&Path>) -> Vec<PathBuf> {
        let others: &[&str] = match self {
            Client::ClaudeCode => &["CLAUDE.local.md", ".claude/CLAUDE.md"],
            _ => &[],
        };
        let folders = project.map(project_folders).unwrap_or_default();
        let names = || [self.instructions_name()].into_iter().chain(others.iter().copied());
        let of_project = folders.iter().flat_map(|folder| names().map(|name| folder.join(name)));
        let all = of_project.chain([self.folder().join(self.instructions_name())]);
        all.filter(|file| file.is_file()).collect()
    }
}
