//! Records of OpenAI's Responses API, put as lists of chat messages.

use serde_json::{Value, json};
use toolhone_core::json::Lenient;

/// Rewrites a record's items, and joins a response's output to its request's input.
pub fn as_messages(record: &mut Value) {
    let (request, response) = (&record["request"], &record["response"]);
    let request = request["body"].or(request).or(record);
    let response = response["body"].or(response).or(record);
    if response["output"].list().iter().any(|item| item["type"].is_string()) {
        let mut items = match &request["input"] {
            Value::String(prompt) => vec![json!({"role": "user", "content": prompt})],
            input => input.list().to_vec(),
        };
        items.extend(response["output"].list().iter().cloned());
        let mut messages: Vec<Value> = items.into_iter().flat_map(messages_of).collect();
        if let Some(reply) = messages.iter_mut().rfind(|message| message["role"] == "assistant") {
            reply["usage"] = response["usage"].clone();
        }
        let conversation = request["conversation"]["id"].or(&request["conversation"]);
        *record = json!({
            "session_id": record["session_id"].or(&record["sessionId"]).or(&record["conversation_id"]).or(conversation),
            "timestamp": record["timestamp"].or(&response["created_at"]),
            "tools": request["tools"].or(&response["tools"]),
            "messages": messages,
        });
    }
    rewrite_lists(record);
}

fn rewrite_lists(value: &mut Value) {
    match value {
        Value::Array(items) if items.iter().any(is_item) => {
            *items = std::mem::take(items).into_iter().flat_map(messages_of).collect();
        }
        Value::Array(items) => items.iter_mut().for_each(rewrite_lists),
        Value::Object(fields) => fields.values_mut().for_each(rewrite_lists),
        _ => {}
    }
}

pub fn is_item(item: &Value) -> bool {
    let kind = item["type"].text().trim_end_matches("_output");
    matches!(kind, "function_call" | "custom_tool_call" | "mcp_call")
}

pub fn messages_of(item: Value) -> Vec<Value> {
    let id = item["call_id"].or(&item["id"]);
    let call = |name: &str| {
        let function = json!({"name": name, "arguments": item["arguments"].or(&item["input"])});
        json!({"role": "assistant", "tool_calls": [{"id": id, "function": function}]})
    };
    let result = || {
        let (content, is_error) = (item["error"].or(&item["output"]), !item["error"].is_null());
        json!({"role": "tool", "tool_call_id": id, "content": content, "is_error": is_error})
    };
    match item["type"].text() {
        _ if !is_item(&item) => vec![item],
        "mcp_call" => {
            let name = format!("mcp__{}__{}", item["server_label"].text(), item["name"].text());
            vec![call(&name), result()]
        }
        kind if kind.ends_with("_output") => vec![result()],
        _ => vec![call(item["name"].text())],
    }
}
