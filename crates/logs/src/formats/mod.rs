//! One file, or folder, for each log format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_core::event::LogKind;

use crate::reader::Reader;

pub use usage::fields::{decision as usage_decision, outcome as usage_outcome};

/// Each line gives a format's variant, its stored name, its module, and what its logs hold. The
/// module has `recognises`, for one record, and a `Log` that is a `Reader`.
macro_rules! formats {
    ($($format:ident = $name:literal in $module:ident: $kind:ident,)+) => {
        $(pub(crate) mod $module;)+

        /// The kind of log that a row came from.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[derive(JsonSchema, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
        #[strum(const_into_str)]
        pub enum Format {
            $(#[serde(rename = $name)] #[strum(serialize = $name)] $format,)+
        }

        impl Format {
            /// The first format that one record shows, if it shows any.
            pub(crate) fn recognise(record: &Value, settings: &Scavenge) -> Option<Format> {
                None$(.or_else(|| $module::recognises(record, settings).then_some(Format::$format)))+
            }

            pub(crate) fn reader(self) -> Box<dyn Reader> {
                match self {
                    $(Format::$format => Box::<$module::Log>::default(),)+
                }
            }
        }

        /// By a format's stored name.
        pub fn kind_of_log(format: &str) -> LogKind {
            match format {
                $($name => LogKind::$kind,)+
                _ => LogKind::default(),
            }
        }
    };
}

formats! {
    Journal = "journal" in journal: Calls,
    Mapped = "mapped" in mapped: UsageRecords,
    Otlp = "otlp" in otlp: Traces,
    Received = "received-spans" in received: Traces,
    Atif = "atif" in atif: Conversations,
    Gemini = "gemini-cli" in gemini: Transcripts,
    Codex = "codex" in codex: Transcripts,
    ClaudeCode = "claude-code" in claude: Transcripts,
    Tooli = "tooli" in tooli: Calls,
    Usage = "usage-records" in usage: UsageRecords,
    Messages = "messages" in messages: Conversations,
}
