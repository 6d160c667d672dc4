//! What the proxy changes, and all that it must not.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::agent::Transcript;
use crate::example::example;
use crate::wire::{Wire, request};
use crate::world::{World, assert_has, each, list, night};

const STATELESS: &str = "io.modelcontextprotocol/protocolVersion";

pub fn originals(world: &World) -> Value {
    world.read_json("catalog/code.json")["tools"].take()
}

fn named<'a>(tools: &'a [Value], name: &str) -> &'a Value {
    tools.iter().find(|tool| tool["name"] == name).unwrap_or(&Value::Null)
}

fn said(result: &Value) -> &str {
    list(&result["content"]).last().unwrap()["text"].as_str().unwrap()
}

fn call(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

#[test]
fn everything_but_the_tool_list_passes_byte_for_byte() {
    let world = example();
    let mut wire = Wire::new(&world, &["--server", "code", "--level", "index"]);
    let from_client = [
        r#"{"id":0, "method":"initialize","params":{"clientInfo":{"name":"x"}},"jsonrpc":"2.0"}"#,
        r#"{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"wc","arguments":{"n":123456789012345678901234567890,"f":1.10,"s":"\ud800"},"_meta":{"progressToken":7}}}"#,
        r#"{"jsonrpc":"2.0","id":"a","result":{"action":"accept"}}"#,
        r#"[{"jsonrpc":"2.0","id":4,"method":"resources/list"}]"#,
        r#"{"jsonrpc":"2.0","method":"x/unknown","extra":1e400}"#,
        "not even JSON",
    ];
    for line in from_client {
        wire.client.send(line);
        assert_eq!(wire.server.line(), line);
    }
    let from_server = [
        r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":7,"progress":1.0}}"#,
        // A request of the server's own, under the id of the call that is still open.
        r#"{"jsonrpc":"2.0","id":"a","method":"elicitation/create","params":{}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#,
        r#"{"result":{"content":[],"structuredContent":{"secret-result":9007199254740993},"_meta":{}},"id":"a"}"#,
    ];
    for line in from_server {
        wire.server.send(line);
        assert_eq!(wire.client.line(), line);
    }
    assert_eq!(wire.finish(), "");
    let calls = world.journal("call");
    assert_eq!((calls.len(), &calls[0]["outcome"]), (1, &json!("success")));
    assert!(
        !calls[0].to_string().contains("secret-result")
            && !calls[0].to_string().contains("1234567890")
    );
}

#[test]
fn each_level_keeps_names_and_annotations_and_spares_what_it_does_not_know() {
    let world = example();
    let mut tools = originals(&world);
    tools[1]["description"] =
        "Changed since the snapshot, and therefore served as the server gave it.".into();
    tools[0]["_meta"] = json!({"x/own": 1});
    tools.as_array_mut().unwrap().push(
        json!({"name": "brand_new", "description": "New. Long.", "inputSchema": {"title": "t"}}),
    );
    let mut sizes = Vec::new();
    for level in ["original", "cards", "lean", "index"] {
        let mut wire = Wire::new(&world, &["--server", "code", "--level", level]);
        let listed = wire.list(&tools);
        wire.finish();
        for tool in list(&tools).iter().filter(|tool| tool["name"] != "approval_granted") {
            let served = named(&listed, tool["name"].as_str().unwrap());
            assert_eq!(
                (&served["annotations"], &served["_meta"]),
                (&tool["annotations"], &tool["_meta"])
            );
            let is_spared = level == "original" || tool == &tools[1] || tool["name"] == "brand_new";
            assert_eq!(served == tool, is_spared, "{level}: {served}");
        }
        assert_eq!(named(&listed, "approval_granted").is_null(), level != "original");
        assert_eq!(named(&listed, "describe_tool").is_object(), matches!(level, "lean" | "index"));
        sizes.push(json!(listed).to_string().len());
    }
    assert!(sizes.is_sorted_by(|larger, smaller| larger > smaller), "{sizes:?}");
}

#[test]
fn pages_keep_their_cursors_and_our_tool_comes_once() {
    let world = example();
    let (tools, meta) = (originals(&world), json!({STATELESS: "2026-07-28"}));
    let mut wire = Wire::new(&world, &["--server", "code", "--level", "lean"]);
    // In this revision, an empty string is a cursor.
    let first = wire.exchange(
        "tools/list",
        json!({"_meta": meta}),
        json!({"tools": [tools[0]], "nextCursor": "", "ttlMs": 5}),
    );
    assert_eq!(
        (each(&first["tools"], "name"), &first["nextCursor"], &first["ttlMs"]),
        (vec!["file_read"], &json!(""), &json!(5))
    );
    let last = wire.exchange(
        "tools/list",
        json!({"cursor": "", "_meta": meta}),
        json!({"tools": [tools[1]]}),
    );
    assert_eq!(each(&last["tools"], "name"), ["file_search", "describe_tool"]);
    let described = wire.client.ask(
        "tools/call",
        json!({"name": "describe_tool", "arguments": {"name": "file_read"}, "_meta": meta}),
    );
    assert_eq!(
        (serde_json::from_str::<Value>(said(&described)).unwrap(), &described["resultType"]),
        (tools[0].clone(), &json!("complete"))
    );
    assert_has(
        said(&wire.client.ask("tools/call", call("describe_tool", json!({"name": "file_raed"})))),
        &["Did you mean `file_read`"],
    );
    let listed = wire.list(&json!([tools[0], {"name": "describe_tool"}]));
    assert_eq!(
        each(&json!(listed), "name"),
        ["file_read", "describe_tool", "toolhone_describe_tool"]
    );
    assert_eq!(
        wire.exchange("tools/call", call("describe_tool", json!({})), json!({"theirs": 1})),
        json!({"theirs": 1})
    );
    wire.finish();
}

#[test]
fn a_call_that_fails_on_its_arguments_comes_back_with_the_definition() {
    let world = example();
    let mut wire = Wire::new(&world, &["--server", "code", "--level", "index"]);
    wire.list(&originals(&world));
    let failure = |words| json!({"isError": true, "content": [{"type": "text", "text": words}]});
    let helped =
        wire.exchange("tools/call", call("file_read", json!({"file": "a"})), failure("KeyError"));
    assert_eq!(helped["content"][0]["text"], "KeyError");
    assert_has(said(&helped), &[&originals(&world)[0].to_string()]);
    assert_eq!(
        wire.exchange(
            "tools/call",
            call("file_read", json!({"path": "a"})),
            failure("no such file")
        ),
        failure("no such file")
    );
    wire.client.send(request(2, "tools/call", call("file_read", json!({"path": "a"}))));
    wire.server.line();
    wire.server.send(json!({"id": 2, "error": {"code": -32602, "message": "Bad", "data": 1}}));
    let error = wire.client.json()["error"].take();
    assert_has(error["message"].as_str().unwrap(), &["Bad\n", "start_line"]);
    assert_eq!((&error["code"], &error["data"]), (&json!(-32602), &json!(1)));
    wire.finish();
    assert_eq!(
        each(&json!(world.journal("call")), "error_kind"),
        ["invalid_params", "not_found", "invalid_params"]
    );
}

#[test]
fn a_retry_is_no_second_call_and_a_late_reply_is_tolerated() {
    let world = example();
    let mut wire = Wire::new(&world, &["--server", "code"]);
    wire.exchange(
        "tools/call",
        json!({"name": "wc"}),
        json!({"resultType": "input_required", "requestState": "s"}),
    );
    wire.exchange(
        "tools/call",
        json!({"name": "wc", "requestState": "s"}),
        json!({"resultType": "complete"}),
    );
    wire.client.send(request(5, "tools/call", json!({"name": "git_log"})));
    wire.client.send(json!({"method": "notifications/cancelled", "params": {"requestId": 5}}));
    assert_eq!([wire.server.json(), wire.server.json()][1]["params"]["requestId"], 5);
    wire.server.send(json!({"id": 5, "result": {}}));
    assert_eq!(wire.client.json()["id"], 5);
    wire.finish();
    assert_eq!(each(&json!(world.journal("call")), "outcome"), ["success", "cancelled"]);
}

#[test]
fn only_a_known_session_gets_an_arm_and_only_a_default_text_is_always_loaded() {
    let world = example();
    let for_claude = |flags: &[&str]| {
        let mut wire = Wire::new(&world, &[&["--server", "code"], flags].concat());
        wire.exchange("initialize", json!({"clientInfo": {"name": "claude-code"}}), json!({}));
        let listed = wire.list(&originals(&world));
        wire.finish();
        listed
    };
    let text = world.read("augmented/code/git_log-persuasive.md");
    let [treated, control] = world.sessions_by_arm("code/git_log");
    for (flags, gets_text) in
        [(vec![], false), (vec!["--session", &control], false), (vec!["--session", &treated], true)]
    {
        let listed = for_claude(&flags);
        let log = named(&listed, "git_log");
        assert_eq!(
            (log["description"] == text.trim(), &log["_meta"]["anthropic/alwaysLoad"]),
            (gets_text, &Value::Null)
        );
        assert_eq!(named(&listed, "file_read")["_meta"]["anthropic/alwaysLoad"], true);
    }
    let exposed: Vec<Value> = world
        .journal("exposure")
        .into_iter()
        .filter(|line| line["tool"] == "code/git_log")
        .collect();
    assert_eq!(exposed.len(), 2);
    world.json(&["experiment", "pin", "git_diff"]);
    let listed = for_claude(&[]);
    assert_eq!(named(&listed, "git_diff")["_meta"]["anthropic/alwaysLoad"], true);
    let (served, original) = (named(&listed, "wc"), named(list(&originals(&world)), "wc").clone());
    let findable = format!("{} {}", served["description"], served["_meta"]["anthropic/searchHint"])
        .to_lowercase();
    let words = original["description"].as_str().unwrap().split(|c: char| !c.is_alphabetic());
    assert!(
        served["description"] != original["description"]
            && words
                .filter(|word| word.len() > 5)
                .all(|word| findable.contains(&word.to_lowercase()))
    );
}

#[test]
fn tiered_lists_the_core_and_calls_the_rest_through_truthful_wrappers() {
    let world = example();
    let mut wire = Wire::new(&world, &["--server", "code", "--level", "tiered"]);
    // A client with a cached list calls before it lists.
    assert_has(
        said(&wire.client.ask("tools/call", call("find_tools", json!({"query": "count lines"})))),
        &[r#""name":"wc""#],
    );
    let listed = wire.list(&originals(&world));
    let core = ["file_read", "file_search", "splice_patch", "llm_explain", "bash_exec"];
    assert_eq!(
        each(&json!(listed), "name"),
        [&core[..], &["describe_tool", "find_tools", "call_read_only_tool", "call_gated_tool"]]
            .concat()
    );
    assert_eq!(named(&listed, "call_read_only_tool")["annotations"]["readOnlyHint"], true);
    assert_eq!(named(&listed, "call_gated_tool")["annotations"]["readOnlyHint"], false);
    let mut find = |query: &str| {
        serde_json::from_str::<Value>(said(
            &wire.client.ask("tools/call", call("find_tools", json!({"query": query}))),
        ))
        .unwrap()
    };
    let (log, write) =
        (find("show me git history")["tools"][0].take(), find("file_write")["tools"][0].take());
    assert_eq!(
        (&log["name"], &log["call_with"], &write["call_with"]),
        (&json!("git_log"), &json!("call_read_only_tool"), &json!("call_gated_tool"))
    );
    assert_eq!(list(&find("zzzz")["names"]).len(), 15);
    for (wrapper, tool) in [
        ("call_read_only_tool", "file_write"),
        ("call_gated_tool", "approval_granted"),
        ("call_gated_tool", "bash_exec"),
    ] {
        assert_eq!(
            wire.client.ask("tools/call", call(wrapper, json!({"name": tool})))["isError"],
            true
        );
    }
    wire.client.send(r#"{"id":3,"method":"tools/call","params":{"name":"call_read_only_tool","arguments":{"name":"git_log","arguments":{"limit":9007199254740993123456}},"_meta":{"progressToken":1}}}"#);
    assert_eq!(
        wire.server.line(),
        r#"{"id":3,"method":"tools/call","params":{"name":"git_log","arguments":{"limit":9007199254740993123456},"_meta":{"progressToken":1}}}"#
    );
    wire.finish();
    assert_eq!(each(&world.json(&["load", "--level", "tiered"])["tools"], "tool").len(), 5);
}

#[test]
fn a_call_that_the_transcript_also_has_counts_once_and_for_the_real_tool() {
    let world = World::with_example_catalog();
    world.json(&["run"]);
    let mut wire = Wire::new(&world, &["--server", "code", "--level", "tiered"]);
    let wrapped = json!({"name": "git_log", "arguments": {"limit": 2}});
    wire.client.send(request(1, "tools/call", call("call_read_only_tool", wrapped.clone())));
    wire.server.line();
    wire.server.send(json!({"id": 1, "result": {}}));
    wire.client.line();
    wire.finish();
    let mut transcript = Transcript::new("s1", night(0));
    transcript.ask("history").call("mcp__code__call_read_only_tool", wrapped, None);
    world.log("s1.jsonl", transcript.lines);
    assert_eq!(world.json(&["scavenge"])["tools"], json!({"code/git_log": 1}));
}

#[test]
fn the_report_warns_when_invalid_parameters_rose_after_compression() {
    let world = World::with_example_catalog();
    let record = |tool, number| json!({"session_id": number, "timestamp": night(-1), "tool_name": tool, "outcome": "success"});
    world.log(
        "usage.jsonl",
        (0..40).flat_map(|number| [record("wc", number), record("git_log", number)]),
    );
    world.json(&["run"]);
    world.now.set(night(0) + TimeDelta::hours(1));
    let mut wire = Wire::new(&world, &["--server", "code", "--level", "index"]);
    wire.list(&originals(&world));
    for number in 0..12 {
        wire.exchange(
            "tools/call",
            call("wc", json!({})),
            json!({"isError": number % 2 == 0, "content": []}),
        );
        wire.exchange("tools/call", call("git_log", json!({})), json!({"content": []}));
    }
    wire.finish();
    let report = world.json(&["run"]);
    assert_eq!(each(&report["teach"]["regressions"], "tool"), ["code/wc"]);
    assert_has(&report["actions"].to_string(), &["rose from 0% of 40 to 50% of 12 at `index`"]);
}
