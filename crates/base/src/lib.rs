//! The ids, settings and errors that every other crate shares. It is small because agents link it.

mod error;
mod ids;
mod kinds;
pub mod settings;
pub mod text;
pub mod time;
pub mod warnings;

pub use error::{At, Category, Code, Error, Result, json_cause};
pub use ids::{SessionId, ToolId, TrialId, key};
pub use kinds::{Arm, Decision, EntryKind, ErrorKind, Level, Outcome, Tier, Tokenizer};
