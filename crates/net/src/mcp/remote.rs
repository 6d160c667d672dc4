//! A remote server behind the streamable HTTP transport, made to look like a stdio server: lines go
//! in, and lines come out.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use toolhone_core::json::Lenient;
use toolhone_core::text;
use ureq::http::{Response, StatusCode};
use ureq::{Agent, Body, RequestBuilder};

use super::events::Events;
use super::http::{MOST_REDIRECTS, header, is_stream};
use super::mirror::Mirror;
use super::{LONGEST_MESSAGE, REVISION_KEY, answers, message_in};
use crate::web;

const CONNECTING: Duration = Duration::from_secs(20);
/// JSON-RPC's code for an internal error.
const FAILED: i32 = -32603;

#[derive(Default)]
struct State {
    url: String,
    session: Option<String>,
    revision: Option<String>,
    /// The client's `initialize`, with which a session that has expired is opened again.
    opening: Option<Vec<u8>>,
    mirror: Mirror,
    /// The ids of the requests that await a reply.
    awaited: Vec<Value>,
}

pub struct Remote {
    agent: Agent,
    headers: Vec<(String, String)>,
    state: Mutex<State>,
    /// Held while a session is opened again, so that only one request does it.
    renewal: Mutex<()>,
    output: Mutex<Option<PipeWriter>>,
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Remote {
    /// Also gives its input, and its output, which ends when the input has and every reply is in.
    pub fn start(
        url: &str,
        headers: Vec<(String, String)>,
    ) -> io::Result<(Arc<Remote>, PipeWriter, PipeReader)> {
        let ((lines, input), (output, replies)) = (io::pipe()?, io::pipe()?);
        let state = Mutex::new(State { url: url.into(), ..State::default() });
        let (agent, renewal) = (web::agent(url), Mutex::default());
        let remote =
            Arc::new(Remote { agent, headers, state, renewal, output: Mutex::new(Some(replies)) });
        let sender = remote.clone();
        thread::spawn(move || sender.send_all(lines));
        Ok((remote, input, output))
    }

    /// Ending the session is a courtesy, which a server may refuse.
    pub fn end(&self) {
        let (url, has_session) = self.with(|it| (it.url.clone(), it.session.is_some()));
        if has_session {
            let request = self.prepare(self.agent.delete(url), None).config();
            let _ = request.timeout_global(Some(Duration::from_secs(2))).build().call();
        }
    }

    fn with<T>(&self, take: impl FnOnce(&mut State) -> T) -> T {
        take(&mut locked(&self.state))
    }

    fn send_all(self: Arc<Self>, lines: PipeReader) {
        thread::scope(|requests| {
            for line in BufReader::new(lines).split(b'\n').map_while(Result::ok) {
                let Ok(message) = message_in(&line) else { continue };
                let is_request = message.get("id").is_some() && message.get("method").is_some();
                self.with(|state| {
                    state.awaited.extend(is_request.then(|| message["id"].clone()));
                    if message["method"] == "notifications/cancelled" {
                        state.awaited.retain(|id| *id != message["params"]["requestId"]);
                    }
                });
                // What follows the handshake needs its session, and notifications keep their order.
                if is_request && message["method"] != "initialize" {
                    let remote = &self;
                    requests.spawn(move || remote.send(&line, &message));
                    continue;
                }
                self.send(&line, &message);
                if message["method"] == "notifications/initialized" {
                    self.listen();
                }
            }
        });
        locked(&self.output).take();
    }

    /// A request always gets a reply, unless it was cancelled.
    fn send(&self, line: &[u8], message: &Value) {
        if message["method"] == "initialize" {
            self.with(|it| (it.opening, it.session, it.revision) = (Some(line.into()), None, None));
        }
        let session = self.with(|state| state.session.clone());
        let response = self.post(line, message).and_then(|response| match session {
            Some(expired) if response.status() == StatusCode::NOT_FOUND => {
                self.renew(&expired).and_then(|()| self.post(line, message))
            }
            _ => Ok(response),
        });
        let cause = response.and_then(|response| self.pass_on(response, message)).err();
        if message.get("method").is_some() && self.is_awaited(message) {
            let place = self.with(|state| web::origin(&state.url));
            let cause = cause.unwrap_or("it sent no reply".into());
            let error = json!({"code": FAILED, "message": format!("{place}: {cause}")});
            let reply = json!({"jsonrpc": "2.0", "id": message["id"], "error": error});
            self.deliver(reply.to_string().into(), message);
        }
    }

    fn is_awaited(&self, request: &Value) -> bool {
        request.get("id").is_some_and(|id| self.with(|state| state.awaited.contains(id)))
    }

    fn prepare<B>(&self, request: RequestBuilder<B>, revision: Option<&str>) -> RequestBuilder<B> {
        let (session, agreed) = self.with(|it| (it.session.clone(), it.revision.clone()));
        let ours = [
            ("Mcp-Session-Id", session.as_deref()),
            ("MCP-Protocol-Version", revision.or(agreed.as_deref())),
        ];
        let ours = ours.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let theirs = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let request = request.config().timeout_connect(Some(CONNECTING)).max_redirects(0).build();
        theirs.chain(ours).fold(request, |request, (name, value)| request.header(name, value))
    }

    /// The headers hold secrets, so a redirect is followed only within the server's origin.
    fn post(&self, line: &[u8], message: &Value) -> Result<Response<Body>, String> {
        for _ in 0..=MOST_REDIRECTS {
            let (url, mirrored) = self.with(|it| (it.url.clone(), it.mirror.headers(message)));
            let revision = message["params"]["_meta"][REVISION_KEY].as_str();
            let request = (self.prepare(self.agent.post(&url), revision))
                .header("Content-Type", "application/json")
                .header("Accept", "application/json, text/event-stream");
            let request = mirrored.iter().fold(request, |it, (name, value)| it.header(name, value));
            let response =
                request.send(line).map_err(|cause| text::quotable(&cause.to_string()))?;
            if let Some(session) =
                header(&response, "mcp-session-id").filter(|_| message["method"] == "initialize")
            {
                self.with(|state| state.session = Some(session.into()));
            }
            let location =
                header(&response, "location").filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok(response) };
            let elsewhere =
                || format!("it redirects to {}; give that address instead", web::origin(location));
            let url = web::within_origin(&url, location).ok_or_else(elsewhere)?;
            self.with(|state| state.url = url);
        }
        Err("its redirects never end".into())
    }

    /// Over stdio, a client cannot be told that its session has expired.
    fn renew(&self, expired: &str) -> Result<(), String> {
        let _turn = locked(&self.renewal);
        let is_due = |it: &State| it.session.as_deref().is_none_or(|session| session == expired);
        let Some(opening) = self.with(|it| it.opening.clone().filter(|_| is_due(it))) else {
            return Ok(());
        };
        self.with(|state| state.session = None);
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        let opened = self.post(&opening, &json!({"method": "initialize"})).map(|welcome| {
            // The handshake is over only once its reply has come.
            Events::new(welcome.into_body().into_reader()).next();
        });
        let opened = opened.and_then(|()| self.post(ready.to_string().as_bytes(), &ready));
        // If that failed, the next request tries again.
        self.with(|state| state.session = state.session.take().or(Some(expired.into())));
        opened.map(drop)
    }

    fn pass_on(&self, response: Response<Body>, request: &Value) -> Result<(), String> {
        if is_stream(&response) {
            self.follow(response, request);
            return Ok(());
        }
        let (status, mut body) = (response.status(), Vec::new());
        let read = response.into_body().into_reader().take(LONGEST_MESSAGE).read_to_end(&mut body);
        read.map_err(|cause| format!("its reply breaks off: {cause}"))?;
        match message_in(&body) {
            Ok(reply) if answers(&reply, request) && reply.get("jsonrpc").is_some() => {
                self.deliver(body, request);
                Ok(())
            }
            _ if status == StatusCode::UNAUTHORIZED => Err(format!(
                "it answered {status}. Check its headers; if it needs OAuth, take the proxy away with `toolhone uninstall`"
            )),
            Ok(reply) if reply["error"]["message"].is_string() => Err(format!(
                "it answered {status}: {}",
                text::quotable(reply["error"]["message"].text())
            )),
            _ if status.is_success() => Err("its reply is no MCP message".into()),
            _ => Err(format!("it answered {status}")),
        }
    }

    /// Opens the stream on which the server speaks unasked, if it has one.
    fn listen(self: &Arc<Self>) {
        let remote = self.clone();
        thread::spawn(move || {
            let mut last_id = None;
            while let Some(stream) = remote.stream(last_id.as_deref()) {
                let mut events = Events::new(stream.into_body().into_reader());
                events.by_ref().for_each(|data| remote.deliver(data.into(), &Value::Null));
                last_id = events.last_id.or(last_id);
                thread::sleep(events.retry);
            }
        });
    }

    fn stream(&self, last_id: Option<&str>) -> Option<Response<Body>> {
        let request = self.prepare(self.agent.get(self.with(|state| state.url.clone())), None);
        let request = last_id.iter().fold(request, |it, id| it.header("Last-Event-ID", *id));
        request.header("Accept", "text/event-stream").call().ok().filter(is_stream)
    }

    /// A server may close a stream before its reply, and have it taken up from the last event.
    fn follow(&self, response: Response<Body>, request: &Value) {
        let (mut stream, mut last_id) = (Some(response), None);
        while let Some(response) = stream {
            let mut events = Events::new(response.into_body().into_reader());
            while let Some(data) = self.is_awaited(request).then(|| events.next()).flatten() {
                self.deliver(data.into(), request);
            }
            last_id = events.last_id.or(last_id);
            let Some(id) = last_id.as_deref().filter(|_| self.is_awaited(request)) else { return };
            thread::sleep(events.retry);
            stream = self.stream(Some(id));
        }
    }

    /// Gives the client a message that came in answer to `request`, on one line.
    fn deliver(&self, mut bytes: Vec<u8>, request: &Value) {
        let Ok(message) = message_in(&bytes) else { return };
        if message.get("method").is_none() {
            self.with(|state| {
                state.awaited.retain(|id| *id != message["id"]);
                state.mirror.learn(&message["result"]["tools"]);
                if request["method"] == "initialize" {
                    state.revision = message["result"]["protocolVersion"].as_str().map(Into::into);
                }
            });
        }
        // In JSON, a line break can only be space between two tokens.
        bytes.retain(|byte| !matches!(byte, b'\n' | b'\r'));
        bytes.push(b'\n');
        // A client that has left needs nothing more.
        let _ = locked(&self.output).as_mut().map(|output| output.write_all(&bytes));
    }
}
