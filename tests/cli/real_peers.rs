//! The proxy between real peers: the official SDK's client, the reference servers, and real catalogs.

use serde_json::{Value, json};

use crate::real_data::data;
use crate::wire::End;
use crate::world::{PROJECT, TOOLHONE, World, each, files_under, list, tokens};

#[test]
#[ignore = "needs Node and `npm install`"]
fn the_official_client_sees_the_reference_servers_as_it_does_directly() {
    for kind in ["everything", "filesystem"] {
        let world = World::new();
        world.write("files/a.txt", "a");
        let (program, folder) = (
            format!("{PROJECT}/node_modules/.bin/mcp-server-{kind}"),
            world.path("files").canonicalize().unwrap(),
        );
        let server =
            [&*program, if kind == "everything" { "stdio" } else { folder.to_str().unwrap() }];
        world.json(&[&["import", "--server", kind, "--"], &server[..]].concat());
        world.json(&["run"]);
        let session = |front: &[&str]| -> Value {
            let mut client = world.sealed("node");
            let output = client
                .arg(format!("{PROJECT}/tests/node/sdk.mjs"))
                .arg(kind)
                .arg(&folder)
                .args(front)
                .args(server)
                .output()
                .unwrap();
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
        };
        let mut direct = session(&[]);
        let failed = direct["results"]
            .as_object()
            .unwrap()
            .iter()
            .filter(|(_, result)| result["isError"] == true || result["thrown"].is_string());
        let third =
            if kind == "everything" { ["invalid", "cancelled"] } else { ["missing", "invalid"] };
        assert_eq!(
            failed.map(|(name, _)| name).collect::<Vec<_>>(),
            ["no_such_tool", third[0], third[1]]
        );
        assert!(
            kind != "everything"
                || (list(&direct["asked"]).len(), list(&direct["progress"]).len()) == (2, 2)
        );
        let through =
            |level| session(&[TOOLHONE, "proxy", "--server", kind, "--level", level, "--"]);
        assert!(through("original") == direct);
        let originals = direct["tools"].take();
        for level in ["cards", "lean", "index"] {
            let mut seen = through(level);
            let tools = seen["tools"].take();
            assert!(tools.to_string().len() < originals.to_string().len());
            assert_eq!(each(&tools, "name")[..list(&originals).len()], each(&originals, "name"));
            if level != "cards" {
                let help =
                    seen["results"]["invalid"]["content"].as_array_mut().unwrap().pop().unwrap();
                assert!(help["text"].as_str().unwrap().contains("inputSchema"));
            }
            assert!(seen == direct, "{kind} at {level}");
        }
    }
}

#[test]
#[ignore = "needs the real data and Python"]
fn tiered_starts_436_tools_in_under_three_percent_and_each_is_found_and_called() {
    let world = World::new();
    let catalogs = files_under(data("data/catalogs").as_ref())
        .into_keys()
        .filter(|name| name.extension().is_some_and(|extension| extension == "json"));
    let catalogs: Vec<String> =
        catalogs.map(|name| data(&format!("data/catalogs/{}", name.display()))).collect();
    let script = data("tools/catalog_server.py");
    let server: Vec<&str> =
        ["--", "python3", &script].into_iter().chain(catalogs.iter().map(String::as_str)).collect();
    assert_eq!(world.json(&[&["import", "--server", "all"], &server[..]].concat())["tools"], 436);
    let all = world.read_json("catalog/all.json")["tools"].take();
    // Five tools of the median size as the core.
    let mut by_size: Vec<&Value> = list(&all).iter().collect();
    by_size.sort_by_key(|tool| tool.to_string().len());
    let core: Vec<&Value> = by_size[216..221].iter().map(|tool| &tool["name"]).collect();
    world.log("usage.jsonl", core.iter().map(|name| json!({"session_id": "s", "tool_name": name})));
    let counted = world.json(&["run"])["compress"]["tokens"].take();

    let (mut proxy, mut client) = End::of(
        &mut world
            .command(&[&["proxy", "--server", "all", "--level", "tiered"], &server[..]].concat()),
    );
    let listed = client.ask("tools/list", json!({}))["tools"].take();
    let cost = |tool: &Value| {
        tokens(&json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]}).to_string())
    };
    let spent: usize = list(&listed).iter().map(cost).sum();
    assert!(
        list(&listed).len() == 9
            && spent * 100 < 3 * counted["original"].as_u64().unwrap() as usize,
        "{spent}"
    );
    assert!(
        spent.abs_diff(counted["tiered"].as_u64().unwrap() as usize) < 30,
        "{spent} against {counted}"
    );
    let mut call = |name: &Value, arguments: Value| -> Value {
        serde_json::from_str(client.ask("tools/call", json!({"name": name, "arguments": arguments}))["content"][0]["text"].as_str().unwrap()).unwrap()
    };
    let mut found_by_purpose = 0;
    for tool in list(&all).iter().filter(|tool| !core.contains(&&tool["name"])) {
        let found = call(&json!("find_tools"), json!({"query": tool["name"]}))["tools"][0].take();
        let sent = json!({"name": tool["name"], "arguments": {"n": 1}});
        assert_eq!(
            call(&found["call_with"], json!({"name": found["name"], "arguments": {"n": 1}})),
            sent
        );
        assert!(
            found["call_with"] == "call_gated_tool" || tool["annotations"]["readOnlyHint"] == true
        );
        let by_purpose = call(&json!("find_tools"), json!({"query": found["description"]}));
        found_by_purpose += usize::from(
            list(&by_purpose["tools"]).iter().any(|other| other["name"] == tool["name"]),
        );
    }
    assert!(found_by_purpose >= 420, "{found_by_purpose}");
    client.hang_up();
    assert!(proxy.wait().unwrap().success());
}
