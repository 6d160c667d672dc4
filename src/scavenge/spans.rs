//! Joins the spans of all tonight's logs into traces, and stages their events.

use chrono::{DateTime, TimeDelta, Utc};
use toolhone_base::{At, Result};
use toolhone_logs::{Held, Options};
use toolhone_store::{Staged, Staging};
use toolhone_workspace::{Folders, StateFile, files};

use super::exclusions::{Exclusions, Traces};

pub const HELD: StateFile<Held> = StateFile::new("held-spans.json", 1, "Delete the file");
/// They quote requests, so they go even if no more traces come.
const LONGEST_HELD: TimeDelta = TimeDelta::days(3);

#[derive(Default)]
pub struct Joined {
    pub staged: Vec<Staged>,
    pub found: Vec<Traces>,
    /// None if no span was read.
    pub held: Option<Held>,
}

pub fn join(
    spans: toolhone_logs::Spans,
    folders: &Folders,
    options: Options<'_>,
    exclusions: &Exclusions<'_>,
    staging: &Staging,
) -> Result<Joined> {
    if spans.is_empty() {
        return Ok(Joined::default());
    }
    let (earlier, state) = (HELD.read_if_whole(folders)?.unwrap_or_default(), folders.state(""));
    let may_hold = |session: &str, time| !exclusions.cover_session(session, "", time);
    let (traces, held) = spans.join(earlier, options.now, may_hold).at("sort spans in", &state)?;
    let begin = || (staging.writer(), Traces::default());
    let shares = traces.emit(options, begin, |(writer, found), event| {
        if !exclusions.cover(event, found) {
            writer.push(event);
        }
    });
    let mut joined = Joined { held: Some(held), ..Joined::default() };
    for (writer, found) in shares.at("sort spans in", &state)? {
        joined.staged.extend(writer.finish()?);
        joined.found.push(found);
    }
    Ok(joined)
}

/// Once tonight's events are in the store.
pub fn hold(folders: &Folders, held: Option<Held>, now: DateTime<Utc>) -> Result<()> {
    let is_stale = |held: Held| held.since < (now - LONGEST_HELD).timestamp_millis();
    match held {
        Some(held) => HELD.write(folders, &held),
        None if HELD.read_if_whole(folders)?.is_none_or(is_stale) => {
            files::remove(&folders.state(HELD.name))
        }
        None => Ok(()),
    }
}
