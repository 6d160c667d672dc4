//! The Model Context Protocol, in both generations: enough of a client to list a server's tools.

mod http;
mod stdio;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::error::{Code, Error, Result};
use crate::text;
pub use http::Http;
pub use stdio::Stdio;

/// The revision without a handshake.
const STATELESS: &str = "2026-07-28";
/// The last revision that opens with `initialize`.
const HANDSHAKE: &str = "2025-11-25";
/// The longest message that is read from a server.
const LONGEST_MESSAGE: u64 = 64 << 20;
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

/// Every page of a server's tool list. `origin` names the server in messages.
pub fn list_tools(
    transport: &mut dyn Transport,
    origin: &str,
    limit: Duration,
) -> Result<Vec<Value>> {
    let mut client = Client {
        transport,
        deadline: Instant::now() + limit,
        last_id: 0,
        revision: Some(STATELESS.into()),
    };
    client.open(limit).and_then(|()| client.all_pages()).map_err(|silence| match silence {
        Silence::TimedOut => {
            let message = format!("{origin}: no tool list within {} s", limit.as_secs_f64());
            Error::new(
                Code::Peer,
                message,
                "Check that it is an MCP server, or allow more time with --timeout",
            )
        }
        Silence::Failed(cause) => Error::new(
            Code::Peer,
            format!("{origin}: {cause}"),
            "Check that the server works on its own, with the same environment",
        ),
    })
}

struct Client<'a> {
    transport: &'a mut dyn Transport,
    deadline: Instant,
    last_id: u64,
    revision: Option<String>,
}

impl Client<'_> {
    fn open(&mut self, limit: Duration) -> Result<(), Silence> {
        if self.discover(Instant::now() + PROBE.min(limit / 3)) {
            return Ok(());
        }
        self.transport.revive()?;
        self.revision = None;
        let hello =
            json!({"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": client_info()});
        let welcome = match self.request("initialize", hello, self.deadline) {
            // A newer server that was only slow to start.
            Err(Silence::Failed(_)) if self.discover(Instant::now() + PROBE) => return Ok(()),
            other => other?,
        };
        self.revision = Some(welcome["protocolVersion"].as_str().unwrap_or(HANDSHAKE).into());
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        self.transport.send(&ready, self.revision.as_deref(), self.deadline).map(drop)
    }

    fn discover(&mut self, deadline: Instant) -> bool {
        self.revision = Some(STATELESS.into());
        let found = self.request("server/discover", json!({}), deadline.min(self.deadline));
        found.is_ok_and(|server| {
            server["supportedVersions"]
                .as_array()
                .is_some_and(|all| all.contains(&STATELESS.into()))
        })
    }

    fn all_pages(&mut self) -> Result<Vec<Value>, Silence> {
        let (mut tools, mut cursors, mut params) = (Vec::new(), BTreeSet::new(), json!({}));
        loop {
            let page = self.request("tools/list", params, self.deadline)?;
            let listed = page["tools"]
                .as_array()
                .ok_or(Silence::Failed("its reply to tools/list has no `tools`".into()))?;
            tools.extend(listed.iter().cloned());
            // Only the newer revision makes an empty string a cursor; older servers send it for "no more".
            let is_stateless = self.revision.as_deref() == Some(STATELESS);
            let Some(cursor) =
                page["nextCursor"].as_str().filter(|cursor| is_stateless || !cursor.is_empty())
            else {
                return Ok(tools);
            };
            if !cursors.insert(cursor.to_owned()) {
                return Err(Silence::Failed(
                    "its tool list repeats a cursor, so it would never end".into(),
                ));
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
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client_info(),
            });
        }
        self.last_id += 1;
        let message =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        let reply = self.transport.send(&message, self.revision.as_deref(), deadline)?;
        reply.get("result").cloned().ok_or_else(|| {
            let cause = reply["error"]["message"].as_str().unwrap_or("no result");
            Silence::Failed(format!(
                "it refused {method}: {}",
                text::clip(&text::redact(cause), 300)
            ))
        })
    }
}

fn client_info() -> Value {
    json!({"name": "toolhone", "version": env!("CARGO_PKG_VERSION")})
}

fn answers(reply: &Value, request: &Value) -> bool {
    reply.get("method").is_none() && reply["id"] == request["id"]
}
