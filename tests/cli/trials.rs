//! Whole trials, through `load`, logs, `run` and the clock alone.

use std::fs;

use serde_json::{Value, json};

use crate::agent::{Agent, DRAFT, Habits, Logs, PERSUADED, PLAIN, TOOL, TOOLS};
use crate::world::{World, about, assert_has, files_under, list, night, tokens};

#[track_caller]
fn assert_ends(trial: &Value, state: &str, reason: &str) {
    assert_eq!(trial["state"], state, "{trial}");
    assert_has(trial["reason"].as_str().unwrap(), &[reason]);
}

#[test]
fn over_thirty_nights_a_planted_tool_is_flagged_drafted_served_and_kept() {
    let mut agent = Agent::new(Logs::UsageRecords, PERSUADED);
    agent.sessions_a_day = 12;
    let first = agent.world.json(&["run"]);
    let finding = about(&first["teach"]["findings"], TOOL);
    assert_eq!(
        (&finding["verdict"], &finding["alternatives"][0]["tool"]),
        (&json!("underused"), &json!("s/search_text"))
    );
    assert!((60..=200).contains(&tokens(&agent.world.read(DRAFT))));
    assert!(!agent.reads_long_text(None), "a route without a session carries no trial");
    for _ in 0..30 {
        agent.work_a_day();
        agent.run();
    }
    assert_ends(&agent.run(), "kept", "used more");
    assert!(agent.served.iter().all(|&sessions| sessions > 50), "{:?}", agent.served);
    assert!(!agent.reads_long_text(None), "nor does it carry a text that is still held back");
    assert!(
        files_under(&agent.world.path(".toolhone/journal")).len() <= 24,
        "old journal files are folded away"
    );
    assert_has(
        &agent.world.text(&["experiment", "show", "find_callers"]),
        &["control", "treatment", "night by night", "Holdback", "History"],
    );
}

#[test]
fn a_text_that_is_ignored_is_reverted_then_retried_in_other_words_until_the_tool_cools_down() {
    let mut agent = Agent::new(Logs::UsageRecords, PLAIN);
    agent.sessions_a_day = 100;
    let mut texts = Vec::new();
    for attempt in 1..=3 {
        assert_eq!(agent.run()["attempt"], attempt);
        texts.push(agent.world.read(DRAFT));
        assert_ends(&agent.play_while("running"), "reverted", "ineffective");
        assert!((0..8).all(|session| !agent.reads_long_text(Some(&format!("later-{session}")))));
        agent.day += 7;
    }
    assert!(texts[0] != texts[1] && texts[1] != texts[2]);
    assert_ends(&agent.run(), "reverted", "ineffective");
    agent.day += 90;
    assert_eq!((&agent.run()["state"], &agent.run()["attempt"]), (&json!("running"), &json!(1)));
}

#[test]
fn a_text_that_raises_usage_but_harms_outcomes_is_reverted() {
    let mut agent = Agent::new(Logs::UsageRecords, Habits { success: 0.1, ..PERSUADED });
    assert_ends(&agent.play_while("running"), "reverted", "fewer requests succeeded");
}

#[test]
fn a_text_that_causes_misuse_is_reverted() {
    let mut agent = Agent::new(Logs::UsageRecords, Habits { misuse: 0.4, ..PERSUADED });
    assert_ends(&agent.play_while("running"), "reverted", "misuse rose");
}

#[test]
fn the_holdback_catches_a_harm_that_begins_after_the_keep() {
    let mut agent = Agent::new(Logs::UsageRecords, PERSUADED);
    assert_ends(&agent.play_while("running"), "kept", "used more");
    agent.persuaded.success = 0.05;
    assert_ends(&agent.play_while("kept"), "reverted", "the holdback found harm");
}

#[test]
fn missed_nights_are_caught_up_and_a_session_keeps_its_arm_until_the_text_is_everyones() {
    let mut agent = Agent::new(Logs::UsageRecords, PERSUADED);
    agent.run();
    let arms = |agent: &Agent| {
        (0..20)
            .map(|number| agent.reads_long_text(Some(&format!("day0-{number}"))))
            .collect::<Vec<_>>()
    };
    (0..5).for_each(|_| agent.work_a_day());
    let before = arms(&agent);
    let trial = agent.run();
    assert_ends(&trial, "kept", "used more");
    assert_eq!(list(&trial["test"]["nights"]).len(), 5);
    assert_eq!(arms(&agent), before);

    let state = |agent: &Agent| {
        (agent.world.tracked_files(), agent.world.read(".toolhone/experiments/trials.json"))
    };
    agent.run();
    let once = state(&agent);
    agent.run();
    assert!(state(&agent) == once, "a second run in one night changes nothing");

    agent.day += 90;
    assert_ends(&agent.run(), "kept", "now the default");
    assert!(agent.reads_long_text(None) && arms(&agent).iter().all(|&long| long));
    assert_has(&agent.world.text(&["compress", "--export", "mcp"]), &["Prefer it to"]);
}

#[test]
fn a_lost_journal_for_one_arm_is_called_invalid() {
    let mut agent = Agent::new(Logs::UsageRecords, PERSUADED);
    agent.run();
    (0..4).for_each(|_| agent.work_a_day());
    for (name, content) in files_under(&agent.world.path(".toolhone/journal")) {
        if String::from_utf8(content).unwrap().contains("\"control\"") {
            fs::remove_file(agent.world.path(".toolhone/journal").join(name)).unwrap();
        }
    }
    assert_ends(&agent.run(), "reverted", "invalid data");
}

#[test]
fn from_transcripts_alone_a_text_that_cuts_corrections_is_kept() {
    let mut agent = Agent::new(Logs::Transcripts, PERSUADED);
    assert_eq!(agent.run()["state"], "running");
    let trial = agent.play_while("running");
    assert_ends(&trial, "kept", "used more");
    assert!(trial["test"]["treatment"]["tokens_per_request"].as_f64().unwrap() > 0.0);
}

#[test]
fn from_transcripts_alone_a_text_that_adds_corrections_is_reverted() {
    let mut agent = Agent::new(Logs::Transcripts, Habits { success: 0.1, ..PERSUADED });
    assert_ends(&agent.play_while("running"), "reverted", "fewer requests succeeded");
}

#[test]
fn an_edited_draft_or_a_changed_original_starts_a_fresh_trial() {
    let agent = Agent::new(Logs::UsageRecords, PERSUADED);
    let first = agent.run();
    let own = "Use this to list callers. ".repeat(60);
    agent.world.write(DRAFT, &own);
    assert_has(&agent.world.warnings(&["run"]), &[DRAFT, "over the budget"]);
    agent.world.write(
        "catalog/s.json",
        agent.world.read("catalog/s.json").replace("the repository", "the project"),
    );
    let trials = &agent.world.json(&["run"])["experiments"];
    assert_eq!(trials[0]["id"], first["id"]);
    assert_ends(&trials[0], "reverted", "draft was edited");
    assert_ends(&trials[1], "reverted", "original definition changed");
    assert_eq!(trials[2]["state"], "running");
    assert_eq!(agent.world.read(DRAFT), own);
}

#[test]
fn people_approve_stop_and_pin() {
    let agent = Agent::new(Logs::UsageRecords, PERSUADED);
    let world = &agent.world;
    world.write("toolhone.toml", "[experiments]\nrequire_approval = true\n");
    assert_ends(&agent.run(), "draft", "require_approval");
    assert_eq!(world.json(&["experiment", "start", "find_callers"])["state"], "running");
    assert_has(&world.failure(&["experiment", "start", TOOL], 10), &["already", "experiment stop"]);
    world.json(&["experiment", "stop", TOOL]);
    world.write("toolhone.toml", "");
    assert_ends(&agent.run(), "reverted", "stopped by a person");
    assert_ends(&world.json(&["experiment", "pin", TOOL]), "kept", "untested");
    assert!(agent.reads_long_text(None));
    assert_ends(&agent.run(), "kept", "untested");
}

#[test]
fn an_a_a_check_gives_both_arms_the_card() {
    let mut agent = Agent::new(Logs::UsageRecords, PERSUADED);
    agent.sessions_a_day = 100;
    agent.world.json(&["experiment", "start", "--aa", TOOL]);
    agent.world.write("toolhone.toml", "[experiments]\nmax_running = 0\n");
    agent.play_while("running");
    assert_ends(
        &agent.world.json(&["experiment", "list"])["experiments"][0],
        "reverted",
        "A/A check passed",
    );
    assert_eq!(agent.served[1], 0);
}

#[test]
fn nights_start_the_best_first_and_never_a_gated_tool_or_a_rival() {
    let world = World::with_tools(&[
        TOOLS[0],
        TOOLS[1],
        TOOLS[2],
        ("delete_branch", "Delete a branch."),
        ("translate", "Translate a sentence."),
    ]);
    let misses = [
        ("find_callers", "search_text", 40),
        ("search_text", "find_callers", 30),
        ("delete_branch", "Bash", 50),
        ("weather", "Bash", 20),
        ("translate", "Bash", 10),
    ];
    for (tool, alternative, count) in misses {
        let miss = |number: i64| json!({"session_id": format!("{tool}{number}"), "timestamp": night(-number), "tool_name": tool, "context": tool, "usage_decision": "missed", "alternative_tool": alternative});
        world.log("usage.jsonl", (0..count).map(miss));
    }
    world.write("toolhone.toml", "[experiments]\nmax_running = 2\nnights = 20\n");
    let trials = &world.json(&["run"])["experiments"];
    assert_ends(about(trials, TOOL), "running", "unlikely to finish in time");
    assert_eq!(about(trials, "s/weather")["state"], "running");
    assert_ends(about(trials, "s/search_text"), "draft", "competes");
    assert_ends(about(trials, "s/delete_branch"), "draft", "gated");
    assert_ends(about(trials, "s/translate"), "draft", "max_running");
    world.now.set(night(20));
    assert_ends(about(&world.json(&["run"])["experiments"], TOOL), "reverted", "inconclusive");
}

#[test]
fn simulate_answers_how_long_and_how_often_wrong() {
    let result =
        World::new().json(&["experiment", "simulate", "--sessions", "50", "--runs", "200"]);
    let kept = |index: usize| result["scenarios"][index]["forecast"]["kept"].as_f64().unwrap();
    assert!(kept(0) > 0.95 && kept(2) < 0.03, "{result}");
}

/// Runs a loader that reads the snapshot and writes the journal itself, and compares it with `load`.
fn check_pasted_loader(program: &str, file: &str) {
    let agent = Agent::new(Logs::UsageRecords, PERSUADED);
    agent.run();
    let file = &format!("{}/tests/{file}", crate::world::PROJECT);
    let own = |session: &str| {
        let output = agent.world.sealed(program).args([file, session]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    let sessions = ["a", "b", "c", "d", "é", "f"];
    let theirs = sessions.map(own);
    agent.world.now.set(night(3));
    agent.world.json(&["scavenge"]);
    assert_eq!(
        crate::scavenge::stored(&agent.world, "kind")
            .iter()
            .filter(|kind| *kind == "exposure")
            .count(),
        sessions.len()
    );
    let ours = sessions.map(|session| {
        about(&agent.world.json(&["load", "--level", "cards", "--session", session])["tools"], TOOL)
            ["description"]
            .clone()
    });
    assert_eq!(theirs.map(|descriptions| descriptions[TOOL].clone()), ours);
    assert!(ours.iter().any(|description| *description != ours[0]), "both arms are covered");
}

#[test]
#[ignore = "needs python3"]
fn the_pasted_python_loader_agrees_with_load() {
    check_pasted_loader("python3", "python/pasted_loader.py");
}

#[test]
#[ignore = "needs tsx"]
fn the_pasted_typescript_loader_agrees_with_load() {
    check_pasted_loader("tsx", "node/pasted-loader.ts");
}
