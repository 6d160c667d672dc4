//! The manifest, tiers and `discover`.

use serde_json::{Value, json};

use crate::agent::{TOOLS, Transcript};
use crate::example::example;
use crate::world::{World, about, assert_has, each, list, night, tokens};

fn found(world: &World, words: &[&str]) -> Vec<(String, String)> {
    let tools = world.json(&[&["discover"], words].concat())["tools"].take();
    each(&tools, "tool")
        .into_iter()
        .zip(each(&tools, "action"))
        .map(|(tool, action)| (tool.into(), action.into()))
        .collect()
}

fn only(tool: &str, action: &str) -> Vec<(String, String)> {
    vec![(tool.into(), action.into())]
}

#[test]
fn the_example_finds_what_each_request_needs() {
    let world = example();
    assert_eq!(found(&world, &["show me git history"]), only("code/git_log", "suggest"));
    assert_eq!(found(&world, &["the history of commits"]), only("code/git_log", "auto"));
    assert_eq!(
        found(&world, &["refactor the error handling in src/main.rs"]),
        only("code/splice_plan", "suggest")
    );
    assert_eq!(found(&world, &["read src/lib.rs"]), []);
    assert_eq!(
        found(&world, &["go on", "--recent-output", "error[E0308]: mismatched types"]),
        only("code/lsp_check", "suggest")
    );
    assert_eq!(
        found(&world, &["go on", "--recent-tool", "file_read,mcp__code__file_search"]),
        only("code/splice_plan", "suggest")
    );
    assert_eq!(found(&world, &["go on", "--recent-tool", "file_read"]), []);
    assert!(
        found(&world, &["clear my shell history"]).iter().all(|(tool, _)| tool != "code/git_log")
    );
    assert_eq!(
        found(&world, &["yes", "--earlier", "the history of commits"]),
        only("code/git_log", "suggest")
    );
    assert_eq!(
        found(&world, &["yes", "--earlier", "the history of commits", "--earlier", "thanks"]),
        []
    );

    let crawl = world.json(&["discover", "Crawl the Next.js docs and summarize each page"]);
    assert_eq!(each(&crawl["plan"], "name")[5..], ["workflow/crawl-docs", "parallel_flash"]);
    assert_eq!(each(&crawl["plan"], "stage")[4..], ["always_loaded", "workflow", "pattern"]);
    let research = world.json(&["discover", "compare https://a.example with https://b.example"]);
    assert_eq!(
        (
            &about(&research["tools"], "skill/parallel-research")["action"],
            &research["pattern"]["tool"]
        ),
        (&json!("auto"), &json!("parallel_io"))
    );
    assert_eq!(
        world.json(&["discover", "weigh the security trade-offs"])["pattern"]["tool"],
        "critical_thinking"
    );
}

#[test]
fn limits_costs_and_the_prompt() {
    let world = example();
    let (_, envelope) =
        world.envelope(&["discover", "save this as notes.md", "--limit", "4", "--prompt"]);
    let result = &envelope["result"];
    let texts = [each(&result["core"], "text"), each(&result["tools"], "text")].concat();
    assert_eq!((texts.len(), &envelope["meta"]["next_cursor"]), (9, &json!("4")));
    assert_eq!(result["total_token_cost"], texts.into_iter().map(tokens).sum::<usize>());
    assert!(list(&result["tools"]).is_sorted_by(|a, b| a["score"].as_f64() >= b["score"].as_f64()));
    assert_has(
        result["prompt"].as_str().unwrap(),
        &["## code/file_write (GATED)", "Not for: a change to a few lines", "## Common mistakes"],
    );
    let all = found(&world, &["clear my shell history", "--tools", "all"]);
    assert!(all.len() == 17 && all.iter().all(|(tool, _)| tool != "code/approval_granted"));
    world.write("templates/discovery.tera", "{{ tools | length }} tools");
    assert_eq!(world.text(&["discover", "{{ 7 * 7 }}", "--prompt"]), "5 tools\n");
}

#[test]
fn a_keyword_is_a_whole_word_that_must_agree_with_its_purpose() {
    let world = World::with_tools(&[("alpha", "First."), ("beta", "Second.")]);
    assert_has(&world.failure(&["discover", "x"], 10), &["toolhone run"]);
    world.write("tool_manifest.yaml", "tools:\n- name: alpha\n  description: 'Use for: entries of the server. Not for: timber'\n  keywords: [log]\nmcp_servers:\n  tracker: {keywords: [ticket, sprint]}\n");
    world.json(&["run"]);
    assert_eq!(found(&world, &["show the server's logs"]), only("s/alpha", "suggest"));
    assert_eq!(found(&world, &["log"]), []);
    assert!(!world.text(&["discover", "login to the server", "--limit", "2"]).contains("keyword"));
    assert_eq!(found(&world, &["move the tickets to this sprint"]), only("tracker", "auto"));
}

#[test]
fn usage_sets_the_tiers_and_the_manifest_overrules_without_being_rewritten() {
    let world = World::with_tools(&TOOLS);
    let used = |tool, sessions: std::ops::Range<u32>| {
        world.log(
            "usage.jsonl",
            sessions.map(|session| json!({"session_id": session, "tool_name": tool})),
        )
    };
    let core = || {
        world.json(&["run"]);
        each(&world.json(&["discover", "the weather forecast"])["core"], "tool").join(" ")
    };
    used("weather", 0..6);
    used("search_text", 6..10);
    assert_eq!(core(), "s/weather");
    used("search_text", 10..20);
    assert_eq!(core(), "s/search_text s/weather");
    used("search_text", 20..40);
    assert_eq!(core(), "s/search_text");
    assert_eq!(found(&world, &["the weather forecast"]), only("s/weather", "auto"));
    let manifest = "# mine\r\ntools:\r\n  search_text: {tier: internal}\r\n  find_callers: {load_trigger: always}\r\n";
    world.write("tool_manifest.yaml", manifest);
    assert_eq!(
        (core(), world.read("tool_manifest.yaml")),
        ("s/find_callers".into(), manifest.into())
    );
    assert_eq!(each(&world.json(&["load"])["tools"], "tool"), ["s/find_callers", "s/weather"]);
}

#[test]
fn check_reports_the_manifests_mistakes_by_line() {
    let world = World::with_tools(&TOOLS);
    world.write("tool_manifest.yaml", "tools:\n  weather:\n    keywrods: [rain]\n    tier: intrenal\n  wether: {}\nskills:\n  s: {path: gone/SKILL.md}\n");
    let (status, envelope) = world.envelope(&["check"]);
    let findings = list(&envelope["result"]["findings"]).iter().map(|finding| {
        format!(
            "{} {}: {}. {}\n",
            finding["line"], finding["code"], finding["message"], finding["fix"]
        )
    });
    let findings = findings.collect::<String>().replace('"', "");
    assert_eq!(status, 1);
    assert_has(
        &findings,
        &[
            "2 few-examples",
            "3 manifest: unknown field `keywrods`. Did you mean `keywords`",
            "4 manifest: unknown tier",
            "5 manifest: the catalog has no tool `wether`",
            "7 manifest: cannot read",
        ],
    );
    assert_has(&world.failure(&["run"], 2), &["tool_manifest.yaml:4"]);
    world.write("tool_manifest.yaml", "tools:\n  weather:\n    description: Use for: rain\n");
    assert_has(&world.failure(&["run"], 2), &["tool_manifest.yaml:3", "quote"]);
}

#[test]
fn the_teacher_finds_a_skill_underused() {
    let world = World::with_tools(&TOOLS);
    world.write("tool_manifest.yaml", "skills:\n  release-notes: {path: notes}\n");
    world.write("notes/SKILL.md", "---\ndescription: Draft the release notes for a version: a changelog from merged work.\n---\n");
    for number in 0..16 {
        let mut transcript = Transcript::new(&format!("s{number}"), night(-1));
        transcript.ask("draft the release notes for this version");
        match number {
            0 | 1 => transcript.call("Skill", json!({"skill": "release-notes"}), None).say("Done."),
            _ => transcript
                .call("Bash", json!({"command": "make notes"}), None)
                .say("Done.")
                .ask("No, that's wrong."),
        };
        world.log(&format!("{number}.jsonl"), transcript.lines);
    }
    let report = world.json(&["run"]);
    let finding = about(&report["teach"]["findings"], "skill/release-notes");
    assert_eq!(
        (&finding["verdict"], &finding["missed"], &finding["opportunities"]),
        (&json!("underused"), &json!(14), &json!(16))
    );
    assert!(!world.text(&["compress", "--export", "mcp"]).contains("release"));
}

#[test]
fn discoveries_are_journalled_without_the_request_and_teach_the_manifest() {
    let world = World::with_tools(&TOOLS);
    world.write("tool_manifest.yaml", "tools:\n  search_text: {keywords: [tomorrow]}\n");
    world.json(&["run"]);
    for session in ["a", "b", "c"] {
        let request = format!("will I need an umbrella tomorrow, asks {}", session.to_uppercase());
        world.json(&["discover", &request, "--session", session]);
        world.json(&["record", "--session", session, "--tool", "weather", "--context", &request]);
    }
    let listed: Value = world.json(&["audit", "--session", "b"])["entries"].take();
    assert_eq!(
        (list(&listed).len(), &listed[0]["details"]["tools"]),
        (1, &json!([{"tool": "s/search_text", "reasons": ["keyword `tomorrow`"]}]))
    );
    assert!(!json!(world.journal("discovery")).to_string().contains("umbrella"));
    assert_has(
        &world.json(&["run"])["actions"].to_string(),
        &[
            "Give s/weather keywords",
            "umbrella",
            "keyword `tomorrow` fired 3 times and never led to a call",
        ],
    );
}

#[test]
fn keywords_spread_over_turns_are_a_suggestion() {
    let world = World::with_tools(&TOOLS);
    world.write("tool_manifest.yaml", "tools:\n  weather: {keywords: [rain, snow, wind, fog]}");
    world.json(&["run"]);
    let turns = ["rain", "--earlier=fog", "--earlier=wind", "--earlier=snow"];
    assert_eq!(found(&world, &turns), only("s/weather", "suggest"));
}

#[test]
fn what_is_hidden_or_on_trial_is_so_for_discovery_without_waiting_for_a_night() {
    let world = crate::example::copy_of_example(&["catalog", "tool-usage-metrics"]);
    world.json(&["run", "--set", "experiments.require_approval=true"]);
    let promotes = || {
        world.text(&["discover", "git history", "--prompt"]).contains("where `code/git_log` fits")
    };
    assert!(promotes());
    world.json(&["experiment", "start", "git_log"]);
    assert!(!promotes());
    world.write("tool_manifest.yaml", "tools:\n  git_log: {tier: internal}");
    world.json(&["compress"]);
    assert!(!world.text(&["discover", "git history", "--tools", "all"]).contains("git_log"));
}

#[test]
fn an_entry_that_hides_or_gates_is_never_dropped_for_doubt() {
    let world = World::with_tools(&TOOLS);
    world.write("catalog/t.json", world.read("catalog/s.json"));
    for (entries, complaint) in [
        ("weather: {gated: true}", "could mean s/weather and t/weather"),
        ("s/weather: {tier: internal}\n  mcp__s__weather: {}", "already on line 2"),
    ] {
        world.write("tool_manifest.yaml", format!("tools:\n  {entries}"));
        assert_has(&world.failure(&["run"], 2), &[complaint]);
    }
}

#[test]
fn a_discovered_tool_has_its_sessions_text_and_the_exposure_is_recorded() {
    let world = example();
    for session in world.sessions_by_arm("code/git_log") {
        let found = world.json(&["discover", "show me git history", "--session", &session]);
        let loaded = world.json(&["load", "--dry-run", "--session", &session]);
        assert_eq!(found["tools"][0]["text"], about(&loaded["tools"], "code/git_log")["text"]);
        let texts = [each(&found["core"], "text"), each(&found["tools"], "text")].concat();
        assert_eq!(found["total_token_cost"], texts.into_iter().map(tokens).sum::<usize>());
    }
    assert_eq!(each(&json!(world.journal("exposure")), "tool"), ["code/git_log"; 2]);
}
