//! From the names that logs use to the catalog's ids.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Catalog;
use crate::model::EntryKind;
use crate::scavenger::split_mcp_name;

#[derive(Debug, PartialEq)]
pub enum Resolved {
    /// A position in the catalog.
    Known(usize),
    /// A bare name that several servers have.
    Ambiguous(Vec<String>),
    /// The id of a tool outside the catalog.
    Unknown(String),
}

pub struct Names<'a> {
    catalog: &'a Catalog,
    aliases: &'a BTreeMap<String, String>,
    by_id: HashMap<&'a str, usize>,
    by_name: HashMap<&'a str, Vec<usize>>,
    /// By `<server>_<tool>` and by bare name, as clients respell them.
    by_loose_id: HashMap<String, Vec<usize>>,
    by_loose_name: HashMap<String, Vec<usize>>,
}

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
    loose(id).split('_').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}

impl<'a> Names<'a> {
    pub fn new(catalog: &'a Catalog, aliases: &'a BTreeMap<String, String>) -> Self {
        let (by_id, by_name, by_loose_id, by_loose_name) = Default::default();
        let mut names = Names { catalog, aliases, by_id, by_name, by_loose_id, by_loose_name };
        for (index, tool) in catalog.tools.iter().enumerate() {
            names.by_id.insert(&tool.id, index);
            // A bare name that a server's tool had before must not become ambiguous.
            if tool.is_learnt
                && catalog.tools.iter().any(|own| !own.is_learnt && own.name == tool.name)
            {
                continue;
            }
            names.by_name.entry(&tool.name).or_default().push(index);
            names.by_loose_name.entry(loose(&tool.name)).or_default().push(index);
            let others = aliases
                .iter()
                .filter(|(_, server)| **server == tool.server)
                .map(|(alias, _)| alias);
            for server in others.chain([&tool.server]) {
                let known = names
                    .by_loose_id
                    .entry(loose_id(&format!("{server}_{}", tool.name)))
                    .or_default();
                if !known.contains(&index) {
                    known.push(index);
                }
            }
        }
        names
    }

    /// A name as a person or a usage record writes it: bare, an id, or a client's spelling.
    pub fn resolve_written(&self, name: &str) -> Resolved {
        let (server, tool) = split_mcp_name(name).unwrap_or(("", name));
        self.resolve(server, tool, false)
    }

    pub fn resolve(&self, server: &str, tool: &str, builtin: bool) -> Resolved {
        if builtin {
            return Resolved::Unknown(tool.into());
        }
        let server = self.aliases.get(server).map_or(server, String::as_str);
        let id = match tool.strip_prefix(server).is_some_and(|rest| rest.starts_with('/'))
            || server.is_empty()
        {
            true => tool.to_owned(),
            false => format!("{server}/{tool}"),
        };
        if let Some(&index) = self.by_id.get(id.as_str()) {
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
            self.by_name
                .get(tool)
                .or_else(respelt)
                .or_else(|| self.by_loose_id.get(&loose_id(qualified?)))
        };
        match candidates.map(Vec::as_slice) {
            Some(&[index]) => Resolved::Known(index),
            Some(several) => Resolved::Ambiguous(
                several.iter().map(|&index| self.catalog.tools[index].id.clone()).collect(),
            ),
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
        let server = self.aliases.get(logged).map_or(logged, String::as_str);
        let mut known = self.catalog.files.keys().map(String::as_str);
        known
            .clone()
            .find(|known| *known == server)
            .or_else(|| known.find(|known| loose(known) == loose(server)))
            .unwrap_or(server)
    }

    /// The id under which a tool is counted, whether or not the catalog has it.
    pub fn id(&self, server: &str, tool: &str, builtin: bool) -> String {
        match self.resolve(server, tool, builtin) {
            Resolved::Known(index) => self.catalog.tools[index].id.clone(),
            Resolved::Ambiguous(_) if server.is_empty() => tool.into(),
            Resolved::Ambiguous(_) => format!("{server}/{tool}"),
            Resolved::Unknown(id) => id,
        }
    }

    /// The catalog server that a server of the logs seems to be, judging by its tools' names.
    pub fn likely_server(&self, server: &str, tools: &[&str]) -> Option<&'a str> {
        let mut shared: BTreeMap<&str, usize> = BTreeMap::new();
        for &index in tools.iter().filter_map(|tool| self.by_loose_name.get(&loose(tool))).flatten()
        {
            *shared.entry(&self.catalog.tools[index].server).or_default() += 1;
        }
        let (best, count) = shared.into_iter().max_by_key(|&(_, count)| count)?;
        let named_alike = loose(server).contains(&loose(best));
        let is_catalogued = self.catalog.files.keys().any(|known| loose(known) == loose(server));
        (!is_catalogued && count * 2 >= tools.len() && (count >= 3 || named_alike)).then_some(best)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Tool;

    #[test]
    fn every_spelling_finds_its_tool_and_none_is_guessed() {
        let tool = |server, name| Tool::from_json(server, json!({"name": name}));
        let tools = vec![tool("a-b", "get.page"), tool("a-b", "search"), tool("c", "search")];
        let catalog = Catalog { tools, ..Catalog::default() };
        let aliases = BTreeMap::from([("plugin_c".to_owned(), "c".to_owned())]);
        let names = Names::new(&catalog, &aliases);
        for written in ["a-b/get.page", "get.page", "mcp__a_b__get_page", "mcp_a-b_get.page"] {
            assert_eq!(names.resolve_written(written), Resolved::Known(0), "{written}");
        }
        assert_eq!(names.resolve_written("mcp__plugin_c__search"), Resolved::Known(2));
        assert!(
            matches!(names.resolve_written("search"), Resolved::Ambiguous(ids) if ids.len() == 2)
        );
        assert_eq!(names.resolve("", "get.page", true), Resolved::Unknown("get.page".into()));
        assert_eq!(names.likely_server("plugin_x_a-b", &["get_page"]), Some("a-b"));
    }
}
