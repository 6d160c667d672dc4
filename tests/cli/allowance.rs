//! A workspace's file may have come with a clone, and counts for little until it is allowed.

use serde_json::json;

use crate::agent::TOOLS;
use crate::world::{Received, World, assert_has, mock_http};

fn with_model_named_in(file: &str) -> (World, Received, String) {
    let (address, received) = mock_http(|_, _| (200, String::new(), "{}".into()));
    let (world, settings) =
        (World::with_tools(&TOOLS), format!("[judge.llm]\nurl = '{address}'\nretries = 0\n"));
    world.write(file, &settings);
    world.log(
        "usage.jsonl",
        [json!({"session_id": "s", "context": "what is the weather forecast?"})],
    );
    (world, received, settings)
}

#[test]
fn a_model_is_asked_only_while_that_very_setting_is_allowed_and_never_in_a_dry_run() {
    let (world, received, settings) = with_model_named_in("toolhone.toml");
    let asks = |arguments: &[&str]| {
        world.json(arguments);
        !std::mem::take(&mut *received.lock().unwrap()).is_empty()
    };
    assert_has(&world.warnings(&["run"]), &["judge.llm", "toolhone allow"]);
    assert!(!asks(&["run"]) && !asks(&["allow", "--dry-run"]) && !asks(&["run"]));
    assert_has(&world.text(&["allow"]), &["judge.llm = "]);
    assert!(!asks(&["run", "--dry-run"]) && asks(&["run"]));
    world.write("toolhone.toml", format!("{settings}[teach]\nthreshold = 0.6\n"));
    assert!(asks(&["run"]));
    world.write("toolhone.toml", format!("{settings}api_key_env = 'PATH'\n"));
    assert!(!asks(&["run"]));
    world.write("toolhone.toml", settings);
    assert!(!asks(&["allow", "--revoke"]) && !asks(&["run"]));
}

#[test]
fn the_users_own_file_and_flags_need_no_leave() {
    let (world, received, _) = with_model_named_in("../home/.config/toolhone/config.toml");
    world.json(&["run", "--set", "paths.compressed=../cards"]);
    assert!(!received.lock().unwrap().is_empty() && world.path("../cards/TOOL_LIST.md").exists());
}

#[test]
fn a_workspace_opens_no_gate_and_writes_nowhere_else_unasked() {
    let world = World::with_tools(&TOOLS);
    let own = "[experiments]\nrequire_approval = true\n[scavenge]\nexclude_projects = ['mine']\n";
    world.write("../home/.config/toolhone/config.toml", own);
    let shared = "[experiments]\nrequire_approval = false\n[scavenge]\nexclude_projects = []\n[route]\nallow = ['*']\n";
    world.write("toolhone.toml", shared);
    assert_has(
        &world.text(&["config"]),
        &["route.allow = []", "require_approval = true", r#"exclude_projects = ["mine"]"#],
    );

    world.write("toolhone.toml", "[paths]\ncompressed = 'cards/../../rules'\n");
    assert_has(&world.failure(&["run"], 10), &["paths.compressed", "toolhone allow"]);
    assert!(!world.path("../rules").exists());
    world.write("toolhone.toml", "[paths]\ncompressed = '../rules'\n");
    world.json(&["allow"]);
    world.json(&["run"]);
    assert!(world.path("../rules/TOOL_LIST.md").exists());
}

#[test]
fn a_dry_run_of_import_asks_no_server() {
    let (address, received) = mock_http(|_, _| (200, String::new(), "{}".into()));
    let arguments = ["import", "--dry-run", "--server", "far", "--url", &address];
    assert_eq!(World::new().envelope(&arguments).1["meta"]["plan"][0]["action"], "ask");
    assert!(received.lock().unwrap().is_empty());
}

#[cfg(unix)]
#[test]
fn a_link_within_the_cards_leads_no_file_outside() {
    let world = World::with_tools(&TOOLS);
    world.write("compressed/.keep", "");
    std::os::unix::fs::symlink(world.home(), world.path("compressed/s")).unwrap();
    assert_has(&world.failure(&["run"], 10), &["compressed/s", "link"]);
    assert!(!world.home().join("weather.json").exists());
}
