//! toolhone starts and reaches only what each client would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::example::example;
use crate::proxy::originals;
use crate::wire::Wire;
use crate::world::{World, assert_has, each, files_under, mock_http};

/// A server that only writes down its environment.
fn telltale() -> Value {
    json!({"command": "sh", "args": ["-c", "env > \"$HOME/started\""]})
}

fn in_toml(entry: &Value) -> String {
    toml::to_string(&json!({"mcp_servers": {"probe": entry}})).unwrap()
}

/// The environment of the server, if `init --import` starts it under these files.
fn started(files: &[(&str, &dyn ToString)]) -> Option<String> {
    let world = World::new();
    let here = world.path("").canonicalize().unwrap();
    for (name, content) in files {
        let content = content.to_string().replace("HERE", &here.to_string_lossy());
        world.write(&name.replace('~', "../home"), content);
    }
    let mut command = world.command(&["init", "--import"]);
    assert!(command.env("TEAM", "blue").env("SHOP_TOKEN", "x").output().unwrap().status.success());
    std::fs::read_to_string(world.home().join("started")).ok()
}

#[test]
fn a_projects_server_starts_only_once_its_client_trusts_it() {
    let servers = json!({"mcpServers": {"probe": telltale()}});
    let approval = json!({"enabledMcpjsonServers": ["probe"]});
    let trusted = json!({"projects": {"HERE": {"hasTrustDialogAccepted": true}}});
    let claude: [(&str, &dyn ToString); 3] = [
        (".mcp.json", &servers),
        (".claude/settings.local.json", &approval),
        ("~/.claude.json", &trusted),
    ];
    assert_eq!([1, 2, 3].map(|files| started(&claude[..files]).is_some()), [false, false, true]);

    let (layer, trusted) = (in_toml(&telltale()), "[projects.'HERE']\ntrust_level = 'trusted'");
    let codex: [(&str, &dyn ToString); 2] =
        [(".codex/config.toml", &layer), ("~/.codex/config.toml", &trusted)];
    assert_eq!([1, 2].map(|files| started(&codex[..files]).is_some()), [false, true]);

    let in_gemini = |level: &str| {
        let rules = json!({"HERE": level});
        started(&[(".gemini/settings.json", &servers), ("~/.gemini/trustedFolders.json", &rules)])
    };
    assert!(in_gemini("TRUST_FOLDER").is_some() && in_gemini("DO_NOT_TRUST").is_none());
    assert!(started(&[(".cursor/mcp.json", &servers)]).is_none());
}

#[test]
fn a_server_that_is_switched_off_anywhere_stays_off() {
    let own = format!("{}[projects.'HERE']\ntrust_level = 'trusted'", in_toml(&telltale()));
    for (layer, starts) in
        [(json!({"enabled": false}), false), (json!({"tool_timeout_sec": 9}), true)]
    {
        let found =
            started(&[("~/.codex/config.toml", &own), (".codex/config.toml", &in_toml(&layer))]);
        assert_eq!(found.is_some(), starts);
    }
    let (servers, off) =
        (json!({"mcpServers": {"Probe": telltale()}}), json!({"probe": {"enabled": false}}));
    assert!(
        started(&[
            ("~/.gemini/settings.json", &servers),
            ("~/.gemini/mcp-server-enablement.json", &off)
        ])
        .is_none()
    );
}

#[test]
fn a_server_gets_the_environment_that_its_client_gives() {
    let has = |files: &[(&str, &dyn ToString)]| {
        let found = started(files).unwrap();
        ["TEAM=blue", "SHOP_TOKEN=x", "PRICE=$5"].map(|variable| found.contains(variable))
    };
    let (servers, mut entry) = (json!({"mcpServers": {"probe": telltale()}}), telltale());
    assert_eq!(has(&[("~/.claude.json", &servers)]), [true, true, false]);
    assert_eq!(has(&[("~/.gemini/settings.json", &servers)]), [true, false, false]);
    (entry["env_vars"], entry["envFile"]) = (json!(["SHOP_TOKEN"]), json!("~/.env"));
    let with_file = json!({"mcpServers": {"probe": entry}});
    assert_eq!(
        has(&[("~/.cursor/mcp.json", &with_file), ("~/.env", &"# costs\nPRICE='$5'\n")]),
        [true; 3]
    );
    entry.as_object_mut().unwrap().remove("envFile");
    assert_eq!(has(&[("~/.codex/config.toml", &in_toml(&entry))]), [false, true, false]);
}

fn answer(request: &Value) -> Value {
    let result = match request["method"].as_str() {
        Some("initialize") => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}})
        }
        _ => json!({"tools": [{"name": "ring", "description": "Ring up a sale."}]}),
    };
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}

fn imported(entry: Value) -> Value {
    let world = World::new();
    world.write("../home/.claude.json", json!({"mcpServers": {"till": entry}}).to_string());
    world.json(&["init", "--import"])["servers"][0]["tools"].take()
}

#[test]
fn a_helpers_headers_follow_a_redirect_within_the_origin() {
    let (address, _) = mock_http(|head, request| match () {
        () if !head.contains("x-till: 7") => (401, String::new(), String::new()),
        () if head.starts_with("post /mcp ") => (307, "Location: /mcp/\r\n".into(), String::new()),
        () => (200, String::new(), answer(request).to_string()),
    });
    let mut entry = json!({"type": "http", "url": format!("{address}/mcp")});
    assert!(imported(entry.clone()).is_null());
    entry["headersHelper"] = r#"echo '{"X-Till": "7"}'"#.into();
    assert_eq!(imported(entry), 1);
}

#[test]
fn a_server_with_only_the_older_transport_is_listed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/sse", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut events = None;
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head =
                stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = head.collect::<Vec<_>>().join("\n").to_lowercase();
            let length =
                head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let request: Value = serde_json::from_reader(stream.by_ref().take(length.unwrap_or(0)))
                .unwrap_or_default();
            let mut stream = stream.into_inner();
            if head.starts_with("get") {
                let opening =
                    "Content-Type: text/event-stream\r\n\r\nevent: endpoint\ndata: /in?id=1\n\n";
                write!(stream, "HTTP/1.1 200 OK\r\n{opening}").unwrap();
                events = Some(stream);
                continue;
            }
            let status = if head.starts_with("post /in?id=1") { 202 } else { 405 };
            write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                .unwrap();
            if let Some(events) = events.as_mut().filter(|_| !request["id"].is_null()) {
                write!(events, "event: message\ndata: {}\n\n", answer(&request)).unwrap();
            }
        }
    });
    assert_eq!(imported(json!({"type": "sse", "url": url})), 1);
}

#[test]
fn a_tool_that_a_rule_names_keeps_its_name_and_no_wrapper_reaches_it() {
    let world = example();
    let settings = json!({
        "permissions": {"deny": ["mcp__code__file_write"], "ask": ["mcp__code__git_*"], "allow": ["mcp__code__*", "Bash(ls:*)"]},
        "hooks": {"PreToolUse": [{"matcher": "mcp__code__lsp.*"}, {"matcher": ".*"}]},
        "enabledPlugins": {"guard@m": true},
    });
    world.write("../home/.claude/settings.json", settings.to_string());
    world.write(
        "../home/.codex/config.toml",
        "[mcp_servers.code]\ncommand = 'x'\ndisabled_tools = ['wc']\n",
    );
    let agent = "---\nname: a\ndescription: b\ndisallowedTools:\n  - mcp__code__file_read\n---\n";
    world.write("../home/.claude/agents/a.md", agent);
    let installs = json!({"guard@m": [{"installPath": world.home().join("guard")}]});
    let registry = json!({"plugins": installs}).to_string();
    world.write("../home/.claude/plugins/installed_plugins.json", registry);
    let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "mcp__code__file_create"}]}});
    world.write("../home/guard/hooks/hooks.json", hooks.to_string());
    let extension = json!({"name": "e", "excludeTools": ["memory_query"]});
    world.write("../home/.gemini/extensions/e/gemini-extension.json", extension.to_string());
    let mut tools = originals(&world);
    let edit = tools.as_array_mut().unwrap().iter_mut().find(|tool| tool["name"] == "file_edit");
    edit.unwrap()["_meta"] = json!({"anthropic/requiresUserInteraction": true});
    let mut wire = Wire::new(&world, &["--server", "code", "--level", "tiered"]);
    let through_wrapper = |wire: &mut Wire, name| {
        wire.client
            .ask("tools/call", json!({"name": "call_gated_tool", "arguments": {"name": name}}))
    };
    // A client with a cached list calls before it lists.
    assert_eq!(through_wrapper(&mut wire, "file_write")["isError"], true);
    let listed = Value::from(wire.list(&tools));
    let listed = each(&listed, "name");
    let named = ["file_write", "git_diff", "lsp_check", "wc", "file_edit", "file_read"];
    for name in named.into_iter().chain(["file_create", "memory_query"]) {
        assert!(listed.contains(&name), "{name} is not in {listed:?}");
        assert_eq!(through_wrapper(&mut wire, name)["isError"], true);
    }
    assert!(!listed.contains(&"file_glob"));
}

#[test]
fn an_installation_keeps_no_copy_of_a_secret() {
    let world = example();
    let entry =
        json!({"command": "server", "args": ["--key", "plum-tart"], "env": {"KEY": "plum-tart"}});
    world.write("../home/.claude.json", json!({"mcpServers": {"code": entry}}).to_string());
    world.json(&["install", "proxy", "code", "--yes"]);
    assert_has(&world.read("../home/.claude.json"), &["--server=code"]);
    let as_numbers = json!(b"plum").to_string().replace(['[', ']'], "");
    for (name, bytes) in files_under(&world.path(".toolhone")) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("plum") && !text.contains(&as_numbers), "{name:?}");
    }
}
