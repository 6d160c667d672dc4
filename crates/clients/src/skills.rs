//! The skills and sub-agents that a client has on disk. `docs/skills.md` lists the places.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;
use toolhone_base::{Code, EntryKind, Error, Result, ToolId};
use toolhone_core::manifest::front_matter::{Flaw, FrontMatter, forbids_implicit_use};
use toolhone_workspace::files;
use walkdir::WalkDir;

use crate::clients::Client;
use crate::definition::project_folders;
use crate::plugins::{self, Plugin};

/// How far a client lets a skill or a sub-agent be used, the least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// It is switched off, or the client refuses its file.
    Off,
    /// Only a person can start it.
    ExplicitOnly,
    #[default]
    Offered,
}

#[derive(Clone, Default)]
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
    /// The skills that a sub-agent starts with, or the sub-agent that a skill runs in.
    pub brings: Vec<ToolId>,
    /// The tools that it is allowed or forbidden by name.
    pub tool_rules: Vec<String>,
}

impl Installed {
    pub fn id(&self) -> ToolId {
        ToolId::new(self.kind, &self.name)
    }
}

/// What one client has in one project.
#[derive(Default)]
pub struct Found {
    /// By id. Of two with one name, it has the one that the client takes.
    pub installed: BTreeMap<ToolId, Installed>,
    /// The ids that the settings hide, whether or not they have a file; a plugin is `plugin/NAME`.
    pub hidden: BTreeSet<ToolId>,
}

impl Found {
    /// Whether the settings or its own file keep something from the model.
    pub fn hides(&self, id: &str) -> bool {
        let plugin = plugin_in(id).map(|plugin| ToolId::new("plugin", plugin));
        self.hidden.contains(id)
            || id
                .split_once('/')
                .is_some_and(|(kind, _)| self.hidden.contains(&ToolId::new(kind, EVERY)))
            || plugin.is_some_and(|plugin| self.hidden.contains(&plugin))
            || self.installed.get(id).is_some_and(|it| it.reach < Reach::Offered)
    }
}

/// In place of a name that is hidden, all of its kind.
pub const EVERY: &str = "*";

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
    pub(crate) found: Found,
}

impl Finder {
    /// Without a project, it gives the user's own.
    pub fn find(&mut self, client: Client, project: Option<&Path>) -> Found {
        let folders = project.map(project_folders).unwrap_or_default();
        let (plugins, off): (Vec<Plugin>, _) =
            plugins::of(client, &folders).into_iter().partition(|plugin| plugin.is_enabled);
        self.found.hidden.extend(off.iter().map(|plugin| ToolId::new("plugin", &plugin.name)));

        (client.skills.find)(self, &folders, &plugins);
        let mut found = std::mem::take(&mut self.found);
        for id in &found.hidden {
            if let Some(Installed { reach, .. }) = found.installed.get_mut(id) {
                *reach = Reach::ExplicitOnly.min(*reach);
            }
        }
        found
    }

    /// Skills of the Agent Skills standard, and sub-agents in Markdown, from these folders, the weakest first.
    pub(crate) fn add_standard(&mut self, client: Client, skills: &[PathBuf], agents: &[PathBuf]) {
        // Clients share folders, so those are no sign of this one.
        if !client.is_present() {
            return;
        }
        let skills =
            skills.iter().map(|root| (EntryKind::Skill, visible_skills(root, DEEPEST_SKILL)));
        let agents = agents.iter().map(|root| (EntryKind::Agent, files_under(root, 1, ".md")));
        for (kind, files) in skills.chain(agents) {
            for (file, front) in self.fronts(files) {
                let mut it = described(client, kind, file, &front);
                it.name = it.name.trim_end_matches(".agent").into();
                it.reach = match () {
                    _ if it.description.is_empty() || front.field("disabled") == "true" => {
                        Reach::Off
                    }
                    _ if front.is_explicit_only() || front.field("mode") == "primary" => {
                        Reach::ExplicitOnly
                    }
                    _ => it.reach,
                };
                self.add(it, None);
            }
        }
    }

    /// Each file that can be read, with its front matter.
    pub(crate) fn fronts(&mut self, files: Vec<PathBuf>) -> Vec<(PathBuf, Rc<FrontMatter>)> {
        let with_front = |file: PathBuf| {
            let front = self.read.entry(file.clone());
            let front = front.or_insert_with(|| front_matter(&file).ok().map(Rc::new));
            Some((file, front.clone()?))
        };
        files.into_iter().filter_map(with_front).collect()
    }

    /// Adds one, over any earlier one of its name that it can stand in for.
    pub(crate) fn add(&mut self, mut installed: Installed, plugin: Option<&Plugin>) {
        installed.plugin = plugin.map(|plugin| plugin.name.clone());
        if installed.reach > Reach::Off || !self.found.installed.contains_key(&installed.id()) {
            self.found.installed.insert(installed.id(), installed);
        }
    }
}

/// A skill's file lies in its own folder, which may lie in one for its group.
const DEEPEST_SKILL: usize = 3;

/// Each of the `names` in each of the folders, the nearest folder's last.
pub(crate) fn within(folders: &[&Path], names: &str) -> Vec<PathBuf> {
    folders.iter().rev().flat_map(|folder| names.split(' ').map(|name| folder.join(name))).collect()
}

/// An entry as its front matter describes it.
pub(crate) fn described(
    client: Client,
    kind: EntryKind,
    file: PathBuf,
    front: &FrontMatter,
) -> Installed {
    let is_refused =
        front.flaws.iter().any(|&(_, flaw)| (client.skills.refuses)(kind).contains(&flaw));
    Installed {
        kind,
        name: declared_name(front, &file),
        description: front.field("description").into(),
        file,
        plugin: None,
        reach: if is_refused { Reach::Off } else { Reach::Offered },
        is_typeable: kind == EntryKind::Skill,
        brings: (front.list("skills").map(|name| ToolId::new("skill", &name)))
            .chain(front.list("agent").map(|name| ToolId::new("agent", &name)))
            .collect(),
        tool_rules: front.tool_rules(),
    }
}

/// The `name` in its front matter, or else that of its folder or file.
pub fn declared_name(front: &FrontMatter, file: &Path) -> String {
    let name = Some(front.field("name")).filter(|name| !name.is_empty());
    name.map_or_else(|| name_by_place(file), str::to_owned)
}

/// A skill's folder, or any other file's stem.
pub fn name_by_place(file: &Path) -> String {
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
        Some(extension) => files::has_extension(path, extension),
        None => path.ends_with(ending),
    };
    walk.flatten().map(walkdir::DirEntry::into_path).filter(is_wanted).collect()
}

/// A file's path from `root` as a name: `git/tidy.md` is `git:tidy`.
pub(crate) fn nested_name(root: &Path, file: &Path) -> String {
    let within = file.strip_prefix(root).ok().filter(|within| within.file_name().is_some());
    let Some(within) = within else { return name_by_place(file) };
    within.with_extension("").to_string_lossy().replace(['/', '\\'], ":")
}

/// The `SKILL.md` files that are in no hidden folder.
pub(crate) fn visible_skills(root: &Path, depth: usize) -> Vec<PathBuf> {
    let is_hidden = |file: &PathBuf| {
        file.strip_prefix(root)
            .unwrap_or(file)
            .iter()
            .any(|it| it.as_encoded_bytes().starts_with(b"."))
    };
    files_under(root, depth, "SKILL.md").into_iter().filter(|file| !is_hidden(file)).collect()
}

pub fn front_matter(path: &Path) -> Result<FrontMatter> {
    // Opening a pipe would wait for ever.
    if !path.is_file() {
        return Err(
            Error::new(Code::MissingPath, "no such file", "Correct the path").at(path, None)
        );
    }
    let mut front = FrontMatter::parse(&files::read_text(path)?);
    front.flaws.extend(files::has_byte_order_mark(path).then_some((1, Flaw::ByteOrderMark)));
    Ok(front)
}

/// Whether the policy beside a `SKILL.md` keeps Codex's model from choosing the skill.
pub fn has_explicit_policy(skill_file: &Path) -> bool {
    let policy = skill_file.with_file_name("agents/openai.yaml");
    policy.is_file() && files::read_text(&policy).is_ok_and(|it| forbids_implicit_use(&it))
}
