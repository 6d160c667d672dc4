//! A test of two rates that stays valid however often it is read.
//!
//! Each session is a bet against a claim about treatment minus control. If the claim is true, the
//! winnings are a non-negative supermartingale, so by Ville's inequality they ever reach `1/α`
//! with a probability of at most `α`. See Waudby-Smith and Ramdas, "Estimating means of bounded
//! random variables by betting" (2024).

use serde::{Deserialize, Serialize};
use toolhone_base::Arm;

use super::Rate;

/// Evidence at which a claim counts as shown: it is reached wrongly at most once in twenty trials.
pub const SHOWN: f64 = 20.0;
/// Enough to find a bound to nine places.
const HALVINGS: usize = 30;

/// The fractions of its wealth that each bettor stakes; the evidence is their mean.
const STAKES: [f64; 4] = [0.1, 0.2, 0.4, 0.8];

/// The bets that `sign_evidence` is the mean of.
const BETS: u32 = 50;

/// What is claimed of treatment minus control.
#[derive(Clone, Copy)]
pub enum Side {
    Above,
    Below,
}

impl Side {
    pub fn sign(self) -> f64 {
        match self {
            Side::Above => 1.0,
            Side::Below => -1.0,
        }
    }
}

/// Sessions with a one, out of those counted, in each arm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub control: Rate,
    pub treatment: Rate,
}

impl Table {
    pub fn add(&mut self, arm: Arm, one: bool) {
        match arm {
            Arm::Control => self.control.add(one),
            Arm::Treatment => self.treatment.add(one),
        }
    }

    pub fn plus(self, other: Table) -> Table {
        let sum = |a: Rate, b: Rate| Rate { count: a.count + b.count, total: a.total + b.total };
        Table {
            control: sum(self.control, other.control),
            treatment: sum(self.treatment, other.treatment),
        }
    }

    pub fn sessions(&self) -> u64 {
        self.control.total + self.treatment.total
    }

    pub fn difference(&self) -> Option<f64> {
        Some(self.treatment.share()? - self.control.share()?)
    }

    /// The log of the evidence that the difference lies on `side` of `margin`. `baseline` is the
    /// rate before the trial, which affects speed only; `share` is the treatment's, within (0, 1).
    pub fn log_evidence(&self, side: Side, margin: f64, baseline: f64, share: f64) -> f64 {
        let cells = |rate: Rate, weight: f64| {
            [(rate.total - rate.count, -baseline * weight), (rate.count, (1.0 - baseline) * weight)]
        };
        let cells = [cells(self.control, -1.0 / (1.0 - share)), cells(self.treatment, 1.0 / share)];
        let widest = 1.0 / share.min(1.0 - share) + margin.abs();
        let wealth = STAKES.map(|stake| {
            let gain = |&(count, estimate): &(u64, f64)| {
                count as f64 * (stake * side.sign() * (estimate - margin) / widest).ln_1p()
            };
            cells.as_flattened().iter().map(gain).sum::<f64>()
        });
        log_mean(&wealth)
    }

    /// A one-sided 95% bound that holds at any time: the lower for `Above`, the upper for `Below`.
    pub fn bound(&self, side: Side, baseline: f64, share: f64) -> f64 {
        let (mut shown, mut open) = (-side.sign(), side.sign());
        for _ in 0..HALVINGS {
            let middle = f64::midpoint(shown, open);
            if self.log_evidence(side, middle, baseline, share) >= SHOWN.ln() {
                shown = middle
            } else {
                open = middle
            }
        }
        shown
    }

    /// The log of the evidence that the arms are not filled in the ratio that `share` gives.
    pub fn log_evidence_of_skew(&self, share: f64) -> f64 {
        let all = |rate: Rate| Rate { count: rate.total, ..rate };
        let sizes = Table { control: all(self.control), treatment: all(self.treatment) };
        sizes.log_evidence(Side::Above, 0.0, 0.0, share).max(sizes.log_evidence(
            Side::Below,
            0.0,
            0.0,
            share,
        ))
    }

    /// The Agresti-Caffo score. It is valid for a single look only.
    pub fn z_score(&self, side: Side, margin: f64) -> f64 {
        let smoothed = |rate: Rate| {
            let size = rate.total as f64 + 2.0;
            let share = (rate.count as f64 + 1.0) / size;
            (share, share * (1.0 - share) / size)
        };
        let (control, treatment) = (smoothed(self.control), smoothed(self.treatment));
        side.sign() * (treatment.0 - control.0 - margin) / (control.1 + treatment.1).sqrt()
    }
}

/// Evidence that a coin falls one way more often than not. Each bet is a likelihood
/// ratio against a fair coin, so the chance that their mean ever reaches 20 wrongly is at most 5%.
pub fn sign_evidence(this_way: usize, other_way: usize) -> f64 {
    let bet = |step: u32| {
        let stake = (f64::from(step) + 0.5) / f64::from(BETS);
        (1.0 + stake).powi(this_way as i32) * (1.0 - stake).powi(other_way as i32)
    };
    (0..BETS).map(bet).sum::<f64>() / f64::from(BETS)
}

/// The log of the mean of some amounts, from their logs.
pub fn log_mean(logs: &[f64]) -> f64 {
    let top = logs.iter().copied().fold(f64::MIN, f64::max);
    top + (logs.iter().map(|log| (log - top).exp()).sum::<f64>() / logs.len() as f64).ln()
}

#[cfg(test)]
impl Table {
    pub fn of(control_total: u64, control: u64, treatment_total: u64, treatment: u64) -> Self {
        Table {
            control: Rate { count: control, total: control_total },
            treatment: Rate { count: treatment, total: treatment_total },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn the_reference_vectors_hold() {
        let near = |found: f64, expected: f64, within: f64| {
            assert!((found - expected).abs() < within, "{found} is not {expected}")
        };
        near(Table::of(1, 0, 1, 1).log_evidence(Side::Above, 0.0, 0.2, 0.5).exp(), 1.409, 1e-9);
        let lopsided = Table::of(20, 12, 180, 72);
        near(lopsided.log_evidence(Side::Below, 0.0, 0.6, 0.9).exp(), 2.394295, 1e-6);
        near(lopsided.bound(Side::Below, 0.6, 0.9), 0.1889, 1e-4);

        let (usage, outcome) = (Table::of(220, 44, 230, 138), Table::of(200, 120, 205, 127));
        let (confirmed, misuse) = (Table::of(220, 120, 230, 127), Table::of(440, 13, 460, 15));
        for (table, side, margin, baseline, expected) in [
            (usage, Side::Above, 0.0, 0.2, 32.012612),
            (usage, Side::Below, 0.1, 0.2, -8.555494),
            (outcome, Side::Below, 0.0, 0.6, -2.124180),
            (misuse, Side::Above, 0.0, 0.03, -0.721434),
            (outcome, Side::Above, -0.1, 0.6, 2.138292),
            (confirmed, Side::Above, -0.09, 0.54, 1.301791),
            (misuse, Side::Below, 0.1, 0.03, 20.768831),
        ] {
            near(table.log_evidence(side, margin, baseline, 0.5), expected, 1e-6);
        }
        near(outcome.z_score(Side::Above, -0.1), 2.4729, 1e-4);
        near(confirmed.z_score(Side::Above, -0.09), 2.0692, 1e-4);
        near(usage.log_evidence_of_skew(0.5), -2.641530, 1e-6);
    }
}
