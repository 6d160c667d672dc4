use std::io::{self, BufRead, Read, Write};

use clap::{CommandFactory, Parser};
use serde_json::{Map, Value, json};

use super::{Context, Effect, Reply, Spec};
use crate::cli::Cli;
use crate::cli::lists::cell;
use crate::error::{Code, Error, Result};
use crate::workspace::Workspace;
use crate::{mcp, text};

/// Offer discover, describe, route and the report as a stdio MCP server
///
/// Its `route` only chooses; it never makes a call.
#[derive(clap::Args)]
pub struct Args {}

pub const SPECS: &[Spec] = &[Spec::of::<Map<String, Value>>("serve", Effect::Appends, &["serve"])];

/// Each command with the inputs that an agent may give, the positional one first. None of them
/// names a file or a program.
const OFFERED: [(&str, &[&str]); 4] = [
    (
        "discover",
        &[
            "request",
            "earlier",
            "recent_output",
            "recent_tool",
            "session",
            "limit",
            "tools",
            "prompt",
        ],
    ),
    ("describe", &["tool"]),
    ("route", &["request", "earlier", "recent_output", "recent_tool", "session", "server"]),
    ("report", &["all", "since", "until", "server", "project", "tool"]),
];
const REVISIONS: [&str; 4] = [mcp::HANDSHAKE, "2025-06-18", "2025-03-26", "2024-11-05"];
const INSTRUCTIONS: &str = "Call discover with the user's request to learn which tools fit it, and describe for one tool in full.";

pub fn run(_: Args, context: &Context<'_>) -> Result<Reply> {
    let (mut input, mut line) = (io::stdin().lock(), Vec::new());
    while input
        .by_ref()
        .take(mcp::LONGEST_MESSAGE)
        .read_until(b'\n', &mut line)
        .is_ok_and(|read| read > 0)
    {
        let reply = match serde_json::from_slice(&line) {
            _ if line.trim_ascii().is_empty() => None,
            Ok(Value::Array(batch)) => {
                Some(batch.iter().filter_map(|message| reply_to(message, context)).collect())
                    .filter(|replies| *replies != json!([]))
            }
            Ok(message) => reply_to(&message, context),
            Err(_) => Some(failure(&Value::Null, -32700, "Parse error")),
        };
        if reply.is_some_and(|reply| writeln!(io::stdout(), "{reply}").is_err()) {
            break;
        }
        line.clear();
    }
    Reply::silent()
}

fn failure(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

fn reply_to(message: &Value, context: &Context<'_>) -> Option<Value> {
    let (id, method, params) =
        (message.get("id")?, message["method"].as_str()?, &message["params"]);
    let capabilities = json!({"tools": {}});
    let mut result = match method {
        "initialize" => {
            let revision = REVISIONS
                .into_iter()
                .find(|known| params["protocolVersion"] == *known)
                .unwrap_or(mcp::HANDSHAKE);
            json!({"protocolVersion": revision, "capabilities": capabilities, "serverInfo": mcp::identity(), "instructions": INSTRUCTIONS})
        }
        "server/discover" => json!({
            "supportedVersions": [mcp::STATELESS], "capabilities": capabilities, "instructions": INSTRUCTIONS,
            "_meta": {"io.modelcontextprotocol/serverInfo": mcp::identity()},
        }),
        "ping" => json!({}),
        "tools/list" => json!({"tools": OFFERED.map(|(name, inputs)| definition(name, inputs))}),
        "tools/call" => match OFFERED.into_iter().find(|(name, _)| params["name"] == *name) {
            Some((name, inputs)) => call(name, inputs, &params["arguments"], context)
                .unwrap_or_else(|fault| {
                    mcp::text_result(&format!("{fault}. {}", fault.hint()), true)
                }),
            None => {
                return Some(failure(
                    id,
                    -32602,
                    &format!("Unknown tool: {}", cell(&params["name"])),
                ));
            }
        },
        _ => return Some(failure(id, -32601, "Method not found")),
    };
    if params["_meta"].get(mcp::REVISION_KEY).is_some() {
        result["resultType"] = "complete".into();
        if method != "tools/call" {
            (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        }
    }
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

fn definition(name: &str, inputs: &[&str]) -> Value {
    let mut schema = crate::cli::spec::schema(&Cli::command(), name)["inputSchema"].take();
    if let Some(properties) = schema["properties"].as_object_mut() {
        properties.retain(|input, _| inputs.contains(&input.as_str()));
        properties.values_mut().for_each(|property| {
            property["description"] =
                cell(&property["description"]).replace("; `-` is standard input", "").into()
        });
    }
    let description = match name {
        "discover" => {
            "Find the few tools that a request needs, with the reasons and each one's card."
        }
        "describe" => "Get one tool's original definition, in full.",
        "route" => {
            "Pick the one best tool for a request, with a confidence and alternatives. It calls nothing."
        }
        _ => {
            "Get the nightly report: what to do, where tokens go, which tools are passed over, and how trials stand."
        }
    };
    // Only toolhone's own state is written to.
    json!({"name": name, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": true, "openWorldHint": false}})
}

/// Runs the command as its command line would, on the workspace as it is now.
fn call(name: &str, inputs: &[&str], arguments: &Value, context: &Context<'_>) -> Result<Value> {
    let refusal = |message: String| {
        Error::new(
            Code::Usage,
            format!("Invalid arguments: {message}"),
            format!("It takes {}", inputs.join(", ")),
        )
    };
    let mut words = vec!["toolhone".to_owned(), name.into()];
    for (input, value) in arguments.as_object().into_iter().flatten() {
        if !inputs.contains(&input.as_str()) {
            return Err(refusal(format!("there is no `{input}`")));
        }
        for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            // A space keeps text from passing for a flag, or for standard input, which is the connection.
            let (flag, text) = (input.replace('_', "-"), cell(value));
            let text = if text.starts_with('-') { format!(" {text}") } else { text };
            match value {
                Value::Null | Value::Bool(false) => {}
                _ if input == inputs[0] && name != "report" => words.push(text),
                Value::Bool(true) => words.push(format!("--{flag}")),
                _ => words.push(format!("--{flag}={text}")),
            }
        }
    }
    let first_paragraph = |cause: clap::Error| {
        text::one_line(
            cause
                .to_string()
                .split("\n\n")
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: "),
        )
    };
    let Cli { global, command } =
        Cli::try_parse_from(words).map_err(|cause| refusal(first_paragraph(cause)))?;
    let workspace = Workspace::open(Some(&context.root), &context.global.settings)?;
    let reply =
        command.unwrap_or_default().run(&Context { workspace: &workspace, global: &global })?;
    // The report's JSON is far too long for a model; the others' is what it needs.
    let is_prose = name == "report" || arguments["prompt"] == true;
    let mut result =
        mcp::text_result(&if is_prose { reply.text } else { reply.result.to_string() }, false);
    if !is_prose {
        result["structuredContent"] = reply.result;
    }
    Ok(result)
}
