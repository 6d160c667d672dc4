//! The rules in clients' settings that tell one tool of a server from the others.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use super::servers::{self, Others, Server, claude_settings};
use super::skills::Finder;
use super::{Client, plugins, project_folders, read_settings};
use crate::catalog::loose;
use crate::model::OwnTool;
use crate::workspace::{Workspace, files};

/// The parts of settings that allow, deny or watch calls.
const RULE_KEYS: &str = "permissions hooks tools excludeTools allowedTools coreTools rule \
    disabled_tools autoApprove alwaysAllow chat.tools.eligibleForAutoApproval";

#[derive(Default)]
pub struct Rules {
    /// The names that clients have for the server.
    servers: Vec<String>,
    patterns: Vec<Regex>,
    /// Only listed tools are allowed, which no wrapper is; or some rules could not be read.
    covers_all: bool,
}

fn files_of(client: Client, folders: &[&Path]) -> Vec<PathBuf> {
    let enabled = plugins::of(client, folders).into_iter().filter(|plugin| plugin.is_enabled);
    let of_plugins = enabled.flat_map(|plugin| plugin.files_of_rules());
    if client == Client::ClaudeCode {
        return claude_settings(folders).chain(of_plugins).collect();
    }
    let homes = folders.iter().map(|folder| client.folder_in(folder)).chain([client.folder()]);
    let in_home = |home: PathBuf| {
        let mut policies = files::entries(&home.join("policies")).unwrap_or_default();
        policies.retain(|file| super::is_toml(file));
        let names = ["settings.json", "hooks.json", "config.toml", "cli.json", "cli-config.json"];
        names.map(|name| home.join(name)).into_iter().chain(policies)
    };
    homes.flat_map(in_home).chain(of_plugins).collect()
}

impl Rules {
    /// Of every client, since a tool that is listed needlessly only costs its tokens.
    pub fn about(server: &str, here: &Path, workspace: &Workspace) -> Rules {
        let mut rules = Rules { servers: vec![server.into()], ..Rules::default() };
        for client in Client::ALL {
            let is_it = |entry: &Server| loose(&entry.catalog_name(workspace)) == loose(server);
            for Server { name, entry, .. } in
                servers::of(client, here, Others::None, workspace).into_iter().filter(is_it)
            {
                rules.covers_all |=
                    entry["enabled_tools"].is_array() || entry["includeTools"].is_array();
                rules.servers.push(name);
                rules.read(&entry);
            }
        }
        for file in Client::ALL.into_iter().flat_map(|it| files_of(it, &project_folders(here))) {
            match read_settings(&file) {
                Ok(settings) => rules.read(&settings),
                Err(_) => rules.covers_all = true,
            }
        }
        let mut finder = Finder::default();
        for client in Client::WITH_HOOKS {
            let installed = finder.find(client, Some(here)).installed.into_values();
            installed.flat_map(|it| it.tool_rules).for_each(|rule| rules.add(&rule));
        }
        rules
    }

    fn read(&mut self, settings: &Value) {
        RULE_KEYS.split_whitespace().for_each(|key| self.gather("", &settings[key]));
    }

    /// A tool may be named by a value or by a key. A hook's matcher is a regular expression.
    fn gather(&mut self, key: &str, value: &Value) {
        match value {
            Value::String(matcher) if key == "matcher" => self.patterns.extend(Regex::new(matcher)),
            Value::String(rule) if key != "command" => self.add(rule),
            Value::Array(items) => items.iter().for_each(|item| self.gather(key, item)),
            Value::Object(fields) => {
                for (name, inner) in fields {
                    if key.is_empty() {
                        self.add(name);
                    }
                    self.gather(name, inner);
                }
            }
            _ => {}
        }
    }

    /// `Mcp(server:tool)` names a tool within its brackets, and `tool(argument)` before them.
    fn add(&mut self, rule: &str) {
        let rule = rule.strip_prefix("Mcp(").unwrap_or(rule);
        let glob = rule.split(['(', ')']).next().unwrap_or_default().trim();
        let pattern = format!("^{}$", regex::escape(glob).replace(r"\*", ".*"));
        if self.patterns.iter().all(|known| known.as_str() != pattern) {
            self.patterns.extend(Regex::new(&pattern));
        }
    }

    /// Whether a rule holds for the tool, and would not hold for a call of it through a wrapper.
    pub fn single_out(&self, tool: &str) -> bool {
        let spellings = |tool: &str| -> Vec<String> {
            let of_server = |server: &String| {
                let named = Client::WITH_HOOKS.map(|client| client.tool_name(server, tool));
                let joined = ["__", ":", "/"].map(|joint| Some(format!("{server}{joint}{tool}")));
                named.into_iter().chain(joined).flatten()
            };
            self.servers.iter().flat_map(of_server).chain([tool.into()]).collect()
        };
        let [own, reading, gated] =
            [tool, OwnTool::CallReadOnly.name(), OwnTool::CallGated.name()].map(spellings);
        self.covers_all
            || self.patterns.iter().any(|pattern| {
                let holds = |names: &[String]| names.iter().any(|name| pattern.is_match(name));
                holds(&own) && !(holds(&reading) && holds(&gated))
            })
    }
}
