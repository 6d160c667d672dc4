//! Writes into `toolhone.toml` what is on this machine. Of a server, only its name is written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use itertools::Itertools;
use toml_edit::{Array, ArrayOfTables, Item, Table, value};
use toolhone_base::Result;
use toolhone_base::settings::{Configured, Settings};
use toolhone_workspace::places::abbreviated;
use toolhone_workspace::{Document, Folders, SETTINGS_FILE};

use crate::clients::Client;
use crate::edit;
use crate::servers::Server;

const OPENING: &str = "# toolhone's settings. `toolhone config` lists them all.\n";

/// The folders of transcripts, and the databases, that exist.
pub fn transcripts() -> Vec<PathBuf> {
    Client::agents().flat_map(Client::transcripts).filter(|folder| folder.exists()).collect()
}

/// Adds the sources and brings `[[configured]]` up to date. The rest of the file stays as it is.
pub fn write_settings(
    folders: &Folders,
    settings: &Settings,
    today: NaiveDate,
    sources: &[PathBuf],
    servers: &[Server],
    here: &Path,
) -> Result<()> {
    let path = folders.root.join(SETTINGS_FILE);
    let document = Document::read(&path)?;
    let mut tree = edit::toml_tree(&path, &document.text)?;
    let known = &settings.scavenge.sources;
    let is_new = |source: &&PathBuf| known.iter().all(|known| folders.resolve(known) != **source);
    let new = sources.iter().filter(is_new).map(|source| abbreviated(source)).collect_vec();
    if !new.is_empty() {
        // A list here replaces the user's file's, so it starts from the one in force.
        let in_force: Array =
            known.iter().map(|source| source.to_string_lossy().into_owned()).collect();
        let listed = &mut tree.entry("scavenge").or_insert(Table::new().into())["sources"];
        listed.or_insert(in_force.into()).as_array_mut().into_iter().for_each(|it| it.extend(&new));
    }
    let mut groups: BTreeMap<(&str, Option<String>), BTreeSet<&str>> = BTreeMap::new();
    let loaded = servers.iter().filter(|server| server.is_enabled && server.is_loaded());
    for server in loaded.filter(|server| Client::agents().contains(&server.client)) {
        let project = server.project.as_ref().map(|project| project.display().to_string());
        groups.entry((server.client.into_str(), project)).or_default().insert(&server.name);
    }
    // Another project's own files were not read just now, so what is known of them stands.
    for earlier in &settings.configured {
        if earlier.project.as_ref().is_some_and(|project| !here.starts_with(project)) {
            let names = groups.entry((&earlier.client, earlier.project.clone())).or_default();
            names.extend(earlier.servers.iter().map(String::as_str));
        }
    }
    let mut tables = ArrayOfTables::new();
    for ((client, project), names) in groups {
        let is_same = |earlier: &&Configured| {
            earlier.client == client
                && earlier.project == project
                && earlier.servers.iter().eq(&names)
        };
        let seen = settings.configured.iter().find(is_same).map_or(today, |earlier| earlier.seen);
        let mut table = Table::new();
        table["client"] = value(client);
        table.extend(project.map(|project| ("project", project)));
        (table["seen"], table["servers"]) =
            (value(seen.to_string()), value(Array::from_iter(names)));
        tables.push(table);
    }
    let listed = |item: Option<&Item>| {
        item.and_then(Item::as_array_of_tables).into_iter().flatten().join("")
    };
    let tables = Item::from(tables);
    if listed(tree.get("configured")) != listed(Some(&tables)) {
        tree["configured"] = tables;
    }
    let text = edit::toml_text(&tree, &document.text);
    match document.bytes {
        None => document.save(format!("{OPENING}\n{text}").as_bytes()),
        Some(_) if text != document.text => document.save(&document.encode(&text)),
        Some(_) => Ok(()),
    }
}
