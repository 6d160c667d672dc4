//! JSON read forgivingly: a field of an unexpected type is absent, not an error.

use std::borrow::Cow;
use std::slice;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::pattern;

/// serde_json reads no deeper.
pub const TOO_DEEP: &str = "nested deeper than the limit of 128 levels";

pub fn number(text: &str) -> Option<u64> {
    let number = Some(text).filter(|text| !text.is_empty())?.trim().parse::<f64>().ok()?;
    (0.0..1e15).contains(&number).then(|| number.round() as u64)
}

pub trait Lenient {
    fn text(&self) -> &str;
    /// A string, or a number as text.
    fn id(&self) -> Cow<'_, str>;
    fn list(&self) -> &[Value];
    /// A list's items; anything else is a list of itself.
    fn items(&self) -> &[Value];
    /// The strings in a list.
    fn texts(&self) -> impl DoubleEndedIterator<Item = &str>;
    fn fields(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// A string as it is, and anything else as JSON.
    fn plain(&self) -> String;
    fn number(&self) -> Option<u64>;
    /// The words of a message's content: a string, a part or a list of parts.
    fn prose(&self) -> Cow<'_, str>;
    /// The value itself, or the JSON that it holds as a string.
    fn unquoted(&self) -> Cow<'_, Value>;
    fn or<'a>(&'a self, other: &'a Value) -> &'a Value;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn id(&self) -> Cow<'_, str> {
        self.as_number().map_or(self.text().into(), |number| number.to_string().into())
    }

    fn list(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(slice::from_ref(self), Vec::as_slice)
    }

    fn texts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.list().iter().filter_map(Value::as_str)
    }

    fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn plain(&self) -> String {
        self.as_str().map_or_else(|| self.to_string(), str::to_owned)
    }

    fn number(&self) -> Option<u64> {
        number(&self.id())
    }

    fn prose(&self) -> Cow<'_, str> {
        match self {
            Value::Array(parts) => {
                let texts = parts.iter().map(|part| part["text"].or(part).text());
                texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n").into()
            }
            other => other["text"].or(other).text().into(),
        }
    }

    fn unquoted(&self) -> Cow<'_, Value> {
        let inner = self.as_str().and_then(|text| serde_json::from_str(text).ok());
        inner.map_or(Cow::Borrowed(self), Cow::Owned)
    }

    fn or<'a>(&'a self, other: &'a Value) -> &'a Value {
        if self.is_null() { other } else { self }
    }
}

/// The values in a record that did not parse as one, and whether they were all of it.
/// Invalid bytes and lone surrogates become U+FFFD, Python's `NaN` becomes null, and a trailing
/// comma is dropped.
pub fn salvage(bytes: &[u8]) -> (Vec<String>, bool) {
    let text = String::from_utf8_lossy(bytes);
    let escapes = pattern!(
        r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}",
        r"|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
    );
    let text = escapes.replace_all(&text, |found: &regex::Captures<'_>| {
        found.get(1).map_or(&found[0], |_| "\u{FFFD}").to_owned()
    });
    // Strings are matched only so that what is inside them is left alone.
    let liberties = pattern!(r#"("(?:[^"\\]|\\.)*")|,\s*([\]}])|NaN|-?Infinity"#);
    let text = liberties.replace_all(&text, |found: &regex::Captures<'_>| {
        found.get(1).or(found.get(2)).map_or("null", |kept| kept.as_str()).to_owned()
    });
    let mut rest = &*text;
    let mut values = Vec::new();
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r', '\n', '\0', ',', '\u{FEFF}']);
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        if !rest.starts_with('{') || !matches!(stream.next(), Some(Ok(_))) {
            let whole = rest.is_empty() && !values.is_empty();
            return (values, whole);
        }
        let (value, after) = rest.split_at(stream.byte_offset());
        values.push(value.to_owned());
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glued_and_badly_encoded_records_are_recovered() {
        let (values, whole) =
            salvage(b"{\"a\":\"\\udcb2 \\\\udcb2 \\ud83d\\ude00 \xff\"}{\"b\":1}");
        assert_eq!(values, ["{\"a\":\"\u{FFFD} \\\\udcb2 \\ud83d\\ude00 \u{FFFD}\"}", "{\"b\":1}"]);
        assert!(whole);
        assert_eq!(salvage(br#"{"a": NaN, "b": "NaN,}",}"#).0, [r#"{"a": null, "b": "NaN,}"}"#]);
        assert_eq!(salvage(b"{}{\"b\":"), (vec!["{}".to_owned()], false));
    }
}
