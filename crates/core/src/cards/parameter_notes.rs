//! What a description says of the parameters that its schema leaves undescribed, as a docstring's
//! `Args:` does. A card in the description's place would leave the model without it.

use itertools::Itertools;
use serde_json::Value;

use crate::json::Lenient;
use crate::tool::Tool;
use crate::{pattern, text};

/// Each such parameter with its note, in the description's order.
pub fn parameter_notes(tool: &Tool) -> Vec<(&str, String)> {
    let entry = pattern!(
        r"^\s*(?:[-*] +|:param +)?[`*]*([A-Za-z0-9_]+)[`*]*(?: *\([^:]*\))?(?::| -) +(\S.*)"
    );
    let depth = |line: &str| line.len() - line.trim_start().len();
    let is_undescribed =
        |property: &Value| property.is_object() && property["description"].text().is_empty();
    let (mut lines, mut notes) = (tool.description().lines().peekable(), Vec::new());
    while let Some(line) = lines.next() {
        let Some((_, [name, opening])) = entry.captures(line).map(|found| found.extract()) else {
            continue;
        };
        if is_undescribed(&tool.schema()["properties"][name]) {
            let rest = lines
                .peeking_take_while(|next| !next.trim().is_empty() && depth(next) > depth(line));
            notes.push((name, text::one_line(&std::iter::once(opening).chain(rest).join(" "))));
        }
    }
    notes.into_iter().unique_by(|(name, _)| *name).collect()
}

/// The schema, with the notes as its parameters' descriptions.
pub fn with_notes(mut schema: Value, tool: &Tool) -> Value {
    for (name, note) in parameter_notes(tool) {
        schema["properties"][name]["description"] = note.into();
    }
    schema
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_schema_does_not_say_is_a_note() {
        let description = "Track a parcel.\n\nArgs:\n    order (int): The number,\n        without its prefix.\n    \
            carrier: Who brings it.\nReturns:\n    status: Where it is.";
        let properties =
            json!({"order": {"type": "integer"}, "carrier": {"description": "A name."}});
        let tool = json!({"name": "track", "description": description, "inputSchema": {"properties": properties}});
        let tool = Tool::from_json("shop", tool);
        assert_eq!(
            parameter_notes(&tool),
            [("order", "The number, without its prefix.".to_owned())]
        );
    }
}
