//! A session's one row in a trial, and what many such rows add up to.

use serde::{Deserialize, Serialize};
use toolhone_base::Arm;

use super::observe::WINDOW_MS;
use super::rule::{Metrics, Observation, SKEWED};
use crate::stats::{Rate, Table};
use crate::text::count;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SessionRow {
    /// The key of its name.
    pub session: u64,
    /// It is counted from then on.
    pub closes: i64,
    /// For a session with no exposure, the arm that its name would have given it.
    pub arm: Arm,
    pub is_exposed: bool,
    pub observation: Observation,
    pub effort: Effort,
}

impl SessionRow {
    /// For a session whose first work was at `time`.
    pub fn unexposed(session: u64, time: i64, arm: Arm) -> SessionRow {
        let (observation, effort) = Default::default();
        SessionRow {
            session,
            closes: time + WINDOW_MS,
            arm,
            is_exposed: false,
            observation,
            effort,
        }
    }

    /// Events may expire or be damaged under a trial, so a row never gives way to one made of less.
    pub fn replaces(&self, known: &SessionRow) -> bool {
        let standing = |row: &SessionRow| (row.is_exposed, -row.closes, row.effort.requests);
        standing(self) >= standing(known)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Effort {
    pub requests: u64,
    pub calls: u64,
    pub tokens: u64,
}

/// Sessions of which only a half has arrived; each control, then treatment.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Missing {
    /// They have requests, and no exposure.
    pub exposures: [u64; 2],
    /// They have an exposure, and no request.
    pub requests: [u64; 2],
}

impl Missing {
    /// What is wrong, if chance does not explain how the losses fall on the arms.
    pub fn unevenness(&self, share: f64) -> Option<String> {
        let is_uneven = |([control, treatment], _): &([u64; 2], _)| {
            let [control, treatment] = [*control, *treatment].map(|total| Rate { count: 0, total });
            Table { control, treatment }.log_evidence_of_skew(share) >= SKEWED.ln()
        };
        let losses = [(self.exposures, "exposures"), (self.requests, "requests")];
        let ([control, treatment], what) = losses.into_iter().find(is_uneven)?;
        Some(format!(
            "the {what} of {control} control and {} are missing, which is too uneven for chance; \
             check how traces are sampled, and that every arm's logs arrive",
            count(treatment, "treatment session")
        ))
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    /// When the last of its sessions closes.
    pub closes: i64,
    pub tables: Metrics<Table>,
    /// Control, then treatment.
    pub effort: [Effort; 2],
    pub missing: Missing,
}

impl Tally {
    pub fn of<'a>(rows: impl IntoIterator<Item = &'a SessionRow>) -> Tally {
        let mut tally = Tally::default();
        for row in rows {
            let arm = usize::from(row.arm == Arm::Treatment);
            tally.closes = tally.closes.max(row.closes);
            if row.is_exposed {
                tally.tables.add(row.arm, row.observation);
                tally.effort[arm].add(row.effort);
                tally.missing.requests[arm] += u64::from(row.effort.requests == 0);
            } else {
                tally.missing.exposures[arm] += 1;
            }
        }
        tally
    }

    pub fn add(&mut self, other: &Tally) {
        self.tables = Metrics::of(|metric| self.tables[metric].plus(other.tables[metric]));
        for arm in 0..2 {
            self.effort[arm].add(other.effort[arm]);
            self.missing.exposures[arm] += other.missing.exposures[arm];
            self.missing.requests[arm] += other.missing.requests[arm];
        }
    }
}

impl Effort {
    fn add(&mut self, other: Effort) {
        self.requests += other.requests;
        self.calls += other.calls;
        self.tokens += other.tokens;
    }
}
