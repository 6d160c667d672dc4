//! One text's way from draft to verdict. This is a stored format.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::{ToolId, TrialId};

use super::phase::Phase;
use super::reason::Reason::{self, Told};
use super::rule::{Metric, Rule, Verdict};
use super::tally::Tally;
use crate::cards::Card;
use crate::replay::{self, Replayed};
use crate::text;
use crate::tool::Tool;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    #[default]
    Draft,
    Running,
    Kept,
    Reverted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The text against the card.
    #[default]
    Test,
    /// The card against itself, to check a set-up.
    #[serde(rename = "a/a")]
    SetUpCheck,
    /// A person's choice, served to all without a trial.
    #[serde(rename = "pinned")]
    Pin,
}

/// What ended a trial, which decides what may follow it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The evidence went against the text, or never came.
    Failed,
    Invalid,
    /// The text or its tool changed.
    Outdated,
    Stopped,
}

/// Where a text's words came from.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Drawn {
    /// Format 1 did not say, and its drafts list words of requests.
    #[default]
    Unknown,
    FromDefinition,
    /// So a person must read it before any session does.
    FromRequests,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trial {
    pub id: TrialId,
    pub tool: ToolId,
    pub purpose: Purpose,
    pub attempt: u32,
    pub state: State,
    pub reason: Reason,
    pub text: String,
    pub tokens: usize,
    /// The fingerprint of the definition that the text was written for.
    pub original: String,
    /// A person wrote or edited the text.
    #[serde(rename = "is_own")]
    pub is_edited: bool,
    #[serde(default)]
    pub drawn: Drawn,
    /// The keys of the requests that shaped the text, which no replay of the tool uses.
    #[serde(default)]
    pub shaped_by: BTreeSet<u64>,
    /// The command that the text names.
    #[serde(default)]
    pub mentions: Option<ToolId>,
    #[serde(default)]
    pub replayed: Option<Replayed>,
    pub run: Option<Run>,
    pub ending: Option<(Ending, DateTime<Utc>)>,
    pub audit: Vec<AuditEntry>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    pub time: DateTime<Utc>,
    pub state: State,
    pub reason: String,
}

/// What is frozen at the start, and what has been counted since.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub rule: Rule,
    pub control: Card,
    /// The name of the frozen judge's file.
    pub judge: String,
    /// Tools that compete for the same requests.
    pub rivals: BTreeSet<ToolId>,
    /// Relevant sessions a night, and others, before the start.
    pub traffic: (f64, f64),
    pub test: Phase,
    pub holdback: Option<Phase>,
}

impl Trial {
    /// The phase that is assigning arms, if any.
    pub fn live_phase(&self) -> Option<&Phase> {
        let run = self.run.as_ref().filter(|_| self.is_served())?;
        Some(run.holdback.as_ref().unwrap_or(&run.test)).filter(|phase| phase.ended.is_none())
    }

    pub fn replayed_worse(&self) -> Option<&Replayed> {
        self.replayed.as_ref().filter(|it| it.verdict == replay::Verdict::Worse)
    }

    pub fn is_served(&self) -> bool {
        matches!(self.state, State::Running | State::Kept)
    }

    /// Whether the tool's maintainer has put the text into its definition.
    pub fn is_adopted_by(&self, tool: &Tool) -> bool {
        self.purpose != Purpose::SetUpCheck
            && !self.text.trim().is_empty()
            && text::one_line(tool.description())
                .contains(&text::one_line(&text::printable(&self.text)))
            && self.original != tool.fingerprint()
    }

    /// Whether its text is to be served. One written for another definition may no longer be true.
    pub fn holds_for(&self, tool: &Tool) -> bool {
        self.is_served() && (self.purpose == Purpose::Pin || self.original == tool.fingerprint())
    }

    /// Changes the state, and keeps a record of it.
    pub fn enter(&mut self, state: State, reason: Reason, now: DateTime<Utc>) {
        let entry = AuditEntry { time: now, state, reason: reason.to_string() };
        if self.audit.last().is_none_or(|last| last.state != state || last.reason != entry.reason) {
            self.audit.push(entry);
        }
        (self.state, self.reason) = (state, reason);
    }

    pub fn end(&mut self, ending: Ending, reason: Reason, now: DateTime<Utc>) {
        if let Some(run) = &mut self.run {
            run.holdback.as_mut().unwrap_or(&mut run.test).ended.get_or_insert(now);
        }
        self.ending = Some((ending, now));
        self.enter(State::Reverted, reason, now);
    }

    /// Decides on the live phase's closed sessions, the earliest first.
    pub fn review(&mut self, sessions: &[Tally], now: DateTime<Utc>) {
        let is_set_up_check = self.purpose == Purpose::SetUpCheck;
        // A clock that has jumped back must not undo what was counted.
        let is_behind = |phase: &Phase| {
            now < phase.started + TimeDelta::days(phase.nights.len() as i64) - TimeDelta::hours(12)
        };
        if self.live_phase().is_none_or(is_behind) {
            return;
        }
        let Some(Run { rule, test, holdback, .. }) = &mut self.run else { return };
        if let Some(holdback) = holdback {
            let is_over = holdback.count(rule, sessions, now);
            if let Some(harm) = rule.harm(&holdback.tables, holdback.share) {
                let reason = format!("the holdback found {}", holdback.explain(harm, rule));
                self.end(Ending::Failed, Told(reason), now);
            } else if is_over {
                holdback.ended = Some(now);
                let kept = test.explain(Verdict::Keep, rule);
                let reason =
                    format!("{kept}; the holdback found no harm, so it is now the default");
                self.enter(State::Kept, Told(reason), now);
            }
            return;
        }
        let is_last_night = test.count(rule, sessions, now);
        if test.nights.is_empty() {
            return;
        }
        let verdict = match test.missing.unevenness(test.share) {
            Some(_) => Verdict::InvalidData,
            None => rule.decide(&test.tables, is_last_night),
        };
        let reason = test.explain(verdict, rule);
        let (ending, reason) = match verdict {
            Verdict::Continue => return self.reason = Told(reason),
            Verdict::InvalidData => (Ending::Invalid, reason),
            Verdict::Ineffective if is_set_up_check => {
                let usage = test.compared(Metric::Usage);
                let passed = "A/A check passed: the arms are even and alike";
                (Ending::Outdated, format!("{passed} (usage {usage})"))
            }
            Verdict::Inconclusive if is_set_up_check => {
                (Ending::Outdated, format!("A/A check {reason}"))
            }
            _ if is_set_up_check => {
                let failed = "A/A check failed, as it does by chance about one time in ten";
                (Ending::Invalid, format!("{failed}: {reason}"))
            }
            Verdict::Keep => {
                test.ended = Some(now);
                let id = TrialId(format!("{}-holdback", self.id));
                *holdback = Some(Phase::new(id, rule.holdback_share, now));
                return self.enter(State::Kept, Told(reason), now);
            }
            _ => (Ending::Failed, reason),
        };
        self.end(ending, Told(reason), now);
    }
}
