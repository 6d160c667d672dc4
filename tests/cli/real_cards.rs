//! Cards, schemas and drafts of real tools. See `real_data` for where those come from.

use crate::cards::sound_card;
use crate::real_data::{catalogs, data, with_real_catalogs};
use crate::world::{World, assert_has, list, tokens};
use fastrand::Rng;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

fn exported(world: &World, server: &str, level: &str) -> Vec<Value> {
    let listing: Value = serde_json::from_str(
        &world.text(&["compress", "--export", "mcp", "--server", server, "--level", level]),
    )
    .unwrap();
    list(&listing["tools"]).to_vec()
}

#[test]
#[ignore = "needs the real data"]
fn real_cards_fit_differ_and_keep_their_warnings() {
    let world = with_real_catalogs();
    let totals = &world.json(&["compress"])["tokens"];
    for (level, saved) in [("cards", 0.30), ("lean", 0.59), ("index", 0.83)] {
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
            over += usize::from(tokens(&text) > 40 && card["over_budget"] != "keeps_choice");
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
fn bm25_over_cards_loses_no_more_than_is_documented() {
    // The aim is two points. azure misses it, so its limit only guards against getting worse.
    for (set, tools, loss) in [("azure", "tools.json", 6.5), ("toole", "tools_long.json", 2.0)] {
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
        assert!(cards >= full - loss, "{set}: full {full:.1}, cards {cards:.1}");
    }
}

#[test]
#[ignore = "needs the real data"]
fn cards_keep_the_first_choice_with_no_history() {
    let skills = ["b2c", "sdd"].map(|set| (format!("skills/{set}"), "skills", 0.3));
    let tools =
        ["azure", "bfcl", "toole"].map(|set| (format!("selection/{set}"), "tools.json", 0.0));
    for (set, source, saving) in skills.into_iter().chain(tools) {
        let world = World::new();
        world.json(&["import", &data(&format!("data/{set}/{source}"))]);
        let scores =
            world.json(&["eval", "--no-history", &data(&format!("data/{set}/requests.jsonl"))]);
        let [original, card] = [0, 1].map(|at| scores["variants"][at]["top_1"].as_f64().unwrap());
        let tokens = world.json(&["compress"])["tokens"].take();
        let saved = 1.0 - tokens["cards"].as_f64().unwrap() / tokens["original"].as_f64().unwrap();
        println!("{set}: originals {original}, cards {card}, saved {saved:.3}");
        assert!(card >= original - 0.03 && saved >= saving, "{set}");
    }
}
