//! Writes the parts of format 1 anew: with every column, and without the secrets that it let pass.

use std::path::Path;

use super::columns;
use super::part::{Part, in_parallel};
use super::staging::Staging;
use crate::error::{Error, Result};
use crate::model::{Event, Redactor};
use crate::text::{redact, redact_name};

pub fn from_format_1(folder: &Path, staging: &Staging, parts: &[Part]) -> Result<Vec<Part>> {
    let written = in_parallel(parts, |part| {
        let (mut writer, mut redactor) = (staging.writer(), Redactor::default());
        let visit = |event: &Event<'_>| {
            let event = Event {
                request: &redact(event.request),
                topic: &redact(event.topic),
                command: &redact(event.command),
                detail: &redact(event.detail),
                source: &redact_name(event.source),
                ..*event
            };
            redactor.with_clean_names(&event, |event| writer.push(event));
        };
        columns::each_event(&part.read(folder, None)?, visit).map_err(Error::internal)?;
        writer.finish()
    })?;
    Ok(written.into_iter().flatten().map(|staged| staged.part).collect())
}
