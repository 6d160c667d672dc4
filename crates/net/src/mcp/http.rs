//! A server behind the streamable HTTP transport, or behind the older one of server-sent events.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolhone_core::text::when;
use ureq::http::{Response, StatusCode};
use ureq::{Agent, Body, RequestBuilder};

use super::events::Events;
use super::mirror::Mirror;
use super::{HANDSHAKE, LONGEST_MESSAGE, Silence, Transport, answers, identity, message_in};
use crate::web;

pub(super) const MOST_REDIRECTS: usize = 5;

/// What a server makes of a greeting.
pub enum Reach {
    Open,
    SignIn,
    OtherTransport,
    Unknown,
}

pub struct Http {
    agent: Agent,
    url: String,
    headers: Vec<(String, String)>,
    session: Option<String>,
    mirror: Mirror,
    /// In the older transport, the one stream on which all replies come.
    stream: Option<Events>,
}

impl Http {
    pub fn new(url: &str, headers: Vec<(String, String)>) -> Self {
        let (session, mirror, stream) = Default::default();
        Http { agent: web::agent(url), url: url.into(), headers, session, mirror, stream }
    }

    pub fn reach(mut self, limit: Duration) -> Reach {
        let hello =
            json!({"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": identity()});
        let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello});
        let Ok(response) = self.post(&hello, None, Instant::now() + limit) else {
            return Reach::Unknown;
        };
        self.session = header(&response, "mcp-session-id").map(str::to_owned);
        match response.status().as_u16() {
            401 | 403 => Reach::SignIn,
            404 | 405 => Reach::OtherTransport,
            // A server that has only the revision without a handshake refuses this one.
            200..=299 | 400 => Reach::Open,
            _ => Reach::Unknown,
        }
    }

    fn post(
        &mut self,
        message: &Value,
        revision: Option<&str>,
        deadline: Instant,
    ) -> Result<Response<Body>, Silence> {
        self.exchange(deadline, |http, patience| {
            let mut request = (http.prepare(http.agent.post(&http.url), patience))
                .header("Content-Type", "application/json")
                .header("Accept", "application/json, text/event-stream");
            for (name, value) in http.mirror.headers(message) {
                request = request.header(name, value);
            }
            if let Some(revision) = revision {
                request = request.header("MCP-Protocol-Version", revision);
            }
            request.send(message.to_string())
        })
    }

    fn prepare<B>(&self, request: RequestBuilder<B>, patience: Duration) -> RequestBuilder<B> {
        let request = request.config().timeout_global(Some(patience)).max_redirects(0).build();
        let session = self.session.iter().map(|session| ("Mcp-Session-Id", session));
        let headers =
            self.headers.iter().map(|(name, value)| (name.as_str(), value)).chain(session);
        headers.fold(request, |request, (name, value)| request.header(name, value))
    }

    /// The headers hold secrets, so a redirect is followed only within the server's origin.
    fn exchange(
        &mut self,
        deadline: Instant,
        send: impl Fn(&Http, Duration) -> Result<Response<Body>, ureq::Error>,
    ) -> Result<Response<Body>, Silence> {
        for _ in 0..=MOST_REDIRECTS {
            let patience = deadline.checked_duration_since(Instant::now());
            let response = send(self, patience.ok_or(Silence::TimedOut)?);
            let response = response.map_err(|cause| match cause {
                ureq::Error::Timeout(_) => Silence::TimedOut,
                other => Silence::Failed(other.to_string()),
            })?;
            let location =
                header(&response, "location").filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok(response) };
            self.url = web::within_origin(&self.url, location).ok_or_else(|| {
                let place = web::origin(location);
                Silence::Failed(format!("it redirects to {place}; give that address instead"))
            })?;
        }
        Err(Silence::Failed("its redirects never end".into()))
    }

    /// Opens the older transport, whose first event names the address for messages.
    fn open_stream(&mut self, deadline: Instant) -> Option<()> {
        let response = self.exchange(deadline, |http, patience| {
            let request = http.prepare(http.agent.get(&http.url), patience);
            request.header("Accept", "text/event-stream").call()
        });
        let mut stream = Events::new(body_of(response.ok().filter(is_stream)?));
        self.url = web::within_origin(&self.url, stream.next()?.trim())?;
        self.stream = Some(stream);
        Some(())
    }
}

impl Transport for Http {
    fn send(
        &mut self,
        message: &Value,
        revision: Option<&str>,
        deadline: Instant,
    ) -> Result<Value, Silence> {
        let response = self.post(message, revision, deadline)?;
        let (status, is_opening) = (response.status(), message["method"] == "initialize");
        // The specification's way to find that a server has only the older transport.
        let may_be_older = is_opening && matches!(status.as_u16(), 400 | 404 | 405);
        if may_be_older && self.stream.is_none() && self.open_stream(deadline).is_some() {
            return self.send(message, revision, deadline);
        }
        if !status.is_success() {
            let is_refused = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
            let remedy = when(
                is_refused,
                "; pass credentials with `toolhone import --header NAME=VARIABLE`",
            );
            return Err(Silence::Failed(format!("it answered {status}{remedy}")));
        }
        if is_opening {
            self.session = header(&response, "mcp-session-id").map(str::to_owned);
        }
        if message.get("id").is_none() {
            return Ok(Value::Null);
        }
        let reply = match &mut self.stream {
            Some(stream) => reply_in_stream(stream, message),
            None if is_stream(&response) => {
                reply_in_stream(&mut Events::new(body_of(response)), message)
            }
            None => io::read_to_string(body_of(response))
                .and_then(|body| Ok(message_in(body.as_bytes())?)),
        };
        let reply = reply.inspect(|reply| self.mirror.learn(&reply["result"]["tools"]));
        reply.map_err(|cause| match Instant::now() >= deadline {
            true => Silence::TimedOut,
            false => Silence::Failed(format!("its reply is no MCP message: {cause}")),
        })
    }
}

pub(super) fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) fn is_stream(response: &Response<Body>) -> bool {
    let kind = header(response, "content-type").unwrap_or_default();
    response.status().is_success() && kind.starts_with("text/event-stream")
}

fn body_of(response: Response<Body>) -> impl Read + Send + use<> {
    response.into_body().into_reader().take(LONGEST_MESSAGE)
}

/// Reads only as far as the reply, since the server may keep the stream open.
fn reply_in_stream(stream: &mut Events, request: &Value) -> io::Result<Value> {
    let mut messages = stream.filter_map(|data| message_in(data.as_bytes()).ok());
    messages.find(|reply| answers(reply, request)).ok_or(io::ErrorKind::UnexpectedEof.into())
}

impl Drop for Http {
    fn drop(&mut self) {
        // Ending the session is a courtesy, which a server may refuse.
        if self.session.is_some() {
            let _ = self.prepare(self.agent.delete(&self.url), Duration::from_secs(2)).call();
        }
    }
}
