//! Reviews the live trials and starts new ones.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::compressing::Compressed;
use super::drafting::Drafter;
use super::studying;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::experiment::{self, Ending, Observer, Purpose, Run, State, Trial, Trials};
use crate::judge::{Judge, Lesson, Vectors};
use crate::model::key;
use crate::teacher::history::{History, TextId};
use crate::teacher::{Verdict, judging};
use crate::text::{self, count};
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
struct FrozenJudge {
    tools: Vec<String>,
    judge: Judge,
}

impl FrozenJudge {
    /// The file is named by its format and its hash, so a damaged one is known before it is used.
    fn name(bytes: &[u8]) -> String {
        format!("v1-{:016x}", key(&[bytes]))
    }

    fn read(workspace: &Workspace, name: &str) -> Option<Self> {
        let bytes = fs::read(workspace.state(JUDGES).join(name))
            .ok()
            .filter(|bytes| Self::name(bytes) == name)?;
        postcard::from_bytes(&bytes).ok()
    }
}

/// Counts each live trial's sessions, and decides.
pub fn review(
    workspace: &Workspace,
    catalog: &Catalog,
    history: &History,
    trials: &mut Trials,
) -> Result<()> {
    for trial in &mut trials.trials {
        let (Some(phase), Some(run), Some(tool)) =
            (trial.live_phase(), &trial.run, catalog.position(&trial.tool))
        else {
            continue;
        };
        let frozen = FrozenJudge::read(workspace, &run.judge);
        let Some((judged_as, frozen)) = frozen.and_then(|frozen| {
            Some((frozen.tools.iter().position(|id| *id == trial.tool)?, frozen))
        }) else {
            trial.end(
                Ending::Invalid,
                "invalid data: its frozen judge is missing or damaged",
                workspace.now,
            );
            continue;
        };
        let sessions = history
            .exposures
            .get(&phase.id)
            .into_iter()
            .flatten()
            .map(|&(session, ..)| &history.sessions[session as usize]);
        let mut texts: Vec<TextId> = sessions
            .flat_map(|session| &history.requests[session.requests.clone()])
            .map(|request| request.text)
            .filter(|&text| text != 0)
            .collect();
        texts.sort_unstable();
        texts.dedup();
        let vectors = match frozen.judge.uses_embeddings() {
            true => {
                studying::vectors(workspace, texts.iter().map(|&text| history.texts.get(text)))?
            }
            false => Vectors::default(),
        };
        let rankings: HashMap<_, _> =
            judging::rank(history, &texts, &frozen.judge, &vectors).into_iter().collect();
        let observed = Observer { history, tool: tool as u32, judged_as, rankings: &rankings }
            .exposed(&phase.id);
        trial.review(&observed, workspace.now);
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

pub struct Starter<'a> {
    drafter: &'a Drafter<'a>,
    compressed: &'a [Compressed],
    /// Trials that start together share one frozen judge.
    judge: OnceCell<String>,
}

impl<'a> Starter<'a> {
    pub fn new(drafter: &'a Drafter<'a>, compressed: &'a [Compressed]) -> Self {
        Starter { drafter, compressed, judge: OnceCell::new() }
    }

    /// Starts the drafts that may start, best expected gain first, and says why each other waits.
    pub fn start_drafts(&self, trials: &mut Trials) -> Result<()> {
        let Drafter { workspace, catalog, study, .. } = self.drafter;
        let gain = |trial: &Trial| {
            let Some(finding) = study.teaching.finding(&trial.tool) else { return 0.0 };
            let gap = finding.success_when_used.share().unwrap_or(1.0)
                - finding.success_when_missed.share().unwrap_or(1.0);
            finding.missed as f64 * (0.25 + gap.max(0.0))
        };
        let drafts =
            trials.trials.iter().enumerate().filter(|(_, trial)| trial.state == State::Draft);
        let mut queue: Vec<(f64, usize)> =
            drafts.map(|(position, trial)| (gain(trial), position)).collect();
        queue.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, position) in queue {
            let Some(index) = catalog.position(&trials.trials[position].tool) else { continue };
            match self.obstacle(&trials.trials[position], index, trials) {
                Some(obstacle) => {
                    trials.trials[position].enter(State::Draft, obstacle, workspace.now)
                }
                None => self.start(&mut trials.trials[position], index, "started")?,
            }
        }
        Ok(())
    }

    fn obstacle(&self, trial: &Trial, index: usize, trials: &Trials) -> Option<String> {
        let Drafter { workspace, catalog, study, .. } = self.drafter;
        let (settings, tool, finding) = (
            &workspace.settings.experiments,
            &catalog.tools[index],
            study.teaching.finding(&trial.tool),
        );
        let next = trials.next(&tool.id, settings, workspace.now);
        let is_underused = finding.is_some_and(|finding| finding.verdict == Verdict::Underused);
        let needs_person = [
            (tool.is_internal(), "the tool is internal"),
            (tool.is_deprecated(), "the tool is deprecated"),
            (tool.is_gated(), "the tool is gated: it can write, delete or execute"),
            (
                finding.is_some_and(|finding| finding.needs_repair),
                "the tool needs a repair, not persuasion",
            ),
            (study.teaching.dismissed.contains_key(&tool.id), "its finding was dismissed"),
            (settings.require_approval, "`experiments.require_approval` is set"),
            (
                !(is_underused || trial.is_own || next.was_outdated),
                "the tool is not shown to be underused",
            ),
        ];
        let waits = needs_person
            .iter()
            .find(|(applies, _)| *applies)
            .map(|(_, why)| format!("waits for `toolhone experiment start`, because {why}"));
        let competes = || {
            Some(format!(
                "waits for the trial of {}, which competes for the same requests",
                trials.rival_of(&tool.id, &self.rivals(index))?.tool
            ))
        };
        waits
            .or(next.pause)
            .or_else(|| trials.lack_of_room(trial.tokens, settings))
            .or_else(competes)
    }

    /// Tools that are called in its place, or that its requests fit nearly as well.
    pub fn rivals(&self, index: usize) -> BTreeSet<String> {
        let Drafter { catalog, study, .. } = self.drafter;
        let alike =
            self.drafter.neighbours(index).into_iter().map(|other| catalog.tools[other].id.clone());
        let displacing =
            study.teaching.finding(&catalog.tools[index].id).into_iter().flat_map(|finding| {
                finding
                    .alternatives
                    .iter()
                    .filter(|alternative| alternative.count >= 2.max(finding.missed / 10))
                    .map(|alternative| alternative.tool.clone())
            });
        let own: BTreeSet<usize> = study.teaching.opportunities[index]
            .iter()
            .map(|opportunity| opportunity.episode)
            .collect();
        let sharing =
            study.teaching.opportunities.iter().zip(&catalog.tools).filter(|(theirs, tool)| {
                tool.id != catalog.tools[index].id
                    && theirs.iter().filter(|theirs| own.contains(&theirs.episode)).count()
                        >= 2.max(own.len() / 4)
            });
        alike.chain(displacing).chain(sharing.map(|(_, tool)| tool.id.clone())).collect()
    }

    /// Freezes the texts, the judge and the rule, and opens the trial.
    pub fn start(&self, trial: &mut Trial, index: usize, how: &str) -> Result<()> {
        let Drafter { workspace, study, .. } = self.drafter;
        let settings = &workspace.settings.experiments;
        let observer = Observer {
            history: study.history,
            tool: index as u32,
            judged_as: index,
            rankings: &study.rankings,
        };
        let (mut rule, relevant, others) =
            experiment::baseline(&observer, &study.episodes, trial.attempt, settings.nights.get());
        rule.require_improvement = settings.require_improvement;
        let mut run = Run::begin(
            &trial.id,
            rule,
            self.compressed[index].card.clone(),
            self.frozen_judge()?,
            workspace.now,
        );
        (run.rivals, run.traffic) = (self.rivals(index), (relevant, others));
        let forecast = run.forecast();
        let traffic = format!("{relevant:.1} relevant sessions a night");
        let outlook = match trial.purpose {
            Purpose::SetUpCheck => format!("both arms get the card, at {traffic}"),
            _ if forecast.kept >= 0.5 => format!(
                "at {traffic}, a strong text would be kept in about {}",
                count(run.rule.nights.min(forecast.median_nights + 1), "night")
            ),
            _ => format!(
                "at {traffic} it is unlikely to finish in time: even a strong text would be kept within {} nights in only {} of trials",
                run.rule.nights,
                text::percent(forecast.kept)
            ),
        };
        trial.run = Some(run);
        trial.enter(State::Running, format!("{how}; {outlook}"), workspace.now);
        Ok(())
    }

    fn frozen_judge(&self) -> Result<String> {
        if let Some(name) = self.judge.get() {
            return Ok(name.clone());
        }
        let Drafter { workspace, catalog, study, .. } = self.drafter;
        // It learns the misses too: a tool that is seldom called has few successes to be known by.
        let lessons: Vec<Lesson<'_>> = self
            .drafter
            .cases()
            .iter()
            .map(|case| Lesson {
                tool: case.tool,
                request: case.request,
                session: case.session,
                weight: 1.0,
            })
            .collect();
        let texts = lessons
            .iter()
            .map(|lesson| lesson.request)
            .chain(study.profiles.iter().map(|profile| &*profile.summary));
        let judge = Judge::new(
            &study.profiles,
            &lessons,
            &studying::vectors_if_configured(workspace, texts)?,
        );
        let bytes = postcard::to_stdvec(&FrozenJudge {
            tools: catalog.tools.iter().map(|tool| tool.id.clone()).collect(),
            judge,
        })
        .map_err(Error::internal)?;
        let name = FrozenJudge::name(&bytes);
        files::replace(&workspace.state(JUDGES).join(&name), &bytes)?;
        Ok(self.judge.get_or_init(|| name).clone())
    }
}
