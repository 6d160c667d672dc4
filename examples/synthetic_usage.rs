//! Prints the example workspace's usage records. They are synthetic: a seeded script plays an
//! assistant with a few bad habits.

use chrono::{DateTime, TimeDelta};
use serde_json::json;

/// A tool; how often it is needed; how often it is used when it is; what is used instead; and
/// the ways in which people ask for it.
type Habit = (&'static str, usize, f64, &'static str, &'static str);

#[rustfmt::skip]
const HABITS: [Habit; 16] = [
    ("file_read", 9, 0.97, "bash_exec", "read {file}|open {file} and tell me what it does|show me the contents of {file}"),
    ("file_search", 6, 0.92, "bash_exec", "search the project for the text {word}|which files mention {word}?|grep for {word}"),
    ("splice_patch", 4, 0.85, "file_edit", "replace the body of {symbol} so that it returns early|patch {symbol} to handle an empty {word}"),
    ("bash_exec", 6, 0.99, "lsp_check", "run the test suite|run the {word} benchmark|start the dev server from the shell"),
    ("llm_explain", 2, 0.8, "file_read", "explain this borrow error in {symbol}|explain in plain language what {symbol} is doing"),
    ("references_to_symbol_name", 4, 0.15, "file_search", "who calls {symbol}?|find the callers of {symbol}|where is {symbol} used?|list all call sites of {symbol}|is it safe to rename {symbol}, or does anything still call it?|show every usage of {symbol}"),
    ("git_log", 3, 0.18, "bash_exec", "who last touched {file}?|show the commit history of {file}|when was {symbol} introduced?|which recent commits mention {word}?|list last week's commits about {word}"),
    ("splice_plan", 2, 0.12, "file_edit", "refactor the {word} handling across all modules|split {file} into smaller modules|move {symbol} into its own module and update everything"),
    ("symbols_in_file", 2, 0.55, "file_read", "which functions does {file} define?|give me an outline of the types in {file}"),
    ("lsp_check", 3, 0.7, "bash_exec", "any compiler errors in {file}?|check the diagnostics after the {word} change"),
    ("git_diff", 2, 0.8, "bash_exec", "what changed in {file}?|diff the {word} branch against main"),
    ("git_status", 2, 0.9, "bash_exec", "which files are staged?|is the working tree clean?"),
    ("file_edit", 3, 0.9, "file_write", "fix the typo on line 12 of {file}|edit lines 3 to 9 of {file}"),
    ("file_glob", 1, 0.8, "bash_exec", "list all files named like {word}|which paths match src/**/{word}*.rs?"),
    ("file_create", 1, 0.9, "file_write", "create a new file for the {word} tests"),
    ("memory_query", 1, 0.6, "file_search", "what did we decide earlier about {word}?"),
];
const FILES: &str = "src/main.rs src/config.rs src/cache.rs src/server.rs src/queue.rs src/auth.rs";
const SYMBOLS: &str =
    "parse_config flush_cache open_socket next_job verify_user load_plugins render_page";
const WORDS: &str = "timeout retry logging payload session locale cursor";

fn main() {
    print!("{}", records());
}

/// The whole file. A test checks that the committed one is this.
pub fn records() -> String {
    let mut random = fastrand::Rng::with_seed(7);
    let needs: Vec<&Habit> =
        HABITS.iter().flat_map(|habit| std::iter::repeat_n(habit, habit.1)).collect();
    let start = DateTime::from_timestamp(1_790_845_200, 0).expect("the time is valid");
    let mut lines = String::new();
    for session in 0..28 * 8 {
        for turn in 0..random.i64(2..=4) {
            let &(tool, _, usage, instead, phrasings) =
                needs[random.u32(..needs.len() as u32) as usize];
            let mut pick = |list: &'static str, separator| {
                let items: Vec<&str> = list.split(separator).collect();
                items[random.u32(..items.len() as u32) as usize]
            };
            let request = (pick(phrasings, '|').replace("{file}", pick(FILES, ' ')))
                .replace("{symbol}", pick(SYMBOLS, ' '))
                .replace("{word}", pick(WORDS, ' '));
            let is_used = random.f64() < usage;
            let mut record = json!({
                "timestamp": start + TimeDelta::days(session / 8) + TimeDelta::minutes(session % 8 * 60 + turn * 7),
                "session_id": format!("synthetic-{session:03}"),
                "tool_name": if is_used { tool } else { instead },
                "context": request,
                "outcome": if random.f64() < if is_used { 0.92 } else { 0.5 } { "success" } else { "failure" },
            });
            // Some sessions were reviewed and labelled; in the rest, the judge has to find the misses.
            if session % 3 == 0 {
                record["tool_name"] = tool.into();
                record["usage_decision"] = if is_used { "used" } else { "missed" }.into();
                if !is_used {
                    record["alternative_tool"] = instead.into();
                }
            }
            lines += &format!("{record}\n");
        }
    }
    lines
}
