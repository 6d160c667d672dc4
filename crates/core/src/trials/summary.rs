//! A trial as people and programs read it.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use toolhone_base::{ToolId, TrialId};

use super::phase::{Night, Phase};
use super::reason::Reason;
use super::rule::{Metric, Rule};
use super::simulate::{Forecast, Scenario, simulate_from};
use super::tally::Effort;
use super::trial::{AuditEntry, Purpose, Run, State, Trial};
use crate::replay::Replayed;
use crate::stats::{Rate, rounded};

/// Beyond this many sessions a night a verdict comes at once, and simulating more only takes longer.
const MOST_SIMULATED: f64 = 2000.0;

/// The text that forecasts assume: usage up 40 points and outcomes up 15, or as far as there is room.
const STRONG_TEXT: (f64, f64) = (0.4, 0.15);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub id: TrialId,
    pub tool: ToolId,
    pub state: State,
    #[schemars(with = "String")]
    pub reason: Reason,
    pub purpose: Purpose,
    pub attempt: u32,
    pub tokens: usize,
    /// What a model chose in replay. It says nothing of outcomes.
    #[serde(default)]
    pub replayed: Option<Replayed>,
    pub started: Option<DateTime<Utc>>,
    /// What a session id is hashed with, and the treatment's share, while arms are assigned.
    pub assignment: Option<Assignment>,
    pub test: Option<PhaseSummary>,
    pub holdback: Option<PhaseSummary>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    pub salt: TrialId,
    pub share: f64,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PhaseSummary {
    pub control: ArmSummary,
    pub treatment: ArmSummary,
    pub metrics: Vec<MetricSummary>,
    pub nights: Vec<Night>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ArmSummary {
    pub sessions: u64,
    pub relevant_sessions: u64,
    /// Sessions that their names put in this arm, and that are not counted for want of an exposure.
    #[serde(default)]
    pub missing_exposures: u64,
    pub calls_per_request: Option<f64>,
    pub tokens_per_request: Option<f64>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct MetricSummary {
    pub metric: Metric,
    pub control: Rate,
    pub treatment: Rate,
    /// Treatment minus control, and its one-sided 95% bounds.
    pub difference: Option<f64>,
    pub lower: f64,
    pub upper: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct Detail {
    #[serde(flatten)]
    pub summary: Summary,
    pub text: String,
    pub rule: Option<Rule>,
    /// For a running trial: how it would go on at the present traffic, if the text is a strong one.
    pub forecast: Option<Forecast>,
    pub audit: Vec<AuditEntry>,
}

impl Summary {
    /// The reason, with the replay for as long as no trial has said more.
    pub fn account(&self) -> String {
        match self.replayed.as_ref().filter(|_| matches!(self.state, State::Draft | State::Running))
        {
            Some(replayed) => format!("{}; {}", replayed.in_words(), self.reason),
            None => self.reason.to_string(),
        }
    }
}

impl Trial {
    pub fn summary(&self) -> Summary {
        let run = self.run.as_ref();
        Summary {
            id: self.id.clone(),
            tool: self.tool.clone(),
            state: self.state,
            reason: self.reason.clone(),
            purpose: self.purpose,
            attempt: self.attempt,
            tokens: self.tokens,
            replayed: self.replayed.clone(),
            started: run.map(|run| run.test.started),
            assignment: self
                .live_phase()
                .map(|phase| Assignment { salt: phase.id.clone(), share: phase.share }),
            test: run.map(|run| summarise(&run.test, &run.rule)),
            holdback: run.and_then(|run| Some(summarise(run.holdback.as_ref()?, &run.rule))),
        }
    }

    pub fn detail(&self) -> Detail {
        Detail {
            summary: self.summary(),
            text: self.text.clone(),
            rule: self.run.as_ref().map(|run| run.rule.clone()),
            forecast: self.run.as_ref().filter(|_| self.state == State::Running).map(Run::forecast),
            audit: self.audit.clone(),
        }
    }
}

impl Run {
    pub fn forecast(&self) -> Forecast {
        let tables = &self.test.tables;
        // The first night's sessions have not closed yet.
        let (relevant, others) = match self.test.nights.len().saturating_sub(1) as f64 {
            nights @ 2.0.. => (
                tables.usage.sessions() as f64 / nights,
                (tables.misuse.sessions() - tables.usage.sessions()) as f64 / nights,
            ),
            _ => self.traffic,
        };
        let scale = (MOST_SIMULATED / relevant).min(1.0);
        let (usage_effect, outcome_effect) = STRONG_TEXT;
        let scenario = Scenario {
            relevant: relevant * scale,
            others: others.min(MOST_SIMULATED),
            usage_effect,
            outcome_effect,
            ..Scenario::default()
        };
        simulate_from(*tables, self.test.nights.len() as u32, &self.rule, &scenario, 100, 1)
    }
}

fn summarise(phase: &Phase, rule: &Rule) -> PhaseSummary {
    let tables = &phase.tables;
    let arm = |arm: usize, all: Rate, relevant: Rate| {
        let effort: Effort = phase.effort[arm];
        let per_request =
            |amount: u64| Rate { count: amount, total: effort.requests }.share().map(rounded);
        ArmSummary {
            sessions: all.total,
            relevant_sessions: relevant.total,
            missing_exposures: phase.missing.exposures[arm],
            calls_per_request: per_request(effort.calls),
            tokens_per_request: per_request(effort.tokens).filter(|_| effort.tokens > 0),
        }
    };
    let metric = |metric: Metric| {
        let (table, (lower, upper)) = (tables[metric], phase.bounds(rule, metric));
        MetricSummary {
            metric,
            control: table.control,
            treatment: table.treatment,
            difference: table.difference().map(rounded),
            lower,
            upper,
        }
    };
    PhaseSummary {
        control: arm(0, tables.misuse.control, tables.usage.control),
        treatment: arm(1, tables.misuse.treatment, tables.usage.treatment),
        metrics: Metric::VARIANTS.iter().copied().map(metric).collect(),
        nights: phase.nights.clone(),
    }
}
