//! A trial's rows: settled once, from one store or several, and whatever is missing from them.

use std::fs;

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::spans::{TRACK, Trace, definitions};
use crate::world::{PROJECT, TOOLHONE, World, about, assert_has, files_under, night};

const TOOL: &str = "shop/track_parcel";

/// A workspace with a trial that began on night 0, and the trial's salt.
fn on_trial() -> (World, String) {
    let world = World::new();
    world.log(
        "before.jsonl",
        [Trace::of_run("before", night(-1), "Hello").model(&definitions(TRACK), "").batch()],
    );
    world.json(&["run"]);
    let salt =
        world.json(&["experiment", "start", TOOL])["assignment"]["salt"].as_str().unwrap().into();
    (world, salt)
}

/// On a day of the trial. The text helps. `is_lost` says of an arm and a number whether the
/// exposure goes missing, and whether the run does.
fn sessions(
    salt: &str,
    day: i64,
    count: usize,
    is_lost: impl Fn(&str, usize) -> [bool; 2],
) -> Vec<Value> {
    let session = |number: usize| {
        let (name, start) =
            (format!("s{day}-{number}"), night(day) + TimeDelta::minutes(1 + number as i64));
        let arm = toolhone_loader::arm(&salt.into(), &name.as_str().into(), 0.5).into_str();
        let mut load = Trace::new(&name, start);
        load.span(0, "toolhone.load", &[("toolhone.session", &name)]).flag("toolhone", salt, arm);
        let mut run = Trace::of_run(&name, start, "What is the delivery status of my parcel?");
        match arm == "treatment" || number.is_multiple_of(5) {
            true => run.call(1, "track_parcel"),
            false => run.call(1, "search_orders").failing("Nothing found"),
        };
        [load, run]
            .into_iter()
            .zip(is_lost(arm, number))
            .filter(|(_, is_lost)| !is_lost)
            .map(|(it, _)| it.batch())
    };
    (0..count).flat_map(session).collect()
}

fn trial_on(world: &World, day: i64) -> Value {
    world.now.set(night(day));
    about(&world.json(&["run"])["experiments"], TOOL).clone()
}

fn counted(trial: &Value, field: &str) -> u64 {
    ["control", "treatment"].iter().map(|arm| trial["test"][arm][field].as_u64().unwrap()).sum()
}

#[test]
fn losses_that_fall_on_one_arm_stop_the_verdict_and_even_ones_are_only_named() {
    let outcome = |count, is_lost: fn(&str, usize) -> [bool; 2]| {
        let (world, salt) = on_trial();
        world.log("t.jsonl", sessions(&salt, 0, count, is_lost));
        trial_on(&world, 2)
    };
    let reason = |trial: Value| format!("{} {}", trial["state"], trial["reason"]);
    assert_has(&reason(outcome(300, |_, number| [number % 3 == 0, false])), &["kept"]);
    let uneven = outcome(300, |arm, number| [arm == "control" && number % 3 == 0, false]);
    assert!(uneven["test"]["control"]["missing_exposures"].as_u64() > Some(30));
    assert_has(
        &reason(uneven),
        &["reverted", "invalid data: the exposures of", "and 0 treatment", "sampled"],
    );
    let silent = outcome(300, |arm, number| [false, arm == "treatment" && number % 3 == 0]);
    assert_has(&reason(silent), &["reverted", "the requests of 0 control"]);
    assert_has(
        &reason(outcome(9, |_, _| [true, false])),
        &["running", "9 sessions came with no exposure"],
    );
}

#[test]
fn a_night_opens_no_old_part_and_a_late_event_changes_only_its_session() {
    let (world, salt) = on_trial();
    world.log("0.jsonl", sessions(&salt, 0, 6, |_, number| [number == 5, false]));
    let first = trial_on(&world, 2);
    assert_eq!([counted(&first, "sessions"), counted(&first, "missing_exposures")], [5, 1]);

    // Damage that leaves a file's size and time alone is seen only by reading it.
    let damaged = world.copy();
    damaged.json(&["scavenge"]);
    let part = fs::read_dir(damaged.path(".toolhone/store/events/day=2026-11-01"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let (file, before) =
        (fs::File::options().write(true).open(&part).unwrap(), fs::metadata(&part).unwrap());
    fs::write(&part, vec![0; before.len() as usize])
        .and_then(|()| file.set_modified(before.modified()?))
        .unwrap();
    let record = |session, day| json!({"session_id": session, "timestamp": night(day), "tool_name": "track_parcel"});
    damaged.log("new.jsonl", [record("new", 5)]);
    assert_eq!(damaged.json(&["scavenge"])["new_calls"], 1);
    damaged.log("new.jsonl", [record("s0-0", 5)]);
    assert_has(&damaged.failure(&["scavenge"], 10), &["damaged"]);

    world.log("late.jsonl", sessions(&salt, 0, 6, |_, _| [false, true]));
    world.log("verdicts.jsonl", (0..6).map(|it| json!({"session_id": format!("s0-{it}"), "timestamp": night(4), "verdict": "failure"})));
    world.log("3.jsonl", sessions(&salt, 3, 2, |_, _| [false; 2]));
    let later = trial_on(&world, 5);
    assert_eq!([counted(&later, "sessions"), counted(&later, "missing_exposures")], [8, 0]);
    let successes = |arm: &str| later["test"]["metrics"][1][arm]["count"].as_u64().unwrap();
    assert!((1..=2).contains(&(successes("control") + successes("treatment"))), "{later}");

    for lost in ["cache", "store/keys-1", &format!("experiments/sessions/{salt}")] {
        for name in files_under(&world.path(&format!(".toolhone/{lost}"))).keys() {
            world.write(&format!(".toolhone/{lost}/{}", name.display()), "torn");
        }
        world.log("again.jsonl", sessions(&salt, 3, 2, |_, _| [false; 2]));
        world.log("more.jsonl", [json!({"session_id": "s0-0", "timestamp": night(4), "verdict": "failure", "note": lost})]);
        assert_eq!(trial_on(&world, 5)["test"], later["test"], "{lost}");
    }
}

#[test]
fn one_night_reads_the_stores_of_several_machines_and_counts_a_shared_event_once() {
    let (world, salt) = on_trial();
    let (alone, all) = (world.copy(), sessions(&salt, 0, 10, |_, _| [false; 2]));
    alone.log("all.jsonl", all.clone());
    for (host, share) in [("one", &all[..14]), ("two", &all[8..])] {
        let lines: String = share.iter().map(|batch| format!("{batch}\n")).collect();
        world.write(&format!("../fleet/{host}/tool-usage-metrics/t.jsonl"), lines);
        world.json(&["scavenge", "-C", &format!("../fleet/{host}")]);
        fs::remove_dir_all(world.path(&format!("../fleet/{host}/tool-usage-metrics"))).unwrap();
    }
    world.write("toolhone.toml", "[scavenge]\nsources = [\"../fleet\"]\n");
    assert_eq!(trial_on(&world, 2), trial_on(&alone, 2));
    let again = world.json(&["scavenge"]);
    assert_eq!([&again["calls"], &again["files_read"]], [10, 0]);
    world.write("../fleet/two/.toolhone/store/manifest.json", r#"{"version": 99}"#);
    assert_has(&world.warnings(&["scavenge"]), &["two", "format 99"]);
}

#[test]
fn a_bad_row_of_gathered_sessions_is_named() {
    let (world, _) = on_trial();
    world.write("rows/_SUCCESS", "");
    world.write("rows/part-0.json", "\n{\"trial\": \"t\"}\n");
    let failure = world.failure(&["run", "--set", "experiments.gathered=rows"], 2);
    assert_has(&failure, &["part-0.json:2", "`session`", "docs/scale.md"]);
}

#[test]
#[ignore = "needs Python with DuckDB"]
fn the_documented_sql_gives_the_rows_and_the_verdict_that_toolhone_does() {
    let arguments = [
        &format!("{PROJECT}/bench/engines.py"),
        "--toolhone",
        TOOLHONE,
        "--sessions",
        "1500",
        "duckdb",
    ];
    let output = World::new().sealed("python3").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_has(&String::from_utf8_lossy(&output.stdout), &["kept", "are the same"]);
}
