//! The SQLite files in which some clients keep their sessions. They are read whole, and never changed.

mod goose;
mod opencode;

use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags, Row};
use serde_json::Value;
use toolhone_base::json_cause;

use crate::formats::Format;
use crate::output::Output;

type Read = fn(&Connection, &mut Output<'_>) -> rusqlite::Result<()>;

/// Each is known by its tables.
const FORMATS: [(Format, &[&str], Read); 2] = [
    (Format::OpenCode, opencode::TABLES, opencode::read),
    (Format::Goose, goose::TABLES, goose::read),
];

/// While its client runs, a database's newest rows are in this file.
pub fn write_ahead_log(database: &Path) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push("-wal");
    path.into()
}

pub fn read(path: &Path, output: &mut Output<'_>) -> io::Result<()> {
    // Opened in the usual way, a database that nobody has open would be left with two new files beside it.
    let mode = if write_ahead_log(path).exists() { "mode=ro" } else { "immutable=1" };
    let address = format!(
        "file:{}?{mode}",
        percent_encode(dunce::simplified(path).as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)
    );
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let read = Connection::open_with_flags(address, flags).and_then(|mut database| {
        let moment = database.transaction()?;
        let mut tables = moment.prepare("SELECT name FROM sqlite_master WHERE type = 'table'")?;
        let tables: Vec<String> = tables.query_map([], |row| row.get(0))?.try_collect()?;
        let known = FORMATS
            .iter()
            .find(|(_, its, _)| its.iter().all(|table| tables.iter().any(|it| it == table)));
        (output.notes.format, output.notes.is_unknown) = (known.map(|it| it.0), known.is_none());
        known.map_or(Ok(()), |(.., read)| read(&moment, output))
    });
    read.map_err(io::Error::other)
}

/// A damaged value costs only its row.
fn json_in(row: &Row<'_>, column: usize, output: &mut Output<'_>) -> Value {
    let bytes =
        row.get_ref(column).ok().and_then(|value| value.as_bytes().ok()).unwrap_or_default();
    serde_json::from_slice(bytes).unwrap_or_else(|cause| {
        let repaired = toolhone_core::json::salvage(bytes)
            .0
            .into_iter()
            .find_map(|it| serde_json::from_str(&it).ok());
        repaired.unwrap_or_else(|| {
            output.skip(format!("not valid JSON ({})", json_cause(&cause)));
            Value::Null
        })
    })
}
