//! What is kept of a call's arguments.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;
use serde_json::value::RawValue;
use toolhone_base::{EntryKind, ErrorKind, key};
use toolhone_core::json::Lenient;
use toolhone_core::{LAUNCHERS, ProxyTool, ToolName, kind_of_target, text};
use toolhone_loader::journal::RelayedCall;

use crate::listing;

/// Bytes of a shell command that are kept.
pub const LONGEST_COMMAND: usize = 2000;
/// Bytes of a request that are kept.
pub const LONGEST_REQUEST: usize = 4000;
const SHELLS: &str = "bash shell sh powershell terminal shell_command exec_command local_shell \
    run_shell_command execute_bash run_command run_terminal_cmd bash_command";

#[derive(Default)]
pub struct Arguments {
    /// Names and types, in name order: `limit:number,path:string`.
    pub shape: String,
    pub digest: u64,
    /// The command line, if the tool is a shell.
    pub command: String,
    /// The skill or sub-agent that a client's own tool ran, or the tool behind a proxy's wrapper.
    pub target: String,
    // The rest show uses, and are not stored.
    /// The file that a client's own tool read.
    pub read_path: String,
    /// The skills whose file a shell command names, anywhere in its whole length.
    pub skills_named: Vec<String>,
    /// The server whose resource was read.
    pub resource_server: String,
    /// What a sub-agent was told to do.
    pub brief: String,
}

impl Arguments {
    /// From JSON text. Anything but an object is free text.
    pub fn read(name: &ToolName, json: &str) -> Self {
        if json.is_empty() || json == "null" {
            return Arguments::default();
        }
        let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(json) else {
            let (shape, digest) = ("text".into(), key(&[json.as_bytes()]));
            return Arguments { shape, digest, ..Self::default() };
        };
        let text_of = |field: &str| serde_json::from_str::<String>(fields.get(field)?.get()).ok();
        let is_wrapper =
            !name.builtin && ProxyTool::in_name(&name.tool).is_some_and(ProxyTool::is_wrapper);
        if let Some(target) = is_wrapper.then(|| text_of("name")).flatten() {
            let inner = fields.get("arguments").map_or("{}", |inner| inner.get());
            return Arguments { target, ..Arguments::read(&ToolName::default(), inner) };
        }
        let builtin = if name.builtin { name.tool.as_str() } else { "" };
        let first_if = |applies: bool, names: &[&str]| {
            let given = names.iter().filter(|_| applies).filter_map(|field| text_of(field));
            given.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
        };
        let launcher = LAUNCHERS.iter().find(|(name, ..)| *name == builtin);
        let target = launcher.map(|&(_, _, names, default)| match first_if(true, names) {
            given if given.is_empty() => default.to_owned(),
            // A command comes with its arguments.
            given if given.starts_with('/') => given[1..].split(' ').take(1).collect(),
            given => given,
        });
        let mut shape = String::new();
        for (field, value) in fields.iter().take(64) {
            let comma = if shape.is_empty() { "" } else { "," };
            shape.extend([comma, &text::clip(field, 64), ":", type_of(value)]);
        }
        let parsed = |raw: &str| serde_json::from_str::<Value>(raw).ok();
        let command = (fields.get("command").or_else(|| fields.get("cmd")))
            .filter(|_| text::listed(SHELLS, &name.tool.to_ascii_lowercase()))
            .and_then(|command| parsed(command.get()));
        // Only a server's calls are also seen by the proxy, which may spell the JSON otherwise.
        let canonical = if name.builtin { None } else { parsed(json).map(digest_of_arguments) };
        Arguments {
            shape: text::redact(&shape).into_owned(),
            digest: canonical.unwrap_or_else(|| key(&[json.as_bytes()])),
            command: command.as_ref().map(command_line).unwrap_or_default(),
            target: text::redact_within(&target.unwrap_or_default(), 200).into_owned(),
            read_path: first_if(
                matches!(builtin, "Read" | "read_file" | "read" | "view"),
                &["file_path", "absolute_path", "path", "filePath"],
            ),
            skills_named: listing::skills_in(&command.unwrap_or_default().prose()).collect(),
            resource_server: first_if(
                matches!(builtin, "ReadMcpResourceTool" | "read_mcp_resource"),
                &["server"],
            ),
            brief: first_if(
                kind_of_target(builtin) == Some(EntryKind::Agent),
                &["prompt", "message"],
            ),
        }
    }

    /// From a value, or from the JSON that it holds as a string.
    pub fn of(name: &ToolName, arguments: &Value) -> Self {
        match arguments {
            Value::String(json) => Arguments::read(name, json),
            other => Arguments::read(name, &other.to_string()),
        }
    }
}

/// Equal for equal arguments, whatever their order and spelling.
pub fn digest_of_arguments(mut arguments: Value) -> u64 {
    arguments.sort_all_objects();
    key(&[arguments.to_string().as_bytes()])
}

fn type_of(value: &RawValue) -> &'static str {
    match value.get().as_bytes().first() {
        Some(b'"') => "string",
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    }
}

fn command_line(command: &Value) -> String {
    let line = match command.list() {
        [] => command.text().to_owned(),
        [_, flag, script] if matches!(flag.text(), "-c" | "-lc" | "-Command") => {
            script.text().to_owned()
        }
        words => words.iter().map(Lenient::text).join(" "),
    };
    text::redact_within(&line, LONGEST_COMMAND).into_owned()
}

/// A call for the journal, whose `arguments` are JSON text.
pub fn relayed_call(
    server: &str,
    tool: &str,
    arguments: &str,
    failure: Option<ErrorKind>,
) -> RelayedCall {
    let Arguments { shape, digest, .. } =
        Arguments::read(&ToolName::on_server(server, tool), arguments);
    let (server, tool, error_kind) = (server.into(), tool.into(), failure);
    RelayedCall { server, tool, shape, digest, error_kind, ..RelayedCall::default() }
}
