//! Codex CLI rollouts, in the old, the enveloped and the paginated form.

mod additions;

use foldhash::HashSet;
use serde_json::{Value, json};
use toolhone_base::settings::Scavenge;
use toolhone_base::{Outcome, key};
use toolhone_core::event::{Offer, TokenUsage};
use toolhone_core::json::Lenient;
use toolhone_core::{ToolName, pattern};

use crate::call::Arguments;
use crate::ending::Ending;
use crate::output::Output;
use crate::reader::{Fault, Occurrences, Reader};
use crate::records::Record;
use crate::transcript::{Transcript, UNIQUE_ID, handle};

/// The records that can hold one prompt, best first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Layer {
    Event,
    Item,
    /// Also holds text that the client injects, so it counts only in a log with neither other.
    ModelInput,
}

#[derive(Default)]
pub struct Log {
    transcript: Transcript,
    /// The turn's id, or else the session whose lines these are. A fork's replay keeps both.
    scope: String,
    ids: Occurrences,
    /// The prompts taken in this turn.
    prompts: Vec<(Layer, u64)>,
    has_prompt_records: bool,
    call_ids: HashSet<u64>,
    /// The code-mode script that is running: its event id, and whether it lists tools.
    script: Option<(u64, bool)>,
    tokens_so_far: Value,
}

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    let enveloped = matches!(record["type"].text(), "session_meta" | "response_item" | "event_msg");
    (enveloped && record["payload"].is_object())
        || record["record_type"] == "state"
        || (record["id"].is_string()
            && record["timestamp"].is_string()
            && record.get("instructions").is_some())
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, _: &mut Output<'_>) -> Result<(), Fault> {
        let line: Value = serde_json::from_slice(record.bytes)?;
        self.transcript.visit(record.line, line["timestamp"].text());
        match (line["type"].text(), line.get("payload")) {
            ("session_meta", Some(meta)) => self.header(meta),
            ("event_msg", Some(event)) => self.event(event),
            ("response_item", Some(item)) => self.model_item(item),
            ("", None) if line["id"].is_string() => self.header(&line),
            (_, None) => self.model_item(&line),
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Output<'_>) {
        self.transcript.emit(output);
    }
}

impl Log {
    fn header(&mut self, meta: &Value) {
        self.scope = meta["id"].text().into();
        // Later headers are a parent's, replayed into a fork.
        if self.transcript.place.origin.session.is_empty() {
            self.transcript.place.subagent = meta["source"].get("subagent").is_some();
            // The reviewer of approvals is asked by the client, about another session's work.
            self.transcript.is_void = meta["source"]["subagent"]["other"] == "guardian";
            let spawner = &meta["source"]["subagent"]["thread_spawn"]["parent_thread_id"];
            let root = Some(&meta["session_id"]).filter(|root| **root != meta["id"]);
            let root = root.unwrap_or(&Value::Null).or(&meta["parent_thread_id"]).or(spawner);
            let has_parent =
                self.transcript.place.subagent && root.is_string() && !self.transcript.is_void;
            let origin = self.transcript.origin();
            origin.session = if has_parent { root } else { &meta["id"] }.text().into();
            origin.client = "codex".into();
            origin.version = meta["cli_version"].text().into();
            origin.project = meta["cwd"].text().into();
        }
    }

    fn event(&mut self, event: &Value) {
        match event["type"].text() {
            "task_started" => {
                self.prompts.retain(|(layer, _)| *layer == Layer::ModelInput);
                if let Some(turn) = event["turn_id"].as_str().filter(|turn| turn.len() >= UNIQUE_ID)
                {
                    self.scope = turn.into();
                }
            }
            "user_message" => self.prompt(Layer::Event, event["message"].text()),
            "item_completed" => self.completed_item(&event["item"]),
            "task_complete" | "agent_message" => self.transcript.turn_is(Outcome::Success),
            "turn_aborted" => self.transcript.turn_is(Outcome::Cancelled),
            "token_count" => self.token_count(&event["info"]),
            "mcp_tool_call_end" => {
                let result = &event["result"];
                let ending = mcp_ending(&result["Ok"], result["Err"].as_str())
                    .lasting(millis(&event["duration"]));
                let (invocation, call_id) = (&event["invocation"], event["call_id"].text());
                let name =
                    ToolName::on_server(invocation["server"].text(), invocation["tool"].text());
                self.ran(call_id, name, &invocation["arguments"], ending);
            }
            _ => {}
        }
    }

    fn prompt(&mut self, layer: Layer, text: &str) {
        let outranked = self.prompts.iter().any(|(taken, _)| *taken < layer);
        if outranked || (layer == Layer::ModelInput && self.has_prompt_records) {
            return;
        }
        self.has_prompt_records |= layer != Layer::ModelInput;
        for (_, id) in self.prompts.extract_if(.., |(taken, _)| *taken > layer) {
            self.transcript.supersede(id);
        }
        let id =
            self.ids.next(key(&[b"codex", &[layer as u8], self.scope.as_bytes(), text.as_bytes()]));
        self.prompts.push((layer, id));
        // An editor puts its open files in front of the prompt.
        self.transcript.request(id, text.rsplit("## My request for Codex:").next().unwrap_or(text));
    }

    fn token_count(&mut self, info: &Value) {
        // The last count is repeated whenever the rate limits change.
        if info["last_token_usage"].is_null()
            || (info["total_token_usage"] == self.tokens_so_far && !self.tokens_so_far.is_null())
        {
            return;
        }
        self.tokens_so_far = info["total_token_usage"].clone();
        let count = |field: &str| info["last_token_usage"][field].number().unwrap_or(0);
        let (input, output, cached) =
            (count("input_tokens"), count("output_tokens"), count("cached_input_tokens"));
        self.transcript.usage(TokenUsage { input, output, cached });
        self.transcript.reply += 1;
    }

    fn model_item(&mut self, item: &Value) {
        let (kind, call_id) = (item["type"].text(), item["call_id"].text());
        match kind {
            "message" if item["role"] == "assistant" => {
                self.transcript.assistant_text(&item["content"].prose())
            }
            "message" if item["role"] == "developer" => self.additions(item),
            "message" if item["role"] == "user" => {
                self.additions(item);
                let text = item["content"].prose();
                let injected = pattern!(
                    r"^\s*(?:<(?:environment_context|user_instructions|turn_aborted|subagent_notification",
                    r"|skill|user_shell_command|user_action)|# AGENTS\.md instructions)"
                );
                if !injected.is_match(&text) {
                    self.prompt(Layer::ModelInput, &text);
                }
            }
            "function_call" | "custom_tool_call" => {
                let input = item["arguments"].or(&item["input"]);
                let id = self.call(
                    call_id,
                    name_in(item["namespace"].text(), item["name"].text()),
                    input,
                );
                if kind == "custom_tool_call" && item["name"] == "exec" {
                    self.script = Some((id, input.text().contains("ALL_TOOLS")));
                }
            }
            "local_shell_call" | "tool_search_call" => {
                self.call(
                    call_id,
                    ToolName::in_client(kind.trim_end_matches("_call")),
                    item["action"].or(&item["arguments"]),
                );
            }
            "web_search_call" => {
                let id = self.ids.next(key(&[
                    b"web",
                    self.scope.as_bytes(),
                    item["action"].to_string().as_bytes(),
                ]));
                let name = ToolName::in_client("web_search");
                self.transcript.call(id, name.clone(), Arguments::of(&name, &item["action"]));
                let failed = item["status"] == "failed";
                self.transcript.result(id, Ending::unless(failed, ""));
            }
            "additional_tools" => self.define("", &item["tools"], Offer::Listed),
            _ if kind.ends_with("_output") => {
                self.define("", &item["tools"], Offer::Loaded);
                if kind == "custom_tool_call_output"
                    && self.script.take().is_some_and(|(_, lists_tools)| lists_tools)
                {
                    for part in item["output"].list() {
                        self.define("", &part["text"].unquoted(), Offer::Loaded);
                    }
                }
                let output = item["output"]["content"].or(&item["output"]).prose();
                let ending = ending_of(&output).sized(output.len());
                self.transcript.note_printed(handle(call_id), &output);
                if output.contains("by PreToolUse hook") {
                    self.transcript.note_refusal(handle(call_id), &output);
                }
                self.transcript.result(handle(call_id), ending);
            }
            _ => {}
        }
    }

    fn additions(&mut self, message: &Value) {
        let turn = key(&[
            self.scope.as_bytes(),
            &self.prompts.last().map_or(0, |last| last.1).to_le_bytes(),
        ]);
        additions::read(&mut self.transcript, message, turn);
    }

    fn call(&mut self, call_id: &str, name: ToolName, input: &Value) -> u64 {
        self.call_ids.insert(handle(call_id));
        let arguments = Arguments::of(&name, input);
        self.transcript.named_call(call_id, name, arguments)
    }

    /// What ran, as the paginated form lists it. In code mode it is the only record of a call.
    fn completed_item(&mut self, item: &Value) {
        let by_status = || match item["status"].text() {
            "declined" => Ending::new(Outcome::Denied),
            "failed" => Ending::failure(item["stderr"].text()),
            _ => Ending::new(Outcome::Success),
        };
        let (name, input, ending) = match item["type"].text() {
            "UserMessage" => return self.prompt(Layer::Item, &item["content"].prose()),
            "McpToolCall" => {
                let failed = (item["status"] == "failed" && item["result"].is_null()).then_some("");
                let ending =
                    mcp_ending(&item["result"], item["error"]["message"].as_str().or(failed));
                (
                    ToolName::on_server(item["server"].text(), item["tool"].text()),
                    item["arguments"].clone(),
                    ending,
                )
            }
            "CommandExecution" => {
                let status = item["exit_code"].as_i64().filter(|_| item["status"] != "declined");
                let ending = status.map_or_else(by_status, |status| {
                    let output = item["aggregated_output"].text();
                    Ending::exit(status, output).sized(output.len())
                });
                (ToolName::in_client("exec_command"), json!({"cmd": item["command"]}), ending)
            }
            "FileChange" => (ToolName::in_client("apply_patch"), Value::Null, by_status()),
            _ => return,
        };
        self.ran(item["id"].text(), name, &input, ending.lasting(millis(&item["duration"])));
        self.transcript.note_printed(handle(item["id"].text()), item["aggregated_output"].text());
    }

    /// A record of something that ran. One that the model did not call came from its script.
    fn ran(&mut self, call_id: &str, name: ToolName, input: &Value, ending: Ending) {
        if !self.call_ids.contains(&handle(call_id)) && !name.tool.is_empty() {
            if let Some((script, _)) = self.script {
                self.transcript.supersede(script);
            }
            self.call(call_id, name, input);
        }
        self.transcript.overrule(handle(call_id), ending);
    }

    fn define(&mut self, namespace: &str, tools: &Value, offer: Offer) {
        for tool in tools.list() {
            match tool.get("tools") {
                Some(inner) => self.define(tool["name"].text(), inner, offer),
                None => {
                    if tool["name"] == "spawn_agent" {
                        additions::roles(&mut self.transcript, tool);
                    }
                    let mut definition = json!({"parameters": tool["parameters"]});
                    definition["description"] = tool["description"]
                        .text()
                        .split("\n\nexec tool declaration:")
                        .next()
                        .into();
                    self.transcript.define(
                        name_in(namespace, tool["name"].text()),
                        offer,
                        &definition,
                    );
                }
            }
        }
    }
}

fn name_in(namespace: &str, name: &str) -> ToolName {
    match namespace.starts_with("mcp__") {
        true => ToolName::in_client(&format!("{}__{name}", namespace.trim_end_matches('_'))),
        false => ToolName::in_client(name),
    }
}

fn millis(duration: &Value) -> Option<u64> {
    Some(duration["secs"].number()? * 1000 + duration["nanos"].number().unwrap_or(0) / 1_000_000)
}

fn mcp_ending(result: &Value, error: Option<&str>) -> Ending {
    match error {
        Some(message) if message.contains("cancelled") || message.contains("user rejected") => {
            Ending::new(Outcome::Denied)
        }
        Some(message) => Ending::failure(message),
        None if result["isError"] == true => Ending::failure(&result["content"].prose()),
        None => Ending::new(Outcome::Success).sized(result["content"].prose().len()),
    }
}

/// An output has no error flag, so its text must tell.
fn ending_of(output: &str) -> Ending {
    if let Some(wrapped) =
        output.starts_with('{').then(|| serde_json::from_str::<Value>(output).ok()).flatten()
        && let Some(status) = wrapped["metadata"]["exit_code"].as_i64()
    {
        return Ending::exit(status, wrapped["output"].text());
    }
    let (header, body) = output.split_once("\nOutput:").unwrap_or((output, ""));
    let status = pattern!(r"(?m)^(?:Process exited with code|Exit code:) (-?[0-9]{1,9})$");
    if pattern!("^(?:Chunk ID|Command|Exit code|Wall time):").is_match(header)
        && let Some(found) = status.captures(header)
    {
        return Ending::exit(found[1].parse().unwrap_or(1), body);
    }
    let rejected = pattern!(
        r"(?s)^(?:(?:exec command|patch) rejected|user rejected MCP|exec_command failed.*Rejected\()"
    );
    let failed = pattern!(
        r"^(?:(?:[A-Za-z0-9_/]+ ){1,2}failed(?-u:\b)|failed to parse function arguments|unsupported call|unknown agent_type)"
    );
    if pattern!(r"^(?:Wall time: [^\n]*\n)?aborted").is_match(output) {
        Ending::new(Outcome::Cancelled)
    } else if rejected.is_match(output) {
        Ending::new(Outcome::Denied)
    } else if failed.is_match(output) {
        Ending::failure(output)
    } else {
        Ending::new(Outcome::Success)
    }
}
