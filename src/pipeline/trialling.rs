//! Reviews the live trials, each with the judge that it began with.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::studying::{self, Study};
use super::window;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::experiment::{Ending, Observed, Observer, Trial, Trials};
use crate::judge::{Judge, Lesson, Usage, Vectors};
use crate::model::key;
use crate::model::time::DAY_MS;
use crate::store::Store;
use crate::teacher::history::{History, Requested, TextId};
use crate::teacher::judging;
use crate::workspace::Workspace;
use crate::workspace::files::{self, Stored};

pub const FILE: &str = "experiments/trials.json";
const JUDGES: &str = "experiments/judges";
const COUNTED: &str = "experiments/counted";

impl Stored for Trials {
    const VERSION: u32 = 2;
    const IF_DAMAGED: &str =
        "Restore the file from a backup; or delete it, which ends every trial and kept text";
}

/// A judge as it was when a trial began, with the ids of the tools that it knew.
#[derive(Serialize, Deserialize)]
pub struct FrozenJudge {
    pub tools: Vec<String>,
    pub judge: Judge,
}

impl FrozenJudge {
    /// It learns the misses too: a tool that is seldom called has few successes to be known by.
    pub fn of(
        workspace: &Workspace,
        catalog: &Catalog,
        study: &Study<'_>,
        cases: &[Usage<'_>],
    ) -> Result<Self> {
        let lessons: Vec<Lesson<'_>> = (cases.iter())
            .map(|&Usage { tool, request, session }| Lesson { tool, request, session, weight: 1.0 })
            .collect();
        let summaries = study.profiles.iter().map(|profile| &*profile.summary);
        let texts = lessons.iter().map(|lesson| lesson.request).chain(summaries);
        let vectors = studying::vectors_if_configured(workspace, texts)?;
        let tools = catalog.tools.iter().map(|tool| tool.id.clone()).collect();
        Ok(FrozenJudge { tools, judge: Judge::new(&study.profiles, &lessons, &vectors) })
    }

    /// The file is named by its format and its hash, so a damaged one is known before it is used.
    fn name(bytes: &[u8]) -> String {
        format!("v1-{:016x}", key(&[bytes]))
    }

    /// Gives the file's name.
    pub fn write(&self, workspace: &Workspace) -> Result<String> {
        let bytes = postcard::to_stdvec(self).map_err(Error::internal)?;
        let name = Self::name(&bytes);
        files::replace_durably(&workspace.state(JUDGES).join(&name), &bytes).map(|()| name)
    }

    fn read(workspace: &Workspace, name: &str) -> Option<Self> {
        let bytes = fs::read(workspace.state(JUDGES).join(name))
            .ok()
            .filter(|bytes| Self::name(bytes) == name)?;
        postcard::from_bytes(&bytes).ok()
    }
}

/// A live trial, and what has been seen of its sessions.
struct Watch<'a> {
    trial: &'a mut Trial,
    salt: String,
    tool: usize,
    judged_as: usize,
    observed: Vec<Observed>,
}

/// Counts each live trial's sessions, and decides.
pub fn review(
    workspace: &Workspace,
    store: &Store,
    catalog: &Catalog,
    asks: &[Requested],
    trials: &mut Trials,
) -> Result<()> {
    let starts = trials.trials.iter().filter_map(|trial| Some(trial.live_phase()?.started));
    let Some(started) = starts.min() else { return Ok(()) };
    let mut by_judge: BTreeMap<String, (Option<FrozenJudge>, Vec<Watch<'_>>)> = BTreeMap::new();
    for trial in &mut trials.trials {
        let (Some(phase), Some(run), Some(tool)) =
            (trial.live_phase(), &trial.run, catalog.position(&trial.tool))
        else {
            continue;
        };
        let (frozen, watches) = by_judge
            .entry(run.judge.clone())
            .or_insert_with_key(|name| (FrozenJudge::read(workspace, name), Vec::new()));
        let salt = phase.id.clone();
        match frozen.iter().flat_map(|frozen| &frozen.tools).position(|id| *id == trial.tool) {
            Some(judged_as) => {
                watches.push(Watch { trial, salt, tool, judged_as, observed: Vec::new() })
            }
            None => {
                let reason = "invalid data: its frozen judge is missing or damaged";
                trial.end(Ending::Invalid, reason, workspace.now);
            }
        }
    }
    for history in window::of_trials(workspace, store, catalog, asks, started.date_naive()) {
        let history = history?;
        for (frozen, watches) in by_judge.values_mut() {
            frozen
                .iter()
                .try_for_each(|frozen| observe(workspace, &history, &frozen.judge, watches))?;
        }
    }
    for Watch { trial, salt, observed, .. } in
        by_judge.into_values().flat_map(|(_, watches)| watches)
    {
        trial.review(&with_counted(workspace, &salt, observed)?, workspace.now);
    }
    Ok(())
}

/// Events may expire or be damaged under a trial. So what it has counted is kept, as a few bits
/// for each session, and stands in for any day of which the store now has less.
fn with_counted(
    workspace: &Workspace,
    phase: &str,
    observed: Vec<Observed>,
) -> Result<Vec<Observed>> {
    let path = workspace.state(COUNTED).join(phase);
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

fn observe(
    workspace: &Workspace,
    history: &History,
    judge: &Judge,
    watches: &mut [Watch<'_>],
) -> Result<()> {
    let exposures = watches.iter().filter_map(|watch| history.exposures.get(&watch.salt)).flatten();
    let sessions = exposures.map(|&(session, ..)| &history.sessions[session as usize]);
    let requests = sessions.flat_map(|session| &history.requests[session.requests.clone()]);
    let mut texts: Vec<TextId> =
        requests.map(|request| request.text).filter(|&text| text != 0).collect();
    texts.sort_unstable();
    texts.dedup();
    let vectors = match judge.uses_embeddings() {
        true => studying::vectors(workspace, texts.iter().map(|&text| history.texts.get(text)))?,
        false => Vectors::default(),
    };
    let rankings: &HashMap<_, _> =
        &judging::rank(history, &texts, judge, &vectors).into_iter().collect();
    for Watch { salt, tool, judged_as, observed, .. } in watches {
        let observer = Observer { history, tool: *tool as u32, judged_as: *judged_as, rankings };
        observed.extend(observer.exposed(salt));
    }
    Ok(())
}

/// Saves the trials, then drops the judges and counts that none needs any more.
pub fn save(workspace: &Workspace, trials: &Trials) -> Result<()> {
    trials.write(&workspace.state(FILE))?;
    let live = trials.trials.iter().filter_map(|trial| trial.run.as_ref().zip(trial.live_phase()));
    let needed: BTreeSet<_> = live
        .flat_map(|(run, phase)| [(JUDGES, &run.judge), (COUNTED, &phase.id)])
        .map(|(folder, name)| workspace.state(folder).join(name))
        .collect();
    let kept =
        [files::entries(&workspace.state(JUDGES))?, files::entries(&workspace.state(COUNTED))?];
    kept.iter()
        .flatten()
        .filter(|path| !needed.contains(*path))
        .try_for_each(|path| files::remove(path))
}
