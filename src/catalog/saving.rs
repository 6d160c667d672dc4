//! One server's file of tools.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};
use toolhone_base::Result;
use toolhone_core::catalog::{Listing, SERVER_KEY};
use toolhone_core::json::Lenient;
use toolhone_core::text;
use toolhone_workspace::allowance::Written;
use toolhone_workspace::{Workspace, files};

/// What an import did to one server's tools.
#[derive(Serialize, JsonSchema)]
pub struct Change {
    pub server: String,
    pub path: String,
    pub tools: usize,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub changed: Vec<String>,
}

pub fn read_listing(path: &Path) -> Result<Listing> {
    Listing::parse(&files::read_text(path)?, path)
}

/// A file names its server.
pub fn server_of(path: &Path) -> String {
    text::decode_file_name(&path.file_stem().unwrap_or_default().to_string_lossy())
        .replace('/', "_")
}

/// Replaces one server's tools.
pub fn save(workspace: &Workspace, server: &str, tools: Vec<Map<String, Value>>) -> Result<Change> {
    workspace.may_write(Written::Catalog)?;
    let folder = &workspace.folders.catalog;
    let mut path = folder.join(format!("{}.json", text::file_name(server)));
    let differs_by_case =
        |other: &PathBuf| *other != path && other.as_os_str().eq_ignore_ascii_case(&path);
    if files::entries(folder)?.iter().any(differs_by_case) {
        path.set_file_name(format!("{}~{}.json", text::file_name(server), text::digest(server)));
    }
    // A damaged file is what a fresh import is meant to replace.
    let before = read_listing(&path).map(|listing| listing.tools).unwrap_or_default();
    let by_name = |tools: &[Map<String, Value>]| -> BTreeMap<String, Value> {
        tools.iter().map(|tool| (tool["name"].text().to_owned(), tool.clone().into())).collect()
    };
    let (old, new) = (by_name(&before), by_name(&tools));
    let names: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let select = |wanted: fn(Option<&Value>, Option<&Value>) -> bool| -> Vec<String> {
        names
            .iter()
            .filter(|name| wanted(old.get(**name), new.get(**name)))
            .map(|name| name.to_string())
            .collect()
    };
    let change = Change {
        server: server.into(),
        path: workspace.folders.show(&path),
        tools: tools.len(),
        added: select(|old, _| old.is_none()),
        removed: select(|_, new| new.is_none()),
        changed: select(|old, new| old.is_some() && new.is_some() && old != new),
    };
    let mut file = Map::new();
    if server_of(&path) != server {
        file.insert(SERVER_KEY.into(), server.into());
    }
    file.insert("tools".into(), tools.into());
    if old != new || !path.exists() || new.is_empty() {
        files::replace(&path, format!("{:#}\n", Value::Object(file)).as_bytes())?;
    }
    Ok(change)
}
