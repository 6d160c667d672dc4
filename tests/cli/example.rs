//! The example workspace at the repository's root.

use std::fs;
use std::path::Path;

use crate::world::{PROJECT, World, about, assert_has, files_under, night};

#[expect(dead_code, reason = "its `main` is the example's")]
#[path = "../../examples/synthetic_usage.rs"]
mod generator;

pub fn copy_of_example(folders: &[&str]) -> World {
    let world = World::new();
    for folder in folders {
        for (name, content) in files_under(&Path::new(PROJECT).join(folder)) {
            world.write(&format!("{folder}/{}", name.display()), content);
        }
    }
    for file in ["toolhone.toml", "tool_manifest.yaml", "skills/parallel-research/SKILL.md"] {
        world.write(file, fs::read(Path::new(PROJECT).join(file)).unwrap());
    }
    world
}

/// The example, after its first night.
pub fn example() -> World {
    let world = copy_of_example(&["catalog", "tool-usage-metrics"]);
    world.json(&["run"]);
    world
}

#[test]
fn the_committed_usage_records_are_the_generators() {
    let committed =
        fs::read_to_string(Path::new(PROJECT).join("tool-usage-metrics/synthetic.jsonl")).unwrap();
    assert!(committed == generator::records(), "see tool-usage-metrics/README.md");
}

#[test]
fn the_committed_output_is_exactly_what_a_night_produces() {
    let world = copy_of_example(&["catalog", "tool-usage-metrics", "templates"]);
    let result = world.json(&["run"]);
    for tool in ["code/git_log", "code/references_to_symbol_name", "code/splice_plan"] {
        assert_eq!(about(&result["teach"]["findings"], tool)["verdict"], "underused");
    }
    assert_eq!(result["teach"]["findings"][3]["verdict"], "healthy");
    for folder in ["compressed", "augmented"] {
        assert!(
            files_under(&world.path(folder)) == files_under(&Path::new(PROJECT).join(folder)),
            "{folder}/ is stale: delete it and .toolhone/, and `cargo run -- run`"
        );
    }
}

#[test]
fn in_a_fresh_clone_a_night_on_any_date_changes_no_file() {
    let world =
        copy_of_example(&["catalog", "tool-usage-metrics", "templates", "compressed", "augmented"]);
    let before = world.tracked_files();
    for day in [900, 901] {
        world.now.set(night(day));
        assert_has(&world.text(&["run"]), &["code/git_log is underused", "saved", "[running]"]);
        assert!(world.tracked_files() == before);
    }
    assert_has(&world.text(&["check"]), &["0 findings"]);
}

#[test]
fn the_library_loads_what_the_command_does() {
    let world = example();
    let loaded = toolhone::load(world.path(""), Some("one")).unwrap();
    assert_eq!(serde_json::to_value(&loaded).unwrap(), world.json(&["load", "--session", "one"]));
    let alone = toolhone_loader::load(world.path(""), Some("one")).unwrap();
    assert_eq!(serde_json::to_value(alone).unwrap(), serde_json::to_value(&loaded).unwrap());
    assert_eq!(
        loaded.tokens,
        loaded.tools.iter().map(|tool| crate::world::tokens(&tool.text)).sum::<usize>()
    );
}
