//! The report in each of its forms.

use serde_json::{Value, json};

use crate::agent::{Agent, Logs, PERSUADED, Transcript};
use crate::example::example;
use crate::world::{PROJECT, World, assert_has, each, list, night};

const HOSTILE: &str = "</dd></script><script>window.hacked=1</script><img src=//x.invalid/ onerror=\"window.hacked=1\"> {{ 7*191 }} | a`b [l](javascript:x) \u{1b}[2J\u{202e}@team";

/// A running trial with some nights behind it, and an underused tool whose every text is hostile.
fn hostile(filler: usize) -> World {
    let mut agent = Agent::new(Logs::UsageRecords, PERSUADED);
    agent.sessions_a_day = 6;
    for _ in 0..3 {
        agent.run();
        agent.work_a_day();
    }
    let world = agent.world;
    let plain = (0..filler).map(|number| json!({"name": format!("tool_{number}"), "description": format!("Does job number {number}.")}));
    let tools: Vec<Value> =
        plain.chain([json!({"name": HOSTILE, "description": HOSTILE})]).collect();
    let server = "\"><b id=injected>|";
    world.write("catalog/odd.json", json!({"toolhone/server": server, "tools": tools}).to_string());
    let missed = |number| json!({"session_id": number, "server": server, "tool_name": HOSTILE, "context": HOSTILE, "usage_decision": "missed", "alternative_tool": HOSTILE});
    world.log("odd.jsonl", (0..20).map(missed));
    world.now.set(night(4));
    world.json(&["run"]);
    world
}

#[test]
fn it_fits_one_screen_and_answers_in_order() {
    let world = example();
    for (columns, lines) in [(80, 24), (60, 40), (120, 50)] {
        let output = world
            .command(&["report"])
            .env("COLUMNS", columns.to_string())
            .env("LINES", lines.to_string())
            .output()
            .unwrap();
        let page = String::from_utf8(output.stdout).unwrap();
        assert!(
            page.lines().count() < lines
                && page.lines().all(|line| line.chars().count() <= columns || line.contains("$ ")),
            "{page}"
        );
        let places = ["To do", "Tokens", "Passed over", "Trials", "Failing", "Data"]
            .map(|heading| page.find(heading).unwrap());
        assert!(places.is_sorted(), "{page}");
    }
    world.now.set(night(10));
    assert_has(&world.text(&["report"]), &["This report is 10 days old"]);
}

#[test]
fn it_is_filtered_by_time_project_server_and_tool() {
    let world = World::with_example_catalog();
    world.write(
        "catalog/other.json",
        r#"{"tools": [{"name": "ping", "description": "Ping a host."}]}"#,
    );
    for (day, project, tool) in [
        (-9, "/work/a", "code__wc"),
        (-5, "/work/a/web", "other__ping"),
        (-1, "/work/ab", "code__git_log"),
    ] {
        let mut transcript = Transcript::new(tool, night(day));
        transcript.project = project;
        transcript.ask("do it").call(&format!("mcp__{tool}"), json!({}), Some("failed"));
        world.log(&format!("{tool}.jsonl"), transcript.lines);
    }
    world.json(&["run"]);
    let called = |flags: &[&str]| {
        each(&world.json(&[&["report"], flags].concat())["teach"]["tools"], "tool").join(" ")
    };
    assert_eq!(called(&["--since", "2026-10-25", "--until", "2026-10-30"]), "other/ping");
    assert_eq!(
        (called(&["--project", "/work/a"]), called(&["--project", "ab"])),
        ("code/wc other/ping".into(), "code/git_log".into())
    );
    assert_eq!(called(&["--server", "code", "--since", "2026-10-25"]), "code/git_log");
    let one = world.json(&["report", "--tool", "wc"]);
    assert_eq!(
        (list(&one["tools"]).len(), &one["compress"]["tokens"], &one["scope"]),
        (1, &one["tools"][0]["tokens"], &json!("wc"))
    );
    assert_has(&world.failure(&["report", "--server", "codes"], 2), &["Did you mean `code`"]);
}

#[test]
fn hostile_text_stays_text_in_the_terminal_and_in_markdown() {
    let world = hostile(0);
    for words in [
        &["report", "--all"][..],
        &["report", "--plain"],
        &["report", "--fields", "tool,original"],
        &["report", "--markdown", "-"],
    ] {
        let page = world.text(words);
        assert!(
            page.contains("window.hacked")
                && !page.contains(['\u{1b}', '\u{202e}'])
                && !page.contains("1337"),
            "{page}"
        );
    }
    let page = world.text(&["report", "--markdown", "-"]);
    // Commands are code spans, in which nothing is markup.
    let prose: Vec<&str> = page.lines().map(|line| line.split(" `").next().unwrap()).collect();
    assert!(
        prose
            .iter()
            .all(|line| !line.contains('<') && !line.contains(" [l](") && !line.contains("@team")),
        "{page}"
    );
    let cells = |row: &str| row.replace("\\|", "").matches('|').count();
    for table in page.split("\n\n").filter(|block| block.starts_with('|')) {
        assert!(
            table.lines().all(|row| cells(row) == cells(table.lines().next().unwrap())),
            "{table}"
        );
    }
    assert!(!page.contains("callers of"), "a pull request quotes no request");
}

#[test]
#[ignore = "needs Node and Chromium"]
fn the_page_works_in_a_browser_with_hostile_text_and_two_thousand_tools() {
    let world = hostile(2000);
    world.json(&["report", "--html", "report.html"]);
    let output = world
        .sealed("node")
        .arg(format!("{PROJECT}/tests/node/page.mjs"))
        .arg(world.path("report.html"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn when_quiet_it_prints_the_report_but_not_what_it_wrote() {
    let world = example();
    assert_has(&world.text(&["report", "-q"]), &["To do", "Tokens"]);
    assert_eq!(world.text(&["report", "-q", "--html", "page.html"]), "");
    assert_has(&world.read("page.html"), &["</html>"]);
}
