//! Lists of tools as people save them: MCP, OpenAI, Anthropic or Markdown.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::markdown;
use crate::error::{Code, Error, Result, json_cause};
use crate::workspace::{Workspace, files};

/// Holds a server's name where its file name cannot.
pub const SERVER_KEY: &str = "toolhone/server";
const EXPECTED: &str = "Give a saved `tools/list` result, an OpenAI or Anthropic tool array, or a Markdown list of tools";

/// JSON is read to 127 levels, and a catalog's file puts two around each tool.
const DEEPEST: usize = 125;
const SCHEMA_FIELDS: &str = "inputSchema input_schema parametersJsonSchema parameters_json_schema parameters args_schema schema";

/// Definitions in MCP's shape, each with a name of its own.
pub struct Listing {
    pub server: Option<String>,
    pub tools: Vec<Map<String, Value>>,
}

impl Listing {
    pub fn read(path: &Path, workspace: &Workspace) -> Result<Listing> {
        let text = files::read_text(path)?;
        let is_json =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let refused =
            |message: &str, line| Error::new(Code::BadFile, message, EXPECTED).at(path, line);
        let (server, entries) = if is_json || text.trim_start().starts_with(['{', '[']) {
            // A paged list is often saved as one response after another.
            let pages: Vec<Value> =
                (serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>())
                    .map_err(|cause| {
                    let (message, hint) = match json_cause(&cause) {
                        deep if deep.contains("recursion") => (
                            "nested deeper than the limit of 128 levels".into(),
                            "Flatten the schema with $ref",
                        ),
                        other => (
                            format!("not valid JSON: {other}"),
                            "Correct the line, or save the list again",
                        ),
                    };
                    Error::new(Code::BadFile, message, hint).at(path, Some(cause.line()))
                })?;
            let lists: Vec<Vec<Value>> = pages.iter().filter_map(entries).collect();
            if lists.is_empty() {
                return Err(refused("holds no list of tools", None));
            }
            if pages
                .last()
                .is_some_and(|page| page.get("result").unwrap_or(page)["nextCursor"].is_string())
            {
                workspace.warn(format!("{}: ends with a nextCursor, so it is one page of a longer list. Import the live server to get all", path.display()));
            }
            (pages[0][SERVER_KEY].as_str().map(str::to_owned), lists.concat())
        } else {
            (
                None,
                Some(markdown::tools(&text))
                    .filter(|tools| !tools.is_empty())
                    .ok_or_else(|| refused("holds no list of tools", None))?,
            )
        };
        let listing = Listing::new(entries, &path.display().to_string(), workspace)?;
        Ok(Listing { server, ..listing })
    }

    /// `origin` names the file or the server in messages.
    pub fn new(entries: Vec<Value>, origin: &str, workspace: &Workspace) -> Result<Listing> {
        let mut names = BTreeSet::new();
        let mut tools = Vec::new();
        for (index, entry) in entries.into_iter().enumerate() {
            let hosted = entry["type"]
                .as_str()
                .filter(|kind| !matches!(*kind, "function" | "custom"))
                .map(str::to_owned);
            let refusal = |what: &str, hint: &str| {
                let name = entry["name"].as_str().or(entry["function"]["name"].as_str());
                let message =
                    format!("{origin}: the schema of `{}` {what}", name.unwrap_or("a tool"));
                Error::new(Code::BadFile, message, hint)
            };
            if depth(&entry) > DEEPEST {
                return Err(refusal(
                    "is nested deeper than the limit of 128 levels",
                    "Flatten it with $ref",
                ));
            }
            let unreadable = refusal(
                "is no JSON object",
                "Correct it, or remove it if the tool takes no arguments",
            );
            let tool = in_mcp_shape(entry);
            if tool.as_ref().is_some_and(|tool| !tool["inputSchema"].is_object()) {
                return Err(unreadable);
            }
            match (tool, hosted) {
                (Some(tool), _) if names.insert(tool["name"].to_string()) => tools.push(tool),
                (Some(tool), _) => workspace.warn(format!(
                    "{origin}: the name {} stands twice; the first is used. Rename or remove one",
                    tool["name"]
                )),
                (None, Some(kind)) => workspace.warn(format!(
                    "{origin}: left out `{kind}`, a provider's own tool with no description to tune"
                )),
                (None, None) => {
                    let message = format!("{origin}: tool number {} has no name", index + 1);
                    return Err(Error::new(
                        Code::BadFile,
                        message,
                        "Give it a `name`, or remove it",
                    ));
                }
            }
        }
        Ok(Listing { server: None, tools })
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn entries(page: &Value) -> Option<Vec<Value>> {
    match page {
        Value::Array(items) => Some(
            items
                .iter()
                .flat_map(|item| entries(item).unwrap_or_else(|| vec![item.clone()]))
                .collect(),
        ),
        Value::Object(one) if one.contains_key("inputSchema") => Some(vec![page.clone()]),
        _ => entries(
            [
                "tools",
                "result",
                "functions",
                "functionDeclarations",
                "function_declarations",
                "toolConfig",
            ]
            .iter()
            .find_map(|field| page.get(field))?,
        ),
    }
}

fn in_mcp_shape(mut entry: Value) -> Option<Map<String, Value>> {
    if let Some(wrapper) = ["function", "toolSpec"].into_iter().find(|key| entry[key].is_object()) {
        entry = entry[wrapper].take();
    }
    if entry["inputSchema"]["json"].is_object() {
        entry["inputSchema"] = entry["inputSchema"]["json"].take();
    }
    let Value::Object(mut tool) = entry else { return None };
    tool.get("name")?.as_str().filter(|name| !name.trim().is_empty())?;
    if !tool.get("inputSchema").is_some_and(Value::is_object) {
        let is_given = |schema: &Value| ![json!(null), json!(""), json!([])].contains(schema);
        let schema =
            SCHEMA_FIELDS.split(' ').find_map(|field| tool.shift_remove(field).filter(is_given));
        let parsed = schema.as_ref().and_then(|schema| serde_json::from_str(schema.as_str()?).ok());
        tool.retain(|field, _| !matches!(field.as_str(), "type" | "strict" | "cache_control"));
        tool.insert("inputSchema".into(), parsed.or(schema).unwrap_or(json!({"type": "object"})));
    }
    Some(tool)
}
