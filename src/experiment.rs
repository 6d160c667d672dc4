//! Counts the sessions of each live trial, with the judge that it began with. The rule that decides
//! is the core's.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use itertools::Itertools;
use toolhone_base::time::DAY_MS;
use toolhone_base::{Error, Result, TrialId, key};
use toolhone_core::judge::Models;
use toolhone_core::teacher::Study;
use toolhone_core::trials::{
    Ending, FrozenJudge, Observed, Phase, Reason, Run, Trial, Trials, Watch,
};
use toolhone_workspace::{Folders, files};

use crate::teach::Window;

const JUDGES: &str = "experiments/judges";
const COUNTED: &str = "experiments/counted";

/// By phase. One whose judge is lost has no entry.
type Counts = HashMap<TrialId, Vec<Observed>>;

/// A judge's file is named by its format and its hash, so a damaged one is known before it is used.
fn judge_name(bytes: &[u8]) -> String {
    format!("v1-{:016x}", key(&[bytes]))
}

/// Saves today's judge, and gives its file's name.
pub fn freeze(folders: &Folders, study: &Study<'_>) -> Result<String> {
    let bytes = postcard::to_stdvec(&FrozenJudge::of(study)?).map_err(Error::internal)?;
    let name = judge_name(&bytes);
    files::replace_durably(&folders.state(JUDGES).join(&name), &bytes).map(|()| name)
}

/// Freezes the judge when it is first called, so trials that start together share one.
pub fn freezer(folders: &Folders, study: &Study<'_>) -> impl Fn() -> Result<String> {
    let frozen = OnceCell::new();
    move || match frozen.get() {
        Some(name) => Ok(String::clone(name)),
        None => freeze(folders, study).map(|name| frozen.get_or_init(|| name).clone()),
    }
}

fn read_judge(folders: &Folders, name: &str) -> Option<FrozenJudge> {
    let bytes = fs::read(folders.state(JUDGES).join(name)).ok();
    postcard::from_bytes(&bytes.filter(|bytes| judge_name(bytes) == name)?).ok()
}

fn live(trials: &Trials) -> impl Iterator<Item = (&Trial, &Run, &Phase)> {
    trials.trials.iter().filter_map(|it| Some((it, it.run.as_ref()?, it.live_phase()?)))
}

/// What each live phase has seen of its sessions.
pub fn count(
    folders: &Folders,
    window: &Window<'_>,
    models: &dyn Models,
    trials: &Trials,
) -> Result<Counts> {
    let Some(started) = live(trials).map(|(.., phase)| phase.started).min() else {
        return Ok(Counts::default());
    };
    let mut judges = Vec::new();
    for (name, trials) in live(trials).into_group_map_by(|(_, run, _)| &run.judge) {
        let Some(judge) = read_judge(folders, name) else { continue };
        let watch = |(trial, _, phase): (&Trial, _, &Phase)| {
            let judged_as = judge.tools.iter().position(|id| *id == trial.tool)?;
            let tool = window.catalog.position(&trial.tool)?;
            Some(Watch { phase: phase.id.clone(), tool, judged_as, observed: Vec::new() })
        };
        judges.push((trials.into_iter().filter_map(watch).collect_vec(), judge));
    }
    for history in window.of_trials(started.date_naive()) {
        let history = history?;
        for (watches, judge) in &mut judges {
            judge.observe(&history, models, watches)?;
        }
    }
    let watches = judges.into_iter().flat_map(|(watches, _)| watches);
    watches
        .map(|it| Ok((it.phase.clone(), with_counted(folders, &it.phase, it.observed)?)))
        .collect()
}

pub fn decide(trials: &mut Trials, counts: Counts, now: DateTime<Utc>) {
    for trial in &mut trials.trials {
        match trial.live_phase().map(|phase| counts.get(&phase.id)) {
            Some(Some(sessions)) => trial.review(sessions, now),
            Some(None) => trial.end(Ending::Invalid, Reason::JudgeLost, now),
            None => {}
        }
    }
}

/// Events may expire or be damaged under a trial. So what it has counted is kept, as a few bits
/// for each session, and stands in for any day of which the store now has less.
fn with_counted(
    folders: &Folders,
    phase: &TrialId,
    observed: Vec<Observed>,
) -> Result<Vec<Observed>> {
    let path = folders.state(COUNTED).join(&**phase);
    let counted = postcard::from_bytes(&fs::read(&path).unwrap_or_default()).unwrap_or_default();
    let mut days: BTreeMap<i64, [Vec<Observed>; 2]> = BTreeMap::new();
    for (side, sessions) in [counted, observed].into_iter().enumerate() {
        for session in sessions {
            days.entry(session.closes.div_euclid(DAY_MS)).or_default()[side].push(session);
        }
    }
    let size = |day: &Vec<Observed>| (day.len(), day.iter().filter(|it| it.requests > 0).count());
    let fuller = days.into_values().filter_map(|sides| sides.into_iter().max_by_key(size));
    let mut sessions: Vec<Observed> = fuller.flatten().collect();
    sessions.sort_by_key(|session| session.closes);
    if sessions.is_empty() {
        return Ok(sessions);
    }
    let bytes = postcard::to_stdvec(&sessions).map_err(Error::internal)?;
    files::replace_durably(&path, &bytes).map(|()| sessions)
}

/// Drops the judges and counts that no trial needs any more.
pub fn tidy(folders: &Folders, trials: &Trials) -> Result<()> {
    let needed: BTreeSet<&str> =
        live(trials).flat_map(|(_, run, phase)| [&*run.judge, &phase.id]).collect();
    let kept = [files::entries(&folders.state(JUDGES))?, files::entries(&folders.state(COUNTED))?];
    let is_needed = |path: &Path| needed.iter().any(|name| path.ends_with(name));
    kept.iter().flatten().filter(|path| !is_needed(path)).try_for_each(|path| files::remove(path))
}
