//! Each event counts once, however it arrives, and nothing is misread in silence.

use std::fs;

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::agent::{DRAFT, TOOL, TOOLS};
use crate::scavenge::{rows, stored};
use crate::world::{World, about, assert_has, files_under, night};

fn calls(world: &World) -> Value {
    world.json(&["scavenge"])["calls"].take()
}

fn undated(requests: &str) -> Vec<Value> {
    requests
        .chars()
        .map(|request| json!({"session_id": "s", "tool_name": "weather", "context": request}))
        .collect()
}

#[test]
fn an_undated_line_is_new_after_a_rotation_and_not_in_a_copy() {
    let world = World::with_tools(&TOOLS);
    let path = |name: &str| world.path("tool-usage-metrics").join(name);
    world.log("log", undated("abc"));
    assert_eq!(calls(&world), 3);
    fs::rename(path("log"), path("log.1")).unwrap();
    world.log("log", undated("a"));
    assert_eq!(calls(&world), 4);
    world.log("log", undated("db"));
    assert_eq!(calls(&world), 6);

    fs::copy(path("log"), path("copy")).unwrap();
    world.log("joined", undated("abcd"));
    let spaced: String =
        undated("abc").iter().map(|line| line.to_string().replace(':', ": ") + "\n").collect();
    fs::write(path("log.1"), spaced).unwrap();
    assert_eq!(calls(&world), 6);
    assert_eq!(world.json(&["scavenge", "--set", "scavenge.outcomes.kaput=failure"])["calls"], 6);

    fs::remove_file(path("log")).unwrap();
    world.log("log", undated("xay"));
    assert_eq!(calls(&world), 9);
}

#[test]
fn the_very_same_lines_are_new_in_a_log_that_was_moved_or_emptied() {
    let world = World::with_tools(&TOOLS);
    let path = |name: &str| world.path("tool-usage-metrics").join(name);
    world.log("log", undated("ab"));
    assert_eq!(calls(&world), 2);
    fs::write(path("log"), "").unwrap();
    assert_eq!(calls(&world), 2);
    world.log("log", undated("ab"));
    assert_eq!(calls(&world), 4);
    fs::rename(path("log"), path("log.1")).unwrap();
    world.log("log", undated("abc"));
    let knows_births = fs::metadata(path("log")).unwrap().created().is_ok();
    assert_eq!(calls(&world), if knows_births { 7 } else { 5 });
}

#[test]
fn a_copy_of_an_old_log_undoes_no_correction() {
    let world = World::with_tools(&TOOLS);
    for (name, outcome) in [("old", "success"), ("new", "failure"), ("copy", "success")] {
        let record =
            json!({"session_id": "s", "event_id": "e", "tool_name": "weather", "outcome": outcome});
        world.log(name, [record]);
        assert_eq!(calls(&world), 1);
    }
    assert_eq!(stored(&world, "outcome"), ["failure"]);
}

#[test]
fn a_record_is_corrected_under_its_id_and_known_in_any_layout() {
    let world = World::with_tools(&TOOLS);
    let record = |outcome| json!({"session_id": "s", "event_id": "e", "tool_name": "weather", "outcome": outcome, "timestamp": night(-1)});
    for (written, expected) in
        [("success", "success"), ("failure", "failure"), ("pending", "failure")]
    {
        world.log("log.jsonl", [record(written)]);
        assert_eq!(
            (calls(&world), stored(&world, "outcome")),
            (json!(1), vec![expected.to_owned()])
        );
    }
    let with = |arguments| json!({"session_id": "s", "tool_name": "weather", "timestamp": night(-1), "arguments": arguments});
    world.log("a.jsonl", [with(json!({"city": "Oslo", "days": 2}))]);
    world.log("b.jsonl", [with(json!({"days": 2, "city": "Oslo"})), with(json!({"city": "Rome"}))]);
    assert_eq!(calls(&world), 3);
}

#[test]
fn a_trace_in_two_files_is_one_request_of_one_session() {
    let world = World::with_tools(&TOOLS);
    let span = |id: &str, parent: &str, attributes: &[(&str, &str)]| {
        let attributes: Vec<_> = attributes
            .iter()
            .map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}))
            .collect();
        let span = json!({"traceId": "t", "spanId": id, "parentSpanId": parent, "startTimeUnixNano": "1793400000000000000", "attributes": attributes});
        json!({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    };
    let call = [("gen_ai.operation.name", "execute_tool"), ("gen_ai.tool.name", "weather")];
    world.log("tools.jsonl", [span("2", "1", &call), span("3", "1", &call)]);
    world.log(
        "agent.jsonl",
        [span(
            "1",
            "",
            &[("session.id", "chat"), ("input.value", "the weather forecast for Oslo")],
        )],
    );
    let report = world.json(&["run"]);
    assert_eq!(
        [
            &report["scavenge"]["sessions"],
            &report["scavenge"]["requests"],
            &report["scavenge"]["calls"]
        ],
        [1, 1, 2]
    );
    assert_eq!(about(&report["teach"]["findings"], "s/weather")["missed"], 0);
}

#[test]
fn responses_items_and_codex_sub_agents_are_calls() {
    let world = World::with_tools(&TOOLS);
    let called =
        json!({"type": "function_call", "call_id": "c", "name": "weather", "arguments": "{}"});
    let history = json!([{"role": "user", "content": "rain?"}, called, {"type": "function_call_output", "call_id": "c", "output": "Error: no city"}]);
    let reply = json!([{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Where?"}]}]);
    let exchange = |input: Value, output: Value| json!({"session_id": "api", "request": {"input": input}, "response": {"output": output}});
    world.log("api.jsonl", [exchange(json!("rain?"), json!([called])), exchange(history, reply)]);
    let header = json!({"id": "child", "source": {"subagent": {"thread_spawn": {"parent_thread_id": "root"}}}});
    let prompt = json!({"type": "user_message", "message": "look outside"});
    let lines = [("session_meta", header), ("event_msg", prompt), ("response_item", called)];
    world
        .log("child.jsonl", lines.map(|(kind, payload)| json!({"type": kind, "payload": payload})));
    world.json(&["scavenge"]);
    let mut found: Vec<String> =
        rows(&world, &["kind", "session", "outcome"]).iter().map(|row| row.join(" ")).collect();
    found.sort();
    assert_eq!(
        found,
        ["call api failure", "call root unknown", "request api success", "request root unknown"]
    );
}

#[test]
fn a_trial_keeps_what_it_has_counted_when_events_expire_or_are_damaged() {
    for is_damaged in [false, true] {
        let world = World::with_tools(&TOOLS);
        world.write(DRAFT, "Trace usages of a function.");
        world.json(&["experiment", "start", TOOL]);
        for session in ["a", "b", "c"] {
            world.json(&["load", "--session", session]);
            let time = night(0) + TimeDelta::minutes(1);
            world.log("log.jsonl", [json!({"session_id": session, "timestamp": time, "tool_name": TOOL, "usage_decision": "used"})]);
        }
        let counted = |day, retention: &str| {
            world.now.set(night(day));
            let test = world.json(&["run", "--set", retention])["experiments"][0]["test"].take();
            ["control", "treatment"]
                .map(|arm| test[arm]["relevant_sessions"].as_u64().unwrap())
                .iter()
                .sum::<u64>()
        };
        assert_eq!(counted(4, "scavenge.retain_days=99"), 3);
        for part in files_under(&world.path(".toolhone/store/events")).keys().filter(|_| is_damaged)
        {
            world.write(&format!(".toolhone/store/events/{}", part.display()), "torn");
        }
        assert_eq!(
            counted(
                9,
                if is_damaged { "scavenge.retain_days=99" } else { "scavenge.retain_days=2" }
            ),
            3
        );
    }
}

#[test]
fn a_newer_journal_stays_and_a_wrong_date_moves_no_window() {
    let world = World::with_tools(&TOOLS);
    let journal = ".toolhone/journal/2026-10-01-later.jsonl";
    world.write(journal, "{\"toolhone\": 9, \"what\": \"else\"}\n");
    let miss = |session| json!({"session_id": session, "timestamp": "20261030091500", "tool_name": TOOL, "usage_decision": "missed"});
    world.log(
        "log.jsonl",
        (0..9)
            .map(miss)
            .chain([json!({"session_id": "x", "timestamp": night(150), "tool_name": "weather"})]),
    );
    assert_has(&world.warnings(&["run"]), &["newer toolhone", "in the future"]);
    assert!(
        world.path(journal).exists()
            && world.path(".toolhone/store/events/day=2026-10-30").exists()
    );
    assert_eq!(about(&world.json(&["teach"])["findings"], TOOL)["verdict"], "underused");
}

#[test]
fn a_file_is_read_rightly_or_its_fault_is_named() {
    let world = World::with_tools(&TOOLS);
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    for field in [
        json!({"parametersJsonSchema": schema}),
        json!({"parameters": schema.to_string()}),
        json!({"inputSchema": {"json": schema}}),
    ] {
        let mut tool = field;
        tool["name"] = "rain".into();
        world.write("sky.json", json!([tool]).to_string());
        world.json(&["import", "sky.json"]);
        assert_eq!(world.read_json("catalog/sky.json")["tools"][0]["inputSchema"], schema);
    }
    world.write("sky.json", json!([{"name": "rain", "parameters": "city"}]).to_string());
    assert_has(&world.failure(&["import", "sky.json"], 2), &["`rain`", "no JSON object"]);
    world.write("tool_manifest.yml", "tools:\n  rain:\n    tier: internal\n");
    assert_eq!(about(&world.json(&["run"])["tools"], "sky/rain")["tier"], "internal");
    world.write("toolhone.toml", b"[scavenge]\nexclude_projects = ['caf\xE9']\n");
    assert_has(&world.failure(&["run"], 2), &["toolhone.toml:2", "UTF-8"]);
}

#[test]
#[ignore = "slow in a debug build"]
fn a_sample_keeps_a_rare_tools_verdict_and_every_use() {
    let world = World::with_tools(&TOOLS);
    let record = |session: String, tool, decision: Value| json!({"session_id": session, "timestamp": night(-1), "tool_name": tool, "usage_decision": decision});
    world.log(
        "rare.jsonl",
        (0..6).map(|number| record(format!("r{number}"), TOOL, json!("missed"))),
    );
    world.log("once.jsonl", [record("once".into(), "search_text", Value::Null)]);
    world.log(
        "busy.jsonl",
        (0..1_010_000).map(|number| record(format!("b{}", number / 50), "weather", Value::Null)),
    );
    let teaching = world.json(&["teach"]);
    assert!(teaching["left_out"].as_u64() > Some(0));
    assert_eq!(about(&teaching["findings"], TOOL)["missed"], 6);
    assert_eq!(teaching["unused"][0]["tools"], json!(["find_callers"]));
}
