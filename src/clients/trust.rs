//! Whether Codex will run a hook.

use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Client, read_settings};
use crate::error::Result;

/// Codex keeps a hash of each hook that its user has approved, and skips one that no longer has it.
pub fn is_trusted_by_codex(file: &Path, position: &str, handler: &Value) -> Result<bool> {
    let config = read_settings(&Client::Codex.folder().join("config.toml"))?;
    let state = |file: &Path| {
        &config["hooks"]["state"][format!("{}:session_start:{position}", file.display())]
    };
    let state = Some(state(file))
        .filter(|state| !state.is_null())
        .unwrap_or_else(|| state(&file.canonicalize().unwrap_or_default()));
    let timeout = handler.get("timeout").unwrap_or(&json!(600)).clone();
    let identity = json!({"event_name": "session_start", "hooks": [{"async": false, "command": handler["command"], "timeout": timeout, "type": "command"}]});
    let hash: String =
        Sha256::digest(identity.to_string()).iter().map(|byte| format!("{byte:02x}")).collect();
    // A hook with more fields hashes otherwise; of that, only the entry's presence can be checked.
    let is_plain = handler.as_object().is_some_and(|fields| fields.len() == 2);
    let trusted = state["trusted_hash"].as_str().filter(|_| state["enabled"] != false);
    Ok(trusted.is_some_and(|trusted| !is_plain || trusted == format!("sha256:{hash}")))
}
