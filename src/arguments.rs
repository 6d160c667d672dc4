//! What is wrong with a call's arguments, in words that hold none of their values.

use serde_json::{Value, json};
use toolhone_core::cards::schema::resolved;
use toolhone_core::json::Lenient;

/// A missing or unknown parameter, or one of the wrong type or outside its enum.
///
/// Each keyword is checked alone. A validator of the whole would refuse a schema for one flaw, which
/// many servers' have, and can take exponential time and memory on a recursive one.
pub fn breach(root: &Value, arguments: &Value) -> Option<String> {
    let schema = resolved(root, root);
    if let Some(missing) = schema["required"].texts().find(|name| arguments.get(name).is_none()) {
        return Some(format!("`{missing}` is required"));
    }
    let is_closed =
        schema["additionalProperties"] == false && schema.get("patternProperties").is_none();
    arguments.fields().find_map(|(name, value)| {
        let Some(property) = schema["properties"].get(name) else {
            return is_closed.then(|| format!("there is no parameter `{name}`"));
        };
        let property = resolved(property, root);
        let breaks = |keyword: &str| {
            let Some(rule) = property.get(keyword) else { return false };
            jsonschema::draft202012::new(&json!({keyword: rule}))
                .is_ok_and(|it| !it.is_valid(value))
        };
        // `nullable` is OpenAPI's, and JSON Schema does not know it.
        if property["nullable"] != true && breaks("type") {
            return Some(format!("`{name}` must be of type {}", property["type"]));
        }
        breaks("enum").then(|| format!("`{name}` must be one of {}", property["enum"]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flawed_or_recursive_parameter_spoils_no_other_check() {
        let nested = json!({"type": "array", "items": {"$ref": "#/$defs/tree"}});
        let schema = json!({
            "required": ["mode"],
            "properties": {
                "mode": {"type": "string", "nullable": true, "enum": ["fast"]},
                "size": {"type": "integer", "required": true},
                "odd": {"type": "any", "$ref": "#/missing"},
                "tree": {"$ref": "#/$defs/tree"},
            },
            "$defs": {"tree": {"anyOf": [nested, nested, nested]}},
        });
        let tree = (0..40).fold(json!(1), |inner, _| json!([inner]));
        for (arguments, expected) in [
            (json!({}), Some("`mode` is required")),
            (json!({"mode": "slow"}), Some(r#"`mode` must be one of ["fast"]"#)),
            (json!({"mode": "fast", "size": "1"}), Some(r#"`size` must be of type "integer""#)),
            (json!({"mode": "fast", "size": 2.0, "odd": 1, "tree": tree}), None),
        ] {
            assert_eq!(breach(&schema, &arguments).as_deref(), expected);
        }
    }
}
