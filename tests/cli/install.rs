//! `init`, `install`, `uninstall` and `doctor`, in a scratch home.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::agent::Transcript;
use crate::route::SERVER;
use crate::world::{World, about, assert_has, each, files_under, list, night};

const SECRET: &str = "hunter2-is-private";
const CODEX: &str = "../home/.codex/config.toml";
const GEMINI: &str = "../home/.gemini/settings.json";
const CLAUDE: &str = "../home/.claude/settings.json";

/// A home with every client, each file in a style of its own.
fn machine() -> World {
    let world = World::new();
    world.script(
        "server",
        &format!("[ \"$TOKEN\" = {SECRET} ] || exit 1\ntouch \"$HOME/started\"\n{SERVER}"),
    );
    world.write("../home/tools.json", json!({"tools": [{"name": "git_log", "description": "List the commits in the git history."}]}).to_string());
    let entry = json!({"command": "server", "env": {"TOKEN": SECRET}});
    world.write("../home/.claude.json", json!({"numStartups": 3, "mcpServers": {"git": entry}, "projects": {"/other": {"mcpServers": {"local": entry}}}}).to_string());
    world.write(CLAUDE, "{\n\t\"hooks\": {\n\t\t\"SessionStart\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}]\n\t}\n}\n");
    world.write(CODEX, format!("# mine\r\n[mcp_servers.git]\r\ncommand = \"server\" # why\r\nargs = [\"-v\", \"x\"]\r\nenv = {{ TOKEN = \"{SECRET}\" }}\r\n"));
    world.write(GEMINI, "\u{FEFF}{\n  // mine\n  \"mcpServers\": {\n    \"git\": {\n      \"command\": \"server\",\n      \"args\": [\"-v\"]\n    }\n  }\n}\n");
    let desktop = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    world.write(
        &format!("../home/{desktop}/Claude/claude_desktop_config.json"),
        json!({"mcpServers": {"desk": entry}}).to_string(),
    );
    world.write(
        &format!("../home/{desktop}/Code/User/mcp.json"),
        format!("{{\"servers\": {{\"editor\": {entry},}}}}"),
    );
    world.write(
        "../home/.cursor/mcp.json",
        json!({"mcpServers": {"remote": {"url": "http://127.0.0.1:9/mcp", "disabled": true}}})
            .to_string(),
    );
    for number in 0..8 {
        let mut transcript =
            Transcript::new(&format!("s{number}"), night(0) - chrono::TimeDelta::hours(number + 1));
        transcript
            .ask("what happened lately?")
            .call("Bash", json!({"command": "git log -5"}), None)
            .say("Done.");
        world.write(
            &format!("../home/.claude/projects/app/s{number}.jsonl"),
            transcript.lines.iter().map(|line| format!("{line}\n")).collect::<String>(),
        );
    }
    world
}

#[test]
fn init_and_run_give_a_first_report_and_touch_nothing_outside() {
    let world = machine();
    let before = files_under(&world.home());
    let found = world.json(&["init"]);
    assert_eq!(
        (each(&found["servers"], "server"), &found["sources"]),
        (vec!["desk", "editor", "git", "local"], &json!(["~/.claude/projects"]))
    );
    assert_eq!(world.json(&["run"])["scavenge"]["sessions"], 8);
    assert!(files_under(&world.home()) == before);

    let settings = format!("# Mine.\n{}", world.read("toolhone.toml"));
    world.write("toolhone.toml", &settings);
    assert_eq!(world.json(&["init", "--import", "git"])["servers"][2]["tools"], 1);
    assert!(world.path("../home/started").exists() && world.read("toolhone.toml") == settings);
    assert!(
        files_under(&world.path(""))
            .values()
            .all(|bytes| !String::from_utf8_lossy(bytes).contains(SECRET))
    );
    // Only the client's settings show that the tool was on offer.
    assert_eq!(
        about(&world.json(&["run"])["teach"]["findings"], "git/git_log")["verdict"],
        "underused"
    );
    assert_eq!(
        about(&world.json(&["teach", "--set", "configured=[]"])["findings"], "git/git_log")["verdict"],
        "suspected"
    );
    assert_has(&world.failure(&["init", "--import", "gti"], 2), &["`gti`", "git"]);
    world.json(&["-C", "new/place", "init"]);
    assert!(world.path("new/place/toolhone.toml").exists());
}

fn install_all(world: &World) -> usize {
    let parts: [&[&str]; 3] =
        [&["hook"], &["proxy", "git", "editor", "local"], &["cron", "--at", "04:30"]];
    parts
        .map(|part| list(&world.json(&[&["install", "--yes"], part].concat())["changes"]).len())
        .iter()
        .sum()
}

#[test]
fn twice_is_once_and_uninstall_restores_every_byte() {
    let world = machine();
    world.json(&["init"]);
    world.write("../home/crontab", "MAILTO=me\n5 5 * * * backup");
    fs::rename(world.path(CLAUDE), world.path("../home/dotfile")).unwrap();
    symlink(world.path("../home/dotfile"), world.path(CLAUDE)).unwrap();
    fs::set_permissions(world.path(CODEX), fs::Permissions::from_mode(0o600)).unwrap();
    let before = files_under(&world.home());
    let preview = world.failure(&["install", "proxy", "git"], 2);
    assert_has(&preview, &["+command = ", "--server=git", "--yes"]);
    assert!(!preview.contains(SECRET) && files_under(&world.home()) == before);

    assert_eq!((install_all(&world), install_all(&world)), (8, 0));
    assert_has(
        &world.read(CODEX),
        &["# mine\r\n", "\" # why\r\n", r#""proxy", "--server=git", "--", "server", "-v", "x"]"#],
    );
    assert_has(&world.read(GEMINI), &["\u{FEFF}{\n  // mine", "hook --client gemini-cli"]);
    assert_has(&world.read("../home/crontab"), &["5 5 * * * backup\n30 4 * * * ", "run --quiet\n"]);
    assert_eq!(world.read_json(CLAUDE)["hooks"]["SessionStart"][0]["hooks"][0]["command"], "mine");
    assert!(
        world.path(CLAUDE).is_symlink()
            && fs::metadata(world.path(CODEX)).unwrap().permissions().mode() & 0o777 == 0o600
    );
    assert_has(&world.read(CODEX), &[r#"env_vars = ["TOOLHONE_DISABLE"]"#]);
    world.json(&["install", "proxy", "git", "--level", "lean", "--yes"]);
    assert_has(&world.read(CODEX), &[r#""--server=git", "--level=lean", "--", "server", "-v""#]);

    world.json(&["uninstall", "--yes"]);
    assert!(files_under(&world.home()) == before);
    assert_eq!(world.json(&["uninstall"])["changes"], json!([]));
}

#[test]
fn uninstall_keeps_what_was_changed_since_and_what_other_workspaces_added() {
    let world = machine();
    world.json(&["init"]);
    let other = "../100% other's";
    world.json(&["-C", other, "init"]);
    for part in ["hook", "cron"] {
        world.json(&["-C", other, "install", part, "--yes"]);
    }
    assert_has(&world.read("../home/crontab"), &[r"100\% other'\''s' run"]);
    let files = [CODEX, GEMINI, CLAUDE, "../home/crontab", "../home/.codex/hooks.json"];
    let edited = || {
        files.map(|file| {
            world.read(file).replace("mine", "ours").replace("run --quiet", "run  --quiet")
        })
    };
    let expected = edited();
    install_all(&world);
    files.iter().zip(edited()).for_each(|(file, content)| world.write(file, content));
    world.json(&["uninstall", "proxy", "git", "--yes"]);
    assert!(
        world.read(GEMINI).contains("hook --client")
            && world.read("../home/.claude.json").contains("--server=local")
    );
    world.json(&["uninstall", "--yes"]);
    assert_eq!(files.map(|file| world.read(file)), expected);
}

#[test]
fn a_file_that_cannot_be_understood_is_named_and_left() {
    let world = machine();
    world.json(&["init"]);
    world.write(GEMINI, "{\n\"a\": }");
    let before = files_under(&world.home());
    assert_has(&world.failure(&["install", "hook", "--yes"], 2), &["settings.json:2"]);
    assert_has(&world.warnings(&["install", "proxy", "remote", "--yes"]), &["remote server"]);
    assert!(files_under(&world.home()) == before);
    world.script("crontab", "echo 'not allowed' >&2; exit 1");
    assert_has(&world.failure(&["install", "cron", "--yes"], 70), &["not allowed"]);
}

#[test]
fn doctor_tells_what_is_installed_from_what_works() {
    let world = machine();
    let check = |name: &str| -> Value {
        let checks = world.envelope(&["doctor"]).1["result"]["checks"].take();
        list(&checks)
            .iter()
            .find(|check| check["name"] == name)
            .unwrap_or_else(|| panic!("no {name} in {checks}"))
            .clone()
    };
    assert_eq!(
        (world.envelope(&["doctor"]).0, &check("night")["status"], &check("delivery")["status"]),
        (1, &json!("failed"), &json!("warning"))
    );
    world.json(&["init", "--import", "git"]);
    world.json(&["run"]);
    install_all(&world);
    assert_has(&check("hook, codex").to_string(), &["failed", "not trusted"]);
    assert_has(&check("proxy, editor in vscode").to_string(), &["failed", "serves the originals"]);
    assert_has(&check("hook, claude-code").to_string(), &["warning", "not run yet"]);
    let command = world.read_json(CLAUDE)["hooks"]["SessionStart"][1]["hooks"][0]["command"].take();
    assert!(
        world
            .sealed("sh")
            .args(["-c", &format!("echo '{{}}' | {}", command.as_str().unwrap())])
            .status()
            .unwrap()
            .success()
    );
    for name in ["hook, claude-code", "night", "schedule", "logs"] {
        assert_eq!(check(name)["status"], "ok", "{name}");
    }
    world.now.set(night(9));
    assert_has(
        &format!("{} {}", check("night"), check("logs")),
        &["one ran 9 days ago", "event was 9 days ago"],
    );
}

#[test]
fn a_projects_shared_file_is_wrapped_only_when_asked_and_is_remembered_elsewhere() {
    let world = machine();
    world.write(".mcp.json", json!({"mcpServers": {"ours": {"command": "server"}}}).to_string());
    world.json(&["init"]);
    assert_has(&world.warnings(&["install", "proxy", "ours", "--yes"]), &["--project"]);
    assert!(!world.read(".mcp.json").contains("toolhone"));
    world.json(&["install", "proxy", "ours", "--project", "--yes"]);
    assert_has(&world.read(".mcp.json"), &["--server=ours"]);
    let mut elsewhere = world.command(&["init", "-C", "../workspace"]);
    assert!(elsewhere.current_dir(world.home()).output().unwrap().status.success());
    assert_has(&world.read("toolhone.toml"), &["\"ours\""]);
}
