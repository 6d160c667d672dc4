//! Text made fit to show.

use std::borrow::Cow;
use std::fmt::Display;

/// Characters that a reader cannot see but that a terminal or a model acts on.
pub fn is_hidden(character: char) -> bool {
    match character {
        '\n' | '\t' | '\r' => false,
        // The joiners (U+200C, U+200D) are left out: Persian, Indic scripts and emoji need them.
        '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{FEFF}' => true,
        '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{E0000}'..='\u{E007F}' => true,
        _ => character.is_control(),
    }
}

/// Replaces whatever could drive a terminal.
pub fn printable(text: &str) -> String {
    let shown = |character| if is_hidden(character) { '\u{FFFD}' } else { character };
    text.chars().filter(|&character| character != '\r').map(shown).collect()
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// At most `limit` characters, the last an ellipsis if anything was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit || text.chars().nth(limit).is_none() {
        return text.into();
    }
    let kept: String = text.chars().take(limit.saturating_sub(1)).collect();
    format!("{}…", kept.trim_end()).into()
}

/// A Markdown fence around the text must be longer than this.
pub fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

pub fn thousands(number: impl Display) -> String {
    let digits = number.to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// "1 tool", "1,200 tools".
pub fn count(number: impl Display, noun: &str) -> String {
    let number = thousands(number);
    let plural = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// "a, b and c", or "a, b and 7 more" past `limit` items.
pub fn series(items: &[impl AsRef<str>], limit: usize) -> String {
    let mut shown: Vec<String> =
        items.iter().take(limit).map(|item| item.as_ref().into()).collect();
    if items.len() > limit {
        shown.push(format!("{} more", thousands(items.len() - limit)));
    }
    match shown.pop() {
        Some(last) if !shown.is_empty() => format!("{} and {last}", shown.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// The words, if they apply.
pub fn when(applies: bool, words: impl Into<String>) -> String {
    if applies { words.into() } else { String::new() }
}

/// The backticks for a Markdown code block that `content` cannot close.
pub fn fence(content: &str) -> String {
    "`".repeat(3.max(longest_backtick_run(content) + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_cannot_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2Jb\u{202E}c\r\n"), "a\u{FFFD}[2Jb\u{FFFD}c\n");
    }

    #[test]
    fn numbers_and_lists_read_naturally() {
        assert_eq!(count(1, "tool"), "1 tool");
        assert_eq!(count(1_234_567, "call"), "1,234,567 calls");
        assert_eq!(series(&["a", "b", "c", "d"], 2), "a, b and 2 more");
        assert_eq!(clip("日本語のテキスト", 4), "日本語…");
    }
}
