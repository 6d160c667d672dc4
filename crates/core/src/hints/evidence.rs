//! One test over the hints of all tools, with one bet for each session.
//!
//! A session's opportunities may share a cause or an outcome, so their gains are added and not
//! multiplied. Each bettor stakes on the first few of them, a number that is fixed beforehand. The
//! winnings are then a supermartingale over sessions, as in `stats/betting.rs`.

use serde::{Deserialize, Serialize};
use toolhone_base::{Arm, ToolId};

use crate::stats::{Side, Table, log_mean};
use crate::trials::{Metric, Metrics};

/// The share of its wealth that each bettor stakes on an opportunity, and on how many of a session's.
const STAKES: [(f64, usize); 4] = [(0.12, 8), (0.24, 4), (0.32, 3), (0.48, 2)];

/// The rates that bets are centred on. They affect speed only.
pub const USUAL: Metrics<f64> = Metrics { usage: 0.5, outcome: 0.75, confirmed: 0.7, misuse: 0.05 };

/// The first moment in a session at which the hook spoke of a tool, or would have.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Opportunity {
    pub tool: ToolId,
    pub arm: Arm,
    /// The treatment's share at the time.
    pub share: f64,
    pub used: bool,
    pub succeeded: Option<bool>,
    pub misused: bool,
}

impl Opportunity {
    fn bit(&self, metric: Metric) -> Option<bool> {
        match metric {
            Metric::Usage => Some(self.used),
            Metric::Outcome => self.succeeded,
            Metric::Confirmed => Some(self.succeeded == Some(true)),
            Metric::Misuse => Some(self.misused),
        }
    }

    /// What a bet that treatment minus control is above `margin` gains, from -1 to 1.
    fn gain(&self, metric: Metric, margin: f64) -> f64 {
        let (Some(bit), true) = (self.bit(metric), self.share < 1.0) else { return 0.0 };
        let (usual, share) = (USUAL[metric], self.share);
        let weight = if self.arm == Arm::Treatment { 1.0 / share } else { -1.0 / (1.0 - share) };
        let widest = usual.max(1.0 - usual) / share.min(1.0 - share) + margin.abs();
        ((f64::from(u8::from(bit)) - usual) * weight - margin) / widest
    }
}

/// Sessions, each with its opportunities in order.
pub struct Evidence<'a>(pub Vec<Vec<&'a Opportunity>>);

impl Evidence<'_> {
    /// The log of the evidence that treatment minus control lies on `side` of `margin`.
    pub fn log(&self, metric: Metric, side: Side, margin: f64) -> f64 {
        log_mean(&STAKES.map(|(stake, most)| {
            let gain = |session: &Vec<&Opportunity>| {
                session.iter().take(most).map(|it| it.gain(metric, margin)).sum::<f64>()
            };
            self.0.iter().map(|session| (stake * side.sign() * gain(session)).ln_1p()).sum()
        }))
    }

    pub fn table(&self, metric: Metric, is_counted: impl Fn(&Opportunity) -> bool) -> Table {
        let mut table = Table::default();
        for opportunity in self.0.iter().flatten().filter(|it| is_counted(it)) {
            opportunity.bit(metric).into_iter().for_each(|bit| table.add(opportunity.arm, bit));
        }
        table
    }
}
