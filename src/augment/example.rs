//! Arguments that a schema accepts, made from the schema alone.

use serde_json::{Map, Value, json};

use crate::compress::{Parameters, schema};
use crate::text::pattern;

const DEEPEST: usize = 6;
/// Keywords that this module cannot be sure to satisfy.
const UNSUPPORTED: [&str; 7] =
    ["not", "if", "allOf", "contains", "dependentRequired", "dependencies", "minProperties"];

/// Nothing if no valid example can be made: a wrong one would teach wrong calls.
pub fn arguments(root: &Value) -> Option<Value> {
    let mut arguments = object(schema::resolved(root, root), root, 0)?;
    // With nothing required, one optional parameter still shows how a call looks.
    let parameters = Parameters::of(root);
    if let Some((name, schema)) =
        parameters.optional.first().filter(|_| arguments.is_empty() && parameters.wrapper.is_none())
    {
        arguments.extend(value(name, schema, root, 1).map(|value| (name.to_string(), value)));
    }
    Some(arguments.into())
}

fn object(schema: &Value, root: &Value, depth: usize) -> Option<Map<String, Value>> {
    if ["oneOf", "anyOf"].iter().chain(&UNSUPPORTED).any(|keyword| schema.get(keyword).is_some()) {
        return None;
    }
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    // More would not fit in a draft, and shared definitions could multiply them without end.
    if required.len() > 24 / (depth + 1) {
        return None;
    }
    (required.iter().filter_map(Value::as_str))
        .map(|name| {
            Some((name.to_owned(), value(name, &schema["properties"][name], root, depth + 1)?))
        })
        .collect()
}

fn value(name: &str, schema: &Value, root: &Value, depth: usize) -> Option<Value> {
    let schema = schema::resolved(schema, root);
    if depth > DEEPEST
        || UNSUPPORTED.iter().any(|keyword| schema.get(keyword).is_some())
        || schema["$ref"].is_string()
    {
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
            let count = schema["minItems"].as_u64().unwrap_or(1).max(1);
            let is_simple = (count == 1 || (count <= 3 && schema["uniqueItems"] != true))
                && !schema["items"].is_array()
                && schema["prefixItems"].is_null();
            let item = value(name, &schema["items"], root, depth + 1).filter(|_| is_simple)?;
            Some(vec![item; count as usize].into())
        }
        "integer" | "number" => number(schema),
        "boolean" => Some(json!(true)),
        "null" => Some(Value::Null),
        _ => string(name, schema).map(Value::String),
    }
}

fn number(schema: &Value) -> Option<Value> {
    let limit = |keyword: &str| schema[keyword].as_f64();
    let fits = |number: &f64| {
        limit("minimum").is_none_or(|low| *number >= low)
            && limit("maximum").is_none_or(|high| *number <= high)
            && limit("exclusiveMinimum").is_none_or(|low| *number > low)
            && limit("exclusiveMaximum").is_none_or(|high| *number < high)
            && limit("multipleOf").is_none_or(|step| number % step == 0.0)
            && number.fract() == 0.0
    };
    let candidates = [
        limit("default"),
        Some(1.0),
        limit("minimum"),
        limit("exclusiveMinimum").map(|low| low + 1.0),
        limit("multipleOf"),
        Some(0.0),
    ];
    candidates.into_iter().flatten().find(fits).map(|number| json!(number as i64))
}

fn string(name: &str, schema: &Value) -> Option<String> {
    let by_format = match schema["format"].as_str() {
        Some("uri" | "url") => Some("https://example.org"),
        Some("date") => Some("2030-01-31"),
        Some("date-time") => Some("2030-01-31T09:00:00Z"),
        Some("uuid") => Some("00000000-0000-4000-8000-000000000000"),
        Some("json") => Some("{}"),
        Some(_) => return None,
        None => None,
    };
    let shown = pattern!(r#"(?i-u:e\.g\.|such as|for example|like),? ['"`]([^'"`\n]{1,40})['"`]"#)
        .captures(schema["description"].as_str().unwrap_or_default());
    let documented = [
        by_format,
        schema["examples"][0].as_str(),
        shown.as_ref().map(|found| &found[1]),
        schema["default"].as_str(),
    ];
    let placeholder = format!("<{name}>");
    let pattern = schema["pattern"].as_str().map(regex::Regex::new).transpose().ok()?;
    let fits = |text: &&str| {
        let length = text.chars().count() as u64;
        (schema["minLength"].as_u64().unwrap_or(1)
            ..=schema["maxLength"].as_u64().unwrap_or(u64::MAX))
            .contains(&length)
            && pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))
            && by_format.is_none_or(|only| only == *text)
    };
    documented
        .into_iter()
        .flatten()
        .chain([&*placeholder, "example", "ABC", "ABC-1", "1"])
        .find(fits)
        .map(str::to_owned)
}
