//! How to take a change to a file back, without a copy of the file, which may hold secrets.

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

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
