//! Carries one chat-completions request to an address, a command or a client.

use std::cell::RefCell;
use std::env;
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::Value;
use toolhone_base::settings;
use toolhone_core::json::Lenient;
use toolhone_core::text;
use toolhone_net::web;
use toolhone_workspace::dry_run;
use ureq::http::HeaderMap;

use crate::headless::{self, Headless};
use crate::{anthropic, process};

const LONGEST_REPLY: u64 = 1 << 20;
/// A provider that asks for a longer pause is left until the next night.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// What some models refuse, and a request can do without.
const OPTIONAL: [&str; 4] = ["max_tokens", "temperature", "response_format", "output_config"];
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
    headless: RefCell<Option<Headless>>,
}

impl<'a> Endpoint<'a> {
    pub fn new(settings: &'a settings::LanguageModel, folder: &'a Path) -> Self {
        Endpoint { settings, folder, refused: RefCell::default(), headless: RefCell::default() }
    }

    /// A dry run starts and sends nothing.
    pub fn is_withheld(&self) -> bool {
        dry_run::withholds("ask", &self.place(), "the language model")
    }

    /// The program, or the address without any key.
    pub fn place(&self) -> String {
        let settings::LanguageModel { client, url, command, .. } = self.settings;
        let program = client.map(|client| headless::program(client).into());
        program.or(url.as_deref().map(web::origin)).or(command.first().cloned()).unwrap_or_default()
    }

    pub fn send(&self, body: &Value) -> Result<String, Failure> {
        let limit = Duration::from_secs(self.settings.timeout_seconds.get().into());
        let failed = |cause: io::Error| {
            let retry =
                if cause.kind() == io::ErrorKind::NotFound { Retry::Never } else { Retry::Soon };
            Failure::new(format!("`{}`: {cause}", self.place()), retry)
        };
        match (self.settings.client, &self.settings.url, self.settings.command.split_first()) {
            (Some(client), ..) => {
                let mut slot = self.headless.borrow_mut();
                let ready = slot
                    .take()
                    .map_or_else(|| Headless::new(client, self.settings.named_model(), limit), Ok);
                let [instructions, data] = [0, 1].map(|at| body["messages"][at]["content"].text());
                slot.insert(ready.map_err(failed)?).answer(instructions, data).map_err(failed)
            }
            (None, Some(url), _) if anthropic::is_its_address(url) => self
                .post_accepted(url, &anthropic::request(body), limit)
                .map(|reply| anthropic::text(&reply)),
            (None, Some(url), _) => self.post_accepted(url, body, limit),
            (None, None, Some((program, arguments))) => {
                let mut command = Command::new(program);
                command.args(arguments).current_dir(self.folder);
                process::answer(command, &body.to_string(), limit, LONGEST_REPLY).map_err(failed)
            }
            (None, None, None) => Err(Failure::new(
                "none of `url`, `command` and `client` is set".into(),
                Retry::Never,
            )),
        }
    }

    fn post_accepted(&self, url: &str, body: &Value, limit: Duration) -> Result<String, Failure> {
        loop {
            match self.post(url, &self.accepted(body), limit) {
                Err(Failure { refused: Some(field), .. }) => self.refused.borrow_mut().push(field),
                reply => return reply,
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
        let (base, is_anthropic) = (
            base.trim_end_matches('/').trim_end_matches("/chat/completions"),
            anthropic::is_its_address(url),
        );
        let url = format!("{base}{}{query}", text::when(!is_anthropic, "/chat/completions"));
        let request =
            web::agent(&url).post(&url).config().timeout_global(Some(limit)).max_redirects(0);
        let mut request = request.build().header("Content-Type", "application/json");
        if is_anthropic {
            request = request.header("anthropic-version", anthropic::VERSION);
        }
        let mut key = None;
        if let Some(variable) = &self.settings.api_key_env {
            let unset =
                |_| Failure::new(format!("the variable {variable} is not set"), Retry::Never);
            let key = key.insert(env::var(variable).map_err(unset)?);
            request = match is_anthropic {
                true => request.header("x-api-key", &**key),
                false => request.header("Authorization", format!("Bearer {key}")),
            };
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
        let is_required = |field: &str| is_anthropic && field == "max_tokens";
        let is_named = |field: &&str| {
            is_objection && !body[field].is_null() && reply.contains(field) && !is_required(field)
        };
        let is_passing = matches!(head.status.as_u16(), 408 | 409 | 429 | 500..);
        Err(Failure {
            cause: format!("{origin} answered {}: {}", head.status, text::quotable(&said)),
            retry: if is_passing { retry(&head.headers) } else { Retry::Never },
            refused: OPTIONAL.into_iter().find(is_named),
        })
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
