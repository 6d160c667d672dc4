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
//!
//! The `toolhone-loader` crate has the same function, and builds in a small part of the time.
#![warn(missing_docs)]

mod apply;
mod arguments;
mod audit;
mod by_hand;
mod catalog;
mod check;
mod cli;
mod compress;
mod discover;
mod doctor;
mod eval;
mod experiment;
mod forget;
mod hook;
mod knowledge;
mod labelled;
mod night;
mod overview;
mod page;
mod proxy;
mod publish;
mod replay;
mod report;
mod route;
mod scavenge;
mod service;
mod teach;
mod templates;
mod texts;

use std::path::Path;

use toolhone_base::{Level, SessionId};
use toolhone_workspace::Workspace;

pub use toolhone_base::Error;
pub use toolhone_loader::Loaded;

#[doc(hidden)]
pub use cli::main;

/// The descriptions for one session, as `toolhone load` gives them, from the workspace in `folder`.
///
/// With a session id, the session takes part in the running trials and its exposure is recorded;
/// use the id that the logs will have. Without one, it gets only texts that are everyone's.
///
/// # Errors
///
/// If the workspace cannot be opened, or has neither a snapshot nor a catalog.
pub fn load(folder: impl AsRef<Path>, session: Option<&str>) -> Result<Loaded, Error> {
    let Workspace { folders, settings, .. } = Workspace::open(Some(folder.as_ref()), &[])?;
    let (snapshot, level) = publish::snapshot_or_originals(&folders, &settings, Level::Index)?;
    Ok(snapshot.load(&folders, session.map(SessionId::trimmed).as_ref(), level, "library"))
}
