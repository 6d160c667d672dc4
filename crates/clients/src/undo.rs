//! How to show a change to a file, and how to take it back without a copy of the file, which may hold secrets.

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};
use toolhone_core::text;
use toolhone_workspace::Document;

/// A longer line is likely a whole file of JSON, which a diff shows field by field.
const LONGEST_SHOWN: usize = 200;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Undo {
    /// There was no file.
    Remove,
    /// The ranges of bytes that the change wrote, each with what it replaced.
    Replace(Vec<(usize, usize, Vec<u8>)>),
}

fn words(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric()).collect()
}

impl Undo {
    pub fn between(before: Option<&[u8]>, after: &[u8]) -> Undo {
        let Some(before) = before else { return Undo::Remove };
        let (written, original) = (words(after), words(before));
        let offset = |word: usize| written[..word].iter().map(|word| word.len()).sum();
        let steps = similar::capture_diff_slices(Algorithm::Myers, &written, &original);
        let changes = steps.iter().map(|step| step.as_tag_tuple());
        let changes = changes.filter(|(tag, ..)| *tag != DiffTag::Equal);
        Undo::Replace(
            changes
                .map(|(_, at, by)| (offset(at.start), offset(at.end), original[by].concat()))
                .collect(),
        )
    }

    /// The file as it was, from the file as the change left it.
    pub fn apply(&self, after: &[u8]) -> Option<Vec<u8>> {
        let Undo::Replace(changes) = self else { return None };
        let mut bytes = after.to_vec();
        for (start, end, original) in changes.iter().rev() {
            let end = bytes.len().min(*end);
            bytes.splice(end.min(*start)..end, original.iter().copied());
        }
        Some(bytes)
    }
}

/// Without context, and of a long line only the part that differs: the rest may hold secrets.
pub fn diff(document: &Document, after: Option<Vec<u8>>) -> String {
    let after = Document::of(&document.path, after);
    let after = after.map(|document| document.text).unwrap_or_default();
    let lines = |text: &str| -> String {
        let piece = |line: &str| {
            if line.len() > LONGEST_SHOWN {
                line.trim_end().replace(",\"", ",\n\"").replace("{\"", "{\n\"") + "\n"
            } else {
                format!("{line}\n")
            }
        };
        text.lines().map(piece).collect()
    };
    let (before, after) = (lines(&document.text), lines(&after));
    let diff = similar::TextDiff::from_lines(&before, &after);
    let changed =
        diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    changed.map(|it| format!("{}{}\n", it.tag(), text::redact(it.value().trim_end()))).collect()
}
