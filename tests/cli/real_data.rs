//! Real catalogs, logs and labelled requests, which are too large to keep here. They are read from
//! the folder that `TOOLHONE_TEST_DATA` names, by default `../shared`; without it these tests fail.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::scavenge::assert_splitting_changes_nothing;
use crate::transcripts::lines;
use crate::world::{PROJECT, World, about, assert_has, each, files_under, list};

pub fn data(name: &str) -> String {
    let root = std::env::var_os("TOOLHONE_TEST_DATA")
        .map_or_else(|| Path::new(PROJECT).join("../shared"), PathBuf::from);
    let path = root.join(name);
    assert!(path.exists(), "{} is missing", path.display());
    path.to_str().unwrap().into()
}

fn read_json(name: &str) -> Value {
    serde_json::from_slice(&fs::read(data(name)).unwrap()).unwrap()
}

pub fn catalogs() -> BTreeMap<String, Vec<Value>> {
    let files = files_under(Path::new(&data("data/catalogs"))).into_iter();
    let server = |(name, content): (PathBuf, Vec<u8>)| {
        Some((
            name.to_str()?.strip_suffix(".json")?.into(),
            list(&serde_json::from_slice::<Value>(&content).unwrap()["tools"]).to_vec(),
        ))
    };
    files.filter_map(server).collect()
}

pub fn with_real_catalogs() -> World {
    let (world, files) = (
        World::new(),
        catalogs()
            .keys()
            .map(|server| data(&format!("data/catalogs/{server}.json")))
            .collect::<Vec<_>>(),
    );
    let arguments: Vec<&str> =
        ["import"].into_iter().chain(files.iter().map(String::as_str)).collect();
    assert_eq!(world.json(&arguments)["tools"], 436);
    world
}

#[test]
#[ignore = "needs the real data"]
fn a_first_night_on_real_input() {
    let world = with_real_catalogs();
    let logs = data("data/logs/claude-code");
    assert_eq!(world.json(&["run", &logs])["scavenge"]["calls"], 1417);
    assert_eq!(
        files_under(&world.path("compressed"))
            .keys()
            .filter(|name| name.extension().is_some_and(|extension| extension == "json"))
            .count(),
        436
    );
    let night = world.json(&["run", &data("data/logs")]);
    assert_eq!(world.json(&["scavenge", &logs])["new_calls"], 0);
    let flagged = list(&night["teach"]["findings"])
        .iter()
        .filter(|finding| finding["verdict"] == "underused" || finding["verdict"] == "suspected");
    for finding in flagged {
        assert!(
            finding["verdict"] == "suspected" && finding["evidence"]["shell"].is_object(),
            "{finding}"
        );
    }
    assert_eq!(about(&night["teach"]["findings"], "git/git_status")["verdict"], "suspected");
    assert!(
        about(&night["teach"]["findings"], "github/pull_request_read")["missed"].as_u64() > Some(0)
    );
    assert_has(&world.text(&["teach"]), &["Failing", "Announced, and never loaded"]);
}

#[test]
#[ignore = "needs the real data"]
fn counts_match_the_independent_ones() {
    let mut searches_that_found_nothing = 0;
    for (file, expected) in read_json("data/logs/expected.json").as_object().unwrap() {
        let found = World::new().json(&["scavenge", &data(&format!("data/logs/{file}"))]);
        let (number, nested) = (
            |value: &Value| value.as_i64().unwrap_or(0),
            expected["nested_subagent_calls"].as_i64().unwrap_or(0),
        );
        assert_eq!(number(&found["calls"]), number(&expected["tool_calls"]) + nested, "{file}");
        for (ours, theirs) in [
            ("requests", "user_requests"),
            ("denied", "denied_calls"),
            ("cancelled", "cancelled_calls"),
        ] {
            assert_eq!(found[ours], expected[theirs], "{file} {ours}");
        }
        // The reference leaves sub-agents' calls out of its counts by tool and by outcome.
        let tools = expected["calls_per_tool"].as_object().unwrap().iter();
        let id = |name: &str| {
            name.strip_prefix("mcp__").map_or(name.into(), |name| name.replacen("__", "/", 1))
        };
        let extra: Vec<i64> =
            tools.map(|(name, calls)| number(&found["tools"][id(name)]) - number(calls)).collect();
        assert!(
            extra.iter().all(|&calls| calls >= 0) && extra.iter().sum::<i64>() <= nested,
            "{file}"
        );
        let more_failed = number(&found["failed"]) - number(&expected["failed_calls"]);
        let is_codex = expected["format"] == "codex";
        assert!((0..=nested).contains(&more_failed) || (is_codex && more_failed < 0), "{file}");
        searches_that_found_nothing -= if is_codex { more_failed } else { 0 };
    }
    assert_eq!(searches_that_found_nothing, 6);
}

#[test]
#[ignore = "needs the real data"]
fn awkward_logs_and_current_clients_are_counted_rightly() {
    for (case, expected) in read_json("data/awkward/expected.json").as_object().unwrap() {
        let found = World::new().json(&["scavenge", &data(&format!("data/awkward/{case}"))]);
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(field, count)| assert_eq!(found[field], *count, "{case} {field}"));
    }
    let root = PathBuf::from(data("data/logs/current-clients"));
    for (name, content) in
        files_under(&root).into_iter().filter(|(name, _)| name.ends_with("expected.json"))
    {
        let expected: Value = serde_json::from_slice(&content).unwrap();
        let found = World::new().json(&[
            "scavenge",
            root.join(&name)
                .with_file_name(expected["transcript"].as_str().unwrap())
                .to_str()
                .unwrap(),
        ]);
        let sum = |kinds: &str| {
            json!(
                kinds
                    .split(' ')
                    .map(|kind| expected["counts"][kind].as_u64().unwrap_or(0))
                    .sum::<u64>()
            )
        };
        let wanted = [
            "user_turns",
            "mcp_ok mcp_failed mcp_denied shell_ok shell_failed discovery",
            "mcp_failed shell_failed",
            "mcp_denied",
        ]
        .map(sum);
        assert_eq!(
            ["requests", "calls", "failed", "denied"].map(|field| found[field].clone()),
            wanted,
            "{name:?}"
        );
    }
}

#[test]
#[ignore = "needs the real data"]
fn splitting_a_real_log_across_runs_changes_nothing() {
    let logs = files_under(Path::new(&data("data/logs"))).into_iter().filter(|(name, log)| {
        name.extension().is_some_and(|extension| extension == "jsonl") && log.len() < 800_000
    });
    for ((name, log), seed) in
        logs.filter(|(name, _)| !name.to_string_lossy().contains("acompact")).zip(0..)
    {
        println!("{}", name.display());
        assert_splitting_changes_nothing(&log, seed);
    }
}

#[test]
#[ignore = "needs the real data"]
fn the_default_judge_holds_its_accuracy_and_its_confidence_means_what_it_says() {
    for (set, floor) in [("toole", 0.77), ("bfcl", 0.81), ("azure", 0.79)] {
        let world = World::new();
        world.json(&["import", &data(&format!("data/selection/{set}/tools.json"))]);
        let scores = &world.json(&["eval", &data(&format!("data/selection/{set}/requests.jsonl"))])
            ["variants"][0];
        let [top_1, confident, right] = ["top_1", "confident", "confident_right"]
            .map(|figure| scores[figure].as_f64().unwrap());
        assert!(
            top_1 >= floor && confident >= 0.5 && right >= 0.85,
            "{set}: {top_1} {confident} {right}"
        );
    }
}

/// The first run of the person whose transcripts these are.
fn first_run_on(history: &str) -> Value {
    let (world, archive) = (World::new(), data(&format!("data/histories/{history}.tar.xz")));
    assert!(
        world
            .sealed("tar")
            .arg("-C")
            .arg(world.home())
            .args(["-xf", &archive])
            .status()
            .unwrap()
            .success()
    );
    let report = world.json(&[]);
    let verdicts = each(&report["teach"]["findings"], "verdict");
    assert!(!verdicts.contains(&"underused") && !verdicts.contains(&"suspected"));
    report
}

#[test]
#[ignore = "needs the real data"]
fn a_history_with_listings_gives_its_bill_and_what_is_unused() {
    let report = first_run_on("skill-forge");
    for (part, counted) in
        [("skills", 3696), ("agents", 629), ("tool_names", 2028), ("server_instructions", 1136)]
    {
        assert!(
            report["bill"][0]["parts"][part].as_u64().unwrap().abs_diff(counted) <= 5,
            "{part}"
        );
    }
    let calls = |kind: &str| -> u64 {
        let used =
            list(&report["used"]).iter().filter(|it| it["id"].as_str().unwrap().starts_with(kind));
        used.map(|it| it["calls"].as_u64().unwrap()).sum()
    };
    assert_eq!(["skill/", "agent/", "server/"].map(calls), [66, 846, 122]);
    assert_eq!(list(&report["unused"]).len(), 113);
    assert_eq!(
        each(&report["skipped"], "id"),
        ["skill/bmad-party-mode", "skill/bmad-advanced-elicitation"]
    );
    assert_eq!(report["failures"][0]["message"], "File has not been read yet.");
}

#[test]
#[ignore = "needs the real data"]
fn a_history_without_listings_gives_its_skips() {
    let expected = [
        "skill/desplega:implementing 9 5",
        "server/plugin_context-mode_context-mode 8 3",
        "skill/desplega:verifying 3 3",
        "skill/desplega:researching 3 2",
        "skill/desplega:reviewing 7 2",
        "skill/desplega:planning 6 1",
    ];
    assert_eq!(
        lines(&first_run_on("agent-swarm")["skipped"], &["id", "asked", "skipped"]),
        expected
    );
}
