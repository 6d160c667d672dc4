//! The first run on a person's history: the bill, what is never used, and what keeps failing.

use serde_json::{Value, json};

use crate::transcripts::{lines, listing};
use crate::world::{World, assert_has, each, files_under, list, tokens};

const PERSONAL: &str = ".local/share/toolhone";

fn subjects(report: &Value) -> Vec<String> {
    lines(&report["actions"], &["kind", "subjects"])
}

#[test]
fn a_bare_command_reports_and_writes_only_in_the_personal_workspace() {
    let world = World::new();
    world.write("catalog/shoes.csv", "any project may have a folder of this name");
    world.install(
        ".claude.json",
        json!({"mcpServers": {"stock": {"command": "touch", "args": ["started"]}}}).to_string(),
    );
    world.claude().skills(&["pack"]).says("fix the cart").works();
    let before = (files_under(&world.home()), files_under(&world.path("")));
    assert_has(&world.text(&["--dry-run"]), &["skill"]);
    assert_eq!(files_under(&world.home()), before.0);

    let output = world.output(&[]);
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_has(
        &String::from_utf8_lossy(&output.stdout),
        &["Never used", "toolhone -g report --all"],
    );
    let mut home = files_under(&world.home());
    home.retain(|path, _| !path.starts_with(PERSONAL));
    assert_eq!((home, files_under(&world.path(""))), before);
    assert_eq!(world.json(&["-g", "describe", "pack"])["description"], "Does the pack job.");
    assert_has(&world.failure(&["-g", "-C", ".", "report"], 2), &["Give one of them"]);
    assert_has(&world.failure(&["-g", "label", "ff", "pack"], 2), &["`toolhone -g teach`"]);
    let advice = world.output(&["-g", "doctor"]).stdout;
    assert_has(&String::from_utf8_lossy(&advice), &["`toolhone -g install cron`"]);

    world.write("toolhone.toml", "");
    assert_eq!(world.json(&[])["scavenge"]["sessions"], 0);
}

#[test]
fn with_no_logs_it_says_where_it_looked() {
    let world = World::new();
    assert_has(&world.text(&[]), &["~/.claude/projects", "~/.codex/sessions", "~/.gemini/tmp"]);
    assert_eq!(world.warnings(&[]), "");
    assert_eq!(each(&world.json(&[])["actions"], "key"), ["logs"]);
    let page = world.text(&["-g", "report", "--html", "-"]);
    assert!(!page.contains("% saved"), "{page}");
}

#[test]
fn the_bill_is_the_median_of_what_sessions_start_with() {
    let world = World::new();
    let (names, note) = (["pack", "ship", "count"], "Yesterday you mended the till.");
    for size in 1..=3 {
        let hook = |event| json!({"type": "hook_additional_context", "hookEvent": event, "content": [note]});
        let blocks = json!({"type": "mcp_instructions_delta", "addedNames": ["stock"], "addedBlocks": ["Counts stock."]});
        let loaded = json!({"name": "mcp__stock__count", "description": "Never paid for.", "input_schema": {}});
        (world
            .claude()
            .attach(hook("SessionStart"))
            .skills(&names[..size])
            .deferred(&["mcp__stock__count"]))
        .attach(blocks)
        .says("fix the cart")
        .attach(json!({"type": "deferred_tools_record", "entries": [loaded]}))
        .gets("Read", json!({}), &"word ".repeat(800), false)
        .skills(&["late"])
        .works();
    }
    let report = world.personal_night();
    let expected = json!({
        "skills": tokens(&listing(&names[..2])),
        "tool_names": tokens("mcp__stock__count\n"),
        "server_instructions": tokens("Counts stock."),
        "hooks": tokens(note),
    });
    assert_eq!(report["bill"][0]["parts"], expected);
    assert_eq!(report["bill"][0]["newest"]["skills"], tokens(&listing(&names)));
    assert_eq!(lines(&report["results"], &["tool", "calls", "tokens"])[0], "Read 3 3003");
    let forms = ["--html", "--markdown"].map(|form| world.text(&["-g", "report", form, "-"]));
    for page in &forms {
        assert_has(
            page,
            &["What a session pays", "Never used", "Asked for and skipped", "server instructions"],
        );
    }
    assert_has(&forms[0], &["width:100.0%"]);
    assert_has(&forms[1], &["████"]);
}

#[test]
fn a_use_is_a_call_a_typed_command_or_a_read() {
    let world = World::new();
    let skills =
        ["called", "typed", "read", "catted", "edited", "bare", "kit:tidy", "tidy", "idle"];
    (world.claude().skills(&skills).agents(&["scout", "general-purpose", "sleeper"]))
        .types("typed", "Steps.")
        .loads("called")
        .loads("kit:bare")
        .loads("kit:tidy")
        .calls("Read", json!({"file_path": "/x/skills/read/SKILL.md"}))
        .calls("Read", json!({"file_path": "/x/drafts/uninstalled/SKILL.md"}))
        .runs("sed -n 1,80p .claude/skills/catted/SKILL.md")
        .runs("git add .claude/skills/edited/SKILL.md")
        .calls("Task", json!({"subagent_type": "scout"}))
        .calls("Agent", json!({"prompt": "look around"}))
        .ends()
        .says("<command-name>/clear</command-name>");
    let report = world.personal_night();
    let expected = [
        "agent/general-purpose 1 1",
        "agent/scout 1 1",
        "skill/bare 1 1",
        "skill/called 1 1",
        "skill/catted 0 1",
        "skill/kit:tidy 1 1",
        "skill/read 0 1",
        "skill/typed 0 1",
    ];
    assert_eq!(lines(&report["used"], &["id", "calls", "uses"]), expected);
    let mut unused = each(&report["unused"], "id");
    unused.sort_unstable();
    assert_eq!(unused, ["agent/sleeper", "skill/idle"]);
    assert_eq!(subjects(&report), [""; 0]);
}

#[test]
fn only_what_is_still_there_and_the_users_is_to_go() {
    let world = World::new();
    for number in 0..14 {
        let mut skills = vec!["idle", "simplify", "dead:one", "live:used", "live:spare"];
        skills.push(if number < 11 { "dropped" } else { "fresh" });
        let tools = ["mcp__stock__count", "mcp__plugin_dead_api__get", "mcp__till__ring"];
        let session = world.claude().skills(&skills).deferred(&tools).says("fix the cart");
        session.loads("live:used").calls("mcp__till__ring", json!({})).ends();
    }
    let report = world.personal_night();
    let mut prospects = lines(&report["unused"], &["id", "offered_sessions", "prospect"]);
    prospects.sort();
    let expected = [
        "server/plugin_dead_api 14 removable_with_plugin",
        "server/stock 14 removable",
        "skill/dead:one 14 removable_with_plugin",
        "skill/dropped 11 gone",
        "skill/fresh 3 too_new",
        "skill/idle 14 removable",
        "skill/live:spare 14 wanted",
        "skill/simplify 14 not_the_users",
    ];
    assert_eq!(prospects, expected);
    let actions = list(&report["actions"]);
    assert_eq!((actions.len(), &actions[0]["command"]), (3, &json!("claude plugin disable dead")));
    assert_has(actions[2]["text"].as_str().unwrap(), &["/mcp", "stock"]);

    // The addition is the whole of what the settings need.
    world.install(".claude/settings.json", actions[1]["addition"].as_str().unwrap());
    assert!(!subjects(&world.personal_night()).concat().contains("skill/idle"));
}

#[test]
fn a_server_is_judged_by_its_own_clients_sessions_and_scripts_count() {
    let world = World::new();
    world.install(".claude.json", json!({"mcpServers": {"stock": {"command": "x"}}}).to_string());
    world.install(
        ".codex/config.toml",
        "[mcp_servers.till]\ncommand = 'x'\n[mcp_servers.idle]\ncommand = 'x'\n",
    );
    for _ in 0..10 {
        world.codex(json!("cli")).says("ring it up").scripts("till", "ring");
    }
    let report = world.personal_night();
    assert_eq!(lines(&report["used"], &["id", "calls"]), ["server/till 10"]);
    assert_eq!(subjects(&report), [r#"unused ["server/idle"]"#]);
}

#[test]
fn failures_are_grouped_by_cause_and_only_some_are_worth_an_action() {
    let world = World::new();
    for number in 0..6 {
        let hook = json!({"type": "hook_non_blocking_error", "hookEvent": "Stop", "exitCode": 127, "stderr": "sh: 1: /opt/chime: not found"});
        let mut session = (world.claude().says("fix the cart").attach(hook))
            .gets("Read", json!({}), &format!("File /srv/{number}.log has {number}00 lines."), true)
            .fails("make check", &format!("Exit code 2\n=== checks ===\nFAILED cart_{number}.rs"))
            .fails("rm -r x", "The user doesn't want to proceed with this tool use.");
        if number > 0 {
            session =
                session.fails("lint", "Exit code 127\nstarting\nzsh:1: command not found: lintr");
        }
        if number > 1 {
            session = session
                .fails("npm i", "PreToolUse:Bash hook error: [~/guard.sh]: We use pnpm here.");
        }
        if number > 3 {
            session.gets(
                "Skill",
                json!({"skill": "pack"}),
                "<tool_use_error>Unknown skill: pack</tool_use_error>",
                true,
            );
        }
    }
    let report = world.personal_night();
    let expected = [
        "Bash 6 FAILED <path>",
        "Read 6 File <path> has N lines.",
        "Bash 5 command not found: lintr",
        "Bash 4 We use pnpm here.",
        "Skill 2 Unknown skill: pack",
    ];
    assert_eq!(lines(&report["failures"], &["tool", "sessions", "message"]), expected);
    let keys = [
        "broken_hook chime",
        "missing_program lintr",
        "hook_refusal guard.sh",
        "missing_tool skill/pack",
    ];
    assert_eq!(each(&report["actions"], "key"), keys);
    let whole = world.text(&["-g", "report", "--all"]);
    assert!(whole.contains("Read: 6 of 6 calls") && !whole.contains("Skill: 2 of"), "{whole}");

    // The counts stay when the causes have gone, and the actions do not.
    for _ in 0..10 {
        world.claude().says("fix the cart").works();
    }
    let report = world.personal_night();
    assert_eq!((list(&report["failures"]).len(), subjects(&report).len()), (5, 0));
}

#[test]
fn the_default_report_is_one_screen_with_at_most_five_actions() {
    let world = World::new();
    for _ in 0..3 {
        let fail = |session: crate::transcripts::Claude, number| {
            session.fails("x", &format!("Exit code 127\nbash: tool{number}: command not found"))
        };
        (0..8).fold(world.claude().types("go", "Use the pack-it skill."), fail).works();
    }
    let log = "~/.claude/projects/shop/invented-session-0002.jsonl:2";
    for (columns, rows) in [("100", 50), ("40", 90), ("80", 24)] {
        let mut command = world.command(&[]);
        let shown =
            command.env("COLUMNS", columns).env("LINES", rows.to_string()).output().unwrap().stdout;
        let shown = String::from_utf8(shown).unwrap();
        let to_do = shown.split("\n\n").next().unwrap().matches("\n  - ").count();
        assert!(
            shown.lines().count() < rows && (rows < 50 || (to_do == 5 && shown.contains(log))),
            "{shown}"
        );
    }
}

#[test]
fn what_a_client_adds_is_no_request_no_session_and_is_not_stored() {
    let world = World::new();
    world.claude().types("go", "The vault is behind the BODYWORD painting.").works();
    let plan = world.claude().says("plan the sale");
    (plan.gets(
        "ExitPlanMode",
        json!({}),
        "The user doesn't want to proceed with this tool use.",
        true,
    ))
    .says("[Request interrupted by user for tool use]");
    for name in [
        "a/tool-results/r.txt",
        "a/subagents/b.meta.json",
        "a/subagents/workflows/w/journal.jsonl",
        "memory/MEMORY.md",
    ] {
        world.install(&format!(".claude/projects/shop/{name}"), "{\"note\": 1}\n");
    }
    world
        .codex(json!({"subagent": {"other": "guardian"}}))
        .says("Is this safe? REVIEWWORD")
        .runs("ls");
    let parts = [
        "proofread @sale.md",
        "\n--- Content from referenced files ---",
        "PASTEWORD",
        "\n--- End of content ---",
    ];
    let prompt = json!({"id": "m", "type": "user", "timestamp": "2026-10-30T09:00:00Z", "content": parts.map(|text| json!({"text": text}))});
    world.install(
        ".gemini/tmp/shop/chats/session-1.jsonl",
        format!("{}\n{prompt}\n", json!({"sessionId": "g", "projectHash": "h"})),
    );
    assert_eq!(world.warnings(&["-g", "run"]), "");
    assert_eq!(world.json(&["-g", "report"])["scavenge"]["sessions"], 3);

    let stored = crate::formats::stored_rows(&world.home().join(PERSONAL).join(".toolhone"));
    assert_has(&stored, &["proofread @sale.md"]);
    assert!(!stored.contains("WORD") && !stored.contains("cancelled"), "{stored}");
}
