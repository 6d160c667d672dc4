//! Counts the sessions of each live trial, with the judge that it began with. Each session is
//! settled into a row as its events come, so a night costs what is new. The rule that decides is
//! the core's.

mod gathered;
mod news;
mod settled;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use serde_json::json;
use settled::Settled;
use toolhone_base::{Error, Result, TrialId, key, text};
use toolhone_core::judge::Models;
use toolhone_core::teacher::Study;
use toolhone_core::teacher::history::History;
use toolhone_core::trials::{Ending, FrozenJudge, Phase, Reason, Run, Tally, Trial, Trials, Watch};
use toolhone_workspace::{Folders, files};

use crate::knowledge::Knowledge;
use crate::teach::Window;

const JUDGES: &str = "experiments/judges";

/// By phase. One whose judge is lost has no entry.
type Counts = HashMap<TrialId, Vec<Tally>>;

struct Counter<'a> {
    window: Window<'a>,
    models: &'a dyn Models,
    /// By their files' names. Trials that start together share one.
    judges: BTreeMap<&'a str, FrozenJudge>,
    phases: Vec<Counting<'a>>,
}

struct Counting<'a> {
    phase: &'a Phase,
    judge: &'a str,
    watch: Watch,
    settled: Settled<'a>,
}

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

/// What the closed sessions of each live phase add up to.
pub fn count(known: &Knowledge<'_>, models: &dyn Models) -> Result<Counts> {
    let Knowledge { folders, settings, catalog, store, trials, now, .. } = known;
    let names: BTreeSet<&str> = live(trials).map(|(_, run, _)| &*run.judge).collect();
    let judges = names.into_iter().filter_map(|name| Some((name, read_judge(folders, name)?)));
    let (window, judges, phases) = (known.window(), judges.collect(), Vec::new());
    let mut counter = Counter { window, models, judges, phases };
    for (trial, Run { judge, .. }, phase) in live(trials) {
        let tools = counter.judges.get(&**judge).map(|judge| &judge.tools);
        let judged_as = tools.and_then(|tools| tools.iter().position(|id| *id == trial.tool));
        if let Some((judged_as, tool)) = judged_as.zip(catalog.position(&trial.tool)) {
            let basis = text::digest(&json!([judge, settings.aliases]).to_string());
            let watch = Watch { phase: phase.id.clone(), tool, judged_as };
            let settled = Settled::open(folders, phase, basis)?;
            counter.phases.push(Counting { phase, judge, watch, settled });
        }
    }
    let mut counts = Counts::default();
    // A second round is needed only if the first finds that a file of rows is lost.
    while counts.len() < counter.phases.len() {
        counter.settle_news()?;
        let mut seen = store.seen();
        if let Some(path) = &settings.experiments.gathered {
            seen.0.extend(counter.settle_gathered(&folders.resolve(path))?.0);
        }
        for Counting { phase, settled, .. } in &mut counter.phases {
            let closed = settled.closed(now.timestamp_millis())?;
            counts.extend(settled.save(seen.clone())?.then(|| (phase.id.clone(), closed)));
        }
    }
    Ok(counts)
}

impl Counter<'_> {
    /// Settles the exposed sessions of a history.
    fn observe(&mut self, history: &History) -> Result<()> {
        for (name, judge) in &self.judges {
            let its = Vec::from_iter(self.phases.iter_mut().filter(|it| it.judge == *name));
            let watches = Vec::from_iter(its.iter().map(|it| &it.watch));
            let rows = judge.observe(history, self.models, &watches)?;
            its.into_iter().zip(rows).try_for_each(|(it, rows)| it.settled.take(rows))?;
        }
        Ok(())
    }
}

pub fn decide(trials: &mut Trials, counts: Counts, now: DateTime<Utc>) {
    for trial in &mut trials.trials {
        match trial.live_phase().map(|phase| counts.get(&phase.id)) {
            Some(Some(tallies)) => trial.review(tallies, now),
            Some(None) => trial.end(Ending::Invalid, Reason::JudgeLost, now),
            None => {}
        }
    }
}

/// Drops the judges that no trial needs any more, and the rows of trials that have ended.
pub fn tidy(folders: &Folders, trials: &Trials) -> Result<()> {
    let needed: BTreeSet<&str> =
        live(trials).flat_map(|(_, run, phase)| [&*run.judge, &run.test.id, &phase.id]).collect();
    let is_spent = |path: &&Path| !needed.iter().any(|name| path.ends_with(name));
    let entries = |folder| files::entries(&folders.state(folder));
    entries(JUDGES)?.iter().map(AsRef::as_ref).filter(is_spent).try_for_each(files::remove)?;
    let [rows, sums] = settled::FOLDERS.map(entries);
    for folder in rows?.iter().chain(&sums?).map(AsRef::as_ref).filter(is_spent) {
        files::entries(folder)?.iter().try_for_each(|file| files::remove(file))?;
        files::remove_if_empty(folder);
    }
    Ok(())
}
