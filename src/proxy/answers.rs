//! The tools that the proxy adds, and their answers.

use itertools::Itertools;
use serde_json::json;
use serde_json::value::RawValue;
use toolhone_base::{EntryKind, SessionId, Tier};
use toolhone_core::discovery::{Breadth, Directory, Entry, Query};
use toolhone_core::json::Lenient;
use toolhone_core::{ProxyTool, Tool, text};
use toolhone_loader::journal::{self, Happening};
use toolhone_workspace::Workspace;

use super::raw::{fields, parsed};
use super::tool_list::ToolList;
use crate::discover;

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

pub fn answer(
    list: &mut ToolList,
    added: ProxyTool,
    arguments: &str,
    session: Option<&SessionId>,
) -> Answer {
    let arguments = fields(arguments).unwrap_or_default();
    let argument = |name: &str| parsed(arguments.get(name).map(|value| &**value));
    let refusal = |text: String| Answer::Text { text, is_error: true };
    if added == ProxyTool::Find {
        let request = argument("query").text().to_owned();
        let limit = argument("limit").as_u64().unwrap_or(USUAL_FINDS) as usize;
        let text = find(list, &Query { request, ..Query::default() }, limit, session);
        return Answer::Text { text, is_error: false };
    }
    let written = argument("name");
    let written = written.text();
    // An agent may give the name by which its client knows the tool.
    let is_meant = |name: &&String| {
        written
            .strip_suffix(name.as_str())
            .is_some_and(|prefix| prefix.starts_with("mcp_") && prefix.ends_with('_'))
    };
    let meant = list.tools.keys().filter(is_meant).max_by_key(|name| name.len());
    let Some((name, tool)) =
        list.tools.get_key_value(written).or_else(|| list.tools.get_key_value(meant?))
    else {
        let meant = text::suggestion(written, list.tools.keys().map(String::as_str));
        let meant = meant.map(|meant| format!(" {meant}")).unwrap_or_default();
        return refusal(format!("There is no tool `{written}`.{meant}"));
    };
    match added {
        ProxyTool::Describe => Answer::Text { text: tool.definition.get().into(), is_error: false },
        // A listed tool has permission rules of its own, which a wrapper must not get around.
        _ if tool.is_guarded || (tool.is_listed && list.has_listed) => {
            refusal(format!("`{name}` is listed; call it directly."))
        }
        ProxyTool::CallReadOnly if !tool.is_read_only => refusal(format!(
            "`{name}` is not known to be read-only; call it through `{}`.",
            list.name_of(ProxyTool::CallGated)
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

fn find(list: &mut ToolList, query: &Query, limit: usize, session: Option<&SessionId>) -> String {
    let directory = list.directory.take().unwrap_or_else(|| directory(list));
    let is_hidden = |entry: &Entry| {
        entry.kind == EntryKind::Tool
            && entry.server == list.options.server
            && list.tools.get(&entry.name).is_some_and(|tool| !tool.is_listed)
    };
    let mut found = Vec::new();
    if let Some(Workspace { folders, .. }) = &list.options.workspace {
        let vectors = discover::vectors(folders, &directory, query);
        let mut discovery = directory.discover(query, &vectors, Breadth::Best(limit), is_hidden);
        discovery.tools.retain(|found| found.is_related);
        journal::note(folders, session, [Happening::Discovery(discovery.record(query, "proxy"))]);
        found.extend(discovery.tools.iter().filter_map(|found| {
            let mut definition = list.lean_definition(&found.entry.name)?;
            let wrapper = if list.tools[&found.entry.name].is_read_only {
                ProxyTool::CallReadOnly
            } else {
                ProxyTool::CallGated
            };
            definition["call_with"] = list.name_of(wrapper).into();
            Some(definition)
        }));
    }
    list.directory = Some(directory);
    match found.is_empty() {
        true => json!({"tools": [], "note": "Nothing matches. Search again by one of these names.", "names": list.hidden().collect::<Vec<_>>()}),
        false => json!({"tools": found}),
    }
    .to_string()
}

/// The night's directory, which knows history and the manifest; or, if that lacks a hidden tool,
/// one made from the definitions alone.
fn directory(list: &ToolList) -> Directory {
    let server = &list.options.server;
    let has_all = |directory: &Directory| {
        let findable = directory
            .entries
            .iter()
            .filter(|entry| entry.server == *server && entry.tier == Tier::Specialized);
        let names: foldhash::HashSet<&str> = findable.map(|entry| &*entry.name).collect();
        list.hidden().all(|name| names.contains(name))
    };
    let published = list
        .options
        .workspace
        .as_ref()
        .and_then(|workspace| discover::read_directory(&workspace.folders).ok());
    published.filter(has_all).unwrap_or_else(|| {
        let definitions =
            list.tools.values().filter_map(|tool| serde_json::from_str(tool.definition.get()).ok());
        Directory::of_tools(
            &definitions.map(|definition| Tool::new(server, definition)).collect_vec(),
        )
    })
}
