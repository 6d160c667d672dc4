//! Takes forgotten events out of everything that was made from them.

use std::fs;

use itertools::Itertools;
use toolhone_base::{At, Result, SessionId, warn};
use toolhone_core::discovery::Directory;
use toolhone_core::drafts::{DraftFiles, Saved};
use toolhone_core::trials::{Drawn, Ending, Reason, State};
use toolhone_loader::{SNAPSHOT, journal};
use toolhone_workspace::files;

use crate::catalog::{LEARNT, Learnt};
use crate::discover::DIRECTORY;
use crate::experiment;
use crate::knowledge::{CUES, Knowledge, OWN_REQUESTS, REPORT_FILE};
use crate::scavenge::{Exclusions, HELD};
use crate::teach::{Scope, Teacher};
use crate::texts::Texts;

/// State that was derived from requests, and that is made again or not needed.
const DERIVED: [&str; 9] = [
    CUES.name,
    REPORT_FILE,
    OWN_REQUESTS.name,
    DIRECTORY,
    LEARNT.name,
    Learnt::CARDS,
    "cache",
    "damaged",
    "store/damaged",
];

/// Removes events for good: they are not read again, though their logs remain.
pub fn forget(
    mut known: Knowledge<'_>,
    sessions: &[SessionId],
    projects: &[String],
    before: Option<i64>,
) -> Result<usize> {
    let mut exclusions = Exclusions::of(known.folders, &known.settings.scavenge, known.now)?;
    exclusions.forget(sessions, projects, before)?;
    let removed = exclusions.enforce(&mut known.store)?;
    known.store.clear_cursors()?;
    exclusions.prune_journal()?;
    files::remove(&known.folders.state(HELD.name))?;
    for session in sessions {
        files::remove(&journal::session_file(known.folders, session))?;
        files::remove(&journal::hints_file(known.folders, session))?;
    }
    if removed > 0 {
        unlearn(&mut known)?;
    }
    Ok(removed)
}

/// Makes the drafts, the judges and the snapshot afresh from the events that are left.
pub fn unlearn(known: &mut Knowledge<'_>) -> Result<()> {
    let (folders, teacher) = (known.folders, Teacher::new(known.folders, known.settings));
    for path in DERIVED.map(|name| folders.state(name)) {
        match path.is_dir() {
            true => fs::remove_dir_all(&path).at("remove", &path)?,
            false => files::remove(&path)?,
        }
    }
    known.found = Default::default();
    withdraw_texts(known)?;
    if !folders.state(SNAPSHOT.name).exists() {
        return Ok(());
    }
    for position in
        known.trials.trials.iter().positions(|it| it.live_phase().is_some()).collect_vec()
    {
        // As before, the judge learns nothing from the sessions that it is to judge.
        let run = known.trials.trials[position].run.as_ref();
        let until = run.map(|run| run.test.started.timestamp_millis());
        let history = known.window().history(&Scope { until, ..Scope::default() })?;
        let study = teacher.study(&known.catalog, &history, &known.trials)?;
        let judge = experiment::freeze(folders, &study)?;
        known.trials.trials[position].run.iter_mut().for_each(|run| run.judge.clone_from(&judge));
    }
    let history = known.window().history(&Scope::default())?;
    let study = teacher.study(&known.catalog, &history, &known.trials)?;
    let directory = Directory::of_study(&study)?;
    known.found = known.found_by(&study)?;
    known.publish(known.compress()?, Some(directory)).map(drop)
}

/// Deletes our texts that may hold words of requests, or that name a command which is now unknown.
/// A person's are theirs to change.
fn withdraw_texts(known: &mut Knowledge<'_>) -> Result<()> {
    // The catalog is about to lose the skills that only the forgotten sessions had.
    let mut texts = Texts::open(known.folders, &known.catalog)?;
    let ids = known.catalog.tools.iter().map(|tool| tool.id.clone()).collect_vec();
    known.go_over_history(&Scope::default())?;
    let Knowledge { catalog, trials, now, .. } = known;
    let drawn = trials.trials.iter_mut().filter(|trial| {
        trial.drawn != Drawn::FromDefinition
            || trial.mentions.iter().any(|command| catalog.get(command).is_none())
    });
    for trial in drawn.filter(|trial| !trial.is_edited && !trial.text.is_empty()) {
        if trial.is_served() {
            trial.end(Ending::Outdated, Reason::RequestsForgotten, *now);
            warn!("{}: {}, so the text was withdrawn", trial.tool, trial.reason);
        }
        let ours = Saved { text: std::mem::take(&mut trial.text), is_edited: false };
        (trial.shaped_by, trial.mentions) = Default::default();
        if let Ok(index) = ids.binary_search(&trial.tool)
            && texts.read(index)? == Some(ours)
        {
            texts.remove(index)?;
        }
    }
    trials.trials.retain(|trial| trial.state != State::Draft || !trial.text.is_empty());
    texts.commit()
}
