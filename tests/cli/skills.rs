//! Skills and sub-agents as tools: from the disk or a listing to a trial and the hook.

use serde_json::{Value, json};

use crate::transcripts::lines;
use crate::world::{World, about, assert_has, each, files_under, list};

/// What the personal workspace's hook adds to a session of the client in the project.
fn hook(world: &World, client: &str, session: &str) -> String {
    let event = json!({"session_id": session, "cwd": world.project()}).to_string();
    String::from_utf8(world.piped(&["-g", "hook", "--client", client], event.as_bytes()).stdout)
        .unwrap()
}

fn pin(world: &World, id: &str) {
    world.install(&format!(".local/share/toolhone/augmented/{id}-persuasive.md"), "Reach for it.");
    world.json(&["-g", "experiment", "pin", id]);
}

fn claude_plugin(world: &World, name: &str, is_enabled: bool) -> String {
    let root = format!(".claude/plugins/cache/market/{name}/1.0.0");
    let (id, installs) =
        (format!("{name}@market"), json!([{"installPath": world.home().join(&root)}]));
    world.install(
        ".claude/plugins/installed_plugins.json",
        json!({"plugins": {&id: installs}}).to_string(),
    );
    world.install(".claude/settings.json", json!({"enabledPlugins": {id: is_enabled}}).to_string());
    root
}

#[test]
fn each_clients_places_are_read() {
    let world = World::new();
    let plugin = claude_plugin(&world, "kit", true);
    let folders = [
        ".claude/skills",
        "shop/.claude/skills",
        &format!("{plugin}/skills"),
        ".codex/skills/deep/er",
        ".agents/skills",
        "shop/.agents/skills",
        ".codex/plugins/cache/market/box/2/skills",
        ".gemini/skills",
        ".gemini/extensions/ext/skills",
    ];
    for (number, folder) in folders.iter().enumerate() {
        world.install_skill(folder, &format!("s{number}"), "");
    }
    world.install("shop/.claude/commands/git/tidy.md", "Tidy the branches.");
    world.install(".claude/agents/team/any.md", "---\nname: scout\ndescription: Scouts.\n---\n");
    world.install(".gemini/agents/any.md", "---\nname: porter\ndescription: Carries.\n---\n");
    world.install(
        ".codex/agents/any.toml",
        "name = 'clerk'\ndescription = 'Files.'\ndeveloper_instructions = 'x'",
    );
    world.install(".codex/config.toml", "[plugins.'box@market']\nenabled = true");
    world.claude().says("go").works();
    world.codex(json!("cli")).says("go");
    let expected = "agent/clerk agent/porter agent/scout skill/box:s6 skill/git:tidy skill/kit:s2 \
        skill/s0 skill/s1 skill/s3 skill/s4 skill/s5 skill/s7 skill/s8";
    assert_eq!(each(&world.personal_night()["tools"], "tool").join(" "), expected);
    assert_has(
        &world.text(&["-g", "describe", "git:tidy"]),
        &["Tidy the branches.", "~/shop/.claude/commands"],
    );
}

#[test]
fn a_plugins_servers_and_tools_known_by_name_are_learnt() {
    let world = World::new();
    let root = claude_plugin(&world, "kit", true);
    world.install(&format!("{root}/.mcp.json"), json!({"stock": {"command": "x"}}).to_string());
    assert_eq!(each(&world.json(&["init"])["servers"], "server"), ["plugin_kit_stock"]);
    claude_plugin(&world, "kit", false);
    assert_eq!(each(&world.json(&["init"])["servers"], "server"), [""; 0]);

    world.claude().deferred(&["mcp__till__ring"]).says("go").works();
    world.personal_night();
    assert_has(&world.text(&["-g", "describe", "ring"]), &["till/ring", "known only by name"]);
}

#[test]
fn a_skipped_skill_gets_a_draft_a_trial_and_the_hook_and_no_tracked_file() {
    let world = World::with_tools(&[("count_items", "Count the stock.")]);
    for _ in 0..8 {
        world
            .claude()
            .skills(&["cut-release", "go"])
            .types("go", "Invoke the `cut-release` skill.")
            .works();
    }
    world.json(&["init"]);
    let report = world.json(&["run"]);
    assert_eq!(about(&report["teach"]["findings"], "skill/cut-release")["verdict"], "underused");
    assert_eq!(
        about(&report["experiments"], "skill/cut-release")["state"],
        "draft",
        "it has hints"
    );
    world.json(&["experiment", "start", "cut-release"]);
    assert_has(
        about(&report["tools"], "skill/cut-release")["card"].as_str().unwrap(),
        &["Does the cut-release job"],
    );
    let said = world.sessions_by_arm("skill/cut-release").map(|session| {
        let event = json!({"session_id": session, "cwd": world.project()}).to_string();
        String::from_utf8(world.piped(&["hook"], event.as_bytes()).stdout).unwrap()
    });
    assert_has(&said[0], &["The skill cut-release", "load this skill at that step"]);
    assert_eq!(said[1], "");

    world.json(&["compress", "--export", "llms", "--out", "site"]);
    world.json(&["load", "--level", "index", "--into", "AGENTS.md"]);
    let tracked = world
        .tracked_files()
        .into_iter()
        .map(|(path, bytes)| format!("{path:?}{}", String::from_utf8_lossy(&bytes)));
    let tracked: String = tracked.collect();
    assert!(tracked.contains("count_items") && !tracked.contains("cut-release"), "{tracked}");
    assert_eq!(world.warnings(&["run"]), "");

    world.json(&["forget", "--project", "shop", "--yes"]);
    assert!(
        !files_under(&world.path(".toolhone/learnt"))
            .keys()
            .any(|path| path.starts_with("compressed"))
    );
}

#[test]
fn a_skill_that_the_model_may_not_call_is_never_promoted_or_missed() {
    let world = World::new();
    world.install_skill(".claude/skills", "open", "");
    world.install_skill(".claude/skills", "by-hand", "disable-model-invocation: true\n");
    world.install_skill("shop/.agents/skills", "shared", "");
    let off = world.install_skill(".codex/skills", "off", "");
    world.install(
        ".codex/config.toml",
        format!("[[skills.config]]\npath = {off:?}\nenabled = false\n"),
    );
    world.install_skill(".codex/skills", "explicit", "");
    world.install(
        ".codex/skills/explicit/agents/openai.yaml",
        "policy:\n  allow_implicit_invocation: false\n",
    );
    world.codex(json!("cli")).says("go");
    for _ in 0..2 {
        world.claude().types("go", "Invoke the `by-hand` skill.").works();
    }
    assert_eq!(world.personal_night()["skipped"], json!([]));
    for name in ["open", "by-hand", "shared", "off", "explicit"] {
        pin(&world, &format!("skill/{name}"));
    }
    for (client, only) in [("claude-code", "The skill open"), ("codex", "The skill shared")] {
        let said = hook(&world, client, "s1");
        assert!(said.contains(only) && said.matches("The skill").count() == 1, "{said}");
    }
}

#[test]
fn codex_lists_mentions_and_reads_its_skills() {
    let world = World::new();
    let listing = "<skills_instructions>\n### Available skills\n- Pack Boxes: Packs. (file: /s/packing/SKILL.md)\n\
        - ship: (file: r0/ship/SKILL.md)\n- idle: (file: r0/idle/SKILL.md)\n</skills_instructions>";
    (world.codex(json!("cli")).hears("developer", listing).says("$ship it"))
        .hears("user", "<skill>\n<name>ship</name>\n---\nname: ship\n---\nSteps.\n</skill>")
        .runs("cat /s/packing/SKILL.md");
    let report = world.personal_night();
    assert_eq!(lines(&report["used"], &["id", "uses"]), ["skill/Pack Boxes 1", "skill/ship 1"]);
    assert_eq!(each(&report["unused"], "id"), ["skill/idle"]);
    assert_eq!(about(&report["teach"]["findings"], "skill/Pack Boxes")["missed"], 0);
}

#[test]
fn a_server_keeps_its_calls_however_its_name_is_respelt() {
    for (server, logged) in [("my-till", "my_till"), ("my__till", "my__till")] {
        let world = World::new();
        world.write(
            &format!("catalog/{server}.json"),
            json!({"tools": [{"name": "ring"}]}).to_string(),
        );
        world.claude().says("ring it up").calls(&format!("mcp__{logged}__ring"), json!({})).ends();
        let report = world.json(&["run", "../home/.claude/projects"]);
        assert_eq!(lines(&report["used"], &["id", "calls"]), [format!("server/{server} 1")]);
    }
}

#[test]
fn a_maintainer_imports_a_folder_and_check_names_what_a_client_would_refuse() {
    let world = World::new();
    let skill = |name: &str, fields: &str| {
        world.write(
            &format!("kit/skills/{name}/SKILL.md"),
            format!("---\r\nname: {name}\r\n{fields}\r\n---\r\nSteps."),
        );
    };
    skill("loose", "description: Packs boxes: small ones first.\nargument-hint: [size] [count]");
    skill("wrapped", "description: Ships the parcels\n  in two ways: rail and road.");
    skill("hashed", "description: Posts the daily takings to #sales every evening.");
    world.write(
        "kit/agents/scout.md",
        "---\nname: scout\ndescription: Looks for empty shelves.\n---\n",
    );
    world
        .write("more/solo/SKILL.md", "---\nname: solo\ndescription: Sweeps the shop floor.\n---\n");
    assert_eq!(
        lines(&world.json(&["import", "kit"])["servers"], &["server", "tools"]),
        ["agent 1", "skill 3"]
    );
    assert_eq!(world.json(&["import", "more"])["servers"][0]["tools"], 4);
    assert_eq!(
        world.json(&["describe", "wrapped"])["description"],
        "Ships the parcels in two ways: rail and road."
    );
    world.json(&["compress"]);
    assert_has(&world.read("compressed/skill/loose.json"), &["Packs boxes"]);

    world.write("more/solo/SKILL.md", "---\nname: solo\ndescription: Mops the shop floor.\n---\n");
    let (status, checked) = world.envelope(&["check"]);
    let findings: &Value = &checked["result"]["findings"];
    let expected =
        ["front-matter skill/hashed 3", "front-matter skill/wrapped 3", "drift skill/solo null"];
    assert_eq!(
        (status, lines(findings, &["code", "tool", "line"])),
        (1, expected.map(String::from).into())
    );
    assert_has(list(findings)[1]["message"].as_str().unwrap(), &["Codex will not load it"]);
    assert_has(&world.failure(&["import", "compressed"], 2), &["has no SKILL.md"]);
}
