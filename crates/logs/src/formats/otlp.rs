//! OTLP JSON, a batch of spans to a line. `traces` has the rest of the work.

use serde_json::Value;
use toolhone_base::settings::Scavenge;
use toolhone_core::json::Lenient;

use crate::output::Output;
use crate::reader::{Fault, Reader};
use crate::records::Record;
use crate::traces::json;

#[derive(Default)]
pub struct Log;

pub fn recognises(record: &Value, _: &Scavenge) -> bool {
    record["resourceSpans"].or(&record["resource_spans"]).is_array()
}

impl Reader for Log {
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault> {
        if output.is_new() {
            json::each_span(record.bytes, |span, resource| output.take_span(span, resource))?;
        }
        Ok(())
    }
}
