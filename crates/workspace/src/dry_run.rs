//! `--dry-run`. A command runs in full, on a scratch copy of the state folder; what it would write
//! anywhere else is noted and dropped.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use serde::Serialize;
use tempfile::TempDir;
use toolhone_base::text::count;
use toolhone_base::{At, Result};

use crate::folders::Folders;

/// Set for the whole process, since `files` must see it without being handed a workspace.
static SCRATCH: OnceLock<PathBuf> = OnceLock::new();
static PLAN: Mutex<Vec<Planned>> = Mutex::new(Vec::new());

#[derive(Clone, Serialize)]
pub struct Planned {
    pub action: &'static str,
    pub target: String,
    pub details: String,
}

pub struct DryRun {
    scratch: TempDir,
    before: Listing,
}

type Listing = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

/// In a dry run, notes an action and says to leave it undone.
pub fn withholds(action: &'static str, target: &str, details: impl Into<String>) -> bool {
    if SCRATCH.get().is_some() {
        let planned = Planned { action, target: target.into(), details: details.into() };
        PLAN.lock().unwrap_or_else(PoisonError::into_inner).push(planned);
    }
    SCRATCH.get().is_some()
}

/// Whether a change to this file must be withheld.
pub(super) fn protects(path: &Path) -> bool {
    SCRATCH.get().is_some_and(|scratch| !path.starts_with(scratch))
}

impl DryRun {
    pub fn begin(folders: &mut Folders) -> Result<DryRun> {
        let scratch = TempDir::new().at("create", &std::env::temp_dir())?;
        let root = scratch.path().canonicalize().at("open", scratch.path())?;
        let (real, copy) = (folders.state(""), root.join("state"));
        for name in listing(&real).keys() {
            stand_in(&real.join(name), &copy.join(name)).at("copy", &real.join(name))?;
        }
        let before = listing(&copy);
        SCRATCH.get_or_init(|| root);
        folders.state = copy;
        Ok(DryRun { scratch, before })
    }

    /// Everything that the command would have done. The state folder is told entry by entry.
    pub fn finish(self, folders: &Folders) -> Vec<Planned> {
        let after = listing(&self.scratch.path().join("state"));
        let mut changed: BTreeMap<PathBuf, usize> = BTreeMap::new();
        let written = after.iter().filter(|(name, stamp)| self.before.get(*name) != Some(stamp));
        let removed = self.before.iter().filter(|(name, _)| !after.contains_key(*name));
        for (name, _) in written.chain(removed) {
            *changed.entry(name.iter().take(1).collect()).or_default() += 1;
        }
        let mut plan = PLAN.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for planned in &mut plan {
            planned.target = folders.show(Path::new(&planned.target));
        }
        let mut seen = std::collections::HashSet::new();
        plan.retain(|planned| seen.insert((planned.action, planned.target.clone())));
        changed.retain(|name, _| !matches!(name.to_str(), Some("lock" | ".gitignore")));
        plan.extend(changed.into_iter().map(|(name, files)| Planned {
            action: match self.before.keys().any(|known| known.starts_with(&name)) {
                true => "update",
                false => "create",
            },
            target: folders.show(&folders.state.join(name)),
            details: count(files, "file"),
        }));
        plan
    }
}

fn listing(folder: &Path) -> Listing {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let files = entries.filter_map(|entry| {
        let metadata = fs::metadata(entry.path()).ok().filter(fs::Metadata::is_file)?;
        let name = entry.path().strip_prefix(folder).ok()?.to_owned();
        Some((name, (metadata.len(), metadata.modified().ok())))
    });
    files.collect()
}

fn stand_in(real: &Path, copy: &Path) -> std::io::Result<()> {
    copy.parent().map_or(Ok(()), fs::create_dir_all)?;
    // These are large, and are only ever replaced, so a link protects them as well as a copy.
    #[cfg(unix)]
    if real.extension().is_some_and(|extension| extension == "parquet" || extension == "onnx") {
        return std::os::unix::fs::symlink(real, copy);
    }
    fs::copy(real, copy).map(drop)
}
