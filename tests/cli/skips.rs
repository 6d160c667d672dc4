//! What was asked for by name and skipped, and what only looks so.

use serde_json::{Value, json};

use crate::transcripts::{Claude, lines};
use crate::world::{World, about, assert_has, list};

const ORDER: &str = "# Release\n\n1. Read the diff.\n2. Invoke the `cut-release` skill.";
const STOCK: [&str; 2] = ["mcp__stock__count_items", "mcp__stock__list_bins"];

/// The report on so many sessions that all go the same way.
fn after(sessions: usize, session: impl Fn(Claude) -> Claude) -> Value {
    let world = World::new();
    (0..sessions).for_each(|_| drop(session(world.claude())));
    world.personal_night()
}

fn skipped(report: &Value) -> Vec<String> {
    lines(&report["skipped"], &["id", "asked", "skipped", "sessions", "asked_by"])
}

fn flagged(report: &Value) -> Vec<String> {
    let mut verdicts = lines(&report["teach"]["findings"], &["verdict", "tool"]);
    verdicts.retain(|line| line.starts_with("underused") || line.starts_with("suspected"));
    verdicts
}

#[test]
fn two_skips_are_shown_though_most_orders_were_obeyed() {
    let world = World::new();
    for number in 0..8 {
        let session = world.claude().types("release", ORDER);
        if number < 6 { session.loads("cut-release") } else { session }.works();
    }
    let report = world.personal_night();
    assert_eq!(skipped(&report), ["skill/cut-release 8 2 2 command"]);
    assert_eq!(about(&report["teach"]["findings"], "skill/cut-release")["verdict"], "healthy");
    assert_eq!(report["skipped"][0]["samples"][0]["line"], 2);
    assert_has(report["actions"][0]["text"].as_str().unwrap(), &["2 of 8 times", "/cut-release"]);
    world.json(&["-g", "dismiss", "cut-release"]);
    assert_eq!(skipped(&world.personal_night()), [""; 0]);
}

#[test]
fn each_asker_is_known() {
    let by_heading = after(2, |it| {
        it.agents(&["scout"]).types("look", "# Look\n\n## Agent\n\n@scout\n").works()
    });
    assert_eq!(skipped(&by_heading), ["agent/scout 2 2 2 command"]);
    let refusal = "PreToolUse:Bash hook error: Call mcp__stock__count_items for this.";
    let by_hook =
        after(2, |it| it.deferred(&STOCK).says("count them").fails("sqlite3 db", refusal).works());
    assert_eq!(skipped(&by_hook), ["stock/count_items 2 2 2 hook"]);
    for words in ["Use the cut-release skill to get 2.0 out.", "/cut-release 2.0"] {
        let by_user = after(2, |it| it.skills(&["cut-release"]).says(words).works());
        assert_eq!(skipped(&by_user), ["skill/cut-release 2 2 2 user"], "{words}");
    }
    let in_full = after(2, |it| {
        it.deferred(&STOCK).says("Use mcp__stock__count_items for the hats.").works()
    });
    assert_eq!(skipped(&in_full), ["stock/count_items 2 2 2 user"]);
    let rule =
        json!({"path": "/x/CLAUDE.md", "content": "Run the cut-release skill before each push."});
    let ruled = |it: Claude| {
        it.skills(&["cut-release"])
            .attach(json!({"type": "instructions", "files": [rule]}))
            .says("go")
    };
    assert_eq!(
        skipped(&after(2, |it| ruled(it).runs("git push").ends())),
        ["skill/cut-release 2 2 2 instructions"]
    );
    assert_eq!(skipped(&after(2, |it| ruled(it).works())), [""; 0]);
}

#[test]
fn look_alikes_are_no_skips() {
    let menu = "Use the a-one agent.\nUse the a-two agent.\nUse the a-three agent.";
    let ordered = |it: Claude| it.types("release", ORDER);
    let cases: [(&str, &dyn Fn(Claude) -> Claude); 11] = [
        ("a condition", &|it| {
            it.types("release", "If it is Friday, invoke the `cut-release` skill.").works()
        }),
        ("a menu", &|it| it.types("release", menu).works()),
        ("read", &|it| {
            ordered(it).calls("Read", json!({"file_path": "/s/cut-release/SKILL.md"})).works()
        }),
        ("delegated", &|it| {
            ordered(it).calls("Agent", json!({"prompt": "Use the cut-release skill."})).ends()
        }),
        ("earlier", &|it| ordered(it.says("go").loads("cut-release").ends()).works()),
        ("next turn", &|it| ordered(it).works().says("yes").loads("cut-release").ends()),
        ("ended first", &|it| ordered(it).runs("git diff")),
        ("not listed", &|it| ordered(it.skills(&["other"])).works()),
        ("the subject", &|it| {
            it.skills(&["cut-release"]).says("fix a typo in the cut-release skill").works()
        }),
        ("no such server", &|it| it.types("count", "Call mcp__stock__count_items.").works()),
        ("ordinary words", &|it| {
            it.deferred(&["mcp__git__log"]).says("use git to undo my mess").works()
        }),
    ];
    for (name, session) in cases {
        assert_eq!(skipped(&after(2, session)), [""; 0], "{name}");
    }
}

#[test]
fn a_rule_on_disk_counts_only_for_later_sessions() {
    let world = World::new();
    for _ in 0..2 {
        world.claude().skills(&["cut-release"]).says("write the release notes").works();
        world.claude().skills(&["cut-release"]).says("mend the till").works();
    }
    let file = world.install("shop/CLAUDE.md", "Use the cut-release skill for release notes.");
    assert_eq!(skipped(&world.personal_night()), ["skill/cut-release 2 2 2 instructions"]);
    let file = std::fs::File::options().write(true).open(file).unwrap();
    file.set_modified(world.now.get().into()).unwrap();
    assert_eq!(skipped(&world.personal_night()), [""; 0]);
}

#[test]
fn asking_for_a_tool_or_its_server_after_the_fact_is_a_miss() {
    for complaint in ["use count_items", "use stock instead", "why did you not use the stock mcp?"]
    {
        let report = after(8, |it| {
            let by_hand = it.deferred(&STOCK).says("how many hats are left?").works();
            by_hand.says(complaint).calls(STOCK[0], json!({})).ends()
        });
        assert_eq!(flagged(&report), ["underused stock/count_items"], "{complaint}");
    }
}

#[test]
fn shared_words_alone_make_no_suspect() {
    let report = after(12, |it| {
        it.skills(&["branch-update", "grep-guide", "pack"])
            .says("do the branch update job")
            .runs("grep -r x .")
            .ends()
    });
    assert_eq!(flagged(&report), [""; 0]);
    let finding = about(&report["teach"]["findings"], "skill/branch-update");
    assert_eq!((&finding["missed"], &finding["guessed"]), (&json!(0), &json!(12)));
}

#[test]
fn a_tool_that_a_listing_leaves_out_is_not_missed() {
    let world = World::with_tools(&[
        ("count_items", "Count the stock."),
        ("draw_map", "Draw a map of the warehouse."),
    ]);
    world.install_skill("elsewhere", "paint-signs", "");
    world.write(
        "tool_manifest.yaml",
        "skills:\n  paint-signs:\n    path: ~/elsewhere/paint-signs\n",
    );
    for _ in 0..6 {
        let session = world
            .claude()
            .skills(&["pack"])
            .deferred(&["mcp__s__count_items"])
            .says("count the stock");
        let session = session.calls("mcp__s__count_items", json!({})).loads("pack").ends();
        session.says("draw a map of the warehouse").works().says("do the paint signs job").works();
    }
    let report = world.json(&["run", "../home/.claude/projects"]);
    let findings = list(&report["teach"]["findings"]);
    assert!(findings.iter().all(|it| it["missed"] == 0 && it["guessed"] == 0), "{findings:?}");
}

#[test]
fn a_draft_names_the_command_that_asks_for_it_until_that_is_forgotten() {
    let world = World::new();
    (0..6).for_each(|_| drop(world.claude().types("release", ORDER).works()));
    let report = world.personal_night();
    let path = report["augment"]["drafts"][0]["path"].as_str().unwrap();
    let path = format!("../home/.local/share/toolhone/{path}");
    assert_has(
        &world.read(&path),
        &["Whenever the `/release` command asks for `cut-release`, load this skill"],
    );
    world.json(&["-g", "forget", "--before", "2026-11-02"]);
    assert!(!world.path(&path).exists());
    assert!(
        !world
            .read("../home/.local/share/toolhone/.toolhone/experiments/trials.json")
            .contains("/release")
    );
}
