//! A tool's parameters in one line.

use itertools::Itertools;
use serde_json::Value;

use super::schema;
use crate::json::Lenient;
use crate::text::{listed, when};

/// Names of a parameter that picks what the tool does, so that its values are the tool's meaning.
const SELECTORS: &str = "method action operation op command subcommand resource";

pub struct Parameters<'a> {
    /// The one object parameter that holds all the others.
    pub wrapper: Option<&'a str>,
    pub required: Vec<(&'a str, &'a Value)>,
    pub optional: Vec<(&'a str, &'a Value)>,
    /// The required parameter that picks the action, with its values.
    pub selector: Option<(&'a str, Vec<&'a str>)>,
}

impl<'a> Parameters<'a> {
    pub fn of(root: &'a Value) -> Self {
        let outer = Self::within(root, root);
        let all: Vec<_> = outer.required.iter().chain(&outer.optional).collect();
        if let [(name, only)] = all[..] {
            let inner = Self::within(only, root);
            if inner.required.len() + inner.optional.len() > 0 {
                return Parameters { wrapper: Some(name), ..inner };
            }
        }
        outer
    }

    fn within(object: &'a Value, root: &'a Value) -> Self {
        let object = schema::resolved(object, root);
        let merged = object["allOf"].list().iter().map(|part| schema::resolved(part, root));
        let parts: Vec<&Value> = [object].into_iter().chain(merged).collect();
        let properties = || parts.iter().flat_map(|part| part["properties"].as_object()).flatten();
        let mut required: Vec<(&str, &Value)> = Vec::new();
        for name in parts.iter().flat_map(|part| part["required"].texts()).unique() {
            let property = properties().find(|(known, _)| *known == name).map(|(_, it)| it);
            required.push((name, schema::resolved(property.unwrap_or(&Value::Null), root)));
        }
        let optional = properties().map(|(name, it)| (name.as_str(), schema::resolved(it, root)));
        let optional =
            optional.filter(|(name, _)| required.iter().all(|it| it.0 != *name)).collect();
        let selector = required.iter().find_map(|(name, property)| {
            let values: Vec<&str> = property["enum"].texts().collect();
            (values.len() > 1 && listed(SELECTORS, &name.to_lowercase())).then_some((*name, values))
        });
        Parameters { wrapper: None, required, optional, selector }
    }

    /// `method=get|list, id, [limit]`, with so many of the selector's values.
    pub fn line(&self, optional: &[&str], values: usize) -> String {
        let spelt = |name: &str| match &self.selector {
            Some((selector, all)) if *selector == name && values > 0 => {
                format!("{name}={}{}", all[..values].join("|"), when(values < all.len(), "|…"))
            }
            _ => name.to_owned(),
        };
        let mut names: Vec<String> = self.required.iter().map(|(name, _)| spelt(name)).collect();
        if !optional.is_empty() {
            names.push(format!("[{}]", optional.join(", ")));
        } else if names.is_empty() {
            names.push(if self.optional.is_empty() { "none" } else { "[…]" }.into());
        }
        match self.wrapper {
            Some(wrapper) => format!("{wrapper}={{{}}}", names.join(", ")),
            None => names.join(", "),
        }
    }
}
