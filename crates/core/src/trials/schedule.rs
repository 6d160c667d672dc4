//! Every trial so far, and which may start next.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta, Utc};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use toolhone_base::settings::Experiments;
use toolhone_base::{Result, Tokenizer, ToolId, TrialId};

use super::phase::MOST_NIGHTS;
use super::reason::Reason;
use super::rule::ATTEMPTS;
use super::summary::Summary;
use super::trial::{Drawn, Ending, Purpose, State, Trial};
use crate::catalog::Catalog;
use crate::text;
use crate::tokens::CountTokens;
use crate::tool::Tool;

/// Oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Trials {
    pub trials: Vec<Trial>,
}

/// What a tool's past trials allow.
#[derive(Default)]
pub struct Next {
    pub attempt: u32,
    /// Why a night may not start it yet.
    pub pause: Option<Reason>,
    /// Texts that failed or were stopped, which a night does not try again.
    pub spent: Vec<String>,
    /// A person stopped its last trial, so only a person's text or command starts another.
    pub was_stopped: bool,
    /// Its last trial ended because something changed, so a fresh one is due.
    pub was_outdated: bool,
}

impl Trials {
    /// The tool's draft, running trial or kept text. There is at most one.
    pub fn current(&self, tool: &ToolId) -> Option<&Trial> {
        self.trials.iter().rfind(|trial| trial.tool == *tool && trial.state != State::Reverted)
    }

    pub fn current_mut(&mut self, tool: &ToolId) -> Option<&mut Trial> {
        self.trials.iter_mut().rfind(|trial| trial.tool == *tool && trial.state != State::Reverted)
    }

    /// Where the words of a tool's text came from; or, with no text, those of its draft.
    pub fn drawn(&self, tool: &ToolId, text: Option<&str>) -> Drawn {
        let is_it =
            |trial: &&Trial| trial.tool == *tool && text.is_none_or(|text| text == trial.text);
        self.trials.iter().rfind(is_it).map_or(Drawn::Unknown, |trial| trial.drawn)
    }

    /// The latest trial of this very text, for the tool as it now is.
    pub fn with_text(&self, tool: &Tool, text: &str) -> Option<&Trial> {
        self.trials
            .iter()
            .rfind(|it| it.tool == tool.id && it.text == text && it.original == tool.fingerprint())
    }

    /// When each kept or pinned text took effect.
    pub fn kept_since(&self) -> BTreeMap<ToolId, i64> {
        let kept = self.trials.iter().filter(|trial| trial.state == State::Kept);
        let since = |trial: &Trial| {
            Some(
                trial
                    .audit
                    .iter()
                    .find(|entry| entry.state == State::Kept)?
                    .time
                    .timestamp_millis(),
            )
        };
        kept.filter_map(|trial| Some((trial.tool.clone(), since(trial)?))).collect()
    }

    pub fn next(&self, tool: &ToolId, settings: &Experiments, now: DateTime<Utc>) -> Next {
        let mut next = Next { attempt: 1, ..Next::default() };
        let tried = self.trials.iter().filter(|trial| trial.purpose != Purpose::SetUpCheck);
        for trial in tried.filter(|trial| trial.tool == *tool) {
            let Some((ending, ended)) = trial.ending else { continue };
            let until = |nights: u32| {
                let until = ended + TimeDelta::days(nights.min(MOST_NIGHTS).into());
                (now < until).then(|| until.date_naive())
            };
            let is_last = ending == Ending::Failed && trial.attempt >= ATTEMPTS;
            (next.was_stopped, next.was_outdated) =
                (ending == Ending::Stopped, ending == Ending::Outdated);
            next.spent.extend(
                matches!(ending, Ending::Failed | Ending::Stopped).then(|| trial.text.clone()),
            );
            next.attempt = trial.attempt + u32::from(ending == Ending::Failed);
            next.pause = match ending {
                _ if is_last => {
                    until(settings.cooldown_nights).map(|day| Reason::CoolingDown(day, ATTEMPTS))
                }
                Ending::Failed | Ending::Invalid => {
                    until(settings.retry_nights).map(Reason::Resting)
                }
                Ending::Outdated | Ending::Stopped => None,
            };
            if is_last && next.pause.is_none() {
                (next.attempt, next.spent) = (1, Vec::new());
            }
        }
        next.attempt = next.attempt.min(ATTEMPTS);
        next
    }

    /// Makes `text` the tool's draft. The tool must have no served trial.
    pub fn propose(
        &mut self,
        tool: &Tool,
        text: &str,
        tokens: usize,
        attempt: u32,
        now: DateTime<Utc>,
    ) -> &mut Trial {
        let is_draft = |trial: &Trial| trial.tool == tool.id && trial.state == State::Draft;
        let index = self.trials.iter().position(is_draft).unwrap_or_else(|| {
            // A fresh salt for every trial, so that no session's arm carries over from the last.
            let seed = format!("{} {} {}", tool.id, self.trials.len(), now.timestamp_millis());
            let id = TrialId::from(&text::digest(&seed)[..12]);
            self.trials.push(Trial { id, tool: tool.id.clone(), ..Trial::default() });
            self.trials.len() - 1
        });
        let (replayed, mentions) = self
            .with_text(tool, text)
            .map(|it| (it.replayed.clone(), it.mentions.clone()))
            .unwrap_or_default();
        let trial = &mut self.trials[index];
        (trial.replayed, trial.mentions) = (replayed, mentions);
        (trial.text, trial.tokens, trial.attempt, trial.original) =
            (text.into(), tokens, attempt, tool.fingerprint());
        trial
    }

    /// The running trial, if any, that competes with a tool for the same requests.
    pub fn rival_of(&self, tool: &ToolId, rivals: &BTreeSet<ToolId>) -> Option<&Trial> {
        self.running().find(|trial| {
            rivals.contains(&trial.tool)
                || trial.run.as_ref().is_some_and(|run| run.rivals.contains(tool))
        })
    }

    /// Why there is no room for a text of so many tokens.
    pub fn lack_of_room(&self, tokens: usize, settings: &Experiments) -> Option<Reason> {
        if self.running().count() >= settings.max_running {
            return Some(Reason::NoPlace(settings.max_running));
        }
        let added: usize = self.running().map(|trial| trial.tokens).sum();
        let most = settings.max_added_tokens;
        (added + tokens > most).then_some(Reason::NoRoom(most))
    }

    /// The tools whose own description is now one of their texts.
    pub fn adopted(&self, catalog: &Catalog) -> BTreeSet<ToolId> {
        let is_adopted =
            |trial: &&Trial| catalog.get(&trial.tool).is_some_and(|tool| trial.is_adopted_by(tool));
        self.trials.iter().filter(is_adopted).map(|trial| trial.tool.clone()).collect()
    }

    /// The tools whose sessions are being split between two arms.
    pub fn on_trial(&self) -> HashSet<&ToolId> {
        let live = self.trials.iter().filter(|trial| trial.live_phase().is_some());
        live.map(|trial| &trial.tool).collect()
    }

    pub fn summaries(&self) -> Vec<Summary> {
        self.trials.iter().map(Trial::summary).collect()
    }

    /// Ends each trial whose text, original or tool is no longer the one that it began with. `text_of`
    /// gives the present text of a catalog tool.
    pub fn end_outdated(
        &mut self,
        catalog: &Catalog,
        text_of: impl Fn(usize) -> Result<Option<String>>,
        tokenizer: Tokenizer,
        now: DateTime<Utc>,
    ) -> Result<()> {
        self.trials
            .retain(|trial| trial.state != State::Draft || catalog.get(&trial.tool).is_some());
        for trial in self.trials.iter_mut().filter(|trial| trial.is_served()) {
            let Some(index) = catalog.position(&trial.tool) else {
                trial.end(Ending::Outdated, Reason::ToolGone, now);
                continue;
            };
            match text_of(index)? {
                _ if trial.is_adopted_by(&catalog.tools[index]) => {
                    trial.end(Ending::Stopped, Reason::Applied, now)
                }
                _ if !trial.holds_for(&catalog.tools[index]) => {
                    trial.end(Ending::Outdated, Reason::OriginalChanged, now)
                }
                _ if trial.purpose == Purpose::SetUpCheck => {}
                None => trial.end(Ending::Stopped, Reason::TextDeleted, now),
                Some(text) if text == trial.text => {}
                Some(text) if trial.purpose == Purpose::Pin => {
                    (trial.tokens, trial.text) = (tokenizer.count(&text), text)
                }
                Some(_) => trial.end(Ending::Outdated, Reason::TextEdited, now),
            }
        }
        Ok(())
    }

    fn running(&self) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(|trial| trial.state == State::Running)
    }
}
