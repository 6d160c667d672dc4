//! Reduces a session to one bit for each metric, blind to its arm.

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use toolhone_base::time::DAY_MS;
use toolhone_base::{Arm, Decision, TrialId};

use super::rule::{Metrics, Observation, Opportunity, Rule};
use super::tally::{Effort, SessionRow};
use crate::judge::OUT_OF_PLACE;
use crate::stats::{Rate, Table};
use crate::teacher::episode::{Episode, episodes};
use crate::teacher::history::{History, ToolIndex};
use crate::teacher::judging::Rankings;

/// A session is watched for this long after its first exposure, and counted once that has passed.
pub const WINDOW_MS: i64 = DAY_MS;
/// A client may run its hook just after it has logged the first prompt.
pub const EARLY_MS: i64 = 5 * 60 * 1000;
/// The share of outcomes that is taken to be known where none has been yet, as `simulate` takes it.
const USUALLY_KNOWN: f64 = 0.9;

/// Reads sessions for one tool.
pub struct Observer<'a> {
    pub history: &'a History,
    pub tool: ToolIndex,
    /// The tool's position for the judge that ranked the requests.
    pub judged_as: usize,
    pub rankings: &'a Rankings,
}

impl Observer<'_> {
    /// The sessions that were exposed to a phase of a trial.
    pub fn exposed(&self, phase: &TrialId) -> Vec<SessionRow> {
        let exposures = self.history.exposures.get(phase).into_iter().flatten();
        let observe = |&(session, exposed, arm): &(u32, i64, Arm)| {
            let closes = exposed + WINDOW_MS;
            let mut episodes = episodes(self.history, session, exposed - WINDOW_MS..closes);
            episodes.retain(|episode| episode.request.time >= exposed - EARLY_MS);
            let effort = Effort {
                requests: episodes.len() as u64,
                calls: episodes.iter().map(|episode| episode.calls().count() as u64).sum(),
                tokens: episodes.iter().map(|episode| episode.tokens).sum(),
            };
            let (session, observation) =
                (self.history.sessions[session as usize].key, self.session(&episodes));
            SessionRow { session, closes, arm, is_exposed: true, observation, effort }
        };
        exposures.map(observe).collect()
    }

    fn session(&self, episodes: &[Episode<'_>]) -> Observation {
        let first = episodes.iter().find(|episode| self.fits(episode) == Some(true));
        Observation {
            first_opportunity: first.map(|episode| Opportunity {
                used: episode.called(self.tool),
                succeeded: episode.succeeded,
            }),
            misused: episodes
                .iter()
                .any(|episode| episode.called(self.tool) && self.fits(episode) == Some(false)),
        }
    }

    /// Whether the tool belonged in a request: as logged or asked, or else by the request's words.
    pub fn fits(&self, episode: &Episode<'_>) -> Option<bool> {
        let steps = episode.steps.iter().filter(|step| step.tool == self.tool);
        if let Some(logged) = steps.filter_map(|step| step.decision).map(Decision::is_fit).max() {
            return Some(logged);
        }
        // A complaint follows only a skip, so it would count in one arm more than in the other.
        let mut asks = self.history.asks_in(episode.request).iter();
        if asks.any(|(tool, ask)| *tool == self.tool && ask.complaint.is_none()) {
            return Some(true);
        }
        if episode.is_repair || episode.is_decided() {
            return None;
        }
        let ranking = self.rankings.get(episode.request.text)?;
        match ranking.best() {
            Some(best) if best == self.judged_as => ranking.likely().map(|_| true),
            _ => (ranking.score_of(self.judged_as) < OUT_OF_PLACE).then_some(false),
        }
    }
}

/// The rule for a trial, from the sessions before it, and the traffic that it can expect:
/// relevant sessions and other sessions a night. `episodes` are in the order of their sessions.
pub fn baseline(
    observer: &Observer<'_>,
    episodes: &[Episode<'_>],
    attempt: u32,
    nights: u32,
) -> (Rule, f64, f64) {
    // As one arm of a trial that has not begun.
    let mut before: Metrics<Table> = Metrics::default();
    let sessions = episodes.par_chunk_by(|a, b| a.request.session == b.request.session);
    let observed: Vec<_> = sessions.map(|session| observer.session(session)).collect();
    observed.into_iter().for_each(|session| before.add(Arm::Control, session));
    let before = Metrics::of(|metric| before[metric].control);
    let days: HashSet<i64> =
        episodes.iter().map(|episode| episode.request.time.div_euclid(DAY_MS)).dedup().collect();
    // Long silences are holidays or gaps in the logs, and say nothing of the traffic to come.
    let span = days.iter().max().zip(days.iter().min()).map_or(1, |(last, first)| last - first + 1);
    let nightly = |sessions: u64| sessions as f64 / span.min(2 * days.len().max(1) as i64) as f64;
    let rates = Metrics::of(|metric| before[metric].share().unwrap_or(0.5));
    let known = Rate { count: before.outcome.total, total: before.usage.total }.share();
    let known = known.filter(|&known| known > 0.0).unwrap_or(USUALLY_KNOWN);
    let relevant = nightly(before.usage.total);
    let others = nightly(before.misuse.total - before.usage.total);
    (Rule::new(rates, known, relevant, attempt, nights), relevant, others)
}
