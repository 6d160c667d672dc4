//! Carrying out the report's actions in people's own files, taking them back, and what came of them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::transcripts::listing;
use crate::world::{World, assert_has, each, files_under, list, tokens};

const PERSONAL: &str = ".local/share/toolhone";
const SETTINGS: &str = "../home/.claude/settings.json";
const HIDE: &str = "unused-skills-claude-code";
const SERVERS: &str = "unused-servers-claude-code-1";
const TEXT: &str = "Packs an order: use it for \"box this\", and not for returns.";

fn own_files(world: &World) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = files_under(&world.home());
    files.retain(|path, _| !path.starts_with(PERSONAL));
    files
}

fn apply(world: &World, words: &[&str]) -> Value {
    world.json(&[&["-g", "apply", "--yes"], words].concat())
}

/// Someone who has a skill, a sub-agent, a server and a plugin that they never use.
fn with_unused(settings: &str) -> World {
    let world = World::new();
    world.install_skill(".claude/skills", "pack", "");
    world.install_skill(".claude/skills", "idle", "");
    world.install(".claude/agents/sleeper.md", "---\nname: sleeper\ndescription: Sleeps.\n---\n");
    world.install(".claude.json", json!({"mcpServers": {"stock": {"command": "x"}}}).to_string());
    world.install(".claude/settings.json", settings);
    for _ in 0..24 {
        let session = world.claude().skills(&["pack", "idle"]).agents(&["sleeper"]);
        session.deferred(&["mcp__stock__count"]).says("box this").loads("pack").works();
    }
    world.personal_night();
    world
}

#[test]
fn what_is_unused_is_switched_off_once_and_the_bytes_come_back() {
    let world = with_unused("\u{feff}{\r\n\t\"model\":   \"opus\"\r\n}");
    let before = own_files(&world);
    assert_has(&world.text(&["-g", "report"]), &[&format!("$ toolhone -g apply {HIDE}")]);
    assert_has(&world.failure(&["-g", "apply"], 2), &[HIDE, SERVERS]);
    assert_has(&world.failure(&["-g", "apply", "unused-skils-claude-code"], 2), &[HIDE]);
    assert!(!world.output(&["-g", "apply", HIDE]).status.success(), "it did not ask");
    assert_has(&world.text(&["-g", "apply", HIDE, "--dry-run"]), &["+", "user-invocable-only"]);
    assert_eq!(own_files(&world), before);

    for key in [HIDE, SERVERS] {
        assert_eq!(each(&apply(&world, &[key])["changes"], "target"), ["~/.claude/settings.json"]);
    }
    let expected = json!({
        "model": "opus",
        "skillOverrides": {"idle": "user-invocable-only"},
        "permissions": {"deny": ["Agent(sleeper)"]},
        "deniedMcpServers": [{"serverName": "stock"}],
    });
    let written = world.read(SETTINGS);
    assert_eq!(serde_json::from_str::<Value>(&written[3..]).unwrap(), expected);
    assert!(written.starts_with("\u{feff}{\r\n\t\"model\":   \"opus\",\r\n"), "{written}");
    assert_eq!(apply(&world, &[HIDE, SERVERS])["changes"], json!([]));
    assert!(!world.text(&["-g", "report"]).contains("$ toolhone -g apply unused"));

    apply(&world, &["--undo", HIDE]);
    assert!(!world.read(SETTINGS).contains("idle") && world.read(SETTINGS).contains("stock"));
    apply(&world, &["--undo", SERVERS]);
    assert_eq!(own_files(&world), before);
    assert_eq!(apply(&world, &["--undo", SERVERS])["changes"], json!([]));
}

#[test]
fn undoing_keeps_later_edits_and_refuses_where_they_touch_the_place() {
    let world = with_unused("{\n  \"model\": \"opus\"\n}\n");
    apply(&world, &[HIDE]);
    let applied = world.read(SETTINGS).replace("opus", "haiku");
    let edited = applied.replace("user-invocable-only", "name-only");
    world.write(SETTINGS, &edited);
    let (status, envelope) = world.envelope(&["-g", "apply", "--undo", HIDE, "--yes"]);
    assert_ne!(status, 0);
    assert_has(
        &envelope["error"].to_string(),
        &["settings.json", "skillOverrides.idle", "edited since"],
    );
    assert_eq!(world.read(SETTINGS), edited);
    world.write(SETTINGS, applied);
    apply(&world, &["--undo", HIDE]);
    assert_eq!(world.read(SETTINGS), "{\n  \"model\": \"haiku\"\n}\n");
}

#[test]
fn broken_settings_are_left_alone() {
    let world = with_unused("{}");
    for broken in ["{\"model\": }", "{\"permissions\": {\"deny\": \"all\"}}", "[]"] {
        world.write(SETTINGS, broken);
        let (status, envelope) = world.envelope(&["-g", "apply", HIDE, "--yes"]);
        assert!(
            status != 0 && envelope["error"].to_string().contains("settings.json"),
            "{envelope}"
        );
        assert_eq!(world.read(SETTINGS), broken);
    }
}

#[test]
fn later_reports_follow_a_change_and_warn_when_it_is_missed() {
    let world = with_unused("{}");
    apply(&world, &[HIDE]);
    world.now.set(world.now.get() + TimeDelta::days(5));
    world.claude().skills(&["pack"]).deferred(&["mcp__stock__count"]).says("box this").works();
    world.now.set(world.now.get() + TimeDelta::hours(1));
    let report = world.personal_night();
    let bill = &report["applied"][0]["bill"];
    let rest = tokens("mcp__stock__count\n");
    assert_eq!(bill["after"], tokens(&listing(&["pack"])) + rest);
    assert_eq!(
        bill["before"],
        tokens(&listing(&["pack", "idle"]))
            + tokens(&(listing(&["sleeper"]) + " (Tools: Read)\n"))
            + rest
    );
    assert_has(&world.text(&["-g", "report", "--all"]), &["not randomised", "listings cost"]);
    assert!(!world.text(&["-g", "report"]).contains("--undo"));

    world.claude().skills(&["pack"]).says("Use the sleeper agent for this.").works();
    let first = world.personal_night()["actions"][0].take();
    assert_eq!(first["subjects"], json!(["agent/sleeper"]));
    assert_eq!(first["command"], format!("toolhone -g apply --undo {HIDE}"));
}

fn pin(world: &World, id: &str) -> String {
    world.install(&format!("{PERSONAL}/augmented/{id}-persuasive.md"), TEXT);
    world.json(&["-g", "experiment", "pin", id]);
    format!("text-{id}")
}

#[test]
fn a_text_replaces_the_description_and_no_other_byte() {
    for old in [
        "description: Packs.",
        "description: >\r\n  Packs\r\n\r\n  things.",
        "\"description\":  'Packs.'",
    ] {
        let world = World::new();
        let source = |description: &str| {
            format!(
                "---\r\nname: pack\r\n{description}\r\n# mine\r\nmodel: x\r\n---\r\ndescription: Packs.\r\n"
            )
        };
        let file = world.install(".claude/skills/pack/SKILL.md", source(old));
        world.claude().skills(&["pack"]).says("box this").works();
        world.personal_night();
        let (key, read) = (pin(&world, "skill/pack"), || std::fs::read_to_string(&file).unwrap());
        apply(&world, &[&key]);
        assert_eq!(read(), source(&format!("description: {}", Value::from(TEXT))));
        assert_eq!(apply(&world, &[&key])["changes"], json!([]));
        world.personal_night();
        assert_eq!(world.json(&["-g", "describe", "pack"])["description"], TEXT);
        apply(&world, &["--undo", &key]);
        assert_eq!(read(), source(old));
    }
}

#[test]
fn a_plugins_skill_gets_a_line_in_the_instructions_instead() {
    let world = World::new();
    let cache = ".claude/plugins/cache/shop/kit/1.0";
    world.install_skill(&format!("{cache}/skills"), "pack", "");
    let installed = json!({"plugins": {"kit@shop": [{"scope": "user", "installPath": world.home().join(cache)}]}});
    world.install(".claude/plugins/installed_plugins.json", installed.to_string());
    world.install(".claude/settings.json", r#"{"enabledPlugins": {"kit@shop": true}}"#);
    world.install(".claude/CLAUDE.md", "Be brief.");
    world.claude().skills(&["kit:pack"]).says("box this").works();
    world.personal_night();
    world.json(&["-g", "augment", "kit:pack"]);
    let before = own_files(&world);
    world.json(&["-g", "experiment", "pin", "kit:pack"]);
    assert_eq!(
        each(&apply(&world, &["text-skill/kit:pack"])["changes"], "target"),
        ["~/.claude/CLAUDE.md"]
    );
    let instructions = world.read("../home/.claude/CLAUDE.md");
    assert_eq!(instructions.lines().count(), 5, "{instructions}");
    assert_has(
        &instructions,
        &["Be brief.\n\n<!-- toolhone", "- The skill `kit:pack`: Does the pack job."],
    );
    apply(&world, &["--undo", "text-skill/kit:pack"]);
    assert_eq!(own_files(&world), before);
}

#[test]
fn a_maintainers_one_literal_is_patched_and_two_are_left_to_them() {
    let world = World::with_tools(&[("pack", "Packs a customer's order.")]);
    let log = "log(tag'Packs a customer\\'s order.')\n";
    let source = &format!("{log}tool('pack', 'Packs a customer\\'s order.', run)\n");
    world.write("src/server.ts", source);
    world.write("node_modules/copy/server.js", source);
    world.write("src/server.test.ts", source);
    world.write("src/twin.py", "x = \"Packs a customer's order.\"\n");
    world.write("augmented/s/pack-persuasive.md", TEXT);
    world.json(&["run"]);
    world.json(&["experiment", "pin", "pack"]);
    let result = world.json(&["apply", "text-s/pack", "--yes"]);
    assert_eq!((list(&result["changes"]).len(), list(&result["by_hand"]).len()), (0, 1));
    std::fs::remove_file(world.path("src/twin.py")).unwrap();
    world.json(&["apply", "text-s/pack", "--yes"]);
    assert_eq!(
        world.read("src/server.ts"),
        format!("{log}tool('pack', {}, run)\n", Value::from(TEXT))
    );
    world.json(&["apply", "--undo", "text-s/pack", "--yes"]);
    assert_eq!(world.read("src/server.ts"), *source);
}

#[test]
fn an_action_with_no_lever_says_what_to_do_by_hand() {
    let world = World::new();
    world.json(&[]);
    assert_has(&world.text(&["-g", "apply", "logs"]), &["By hand: "]);
}

/// With a text pinned for the user's own skill, whose front matter has these fields.
fn with_pinned(fields: &str) -> (World, PathBuf) {
    let world = World::new();
    let file =
        world.install(".claude/skills/pack/SKILL.md", format!("---\nname: pack\n{fields}\n---\n"));
    world.claude().skills(&["pack"]).says("box this").works();
    world.personal_night();
    pin(&world, "skill/pack");
    (world, file)
}

#[test]
fn comments_stay_and_a_description_that_is_tangled_or_newer_is_left_alone() {
    let (world, file) = with_pinned("description: Packs. # keep in sync\n  # soon");
    apply(&world, &["text-skill/pack"]);
    assert_has(
        &std::fs::read_to_string(file).unwrap(),
        &["returns.\" # keep in sync\n  # soon\n---"],
    );
    for (fields, later) in [
        ("description: \"Packs\nand more.\"", ""),
        ("description: &d Packs.\nalso: *d", ""),
        ("description: Packs.\n<example>\nuser: box it\n</example>", ""),
        ("description: Packs.", "---\nname: pack\ndescription: Unpacks returns only.\n---\n"),
    ] {
        let (world, file) = with_pinned(fields);
        if !later.is_empty() {
            std::fs::write(file, later).unwrap();
        }
        let before = own_files(&world);
        assert!(
            !world.output(&["-g", "apply", "text-skill/pack", "--yes"]).status.success(),
            "{fields}"
        );
        assert_eq!(own_files(&world), before);
    }
}

fn make_read_only(file: &std::path::Path) {
    let mut permissions = file.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(file, permissions).unwrap();
}

#[test]
fn a_second_text_takes_the_first_ones_line_and_has_a_key_of_its_own() {
    let (world, file) = with_pinned("description: Packs.");
    make_read_only(&file);
    apply(&world, &["text-skill/pack"]);
    let first = world.read("../home/.claude/CLAUDE.md");
    world.install(&format!("{PERSONAL}/augmented/skill/pack-persuasive.md"), "Boxes it.");
    world.json(&["-g", "experiment", "pin", "pack"]);
    assert_has(
        &world.text(&["-g", "apply", "text-skill/pack", "--yes"]),
        &["--undo text-skill/pack.2"],
    );
    let second = world.read("../home/.claude/CLAUDE.md");
    assert!(second.contains("Boxes it.") && !second.contains(TEXT), "{second}");
    apply(&world, &["--undo", "text-skill/pack.2"]);
    assert_eq!(world.read("../home/.claude/CLAUDE.md"), first);
}

#[test]
fn a_change_that_failed_or_was_taken_back_by_hand_is_proposed_again() {
    let world = with_unused("{}");
    apply(&world, &[HIDE]);
    world.write(SETTINGS, "{}");
    make_read_only(&world.path(SETTINGS));
    assert!(!world.output(&["-g", "apply", SERVERS, "--yes"]).status.success());
    assert!(!world.read(&format!("../home/{PERSONAL}/.toolhone/applied.json")).contains("stock"));
    assert_has(&world.text(&["-g", "report"]), &[HIDE, SERVERS]);
    assert_eq!(world.personal_night()["applied"], json!([]));
}
