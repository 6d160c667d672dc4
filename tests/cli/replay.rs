//! Paired replay, against a scripted model that goes by marks in the descriptions.

use serde_json::{Value, json};

use crate::agent::{DRAFT, TOOL, TOOLS};
use crate::world::{Received, World, about, assert_has, each, list, mock_http};

const BETTER: &str = "List a function's callers. EAGER.";
const WORSE: &str = "List a function's callers. SHY.";
const GREEDY: &str = "List a function's callers. GREEDY.";

/// The lines of a question's list of tools, and its request.
pub fn question(body: &Value) -> (Vec<&str>, &str) {
    let system =
        body["system"][0]["text"].as_str().or(body["messages"][0]["content"].as_str()).unwrap();
    let request = list(&body["messages"]).last().unwrap()["content"].as_str().unwrap();
    (system.lines().filter_map(|line| line.strip_prefix("- ")).collect(), request)
}

/// With the present text it finds the tool for every third request of its own.
pub fn choice(body: &Value) -> &'static str {
    let (tools, request) = question(body);
    let says =
        |mark| tools.iter().any(|line| line.starts_with("find_callers") && line.contains(mark));
    let number: u32 = request.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(1);
    match request.contains("calls") {
        _ if says("GREEDY") => "find_callers",
        true if says("EAGER") || (number.is_multiple_of(3) && !says("SHY")) => "find_callers",
        true => "search_text",
        false => "weather",
    }
}

pub fn with_model(
    settings: &str,
    answer: impl Fn(&Value) -> Value + Send + 'static,
) -> (World, Received) {
    let (address, received) = mock_http(move |_, body| {
        (
            200,
            String::new(),
            json!({"choices": [{"message": {"content": answer(body).to_string()}}]}).to_string(),
        )
    });
    let world = World::with_tools(&TOOLS);
    world.write(
        "../home/.config/toolhone/config.toml",
        format!("[judge.llm]\nurl = '{address}'\n{settings}"),
    );
    (world, received)
}

pub fn log_requests(world: &World) {
    let record = |number: u32| {
        let (context, tool, decision) = match number % 5 {
            0 => ("rain in the city", "weather", "used"),
            1 => ("who calls the function", "find_callers", "used"),
            _ => ("who calls the function", "find_callers", "missed"),
        };
        let instead = (decision == "missed").then_some("search_text");
        json!({"session_id": number, "context": format!("{context} {number}"), "tool_name": tool, "usage_decision": decision, "alternative_tool": instead, "outcome": "success"})
    };
    world.log("usage.jsonl", (0..100).map(record));
}

fn with_draft(text: &str, settings: &str) -> (World, Received) {
    let (world, received) = with_model(settings, |body| json!({"tool": choice(body)}));
    log_requests(&world);
    world.write(DRAFT, text);
    (world, received)
}

fn replay(world: &World) -> Value {
    world.json(&["experiment", "replay", TOOL, "--yes"])
}

#[test]
fn it_asks_first_stops_when_it_knows_and_asks_nothing_twice() {
    let (world, received) = with_draft(BETTER, "");
    assert_has(&world.failure(&["experiment", "replay", TOOL], 2), &["up to 120 calls", "--yes"]);
    assert_has(&world.text(&["experiment", "replay", TOOL, "--dry-run"]), &["120 calls"]);
    assert!(received.lock().unwrap().is_empty());

    let result = replay(&world);
    assert_eq!(
        [&result["verdict"], &result["won"], &result["lost"], &result["stolen"]],
        [&json!("better"), &json!(7), &json!(0), &json!(0)]
    );
    assert_eq!(each(&result["differed"], "draft"), ["find_callers"; 7]);
    let calls = received.lock().unwrap().len() as u64;
    assert!(calls < 2 * result["pairs"].as_u64().unwrap() + 6 && calls < 60, "{calls}");
    assert_eq!(replay(&world)["differed"], result["differed"]);
    assert_eq!(received.lock().unwrap().len() as u64, calls);
    let listed = world.text(&["experiment", "list"]);
    assert!(listed.contains("replayed better") && !listed.contains("kept"), "{listed}");
}

#[test]
fn the_order_holds_within_a_pair_and_varies_between_batches() {
    let (world, received) = with_draft("An equal text.", "");
    let result = replay(&world);
    assert_eq!((&result["verdict"], &result["pairs"]), (&json!("unclear"), &json!(60)));
    let (received, mut orders) = (received.lock().unwrap(), std::collections::BTreeMap::new());
    for (tools, request) in received.iter().map(|(_, body)| question(body)) {
        let order: Vec<&str> = tools.iter().map(|line| line.split(':').next().unwrap()).collect();
        assert_eq!(*orders.entry(request).or_insert(order.clone()), order);
    }
    for place in 0..3 {
        assert!(orders.values().any(|order| order[place] == "find_callers"));
    }
    assert_eq!(orders.keys().filter(|request| request.contains("rain")).count(), 20);
    assert!(received.iter().all(|(_, body)| body["tools"].is_null()));
}

#[test]
fn an_interrupted_replay_goes_on_where_it_stopped() {
    let (world, received) = with_draft(BETTER, "max_calls = 9");
    assert_eq!(replay(&world)["is_finished"], false);
    assert!(world.json(&["experiment", "list"])["experiments"][0]["replayed"].is_null());
    let last = (0..6).map(|_| replay(&world)).last().unwrap();
    let (whole, all) = with_draft(BETTER, "");
    assert_eq!(last["differed"], replay(&whole)["differed"]);
    assert_eq!(received.lock().unwrap().len(), all.lock().unwrap().len());
}

#[test]
fn a_night_replays_each_draft_and_a_worse_one_never_starts() {
    for (text, verdict, state) in
        [(BETTER, "better", "running"), (WORSE, "worse", "reverted"), (GREEDY, "worse", "reverted")]
    {
        let (world, _) = with_draft(text, "");
        world.json(&["run"]);
        let night = world.json(&["run"]);
        let trial = about(&night["experiments"], TOOL);
        assert_eq!([&trial["replayed"]["verdict"], &trial["state"]], [verdict, state], "{text}");
        assert_eq!(trial["started"].is_null(), verdict == "worse");
        assert_has(&world.text(&["report", "--markdown", "-"]), &[&format!("replayed {verdict}")]);
        if verdict == "worse" {
            assert_has(&world.failure(&["experiment", "start", TOOL], 10), &["replayed worse"]);
            world.write(DRAFT, BETTER);
            assert_eq!(world.json(&["experiment", "start", TOOL])["state"], "running");
        }
    }
}

#[test]
fn a_draft_waits_while_the_model_is_down() {
    let (world, _) = with_draft(BETTER, "");
    world.write(
        "../home/.config/toolhone/config.toml",
        "[judge.llm]\ncommand = ['sh', '-c', 'echo Not signed in >&2; exit 1']\nretries = 0",
    );
    assert_has(&world.warnings(&["run"]), &["Not signed in"]);
    assert_has(&world.text(&["experiment", "list"]), &["[draft]", "waits for its replay"]);
}

#[test]
fn only_the_tools_on_offer_are_listed_and_of_many_the_nearest() {
    let (world, received) = with_model("", |body| json!({"tool": choice(body)}));
    let record = |number| json!({"session_id": number, "context": format!("who calls the function that has this text {number}"), "tool_name": "find_callers", "usage_decision": "missed", "tools": ["find_callers", "weather"]});
    world.log("usage.jsonl", (0..4).map(record));
    world.write(DRAFT, BETTER);
    let listed = || {
        let bodies = std::mem::take(&mut *received.lock().unwrap());
        let mut names: Vec<String> = bodies
            .iter()
            .flat_map(|(_, body)| question(body).0)
            .map(|line| line.split(':').next().unwrap().into())
            .collect();
        names.sort();
        names.dedup();
        names
    };
    replay(&world);
    assert_eq!(listed(), ["find_callers", "weather"]);

    world.json(&["forget", "--before", "2026-11-02"]);
    world.write(
        "tests.json",
        json!([{"query": "which lines match, and who calls it", "should_trigger": true}])
            .to_string(),
    );
    world.json(&[
        "experiment",
        "replay",
        TOOL,
        "--yes",
        "--requests",
        "tests.json",
        "--set",
        "judge.llm.max_tools=2",
    ]);
    assert_eq!(listed(), ["find_callers", "search_text"]);
}

#[test]
fn labelled_requests_that_shaped_the_draft_are_not_replayed() {
    let (world, received) = with_model("", |body| json!({"tool": choice(body)}));
    assert_has(
        &world.failure(&["experiment", "replay", "weather", "--yes"], 10),
        &["no request to replay"],
    );
    let tests = (0..12).map(
        |number| json!({"query": format!("who calls helper {number}?"), "should_trigger": true}),
    );
    let tests = tests.chain((0..3).map(
        |number| json!({"query": format!("is it sunny on day {number}"), "should_trigger": false}),
    ));
    world.write("tests.json", Value::from_iter(tests).to_string());
    let result = world.json(&["experiment", "replay", TOOL, "--yes", "--requests", "tests.json"]);
    let draft = world.read(result["path"].as_str().unwrap());
    assert_eq!((draft.matches("who calls helper").count(), &result["pairs"]), (4, &json!(10)));
    assert!(!world.path(DRAFT).exists(), "it quotes requests, so it is not tracked unread");
    for (_, body) in received.lock().unwrap().iter() {
        let asked: Value = serde_json::from_str(question(body).1).unwrap();
        assert!(!draft.contains(asked["request"].as_str().unwrap()), "{asked}");
    }
}

#[test]
fn an_anthropic_endpoint_is_asked_in_its_own_terms() {
    let (address, received) = mock_http(|_, body| {
        match body["output_config"].is_null() {
        true => (200, String::new(), json!({"content": [{"type": "thinking", "thinking": "{}"}, {"type": "text", "text": choice(body)}]}).to_string()),
        false => (400, String::new(), json!({"error": {"message": "output_config: not supported"}}).to_string()),
    }
    });
    let (world, _) = with_draft(BETTER, "");
    world.write(
        "../home/.config/toolhone/config.toml",
        format!("[judge.llm]\nurl = '{address}/v1/messages'\napi_key_env = 'HOME'"),
    );
    assert_eq!(replay(&world)["verdict"], "better");
    let (head, body) = received.lock().unwrap().pop().unwrap();
    assert_has(&head, &["post /v1/messages ", "\nx-api-key: ", "\nanthropic-version: 2023-06-01"]);
    assert!(
        body["max_tokens"].is_u64()
            && body["system"][0]["cache_control"].is_object()
            && list(&body["messages"]).len() == 1
    );
}

#[test]
fn a_client_is_run_with_everything_off_and_gets_no_mention_to_expand() {
    let codex = r#"case "$1" in
        features) echo "hooks  stable  true"; echo "pets  stable  true" ;;
        mcp) echo '[{"name": "my.server"}]' ;;
        debug) echo '{"models": [{"slug": "m", "tool_mode": "code_mode_only"}]}' ;;
        *) { echo "$@"; cat models.json -; } >> "$HOME/asked"; echo find_callers ;;
    esac"#;
    for (client, program, script, expected) in [
        (
            "claude-code",
            "claude",
            r#"{ echo "$@"; cat; } >> "$HOME/asked"; echo find_callers"#,
            &["--safe-mode", "--tools= ", "--no-session-persistence"],
        ),
        (
            "codex",
            "codex",
            codex,
            &[
                "--ephemeral",
                r#"features.hooks=false --config=web"#,
                r#"{"my.server"={enabled=false}}"#,
            ],
        ),
    ] {
        let world = World::with_tools(&TOOLS);
        world.script(program, script);
        world.write(DRAFT, BETTER);
        world.write(
            "labelled-requests.jsonl",
            json!({"request": "/clear who calls @secret.txt or $skill", "tools": ["find_callers"]})
                .to_string(),
        );
        let result = world.json(&[
            "experiment",
            "replay",
            TOOL,
            "--yes",
            "--set",
            &format!("judge.llm.client={client}"),
        ]);
        assert_eq!(result["chosen"]["draft"], json!({"count": 1, "total": 1}));
        let asked = world.read("../home/asked");
        assert_has(&asked, expected);
        assert!(
            asked.contains(r#"{"request":"/clear who calls \u0040secret.txt or \u0024skill"}"#)
                && !asked.contains("code_mode_only"),
            "{asked}"
        );
    }
}

#[test]
fn a_model_is_shown_the_failures_and_replay_picks_among_its_sound_candidates() {
    let writing = |texts: [&'static str; 3]| {
        let written = std::sync::atomic::AtomicUsize::new(0);
        let (world, received) = with_model("write_drafts = true", move |body| {
            match body.to_string().contains("persuades") {
                true => {
                    json!({"text": texts[written.fetch_add(1, std::sync::atomic::Ordering::Relaxed)]})
                }
                false => json!({"tool": choice(body)}),
            }
        });
        log_requests(&world);
        (world, received)
    };
    let (world, received) = writing([GREEDY, BETTER, WORSE]);
    let draft = world.json(&["augment", TOOL])["drafts"][0].take();
    let text = world.read(draft["path"].as_str().unwrap());
    assert!(draft["by_model"] == true && !world.path(DRAFT).exists());
    assert_has(&text, &[BETTER, "Example: `find_callers({})`", "Do not use"]);
    let seen: Vec<String> = std::mem::take(&mut *received.lock().unwrap())
        .iter()
        .map(|(_, body)| question(body).1.into())
        .collect();
    assert_has(
        seen.iter().find(|it| it.contains("should_be_chosen_for")).unwrap(),
        &["who calls the function"],
    );
    assert_eq!(replay(&world)["verdict"], "better");
    assert!(
        received
            .lock()
            .unwrap()
            .iter()
            .all(|(_, body)| !seen.iter().any(|it| it == question(body).1))
    );
    assert_eq!(
        about(&world.json(&["run"])["experiments"], TOOL)["state"],
        "draft",
        "nobody has read it"
    );

    for (text, flaw) in [
        ("It is 1000 times faster. EAGER.", "made a claim"),
        ("EAGER. Use it instead of Read.", "another job"),
        ("EAGER: callers, calls, sites, uses, refs, users, usages", "whole sentences"),
    ] {
        let (world, _) = writing([text; 3]);
        assert_has(&world.warnings(&["augment", TOOL]), &[flaw]);
        assert!(!world.read(DRAFT).contains("EAGER"));
    }
}
