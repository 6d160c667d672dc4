//! Seeded mutations of what peers send. `TOOLHONE_FUZZ_ROUNDS` sets how many.

use serde_json::{Value, json};

use crate::example::example;
use crate::proxy::originals;
use crate::wire::request;
use crate::world::{World, assert_has};

use crate::mutation;

/// `cat` plays the server, so each reply that the client sends comes back as the server's.
#[test]
fn no_mutated_message_stops_the_proxy_or_the_server() {
    let (world, mut random) = (example(), fastrand::Rng::with_seed(6));
    let call = |name: &str, arguments: Value| {
        let meta = json!({"sessionId": "s", "callId": "c"});
        request(1, "tools/call", json!({"name": name, "arguments": arguments, "_meta": meta}))
    };
    let reply = |field: &str, value: Value| json!({"jsonrpc": "2.0", "id": 1, field: value});
    let page = json!({"tools": originals(&world).as_array().unwrap()[..3], "nextCursor": null});
    let messages = [
        request(1, "initialize", json!({"clientInfo": {"name": "claude-code"}})),
        request(1, "tools/list", json!({"cursor": null})),
        reply("result", page),
        call("wc", json!({"paths": 7})),
        call("describe_tool", json!({"name": "wc"})),
        call("describe", json!({"tool": "wc"})),
        call("find_tools", json!({"query": "history", "limit": 3})),
        call("discover", json!({"request": "history", "limit": 3, "earlier": ["x"]})),
        call("call_gated_tool", json!({"name": "wc", "arguments": {"n": 1}})),
        reply("result", json!({"isError": true, "content": [{"type": "text", "text": "invalid"}]})),
        reply("result", json!({"resultType": "input_required"})),
        reply("error", json!({"code": -32602, "message": "no"})),
        json!({"method": "notifications/cancelled", "params": {"requestId": 1}}),
    ];
    let mut lines = Vec::new();
    for _ in 0..mutation::rounds() {
        let message = messages[random.usize(..messages.len())].to_string().into_bytes();
        let is_whole = random.bool();
        lines.extend(if is_whole { message } else { mutation::of_json(&message, &mut random) });
        lines.push(b'\n');
    }
    lines.extend(format!("{}\n", request(77, "ping", json!({}))).bytes());
    world.write("lines", lines);
    let proxy = |level| vec!["proxy", "--server", "code", "--level", level, "--", "cat"];
    for command in [proxy("cards"), proxy("index"), proxy("tiered"), vec!["serve"]] {
        let input = std::fs::File::open(world.path("lines")).unwrap();
        let output = world.command(&command).stdin(input).output().unwrap();
        let (printed, said) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success() && !said.contains("panicked"), "{command:?}: {said}");
        assert_has(printed.lines().last().unwrap(), &["\"id\":77"]);
    }
    assert_eq!(world.warnings(&["scavenge"]), "", "whatever was journalled can be read");
}

#[test]
fn a_cycle_of_references_gets_an_answer_and_a_bottomless_schema_a_refusal() {
    let world = World::new();
    let link = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    let mut definitions = json!({
        "a": link("b"), "b": link("a"),
        "node": {"type": "object", "required": ["next"], "properties": {"next": link("node")}},
        "either": {"anyOf": [link("either"), link("either")], "allOf": [link("either"), link("either")]},
    });
    // Expanded, these would have 2^60 leaves.
    for level in 0..60 {
        let next = link(&format!("n{}", level + 1));
        definitions[format!("n{level}")] =
            json!({"type": "object", "required": ["l", "r"], "properties": {"l": next, "r": next}});
    }
    let tool = |name: &str| json!({"name": format!("get_{name}"), "description": "Get a thing.", "inputSchema": {"$defs": definitions, "type": "object", "required": ["x"], "properties": {"x": link(name), "own": {"$ref": "#"}}}});
    let mut tools = ["a", "node", "either", "n0"].map(tool).to_vec();
    tools.push(json!({"name": "get_root", "inputSchema": {"$ref": "#"}}));
    world.write("s.json", json!(tools).to_string());
    world.json(&["import", "s.json"]);
    world.json(&["run"]);
    let names = ["get_a", "get_node", "get_either", "get_n0", "get_root"];
    assert_eq!(
        world.json(&[&["augment"], &names[..]].concat())["drafts"].as_array().unwrap().len(),
        5
    );
    for name in names {
        let routed = world.json(&["route", name, "--arguments", r#"{"x": {"next": {}}}"#]);
        assert_eq!(routed["needs_tool"], true);
    }
    assert_eq!(world.envelope(&["check"]).0, 1);
    let deep = r#"{"items":"#.repeat(10_000) + "{}" + &"}".repeat(10_000);
    world.write("deep.json", format!(r#"[{{"name": "t", "inputSchema": {deep}}}]"#));
    assert_has(&world.failure(&["import", "deep.json"], 2), &["deep.json", "128"]);
    world.write("tool_manifest.yaml", format!("tools: {deep}"));
    assert_has(&world.failure(&["run"], 2), &["tool_manifest.yaml:1"]);
}
