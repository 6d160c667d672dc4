//! Which drafts go on trial, and what is frozen as they do.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::compressing::Compressed;
use super::drafting::Drafter;
use super::trialling::FrozenJudge;
use crate::error::Result;
use crate::experiment::{self, Drawn, Observer, Purpose, Run, State, Trial, Trials};
use crate::teacher::Verdict;
use crate::text::{self, count};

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
            (
                trial.drawn != Drawn::FromDefinition && !trial.is_own,
                "its words were drawn from requests, so a person must read it first",
            ),
            (tool.is_internal(), "the tool is internal"),
            (tool.is_explicit_only(), "the model may not call it"),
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
        let name =
            FrozenJudge::of(workspace, catalog, study, self.drafter.cases())?.write(workspace)?;
        Ok(self.judge.get_or_init(|| name).clone())
    }
}
