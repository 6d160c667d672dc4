//! From the names that logs use to the catalog's ids.

use foldhash::HashMap;
use itertools::Itertools;
use toolhone_base::{EntryKind, ToolId};

use super::Catalog;
use crate::tool_name::ToolName;

#[derive(Debug, PartialEq)]
pub enum Resolved {
    /// A position in the catalog.
    Known(usize),
    /// A bare name that several servers have.
    Ambiguous(Vec<ToolId>),
    /// The id of a tool outside the catalog.
    Unknown(ToolId),
}

pub struct Names<'a> {
    catalog: &'a Catalog,
    by_id: HashMap<&'a str, usize>,
    by_name: HashMap<&'a str, Vec<usize>>,
    /// By `<server>_<tool>` and by bare name, as clients respell them.
    by_loose_id: HashMap<String, Vec<usize>>,
    by_loose_name: HashMap<String, Vec<usize>>,
}

/// Two servers may both have a `search` and a `list` by chance, but seldom this many names.
const BEYOND_CHANCE: usize = 3;

/// Clients turn punctuation into underscores, each in its own way, and people vary the case.
pub fn loose(name: &str) -> String {
    name.to_lowercase().chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect()
}

/// The id of the known skill or sub-agent that a name means. A plugin's prefix is dropped only where
/// the whole name is not known.
pub fn skill_id(kind: EntryKind, name: &str, is_known: impl Fn(&str) -> bool) -> Option<String> {
    let names = [Some(name), name.rsplit_once(':').map(|(_, bare)| bare)];
    names.into_iter().flatten().map(|name| format!("{kind}/{name}")).find(|id| is_known(id))
}

/// `a__b__c` does not say where its server's name ends, so a run of underscores counts as one.
fn loose_id(id: &str) -> String {
    loose(id).split('_').filter(|part| !part.is_empty()).join("_")
}

impl<'a> Names<'a> {
    pub(super) fn new(catalog: &'a Catalog) -> Self {
        let (by_id, by_name, by_loose_id, by_loose_name) = Default::default();
        let mut names = Names { catalog, by_id, by_name, by_loose_id, by_loose_name };
        for (index, tool) in catalog.tools.iter().enumerate() {
            names.by_id.insert(&tool.id, index);
            // A bare name that a server's tool had before must not become ambiguous.
            if tool.is_learnt
                && catalog.tools.iter().any(|it| !it.is_learnt && it.name == tool.name)
            {
                continue;
            }
            names.by_name.entry(&tool.name).or_default().push(index);
            names.by_loose_name.entry(loose(&tool.name)).or_default().push(index);
            let aliases = catalog.aliases.iter().filter(|(_, server)| **server == tool.server);
            let servers = aliases.map(|(alias, _)| alias).chain([&tool.server]);
            for id in servers.map(|server| loose_id(&format!("{server}_{}", tool.name))).unique() {
                names.by_loose_id.entry(id).or_default().push(index);
            }
        }
        names
    }

    /// A name as a person or a usage record writes it: bare, an id, or a client's spelling.
    pub fn resolve_written(&self, name: &str) -> Resolved {
        self.resolve(ToolName::written(name))
    }

    /// Its position in the catalog, if it is one tool there.
    pub fn position(&self, name: ToolName<&str>) -> Option<usize> {
        if let Resolved::Known(index) = self.resolve(name) { Some(index) } else { None }
    }

    pub fn resolve(&self, ToolName { server, tool, builtin }: ToolName<&str>) -> Resolved {
        if builtin {
            return Resolved::Unknown(tool.into());
        }
        let server = self.catalog.aliases.get(server).map_or(server, String::as_str);
        let has_server = tool.strip_prefix(server).is_some_and(|rest| rest.starts_with('/'));
        let id =
            if has_server || server.is_empty() { tool.into() } else { ToolId::new(server, tool) };
        if let Some(&index) = self.by_id.get(&*id) {
            return Resolved::Known(index);
        }
        let loosely = loose(&id);
        let candidates = if !server.is_empty() {
            self.by_loose_id.get(&loose_id(&id))
        } else {
            let qualified =
                loosely.strip_prefix("mcp_").or(id.contains(['/', '.', ':']).then_some(&loosely));
            // Loosely, `Read` would be taken for a server's `read`; one word must match, or be all capitals.
            let respelt = || {
                self.by_loose_name
                    .get(&loosely)
                    .filter(|_| loosely.contains('_') || !tool.contains(char::is_lowercase))
            };
            let by_name = self.by_name.get(tool).or_else(respelt);
            by_name.or_else(|| self.by_loose_id.get(&loose_id(qualified?)))
        };
        match candidates.map(Vec::as_slice) {
            Some(&[index]) => Resolved::Known(index),
            Some(all) => Resolved::Ambiguous(all.iter().map(|&index| self.id_at(index)).collect()),
            None => Resolved::Unknown(id),
        }
    }

    /// The position of the skill or sub-agent that a log names. A workflow is used as a skill is.
    pub fn skill(&self, kind: EntryKind, name: &str) -> Option<usize> {
        let kinds =
            [kind].into_iter().chain((kind == EntryKind::Skill).then_some(EntryKind::Workflow));
        let mut ids =
            kinds.filter_map(|kind| skill_id(kind, name, |id| self.by_id.contains_key(id)));
        ids.next().map(|id| self.by_id[id.as_str()])
    }

    /// The catalog's name for a server, or else the log's.
    pub fn server<'b>(&'b self, logged: &'b str) -> &'b str {
        let server = self.catalog.aliases.get(logged).map_or(logged, String::as_str);
        let mut known = self.catalog.files.keys().map(String::as_str);
        let exact = known.clone().find(|known| *known == server);
        exact.or_else(|| known.find(|known| loose(known) == loose(server))).unwrap_or(server)
    }

    /// The id under which a tool is counted, whether or not the catalog has it.
    pub fn id(&self, name: ToolName<&str>) -> ToolId {
        match self.resolve(name) {
            Resolved::Known(index) => self.id_at(index),
            Resolved::Ambiguous(_) if name.server.is_empty() => name.tool.into(),
            Resolved::Ambiguous(_) => ToolId::new(name.server, name.tool),
            Resolved::Unknown(id) => id,
        }
    }

    fn id_at(&self, index: usize) -> ToolId {
        self.catalog.tools[index].id.clone()
    }

    /// The catalog server that a server of the logs seems to be, judging by its tools' names.
    pub fn likely_server(&self, server: &str, tools: &[&str]) -> Option<&'a str> {
        let namesakes =
            tools.iter().filter_map(|tool| self.by_loose_name.get(&loose(tool))).flatten();
        let shared = namesakes.counts_by(|&index| &*self.catalog.tools[index].server);
        let (best, count) = shared.into_iter().max_by_key(|&(server, count)| (count, server))?;
        let named_alike = loose(server).contains(&loose(best));
        let is_catalogued = self.catalog.files.keys().any(|known| loose(known) == loose(server));
        (!is_catalogued && count * 2 >= tools.len() && (count >= BEYOND_CHANCE || named_alike))
            .then_some(best)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;
    use crate::tool::Tool;

    #[test]
    fn every_spelling_finds_its_tool_and_none_is_guessed() {
        let tool = |server, name| Tool::from_json(server, json!({"name": name}));
        let tools = vec![tool("a-b", "get.page"), tool("a-b", "search"), tool("c", "search")];
        let aliases = BTreeMap::from([("plugin_c".to_owned(), "c".to_owned())]);
        let catalog = Catalog { tools, aliases, ..Catalog::default() };
        let names = catalog.names();
        for written in ["a-b/get.page", "get.page", "mcp__a_b__get_page", "mcp_a-b_get.page"] {
            assert_eq!(names.resolve_written(written), Resolved::Known(0), "{written}");
        }
        assert_eq!(names.resolve_written("mcp__plugin_c__search"), Resolved::Known(2));
        assert!(
            matches!(names.resolve_written("search"), Resolved::Ambiguous(ids) if ids.len() == 2)
        );
        assert_eq!(
            names.resolve(ToolName::in_client("get.page").borrowed()),
            Resolved::Unknown("get.page".into())
        );
        assert_eq!(names.likely_server("plugin_x_a-b", &["get_page"]), Some("a-b"));
    }
}
