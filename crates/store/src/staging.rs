//! New events, written beside the store until they are committed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::NaiveDate;
use foldhash::HashMap;
use toolhone_base::{At, Error, Result, time};
use toolhone_core::event::{Event, PROXY_CLIENT, What};

use crate::batch::Batch;
use crate::part::Part;

pub const FOLDER: &str = "staging";
/// What one writer may hold in memory.
const BUFFER_BYTES: usize = 16 << 20;

pub struct Staging {
    store: PathBuf,
    files: AtomicUsize,
}

/// A part that may repeat events, within itself or from other parts.
pub struct Staged {
    pub part: Part,
    /// The first row of each run that came from one log, and that log's number.
    pub runs: Vec<(usize, usize)>,
    pub has_relayed_calls: bool,
}

impl Staging {
    /// Clears whatever an interrupted run left.
    pub fn new(store: &Path) -> Result<Self> {
        let folder = store.join(FOLDER);
        if folder.exists() {
            fs::remove_dir_all(&folder).at("remove", &folder)?;
        }
        fs::create_dir_all(&folder).at("create", &folder)?;
        Ok(Staging { store: store.into(), files: AtomicUsize::new(0) })
    }

    pub fn writer(&self) -> Writer<'_> {
        Writer { staging: self, log: 0, days: HashMap::default(), bytes: 0, written: Ok(vec![]) }
    }

    pub(crate) fn write(&self, day: NaiveDate, batch: Batch) -> Result<Part> {
        let number = self.files.fetch_add(1, Ordering::Relaxed);
        let (path, rows) = (Path::new(FOLDER).join(number.to_string()), batch.rows);
        let (keys, bytes) = (batch.keys(), batch.into_parquet().map_err(Error::internal)?);
        let part = Part::write(&self.store, path, day, rows, &bytes)?;
        part.write_keys(&self.store, keys).map(|()| part)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // The next run clears it if this fails.
        let _ = fs::remove_dir_all(self.store.join(FOLDER));
    }
}

#[derive(Default)]
struct Day {
    batch: Batch,
    runs: Vec<(usize, usize)>,
    has_relayed_calls: bool,
}

/// One thread's way into the staging area. A failed write is reported by `finish`.
pub struct Writer<'a> {
    staging: &'a Staging,
    /// The number of the log whose events are being pushed.
    pub log: usize,
    days: HashMap<i64, Day>,
    bytes: usize,
    written: Result<Vec<Staged>>,
}

impl Writer<'_> {
    pub fn push(&mut self, event: &Event<'_>) {
        let day = self.days.entry(event.time.div_euclid(time::DAY_MS)).or_default();
        if day.runs.last().is_none_or(|&(_, log)| log != self.log) {
            day.runs.push((day.batch.rows, self.log));
        }
        day.has_relayed_calls |=
            event.client == PROXY_CLIENT && matches!(event.what, What::Call(_));
        let before = day.batch.bytes;
        day.batch.push(event);
        self.bytes += day.batch.bytes - before;
        if self.bytes > BUFFER_BYTES {
            self.flush();
        }
    }

    /// Between logs is the best moment to write: a log often holds one day.
    pub fn end_log(&mut self) {
        if self.bytes > BUFFER_BYTES / 2 {
            self.flush();
        }
    }

    pub fn finish(mut self) -> Result<Vec<Staged>> {
        self.flush();
        self.written
    }

    fn flush(&mut self) {
        self.bytes = 0;
        for (number, Day { batch, runs, has_relayed_calls }) in self.days.drain() {
            let Ok(written) = &mut self.written else { continue };
            match self.staging.write(time::date(number * time::DAY_MS), batch) {
                Ok(part) => written.push(Staged { part, runs, has_relayed_calls }),
                Err(error) => self.written = Err(error),
            }
        }
    }
}
