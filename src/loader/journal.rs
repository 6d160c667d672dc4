//! What sessions write down. Nothing here takes a lock: each process has a file of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::Arm;
use crate::scavenger::journal::{Entry, What};
use crate::text;
use crate::workspace::{self, Workspace, files};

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
        let path = session_file(workspace, session);
        files::replace(&path, &serde_json::to_vec(self).map_err(Error::internal)?)?;
        // By our clock, which is the one that prunes it. Failing that, the system's will do.
        let _ = fs::File::options()
            .write(true)
            .open(&path)
            .and_then(|file| file.set_modified(workspace.now.into()));
        Ok(())
    }
}

pub fn session_file(workspace: &Workspace, session: &str) -> PathBuf {
    workspace.state(SESSIONS).join(text::digest(session))
}

/// Adds to this process's journal file. Its name begins with the day, after which it is never
/// written again. `time` is when the things happened.
pub fn record(
    workspace: &Workspace,
    time: DateTime<Utc>,
    session: Option<&str>,
    happened: impl IntoIterator<Item = What>,
) -> Result<()> {
    static WRITER: LazyLock<String> =
        LazyLock::new(|| format!("{}-{:016x}", std::process::id(), fastrand::u64(..)));
    let line =
        |what| serde_json::to_string(&Entry::new(time, session, what)).map(|line| line + "\n");
    let lines: String =
        happened.into_iter().map(line).collect::<Result<_, _>>().map_err(Error::internal)?;
    let name = format!("{}-{}.jsonl", workspace::clock()?.date_naive(), *WRITER);
    workspace.create_state()?;
    files::append(&workspace.state(FOLDER).join(name), &lines)
}

/// Records what has just happened. A failure is only a warning, since the work is good without it.
pub fn note(
    workspace: &Workspace,
    session: Option<&str>,
    happened: impl IntoIterator<Item = What>,
) {
    let recorded = workspace::clock().and_then(|now| record(workspace, now, session, happened));
    recorded.unwrap_or_else(|fault| workspace.warn_of(&fault));
}

/// Notes that a way of delivery has run, even with nothing to say, so that `doctor` can tell.
pub fn mark_seen(workspace: &Workspace, route: &str) {
    if workspace.state("").is_dir() {
        // A session never waits on, or fails for, a note to `doctor`.
        let _ = files::replace(&seen_file(workspace, route), workspace.now.to_rfc3339().as_bytes());
    }
}

pub fn last_seen(workspace: &Workspace, route: &str) -> Option<DateTime<Utc>> {
    fs::read_to_string(seen_file(workspace, route)).ok()?.parse().ok()
}

fn seen_file(workspace: &Workspace, route: &str) -> PathBuf {
    workspace.state("seen").join(text::file_name(route))
}

/// Removes the records of sessions that can no longer be resumed.
pub fn prune_sessions(workspace: &Workspace) -> Result<()> {
    for path in files::entries(&workspace.state(SESSIONS))? {
        let age = fs::metadata(&path)
            .and_then(|file| file.modified())
            .map(|changed| SystemTime::from(workspace.now).duration_since(changed));
        if matches!(age, Ok(Ok(age)) if age > SESSION_LIFE) {
            files::remove(&path)?;
        }
    }
    Ok(())
}
