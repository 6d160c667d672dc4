//! Carries one chat-completions request to an address or a command.

use std::cell::RefCell;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use chrono::{DateTime, Utc};
use serde_json::Value;
use toolhone_base::settings;
use toolhone_core::text;
use toolhone_net::web;
use toolhone_workspace::dry_run;
use ureq::http::HeaderMap;

const LONGEST_REPLY: u64 = 1 << 20;
/// A provider that asks for a longer pause is left until the next night.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// What some models refuse, and a request can do without.
const OPTIONAL: [&str; 3] = ["max_tokens", "temperature", "response_format"];
/// A reasoning model's thinking counts against its limit.
const REASONING_TOKENS: u32 = 16_384;

#[derive(Clone, Copy)]
pub enum Retry {
    Soon,
    After(Duration),
    Never,
}

pub struct Failure {
    pub cause: String,
    pub retry: Retry,
    /// The one of `OPTIONAL` that the provider objects to.
    refused: Option<&'static str>,
}

impl Failure {
    fn new(cause: String, retry: Retry) -> Failure {
        Failure { cause, retry, refused: None }
    }
}

pub struct Endpoint<'a> {
    settings: &'a settings::LanguageModel,
    /// Commands run here.
    folder: &'a Path,
    refused: RefCell<Vec<&'static str>>,
}

impl<'a> Endpoint<'a> {
    pub fn new(settings: &'a settings::LanguageModel, folder: &'a Path) -> Self {
        Endpoint { settings, folder, refused: RefCell::default() }
    }

    /// A dry run starts and sends nothing.
    pub fn is_withheld(&self) -> bool {
        let program = || self.settings.command.first().cloned().unwrap_or_default();
        let target = self.settings.url.as_deref().map_or_else(program, web::origin);
        dry_run::withholds("ask", &target, "the language model")
    }

    pub fn send(&self, body: &Value) -> Result<String, Failure> {
        let limit = Duration::from_secs(self.settings.timeout_seconds.get().into());
        match (&self.settings.url, self.settings.command.split_first()) {
            (Some(url), _) => loop {
                match self.post(url, &self.accepted(body), limit) {
                    Err(Failure { refused: Some(field), .. }) => {
                        self.refused.borrow_mut().push(field)
                    }
                    reply => break reply,
                }
            },
            (None, Some((program, arguments))) => self
                .run(program, arguments, &body.to_string(), limit)
                .map_err(|cause| Failure::new(format!("`{program}`: {cause}"), Retry::Soon)),
            (None, None) => {
                Err(Failure::new("neither `url` nor `command` is set".into(), Retry::Never))
            }
        }
    }

    /// The request without what this model has refused.
    fn accepted(&self, body: &Value) -> Value {
        let mut fields = body.as_object().cloned().unwrap_or_default();
        let refused = self.refused.borrow();
        fields.retain(|name, _| !refused.contains(&name.as_str()));
        if refused.contains(&"max_tokens") {
            fields.insert("max_completion_tokens".into(), REASONING_TOKENS.into());
        }
        fields.into()
    }

    fn post(&self, url: &str, body: &Value, limit: Duration) -> Result<String, Failure> {
        let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let base = base.trim_end_matches('/').trim_end_matches("/chat/completions");
        let url = format!("{base}/chat/completions{query}");
        let request =
            web::agent(&url).post(&url).config().timeout_global(Some(limit)).max_redirects(0);
        let mut request = request.build().header("Content-Type", "application/json");
        let mut key = None;
        if let Some(variable) = &self.settings.api_key_env {
            let unset =
                |_| Failure::new(format!("the variable {variable} is not set"), Retry::Never);
            let key = key.insert(env::var(variable).map_err(unset)?);
            request = request.header("Authorization", format!("Bearer {key}"));
            // Azure takes a key in a header of its own, and only a token as a bearer.
            if query.contains("api-version=") || base.contains(".azure.com/") {
                request = request.header("api-key", &**key);
            }
        }
        let origin = web::origin(&url);
        let broken = |cause| Failure::new(format!("{origin}: {cause}"), Retry::Soon);
        let (head, reply) = request.send(body.to_string()).map_err(broken)?.into_parts();
        let reply =
            reply.into_with_config().limit(LONGEST_REPLY).read_to_string().map_err(broken)?;
        if head.status.is_success() {
            return Ok(reply);
        }
        let said = message_in(&reply);
        let said = key
            .filter(|key| key.len() > 3)
            .map_or(said.clone(), |key| said.replace(&key, "[redacted]"));
        let is_objection = matches!(head.status.as_u16(), 400 | 422);
        let is_named =
            |field: &&str| is_objection && !body[field].is_null() && reply.contains(field);
        let is_passing = matches!(head.status.as_u16(), 408 | 409 | 429 | 500..);
        Err(Failure {
            cause: format!("{origin} answered {}: {}", head.status, text::quotable(&said)),
            retry: if is_passing { retry(&head.headers) } else { Retry::Never },
            refused: OPTIONAL.into_iter().find(is_named),
        })
    }

    /// Files stand in for pipes, so that a command that stops reading or writing cannot block us.
    fn run(
        &self,
        program: &str,
        arguments: &[String],
        body: &str,
        limit: Duration,
    ) -> io::Result<String> {
        let (mut input, mut output) = (tempfile::tempfile()?, tempfile::tempfile()?);
        input.write_all(body.as_bytes()).and_then(|()| input.rewind())?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.folder).stdin(input).stdout(output.try_clone()?);
        let mut child = command.stderr(Stdio::null()).spawn()?;
        let deadline = Instant::now() + limit;
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if Instant::now() < deadline => thread::sleep(Duration::from_millis(5)),
                None => {
                    child.kill().and_then(|()| child.wait())?;
                    return Err(io::ErrorKind::TimedOut.into());
                }
            }
        };
        let mut reply = String::new();
        output.rewind().and_then(|()| output.take(LONGEST_REPLY).read_to_string(&mut reply))?;
        if status.success() { Ok(reply) } else { Err(io::Error::other(status.to_string())) }
    }
}

fn message_in(reply: &str) -> String {
    let parsed: Value = serde_json::from_str(reply).unwrap_or_default();
    let places = ["/error/message", "/0/error/message", "/error", "/message", "/detail"];
    text::one_line(places.iter().find_map(|place| parsed.pointer(place)?.as_str()).unwrap_or(reply))
}

/// `Retry-After` holds seconds or a date.
fn retry(headers: &HeaderMap) -> Retry {
    let asked = headers.get("retry-after").and_then(|value| {
        let value = value.to_str().ok()?.trim();
        let until =
            || (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - Utc::now()).to_std().ok();
        value.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok()).or_else(until)
    });
    match asked {
        Some(pause) if pause > LONGEST_PAUSE => Retry::Never,
        Some(pause) => Retry::After(pause),
        None => Retry::Soon,
    }
}
