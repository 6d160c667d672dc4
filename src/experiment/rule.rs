//! Keep, revert or continue. `docs/trials.md` has the table and the reasons for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Arm, named_enum};
use crate::stats::Side::{Above, Below};
use crate::stats::{Side, Table};

/// Evidence at which a claim counts as shown: it is reached wrongly at most once in twenty trials.
const SHOWN: f64 = 20.0;
/// Evidence of uneven arms at which the data is not trusted.
const SKEWED: f64 = 1000.0;
/// A text that cannot raise usage by this much is not worth its tokens.
const WORTHWHILE_LIFT: f64 = 0.10;
/// Relevant sessions a night from which a tighter margin and a smaller holdback are affordable.
const BUSY: f64 = 200.0;
pub const ATTEMPTS: u32 = 3;
pub const TRIAL_SHARE: f64 = 0.5;

named_enum! {
    /// One bit for each session.
    Metric {
        /// The tool was used on the first opportunity.
        Usage = "usage",
        /// The first opportunity succeeded, where that is known.
        Outcome = "outcome",
        /// The same, with unknown counted as failure.
        Confirmed = "confirmed",
        /// The tool was called where it did not belong.
        Misuse = "misuse",
    }
}

impl Metric {
    pub const ALL: [Metric; 4] =
        [Metric::Usage, Metric::Outcome, Metric::Confirmed, Metric::Misuse];
}

/// One value for each metric.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Metrics<T> {
    pub usage: T,
    pub outcome: T,
    pub confirmed: T,
    pub misuse: T,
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

named_enum! {
    Verdict {
        Continue = "continue",
        Keep = "keep",
        InvalidData = "invalid",
        WorseOutcomes = "worse_outcomes",
        MoreMisuse = "more_misuse",
        Ineffective = "ineffective",
        Inconclusive = "inconclusive",
    }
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
        let (margin, holdback_share) =
            if relevant_a_night < BUSY { (0.10, 0.8) } else { (0.05, 0.9) };
        Rule {
            baseline,
            known,
            margin,
            attempt,
            nights,
            require_improvement: false,
            holdback_share,
        }
    }

    pub fn decide(&self, tables: &Metrics<Table>, is_last_night: bool) -> Verdict {
        if Metric::ALL
            .iter()
            .any(|&metric| tables[metric].log_evidence_of_skew(TRIAL_SHARE) >= SKEWED.ln())
        {
            return Verdict::InvalidData;
        }
        if let Some(harm) = self.harm(tables, TRIAL_SHARE) {
            return harm;
        }
        let shown = |metric, side, margin, needed| {
            self.is_shown(tables, (metric, side, margin), needed, TRIAL_SHARE)
        };
        if shown(Metric::Usage, Below, WORTHWHILE_LIFT, SHOWN) {
            return Verdict::Ineffective;
        }
        // Each retry must clear a higher bar, so that three tries risk little more than one.
        let retry = self.attempt.clamp(1, ATTEMPTS) as usize - 1;
        let (needed, last_look) = ([20.0, 40.0, 80.0][retry], [1.96, 2.24, 2.50][retry]);
        let guarded = |metric: Metric, side, margin| {
            shown(metric, side, margin, needed)
                || (is_last_night && tables[metric].z_score(side, margin) >= last_look)
        };
        let keep = shown(Metric::Usage, Above, 0.0, needed)
            && guarded(Metric::Outcome, Above, -self.margin)
            && guarded(Metric::Confirmed, Above, -self.margin * self.known)
            && guarded(Metric::Misuse, Below, self.margin)
            && (!self.require_improvement || shown(Metric::Outcome, Above, 0.0, needed));
        match (keep, is_last_night) {
            (true, _) => Verdict::Keep,
            (false, true) => Verdict::Inconclusive,
            (false, false) => Verdict::Continue,
        }
    }

    /// The one check that goes on after a keep.
    pub fn harm(&self, tables: &Metrics<Table>, share: f64) -> Option<Verdict> {
        let harms = [
            (Metric::Outcome, Below, Verdict::WorseOutcomes),
            (Metric::Misuse, Above, Verdict::MoreMisuse),
        ];
        let mut shown = harms
            .into_iter()
            .filter(|&(metric, side, _)| self.is_shown(tables, (metric, side, 0.0), SHOWN, share));
        shown.next().map(|(.., verdict)| verdict)
    }

    pub fn outcomes_improved(&self, tables: &Metrics<Table>) -> bool {
        self.is_shown(tables, (Metric::Outcome, Above, 0.0), SHOWN, TRIAL_SHARE)
    }

    fn is_shown(
        &self,
        tables: &Metrics<Table>,
        (metric, side, margin): (Metric, Side, f64),
        needed: f64,
        share: f64,
    ) -> bool {
        tables[metric].log_evidence(side, margin, self.baseline[metric], share) >= needed.ln()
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
