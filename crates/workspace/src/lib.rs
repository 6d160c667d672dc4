//! The folder that toolhone works in: its settings, its files, its clock and its lock. It does not
//! know what the files mean.

pub mod allowance;
mod document;
pub mod dry_run;
pub mod files;
mod folders;
mod generated;
pub mod layers;
pub mod personal;
pub mod places;
mod state_file;

use std::env;
use std::path::{Path, PathBuf};

use chrono::{DateTime, SubsecRound, Utc};
use layers::Layers;
use toolhone_base::settings::{Paths, Settings};
use toolhone_base::{At, Code, Error, Result};

pub use document::Document;
pub use folders::{Folders, Lock};
pub use generated::{Generated, Ownership};
pub use state_file::StateFile;

pub const SETTINGS_FILE: &str = "toolhone.toml";

pub struct Workspace {
    pub folders: Folders,
    pub settings: Settings,
    /// Read once, so that every step of a command sees the same time.
    pub now: DateTime<Utc>,
    pub layers: Layers,
}

impl Workspace {
    /// Opens `folder`, or else the nearest parent with a settings file, or else the current folder.
    /// Each of `flags` is a setting, as `key=value`.
    pub fn open(folder: Option<&Path>, flags: &[String]) -> Result<Self> {
        let root = match folder {
            Some(folder) if folder.is_dir() => folder.canonicalize().at("open", folder)?,
            Some(folder) => {
                let hint = "Create the folder, or correct -C or TOOLHONE_DIR";
                return Err(
                    Error::new(Code::MissingPath, "no such workspace", hint).at(folder, None)
                );
            }
            None => {
                let here = here()?.canonicalize().at("open", Path::new("."))?;
                nearest(&here).unwrap_or(&here).to_owned()
            }
        };
        Workspace::at(root, flags)
    }

    /// Whether the current folder is in a workspace. Any project may have a `catalog` folder.
    pub fn is_at_hand() -> bool {
        here().is_ok_and(|it| nearest(&it).is_some() || it.join(Paths::default().state).is_dir())
    }

    /// A workspace whose folder need not exist yet.
    pub fn at(root: PathBuf, flags: &[String]) -> Result<Self> {
        let layers = Layers::read(&root, personal::is_at(&root), flags)?;
        let settings = layers.settings()?;
        Ok(Workspace { folders: Folders::new(root, &settings), settings, now: clock()?, layers })
    }
}

/// The current folder, which need not be the workspace.
pub fn here() -> Result<PathBuf> {
    env::current_dir().at("open", Path::new("."))
}

fn nearest(here: &Path) -> Option<&Path> {
    here.ancestors().find(|folder| folder.join(SETTINGS_FILE).is_file())
}

/// The time now. A process that lives long asks again; any other uses `Workspace::now`.
pub fn clock() -> Result<DateTime<Utc>> {
    let Some(text) = env::var("TOOLHONE_NOW").ok().filter(|text| !text.is_empty()) else {
        return Ok(Utc::now().trunc_subsecs(3));
    };
    DateTime::parse_from_rfc3339(&text).map(|time| time.to_utc()).map_err(|cause| {
        let message = format!("TOOLHONE_NOW is `{text}`, which is not a time: {cause}");
        Error::new(Code::BadSetting, message, "Write it like 2026-11-01T03:00:00Z, or unset it")
    })
}
