//! Private words reach no session and no tracked file unread, and are forgotten whole.

use std::fs;

use serde_json::{Value, json};

use crate::agent::{DRAFT, TOOL, TOOLS};
use crate::formats::stored_rows;
use crate::world::{World, about, assert_has, files_under, night};

fn misses(project: &str, word: &str) -> Vec<Value> {
    let miss = |number| {
        json!({"session_id": format!("{word}-{number}"), "project": project, "tool_name": TOOL, "usage_decision": "missed",
            "context": format!("trace the {word} usages, part {number}"), "timestamp": night(-3)})
    };
    (0..8).map(miss).collect()
}

/// The files that have the word, but for the logs.
fn traces_of(world: &World, word: &str) -> Vec<String> {
    let mut files = files_under(&world.path(""));
    files.insert("the store".into(), stored_rows(&world.path(".toolhone")).into());
    files.retain(|name, bytes| {
        !name.starts_with("tool-usage-metrics") && String::from_utf8_lossy(bytes).contains(word)
    });
    files.keys().map(|name| name.display().to_string()).collect()
}

#[test]
fn a_draft_with_words_of_requests_waits_untracked_and_goes_with_them() {
    let world = World::with_tools(&TOOLS);
    world.write("templates/use-cases.tera", "{{ does }}. Good for {{ topics }}.");
    world.log("merger.jsonl", misses("/srv/deal", "merger"));
    let report = world.json(&["run"]);
    let path = report["augment"]["drafts"][0]["path"].as_str().unwrap();
    assert!(path.starts_with(".toolhone/") && !world.path(DRAFT).exists());
    assert_has(&world.read(path), &["merger"]);
    assert_eq!(about(&report["experiments"], TOOL)["state"], "draft");
    assert!(!world.read(".toolhone/snapshot.json").contains("merger"));

    world.json(&["experiment", "start", TOOL]);
    assert_eq!(about(&world.json(&["run"])["experiments"], TOOL)["state"], "running");
    assert_has(&world.read(".toolhone/snapshot.json"), &["merger"]);
    world.json(&["load", "--session", "merger-1"]);
    assert_has(&world.warnings(&["forget", "--project", "/srv/deal"]), &[TOOL, "withdrawn"]);
    assert_eq!(traces_of(&world, "merger"), [""; 0]);
    world.json(&["run"]);
    assert_eq!(traces_of(&world, "merger"), [""; 0]);
}

#[test]
fn a_trial_outlives_forgetting_with_a_judge_that_has_forgotten_too() {
    let world = World::with_tools(&TOOLS);
    world.log(
        "usage.jsonl",
        [misses("/srv/deal", "merger"), misses("/srv/shop", "basket")].concat(),
    );
    world.json(&["run"]);
    let judges =
        || files_under(&world.path(".toolhone/experiments/judges")).into_keys().collect::<Vec<_>>();
    let before = judges();
    world.json(&["forget", "--project", "deal"]);
    assert!(judges().len() == 1 && judges() != before);
    assert_eq!(about(&world.json(&["run"])["experiments"], TOOL)["state"], "running");
}

#[test]
fn what_was_forgotten_returns_neither_undated_nor_from_a_resumed_session() {
    let world = World::with_tools(&TOOLS);
    world.log("undated.jsonl", [json!({"session_id": "old", "context": "the merger is off"})]);
    world.json(&["run"]);
    world.now.set(night(9));
    let said = |session, id, words| json!({"type": "user", "sessionId": session, "uuid": id, "parentUuid": null, "timestamp": night(8), "message": {"role": "user", "content": words}});
    world.log("first.jsonl", [said("first", "u1", "plan the merger")]);
    world.log(
        "second.jsonl",
        [said("second", "u1", "plan the merger"), said("second", "u2", "yes")],
    );
    world.json(&["forget", "--before", "2026-11-05", "--session", "first"]);
    for _ in 0..2 {
        world.json(&["run", "--set", "scavenge.outcomes.kaput=failure"]);
        world.json(&["run"]);
        assert_eq!(traces_of(&world, "merger"), [""; 0]);
    }
}

#[test]
fn an_excluded_project_takes_its_whole_sessions_until_it_is_let_in_again() {
    let world = World::with_tools(&TOOLS);
    world.log("a.jsonl", [json!({"session_id": "s", "context": "plan the merger"})]);
    world.log("b.jsonl", [json!({"session_id": "s", "context": "hello", "project": "/srv/deal"})]);
    assert_eq!(
        world.json(&["run", "--set", "scavenge.exclude_projects=['deal']"])["scavenge"]["requests"],
        0
    );
    assert_eq!(world.json(&["run"])["scavenge"]["requests"], 2);
}

#[test]
fn every_field_is_redacted_and_sessions_stay_apart() {
    let (world, token) = (World::with_tools(&TOOLS), format!("ghp_{}", "zq81".repeat(9)));
    let record = |session| {
        json!({"session_id": session, "tool_name": format!("curl {token}"), "server": token, "client": token, "project": token,
            "alternative_tool": token, "context": "my PaSsWoRd is zq81zq81"})
    };
    world.log("usage.jsonl", ["ann@example.org", "bo@example.org"].map(record));
    assert_eq!(world.json(&["run"])["scavenge"]["sessions"], 2);
    assert_eq!([traces_of(&world, "zq81"), traces_of(&world, "example.org")], [[""; 0]; 2]);
    assert_eq!(world.json(&["forget", "--session", "ann@example.org"])["removed"], 1);
}

#[test]
fn git_is_told_to_pass_over_what_is_recorded() {
    let world = World::with_tools(&TOOLS);
    for _ in 0..2 {
        world.json(&["record", "--session", "s", "--context", "plan the merger"]);
    }
    let ignored = fs::read_to_string(world.path("tool-usage-metrics/.gitignore")).unwrap();
    assert_eq!(ignored.matches("\nrecorded-*.jsonl\n").count(), 1);
}

#[test]
fn a_draft_names_no_tool_that_only_a_log_knows() {
    for (alternative, is_named) in [("merger_ledger", false), ("Grep", true)] {
        let (world, mut records) = (World::with_tools(&TOOLS), misses("/srv/shop", "basket"));
        records.iter_mut().for_each(|record| record["alternative_tool"] = alternative.into());
        world.log("usage.jsonl", records);
        world.json(&["run"]);
        assert_eq!(world.read(DRAFT).contains(alternative), is_named);
    }
}
