//! Plays trials on made-up sessions through the real decision rule.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use toolhone_base::Arm;

use super::rule::{Metrics, Observation, Opportunity, Rule, TRIAL_SHARE, Verdict};
use crate::stats::{Table, rounded};

/// Traffic, and what the text does. Effects are treatment minus control.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Scenario {
    /// Sessions a night in which the tool fits.
    pub relevant: f64,
    /// Sessions a night in which it does not.
    pub others: f64,
    pub usage_effect: f64,
    pub outcome_effect: f64,
    pub misuse_effect: f64,
    /// The share of the treatment's failures that are logged as unknown.
    pub hidden_failures: f64,
    /// In both arms, usage gains this much a night and outcomes a third of it, for 30 nights
    /// that begin two weeks before the trial.
    pub trend: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Forecast {
    pub runs: usize,
    /// The share of runs that kept the text.
    pub kept: f64,
    pub verdicts: BTreeMap<Verdict, f64>,
    pub median_nights: u32,
    /// Nine runs in ten had ended by then.
    pub slow_nights: u32,
    pub median_sessions: u64,
}

pub fn simulate(rule: &Rule, scenario: &Scenario, runs: usize, seed: u64) -> Forecast {
    simulate_from(Metrics::default(), 0, rule, scenario, runs, seed)
}

/// Goes on from the counts of a trial that has had `nights` already.
pub fn simulate_from(
    tables: Metrics<Table>,
    nights: u32,
    rule: &Rule,
    scenario: &Scenario,
    runs: usize,
    seed: u64,
) -> Forecast {
    let mut seeds = Rng::with_seed(seed);
    let randoms: Vec<Rng> = (0..runs.max(1)).map(|_| seeds.fork()).collect();
    let play = |mut random| play(tables, nights, rule, scenario, &mut random);
    let mut ends: Vec<(u32, Verdict)> = randoms.into_par_iter().map(play).collect();
    ends.sort();
    let share = |(verdict, count)| (verdict, rounded(count as f64 / ends.len() as f64));
    let verdicts =
        BTreeMap::from_iter(ends.iter().map(|end| end.1).counts().into_iter().map(share));
    let median_nights = ends[ends.len() / 2].0;
    Forecast {
        runs: ends.len(),
        kept: verdicts.get(&Verdict::Keep).copied().unwrap_or(0.0),
        verdicts,
        median_nights,
        slow_nights: ends[ends.len() * 9 / 10].0,
        median_sessions: (f64::from(median_nights) * scenario.relevant) as u64,
    }
}

fn play(
    mut tables: Metrics<Table>,
    nights: u32,
    rule: &Rule,
    scenario: &Scenario,
    random: &mut Rng,
) -> (u32, Verdict) {
    for night in nights + 1..=rule.nights {
        add_night(&mut tables, rule, scenario, night, random);
        match rule.decide(&tables, night == rule.nights) {
            Verdict::Continue => {}
            verdict => return (night, verdict),
        }
    }
    (rule.nights, Verdict::Inconclusive)
}

fn add_night(
    tables: &mut Metrics<Table>,
    rule: &Rule,
    scenario: &Scenario,
    night: u32,
    random: &mut Rng,
) {
    // Fractions add up over the nights, so half a session a night is one every other night.
    let tonight =
        |rate: f64| (rate * f64::from(night)) as u64 - (rate * f64::from(night - 1)) as u64;
    let relevant = tonight(scenario.relevant);
    let drift = scenario.trend * f64::from((night + 14).min(30));
    for session in 0..relevant + tonight(scenario.others) {
        let mut chance = |probability: f64| random.f64() < probability;
        let is_treated = chance(TRIAL_SHARE);
        let effect = |size: f64| if is_treated { size } else { 0.0 };
        let first_opportunity = (session < relevant).then(|| {
            let used = chance(rule.baseline.usage + drift + effect(scenario.usage_effect));
            let succeeded =
                chance(rule.baseline.outcome + drift / 3.0 + effect(scenario.outcome_effect));
            let is_known =
                chance(rule.known) && (succeeded || !chance(effect(scenario.hidden_failures)));
            Opportunity { used, succeeded: is_known.then_some(succeeded) }
        });
        let misused = chance(rule.baseline.misuse + effect(scenario.misuse_effect));
        let arm = if is_treated { Arm::Treatment } else { Arm::Control };
        tables.add(arm, Observation { first_opportunity, misused });
    }
}
