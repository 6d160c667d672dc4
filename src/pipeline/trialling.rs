//! Reviews the live trials, each with the judge that it began with.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{studying, window};
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::experiment::{Ending, Observed, Observer, Trial, Trials};
use crate::judge::{Judge, Vectors};
use crate::model::key;
use crate::store::Store;
use crate::teacher::history::{History, Requested, TextId};
use crate::teacher::judging;
use crate::workspace::Workspace;
use crate::workspace::files::{self, Stored};

pub const FILE: &str = "experiments/trials.json";
const JUDGES: &str = "experiments/judges";

impl Stored for Trials {
    const VERSION: u32 = 1;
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
    for Watch { trial, mut observed, .. } in by_judge.into_values().flat_map(|(_, watches)| watches)
    {
        observed.sort_by_key(|session| session.closes);
        trial.review(&observed, workspace.now);
    }
    Ok(())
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

/// Saves the trials, then drops the judges that none needs any more.
pub fn save(workspace: &Workspace, trials: &Trials) -> Result<()> {
    trials.write(&workspace.state(FILE))?;
    let live = trials.trials.iter().filter(|trial| trial.live_phase().is_some());
    let needed: BTreeSet<_> = live
        .filter_map(|trial| Some(workspace.state(JUDGES).join(&trial.run.as_ref()?.judge)))
        .collect();
    files::entries(&workspace.state(JUDGES))?
        .iter()
        .filter(|path| !needed.contains(*path))
        .try_for_each(|path| files::remove(path))
}
