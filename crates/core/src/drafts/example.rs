//! Arguments that a schema accepts, made from the schema alone.

use serde_json::{Map, Value, json};

use crate::cards::{Parameters, schema};
use crate::json::Lenient;
use crate::{pattern, text};

const MOST_REQUIRED: usize = 24;

const DEEPEST: usize = 6;

/// Keywords that this module cannot be sure to satisfy. It uses no validator: one refuses a whole
/// schema for a single flaw, and can take without end over shared definitions.
const UNSUPPORTED: [&str; 7] =
    ["not", "if", "allOf", "contains", "dependentRequired", "dependencies", "minProperties"];

/// Nothing if no valid example can be made: a wrong one would teach wrong calls.
pub fn arguments(root: &Value) -> Option<Value> {
    let mut arguments = object(schema::resolved(root, root), root, 0)?;
    // With nothing required, one optional parameter still shows how a call looks.
    let Parameters { optional, wrapper, .. } = Parameters::of(root);
    let first = optional.first().filter(|_| arguments.is_empty() && wrapper.is_none());
    arguments.extend(
        first.and_then(|&(name, schema)| Some((name.into(), value(name, schema, root, 1)?))),
    );
    Some(arguments.into())
}

fn has_any(schema: &Value, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| schema.get(keyword).is_some())
}

fn object(schema: &Value, root: &Value, depth: usize) -> Option<Map<String, Value>> {
    if has_any(schema, &["oneOf", "anyOf"]) || has_any(schema, &UNSUPPORTED) {
        return None;
    }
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
    if depth > DEEPEST || has_any(schema, &UNSUPPORTED) || schema["$ref"].is_string() {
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
        "integer" | "number" => number(schema).map(Value::from),
        "boolean" => Some(json!(true)),
        "null" => Some(Value::Null),
        _ => string(name, schema).map(Value::from),
    }
}

fn number(schema: &Value) -> Option<i64> {
    let limit = |keyword: &str| schema[keyword].as_f64();
    let fits = |&number: &f64| {
        limit("minimum").is_none_or(|low| number >= low)
            && limit("maximum").is_none_or(|high| number <= high)
            && limit("exclusiveMinimum").is_none_or(|low| number > low)
            && limit("exclusiveMaximum").is_none_or(|high| number < high)
            && limit("multipleOf").is_none_or(|step| number % step == 0.0)
            && number.fract() == 0.0
    };
    let above = limit("exclusiveMinimum").map(|low| low + 1.0);
    let all =
        [limit("default"), Some(1.0), limit("minimum"), above, limit("multipleOf"), Some(0.0)];
    all.into_iter().flatten().find(fits).map(|it| it as i64)
}

fn string(name: &str, schema: &Value) -> Option<String> {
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
    let pattern = schema["pattern"].as_str().map(regex::Regex::new).transpose().ok()?;
    let lengths = schema["minLength"].as_u64().unwrap_or(1).max(1)
        ..=schema["maxLength"].as_u64().unwrap_or(u64::MAX);
    let fits = |text: &&str| {
        lengths.contains(&(text.chars().count() as u64))
            && pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))
    };
    candidates.into_iter().find(fits).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flaw_in_a_schema_does_not_cost_the_example() {
        let schema = json!({
            "properties": {
                "city": {"type": "string", "required": true},
                "days": {"type": "integer", "minimum": 3},
                "units": {"type": "text"},
            },
            "required": ["city", "days"],
        });
        assert_eq!(arguments(&schema), Some(json!({"city": "<city>", "days": 3})));
    }

    #[test]
    fn there_is_no_example_where_it_might_be_wrong() {
        for parameter in [
            json!({"type": "string", "not": {"const": "<id>"}}),
            json!({"type": "string", "pattern": "^[0-9a-f]{40}$"}),
            json!({"type": "integer", "exclusiveMinimum": 0, "exclusiveMaximum": 1}),
            json!({"type": "array", "minItems": 2, "uniqueItems": true}),
        ] {
            let schema = json!({"properties": {"id": parameter}, "required": ["id"]});
            assert_eq!(arguments(&schema), None, "{parameter}");
        }
    }
}
