//! A tool's description in its maintainer's source, where that holds it as one literal.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::Value;
use toolhone_core::text::{listed, words};
use toolhone_workspace::{Document, Folders};
use walkdir::{DirEntry, WalkDir};

use super::edit::Edit;

/// In each of these, a string in double quotes takes JSON's usual escapes and fills nothing in.
const LANGUAGES: &str = "py js mjs cjs jsx ts mts cts tsx go rs java cs json";
const NOT_SOURCE: &str = "node_modules target dist build vendor venv site-packages __pycache__";
const TESTS: &str = "test tests spec specs fixture fixtures";
const MOST_FILES: usize = 50_000;
const LARGEST: u64 = 1 << 20;

/// None unless exactly one literal in the workspace is the whole `original`.
pub fn patch(folders: &Folders, original: &str, text: &str) -> Option<(PathBuf, Edit)> {
    let ours = [&folders.catalog, &folders.compressed, &folders.augmented, &folders.metrics];
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !(name.starts_with('.')
                || listed(NOT_SOURCE, &name)
                || words(&name).iter().any(|word| listed(TESTS, word))
                || ours.iter().any(|it| entry.path() == **it))
    };
    let entries =
        WalkDir::new(&folders.root).into_iter().filter_entry(is_source).flatten().take(MOST_FILES);
    let files = entries.filter(|entry| {
        let language = entry.path().extension().unwrap_or_default().to_string_lossy();
        entry.file_type().is_file()
            && listed(LANGUAGES, &language)
            && entry.metadata().is_ok_and(|it| it.len() <= LARGEST)
    });
    let documents = files
        .filter(|_| !original.trim().is_empty())
        .filter_map(|entry| Document::read(entry.path()).ok());
    let found = documents.flat_map(|it| {
        literals(&it.text, original, text).into_iter().map(move |edit| (it.path.clone(), edit))
    });
    found.exactly_one().ok()
}

fn literals(source: &str, original: &str, text: &str) -> Vec<Edit> {
    let (quoted, written) = (Value::from(original).to_string(), Value::from(text).to_string());
    let in_single = quoted[1..quoted.len() - 1].replace("\\\"", "\"").replace('\'', "\\'");
    let spellings = [
        (format!("\"\"\"{original}\"\"\""), format!("\"\"{written}\"\"")),
        (quoted, written.clone()),
        (format!("'{in_single}'"), written.clone()),
        (format!("`{original}`"), written),
    ];
    let mut edits = Vec::new();
    for (literal, written) in spellings {
        for (at, _) in source.match_indices(&literal) {
            // A prefix makes it raw, a template or a format, and a quote beside it makes it part of another.
            let is_plain = !source[..at]
                .ends_with(|c: char| c.is_alphanumeric() || "\"'`#@$".contains(c))
                && !source[at + literal.len()..].starts_with(['"', '\'']);
            // The character before it tells it from those others.
            let before = source[..at].chars().next_back().map(String::from).unwrap_or_default();
            edits.extend(is_plain.then(|| Edit::Text {
                original: format!("{before}{literal}"),
                written: format!("{before}{written}"),
            }));
        }
    }
    edits
}
