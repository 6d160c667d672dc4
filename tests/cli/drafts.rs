//! Drafts that are made without a model.

use serde_json::json;

use crate::world::World;

fn draft(description: &str, instead: &str) -> String {
    let world = World::with_tools(&[
        ("save_note", description),
        ("read_note", "Read a note from its file."),
    ]);
    let record = |number| json!({"session_id": number, "context": format!("keep this {number}"), "tool_name": "save_note", "usage_decision": "missed", "alternative_tool": instead});
    world.log("usage.jsonl", (0..8).map(record));
    world.json(&["run"]);
    world.read("augmented/s/save_note-persuasive.md")
}

#[test]
fn a_draft_prefers_its_tool_only_to_what_does_the_same_job() {
    let description = "Write a note to a file.";
    assert!(
        draft(description, "Write")
            .contains("Prefer it to `Write` here, because it is made for this job.")
    );
    for other in ["Read", "read_note", "my_private_script"] {
        let draft = draft(description, other);
        assert!(!draft.contains(other), "{draft}");
    }
}

#[test]
fn a_draft_is_made_of_whole_sentences() {
    let description = "This tool writes a note to a file. Notes are kept for a year.\n\nBest for: short reminders.\n\
        Not recommended for: source code.\n\nArgs:\n- text: what to write\n\nIt will overwrite a note of the same name.";
    assert_eq!(
        draft(description, "Bash"),
        "Writes a note to a file. Notes are kept for a year.\n\n\
        Use it for short reminders. Prefer it to `Bash` here, because it is made for this job.\n\n\
        Example: `save_note({})`.\n\nDo not use it for source code. Warning: It will overwrite a note of the same name.\n"
    );
}

#[test]
fn a_draft_leaves_out_what_would_mislead() {
    let world = World::with_tools(&[
        (
            "create_note",
            "Create a note in a book.\n\n**Safe mode:** Set `safe` to keep a copy. For books that others share.",
        ),
        ("note_write", "Create a new or update an existing note in a book."),
    ]);
    world.json(&["augment", "create_note"]);
    let draft = world.read("augmented/s/create_note-persuasive.md");
    assert!(
        draft.starts_with("Create a note in a book.\n\n") && !draft.contains("note_write"),
        "{draft}"
    );
}
