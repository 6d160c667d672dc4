//! The spans that `serve --http` has received, as it writes them down.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolhone_base::settings::Scavenge;

use crate::output::Output;
use crate::reader::{Fault, Reader};
use crate::records::Record;
use crate::traces::span::Span;
use crate::traces::toolset::Toolset;

pub const VERSION: u32 = 1;

/// A span, or a list of definitions that later spans of the file name by its key.
#[derive(Serialize, Deserialize)]
pub struct Line<Tools = Toolset> {
    /// The format's version, under a name that marks the file as ours.
    pub toolhone_spans: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toolset: Option<(u64, Tools)>,
}

#[derive(Default)]
pub struct Log;

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    record["toolhone_spans"].is_u64()
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault> {
        let opening = &record.bytes[..record.bytes.len().min(32)];
        if !output.is_new() && memchr::memmem::find(opening, b"\"toolset\"").is_none() {
            return Ok(());
        }
        let Line { span, toolset, .. } = match crate::loose::parse::<Line>(record.bytes) {
            Ok(line) if line.toolhone_spans <= VERSION => line,
            Err(cause) if !is_newer(record.bytes) => return Err(cause.into()),
            _ => return Err(Fault::Newer),
        };
        if let Some((key, toolset)) = toolset {
            output.spans.toolsets.add(key, toolset);
        }
        if let Some(span) = span {
            output.spans.add(span, output.source, output.line);
        }
        Ok(())
    }
}

fn is_newer(line: &[u8]) -> bool {
    let line: Value = serde_json::from_slice(line).unwrap_or_default();
    line["toolhone_spans"].as_u64() > Some(VERSION.into())
}
