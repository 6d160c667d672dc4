//! The original definitions of every known tool.

mod guided;
mod listing;
mod markdown;
mod names;

use std::collections::BTreeMap;
use std::path::PathBuf;

use toolhone_base::settings::Aliases;
use toolhone_base::{Code, Error, Result};

use crate::guidance::Guidance;
use crate::manifest::Manifest;
use crate::text;
use crate::tool::{Tool, is_skill_or_agent};

pub use listing::{Listing, SERVER_KEY};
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
    pub aliases: Aliases,
}

impl Catalog {
    /// From the definitions in each server's file, and what the manifest says of them.
    pub fn new(
        tools: Vec<Tool>,
        files: BTreeMap<String, PathBuf>,
        manifest: Manifest,
        aliases: Aliases,
    ) -> Catalog {
        let mut catalog = Catalog { tools, files, manifest, extras: Vec::new(), aliases };
        catalog.take_guidance();
        catalog
    }

    /// Takes these skills and sub-agents in place of what was learnt before. The workspace's own entries stand.
    pub fn learn(&mut self, learnt: impl Iterator<Item = Tool>) {
        self.tools.retain(|tool| {
            !tool.is_learnt || tool.is_traced() || tool.guidance != Guidance::default()
        });
        let mut new = Vec::new();
        for tool in learnt {
            match self.position(&tool.id).map(|index| &mut self.tools[index]) {
                None => new.push(Tool { is_learnt: true, ..tool }),
                // The manifest may only guide a skill, and leave its description to be learnt.
                Some(known) if known.is_learnt || known.description().is_empty() => {
                    (known.definition, known.is_learnt) = (tool.definition, true)
                }
                Some(_) => {}
            }
        }
        self.tools.extend(new);
        self.tools.sort_by(|a, b| a.id.cmp(&b.id));
    }

    pub fn names(&self) -> Names<'_> {
        Names::new(self)
    }

    pub fn get(&self, id: &str) -> Option<&Tool> {
        self.position(id).map(|index| &self.tools[index])
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.tools.binary_search_by(|tool| (*tool.id).cmp(id)).ok()
    }

    pub fn servers(&self) -> impl Iterator<Item = &[Tool]> {
        by_server(&self.tools)
    }

    /// The tool that a person means by an id or a bare name.
    pub fn find(&self, wanted: &str) -> Result<&Tool> {
        self.index_of(wanted).map(|index| &self.tools[index])
    }

    /// The same tool's position.
    pub fn index_of(&self, wanted: &str) -> Result<usize> {
        let (message, hint) = match self.names().resolve_written(wanted) {
            Resolved::Known(index) => return Ok(index),
            Resolved::Ambiguous(ids) => (
                format!("several tools are named `{wanted}`: {}", text::series(&ids, 6)),
                format!("Give the whole id, such as `{}`", ids[0]),
            ),
            Resolved::Unknown(_) => {
                let source = if is_skill_or_agent(wanted) { "folder" } else { "server" };
                let meant = self.nearest(wanted).map(|tool| format!("Did you mean `{}`?", tool.id));
                let hint = meant.unwrap_or(format!("Add its {source} with `toolhone import`"));
                (format!("the catalog has no tool `{wanted}`"), hint)
            }
        };
        Err(Error::new(Code::UnknownTool, message, hint))
    }

    /// The catalog's name for a server.
    pub fn find_server(&self, wanted: &str) -> Result<&str> {
        let wanted = self.aliases.get(wanted).map_or(wanted, String::as_str);
        let traced = self.tools.iter().filter(|it| it.is_traced());
        let servers =
            || self.files.keys().chain(traced.clone().map(|it| &it.server)).map(String::as_str);
        servers().find(|server| *server == wanted).ok_or_else(|| {
            let hint = text::suggestion(wanted, servers())
                .unwrap_or("Add it with `toolhone import`".into());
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
