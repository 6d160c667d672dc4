//! The line that a prompt gets, from the first skip to the verdict on all hints.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::transcripts::{Claude, lines};
use crate::world::{World, about, assert_has, each, files_under, list};

const STATE: &str = "../home/.local/share/toolhone/.toolhone";
const SKILLS: [&str; 4] = ["cut-release", "sign-release", "post-release", "pack"];
const ORDER: &str = "1. Read the diff.\n2. Invoke the `cut-release` skill.";

/// After a night on one session, which had the skills and went this way.
fn after(session: impl Fn(Claude) -> Claude) -> World {
    let world = World::new();
    SKILLS.iter().for_each(|name| drop(world.install_skill(".claude/skills", name, "")));
    session(world.claude().skills(&SKILLS)).works();
    world.personal_night();
    world
}

fn after_one_skip() -> World {
    after(|it| it.types("release", ORDER))
}

fn hint_in(world: &World, client: &str, session: &str, prompt: &str) -> String {
    let event = if client == "gemini-cli" { "BeforeAgent" } else { "UserPromptSubmit" };
    let input = json!({"hook_event_name": event, "session_id": session, "cwd": world.project(), "prompt": prompt});
    let output = world.piped(&["-g", "hook", "--client", client], input.to_string().as_bytes());
    assert!(output.status.success(), "{output:?}");
    let said: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    said["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().into()
}

fn hint(world: &World, session: &str, prompt: &str) -> String {
    hint_in(world, "claude-code", session, prompt)
}

fn treat_every_session(world: &World) {
    let mut cues = world.read_json(&format!("{STATE}/learnt/cues.json"));
    cues["share"] = 1.into();
    world.write(&format!("{STATE}/learnt/cues.json"), cues.to_string());
}

fn exposures(world: &World) -> Value {
    let files = files_under(&world.path(&format!("{STATE}/journal"))).into_values();
    let lines = files.flat_map(|it| {
        serde_json::Deserializer::from_slice(&it).into_iter::<Value>().collect::<Vec<_>>()
    });
    lines.map(Result::unwrap).filter(|line| line["kind"] == "exposure").collect()
}

#[test]
fn one_skip_earns_a_hint_once_in_each_treated_session_and_both_arms_are_recorded() {
    let world = after_one_skip();
    let mut arms = Vec::new();
    for session in (0..12).map(|number| format!("s{number}")) {
        assert_eq!(hint(&world, &session, "mend the till"), "");
        let said = hint(&world, &session, "/release the zebra build");
        if !said.is_empty() {
            assert_has(&said, &["the skill cut-release", "Skill tool with skill \"cut-release\""]);
            assert_eq!(said.lines().count(), 1);
        }
        arms.push(format!("{session} {}", if said.is_empty() { "control" } else { "treatment" }));
        assert_eq!(hint(&world, &session, "/release again"), "");
    }
    assert_eq!(lines(&exposures(&world), &["session", "arm"]), arms);
    assert_has(&arms.join(" "), &["control", "treatment"]);
    for (name, content) in files_under(&world.path(STATE)) {
        assert!(!String::from_utf8_lossy(&content).contains("zebra"), "{name:?}");
    }
}

#[test]
fn a_name_counts_only_where_it_is_an_order() {
    let world = after_one_skip();
    treat_every_session(&world);
    for (number, (prompt, is_hinted)) in [
        ("Use the cut-release skill to get 2.0 out.", true),
        ("please run /cut-release now", true),
        ("Don't use the cut-release skill this time.", false),
        ("fix a typo in the cut-release skill", false),
        ("If the tests fail, use the cut-release skill.", false),
        ("/cut-release 2.0", false),
        ("/releases", false),
        ("$release is empty in my script", false),
        ("<task-notification>Use the cut-release skill</task-notification>", false),
        ("cut a release", false),
        ("Use the pack skill.", false),
        ("", false),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(!hint(&world, &format!("s{number}"), prompt).is_empty(), is_hinted, "{prompt}");
    }
}

#[test]
fn a_prompt_gets_two_at_most_and_the_third_keeps_its_turn() {
    let world = after(|it| {
        SKILLS[..3]
            .iter()
            .fold(it, |it, name| it.says(&format!("Use the {name} skill.")).works())
            .says("go on")
    });
    treat_every_session(&world);
    let prompt = "Use the cut-release skill. Then run the sign-release skill, please.\n\nFirst of all, load the post-release skill.";
    assert_eq!([(); 3].map(|()| hint(&world, "s", prompt).lines().count()), [2, 1, 0]);
}

#[test]
fn it_names_a_tool_as_its_client_does_and_only_while_it_is_on_offer() {
    let world = after_one_skip();
    treat_every_session(&world);
    let prompt = "Use the cut-release skill.";
    assert_eq!(hint_in(&world, "codex", "c1", prompt), "");
    world.install_skill(".agents/skills", "cut-release", "");
    assert_has(&hint_in(&world, "codex", "c2", prompt), &[".agents/skills/cut-release/SKILL.md"]);
    assert_has(&hint_in(&world, "gemini-cli", "g", prompt), &["activate_skill"]);
    world.install(".claude/settings.json", r#"{"skillOverrides": {"cut-release": "off"}}"#);
    assert_eq!(hint(&world, "s", "/release"), "");
    for rule in ["Skill", "Skill(cut-release *)", "Skill(cut-release:*)"] {
        world
            .install(".claude/settings.json", json!({"permissions": {"deny": [rule]}}).to_string());
        assert_eq!(hint(&world, rule, "/release"), "", "{rule}");
    }
}

#[test]
fn a_gated_tool_is_hinted_at_only_when_it_is_named() {
    let world = World::new();
    world.install(".claude.json", json!({"mcpServers": {"stock": {"command": "x"}}}).to_string());
    for _ in 0..8 {
        let by_hand = world
            .claude()
            .deferred(&["mcp__stock__delete_items"])
            .says("delete the old hats")
            .works();
        by_hand.says("Use mcp__stock__delete_items for it.").works();
    }
    world.personal_night();
    treat_every_session(&world);
    assert_eq!(hint(&world, "s", "delete the old hats"), "");
    assert_has(
        &hint(&world, "s", "Use mcp__stock__delete_items."),
        &["select:mcp__stock__delete_items"],
    );
    for rule in ["mcp__stock", "mcp__stock__*", "mcp__stock__delete_items"] {
        world
            .install(".claude/settings.json", json!({"permissions": {"deny": [rule]}}).to_string());
        assert_eq!(hint(&world, rule, "Use mcp__stock__delete_items."), "", "{rule}");
    }
    world.install(".claude/settings.json", "{}");
    world.install(".claude.json", "{}");
    assert_eq!(hint(&world, "removed", "Use mcp__stock__delete_items."), "");
}

#[test]
fn the_judge_speaks_for_an_underused_tool_in_other_words() {
    let world = crate::example::example();
    world.write("../app/.mcp.json", json!({"mcpServers": {"code": {"command": "x"}}}).to_string());
    let hint = |session: usize, prompt: &str| {
        let input = json!({"hook_event_name": "UserPromptSubmit", "session_id": session.to_string(), "cwd": world.path("../app"), "prompt": prompt});
        String::from_utf8(world.piped(&["hook"], input.to_string().as_bytes()).stdout).unwrap()
    };
    let said = |prompt| (0..8).map(|session| hint(session, prompt)).collect::<String>();
    let prompt = "show the recent commit history of this file";
    assert_eq!(said(prompt), "", "its text is on trial");
    world.json(&["experiment", "stop", "git_log"]);
    assert_eq!(said("make the button blue"), "");
    assert_has(&said(prompt), &["The tool mcp__code__git_log fits this request."]);
}

#[test]
fn a_command_that_no_longer_asks_is_no_cue() {
    let world = after_one_skip();
    world.claude().skills(&SKILLS).types("release", "1. Read the diff.\n2. Tag it.").works();
    world.personal_night();
    treat_every_session(&world);
    assert_eq!(hint(&world, "s", "/release"), "");
    assert_ne!(hint(&world, "s", "Use the cut-release skill."), "");
}

#[test]
fn any_fault_is_silence() {
    for broken in ["snapshot.json", "journal", "sessions"] {
        let world = after_one_skip();
        treat_every_session(&world);
        let _ = std::fs::remove_dir_all(world.path(&format!("{STATE}/{broken}")));
        world.write(&format!("{STATE}/{broken}"), "{");
        assert_eq!(hint(&world, "s", "/release"), "", "{broken}");
    }
}

/// The report after so many sessions, in which `uses` says from the hint and the session's number whether the skill is loaded.
fn tried(sessions: usize, mut uses: impl FnMut(bool, usize) -> bool) -> (World, Value) {
    let world = after_one_skip();
    let start = world.now.get();
    for number in 0..sessions {
        // A session begins five days before the clock, and an hour after the last.
        world.now.set(start + TimeDelta::days(5));
        let session = world.claude().skills(&SKILLS);
        world.now.set(start + TimeDelta::hours(number as i64 + 1));
        let is_hinted = !hint(&world, &session.0.id, "/release").is_empty();
        let session = session.types("release", ORDER);
        if uses(is_hinted, number) { session.loads("cut-release") } else { session }
            .works()
            .says("thanks");
    }
    world.now.set(start + TimeDelta::days(5));
    let report = world.personal_night();
    (world, report)
}

#[test]
fn the_report_says_early_what_came_of_the_hints() {
    let mut treated = 0;
    let (world, report) = tried(40, |is_hinted, number| {
        treated += usize::from(is_hinted);
        is_hinted || number % 8 == 0
    });
    assert_eq!(report["hints"]["usage"]["with"], json!({"count": treated, "total": treated}));
    assert_eq!(report["hints"]["usage"]["without"]["total"], 40 - treated);
    assert_eq!(report["hints"]["stage"], "raises_use");
    assert!(
        list(&report["experiments"]).iter().all(|it| it["state"] == "draft"),
        "it is in two trials"
    );
    let page = world.text(&["-g", "report", "--markdown", "-"]);
    assert_has(
        &page,
        &[
            &format!("used in {treated} of {treated} with the hint"),
            "not shown yet that they do no harm",
        ],
    );
    assert_eq!(world.personal_night()["hints"], report["hints"]);
}

#[test]
fn a_tool_whose_hints_are_ignored_is_dropped() {
    let (world, report) = tried(30, |_, _| false);
    assert_eq!(about(&report["hints"]["tools"], "skill/cut-release")["dropped"], "ignored");
    assert!((0..8).all(|number| hint(&world, &format!("s{number}"), "/release").is_empty()));
}

#[cfg(unix)]
#[test]
fn the_report_proposes_the_hook_and_the_doctor_sees_it_run() {
    let world = after(|it| it.types("release", ORDER).works().types("release", ORDER));
    world.claude().skills(&SKILLS).types("release", ORDER).works();
    assert!(each(&world.personal_night()["actions"], "key").contains(&"hook"));
    world.json(&["-g", "install", "hook", "--yes"]);
    let status = || {
        let checks =
            lines(&world.envelope(&["-g", "doctor"]).1["result"]["checks"], &["name", "status"]);
        checks.into_iter().find(|it| it.starts_with("hints")).unwrap()
    };
    assert_eq!(status(), "hints, claude-code warning");
    hint(&world, "s", "mend the till");
    assert_eq!(status(), "hints, claude-code ok");
    assert!(!each(&world.personal_night()["actions"], "key").contains(&"hook"));
}
