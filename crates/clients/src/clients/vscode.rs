//! VS Code, which also keeps servers in each profile and among its other settings.

use std::path::PathBuf;

use itertools::Itertools;
use toolhone_workspace::files;
use toolhone_workspace::places::application_data;

use crate::definition::{Definition, Place, SERVERS, Servers, USUAL};

pub static CLIENT: Definition = Definition {
    title: "VS Code",
    home: || application_data().join("Code/User"),
    project_folder: ".vscode",
    servers: Servers { places, ..SERVERS },
    ..USUAL
};

fn places(file: PathBuf) -> Vec<Place> {
    let profiles = files::entries(&file.with_file_name("profiles")).unwrap_or_default();
    let profiles = profiles.into_iter().filter(|profile| profile.is_dir());
    let mut places = profiles.map(|it| (it.join("mcp.json"), &["servers"][..])).collect_vec();
    places.push((file.with_file_name("settings.json"), &["mcp", "servers"]));
    places.push((file, &["servers"]));
    places
}
