//! The commands that the README and the guides give, run as they stand.

use std::net::TcpListener;
use std::os::unix::fs::symlink;

use chrono::Utc;
use serde_json::json;

use crate::agent::Transcript;
use crate::example::copy_of_example;
use crate::team::agents_python;
use crate::world::{PROJECT, TOOLHONE, World, assert_has, blocks, night};

/// Stands in for the server that the pages name.
const SERVER: &str = r#"
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
  case "$line" in
    *server/discover*) reply '"error":{"code":-32601,"message":"no"}' ;;
    *'"initialize"'*) reply '"result":{"protocolVersion":"2025-06-18"}' ;;
    *tools/list*) reply '"result":{"tools":[{"name":"git_log","description":"Show the commit history of a repository, newest first.","inputSchema":{"type":"object"}}]}' ;;
  esac
done"#;

/// Runs a page's shell blocks in one shell, on a machine with Claude Code and one server.
fn follow(world: &World, page: &str) -> String {
    world.script("uvx", SERVER);
    // What the pages ask of cargo has been done by the time that a test runs.
    world.script("cargo", r#"[ "$1" = install ] || [ "$1" = test ]"#);
    let servers = json!({"mcpServers": {"git": {"command": "uvx", "args": ["mcp-server-git"]}}});
    world.write("../home/.claude.json", servers.to_string());
    let mut transcript = Transcript::new("one", night(-1));
    transcript.ask("what changed lately?").call("mcp__git__git_log", json!({}), None).say("This.");
    let lines: String = transcript.lines.iter().map(|line| format!("{line}\n")).collect();
    world.write("../home/.claude/projects/p/one.jsonl", lines);
    run_script(world, &blocks(page, "sh").concat())
}

fn run_script(world: &World, script: &str) -> String {
    world.script("toolhone", &format!("exec '{TOOLHONE}' \"$@\""));
    let output = world.sealed("sh").args(["-exc", script]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_readme_works_and_shows_real_output() {
    let world = copy_of_example(&["catalog", "tool-usage-metrics", "compressed", "augmented"]);
    let printed = words(&follow(&world, "README.md"));
    for line in blocks("README.md", "text")[0].lines() {
        assert_has(&printed, &[&words(line)]);
    }
}

/// The sessions of an invented shop, with one of each thing that a first report finds.
fn invent_a_history(world: &World) {
    let skills = [
        ("release", "Cut a release of the shop: version, changelog, tag and announcement."),
        ("write-changelog", "Write the changelog from the commits since the last tag."),
        ("review-migration", "Review a database migration for locks, lost data and a way back."),
        ("make-slides", "Turn notes into a deck of slides. Use for talks, pitches and reviews."),
        ("fill-pdf", "Fill in, merge, split or sign PDF forms. Use whenever a PDF is mentioned."),
        ("brand-colours", "Apply the brand's colours and type to a page, a chart or a document."),
    ];
    for (name, description) in skills {
        let source = format!("---\nname: {name}\ndescription: {description}\n---\nSteps.\n");
        world.install(&format!(".claude/skills/{name}/SKILL.md"), source);
    }
    let listing = skills.map(|(name, description)| format!("- {name}: {description}")).join("\n");
    for number in 0..30 {
        let session = world.claude().attach(json!({"type": "skill_listing", "content": listing}));
        let release = "1. Raise the version.\n2. Use the write-changelog skill.\n3. Tag it.";
        match number % 6 {
            0 if number == 0 => session.types("release", release).loads("write-changelog"),
            0 => session.types("release", release).runs("git log --oneline"),
            1 => session.says("is this migration safe?").loads("review-migration"),
            2 | 3 => (session.says("tidy the cart's code"))
                .fails("eslint cart", "Exit code 127\nzsh: command not found: eslint"),
            _ => session.says("mend the checkout's rounding").runs("npm test"),
        }
        .works();
    }
}

#[test]
fn the_readme_opens_with_a_real_first_report() {
    let world = World::new();
    invent_a_history(&world);
    let printed = run_script(&world, "cd ~ && toolhone");
    let shown = &blocks("README.md", "console")[0];
    assert!(words(&format!("$ toolhone {printed}")).starts_with(&words(shown)), "{printed}");
}

#[test]
fn the_developers_guide_works() {
    let world = World::new();
    follow(&world, "docs/start/developer.md");
    assert_has(&world.read("../home/tools/report.html"), &["git/git_log"]);
    assert!(!world.read("../home/.claude.json").contains("toolhone"), "it ends by uninstalling");
}

#[test]
fn the_server_maintainers_guide_works() {
    let world = World::new();
    follow(&world, "docs/start/server.md");
    assert_eq!(world.read_json("tools.json")["tools"][0]["name"], "git_log");
}

#[test]
#[ignore = "needs the Python frameworks"]
fn the_teams_guide_works() {
    let world = World::new();
    // The frameworks stamp their spans by the real clock.
    world.now.set(Utc::now());
    symlink(format!("{PROJECT}/examples"), world.path("examples")).unwrap();
    world.script("pip", r#"[ "$1" = install ]"#);
    let free = [(); 2]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|it| it.local_addr().unwrap().port());
    let addresses = format!(
        "TOOLHONE_SERVICE=http://127.0.0.1:{0} OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:{0}",
        free[0]
    );
    world.script(
        "python",
        &format!("{addresses} OTEL_EXPORTER_OTLP_TIMEOUT=3 exec '{}' -B \"$@\"", agents_python()),
    );
    let script = blocks("docs/start/team.md", "sh").concat();
    let script = script.replace("4318", &free[0].to_string()).replace("8000", &free[1].to_string());
    let printed = run_script(
        &world,
        &format!("export TMPDIR=$HOME\ntrap 'kill $service $model || :' EXIT\n{script}"),
    );
    assert_has(
        &printed,
        &["shop/track_parcel is underused", "[running]", "[kept]", "code/find_callers"],
    );
}

#[test]
#[ignore = "needs Python with DuckDB"]
fn duckdb_reads_the_stores_of_a_fleet_in_place() {
    let world = World::new();
    for (host, calls) in [("one", 0..3), ("two", 2..7)] {
        let call = |number| json!({"session_id": format!("s{number}"), "timestamp": night(0), "tool_name": "git/git_log", "outcome": if number < 3 { "failure" } else { "success" }});
        let lines: String = calls.map(|number: i32| format!("{}\n", call(number))).collect();
        world.write(&format!("fleet/{host}/tool-usage-metrics/u.jsonl"), lines);
        world.json(&["scavenge", "-C", &format!("fleet/{host}")]);
    }
    let program = "import duckdb, sys; print(*duckdb.sql(sys.argv[1]).fetchall()[0])";
    let query = &blocks("docs/operations.md", "sql")[0];
    let output = world.sealed("python3").args(["-c", program, query]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert_eq!(printed.trim(), "2026-11-01 git/git_log 7 3", "{output:?}");
}
