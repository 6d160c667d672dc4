//! What sessions write down. They take no lock: each process has a file of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolhone_base::warnings::OrWarn;
use toolhone_base::{
    Arm, At, Error, ErrorKind, Level, Outcome, Result, SessionId, ToolId, TrialId, text,
};
use toolhone_workspace::{Folders, clock, files};

pub const FOLDER: &str = "journal";
/// These end the names of the files that the service writes: of spans, and of usage records.
pub const RECEIVED: [&str; 2] = ["-spans.jsonl", "-records.jsonl"];
const SESSIONS: &str = "sessions";
/// Clients delete a transcript after 30 days, and with it the means to resume its session.
const SESSION_LIFE: Duration = Duration::from_secs(45 * 24 * 3600);

pub const VERSION: u32 = 1;

/// One line of the journal.
#[derive(Serialize, Deserialize)]
pub struct Line {
    /// The format's version, under a name that marks the file as ours.
    pub toolhone: u32,
    pub time: String,
    #[serde(default)]
    pub session: SessionId,
    #[serde(flatten)]
    pub what: Happening,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Happening {
    Exposure {
        trial: TrialId,
        tool: ToolId,
        arm: Arm,
        #[serde(default)]
        route: String,
    },
    Call(RelayedCall),
    Served {
        server: String,
        level: Level,
    },
    Discovery(Map<String, Value>),
    Route(Map<String, Value>),
    #[serde(other)]
    Other,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RelayedCall {
    pub server: String,
    pub tool: String,
    /// The id that the client's transcript has for this call, where the client sends it.
    pub call_id: Option<String>,
    pub outcome: Outcome,
    pub duration_ms: Option<u64>,
    /// Of the arguments, only the names, the types and a hash are kept.
    #[serde(default)]
    pub shape: String,
    #[serde(default)]
    pub digest: u64,
    pub error_kind: Option<ErrorKind>,
    /// Another relay may write these two, in place of what is made from them.
    #[serde(default, skip_serializing)]
    pub arguments: Value,
    #[serde(default, skip_serializing)]
    pub error: String,
}

pub fn is_received(file: &Path) -> bool {
    RECEIVED.iter().any(|ending| file.to_string_lossy().ends_with(ending))
}

pub fn session_file(folders: &Folders, session: &SessionId) -> PathBuf {
    folders.state(SESSIONS).join(text::digest(session))
}

pub fn hints_file(folders: &Folders, session: &SessionId) -> PathBuf {
    session_file(folders, session).with_extension("hints")
}

/// Writes one of those files, dated by our clock, which is the one that prunes it.
pub fn keep_for_session(path: &Path, content: &[u8]) -> Result<()> {
    files::replace(path, content)?;
    // Failing that, the system's will do.
    let (now, file) = (clock()?, fs::File::options().write(true).open(path));
    let _ = file.and_then(|file| file.set_modified(now.into()));
    Ok(())
}

/// Adds to this process's journal file. Its name begins with the day, after which it is never
/// written again. `time` is when the things happened.
pub fn record(
    folders: &Folders,
    time: DateTime<Utc>,
    session: Option<&SessionId>,
    happened: impl IntoIterator<Item = Happening>,
) -> Result<()> {
    static WRITER: LazyLock<String> =
        LazyLock::new(|| format!("{}-{:016x}", std::process::id(), fastrand::u64(..)));
    let time = time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
    let (session, mut lines) = (session.cloned().unwrap_or_default(), String::new());
    for what in happened {
        let line = Line { toolhone: VERSION, time: time.clone(), session: session.clone(), what };
        lines += &(serde_json::to_string(&line).map_err(Error::internal)? + "\n");
    }
    let name = format!("{}-{}.jsonl", clock()?.date_naive(), *WRITER);
    folders.create_state()?;
    files::append(&folders.state(FOLDER).join(name), &lines)
}

/// Keeps the service, which has acknowledged what it adds, from adding to a file while a command
/// rewrites or deletes that. The turn lasts until the result is dropped.
pub fn take_turn(folders: &Folders) -> Result<fs::File> {
    let path = folders.state("journal.lock");
    let file = fs::File::options().create(true).read(true).append(true).open(&path);
    file.and_then(|file| file.lock().map(|()| file)).at("lock", &path)
}

/// Records what has just happened. A failure is only a warning, since the work is good without it.
pub fn note(
    folders: &Folders,
    session: Option<&SessionId>,
    happened: impl IntoIterator<Item = Happening>,
) {
    clock().and_then(|now| record(folders, now, session, happened)).or_warn();
}

/// Notes that a way of delivery has run, even with nothing to say, so that `doctor` can tell.
pub fn mark_seen(folders: &Folders, route: &str) {
    if let Ok(now) = clock()
        && folders.state("").is_dir()
    {
        // A session never waits on, or fails for, a note to `doctor`.
        let _ = files::replace(&seen_file(folders, route), now.to_rfc3339().as_bytes());
    }
}

pub fn last_seen(folders: &Folders, route: &str) -> Option<DateTime<Utc>> {
    fs::read_to_string(seen_file(folders, route)).ok()?.parse().ok()
}

fn seen_file(folders: &Folders, route: &str) -> PathBuf {
    folders.state("seen").join(text::file_name(route))
}

/// Removes the records of sessions that can no longer be resumed.
pub fn prune_sessions(folders: &Folders, now: SystemTime) -> Result<()> {
    for path in files::entries(&folders.state(SESSIONS))? {
        let changed = fs::metadata(&path).and_then(|file| file.modified());
        if changed.is_ok_and(|changed| changed + SESSION_LIFE < now) {
            files::remove(&path)?;
        }
    }
    Ok(())
}
