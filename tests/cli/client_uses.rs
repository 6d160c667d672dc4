//! Ways to use a skill, a sub-agent or a server other than by a plain call. None is "never used".

use std::fs;

use serde_json::{Value, json};

use crate::clients::{OpenCode, at_home};
use crate::world::{World, assert_has, each, night};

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
