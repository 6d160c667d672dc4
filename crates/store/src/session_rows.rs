//! A Parquet file of a trial's sessions, one to a row. `docs/formats.md` describes the columns.

use std::fs::File;
use std::path::Path;

use itertools::izip;
use polars_core::prelude::{Column, DataFrame, PolarsResult};
use polars_io::prelude::{ParallelStrategy, ParquetReader, ParquetWriter, SerReader};
use toolhone_base::{Arm, At, Code, Error, Result};
use toolhone_core::trials::{Effort, Observation, Opportunity, SessionRow};
use toolhone_workspace::files;

pub fn write(path: &Path, rows: &[SessionRow]) -> Result<()> {
    let numbers = |name: &str, of: fn(&SessionRow) -> u64| {
        Column::new(name.into(), Vec::from_iter(rows.iter().map(|row| of(row).cast_signed())))
    };
    let flags = |name: &str, of: fn(&SessionRow) -> Option<bool>| {
        Column::new(name.into(), Vec::from_iter(rows.iter().map(of)))
    };
    let columns = vec![
        numbers("session", |row| row.session),
        numbers("closes", |row| row.closes.cast_unsigned()),
        flags("treated", |row| Some(row.arm == Arm::Treatment)),
        flags("exposed", |row| Some(row.is_exposed)),
        flags("used", |row| Some(row.observation.first_opportunity?.used)),
        flags("succeeded", |row| row.observation.first_opportunity?.succeeded),
        flags("misused", |row| Some(row.observation.misused)),
        numbers("requests", |row| row.effort.requests),
        numbers("calls", |row| row.effort.calls),
        numbers("tokens", |row| row.effort.tokens),
    ];
    let mut bytes = Vec::new();
    let written = DataFrame::new(rows.len(), columns)
        .and_then(|mut frame| ParquetWriter::new(&mut bytes).finish(&mut frame));
    written.map_err(Error::internal)?;
    files::replace_durably(path, &bytes)
}

pub fn read(path: &Path) -> Result<Vec<SessionRow>> {
    with_frame(path, None, |frame| {
        let numbers = |name| {
            PolarsResult::Ok(frame.column(name)?.i64()?.iter().map(Option::unwrap_or_default))
        };
        let flags = |name| PolarsResult::Ok(frame.column(name)?.bool()?.iter());
        let efforts = izip!(numbers("requests")?, numbers("calls")?, numbers("tokens")?);
        let efforts = efforts.map(|effort| {
            let [requests, calls, tokens] = <[i64; 3]>::from(effort).map(i64::cast_unsigned);
            Effort { requests, calls, tokens }
        });
        let observations = izip!(flags("used")?, flags("succeeded")?, flags("misused")?);
        let observations = observations.map(|(used, succeeded, misused)| Observation {
            first_opportunity: used.map(|used| Opportunity { used, succeeded }),
            misused: misused == Some(true),
        });
        let (sessions, closes) = (numbers("session")?, numbers("closes")?);
        let rows =
            izip!(sessions, closes, flags("treated")?, flags("exposed")?, observations, efforts);
        let rows =
            rows.map(|(session, closes, treated, exposed, observation, effort)| SessionRow {
                session: session.cast_unsigned(),
                closes,
                arm: if treated == Some(true) { Arm::Treatment } else { Arm::Control },
                is_exposed: exposed == Some(true),
                observation,
                effort,
            });
        Ok(rows.collect())
    })
}

/// Whether the file has any session that is sought.
pub fn has_any(path: &Path, is_sought: impl Fn(u64) -> bool) -> Result<bool> {
    with_frame(path, Some(vec!["session".into()]), |frame| {
        Ok(frame.column("session")?.i64()?.iter().flatten().map(i64::cast_unsigned).any(is_sought))
    })
}

fn with_frame<T>(
    path: &Path,
    columns: Option<Vec<String>>,
    take: impl FnOnce(&DataFrame) -> PolarsResult<T>,
) -> Result<T> {
    let reader = ParquetReader::new(File::open(path).at("read", path)?).with_columns(columns);
    let frame = reader.read_parallel(ParallelStrategy::None).finish();
    frame.and_then(|frame| take(&frame)).map_err(|cause| {
        let (message, hint) = (format!("the file is damaged: {cause}"), "Restore it, or delete it");
        Error::new(Code::DamagedState, message, hint).at(path, None)
    })
}
