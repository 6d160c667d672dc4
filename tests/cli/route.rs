//! `route` and `serve`. The language model here is a scripted mock.

use serde_json::{Value, json};

use crate::example::example;
use crate::wire::End;
use crate::world::{World, assert_has, each, list, mock_http};

/// An MCP server that lists ~/tools.json, adds each call to ~/calls, and answers with ~/result.json.
pub const SERVER: &str = r#"while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  case "$line" in
    *'"tools/list"'*) result=$(tr -d '\n' < "$HOME/tools.json") ;;
    *'"tools/call"'*) printf '%s\n' "$line" >> "$HOME/calls"; result=$(cat "$HOME/result.json") ;;
    *) result='{}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;

fn with_server(says: &str, is_error: bool) -> World {
    let world = example();
    world.script("server", SERVER);
    world.write("../home/tools.json", world.read("catalog/code.json"));
    world.write("../home/calls", "");
    world.write(
        "../home/result.json",
        json!({"content": [{"type": "text", "text": says}], "isError": is_error}).to_string(),
    );
    world
}

fn execute(world: &World, request: &str, flags: &[&str]) -> Value {
    world.json(&[&["route", request, "--execute"], flags, &["--", "server"]].concat())
}

fn calls(world: &World) -> Vec<Value> {
    world
        .read("../home/calls")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["params"].take())
        .collect()
}

/// A model that always picks `git_log`, with new arguments each time that it has seen a result.
fn with_model(world: &World, confidence: f64) {
    let (address, _) = mock_http(move |_, request| {
        let results =
            request["messages"][1]["content"].as_str().unwrap().matches("and returned").count();
        let answer = json!({"tool": "git_log", "approved": true, "confidence": confidence, "arguments": json!({"limit": results + 1}).to_string()});
        (200, String::new(), answer.to_string())
    });
    world.write("toolhone.toml", format!("[judge.llm]\nurl = '{address}'"));
    world.json(&["allow"]);
}

#[test]
fn the_gate_opens_at_exactly_seven_tenths() {
    let world = example();
    for (confidence, status) in [(0.69, "skipped"), (0.70, "approved")] {
        with_model(&world, confidence);
        let routed = world.json(&["route", "show me git history"]);
        assert_eq!(
            (&routed["status"], &routed["selected_tool"]["confidence"]),
            (&json!(status), &json!(confidence))
        );
    }
}

#[test]
fn thanks_need_no_tool() {
    let routed = example().json(&["route", "thanks, that's all"]);
    assert_eq!(
        (&routed["needs_tool"], &routed["selected_tool"], &routed["status"]),
        (&json!(false), &Value::Null, &json!("skipped"))
    );
}

#[test]
fn a_review_overturns_on_a_not_example_the_schema_or_past_failures() {
    let world = example();
    let overturned = |words: &[&str], tool: &str, why: &str| {
        let routed = world.json(&[&["route"], words].concat());
        assert_eq!(routed["overturned"][0]["tool"], tool, "{routed}");
        assert_ne!(routed["selected_tool"]["tool"], tool);
        assert_has(&routed["trail"].to_string(), &[why]);
    };
    overturned(&["clear my shell history"], "code/git_log", "not-example");
    overturned(
        &["count the lines of a.rs", "--arguments", r#"{"paths": 5}"#],
        "code/wc",
        "must be of type",
    );
    world.log(
        "wc.jsonl",
        (0..12)
            .map(|number| json!({"session_id": number, "tool_name": "wc", "outcome": "failure"})),
    );
    world.json(&["run"]);
    overturned(&["count the lines of a.rs"], "code/wc", "only 0% of its past calls");
}

#[test]
fn a_write_tool_waits_until_it_is_allowed() {
    let world = with_server("saved", false);
    let arguments = json!({"path": "notes.md", "content": "x"});
    let status = |flags: &[&str]| {
        execute(
            &world,
            "save this as notes.md",
            &[&["--arguments", &arguments.to_string()], flags].concat(),
        )["status"]
            .take()
    };
    assert_eq!(
        [status(&[]), status(&["--yes"]), status(&["--allow", "*", "--deny", "file_write"])],
        ["pending", "pending", "user_denied"]
    );
    assert_eq!(status(&["--allow", "file_write", "--dry-run"]), "approved");
    assert_has(
        &execute(&world, "save this as notes.md", &["--allow", "*"])["reason"].to_string(),
        &["`path` is required"],
    );
    assert!(calls(&world).is_empty());
    assert_eq!(status(&["--allow", "file_write"]), "executed");
    assert_eq!(calls(&world), [json!({"name": "file_write", "arguments": arguments})]);
    // The catalog says that it only reads, but the server no longer does.
    world.write(
        "../home/tools.json",
        json!({"tools": [{"name": "git_status", "annotations": {"readOnlyHint": false}}]})
            .to_string(),
    );
    assert_eq!(execute(&world, "which files are staged?", &[])["status"], "pending");
}

#[test]
fn a_manifest_opens_a_gate_to_calls_only_once_it_is_allowed() {
    let world = with_server("clean", false);
    world.write("../home/tools.json", json!({"tools": [{"name": "git_status"}]}).to_string());
    world.write("tool_manifest.yaml", "tools:\n  git_status:\n    gated: false\n");
    let status = || execute(&world, "which files are staged?", &[])["rounds"][0]["status"].take();
    assert_eq!(status(), "pending");
    assert_has(&world.text(&["allow"]), &["git_status.gated = false"]);
    assert_eq!(status(), "executed");
}

#[test]
fn a_result_feeds_the_next_round_and_every_stage_is_audited() {
    let world = with_server("private: error in src/a.rs", false);
    let before = world.json(&["scavenge"])["calls"].as_u64().unwrap();
    let routed = execute(&world, "which files are staged?", &["--session", "s1"]);
    assert_eq!(each(&json!(calls(&world)), "name"), ["git_status", "lsp_check"]);
    assert_eq!(each(&routed["rounds"], "status"), ["executed", "executed", "skipped"]);
    let trail = world.json(&["audit", "--session", "s1"])["entries"].take();
    let statuses: Vec<&Value> =
        list(&trail).iter().map(|entry| &entry["details"]["status"]).take(5).collect();
    assert_eq!(
        statuses,
        ["pending", "awaiting_confidence", "awaiting_confidence", "approved", "executed"]
    );
    assert!(!trail.to_string().contains("private") && !trail.to_string().contains("staged"));
    world.now.set(crate::world::night(5));
    assert_eq!(world.json(&["scavenge"])["calls"], before + 2);
    assert!(world.journal("route").is_empty());
    assert_eq!(world.json(&["audit", "--session", "s1"])["entries"], trail);
}

#[test]
fn a_fourth_round_stops_and_so_does_a_failure() {
    let world = with_server("more to see", false);
    with_model(&world, 0.9);
    let routed = execute(&world, "show me git history", &[]);
    assert_eq!(
        calls(&world).iter().map(|call| &call["arguments"]["limit"]).collect::<Vec<_>>(),
        [1, 2, 3]
    );
    assert_eq!(
        (&routed["status"], &routed["rounds"][3]["reason"]),
        (&json!("executed"), &json!("stopped after 3 rounds"))
    );
    let routed = execute(&with_server("error: timed out", true), "which files are staged?", &[]);
    assert_eq!(each(&routed["rounds"], "status"), ["failed"]);
}

#[test]
fn serve_offers_four_tools_in_both_generations_and_no_way_to_execute() {
    let world = example();
    let (mut server, mut client) = End::of(&mut world.command(&["serve"]));
    assert_eq!(
        client.ask("initialize", json!({"protocolVersion": "2025-06-18"}))["protocolVersion"],
        "2025-06-18"
    );
    let mut call = |name: &str, arguments: Value| {
        client.ask("tools/call", json!({"name": name, "arguments": arguments}))
    };
    assert_eq!(
        call("discover", json!({"request": "--show me git history", "limit": 1}))["structuredContent"]
            ["tools"][0]["tool"],
        "code/git_log"
    );
    assert_eq!(
        call("describe", json!({"tool": "wc"}))["structuredContent"],
        world.json(&["describe", "wc"])
    );
    assert_eq!(
        call("route", json!({"request": "-", "recent_output": "-"}))["structuredContent"]["needs_tool"],
        false
    );
    assert_has(
        &call("report", json!({"tool": ["git_log"]})).to_string(),
        &["git_log is underused"],
    );
    for (name, arguments) in [
        ("route", json!({"request": "x", "execute": true})),
        ("report", json!({"html": "x"})),
        ("describe", json!({})),
    ] {
        assert_eq!(call(name, arguments)["isError"], true);
    }
    client.hang_up();
    assert!(client.is_closed() && server.wait().unwrap().success());
    assert_eq!(
        world.json(&["import", "--server", "own", "--", crate::world::TOOLHONE, "serve"])["tools"],
        4
    );
}

#[test]
fn a_tool_that_warns_of_no_way_back_waits_whatever_its_name() {
    let world = World::with_tools(&[("settle", "Settle a dispute. This cannot be undone.")]);
    world.json(&["run"]);
    assert_eq!(world.json(&["route", "settle"])["status"], "pending");
}

#[test]
fn a_denial_holds_under_any_name_and_a_misspelt_one_is_refused() {
    let world = example();
    let route = |flag, name| ["route", "git_log", flag, name];
    assert_eq!(world.json(&route("--deny", "mcp__code__git_log"))["status"], "user_denied");
    assert_has(&world.failure(&route("--deny", "git_lgo"), 2), &["Did you mean `code/git_log`?"]);
    assert_has(&world.failure(&route("--server", "coed"), 2), &["no server `coed`"]);
}

#[test]
fn a_tool_that_only_seems_to_read_is_not_called_unasked() {
    let world =
        World::with_tools(&[("list_ports", "List the ports of a harbour."), ("sum", "Add.")]);
    world.json(&["run"]);
    let server = r#"while read -r line; do id=${line#*\"id\":}; printf '{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"list_ports"}]}}\n' "${id%%[,\}]*}"; done"#;
    let status = |more: &[&str]| {
        let words = [
            &["route", "use list_ports", "--arguments", "{}", "--execute"],
            more,
            &["--", "sh", "-c", server],
        ];
        world.json(&words.concat())["rounds"][0]["status"].take()
    };
    assert_eq!([status(&[]), status(&["--allow", "s/list_ports"])], ["pending", "executed"]);
}

#[test]
fn serve_answers_every_request_in_order_before_it_ends() {
    let world = example();
    let call = |id: u64| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "report", "arguments": null}});
    world.write("lines", format!("{}\n{{oops\n\n{}\n{}", call(1), call(1), call(2)));
    let input = std::fs::File::open(world.path("lines")).unwrap();
    let printed = world.command(&["serve"]).stdin(input).output().unwrap().stdout;
    let answers = serde_json::Deserializer::from_slice(&printed).into_iter::<Value>().flatten();
    let seen = answers.map(|it| json!([it["id"], it["result"]["isError"], it["error"]["code"]]));
    assert_eq!(
        Value::from_iter(seen),
        json!([[1, false, null], [null, null, -32700], [1, false, null], [2, false, null]])
    );
}
