//! The archive of events: Parquet files by day. The only module that knows polars.
//!
//! The manifest lists the parts that are known to repeat no event. A change writes its new parts,
//! deletes those that they replace, and then renames the manifest. Parts that a crash leaves
//! unlisted are merged like new ones, so the manifest can be lost without losing an event.

mod batch;
mod columns;
mod merge;
mod migration;
mod part;
mod staging;
mod totals;
mod twins;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::RangeBounds;
use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::{At, Code, Error, Result};
use crate::model::{Event, Format};
use crate::scavenger::Fingerprint;
use crate::workspace::files::{self, Stored};
use crate::workspace::{Lock, Workspace};
use merge::Pruned;
use part::{Part, in_parallel};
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

impl Stored for Manifest {
    const VERSION: u32 = 2;
    const IF_DAMAGED: &str = "Run `toolhone scavenge`, which rebuilds it from the Parquet files";
}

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
    pub format: Option<Format>,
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
    pub fn open(workspace: &Workspace) -> Result<Store> {
        let folder = workspace.state("store");
        let manifest = Manifest::read(&folder.join("manifest.json"))?.unwrap_or_default();
        Ok(Store { folder, manifest })
    }

    /// Opens the store for a change, and mends what a crash or a damaged file left.
    pub fn open_to_change(workspace: &Workspace, _lock: &Lock) -> Result<Store> {
        let mut store = match Store::open(workspace) {
            Err(error) if error.code() == Code::DamagedState => {
                workspace.set_aside(
                    &workspace.state("store/manifest.json"),
                    &error.to_string(),
                    "it was rebuilt from the Parquet files",
                );
                Store { folder: workspace.state("store"), manifest: Manifest::default() }
            }
            other => other?,
        };
        store.recover(workspace)?;
        store.migrate()?;
        Ok(store)
    }

    fn migrate(&mut self) -> Result<()> {
        let before = std::mem::replace(&mut self.manifest.columns, columns::COLUMNS.len());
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

    /// The size on disk of the events of these days.
    pub fn bytes(&self, days: impl RangeBounds<NaiveDate>) -> u64 {
        self.manifest.parts.iter().filter(|part| days.contains(&part.day)).map(Part::bytes).sum()
    }

    pub fn staging(&self) -> Result<Staging> {
        Staging::new(&self.folder)
    }

    /// Visits the events of these days, day by day.
    pub fn scan(
        &self,
        days: impl RangeBounds<NaiveDate>,
        visit: impl FnMut(&Event<'_>),
    ) -> Result<()> {
        self.scan_parts(
            self.manifest.parts.iter().filter(|part| days.contains(&part.day)).collect(),
            visit,
        )
    }

    /// Visits every event from a client's transcript. Parts with none are hardly read.
    pub fn scan_transcripts(&self, mut visit: impl FnMut(&Event<'_>)) -> Result<()> {
        let is_wanted = |event: &Event<'_>| event.format.is_some_and(Format::is_from_client);
        let wanted = in_parallel(&self.manifest.parts, |part| {
            let formats = part.read(&self.folder, Some(&["format"]))?;
            columns::has_text(&formats, "format", |name| {
                name.parse().is_ok_and(Format::is_from_client)
            })
            .map_err(Error::internal)
        })?;
        let parts = self.manifest.parts.iter().zip(wanted).filter(|(_, is_wanted)| *is_wanted);
        self.scan_parts(parts.map(|(part, _)| part).collect(), |event| {
            if is_wanted(event) {
                visit(event);
            }
        })
    }

    fn scan_parts(&self, parts: Vec<&Part>, mut visit: impl FnMut(&Event<'_>)) -> Result<()> {
        for parts in parts.chunks(rayon::current_num_threads()) {
            let frames: Vec<_> =
                parts.par_iter().map(|part| part.read(&self.folder, None)).collect();
            for frame in frames {
                columns::each_event(&frame?, &mut visit).map_err(Error::internal)?;
            }
        }
        Ok(())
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
            merge::rewrite(
                &self.folder,
                staging,
                merge::deduplicate(&self.folder, stored, staged, log_ranks)?,
            )
        };
        let mut parts = merged(self.manifest.parts.clone(), staged)?;
        if self.manifest.has_relayed_calls {
            let mut writer = staging.writer();
            twins::supersede_relayed(&self.folder, &parts, &days, &mut writer)?;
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
            let (mut dropped, mut row) = (Vec::new(), 0);
            if part.day <= until {
                let visit = |event: &Event<'_>| {
                    dropped.extend(matches(event).then_some(row));
                    row += 1;
                };
                columns::each_event(&part.read(&self.folder, None)?, visit)
                    .map_err(Error::internal)?;
            }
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
        self.save()
    }

    fn save(&self) -> Result<()> {
        self.manifest.write(&self.folder.join("manifest.json"))
    }

    fn recover(&mut self, workspace: &Workspace) -> Result<()> {
        let mut lost = Vec::new();
        for mut part in std::mem::take(&mut self.manifest.parts) {
            if part.verify(&self.folder)? {
                self.manifest.parts.push(part)
            } else {
                lost.push(part.path)
            }
        }
        let listed: BTreeSet<&Path> = self.manifest.parts.iter().map(|part| &*part.path).collect();
        let mut unlisted = Vec::new();
        for (day, path) in self.files_on_disk()? {
            if !listed.contains(&*path) && !lost.contains(&path) {
                match Part::adopt(&self.folder, path.clone(), day) {
                    Ok(part) => {
                        unlisted.push(Staged { part, runs: Vec::new(), has_relayed_calls: true })
                    }
                    Err(error) if error.code() == Code::DamagedState => lost.push(path),
                    Err(error) => return Err(error),
                }
            }
        }
        for path in &lost {
            self.set_aside(path, unlisted.is_empty(), workspace)?;
        }
        if !lost.is_empty() {
            self.manifest.progress.cursors.clear();
            self.manifest.totals =
                Totals::default().revised(&self.folder, &[], &self.manifest.parts)?;
        }
        if !unlisted.is_empty() {
            self.commit(&self.staging()?, unlisted, &[], self.progress().clone())
        } else if !lost.is_empty() {
            self.replace_parts(self.manifest.parts.clone(), Vec::new())
        } else {
            Ok(())
        }
    }

    /// A missing part is news only if no interrupted change explains it.
    fn set_aside(&self, path: &Path, missing_is_news: bool, workspace: &Workspace) -> Result<()> {
        let from = self.folder.join(path);
        let rebuilt = "its events are read again from the logs that still exist";
        if from.exists() {
            let to = self.folder.join("damaged").join(path.with_extension("damaged"));
            let moved = to
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::rename(&from, &to));
            moved.at("move", &from)?;
            workspace.warn(format!(
                "{}: damaged, and moved to {}; {rebuilt}",
                workspace.show(&from),
                workspace.show(&to)
            ));
        } else if missing_is_news {
            workspace.warn(format!("{}: missing; {rebuilt}", workspace.show(&from)));
        }
        Ok(())
    }

    fn files_on_disk(&self) -> Result<Vec<(NaiveDate, PathBuf)>> {
        let mut found = Vec::new();
        for folder in files::entries(&self.folder.join(EVENTS))? {
            let day = folder
                .file_name()
                .and_then(|name| name.to_str()?.strip_prefix("day=")?.parse().ok());
            let Some(day) = day else { continue };
            for file in files::entries(&folder)? {
                if file.extension().is_some_and(|extension| extension == "parquet") {
                    found
                        .extend(file.strip_prefix(&self.folder).map(|path| (day, path.to_owned())));
                }
            }
        }
        Ok(found)
    }
}
