//! What toolhone works out: events to findings, tools to cards, findings to drafts, and a trial to
//! its verdict. It opens no file, reads no clock and makes no request; `clippy.toml` sees to that.

mod ask;
pub mod cards;
pub mod catalog;
pub mod discovery;
pub mod drafts;
pub mod event;
mod gating;
mod guidance;
pub mod hints;
pub mod json;
pub mod judge;
pub mod labelled;
pub mod manifest;
#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "a variable sets the number of rounds")]
#[path = "../../../tests/cli/mutation.rs"]
mod mutation;
mod proxy_tool;
pub mod replay;
pub mod stats;
pub mod teacher;
pub mod text;
pub mod tokens;
mod tool;
mod tool_name;
pub mod trials;

pub use ask::{Ask, Asker, SOME_SERVER, Via};
pub use proxy_tool::ProxyTool;
pub use tool::{Skill, Tool, is_skill_or_agent};
pub use tool_name::{LAUNCHERS, ToolName, kind_of_target, split_mcp_name};
