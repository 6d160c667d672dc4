//! Any other JSONL or table, read as usage records through a mapping in the settings.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolhone_base::settings::{Mapping, Scavenge};
use toolhone_core::json::Lenient;

use super::usage;
use crate::loose::Loose;
use crate::output::Output;
use crate::reader::{Fault, Reader};
use crate::records::Record;

#[derive(Default)]
pub struct Log(usage::Log);

pub fn recognises(record: &Value, settings: &Scavenge) -> bool {
    find(record, settings).is_some()
}

/// The first mapping that fits the record.
fn find<'a>(record: &Value, settings: &'a Scavenge) -> Option<&'a Mapping> {
    settings.mappings.iter().find(|mapping| {
        let has = |path: &String| !follow(record, path).is_null();
        // A session id alone is too common to claim a file by.
        let telling = mapping.fields.iter().any(|(field, path)| field.is_telling() && has(path));
        has(&mapping.session_id)
            && telling
            && mapping.when.iter().all(|(path, wanted)| is_same(&follow(record, path), wanted))
    })
}

/// The value at a dotted path. A key may hold dots itself, a number indexes a list, and a text may hold JSON.
fn follow<'a>(value: &'a Value, path: &str) -> Cow<'a, Value> {
    if let Cow::Owned(inner @ (Value::Object(_) | Value::Array(_))) = value.unquoted() {
        return Cow::Owned(follow(&inner, path).into_owned());
    }
    let step =
        |name: &str| value.get(name).or_else(|| value.list().get(name.parse::<usize>().ok()?));
    let deeper = || {
        let mut found = path
            .match_indices('.')
            .filter_map(|(dot, _)| Some(follow(step(&path[..dot])?, &path[dot + 1..])));
        found.find(|value| !value.is_null())
    };
    step(path).map(Cow::Borrowed).or_else(deeper).unwrap_or_default()
}

/// A table has numbers and truth values as text.
fn is_same(found: &Value, wanted: &Value) -> bool {
    found == wanted
        || (!wanted.is_string() && found.text().eq_ignore_ascii_case(&wanted.to_string()))
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault> {
        let line: Value = serde_json::from_slice(record.bytes)?;
        let Some(mapping) = find(&line, output.options.settings) else { return Ok(()) };
        let mut fields = Map::new();
        fields.insert("session_id".into(), follow(&line, &mapping.session_id).into_owned());
        for (field, path) in &mapping.fields {
            fields.insert(json!(field).text().into(), follow(&line, path).into_owned());
        }
        let fields = Value::Object(fields);
        let Loose(mapped) = Loose::deserialize(&fields)?;
        self.0.accept(&mapped, record.bytes, true, output)
    }
}
