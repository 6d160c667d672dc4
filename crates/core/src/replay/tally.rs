//! What the pairs of a replay add up to. Only those that differ are evidence.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stats::{Rate, SHOWN, sign_evidence};
use crate::text::count;

/// The pairs that must differ, all one way, for any verdict.
pub const FEWEST_DECIDING: usize = 7;
/// A draft is never better while it steals more than one request for so many that it wins.
const WINS_FOR_A_STEAL: i64 = 4;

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
#[schemars(rename = "ReplayVerdict")]
pub enum Verdict {
    Better,
    Worse,
    #[default]
    Unclear,
}

/// What the draft did to one request.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effect {
    Won,
    Lost,
    Stolen,
    Returned,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub pairs: usize,
    /// The tool's own requests that only the draft gets, and that only the present text gets.
    pub won: usize,
    pub lost: usize,
    /// Others' requests that only the draft takes, and that only the present text takes.
    pub stolen: usize,
    pub returned: usize,
    /// How often the tool was chosen for its own requests, and for others'.
    pub chosen: Sides,
    pub steals: Sides,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Sides {
    pub present: Rate,
    pub draft: Rate,
}

/// A replay as a trial keeps it, with no words of any request.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Replayed {
    pub verdict: Verdict,
    #[serde(flatten)]
    pub tally: Tally,
    /// The e-value that the draft is better. 20 decides.
    pub evidence: f64,
    pub model: String,
}

impl Tally {
    /// Takes whether the tool was chosen with the present text, and with the draft.
    pub fn add(&mut self, is_own: bool, present: bool, draft: bool) -> Option<Effect> {
        self.pairs += 1;
        let sides = if is_own { &mut self.chosen } else { &mut self.steals };
        sides.present.add(present);
        sides.draft.add(draft);
        let (count, effect) = match (is_own, draft) {
            _ if present == draft => return None,
            (true, true) => (&mut self.won, Effect::Won),
            (true, false) => (&mut self.lost, Effect::Lost),
            (false, true) => (&mut self.stolen, Effect::Stolen),
            (false, false) => (&mut self.returned, Effect::Returned),
        };
        *count += 1;
        Some(effect)
    }

    pub fn evidence(&self) -> f64 {
        sign_evidence(self.won + self.returned, self.lost + self.stolen)
    }

    pub fn verdict(&self) -> Verdict {
        let (gain, theft) = self.balances();
        let is_greedy = theft > 0 && theft * WINS_FOR_A_STEAL > gain;
        if sign_evidence(self.lost + self.stolen, self.won + self.returned) >= SHOWN
            || (is_greedy && sign_evidence(self.stolen, self.returned) >= SHOWN)
        {
            Verdict::Worse
        } else if self.evidence() >= SHOWN && !is_greedy {
            Verdict::Better
        } else {
            Verdict::Unclear
        }
    }

    /// For choosing among candidates, where a steal costs two wins.
    pub fn merit(&self) -> i64 {
        let (gain, theft) = self.balances();
        gain - 2 * theft
    }

    fn balances(&self) -> (i64, i64) {
        (self.won as i64 - self.lost as i64, self.stolen as i64 - self.returned as i64)
    }
}

impl Replayed {
    pub fn in_words(&self) -> String {
        let Tally { pairs, won, lost, stolen, .. } = self.tally;
        format!(
            "replayed {} (won {won}, lost {lost} and stole {stolen} in {})",
            self.verdict,
            count(pairs, "pair")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seven_to_none_ten_to_one_and_twelve_to_two_just_decide() {
        for (won, lost) in [(FEWEST_DECIDING, 0), (10, 1), (12, 2)] {
            assert!(
                sign_evidence(won, lost) >= SHOWN && sign_evidence(won - 1, lost) < SHOWN,
                "{won} to {lost}"
            );
        }
    }
}
