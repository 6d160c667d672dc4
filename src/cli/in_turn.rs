//! Standard input and output for `serve`, one request at a time. rmcp's own transport reads ahead,
//! and drops the answers that are not ready a few seconds after the input ends.

use std::future;
use std::io::{self, BufRead, Read, Write};

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorData, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::{Value, json};
use toolhone_net::mcp::LONGEST_MESSAGE;

#[derive(Default)]
pub struct InTurn {
    owes_answer: bool,
    has_lost_client: bool,
}

impl InTurn {
    fn write(&mut self, message: &Value) {
        self.has_lost_client |= writeln!(io::stdout(), "{message}").is_err();
    }

    fn refuse(&mut self, id: &Value, error: ErrorData) {
        self.write(&json!({"jsonrpc": "2.0", "id": id, "error": error}));
    }

    fn message_in(&mut self, line: &[u8]) -> Option<ClientJsonRpcMessage> {
        let Ok(mut message) = serde_json::from_slice::<Value>(line) else {
            self.refuse(&Value::Null, ErrorData::parse_error("Parse error", None));
            return None;
        };
        // Some clients write null for what they leave out.
        if let Some(Value::Object(params)) = message.get_mut("params") {
            params.retain(|_, value| !value.is_null());
        }
        let (id, invalid) = (message["id"].clone(), ErrorData::invalid_request);
        serde_json::from_value(message)
            .map_err(|_| self.refuse(&id, invalid("Invalid request", None)))
            .ok()
    }
}

impl Transport<RoleServer> for InTurn {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + 'static {
        self.owes_answer &=
            !matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        self.write(&json!(message));
        future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if self.owes_answer {
            // rmcp asks again once it has sent the answer.
            future::pending::<()>().await;
        }
        while !self.has_lost_client {
            let mut line = Vec::new();
            let read = io::stdin().lock().take(LONGEST_MESSAGE).read_until(b'\n', &mut line);
            read.ok().filter(|&bytes| bytes > 0)?;
            if !line.trim_ascii().is_empty()
                && let Some(message) = self.message_in(&line)
            {
                self.owes_answer = matches!(message, JsonRpcMessage::Request(_));
                return Some(message);
            }
        }
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
