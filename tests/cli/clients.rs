//! The clients beyond the first three: their databases, their settings, and their real logs.

use std::fs;
use std::path::Path;

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::real_data::data;
use crate::world::{World, assert_has, each, files_under, list, night};

pub fn at_home(world: &World, name: &str, content: impl AsRef<[u8]>) {
    let path = world.home().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    // A session had on offer only what was there before it.
    fs::File::open(path).unwrap().set_modified(night(-30).into()).unwrap();
}

fn database(world: &World, name: &str, tables: &str) -> Connection {
    at_home(world, name, "");
    let database = Connection::open(world.home().join(name)).unwrap();
    database.execute_batch(&format!("PRAGMA journal_mode = WAL; {tables}")).unwrap();
    database
}

fn counts(scavenged: &Value) -> [u64; 4] {
    ["sessions", "requests", "calls", "failed"].map(|name| scavenged[name].as_u64().unwrap())
}

pub struct OpenCode(pub Connection);

impl OpenCode {
    const FOLDER: &str = ".local/share/opencode";

    pub fn new(world: &World) -> OpenCode {
        let tables = "CREATE TABLE session (id, parent_id, directory, version, time_created);
            CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data)";
        OpenCode(database(world, &format!("{}/opencode.db", Self::FOLDER), tables))
    }

    pub fn session(&self, id: &str, parent: Option<&str>, minute: i64) {
        let time = night(-1).timestamp_millis() + minute * 60_000;
        self.0
            .execute(
                "INSERT INTO session VALUES (?, ?, '/harbour', '1.0', ?)",
                params![id, parent, time],
            )
            .unwrap();
    }

    /// A request and a reply with one call.
    pub fn turn(&self, session: &str, minute: i64, tool: &str, state: Value) {
        self.turn_with(session, minute, "\"Check the tides\"", tool, state)
    }

    pub fn turn_with(&self, session: &str, minute: i64, said: &str, tool: &str, state: Value) {
        let call = json!({"type": "tool", "tool": tool, "callID": "call_0", "state": state});
        for (late, role, part) in
            [(0, "user", json!({"type": "text", "text": said})), (1, "assistant", call)]
        {
            let time = night(-1).timestamp_millis() + minute * 60_000 + late;
            let (id, message) = (
                format!("{session} {time}"),
                json!({"role": role, "agent": "pilot", "time": {"created": time}}),
            );
            self.0
                .execute(
                    "INSERT INTO message VALUES (?, ?, ?, ?)",
                    params![id, session, time, message.to_string()],
                )
                .unwrap();
            self.0
                .execute("INSERT INTO part VALUES (?1, ?1, ?2)", params![id, part.to_string()])
                .unwrap();
        }
    }
}

#[test]
fn opencodes_database_is_read_while_it_is_open_and_is_left_as_it_is() {
    let world = World::new();
    at_home(
        &world,
        ".config/opencode/opencode.jsonc",
        r#"{"mcp": {"deep": {}, "deep_sea": {"command": ["sea"]}}} // mine"#,
    );
    let (client, done) = (OpenCode::new(&world), json!({"status": "completed"}));
    client.session("first", None, 0);
    client.turn("first", 1, "deep_sea_tides", done.clone());
    assert_eq!(world.json(&["-g", "scavenge"])["tools"], json!({"deep_sea/tides": 1}));

    client.session("fork", None, 2);
    client.turn("fork", 1, "deep_sea_tides", done);
    client.turn(
        "fork",
        3,
        "bash",
        json!({"status": "completed", "metadata": {"exit": 2}, "output": "no rule"}),
    );
    client.session("helper", Some("first"), 4);
    client.turn(
        "helper",
        5,
        "invalid",
        json!({"status": "completed", "input": {"tool": "moor", "error": "unavailable tool"}}),
    );
    let scavenged = world.json(&["-g", "scavenge"]);
    assert_eq!(counts(&scavenged), [2, 2, 3, 2]);
    assert_eq!(scavenged["tools"], json!({"bash": 1, "deep_sea/tides": 1, "moor": 1}));

    drop(client);
    let before = files_under(&world.home().join(OpenCode::FOLDER));
    assert_eq!(counts(&world.json(&["-g", "scavenge"])), [2, 2, 3, 2]);
    assert!(before.len() == 1 && files_under(&world.home().join(OpenCode::FOLDER)) == before);
}

#[test]
fn what_opencode_never_used_is_switched_off_in_its_own_settings_and_back_on() {
    let (world, file) = (World::new(), ".config/opencode/opencode.json");
    let settings = r#"{"mcp": {"sea": {"type": "local", "command": ["sea"]}}}"#;
    at_home(&world, file, settings);
    for name in ["tidy", "row"] {
        at_home(
            &world,
            &format!(".agents/skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: Does it.\n---\n"),
        );
    }
    let client = OpenCode::new(&world);
    for minute in 0..10 {
        client.session(&format!("s{minute}"), None, minute);
        client.turn(
            &format!("s{minute}"),
            minute,
            "skill",
            json!({"status": "completed", "input": {"name": "tidy"}}),
        );
    }
    assert_eq!(each(&world.json(&["-g", "run"])["unused"], "id"), ["skill/row", "server/sea"]);
    let keys = ["unused-skills-opencode", "unused-servers-opencode-1"];
    world.json(&["-g", "--yes", "apply", keys[0], keys[1]]);
    let changed: Value =
        serde_json::from_slice(&fs::read(world.home().join(file)).unwrap()).unwrap();
    assert_eq!(
        [&changed["permission"], &changed["mcp"]["sea"]["enabled"]],
        [&json!({"skill": {"row": "deny"}}), &json!(false)]
    );
    assert!(list(&world.json(&["-g", "run"])["unused"]).iter().all(|it| it["prospect"] == "gone"));
    world.json(&["-g", "--yes", "apply", "--undo", keys[0], keys[1]]);
    assert_eq!(fs::read_to_string(world.home().join(file)).unwrap(), settings);
    assert_has(
        &world.failure(&["-g", "--yes", "install", "proxy", "sea"], 2),
        &["that toolhone can wrap"],
    );
}

#[test]
fn gooses_database_counts_a_fork_once_and_names_an_invented_tool() {
    let world = World::new();
    at_home(
        &world,
        ".config/goose/config.yaml",
        "extensions:\n  todo: {type: platform}\n  idle: {type: stdio, cmd: idle}\n",
    );
    let tables = "CREATE TABLE sessions (id, session_type, working_dir, created_at);
        CREATE TABLE messages (id INTEGER PRIMARY KEY, message_id, session_id, role, content_json, created_timestamp, metadata_json)";
    let goose = database(&world, ".local/share/goose/sessions/sessions.db", tables);
    let call =
        |id, name| json!({"type": "toolRequest", "id": id, "toolCall": {"value": {"name": name}}});
    let result = |id, result| json!({"type": "toolResponse", "id": id, "toolResult": result});
    let messages = [
        ("user", json!([{"type": "text", "text": "Tides?"}])),
        ("assistant", json!([call("a", "sea__tides"), call("b", "unparseable_tool_call")])),
        (
            "user",
            json!([
                result("a", json!({"value": {}})),
                result("b", json!({"status": "error", "error": "Tool 'moor' was not advertised"}))
            ]),
        ),
        ("user", json!([{"type": "text", "text": "And tomorrow?"}])),
    ];
    for (session, length) in [("first", 3), ("fork", 4)] {
        goose
            .execute("INSERT INTO sessions VALUES (?1, 'user', '/harbour', ?1)", [session])
            .unwrap();
        for ((role, content), id) in messages[..length].iter().zip('a'..) {
            let values =
                params![id.to_string(), session, role, content.to_string(), night(-1).timestamp()];
            goose
                .execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, NULL)", values)
                .unwrap();
        }
    }
    let report = world.json(&["-g", "run"]);
    assert_eq!(counts(&report["scavenge"]), [2, 2, 2, 1]);
    assert_eq!(report["scavenge"]["tools"], json!({"moor": 1, "sea/tides": 1}));
    assert_eq!(each(&report["unused"], "id"), ["server/idle"]);
}

#[test]
fn a_hook_that_is_installed_from_a_runners_cache_outlives_the_cache() {
    let world = World::new();
    at_home(&world, ".claude/settings.json", "{}");
    at_home(&world, "runner/CACHEDIR.TAG", "");
    let cached = world.home().join("runner/toolhone");
    // A link has no handle open for writing, which another test's child could inherit.
    let ours = env!("CARGO_BIN_EXE_toolhone");
    fs::hard_link(ours, &cached).or_else(|_| fs::copy(ours, &cached).map(drop)).unwrap();
    assert!(
        world
            .sealed(&cached)
            .args(["-g", "--yes", "install", "hook"])
            .output()
            .unwrap()
            .status
            .success()
    );
    fs::remove_dir_all(world.home().join("runner")).unwrap();
    let settings: Value =
        serde_json::from_slice(&fs::read(world.home().join(".claude/settings.json")).unwrap())
            .unwrap();
    let line = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    assert!(world.sealed("sh").args(["-c", line]).output().unwrap().status.success(), "{line}");
}

#[test]
#[ignore = "needs the real data"]
fn real_data_of_four_clients_gives_its_counts_with_no_set_up() {
    let expected: Value =
        serde_json::from_slice(&fs::read(data("data/more-clients/expected.json")).unwrap())
            .unwrap();
    for (client, expected) in expected.as_object().unwrap() {
        let world = World::new();
        for (name, content) in files_under(Path::new(&data(&format!("data/more-clients/{client}"))))
        {
            at_home(&world, name.to_str().unwrap(), content);
        }
        let scavenged = &world.json(&["-g"])["scavenge"];
        assert_eq!(counts(scavenged), counts(expected), "{client}");
        let spelt = |id: &str| match id.split_once('/') {
            Some((server, tool)) if client == "qwen" => format!("mcp__{server}__{tool}"),
            _ => id.replace('/', "_"),
        };
        let tools = scavenged["tools"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(id, calls)| (spelt(id), calls.clone()));
        assert_eq!(Value::from_iter(tools), expected["by_tool"], "{client}");
    }
}
