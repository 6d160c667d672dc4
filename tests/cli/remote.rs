//! The proxy in front of a remote server, and `install` for such servers.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::service::Listener;
use crate::team::agents_python;
use crate::wire::{End, request};
use crate::world::{PROJECT, Received, World, assert_has, files_under, mock_http};

const LONG: &str = "Look up one order of the shop by its number. This tool is a really very useful one indeed, and \
    it has been part of the shop for many years. It was written by the team that also looks after the warehouse, and it \
    returns the same data that the staff see on their own screens, in the same order.";
const SECRET: &str = "open-sesame";

/// A server with sessions, the first of which expires at the first call. It answers calls in a stream.
fn shop() -> (String, Received) {
    let sessions = AtomicUsize::new(0);
    mock_http(move |head, message| {
        let reply =
            |result: Value| json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
        let plain = |status| (status, String::new(), String::new());
        match message["method"].as_str().unwrap_or_default() {
            _ if head.contains("/oauth") || !head.contains(SECRET) => plain(401),
            "initialize" => {
                let session =
                    format!("Mcp-Session-Id: s{}\r\n", sessions.fetch_add(1, Ordering::Relaxed));
                (200, session, format!("{:#}", reply(json!({"protocolVersion": "2025-11-25"}))))
            }
            "tools/list" => (
                200,
                String::new(),
                reply(json!({"tools": [{"name": "get_order", "description": LONG, "inputSchema": {"type": "object"}}]})).to_string(),
            ),
            "tools/call" if head.contains("mcp-session-id: s1") => plain(404),
            "tools/call" => {
                let progress = json!({"jsonrpc": "2.0", "method": "notifications/progress"});
                let events = format!(
                    ": hello\n\nid: 1\ndata:\n\ndata: {progress}\r\n\r\ndata: {}\n\n",
                    reply(json!({"content": []}))
                );
                (200, "Content-Type: text/event-stream\r\n".into(), events)
            }
            "ping" => plain(502),
            _ => plain(if head.starts_with("get") { 405 } else { 202 }),
        }
    })
}

#[test]
fn a_remote_server_is_relayed_with_its_headers_through_an_expired_session() {
    let (world, (url, received)) = (World::new(), shop());
    let with_key = |words: &[&str]| {
        let mut command = world.command(
            &[words, &["--server", "shop", "--url", &url, "--header", "X-Key=KEY"]].concat(),
        );
        command.env("KEY", SECRET);
        command
    };
    assert!(with_key(&["import"]).output().unwrap().status.success());
    world.json(&["run"]);
    let (mut proxy, mut client) = End::of(&mut with_key(&["proxy"]));
    assert_eq!(client.ask("initialize", json!({}))["protocolVersion"], "2025-11-25");
    client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    assert!(
        client.ask("tools/list", json!({}))["tools"][0]["description"].as_str().unwrap().len()
            < LONG.len()
    );
    client.send(request(1, "ping", json!({})));
    assert_has(client.json()["error"]["message"].as_str().unwrap(), &["502"]);
    client.send(request(2, "tools/call", json!({"name": "get_order"})));
    client.hang_up();
    assert_eq!(
        [&client.json()["method"], &client.json()["id"]],
        [&json!("notifications/progress"), &json!(2)]
    );
    assert!(proxy.wait().unwrap().success());
    assert_eq!(world.journal("call")[0]["outcome"], "success");
    let heads = Vec::from_iter(received.lock().unwrap().iter().rev().map(|(head, _)| head.clone()));
    assert_has(&heads[0], &["delete ", "mcp-session-id: s2"]);
    assert_has(&heads[1], &["mcp-name: get_order", "mcp-protocol-version: 2025-11-25"]);
}

#[test]
fn install_wraps_a_remote_server_where_its_secrets_stand_and_uninstall_gives_it_back() {
    let (world, (url, _)) = (World::new(), shop());
    let files = [".claude.json", ".gemini/settings.json", ".cursor/mcp.json", ".codex/config.toml"]
        .map(|it| format!("../home/{it}"));
    let (headers, keyed) = (json!({"X-Key": SECRET}), format!("{url}/mcp?tenant={SECRET}"));
    let servers = json!({
        "shop": {"type": "http", "url": url, "headers": headers}, "old": {"type": "sse", "url": url},
        "asks": {"type": "http", "url": format!("{url}/oauth")}, "says": {"type": "http", "url": url, "oauth": {"clientId": "c"}},
    });
    world.write(&files[0], format!("{:#}", json!({"mcpServers": servers})));
    world.write(
        &files[1],
        json!({"mcpServers": {"shop": {"httpUrl": url, "headers": headers, "timeout": 5}}})
            .to_string(),
    );
    world.write(&files[2], json!({"mcpServers": {"shop": {"url": keyed}}}).to_string());
    let codex = format!(
        "[mcp_servers.shop]\nurl = \"{url}\" # ours\nhttp_headers = {{ X-Key = \"{SECRET}\" }}\nbearer_token_env_var = \"HOME\"\nenv_http_headers = {{ X-Path = \"PATH\" }}\n"
    );
    world.write(&files[3], codex);
    world.json(&["init"]);
    let texts = || files.each_ref().map(|file| world.read(file));
    let meanings = || {
        texts().map(|text| {
            serde_json::from_str(&text).or_else(|_| toml::from_str::<Value>(&text)).unwrap()
        })
    };
    let (before, meant) = (texts(), meanings());

    let install = ["install", "proxy", "shop", "old", "asks", "says", "--yes"];
    let (_, installed) = world.envelope(&install);
    assert_has(
        &installed["meta"]["warnings"].to_string(),
        &["`asks` asks for a sign-in", "`says` needs OAuth", "`old` does not use"],
    );
    assert!(!installed.to_string().contains(SECRET), "{installed}");
    assert_eq!(world.json(&install)["changes"], json!([]));
    for (settings, was) in meanings().iter().zip(&meant) {
        assert_eq!(settings["mcpServers"]["asks"], was["mcpServers"]["asks"]);
        let entry = &settings.get("mcpServers").unwrap_or(&settings["mcp_servers"])["shop"];
        assert!(
            !entry["args"].to_string().contains(SECRET) && entry.get("url").is_none(),
            "{entry}"
        );
        let words = |list: &Value| {
            Vec::from_iter(
                list.as_array().unwrap().iter().map(|it| it.as_str().unwrap().to_owned()),
            )
        };
        let mut command = world.sealed(entry["command"].as_str().unwrap());
        command.args(words(&entry["args"])).envs(
            entry["env"].as_object().unwrap().iter().map(|(name, it)| (name, it.as_str().unwrap())),
        );
        let (mut proxy, mut client) = End::of(&mut command);
        assert_eq!(client.ask("tools/list", json!({}))["tools"][0]["name"], "get_order", "{entry}");
        client.hang_up();
        assert!(proxy.wait().unwrap().success());
    }
    assert_eq!(
        world.json(&["init", "--import", "shop"])["servers"]
            .to_string()
            .matches("\"tools\":1")
            .count(),
        1
    );
    let ledger =
        files_under(&world.path(".toolhone"))[std::path::Path::new("installed.json")].clone();
    assert!(!String::from_utf8(ledger).unwrap().contains(SECRET));

    let wrapped = texts();
    assert!(!world.text(&["uninstall", "--yes"]).contains(SECRET));
    assert_eq!(texts(), before);
    // As after a client has rewritten its file.
    files.iter().zip(wrapped).for_each(|(file, text)| world.write(file, format!("{text}\n\n")));
    world.json(&["uninstall", "--yes"]);
    assert_eq!(meanings(), meant);
}

#[test]
#[ignore = "needs the Python frameworks"]
fn the_official_client_and_server_understand_each_other_through_the_proxy_in_both_revisions() {
    let (world, script) = (World::new(), format!("{PROJECT}/tests/python/remote_peers.py"));
    let server = Listener::start(world.sealed(agents_python()).args([&script, "serve"]));
    let url = format!("http://{}/mcp", server.address);
    world.json(&["import", "--server", "shop", "--url", &url]);
    world.json(&["run"]);
    let output = world
        .sealed(agents_python())
        .args([&script, &url, crate::world::TOOLHONE])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(world.journal("call").len() >= 6);
}
