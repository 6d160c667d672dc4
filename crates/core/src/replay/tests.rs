//! Made-up models play whole replays.

use std::cell::RefCell;

use fastrand::Rng;

use super::plan::{Batch, Posed};
use super::*;

const RUNS: u64 = 2000;

/// How often each text is chosen for the tool's own requests, and for its rivals'.
#[derive(Clone, Copy)]
struct Rates {
    own: [f64; 2],
    rival: [f64; 2],
    /// How far a list's order moves a text's rate, for all the requests of a batch at once.
    order: f64,
}

struct Dice {
    rates: Rates,
    seed: u64,
    random: RefCell<Rng>,
}

impl Chooser for Dice {
    fn choose(&self, tools: &[Listed], request: &str) -> Result<Answer> {
        let Listed { name: batch, description } = &tools[0];
        let rates = if request == "own" { self.rates.own } else { self.rates.rival };
        let list = toolhone_base::key(&[
            batch.as_bytes(),
            description.as_bytes(),
            &self.seed.to_le_bytes(),
        ]);
        let shift = self.rates.order * (2.0 * Rng::with_seed(list).f64() - 1.0);
        let rate = rates[usize::from(description == "draft")];
        let is_chosen = self.random.borrow_mut().f64() < rate + shift * rate.min(1.0 - rate);
        Ok(Answer::Chose(is_chosen.then_some(0)))
    }

    fn remembers(&self, _: &[Listed], _: &str) -> bool {
        false
    }

    fn name(&self) -> String {
        "dice".into()
    }
}

/// The shares of runs that end better and worse, and the median of their pairs.
fn play(name: &str, rates: Rates) -> (f64, f64, usize) {
    let posed =
        |(request, kind): (&str, Kind)| Posed { request: request.into(), kind, right: Vec::new() };
    let three = [("own", Kind::Missed), ("own", Kind::Used), ("rival", Kind::Rival)];
    let batch = |number: u32| Batch {
        tools: vec![Listed { name: number.to_string(), description: "present".into() }],
        place: 0,
        requests: three.repeat(2).into_iter().map(posed).collect(),
    };
    let plan = Plan { batches: (0..10).map(batch).collect() };
    let run = |seed| {
        let model = Dice { rates, seed, random: Rng::with_seed(seed).into() };
        plan.run("draft", &model, Until::Decided).unwrap().replayed
    };
    let mut runs: Vec<Replayed> = (0..RUNS).map(run).collect();
    runs.sort_by_key(|run| run.tally.pairs);
    let share =
        |verdict| runs.iter().filter(|run| run.verdict == verdict).count() as f64 / RUNS as f64;
    let found = (share(Verdict::Better), share(Verdict::Worse), runs[runs.len() / 2].tally.pairs);
    println!("{name}: better, worse, median pairs: {found:?}");
    found
}

#[test]
fn an_equal_text_is_seldom_called_better_or_worse() {
    for (own, rival, order) in [(0.3, 0.05, 0.0), (0.5, 0.5, 0.0), (0.5, 0.2, 0.4)] {
        let (better, worse, _) = play("equal", Rates { own: [own; 2], rival: [rival; 2], order });
        assert!(better < 0.05 && worse < 0.05, "{better} {worse}");
    }
}

#[test]
fn a_rise_from_30_to_80_is_found_within_30_pairs() {
    let (better, _, pairs) = play("rise", Rates { own: [0.3, 0.8], rival: [0.05; 2], order: 0.0 });
    assert!(better > 0.85 && pairs <= 30, "{better} {pairs}");
}

#[test]
fn a_fall_is_worse_and_so_is_a_text_that_takes_everything() {
    let (better, worse, _) = play("fall", Rates { own: [0.8, 0.3], rival: [0.05; 2], order: 0.0 });
    assert!(better < 0.01 && worse > 0.85, "{better} {worse}");
    let (better, worse, _) =
        play("greedy", Rates { own: [0.3, 0.95], rival: [0.05, 0.8], order: 0.0 });
    assert!(better < 0.05 && worse > 0.85, "{better} {worse}");
}
