//! Mends what a crash or a damaged file left.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use toolhone_base::{At, Code, Result, warn};
use toolhone_workspace::{Folders, files};

use crate::part::Part;
use crate::staging::Staged;
use crate::totals::Totals;
use crate::{EVENTS, Store};

impl Store {
    pub(crate) fn recover(&mut self, folders: &Folders) -> Result<()> {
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
            self.set_aside(path, unlisted.is_empty(), folders)?;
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
    fn set_aside(&self, path: &Path, missing_is_news: bool, folders: &Folders) -> Result<()> {
        let from = self.folder.join(path);
        let rebuilt = "its events are read again from the logs that still exist";
        if from.exists() {
            let to = self.folder.join("damaged").join(path.with_extension("damaged"));
            let moved = to
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::rename(&from, &to));
            moved.at("move", &from)?;
            let (from, to) = (folders.show(&from), folders.show(&to));
            warn!("{from}: damaged, and moved to {to}; {rebuilt}");
        } else if missing_is_news {
            warn!("{}: missing; {rebuilt}", folders.show(&from));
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
            let parts = files::entries(&folder)?
                .into_iter()
                .filter(|it| files::has_extension(it, "parquet"));
            found.extend(
                parts.filter_map(|file| Some((day, file.strip_prefix(&self.folder).ok()?.into()))),
            );
        }
        Ok(found)
    }
}
