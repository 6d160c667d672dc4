//! The definitions that spans carry. Every call to a model repeats them, so each list is read once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolhone_base::key;
use toolhone_core::event::Witness;
use toolhone_core::json::Lenient;
use toolhone_core::text;

use super::sent::{Sent, clean_name};
use crate::transcript::LONGEST_DEFINITION;

/// Descriptions that differ for each user would fill the memory. Of more lists than this, only
/// the names are kept.
const MOST_WHOLE: usize = 2000;

#[derive(Serialize, Deserialize)]
pub struct Toolset {
    pub witness: Witness,
    /// Nothing else was on offer.
    pub is_whole: bool,
    pub tools: Vec<Defined>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Defined {
    pub name: String,
    pub description: String,
    /// JSON, or empty. So are the annotations.
    pub schema: String,
    pub annotations: String,
}

pub type ByKey = BTreeMap<u64, Arc<Toolset>>;

#[derive(Default)]
pub struct Toolsets(Mutex<ByKey>);

impl Toolsets {
    pub fn lock(&self) -> MutexGuard<'_, ByKey> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, key: u64, mut toolset: Toolset) {
        let mut known = self.lock();
        if known.len() >= MOST_WHOLE {
            for tool in &mut toolset.tools {
                *tool = Defined { name: std::mem::take(&mut tool.name), ..Defined::default() };
            }
        }
        known.entry(key).or_insert_with(|| toolset.into());
    }

    /// The keys of a span's lists. `called` is the tool that it runs.
    pub fn of(&self, span: &Sent, called: Option<&String>) -> Vec<u64> {
        let description = span.first(&["gen_ai.tool.description", "tool.description"]);
        let own = called.filter(|_| description.is_string()).map(|name| {
            let parameters = span.attributes["tool.parameters"].unquoted();
            json!({"name": name, "description": description, "parameters": parameters})
        });
        let mut flattened = (span.attributes.fields())
            .filter_map(|(name, value)| name.starts_with("llm.tools.").then_some(value))
            .collect_vec();
        let listed = span.first(&["gen_ai.tool.definitions", "ai.prompt.tools"]);
        flattened.extend((!listed.is_null()).then_some(listed));
        let lists = [
            (Witness::Call, own.iter().collect()),
            (Witness::Model, flattened),
            (Witness::Loader, Vec::from_iter(span.attributes.get("toolhone.tool.definitions"))),
        ];
        let given = lists.into_iter().filter(|(_, lists)| !lists.is_empty());
        given.map(|(witness, lists)| self.read(witness, &lists, span.is_cut)).collect()
    }

    fn read(&self, witness: Witness, lists: &[&Value], is_cut: bool) -> u64 {
        let hash = |so_far: u64, list: &&Value| match list.as_str() {
            Some(text) => key(&[&so_far.to_le_bytes(), text.as_bytes()]),
            None => key(&[&so_far.to_le_bytes(), list.to_string().as_bytes()]),
        };
        let key = lists.iter().fold(witness as u64 * 2 + u64::from(is_cut), hash);
        if !self.lock().contains_key(&key) {
            let lists = lists.iter().map(|list| list.unquoted()).collect_vec();
            let tools = lists.iter().flat_map(|list| list.items()).map(defined).collect_vec();
            // A text that was cut to a sender's limit is no JSON any more.
            let is_whole = witness != Witness::Call && !is_cut && tools.iter().all(Option::is_some);
            self.add(
                key,
                Toolset { witness, is_whole, tools: tools.into_iter().flatten().collect() },
            );
        }
        key
    }
}

fn defined(tool: &Value) -> Option<Defined> {
    let tool = tool.unquoted();
    let tool = tool["function"].or(&tool);
    let schema = tool["input_schema"].or(&tool["inputSchema"]).or(&tool["parameters"]);
    let object = |value: &Value| text::when(value.is_object(), redacted(value).to_string());
    Some(Defined {
        // A provider's own tool has only a type.
        name: clean_name(tool["name"].or(&tool["type"]).as_str()?),
        description: text::redact_within(tool["description"].text(), LONGEST_DEFINITION).into(),
        schema: object(schema),
        annotations: object(&tool["annotations"]),
    })
}

/// Text by text, since a parameter that is named `token` is no secret, and the JSON must stay valid.
fn redacted(value: &Value) -> Value {
    match value {
        Value::String(words) => text::redact(words).into(),
        Value::Array(items) => items.iter().map(redacted).collect(),
        Value::Object(fields) => fields.iter().map(|(name, it)| (name, redacted(it))).collect(),
        other => other.clone(),
    }
}
