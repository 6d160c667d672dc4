//! Whatever is wrong with the workspace or the server, no client is stuck and no process is left.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::example::example;
use crate::proxy::originals;
use crate::wire::{End, PATIENCE, Wire, request};
use crate::world::{World, assert_has, each, files_under};

fn serving(world: &World, script: &str) -> (Child, End) {
    End::of(&mut world.command(&["proxy", "--server", "code", "--", "sh", "-c", script]))
}

fn signal(process: &Child, name: &str) {
    assert!(
        Command::new("kill")
            .args(["-s", name, &process.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
}

/// A process that has ended may wait long to be reaped, where nothing reaps orphans.
fn assert_ends(pid: &str) {
    let deadline = Instant::now() + PATIENCE;
    let state = || {
        String::from_utf8(
            Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout,
        )
        .unwrap()
    };
    while !matches!(state().trim().chars().next(), None | Some('Z')) {
        assert!(Instant::now() < deadline, "process {pid} was left behind");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn on_any_fault_of_ours_the_agent_gets_the_originals_and_calls_go_on() {
    let world = example();
    let tools = originals(&world);
    let works = |command: Command, complaint: &str| {
        let mut wire = Wire::around(command);
        assert_eq!(json!(wire.list(&tools)), tools);
        assert_eq!(
            wire.exchange("tools/call", json!({"name": "wc"}), json!({"content": []})),
            json!({"content": []})
        );
        assert_has(&wire.finish(), &[complaint]);
    };
    let proxy = |flags: &[&str]| {
        world.command(&[&["proxy", "--server", "code", "--level", "index"], flags].concat())
    };
    let mut disabled = proxy(&[]);
    disabled.env("TOOLHONE_DISABLE", "1");
    works(disabled, "");
    works(proxy(&["-C", "nowhere"]), "no such workspace");
    works(proxy(&["-C", "../home"]), "is no workspace");
    assert!(world.journal("call").is_empty() && files_under(&world.home()).len() == 1);
    world.write(".toolhone/snapshot.json", "{\"version\":1,");
    works(proxy(&[]), "damaged");
    world.write("toolhone.toml", "[broken");
    works(proxy(&[]), "toolhone.toml:1");
}

#[test]
fn a_journal_that_cannot_be_written_stops_no_call_and_starts_no_trial() {
    let world = example();
    let [treated, _] = world.sessions_by_arm("code/git_log");
    world.write(".toolhone/journal", "a file, where the folder should be");
    let mut wire = Wire::new(&world, &["--server", "code", "--session", &treated]);
    assert!(
        wire.list(&originals(&world))
            .iter()
            .all(|tool| !tool["description"].as_str().unwrap().contains("Prefer it to"))
    );
    for _ in 0..3 {
        assert_eq!(wire.exchange("tools/call", json!({"name": "wc"}), json!({})), json!({}));
    }
    assert_eq!(wire.finish().matches("are not journalled").count(), 1);
}

#[test]
fn stray_output_goes_to_standard_error_and_the_status_is_the_servers() {
    let script = r#"echo '[INFO] up'; echo own-words >&2; read l; printf 'Loading...'; echo '{"jsonrpc":"2.0","id":1,"result":{}}'; exit 3"#;
    let world = World::with_example_catalog();
    let (proxy, mut client) = serving(&world, script);
    client.send(request(1, "ping", json!({})));
    assert_eq!(client.json()["id"], 1);
    let output = proxy.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_has(
        &String::from_utf8(output.stderr).unwrap(),
        &["[INFO] up", "own-words", "Loading..."],
    );
}

#[test]
fn a_server_that_dies_in_mid_call_takes_its_children_and_frees_the_client() {
    let world = World::with_example_catalog();
    // The child keeps the server's output open.
    let (mut proxy, mut client) =
        serving(&world, r#"sleep 600 & echo "{\"child\":\"$!\"}"; read l; kill -KILL $$"#);
    let child = client.json()["child"].take();
    client.send(request(1, "tools/call", json!({"name": "wc"})));
    assert!(client.is_closed());
    assert_eq!(proxy.wait().unwrap().signal(), Some(9));
    assert_ends(child.as_str().unwrap());
    assert_eq!(each(&json!(world.journal("call")), "error_kind"), ["connection"]);
}

#[test]
fn a_server_that_hangs_or_floods_ends_however_the_client_leaves() {
    let hangs = r#"trap '' TERM; sleep 600 & echo "{\"pid\":\"$!\"}"; wait"#;
    let floods = r#"trap '' TERM PIPE; echo "{\"pid\":\"$$\"}"; while :; do echo '{"method":"noise"}'; sleep 0.01; done"#;
    let world = World::with_example_catalog();
    let cases = [hangs, floods]
        .into_iter()
        .flat_map(|script| ["EOF", "TERM", "KILL"].map(|leaving| (script, leaving)));
    let started: Vec<_> = cases
        .map(|(script, leaving)| {
            let (proxy, mut client) = serving(&world, script);
            let pid = client.json()["pid"].take();
            if leaving == "EOF" {
                client.hang_up()
            } else {
                signal(&proxy, leaving)
            }
            (proxy, client, pid)
        })
        .collect();
    for (mut proxy, _client, pid) in started {
        assert_ends(pid.as_str().unwrap());
        assert!(!proxy.wait().unwrap().success());
    }
}

#[test]
fn signals_reach_the_server() {
    let script = r#"trap 'echo "{\"got\":\"HUP\"}"' HUP; trap 'exit 7' INT; echo '{}'; while :; do sleep 0.05; done 2>/dev/null"#;
    let world = World::with_example_catalog();
    let (mut proxy, client) = serving(&world, script);
    client.line();
    signal(&proxy, "HUP");
    assert_eq!(client.json()["got"], "HUP");
    signal(&proxy, "INT");
    assert_eq!(proxy.wait().unwrap().code(), Some(7));
}

#[test]
fn a_line_beyond_the_limit_is_streamed_whole() {
    let world = World::with_example_catalog();
    let line = format!("{{\"method\":\"x\",\"params\":\"{}\"}}\n{{}}\n", "a".repeat(70 << 20));
    world.write("line", &line);
    let mut proxy = world.command(&["proxy", "--server", "code", "--", "cat"]);
    assert!(
        proxy.stdin(fs::File::open(world.path("line")).unwrap()).output().unwrap().stdout
            == line.as_bytes()
    );
}
