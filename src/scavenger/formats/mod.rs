//! One reader for each log format.

mod atif;
mod claude;
mod claude_attachments;
mod codex;
mod codex_additions;
mod gemini;
pub mod journal;
mod mapped;
mod messages;
mod otlp;
mod responses;
mod tooli;
mod usage;
mod usage_record;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::output::Output;
use super::records::Record;
use crate::model::{Format, key};
use crate::workspace::settings::Scavenge;
pub use usage_record::{decision as usage_decision, outcome as usage_outcome};

/// Why a record could not be read.
pub enum Fault {
    Json(serde_json::Error),
    Content(&'static str),
    /// A later version of toolhone wrote it.
    Newer,
}

impl From<serde_json::Error> for Fault {
    fn from(cause: serde_json::Error) -> Self {
        Fault::Json(cause)
    }
}

pub trait Reader {
    /// Must change nothing before its record has parsed: a repaired copy may follow.
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault>;

    fn finish(self: Box<Self>, _output: &mut Output<'_>) {}
}

impl Format {
    /// The format that one record shows, if it shows any.
    pub fn recognise(record: &Value, settings: &Scavenge) -> Option<Format> {
        type Test = fn(&Value) -> bool;
        let tests: [(Format, Test); 8] = [
            (Format::Otlp, otlp::recognises),
            (Format::Atif, atif::recognises),
            (Format::Gemini, gemini::recognises),
            (Format::Codex, codex::recognises),
            (Format::ClaudeCode, claude::recognises),
            (Format::Tooli, tooli::recognises),
            (Format::Usage, usage_record::recognises),
            (Format::Messages, messages::recognises),
        ];
        if journal::recognises(record) {
            return Some(Format::Journal);
        }
        if mapped::find(record, settings).is_some() {
            return Some(Format::Mapped);
        }
        tests.into_iter().find(|(_, recognises)| recognises(record)).map(|(format, _)| format)
    }

    pub fn reader(self) -> Box<dyn Reader> {
        match self {
            Format::Usage => Box::<usage::UsageLog>::default(),
            Format::Mapped => Box::<mapped::MappedLog>::default(),
            Format::ClaudeCode => Box::<claude::ClaudeLog>::default(),
            Format::Codex => Box::<codex::Rollout>::default(),
            Format::Gemini => Box::<gemini::Chat>::default(),
            Format::Messages => Box::<messages::Conversations>::default(),
            Format::Otlp => Box::<otlp::Traces>::default(),
            Format::Atif => Box::<atif::Trajectories>::default(),
            Format::Tooli => Box::<tooli::Invocations>::default(),
            Format::Journal => Box::<journal::Journal>::default(),
        }
    }
}

/// Gives equal things in one file different ids, and the same ids in any copy of the file.
#[derive(Default)]
struct Occurrences {
    once: HashSet<u64>,
    repeats: HashMap<u64, u64>,
}

impl Occurrences {
    fn next(&mut self, content: u64) -> u64 {
        if self.once.insert(content) {
            return content;
        }
        let repeats = self.repeats.entry(content).or_default();
        *repeats += 1;
        key(&[&content.to_le_bytes(), &repeats.to_le_bytes()])
    }
}
