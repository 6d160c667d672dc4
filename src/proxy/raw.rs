//! Changes one field of a JSON object, and leaves the others as they were written.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

/// An object whose values stay as they were written, big numbers and all.
pub type Fields<'a> = IndexMap<String, Cow<'a, RawValue>>;

pub fn fields(json: &str) -> Option<Fields<'_>> {
    let borrowed: IndexMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    Some(borrowed.into_iter().map(|(name, value)| (name, Cow::Borrowed(value))).collect())
}

pub fn set(fields: &mut Fields<'_>, name: &str, value: &impl serde::Serialize) -> Option<()> {
    fields.insert(name.into(), Cow::Owned(serde_json::value::to_raw_value(value).ok()?));
    Some(())
}

pub fn parsed(json: Option<&RawValue>) -> Value {
    json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
}

/// The message as a line, with one field replaced.
pub fn with_field(message: &str, name: &str, value: &Fields<'_>) -> Option<String> {
    let mut message = fields(message)?;
    set(&mut message, name, value)?;
    Some(serde_json::to_string(&message).ok()? + "\n")
}
