//! Real catalogs, logs and labelled requests, which are too large to keep here. They are read from
//! the folder that `TOOLHONE_TEST_DATA` names, by default `../shared`; without it these tests fail.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::cards::sound_card;
use crate::scavenge::assert_splitting_changes_nothing;
use crate::world::{PROJECT, World, about, assert_has, files_under, list, tokens};

pub fn data(name: &str) -> String {
    let root = std::env::var_os("TOOLHONE_TEST_DATA")
        .map_or_else(|| Path::new(PROJECT).join("../shared"), PathBuf::from);
    let path = root.join(name);
    assert!(path.exists(), "{} is missing", path.display());
    path.to_str().unwrap().into()
}

fn read_json(name: &str) -> Value {
    serde_json::from_slice(&fs::read(data(name)).unwrap()).unwrap()
}

fn catalogs() -> BTreeMap<String, Vec<Value>> {
    let files = files_under(Path::new(&data("data/catalogs"))).into_iter();
    let server = |(name, content): (PathBuf, Vec<u8>)| {
        Some((
            name.to_str()?.strip_suffix(".json")?.into(),
            list(&serde_json::from_slice::<Value>(&content).unwrap()["tools"]).to_vec(),
        ))
    };
    files.filter_map(server).collect()
}

pub fn with_real_catalogs() -> World {
    let (world, files) = (
        World::new(),
        catalogs()
            .keys()
            .map(|server| data(&format!("data/catalogs/{server}.json")))
            .collect::<Vec<_>>(),
    );
    let arguments: Vec<&str> =
        ["import"].into_iter().chain(files.iter().map(String::as_str)).collect();
    assert_eq!(world.json(&arguments)["tools"], 436);
    world
}

fn exported(world: &World, server: &str, level: &str) -> Vec<Value> {
    let listing: Value = serde_json::from_str(
        &world.text(&["compress", "--export", "mcp", "--server", server, "--level", level]),
    )
    .unwrap();
    list(&listing["tools"]).to_vec()
}

#[test]
#[ignore = "needs the real data"]
fn a_first_night_on_real_input() {
    let world = with_real_catalogs();
    let logs = data("data/logs/claude-code");
    assert_eq!(world.json(&["run", &logs])["scavenge"]["calls"], 1417);
    assert_eq!(
        files_under(&world.path("compressed"))
            .keys()
            .filter(|name| name.extension().is_some_and(|extension| extension == "json"))
            .count(),
        436
    );
    let night = world.json(&["run", &data("data/logs")]);
    assert_eq!(world.json(&["scavenge", &logs])["new_calls"], 0);
    let flagged = list(&night["teach"]["findings"])
        .iter()
        .filter(|finding| finding["verdict"] == "underused" || finding["verdict"] == "suspected");
    for finding in flagged {
        assert!(
            finding["verdict"] == "suspected" && finding["evidence"]["shell"].is_object(),
            "{finding}"
        );
    }
    assert_eq!(about(&night["teach"]["findings"], "git/git_status")["verdict"], "suspected");
    assert!(
        about(&night["teach"]["findings"], "github/pull_request_read")["missed"].as_u64() > Some(0)
    );
    assert_has(&world.text(&["teach"]), &["Failing", "Announced, and never loaded"]);
}

#[test]
#[ignore = "needs the real data"]
fn counts_match_the_independent_ones() {
    let mut searches_that_found_nothing = 0;
    for (file, expected) in read_json("data/logs/expected.json").as_object().unwrap() {
        let found = World::new().json(&["scavenge", &data(&format!("data/logs/{file}"))]);
        let (number, nested) = (
            |value: &Value| value.as_i64().unwrap_or(0),
            expected["nested_subagent_calls"].as_i64().unwrap_or(0),
        );
        assert_eq!(number(&found["calls"]), number(&expected["tool_calls"]) + nested, "{file}");
        for (ours, theirs) in [
            ("requests", "user_requests"),
            ("denied", "denied_calls"),
            ("cancelled", "cancelled_calls"),
        ] {
            assert_eq!(found[ours], expected[theirs], "{file} {ours}");
        }
        // The reference leaves sub-agents' calls out of its counts by tool and by outcome.
        let tools = expected["calls_per_tool"].as_object().unwrap().iter();
        let id = |name: &str| {
            name.strip_prefix("mcp__").map_or(name.into(), |name| name.replacen("__", "/", 1))
        };
        let extra: Vec<i64> =
            tools.map(|(name, calls)| number(&found["tools"][id(name)]) - number(calls)).collect();
        assert!(
            extra.iter().all(|&calls| calls >= 0) && extra.iter().sum::<i64>() <= nested,
            "{file}"
        );
        let more_failed = number(&found["failed"]) - number(&expected["failed_calls"]);
        let is_codex = expected["format"] == "codex";
        assert!((0..=nested).contains(&more_failed) || (is_codex && more_failed < 0), "{file}");
        searches_that_found_nothing -= if is_codex { more_failed } else { 0 };
    }
    assert_eq!(searches_that_found_nothing, 6);
}

#[test]
#[ignore = "needs the real data"]
fn awkward_logs_and_current_clients_are_counted_rightly() {
    for (case, expected) in read_json("data/awkward/expected.json").as_object().unwrap() {
        let found = World::new().json(&["scavenge", &data(&format!("data/awkward/{case}"))]);
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(field, count)| assert_eq!(found[field], *count, "{case} {field}"));
    }
    let root = PathBuf::from(data("data/logs/current-clients"));
    for (name, content) in
        files_under(&root).into_iter().filter(|(name, _)| name.ends_with("expected.json"))
    {
        let expected: Value = serde_json::from_slice(&content).unwrap();
        let found = World::new().json(&[
            "scavenge",
            root.join(&name)
                .with_file_name(expected["transcript"].as_str().unwrap())
                .to_str()
                .unwrap(),
        ]);
        let sum = |kinds: &str| {
            json!(
                kinds
                    .split(' ')
                    .map(|kind| expected["counts"][kind].as_u64().unwrap_or(0))
                    .sum::<u64>()
            )
        };
        let wanted = [
            "user_turns",
            "mcp_ok mcp_failed mcp_denied shell_ok shell_failed discovery",
            "mcp_failed shell_failed",
            "mcp_denied",
        ]
        .map(sum);
        assert_eq!(
            ["requests", "calls", "failed", "denied"].map(|field| found[field].clone()),
            wanted,
            "{name:?}"
        );
    }
}

#[test]
#[ignore = "needs the real data"]
fn splitting_a_real_log_across_runs_changes_nothing() {
    let logs = files_under(Path::new(&data("data/logs"))).into_iter().filter(|(name, log)| {
        name.extension().is_some_and(|extension| extension == "jsonl") && log.len() < 800_000
    });
    for ((name, log), seed) in
        logs.filter(|(name, _)| !name.to_string_lossy().contains("acompact")).zip(0..)
    {
        println!("{}", name.display());
        assert_splitting_changes_nothing(&log, seed);
    }
}

#[test]
#[ignore = "needs the real data"]
fn real_cards_fit_differ_and_keep_their_warnings() {
    let world = with_real_catalogs();
    let totals = &world.json(&["compress"])["tokens"];
    for (level, saved) in [("cards", 0.28), ("lean", 0.58), ("index", 0.83)] {
        assert!(
            totals[level].as_f64().unwrap() <= (1.0 - saved) * totals["original"].as_f64().unwrap(),
            "{totals}"
        );
    }
    let page = world.read("compressed/TOOL_LIST.md");
    let (page, mut over) = (page.lines().collect::<Vec<_>>(), 0);
    for (server, tools) in catalogs() {
        let mut originals = BTreeMap::new();
        for tool in &tools {
            let (card, text) = sound_card(&world, &server, tool, &page);
            over += usize::from(tokens(&text) > 40);
            assert_eq!(
                *originals.entry(card["tldr"].to_string()).or_insert(&tool["description"]),
                &tool["description"],
                "{text}"
            );
        }
    }
    assert!(over * 100 <= 436 * 3, "{over} cards are over the budget");
    for (server, name, warning) in [
        ("filesystem", "write_file", "without warning"),
        ("playwright", "browser_run_code_unsafe", "arbitrary JavaScript"),
        ("atlassian", "confluence_delete_attachment", "be undone"),
        ("firecrawl", "firecrawl_monitor_delete", "be undone"),
        ("context7", "", "sensitive or confidential"),
        ("circleci", "", "Deprecated"),
    ] {
        for level in ["cards", "lean", "index"] {
            for tool in exported(&world, server, level)
                .iter()
                .filter(|tool| name.is_empty() || tool["name"] == name)
            {
                assert_has(tool["description"].as_str().unwrap(), &[warning]);
            }
        }
    }
}

/// Arguments that mostly follow the schema, and now and then break it.
fn arguments(schema: &Value, root: &Value, random: &mut Rng, depth: usize) -> Value {
    let pick = |options: &[Value], random: &mut Rng| options[random.usize(..options.len())].clone();
    if random.u8(..12) == 0 || depth > 6 {
        return pick(
            &[
                json!(null),
                json!(-1),
                json!(1.5),
                json!(1e18),
                json!(""),
                json!("x"),
                json!([]),
                json!({}),
                json!(true),
                json!([{}]),
            ],
            random,
        );
    }
    if let Some(target) = schema["$ref"].as_str() {
        return arguments(root.pointer(&target[1..]).unwrap(), root, random, depth + 1);
    }
    if let Some(options) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        return arguments(&pick(options, random), root, random, depth + 1);
    }
    match (
        schema.get("const"),
        schema["enum"].as_array(),
        schema["type"].as_str().or(schema["type"][0].as_str()),
    ) {
        (Some(only), ..) => only.clone(),
        (_, Some(values), _) => pick(values, random),
        (.., Some("object")) => {
            let is_required = |name: &str| {
                schema["required"].as_array().is_some_and(|names| names.contains(&name.into()))
            };
            let mut fields = Map::new();
            for (name, property) in schema["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .chain([(&"stray".to_owned(), &Value::Null)])
            {
                if random.u8(..20) < if is_required(name) { 19 } else { 4 } {
                    fields.insert(name.clone(), arguments(property, root, random, depth + 1));
                }
            }
            fields.into()
        }
        (.., Some("array")) => (0..random.usize(..3))
            .map(|_| arguments(&schema["items"], root, random, depth + 1))
            .collect(),
        (.., Some("integer" | "number")) => {
            pick(&[json!(0), json!(1), json!(20), json!(101)], random)
        }
        (.., Some("boolean")) => json!(false),
        _ => pick(
            &[
                json!("PROJ-1"),
                json!("https://example.org"),
                json!("word"),
                json!("0123456789abcdef01234567"),
            ],
            random,
        ),
    }
}

#[test]
#[ignore = "needs the real data"]
fn smaller_schemas_accept_and_reject_the_same_arguments() {
    let (world, mut random, mut verdicts) = (World::new(), Rng::with_seed(1), [0; 2]);
    let all: Vec<Value> = catalogs().into_values().flatten().zip(1000..).map(|(tool, number)| json!({"name": format!("t{number}"), "inputSchema": tool["inputSchema"]})).collect();
    world.write("catalog/all.json", json!({"tools": all}).to_string());
    let [cards, lean] = ["cards", "lean"].map(|level| exported(&world, "all", level));
    for (index, original) in all.iter().enumerate() {
        let validators = [original, &cards[index], &lean[index]]
            .map(|tool| jsonschema::validator_for(&tool["inputSchema"]).unwrap());
        for _ in 0..100 {
            let given =
                arguments(&original["inputSchema"], &original["inputSchema"], &mut random, 0);
            let found = validators.each_ref().map(|validator| validator.is_valid(&given));
            assert_eq!(found, [found[0]; 3], "{given} under {original}");
            verdicts[usize::from(found[0])] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count > 10_000), "{verdicts:?}");
}

#[test]
#[ignore = "needs the real data"]
fn every_real_tool_gets_a_draft_within_budget_whose_example_is_valid() {
    let (world, mut examples) = (World::new(), 0);
    let tools: Vec<Value> = catalogs()
        .into_values()
        .flatten()
        .map(|tool| (tool["name"].to_string(), tool))
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect();
    for (server, tools) in tools.chunks(40).enumerate() {
        world.write("catalog/s.json", json!({"tools": tools}).to_string());
        let names: Vec<&str> = ["augment"]
            .into_iter()
            .chain(tools.iter().map(|tool| tool["name"].as_str().unwrap()))
            .collect();
        assert_eq!(list(&world.json(&names)["drafts"]).len(), tools.len(), "{server}");
        for (tool, name) in tools.iter().zip(&names[1..]) {
            let draft = world.read(&format!("augmented/s/{name}-persuasive.md"));
            assert!(tokens(&draft) <= 200, "{draft}");
            let Some((_, call)) = draft.split_once(&format!("Example: `{name}(")) else { continue };
            let given = serde_json::from_str(call.split_once(")`").unwrap().0).unwrap();
            assert!(jsonschema::is_valid(&tool["inputSchema"], &given), "{draft}");
            examples += 1;
        }
    }
    assert!(examples > 380, "{examples}");
}

/// Plain BM25's top-1, in percent: an independent yardstick for what a card loses.
fn bm25_top_1(documents: &[(String, String)], cases: &[Value]) -> f64 {
    let (stemmer, word) = (
        rust_stemmers::Stemmer::create(rust_stemmers::Algorithm::English),
        regex::Regex::new("[A-Z]?[a-z0-9]+|[A-Z]+").unwrap(),
    );
    let terms = |text: &str| {
        word.find_iter(text)
            .map(|word| stemmer.stem(&word.as_str().to_lowercase()).into_owned())
            .collect::<Vec<_>>()
    };
    let texts: Vec<Vec<String>> =
        documents.iter().map(|(name, text)| terms(&format!("{name} {text}"))).collect();
    let mean = texts.iter().map(Vec::len).sum::<usize>() as f64 / texts.len() as f64;
    let mut counts: BTreeMap<&str, BTreeMap<usize, f64>> = BTreeMap::new();
    texts.iter().enumerate().for_each(|(index, text)| {
        text.iter()
            .for_each(|term| *counts.entry(term).or_default().entry(index).or_default() += 1.0)
    });
    let is_right = |case: &&Value| {
        let mut scores = vec![0.0; texts.len()];
        for holders in terms(case["request"].as_str().unwrap())
            .iter()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(|term| counts.get(term.as_str()))
        {
            let rarity = (1.0
                + (texts.len() as f64 - holders.len() as f64 + 0.5) / (holders.len() as f64 + 0.5))
                .ln();
            holders.iter().for_each(|(&index, count)| {
                scores[index] += rarity * count * 2.2
                    / (count + 1.2 * (0.25 + 0.75 * texts[index].len() as f64 / mean))
            });
        }
        list(&case["tools"]).contains(&json!(
            documents[(0..texts.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap()].0
        ))
    };
    100.0 * cases.iter().filter(is_right).count() as f64 / cases.len() as f64
}

#[test]
#[ignore = "needs the real data"]
fn bm25_over_cards_is_within_two_points_of_full_descriptions() {
    for (set, tools) in [("azure", "tools.json"), ("toole", "tools_long.json")] {
        let world = World::new();
        world.json(&["import", "--server", "s", &data(&format!("data/selection/{set}/{tools}"))]);
        let requests =
            fs::read_to_string(data(&format!("data/selection/{set}/requests.jsonl"))).unwrap();
        let cases = requests
            .split_terminator('\n')
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        let cases: Vec<Value> =
            cases.filter(|case| case["split"] == "test" && case["tools"][0].is_string()).collect();
        let [full, cards] = ["original", "index"].map(|level| {
            let text = |tool: &Value, field: &str| tool[field].as_str().unwrap().to_owned();
            bm25_top_1(
                &exported(&world, "s", level)
                    .iter()
                    .map(|tool| (text(tool, "name"), text(tool, "description")))
                    .collect::<Vec<_>>(),
                &cases,
            )
        });
        println!("{set}: full {full:.1}, cards {cards:.1}");
        assert!(cards >= full - 2.0, "{set}: full {full:.1}, cards {cards:.1}");
    }
}

#[test]
#[ignore = "needs the real data"]
fn the_default_judge_holds_its_accuracy_and_its_confidence_means_what_it_says() {
    for (set, floor) in [("toole", 0.77), ("bfcl", 0.81), ("azure", 0.79)] {
        let world = World::new();
        world.json(&["import", &data(&format!("data/selection/{set}/tools.json"))]);
        let scores = &world.json(&["eval", &data(&format!("data/selection/{set}/requests.jsonl"))])
            ["variants"][0];
        let [top_1, confident, right] = ["top_1", "confident", "confident_right"]
            .map(|figure| scores[figure].as_f64().unwrap());
        assert!(
            top_1 >= floor && confident >= 0.5 && right >= 0.85,
            "{set}: {top_1} {confident} {right}"
        );
    }
}
