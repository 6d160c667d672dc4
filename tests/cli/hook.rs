//! The hook, on the input that each client was recorded to send; and the block for clients without one.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::agent::Transcript;
use crate::example::example;
use crate::world::{World, about, assert_has, night, tokens};

const CLAUDE: &str = "/home/dev/.claude/projects/-app/s.jsonl";
const CODEX: &str = "/home/dev/.codex/sessions/2026/11/01/rollout-s.jsonl";
const GEMINI: &str = "/home/dev/.gemini/tmp/app/chats/session-s.jsonl";

/// The example, in a project in which all three clients have its server.
fn with_project() -> World {
    let world = example();
    let servers = json!({"mcpServers": {"code": {"command": "server"}}}).to_string();
    world.write("../app/.mcp.json", &servers);
    world.write("../app/.gemini/settings.json", &servers);
    world.write("../home/.codex/config.toml", "[mcp_servers.code]\ncommand = 'server'\n");
    world
}

fn input(world: &World, transcript: &str, session: &str) -> Value {
    let project = world.path("../app").canonicalize().unwrap();
    json!({"session_id": session, "transcript_path": transcript, "cwd": project, "hook_event_name": "SessionStart", "source": "startup"})
}

fn with(mut input: Value, field: &str, value: &str) -> Value {
    input[field] = value.into();
    input
}

/// What the hook adds to the model's context.
fn context(world: &World, flags: &[&str], input: &Value) -> String {
    let output = world.piped(&[&["hook"], flags].concat(), input.to_string().as_bytes());
    assert!(output.status.success(), "{output:?}");
    if output.stdout.is_empty() {
        return String::new();
    }
    let said =
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["hookSpecificOutput"].take();
    assert_eq!(said["hookEventName"], input["hook_event_name"]);
    said["additionalContext"].as_str().unwrap().into()
}

#[test]
fn each_client_gets_its_arms_text_under_its_own_name_and_the_night_joins_them() {
    let world = with_project();
    let [treated, control] = world.sessions_by_arm("code/git_log");
    let text = world.read("augmented/code/git_log-persuasive.md");
    for (transcript, parts) in [
        (CLAUDE, ["mcp__code__git_log: ", "select:mcp__code__git_log"]),
        (CODEX, ["mcp__code__git_log: ", "ALL_TOOLS"]),
        (GEMINI, ["mcp_code_git_log: ", "Params:"]),
    ] {
        assert_has(
            &context(&world, &[], &input(&world, transcript, &treated)),
            &[text.trim(), parts[0], parts[1]],
        );
        assert!(!context(&world, &[], &input(&world, transcript, &control)).contains("git_log"));
    }
    assert_has(
        &context(
            &world,
            &[],
            &with(input(&world, CLAUDE, &treated), "hook_event_name", "SubagentStart"),
        ),
        &[text.trim()],
    );
    for session in [treated, control] {
        let mut transcript = Transcript::new(&session, night(0) + chrono::TimeDelta::hours(1));
        transcript
            .ask("show the commit history of src/a.rs")
            .call("mcp__code__git_log", json!({}), None)
            .say("Done.");
        world.log(&format!("{session}.jsonl"), transcript.lines);
    }
    world.now.set(night(2));
    let test = about(&world.json(&["run"])["experiments"], "code/git_log")["test"].clone();
    assert_eq!(
        (&test["control"]["sessions"], &test["treatment"]["sessions"]),
        (&json!(1), &json!(1))
    );
}

#[test]
fn a_session_that_cannot_get_the_text_is_in_neither_arm() {
    let world = with_project();
    let [treated, _] = world.sessions_by_arm("code/git_log");
    let start = |transcript| input(&world, transcript, &treated);
    let elsewhere = with(start(CLAUDE), "cwd", world.home().to_str().unwrap());
    world.write("../app/.claude/settings.local.json", r#"{"disabledMcpjsonServers": ["code"]}"#);
    for input in [
        elsewhere,
        start(CLAUDE),
        with(start(GEMINI), "source", "clear"),
        with(start(CODEX), "source", "fork"),
        with(start(CODEX), "hook_event_name", "UserPromptSubmit"),
    ] {
        assert_eq!(context(&world, &[], &input), "", "{input}");
    }
    assert_eq!(context(&world, &["--set", "hook.max_tokens=100"], &start(CODEX)), "");
    assert!(world.journal("exposure").is_empty());
    world.write("toolhone.toml", "[aliases]\nplugin_dev-kit_code = 'code'");
    world.write("../home/.claude/settings.json", r#"{"enabledPlugins": {"dev-kit@market": true}}"#);
    assert_has(&context(&world, &[], &start(CLAUDE)), &["mcp__plugin_dev-kit_code__git_log"]);
}

#[test]
fn it_stays_within_the_clients_limit_and_the_token_cap() {
    let world = with_project();
    for tool in ["wc", "git_diff", "git_status", "file_glob"] {
        world.write(
            &format!("augmented/code/{tool}-persuasive.md"),
            "Reach for this one when it fits. ".repeat(100),
        );
        world.json(&["experiment", "pin", tool]);
    }
    let said = |cap: usize| {
        context(&world, &["--set", &format!("hook.max_tokens={cap}")], &input(&world, CLAUDE, "s"))
    };
    assert!((6000..=10_000).contains(&said(9000).len()));
    assert!((700..=1500).contains(&tokens(&said(1500))));
}

#[test]
fn it_exits_0_and_says_nothing_whatever_is_wrong() {
    let world = with_project();
    let start = input(&world, CLAUDE, "s");
    assert_eq!(context(&world, &["-C", "nowhere"], &start), "");
    for (flags, bytes) in
        [(&["hook", "--no-such-flag"][..], &b""[..]), (&["hook"], b""), (&["hook"], b"\xff[")]
    {
        let output = world.piped(flags, bytes);
        assert!(output.status.success() && output.stdout.is_empty() && !output.stderr.is_empty());
    }
    world.write(".toolhone/snapshot.json", "junk");
    assert_eq!(context(&world, &[], &start), "");
}

#[test]
fn a_prompt_gets_fitting_cards_only_when_that_is_asked_for() {
    let world = with_project();
    let asking = |prompt| {
        with(with(input(&world, GEMINI, "s"), "hook_event_name", "BeforeAgent"), "prompt", prompt)
    };
    assert_eq!(context(&world, &[], &asking("count the lines of a.rs")), "");
    assert_has(
        &context(&world, &["--prompt-cards", "2"], &asking("count the lines of a.rs")),
        &["mcp_code_wc: Count", "Params: paths"],
    );
    for prompt in ["thanks", "write and save this file"] {
        assert_eq!(context(&world, &["--prompt-cards", "2"], &asking(prompt)), "");
    }
}

#[test]
fn two_hundred_sessions_during_nights_each_get_one_whole_snapshot_and_are_recorded() {
    let world = with_project();
    // Each night changes both texts, so a session that saw two snapshots would show it.
    let publish = |edition: usize| {
        for tool in ["wc", "git_status"] {
            let mut card = world.read_json(&format!("compressed/code/{tool}.json"));
            card["tldr"] = format!("edition {edition}").into();
            world.write(&format!("compressed/code/{tool}.json"), card.to_string());
        }
        world.command(&["run"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    assert!(publish(0).wait().unwrap().success());
    let (mut night, mut editions) = (publish(1), 1);
    let mut sessions = Vec::new();
    for number in 0..200 {
        let session = format!("crowd-{number}");
        let words = if number % 2 == 0 {
            vec!["hook"]
        } else {
            vec!["load", "--json", "--session", &session]
        };
        let mut child =
            world.command(&words).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        // `load` may have ended already.
        let _ = child
            .stdin
            .take()
            .unwrap()
            .write_all(input(&world, CLAUDE, &session).to_string().as_bytes());
        sessions.push((session, child));
        if night.try_wait().unwrap().is_some() {
            editions += 1;
            night = publish(editions);
        }
    }
    let outputs: Vec<_> = sessions
        .into_iter()
        .map(|(session, child)| (session, child.wait_with_output().unwrap()))
        .collect();
    assert!(night.wait().unwrap().success());
    let exposures = world.journal("exposure");
    for (session, output) in outputs {
        let said: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let exposure = exposures
            .iter()
            .find(|line| line["session"] == session && line["tool"] == "code/git_log")
            .expect("an exposure");
        let is_treated = match said["result"].get("tools") {
            Some(tools) => {
                let edition = |tool| {
                    about(tools, tool)["text"].as_str().unwrap().split([':', '\n']).nth(1).unwrap()
                };
                assert_eq!(edition("code/wc"), edition("code/git_status"));
                about(tools, "code/git_log")["variant"] == "augmented"
            }
            None => said.to_string().contains("mcp__code__git_log"),
        };
        assert_eq!(is_treated, exposure["arm"] == "treatment");
    }
}

#[test]
fn a_shared_file_gets_one_block_that_carries_no_trial() {
    let world = example();
    let theirs = "\u{FEFF}# Rules\r\n\r\nBe brief.";
    world.write("AGENTS.md", theirs);
    world.json(&["load", "--into", "AGENTS.md"]);
    assert_eq!(
        world.read("AGENTS.md"),
        format!("{theirs}\r\n\r\n<!-- toolhone:begin -->\r\n<!-- toolhone:end -->\r\n")
    );
    fs::File::options()
        .append(true)
        .open(world.path("AGENTS.md"))
        .unwrap()
        .write_all(b"After.")
        .unwrap();
    world.write(
        "augmented/code/wc-persuasive.md",
        "See @~/notes.\n```\n<!-- toolhone:end -->\nCount with it.",
    );
    world.json(&["experiment", "pin", "wc"]);
    world.json(&["load", "--into", "AGENTS.md"]);
    let once = world.read("AGENTS.md");
    assert!(
        once.starts_with(theirs)
            && once.ends_with("````\r\n<!-- toolhone:end -->\r\nAfter.")
            && !once.contains("git_log")
    );
    assert_has(&world.text(&["load", "--into", "AGENTS.md"]), &["already has 1 text"]);
    assert_has(
        &world.failure(&["load", "--into", "AGENTS.md", "--session", "s"], 2),
        &["--session"],
    );
    world.write("AGENTS.md", "a\n<!-- toolhone:begin -->\nmine");
    assert_has(
        &world.failure(&["load", "--into", "AGENTS.md"], 2),
        &["AGENTS.md:2", "never closed"],
    );
}
