//! JSON read forgivingly: a field of an unexpected type is absent, not an error.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::text::pattern;

/// A type that takes the JSON shapes it knows, and its default for any other.
pub trait Shape<'de>: Default {
    fn from_text(_text: Cow<'de, str>) -> Self {
        Self::default()
    }

    fn from_map<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(map).map(|_| Self::default())
    }

    fn from_list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| Self::default())
    }
}

#[derive(Default)]
pub struct Loose<T>(pub T);

/// A string; or a number or boolean, as text.
pub type Text<'a> = Loose<Cow<'a, str>>;
/// An object of a derived type.
pub type Object<T> = Loose<Option<T>>;

impl<T> Deref for Loose<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl Text<'_> {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_true(&self) -> bool {
        self.as_str() == "true"
    }

    pub fn number(&self) -> Option<u64> {
        number(self.as_str())
    }
}

impl<'de: 'a, 'a> Shape<'de> for Cow<'a, str> {
    fn from_text(text: Cow<'de, str>) -> Self {
        text
    }
}

impl<'de, T: Deserialize<'de>> Shape<'de> for Option<T> {
    fn from_map<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Some)
    }
}

impl<'de, T: Shape<'de>> Deserialize<'de> for Loose<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor(PhantomData)).map(Loose)
    }
}

struct ShapeVisitor<T>(PhantomData<T>);

impl<'de, T: Shape<'de>> Visitor<'de> for ShapeVisitor<T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any JSON value")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<T, E> {
        Ok(T::from_text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<T, E> {
        Ok(T::from_text(text.to_owned().into()))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<T, E> {
        Ok(T::from_text(if flag { "true" } else { "false" }.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<T, E> {
        Ok(T::from_text(number.to_string().into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<T, E> {
        Ok(T::from_text(number.to_string().into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<T, E> {
        Ok(T::from_text(number.to_string().into()))
    }

    fn visit_unit<E>(self) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::from_map(map)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<T, A::Error> {
        T::from_list(list)
    }
}

/// Checks the encoding once for the whole record, which is quicker than once for each string.
pub fn parse<'a, T: Deserialize<'a>>(record: &'a [u8]) -> serde_json::Result<T> {
    serde_json::from_str(simdutf8::basic::from_utf8(record).map_err(serde::de::Error::custom)?)
}

fn number(text: &str) -> Option<u64> {
    let number = Some(text).filter(|text| !text.is_empty())?.trim().parse::<f64>().ok()?;
    (0.0..1e15).contains(&number).then(|| number.round() as u64)
}

/// The same forgiveness for a parsed value.
pub trait Lenient {
    fn text(&self) -> &str;
    /// A string, or a number as text.
    fn id(&self) -> Cow<'_, str>;
    fn list(&self) -> &[Value];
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
    use super::salvage;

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
