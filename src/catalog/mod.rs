//! The original definitions of every known tool.

mod guided;
mod learnt;
mod listing;
mod markdown;
mod names;
pub mod skills;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::error::{Code, Error, Result};
use crate::manifest::Manifest;
use crate::model::{EntryKind, Tool};
use crate::text;
use crate::workspace::allowance::Written;
use crate::workspace::{Workspace, files};
pub use learnt::{Learnt, LearntSkill};
pub use listing::Listing;
pub use names::{Names, Resolved, loose, skill_id};

/// Tools in the order of their ids.
#[derive(Default)]
pub struct Catalog {
    pub tools: Vec<Tool>,
    /// The file of each server.
    pub files: BTreeMap<String, PathBuf>,
    pub manifest: Manifest,
    /// The manifest's servers, and its tools that have no definition. Only discovery knows them.
    pub extras: Vec<Tool>,
    pub learnt: Learnt,
}

/// What an import did to one server's tools.
#[derive(Serialize, JsonSchema)]
pub struct Change {
    pub server: String,
    pub path: String,
    pub tools: usize,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub changed: Vec<String>,
}

impl Catalog {
    pub fn load(workspace: &Workspace) -> Result<Catalog> {
        let catalog = Catalog::load_despite_mistakes(workspace)?;
        let (path, mistakes) = (workspace.manifest_file(), &catalog.manifest.mistakes);
        if let Some(fatal) = mistakes.iter().find(|mistake| mistake.is_fatal) {
            let error = Error::new(Code::BadFile, &fatal.message, &fatal.fix);
            return Err(error.at(&path, Some(fatal.line)).with_example("toolhone check"));
        }
        if let Some(first) = mistakes.first() {
            let others = match mistakes.len() - 1 {
                0 => String::new(),
                more => format!(" (`toolhone check` shows {more} more)"),
            };
            let place = format!("{}:{}", workspace.show(&path), first.line);
            workspace.warn(format!("{place}: {}{others}. {}", first.message, first.fix));
        }
        Ok(catalog)
    }

    pub fn load_despite_mistakes(workspace: &Workspace) -> Result<Catalog> {
        let manifest = Manifest::read(&workspace.manifest_file())?;
        let mut catalog = Catalog { manifest, ..Catalog::default() };
        for path in files::entries(&workspace.catalog_folder())? {
            let is_hidden =
                path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            if is_hidden
                || !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
            {
                continue;
            }
            let listing = Listing::read(&path, workspace)?;
            let server = listing.server.unwrap_or_else(|| server_of(&path));
            if let Some(other) = catalog.files.insert(server.clone(), path.clone()) {
                let message = format!("{} also holds the server `{server}`", other.display());
                return Err(Error::new(Code::BadFile, message, "Remove one of the two files")
                    .at(&path, None));
            }
            catalog
                .tools
                .extend(listing.tools.into_iter().map(|definition| Tool::new(&server, definition)));
        }
        catalog.take_guidance(&workspace.settings.aliases);
        catalog.learn(Learnt::of(workspace)?);
        Ok(catalog)
    }

    pub fn get(&self, id: &str) -> Option<&Tool> {
        self.position(id).map(|index| &self.tools[index])
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.tools.binary_search_by(|tool| tool.id.as_str().cmp(id)).ok()
    }

    pub fn servers(&self) -> impl Iterator<Item = &[Tool]> {
        by_server(&self.tools)
    }

    /// The tool that a person means by an id or a bare name.
    pub fn find(&self, wanted: &str, aliases: &BTreeMap<String, String>) -> Result<&Tool> {
        let unknown =
            |message: String, hint: String| Err(Error::new(Code::UnknownTool, message, hint));
        match Names::new(self, aliases).resolve_written(wanted) {
            Resolved::Known(index) => Ok(&self.tools[index]),
            Resolved::Ambiguous(ids) => unknown(
                format!("several tools are named `{wanted}`: {}", text::series(&ids, 6)),
                format!("Give the whole id, such as `{}`", ids[0]),
            ),
            Resolved::Unknown(_) => {
                let hint = match self.nearest(wanted) {
                    Some(tool) => format!("Did you mean `{}`?", tool.id),
                    None if EntryKind::of_skill_or_agent(wanted).is_some() => {
                        "Add its folder with `toolhone import`".into()
                    }
                    None => "Add its server with `toolhone import`".into(),
                };
                unknown(format!("the catalog has no tool `{wanted}`"), hint)
            }
        }
    }

    /// The catalog's name for a server.
    pub fn find_server(&self, wanted: &str, aliases: &BTreeMap<String, String>) -> Result<&str> {
        let wanted = aliases.get(wanted).map_or(wanted, String::as_str);
        let servers = || self.files.keys().map(String::as_str);
        servers().find(|server| *server == wanted).ok_or_else(|| {
            let hint = text::nearest(wanted, servers())
                .map_or("Add it with `toolhone import`".into(), |meant| {
                    format!("Did you mean `{meant}`?")
                });
            Error::new(Code::UnknownTool, format!("the catalog has no server `{wanted}`"), hint)
        })
    }

    /// The tool whose name is most like `wanted`, on the same server if one there is close.
    pub fn nearest(&self, wanted: &str) -> Option<&Tool> {
        let (server, name) = wanted.split_once('/').unwrap_or(("", wanted));
        let among = |fits: &dyn Fn(&&Tool) -> bool| {
            let name =
                text::nearest(name, self.tools.iter().filter(fits).map(|tool| tool.name.as_str()))?;
            self.tools.iter().filter(fits).find(|tool| tool.name == name)
        };
        among(&|tool| tool.server == server).or_else(|| among(&|_| true))
    }
}

/// The tools of each server.
pub fn by_server(tools: &[Tool]) -> impl Iterator<Item = &[Tool]> {
    tools.chunk_by(|a, b| a.server == b.server)
}

/// `<server>/<tool>` as a relative path, for each tool in order.
pub fn file_stems(tools: &[Tool]) -> Vec<String> {
    let servers: Vec<&str> = by_server(tools).map(|tools| tools[0].server.as_str()).collect();
    let mut stems = Vec::new();
    for (tools, folder) in by_server(tools).zip(text::file_names(&servers)) {
        let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        stems.extend(text::file_names(&names).iter().map(|name| format!("{folder}/{name}")));
    }
    stems
}

/// A file names its server.
pub fn server_of(path: &Path) -> String {
    text::decode_file_name(&path.file_stem().unwrap_or_default().to_string_lossy())
        .replace('/', "_")
}

/// Replaces one server's tools.
pub fn save(workspace: &Workspace, server: &str, tools: Vec<Map<String, Value>>) -> Result<Change> {
    workspace.may_write(Written::Catalog)?;
    let folder = workspace.catalog_folder();
    let mut path = folder.join(format!("{}.json", text::file_name(server)));
    let twin = |other: &PathBuf| *other != path && other.as_os_str().eq_ignore_ascii_case(&path);
    if files::entries(&folder)?.iter().any(twin) {
        path.set_file_name(format!("{}~{}.json", text::file_name(server), text::digest(server)));
    }
    // A damaged file is what a fresh import is meant to replace.
    let before = Listing::read(&path, workspace).map(|listing| listing.tools).unwrap_or_default();
    let by_name = |tools: &[Map<String, Value>]| -> BTreeMap<String, Value> {
        tools
            .iter()
            .map(|tool| (tool["name"].as_str().unwrap_or_default().to_owned(), tool.clone().into()))
            .collect()
    };
    let (old, new) = (by_name(&before), by_name(&tools));
    let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let select = |wanted: fn(Option<&Value>, Option<&Value>) -> bool| -> Vec<String> {
        names
            .iter()
            .filter(|name| wanted(old.get(**name), new.get(**name)))
            .map(|name| name.to_string())
            .collect()
    };
    let change = Change {
        server: server.into(),
        path: workspace.show(&path),
        tools: tools.len(),
        added: select(|old, _| old.is_none()),
        removed: select(|_, new| new.is_none()),
        changed: select(|old, new| old.is_some() && new.is_some() && old != new),
    };
    let mut file = Map::new();
    if server_of(&path) != server {
        file.insert(listing::SERVER_KEY.into(), server.into());
    }
    file.insert("tools".into(), tools.into());
    if old != new || !path.exists() || new.is_empty() {
        files::replace(&path, format!("{:#}\n", Value::Object(file)).as_bytes())?;
    }
    Ok(change)
}
