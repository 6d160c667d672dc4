//! Logs that grow, move, repeat and break, and what the store then holds.

use std::fs;
use std::io::Write;

use polars_core::prelude::DataType;
use polars_io::prelude::{ParquetReader, SerReader};
use serde_json::{Value, json};

use crate::agent::Transcript;
use crate::world::{World, assert_has, files_under, night};

/// Every row of the store, read as any Parquet reader would, with the named columns as text.
pub fn rows(world: &World, columns: &[&str]) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for content in files_under(&world.path(".toolhone/store/events")).into_values() {
        let frame = ParquetReader::new(std::io::Cursor::new(content)).finish().unwrap();
        let texts: Vec<_> = columns
            .iter()
            .map(|name| {
                frame.column(name).unwrap().to_physical_repr().cast(&DataType::String).unwrap()
            })
            .collect();
        rows.extend((0..frame.height()).map(|row| {
            texts
                .iter()
                .map(|column| column.str().unwrap().get(row).unwrap_or_default().to_owned())
                .collect()
        }));
    }
    rows.sort();
    rows
}

pub fn stored(world: &World, column: &str) -> Vec<String> {
    rows(world, &[column]).concat().into_iter().filter(|value| !value.is_empty()).collect()
}

/// All that a row says, but for where it was read.
pub const CONTENT: [&str; 22] = [
    "event_id",
    "kind",
    "time",
    "session",
    "client",
    "project",
    "request_id",
    "request",
    "topic",
    "server",
    "tool",
    "arguments",
    "command",
    "decision",
    "alternative",
    "outcome",
    "error_kind",
    "duration_ms",
    "input_tokens",
    "output_tokens",
    "offer",
    "detail",
];

fn usage(range: std::ops::Range<i64>) -> String {
    range.map(|number| format!("{}\n", json!({"session_id": format!("s{}", number / 3), "tool_name": "t", "context": format!("r{number}"), "timestamp": night(number / 5)}))).collect()
}

fn counts(world: &World, fields: &[&str]) -> Vec<u64> {
    let result = world.json(&["scavenge"]);
    fields.iter().map(|field| result[field].as_u64().unwrap()).collect()
}

#[test]
fn growing_rotated_truncated_copied_and_deleted_files_neither_lose_nor_double() {
    let world = World::new();
    let step = |file: &str, content: String, expected: [u64; 2]| {
        world.write(&format!("tool-usage-metrics/{file}"), content);
        assert_eq!(counts(&world, &["calls", "new_calls"]), expected, "{file}");
    };
    step("u.jsonl", usage(0..5), [5, 5]);
    step("u.jsonl", usage(0..5), [5, 0]);
    step("u.jsonl", usage(0..8), [8, 3]);
    step("copy.jsonl", usage(2..6).replace("\":", "\": "), [8, 0]);
    world.write("tool-usage-metrics/u.jsonl.1", usage(0..9));
    step("u.jsonl", usage(9..11), [11, 3]);
    step("u.jsonl", usage(11..12), [12, 1]);
    fs::remove_dir_all(world.path("tool-usage-metrics")).unwrap();
    assert_eq!(counts(&world, &["calls", "requests", "sessions"]), [12, 12, 4]);
    assert_eq!(
        files_under(&world.path(".toolhone/store/events")).len(),
        3,
        "one file for each day"
    );
}

#[test]
fn equal_lines_are_two_events_unless_they_share_an_event_id() {
    let world = World::new();
    let (plain, named) = (
        json!({"session_id": "s", "tool_name": "t", "context": "c"}),
        json!({"session_id": "s", "tool_name": "t", "context": "c", "event_id": 7}),
    );
    world.log("u.jsonl", [plain.clone(), plain.clone(), named.clone(), named]);
    assert_eq!(counts(&world, &["calls", "requests"]), [3, 1]);
    world.now.set(night(5));
    world.log("u.jsonl", [plain]);
    assert_eq!(counts(&world, &["calls", "requests"]), [4, 1]);
    assert_eq!(
        stored(&world, "time")
            .iter()
            .filter(|time| **time == night(0).timestamp_millis().to_string())
            .count(),
        3
    );
}

#[test]
fn however_usage_records_are_written_they_mean_the_same() {
    let clean = [
        json!({"session_id": "1", "tool_name": "a", "context": "café", "usage_decision": "used", "outcome": "success", "timestamp": "2026-11-01T10:00:00Z"}),
        json!({"session_id": "1", "tool_name": "b", "context": "two", "usage_decision": "missed", "outcome": "failure", "timestamp": "2026-11-01T10:00:01Z"}),
        json!({"session_id": "2", "tool_name": "a", "context": "three", "usage_decision": "used", "outcome": "denied", "timestamp": "2026-11-01T10:00:02Z"}),
    ];
    let loose = [
        json!({"sessionId": 1, "toolName": "a", "context": {"text": "café"}, "usageDecision": true, "outcome": "OK", "timestamp": 1_793_527_200}),
        json!({"SESSION_ID": 1, "Tool Name": "b", "Context": "two", "usage_decision": "alternative_used", "outcome": "Timeout", "timestamp": 1_793_527_201_000_u64}),
        json!({"session_id": 2, "tool_name": "a", "context": "three", "usage_decision": "USED", "outcome": "user_denied", "timestamp": "2026-11-01 10:00:02"}),
    ];
    let lines = |records: &[Value], end: &str| {
        records.iter().map(|record| format!("{record}{end}")).collect::<String>()
    };
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(lines(&clean, "\n").as_bytes()).unwrap();
    let meaning = |content: &[u8]| {
        let world = World::new();
        assert!(world.piped(&["scavenge", "-"], content).stderr.is_empty());
        rows(&world, &["kind", "time", "session", "request", "tool", "decision", "outcome"])
    };
    let expected = meaning(lines(&clean, "\n").as_bytes());
    assert_eq!(expected.len(), 3);
    for content in [
        lines(&loose, "\n").into_bytes(),
        format!("\u{FEFF}\r\n{}", lines(&clean, "\r\n\r\n")).into_bytes(),
        format!("\u{FEFF}{}", lines(&clean, "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        format!("\u{FEFF}{}", lines(&clean, "\n"))
            .encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect(),
        format!("{:#}", json!(clean)).into_bytes(),
        json!(clean).to_string().into_bytes(),
        clean.iter().map(|record| format!("{record:#}\n")).collect::<String>().into_bytes(),
        lines(&clean, "").into_bytes(),
        gzip.finish().unwrap(),
        zstd::encode_all(lines(&clean, "\n").as_bytes(), 1).unwrap(),
    ] {
        assert_eq!(meaning(&content), expected, "{}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn an_unknown_value_is_reported_once_and_can_be_mapped() {
    let world = World::new();
    world.log(
        "u.jsonl",
        ["ok", "kaput", "kaput"]
            .map(|outcome| json!({"session_id": "s", "tool_name": "t", "outcome": outcome})),
    );
    let warnings = world.warnings(&["scavenge"]);
    assert_has(&warnings, &["u.jsonl:2: unknown outcome `kaput` (2 times)", "[scavenge.outcomes]"]);
    assert_eq!((warnings.lines().count(), counts(&world, &["calls", "failed"])), (1, vec![3, 0]));
    for (meaning, expected) in [("failure", [3, 2, 0]), ("denied", [3, 0, 2])] {
        world.write("toolhone.toml", format!("[scavenge.outcomes]\nkaput = \"{meaning}\"\n"));
        assert_eq!(counts(&world, &["calls", "failed", "denied"]), expected);
    }
}

#[test]
fn a_file_in_no_known_format_is_named_until_a_mapping_reads_it() {
    let world = World::new();
    world.log("app.jsonl", [json!({"kind": "call", "ctx": {"run": 4, "ask": "find it"}, "fn": ["grep"], "ok": false}), json!({"kind": "boot"})]);
    assert_has(&world.warnings(&["scavenge"]), &["not in a known format", "app.jsonl"]);
    assert_has(
        &world.failure(&["scavenge", "tool-usage-metrics/app.jsonl"], 65),
        &["app.jsonl", "mappings"],
    );
    world.write("toolhone.toml", "[[scavenge.mappings]]\nwhen = { kind = \"call\" }\nsession_id = \"ctx.run\"\ncontext = \"ctx.ask\"\ntool_name = \"fn.0\"\noutcome = \"ok\"\n");
    world.json(&["scavenge"]);
    assert_eq!(
        rows(&world, &["session", "request", "tool", "outcome"]),
        [["4", "find it", "grep", "failure"]]
    );
}

#[test]
fn a_transcript_keeps_what_is_needed_and_no_secret_or_result() {
    let world = World::new();
    let mut transcript = Transcript::new("s", night(0));
    transcript
        .announce(&["mcp__db__query"])
        .ask("mail ops@example.org the report")
        .say("Now?")
        .ask("yes");
    transcript.call("Bash", json!({"command": "API_TOKEN=abcd1234 ./send", "timeout": 5}), None);
    transcript.call("Bash", json!({"command": "grep -r nothing ."}), Some("Exit code 1"));
    transcript.call("mcp__db__query", json!({}), Some("MCP error -32602: bad"));
    transcript.call(
        "Edit",
        json!({}),
        Some("The user doesn't want to proceed with this tool use."),
    );
    let late_result = transcript.lines.pop().unwrap();
    world.log("s.jsonl", transcript.lines);
    assert_eq!(
        counts(&world, &["requests", "calls", "failed", "denied", "without_result"]),
        [2, 4, 1, 0, 1]
    );
    world.log("s.jsonl", [late_result]);
    assert_eq!(counts(&world, &["calls", "new_calls", "denied"]), [4, 0, 1]);
    assert_eq!(stored(&world, "topic"), ["mail [redacted] the report"]);
    assert_eq!(
        (stored(&world, "error_kind"), stored(&world, "offer")),
        (vec!["invalid_params".into()], vec!["deferred".into()])
    );
    let shell = [
        "API_TOKEN=[redacted] ./send",
        "command:string,timeout:number",
        "1000",
        "100",
        "/home/dev/app",
        "tool-usage-metrics/s.jsonl",
        "5",
    ];
    assert!(
        rows(
            &world,
            &["command", "arguments", "duration_ms", "input_tokens", "project", "source", "line"]
        )
        .contains(&shell.map(String::from).into())
    );
    assert!(!rows(&world, &CONTENT).concat().concat().contains("private result"));
}

#[test]
fn a_call_that_the_proxy_and_a_transcript_both_saw_counts_once() {
    let world = World::new();
    let mut transcript = Transcript::new("session", night(0));
    transcript.ask("look it up").call("mcp__db__query", json!({"a": 1}), None).call(
        "mcp__db__query",
        json!({"b": 2, "c": 3}),
        None,
    );
    let relayed = |call_id: &Value, arguments: Value| json!({"toolhone": 1, "kind": "call", "time": night(0), "server": "db", "tool": "query", "call_id": call_id, "arguments": arguments, "outcome": "success"});
    let by_id = relayed(&transcript.lines[1]["message"]["id"], json!({"a": 1}));
    world.log(
        "journal.jsonl",
        [
            by_id,
            relayed(&Value::Null, json!({"c": 3, "b": 2})),
            relayed(&Value::Null, json!({"c": 3, "b": 2})),
        ],
    );
    assert_eq!(counts(&world, &["calls"]), [3]);
    world.log("session.jsonl", transcript.lines);
    assert_eq!(counts(&world, &["calls"]), [3]);
    world.log("other.jsonl", [json!({"session_id": "s", "context": "news"})]);
    assert_eq!(counts(&world, &["calls"]), [3]);
}

#[test]
fn what_is_forgotten_excluded_or_expired_stays_out() {
    let world = World::new();
    let record = |(session, project, day): (&str, &str, i64)| json!({"session_id": session, "project": project, "timestamp": night(day), "tool_name": "t"});
    let records = [
        ("a", "/w/app", 0),
        ("b", "/w/secret/sub", 0),
        ("c", "/w/client-x", 0),
        ("d", "/w/app", -20),
        ("e", "/w/app", -40),
        ("f", "/w/secrets", 0),
    ]
    .map(record);
    world.log("u.jsonl", records.clone());
    world.json(&["scavenge"]);
    assert_eq!(
        world.json(&[
            "forget",
            "--session",
            "a",
            "--project",
            "/w/secret",
            "--before",
            "2026-10-01"
        ])["removed"],
        3
    );
    world.write(
        "toolhone.toml",
        "[scavenge]\nexclude_projects = [\"client-*\"]\nretain_days = 25\n",
    );
    world.log("copy.jsonl", records);
    world.json(&["scavenge"]);
    assert_eq!(stored(&world, "session"), ["d", "f"]);
    world.now.set(night(10));
    world.json(&["scavenge"]);
    assert_eq!(stored(&world, "session"), ["f"]);
}

#[test]
fn record_appends_calls_and_verdicts() {
    let world = World::new();
    world.json(&[
        "record",
        "--session",
        "s",
        "--tool",
        "t",
        "--context",
        "key sk-abcdefghijklmnopqrstu",
        "--outcome",
        "ok",
    ]);
    world.json(&["record", "--session", "s", "--verdict", "thumbs_down", "--note", "tests failed"]);
    world.json(&["scavenge"]);
    assert_eq!(
        rows(&world, &["kind", "outcome", "request", "detail"]),
        [["call", "success", "key [redacted]", ""], ["verdict", "failure", "", "tests failed"]]
    );
}

#[test]
fn a_damaged_store_is_named_set_aside_and_rebuilt() {
    let world = World::new();
    world.write("tool-usage-metrics/u.jsonl", usage(0..10));
    world.json(&["scavenge"]);
    let whole = rows(&world, &CONTENT);
    let part = files_under(&world.path(".toolhone/store/events")).into_keys().next().unwrap();
    world.write(&format!(".toolhone/store/events/{}", part.display()), "PAR1 junk");
    assert_has(&world.warnings(&["scavenge"]), &["part-", "damaged"]);
    assert_eq!(rows(&world, &CONTENT), whole);
    fs::remove_dir_all(world.path("tool-usage-metrics")).unwrap();
    world.write(".toolhone/store/manifest.json", "{");
    assert_has(&world.warnings(&["scavenge"]), &["manifest.json", "rebuilt"]);
    assert_eq!((rows(&world, &CONTENT), counts(&world, &["calls"])), (whole, vec![10]));
}

/// Feeds `log` to one workspace in pieces cut at random bytes, and to another whole.
pub fn assert_splitting_changes_nothing(log: &[u8], seed: u64) {
    let (whole, pieces, mut random) = (World::new(), World::new(), fastrand::Rng::with_seed(seed));
    whole.write("tool-usage-metrics/log", log);
    whole.json(&["scavenge"]);
    let mut cuts: Vec<usize> =
        (0..4).map(|_| random.usize(..log.len())).chain([log.len()]).collect();
    cuts.sort_unstable();
    for &cut in &cuts {
        pieces.write("tool-usage-metrics/log", &log[..cut]);
        pieces.json(&["scavenge"]);
    }
    let (found, expected) = (rows(&pieces, &CONTENT), rows(&whole, &CONTENT));
    let odd = found
        .iter()
        .find(|row| !expected.contains(row))
        .or(expected.iter().find(|row| !found.contains(row)));
    assert!(!expected.is_empty() && found == expected, "cut at {cuts:?}: {odd:?}");
}

#[test]
fn any_way_of_splitting_a_log_across_runs_gives_the_same_store() {
    for (name, log) in files_under(&std::path::Path::new(crate::world::PROJECT).join("tests/logs"))
    {
        println!("{}", name.display());
        (0..4).for_each(|seed| assert_splitting_changes_nothing(&log, seed));
    }
}
