//! A span as it was sent, in either encoding, and what its attributes mean in the GenAI, MCP,
//! OpenInference and Vercel conventions.

use itertools::Itertools;
use serde_json::Value;
use toolhone_base::{ErrorKind, SessionId, key};
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, text};

use super::request::request_of;
use super::span::{Called, Exposure, Mishap, Role, Span};
use super::toolset::Toolsets;
use crate::call::{Arguments, LONGEST_REQUEST};
use crate::cause;
use crate::ending::Ending;

/// The attributes that hold each thing, in one convention or another.
const TOOL_NAME: &[&str] = &["gen_ai.tool.name", "tool.name", "ai.toolCall.name", "mcp.tool.name"];
const ARGUMENTS: &[&str] = &[
    "gen_ai.tool.call.arguments",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "gcp.vertex.agent.tool_call_args",
    "input.value",
];
const RESULT: &[&str] = &["gen_ai.tool.call.result", "ai.toolCall.result", "output.value"];
const TOKENS: [&[&str]; 3] = [
    &[
        "gen_ai.usage.input_tokens",
        "llm.token_count.prompt",
        "ai.usage.inputTokens",
        "ai.usage.promptTokens",
    ],
    &[
        "gen_ai.usage.output_tokens",
        "llm.token_count.completion",
        "ai.usage.outputTokens",
        "ai.usage.completionTokens",
    ],
    &["gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read"],
];
/// The better first. Several conversations may share one connection to a server.
const SESSION: [&str; 4] =
    ["toolhone.session", "gen_ai.conversation.id", "session.id", "ai.telemetry.metadata.sessionId"];

/// How the names of agent frameworks' attributes begin. A Collector may have other traces too.
const FRAMEWORKS: &str =
    "gen_ai. llm. ai. openinference. traceloop. langfuse. langsmith. gcp.vertex.agent. crew";
/// Among a span's flags, it says that the parent is in another process.
const REMOTE_PARENT: u32 = 0x200;
/// Bytes of a name that are kept.
const LONGEST_NAME: usize = 200;

/// A shorter argument is as likely to be a word of the error's own.
const SHORTEST_VALUE: usize = 6;

pub const NO_IDS: &str = "a span has no trace id or no span id";

pub struct Sent {
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub flags: u32,
    pub name: String,
    pub start: Option<i64>,
    pub end: Option<i64>,
    pub has_error_status: bool,
    pub status_message: String,
    /// The sender dropped some of its attributes.
    pub is_cut: bool,
    /// A plain object.
    pub attributes: Value,
    pub events: Vec<SentEvent>,
}

pub struct SentEvent {
    pub name: String,
    pub time: Option<i64>,
    pub attributes: Value,
}

pub fn clean_name(name: &str) -> String {
    let name = text::redact_name(name);
    name[..name.floor_char_boundary(LONGEST_NAME)].into()
}

impl Sent {
    pub fn first(&self, names: &[&str]) -> &Value {
        let mut given = names.iter().map(|name| &self.attributes[name]);
        given.find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    /// All that is kept of it. None if it lacks the ids that every span must have.
    pub fn reduce(self, resource: &Value, toolsets: &Toolsets) -> Option<Span> {
        let is_id = |id: &str| id.bytes().any(|digit| digit != b'0');
        if !is_id(&self.trace) || !is_id(&self.id) {
            return None;
        }
        let tokens = TOKENS.map(|names| self.first(names).number().unwrap_or(0));
        let (role, is_root) = (self.role(), !is_id(&self.parent));
        let call = role.is_call().then(|| self.call());
        let is_top = is_root || self.flags & REMOTE_PARENT != 0;
        let request = request_of(&self.attributes, is_top).filter(|_| call.is_none());
        let is_paused = self.is_paused();
        let exposures = self.events.iter().filter_map(exposure).collect_vec();
        let by_exposure = exposures.iter().find(|it| !it.session.is_empty());
        Some(Span {
            session: by_exposure
                .map(|it| (0, it.session.clone()))
                .or_else(|| self.session(resource)),
            service: clean_name(resource["service.name"].text()),
            has_remote_parent: is_top && !is_root,
            role,
            mishap: self.mishap(role).filter(|_| !is_paused),
            is_paused,
            denied: self.events.iter().filter_map(denied).collect(),
            request: request.map(|(directness, request)| {
                (directness, text::redact_within(&request, LONGEST_REQUEST).into())
            }),
            tokens,
            toolsets: toolsets.of(&self, call.as_ref().map(|call| &call.name)),
            wanted: if call.is_none() { self.wanted() } else { Vec::new() },
            call,
            exposures,
            trace: self.trace,
            id: self.id,
            parent: if is_root { String::new() } else { self.parent },
            start: self.start,
            end: self.end,
            ..Span::default()
        })
    }

    fn role(&self) -> Role {
        let [operation, kind, method] =
            ["gen_ai.operation.name", "openinference.span.kind", "mcp.method.name"]
                .map(|name| self.attributes[name].text());
        let is_of_a_framework = |(name, _): (&String, _)| {
            FRAMEWORKS.split(' ').any(|opening| name.starts_with(opening))
        };
        // The OpenAI Agents SDK's span does not bear the name that the model called.
        let is_handoff = self.name.starts_with("handoff") && self.first(TOOL_NAME).is_null();
        if method == "tools/call" {
            Role::McpCall
        } else if operation == "execute_tool"
            || (kind == "TOOL" && !is_handoff)
            || self.name == "ai.toolCall"
        {
            Role::Call
        } else if text::listed("chat text_completion generate_content", operation)
            || kind == "LLM"
            || (self.name.starts_with("ai.") && self.name.contains(".do"))
        {
            Role::Model
        } else if method.is_empty() && self.attributes.fields().any(is_of_a_framework) {
            Role::Agent
        } else {
            Role::Other
        }
    }

    fn session(&self, resource: &Value) -> Option<(u8, String)> {
        let last = [&resource["session.id"], &self.attributes["mcp.session.id"]];
        let named = SESSION.iter().map(|name| &self.attributes[name]).chain(last).map(Lenient::id);
        let (rank, name) = (0..).zip(named).find(|(_, name)| !name.trim().is_empty())?;
        Some((rank, text::redact_name(&SessionId::trimmed(&name)).into()))
    }

    fn call(&self) -> Called {
        let in_title =
            ["tools/call", "execute_tool "].iter().find_map(|it| self.name.split_once(it));
        let in_title = in_title.map_or(&*self.name, |(_, name)| name.trim());
        let name = clean_name(self.first(TOOL_NAME).as_str().unwrap_or(in_title));
        let Arguments { shape, digest, command, target, .. } =
            Arguments::of(&ToolName::bare(&name), self.first(ARGUMENTS));
        Called { name, shape, digest, command, target }
    }

    /// Some versions of these frameworks also mark such a span as an error.
    fn is_paused(&self) -> bool {
        let is_interrupt = |event: &SentEvent| {
            event.attributes["exception.type"].text().ends_with("GraphInterrupt")
        };
        self.attributes["pydantic_ai.tool.deferral.name"].is_string()
            || self.events.iter().any(is_interrupt)
    }

    fn mishap(&self, role: Role) -> Option<Mishap> {
        let result = if role.is_call() { self.first(RESULT) } else { &Value::Null };
        let (error, handled) = (&self.attributes["error.type"], handled_error(result));
        if error.is_null() && !self.has_error_status && handled.is_none() {
            return None;
        }
        let exception = self.events.iter().rfind(|event| event.name == "exception");
        let exception = exception.map(|event| event.attributes["exception.message"].text());
        let said = [Some(&*self.status_message), exception, handled.as_deref(), result.as_str()];
        let said = said.into_iter().flatten().find(|it| !it.is_empty()).unwrap_or_default();
        let cause = format!("{} {said}", error.id());
        let Ending { error_kind, .. } = Ending::failure(cause.trim());
        let message =
            text::when(role.is_call(), cause::of_error(&self.without_arguments(cause.trim())));
        let is_about_a_name = error_kind == Some(ErrorKind::UnknownTool) && !role.is_call();
        // The message keeps no quoted name, so the words of the whole are needed to tell which.
        let words = cause.split(|it: char| !it.is_alphanumeric() && !"_-.".contains(it));
        let words = words.filter(|word| is_about_a_name && !word.is_empty()).take(40);
        let words = words.map(|word| key(&[word.trim_end_matches('.').as_bytes()]));
        Some(Mishap { kind: error_kind, message, unknown_among: words.collect() })
    }

    /// An error often repeats what the tool was given.
    fn without_arguments(&self, error: &str) -> String {
        let arguments = self.first(ARGUMENTS).unquoted();
        let values = arguments
            .fields()
            .map(|(_, value)| value)
            .chain([&*arguments])
            .flat_map(|it| it.items());
        let values = values.filter_map(Value::as_str).filter(|it| it.len() >= SHORTEST_VALUE);
        values.fold(error.into(), |error, value| error.replace(value, "<value>"))
    }

    /// The tools that the model's reply calls.
    fn wanted(&self) -> Vec<String> {
        let flattened = self.attributes.fields().filter(|(name, _)| {
            name.starts_with("llm.output_messages.") && name.ends_with(".tool_call.function.name")
        });
        let [messages, calls] = ["gen_ai.output.messages", "ai.response.toolCalls"]
            .map(|name| self.attributes[name].unquoted());
        let parts = messages.list().iter().flat_map(|message| message["parts"].list());
        let parts = parts.filter(|part| part["type"] == "tool_call").chain(calls.list());
        // A provider runs its own tools, and they are in no list.
        let parts =
            parts.filter(|part| part["builtin"] != true && part["providerExecuted"] != true);
        let names = parts.map(|part| part["name"].or(&part["toolName"]));
        let names = names.chain(flattened.map(|(_, name)| name)).filter_map(Value::as_str);
        names.unique().map(clean_name).collect()
    }
}

/// What a result says, if it is an error that the framework handed to the model.
fn handled_error(result: &Value) -> Option<String> {
    if result.as_str().is_some_and(|text| !text.contains("rror")) {
        return None;
    }
    let result = result.unquoted();
    let message = result["data"].or(&result["kwargs"]).or(&result);
    let is_error = (message["status"] == "error" && message["tool_call_id"].is_string())
        || result["isError"] == true;
    is_error.then(|| message["content"].prose().into())
}

/// The tool whose call was turned down.
fn denied(event: &SentEvent) -> Option<String> {
    let is_denial = event.attributes["pydantic_ai.approval.approved"] == false;
    is_denial.then(|| clean_name(event.attributes["gen_ai.tool.name"].text()))
}

/// By the convention for feature flags, under its present names and its former ones.
fn exposure(event: &SentEvent) -> Option<Exposure> {
    let flag = |name: &str| &event.attributes[format!("feature_flag.{name}")];
    let is_ours = text::listed("feature_flag.evaluation feature_flag", &event.name)
        && flag("provider.name").or(flag("provider_name")) == "toolhone";
    Some(Exposure {
        arm: flag("result.variant")
            .or(flag("variant"))
            .as_str()
            .filter(|_| is_ours)?
            .parse()
            .ok()?,
        trial: clean_name(flag("version").as_str()?),
        tool: clean_name(flag("key").text()),
        session: text::redact_name(&SessionId::trimmed(&flag("context.id").id())).into(),
        time: event.time,
    })
}
