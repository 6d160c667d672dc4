//! The plugins and servers that do work which no call would show, and so are never idle.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;
use toolhone_core::json::Lenient;

use crate::clients::Client;
use crate::definition::project_folders;
use crate::plugins::{self, Plugin};
use crate::settings_file::settings;

/// What a plugin may bring besides skills, sub-agents and servers, as fields and as files.
const FIELDS: &str =
    "apps channels contextFileName excludeTools hooks lspServers monitors outputStyles themes";
const FILES: &str = ".app.json .lsp.json GEMINI.md bin hooks monitors output-styles policies \
    settings.json themes";

#[derive(Default)]
pub struct Unasked {
    pub plugins: BTreeSet<String>,
    /// Those that hooks call.
    pub servers: BTreeSet<String>,
}

impl Unasked {
    /// Without a project, it gives the user's own.
    pub fn of(client: Client, project: Option<&Path>) -> Unasked {
        let folders = project.map(project_folders).unwrap_or_default();
        let enabled = plugins::of(client, &folders).into_iter().filter(|it| it.is_enabled);
        let (mut unasked, mut rule_files) =
            (Unasked::default(), (client.rule_files)(client, &folders));
        for (market, plugins) in enabled.into_group_map_by(|plugin| plugin.market.clone()) {
            let market = marketplace(client, &market);
            for plugin in plugins {
                let entry = market["plugins"].list().iter().find(|it| it["name"] == *plugin.name);
                unasked.add_plugin(client, &plugin, entry.unwrap_or_default());
                rule_files.extend(plugin.files_of_rules());
            }
        }
        rule_files.iter().for_each(|file| unasked.add_hooks(&settings(file)["hooks"]));
        unasked
    }

    /// Its `entry` in a marketplace may say all that a manifest can.
    fn add_plugin(&mut self, client: Client, plugin: &Plugin, entry: &Value) {
        let manifests = [&plugin.manifest, entry];
        let declares = |field| manifests.iter().any(|manifest| !manifest[field].is_null());
        let has = |name| plugin.root.join(name).exists();
        // Gemini CLI's logs do not say whose command was typed.
        if FIELDS.split(' ').any(declares)
            || FILES.split(' ').any(has)
            || (client == Client::Gemini && has("commands"))
        {
            self.plugins.insert(plugin.name.clone());
        }
        // A plugin does not load without those that it depends on.
        for needed in manifests.iter().flat_map(|manifest| manifest["dependencies"].list()) {
            let id = needed["name"].or(needed).text();
            self.plugins.extend(id.split('@').next().map(str::to_owned));
        }
    }

    fn add_hooks(&mut self, hooks: &Value) {
        let groups = hooks.fields().flat_map(|(_, groups)| groups.list());
        let calls = groups.flat_map(|it| it["hooks"].list()).filter(|it| it["type"] == "mcp_tool");
        self.servers.extend(calls.map(|hook| hook["server"].text().to_owned()));
    }
}

/// As Claude Code keeps it.
fn marketplace(client: Client, name: &str) -> Value {
    let known = settings(&client.folder().join("plugins/known_marketplaces.json"));
    let folder = known[name]["installLocation"].as_str().map(Path::new);
    folder.map(|it| settings(&it.join(".claude-plugin/marketplace.json"))).unwrap_or_default()
}
