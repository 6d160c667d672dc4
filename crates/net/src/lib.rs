//! How toolhone reaches other programs: HTTP, child processes, and a client for MCP servers.

mod child;
pub mod mcp;
pub mod web;

pub use child::{Child, command};
