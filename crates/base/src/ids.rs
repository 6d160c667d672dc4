//! The ids of tools, sessions and trials. Each is written as plain text, and an event borrows it.

use std::borrow::Borrow;
use std::fmt::{self, Display};
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        #[schemars(description = "")]
        pub struct $name<Text = String>(pub Text);

        impl<Text: AsRef<str>> Deref for $name<Text> {
            type Target = str;

            fn deref(&self) -> &str {
                self.0.as_ref()
            }
        }

        impl<Text: AsRef<str>> Borrow<str> for $name<Text> {
            fn borrow(&self) -> &str {
                self
            }
        }

        impl<Text: AsRef<str>> fmt::Display for $name<Text> {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(self)
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                self
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                $name(text.into())
            }
        }
    };
}

id! {
    /// `<server>/<name>`, `skill/<name>` or `agent/<name>`; for a client's own tool, its bare name.
    ToolId
}

id! {
    /// What the logs call a session.
    SessionId
}

id! {
    /// Names a trial, or one phase of it. A phase's id is what a session's is hashed with.
    TrialId
}

impl ToolId {
    pub fn new(server: impl Display, name: &str) -> ToolId {
        ToolId(format!("{server}/{name}"))
    }

    /// None for a bare name.
    pub fn server(&self) -> Option<&str> {
        Some(self.split_once('/')?.0)
    }

    pub fn name(&self) -> &str {
        self.split_once('/').map_or(self, |(_, name)| name)
    }
}

impl SessionId {
    /// Logs are read without the spaces around an id, so it must be hashed without them too.
    pub fn trimmed(written: &str) -> SessionId {
        written.trim().into()
    }
}

/// A stable, non-zero id for a list of parts. Stored ids depend on it, so it must never change.
#[inline]
pub fn key(parts: &[&[u8]]) -> u64 {
    parts.iter().fold(0, |seed, part| xxh3_64_with_seed(part, seed)).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_keep_their_parts_apart() {
        assert_ne!(key(&[b"ab", b"c"]), key(&[b"a", b"bc"]));
        assert_ne!(key(&[b"a", b""]), key(&[b"a"]));
    }
}
