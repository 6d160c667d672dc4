//! YAML as a tree in which everything knows its line.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

#[derive(Default)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

#[derive(Default)]
pub enum Value {
    #[default]
    Empty,
    /// Any scalar: the keyword `404` is as much text as `error` is.
    Text(String),
    List(Vec<Node>),
    /// Each value has its key's line.
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn get(&self, wanted: &str) -> Option<&Node> {
        let Value::Map(fields) = &self.value else { return None };
        fields.iter().find(|(key, _)| key == wanted).map(|(_, node)| node)
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text.trim()) } else { None }
    }

    /// Its items; anything but a list is a list of itself.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::Empty => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

/// The tree, or the line and cause of the first fault.
pub fn parse(source: &str) -> Result<Node, (usize, String)> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
    };
    let root: Option<Node> =
        serde_saphyr::from_str_with_options(source, options).map_err(|cause| {
            let line = cause.location().map_or(1, |place| place.line() as usize);
            let message = cause.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            (line, message.split(" at line ").next().unwrap_or_default().to_owned())
        })?;
    Ok(root.unwrap_or_default())
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<Value>::deserialize(deserializer)?;
        Ok(Node { line: spanned.referenced.line() as usize, value: spanned.value })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! as_text {
    ($($method:ident: $scalar:ty),+) => {
        $(fn $method<E>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(Value::Text(scalar.to_string()))
        })+
    };
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("text, a list or a map")
    }

    as_text!(visit_str: &str, visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Empty)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Empty)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut found = Vec::new();
        while let Some((key, Node { value, .. })) = fields.next_entry::<Node, Node>()? {
            found.push((key.text().unwrap_or_default().to_owned(), Node { line: key.line, value }));
        }
        Ok(Value::Map(found))
    }
}
