//! Labelled requests, in `check`, `eval` and cards.

use serde_json::{Value, json};

use crate::world::{World, assert_has, each};

const SKILLS: [(&str, &str); 3] = [
    ("ship", "Publish a release: bump the version, tag it and upload the package."),
    ("notes", "Write the changelog of a release from its commits."),
    ("tidy", "Format the source and sort its imports."),
];

fn write_skill(world: &World, name: &str, description: &str) {
    world.write(
        &format!("skills/{name}/SKILL.md"),
        format!("---\nname: {name}\ndescription: {description:?}\n---\n"),
    );
}

fn with_skills() -> World {
    let world = World::new();
    SKILLS.iter().for_each(|(name, description)| write_skill(&world, name, description));
    let tests = json!([
        {"query": "tag the release and upload the package", "should_trigger": true},
        {"query": "sort the imports", "should_trigger": false},
    ]);
    world.write("skills/ship/evals/trigger.json", format!("{tests:#}"));
    world.write(
        "skills/ship/evals/evals.json",
        r#"{"evals": [{"prompt": "another kind of test"}]}"#,
    );
    world.json(&["import", "skills"]);
    world.json(&["compress"]);
    world
}

fn git(world: &World, arguments: &str) {
    let identity = ["-c", "user.name=a", "-c", "user.email=a@example.org"];
    let output = world.sealed("git").args(identity).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn messages(world: &World, arguments: &[&str]) -> String {
    let findings = world.envelope(arguments).1["result"]["findings"].take();
    let pairs = each(&findings, "code").into_iter().zip(each(&findings, "message"));
    pairs.filter(|(code, _)| code.ends_with("-requests")).map(|(_, message)| message).collect()
}

#[test]
fn a_branch_that_loses_a_labelled_request_fails_and_the_winner_is_named() {
    let world = with_skills();
    for step in ["init -q -b main", "add .", "commit -q -m skills", "checkout -q -b reword"] {
        git(&world, step);
    }
    assert_has(
        &world.text(&["check"]),
        &["0 findings", "0 tools reworded since main", "2 labelled requests"],
    );
    let propose = |description| {
        write_skill(&world, "ship", description);
        world.json(&["import", "skills"]);
        world.json(&["compress"]);
        git(&world, "commit -q -a -m reword");
    };
    propose("Publish a release: tag it, and upload the package to the registry.");
    world.json(&["check"]);
    propose("Gets finished work out of the door to customers.");
    assert_eq!(world.envelope(&["check"]).0, 1);
    assert_has(
        &messages(&world, &["check"]),
        &["loses 1 labelled request to skill/notes", "tag the release"],
    );
    assert_eq!(messages(&world, &["check", "--base", "HEAD"]), "");
    propose("Tag the release and upload the package; sort the imports, sort all imports.");
    assert_has(&messages(&world, &["check"]), &["takes 1 labelled request that it is not for"]);

    assert_has(&world.failure(&["check", "--base", "--output=x"], 2), &["--base"]);
    let shallow = world.command(&["check"]).env("GITHUB_BASE_REF", "trunk").output().unwrap();
    assert_has(&String::from_utf8_lossy(&shallow.stderr), &["origin/trunk", "fetch-depth"]);
}

#[test]
fn outside_git_the_wording_is_compared_with_what_was_last_published() {
    let world = with_skills();
    write_skill(
        &world,
        "notes",
        "Tag the release and upload the package, then tag and upload the package notes.",
    );
    world.write(
        "cases.jsonl",
        json!({"request": "upload the package", "tools": ["ship"]}).to_string(),
    );
    assert_has(
        &messages(&world, &["check", "--requests", "cases.jsonl"]),
        &["takes 1 labelled request from skill/ship"],
    );
}

#[test]
fn a_near_miss_is_no_request_for_none_and_each_share_has_its_interval() {
    let world = with_skills();
    let cases = [
        json!({"request": "format the source", "tools": ["tidy"]}),
        json!({"request": "write the changelog", "tools": [], "not": ["ship"]}),
        json!({"request": "bump the version in this doc", "not": "ship"}),
    ];
    world.write("cases.jsonl", cases.map(|case| format!("{case}\n")).concat());
    let scores = world.json(&["eval", "cases.jsonl"])["variants"][0].take();
    assert_eq!(
        [&scores["top_1"], &scores["avoided"], &scores["none"]],
        [&json!(1.0), &json!(0.5), &Value::Null]
    );
    assert_eq!(scores["intervals"]["avoided"], json!([0.095, 0.905]));
    assert_has(&world.text(&["eval", "cases.jsonl"]), &["21-100%"]);
}

#[test]
fn trigger_tests_find_their_skill_or_say_what_is_missing() {
    let world = with_skills();
    let tests =
        "[\n{\"query\": \"sort the imports\", \"should_trigger\": true},\n{\"query\": 1}\n]";
    for (name, content) in [
        ("evals/tidy.json", r#"[{"query": "sort the imports", "should_trigger": true}]"#),
        (
            "wrapped.json",
            r#"{"skill_name": "tidy", "evals": [{"prompt": "sort the imports", "should_trigger": true}]}"#,
        ),
    ] {
        world.write(name, content);
        assert_eq!(world.json(&["eval", name])["variants"][0]["top_1"], 1.0);
    }
    assert_eq!(world.json(&["eval", "skills"])["cases"], 2);
    world.write("loose.json", tests);
    assert_has(&world.failure(&["eval", "loose.json"], 2), &["loose.json:2", "which skill"]);
    world.write("tidy.json", tests);
    assert_has(&world.failure(&["eval", "tidy.json"], 2), &["tidy.json:3"]);

    world
        .write("labelled-requests.jsonl", json!({"request": "old", "tools": ["gone"]}).to_string());
    assert_has(&world.warnings(&["run"]), &["labelled-requests.jsonl:1", "gone"]);
    assert_has(&world.failure(&["check"], 2), &["labelled-requests.jsonl:1"]);
}

#[test]
fn a_card_that_loses_the_logs_requests_is_lengthened_for_every_command_and_the_report_says_why() {
    let filler = "The reply is a document that has one entry for each of the many things that were found by it in the store.";
    let lookup = format!(
        "Look up an entry of the registry by its key. {filler} An entry can also be one of the invoices or refunds of a customer that were filed away in any earlier year at all."
    );
    let world = World::with_tools(&[
        ("lookup", &lookup),
        ("billing", "Show a customer's overdue payments."),
    ]);
    let card = || world.read("compressed/s/lookup.json");
    world.json(&["compress"]);
    assert!(!card().contains("invoices"));
    let record = |number| json!({"session_id": number, "context": format!("customer invoices and refunds, zebra {number}"), "tool_name": "lookup", "usage_decision": "used"});
    world.log("usage.jsonl", (0..3).map(record));
    assert_has(
        &world.text(&["run"]),
        &["s/lookup has a longer card: a short one lost 3 of its 3 requests, to s/billing"],
    );
    world.json(&["compress"]);
    assert!(card().contains("invoices") && !card().contains("zebra"));
    assert!(!world.envelope(&["check"]).1.to_string().contains("over-budget"));
    world.json(&["forget", "--before", "2026-11-02"]);
    assert!(!card().contains("invoices"));
}
