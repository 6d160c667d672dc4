//! Where a workspace keeps each thing.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use toolhone_base::settings::Settings;
use toolhone_base::{At, Code, Error, Result, text, warn};

use crate::{SETTINGS_FILE, files, places};

#[derive(Clone)]
pub struct Folders {
    pub root: PathBuf,
    pub catalog: PathBuf,
    pub metrics: PathBuf,
    pub compressed: PathBuf,
    pub augmented: PathBuf,
    pub templates: PathBuf,
    pub requests: PathBuf,
    pub(crate) model: Option<PathBuf>,
    manifest: PathBuf,
    /// As the settings name it.
    pub(crate) named_state: PathBuf,
    /// Its real place; in a dry run, that of its copy.
    pub(crate) state: PathBuf,
}

/// Proof that this process alone may change the workspace. The system frees it when the process ends.
pub struct Lock {
    _file: File,
}

impl Folders {
    pub(crate) fn new(root: PathBuf, Settings { paths, judge, .. }: &Settings) -> Folders {
        let at = |path: &PathBuf| places::resolve(&root, path);
        Folders {
            catalog: at(&paths.catalog),
            metrics: at(&paths.metrics),
            compressed: at(&paths.compressed),
            augmented: at(&paths.augmented),
            templates: at(&paths.templates),
            requests: at(&paths.requests),
            model: judge.model_folder.as_ref().map(at),
            manifest: at(&paths.manifest),
            named_state: at(&paths.state),
            // Logs are found by their real paths, and the journal must be known among them.
            state: at(&paths.state).canonicalize().unwrap_or(at(&paths.state)),
            root,
        }
    }

    /// Whether anything marks the folder as toolhone's. Sessions leave no files in any other.
    pub fn is_set_up(&self) -> bool {
        self.state.is_dir() || self.root.join(SETTINGS_FILE).exists() || self.catalog.is_dir()
    }

    /// A path from the settings: relative to the workspace, or to the home folder after `~`.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        places::resolve(&self.root, path.as_ref())
    }

    /// A path as reports and cards show it: from the workspace, with forward slashes.
    pub fn show(&self, path: &Path) -> String {
        // A dry run speaks of the real state folder, not of its copy.
        let real = path.strip_prefix(&self.state).map(|name| self.named_state.join(name));
        let path = real.as_deref().unwrap_or(path);
        let shown = path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy();
        shown.replace(std::path::MAIN_SEPARATOR, "/")
    }

    pub fn model_folder(&self) -> PathBuf {
        self.model.clone().unwrap_or_else(|| self.state("model"))
    }

    pub fn manifest_file(&self) -> PathBuf {
        let other = match self.manifest.extension().and_then(|extension| extension.to_str()) {
            Some("yaml") => self.manifest.with_extension("yml"),
            Some("yml") => self.manifest.with_extension("yaml"),
            _ => return self.manifest.clone(),
        };
        if other.exists() && self.manifest.exists() {
            let (ignored, read) = (self.show(&other), self.show(&self.manifest));
            warn!("{ignored} is ignored, since there is also {read}; join the two");
        }
        if other.exists() && !self.manifest.exists() { other } else { self.manifest.clone() }
    }

    /// A path inside the private state folder.
    pub fn state(&self, name: &str) -> PathBuf {
        self.state.join(name)
    }

    /// Makes the state folder private and invisible to git.
    pub fn create_state(&self) -> Result<()> {
        let (folder, ignore) = (self.state(""), self.state(".gitignore"));
        if ignore.exists() {
            return Ok(());
        }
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
        let file = File::options().create(true).read(true).append(true).open(&path);
        let file = file.at("open", &path)?;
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

    /// Keeps a copy of a damaged state file that is about to be replaced or deleted, and says so.
    pub fn set_aside(&self, path: &Path, damage: &str, remedy: &str) {
        let copy = self.state("damaged").join(path.file_name().unwrap_or_default());
        let is_kept = fs::read(path).is_ok_and(|bytes| files::replace(&copy, &bytes).is_ok());
        let kept = text::when(is_kept, format!(", and a copy is in {}", self.show(&copy)));
        warn!("{damage}; {remedy}{kept}");
    }
}
