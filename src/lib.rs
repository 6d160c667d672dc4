//! toolhone tunes the descriptions of AI agents' tools from evidence.
//!
//! The `toolhone` command does the nightly work. This library is for an agent or a server that
//! wants a session's descriptions without starting a process:
//!
//! ```no_run
//! let loaded = toolhone::load("/srv/agent-tools", Some("session-42"))?;
//! for tool in &loaded.tools {
//!     println!("{}", tool.text);
//! }
//! # Ok::<(), toolhone::Error>(())
//! ```

mod augment;
mod catalog;
mod check;
mod cli;
mod clients;
mod compress;
mod discovery;
mod doctor;
mod error;
mod experiment;
mod judge;
mod loader;
mod manifest;
mod mcp;
mod model;
#[cfg(test)]
mod mutation;
mod overview;
mod pipeline;
mod proxy;
mod render;
mod report;
mod route;
mod scavenger;
mod stats;
mod store;
mod teacher;
mod text;
mod tokens;
mod web;
mod workspace;

use std::path::Path;

#[doc(hidden)]
pub use cli::main;
pub use error::Error;
pub use loader::{Description, Loaded};

/// The descriptions for one session, as `toolhone load` gives them, from the workspace in `folder`.
///
/// With a session id, the session takes part in the running trials and its exposure is recorded;
/// use the id that the logs will have. Without one, it gets only texts that are everyone's.
///
/// # Errors
///
/// If the workspace cannot be opened, or has neither a snapshot nor a catalog.
pub fn load(folder: impl AsRef<Path>, session: Option<&str>) -> Result<Loaded, Error> {
    let workspace = workspace::Workspace::open(Some(folder.as_ref()), &[])?;
    loader::load(&workspace, session, model::Level::Index, "library")
}
