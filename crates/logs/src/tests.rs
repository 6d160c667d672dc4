//! Each reader against a small log of its format, and against that log damaged.

use std::fs;
use std::path::Path;

use chrono::DateTime;
use toolhone_base::settings::Settings;
use toolhone_core::event::{Call, Event, What};

use crate::output::Notes;
use crate::{Held, Options, Spans, read_log};

fn sample(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/logs").join(name)).unwrap()
}

/// The requests and calls of a log, one short line each.
fn read(log: &[u8]) -> (Vec<String>, Notes) {
    let mut lines = Vec::new();
    let sink = |lines: &mut Vec<String>, event: &Event<'_>| {
        let tool = [event.name.server, event.name.tool].join("/");
        let (subject, outcome) = match event.what {
            What::Request(turn) => (event.request.text, turn.outcome),
            What::Call(Call { outcome, .. })
            | What::Decision(Call { outcome, .. })
            | What::Verdict { outcome, .. }
            | What::Hook { outcome, .. } => (tool.trim_start_matches('/'), outcome),
            _ => return,
        };
        lines.push(format!("{subject}: {}", outcome.into_str()));
    };
    let (settings, spans) = (Settings::default(), Spans::new(&std::env::temp_dir()));
    let options = Options::new(&settings, DateTime::UNIX_EPOCH);
    let notes =
        read_log(log, "log", 0, options, &spans, &mut |event| sink(&mut lines, event)).unwrap();
    if !spans.is_empty() {
        let (joined, _) = spans.join(Held::default(), 0, |_, _| true).unwrap();
        lines.extend(joined.emit(options, Vec::new, sink).unwrap().concat());
    }
    (lines, notes)
}

const SAMPLES: [(&str, &str); 14] = [
    ("usage.jsonl", "search: success|hello: unknown|fetch: failure|book: success|search: denied"),
    (
        "claude-code.jsonl",
        "When is high tide?: success|continue: cancelled|Agent: success|Bash: failure|sea/tides: success|Read: cancelled",
    ),
    (
        "codex.jsonl",
        "Check the tides: success|sea/tides: denied|exec_command: success|sea/charts: failure",
    ),
    ("codex-old.jsonl", "Build it: unknown|shell: failure"),
    (
        "gemini.jsonl",
        "Tides?: unknown|deep_sea/tides: failure|run_shell_command: failure|SessionStart: success",
    ),
    (
        "copilot.jsonl",
        "/tidy now: success|Book it: cancelled|bash: failure|sea/tides: denied|task: success|view: success|bash: cancelled",
    ),
    (
        "pi.jsonl",
        "/skill:tidy now: cancelled|Sum it up: unknown|bash: failure|codemode: success|sea/tides: failure\
         |codemode: cancelled|sea/tides: cancelled|read: unknown",
    ),
    (
        "qwen.jsonl",
        "Tides?: success|/moor now: cancelled|And now?: failure|sea/tides: failure|run_shell_command: denied\
         |run_shell_command: failure|agent: cancelled|sea/charts: failure",
    ),
    (
        "cline.json",
        "Tides?: success|run_commands: failure|sea/tides: failure|skills: failure|editor: denied",
    ),
    ("openai-requests.jsonl", "Book the ferry: unknown|book: failure|book: success"),
    ("anthropic.jsonl", "Book for one: unknown|Book for two: unknown|book: success|book: failure"),
    ("otlp.jsonl", "Plan the crossing: success|tides: failure|charts: success"),
    ("atif.json", "List the ports: unknown|ports: success"),
    ("tooli.jsonl", "ports.list: success|ports.list: success|ports.list: failure"),
];

#[test]
fn each_format_is_recognised_and_read() {
    for (name, expected) in SAMPLES {
        let (lines, notes) = read(&sample(name));
        assert_eq!(lines.join("|"), expected, "{name}");
        assert!(notes.skipped.is_none(), "{name}");
    }
}

#[test]
fn no_mutated_line_panics_a_reader_or_costs_more_than_itself() {
    let mut random = fastrand::Rng::with_seed(5);
    for (name, _) in SAMPLES {
        let log = sample(name);
        for _ in 0..crate::mutation::rounds() {
            let mutated = crate::mutation::of_json(&log, &mut random);
            let skipped = read(&mutated).1.skipped.map_or(0, |skipped| skipped.count);
            assert!(
                skipped <= 1 || !name.ends_with("jsonl"),
                "{name}: {}",
                String::from_utf8_lossy(&mutated)
            );
        }
    }
}

#[test]
fn deep_nesting_is_refused_with_the_limit() {
    let line = format!(
        "{{\"session_id\":\"s\",\"tool_name\":\"t\",\"arguments\":{}1{}}}\n",
        "[".repeat(10_000),
        "]".repeat(10_000)
    );
    let (lines, notes) = read(&[sample("usage.jsonl"), line.into_bytes()].concat());
    assert_eq!(
        (lines.len(), &*notes.skipped.unwrap().reason),
        (5, "nested deeper than the limit of 128 levels")
    );
}
