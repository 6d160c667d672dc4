//! The decision rule against the scenario table of its design.

use fastrand::Rng;

use super::rule::{Metrics, Rule};
use super::simulate::{Scenario, simulate};
use crate::stats::{Rate, Side, Table};

const BASELINE: Metrics<f64> = Metrics { usage: 0.2, outcome: 0.6, confirmed: 0.54, misuse: 0.03 };

type Cell = (f64, f64);

/// Effects on usage, outcome and misuse; hidden failures; trend. Then, at 5, 50 and 500 sessions a
/// night, the percentage kept and the median sessions to a verdict. Only a session's first
/// opportunity counts, so a giant session and extra follow-ups leave a scenario as it is.
#[rustfmt::skip]
const TABLE: [([f64; 5], [Cell; 3]); 11] = [
    ([0.0,  0.0,  0.0,  0.0, 0.0  ], [( 0.3, 390.), ( 0.5,  450.), ( 0.1, 1000.)]),
    ([0.0,  0.0,  0.0,  0.0, 0.015], [( 0.3, 450.), ( 0.9,  900.), ( 0.1, 1000.)]),
    ([0.4,  0.15, 0.0,  0.0, 0.0  ], [(99.0, 150.), (99.6,  200.), (99.5,  500.)]),
    ([0.2,  0.05, 0.0,  0.0, 0.0  ], [(78.8, 390.), (98.5,  450.), (99.4, 1500.)]),
    ([0.4,  0.0,  0.0,  0.0, 0.0  ], [(46.0, 450.), (96.2,  900.), (97.9, 4000.)]),
    ([0.4, -0.1,  0.0,  0.0, 0.0  ], [( 2.0, 450.), ( 1.5,  750.), ( 0.0, 1000.)]),
    ([0.4, -0.2,  0.0,  0.0, 0.0  ], [( 0.1, 200.), ( 0.0,  250.), ( 0.0,  500.)]),
    ([0.4,  0.0,  0.12, 0.0, 0.0  ], [( 0.0,  80.), ( 0.0,  100.), ( 0.0,  500.)]),
    ([0.4, -0.1,  0.0,  0.3, 0.0  ], [( 3.4, 450.), ( 2.5, 2700.), ( 0.0, 3000.)]),
    ([0.4, -0.05, 0.0,  0.0, 0.0  ], [(12.7, 450.), (43.3, 1600.), ( 0.9, 3500.)]),
    ([0.4,  0.0,  0.05, 0.0, 0.0  ], [(13.7, 255.), (10.4,  300.), ( 0.0,  500.)]),
];

#[test]
#[ignore = "slow in a debug build"]
fn the_simulation_reproduces_the_scenario_table() {
    for ([usage_effect, outcome_effect, misuse_effect, hidden_failures, trend], cells) in TABLE {
        for (traffic, (kept, sessions)) in [5.0, 50.0, 500.0].into_iter().zip(cells) {
            let scenario = Scenario {
                relevant: traffic,
                others: traffic,
                usage_effect,
                outcome_effect,
                misuse_effect,
                hidden_failures,
                trend,
            };
            let found = simulate(&Rule::new(BASELINE, 0.9, traffic, 1, 90), &scenario, 2000, 1);
            let tolerance = if (5.0..95.0).contains(&kept) { 4.0 } else { 1.5 };
            assert!((found.kept * 100.0 - kept).abs() <= tolerance, "{scenario:?}: {found:?}");
            assert!(
                (found.median_sessions as f64 - sessions).abs() <= traffic.max(0.15 * sessions),
                "{scenario:?}: {found:?}"
            );
        }
    }
}

/// The comparison that motivates the method: the same table, with a per-event z-test read nightly.
#[test]
#[ignore = "slow in a debug build"]
fn a_nightly_z_test_keeps_useless_texts() {
    let mut random = Rng::with_seed(2);
    let mut is_kept = || {
        let [mut usage, mut outcome, mut confirmed, mut misuse] = [Table::default(); 4];
        for _ in 0..90 {
            for session in 0..100 {
                let is_treated = random.bool();
                let add = |table: &mut Table, one: bool| {
                    Rate::add(
                        if is_treated { &mut table.treatment } else { &mut table.control },
                        one,
                    )
                };
                add(&mut misuse, random.f64() < BASELINE.misuse);
                let opportunities = if session < 50 {
                    1 + (0..).take_while(|_| random.f64() < 2.0 / 3.0).count()
                } else {
                    0
                };
                let is_known = random.f64() < 0.9;
                let [used, succeeded] = [BASELINE.usage, BASELINE.outcome].map(|rate| {
                    let (repeats, first) = (random.bool(), random.f64() < rate);
                    (0..opportunities)
                        .map(
                            |index| if repeats || index == 0 { first } else { random.f64() < rate },
                        )
                        .collect::<Vec<_>>()
                });
                for (used, succeeded) in used.into_iter().zip(succeeded) {
                    add(&mut usage, used);
                    add(&mut confirmed, is_known && succeeded);
                    is_known.then(|| add(&mut outcome, succeeded));
                }
            }
            let shown = |table: &Table, side, margin| table.z_score(side, margin) > 1.645;
            if shown(&outcome, Side::Below, 0.0)
                || shown(&misuse, Side::Above, 0.0)
                || shown(&usage, Side::Below, 0.1)
            {
                return false;
            }
            if shown(&usage, Side::Above, 0.0)
                && shown(&outcome, Side::Above, -0.1)
                && shown(&confirmed, Side::Above, -0.09)
                && shown(&misuse, Side::Below, 0.1)
            {
                return true;
            }
        }
        false
    };
    let kept = (0..2000).filter(|_| is_kept()).count();
    println!("a nightly z-test kept {:.1}%", kept as f64 / 20.0);
    assert!((140..=300).contains(&kept), "{kept} of 2000");
}
