//! The personal workspace, which needs no set-up and reads this user's clients.

use std::path::{Path, PathBuf};

use toolhone_base::{Code, Error, Result};

use crate::{SETTINGS_FILE, Workspace, files, places};

const SETTINGS: &str = "\
# The settings of your personal workspace. `toolhone -g config` lists them all.

[scavenge]
clients = true
";

/// In the platform's folder for programs' data.
fn folder() -> Option<PathBuf> {
    let folder = places::local_data()?.join("toolhone");
    Some(folder.canonicalize().unwrap_or(folder))
}

pub(super) fn is_at(root: &Path) -> bool {
    folder() == Some(root.canonicalize().unwrap_or(root.into()))
}

/// Adds `-g` to each command in backticks that has no flag in that place yet.
pub fn with_personal_flag(words: &str) -> String {
    words.replace("`toolhone ", "`toolhone -g ").replace("`toolhone -g -", "`toolhone -")
}

impl Workspace {
    /// Opens it, whether or not it exists yet.
    pub fn personal(flags: &[String]) -> Result<Workspace> {
        let root = folder().ok_or_else(|| {
            let hint = "Set HOME or XDG_DATA_HOME, or name a workspace with -C";
            Error::new(Code::MissingPath, "there is no home folder for a personal workspace", hint)
        })?;
        let is_new = !root.join(SETTINGS_FILE).exists();
        let first = is_new.then(|| "scavenge.clients=true".to_owned());
        Workspace::at(root, &first.into_iter().chain(flags.iter().cloned()).collect::<Vec<_>>())
    }

    pub fn is_personal(&self) -> bool {
        is_at(&self.folders.root)
    }

    /// Our own words, with their commands choosing this workspace if it is the personal one.
    pub fn advice(&self, words: &str) -> String {
        if self.is_personal() { with_personal_flag(words) } else { words.into() }
    }

    /// Writes a new personal workspace's settings, so that cron and hooks can name it with -C.
    pub fn settle_personal(&self) -> Result<()> {
        let file = self.folders.root.join(SETTINGS_FILE);
        if file.exists() { Ok(()) } else { files::replace(&file, SETTINGS.as_bytes()) }
    }
}
