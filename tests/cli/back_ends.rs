//! The optional judges: a language model (here a scripted mock) and sentence embeddings.

use serde_json::{Value, json};

use crate::agent::{TOOL, TOOLS};
use crate::world::{Received, World, about, assert_has, mock_http};

/// Six failed requests whose words lean to `weather`, and a mock that answers with `answer`.
fn with_model(
    settings: &str,
    answer: impl Fn(&Value) -> (u16, String) + Send + 'static,
) -> (World, Received) {
    let (address, received) = mock_http(move |_, request| {
        let (status, content) = answer(request);
        (status, String::new(), json!({"choices": [{"message": {"content": content}}]}).to_string())
    });
    let world = World::with_tools(&TOOLS);
    world.write("toolhone.toml", format!("[judge.llm]\nurl = \"{address}/v1\"\n{settings}\n"));
    world.json(&["allow"]);
    let record = |number| json!({"session_id": number, "context": format!("weather forecast city function {number}, ask me@example.org"), "outcome": "failure"});
    world.log("usage.jsonl", (0..6).map(record));
    (world, received)
}

fn agreeable(request: &Value) -> (u16, String) {
    let is_selection = request["temperature"] == 0.15;
    let answer = if is_selection {
        json!({"tool": TOOL, "confidence": 0.9})
    } else {
        json!({"approved": true, "confidence": 0.8})
    };
    (200, format!("<think>{{\"tool\": \"none\"}}</think>{answer}"))
}

fn missed(world: &World, tool: &str) -> Value {
    about(&world.json(&["teach"])["findings"], tool)["missed"].clone()
}

#[test]
fn the_model_selects_then_reviews_and_is_asked_only_once() {
    let (world, received) = with_model("", agreeable);
    assert_eq!((missed(&world, TOOL), missed(&world, "s/weather")), (json!(6), json!(0)));
    let received = received.lock().unwrap();
    assert_eq!(
        (received.len(), &received[1].1["temperature"], &received[0].1["response_format"]["type"]),
        (12, &json!(0.3), &json!("json_schema"))
    );
    assert!(received.iter().all(|(head, body)| head.starts_with("post /v1/chat/completions")
        && !body.to_string().contains("me@example.org")));
}

#[test]
fn a_review_can_overturn_and_an_invented_tool_is_refused() {
    let (world, _) = with_model("", |request| {
        if request["temperature"] == 0.15 {
            agreeable(request)
        } else {
            (200, "{\"approved\": false, \"confidence\": 0.9}".into())
        }
    });
    assert_eq!((missed(&world, TOOL), missed(&world, "s/weather")), (json!(0), json!(0)));
    let (world, _) = with_model("retries = 0", |_| {
        (200, "{\"tool\": \"s/teleport\", \"confidence\": 1}".into())
    });
    assert_has(&world.warnings(&["teach"]), &["no usable answer"]);
    assert_eq!(missed(&world, "s/weather"), 6);
}

#[test]
fn calls_are_capped_retried_and_limited_in_time() {
    let (world, received) = with_model("max_calls = 4", agreeable);
    assert_has(&world.warnings(&["teach"]), &["max_calls"]);
    assert_eq!(received.lock().unwrap().len(), 4);
    let (world, received) = with_model("retries = 1", |_| (503, String::new()));
    assert_has(&world.warnings(&["teach"]), &["503", "built-in judge stood in"]);
    assert_eq!(received.lock().unwrap().len(), 2);
    let (world, _) = with_model("retries = 0\ntimeout_seconds = 1", |request| {
        std::thread::sleep(std::time::Duration::from_secs(20));
        agreeable(request)
    });
    assert_has(&world.warnings(&["teach"]), &["timeout"]);
}

#[test]
#[cfg(unix)]
fn a_command_can_be_the_model() {
    let (world, _) = with_model("", agreeable);
    world.write(
        "model.sh",
        format!(
            "grep -q temperature && echo '{}'",
            json!({"tool": TOOL, "approved": true, "confidence": 0.9})
        ),
    );
    world.write("toolhone.toml", "[judge.llm]\ncommand = [\"sh\", \"model.sh\"]\n");
    world.json(&["allow"]);
    assert_eq!(missed(&world, TOOL), 6);
}

#[test]
#[cfg(feature = "embeddings")]
fn embeddings_are_never_fetched_unasked() {
    let (world, _) = with_model("", agreeable);
    world.write("toolhone.toml", "[judge]\nembeddings = true\n");
    assert_has(&world.failure(&["teach"], 2), &["toolhone model fetch"]);
}

#[test]
#[ignore = "needs the embedding model, in the folder that TOOLHONE_TEST_MODEL names"]
#[cfg(feature = "embeddings")]
fn embeddings_match_by_meaning_and_are_cached() {
    let world = World::with_tools(&TOOLS);
    world.write(
        "toolhone.toml",
        format!(
            "[judge]\nembeddings = true\nmodel_folder = {:?}\n",
            std::env::var("TOOLHONE_TEST_MODEL").unwrap()
        ),
    );
    world.write(
        "cases.jsonl",
        json!({"request": "will it rain tomorrow? İ 비 雨 café", "tools": ["weather"]}).to_string(),
    );
    let top_1 = |backend| {
        world.json(&["eval", "cases.jsonl", "--backend", backend])["variants"][0]["top_1"].clone()
    };
    assert_eq!((top_1("lexical"), top_1("embeddings")), (json!(0.0), json!(1.0)));
    let cached = crate::world::files_under(&world.path(".toolhone/cache"));
    top_1("embeddings");
    assert!(
        !cached.is_empty() && crate::world::files_under(&world.path(".toolhone/cache")) == cached
    );
}

#[test]
fn a_reasoning_model_behind_azure_is_heard_after_its_pause() {
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let (address, received) = mock_http(move |_, request| {
        let refusal = |message: String| json!({"error": {"message": message}}).to_string();
        match ["max_tokens", "temperature"].iter().find(|field| !request[field].is_null()) {
            Some(field) => (400, String::new(), refusal(format!("Unsupported: '{field}'"))),
            None if is_first.swap(false, std::sync::atomic::Ordering::Relaxed) => {
                (429, "Retry-After: 0\r\n".into(), refusal("Slow down".into()))
            }
            None => (
                200,
                String::new(),
                json!({"tool": TOOL, "approved": true, "confidence": 0.9}).to_string(),
            ),
        }
    });
    let (world, _) = with_model("", agreeable);
    let settings =
        format!("[judge.llm]\nurl = '{address}/judge?api-version=1'\napi_key_env = 'HOME'");
    world.write("toolhone.toml", settings);
    world.json(&["allow"]);
    assert_eq!(missed(&world, TOOL), 6);
    let (head, request) = received.lock().unwrap().pop().unwrap();
    assert_has(&head, &["post /judge/chat/completions?api-version=1 ", "\napi-key: "]);
    assert!(request["max_completion_tokens"].is_u64());
}

#[test]
fn a_providers_refusal_is_quoted_and_a_long_pause_is_not_cut_short() {
    let (address, received) = mock_http(|_, _| {
        (
            429,
            "Retry-After: 900\r\n".into(),
            json!({"error": {"message": "Out of credit"}}).to_string(),
        )
    });
    let (world, _) = with_model("", agreeable);
    assert_has(
        &world.warnings(&["teach", "--set", &format!("judge.llm.url={address}")]),
        &["Out of credit"],
    );
    assert_eq!(received.lock().unwrap().len(), 1);
}

#[test]
#[cfg(feature = "embeddings")]
fn a_model_with_another_hash_is_not_kept() {
    let (hub, received) = mock_http(|_, _| (200, String::new(), "{}".into()));
    let world = World::with_tools(&TOOLS);
    assert_has(&world.failure(&["model", "fetch", "--hub", &hub], 70), &["another hash"]);
    assert!(!received.lock().unwrap()[0].0.contains("/main/"));
    assert!(!world.path(".toolhone/model/tokenizer.json").exists());
}

#[test]
#[cfg(not(feature = "embeddings"))]
fn a_build_without_the_runtime_says_how_to_get_it() {
    assert_has(
        &World::new().failure(&["model", "fetch", "--hub", "http://127.0.0.1:9"], 10),
        &["--features embeddings"],
    );
}
