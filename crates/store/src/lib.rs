//! The archive of events: Parquet files by day. It is the only crate that knows polars.
//!
//! The manifest lists the parts that are known to repeat no event. A change writes its new parts,
//! deletes those that they replace, and then renames the manifest. Parts that a crash leaves
//! unlisted are merged like new ones, so the manifest can be lost without losing an event.

mod batch;
mod columns;
mod keys;
mod layout;
mod merge;
mod migration;
pub mod other;
mod part;
mod recovery;
mod relayed;
mod rows;
mod selection;
pub mod session_rows;
mod staging;
pub mod table;
mod totals;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;
use std::path::PathBuf;

use chrono::NaiveDate;
use columns::Column;
use merge::Pruned;
use part::{Part, in_parallel};
use rayon::prelude::*;
use rows::Rows;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use toolhone_base::Result;
use toolhone_core::event::Event;
use toolhone_workspace::files::{self, Fingerprint};
use toolhone_workspace::{Folders, Lock, StateFile};

pub use selection::{Seen, Selection, Skim};
pub use staging::{Staged, Staging};
pub use totals::Totals;

const EVENTS: &str = "events";

#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    parts: Vec<Part>,
    totals: Totals,
    progress: Progress,
    has_relayed_calls: bool,
    /// How many columns every part is known to have. Format 1 did not say.
    #[serde(default)]
    columns: usize,
}

const MANIFEST: StateFile<Manifest> = StateFile::new(
    "store/manifest.json",
    2,
    "Run `toolhone scavenge`, which rebuilds it from the Parquet files",
);

/// How far the logs have been read. It is committed with their events.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// A digest of the readers and settings that the cursors hold for.
    pub rules: String,
    /// A digest of what the store has been cleared of.
    pub exclusions: String,
    /// Counts changes of either.
    pub generation: u32,
    /// The version of the readers that last went over the logs. Format 1 did not say.
    #[serde(default)]
    pub readers: u32,
    pub cursors: BTreeMap<String, Cursor>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub stamp: (u64, u64),
    pub read: Fingerprint,
    pub lines: u64,
    pub format: Option<String>,
    pub is_unknown: bool,
    /// A hash of its records that have an `event_id`, and when they were written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correctable: Option<(u64, i64)>,
}

pub struct Store {
    folder: PathBuf,
    manifest: Manifest,
}

impl Store {
    /// Opens the store for reading.
    pub fn open(folders: &Folders) -> Result<Store> {
        Ok(Store { folder: folders.state("store"), manifest: MANIFEST.read_or_default(folders)? })
    }

    /// Opens the store for a change, and mends what a crash or a damaged file left.
    pub fn open_to_change(folders: &Folders, _lock: &Lock) -> Result<Store> {
        let manifest =
            MANIFEST.read_or_set_aside(folders, "it was rebuilt from the Parquet files")?;
        let mut store =
            Store { folder: folders.state("store"), manifest: manifest.unwrap_or_default() };
        store.recover(folders)?;
        store.migrate()?;
        store.tend_keys()?;
        Ok(store)
    }

    fn migrate(&mut self) -> Result<()> {
        let before = std::mem::replace(&mut self.manifest.columns, Column::VARIANTS.len());
        if before == self.manifest.columns || self.manifest.parts.is_empty() {
            return Ok(());
        }
        let (staging, parts) = (self.staging()?, &self.manifest.parts);
        let earlier = parts.iter().map(|part| part.path.clone()).collect();
        self.replace_parts(migration::from_format_1(&self.folder, &staging, parts)?, earlier)
    }

    pub fn totals(&self) -> &Totals {
        &self.manifest.totals
    }

    pub fn progress(&self) -> &Progress {
        &self.manifest.progress
    }

    pub fn staging(&self) -> Result<Staging> {
        Staging::new(&self.folder)
    }

    /// The parts of these days.
    pub fn parts(&self, days: impl RangeBounds<NaiveDate>) -> Selection<'_> {
        let parts = self.manifest.parts.iter().filter(|part| days.contains(&part.day));
        Selection { folder: &self.folder, parts: parts.collect(), seen: None }
    }

    /// For a reader that has gone through all the parts that there are.
    pub fn seen(&self) -> Seen {
        Seen(self.manifest.parts.iter().map(|part| part.hash).collect())
    }

    /// Adds staged events. `log_ranks` orders their logs, for events that several of them hold.
    pub fn commit(
        &mut self,
        staging: &Staging,
        staged: Vec<Staged>,
        log_ranks: &[u32],
        progress: Progress,
    ) -> Result<()> {
        let has_news = !staged.is_empty() || progress != self.manifest.progress;
        self.manifest.progress = progress;
        if staged.is_empty() {
            return if has_news { self.save() } else { Ok(()) };
        }
        let days: BTreeSet<NaiveDate> = staged.iter().map(|staged| staged.part.day).collect();
        self.manifest.has_relayed_calls |= staged.iter().any(|staged| staged.has_relayed_calls);
        let mut obsolete: Vec<PathBuf> =
            staged.iter().map(|staged| staged.part.path.clone()).collect();
        obsolete.extend(self.manifest.parts.iter().map(|part| part.path.clone()));
        let merged = |stored, staged| {
            let pruned = merge::deduplicate(&self.folder, stored, staged, log_ranks)?;
            merge::rewrite(&self.folder, staging, pruned)
        };
        let mut parts = merged(self.manifest.parts.clone(), staged)?;
        if self.manifest.has_relayed_calls {
            let mut writer = staging.writer();
            relayed::supersede_relayed(&self.folder, &parts, &days, &mut writer)?;
            parts = merged(parts, writer.finish()?)?;
        }
        self.replace_parts(parts, obsolete)
    }

    /// Removes the events that match, on the days up to `until`. Returns how many there were.
    pub fn remove(
        &mut self,
        until: NaiveDate,
        matches: impl Fn(&Event<'_>) -> bool + Sync,
    ) -> Result<usize> {
        let prune = |part: &Part| {
            let rows = (part.day <= until).then(|| part.read(&self.folder, None)).transpose()?;
            let matching = rows.iter().flat_map(Rows::iter).filter(|row| matches(&row.event()));
            let dropped = matching.map(|row| row.index as u32).collect();
            Ok(Pruned { part: part.clone(), dropped })
        };
        let pruned: Vec<Pruned> = in_parallel(&self.manifest.parts, prune)?;
        let removed = pruned.iter().map(|pruned| pruned.dropped.len()).sum();
        if removed > 0 {
            let staging = self.staging()?;
            let obsolete = self.manifest.parts.iter().map(|part| part.path.clone()).collect();
            self.replace_parts(merge::rewrite(&self.folder, &staging, pruned)?, obsolete)?;
        }
        Ok(removed)
    }

    /// Drops the cursors, whose names may be those of a project or a session.
    pub fn clear_cursors(&mut self) -> Result<()> {
        self.manifest.progress.cursors.clear();
        self.save()
    }

    /// Makes `parts` the store. Of the `earlier` files, those that are not among them go.
    fn replace_parts(&mut self, mut parts: Vec<Part>, earlier: Vec<PathBuf>) -> Result<()> {
        let numbered = |path: &PathBuf| {
            path.file_stem()?.to_str()?.strip_prefix("part-")?.parse::<usize>().ok()
        };
        let first = earlier.iter().filter_map(numbered).max().map_or(0, |last| last + 1);
        parts.sort_by_key(|part| part.day);
        let totals = self.manifest.totals.revised(&self.folder, &self.manifest.parts, &parts)?;
        let mut staged: Vec<&mut Part> =
            parts.iter_mut().filter(|part| part.path.starts_with(staging::FOLDER)).collect();
        staged.par_iter_mut().enumerate().try_for_each(|(index, part)| {
            let path = format!("{EVENTS}/day={}/part-{:06}.parquet", part.day, first + index);
            part.settle(&self.folder, path.into())
        })?;
        let kept: BTreeSet<&PathBuf> = parts.iter().map(|part| &part.path).collect();
        for path in earlier.iter().filter(|path| path.starts_with(EVENTS) && !kept.contains(path)) {
            let path = self.folder.join(path);
            files::remove(&path)?;
            path.parent().into_iter().for_each(files::remove_if_empty);
        }
        (self.manifest.parts, self.manifest.totals) = (parts, totals);
        self.save()?;
        self.tend_keys()
    }

    /// Leaves each part with its file of keys, and no such file without its part.
    fn tend_keys(&self) -> Result<()> {
        let mut found = BTreeSet::from_iter(files::entries(&self.folder.join(keys::FOLDER))?);
        let parts = self.manifest.parts.iter();
        let bare =
            Vec::from_iter(parts.filter(|part| !found.remove(&part.keys_file(&self.folder))));
        in_parallel(&bare, |part| {
            part.write_keys(&self.folder, keys::Keys::of_rows(&part.read(&self.folder, None)?))
        })?;
        found.iter().try_for_each(|spare| files::remove(spare))
    }

    fn save(&self) -> Result<()> {
        MANIFEST.write_at(&self.folder.with_file_name(MANIFEST.name), &self.manifest)
    }
}
