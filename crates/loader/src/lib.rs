//! From toolhone's snapshot and a session id to that session's tool descriptions. This is all that
//! an agent needs to link. It takes no lock and counts no token.
//!
//! ```no_run
//! let loaded = toolhone_loader::load("/srv/agent-tools", Some("session-42"))?;
//! for tool in &loaded.tools {
//!     println!("{}", tool.text);
//! }
//! # Ok::<(), toolhone_loader::Error>(())
//! ```

mod arm;
pub mod journal;
mod loaded;
mod snapshot;

use std::env;
use std::path::Path;

use toolhone_base::{Level, Result, SessionId};
use toolhone_workspace::Workspace;

pub use arm::{arm, persuasive_texts};
pub use loaded::{Description, Loaded};
pub use snapshot::{
    Persuasion, Published, Rendering, SNAPSHOT, Snapshot, Split, card_text, persuasive_description,
};
pub use toolhone_base::Error;

/// The descriptions for one session, from the workspace in `folder`.
///
/// With a session id, the session takes part in the running trials and its exposure is recorded;
/// use the id that the logs will have. Without one, it gets only texts that are everyone's.
///
/// # Errors
///
/// If the workspace cannot be opened, or has no snapshot. Then use your own descriptions.
pub fn load(folder: impl AsRef<Path>, session: Option<&str>) -> Result<Loaded> {
    let Workspace { folders, .. } = Workspace::open(Some(folder.as_ref()), &[])?;
    let session = session.map(SessionId::trimmed);
    Ok(Snapshot::read(&folders)?.load(&folders, session.as_ref(), Level::Index, "library"))
}

pub fn is_disabled() -> bool {
    env::var_os("TOOLHONE_DISABLE").is_some_and(|value| !value.is_empty() && value != "0")
}
