//! What users see, as terminal sessions. After a change of wording, run `cargo insta review`.

use chrono::TimeDelta;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::agent::{Agent, Logs, PERSUADED};
use crate::example::{copy_of_example, example};
use crate::world::{TOOLHONE, World, night};

/// Runs each line as the words after `toolhone`, a second apart, and gives all that was printed.
fn session(world: &World, lines: &[&str]) -> String {
    let mut screen = String::new();
    for line in lines {
        let words = shlex::split(line).unwrap();
        let output = world.output(&words.iter().map(String::as_str).collect::<Vec<_>>());
        world.now.set(world.now.get() + TimeDelta::seconds(1));
        let printed = match serde_json::from_slice::<Value>(&output.stdout) {
            Ok(json) => format!("{json:#}\n"),
            Err(_) => String::from_utf8(output.stdout).unwrap(),
        };
        screen += &format!("$ toolhone {line}\n{printed}");
        let talk = String::from_utf8(output.stderr).unwrap();
        screen.extend(talk.lines().map(|line| format!("[stderr] {line}\n")));
        screen.extend((!output.status.success()).then(|| format!("[{}]\n", output.status)));
        screen.push('\n');
    }
    let scratch = world.home().parent().unwrap().canonicalize().unwrap();
    let screen = screen.replace(TOOLHONE, "$TOOLHONE").replace(scratch.to_str().unwrap(), "$TEST");
    let timing = regex::Regex::new(r#""duration_ms": ?[0-9]+(,\s*"warnings")"#).unwrap();
    timing.replace_all(&screen, r#""duration_ms": 0$1"#).into()
}

/// The session twice from the same start: for people, and with `--json`.
#[track_caller]
fn assert_sessions(name: &str, start: impl Fn() -> World, lines: &[&str]) {
    assert_snapshot!(name, session(&start(), lines));
    let lines: Vec<String> = lines.iter().map(|line| format!("--json {line}")).collect();
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    assert_snapshot!(format!("{name}_json"), session(&start(), &lines));
}

fn before_the_first_night() -> World {
    copy_of_example(&["catalog", "tool-usage-metrics"])
}

#[test]
fn help() {
    let lines = ["--help", "experiment start --help", "generate skill", "describe --schema"];
    assert_snapshot!(session(&World::new(), &lines));
}

#[test]
fn the_first_night() {
    assert_sessions("night", before_the_first_night, &["run"]);
}

#[test]
fn each_step_on_its_own() {
    let lines = ["scavenge", "teach", "compress", "augment", "augment git_diff", "check"];
    assert_sessions("steps", before_the_first_night, &lines);
}

#[test]
fn the_report_in_each_form() {
    let world = example();
    let lines = [
        "report",
        "report --all",
        "report --markdown -",
        "report --server code --since 2026-10-20",
        "report --tool git_log --json",
        "report --fields tool,verdict,calls,missed",
        "report --limit 3",
        "teach --plain --filter verdict=underused --fields tool,missed",
        "teach --jsonl --limit 2 --response-format concise",
        "run --quiet",
        "compress --dry-run --set compress.budget=30 --quiet",
    ];
    assert_snapshot!(session(&world, &lines));
    assert_snapshot!("page", session(&world, &["report --tool git_log --html -"]));
}

#[test]
fn what_an_agent_asks() {
    let lines = [
        "load --session s1",
        "load --level tiered",
        "load --into AGENTS.md",
        "describe git_log",
        "discover 'show me git history' --session s1",
        "discover 'who calls this?' --limit 2 --prompt",
        "route 'which files are staged?'",
        r#"route 'show the git log' --arguments '{"limit": "many"}'"#,
        "audit",
    ];
    assert_sessions("agent", example, &lines);
}

#[test]
fn what_a_maintainer_decides() {
    let start = || {
        let world = example();
        let cases = [("what changed?", "git_diff"), ("who wrote this line?", "git_log")];
        let cases = cases.map(|(request, tool)| json!({"request": request, "tools": [tool]}));
        world.write("cases.jsonl", format!("{}\n{}\n", cases[0], cases[1]));
        world.write(
            "more.md",
            "## `blame`\nSay who changed each line.\n- `path` (string, required): The file\n",
        );
        world
    };
    let lines = [
        "experiment list",
        "experiment show git_log",
        "experiment stop git_log",
        "experiment pin git_diff",
        "experiment start splice_plan",
        "experiment start wc --aa",
        "experiment simulate --sessions 50 --runs 50",
        "dismiss git_log --reason 'the shell is fine'",
        "label 00000000000000ff --undo",
        "record --session s1 --tool git_log --context 'who changed this?' --outcome success",
        "eval cases.jsonl --explain",
        "import more.md",
        "describe blame",
        "check",
        "forget --before 2026-10-05",
    ];
    assert_sessions("maintainer", start, &lines);
}

#[test]
fn exports() {
    let world = World::with_tools(&crate::agent::TOOLS);
    let formats = ["mcp", "openai", "anthropic", "llms", "skill"];
    let lines = formats.map(|format| format!("compress --export {format}"));
    assert_snapshot!(session(&world, &lines.each_ref().map(String::as_str)));
}

#[test]
fn setting_up() {
    let start = || {
        let mut world = example();
        // Wrapping must not depend on how long the scratch folder's name is.
        world.columns = Some(400);
        let servers = json!({"mcpServers": {"code": {"command": "serve-code", "args": ["-v"]}}});
        world.write("../home/.claude.json", format!("{servers:#}"));
        world.write("../home/.claude/projects/empty.jsonl", "");
        world.write("../home/.codex/config.toml", "[mcp_servers.code]\ncommand = \"serve-code\"\n");
        world
    };
    let lines = [
        "init",
        "install hook --yes",
        "install proxy code --level lean --yes",
        "install cron --at 04:30 --yes",
        "doctor",
        "uninstall --yes",
        "config",
        "allow",
        "model fetch --dry-run",
    ];
    assert_sessions("set_up", start, &lines);
}

#[test]
fn errors() {
    let start = || {
        let world = before_the_first_night();
        world.write("notes.csv", "session,tool\n1,wc\n");
        world.write("broken.json", "{\"tools\": [\n{\"name\": }]}");
        world.write("bad.yaml", "tools:\n  git_log:\n    tier: central\n");
        world
    };
    let lines = [
        "reprot",
        "load --level tiny",
        "discover 'git history'",
        "-C nowhere report",
        "--set teach.treshold=0.5 teach",
        "--set teach.threshold=7 teach",
        "--set paths.manifest=bad.yaml teach",
        "describe git_lgo",
        "import broken.json",
        "import missing.json",
        "scavenge notes.csv",
        "eval notes.csv",
        "experiment show wc",
        "experiment stop wc",
        "label 00000000000000ff wc",
        "report --tool git_lgo",
        "teach --fields verdcit",
        "describe wc --limit 1",
        "forget --before 2031-01-01",
        "install hook",
        "install proxy code",
        "route x --arguments '[1]'",
    ];
    assert_sessions("errors", start, &lines);
}

#[test]
fn thirty_nights_of_a_trial() {
    let mut agent = Agent::new(Logs::UsageRecords, PERSUADED);
    agent.sessions_a_day = 12;
    let mut screen = String::new();
    for day in 0..=30 {
        agent.world.now.set(night(day));
        screen += &format!("# night {day}\n");
        screen += &session(&agent.world, &["run --quiet", "experiment list"]);
        agent.work_a_day();
    }
    let last = ["experiment show find_callers", "experiment show find_callers --json"];
    assert_snapshot!(screen + &session(&agent.world, &last));
}
