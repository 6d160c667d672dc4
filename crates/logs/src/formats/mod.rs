//! One file, or folder, for each log format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_core::event::LogKind;

use crate::reader::Reader;

pub use usage::fields::{decision as usage_decision, outcome as usage_outcome};

/// Each line gives a format's variant, its stored name, its module, and what its logs hold. The
/// module has `recognises`, for one record, and a `Log` that is a `Reader`. Those of databases follow.
macro_rules! formats {
    ($($format:ident = $name:literal in $module:ident: $kind:ident,)+; $($database:ident = $its_name:literal,)+) => {
        $(pub(crate) mod $module;)+

        /// The kind of log that a row came from.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[derive(JsonSchema, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
        #[strum(const_into_str)]
        pub enum Format {
            $(#[serde(rename = $name)] #[strum(serialize = $name)] $format,)+
            $(#[serde(rename = $its_name)] #[strum(serialize = $its_name)] $database,)+
        }

        impl Format {
            /// The first format that one record shows, if it shows any, and its reader.
            pub(crate) fn recognise(record: &Value, settings: &Scavenge) -> Option<(Format, Box<dyn Reader>)> {
                $(if $module::recognises(record, settings) {
                    return Some((Format::$format, Box::<$module::Log>::default()));
                })+
                None
            }
        }

        /// By a format's stored name.
        pub fn kind_of_log(format: &str) -> LogKind {
            match format {
                $($name => LogKind::$kind,)+
                $($its_name => LogKind::Transcripts,)+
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
    Cline = "cline" in cline: Transcripts,
    Copilot = "copilot-cli" in copilot: Transcripts,
    Pi = "pi" in pi: Transcripts,
    Qwen = "qwen-code" in qwen: Transcripts,
    ClaudeCode = "claude-code" in claude: Transcripts,
    Tooli = "tooli" in tooli: Calls,
    Usage = "usage-records" in usage: UsageRecords,
    Messages = "messages" in messages: Conversations,
    ;
    OpenCode = "opencode",
    Goose = "goose",
}
