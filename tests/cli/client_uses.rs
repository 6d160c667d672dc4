//! Ways to use a skill, a sub-agent or a server other than by a plain call. None is "never used".

use std::fs;

use serde_json::{Value, json};

use crate::clients::{OpenCode, at_home};
use crate::world::{World, assert_has, each, list, night};

/// A skill or a sub-agent whose file has another name than its own.
fn named_otherwise(world: &World, file: &str, name: &str) {
    at_home(world, file, format!("---\nname: {name}\ndescription: Does it.\n---\n"));
}

fn in_lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

fn used_and_unused(world: &World) -> [Value; 2] {
    let report = world.json(&["-g", "run"]);
    ["used", "unused"].map(|list| json!(each(&report[list], "id")))
}

#[test]
fn opencode_counts_a_typed_skill_a_chosen_agent_and_the_server_of_a_removed_worktree() {
    let world = World::new();
    named_otherwise(&world, ".config/opencode/skills/broom/SKILL.md", "tidy");
    named_otherwise(&world, ".config/opencode/agents/pilot.md", "pilot");
    at_home(&world, "dock/opencode.json", r#"{"mcp": {"sea": {"command": ["sea"]}}}"#);
    let (client, dock) = (OpenCode::new(&world), world.home().join("dock"));
    client.session("in the project", None, 0);
    client.0.execute("UPDATE session SET directory = ?", [dock.to_str()]).unwrap();
    client.session("in a worktree", None, 1);
    let typed =
        "Sweep.\n\nBase directory for this skill: /a/broom\nRelative paths are from there.\n\nnow";
    client.turn_with("in a worktree", 2, typed, "sea_tides", json!({"status": "completed"}));
    for (minute, why) in [(3, "User aborted"), (4, "shell tool terminated command at its timeout")]
    {
        let output = format!("<shell_metadata>\n{why}\n</shell_metadata>");
        let state = json!({"status": "completed", "output": output});
        client.turn("in the project", minute, "bash", state);
    }
    let used = json!(["agent/pilot", "server/sea", "skill/tidy"]);
    assert_eq!(used_and_unused(&world), [used, json!([])]);
    let scavenged = world.json(&["-g", "scavenge"]);
    assert_eq!([&scavenged["failed"], &scavenged["cancelled"]], [1, 1]);
}

#[test]
fn qwen_counts_a_typed_skill_and_each_call_of_a_sub_agent_once_wherever_its_logs_are() {
    let world = World::new();
    let project = world.home().join("dock");
    at_home(&world, ".qwen/settings.json", r#"{"advanced": {"runtimeOutputDir": "~/out"}}"#);
    named_otherwise(&world, ".qwen/skills/broom/SKILL.md", "tidy");
    let servers = json!({"mcpServers": {"idle": {"command": "a"}, "unasked": {"command": "b"}}});
    at_home(&world, "dock/.mcp.json", servers.to_string());
    let approvals = json!({project.to_str().unwrap(): {"idle": {"status": "approved"}}});
    at_home(&world, ".qwen/mcpApprovals.json", approvals.to_string());
    let record = |kind: &str, part: Value, more: Value| {
        let mut record = json!({"uuid": format!("{part} {more}"), "sessionId": "q", "type": kind,
            "timestamp": night(-1), "cwd": project, "message": {"parts": [part]}});
        record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        record
    };
    let call = |name, args| json!({"functionCall": {"id": "0", "name": name, "args": args}});
    let reported = |agent: &str| {
        let event = json!({"event.name": "qwen-code.tool_call", "prompt_id": format!("q#{agent}#0"),
            "function_name": "mcp__sea__tides", "status": "success"});
        record("system", json!({}), json!({"systemPayload": {"uiEvent": event}}))
    };
    let typed = "Base directory for this skill: /a/broom\n\nSweep.\n<skill-args>now</skill-args>";
    let chat = [
        record("user", json!({"text": typed}), json!({})),
        record("assistant", call("agent", json!({"subagent_type": "scout"})), json!({})),
        reported("scout-with-a-file"),
        reported("scout-without"),
    ];
    at_home(&world, "out/projects/dock/chats/q.jsonl", in_lines(chat));
    let of_agent = json!({"isSidechain": true, "agentId": "scout-with-a-file"});
    let own = record("assistant", call("mcp__sea__tides", json!({})), of_agent);
    at_home(&world, "out/projects/dock/subagents/q/a.jsonl", in_lines([own]));
    let used = json!(["server/sea", "agent/scout", "skill/tidy"]);
    assert_eq!(used_and_unused(&world), [used, json!(["server/idle"])]);
    assert_eq!(world.json(&["-g", "scavenge"])["tools"], json!({"agent": 1, "sea/tides": 2}));
}

#[test]
fn pi_knows_a_skill_by_its_file_whatever_its_folder_is_called() {
    let (world, settings) = (World::new(), ".pi/agent/settings.json");
    at_home(&world, settings, r#"{"sessionDir": "~/kept"}"#);
    named_otherwise(&world, ".pi/agent/skills/broom/SKILL.md", "tidy");
    named_otherwise(&world, ".pi/agent/skills/boats/oar/SKILL.md", "row");
    let read = json!({"type": "toolCall", "id": "0", "name": "read", "arguments": {"path": "/a/broom/SKILL.md"}});
    for id in (0..10).map(|number| number.to_string()) {
        let entry = |role, content| json!({"id": format!("{role} {id}"), "message": {"role": role, "content": content}});
        let opening =
            json!({"type": "session", "id": id, "cwd": "/harbour", "timestamp": night(-1)});
        let log = [opening, entry("user", json!("Sweep up")), entry("assistant", json!([read]))];
        at_home(&world, &format!("kept/{id}.jsonl"), in_lines(log));
    }
    assert_eq!(used_and_unused(&world), [json!(["skill/tidy"]), json!(["skill/row"])]);
    world.json(&["-g", "--yes", "apply", "unused-skills-pi"]);
    let changed = fs::read_to_string(world.home().join(settings)).unwrap();
    assert_has(&changed, &["\"-skills/boats/oar/SKILL.md\""]);
}

#[test]
fn copilot_counts_a_chosen_agent_and_spares_a_skill_that_it_did_not_expand() {
    let world = World::new();
    named_otherwise(&world, ".copilot/agents/pilot.agent.md", "pilot");
    for name in ["tidy", "row"] {
        named_otherwise(&world, &format!(".copilot/skills/{name}/SKILL.md"), name);
    }
    let events = |session| {
        [
            ("session.start", json!({"sessionId": session})),
            ("subagent.selected", json!({"agentName": "pilot"})),
            ("user.message", json!({"content": "/tidy now"})),
            (
                "tool.execution_start",
                json!({"toolCallId": "0", "toolName": "skill", "arguments": {"skill": "swim"}}),
            ),
            (
                "tool.execution_complete",
                json!({"toolCallId": "0", "success": false, "error": "Skill not found: swim"}),
            ),
        ]
    };
    for session in ["a", "b"] {
        let event = |(kind, data)| json!({"type": kind, "id": format!("{kind} {session}"), "timestamp": night(-1), "data": data});
        let log = in_lines(events(session).map(event));
        at_home(&world, &format!(".copilot/session-state/{session}/events.jsonl"), log);
    }
    assert_eq!(
        used_and_unused(&world),
        [json!(["agent/pilot", "skill/swim"]), json!(["skill/row"])]
    );
    assert_eq!(each(&world.json(&["-g", "run"])["failures"], "cause"), ["missing_tool"]);
}

#[test]
fn what_works_for_claude_code_without_a_call_is_not_unused() {
    let world = World::new();
    world.install_skill(".claude/skills", "forked", "context: fork\nagent: runner\n");
    world.install(
        ".claude/agents/runner.md",
        "---\nname: runner\ndescription: Runs.\nskills: [known]\n---\n",
    );
    named_otherwise(&world, ".claude/agents/lead.md", "lead");
    let hook = json!({"type": "mcp_tool", "server": "hooked", "tool": "note"});
    world.install(
        ".claude/settings.json",
        json!({"hooks": {"Stop": [{"hooks": [hook]}]}}).to_string(),
    );
    world.install(".claude.json", r#"{"mcpServers": {"Old Charts": {"command": "charts"}}}"#);
    let skills = ["forked", "known", "mentioned", "imported", "preloaded", "scripted", "searched"];
    let tools = ["hooked", "read", "asked", "plugin_kit_db", "Old_Charts"]
        .map(|it| format!("mcp__{it}__a"));
    let preloaded = json!({"content": "<command-name>preloaded</command-name>"});
    let imported = json!([{"path": "/a/skills/imported/SKILL.md", "content": ""}]);
    world
        .claude()
        .row("agent-setting", json!({"agentSetting": "lead"}))
        .skills(&skills)
        .agents(&["lead", "runner", "worker"])
        .deferred(&tools.each_ref().map(String::as_str))
        .says("Go")
        .attach(json!({"type": "file", "filename": "/a/skills/mentioned/SKILL.md"}))
        .attach(json!({"type": "instructions", "files": imported}))
        .attach(json!({"type": "mcp_resource", "server": "read"}))
        .calls("ReadMcpResourceTool", json!({"server": "plugin:kit:db"}))
        .runs("python3 /a/skills/scripted/scripts/go.py; grep x /a/skills/searched/scripts/go.py")
        .row("user", json!({"isSidechain": true, "isMeta": true, "message": preloaded}))
        .row(
            "assistant",
            json!({"message": {}, "attributionSkill": "forked",
            "attributionAgent": "worker", "attributionMcpServer": "asked"}),
        );
    assert_eq!(used_and_unused(&world)[1], json!(["server/Old Charts", "skill/searched"]));
}

#[test]
fn a_server_whose_name_has_two_underscores_in_a_row_keeps_its_own_calls() {
    let world = World::new();
    let servers = ["Jira (work)", "acme", "acme__db", "acme__idle", "plain"];
    let servers = Value::from_iter(servers.map(|name| (name, json!({"command": "x"}))));
    world.install(".claude.json", json!({"mcpServers": servers}).to_string());
    let called = ["mcp__Jira__work___find", "mcp__acme__db__query", "mcp__plain__rows__count"];
    let idle = ["mcp__acme__ping", "mcp__acme__idle__query"];
    let session = world.claude().deferred(&[&called[..], &idle].concat()).says("Go");
    called.iter().fold(session, |session, tool| session.calls(tool, json!({})));
    let used = json!(["server/Jira (work)", "server/acme__db", "server/plain"]);
    assert_eq!(used_and_unused(&world), [used, json!(["server/acme__idle", "server/acme"])]);
}

#[test]
fn a_tool_that_is_asked_for_is_found_under_its_servers_whole_name() {
    let world = World::new();
    let tool = "mcp__acme__db__query";
    world.install(".claude.json", r#"{"mcpServers": {"acme__db": {"command": "x"}}}"#);
    for _ in 0..3 {
        world.claude().deferred(&[tool]).says(&format!("Use {tool} to count them")).works();
    }
    // Each of this word's prefixes is itself a tool's name.
    world.claude().says(&format!("Use {}x to count them", "mcp__".repeat(40))).works();
    let report = world.json(&["-g", "run"]);
    assert_eq!(each(&report["skipped"], "id"), ["acme__db/query"]);
}

#[test]
fn a_sub_agents_listing_does_not_take_the_place_of_its_sessions() {
    let world = World::new();
    let listing = json!({"type": "skill_listing", "content": "- row: Rows."});
    for (file, is_sidechain) in [("a", true), ("b", false), ("c", true)] {
        let row = json!({"type": "attachment", "sessionId": "s", "parentUuid": null, "timestamp": night(-1),
            "isSidechain": is_sidechain, "attachment": listing});
        at_home(&world, &format!(".claude/projects/shop/{file}.jsonl"), in_lines([row]));
    }
    assert_eq!(used_and_unused(&world)[1], json!(["skill/row"]));
}

#[test]
fn a_plugin_stays_if_another_needs_it_or_it_brings_more_than_skills() {
    let world = World::new();
    let names = ["idle", "base", "listed", "styled", "top"];
    let root = |name: &str| world.home().join("kits").join(name);
    let by_id = |value: &dyn Fn(&str) -> Value| {
        Value::from_iter(names.map(|it| (format!("{it}@shop"), value(it))))
    };
    let installed = json!({"plugins": by_id(&|name| json!([{"installPath": root(name)}]))});
    for (file, content) in [
        (".claude/plugins/installed_plugins.json", installed),
        (".claude/settings.json", json!({"enabledPlugins": by_id(&|_| json!(true))})),
        (".claude/plugins/known_marketplaces.json", json!({"shop": {"installLocation": root("")}})),
        (
            "kits/.claude-plugin/marketplace.json",
            json!({"plugins": [{"name": "listed", "hooks": {}}]}),
        ),
        ("kits/top/.claude-plugin/plugin.json", json!({"dependencies": ["base@shop"]})),
        ("kits/styled/output-styles/terse.md", json!("Be brief.")),
    ] {
        world.install(file, content.to_string());
    }
    let skills = names.map(|name| {
        world.install_skill(&format!("kits/{name}/skills"), &format!("{name}-help"), "");
        format!("{name}:{name}-help")
    });
    for _ in 0..10 {
        world
            .claude()
            .skills(&skills.each_ref().map(String::as_str))
            .says("Go")
            .loads("top:top-help");
    }
    let night = world.personal_night();
    let to_go = list(&night["unused"]).iter().filter(|it| it["prospect"] != "wanted");
    assert_eq!(Vec::from_iter(to_go.map(|it| &it["plugin"])), ["idle"]);
}

#[test]
fn codex_has_one_name_for_a_server_and_knows_a_skill_by_what_was_printed() {
    let world = World::new();
    let servers = ["deep-sea", "old-charts", "@port/tides"];
    world.install(
        ".codex/config.toml",
        servers.map(|it| format!("[mcp_servers.\"{it}\"]\ncommand = 'a'\n")).concat(),
    );
    world.install_skill(".agents/skills", "tidy", "");
    let printed = json!({"type": "CommandExecution", "id": "a", "command": ["cat", "SKILL.md"],
        "aggregated_output": "---\nname: tidy\n---\n"});
    world
        .codex(json!("cli"))
        .hears("developer", "<tools>\n- mcp__old_charts: Charts.\n</tools>")
        .says("Go")
        .scripts("deep-sea", "sound")
        .scripts("deep_sea", "sound")
        .scripts("@port/tides", "today")
        .row("event_msg", json!({"type": "item_completed", "item": printed}));
    let used = json!(["server/deep-sea", "server/@port_tides"]);
    assert_eq!(used_and_unused(&world), [used, json!(["server/old-charts"])]);
}

#[test]
fn a_use_that_gemini_gives_no_server_for_spares_the_sessions_servers() {
    let resource =
        "See @sea:doc://a\n--- Content from referenced files ---\nContent from @doc://a:";
    for (shown, sent, unused) in [
        ("/brief", "\"Write it.\"", json!([])),
        ("See @sea:doc://a", resource, json!(["server/idle"])),
    ] {
        let world = World::new();
        world.install(".gemini/settings.json", r#"{"mcpServers": {"sea": {}, "idle": {}}}"#);
        let said = json!({"id": "1", "type": "user", "content": sent, "displayContent": shown});
        let chat = json!({"sessionId": "g", "projectHash": "p", "startTime": night(-1), "messages": [said]});
        world.install(".gemini/tmp/p/chats/g.json", chat.to_string());
        assert_eq!(used_and_unused(&world)[1], unused, "{shown}");
    }
}
