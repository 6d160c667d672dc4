//! One round's choice: is a tool needed, which, does it survive review, and does it pass the gate.

use serde_json::Value;
use toolhone_core::Tool;
use toolhone_core::discovery::Match;
use toolhone_core::stats::{ONE_SIDED, rounded};
use toolhone_core::text::percent;

use super::round::{Candidate, Round, Stage, Status};
use crate::arguments;

/// Below this, nothing fits well enough to be called a selection.
const NEEDED: f32 = 0.25;
const HALF: f64 = 0.5;

const ALTERNATIVES: usize = 3;
/// A rival within this confidence has as good a claim.
const MARGIN: f64 = 0.05;
/// A rival that the judge ranks within this share of the best is not told apart by it.
const EQUAL_STANDING: f32 = 0.9;
/// Below this, a score rounds to nothing where it is shown.
const RELATED: f32 = 0.01;

/// Fewer past calls than this say nothing of a tool.
const FEWEST_CALLS: u64 = 5;

/// A tool that could be chosen.
pub struct Choice<'a> {
    pub tool: &'a Tool,
    pub found: Match<'a>,
    pub confidence: f64,
}

impl Choice<'_> {
    fn candidate(&self) -> Candidate {
        Candidate {
            tool: self.tool.id.clone(),
            confidence: rounded(self.confidence),
            gated: self.tool.is_gated(),
        }
    }

    /// Evidence against it that the selection did not use.
    fn objection(&self, given: Option<&Value>) -> Option<String> {
        let success = self.found.entry.success;
        let mostly_fails = success.total >= FEWEST_CALLS && success.wilson(ONE_SIDED).1 < HALF;
        let by_example = self
            .found
            .veto
            .map(|scenario| format!("the request is like its not-example `{scenario}`"));
        by_example
            .or_else(|| {
                Some(format!(
                    "the arguments do not fit its schema: {}",
                    arguments::breach(self.tool.schema(), given?)?
                ))
            })
            .or_else(|| {
                mostly_fails.then(|| {
                    format!(
                        "only {} of its past calls succeeded",
                        percent(success.share().unwrap_or(0.0))
                    )
                })
            })
    }
}

/// Selects and reviews. `choices` gives the candidates without the named ones, best first.
pub fn select<'a, E>(
    round: &mut Round,
    given: Option<&Value>,
    mut choices: impl FnMut(&[&str]) -> Result<Vec<Choice<'a>>, E>,
) -> Result<Option<&'a Tool>, E> {
    let mut rejected: Vec<&str> = Vec::new();
    loop {
        let candidates = choices(&rejected)?;
        let best = candidates
            .first()
            .filter(|best| best.found.score.max(best.confidence as f32) >= NEEDED);
        if rejected.is_empty() {
            round.needs_tool = best.is_some();
            match best {
                Some(_) => round.enter(Stage::Need, Status::Pending, "a tool fits the request"),
                None => {
                    round.enter(Stage::Need, Status::Skipped, "no tool is needed, or none fits")
                }
            }
        }
        let Some(best) = best.filter(|_| rejected.len() <= ALTERNATIVES) else {
            if let Some(review) =
                round.trail.last().filter(|_| round.needs_tool).map(|step| step.reason.clone())
            {
                round.enter(Stage::Gate, Status::Skipped, format!("{review}; no other tool fits"));
            }
            return Ok(None);
        };
        round.selected_tool = Some(best.candidate());
        let others = candidates[1..].iter().filter(|other| other.found.score >= RELATED);
        round.alternatives = others.take(ALTERNATIVES).map(Choice::candidate).collect();
        let why = best.found.triggers.join("; ");
        round.enter(
            Stage::Select,
            Status::AwaitingConfidence,
            if why.is_empty() { "the best match" } else { &why },
        );
        if let Some(objection) = best.objection(given) {
            round.enter(
                Stage::Review,
                Status::Pending,
                format!("overturned {}: {objection}", best.tool.id),
            );
            round.overturned.extend(round.selected_tool.take());
            rejected.push(&best.tool.id);
            continue;
        }
        // Triggers can make two tools equally sure; then the judge must prefer one.
        let is_rival = |other: &&Choice<'_>| {
            best.confidence - other.confidence < MARGIN
                && other.found.standing >= EQUAL_STANDING * best.found.standing
                && other.objection(given).is_none()
        };
        let verdict = match candidates.get(1).filter(is_rival) {
            Some(rival) => {
                round.selected_tool = Some(Candidate {
                    confidence: rounded(best.confidence.min(HALF)),
                    ..best.candidate()
                });
                format!("{} fits about as well", rival.tool.id)
            }
            None => "nothing speaks against it".into(),
        };
        round.enter(Stage::Review, Status::AwaitingConfidence, verdict);
        return Ok(Some(best.tool));
    }
}

/// What may be called.
pub struct Policy<'a> {
    pub threshold: f64,
    /// Ids, `<server>/*` or `*`.
    pub allow: &'a [String],
    pub deny: &'a [String],
}

impl Policy<'_> {
    pub fn allows(&self, tool: &Tool) -> bool {
        lists(self.allow, tool)
    }

    pub fn gate(&self, tool: &Tool, confidence: f64) -> (Status, String) {
        let threshold = self.threshold;
        if confidence < threshold {
            (Status::Skipped, format!("the confidence of {confidence} is under {threshold}"))
        } else if lists(self.deny, tool) {
            (Status::UserDenied, "the tool is denied".into())
        } else if tool.is_gated() && !self.allows(tool) {
            (Status::Pending, "it can write, delete or execute, and waits for --allow".into())
        } else {
            (Status::Approved, format!("the confidence of {confidence} reaches {threshold}"))
        }
    }
}

fn lists(patterns: &[String], tool: &Tool) -> bool {
    patterns.iter().any(|pattern| {
        [&*tool.id, "*"].contains(&&**pattern) || pattern.strip_suffix("/*") == Some(&tool.server)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gate_opens_at_the_threshold_and_only_for_what_is_allowed() {
        let [read, write] =
            ["get", "write"].map(|name| Tool::from_json("s", serde_json::json!({"name": name})));
        let closed = Policy { threshold: 0.7, allow: &[], deny: &[] };
        assert_eq!(closed.gate(&read, 0.69).0, Status::Skipped);
        assert_eq!(closed.gate(&read, rounded(0.7_f32.into())).0, Status::Approved);
        assert_eq!(closed.gate(&write, 1.0).0, Status::Pending);
        let all = ["s/*".to_owned()];
        assert_eq!(Policy { allow: &all, ..closed }.gate(&write, 1.0).0, Status::Approved);
        assert_eq!(
            Policy { allow: &all, deny: &all, ..closed }.gate(&write, 1.0).0,
            Status::UserDenied
        );
    }
}
