//! The plain ways in which a call breaks a schema. It proves a call wrong, never right.

use serde_json::Value;

use super::schema::resolved;

/// A missing or unknown parameter, or one of the wrong type or outside its enum.
pub fn breach(root: &Value, arguments: &Value) -> Option<String> {
    let schema = resolved(root, root);
    let mut required =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(missing) = required.find(|name| arguments.get(name).is_none()) {
        return Some(format!("`{missing}` is required"));
    }
    let is_closed =
        schema["additionalProperties"] == false && schema.get("patternProperties").is_none();
    arguments.as_object()?.iter().find_map(|(name, value)| {
        let Some(property) = schema["properties"].get(name) else {
            return is_closed.then(|| format!("there is no parameter `{name}`"));
        };
        let property = resolved(property, root);
        let types = property["type"]
            .as_array()
            .map_or(std::slice::from_ref(&property["type"]), Vec::as_slice);
        if !types.iter().any(|wanted| has_type(value, wanted)) && property["nullable"] != true {
            return Some(format!("`{name}` must be of type {}", property["type"]));
        }
        let is_listed = value.is_number()
            || property["enum"].as_array().is_none_or(|values| values.contains(value));
        (!is_listed).then(|| format!("`{name}` must be one of {}", property["enum"]))
    })
}

fn has_type(value: &Value, wanted: &Value) -> bool {
    match wanted.as_str() {
        Some("string") => value.is_string(),
        Some("number") => value.is_number(),
        Some("integer") => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        Some("boolean") => value.is_boolean(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        Some("null") => value.is_null(),
        _ => true,
    }
}
