//! What earlier versions stored opens whole. `tests/formats/README.md` says what each fixture holds.

use std::io::Cursor;
use std::path::Path;

use polars_core::prelude::DataFrame;
use polars_io::prelude::{ParquetReader, SerReader};
use serde_json::Value;

use crate::transcripts::lines;
use crate::world::{PROJECT, World, about, assert_has, files_under, list, night};

/// Later versions may say more, but nothing else.
fn assert_includes(found: &Value, expected: &Value, place: &str) {
    match expected {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| {
            assert_includes(&found[name], value, &format!("{place}.{name}"));
        }),
        Value::Array(items) => {
            assert_eq!(list(found).len(), items.len(), "{place}");
            for (found, item) in list(found).iter().zip(items) {
                assert_includes(found, item, place);
            }
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}

fn fixture(folder: &str) -> World {
    let world = World::new();
    for (name, content) in files_under(&Path::new(PROJECT).join("tests/formats").join(folder)) {
        world.write(&name.to_string_lossy(), content);
    }
    world
}

fn parts(state: &Path) -> impl Iterator<Item = DataFrame> {
    let parts = files_under(&state.join("store/events")).into_values();
    parts.map(|bytes| ParquetReader::new(Cursor::new(bytes)).finish().unwrap())
}

/// Every text in the store of a state folder.
pub fn stored_rows(state: &Path) -> String {
    let texts = |part: DataFrame| {
        let columns = part.columns().iter().filter_map(|column| column.str().ok());
        columns.flat_map(|texts| texts.iter().flatten()).collect::<Vec<_>>().join("\n")
    };
    parts(state).map(texts).collect()
}

fn assert_says_what_is_expected(world: &World) {
    for step in list(&world.read_json("expected.json")) {
        world.now.set(night(step["day"].as_i64().unwrap()));
        let words: Vec<&str> = list(&step["command"]).iter().filter_map(Value::as_str).collect();
        let (_, envelope) = world.envelope(&words);
        assert_eq!(envelope["meta"]["warnings"], serde_json::json!([]), "{words:?}");
        assert_includes(&envelope["result"], &step["result"], &words.join(" "));
    }
}

#[test]
fn a_workspace_of_format_1_opens_whole() {
    let world = fixture("1");
    let before = world.tracked_files();
    assert_says_what_is_expected(&world);
    let edited = Path::new("compressed/s/weather.json");
    assert_eq!(world.tracked_files()[edited], before[edited]);
    assert_eq!(about(&world.json(&["load"])["tools"], "s/weather")["description"], "Our own words");
}

#[test]
fn a_workspace_of_format_2_opens_whole() {
    assert_says_what_is_expected(&fixture("2"));
}

#[test]
fn logs_that_format_1_has_read_are_read_again_and_nothing_doubles() {
    let world = fixture("1-with-logs");
    let totals = |report: &Value| {
        ["sessions", "requests", "calls"].map(|total| report["scavenge"][total].clone())
    };
    let (before, after) = (world.json(&["report"]), world.json(&["run"]));
    assert_eq!((totals(&after), &after["scavenge"]["new_calls"]), (totals(&before), &0.into()));
    assert_eq!(
        lines(&after["used"], &["id", "calls", "uses"]),
        ["agent/scout 2 2", "skill/go 0 2"]
    );
    assert_eq!(lines(&after["skipped"], &["id", "skipped"]), ["skill/pack 2"]);
    assert_eq!(lines(&after["failures"], &["message"]), ["weigh: command not found"]);
    assert!(after["bill"][0]["parts"]["tool_names"].as_u64() > Some(0));
    let stored = stored_rows(&world.path("state"));
    assert!(stored.contains("ring it up") && !stored.contains("PASTED"), "{stored}");
    assert!(parts(&world.path("state")).all(|part| part.column("text_tokens").is_ok()));
}

#[test]
fn a_session_whose_log_has_gone_since_format_1_shows_no_skip() {
    let world = fixture("1-with-logs");
    std::fs::remove_dir_all(world.path("tool-usage-metrics")).unwrap();
    let report = world.json(&["run"]);
    assert_eq!((&report["transcripts"], list(&report["skipped"]).len()), (&3.into(), 0));
}

#[test]
fn what_format_1_let_pass_is_redacted_and_what_it_forgot_stays_forgotten() {
    for has_dated_log in [true, false] {
        let world = fixture("1-private");
        assert_has(&stored_rows(&world.path("state")), &["hunter2x9", "ann@example.org"]);
        if !has_dated_log {
            std::fs::remove_file(world.path("tool-usage-metrics/dated.jsonl")).unwrap();
        }
        for _ in 0..2 {
            assert_eq!(world.json(&["scavenge"])["calls"], 2);
            let stored = stored_rows(&world.path("state"));
            assert_has(&stored, &["basket", "log in with"]);
            for private in ["hunter2x9", "ann@example.org", "merger"] {
                assert!(!stored.contains(private), "{stored}");
            }
            // A log that has changed is read again from its start.
            let log = "tool-usage-metrics/undated.jsonl";
            world.write(log, world.read(log) + "\n");
        }
    }
}
