//! A server behind the streamable HTTP transport, or behind the older one of server-sent events.

use std::io::{self, BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use serde_json::Value;
use toolhone_core::json::Lenient;
use toolhone_core::text::when;
use ureq::http::{Response, StatusCode};
use ureq::{Agent, Body, RequestBuilder};

use super::{LONGEST_MESSAGE, Silence, Transport, answers, message_in};
use crate::web;

const MOST_REDIRECTS: usize = 5;

pub struct Http {
    agent: Agent,
    url: String,
    headers: Vec<(String, String)>,
    session: Option<String>,
    /// In the older transport, the one stream on which all replies come.
    stream: Option<Box<dyn BufRead>>,
}

impl Http {
    pub fn new(url: &str, headers: Vec<(String, String)>) -> Self {
        Http { agent: web::agent(url), url: url.into(), headers, session: None, stream: None }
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
        let mut stream = body_of(response.ok().filter(is_stream)?);
        self.url = web::within_origin(&self.url, next_event(&mut stream).ok()?.trim())?;
        self.stream = Some(Box::new(stream));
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
        let response = self.exchange(deadline, |http, patience| {
            let mut request = (http.prepare(http.agent.post(&http.url), patience))
                .header("Content-Type", "application/json")
                .header("Accept", "application/json, text/event-stream")
                .header("Mcp-Method", message["method"].text());
            if let Some(revision) = revision {
                request = request.header("MCP-Protocol-Version", revision);
            }
            request.send(message.to_string())
        })?;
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
            None if is_stream(&response) => reply_in_stream(&mut body_of(response), message),
            None => io::read_to_string(body_of(response))
                .and_then(|body| Ok(message_in(body.as_bytes())?)),
        };
        reply.map_err(|cause| match Instant::now() >= deadline {
            true => Silence::TimedOut,
            false => Silence::Failed(format!("its reply is no MCP message: {cause}")),
        })
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn is_stream(response: &Response<Body>) -> bool {
    let kind = header(response, "content-type").unwrap_or_default();
    response.status().is_success() && kind.starts_with("text/event-stream")
}

fn body_of(response: Response<Body>) -> impl BufRead + use<> {
    BufReader::new(response.into_body().into_reader().take(LONGEST_MESSAGE))
}

/// The data of the next server-sent event that has any.
fn next_event(stream: &mut impl BufRead) -> io::Result<String> {
    let mut data = String::new();
    for line in stream.lines().chain([Ok(String::new())]) {
        let line = line?;
        match line.strip_prefix("data:") {
            Some(part) => data.extend([part, "\n"]),
            None if line.is_empty() && !data.is_empty() => return Ok(data),
            None => {}
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

/// Reads only as far as the reply, since the server may keep the stream open.
fn reply_in_stream(stream: &mut impl BufRead, request: &Value) -> io::Result<Value> {
    loop {
        match message_in(next_event(stream)?.as_bytes()) {
            Ok(reply) if answers(&reply, request) => return Ok(reply),
            _ => {}
        }
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        // Ending the session is a courtesy, which a server may refuse.
        if self.session.is_some() {
            let _ = self.prepare(self.agent.delete(&self.url), Duration::from_secs(2)).call();
        }
    }
}
