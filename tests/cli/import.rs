//! Filling the catalog, from files and from live servers.

use serde_json::{Value, json};

use crate::world::{World, assert_has, files_under, mock_http};

#[test]
fn every_saved_shape_gives_the_same_catalog() {
    let schema = json!({"type": "object", "properties": {"city": {"type": "string", "description": "Where"}}, "required": ["city"]});
    let tool =
        json!({"name": "forecast", "description": "Get the forecast.", "inputSchema": schema});
    let function =
        json!({"name": "forecast", "description": "Get the forecast.", "parameters": schema});
    for content in [
        json!({"tools": [tool]}).to_string(),
        format!(
            "\u{FEFF}{:#}\r\n",
            json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [tool]}})
        ),
        json!([{"type": "function", "function": function}]).to_string(),
        json!([{"name": "forecast", "description": "Get the forecast.", "input_schema": schema}])
            .to_string(),
        "# Tools\n\n## forecast\n\nGet the forecast.\n\n- `city` (string, required): Where\n"
            .into(),
    ] {
        let world = World::new();
        world.write("weather.txt", &content);
        assert_eq!(world.json(&["import", "weather.txt"])["tools"], 1);
        assert_eq!(world.read_json("catalog/weather.json"), json!({"tools": [tool]}), "{content}");
    }
}

#[test]
fn a_second_import_says_what_changed_and_a_bad_file_changes_nothing() {
    let world = World::with_tools(&[("kept", "Same."), ("gone", "Old."), ("edited", "Before.")]);
    world.write("s.json", json!([{"name": "kept", "description": "Same."}, {"name": "edited", "description": "After."}, {"name": "new"}]).to_string());
    world.write("bad.json", "[{\"description\": \"nameless\"}]");
    let before = world.tracked_files();
    assert_has(&world.failure(&["import", "s.json", "bad.json"], 2), &["bad.json", "no name"]);
    assert!(world.tracked_files() == before);
    assert_has(&world.text(&["import", "s.json"]), &["added new; removed gone; changed edited"]);
}

#[test]
fn odd_and_equal_names_stay_apart_and_inside_their_folder() {
    let long = "x".repeat(300);
    let world = World::with_tools(&[
        ("../../up", "One."),
        ("CON", "Two."),
        (&long, "Three."),
        ("find", "Four."),
        ("Find", "Five."),
    ]);
    world.write("t.json", json!([{"name": "find", "description": "Six."}]).to_string());
    world.json(&["import", "t.json"]);
    world.json(&["compress"]);
    let names: std::collections::BTreeSet<String> = files_under(&world.path("compressed/s"))
        .keys()
        .map(|name| name.to_string_lossy().to_lowercase())
        .collect();
    assert_eq!(names.len(), 5);
    assert_eq!(world.json(&["describe", "t/find"])["description"], "Six.");
    assert_has(&world.failure(&["describe", "find"], 2), &["s/find", "t/find"]);
    assert_has(&world.failure(&["describe", "t/fnid"], 2), &["Did you mean `t/find`?"]);
}

/// A stdio server of two pages. `$1` is what it does with `server/discover`.
#[cfg(unix)]
const SERVER: &str = r#"
echo "starting up"
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
  case "$1 $line" in
    hang*) sleep 30 ;;
    crash*) echo "no API key" >&2; exit 3 ;;
    exit*server/discover*) exit 1 ;;
    new*server/discover*) reply '"result":{"supportedVersions":["2026-07-28"]}' ;;
    new*initialize*|*server/discover*) reply '"error":{"code":-32601,"message":"no"}' ;;
    *'"initialize"'*) reply '"result":{"protocolVersion":"2025-06-18"}' ;;
    *cursor*) reply '"result":{"tools":[{"name":"second"}]}' ;;
    new*tools/list*protocolVersion*) reply '"result":{"tools":[{"name":"first"}],"nextCursor":""}' ;;
    *tools/list*) reply '"result":{"tools":[{"name":"first"}],"nextCursor":"2"}' ;;
  esac
done"#;

#[test]
#[cfg(unix)]
fn a_live_server_is_paged_in_both_generations_within_a_time_limit() {
    let world = World::new();
    let import = |behaviour| {
        [
            "import",
            "--server",
            "live",
            "--timeout",
            if behaviour == "hang" { "1" } else { "60" },
            "--",
            "sh",
            "-c",
            SERVER,
            "server",
            behaviour,
        ]
    };
    for behaviour in ["old", "new", "exit"] {
        assert_eq!(world.json(&import(behaviour))["tools"], 2, "{behaviour}");
    }
    assert_has(&world.failure(&import("hang"), 70), &["within 1 s", "--timeout"]);
    assert_has(&world.failure(&import("crash"), 70), &["ended before it answered", "no API key"]);
    assert_eq!(world.json(&["describe", "second"])["tool"], "live/second");
}

#[test]
fn an_http_server_gets_its_session_and_a_header_that_is_never_stored() {
    let (address, received) = mock_http(|head, request| {
        let reply =
            |result: Value| json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
        match request["method"].as_str().unwrap_or_default() {
            _ if !head.contains("authorization: bearer s3cret") => {
                (401, String::new(), String::new())
            }
            "initialize" => (
                200,
                "Mcp-Session-Id: abc\r\n".into(),
                reply(json!({"protocolVersion": "2025-06-18"})).to_string(),
            ),
            _ if !head.contains("mcp-session-id: abc") => (400, String::new(), String::new()),
            "tools/list" => {
                let events = format!(
                    ": hello\r\n\r\ndata: {{\"method\":\"ping\"}}\r\n\r\nevent: message\r\ndata: {}\r\n\r\n",
                    reply(json!({"tools": [{"name": "remote"}]}))
                );
                (200, "Content-Type: text/event-stream\r\n".into(), events)
            }
            _ => (202, String::new(), String::new()),
        }
    });
    let world = World::new();
    let arguments =
        ["import", "--server", "web", "--url", &address, "--header", "Authorization=TOKEN"];
    assert_has(&world.failure(&arguments[..5], 70), &["401", "--header"]);
    assert!(
        world.command(&arguments).env("TOKEN", "Bearer s3cret").output().unwrap().status.success()
    );
    assert_eq!(world.json(&["describe", "remote"])["tool"], "web/remote");
    assert!(received.lock().unwrap().iter().any(|(head, body)| body["method"] == "tools/list"
        && head.contains("mcp-protocol-version: 2025-06-18")));
    assert!(
        files_under(&world.path(""))
            .values()
            .all(|content| !String::from_utf8_lossy(content).contains("s3cret"))
    );
}

#[test]
fn a_catalog_file_is_read_whatever_the_case_of_its_extension() {
    let world = World::new();
    let tool = json!({"name": "forecast", "description": "Get the forecast."});
    world.write("catalog/weather.JSON", json!({"tools": [tool]}).to_string());
    assert_has(&world.text(&["describe", "weather/forecast"]), &["Get the forecast."]);
}
