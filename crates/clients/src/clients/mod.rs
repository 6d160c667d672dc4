//! One file for each client.

use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::definition::Definition;

pub use claude::is_enabled_plugin;

/// Each line gives a client's variant, its name in flags and JSON, and the module with its `CLIENT`.
macro_rules! clients {
    ($($client:ident = $name:literal in $module:ident,)+) => {
        $(mod $module;)+

        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(JsonSchema, strum::Display, strum::EnumString, strum::IntoStaticStr)]
        #[derive(strum::VariantArray, strum::VariantNames)]
        #[strum(const_into_str)]
        pub enum Client {
            $(#[serde(rename = $name)] #[strum(serialize = $name)] $client,)+
        }

        impl Default for Client { fn default() -> Self { Client::VARIANTS[0] } }

impl Deref for Client {
            type Target = Definition;

            fn deref(&self) -> &Definition {
                match self {
                    $(Client::$client => &$module::CLIENT,)+
                }
            }
        }
    };
}

clients! {
    ClaudeCode = "claude-code" in claude,
    Codex = "codex" in codex,
    Gemini = "gemini-cli" in gemini,
    OpenCode = "opencode" in opencode,
    Copilot = "copilot-cli" in copilot,
    Pi = "pi" in pi,
    Qwen = "qwen-code" in qwen,
    Cline = "cline" in cline,
    Goose = "goose" in goose,
    ClaudeDesktop = "claude-desktop" in claude_desktop,
    Cursor = "cursor" in cursor,
    VsCode = "vscode" in vscode,
}
