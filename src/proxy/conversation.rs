//! Follows the messages in both directions. What it does not understand, it leaves alone.

use std::borrow::Cow;
use std::panic::{self, AssertUnwindSafe};
use std::time::Instant;

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolhone_base::{ErrorKind, Outcome, SessionId, warn, warnings};
use toolhone_core::json::Lenient;
use toolhone_core::pattern;
use toolhone_loader::journal::{self, Happening, RelayedCall};
use toolhone_logs::{error_kind, relayed_call};
use toolhone_net::mcp;
use toolhone_workspace::clock;

use super::answers::{Answer, answer};
use super::raw::{Fields, fields, parsed, set, with_field};
use super::tool_list::{Options, ToolList};

const INVALID_PARAMS: i64 = -32602;

pub enum Passage {
    Unchanged,
    Changed(String),
    /// The proxy replies itself, and the server sees nothing.
    Answered(String),
}

#[derive(Deserialize)]
struct Message<'a> {
    id: Option<Value>,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    params: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallParams<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    #[serde(default, rename = "_meta")]
    meta: Value,
    request_state: Option<&'a RawValue>,
    input_responses: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CallResult {
    is_error: Value,
    result_type: Value,
    task: Value,
}

enum Awaited {
    List { is_first_page: bool, is_stateless: bool },
    Call(Started),
}

struct Started {
    tool: String,
    arguments: String,
    meta: Value,
    time: DateTime<Utc>,
    clock: Instant,
}

pub struct Conversation {
    list: ToolList,
    /// The client's requests, by id. The server's have ids of their own, and are not followed.
    awaited: HashMap<String, Awaited>,
    /// Calls that the server answered with a question, and that the client may send again.
    interrupted: Vec<Started>,
    ended: Vec<(Started, Outcome, Option<ErrorKind>, u64)>,
    /// So any call that is still awaited may have been answered.
    has_unread_reply: bool,
}

impl Conversation {
    pub fn new(options: Options) -> Self {
        let (awaited, interrupted, ended, has_unread_reply) = Default::default();
        let list = ToolList::new(options);
        let mut conversation = Conversation { list, awaited, interrupted, ended, has_unread_reply };
        conversation.write_journal();
        conversation
    }

    pub fn hear_client(&mut self, line: &[u8]) -> Passage {
        unless_it_panics(|| self.request(line)).unwrap_or(Passage::Unchanged)
    }

    fn request(&mut self, line: &[u8]) -> Option<Passage> {
        let line = str::from_utf8(line).ok()?;
        let Message { id, method, params, .. } = serde_json::from_str(line).ok()?;
        match &*method? {
            "tools/call" => return self.call(line, &id?, params?),
            "initialize" | "server/discover" => self.list.meet(&parsed(params)),
            "tools/list" => {
                let params = parsed(params);
                self.list.meet(&params);
                let is_stateless = params["_meta"].get(mcp::REVISION_KEY).is_some();
                let is_first_page = params["cursor"].is_null();
                self.awaited.insert(id?.to_string(), Awaited::List { is_first_page, is_stateless });
            }
            "notifications/cancelled" => {
                if let Awaited::Call(call) =
                    self.awaited.remove(&parsed(params)["requestId"].to_string())?
                {
                    self.end(call, Outcome::Cancelled, None);
                    self.write_journal();
                }
            }
            _ => {}
        }
        None
    }

    fn call(&mut self, line: &str, id: &Value, params: &RawValue) -> Option<Passage> {
        let given: CallParams<'_> = serde_json::from_str(params.get()).ok()?;
        let mut tool = given.name;
        let mut arguments = given.arguments.map_or("{}", RawValue::get).to_owned();
        let mut passage = Passage::Unchanged;
        let session = self.session_of(&given.meta);
        match self
            .list
            .added_tool(&tool)
            .map(|added| answer(&mut self.list, added, &arguments, session.as_ref()))
        {
            None => {}
            Some(Answer::Text { text, is_error }) => {
                let mut result = mcp::text_result(&text, is_error);
                if given.meta.get(mcp::REVISION_KEY).is_some() {
                    result["resultType"] = "complete".into();
                }
                let mut reply = fields(line)?;
                reply.retain(|name, _| name == "jsonrpc" || name == "id");
                set(&mut reply, "result", &result)?;
                return Some(Passage::Answered(serde_json::to_string(&reply).ok()? + "\n"));
            }
            Some(Answer::Call { name, arguments: inner }) => {
                let mut params = fields(params.get())?;
                set(&mut params, "name", &name)?;
                set(&mut params, "arguments", &inner)?;
                passage = Passage::Changed(with_field(line, "params", &params)?);
                (tool, arguments) = (name, inner.get().to_owned());
            }
        }
        let is_retry = given.request_state.or(given.input_responses).is_some();
        let first = self.interrupted.iter().position(|call| is_retry && call.tool == tool);
        let started = match first {
            Some(position) => self.interrupted.remove(position),
            None => Started {
                tool,
                arguments,
                meta: given.meta,
                time: clock().unwrap_or_else(|_| Utc::now()),
                clock: Instant::now(),
            },
        };
        self.awaited.insert(id.to_string(), Awaited::Call(started));
        Some(passage)
    }

    /// The message to send in this one's place, if any.
    pub fn hear_server(&mut self, line: &[u8]) -> Option<String> {
        unless_it_panics(|| self.reply(line))
    }

    /// A reply that is too long to read. Its id may stand at either end.
    pub fn hear_long_reply(&mut self, start: &[u8]) {
        let start = String::from_utf8_lossy(&start[..start.len().min(200)]);
        let named =
            pattern!(r#"^\s*\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"id"\s*:\s*("[^"]*"|[0-9]+)"#);
        match named.captures(&start).map(|found| self.awaited.remove(&found[1])) {
            Some(Some(Awaited::Call(call))) => self.end(call, Outcome::Unknown, None),
            Some(_) => {}
            None => self.has_unread_reply = true,
        }
    }

    fn reply(&mut self, line: &[u8]) -> Option<String> {
        let line = str::from_utf8(line).ok().filter(|_| !self.awaited.is_empty())?;
        let message: Message<'_> = serde_json::from_str(line).ok()?;
        let id = message.id.as_ref().filter(|_| message.method.is_none())?;
        match (self.awaited.remove(&id.to_string())?, message.result) {
            (Awaited::List { is_first_page, is_stateless }, page) => {
                with_field(line, "result", &self.list.rewrite(page?, is_first_page, is_stateless)?)
            }
            (Awaited::Call(call), Some(result)) => {
                with_field(line, "result", &self.result(call, result)?)
            }
            (Awaited::Call(call), None) => {
                let error = parsed(message.error);
                let said = error["message"].text();
                let help = self.fail(call, said, error["code"] == INVALID_PARAMS)?;
                // Clients show the model the message, and seldom the data.
                let mut error = fields(message.error?.get())?;
                set(&mut error, "message", &format!("{said}\n\n{help}"))?;
                with_field(line, "error", &error)
            }
        }
    }

    fn result<'a>(&mut self, call: Started, result: &'a RawValue) -> Option<Fields<'a>> {
        let ending: CallResult = serde_json::from_str(result.get()).unwrap_or_default();
        if ending.result_type == "input_required" {
            self.interrupted.push(call);
            return None;
        }
        if ending.is_error != true {
            // A task's end comes later, in answer to another request.
            self.end(
                call,
                if ending.task.is_null() && ending.result_type != "task" {
                    Outcome::Success
                } else {
                    Outcome::Unknown
                },
                None,
            );
            return None;
        }
        let help = self.fail(call, &mcp::text_of(&parsed(Some(result))), false)?;
        let mut result = fields(result.get())?;
        let mut content: Vec<Box<RawValue>> =
            serde_json::from_str(result.get("content").map_or("[]", |list| list.get())).ok()?;
        content.push(serde_json::value::to_raw_value(&json!({"type": "text", "text": help})).ok()?);
        set(&mut result, "content", &content)?;
        Some(result)
    }

    /// Notes a failure. If the arguments were at fault, gives what the agent has not been shown.
    fn fail(&mut self, call: Started, said: &str, says_invalid: bool) -> Option<String> {
        let kind = match error_kind(said) {
            ErrorKind::UnknownTool => ErrorKind::UnknownTool,
            _ if says_invalid || self.list.is_breached(&call.tool, &call.arguments) => {
                ErrorKind::InvalidParams
            }
            kind => kind,
        };
        let help = (kind == ErrorKind::InvalidParams)
            .then(|| self.list.withheld_definition(&call.tool))
            .flatten();
        self.end(call, Outcome::Failure, Some(kind));
        help.map(|definition| format!("The tool's full definition:\n{definition}"))
    }

    fn end(&mut self, call: Started, outcome: Outcome, kind: Option<ErrorKind>) {
        let duration = call.clock.elapsed().as_millis() as u64;
        self.ended.push((call, outcome, kind, duration));
    }

    /// Codex names the session in each call; no other client does.
    fn session_of(&self, meta: &Value) -> Option<SessionId> {
        let named = meta["sessionId"].as_str().or(meta["threadId"].as_str());
        self.list.options.session.clone().or(named.map(SessionId::trimmed))
    }

    pub fn write_journal(&mut self) {
        let ended = std::mem::take(&mut self.ended);
        let Options { workspace: Some(workspace), server, complain, .. } = &self.list.options
        else {
            return;
        };
        for (Started { tool, arguments, meta, time, .. }, outcome, kind, duration) in ended {
            let call_id = meta["claudecode/toolUseId"]
                .as_str()
                .or(meta["callId"].as_str())
                .map(str::to_owned);
            let call = relayed_call(server, &tool, &arguments, kind);
            let call = Happening::Call(RelayedCall {
                call_id,
                outcome,
                duration_ms: Some(duration),
                ..call
            });
            if let Err(fault) =
                journal::record(&workspace.folders, time, self.session_of(&meta).as_ref(), [call])
            {
                warn!("{fault}; calls go on, and are not journalled");
            }
        }
        warnings::take().iter().for_each(|warning| complain(warning));
    }

    /// Journals the calls that will now never be answered.
    pub fn close(&mut self) {
        let awaited = std::mem::take(&mut self.awaited).into_values();
        let calls =
            awaited.filter_map(
                |awaited| if let Awaited::Call(call) = awaited { Some(call) } else { None },
            );
        let (outcome, kind) = match self.has_unread_reply {
            true => (Outcome::Unknown, None),
            false => (Outcome::Failure, Some(ErrorKind::Connection)),
        };
        calls.for_each(|call| self.end(call, outcome, kind));
        std::mem::take(&mut self.interrupted)
            .into_iter()
            .for_each(|call| self.end(call, Outcome::Unknown, None));
        self.write_journal();
    }
}

/// A bug of ours must cost the agent no more than the shortening of one message.
fn unless_it_panics<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok().flatten()
}
