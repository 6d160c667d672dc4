//! Cursor.

use toolhone_workspace::places::home;

use crate::definition::{Definition, USUAL};

pub static CLIENT: Definition = Definition {
    title: "Cursor",
    home: || home().join(".cursor"),
    project_folder: ".cursor",
    ..USUAL
};
