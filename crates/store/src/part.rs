//! One Parquet file: some events of one day. A part is never changed, only replaced.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use polars_io::prelude::{ParallelStrategy, ParquetReader, SerReader};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use toolhone_base::{At, Code, Error, Result};
use toolhone_workspace::files;
use xxhash_rust::xxh3::xxh3_64;

use crate::columns::Column;
use crate::rows::Rows;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    /// From the store's folder.
    pub path: PathBuf,
    pub day: NaiveDate,
    pub rows: usize,
    /// Size, and time of the last change in nanoseconds.
    stamp: (u64, u64),
    pub hash: u64,
    /// If it was joined from other parts: their hashes in order, each with the rows that it gave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub joined: Vec<(u64, usize)>,
}

impl Part {
    pub fn write(
        folder: &Path,
        path: PathBuf,
        day: NaiveDate,
        rows: usize,
        bytes: &[u8],
    ) -> Result<Part> {
        let full = folder.join(&path);
        fs::write(&full, bytes).at("write", &full)?;
        Ok(Part { path, day, rows, stamp: stamp(&full)?, hash: xxh3_64(bytes), joined: Vec::new() })
    }

    /// Takes in a file that the manifest does not list, if it can be read.
    pub fn adopt(folder: &Path, path: PathBuf, day: NaiveDate) -> Result<Part> {
        let full = folder.join(&path);
        let hash = xxh3_64(&fs::read(&full).at("read", &full)?);
        let part = Part { path, day, rows: 0, stamp: stamp(&full)?, hash, joined: Vec::new() };
        part.read(folder, Some(&[Column::EventId, Column::Revision, Column::Kind, Column::Time]))?;
        Ok(Part { rows: part.read(folder, None)?.count, ..part })
    }

    pub fn bytes(&self) -> u64 {
        self.stamp.0
    }

    /// Whether the file still has the bytes that were written.
    pub fn verify(&mut self, folder: &Path) -> Result<bool> {
        let full = folder.join(&self.path);
        if !full.exists() {
            return Ok(false);
        }
        let before = std::mem::replace(&mut self.stamp, stamp(&full)?);
        Ok(before == self.stamp || xxh3_64(&fs::read(&full).at("read", &full)?) == self.hash)
    }

    /// Reads the named columns, or all.
    pub fn read(&self, folder: &Path, columns: Option<&[Column]>) -> Result<Rows> {
        read_rows(&folder.join(&self.path), columns)
    }

    /// Moves the file to its place, once its bytes are safely on the disk.
    pub fn settle(&mut self, folder: &Path, path: PathBuf) -> Result<()> {
        let (from, to) = (folder.join(&self.path), folder.join(&path));
        File::options()
            .append(true)
            .open(&from)
            .and_then(|it| it.sync_data())
            .at("write", &from)?;
        if let Some(day) = to.parent() {
            fs::create_dir_all(day).at("create", day)?;
        }
        fs::rename(&from, &to).at("write", &to)?;
        self.path = path;
        Ok(())
    }
}

pub fn read_rows(path: &Path, columns: Option<&[Column]>) -> Result<Rows> {
    let file = File::open(path).at("read", path)?;
    let names = columns.map(|columns| columns.iter().map(|it| it.into_str().into()).collect());
    let reader = ParquetReader::new(file).with_columns(names).read_parallel(ParallelStrategy::None);
    reader.finish().and_then(|frame| Rows::of(&frame)).map_err(|cause| {
        let message = format!("the file is damaged: {cause}");
        let hint =
            "Move it out of the store and run `toolhone scavenge`, which reads the logs again";
        Error::new(Code::DamagedState, message, hint).at(path, None)
    })
}

fn stamp(path: &Path) -> Result<(u64, u64)> {
    fs::metadata(path).map(|file| files::stamp(file.len(), file.modified())).at("read", path)
}

/// Maps over parts in a few large shares. A rayon worker that waits for polars' own pool takes on
/// another share meanwhile, so one share for each part could overflow its stack.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    map: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let share = items.len().div_ceil(4 * rayon::current_num_threads()).max(1);
    items.par_chunks(share).flat_map_iter(|items| items.iter().map(&map)).collect()
}
