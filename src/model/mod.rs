//! Types that every layer shares.

/// Declares an enum whose variants have fixed names in files, flags and JSON.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name { $($(#[$doc])* #[serde(rename = $text)] $variant),+ }

        impl $name {
            #[allow(dead_code, reason = "only some enums are flags")]
            pub fn parser() -> impl clap::builder::TypedValueParser<Value = Self> {
                use clap::builder::{PossibleValuesParser, TypedValueParser};
                PossibleValuesParser::new([$($text),+]).try_map(|text| text.parse::<Self>())
            }

            pub fn name(self) -> &'static str {
                match self { $($name::$variant => $text),+ }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> std::result::Result<Self, String> {
                match text {
                    $($text => Ok($name::$variant),)+
                    _ => Err(format!("expected one of: {}", [$($text),+].join(", "))),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.pad(self.name())
            }
        }
    };
}
pub(crate) use named_enum;

mod ask;
mod event;
mod gating;
mod guidance;
mod redacted;
pub mod time;
mod tool;

pub use ask::{Ask, Asker, Via};
pub use event::{Arm, Decision, ErrorKind, Event, Format, Kind, Offer, Outcome, TokenUsage, key};
pub use guidance::{EntryKind, Example, Guidance, Rule, Tier};
pub use redacted::Redactor;
pub use tool::{Level, OwnTool, Skill, Tool};
