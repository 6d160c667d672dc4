//! What sessions write down. Nothing here takes a lock: each process has a file of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::Arm;
use crate::scavenger::JournalEntry;
use crate::text;
use crate::workspace::{Workspace, files};

pub const FOLDER: &str = "journal";
const SESSIONS: &str = "sessions";
/// Clients delete a transcript after 30 days, and with it the means to resume its session.
const SESSION_LIFE: Duration = Duration::from_secs(45 * 24 * 3600);

/// The phase and arm that a session was first given in each trial. A later phase has another salt,
/// and must not move a session that is resumed.
#[derive(Default, Serialize, Deserialize)]
pub struct Assignments(pub BTreeMap<String, (String, Arm)>);

impl Assignments {
    /// Without a readable record, the hash gives the same arm for as long as the phase lasts.
    pub fn read(workspace: &Workspace, session: &str) -> Self {
        let stored = fs::read(session_file(workspace, session)).ok();
        stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    pub fn write(&self, workspace: &Workspace, session: &str) -> Result<()> {
        files::replace(
            &session_file(workspace, session),
            &serde_json::to_vec(self).map_err(Error::internal)?,
        )
    }
}

pub fn session_file(workspace: &Workspace, session: &str) -> PathBuf {
    workspace.state(SESSIONS).join(text::digest(session))
}

/// Writes a new journal file. Its name begins with the day, after which it is never written again.
pub fn record(workspace: &Workspace, entries: &[JournalEntry]) -> Result<()> {
    let lines = entries.iter().map(|entry| serde_json::to_string(entry).map(|line| line + "\n"));
    let lines: String = lines.collect::<Result<_, _>>().map_err(Error::internal)?;
    let name = format!(
        "{}-{}-{:016x}.jsonl",
        workspace.now.date_naive(),
        std::process::id(),
        fastrand::u64(..)
    );
    files::append(&workspace.state(FOLDER).join(name), &lines)
}

/// Removes the records of sessions that can no longer be resumed.
pub fn prune_sessions(workspace: &Workspace) -> Result<()> {
    for path in files::entries(&workspace.state(SESSIONS))? {
        let age = fs::metadata(&path)
            .and_then(|file| file.modified())
            .map(|changed| SystemTime::now().duration_since(changed));
        if matches!(age, Ok(Ok(age)) if age > SESSION_LIFE) {
            files::remove(&path)?;
        }
    }
    Ok(())
}
