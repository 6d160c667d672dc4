//! Every trial so far, and which may start next.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::rule::ATTEMPTS;
use super::trial::{Drawn, Ending, Purpose, State, Trial};
use crate::model::Tool;
use crate::text;
use crate::workspace::settings::Experiments;

/// Oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Trials {
    pub trials: Vec<Trial>,
}

/// What a tool's past trials allow.
pub struct Next {
    pub attempt: u32,
    /// Why a night may not start it yet.
    pub pause: Option<String>,
    /// Texts that failed or were stopped, which a night does not try again.
    pub spent: Vec<String>,
    /// A person stopped its last trial, so only a person's text or command starts another.
    pub was_stopped: bool,
    /// Its last trial ended because something changed, so a fresh one is due.
    pub was_outdated: bool,
}

impl Trials {
    /// The tool's draft, running trial or kept text. There is at most one.
    pub fn current(&self, tool: &str) -> Option<&Trial> {
        self.trials.iter().rfind(|trial| trial.tool == tool && trial.state != State::Reverted)
    }

    pub fn current_mut(&mut self, tool: &str) -> Option<&mut Trial> {
        self.trials.iter_mut().rfind(|trial| trial.tool == tool && trial.state != State::Reverted)
    }

    /// Where the words of a tool's text came from; or, with no text, those of its draft.
    pub fn drawn(&self, tool: &str, text: Option<&str>) -> Drawn {
        let is_it =
            |trial: &&Trial| trial.tool == tool && text.is_none_or(|text| text == trial.text);
        self.trials.iter().rfind(is_it).map_or(Drawn::Unknown, |trial| trial.drawn)
    }

    /// When each kept or pinned text took effect.
    pub fn kept_since(&self) -> BTreeMap<String, i64> {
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

    pub fn next(&self, tool: &str, settings: &Experiments, now: DateTime<Utc>) -> Next {
        let mut next = Next {
            attempt: 1,
            pause: None,
            spent: Vec::new(),
            was_stopped: false,
            was_outdated: false,
        };
        for trial in self
            .trials
            .iter()
            .filter(|trial| trial.tool == tool && trial.purpose != Purpose::SetUpCheck)
        {
            let Some((ending, ended)) = trial.ending else { continue };
            let until = |nights: u32| {
                Some(ended + TimeDelta::days(nights.min(36_500).into()))
                    .filter(|&until| now < until)
            };
            let is_last = ending == Ending::Failed && trial.attempt >= ATTEMPTS;
            (next.was_stopped, next.was_outdated) =
                (ending == Ending::Stopped, ending == Ending::Outdated);
            next.spent.extend(
                matches!(ending, Ending::Failed | Ending::Stopped).then(|| trial.text.clone()),
            );
            next.attempt = trial.attempt + u32::from(ending == Ending::Failed);
            next.pause = match ending {
                _ if is_last => until(settings.cooldown_nights).map(|until| {
                    format!(
                        "cooling down until {}, after {ATTEMPTS} failed attempts",
                        until.date_naive()
                    )
                }),
                Ending::Failed | Ending::Invalid => until(settings.retry_nights).map(|until| {
                    format!("resting until {} after its last trial", until.date_naive())
                }),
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
            let id = text::digest(&format!(
                "{} {} {}",
                tool.id,
                self.trials.len(),
                now.timestamp_millis()
            ))[..12]
                .to_owned();
            let (tool, purpose, state) = (tool.id.clone(), Purpose::Test, State::Draft);
            let (reason, text, original, audit) = Default::default();
            self.trials.push(Trial {
                id,
                tool,
                purpose,
                attempt,
                state,
                reason,
                text,
                tokens,
                original,
                is_own: false,
                drawn: Drawn::FromDefinition,
                run: None,
                ending: None,
                audit,
            });
            self.trials.len() - 1
        });
        let trial = &mut self.trials[index];
        (trial.text, trial.tokens, trial.attempt, trial.original) =
            (text.into(), tokens, attempt, tool.fingerprint());
        trial
    }

    /// The running trial, if any, that competes with a tool for the same requests.
    pub fn rival_of(&self, tool: &str, rivals: &BTreeSet<String>) -> Option<&Trial> {
        self.running().find(|trial| {
            rivals.contains(&trial.tool)
                || trial.run.as_ref().is_some_and(|run| run.rivals.contains(tool))
        })
    }

    /// Why there is no room for a text of so many tokens.
    pub fn lack_of_room(&self, tokens: usize, settings: &Experiments) -> Option<String> {
        if self.running().count() >= settings.max_running {
            return Some(format!(
                "waits for a free place: `experiments.max_running` is {}",
                settings.max_running
            ));
        }
        let added: usize = self.running().map(|trial| trial.tokens).sum();
        (added + tokens > settings.max_added_tokens).then(|| {
            format!(
                "waits for room: `experiments.max_added_tokens` is {}",
                settings.max_added_tokens
            )
        })
    }

    fn running(&self) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(|trial| trial.state == State::Running)
    }
}
