//! The examples, in their real frameworks. Their model is a script, which prefers the better text.

use std::io::Write;
use std::process::Stdio;

use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::service::Listener;
use crate::wire::End;
use crate::world::{PROJECT, World, about, assert_has};

const TOOL: &str = "shop/track_parcel";

/// A Python that has `examples/team/requirements.txt` and the loader.
pub fn agents_python() -> String {
    std::env::var("TOOLHONE_TEST_AGENTS").unwrap_or("python3".into())
}

fn example(name: &str) -> String {
    format!("{PROJECT}/examples/team/{name}")
}

/// A machine of its own, which knows only the addresses of the service and of the model.
fn agent(program: &str, file: &str, service: &str, machine: &World) -> std::process::Command {
    let mut command = machine.sealed(program);
    command.arg(example(file)).envs([
        ("TOOLHONE_SERVICE", format!("http://{service}")),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{service}")),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", if file.ends_with(".ts") { "5000" } else { "5" }.into()),
        ("OPENAI_API_KEY", "none".into()),
        ("PYTHONDONTWRITEBYTECODE", "1".into()),
    ]);
    command
}

fn goes_from_no_catalog_to_a_kept_text(program: &str, file: &str) {
    let source = std::fs::read_to_string(example(file)).unwrap();
    let added =
        source.lines().filter(|line| line.ends_with("# toolhone") || line.ends_with("// toolhone"));
    assert!((2..=5).contains(&added.count()));

    // The frameworks stamp their spans by the real clock, so the nights are set from that.
    let (world, machine) = (World::new(), World::new());
    world.now.set(Utc::now());
    let service = Listener::service(&world);
    let model =
        Listener::start(machine.sealed("python3").args([&example("scripted_model.py"), "0"]));
    let address = service.address.clone();
    let parcels_found = |sessions: std::ops::Range<usize>| {
        let mut command = agent(program, file, &address, &machine);
        command.env("OPENAI_BASE_URL", format!("http://{}/v1", model.address));
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let lines: String = sessions
            .clone()
            .map(|it| format!("s{it} Where is the parcel of order {it}?\n"))
            .collect();
        process.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
        let output = process.wait_with_output().unwrap();
        let answers = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(answers.lines().count(), sessions.len());
        answers.matches("at the depot").count()
    };
    let night = |days| {
        world.now.set(Utc::now() + TimeDelta::days(days));
        about(&world.json(&["run"])["experiments"], TOOL).clone()
    };
    let with_originals = parcels_found(0..30);
    assert_eq!(night(0)["state"], "running");
    parcels_found(100..340);
    let trial = night(2);
    assert_eq!(trial["state"], "kept", "{trial}");
    assert_has(trial["reason"].as_str().unwrap(), &["outcomes improved", "240 relevant sessions"]);
    drop(service);
    assert_eq!(parcels_found(0..30), with_originals, "the agent runs on");
}

#[test]
#[ignore = "needs the Python frameworks"]
fn pydantic_ai() {
    goes_from_no_catalog_to_a_kept_text(&agents_python(), "with_pydantic_ai.py");
}

#[test]
#[ignore = "needs the Python frameworks"]
fn openai_agents() {
    goes_from_no_catalog_to_a_kept_text(&agents_python(), "with_openai_agents.py");
}

#[test]
#[ignore = "needs the Python frameworks"]
fn langgraph() {
    goes_from_no_catalog_to_a_kept_text(&agents_python(), "with_langgraph.py");
}

#[test]
#[ignore = "needs Node and `npm install`"]
fn vercel_ai() {
    goes_from_no_catalog_to_a_kept_text("tsx", "with_vercel_ai.ts");
}

#[test]
#[ignore = "needs the Python frameworks"]
fn an_mcp_server_lists_a_text_once_it_is_everyones() {
    let (world, machine) = (World::new(), World::new());
    let service = Listener::service(&world);
    let listed = || {
        let (mut server, mut client) =
            End::of(&mut agent(&agents_python(), "with_mcp_server.py", &service.address, &machine));
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        client.ask("initialize", hello);
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        let description = client.ask("tools/list", json!({}))["tools"][1]["description"].take();
        client.hang_up();
        assert!(server.wait().unwrap().success());
        description
    };
    let original = listed();
    assert_eq!(about(&world.json(&["run"])["tools"], TOOL)["original"], original);
    world.json(&["experiment", "start", TOOL]);
    assert_eq!(
        listed(),
        about(&world.json(&["load", "--level", "cards"])["tools"], TOOL)["description"]
    );
    world.json(&["experiment", "pin", TOOL]);
    assert_eq!(listed(), world.json(&["experiment", "show", TOOL])["text"]);
}
