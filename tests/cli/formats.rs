//! What earlier versions stored opens whole. `tests/formats/README.md` says what each fixture holds.

use std::path::Path;

use serde_json::Value;

use crate::world::{PROJECT, World, about, files_under, list, night};

/// Later versions may say more, but nothing else.
fn assert_includes(found: &Value, expected: &Value, place: &str) {
    match expected {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| {
            assert_includes(&found[name], value, &format!("{place}.{name}"));
        }),
        Value::Array(items) => {
            assert_eq!(list(found).len(), items.len(), "{place}");
            for (found, item) in list(found).iter().zip(items) {
                assert_includes(found, item, place);
            }
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}

#[test]
fn a_workspace_of_format_1_opens_whole() {
    let world = World::new();
    for (name, content) in files_under(&Path::new(PROJECT).join("tests/formats/1")) {
        world.write(&name.to_string_lossy(), content);
    }
    let before = world.tracked_files();
    for step in list(&world.read_json("expected.json")) {
        world.now.set(night(step["day"].as_i64().unwrap()));
        let words: Vec<&str> = list(&step["command"]).iter().filter_map(Value::as_str).collect();
        let (_, envelope) = world.envelope(&words);
        assert_eq!(envelope["meta"]["warnings"], serde_json::json!([]), "{words:?}");
        assert_includes(&envelope["result"], &step["result"], &words.join(" "));
    }
    let edited = Path::new("compressed/s/weather.json");
    assert_eq!(world.tracked_files()[edited], before[edited]);
    assert_eq!(about(&world.json(&["load"])["tools"], "s/weather")["description"], "Our own words");
}
