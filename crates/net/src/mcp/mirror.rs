//! The parts of a message that the revision without a handshake repeats in HTTP headers.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use toolhone_core::json::Lenient;

/// For each tool, the JSON pointers of the arguments that have `x-mcp-header`, with its value.
#[derive(Default)]
pub struct Mirror(BTreeMap<String, Vec<(String, String)>>);

impl Mirror {
    pub fn learn(&mut self, tools: &Value) {
        for tool in tools.list() {
            self.0.insert(tool["name"].text().into(), marked(&tool["inputSchema"], ""));
        }
    }

    pub fn headers(&self, message: &Value) -> Vec<(String, String)> {
        let (method, params) = (&message["method"], &message["params"]);
        let name = match method.text() {
            "tools/call" | "prompts/get" => &params["name"],
            "resources/read" => &params["uri"],
            _ => &Value::Null,
        };
        let marked =
            self.0.get(name.text()).filter(|_| method == "tools/call").into_iter().flatten();
        let arguments = marked.filter_map(|(pointer, header)| {
            Some((format!("Mcp-Param-{header}"), params["arguments"].pointer(pointer)?))
        });
        let all =
            [("Mcp-Method".into(), method), ("Mcp-Name".into(), name)].into_iter().chain(arguments);
        let scalars = all.filter(|(_, it)| it.is_string() || it.is_number() || it.is_boolean());
        scalars.map(|(header, value)| (header, encoded(value.plain()))).collect()
    }
}

fn marked(schema: &Value, pointer: &str) -> Vec<(String, String)> {
    let within = schema["properties"].fields().flat_map(|(name, inner)| {
        marked(inner, &format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")))
    });
    let own = schema["x-mcp-header"].as_str().map(|header| (pointer.into(), header.into()));
    own.into_iter().chain(within).collect()
}

/// What a header cannot carry as it is goes in Base64, between the protocol's marks.
fn encoded(value: String) -> String {
    let is_plain = value.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && value == value.trim()
        && !(value.starts_with("=?base64?") && value.ends_with("?="));
    if is_plain { value } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(value)) }
}
