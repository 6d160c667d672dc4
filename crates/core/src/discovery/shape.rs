//! How many things a request is about.

use crate::text::listed;

const NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve";
/// "The last 30 days" is one thing.
const UNITS: &str = "seconds minutes hours days weeks months years lines bytes characters words \
    tokens times spaces pixels is was has does as";
/// What "each page" or "all tests" counts for.
const MANY: usize = 3;
/// A part of a series that has more words is a clause.
const LONGEST_ITEM: usize = 3;

#[derive(Debug, Default, PartialEq)]
pub struct Shape {
    pub urls: usize,
    pub items: usize,
}

impl Shape {
    pub fn of(request: &str) -> Shape {
        let lower = request.to_lowercase();
        let words: Vec<&str> = lower
            .split_whitespace()
            .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
            .collect();
        let urls = lower.matches("http://").count()
            + lower.matches("https://").count()
            + words.iter().filter(|word| word.starts_with("www.")).count();
        let is_plural =
            |word: &&str| word.ends_with('s') && !word.ends_with("ss") && !listed(UNITS, word);
        let stated = (0..words.len()).filter_map(|at| {
            let following = &words[at + 1..words.len().min(at + 3)];
            let counts_things =
                following.iter().find(|word| word.ends_with('s')).is_some_and(is_plural);
            match words[at] {
                "each" | "every"
                    if !following.is_empty() && !listed("time day other", following[0]) =>
                {
                    Some(MANY)
                }
                "all" | "several" | "multiple" if counts_things => Some(MANY),
                "both" => Some(2),
                word if counts_things => word
                    .parse()
                    .ok()
                    .filter(|&number| number < 1000)
                    .or(NUMBERS.split(' ').position(|name| name == word)),
                _ => None,
            }
        });
        let is_bullet = |line: &&str| {
            let mark = line.split_whitespace().next().unwrap_or_default();
            matches!(mark, "-" | "*" | "•")
                || mark.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u8>().is_ok())
        };
        let listed = [urls, lower.lines().filter(is_bullet).count(), in_series(&lower)];
        Shape { urls, items: stated.chain(listed).max().unwrap_or(0) }
    }
}

/// The length of the longest series such as "a, b and c".
fn in_series(request: &str) -> usize {
    let length = |sentence: &str| {
        let (before, last) = sentence.rsplit_once(" and ")?;
        let is_short = |part: &&str| part.split_whitespace().count() <= LONGEST_ITEM;
        let parts: Vec<&str> = before.trim_end_matches(',').split(',').collect();
        let middle = parts[1..].iter().rev().take_while(|part| is_short(part)).count();
        (middle > 0 || is_short(&last)).then_some(middle + 2)
    };
    request.split(". ").flat_map(str::lines).filter_map(length).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn items_are_counted_however_they_are_given() {
        for (request, items) in [
            ("translate these 5 short files", 5),
            ("summarize each page", 3),
            ("compare React, Vue and Svelte for our use", 3),
            ("read a.rs and b.rs", 2),
            ("check:\n1. one\n2. two\n3. three\n4. four", 4),
            ("what happened in the last 30 days?", 0),
            ("thanks, that's all", 0),
        ] {
            assert_eq!(Shape::of(request).items, items, "{request}");
        }
        assert_eq!(Shape::of("https://a.example,http://b.example").urls, 2);
    }
}
