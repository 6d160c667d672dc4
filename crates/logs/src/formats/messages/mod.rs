//! OpenAI and Anthropic message lists, in whatever wrapper they were saved.
//!
//! They have no ids to rely on, so an event is known by everything said up to it. A log that
//! resends the whole history on each turn therefore gives each event once.

mod responses;

use foldhash::HashMap;
use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_base::{Outcome, key};
use toolhone_core::ToolName;
use toolhone_core::event::TokenUsage;
use toolhone_core::json::Lenient;

use crate::call::Arguments;
use crate::ending::Ending;
use crate::output::Output;
use crate::reader::{Fault, Occurrences, Reader};
use crate::records::Record;
use crate::transcript::Transcript;

#[derive(Default)]
pub struct Log {
    transcript: Transcript,
    /// Messages that stand as records of their own: their array, first line and content.
    loose: Option<(u64, u64, Vec<Value>)>,
    openings: Occurrences,
    /// Conversations so far, by the hash of all their messages, to their identity.
    continuable: HashMap<u64, u64>,
}

fn is_message(value: &Value) -> bool {
    value["role"].is_string()
        && ["content", "tool_calls", "function_call"].iter().any(|field| value.get(field).is_some())
}

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    let (mut found, mut record) = (is_message(record), record.clone());
    responses::as_messages(&mut record);
    each_conversation(&record, &mut Vec::new(), &mut |_, _| found = true);
    found
}

/// Visits every outermost list of messages, with the objects around it, innermost last.
fn each_conversation<'a>(
    value: &'a Value,
    around: &mut Vec<&'a Value>,
    visit: &mut dyn FnMut(&[Value], &[&Value]),
) {
    match value {
        Value::Array(list) if list.iter().any(is_message) => visit(list, around),
        Value::Array(list) => list.iter().for_each(|inner| each_conversation(inner, around, visit)),
        Value::Object(fields) => {
            around.push(value);
            fields.values().for_each(|inner| each_conversation(inner, around, visit));
            around.pop();
        }
        _ => {}
    }
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, _: &mut Output<'_>) -> Result<(), Fault> {
        let mut value: Value = serde_json::from_slice(record.bytes)?;
        responses::as_messages(&mut value);
        let is_loose =
            is_message(&value) || responses::is_item(&value) || value["type"] == "reasoning";
        if !is_loose || self.loose.as_ref().is_some_and(|(array, ..)| *array != record.array) {
            self.end_loose();
        }
        if is_loose {
            self.loose
                .get_or_insert((record.array, record.line, Vec::new()))
                .2
                .extend(responses::messages_of(value));
        } else {
            each_conversation(&value, &mut Vec::new(), &mut |messages, around| {
                self.conversation(messages, around, record.line)
            });
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, output: &mut Output<'_>) {
        self.end_loose();
        self.transcript.emit(output);
    }
}

impl Log {
    fn end_loose(&mut self) {
        if let Some((_, line, messages)) = self.loose.take() {
            self.conversation(&messages, &[], line);
        }
    }

    fn conversation(&mut self, messages: &[Value], around: &[&Value], line: u64) {
        let nearest = |names: &[&str]| {
            let mut found =
                around.iter().rev().flat_map(|object| names.iter().map(|name| &object[name]));
            found.find(|value| !value.is_null()).unwrap_or(&Value::Null)
        };
        // A request log keeps the newest reply beside the messages.
        let response = nearest(&["response"]);
        let reply =
            Some(response["choices"][0]["message"].or(response)).filter(|reply| is_message(reply));
        let messages: Vec<&Value> = messages.iter().chain(reply).collect();
        let named = nearest(&["session_id", "sessionId", "conversation_id"]).id();
        let mut so_far = key(&[named.as_bytes()]);
        let chain: Vec<u64> = messages.iter().map(|message| extend(&mut so_far, message)).collect();
        // Until the model has answered, there is too little to tell conversations apart.
        let Some(first_reply) = messages.iter().position(|message| message["role"] == "assistant")
        else {
            return;
        };
        let earlier =
            chain[..chain.len() - 1].iter().rev().find_map(|hash| self.continuable.remove(hash));
        let identity = earlier.unwrap_or_else(|| self.openings.next(chain[first_reply]));
        self.continuable.insert(so_far, identity);

        let mut transcript = std::mem::take(&mut self.transcript);
        transcript.begin_session(&if named.is_empty() {
            format!("chat-{identity:016x}")
        } else {
            named.into_owned()
        });
        transcript.origin().client = "messages".into();
        transcript.place.time = None;
        transcript.visit(line, &nearest(&["timestamp", "created_at", "created"]).id());
        transcript.define_all(nearest(&["tools", "functions"]), ToolName::bare);
        let mut latest_calls = HashMap::default();
        for (message, hash) in messages.iter().zip(chain) {
            transcript.visit(line, &message["timestamp"].id());
            let id = key(&[&identity.to_le_bytes(), &hash.to_le_bytes()]);
            read_message(&mut transcript, message, id, &mut latest_calls);
        }
        if reply.is_some() {
            usage(&mut transcript, &response["usage"]);
        }
        self.transcript = transcript;
    }
}

/// Folds what a message says into the hash, leaving out what varies when it is sent again.
fn extend(so_far: &mut u64, message: &Value) -> u64 {
    let mut said = format!("{}\n{}", message["role"].text(), message["content"].prose());
    for call in message["tool_calls"].list() {
        said += &format!(
            "\n{} {} {}",
            call["id"], call["function"]["name"], call["function"]["arguments"]
        );
    }
    for block in message["content"].list().iter().filter(|block| block["type"] == "tool_use") {
        said += &format!("\n{} {} {}", block["id"], block["name"], block["input"]);
    }
    *so_far = key(&[&so_far.to_le_bytes(), said.as_bytes()]);
    *so_far
}

/// Call ids repeat within a conversation, so a result belongs to the latest call with its id.
fn read_message(
    transcript: &mut Transcript,
    message: &Value,
    id: u64,
    latest_calls: &mut HashMap<String, u64>,
) {
    let blocks = |kind: &'static str| {
        message["content"].list().iter().filter(move |block| block["type"] == kind)
    };
    let text = message["content"].prose();
    match message["role"].text() {
        "assistant" => {
            transcript.reply = id;
            usage(transcript, &message["usage"]);
            transcript.assistant_text(&text);
            transcript.turn_is(Outcome::Success);
            let calls = message["tool_calls"]
                .list()
                .iter()
                .chain(message.get("function_call"))
                .chain(blocks("tool_use"));
            for (position, call) in calls.enumerate() {
                let function = call["function"].or(call);
                let Some(written) = function["name"].as_str() else { continue };
                let name = ToolName::bare(written);
                let arguments = Arguments::of(&name, function["arguments"].or(&function["input"]));
                let handle = key(&[&id.to_le_bytes(), &(position as u64).to_le_bytes()]);
                latest_calls.insert(call["id"].or(&function["name"]).id().into_owned(), handle);
                transcript.call(handle, name, arguments);
            }
        }
        "tool" | "function" => {
            let single = message["tool_call_id"].or(&message["name"]);
            for call_id in message["tool_call_ids"].list().iter().chain([single]) {
                if let Some(&handle) = latest_calls.get(&*call_id.id()) {
                    let failed = text.starts_with("Error") || message["is_error"] == true;
                    transcript.result(handle, Ending::unless(failed, &text));
                }
            }
        }
        "user" if !text.trim().is_empty() && blocks("tool_result").next().is_none() => {
            transcript.request(id, &text);
            transcript.return_to(id);
        }
        _ => {}
    }
    for block in blocks("tool_result") {
        if let Some(&handle) = latest_calls.get(&*block["tool_use_id"].id()) {
            let ending = match block["is_error"] == true {
                true => Ending::from_error_result(&block["content"].prose(), ""),
                false => Ending::new(Outcome::Success),
            };
            transcript.result(handle, ending);
        }
    }
}

fn usage(transcript: &mut Transcript, usage: &Value) {
    let count = |field: &str| usage[field].number().unwrap_or(0);
    let cached = count("cache_read_input_tokens");
    let input = count("prompt_tokens")
        + count("input_tokens")
        + count("cache_creation_input_tokens")
        + cached;
    transcript.usage(TokenUsage {
        input,
        output: count("completion_tokens") + count("output_tokens"),
        cached,
    });
}
