//! Traces: what is read of them, however they arrive, and the catalog that they carry.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::real_data::data;
use crate::scavenge::{rows, stored};
use crate::spans::{TRACK, Trace, batch, definitions, protobuf};
use crate::world::{PROJECT, World, about, assert_has, each, files_under, list, night};

/// A run whose one call is traced three times over, and fails only on the inside.
fn nested() -> Trace {
    let mut trace = Trace::of_run("s", night(-1), "Where is my parcel?");
    let mcp = [("mcp.method.name", "tools/call")];
    trace.model(&definitions(TRACK), "kb_find").call(1, "kb_find");
    trace.span(3, "MCP send tools/call find", &mcp).span(4, "POST", &[]);
    trace.span(5, "tools/call find", &mcp).failing("No such article").model("", "");
    trace
}

/// The requests and calls, each with its session, outcome and input tokens.
pub fn work(world: &World) -> Vec<String> {
    let rows = rows(world, &["kind", "session", "request", "tool", "outcome", "input_tokens"]);
    let rows = rows.into_iter().filter(|row| row[0] == "request" || row[0] == "call");
    let mut rows = Vec::from_iter(
        rows.map(|row| row.join(" ").split_whitespace().collect::<Vec<_>>().join(" ")),
    );
    rows.sort();
    rows
}

const NESTED: [&str; 2] = ["call s kb_find failure", "request s Where is my parcel? success 200"];

#[test]
fn a_call_counts_once_however_its_spans_fall_on_files_and_nights() {
    let spans = nested().spans;
    for (order, is_one_night) in [
        ([0, 1, 2, 3, 4, 5, 6], true),
        ([5, 3, 4, 6, 2, 1, 0], false),
        ([0, 1, 2, 6, 3, 4, 5], false),
    ] {
        let world = World::new();
        for at in order {
            world.log(&format!("{at}.jsonl"), [batch(&spans[at..=at]), batch(&spans[at..=at])]);
            if !is_one_night {
                world.json(&["scavenge"]);
            }
        }
        let scavenged = world.json(&["scavenge"]);
        assert_eq!(work(&world), NESTED, "{order:?}");
        assert_eq!([&scavenged["sessions"], &scavenged["requests"]], [1, 1], "{order:?}");
    }
}

#[test]
fn the_collectors_binary_files_give_what_its_lines_do() {
    let (spans, zstd) = (nested().spans, |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap());
    let batches = [batch(&spans[..4]), batch(&spans[4..])];
    let framed = |encode: &dyn Fn(&Value) -> Vec<u8>| {
        batches
            .each_ref()
            .map(encode)
            .map(|it| [&(it.len() as u32).to_be_bytes(), &it[..]].concat())
            .concat()
    };
    let plain = framed(&protobuf);
    let compressed_json = framed(&|it| zstd(it.to_string().as_bytes()));
    let code_as_text = batch(&spans).to_string().replace(r#""code":2"#, r#""code":"2""#);
    for file in [
        &code_as_text.into_bytes(),
        &plain,
        &framed(&|it| zstd(&protobuf(it))),
        &compressed_json,
        &zstd(&plain),
        &protobuf(&batch(&spans)),
    ] {
        let world = World::new();
        world.write("tool-usage-metrics/traces", file);
        assert_eq!(world.warnings(&["scavenge"]), "");
        assert_eq!(work(&world), NESTED);
    }

    let world = World::new();
    world.write("tool-usage-metrics/traces", &plain[..plain.len() - 9]);
    assert_eq!(world.warnings(&["scavenge"]), "", "the last batch is still being written");
    world.write(
        "tool-usage-metrics/traces",
        [&plain[..], &[0, 0, 0, 2, 0x0A, 0x7F], &[0x7F; 9]].concat(),
    );
    assert_has(&world.warnings(&["scavenge"]), &["traces:3: not a batch of traces", "2 lines"]);
    assert_eq!(work(&world), NESTED);
}

#[test]
fn a_handled_error_and_a_run_that_raised_are_failures_and_other_traces_are_no_requests() {
    let world = World::new();
    let result = json!({"type": "tool", "data": {"content": "gone", "tool_call_id": "c", "status": "error"}}).to_string();
    let as_tool = |name, result| {
        [("openinference.span.kind", "TOOL"), ("tool.name", name), ("output.value", result)]
    };
    let mut handled = Trace::of_run("a", night(-1), "one");
    handled.span(1, "t", &as_tool("read", &result)).span(
        1,
        "t",
        &as_tool("status", r#"{"status": "error"}"#),
    );
    let mut raised = Trace::of_run("b", night(-1), "two");
    raised
        .model("", "")
        .span(1, "turn", &[("openinference.span.kind", "CHAIN")])
        .failing("Out of turns");
    let mut retried = Trace::of_run("c", night(-1), "three");
    retried.model("", "").failing("Overloaded").model("", "");
    let mut others = [Trace::new("health", night(-1)), Trace::new("client", night(-1))];
    others[0].span(0, "GET /healthz", &[]);
    others[1].span(0, "MCP send tools/call find", &[("mcp.method.name", "tools/call")]);
    world.log("t.jsonl", [handled, raised, retried].iter().chain(&others).map(Trace::batch));
    assert_eq!(world.json(&["scavenge"])["sessions"], 3);
    let expected = [
        "call a read failure",
        "call a status success",
        "call find success",
        "request a one success",
        "request b two failure 100",
        "request c three success 200",
    ];
    assert_eq!(work(&world), expected);
}

#[test]
fn a_name_is_invented_only_on_a_sign_and_is_then_a_failure_and_no_call() {
    let world = World::new();
    let mut traces =
        ["a", "b", "c", "d", "e"].map(|session| Trace::of_run(session, night(-1), "Cancel it"));
    traces[0].model(&definitions(TRACK), "cancel_order");
    traces[1]
        .model("", "cancel_order")
        .span(1, "turn", &[])
        .failing("Tool not found: 'cancel_order'");
    traces[2].model("", "runs_elsewhere");
    traces[3].model(&definitions(TRACK), "track_parcel");
    traces[4].model(&definitions(TRACK), "beyond_the_limit").spans[1]["droppedAttributesCount"] =
        3.into();
    world.log("t.jsonl", traces.iter().map(Trace::batch));
    let report = world.json(&["run"]);
    assert_eq!(each(&report["failures"], "tool"), ["cancel_order"]);
    assert_eq!([&report["failures"][0]["sessions"], &report["scavenge"]["calls"]], [2, 0]);
}

#[test]
fn the_catalog_follows_the_originals_and_never_our_own_texts() {
    let world = World::new();
    let original = |day: i64, seen: &[(&str, &str)]| {
        for (&(witness, track), minute) in seen.iter().zip(1..) {
            let mut trace =
                Trace::of_run("s", night(day - 1) + TimeDelta::minutes(minute), "Where is it?");
            match witness {
                "model" => trace.model(&definitions(track), ""),
                _ => trace.span(
                    1,
                    "toolhone.load",
                    &[("toolhone.tool.definitions", &definitions(track))],
                ),
            };
            world.log("t.jsonl", [trace.batch()]);
        }
        world.now.set(night(day));
        about(&world.json(&["run"])["tools"], "shop/track_parcel")["original"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert_eq!(original(0, &[("model", TRACK)]), TRACK);
    assert_has(&world.text(&["describe", "track_parcel"]), &[r#""token""#]);
    assert!(world.tracked_files().keys().all(|file| !file.to_string_lossy().contains("shop")));
    world.json(&["experiment", "pin", "track_parcel"]);
    let ours = about(&world.json(&["load", "--level", "cards"])["tools"], "shop/track_parcel")["description"].clone();
    assert_eq!(original(1, &[("model", ours.as_str().unwrap())]), TRACK);
    let side_by_side = [("model", "Other."), ("model", TRACK), ("model", "Other.")];
    assert_eq!(original(2, &side_by_side), TRACK);
    assert_eq!(original(4, &[("model", "Other.")]), "Other.");
    assert_eq!(
        original(5, &[("loader", "Given."), ("model", "As a framework rewrote it.")]),
        "Given."
    );
    assert_eq!(original(6, &[("loader", ours.as_str().unwrap())]), ours, "the text was shipped");
    let trials = world.json(&["experiment", "list"])["experiments"].clone();
    assert_eq!(each(&trials, "state"), ["reverted"], "it is not tried again: {trials}");
    let served = world.json(&["load", "--level", "cards"]);
    assert_eq!(about(&served["tools"], "shop/track_parcel")["description"], ours, "nor is it cut");

    world.write_tools(&[("track_parcel", "As imported.")]);
    world.log(
        "t.jsonl",
        [Trace::of_run("s", night(6), "Again").model(&definitions(TRACK), "").batch()],
    );
    assert_has(&world.warnings(&["run"]), &["s/track_parcel", "leaves it alone"]);
    assert_eq!(
        each(&world.json(&["run"])["tools"], "tool"),
        ["s/track_parcel", "shop/search_orders"]
    );
}

#[test]
fn only_our_own_flags_are_exposures_and_held_spans_are_forgotten_and_expire() {
    let world = World::new();
    let mut traces = ["kept", "gone"]
        .map(|session| Trace::of_run(session, night(-1), &format!("words of {session}")));
    traces[0]
        .flag("toolhone", "salt", "treatment")
        .span(1, "other", &[])
        .flag("flagd", "theirs", "control");
    world.log("t.jsonl", traces.iter().map(Trace::batch));
    world.json(&["scavenge"]);
    assert_eq!([stored(&world, "trial"), stored(&world, "arm")], [["salt"], ["treatment"]]);
    let held =
        || files_under(&world.path(".toolhone")).remove(std::path::Path::new("held-spans.json"));
    world.json(&["forget", "--session", "gone", "--yes"]);
    world.json(&["scavenge"]);
    let spans = String::from_utf8(held().unwrap()).unwrap();
    assert!(spans.contains("words of kept") && !spans.contains("words of gone"));
    world.now.set(night(4));
    world.json(&["scavenge"]);
    assert!(held().is_none());
}

#[test]
#[ignore = "needs the real data, and Python with OpenTelemetry's protobuf classes"]
fn real_data_of_four_frameworks_is_counted_rightly_in_both_encodings() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(data("data/traces/expected.json")).unwrap()).unwrap();
    for (name, truth) in
        expected.as_object().unwrap().iter().filter(|(name, _)| name.ends_with(".jsonl"))
    {
        let (file, scratch) = (data(&format!("data/traces/{name}")), World::new());
        let converted = scratch
            .sealed("python3")
            .arg(format!("{PROJECT}/bench/otlp.py"))
            .arg(&file)
            .output()
            .unwrap();
        assert!(converted.status.success(), "{converted:?}");
        for content in [std::fs::read(&file).unwrap(), converted.stdout] {
            let world = World::new();
            world.write("tool-usage-metrics/traces", content);
            let report = world.json(&["run"]);
            let rows = rows(
                &world,
                &["kind", "outcome", "request", "tool", "input_tokens", "output_tokens"],
            );
            let of = |kind: &str, outcome: &str, column: usize| {
                let rows = rows.iter().filter(|row| row[0] == kind && row[1].starts_with(outcome));
                let mut values = Vec::from_iter(rows.map(|row| row[column].clone()));
                values.sort();
                values
            };
            let sum = |column| {
                of("request", "", column).iter().map(|it| it.parse::<u64>().unwrap()).sum::<u64>()
            };
            let found = json!({
                "sessions": report["scavenge"]["sessions"], "calls": report["scavenge"]["calls"], "failures": report["scavenge"]["failed"],
                "requests": of("request", "", 2), "failed_calls": of("call", "failure", 3), "unknown_tool_calls": each(&report["failures"], "tool"),
                "failed_requests": of("request", "failure", 2).len(), "input_tokens": sum(4), "output_tokens": sum(5),
            });
            for (field, value) in
                found.as_object().unwrap().iter().filter(|(field, _)| truth.get(field).is_some())
            {
                let mut wanted = truth[field].clone();
                wanted.as_array_mut().into_iter().for_each(|it| it.sort_by_key(Value::to_string));
                assert_eq!(*value, wanted, "{name}: {field}");
            }
            assert_eq!(
                list(&report["tools"]).is_empty(),
                list(&truth["requests"]).is_empty(),
                "{name}"
            );
        }
    }
}

#[test]
fn each_run_under_a_batchs_span_is_a_request_of_its_own_session() {
    let mut trace = Trace::new("batch", night(-1));
    trace.span(0, "batch", &[]);
    for (session, request) in [("a", "one"), ("b", "two"), ("a", "three")] {
        let messages = json!([{"role": "user", "content": request}]).to_string();
        let run = trace.spans.len() + 1;
        trace
            .span(
                1,
                "run",
                &[("gen_ai.conversation.id", session), ("gen_ai.input.messages", &messages)],
            )
            .call(run, request);
        // A sub-agent, with an id of its own.
        trace.span(run + 1, "run", &[("gen_ai.conversation.id", request), ("ai.prompt", "inner")]);
    }
    let expected = [
        "call a one success",
        "call a three success",
        "call b two success",
        "request a one success",
        "request a three success",
        "request b two success",
    ];
    for cut in [1, 4, 7] {
        let world = World::new();
        world.log("1.jsonl", [batch(&trace.spans[1..cut])]);
        world.json(&["scavenge"]);
        world.log("2.jsonl", [batch(&trace.spans[cut..]), batch(&trace.spans[..1])]);
        world.json(&["scavenge"]);
        assert_eq!(work(&world), expected, "{cut}");
    }
}

#[test]
fn two_roots_of_one_trace_are_one_request() {
    let mut trace = Trace::new("roots", night(-1));
    for session in ["a", "b"] {
        let attributes =
            [("gen_ai.operation.name", "invoke_agent"), ("gen_ai.conversation.id", session)];
        let root = trace.spans.len() + 1;
        trace.span(0, "run", &attributes).call(root, session);
    }
    let world = World::new();
    world.log("1.jsonl", [batch(&trace.spans)]);
    let scavenged = world.json(&["scavenge"]);
    assert_eq!([&scavenged["requests"], &scavenged["calls"]], [1, 2]);
}

#[test]
fn a_listed_tool_that_gets_no_span_is_still_called_and_an_error_keeps_no_argument() {
    let mut trace = Trace::new("t", night(-1));
    let asked = [
        ("llm.input_messages.1.message.role", "user"),
        ("llm.input_messages.1.message.content", "Where?"),
    ];
    trace
        .span(0, "run", &[("session.id", "s"), asked[0], asked[1]])
        .model(&definitions(TRACK), "track_parcel");
    trace.span(1, "handoff to parcels", &[("openinference.span.kind", "TOOL")]);
    let arguments = ("gen_ai.tool.call.arguments", r#"{"name": "Mustermann"}"#);
    trace.span(
        1,
        "execute_tool search_orders",
        &[("gen_ai.operation.name", "execute_tool"), arguments],
    );
    trace.failing("Nothing was found for Mustermann");
    let world = World::new();
    world.log("traces.jsonl", [trace.batch()]);
    world.json(&["scavenge"]);
    let expected = [
        "call s search_orders failure",
        "call s track_parcel unknown 100",
        "request s Where? success 100",
    ];
    assert_eq!(work(&world), expected);
    let held = world.read(".toolhone/held-spans.json");
    assert!(held.contains("found for <value>") && !held.contains("Mustermann"), "{held}");
}
