//! What is wrong with a call's arguments, in words that hold none of their values.

use jsonschema::error::ValidationErrorKind as Breach;
use serde_json::{Value, json};
use toolhone_core::json::Lenient;

/// None if they fit the schema, or if that is no schema that can be checked.
pub fn breach(schema: &Value, arguments: &Value) -> Option<String> {
    let validator = jsonschema::options().should_validate_formats(false).build(schema).ok()?;
    let keyword = |error: &jsonschema::ValidationError<'_>, name: &str| {
        let (parent, _) = error.schema_path().as_str().rsplit_once('/')?;
        schema.pointer(parent)?.get(name)
    };
    // OpenAPI's way to allow null, which JSON Schema does not know.
    let errors =
        validator.iter_errors(arguments).filter(|it| keyword(it, "nullable") != Some(&json!(true)));
    let error = errors.min_by_key(|error| !matches!(error.kind(), Breach::Required { .. }))?;
    let name = error.instance_path().as_str().trim_start_matches('/');
    Some(match (error.kind(), keyword(&error, "type")) {
        (Breach::Required { property }, _) => format!("`{}` is required", property.text()),
        (Breach::AdditionalProperties { unexpected }, _) => {
            format!("there is no parameter `{}`", unexpected.first()?)
        }
        (Breach::Type { .. }, Some(wanted)) => format!("`{name}` must be of type {wanted}"),
        (Breach::Enum { options }, _) => format!("`{name}` must be one of {options}"),
        _ => error.masked_with(format!("`{name}`")).to_string(),
    })
}
