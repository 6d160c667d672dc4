//! One text's way from draft to verdict. This is a stored format.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::observe::Observed;
use super::rule::{Metric, Metrics, Rule, TRIAL_SHARE, Verdict};
use crate::compress::Card;
use crate::model::time::DAY_MS;
use crate::model::{Arm, Tool, named_enum};
use crate::stats::{Side, Table, rounded};
use crate::text::{self, percent};

named_enum! {
    State {
        Draft = "draft",
        Running = "running",
        Kept = "kept",
        Reverted = "reverted",
    }
}

named_enum! {
    Purpose {
        /// The text against the card.
        Test = "test",
        /// The card against itself, to check a set-up.
        SetUpCheck = "a/a",
        /// A person's choice, served to all without a trial.
        Pin = "pinned",
    }
}

named_enum! {
    /// What ended a trial, which decides what may follow it.
    Ending {
        /// The evidence went against the text, or never came.
        Failed = "failed",
        Invalid = "invalid",
        /// The text or its tool changed.
        Outdated = "outdated",
        Stopped = "stopped",
    }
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

#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    pub id: String,
    pub tool: String,
    pub purpose: Purpose,
    pub attempt: u32,
    pub state: State,
    pub reason: String,
    pub text: String,
    pub tokens: usize,
    /// The fingerprint of the definition that the text was written for.
    pub original: String,
    /// A person wrote or edited the text.
    pub is_own: bool,
    #[serde(default)]
    pub drawn: Drawn,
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
    pub rivals: BTreeSet<String>,
    /// Relevant sessions a night, and others, before the start.
    pub traffic: (f64, f64),
    pub test: Phase,
    pub holdback: Option<Phase>,
}

/// A stretch with its own salt, split and counts.
#[derive(Clone, Serialize, Deserialize)]
pub struct Phase {
    /// Hashed with a session id to give the arm.
    pub id: String,
    pub share: f64,
    pub started: DateTime<Utc>,
    pub ended: Option<DateTime<Utc>>,
    pub tables: Metrics<Table>,
    /// Control, then treatment.
    pub effort: [Effort; 2],
    pub nights: Vec<Night>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Effort {
    pub requests: u64,
    pub calls: u64,
    pub tokens: u64,
}

/// The evidence up to one night. Bounds are of treatment minus control.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Night {
    pub night: u32,
    pub sessions: u64,
    pub relevant: u64,
    /// The natural log of the evidence that usage rose.
    pub log_evidence: f64,
    pub bounds: Metrics<(f64, f64)>,
}

impl Phase {
    pub fn new(id: String, share: f64, started: DateTime<Utc>) -> Self {
        Phase {
            id,
            share,
            started,
            ended: None,
            tables: Metrics::default(),
            effort: Default::default(),
            nights: Vec::new(),
        }
    }

    pub fn bounds(&self, rule: &Rule, metric: Metric) -> (f64, f64) {
        let bound =
            |side| rounded(self.tables[metric].bound(side, rule.baseline[metric], self.share));
        (bound(Side::Above), bound(Side::Below))
    }

    /// Counts afresh, so that missed nights and late logs need no special care. True at the deadline.
    fn count(&mut self, rule: &Rule, sessions: &[Observed], now: DateTime<Utc>) -> bool {
        let deadline = self.started + TimeDelta::days(rule.nights.min(36_500).into());
        let (start, until) =
            (self.started.timestamp_millis(), now.min(deadline).timestamp_millis());
        // The nearest whole night, since cron never starts at the same second twice.
        let tonight = (until - start + DAY_MS / 2) / DAY_MS;
        (self.tables, self.effort, self.nights) = Default::default();
        let mut sessions = sessions.iter().peekable();
        for night in 1..=tonight {
            let cutoff = if night == tonight { until } else { start + night * DAY_MS };
            while let Some(session) = sessions.next_if(|session| session.closes <= cutoff) {
                self.tables.add(session.arm, session.observation);
                let effort = &mut self.effort[usize::from(session.arm == Arm::Treatment)];
                *effort = Effort {
                    requests: effort.requests + session.requests,
                    calls: effort.calls + session.calls,
                    tokens: effort.tokens + session.tokens,
                };
            }
            let [usage, outcome, confirmed, misuse] =
                Metric::ALL.map(|metric| self.bounds(rule, metric));
            self.nights.push(Night {
                night: night as u32,
                sessions: self.tables.misuse.sessions(),
                relevant: self.tables.usage.sessions(),
                log_evidence: rounded(self.tables.usage.log_evidence(
                    Side::Above,
                    0.0,
                    rule.baseline.usage,
                    self.share,
                )),
                bounds: Metrics { usage, outcome, confirmed, misuse },
            });
        }
        now >= deadline
    }

    /// "20% in control, 61% in treatment".
    fn compared(&self, metric: Metric) -> String {
        let share = |share: Option<f64>| share.map_or("unknown".into(), percent);
        let table = &self.tables[metric];
        format!(
            "{} in control, {} in treatment",
            share(table.control.share()),
            share(table.treatment.share())
        )
    }

    fn explain(&self, verdict: Verdict, rule: &Rule) -> String {
        let relevant = text::count(self.tables.usage.sessions(), "relevant session");
        let (usage, outcome) = (self.compared(Metric::Usage), self.compared(Metric::Outcome));
        match verdict {
            Verdict::Continue if self.tables.misuse.sessions() == 0 => {
                "no exposed session has been counted yet; each counts 24 hours after it starts"
                    .into()
            }
            Verdict::Continue => {
                format!("night {} of {}, {relevant}; usage {usage}", self.nights.len(), rule.nights)
            }
            Verdict::Keep if rule.outcomes_improved(&self.tables) => {
                format!("used more ({usage}), and outcomes improved ({outcome}), over {relevant}")
            }
            Verdict::Keep => format!(
                "used more ({usage}), and not worse by the margin of {:.0} points, over {relevant}",
                rule.margin * 100.0
            ),
            Verdict::InvalidData => {
                let (control, treatment) = Metric::ALL
                    .map(|metric| self.tables[metric])
                    .into_iter()
                    .max_by(|a, b| {
                        a.log_evidence_of_skew(self.share)
                            .total_cmp(&b.log_evidence_of_skew(self.share))
                    })
                    .map_or((0, 0), |table| (table.control.total, table.treatment.total));
                format!(
                    "invalid data: {control} control and {treatment} treatment sessions cannot come from an even split; one arm's journal or logs are being lost"
                )
            }
            Verdict::WorseOutcomes => {
                format!("harm: fewer requests succeeded ({outcome}), over {relevant}")
            }
            Verdict::MoreMisuse => {
                format!("harm: misuse rose ({} of sessions)", self.compared(Metric::Misuse))
            }
            Verdict::Ineffective => {
                format!("ineffective: usage did not rise by 10 points ({usage}), over {relevant}")
            }
            Verdict::Inconclusive => {
                let points = |metric| {
                    let (low, high) = self.bounds(rule, metric);
                    format!("{:+.0} to {:+.0}", low * 100.0, high * 100.0)
                };
                format!(
                    "inconclusive after {} nights and {relevant}: usage changed by {} points, outcomes by {}",
                    rule.nights,
                    points(Metric::Usage),
                    points(Metric::Outcome)
                )
            }
        }
    }
}

impl Trial {
    /// The phase that is assigning arms, if any.
    pub fn live_phase(&self) -> Option<&Phase> {
        let run = self.run.as_ref().filter(|_| self.is_served())?;
        Some(run.holdback.as_ref().unwrap_or(&run.test)).filter(|phase| phase.ended.is_none())
    }

    pub fn is_served(&self) -> bool {
        matches!(self.state, State::Running | State::Kept)
    }

    /// Whether its text is to be served. One written for another definition may no longer be true.
    pub fn holds_for(&self, tool: &Tool) -> bool {
        self.is_served() && (self.purpose == Purpose::Pin || self.original == tool.fingerprint())
    }

    /// Changes the state, and keeps a record of it.
    pub fn enter(&mut self, state: State, reason: impl Into<String>, now: DateTime<Utc>) {
        (self.state, self.reason) = (state, reason.into());
        if self.audit.last().is_none_or(|last| (last.state, &last.reason) != (state, &self.reason))
        {
            self.audit.push(AuditEntry { time: now, state, reason: self.reason.clone() });
        }
    }

    pub fn end(&mut self, ending: Ending, reason: impl Into<String>, now: DateTime<Utc>) {
        if let Some(run) = &mut self.run {
            run.holdback.as_mut().unwrap_or(&mut run.test).ended.get_or_insert(now);
        }
        self.ending = Some((ending, now));
        self.enter(State::Reverted, reason, now);
    }

    /// Reads the live phase's sessions, and decides.
    pub fn review(&mut self, sessions: &[Observed], now: DateTime<Utc>) {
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
                self.end(Ending::Failed, reason, now);
            } else if is_over {
                holdback.ended = Some(now);
                let reason = format!(
                    "{}; the holdback found no harm, so it is now the default",
                    test.explain(Verdict::Keep, rule)
                );
                self.enter(State::Kept, reason, now);
            }
            return;
        }
        let is_last_night = test.count(rule, sessions, now);
        if test.nights.is_empty() {
            return;
        }
        let verdict = rule.decide(&test.tables, is_last_night);
        let reason = test.explain(verdict, rule);
        match verdict {
            Verdict::Continue => self.reason = reason,
            Verdict::InvalidData => self.end(Ending::Invalid, reason, now),
            Verdict::Ineffective if is_set_up_check => self.end(
                Ending::Outdated,
                format!("A/A check passed: the arms are even and alike ({})", test_usage(self)),
                now,
            ),
            Verdict::Inconclusive if is_set_up_check => {
                self.end(Ending::Outdated, format!("A/A check {reason}"), now)
            }
            _ if is_set_up_check => self.end(
                Ending::Invalid,
                format!("A/A check failed, as it does by chance about one time in ten: {reason}"),
                now,
            ),
            Verdict::Keep => {
                test.ended = Some(now);
                *holdback =
                    Some(Phase::new(format!("{}-holdback", self.id), rule.holdback_share, now));
                self.enter(State::Kept, reason, now);
            }
            _ => self.end(Ending::Failed, reason, now),
        }
    }
}

fn test_usage(trial: &Trial) -> String {
    trial
        .run
        .as_ref()
        .map_or(String::new(), |run| format!("usage {}", run.test.compared(Metric::Usage)))
}

impl Run {
    pub fn begin(id: &str, rule: Rule, control: Card, judge: String, now: DateTime<Utc>) -> Self {
        let test = Phase::new(id.into(), TRIAL_SHARE, now);
        Run {
            rule,
            control,
            judge,
            rivals: BTreeSet::new(),
            traffic: (0.0, 0.0),
            test,
            holdback: None,
        }
    }
}
