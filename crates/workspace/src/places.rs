//! The user's own folders, and paths as people write them.

use std::env;
use std::path::{Path, PathBuf};

use etcetera::base_strategy::{BaseStrategy, choose_base_strategy, choose_native_strategy};

pub fn home() -> PathBuf {
    env::home_dir().unwrap_or_default()
}

/// The folder that an environment variable names.
pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The user's settings for every workspace.
pub fn user_file() -> Option<PathBuf> {
    Some(choose_base_strategy().ok()?.config_dir().join("toolhone/config.toml"))
}

/// Where programs keep data that stays on this machine.
pub fn local_data() -> Option<PathBuf> {
    let native = choose_native_strategy().ok()?;
    // etcetera calls LOCALAPPDATA the cache.
    let usual = if cfg!(windows) { native.cache_dir() } else { native.data_dir() };
    Some(variable("XDG_DATA_HOME").filter(|path| path.is_absolute()).unwrap_or(usual))
}

/// Where desktop programs keep their settings.
pub fn application_data() -> PathBuf {
    let Ok(native) = choose_native_strategy() else { return PathBuf::new() };
    if cfg!(target_os = "macos") { native.data_dir() } else { native.config_dir() }
}

/// A path as people write it in settings: from `~` where it is under the home folder.
pub fn abbreviated(path: &Path) -> String {
    match path.strip_prefix(home()) {
        Ok(rest) if home().is_absolute() => {
            format!("~/{}", rest.to_string_lossy().replace('\\', "/"))
        }
        _ => path.display().to_string(),
    }
}

/// A path as people write it: from `folder`, or from the home folder after `~`.
pub fn resolve(folder: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}
