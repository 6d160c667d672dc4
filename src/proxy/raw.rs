//! Changes one field of a JSON object, and leaves the others as they were written.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// An object whose values stay as they were written, big numbers and all.
pub type Fields<'a> = IndexMap<String, Cow<'a, RawValue>>;

pub fn fields(json: &str) -> Option<Fields<'_>> {
    let borrowed: IndexMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    Some(borrowed.into_iter().map(|(name, value)| (name, Cow::Borrowed(value))).collect())
}

pub fn set(fields: &mut Fields<'_>, name: &str, value: &impl Serialize) -> Option<()> {
    fields.insert(name.into(), Cow::Owned(serde_json::value::to_raw_value(value).ok()?));
    Some(())
}

pub fn parsed(json: Option<&RawValue>) -> Value {
    json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
}

/// The message as a line, with one field replaced.
pub fn with_field(message: &str, name: &str, value: &Fields<'_>) -> Option<String> {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Field<'a> {
        Kept(&'a RawValue),
        New(&'a Fields<'a>),
    }
    // Written once, into room that is there from the start: a tool list may be megabytes.
    let mut line = Vec::with_capacity(message.len() + 1);
    let kept: IndexMap<String, &RawValue> = serde_json::from_str(message).ok()?;
    let mut message: IndexMap<&str, Field<'_>> =
        kept.iter().map(|(name, value)| (name.as_str(), Field::Kept(value))).collect();
    message.insert(name, Field::New(value));
    serde_json::to_writer(&mut line, &message).ok()?;
    line.push(b'\n');
    String::from_utf8(line).ok()
}
