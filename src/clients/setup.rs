//! Writes into `toolhone.toml` what is on this machine. Of a server, only its name is written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use toml_edit::{Array, ArrayOfTables, Item, Table, value};

use super::servers::Server;
use super::{Client, abbreviated, edit};
use crate::error::Result;
use crate::workspace::{Document, SETTINGS_FILE, Workspace};

const OPENING: &str = "# toolhone's settings. `toolhone config` lists them all.\n";

/// The folders of transcripts that exist.
pub fn transcripts() -> Vec<PathBuf> {
    Client::WITH_HOOKS
        .into_iter()
        .flat_map(Client::transcripts)
        .filter(|folder| folder.is_dir())
        .collect()
}

/// Adds the sources and brings `[[configured]]` up to date. The rest of the file stays as it is.
pub fn write_settings(
    workspace: &Workspace,
    sources: &[PathBuf],
    servers: &[Server],
    here: &Path,
) -> Result<()> {
    let path = workspace.root.join(SETTINGS_FILE);
    let document = Document::read(&path)?;
    let mut tree = edit::toml_tree(&path, &document.text)?;
    let known = &workspace.settings.scavenge.sources;
    let new: Vec<&PathBuf> = sources
        .iter()
        .filter(|source| known.iter().all(|known| workspace.resolve(known) != **source))
        .collect();
    if !new.is_empty() {
        // A list here replaces the user's file's, so it starts from the one in force.
        let in_force: Array =
            known.iter().map(|source| source.to_string_lossy().into_owned()).collect();
        let listed = tree.entry("scavenge").or_insert(Table::new().into())["sources"]
            .or_insert(in_force.into());
        listed
            .as_array_mut()
            .into_iter()
            .for_each(|listed| listed.extend(new.iter().map(|source| abbreviated(source))));
    }
    let mut groups: BTreeMap<(&str, Option<String>), BTreeSet<&str>> = BTreeMap::new();
    for server in servers.iter().filter(|server| {
        server.is_enabled && server.is_loaded() && Client::WITH_HOOKS.contains(&server.client)
    }) {
        let project = server.project.as_ref().map(|project| project.display().to_string());
        groups.entry((server.client.name(), project)).or_default().insert(&server.name);
    }
    // Another project's own files were not read just now, so what is known of them stands.
    for earlier in &workspace.settings.configured {
        if earlier.project.as_ref().is_some_and(|project| !here.starts_with(project)) {
            let names = groups.entry((&earlier.client, earlier.project.clone())).or_default();
            names.extend(earlier.servers.iter().map(String::as_str));
        }
    }
    let mut tables = ArrayOfTables::new();
    for ((client, project), names) in groups {
        let is_same = |earlier: &&crate::workspace::settings::Configured| {
            earlier.client == client
                && earlier.project == project
                && earlier.servers.iter().eq(&names)
        };
        let seen = workspace
            .settings
            .configured
            .iter()
            .find(is_same)
            .map_or(workspace.now.date_naive(), |earlier| earlier.seen);
        let mut table = Table::new();
        table["client"] = value(client);
        table.extend(project.map(|project| ("project", project)));
        (table["seen"], table["servers"]) =
            (value(seen.to_string()), value(Array::from_iter(names)));
        tables.push(table);
    }
    let listed = |item: Option<&Item>| {
        item.and_then(Item::as_array_of_tables)
            .map(|tables| tables.iter().map(Table::to_string).collect::<String>())
    };
    let tables = Item::from(tables);
    if listed(tree.get("configured")).unwrap_or_default()
        != listed(Some(&tables)).unwrap_or_default()
    {
        tree["configured"] = tables;
    }
    let text = edit::toml_text(&tree, &document.text);
    match document.bytes {
        None => document.save(format!("{OPENING}\n{text}").as_bytes()),
        Some(_) if text != document.text => document.save(&document.encode(&text)),
        Some(_) => Ok(()),
    }
}
