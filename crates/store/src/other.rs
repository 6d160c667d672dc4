//! Another workspace's store, whose parts are read as logs are.

use std::path::{Path, PathBuf};

use toolhone_base::{Code, Error, Result};
use toolhone_core::event::Event;
use toolhone_workspace::files;

use crate::part::read_rows;
use crate::{EVENTS, MANIFEST, Manifest};

/// Whether a folder is a store.
pub fn is_store(folder: &Path) -> bool {
    folder.join(EVENTS).is_dir() && folder.join("manifest.json").is_file()
}

/// Its files of events, also those that it is just about to list.
pub fn parts_of(store: &Path) -> Result<Vec<PathBuf>> {
    let manifest: Option<Manifest> = MANIFEST.read_at(&store.join("manifest.json"))?;
    if manifest.is_some_and(|manifest| manifest.columns == 0) {
        let message = "this store has format 1, which may hold secrets that are now redacted";
        let hint = "Run `toolhone scavenge` in its own workspace first";
        return Err(Error::new(Code::WrongState, message, hint).at(store, None));
    }
    let days = files::entries(&store.join(EVENTS))?.into_iter().filter(|day| day.is_dir());
    let parts = days.map(|day| files::entries(&day)).collect::<Result<Vec<_>>>()?.into_iter();
    Ok(parts.flatten().filter(|part| files::has_extension(part, "parquet")).collect())
}

pub fn read_part(part: &Path, mut visit: impl FnMut(&Event<'_>)) -> Result<()> {
    read_rows(part, None).map(|rows| rows.iter().for_each(|row| visit(&row.event())))
}
