//! A server behind the streamable HTTP transport.

use std::io::{self, BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::Agent;

use super::{LONGEST_MESSAGE, Silence, Transport, answers};
use crate::web;

pub struct Http {
    agent: Agent,
    url: String,
    headers: Vec<(String, String)>,
    session: Option<String>,
}

impl Http {
    pub fn new(url: &str, headers: Vec<(String, String)>) -> Self {
        Http { agent: web::agent(url), url: url.into(), headers, session: None }
    }

    fn prepare<B>(
        &self,
        request: ureq::RequestBuilder<B>,
        patience: Duration,
    ) -> ureq::RequestBuilder<B> {
        // A redirect would carry the headers, which hold secrets, to wherever it points.
        let request = request.config().timeout_global(Some(patience)).max_redirects(0).build();
        let session = self.session.iter().map(|session| ("Mcp-Session-Id", session));
        let headers =
            self.headers.iter().map(|(name, value)| (name.as_str(), value)).chain(session);
        headers.fold(request, |request, (name, value)| request.header(name, value))
    }
}

impl Transport for Http {
    fn send(
        &mut self,
        message: &Value,
        revision: Option<&str>,
        deadline: Instant,
    ) -> Result<Value, Silence> {
        let patience = deadline.checked_duration_since(Instant::now()).ok_or(Silence::TimedOut)?;
        let mut request = (self.prepare(self.agent.post(&self.url), patience))
            .header("Content-Type", "application/json")
            .header("Accept", "application/json, text/event-stream")
            .header("Mcp-Method", message["method"].as_str().unwrap_or_default());
        if let Some(revision) = revision {
            request = request.header("MCP-Protocol-Version", revision);
        }
        let response = request.send(message.to_string()).map_err(|cause| match cause {
            ureq::Error::Timeout(_) => Silence::TimedOut,
            other => Silence::Failed(other.to_string()),
        })?;
        let header = |name: &str| {
            response.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned)
        };
        let status = response.status();
        if !status.is_success() {
            return Err(Silence::Failed(match status.as_u16() {
                401 | 403 => {
                    format!("it answered {status}; pass credentials with --header NAME=VARIABLE")
                }
                300..=399 => format!(
                    "it redirects to {}; give that address instead",
                    web::origin(&header("location").unwrap_or_default())
                ),
                _ => format!("it answered {status}"),
            }));
        }
        if message["method"] == "initialize" {
            self.session = header("mcp-session-id");
        }
        if message.get("id").is_none() {
            return Ok(Value::Null);
        }
        let is_stream =
            header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream"));
        let body = BufReader::new(response.into_body().into_reader().take(LONGEST_MESSAGE));
        let reply = if is_stream {
            reply_in_stream(body, message)
        } else {
            serde_json::from_reader(body).map_err(io::Error::from)
        };
        reply.map_err(|cause| match Instant::now() >= deadline {
            true => Silence::TimedOut,
            false => Silence::Failed(format!("its reply is no MCP message: {cause}")),
        })
    }
}

/// Reads server-sent events only as far as the reply, since the server may keep the stream open.
fn reply_in_stream(body: impl BufRead, request: &Value) -> io::Result<Value> {
    let mut data = String::new();
    for line in body.lines().chain([Ok(String::new())]) {
        let line = line?;
        if let Some(part) = line.strip_prefix("data:") {
            data.extend([part, "\n"]);
        } else if line.is_empty()
            && let Ok(reply) = serde_json::from_str(&std::mem::take(&mut data))
            && answers(&reply, request)
        {
            return Ok(reply);
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

impl Drop for Http {
    fn drop(&mut self) {
        // Ending the session is a courtesy, which a server may refuse.
        if self.session.is_some() {
            let _ = self.prepare(self.agent.delete(&self.url), Duration::from_secs(2)).call();
        }
    }
}
