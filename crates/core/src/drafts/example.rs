//! Arguments that a schema accepts, made from the schema alone.

use serde_json::{Map, Value, json};

use crate::cards::{Parameters, schema};
use crate::json::Lenient;
use crate::{pattern, text};

const MOST_REQUIRED: usize = 24;

const DEEPEST: usize = 6;

/// Nothing if no valid example can be made: a wrong one would teach wrong calls.
pub fn arguments(root: &Value) -> Option<Value> {
    let validator = jsonschema::options().should_validate_formats(true).build(root).ok()?;
    let required = object(schema::resolved(root, root), root, 0)?;
    // With nothing required, one optional parameter still shows how a call looks.
    let Parameters { optional, wrapper, .. } = Parameters::of(root);
    let first = optional.first().filter(|_| required.is_empty() && wrapper.is_none());
    let shown =
        first.and_then(|&(name, schema)| Some(json!({name: value(name, schema, root, 1)?})));
    shown.into_iter().chain([required.into()]).find(|arguments| validator.is_valid(arguments))
}

fn object(schema: &Value, root: &Value, depth: usize) -> Option<Map<String, Value>> {
    // More would not fit in a draft, and shared definitions could multiply them without end.
    if schema["required"].list().len() > MOST_REQUIRED / (depth + 1) {
        return None;
    }
    let field = |name: &str| {
        Some((name.into(), value(name, &schema["properties"][name], root, depth + 1)?))
    };
    schema["required"].texts().map(field).collect()
}

fn value(name: &str, schema: &Value, root: &Value, depth: usize) -> Option<Value> {
    let schema = schema::resolved(schema, root);
    if depth > DEEPEST || schema["$ref"].is_string() {
        return None;
    }
    if let Some(fixed) = schema.get("const").or(schema["enum"].get(0)) {
        return Some(fixed.clone());
    }
    if let Some(first) = schema["anyOf"].get(0).or(schema["oneOf"].get(0)) {
        return value(name, first, root, depth + 1);
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or("string") {
        "object" => object(schema, root, depth).map(Value::Object),
        "array" => {
            let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, 3);
            Some(vec![value(name, &schema["items"], root, depth + 1)?; count as usize].into())
        }
        "integer" | "number" => first_valid(schema, numbers(schema)),
        "boolean" => Some(json!(true)),
        "null" => Some(Value::Null),
        _ => first_valid(schema, strings(name, schema)),
    }
}

fn first_valid(schema: &Value, candidates: Vec<impl Into<Value>>) -> Option<Value> {
    let validator = jsonschema::validator_for(schema).ok()?;
    candidates.into_iter().map(Into::into).find(|candidate| validator.is_valid(candidate))
}

fn numbers(schema: &Value) -> Vec<i64> {
    let limit = |keyword: &str| schema[keyword].as_f64();
    let above = limit("exclusiveMinimum").map(|low| low + 1.0);
    let all =
        [limit("default"), Some(1.0), limit("minimum"), above, limit("multipleOf"), Some(0.0)];
    all.into_iter().flatten().filter(|it| it.fract() == 0.0).map(|it| it as i64).collect()
}

fn strings(name: &str, schema: &Value) -> Vec<String> {
    let shown = pattern!(r#"(?i-u:e\.g\.|such as|for example|like),? ['"`]([^'"`\n]{1,40})['"`]"#);
    let shown = shown.captures(schema["description"].text()).and_then(|it| text::first_group(&it));
    let (example, placeholder) = (schema["examples"][0].text(), format!("<{name}>"));
    let documented = [example, shown.unwrap_or_default(), schema["default"].text(), &placeholder];
    let candidates = match schema["format"].as_str() {
        None => [documented, ["example", "ABC", "ABC-1", "1"]].concat(),
        Some("uri" | "url") => vec!["https://example.org"],
        Some("date") => vec!["2030-01-31"],
        Some("date-time") => vec!["2030-01-31T09:00:00Z"],
        Some("uuid") => vec!["00000000-0000-4000-8000-000000000000"],
        Some("json") => vec!["{}"],
        Some(_) => Vec::new(),
    };
    candidates.into_iter().filter(|text| !text.is_empty()).map(str::to_owned).collect()
}
