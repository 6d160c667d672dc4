//! What nearly every command needs.

pub use schemars::JsonSchema;
pub use serde::Serialize;
pub use toolhone_base::{Code, Error, Result};
pub use toolhone_core::text::{self, count};
pub use toolhone_workspace::Workspace;

pub use super::context::Context;
pub use super::reply::Reply;
pub use super::spec::{Effect, Spec};
pub use super::values::{date, one_of, session_id, some_text};
pub use crate::page::Page;
