//! The folder that toolhone works in: its settings, its paths, its clock and its lock.

pub mod files;
mod generated;
pub mod settings;

use std::env;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use chrono::{DateTime, SubsecRound, Utc};

use crate::error::{At, Code, Error, Result};
pub use generated::{Generated, Ownership};
use settings::Settings;

pub const SETTINGS_FILE: &str = "toolhone.toml";

pub struct Workspace {
    pub root: PathBuf,
    pub settings: Settings,
    /// Read once, so that every step of a command sees the same time.
    pub now: DateTime<Utc>,
    warnings: Mutex<Vec<String>>,
}

/// Proof that this process alone may change the workspace. The system frees it when the process ends.
pub struct Lock {
    _file: File,
}

impl Workspace {
    /// Opens `folder`, or else the nearest parent with a settings file, or else the current folder.
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        let root = match folder {
            Some(folder) if folder.is_dir() => folder.canonicalize().at("open", folder)?,
            Some(folder) => {
                let hint = "Create the folder, or correct -C or TOOLHONE_DIR";
                return Err(
                    Error::new(Code::MissingPath, "no such workspace", hint).at(folder, None)
                );
            }
            None => {
                let here = env::current_dir()
                    .and_then(|here| here.canonicalize())
                    .at("open", Path::new("."))?;
                let marked = here.ancestors().find(|folder| folder.join(SETTINGS_FILE).is_file());
                marked.unwrap_or(&here).to_owned()
            }
        };
        let settings = Settings::read(&root.join(SETTINGS_FILE))?;
        Ok(Workspace { root, settings, now: clock()?, warnings: Mutex::default() })
    }

    /// A path from the settings: relative to the workspace, or to the home folder after `~`.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.root.join(path),
        }
    }

    /// A path as reports and cards show it: from the workspace, with forward slashes.
    pub fn show(&self, path: &Path) -> String {
        let shown = path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy();
        shown.replace(std::path::MAIN_SEPARATOR, "/")
    }

    pub fn catalog_folder(&self) -> PathBuf {
        self.resolve(&self.settings.paths.catalog)
    }

    pub fn metrics_folder(&self) -> PathBuf {
        self.resolve(&self.settings.paths.metrics)
    }

    pub fn compressed_folder(&self) -> PathBuf {
        self.resolve(&self.settings.paths.compressed)
    }

    pub fn augmented_folder(&self) -> PathBuf {
        self.resolve(&self.settings.paths.augmented)
    }

    pub fn templates_folder(&self) -> PathBuf {
        self.resolve(&self.settings.paths.templates)
    }

    /// A path inside the private state folder.
    pub fn state(&self, name: &str) -> PathBuf {
        self.resolve(&self.settings.paths.state).join(name)
    }

    /// Makes the state folder private and invisible to git.
    pub fn create_state(&self) -> Result<()> {
        let ignore = self.state(".gitignore");
        if ignore.exists() {
            return Ok(());
        }
        let folder = self.state("");
        fs::create_dir_all(&folder).at("create", &folder)?;
        #[cfg(unix)]
        fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .at("protect", &folder)?;
        files::replace(&ignore, b"*\n")
    }

    pub fn lock(&self) -> Result<Lock> {
        self.create_state()?;
        let path = self.state("lock");
        let file = File::options().create(true).append(true).open(&path).at("open", &path)?;
        match file.try_lock() {
            Ok(()) => Ok(Lock { _file: file }),
            Err(TryLockError::WouldBlock) => {
                let message = "another toolhone command is changing this workspace";
                Err(Error::new(Code::Locked, message, "Try again when it has ended")
                    .at(&path, None))
            }
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", &path, &cause)),
        }
    }

    /// Notes something that a person should act on, once.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Reports a failure that the command can go on without.
    pub fn warn_of(&self, error: &Error) {
        self.warn(format!("{error}. {}", error.hint()));
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn clock() -> Result<DateTime<Utc>> {
    let Some(text) = env::var("TOOLHONE_NOW").ok().filter(|text| !text.is_empty()) else {
        return Ok(Utc::now().trunc_subsecs(3));
    };
    DateTime::parse_from_rfc3339(&text).map(|time| time.to_utc()).map_err(|cause| {
        let message = format!("TOOLHONE_NOW is `{text}`, which is not a time: {cause}");
        Error::new(Code::BadSetting, message, "Write it like 2026-11-01T03:00:00Z, or unset it")
    })
}
