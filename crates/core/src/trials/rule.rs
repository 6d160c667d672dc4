//! Keep, revert or continue. `docs/trials.md` has the table and the reasons for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use toolhone_base::Arm;

use crate::stats::Side::{self, Above, Below};
use crate::stats::{SHOWN, Table};

/// Evidence of uneven arms at which the data is not trusted.
pub const SKEWED: f64 = 1000.0;
/// A text that cannot raise usage by this much is not worth its tokens.
pub const WORTHWHILE_LIFT: f64 = 0.10;
/// Relevant sessions a night from which a tighter margin and a smaller holdback are affordable.
const BUSY: f64 = 200.0;
pub const ATTEMPTS: u32 = 3;
/// For each attempt, the evidence that a keep needs, and the `z` of its last look. Each retry halves
/// the risk, so that three tries risk little more than one.
const BARS: [(f64, f64); 3] = [(SHOWN, 1.96), (2.0 * SHOWN, 2.24), (4.0 * SHOWN, 2.50)];
/// The margin and the holdback's share, for quiet and for busy tools; `docs/trials.md` has the reasons.
const WHEN_QUIET: (f64, f64) = (0.10, 0.8);
const WHEN_BUSY: (f64, f64) = (0.05, 0.9);
pub const TRIAL_SHARE: f64 = 0.5;

/// A figure for the claim that, in a metric, treatment minus control lies on one side of a margin.
pub type Claim<'a> = dyn Fn(Metric, Side, f64) -> f64 + 'a;

/// One bit for each session.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[derive(strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Metric {
    /// The tool was used on the first opportunity.
    Usage,
    /// The first opportunity succeeded, where that is known.
    Outcome,
    /// The same, with unknown counted as failure.
    Confirmed,
    /// The tool was called where it did not belong.
    Misuse,
}

/// One value for each metric.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Metrics<T> {
    pub usage: T,
    pub outcome: T,
    pub confirmed: T,
    pub misuse: T,
}

impl<T> Metrics<T> {
    pub fn of(each: impl Fn(Metric) -> T) -> Self {
        let [usage, outcome, confirmed, misuse] =
            std::array::from_fn(|at| each(Metric::VARIANTS[at]));
        Metrics { usage, outcome, confirmed, misuse }
    }
}

impl<T> std::ops::Index<Metric> for Metrics<T> {
    type Output = T;

    fn index(&self, metric: Metric) -> &T {
        match metric {
            Metric::Usage => &self.usage,
            Metric::Outcome => &self.outcome,
            Metric::Confirmed => &self.confirmed,
            Metric::Misuse => &self.misuse,
        }
    }
}

/// What one session shows about one tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// Only the first counts, because the treatment can cause later ones.
    pub first_opportunity: Option<Opportunity>,
    pub misused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opportunity {
    pub used: bool,
    pub succeeded: Option<bool>,
}

impl Metrics<Table> {
    pub fn add(&mut self, arm: Arm, session: Observation) {
        self.misuse.add(arm, session.misused);
        if let Some(Opportunity { used, succeeded }) = session.first_opportunity {
            self.usage.add(arm, used);
            self.confirmed.add(arm, succeeded == Some(true));
            succeeded.into_iter().for_each(|succeeded| self.outcome.add(arm, succeeded));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[derive(Hash, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Continue,
    Keep,
    #[serde(rename = "invalid")]
    #[strum(serialize = "invalid")]
    InvalidData,
    WorseOutcomes,
    MoreMisuse,
    Ineffective,
    Inconclusive,
}

/// Everything that a verdict depends on besides the counts. It is frozen when a trial starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rule {
    /// The rates before the trial.
    pub baseline: Metrics<f64>,
    /// The share of outcomes that were known before the trial.
    pub known: f64,
    /// The harm that a keep rules out.
    pub margin: f64,
    pub attempt: u32,
    pub nights: u32,
    pub require_improvement: bool,
    /// The treatment's share after a keep.
    pub holdback_share: f64,
}

impl Rule {
    pub fn new(
        baseline: Metrics<f64>,
        known: f64,
        relevant_a_night: f64,
        attempt: u32,
        nights: u32,
    ) -> Self {
        let (margin, holdback_share) = if relevant_a_night < BUSY { WHEN_QUIET } else { WHEN_BUSY };
        let require_improvement = false;
        Rule { baseline, known, margin, attempt, nights, require_improvement, holdback_share }
    }

    pub fn decide(&self, tables: &Metrics<Table>, is_last_night: bool) -> Verdict {
        if Metric::VARIANTS
            .iter()
            .any(|&metric| tables[metric].log_evidence_of_skew(TRIAL_SHARE) >= SKEWED.ln())
        {
            return Verdict::InvalidData;
        }
        let z_score = |metric: Metric, side, margin| tables[metric].z_score(side, margin);
        self.weigh(&self.log_evidence(tables, TRIAL_SHARE), is_last_night.then_some(&z_score))
    }

    /// The verdict on sound data. `last_look` gives z-scores on the last night.
    pub fn weigh(&self, log_evidence: &Claim<'_>, last_look: Option<&Claim<'_>>) -> Verdict {
        if let Some(harm) = Rule::harm_by(log_evidence) {
            return harm;
        }
        let shown =
            |metric, side, margin, needed: f64| log_evidence(metric, side, margin) >= needed.ln();
        if shown(Metric::Usage, Below, WORTHWHILE_LIFT, SHOWN) {
            return Verdict::Ineffective;
        }
        let retry = self.attempt.clamp(1, ATTEMPTS) as usize - 1;
        let (needed, needed_z) = BARS[retry];
        let guarded = |metric: Metric, side, margin| {
            shown(metric, side, margin, needed)
                || last_look.is_some_and(|z_score| z_score(metric, side, margin) >= needed_z)
        };
        let keep = shown(Metric::Usage, Above, 0.0, needed)
            && guarded(Metric::Outcome, Above, -self.margin)
            && guarded(Metric::Confirmed, Above, -self.margin * self.known)
            && guarded(Metric::Misuse, Below, self.margin)
            && (!self.require_improvement || shown(Metric::Outcome, Above, 0.0, needed));
        match (keep, last_look.is_some()) {
            (true, _) => Verdict::Keep,
            (false, true) => Verdict::Inconclusive,
            (false, false) => Verdict::Continue,
        }
    }

    /// The one check that goes on after a keep.
    pub fn harm(&self, tables: &Metrics<Table>, share: f64) -> Option<Verdict> {
        Rule::harm_by(&self.log_evidence(tables, share))
    }

    pub fn harm_by(log_evidence: &Claim<'_>) -> Option<Verdict> {
        let shown = |metric, side| log_evidence(metric, side, 0.0) >= SHOWN.ln();
        let worse = shown(Metric::Outcome, Below).then_some(Verdict::WorseOutcomes);
        worse.or_else(|| shown(Metric::Misuse, Above).then_some(Verdict::MoreMisuse))
    }

    pub fn outcomes_improved(&self, tables: &Metrics<Table>) -> bool {
        self.log_evidence(tables, TRIAL_SHARE)(Metric::Outcome, Above, 0.0) >= SHOWN.ln()
    }

    fn log_evidence(
        &self,
        tables: &Metrics<Table>,
        share: f64,
    ) -> impl Fn(Metric, Side, f64) -> f64 {
        move |metric, side, margin| {
            tables[metric].log_evidence(side, margin, self.baseline[metric], share)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_look_passes_a_first_attempt_and_not_a_third() {
        let tables = Metrics {
            usage: Table::of(220, 44, 230, 138),
            outcome: Table::of(200, 120, 205, 127),
            confirmed: Table::of(220, 120, 230, 127),
            misuse: Table::of(440, 13, 460, 15),
        };
        let baseline = Metrics { usage: 0.2, outcome: 0.6, confirmed: 0.54, misuse: 0.03 };
        let rule = |attempt| Rule::new(baseline, 0.9, 5.0, attempt, 90);
        assert_eq!(rule(1).decide(&tables, false), Verdict::Continue);
        assert_eq!(rule(1).decide(&tables, true), Verdict::Keep);
        assert_eq!(rule(3).decide(&tables, true), Verdict::Inconclusive);
        assert_eq!(
            Rule { require_improvement: true, ..rule(1) }.decide(&tables, true),
            Verdict::Inconclusive
        );
    }
}
