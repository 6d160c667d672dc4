//! The folder that toolhone works in: its settings, its paths, its clock and its lock.

pub mod allowance;
mod document;
pub mod files;
mod generated;
pub mod layers;
pub mod personal;
pub mod rehearsal;
pub mod settings;

use std::env;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use chrono::{DateTime, SubsecRound, Utc};

use crate::error::{At, Code, Error, Result};
pub use document::Document;
pub use generated::{Generated, Ownership};
use layers::Layers;
use settings::{Paths, Settings};

pub const SETTINGS_FILE: &str = "toolhone.toml";

pub struct Workspace {
    pub root: PathBuf,
    pub settings: Settings,
    /// Read once, so that every step of a command sees the same time.
    pub now: DateTime<Utc>,
    pub layers: Layers,
    /// With `-v`, is told of each step as it begins.
    pub narrator: Option<fn(&str)>,
    state: PathBuf,
    warnings: Mutex<Vec<String>>,
}

/// Proof that this process alone may change the workspace. The system frees it when the process ends.
pub struct Lock {
    _file: File,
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
                let here = here()?;
                nearest(&here).unwrap_or(&here).to_owned()
            }
        };
        Workspace::at(root, flags)
    }

    /// Whether the current folder is in a workspace. Any project may have a `catalog` folder.
    pub fn is_at_hand() -> bool {
        here().is_ok_and(|here| {
            nearest(&here).is_some() || here.join(Paths::default().state).is_dir()
        })
    }

    /// A workspace whose folder need not exist yet.
    pub fn at(root: PathBuf, flags: &[String]) -> Result<Self> {
        let layers = Layers::read(&root, personal::is_at(&root), flags)?;
        let (settings, now) = (layers.settings()?, clock()?);
        let (state, warnings) = Default::default();
        let workspace = Workspace { root, settings, now, layers, narrator: None, state, warnings };
        let state = workspace.resolve(&workspace.settings.paths.state);
        // Logs are found by their real paths, and the journal must be known among them.
        Ok(Workspace { state: state.canonicalize().unwrap_or(state), ..workspace })
    }

    /// Whether anything marks the folder as toolhone's. Sessions leave no files in any other.
    pub fn is_set_up(&self) -> bool {
        self.state.is_dir()
            || self.root.join(SETTINGS_FILE).exists()
            || self.catalog_folder().is_dir()
    }

    /// A path from the settings: relative to the workspace, or to the home folder after `~`.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        files::resolve(&self.root, path)
    }

    /// A path as reports and cards show it: from the workspace, with forward slashes.
    pub fn show(&self, path: &Path) -> String {
        // A dry run speaks of the real state folder, not of its copy.
        let real = path
            .strip_prefix(&self.state)
            .map(|name| self.resolve(&self.settings.paths.state).join(name));
        let path = real.as_deref().unwrap_or(path);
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

    pub fn model_folder(&self) -> PathBuf {
        let named = self.settings.judge.model_folder.as_ref();
        named.map_or_else(|| self.state("model"), |folder| self.resolve(folder))
    }

    pub fn manifest_file(&self) -> PathBuf {
        let named = self.resolve(&self.settings.paths.manifest);
        let other = match named.extension().and_then(|extension| extension.to_str()) {
            Some("yaml") => named.with_extension("yml"),
            Some("yml") => named.with_extension("yaml"),
            _ => return named,
        };
        match (named.exists(), other.exists()) {
            (false, true) => return other,
            (true, true) => self.warn(format!(
                "{} is ignored, since there is also {}; join the two",
                self.show(&other),
                self.show(&named)
            )),
            _ => {}
        }
        named
    }

    /// A path inside the private state folder.
    pub fn state(&self, name: &str) -> PathBuf {
        self.state.join(name)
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
        // Windows cannot lock a file that is open only to append.
        let file =
            File::options().create(true).read(true).append(true).open(&path).at("open", &path)?;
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

    pub fn step(&self, name: &str) {
        self.narrator.into_iter().for_each(|narrate| narrate(name));
    }

    /// Notes something that a person should act on, once.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Keeps a copy of a damaged state file that is about to be replaced or deleted, and says so.
    pub fn set_aside(&self, path: &Path, damage: &str, remedy: &str) {
        let copy = self.state("damaged").join(path.file_name().unwrap_or_default());
        let is_kept = fs::read(path).is_ok_and(|bytes| files::replace(&copy, &bytes).is_ok());
        let kept = if is_kept {
            format!(", and a copy is in {}", self.show(&copy))
        } else {
            String::new()
        };
        self.warn(format!("{damage}; {remedy}{kept}"));
    }

    /// Reports a failure that the command can go on without.
    pub fn warn_of(&self, error: &Error) {
        self.warn(format!("{error}. {}", error.hint()));
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn here() -> Result<PathBuf> {
    env::current_dir().and_then(|here| here.canonicalize()).at("open", Path::new("."))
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
