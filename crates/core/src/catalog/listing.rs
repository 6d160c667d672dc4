//! Lists of tools as people save them: MCP, OpenAI, Anthropic or Markdown.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use serde_json::{Map, Value, json};
use toolhone_base::{Code, Error, Result, json_cause, warn};

use super::markdown;
use crate::json::{Lenient, TOO_DEEP};
use crate::text::listed;

/// Holds a server's name where its file name cannot.
pub const SERVER_KEY: &str = "toolhone/server";
const EXPECTED: &str = "Give a saved `tools/list` result, an OpenAI or Anthropic tool array, or a Markdown list of tools";

/// JSON is read to 127 levels, and a catalog's file puts two around each tool.
const DEEPEST: usize = 125;
const LIST_FIELDS: &str =
    "tools result functions functionDeclarations function_declarations toolConfig";

const SCHEMA_FIELDS: &str = "inputSchema input_schema parametersJsonSchema parameters_json_schema parameters args_schema schema";

/// Definitions in MCP's shape, each with a name of its own.
pub struct Listing {
    pub server: Option<String>,
    pub tools: Vec<Map<String, Value>>,
}

impl Listing {
    /// From the text of the file at `path`.
    pub fn parse(text: &str, path: &Path) -> Result<Listing> {
        let is_json = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
        let (mut server, origin) = (None, path.display().to_string());
        let entries = if is_json || text.trim_start().starts_with(['{', '[']) {
            // A paged list is often saved as one response after another.
            let pages = serde_json::Deserializer::from_str(text).into_iter().try_collect();
            let pages: Vec<Value> =
                pages.map_err(|cause| not_json(&cause).at(path, Some(cause.line())))?;
            let lists = pages.iter().filter_map(entries).collect_vec();
            if !lists.is_empty()
                && pages.last().is_some_and(|it| it["result"].or(it)["nextCursor"].is_string())
            {
                warn!(
                    "{origin}: ends with a nextCursor, so it is one page of a longer list. Import the live server to get all"
                );
            }
            server = pages.first().and_then(|page| page[SERVER_KEY].as_str()).map(str::to_owned);
            (!lists.is_empty()).then(|| lists.concat())
        } else {
            Some(markdown::tools(text)).filter(|tools| !tools.is_empty())
        };
        let none = || Error::new(Code::BadFile, "holds no list of tools", EXPECTED).at(path, None);
        Ok(Listing { server, ..Listing::new(entries.ok_or_else(none)?, &origin)? })
    }

    /// `origin` names the file or the server in messages.
    pub fn new(entries: Vec<Value>, origin: &str) -> Result<Listing> {
        let mut names = BTreeSet::new();
        let mut tools = Vec::new();
        for (index, entry) in entries.into_iter().enumerate() {
            let hosted = entry["type"].as_str().filter(|kind| !listed("function custom", kind));
            let hosted = hosted.map(str::to_owned);
            let refusal = |what: &str, hint: &str| {
                let name = entry["name"].as_str().or(entry["function"]["name"].as_str());
                let message =
                    format!("{origin}: the schema of `{}` {what}", name.unwrap_or("a tool"));
                Error::new(Code::BadFile, message, hint)
            };
            if depth(&entry) > DEEPEST {
                return Err(refusal(&format!("is {TOO_DEEP}"), "Flatten it with $ref"));
            }
            let hint = "Correct it, or remove it if the tool takes no arguments";
            let unreadable = refusal("is no JSON object", hint);
            let tool = in_mcp_shape(entry);
            if tool.as_ref().is_some_and(|tool| !tool["inputSchema"].is_object()) {
                return Err(unreadable);
            }
            match (tool, hosted) {
                (Some(tool), _) if names.insert(tool["name"].to_string()) => tools.push(tool),
                (Some(tool), _) => warn!(
                    "{origin}: the name {} stands twice; the first is used. Rename or remove one",
                    tool["name"]
                ),
                (None, Some(kind)) => warn!(
                    "{origin}: left out `{kind}`, a provider's own tool with no description to tune"
                ),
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

fn not_json(cause: &serde_json::Error) -> Error {
    match json_cause(cause) {
        deep if deep.contains("recursion") => {
            Error::new(Code::BadFile, TOO_DEEP, "Flatten the schema with $ref")
        }
        other => {
            let hint = "Correct the line, or save the list again";
            Error::new(Code::BadFile, format!("not valid JSON: {other}"), hint)
        }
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
            items.iter().flat_map(|it| entries(it).unwrap_or_else(|| vec![it.clone()])).collect(),
        ),
        Value::Object(one) if one.contains_key("inputSchema") => Some(vec![page.clone()]),
        _ => entries(LIST_FIELDS.split(' ').find_map(|field| page.get(field))?),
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
