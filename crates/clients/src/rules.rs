//! The rules in clients' settings that tell one tool of a server from the others.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;
use toolhone_base::settings::Aliases;
use toolhone_core::ProxyTool;
use toolhone_core::catalog::loose;
use toolhone_workspace::files;

use crate::clients::Client;
use crate::definition::project_folders;
use crate::plugins;
use crate::servers::{self, Others, Server};
use crate::settings_file::{is_toml, read_settings};
use crate::skills::Finder;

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

/// Where most clients keep them.
pub fn usual_files(client: Client, folders: &[&Path]) -> Vec<PathBuf> {
    let in_home = |home: PathBuf| {
        let policies = files::entries(&home.join("policies")).unwrap_or_default();
        let names = ["settings.json", "hooks.json", "config.toml", "cli.json", "cli-config.json"];
        names
            .map(|name| home.join(name))
            .into_iter()
            .chain(policies.into_iter().filter(|it| is_toml(it)))
    };
    client.layers(folders).into_iter().flat_map(in_home).collect()
}

impl Rules {
    /// Of every client, since a tool that is listed needlessly only costs its tokens.
    pub fn about(server: &str, here: &Path, aliases: &Aliases) -> Rules {
        let mut rules = Rules { servers: vec![server.into()], ..Rules::default() };
        let (folders, mut finder) = (project_folders(here), Finder::default());
        for client in Client::all() {
            let is_it = |entry: &Server| loose(&entry.catalog_name(aliases)) == loose(server);
            for Server { name, entry, .. } in
                servers::of(client, here, Others::None).into_iter().filter(is_it)
            {
                rules.covers_all |=
                    entry["enabled_tools"].is_array() || entry["includeTools"].is_array();
                rules.servers.push(name);
                rules.read(&entry);
            }
            let enabled =
                plugins::of(client, &folders).into_iter().filter(|plugin| plugin.is_enabled);
            for file in enabled
                .flat_map(|it| it.files_of_rules())
                .chain((client.rule_files)(client, &folders))
            {
                match read_settings(&file) {
                    Ok(settings) => rules.read(&settings),
                    Err(_) => rules.covers_all = true,
                }
            }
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
        let spellings = |tool: &str| {
            let mut names = vec![tool.to_owned()];
            for server in &self.servers {
                names
                    .extend(Client::agents().filter_map(|it| (it.servers.tool_name)(server, tool)));
                names.extend(["__", ":", "/"].map(|joint| format!("{server}{joint}{tool}")));
            }
            names
        };
        let [direct, reading, gated] =
            [tool, ProxyTool::CallReadOnly.into_str(), ProxyTool::CallGated.into_str()]
                .map(spellings);
        self.covers_all
            || self.patterns.iter().any(|pattern| {
                let holds = |names: &[String]| names.iter().any(|name| pattern.is_match(name));
                holds(&direct) && !(holds(&reading) && holds(&gated))
            })
    }
}
