//! A remote server's entry, turned into one that starts the proxy, and back. Its `headers` become
//! the proxy's `env` where they stand, so no secret moves, or gets onto a command line.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use toolhone_base::Result;
use toolhone_core::json::Lenient;
use toolhone_net::mcp::Reach;
use toolhone_workspace::dry_run;

use crate::clients::Client;
use crate::edit;
use crate::launch::{flag, is_toolhone, launch};
use crate::servers::{Consent, Server};
use crate::settings_file::is_toml;
use crate::switch::Switch;

/// Holds an address that has a query or a password.
const ADDRESS: &str = "TOOLHONE_URL";
/// Codex's fields that name variables.
const HEADERS_IN_VARIABLES: &str = "env_http_headers";
const BEARER: &str = "bearer_token_env_var";
/// Fields by which one client or another is told to sign in.
const SIGN_IN: [&str; 6] =
    ["oauth", "auth", "authProviderType", "scopes", "oauth_resource", "oauthScopes"];
/// What the proxy needs to reach the network, for a client that passes on only what it is told to.
const NETWORK: [&str; 6] =
    ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"];
const PROBE: Duration = Duration::from_secs(5);

/// The field that holds headers as they are written, in a file of this kind.
fn headers_field(file: &Path) -> &'static str {
    if is_toml(file) { "http_headers" } else { "headers" }
}

/// The words of an entry, if it starts a proxy in front of an address.
pub(crate) fn front(entry: &Value) -> Option<Vec<String>> {
    launch(entry).filter(|words| {
        is_toolhone(&words[0]) && flag(words, "--url").is_some() && !words.contains(&"--".into())
    })
}

/// The fields that such an entry was made from.
pub(crate) fn original(entry: &Value, file: &Path) -> Option<Value> {
    let (words, mut written) =
        (front(entry)?, entry["env"].as_object().cloned().unwrap_or_default());
    let url = flag(&words, "--url")?;
    let mut fields = json!({"url": written.get(url).cloned().unwrap_or(url.into())});
    for (name, variable) in
        words.iter().filter_map(|it| it.strip_prefix("--header=")?.split_once('='))
    {
        match written.remove(variable) {
            Some(value) => fields[headers_field(file)][name] = value,
            None => fields[HEADERS_IN_VARIABLES][name] = variable.into(),
        }
    }
    if let Some(variable) = flag(&words, "--bearer") {
        fields[BEARER] = variable.into();
    }
    Some(fields)
}

/// The same as `Server::secrets`, of an entry that is wrapped.
pub(crate) fn secrets_of_front(entry: &Value) -> Vec<String> {
    let values = entry["env"].fields().filter(|_| front(entry).is_some()).map(|(_, it)| it.text());
    secrets_among(values.map(|value| value.split_once('?').map_or(value, |(_, query)| query)))
}

/// A value that short is no secret, and hiding it everywhere would spoil the diff.
fn secrets_among<'a>(values: impl Iterator<Item = &'a str>) -> Vec<String> {
    values.filter(|value| value.len() >= 6 && !value.contains("${")).map(Into::into).collect()
}

impl Server {
    /// Why the proxy cannot stand in for the client. To find out, it may greet the server.
    pub(crate) fn obstacle_to_proxy(&self) -> Option<&'static str> {
        let entry = &self.entry;
        let is_set = |field: &&str| !entry[field].is_null() && entry[field]["enabled"] != false;
        let has_headers =
            ["headers", "http_headers", HEADERS_IN_VARIABLES, BEARER].iter().any(is_set);
        let may_ask = self.is_enabled && self.consent == Consent::Given;
        let reach = || if may_ask { self.reach(PROBE) } else { Reach::Unknown };
        match () {
            _ if self.front.is_some() => None,
            _ if SIGN_IN.iter().any(is_set) => Some("needs OAuth, which only its client can do"),
            _ if matches!(entry["type"].text(), "sse" | "ws") => {
                Some("does not use streamable HTTP")
            }
            _ if is_set(&"headersHelper") => {
                Some("has a headersHelper, which only its client can run again")
            }
            _ if is_set(&"env") => {
                Some("has an `env` of its own, which the proxy needs for the headers")
            }
            _ if may_ask
                && dry_run::withholds(
                    "send",
                    &self.name,
                    "a greeting, to learn whether it needs OAuth",
                ) =>
            {
                None
            }
            _ => match reach() {
                Reach::Open => None,
                Reach::Unknown if has_headers => None,
                Reach::Unknown => {
                    Some("is a remote server that could not be asked whether it needs OAuth")
                }
                Reach::SignIn => Some(
                    "asks for a sign-in: it needs OAuth, which only its client can do, or other headers",
                ),
                Reach::OtherTransport => Some("does not use streamable HTTP"),
            },
        }
    }

    /// What a diff of its entry must not show.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let headers = self.entry[headers_field(&self.file)].fields().map(|(_, value)| value.text());
        secrets_among(headers.chain(self.address().and_then(|url| Some(url.split_once('?')?.1))))
    }

    /// The words that follow the proxy's own.
    pub(crate) fn proxy_arguments(&self, url: &str) -> Vec<String> {
        let written =
            self.entry[headers_field(&self.file)].fields().map(|(name, _)| (name, name.as_str()));
        let named = self.entry[HEADERS_IN_VARIABLES].fields().map(|(name, it)| (name, it.text()));
        let headers =
            written.chain(named).map(|(name, variable)| format!("--header={name}={variable}"));
        let bearer = self.entry[BEARER].as_str().map(|variable| format!("--bearer={variable}"));
        let url = if url.contains(['?', '@']) { ADDRESS } else { url };
        ["--url".into(), url.into()].into_iter().chain(headers).chain(bearer).collect()
    }

    /// Its file's text, with the entry starting `words`.
    pub(crate) fn behind_proxy(&self, source: &str, url: &str, words: &[String]) -> Result<String> {
        let Server { file, keys, entry, .. } = self;
        let renames = [("httpUrl", "command"), ("url", "command"), (headers_field(file), "env")];
        let mut source = edit::rename(file, source, keys, &renames)?;
        source = edit::relaunch(file, &source, keys, &words[0], 0, &words[1..])?;
        let hidden = words.contains(&ADDRESS.into()).then(|| json!(url));
        let changes = [
            (entry.get("type").is_some(), &["type"][..], Some(json!("stdio"))),
            (hidden.is_some(), &["env", ADDRESS], hidden),
            (entry.get(HEADERS_IN_VARIABLES).is_some(), &[HEADERS_IN_VARIABLES], None),
            (entry.get(BEARER).is_some(), &[BEARER], None),
        ];
        for (_, field, value) in changes.into_iter().filter(|(applies, ..)| *applies) {
            source = put(file, &source, keys, field, value.as_ref())?;
        }
        let named = entry[HEADERS_IN_VARIABLES].fields().map(|(_, it)| it).chain([&entry[BEARER]]);
        let mut passed = Vec::from_iter(named.filter_map(Value::as_str));
        passed.extend(NETWORK.iter().filter(|name| std::env::var_os(name).is_some()));
        passed.extend((self.client.servers.variables_to_pass)());
        edit::pass_variables(file, &source, keys, &passed, true)
    }
}

/// A file's text, with the proxy taken out of the entry under `keys`.
pub(crate) fn without_proxy(
    file: &Path,
    source: &str,
    keys: &[String],
    entry: &Value,
) -> Result<String> {
    let (Some(words), Some(fields)) = (front(entry), original(entry, file)) else {
        return Ok(source.into());
    };
    let mut source =
        edit::relaunch(file, source, keys, fields["url"].text(), words.len() - 1, &[])?;
    let has_headers = fields.get(headers_field(file)).is_some();
    let spent = [
        (entry["env"].get(ADDRESS).is_some(), &["env", ADDRESS][..]),
        (!has_headers, &["env"]),
        (true, &["env_vars"]),
        (true, &["args"]),
    ];
    for (_, field) in
        spent.into_iter().filter(|(applies, field)| *applies && entry.get(field[0]).is_some())
    {
        source = put(file, &source, keys, field, None)?;
    }
    let is_its_file =
        |client: &Client| file.parent().is_some_and(|it| it.ends_with(client.project_folder));
    let client = Client::all().find(is_its_file).filter(|_| entry.get("type").is_none());
    let address = client.map_or("url", |client| client.servers.streamable_address);
    source =
        edit::rename(file, &source, keys, &[("command", address), ("env", headers_field(file))])?;
    let named = fields[HEADERS_IN_VARIABLES]
        .fields()
        .map(|(name, it)| (vec![HEADERS_IN_VARIABLES, name], it));
    let (http, bearer) = (json!("http"), fields.get(BEARER).map(|it| (vec![BEARER], it)));
    for (field, value) in
        named.chain(bearer).chain(entry.get("type").map(|_| (vec!["type"], &http)))
    {
        source = put(file, &source, keys, &field, Some(value))?;
    }
    Ok(source)
}

fn put(
    file: &Path,
    source: &str,
    keys: &[String],
    field: &[&str],
    value: Option<&Value>,
) -> Result<String> {
    let keys = Vec::from_iter(keys.iter().map(String::as_str).chain(field.iter().copied()));
    Switch::set(&keys, value.cloned()).put(file, source, value)
}
