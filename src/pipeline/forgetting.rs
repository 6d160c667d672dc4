//! Takes forgotten events out of everything that was made from them.

use std::fs;

use serde_json::Value;

use super::exclusions::{Exclusions, Traces};
use super::texts::Texts;
use super::trialling::FrozenJudge;
use super::window::{self, Scope};
use super::{Pipeline, indexing, studying};
use crate::catalog::Learnt;
use crate::discovery::Directory;
use crate::error::{At, Result};
use crate::experiment::{Drawn, Ending, State};
use crate::loader::{journal, snapshot};
use crate::model::{Event, time};
use crate::workspace::{Workspace, files};

/// State that was derived from requests, and that is made again or not needed.
const DERIVED: [&str; 7] = [
    super::REPORT_FILE,
    Directory::FILE,
    Learnt::FILE,
    Learnt::CARDS,
    "cache",
    "damaged",
    "store/damaged",
];

impl Pipeline<'_> {
    /// Removes events for good: they are not read again, though their logs remain.
    pub fn forget(
        &mut self,
        sessions: &[String],
        projects: &[String],
        before: Option<i64>,
    ) -> Result<usize> {
        let workspace = self.workspace;
        let mut exclusions = Exclusions::of(workspace)?;
        exclusions.forget(workspace, sessions, projects, before)?;
        let removed = exclusions.enforce(&mut self.store, workspace)?;
        self.store.clear_cursors()?;
        prune_journal(workspace, &exclusions)?;
        for session in sessions {
            files::remove(&journal::session_file(workspace, session.trim()))?;
        }
        if removed > 0 {
            self.unlearn()?;
        }
        Ok(removed)
    }

    /// Makes the drafts, the judges and the snapshot afresh from the events that are left.
    pub(super) fn unlearn(&mut self) -> Result<()> {
        let workspace = self.workspace;
        for path in DERIVED.map(|name| workspace.state(name)) {
            match path.is_dir() {
                true => fs::remove_dir_all(&path).at("remove", &path)?,
                false => files::remove(&path)?,
            }
        }
        self.withdraw_texts()?;
        if !workspace.state(snapshot::FILE).exists() {
            return Ok(());
        }
        let requested = self.learn(&Scope::default())?.1;
        let Pipeline { catalog, store, trials, .. } = self;
        for position in 0..trials.trials.len() {
            let trial = &trials.trials[position];
            let Some(run) = trial.run.as_ref().filter(|_| trial.live_phase().is_some()) else {
                continue;
            };
            // As before, the judge learns nothing from the sessions that it is to judge.
            let scope =
                Scope { until: Some(run.test.started.timestamp_millis()), ..Scope::default() };
            let history = window::history(workspace, store, catalog, &requested, &scope)?;
            let study = studying::study(workspace, catalog, &history, trials)?;
            let judge =
                FrozenJudge::of(workspace, catalog, &study, &study.cases())?.write(workspace)?;
            trials.trials[position].run.iter_mut().for_each(|run| run.judge.clone_from(&judge));
        }
        let history = window::history(workspace, store, catalog, &requested, &Scope::default())?;
        let study = studying::study(workspace, catalog, &history, trials)?;
        let directory = indexing::directory(workspace, catalog, &study)?;
        self.commit_with(self.compression()?, Some(directory)).map(drop)
    }

    /// Deletes our texts that may hold words of requests. A person's own are theirs to change.
    fn withdraw_texts(&mut self) -> Result<()> {
        let Pipeline { workspace, catalog, trials, .. } = self;
        let mut texts = Texts::open(workspace, catalog)?;
        let drawn = trials.trials.iter_mut().filter(|trial| trial.drawn != Drawn::FromDefinition);
        for trial in drawn.filter(|trial| !trial.is_own && !trial.text.is_empty()) {
            if trial.is_served() {
                let reason = "its text was drawn from requests, of which some were forgotten";
                workspace.warn(format!("{}: {reason}, so the text was withdrawn", trial.tool));
                trial.end(Ending::Outdated, reason, workspace.now);
            }
            let text = std::mem::take(&mut trial.text);
            if let Some(index) = catalog.position(&trial.tool)
                && texts.read(index)? == Some((text, false))
            {
                texts.remove(index)?;
            }
        }
        trials.trials.retain(|trial| trial.state != State::Draft || !trial.text.is_empty());
        texts.commit()
    }
}

/// Takes covered sessions' lines out of the journal files that are not yet deleted.
pub(super) fn prune_journal(workspace: &Workspace, exclusions: &Exclusions) -> Result<()> {
    let is_covered = |line: &[u8]| {
        let entry: Value = serde_json::from_slice(line).unwrap_or_default();
        let time = entry["time"].as_str().and_then(time::parse).unwrap_or(i64::MAX);
        let session = entry["session"].as_str().unwrap_or_default();
        exclusions.cover(&Event { time, session, ..Event::default() }, &mut Traces::default())
    };
    for path in files::entries(&workspace.state(journal::FOLDER))? {
        let Ok(bytes) = fs::read(&path) else { continue };
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let kept: Vec<u8> = lines.filter(|line| !is_covered(line)).flatten().copied().collect();
        if kept.len() < bytes.len() {
            files::replace(&path, &kept)?;
        }
    }
    Ok(())
}
