//! A level in the shapes that servers and agents load directly.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::levels::View;
use super::schema::{edit, lean, resolved};
use super::tool_list;
use crate::json::Lenient;
use crate::text;
use crate::tool::Tool;

/// The longest tool name that OpenAI accepts; Anthropic allows no less.
const LONGEST_API_NAME: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Export {
    Mcp,
    #[strum(serialize = "openai")]
    OpenAi,
    Anthropic,
    Llms,
    Skill,
}

/// The files of an export, by their usual names. The first is the one to load. A skill must
/// have the name of its `folder`.
pub fn files(
    export: Export,
    title: &str,
    folder: Option<&str>,
    tools: &[(&Tool, &View)],
) -> Vec<(&'static str, String)> {
    let names = distinct_names(tools, matches!(export, Export::OpenAi | Export::Anthropic));
    let named = || tools.iter().zip(&names).map(|((tool, view), name)| (*tool, *view, name));
    let json = |value: Value| vec![("tools.json", format!("{value:#}\n"))];
    let full = || {
        let sections = named().map(|(tool, _, name)| {
            format!("\n{}\n\n{}", tool_list::heading(name), tool_list::section(tool))
        });
        format!("# {title}\n{}", sections.collect::<String>())
    };
    let summary = format!("{} of {title}", text::count(tools.len(), "tool"));
    match export {
        Export::Mcp => {
            let definitions = named().map(|(tool, view, name)| {
                let mut definition = view.applied_to(tool);
                definition.insert("name".into(), name.as_str().into());
                definition
            });
            json(json!({"tools": definitions.collect::<Vec<_>>()}))
        }
        Export::OpenAi => json(named()
            .map(|(_, view, name)| {
                let mut parameters = for_apis(&view.schema);
                // OpenAI refuses an object schema that has no `properties`.
                if parameters.get("properties").is_none() {
                    parameters["properties"] = json!({});
                }
                json!({"type": "function", "function": {"name": name, "description": view.description, "parameters": parameters}})
            })
            .collect()),
        Export::Anthropic => json(named()
            .map(|(_, view, name)| json!({"name": name, "description": view.description, "input_schema": for_apis(&view.schema)}))
            .collect()),
        Export::Llms => {
            let items: String = named().map(|(_, view, name)| format!("- [{}](llms-full.txt): {}\n", inert(name), line(view))).collect();
            vec![("llms.txt", format!("# {title}\n\n> {summary}. llms-full.txt has each in full.\n\n## Tools\n\n{items}")), ("llms-full.txt", full())]
        }
        Export::Skill => {
            let items: String = named().map(|(_, view, name)| format!("- {}: {}\n", inert(name), line(view))).collect();
            let slug = text::words(title).into_iter().filter(|word| word.is_ascii()).take(5).chain(["tools".into()]).join("-");
            let purpose = format!("How to choose and call the {summary}: {}. Use before calling any of them.", text::series(&names, 12));
            let skill = format!(
                "---\nname: {}\ndescription: {}\n---\n\n# {title}\n\nOptional parameters are in brackets. [reference.md](reference.md) has each tool in full.\n\n{items}",
                folder.unwrap_or(slug[slug.len().saturating_sub(64)..].trim_start_matches('-')),
                Value::from(text::clip(&purpose, 1024)),
            );
            vec![("SKILL.md", skill), ("reference.md", full())]
        }
    }
}

/// A view in one line of Markdown, with its schema unless that is open.
fn line(view: &View) -> String {
    let description = inert(&view.description.replace("\nParams:", ". Params:"));
    match view.schema["properties"].as_object() {
        Some(properties) if !properties.is_empty() => {
            format!("{description} Schema: {}", inert(&view.schema.to_string()))
        }
        _ => description,
    }
}

/// One line that can open no tag and no link.
fn inert(text: &str) -> String {
    text::printable(&text::one_line(text))
        .replace('\\', "\\\\")
        .replace('<', "\\<")
        .replace("](", "]\\(")
}

/// A tool keeps its name unless another has it too, or a provider would refuse it.
fn distinct_names(tools: &[(&Tool, &View)], for_api: bool) -> Vec<String> {
    let allowed = |name: &str| -> String {
        name.chars()
            .map(|c| if !for_api || c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
            .collect()
    };
    let repeats = |names: &[String]| {
        let counts = names.iter().counts();
        names.iter().map(|name| counts[name] > 1).collect::<Vec<_>>()
    };
    let mut names: Vec<String> = tools.iter().map(|(tool, _)| allowed(&tool.name)).collect();
    for (index, _) in repeats(&names).into_iter().enumerate().filter(|(_, repeated)| *repeated) {
        names[index] = allowed(&format!("{}__{}", tools[index].0.server, tools[index].0.name));
    }
    for (index, repeated) in repeats(&names).into_iter().enumerate() {
        if for_api && (repeated || names[index].len() > LONGEST_API_NAME) {
            names[index].truncate(LONGEST_API_NAME - 9);
            names[index] += &format!("_{}", &text::digest(&tools[index].0.id)[..8]);
        }
    }
    names
}

/// As the OpenAI and Anthropic APIs take it: an object with no choice at its root, whose arrays
/// all have `items`. What that loses is said in its description.
fn for_apis(original: &Value) -> Value {
    let mut root = original.as_object().cloned().unwrap_or_default();
    let mut conditions = Map::new();
    for keyword in ["$ref", "allOf", "anyOf", "oneOf", "not", "enum"] {
        let Some(mut condition) = root.shift_remove(keyword) else { continue };
        let branches = match keyword {
            "$ref" => vec![resolved(original, original).clone()],
            "not" | "enum" => Vec::new(),
            _ => condition.list().iter().map(|it| resolved(it, original).clone()).collect(),
        };
        for branch in &branches {
            for (name, property) in branch["properties"].fields() {
                let known = &mut root.entry("properties").or_insert(json!({}));
                let Some(known) = known.as_object_mut() else { continue };
                let known = known.entry(name).or_insert(property.clone());
                if known != property && keyword != "allOf" && original["properties"][name].is_null()
                {
                    *known = json!({"anyOf": [known, property]});
                }
            }
        }
        if keyword == "$ref" {
            root.extend(
                branches[0].get("required").map(|names| ("required".into(), names.clone())),
            );
            continue;
        }
        condition = lean(&json!({keyword: condition}))[keyword].take();
        conditions.insert(keyword.into(), condition);
    }
    if !conditions.is_empty() {
        let said = original["description"].text();
        let note = format!("{said} The arguments must also satisfy {}", Value::from(conditions));
        root.insert("description".into(), note.trim().into());
    }
    root.insert("type".into(), "object".into());
    let mut schema = Value::from(root);
    edit(&mut schema, "", &|schema, _| {
        let is_array = |kind: &Value| {
            *kind == "array" || kind.as_array().is_some_and(|all| all.contains(&"array".into()))
        };
        if schema.get("type").is_some_and(is_array) {
            schema.entry("items").or_insert(json!({}));
        }
    });
    schema
}
