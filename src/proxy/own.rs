//! The tools that the proxy adds, and their answers.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::raw::{fields, parsed};
use super::shelf::Shelf;
use crate::discovery::{Breadth, Directory, Entry, Query};
use crate::judge::{Judge, Profile, Vectors};
use crate::model::{EntryKind, Level, OwnTool, Tier, Tool};
use crate::text;

/// Up to this many hidden tools are named in `find_tools`; of more, their commonest words are.
const MOST_NAMED: usize = 60;
const USUAL_FINDS: u64 = 5;

pub enum Answer {
    Text {
        text: String,
        is_error: bool,
    },
    /// A wrapper's call, as the server is to get it.
    Call {
        name: String,
        arguments: Box<RawValue>,
    },
}

pub fn offered(level: Level, hides_any: bool) -> &'static [OwnTool] {
    match level {
        Level::Original | Level::Cards => &[],
        Level::Tiered if hides_any => &OwnTool::ALL,
        Level::Lean | Level::Index | Level::Tiered => &[OwnTool::Describe],
    }
}

pub fn definition(own: OwnTool, name: &str, server: &str, hidden: &[&str]) -> Map<String, Value> {
    let named = json!({"name": {"type": "string"}});
    let call = json!({"name": {"type": "string"}, "arguments": {"type": "object"}});
    let local = json!({"readOnlyHint": true, "openWorldHint": false});
    let (description, properties, required, annotations) = match own {
        OwnTool::Describe => (
            format!(
                "Get the full definition of one of {server}'s tools: all of its description and parameters."
            ),
            named,
            "name",
            local,
        ),
        OwnTool::Find => (
            format!(
                "Find {server}'s {} by task or by name. Use it before deciding that no tool fits. {}",
                text::count(hidden.len(), "unlisted tool"),
                overview(hidden)
            ),
            json!({"query": {"type": "string"}, "limit": {"type": "integer"}}),
            "query",
            local,
        ),
        OwnTool::CallReadOnly => (
            "Call a found tool that only reads.".into(),
            call,
            "name",
            json!({"readOnlyHint": true}),
        ),
        OwnTool::CallGated => (
            "Call a found tool that may write, delete or execute.".into(),
            call,
            "name",
            json!({"readOnlyHint": false, "destructiveHint": true}),
        ),
    };
    Map::from_iter([
        ("name".into(), name.into()),
        ("description".into(), description.into()),
        (
            "inputSchema".into(),
            json!({"type": "object", "properties": properties, "required": [required]}),
        ),
        ("annotations".into(), annotations),
    ])
}

/// An agent does not search for what it has no reason to think is there.
fn overview(hidden: &[&str]) -> String {
    if hidden.len() <= MOST_NAMED {
        return format!("They are: {}.", hidden.join(", "));
    }
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    let words =
        hidden.iter().flat_map(|name| text::words(name)).filter(|word| !text::is_stop_word(word));
    words.for_each(|word| *counts.entry(word).or_default() += 1);
    let mut words: Vec<(String, usize)> = counts.into_iter().collect();
    words.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let topics: Vec<String> =
        words.into_iter().take(2 * MOST_NAMED).map(|(word, _)| word).collect();
    format!("Their names speak of: {}.", topics.join(" "))
}

pub fn answer(shelf: &mut Shelf, own: OwnTool, arguments: &str, session: Option<&str>) -> Answer {
    let arguments = fields(arguments).unwrap_or_default();
    let argument = |name: &str| parsed(arguments.get(name).map(|value| &**value));
    let refusal = |text: String| Answer::Text { text, is_error: true };
    if own == OwnTool::Find {
        let request = argument("query").as_str().unwrap_or_default().to_owned();
        let limit = argument("limit").as_u64().unwrap_or(USUAL_FINDS) as usize;
        return Answer::Text {
            text: find(shelf, &Query { request, ..Query::default() }, limit, session),
            is_error: false,
        };
    }
    let written = argument("name");
    let written = written.as_str().unwrap_or_default();
    // An agent may give the name by which its client knows the tool.
    let is_meant = |name: &&String| {
        written
            .strip_suffix(name.as_str())
            .is_some_and(|prefix| prefix.starts_with("mcp_") && prefix.ends_with('_'))
    };
    let meant = shelf.stock.keys().filter(is_meant).max_by_key(|name| name.len());
    let Some((name, tool)) =
        shelf.stock.get_key_value(written).or_else(|| shelf.stock.get_key_value(meant?))
    else {
        let nearest = text::nearest(written, shelf.stock.keys().map(String::as_str));
        return refusal(format!(
            "There is no tool `{written}`.{}",
            nearest.map_or(String::new(), |name| format!(" Did you mean `{name}`?"))
        ));
    };
    match own {
        OwnTool::Describe => Answer::Text { text: tool.definition.get().into(), is_error: false },
        // A listed tool has permission rules of its own, which a wrapper must not get around.
        _ if tool.is_guarded || (tool.is_listed && shelf.has_listed) => {
            refusal(format!("`{name}` is listed; call it directly."))
        }
        OwnTool::CallReadOnly if !tool.is_read_only => refusal(format!(
            "`{name}` is not known to be read-only; call it through `{}`.",
            shelf.name_of(OwnTool::CallGated)
        )),
        _ => {
            let given = arguments.get("arguments").map_or("{}", |given| given.get());
            // Some models write the object as a string.
            let json = serde_json::from_str::<Option<String>>(given)
                .map_or(given.into(), |text| text.unwrap_or("{}".into()));
            match RawValue::from_string(json.replace(['\n', '\r'], " "))
                .ok()
                .filter(|json| json.get().starts_with('{'))
            {
                Some(arguments) => Answer::Call { name: name.clone(), arguments },
                None => refusal("`arguments` must be an object.".into()),
            }
        }
    }
}

fn find(shelf: &mut Shelf, query: &Query, limit: usize, session: Option<&str>) -> String {
    let directory = shelf.directory.take().unwrap_or_else(|| directory(shelf));
    let is_hidden = |entry: &Entry| {
        entry.kind == EntryKind::Tool
            && entry.server == shelf.options.server
            && shelf.stock.get(&entry.name).is_some_and(|tool| !tool.is_listed)
    };
    let mut found = Vec::new();
    if let Some(workspace) = &shelf.options.workspace {
        let mut discovery = directory.discover(workspace, query, Breadth::Best(limit), is_hidden);
        discovery.tools.retain(|found| found.is_related);
        discovery.record(workspace, session, query, "proxy");
        found.extend(discovery.tools.iter().filter_map(|found| {
            let mut definition = shelf.lean_definition(&found.entry.name)?;
            let wrapper = if shelf.stock[&found.entry.name].is_read_only {
                OwnTool::CallReadOnly
            } else {
                OwnTool::CallGated
            };
            definition["call_with"] = shelf.name_of(wrapper).into();
            Some(definition)
        }));
    }
    shelf.directory = Some(directory);
    match found.is_empty() {
        true => json!({"tools": [], "note": "Nothing matches. Search again by one of these names.", "names": shelf.hidden().collect::<Vec<_>>()}),
        false => json!({"tools": found}),
    }
    .to_string()
}

/// The night's directory, which knows history and the manifest; or, if that lacks a hidden tool,
/// one made from the definitions alone.
fn directory(shelf: &Shelf) -> Directory {
    let server = &shelf.options.server;
    let has_all = |directory: &Directory| {
        let findable = directory
            .entries
            .iter()
            .filter(|entry| entry.server == *server && entry.tier == Tier::Specialized);
        let names: foldhash::HashSet<&str> = findable.map(|entry| &*entry.name).collect();
        shelf.hidden().all(|name| names.contains(name))
    };
    let published =
        shelf.options.workspace.as_ref().and_then(|workspace| Directory::read(workspace).ok());
    published.filter(has_all).unwrap_or_else(|| {
        let definitions = shelf
            .stock
            .values()
            .filter_map(|tool| serde_json::from_str(tool.definition.get()).ok());
        let tools: Vec<Tool> =
            definitions.map(|definition| Tool::new(server, definition)).collect();
        Directory {
            entries: tools
                .iter()
                .map(|tool| Entry::new(tool, Tier::Specialized, String::new(), 0))
                .collect(),
            patterns: Vec::new(),
            judge: Judge::new(
                &tools.iter().map(Profile::of).collect::<Vec<_>>(),
                &[],
                &Vectors::default(),
            ),
        }
    })
}
