//! What is kept of a call's name, arguments and result.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::RegexSet;
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::Lenient;
use super::{cause, listing};
use crate::model::{EntryKind, ErrorKind, Outcome, OwnTool, key};
use crate::text::{self, pattern};

/// Bytes of a shell command that are kept.
pub const LONGEST_COMMAND: usize = 2000;
/// Bytes of a request that are kept.
pub const LONGEST_REQUEST: usize = 4000;
/// Bytes of a result that are looked at.
pub const RESULT_HEAD: usize = 600;
const SHELLS: &str = "bash shell sh powershell terminal shell_command exec_command local_shell \
    run_shell_command execute_bash run_command run_terminal_cmd bash_command";

/// `mcp__linear__get_issue` gives `linear` and `get_issue`.
pub fn split_mcp_name(name: &str) -> Option<(&str, &str)> {
    let (server, tool) = name.strip_prefix("mcp__")?.split_once("__")?;
    (!server.is_empty() && !tool.is_empty()).then_some((server, tool))
}

/// The clients' own tools that run a skill or a sub-agent: the arguments that may name it, and
/// what runs if none does.
const LAUNCHERS: [(&str, EntryKind, &[&str], &str); 8] = [
    ("Skill", EntryKind::Skill, &["skill", "command", "name"], ""),
    ("SlashCommand", EntryKind::Skill, &["command"], ""),
    ("activate_skill", EntryKind::Skill, &["name"], ""),
    ("Agent", EntryKind::Agent, &["subagent_type"], "general-purpose"),
    ("Task", EntryKind::Agent, &["subagent_type"], "general-purpose"),
    ("spawn_agent", EntryKind::Agent, &["agent_type"], "default"),
    ("invoke_agent", EntryKind::Agent, &["agent_name"], ""),
    ("delegate_to_agent", EntryKind::Agent, &["agent_name"], ""),
];

/// What a client's own tool runs, if that is a skill or a sub-agent.
pub fn kind_of_target(tool: &str) -> Option<EntryKind> {
    LAUNCHERS.iter().find(|(name, ..)| *name == tool).map(|&(_, kind, ..)| kind)
}

/// A tool as a log names it.
#[derive(Clone, Debug, Default)]
pub struct Name {
    pub server: String,
    pub tool: String,
    pub builtin: bool,
}

impl Name {
    /// In a coding agent's transcript, where a bare name is the client's own tool.
    pub fn in_client(name: &str) -> Self {
        let named = Name::bare(name);
        Name { builtin: named.server.is_empty(), ..named }
    }

    /// Anywhere else, where a bare name may be a catalog tool.
    pub fn bare(name: &str) -> Self {
        let (server, tool) = split_mcp_name(name).unwrap_or(("", name));
        Name::on_server(server, tool)
    }

    pub fn on_server(server: &str, tool: &str) -> Self {
        Name { server: server.into(), tool: tool.into(), builtin: false }
    }
}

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
    pub fn read(name: &Name, json: &str) -> Self {
        if json.is_empty() || json == "null" {
            return Arguments::default();
        }
        let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(json) else {
            return Arguments {
                shape: "text".into(),
                digest: key(&[json.as_bytes()]),
                ..Self::default()
            };
        };
        let text_of = |field: &str| serde_json::from_str::<String>(fields.get(field)?.get()).ok();
        let is_wrapper =
            !name.builtin && OwnTool::in_name(&name.tool).is_some_and(OwnTool::is_wrapper);
        if let Some(target) = is_wrapper.then(|| text_of("name")).flatten() {
            let inner = fields.get("arguments").map_or("{}", |inner| inner.get());
            return Arguments { target, ..Arguments::read(&Name::default(), inner) };
        }
        let own = if name.builtin { name.tool.as_str() } else { "" };
        let first_if = |applies: bool, names: &[&str]| {
            let given = names.iter().filter(|_| applies).filter_map(|field| text_of(field));
            given.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
        };
        let launcher = LAUNCHERS.iter().find(|(name, ..)| *name == own);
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
                matches!(own, "Read" | "read_file"),
                &["file_path", "absolute_path"],
            ),
            skills_named: listing::skills_in(&command.unwrap_or_default().prose()).collect(),
            resource_server: first_if(
                matches!(own, "ReadMcpResourceTool" | "read_mcp_resource"),
                &["server"],
            ),
            brief: first_if(kind_of_target(own) == Some(EntryKind::Agent), &["prompt", "message"]),
        }
    }

    /// From a value, or from the JSON that it holds as a string.
    pub fn of(name: &Name, arguments: &Value) -> Self {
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
        words => words.iter().map(Lenient::text).collect::<Vec<_>>().join(" "),
    };
    text::redact_within(&line, LONGEST_COMMAND).into_owned()
}

/// How a call ended.
#[derive(Clone, Default)]
pub struct Ending {
    pub outcome: Outcome,
    pub error_kind: Option<ErrorKind>,
    pub duration_ms: Option<u64>,
    /// Status 1 and no output, which from a search means "nothing found".
    pub silent_exit: bool,
    /// Of a failure, the line that names its cause.
    pub message: String,
    /// The length of the result's text.
    pub bytes: usize,
}

impl Ending {
    pub fn new(outcome: Outcome) -> Self {
        Ending { outcome, ..Ending::default() }
    }

    pub fn failure(message: &str) -> Self {
        Ending {
            error_kind: Some(error_kind(message)),
            message: cause::of_error(message),
            ..Ending::new(Outcome::Failure)
        }
    }

    pub fn exit(status: i64, output: &str) -> Self {
        if status == 0 {
            return Ending::new(Outcome::Success);
        }
        let silent_exit = status == 1 && output.trim().is_empty();
        Ending {
            error_kind: Some(ErrorKind::ExitStatus),
            silent_exit,
            message: cause::of_output(output),
            ..Ending::new(Outcome::Failure)
        }
    }

    /// An Anthropic `tool_result` with `is_error`, which also covers denials and cancellations.
    pub fn from_error_result(message: &str, denial_kind: &str) -> Self {
        let cancelled = pattern!(
            r"^(?:<tool_use_error>(?:Sibling tool call errored|Cancelled: parallel)|\[Request interrupted)"
        );
        let denied = pattern!(
            r"(?s)^(?:The user doesn.t want to|Permission (?:to use|for this action) .*denied",
            r"|Claude requested permissions|This (?:Bash )?command [^\n]*requires? approval",
            r"|Hook PreToolUse:[^ ]+ denied|PreToolUse:[^ ]+ hook error)"
        );
        let exit = message.strip_prefix("Exit code ").and_then(|rest| {
            let (status, output) = rest.split_once('\n').unwrap_or((rest, ""));
            Some(Ending::exit(status.trim().parse().ok().filter(|&status| status != 0)?, output))
        });
        if denial_kind == "interrupted" || cancelled.is_match(message) {
            Ending::new(Outcome::Cancelled)
        } else if !denial_kind.is_empty() || denied.is_match(message) {
            Ending::new(Outcome::Denied)
        } else {
            exit.unwrap_or_else(|| Ending::failure(message))
        }
    }

    pub fn lasting(self, duration_ms: Option<u64>) -> Self {
        Ending { duration_ms, ..self }
    }

    pub fn sized(self, bytes: usize) -> Self {
        Ending { bytes, ..self }
    }
}

/// Phrases that show each kind of error, the most telling kind first.
const SIGNS: [(ErrorKind, &str); 9] = [
    // What is required here is the server's to have, and no argument.
    (
        ErrorKind::Permission,
        "(?:api[ _-]?key|(?:access|api|auth|bearer)[ _-]?token|credentials?|authentication|authorization|log ?in|environment variable)\
         (?: [a-z_]+)? (?:is |are )?(?:required|missing|not set)",
    ),
    (
        ErrorKind::UnknownTool,
        "no such tool|unknown tool|unsupported call|not found in registry|tool not found",
    ),
    (
        ErrorKind::InvalidParams,
        "-32602|validationerror|validation error|invalid param|invalid_param|invalid arg|invalid_arg\
             |invalid input|missing required|required param|is required|required property|parse function arguments",
    ),
    (ErrorKind::Timeout, "timed out|timeout|timed_out|deadline exceeded"),
    (ErrorKind::RateLimit, "rate limit|rate_limit|too many requests|quota| 429"),
    (
        ErrorKind::Connection,
        "unable to connect|econn|connection|not connected|enotfound|fetch failed| 502| 503",
    ),
    (
        ErrorKind::Permission,
        "permission denied|unauthorized|forbidden|eacces|authenticat| 401| 403",
    ),
    (ErrorKind::TooLarge, "exceeds maximum|too large|too long"),
    (ErrorKind::NotFound, "not found|not_found|does not exist|no such file|enoent| 404"),
];

pub fn error_kind(message: &str) -> ErrorKind {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(SIGNS.map(|(_, phrases)| format!("(?i-u){phrases}")))
            .expect("the phrases are valid")
    });
    let head = &message[..message.floor_char_boundary(RESULT_HEAD)];
    let first =
        PATTERNS.is_match(head).then(|| PATTERNS.matches(head).into_iter().next()).flatten();
    first.map_or(ErrorKind::Other, |index| SIGNS[index].0)
}
