//! A trial's test or holdback: its counts night by night, and what they come to in words.

use chrono::{DateTime, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use toolhone_base::TrialId;
use toolhone_base::time::DAY_MS;

use super::rule::{Metric, Metrics, Rule, Verdict};
use super::tally::{Effort, Missing, Tally};
use crate::stats::{Side, Table, rounded};
use crate::text::{self, percent};

/// A century. A larger setting could overflow a date.
pub const MOST_NIGHTS: u32 = 36_500;

/// A stretch with its own salt, split and counts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Phase {
    /// Hashed with a session id to give the arm.
    pub id: TrialId,
    pub share: f64,
    pub started: DateTime<Utc>,
    pub ended: Option<DateTime<Utc>>,
    pub tables: Metrics<Table>,
    /// Control, then treatment.
    pub effort: [Effort; 2],
    #[serde(default)]
    pub missing: Missing,
    pub nights: Vec<Night>,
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
    pub fn new(id: TrialId, share: f64, started: DateTime<Utc>) -> Self {
        Phase { id, share, started, ..Phase::default() }
    }

    pub fn bounds(&self, rule: &Rule, metric: Metric) -> (f64, f64) {
        let bound =
            |side| rounded(self.tables[metric].bound(side, rule.baseline[metric], self.share));
        (bound(Side::Above), bound(Side::Below))
    }

    /// Adds up afresh, so that missed nights and late logs need no special care. True at the deadline.
    pub(super) fn count(&mut self, rule: &Rule, tallies: &[Tally], now: DateTime<Utc>) -> bool {
        let deadline = self.started + TimeDelta::days(rule.nights.min(MOST_NIGHTS).into());
        let start = self.started.timestamp_millis();
        let until = now.min(deadline).timestamp_millis();
        // The nearest whole night, since cron never starts at the same second twice.
        let tonight = (until - start + DAY_MS / 2) / DAY_MS;
        (self.tables, self.effort, self.missing, self.nights) = Default::default();
        let (mut tallies, mut sum) = (tallies.iter().peekable(), Tally::default());
        for night in 1..=tonight {
            let cutoff = if night == tonight { until } else { start + night * DAY_MS };
            while let Some(tally) = tallies.next_if(|tally| tally.closes <= cutoff) {
                sum.add(tally);
            }
            (self.tables, self.effort, self.missing) = (sum.tables, sum.effort, sum.missing);
            let evidence =
                self.tables.usage.log_evidence(Side::Above, 0.0, rule.baseline.usage, self.share);
            self.nights.push(Night {
                night: night as u32,
                sessions: self.tables.misuse.sessions(),
                relevant: self.tables.usage.sessions(),
                log_evidence: rounded(evidence),
                bounds: Metrics::of(|metric| self.bounds(rule, metric)),
            });
        }
        now >= deadline
    }

    /// "20% in control, 61% in treatment".
    pub(super) fn compared(&self, metric: Metric) -> String {
        let share = |share: Option<f64>| share.map_or("unknown".into(), percent);
        let table = &self.tables[metric];
        format!(
            "{} in control, {} in treatment",
            share(table.control.share()),
            share(table.treatment.share())
        )
    }

    /// The verdict in words. One that is still to come names the sessions that cannot be counted.
    pub(super) fn explain(&self, verdict: Verdict, rule: &Rule) -> String {
        let unexposed: u64 = self.missing.exposures.iter().sum();
        let lacking = format!("; {} came with no exposure", text::count(unexposed, "session"));
        let is_open = matches!(verdict, Verdict::Continue | Verdict::Inconclusive);
        self.in_words(verdict, rule) + &text::when(is_open && unexposed > 0, lacking)
    }

    fn in_words(&self, verdict: Verdict, rule: &Rule) -> String {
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
            Verdict::InvalidData if let Some(loss) = self.missing.unevenness(self.share) => {
                format!("invalid data: {loss}")
            }
            Verdict::InvalidData => {
                let skew = |table: &Table| table.log_evidence_of_skew(self.share);
                let tables = Metric::VARIANTS.iter().map(|&metric| self.tables[metric]);
                let worst = tables.max_by(|a, b| skew(a).total_cmp(&skew(b))).unwrap_or_default();
                let (control, treatment) = (worst.control.total, worst.treatment.total);
                format!(
                    "invalid data: {control} control and {treatment} treatment sessions cannot come from an even split; one arm's exposures or logs are being lost"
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
