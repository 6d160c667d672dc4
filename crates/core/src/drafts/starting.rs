//! Which drafts go on trial, and what is frozen as they do.

use std::collections::BTreeSet;

use itertools::Itertools;
use strum::VariantArray;
use toolhone_base::settings::Experiments;
use toolhone_base::warnings::OrWarn;
use toolhone_base::{Result, ToolId, warn};

use super::drafter::Drafter;
use crate::cards::Compressed;
use crate::replay::{Chooser, Until};
use crate::teacher::{Finding, Study, Verdict};
use crate::text::{self, count};
use crate::trials::{
    Approval, Drawn, Ending, Observer, Phase, Purpose, Reason, Rule, Run, State, TRIAL_SHARE,
    Trial, Trials, baseline,
};

/// What a miss is worth mending beside one that also fails its request, which adds one.
const WORTH_OF_A_MISS: f64 = 0.25;
const MORE_LIKELY_THAN_NOT: f64 = 0.5;

/// A tool competes with another if it stands in for a tenth of its misses, or fits a quarter of its
/// requests; and at least this often, since once is chance.
const FEWEST_SHARED: usize = 2;

pub struct Starter<'a, 'study> {
    pub drafter: &'a Drafter<'study>,
    pub compressed: &'a [Compressed],
    /// The tools that get hints.
    pub hinted: &'a [ToolId],
    /// Saves today's judge, once for the trials that start together, and gives its file's name.
    pub freeze_judge: &'a dyn Fn() -> Result<String>,
}

impl Starter<'_, '_> {
    /// Starts the drafts that may start, best expected gain first, and says why each other waits.
    pub fn start_drafts(&self, trials: &mut Trials) -> Result<()> {
        let Study { catalog, teaching, models, .. } = self.drafter.study;
        let model = models.chat();
        let gain = |&position: &usize| {
            let Some(finding) = teaching.finding(&trials.trials[position].tool) else { return 0.0 };
            let [with, without] = [finding.success_when_used, finding.success_when_missed]
                .map(|rate| rate.share().unwrap_or(1.0));
            finding.missed as f64 * (WORTH_OF_A_MISS + (with - without).max(0.0))
        };
        let drafts = trials.trials.iter().positions(|trial| trial.state == State::Draft);
        for position in drafts.sorted_by(|a, b| gain(b).total_cmp(&gain(a))) {
            let Some(index) = catalog.position(&trials.trials[position].tool) else { continue };
            let is_replayed =
                model.as_ref().is_none_or(|model| self.replay(&**model, index, position, trials));
            let trial = &mut trials.trials[position];
            if let Some(worse) = trial.replayed_worse() {
                let reason = format!("{}, so its trial never started", worse.in_words());
                trial.end(Ending::Failed, Reason::Told(reason), self.drafter.now);
                continue;
            }
            match self
                .obstacle(&trials.trials[position], index, trials)
                .or((!is_replayed).then_some(Reason::AwaitsReplay))
            {
                Some(reason) => {
                    trials.trials[position].enter(State::Draft, reason, self.drafter.now)
                }
                None => self.start(&mut trials.trials[position], index, "started")?,
            }
        }
        Ok(())
    }

    /// Replays a draft once. False if that is still to be finished.
    fn replay(
        &self,
        model: &dyn Chooser,
        index: usize,
        position: usize,
        trials: &mut Trials,
    ) -> bool {
        let trial = &trials.trials[position];
        if trial.replayed.is_some() {
            return true;
        }
        let plan = self.drafter.stage.plan_for(index, &trial.text, trials);
        let Some(replay) = plan.run(&trial.text, model, Until::Decided).or_warn() else {
            return false;
        };
        if replay.unanswered > replay.replayed.tally.pairs {
            warn!(
                "{}: the language model gave no usable answer to most of the replay. Check `[judge.llm]`",
                trial.tool
            );
        }
        if replay.is_finished && replay.replayed.tally.pairs > 0 {
            trials.trials[position].replayed = Some(replay.replayed);
        }
        replay.is_finished
    }

    fn obstacle(&self, trial: &Trial, index: usize, trials: &Trials) -> Option<Reason> {
        let Drafter { study: Study { catalog, teaching, .. }, settings, now, .. } = self.drafter;
        let (settings, tool) = (&settings.experiments, &catalog.tools[index]);
        let (finding, next) = (teaching.finding(&tool.id), trials.next(&tool.id, settings, *now));
        let is_underused = finding.is_some_and(|finding| finding.verdict == Verdict::Underused);
        // A tool is in one trial at a time, and for a skip the hint comes at the better moment.
        if self.hinted.contains(&tool.id)
            && finding.is_some_and(Finding::rests_on_asks)
            && !trial.is_edited
        {
            return Some(Reason::Hinted);
        }
        let applies = |approval: &&Approval| match approval {
            Approval::FromRequests => trial.drawn != Drawn::FromDefinition && !trial.is_edited,
            Approval::Internal => tool.is_internal(),
            Approval::ExplicitOnly => tool.is_explicit_only(),
            Approval::Deprecated => tool.is_deprecated(),
            Approval::Gated => tool.is_gated(),
            Approval::NeedsRepair => finding.is_some_and(|finding| finding.needs_repair),
            Approval::Dismissed => teaching.dismissed.contains_key(&tool.id),
            Approval::Required => settings.require_approval,
            Approval::NotUnderused => !(is_underused || trial.is_edited || next.was_outdated),
        };
        let approval = Approval::VARIANTS.iter().find(applies).copied().map(Reason::NeedsApproval);
        let rival = || Some(trials.rival_of(&tool.id, &self.rivals(index))?.tool.clone());
        let reason =
            approval.or(next.pause).or_else(|| trials.lack_of_room(trial.tokens, settings));
        reason.or_else(|| rival().map(Reason::Rival))
    }

    /// Tools that are called in its place, or that its requests fit nearly as well.
    pub fn rivals(&self, index: usize) -> BTreeSet<ToolId> {
        let Study { catalog, teaching, .. } = self.drafter.study;
        let its: BTreeSet<usize> =
            teaching.opportunities[index].iter().map(|it| it.episode).collect();
        let sharing = teaching.opportunities.iter().positions(|theirs| {
            theirs.iter().filter(|it| its.contains(&it.episode)).count()
                >= FEWEST_SHARED.max(its.len() / 4)
        });
        let alike =
            sharing.filter(|&other| other != index).chain(self.drafter.screen().neighbours(index));
        let mut rivals = BTreeSet::from_iter(alike.map(|other| catalog.tools[other].id.clone()));
        if let Some(Finding { alternatives, missed, .. }) =
            teaching.finding(&catalog.tools[index].id)
        {
            let usual = alternatives
                .iter()
                .filter(|it| it.count >= (FEWEST_SHARED as u64).max(missed / 10));
            rivals.extend(usual.map(|alternative| alternative.tool.clone()));
        }
        rivals
    }

    /// Freezes the texts, the judge and the rule, and opens the trial.
    pub fn start(&self, trial: &mut Trial, index: usize, how: &str) -> Result<()> {
        let Drafter { study: Study { history, episodes, rankings, .. }, now, .. } = self.drafter;
        let Experiments { nights, require_improvement, .. } = self.drafter.settings.experiments;
        let observer = Observer { history, tool: index as u32, judged_as: index, rankings };
        let (rule, relevant, others) = baseline(&observer, episodes, trial.attempt, nights.get());
        let run = trial.run.insert(Run {
            rule: Rule { require_improvement, ..rule },
            control: self.compressed[index].card.clone(),
            judge: (self.freeze_judge)()?,
            rivals: self.rivals(index),
            traffic: (relevant, others),
            test: Phase::new(trial.id.clone(), TRIAL_SHARE, *now),
            holdback: None,
        });
        let forecast = run.forecast();
        let traffic = format!("{relevant:.1} relevant sessions a night");
        let usual = count(nights.get().min(forecast.median_nights + 1), "night");
        let outlook = match trial.purpose {
            Purpose::SetUpCheck => format!("both arms get the card, at {traffic}"),
            _ if forecast.kept >= MORE_LIKELY_THAN_NOT => {
                format!("at {traffic}, a strong text would be kept in about {usual}")
            }
            _ => format!(
                "at {traffic} it is unlikely to finish in time: even a strong text would be kept within {nights} nights in only {} of trials",
                text::percent(forecast.kept)
            ),
        };
        trial.enter(State::Running, Reason::Told(format!("{how}; {outlook}")), *now);
        Ok(())
    }
}
