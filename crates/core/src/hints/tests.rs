//! Made-up sessions play the trial, and prompts meet cues.

use chrono::DateTime;
use fastrand::Rng;
use toolhone_base::settings::Experiments;
use toolhone_base::{Arm, ToolId};

use super::evidence::Opportunity;
use super::*;
use crate::stats::{SHOWN, Side};
use crate::trials::Metric;

/// What a hint does to the tool's use, from 50%, and to the request's success, from 75%.
#[derive(Clone, Copy)]
struct Effect {
    usage: f64,
    success: f64,
}

/// It has one to five of ten tools, two on average. In half of the sessions, one roll of the dice
/// decides the use of them all, and one the success.
fn session(random: &mut Rng, share: f64, effect: impl Fn(usize) -> Effect) -> Vec<Opportunity> {
    let tools = 1 + (0..4).take_while(|_| random.bool()).count();
    let mut chosen: Vec<usize> = (0..10).collect();
    random.shuffle(&mut chosen);
    chosen.truncate(tools);
    let shared = random.bool().then(|| (random.f64(), random.f64()));
    let opportunity = |tool: usize| {
        let (is_hinted, (usage, success)) =
            (random.f64() < share, shared.unwrap_or((random.f64(), random.f64())));
        let effect = if is_hinted { effect(tool) } else { Effect { usage: 0.0, success: 0.0 } };
        Opportunity {
            tool: ToolId::new("skill", &tool.to_string()),
            arm: if is_hinted { Arm::Treatment } else { Arm::Control },
            share,
            used: usage < 0.5 + effect.usage,
            succeeded: (random.f64() < 0.9).then_some(success < 0.75 + effect.success),
            misused: random.f64() < 0.03,
        }
    };
    chosen.into_iter().map(opportunity).collect()
}

/// The trial after 800 sessions or its verdict, with a night after every 40.
fn play(seed: u64, effect: impl Fn(usize) -> Effect + Copy) -> HintTrial {
    let (mut trial, mut random, settings) =
        (HintTrial::default(), Rng::with_seed(seed), Experiments::default());
    trial.begin(&settings, DateTime::UNIX_EPOCH);
    for number in 1..=800 {
        let share = if trial.stage == Stage::Testing { 0.5 } else { 0.8 };
        let mut opportunities = session(&mut random, share, effect);
        opportunities.retain(|it| trial.has(&it.tool));
        trial.sessions.insert(number.to_string(), opportunities);
        if number % 40 == 0 {
            trial.review(&settings, DateTime::UNIX_EPOCH);
        }
        if !matches!(trial.stage, Stage::Testing | Stage::RaisesUse) {
            break;
        }
    }
    trial
}

#[test]
fn a_rise_from_50_to_90_is_shown_within_60_opportunities() {
    let needed = |seed| {
        let (mut trial, mut random) = (HintTrial::default(), Rng::with_seed(seed));
        while trial.evidence(None).log(Metric::Usage, Side::Above, 0.0) < SHOWN.ln() {
            let opportunities = session(&mut random, 0.5, |_| Effect { usage: 0.4, success: 0.0 });
            trial.sessions.insert(trial.sessions.len().to_string(), opportunities);
        }
        trial.sessions.values().map(Vec::len).sum::<usize>()
    };
    let mut needed: Vec<usize> = (0..1000).map(needed).collect();
    needed.sort_unstable();
    println!("median opportunities: {}", needed[500]);
    assert!(needed[500] <= 60);
}

#[test]
#[ignore = "plays 900 long trials"]
fn useless_and_costly_hints_are_seldom_kept() {
    use rayon::prelude::*;
    for (usage, success, expected) in
        [(0.0, 0.0, 0.0..0.05), (0.4, -0.15, 0.0..0.05), (0.4, 0.1, 0.8..1.1)]
    {
        let is_kept = |&seed: &u64| play(seed, |_| Effect { usage, success }).stage == Stage::Kept;
        let kept = (0..300).into_par_iter().filter(is_kept).count() as f64 / 300.0;
        println!("usage {usage:+}, success {success:+}: kept in {kept:.3}");
        assert!(expected.contains(&kept));
    }
}

#[test]
fn a_tool_whose_hints_do_harm_is_dropped_on_its_own() {
    let trial = play(1, |tool| Effect { usage: 0.4, success: if tool == 3 { -0.7 } else { 0.05 } });
    assert!(!trial.has(&"skill/3".into()) && trial.has(&"skill/4".into()));
}

#[test]
fn a_prompt_fits_by_its_command_or_by_an_order() {
    let cues = [Cue {
        tool: "skill/kit:cut-release".into(),
        names: vec!["kit:cut-release".into(), "cut-release".into()],
        commands: vec!["kit:ship".into()],
        ..Cue::default()
    }];
    let occasion = |prompt| Cue::fitting(&cues, prompt).first().map(|it| it.1);
    for prompt in ["/kit:ship 2.0", "/ship", "$ship now"] {
        assert_eq!(occasion(prompt), Some(Occasion::Command), "{prompt}");
    }
    for prompt in [
        "Use the cut-release skill for 2.0.",
        "please run cut-release",
        "use the cut release skill",
    ] {
        assert_eq!(occasion(prompt), Some(Occasion::Named), "{prompt}");
    }
    for prompt in [
        "/cut-release",
        "/shipping",
        "Don't use cut-release.",
        "Why is cut-release slow?",
        "If needed, use cut-release.",
        "use cut release",
        "/ship/a.txt is gone",
    ] {
        assert_eq!(occasion(prompt), None, "{prompt}");
    }
}
