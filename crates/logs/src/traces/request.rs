//! The user's request, wherever a span has it.

use itertools::Itertools;
use serde_json::Value;
use toolhone_core::json::Lenient;

/// The user's request as a span has it, after how directly it does (lower is better).
pub fn request_of(attributes: &Value, is_top: bool) -> Option<(u8, String)> {
    let input = is_top.then_some("input.value");
    let sources = ["ai.prompt", "gen_ai.input.messages"]
        .into_iter()
        .chain(input)
        .chain(["ai.prompt.messages", "gen_ai.prompt"]);
    let stated = sources
        .zip(0..)
        .find_map(|(name, quality)| Some((quality, last_user_text(&attributes[name].unquoted())?)));
    stated.or_else(|| {
        let field = |index: usize, name: &str| {
            &attributes[format!("llm.input_messages.{index}.message.{name}")]
        };
        // Where there are no instructions, the messages may be numbered from 1.
        let users =
            attributes.fields().filter(|(_, role)| *role == "user").filter_map(|(name, _)| {
                name.strip_prefix("llm.input_messages.")?
                    .strip_suffix(".message.role")?
                    .parse()
                    .ok()
            });
        let last = users.max()?;
        let in_parts = field(last, "contents.0.message_content.text");
        Some((9, field(last, "content").or(in_parts).as_str()?.to_owned()))
    })
}

fn last_user_text(input: &Value) -> Option<String> {
    let text = match input {
        Value::String(text) => text.clone(),
        Value::Array(messages) => {
            messages.iter().rev().find_map(|message| match message.list() {
                // LangChain takes a role and a text as a pair.
                [role, text] if role == "user" || role == "human" => last_user_text(text),
                _ if message["role"] == "user" => last_user_text(message),
                _ if message["type"] == "human" => last_user_text(message["data"].or(message)),
                _ => None,
            })?
        }
        _ if input["parts"].is_array() => {
            let parts = input["parts"].list().iter().filter(|part| part["type"] == "text");
            parts.map(|part| part["content"].or(&part["text"]).text()).join("\n")
        }
        _ if input.get("content").is_some() => input["content"].prose().into_owned(),
        _ => ["prompt", "messages", "input", "query", "question"]
            .iter()
            .find_map(|name| last_user_text(input.get(name)?))?,
    };
    (!text.trim().is_empty()).then_some(text)
}
