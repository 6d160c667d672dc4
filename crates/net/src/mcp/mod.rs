//! A client that lists and calls tools, in both generations of the Model Context Protocol.
//!
//! rmcp's client would not do: it drops a tool's unknown fields, refuses a whole list for one odd
//! tool, and lacks the older transport of server-sent events.

mod events;
mod http;
mod mirror;
mod remote;
mod stdio;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde_json::{Value, json};
use toolhone_base::{Code, Error, Result};
use toolhone_core::json::{Lenient, salvage};
use toolhone_core::text;

pub use http::{Http, Reach};
pub use remote::Remote;
pub use stdio::Stdio;

/// The revision without a handshake.
pub const STATELESS: &str = "2026-07-28";
/// The last revision that opens with `initialize`.
pub const HANDSHAKE: &str = "2025-11-25";
/// Where a request of that revision says so, in its `_meta`.
pub const REVISION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
/// The longest message that is read from a server.
pub const LONGEST_MESSAGE: u64 = 64 << 20;
/// Some older servers never answer a method that they do not know.
const PROBE: Duration = Duration::from_secs(3);

/// Why a message got no reply.
#[derive(Debug)]
pub enum Silence {
    TimedOut,
    Failed(String),
}

pub trait Transport {
    /// Sends a message under a protocol revision, and returns the reply if it has an id.
    fn send(
        &mut self,
        message: &Value,
        revision: Option<&str>,
        deadline: Instant,
    ) -> Result<Value, Silence>;

    /// Starts afresh if the last message ended the connection.
    fn revive(&mut self) -> Result<(), Silence> {
        Ok(())
    }
}

pub struct Client {
    transport: Box<dyn Transport>,
    /// Names the server in messages.
    origin: String,
    /// For the tool list as a whole, and again for each call.
    limit: Duration,
    deadline: Instant,
    last_id: u64,
    revision: Option<String>,
    /// What the server says that it has.
    capabilities: Value,
}

impl Client {
    /// Opens a connection, and gives every page of the server's tool list.
    pub fn connect(
        transport: impl Transport + 'static,
        origin: &str,
        limit: Duration,
    ) -> Result<(Client, Vec<Value>)> {
        let (transport, deadline) = (Box::new(transport), Instant::now() + limit);
        let (origin, (last_id, revision, capabilities)) = (origin.into(), Default::default());
        let mut client =
            Client { transport, origin, limit, deadline, last_id, revision, capabilities };
        match client.open(limit).and_then(|()| client.all_pages()) {
            Ok(tools) => Ok((client, tools)),
            Err(silence) => Err(client.explain(silence, "tool list")),
        }
    }

    /// The result of a call, which may itself say that the tool failed.
    pub fn call(&mut self, name: &str, arguments: &Value) -> Result<Value> {
        let params = json!({"name": name, "arguments": arguments});
        self.request("tools/call", params, Instant::now() + self.limit)
            .map_err(|silence| self.explain(silence, "result"))
    }

    fn explain(&self, silence: Silence, awaited: &str) -> Error {
        let (origin, limit) = (&self.origin, self.limit.as_secs_f64());
        let (cause, hint) = match silence {
            Silence::TimedOut => (
                format!("timed out: no {awaited} within {limit} s"),
                "Check that it is an MCP server, or allow more time with --timeout",
            ),
            Silence::Failed(cause) => {
                (cause, "Check that the server works on its own, with the same environment")
            }
        };
        Error::new(Code::Peer, format!("{origin}: {cause}"), hint)
    }

    fn open(&mut self, limit: Duration) -> Result<(), Silence> {
        if self.discover(Instant::now() + PROBE.min(limit / 3)) {
            return Ok(());
        }
        self.transport.revive()?;
        self.revision = None;
        let hello =
            json!({"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": identity()});
        let welcome = match self.request("initialize", hello, self.deadline) {
            // A newer server that was only slow to start.
            Err(Silence::Failed(_)) if self.discover(Instant::now() + PROBE) => return Ok(()),
            other => other?,
        };
        self.capabilities = welcome["capabilities"].clone();
        self.revision = Some(welcome["protocolVersion"].as_str().unwrap_or(HANDSHAKE).into());
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        self.transport.send(&ready, self.revision.as_deref(), self.deadline).map(drop)
    }

    fn discover(&mut self, deadline: Instant) -> bool {
        self.revision = Some(STATELESS.into());
        let found = self.request("server/discover", json!({}), deadline.min(self.deadline));
        found.is_ok_and(|server| {
            self.capabilities = server["capabilities"].clone();
            server["supportedVersions"].list().contains(&STATELESS.into())
        })
    }

    fn all_pages(&mut self) -> Result<Vec<Value>, Silence> {
        let (mut tools, mut cursors, mut params) = (Vec::new(), BTreeSet::new(), json!({}));
        loop {
            // Some servers have tools and do not declare them, so all are asked.
            let has_none = self.capabilities.is_object() && self.capabilities["tools"].is_null();
            let page = match self.request("tools/list", params, self.deadline) {
                Err(Silence::Failed(_)) if has_none && cursors.is_empty() => return Ok(tools),
                page => page?,
            };
            let missing = || Silence::Failed("its reply to tools/list has no `tools`".into());
            tools.extend_from_slice(page["tools"].as_array().ok_or_else(missing)?);
            let is_stateless = self.revision.as_deref() == Some(STATELESS);
            let Some(cursor) = next_cursor(&page["nextCursor"], is_stateless) else {
                return Ok(tools);
            };
            if !cursors.insert(cursor.to_owned()) {
                let cause = "its tool list repeats a cursor, so it would never end";
                return Err(Silence::Failed(cause.into()));
            }
            params = json!({"cursor": cursor});
        }
    }

    fn request(
        &mut self,
        method: &str,
        mut params: Value,
        deadline: Instant,
    ) -> Result<Value, Silence> {
        if self.revision.as_deref() == Some(STATELESS) {
            params["_meta"] = json!({
                REVISION_KEY: STATELESS,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": identity(),
            });
        }
        self.last_id += 1;
        let message =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        let reply = self.transport.send(&message, self.revision.as_deref(), deadline)?;
        reply.get("result").cloned().ok_or_else(|| {
            let cause = reply["error"]["message"].as_str().unwrap_or("no result");
            Silence::Failed(format!("it refused {method}: {}", text::quotable(cause)))
        })
    }
}

/// Only the newer revision makes an empty string a cursor; older servers send it for "no more".
pub fn next_cursor(cursor: &Value, is_stateless: bool) -> Option<&str> {
    cursor.as_str().filter(|cursor| is_stateless || !cursor.is_empty())
}

/// The text parts of a call's result.
pub fn text_of(result: &Value) -> String {
    result["content"].list().iter().filter_map(|part| part["text"].as_str()).join("\n")
}

/// A call's result that is one text.
pub fn text_result(text: &str, is_error: bool) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": is_error})
}

fn identity() -> Value {
    json!({"name": "toolhone", "version": env!("CARGO_PKG_VERSION")})
}

/// JavaScript and Python write half of an emoji as an escape that strict JSON refuses.
fn message_in(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).or_else(|cause| match salvage(bytes) {
        (values, true) if values.len() == 1 => serde_json::from_str(&values[0]),
        _ => Err(cause),
    })
}

fn answers(reply: &Value, request: &Value) -> bool {
    reply.get("method").is_none() && reply["id"] == request["id"]
}
