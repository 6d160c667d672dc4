//! What every command owes to agents and scripts.

use std::io::Read;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::example::example;
use crate::route::SERVER;
use crate::world::{World, assert_has, each, files_under, list};

/// These speak another protocol when they run, and have tests of their own.
const PROTOCOLS: [&str; 3] = ["hook", "proxy", "serve"];

fn schema(world: &World, words: &[&str]) -> Value {
    serde_json::from_str(&world.text(&[words, &["--schema"]].concat())).unwrap()
}

fn assert_meta(envelope: &Value, tool: &str, dry_run: bool) {
    let meta = &envelope["meta"];
    assert_eq!(
        (&meta["tool"], &meta["dry_run"]),
        (&json!(format!("toolhone.{}", tool.replace('_', "."))), &json!(dry_run)),
        "{envelope}"
    );
    assert!(
        meta["version"] == env!("CARGO_PKG_VERSION")
            && meta["duration_ms"].is_u64()
            && meta["warnings"].is_array()
    );
}

#[test]
fn every_command_keeps_the_envelope_its_schema_and_a_dry_run() {
    let world = example();
    world.script("uvx", SERVER);
    world.script("claude", "echo git_log");
    world.write("../home/tools.json", r#"{"tools": [{"name": "blame"}]}"#);
    world.write("../home/.claude.json", r#"{"mcpServers": {"code": {"command": "false"}}}"#);
    world.write("../home/.claude/projects/empty.txt", "");
    world.write("cases.jsonl", r#"{"request": "what changed?", "tools": ["git_diff"]}"#);
    let everything = || files_under(&world.path(".."));
    let commands = schema(&world, &[])["tools"].take();
    let listed = world.text(&["--help"]);
    let listed = listed
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    for name in listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
    {
        assert!(
            each(&commands, "name").iter().any(|known| known.split('_').next() == Some(name)),
            "{name} has no schema"
        );
    }
    for command in list(&commands) {
        let name = command["name"].as_str().unwrap();
        let words: Vec<&str> = name.split('_').collect();
        assert_eq!(&schema(&world, &words), command);
        assert_has(
            &world.text(&[&words[..], &["--help-agent"]].concat()),
            &[&format!("\n{}", words.join(" "))],
        );
        let inputs = command["inputSchema"]["properties"].as_object().unwrap();
        assert!(
            inputs.values().all(|input| input["description"] != ""),
            "{name} has an input with no help"
        );
        if PROTOCOLS.contains(&name) {
            continue;
        }
        for (mistake, code) in
            [(&["--no-such-flag"][..], "E1001"), (&["--set", "teach.treshold=1"], "E1003")]
        {
            let first = shlex::split(command["examples"][0].as_str().unwrap()).unwrap();
            let first: Vec<&str> = first[1..].iter().map(String::as_str).collect();
            let (status, envelope) = world.envelope(&[&first, mistake].concat());
            let error = &envelope["error"];
            assert_eq!(
                (
                    status,
                    &envelope["ok"],
                    &error["code"],
                    &error["category"],
                    &error["is_retryable"]
                ),
                (2, &json!(false), &json!(code), &json!("input"), &json!(false))
            );
            assert!(error["message"].is_string() && error["details"].is_object());
            assert!(
                ["action", "fix", "example"]
                    .iter()
                    .all(|field| error["suggestion"][field].is_string()),
                "{error}"
            );
            assert_meta(&envelope, name, false);
        }
        let validator = jsonschema::validator_for(&command["outputSchema"]).unwrap();
        for example in list(&command["examples"]) {
            let example = example.as_str().unwrap().replace('~', world.home().to_str().unwrap());
            let example = shlex::split(&example).unwrap();
            let words: Vec<&str> = example[1..].iter().map(String::as_str).collect();
            let before = everything();
            let (_, rehearsed) = world.envelope(&[&["--dry-run"], &words[..]].concat());
            assert!(everything() == before, "a dry run of {words:?} changed something");
            assert_meta(&rehearsed, name, true);
            let plan = list(&rehearsed["meta"]["plan"]);
            assert!(plan.iter().all(|step| {
                ["action", "target", "details"].iter().all(|field| step[field].is_string())
            }));
            // The one command that downloads is only rehearsed.
            let (status, envelope) =
                if name == "model_fetch" { (0, rehearsed.clone()) } else { world.envelope(&words) };
            assert!(status <= 1 && envelope["ok"] == true, "{words:?}: {envelope}");
            let is_changed = everything() != before;
            assert!(
                !is_changed
                    || (!plan.is_empty() && command["annotations"]["readOnlyHint"] == false),
                "{words:?} changed what it did not plan"
            );
            if !words.contains(&"--fields") {
                validator
                    .validate(&envelope["result"])
                    .unwrap_or_else(|cause| panic!("{words:?}: {cause}"));
                let declared = command["outputSchema"]["properties"].as_object().unwrap();
                assert!(
                    name == "describe"
                        || envelope["result"]
                            .as_object()
                            .unwrap()
                            .keys()
                            .all(|field| declared.contains_key(field))
                );
            }
        }
    }
    let imported = world.piped(
        &["import", "--server", "toolhone", "-"],
        json!({"tools": commands}).to_string().as_bytes(),
    );
    assert_has(
        &String::from_utf8(imported.stdout).unwrap(),
        &[&format!("{} tools", list(&commands).len())],
    );
    assert!(
        world
            .piped(&["import", "--server", "one", "-"], commands[0].to_string().as_bytes())
            .status
            .success()
    );
}

#[test]
fn a_dry_run_of_a_first_night_reports_what_the_real_one_does() {
    let world = crate::example::copy_of_example(&["catalog", "tool-usage-metrics"]);
    let (_, rehearsed) = world.envelope(&["run", "--dry-run"]);
    assert!(!world.path(".toolhone").exists() && !world.path("compressed").exists());
    let targets = each(&rehearsed["meta"]["plan"], "target");
    assert!(
        ["compressed/code/wc.json", ".toolhone/store", ".toolhone/snapshot.json"]
            .iter()
            .all(|target| targets.contains(target))
    );
    let mut real = world.json(&["run"]);
    // That is of the drafts' files too, which a dry run does not write.
    real["studied"]["digest"] = rehearsed["result"]["studied"]["digest"].clone();
    assert_eq!(rehearsed["result"], real);
}

#[test]
fn the_last_form_wins_and_then_the_environment() {
    let world = World::with_example_catalog();
    let first = |words: &[&str], variable: &str| {
        let output = world.command(words).env("TOOLHONE_OUTPUT", variable).output().unwrap();
        String::from_utf8(output.stdout).unwrap().chars().take(9).collect::<String>()
    };
    assert_eq!(first(&["--json", "describe", "wc", "--text"], "json"), "code/wc\n\n");
    assert_eq!(first(&["--plain", "describe", "wc", "-o", "json"], ""), "{\"ok\":tru");
    assert_eq!(first(&["-ojson", "describe", "--output=plain", "wc"], ""), "tool\tcode");
    assert_eq!(
        (first(&["describe", "wc"], "jsonl"), first(&["describe", "wc", "-o", "auto"], "json")),
        ("{\"ok\":tru".into(), "code/wc\n\n".into())
    );
    assert_eq!(first(&["record", "--session", "s", "--context", "--json"], ""), "");
    assert_eq!(
        world.command(&["config"]).env("TOOLHONE_OUTPUT", "xml").output().unwrap().status.code(),
        Some(2)
    );
    let is_coloured = |flags: &[&str], no_color| {
        let mut command = world.command(&[&["compress"], flags].concat());
        command
            .env("CLICOLOR_FORCE", "1")
            .env("NO_COLOR", no_color)
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    };
    assert_eq!(
        [is_coloured(&[], ""), is_coloured(&["--no-color"], ""), is_coloured(&[], "1")],
        [true, false, false]
    );
}

#[test]
fn lists_are_filtered_paged_and_trimmed() {
    let world = example();
    let (mut cursor, mut paged) = (json!("0"), Vec::new());
    while let Some(at) = cursor.as_str() {
        let (_, mut page) = world.envelope(&["load", "--limit", "10", "--cursor", at]);
        paged.extend(list(&page["result"]["tools"]).to_vec());
        assert_eq!(page["meta"]["truncated"], paged.len() < 22);
        cursor = page["meta"]["next_cursor"].take();
    }
    assert_eq!(json!(paged), world.json(&["load"])["tools"]);
    let chosen = [
        "teach",
        "--filter",
        "verdict=underused",
        "--filter",
        "missed>20",
        "--filter",
        "alternatives.tool~BASH",
        "--fields",
        "tool,missed",
    ];
    assert_eq!(world.json(&chosen)["findings"], json!([{"tool": "code/git_log", "missed": 28}]));
    assert_eq!(world.text(&[&chosen[..], &["--plain"]].concat()), "code/git_log\t28\n");
    assert_eq!(world.text(&chosen), "tool          missed\ncode/git_log  28\n");
    assert_eq!(
        world
            .text(&["load", "--jsonl"])
            .lines()
            .filter(|line| line.starts_with(r#"{"ok":true,"result":{"tool""#))
            .count(),
        22
    );
    let concise = world.json(&["teach", "--response-format", "concise"]);
    assert!(
        concise["findings"][0]["summary"].is_string()
            && concise["findings"][0]["samples"].is_null()
    );
    assert_has(&world.failure(&["teach", "--fields", "verdikt"], 2), &["Did you mean `verdict`"]);
    assert_has(&world.failure(&["scavenge", "--limit", "1"], 2), &["gives no list"]);
    assert_has(
        &String::from_utf8(world.piped(&["discover", "-"], b"show me git history").stdout).unwrap(),
        &["git_log"],
    );
}

#[test]
fn settings_come_from_flags_the_environment_the_workspace_and_the_user_in_that_order() {
    let world = World::new();
    world.write(
        "../home/.config/toolhone/config.toml",
        "[teach]\nthreshold = 0.1\nwindow_days = 1\nmin_opportunities = 1\n[augment]\nbudget = 50",
    );
    world
        .write("toolhone.toml", "[teach]\nthreshold = 0.2\nwindow_days = 2\nmin_opportunities = 2");
    let mut command = world.command(&[
        "config",
        "--plain",
        "--set",
        "teach.threshold=0.4",
        "--set",
        "compress.level=lean",
    ]);
    let shown = command
        .env("TOOLHONE_TEACH_THRESHOLD", "0.3")
        .env("TOOLHONE_TEACH_WINDOW_DAYS", "3")
        .output()
        .unwrap()
        .stdout;
    let shown = String::from_utf8(shown).unwrap();
    assert_has(
        &shown,
        &[
            "threshold\t0.4\t--set",
            "level\tlean\t--set",
            "window_days\t3\tTOOLHONE_TEACH_WINDOW_DAYS",
            "compress.budget\t40\tdefault",
        ],
    );
    let line = |key: &str| shown.lines().find(|line| line.starts_with(key)).unwrap();
    assert!(
        line("teach.min_opportunities\t2").ends_with("toolhone.toml")
            && line("augment.budget\t50").ends_with("config.toml")
    );
    let misspelt = world.command(&["config"]).env("TOOLHONE_TEACH_TRESHOLD", "1").output().unwrap();
    assert_has(
        &String::from_utf8(misspelt.stderr).unwrap(),
        &["Did you mean TOOLHONE_TEACH_THRESHOLD"],
    );
}

#[test]
fn a_time_limit_is_an_error_to_retry_and_a_closed_pipe_is_none() {
    let world = World::with_example_catalog();
    let mut waiting = world
        .command(&["scavenge", "-", "--json", "--timeout", "0.3"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = String::new();
    waiting.stdout.take().unwrap().read_to_string(&mut said).unwrap();
    assert_has(&said, &["E4003", r#""is_retryable":true"#]);
    assert_eq!(waiting.wait().unwrap().code(), Some(70));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = world.command(&["--schema"]).stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
    assert_has(
        &String::from_utf8(world.output(&["run", "-v"]).stderr).unwrap(),
        &["reading logs", "publishing"],
    );
}

#[test]
fn the_generated_documents_know_every_command() {
    let world = World::new();
    for document in ["skill", "llms", "man", "bash", "zsh", "fish"] {
        let content = world.text(&["generate", document]).to_lowercase().replace("\\-", "-");
        assert_has(&content, &["discover", "simulate", "prompt-cards", "dry-run"]);
    }
    world.write("completions", world.text(&["generate", "bash"]));
    assert!(world.sealed("bash").args(["-n", "completions"]).status().unwrap().success());
}
