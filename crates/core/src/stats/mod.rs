//! Intervals and sequential tests.

mod betting;

use std::hash::Hash;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use betting::{SHOWN, Side, Table, log_mean, sign_evidence};

/// The `z` of a one-sided 95% bound, and of a 95% interval.
pub const ONE_SIDED: f64 = 1.645;
pub const TWO_SIDED: f64 = 1.96;

/// A count out of a total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rate {
    pub count: u64,
    pub total: u64,
}

impl Rate {
    pub fn add(&mut self, counts: bool) {
        self.count += u64::from(counts);
        self.total += 1;
    }

    pub fn share(self) -> Option<f64> {
        (self.total > 0).then(|| self.count as f64 / self.total as f64)
    }

    /// Wilson's score interval.
    pub fn wilson(self, z: f64) -> (f64, f64) {
        let Some(share) = self.share() else { return (0.0, 1.0) };
        let weight = z * z / self.total as f64;
        let spread = (weight * (share * (1.0 - share) + weight / 4.0)).sqrt();
        let end =
            |sign: f64| ((share + weight / 2.0 + sign * spread) / (1.0 + weight)).clamp(0.0, 1.0);
        (end(-1.0), end(1.0))
    }
}

/// To three places, so that JSON stays readable.
pub fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

impl FromIterator<bool> for Rate {
    fn from_iter<Items: IntoIterator<Item = bool>>(items: Items) -> Rate {
        let mut rate = Rate::default();
        items.into_iter().for_each(|counts| rate.add(counts));
        rate
    }
}

/// Each distinct item with its count: the commonest first, and of equals the least.
pub fn commonest<T: Ord + Hash>(items: impl Iterator<Item = T>) -> Vec<(T, u64)> {
    let counts = items.counts().into_iter().map(|(item, count)| (item, count as u64));
    counts.sorted_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wilson_matches_a_textbook_case() {
        let (low, high) = Rate { count: 40, total: 50 }.wilson(1.96);
        assert_eq!((rounded(low), rounded(high)), (0.670, 0.888));
    }
}
