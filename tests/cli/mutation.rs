//! Seeded damage, for the tests of parsers.
#![allow(dead_code, reason = "each crate's tests use a part")]

use std::sync::LazyLock;

use fastrand::Rng;
use regex::bytes::Regex;

const SCRAPS: &[u8] =
    b"\" { } [ ] , \\ \\udc00 \xff null -1e999 18446744073709551615 \xc3\xa9\xe6\xa4\x9c \0";
const VALUES: &str = r#"null [] {} -7 1e300 true "" [[null]] 18446744073709551615 "é""#;

/// Few by default, so that the tests stay quick.
pub fn rounds() -> usize {
    std::env::var("TOOLHONE_FUZZ_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap())
}

/// The text with one of `scraps` put in, or a few bytes cut out.
pub fn of_text(text: &[u8], scraps: &[&[u8]], random: &mut Rng) -> Vec<u8> {
    let at = random.usize(..=text.len());
    match random.bool() {
        true => [&text[..at], scraps[random.usize(..scraps.len())], &text[at..]].concat(),
        false => [&text[..at], &text[text.len().min(at + random.usize(..30))..]].concat(),
    }
}

/// The same; or still JSON, with one value of another type.
pub fn of_json(json: &[u8], random: &mut Rng) -> Vec<u8> {
    static SCALAR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#":("[^"\\]*"|[0-9]+|true|false|null|\{\})"#).unwrap());
    let scalars = if random.u8(..3) == 0 { SCALAR.find_iter(json).collect() } else { Vec::new() };
    let Some(scalar) = random.choice(scalars) else {
        return of_text(json, &SCRAPS.split(|&byte| byte == b' ').collect::<Vec<_>>(), random);
    };
    let value = random.choice(VALUES.split(' ').collect::<Vec<_>>()).unwrap();
    [&json[..=scalar.start()], value.as_bytes(), &json[scalar.end()..]].concat()
}
