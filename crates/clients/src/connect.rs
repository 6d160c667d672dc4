//! Starts or calls a server as its client would.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, io, thread};

use itertools::Itertools;
use serde_json::Value;
use toolhone_base::{Code, Error, Result};
use toolhone_core::json::Lenient;
use toolhone_core::{pattern, text};
use toolhone_net::{Child, command, mcp};
use toolhone_workspace::files;
use toolhone_workspace::places::{self, home};

use crate::definition::Expands;
use crate::servers::Server;

type Pairs = Vec<(String, String)>;

/// All that Codex and Claude Desktop pass on unasked.
const USUAL_VARIABLES: &str = if cfg!(windows) {
    "PATH PATHEXT COMSPEC SYSTEMROOT SYSTEMDRIVE USERNAME USERDOMAIN USERPROFILE HOMEDRIVE HOMEPATH \
     PROGRAMFILES PROGRAMDATA LOCALAPPDATA APPDATA TEMP TMP"
} else {
    "HOME LOGNAME PATH SHELL USER LANG LC_ALL TERM TMPDIR TZ __CF_USER_TEXT_ENCODING"
};
const HELPER_LIMIT: Duration = Duration::from_secs(10);

impl Server {
    pub fn list_tools(&self, limit: Duration) -> Result<Vec<Value>> {
        if let Some(input) =
            pattern!(r"\$\{(?:input|command):[^}]*\}").find(&self.entry.to_string())
        {
            let what =
                format!("needs {}, which only {} can fill in", input.as_str(), self.client.title);
            return Err(
                self.fault(&what, "Import it with `toolhone import`, and give the value yourself")
            );
        }
        let connected = if let Some(words) = self.command() {
            let words: Vec<String> = words.iter().map(|word| self.expanded(word)).collect();
            let mut command = self.prepared(&words);
            command.envs(self.variables_in_file()?).envs(self.pairs("env"));
            mcp::Client::connect(mcp::Stdio::start(command)?, &self.name, limit)
        } else {
            let missing = || self.fault("has no command and no address", "Correct its entry");
            let url = self.expanded(self.address().ok_or_else(missing)?);
            mcp::Client::connect(mcp::Http::new(&url, self.headers(&url)?), &self.name, limit)
        };
        Ok(connected?.1)
    }

    pub(crate) fn reach(&self, limit: Duration) -> mcp::Reach {
        let url = self.expanded(self.address().unwrap_or_default());
        self.headers(&url)
            .map_or(mcp::Reach::Unknown, |headers| mcp::Http::new(&url, headers).reach(limit))
    }

    fn fault(&self, what: &str, hint: &str) -> Error {
        Error::new(Code::BadFile, format!("`{}` {what}", self.name), hint).at(&self.file, None)
    }

    /// In the server's folder, with the variables that the client lets through.
    fn prepared(&self, words: &[String]) -> std::process::Command {
        let named = self.entry["cwd"].as_str().map(|folder| self.expanded(folder).into());
        let folder = named.or(self.project.clone()).filter(|folder| folder.is_dir());
        let passed = env::vars_os().filter(|(name, value)| self.inherits(name, value));
        let mut command = command(words);
        command.env_clear().envs(passed.collect::<Vec<(OsString, _)>>());
        command.current_dir(folder.unwrap_or(".".into()));
        command
    }

    fn inherits(&self, name: &OsStr, value: &OsStr) -> bool {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        text::listed(USUAL_VARIABLES, &name.to_uppercase())
            || (self.client.servers.inherits)(&self.entry, &name, &value)
    }

    fn pairs(&self, field: &str) -> Pairs {
        let filled =
            |value: &Value| value.as_str().map_or_else(|| value.plain(), |it| self.expanded(it));
        self.entry[field].fields().map(|(name, value)| (name.clone(), filled(value))).collect()
    }

    /// Those of `envFile`. Its values are taken as they stand, with no `$` expanded.
    fn variables_in_file(&self) -> Result<Pairs> {
        let Some(file) = self.entry["envFile"].as_str() else { return Ok(Vec::new()) };
        let folder = self.project.as_deref().unwrap_or(Path::new("."));
        let source = files::read_text(&places::resolve(folder, Path::new(&self.expanded(file))))?;
        let assignment = pattern!(
            r#"(?m)^[ \t]*(?:export +)?([A-Za-z0-9_.-]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|([^#\n]*[^#\s])|())"#
        );
        let pairs = assignment.captures_iter(&source).map(|found| found.extract().1);
        Ok(pairs.map(|[name, value]| (name.into(), value.into())).collect())
    }

    /// Of several values for one header, the last counts.
    fn headers(&self, url: &str) -> Result<Pairs> {
        let mut headers = [self.pairs("headers"), self.pairs("http_headers")].concat();
        let from_variable = |(name, variable): (String, String)| {
            Some((name, env::var(variable).ok().filter(|value| !value.trim().is_empty())?))
        };
        headers.extend(self.pairs("env_http_headers").into_iter().filter_map(from_variable));
        if let Some(variable) = self.entry["bearer_token_env_var"].as_str() {
            let unset = |_| self.fault(&format!("needs the variable {variable}"), "Set it");
            let token = env::var(variable).map_err(unset)?;
            headers.push(("Authorization".into(), format!("Bearer {token}")));
        }
        if let Some(helper) = self.entry["headersHelper"].as_str() {
            let failed = "has a headersHelper that printed no JSON object of headers";
            let hint = "Check that the helper works on its own";
            headers.extend(self.ask_helper(helper, url).ok_or_else(|| self.fault(failed, hint))?);
        }
        Ok(headers.into_iter().rev().unique_by(|(name, _)| name.to_lowercase()).collect())
    }

    fn ask_helper(&self, helper: &str, url: &str) -> Option<Pairs> {
        let shell = if cfg!(windows) { ["cmd", "/C", helper] } else { ["sh", "-c", helper] };
        let mut command = self.prepared(&shell.map(str::to_owned));
        command
            .env("CLAUDE_CODE_MCP_SERVER_NAME", &self.name)
            .env("CLAUDE_CODE_MCP_SERVER_URL", url);
        command.envs(self.plugin.iter().map(|(_, root)| ("CLAUDE_PLUGIN_ROOT", root)));
        let mut child = Child::spawn(command.stderr(Stdio::null())).ok()?;
        drop(child.process.stdin.take());
        let (output, (tell, said)) = (child.process.stdout.take()?, mpsc::channel());
        thread::spawn(move || tell.send(io::read_to_string(output)));
        let said = said.recv_timeout(HELPER_LIMIT).ok()?.ok()?;
        let headers: indexmap::IndexMap<String, String> = serde_json::from_str(&said).ok()?;
        Some(headers.into_iter().collect())
    }

    /// `${NAME}`, `${env:NAME}` and `${NAME:-default}`, and for some clients `$NAME`.
    fn expanded(&self, written: &str) -> String {
        let reference =
            pattern!(r"\$\{(?:env:)?([A-Za-z0-9_]+|/)(?::-([^}]*))?\}|\$([A-Z_][A-Z0-9_]*)");
        let value = |found: &regex::Captures<'_>| {
            let (name, needed) = found
                .get(1)
                .zip(Some(Expands::InBraces))
                .or(found.get(3).zip(Some(Expands::AlsoBare)))?;
            if self.client.servers.expands < needed {
                return None;
            }
            match name.as_str() {
                "workspaceFolder" | "workspacePath" => {
                    Some(self.project.clone().or(env::current_dir().ok())?.display().to_string())
                }
                "CLAUDE_PLUGIN_ROOT" | "extensionPath" => {
                    Some(self.plugin.as_ref()?.1.display().to_string())
                }
                "userHome" => Some(home().display().to_string()),
                "/" | "pathSeparator" => Some(std::path::MAIN_SEPARATOR.into()),
                name => env::var(name).ok().or(found.get(2).map(|default| default.as_str().into())),
            }
        };
        let filled = |found: &regex::Captures<'_>| value(found).unwrap_or_else(|| found[0].into());
        reference.replace_all(written, filled).into()
    }
}
