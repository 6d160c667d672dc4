//! A chat-completions request in the terms of Anthropic's Messages API.

use serde_json::{Value, json};
use toolhone_core::json::Lenient;

pub const VERSION: &str = "2023-06-01";

pub fn is_its_address(url: &str) -> bool {
    url.split('?').next().is_some_and(|base| base.trim_end_matches('/').ends_with("/messages"))
}

pub fn request(completion: &Value) -> Value {
    let (system, user) = (&completion["messages"][0], &completion["messages"][1]);
    let schema = &completion["response_format"]["json_schema"]["schema"];
    json!({
        "model": completion["model"],
        "temperature": completion["temperature"],
        "max_tokens": completion["max_tokens"],
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
        // A replay's list of tools stands here, and is the same for a batch of requests.
        "system": [{"type": "text", "text": system["content"], "cache_control": {"type": "ephemeral"}}],
        "messages": [user],
    })
}

/// The text of a reply, without its thinking.
pub fn text(reply: &str) -> String {
    let reply: Value = serde_json::from_str(reply).unwrap_or_default();
    reply["content"].list().iter().filter_map(|block| block["text"].as_str()).collect()
}
