//! Parsers for the values of flags.

use std::path::Path;
use std::str::FromStr;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use strum::VariantNames;
use toolhone_base::{Error, Result, SessionId, time};
use toolhone_core::text;
use toolhone_workspace::files;

pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

pub fn some_text() -> NonEmptyStringValueParser {
    NonEmptyStringValueParser::new()
}

pub fn session_id() -> impl TypedValueParser<Value = SessionId> {
    some_text().map(|written| SessionId::trimmed(&written))
}

pub fn date(written: &str) -> Result<i64, &'static str> {
    time::parse(written).ok_or("expected a date such as 2026-11-01")
}

/// The words themselves; or, for `-`, standard input.
pub fn given(words: String) -> Result<String> {
    if words == "-" { files::read_text(Path::new("-")) } else { Ok(words) }
}

/// What clap says of a line that it refuses: the fault, and then any tips.
pub fn paragraphs(refusal: &clap::Error) -> impl Iterator<Item = String> {
    let said = refusal.render().to_string();
    said.trim_start_matches("error: ").split("\n\n").map(text::one_line).collect_vec().into_iter()
}

pub fn is_web_address(written: &str) -> bool {
    written.starts_with("http://") || written.starts_with("https://")
}

/// From `NAME=VARIABLE`. The argument is not repeated, in case a secret was typed in place of a variable.
pub fn header_from_variable(written: &str) -> Result<(String, String)> {
    let hint = "Write it like --header Authorization=MY_TOKEN, and set MY_TOKEN to the whole value";
    let (name, variable) =
        written.split_once('=').ok_or_else(|| Error::usage("a --header has no `=`", hint))?;
    let shown = name.split(':').next().unwrap_or_default();
    let unset = |_| Error::usage(format!("the variable for the header {shown} is not set"), hint);
    Ok((name.to_owned(), std::env::var(variable).map_err(unset)?))
}
