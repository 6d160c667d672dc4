//! Smaller JSON Schemas that accept and reject exactly what the originals do.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::warnings::warnings_in;
use crate::json::Lenient;
use crate::pattern;
use crate::text::{self, listed};

/// Keywords whose value maps names to schemas. A name there is never a keyword.
const SCHEMA_MAPS: &str =
    "properties patternProperties $defs definitions dependentSchemas dependencies";
/// Keywords whose value is a schema or a list of them.
const SCHEMA_HOLDERS: &str = "items prefixItems additionalItems unevaluatedItems contains \
    additionalProperties unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema";
/// Keywords that mean the same in every dialect, so that `$schema` adds nothing to them.
const TIMELESS: &str = "$schema $defs definitions $comment type enum const properties \
    patternProperties additionalProperties propertyNames required items allOf anyOf oneOf not \
    minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength pattern \
    minItems maxItems uniqueItems minProperties maxProperties title description default examples \
    deprecated readOnly writeOnly nullable $ref";
const PROSE: &str =
    "description title examples example $comment markdownDescription enumDescriptions";

fn subschemas(schema: &Value) -> impl Iterator<Item = &Value> {
    schema.fields().flat_map(|(keyword, value)| match value {
        Value::Object(named) if listed(SCHEMA_MAPS, keyword) => named.values().collect(),
        Value::Array(list) if listed(SCHEMA_HOLDERS, keyword) => list.iter().collect(),
        _ if listed(SCHEMA_HOLDERS, keyword) => vec![value],
        _ => Vec::new(),
    })
}

fn each<'a>(schema: &'a Value, visit: &mut dyn FnMut(&'a Map<String, Value>)) {
    schema.as_object().into_iter().for_each(&mut *visit);
    subschemas(schema).for_each(|inner| each(inner, visit));
}

pub fn each_description<'a>(schema: &'a Value, visit: &mut dyn FnMut(&'a str)) {
    each(schema, &mut |schema| {
        schema.get("description").and_then(Value::as_str).into_iter().for_each(&mut *visit)
    });
}

/// What a local `$ref` points at. A cycle ends after a few steps.
pub fn resolved<'a>(mut schema: &'a Value, root: &'a Value) -> &'a Value {
    for _ in 0..8 {
        let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
        match pointer
            .and_then(|pointer| root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()))
        {
            Some(target) if schema.get("properties").is_none() => schema = target,
            _ => break,
        }
    }
    schema
}

/// Without what means nothing: unused definitions, titles that repeat a name, empty defaults.
pub fn tidy(original: &Value, tool_name: &str) -> Value {
    let mut schema = original.clone();
    drop_unused_definitions(&mut schema);
    let (mut is_timeless, mut tracks_evaluation, mut refers_inward) = (true, false, false);
    each(&schema, &mut |schema| {
        let constrains =
            |keyword: &String| keyword != "$ref" && keyword != "default" && !listed(PROSE, keyword);
        is_timeless &=
            schema.keys().all(|keyword| listed(TIMELESS, keyword) || keyword.starts_with("x-"))
                && !schema.get("items").is_some_and(Value::is_array)
                && !(schema.contains_key("$ref") && schema.keys().any(constrains));
        tracks_evaluation |= schema.contains_key("unevaluatedProperties");
        refers_inward |= schema
            .get("$ref")
            .and_then(Value::as_str)
            .is_some_and(|target| target.ends_with("/additionalProperties"));
    });
    let dialect = schema["$schema"].text();
    // MCP's default is 2020-12, but some clients take a schema that does not say for draft 7.
    let is_redundant = is_timeless
        && ["draft-06", "draft-07", "2019-09", "2020-12"]
            .iter()
            .any(|known| dialect.contains(known));
    if let Some(root) = schema.as_object_mut().filter(|_| is_redundant) {
        root.shift_remove("$schema");
    }
    edit(&mut schema, &format!("{tool_name} arguments"), &|schema, name| {
        schema.retain(|keyword, value| match keyword.as_str() {
            "$comment" => false,
            "title" | "description" => {
                value.as_str().is_none_or(|prose| !only_repeats(prose, name))
            }
            "default" => !value.is_null(),
            "required" => *value != json!([]),
            "additionalProperties" => {
                tracks_evaluation || refers_inward || (*value != true && *value != json!({}))
            }
            _ => true,
        });
    });
    schema
}

fn only_repeats(prose: &str, name: &str) -> bool {
    prose.len() <= name.len() * 2
        && text::words(name).concat().contains(&text::words(prose).concat())
}

/// Also without prose, but for warnings and for legal values that no keyword gives.
pub fn lean(tidied: &Value) -> Value {
    let mut schema = tidied.clone();
    edit(&mut schema, "", &|schema, _| {
        let description = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        let mut kept =
            if states_values(schema) { Vec::new() } else { legal_values(description, schema) };
        let warnings = warnings_in(description).into_iter().filter_map(|mut forms| forms.pop());
        let unsaid: Vec<_> =
            warnings.filter(|it| !kept.iter().any(|said| said.contains(it))).collect();
        kept.extend(unsaid);
        schema.retain(|keyword, _| !listed(PROSE, keyword));
        if !kept.is_empty() {
            schema.insert("description".into(), kept.join(". ").into());
        }
    });
    schema
}

fn states_values(schema: &Map<String, Value>) -> bool {
    let inner = ["items", "anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema.get(*key));
    let mut inner = inner.flat_map(|it| it.items());
    ["enum", "const", "properties"].iter().any(|keyword| schema.contains_key(*keyword))
        || schema.get("type").is_some_and(|kind| kind == "boolean")
        || inner.any(|inner| inner.as_object().is_some_and(states_values))
}

/// The sentences that list a parameter's values. Examples of values are no such list.
fn legal_values(description: &str, schema: &Map<String, Value>) -> Vec<String> {
    let lists = pattern!(
        r#"(?i-u)(?:^|[ (\[])["'`][\w.:/+-]{1,30}["'`][ -~]*[ (\[|/,]["'`][\w.:/+-]{1,30}["'`]"#,
        r"|\bone of\b|\b(?:valid|allowed|possible|supported|accepted|available) (?:values|options|types)|\b(?:options|values|choices)(?::| are)",
        r"|(?:[:(]|\beither|\b(?:must|can) be) ?(?:[\w-]+(?:(?:, ?|,? or | ?\| ?)[\w-]+){2,}|[\w-]+ ?\| ?[\w-]+|\w{1,6}(?:, | or )\w{1,6}) *(?:[).;(]|$)",
        r"|\b(?:either|must be|can be|:) ?[\w-]+ or [\w-]+ *(?:[.;(]|$)",
        r"|\b\w+ ?= ?[\w -]+[,;] ?\w+ ?= ?\w|(?:^|\. | - |\b(?:supports?|accepts?) )[\w.-]+(?:, [\w.-]+)+,? (?:or|and) [\w.-]+ *(?:[.;(]|$)",
        r"|(?:^|[:(] ?)[a-z]{2,8}(?:/[a-z]{2,8})+ *(?:[).;]|$)|\basc(?:ending)?(?:/| or )desc"
    );
    let range = pattern!(
        r"(?i-u)\b(?:between \d+ and|from \d+ to) \d|[(:] ?\d+ ?(?:-|to) ?\d+ ?(?:[).,;]|$)"
    );
    let states_range = schema.contains_key("maximum") || schema.contains_key("exclusiveMaximum");
    let gives_values = |text: &str| lists.is_match(text) || (!states_range && range.is_match(text));
    let example = pattern!(r"(?i-u)\be\.?g\b|example|such as|\blike\b|\betc\b");
    // These name other parameters, or their values.
    let of_others = pattern!(
        r"(?i-u)\b(?:(?:required|optional|used) (?:for|when)|not both|neither|provide|for '\w+' method)\b"
    );
    if !gives_values(description) && !description.contains('\n') {
        return Vec::new();
    }
    // Sentences lose their backticks, which mark a value here.
    let sentences = text::sentences(&description.replace('`', "'")).into_iter();
    let is_list = |sentence: &text::Sentence| {
        let before_examples = example.split(&sentence.text).next().unwrap_or_default();
        let is_value = sentence.is_list_item
            && (lists.is_match(&sentence.label)
                || pattern!(r#"^["']?[A-Za-z0-9_.-]+["']?(?:$|:| [-–—=] | \()"#)
                    .is_match(&sentence.text));
        (is_value || (gives_values(before_examples) && !of_others.is_match(before_examples)))
            && !example.is_match(&sentence.label)
    };
    sentences.filter(is_list).map(|sentence| sentence.text.trim_end_matches('.').into()).collect()
}

/// Accepts any object. Parameters that travel as HTTP headers stay, since the client must know them.
pub fn open(original: &Value) -> Value {
    let headers: Map<String, Value> = (original["properties"].fields())
        .filter(|(_, property)| property.get("x-mcp-header").is_some())
        .map(|(name, property)| (name.clone(), lean(property)))
        .collect();
    if headers.is_empty() {
        json!({"type": "object"})
    } else {
        json!({"type": "object", "properties": headers})
    }
}

/// Changes every schema within, each with the name under which it stands.
pub(super) fn edit(schema: &mut Value, name: &str, change: &dyn Fn(&mut Map<String, Value>, &str)) {
    let Some(object) = schema.as_object_mut() else { return };
    for (keyword, value) in object.iter_mut() {
        match value {
            Value::Object(named) if listed(SCHEMA_MAPS, keyword) => {
                named.iter_mut().for_each(|(name, inner)| edit(inner, name, change));
            }
            Value::Array(list) if listed(SCHEMA_HOLDERS, keyword) => {
                list.iter_mut().for_each(|inner| edit(inner, "", change))
            }
            _ if listed(SCHEMA_HOLDERS, keyword) => edit(value, "", change),
            _ => {}
        }
    }
    change(object, name);
}

fn drop_unused_definitions(root: &mut Value) {
    const HOMES: [&str; 2] = ["$defs", "definitions"];
    let Some(object) =
        root.as_object().filter(|object| HOMES.iter().any(|home| object.contains_key(*home)))
    else {
        return;
    };
    let mut used: BTreeSet<(String, String)> = BTreeSet::new();
    let mut pending: Vec<&Value> = Vec::new();
    pending.extend(
        object
            .iter()
            .filter(|(keyword, _)| !HOMES.contains(&keyword.as_str()))
            .map(|(_, value)| value),
    );
    let mut targets: Vec<&str> = object.get("$ref").and_then(Value::as_str).into_iter().collect();
    let mut is_dynamic = object.contains_key("$dynamicRef");
    while !(pending.is_empty() && targets.is_empty()) {
        // Every value is searched, not only known keywords: a needless definition is the lesser fault.
        match pending.pop() {
            Some(Value::Array(list)) => pending.extend(list),
            Some(Value::Object(fields)) => {
                targets.extend(fields.get("$ref").and_then(Value::as_str));
                is_dynamic |= fields.contains_key("$dynamicRef");
                pending.extend(fields.values());
            }
            _ => {}
        }
        for target in targets.drain(..) {
            let decoded = percent_decode_str(target).decode_utf8_lossy();
            let mut steps = decoded.split('/');
            match (steps.next(), steps.next(), steps.next()) {
                (Some("#"), Some(home), Some(name)) if HOMES.contains(&home) => {
                    let name = name.replace("~1", "/").replace("~0", "~");
                    pending.extend(
                        used.insert((home.into(), name.clone())).then(|| &root[home][&name]),
                    );
                }
                (Some("#"), ..) => {}
                // An anchor or another document could name any definition.
                _ => return,
            }
        }
    }
    let Some(object) = root.as_object_mut().filter(|_| !is_dynamic) else { return };
    object.retain(|home, definitions| {
        match definitions.as_object_mut().filter(|_| HOMES.contains(&home.as_str())) {
            Some(definitions) => {
                definitions.retain(|name, _| used.contains(&(home.clone(), name.clone())));
                !definitions.is_empty()
            }
            None => true,
        }
    });
}
