//! Bad input names its place and the next step, and loses nothing.

use std::fs;

use serde_json::json;

use crate::example::copy_of_example;
use crate::world::{World, about, assert_has, files_under};

#[test]
fn an_empty_workspace_says_what_to_do_first() {
    let world = World::new();
    assert_has(&world.failure(&["load"], 10), &["snapshot.json", "toolhone run"]);
    assert_has(
        &world.warnings(&["run"]),
        &["catalog/: no tools yet", "toolhone import", "tool-usage-metrics/: no logs found"],
    );
    for command in ["scavenge", "teach", "compress", "augment", "report"] {
        World::new().json(&[command]);
    }
    let stray = World::new();
    assert_has(&stray.warnings(&["report"]), &["is no workspace"]);
    assert!(files_under(&stray.path("")).is_empty());
    assert_has(&world.failure(&["forget", "--before", "2207-01-01"], 2), &["future"]);
    assert_eq!(world.read(".toolhone/.gitignore"), "*\n");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&fs::metadata(world.path(".toolhone")).unwrap())
            & 0o777,
        0o700
    );
}

#[test]
fn each_fault_names_its_file_and_line_and_changes_nothing() {
    let world = copy_of_example(&["catalog", "tool-usage-metrics"]);
    world.json(&["run"]);
    world.log("more.jsonl", [json!({"session_id": "new", "tool_name": "wc"})]);
    let before = files_under(&world.path(""));
    assert_has(&world.failure(&["run", "no/such/logs"], 2), &["no/such/logs", "Check the path"]);
    for (file, content, expected) in [
        (
            "toolhone.toml",
            "\n[compress]\nbudgett = 30\n",
            &["toolhone.toml:3", "Did you mean `budget`?"][..],
        ),
        (
            "toolhone.toml",
            "[teach]\nthreshold = 70\n",
            &["toolhone.toml:2", "from 0 to 1", "Correct it"],
        ),
        (
            "templates/contrast.tera",
            "Use it.\n{% if %}\n",
            &["templates/contrast.tera:2", "delete it"],
        ),
        ("templates/metaphor.tera", "\n", &["templates/metaphor.tera", "no text"]),
        ("templates/closing.tera", "\n\n{{ nmae }}\n", &["templates/closing.tera:3", "nmae"]),
        (
            "catalog/other.json",
            "{\"tools\": [\n{\"name\" 1}]}",
            &["other.json:2", "Correct the line"],
        ),
    ] {
        let original = fs::read(world.path(file));
        world.write(file, content);
        assert_has(&world.failure(&["run"], 2), expected);
        original.map_or_else(
            |_| fs::remove_file(world.path(file)).unwrap(),
            |original| world.write(file, original),
        );
        assert!(files_under(&world.path("")) == before, "{file}");
    }
    assert_eq!(world.json(&["run"])["scavenge"]["new_calls"], 1);
}

#[test]
fn a_bad_line_costs_only_itself_until_it_is_corrected() {
    let world = World::new();
    let line = |tool: &str| format!("{{\"session_id\": \"s\", \"tool_name\": \"{tool}\"}}\n");
    world.write("tool-usage-metrics/u.jsonl", line("a") + "{\"session_id\": oops}\n" + &line("c"));
    assert_has(
        &world.warnings(&["scavenge"]),
        &["tool-usage-metrics/u.jsonl:2", "not valid JSON", "Correct it"],
    );
    world.write("tool-usage-metrics/u.jsonl", line("a") + &line("b") + &line("c"));
    let result = world.json(&["scavenge"]);
    assert_eq!((&result["calls"], &result["new_calls"]), (&json!(3), &json!(1)));
}

#[test]
fn usage_errors_have_the_envelope_too() {
    let (status, envelope) = World::new().envelope(&["scavange"]);
    assert_eq!(
        (status, &envelope["error"]["code"], &envelope["error"]["category"]),
        (2, &json!("E1001"), &json!("input"))
    );
    assert_has(&envelope["error"]["suggestion"]["fix"].to_string(), &["scavenge"]);
}

#[test]
fn without_a_usable_snapshot_the_agent_gets_the_originals() {
    let world = World::with_example_catalog();
    world.json(&["run"]);
    world.write(".toolhone/snapshot.json", "{\"version\": 1, \"tools\": [");
    assert_has(&world.warnings(&["load"]), &["snapshot.json", "originals"]);
    assert_eq!(
        about(&world.json(&["load", "--session", "s"])["tools"], "code/wc")["variant"],
        "original"
    );
    assert_has(&world.warnings(&["run"]), &["published again"]);
    assert_eq!(about(&world.json(&["load"])["tools"], "code/wc")["variant"], "compressed");
}

#[test]
fn state_from_a_newer_version_is_refused_and_untouched() {
    for file in [
        "store/manifest.json",
        "experiments/trials.json",
        "snapshot.json",
        "report.json",
        "tiers.json",
        "forgotten.json",
        "corrections.json",
    ] {
        let world = World::with_example_catalog();
        world.json(&["run"]);
        world.write(&format!(".toolhone/{file}"), "{\"version\": 99}");
        let before = files_under(&world.path(""));
        assert_has(&world.failure(&["run"], 10), &[file, "Upgrade"]);
        assert!(files_under(&world.path("")) == before, "{file}");
    }
}
