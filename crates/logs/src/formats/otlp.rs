//! OTLP JSON traces, in the GenAI, MCP, OpenInference and Vercel conventions. A trace is a request.

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use toolhone_base::settings::Scavenge;
use toolhone_base::{Outcome, key, time};
use toolhone_core::event::{Offer, TokenUsage};
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, text};

use crate::call::{Arguments, LONGEST_REQUEST};
use crate::ending::Ending;
use crate::output::Output;
use crate::reader::{Fault, Reader};
use crate::records::Record;
use crate::transcript::Transcript;

/// The attributes that hold each thing, in one convention or another.
const TOOL_NAME: &str = "gen_ai.tool.name tool.name ai.toolCall.name";
const DESCRIPTION: &str = "gen_ai.tool.description tool.description";
const DEFINITIONS: &str = "gen_ai.tool.definitions ai.prompt.tools";
const ARGUMENTS: &str = "gen_ai.tool.call.arguments ai.toolCall.args ai.toolCall.input \
    gcp.vertex.agent.tool_call_args input.value";
const INPUT_TOKENS: &str =
    "gen_ai.usage.input_tokens llm.token_count.prompt ai.usage.inputTokens ai.usage.promptTokens";
const OUTPUT_TOKENS: &str = "gen_ai.usage.output_tokens llm.token_count.completion \
    ai.usage.outputTokens ai.usage.completionTokens";
const CACHED_TOKENS: &str =
    "gen_ai.usage.cache_read.input_tokens llm.token_count.prompt_details.cache_read";

/// A trace spreads over lines in any order, so each is gathered until the file ends.
#[derive(Default)]
pub struct Log {
    traces: BTreeMap<String, Trace>,
    /// The definitions that some trace already carries; the others keep only the name.
    defined: HashSet<u64>,
}

#[derive(Default)]
struct Trace {
    session: String,
    /// How well the attribute that gave it names a conversation (lower is better).
    session_rank: usize,
    service: String,
    /// The start and the line of its earliest span.
    start: Option<(i64, u64)>,
    /// How the root span ended, and when.
    end: Option<(Outcome, Option<i64>)>,
    /// The request, after how well its source stands for one (lower is better).
    request: Option<((u8, i64), String)>,
    spans: Vec<Span>,
    tools: BTreeMap<String, Value>,
}

struct Span {
    id: String,
    parent: String,
    line: u64,
    start: Option<i64>,
    tokens: TokenUsage,
    call: Option<(ToolName, Arguments, Ending)>,
}

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    record["resourceSpans"].or(&record["resource_spans"]).is_array()
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, _: &mut Output<'_>) -> Result<(), Fault> {
        let batch: Value = serde_json::from_slice(record.bytes)?;
        for resource in batch["resourceSpans"].or(&batch["resource_spans"]).list() {
            let service = attributes(&resource["resource"]);
            for scope in resource["scopeSpans"].or(&resource["scope_spans"]).list() {
                for span in scope["spans"].list() {
                    self.span(span, &service, record.line);
                }
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Output<'_>) {
        let mut traces: Vec<_> = self.traces.into_iter().collect();
        traces.sort_by_key(|(_, trace)| trace.start);
        let mut transcript = Transcript::default();
        for (id, trace) in traces {
            trace.write(&id, &mut transcript);
        }
        transcript.emit(output);
    }
}

impl Log {
    fn span(&mut self, span: &Value, resource: &Value, line: u64) {
        let field = |camel: &str, snake: &str| span[camel].or(&span[snake]).id();
        let attributes = attributes(span);
        let first =
            |names: &str| names.split(' ').fold(&Value::Null, |it, name| it.or(&attributes[name]));
        let trace = self.traces.entry(field("traceId", "trace_id").into_owned()).or_default();
        let start = time::parse(&field("startTimeUnixNano", "start_time_unix_nano"));
        let end = time::parse(&field("endTimeUnixNano", "end_time_unix_nano"));
        let parent = field("parentSpanId", "parent_span_id").into_owned();
        let error = &attributes["error.type"];
        let failed = !error.is_null()
            || span["status"]["code"] == 2
            || span["status"]["code"] == "STATUS_CODE_ERROR";
        // Several conversations may share one connection to a server, so that names one last.
        let names = ["gen_ai.conversation.id", "session.id", "ai.telemetry.metadata.sessionId"];
        let last = [&resource["session.id"], &attributes["mcp.session.id"]];
        let named = names.iter().map(|name| &attributes[name]).chain(last).map(Lenient::id);
        let named = named.enumerate().find(|(_, name)| !name.is_empty());
        if let Some((rank, name)) =
            named.filter(|(rank, _)| trace.session.is_empty() || *rank < trace.session_rank)
        {
            (trace.session_rank, trace.session) = (rank, name.into_owned());
        }
        if trace.service.is_empty() {
            trace.service = resource["service.name"].text().into();
        }
        trace.start = trace.start.into_iter().chain(start.map(|start| (start, line))).min();
        if parent.is_empty() {
            trace.end = Some((if failed { Outcome::Failure } else { Outcome::Success }, end));
        }

        let is_call = attributes["gen_ai.operation.name"] == "execute_tool"
            || attributes["mcp.method.name"] == "tools/call"
            || attributes["openinference.span.kind"] == "TOOL"
            || span["name"] == "ai.toolCall";
        let mut tools: Vec<Value> = first(DEFINITIONS).unquoted().list().to_vec();
        let schemas = attributes.fields().filter(|(name, _)| name.starts_with("llm.tools."));
        tools.extend(schemas.map(|(_, schema)| schema.clone()));
        let call = is_call.then(|| {
            let written = first(TOOL_NAME).or(&span["name"]).text();
            let name = ToolName::bare(
                written.trim_start_matches("execute_tool ").trim_start_matches("tools/call "),
            );
            let given = first(ARGUMENTS);
            let cause = format!("{} {}", error.id(), span["status"]["message"].text());
            let ending = Ending::unless(failed, &cause);
            let duration = start.zip(end).and_then(|(start, end)| u64::try_from(end - start).ok());
            (name.clone(), Arguments::of(&name, given), ending.lasting(duration))
        });
        if let Some((name, ..)) = &call {
            let description = first(DESCRIPTION);
            tools.extend(
                description.is_string().then(
                    || json!({"name": name.tool, "description": description, "called": true}),
                ),
            );
        } else if let Some((quality, request)) = request_of(&attributes, parent.is_empty()) {
            let rank = (quality, start.unwrap_or(i64::MAX));
            if trace.request.as_ref().is_none_or(|(best, _)| rank < *best) {
                trace.request =
                    Some((rank, text::redact_within(&request, LONGEST_REQUEST).into_owned()));
            }
        }
        for tool in tools {
            let tool = tool.unquoted();
            let definition = tool["function"].or(&tool);
            let is_new = self.defined.insert(key(&[definition.to_string().as_bytes()]));
            let kept = || {
                if is_new { definition.clone() } else { json!({"called": definition["called"]}) }
            };
            trace.tools.entry(definition["name"].text().into()).or_insert_with(kept);
        }
        let count = |names| first(names).number().unwrap_or(0);
        let [input, output, cached] = [INPUT_TOKENS, OUTPUT_TOKENS, CACHED_TOKENS].map(count);
        let tokens = TokenUsage { input, output, cached };
        let id = field("spanId", "span_id").into_owned();
        trace.spans.push(Span { id, parent, line, start, tokens, call });
    }
}

impl Trace {
    fn write(self, id: &str, transcript: &mut Transcript) {
        let span_key = |span: &str| key(&[b"span", id.as_bytes(), span.as_bytes()]);
        transcript.begin_session(if self.session.is_empty() { id } else { &self.session });
        transcript.origin().client =
            if self.service.is_empty() { "otlp".into() } else { self.service };
        // A later span may name the session; rows written before then must yield.
        transcript.place.is_copy = self.session.is_empty();
        transcript.place.time = self.start.map(|(start, _)| start);
        transcript.place.line = self.start.map_or(self.spans[0].line, |(_, line)| line);
        transcript.request(span_key(""), self.request.as_ref().map_or("", |(_, request)| request));
        // Offers belong to a session, so they wait until the trace has one or has ended.
        let is_settled = !self.session.is_empty() || self.end.is_some();
        for (name, definition) in self.tools.iter().filter(|_| is_settled) {
            // A called tool's own description is no list of what was on offer.
            let offer = if definition["called"] == true { Offer::Loaded } else { Offer::Listed };
            transcript.define(ToolName::bare(name), offer, definition);
        }
        let spending: HashSet<u64> = self
            .spans
            .iter()
            .filter(|span| span.tokens.total() > 0)
            .map(|span| span_key(&span.parent))
            .collect();
        let calls: HashSet<(u64, String)> = self
            .spans
            .iter()
            .filter_map(|span| Some((span_key(&span.id), span.call.as_ref()?.0.tool.clone())))
            .collect();
        // The root, in another file, may name the session. Then the calls go with their request.
        if !is_settled {
            transcript.origin().session.clear();
        }
        for span in self.spans {
            let handle = span_key(&span.id);
            (transcript.place.time, transcript.place.line, transcript.reply) =
                (span.start, span.line, handle);
            // A wrapper span repeats the tokens of its children.
            transcript.usage(if spending.contains(&handle) {
                TokenUsage::default()
            } else {
                span.tokens
            });
            let Some((name, arguments, ending)) = span.call else { continue };
            // The server's span of a call that the client's span already counts.
            if calls.contains(&(span_key(&span.parent), name.tool.clone()))
                && span.parent != span.id
            {
                transcript.supersede(handle);
            }
            transcript.call(handle, name, arguments);
            transcript.result(handle, ending);
        }
        if let Some((outcome, end)) = self.end {
            transcript.place.time = end;
            transcript.turn_is(outcome);
        }
    }
}

/// The attributes of a span or a resource, as a plain object.
fn attributes(holder: &Value) -> Value {
    fn plain(value: &Value) -> Value {
        match value.as_object().and_then(|typed| typed.values().next()) {
            Some(inner) if value.get("kvlistValue").is_some() => pairs(&inner["values"]),
            Some(Value::Object(list)) => {
                list.get("values").map_or(&[][..], Lenient::list).iter().map(plain).collect()
            }
            Some(Value::String(digits)) if value.get("intValue").is_some() => {
                digits.parse::<i64>().map_or_else(|_| digits.as_str().into(), Value::from)
            }
            inner => inner.unwrap_or(value).clone(),
        }
    }

    fn pairs(list: &Value) -> Value {
        let pairs =
            list.list().iter().map(|pair| (pair["key"].text().to_owned(), plain(&pair["value"])));
        Value::Object(pairs.collect::<Map<_, _>>())
    }
    pairs(&holder["attributes"])
}

/// The user's request as a span has it, after how directly it does (lower is better).
fn request_of(attributes: &Value, is_root: bool) -> Option<(u8, String)> {
    let input = is_root.then_some("input.value");
    let sources = ["ai.prompt", "gen_ai.input.messages"]
        .into_iter()
        .chain(input)
        .chain(["ai.prompt.messages", "gen_ai.prompt"]);
    let stated = sources
        .zip(0..)
        .find_map(|(name, quality)| Some((quality, last_user_text(&attributes[name].unquoted())?)));
    stated.or_else(|| {
        let field = |index: usize, name: &str| {
            &attributes[format!("llm.input_messages.{index}.message.{name}")]
        };
        let indices = (0..).take_while(|&index| !field(index, "role").is_null());
        let last = indices.filter(|&index| field(index, "role") == "user").last()?;
        Some((9, field(last, "content").as_str()?.to_owned()))
    })
}

fn last_user_text(input: &Value) -> Option<String> {
    let text = match input {
        Value::String(text) => text.clone(),
        Value::Array(messages) => messages
            .iter()
            .rev()
            .filter(|message| message["role"] == "user")
            .find_map(last_user_text)?,
        _ if input["parts"].is_array() => {
            let parts = input["parts"].list().iter().filter(|part| part["type"] == "text");
            parts.map(|part| part["content"].or(&part["text"]).text()).join("\n")
        }
        _ if input.get("content").is_some() => input["content"].prose().into_owned(),
        _ => ["prompt", "messages", "input", "query", "question"]
            .iter()
            .find_map(|name| last_user_text(input.get(name)?))?,
    };
    (!text.trim().is_empty()).then_some(text)
}
