//! Events to columns and back. `docs/formats.md` describes the schema.

use polars::prelude::*;

use crate::model::Event;

/// How a column gets its value from an event, and puts it back.
pub enum Access {
    Text(for<'a> fn(&Event<'a>) -> &'a str, for<'a> fn(&mut Event<'a>, &'a str)),
    Number(fn(&Event<'_>) -> Option<i64>, fn(&mut Event<'_>, i64)),
    Flag(fn(&Event<'_>) -> bool, fn(&mut Event<'_>, bool)),
}

macro_rules! text {
    ($field:ident) => {
        (
            stringify!($field),
            Access::Text(|event| event.$field, |event, value| event.$field = value),
        )
    };
}

macro_rules! choice {
    ($field:ident) => {
        (
            stringify!($field),
            Access::Text(
                |event| event.$field.map_or("", |value| value.name()),
                |event, value| event.$field = value.parse().ok(),
            ),
        )
    };
}

/// Unsigned values are stored by their bits, because Spark has no unsigned type.
macro_rules! nonzero {
    ($name:literal, $($field:ident).+) => {
        (
            $name,
            Access::Number(
                |event| (event.$($field).+ != 0).then_some(event.$($field).+ as i64),
                |event, value| event.$($field).+ = value as u64,
            ),
        )
    };
}

macro_rules! flag {
    ($field:ident) => {
        (
            stringify!($field),
            Access::Flag(|event| event.$field, |event, value| event.$field = value),
        )
    };
}

pub const COLUMNS: [(&str, Access); 36] = [
    nonzero!("event_id", id),
    (
        "revision",
        Access::Number(
            |event| Some(event.revision as i64),
            |event, value| event.revision = value as u64,
        ),
    ),
    (
        "kind",
        Access::Text(
            |event| event.kind.name(),
            |event, value| event.kind = value.parse().unwrap_or_default(),
        ),
    ),
    ("time", Access::Number(|event| Some(event.time), |event, value| event.time = value)),
    flag!(undated),
    text!(session),
    text!(client),
    text!(client_version),
    text!(project),
    flag!(subagent),
    nonzero!("request_id", request_id),
    text!(request),
    text!(topic),
    text!(server),
    text!(tool),
    flag!(builtin),
    text!(arguments),
    nonzero!("arguments_digest", arguments_digest),
    text!(command),
    choice!(decision),
    text!(alternative),
    choice!(outcome),
    choice!(error_kind),
    (
        "duration_ms",
        Access::Number(
            |event| event.duration_ms.map(|value| value as i64),
            |event, value| event.duration_ms = Some(value as u64),
        ),
    ),
    nonzero!("input_tokens", tokens.input),
    nonzero!("output_tokens", tokens.output),
    nonzero!("cached_tokens", tokens.cached),
    choice!(offer),
    text!(trial),
    choice!(arm),
    text!(detail),
    choice!(format),
    text!(source),
    nonzero!("line", line),
    text!(message),
    nonzero!("text_tokens", text_tokens),
];

/// Gives a frame of format 1 the columns that it lacks.
pub fn widened(mut frame: DataFrame) -> PolarsResult<DataFrame> {
    for (name, kind) in [("message", DataType::String), ("text_tokens", DataType::Int64)] {
        if frame.column(name).is_err() {
            frame.with_column(Column::full_null(name.into(), frame.height(), &kind))?;
        }
    }
    Ok(frame)
}

/// A whole-number or time column, with zero for null.
pub fn numbers(frame: &DataFrame, name: &str) -> PolarsResult<Vec<i64>> {
    let column = frame.column(name)?.to_physical_repr();
    Ok(column.i64()?.iter().map(Option::unwrap_or_default).collect())
}

/// Whether a text column has a value that is wanted.
pub fn has_text(frame: &DataFrame, name: &str, wanted: fn(&str) -> bool) -> PolarsResult<bool> {
    let mut last = "";
    let mut values = frame.column(name)?.str()?.iter().flatten();
    Ok(values.any(|value| std::mem::replace(&mut last, value) != value && wanted(value)))
}

/// Visits the rows in order. Fields whose columns the frame lacks stay empty.
pub fn each_event(frame: &DataFrame, mut visit: impl FnMut(&Event<'_>)) -> PolarsResult<()> {
    type Filler<'a> = Box<dyn FnMut(&mut Event<'a>) + 'a>;
    let filled =
        |name: &str| frame.column(name).ok().filter(|column| column.null_count() < column.len());
    let physical: Vec<_> = COLUMNS
        .iter()
        .filter_map(|(name, access)| Some((filled(name)?.to_physical_repr(), access)))
        .collect();
    let mut fillers: Vec<Filler<'_>> = Vec::new();
    for (column, access) in &physical {
        fillers.push(match **access {
            Access::Text(_, set) => {
                let mut values = column.str()?.iter();
                Box::new(move |event| set(event, values.next().flatten().unwrap_or_default()))
            }
            Access::Number(_, set) => {
                let mut values = column.i64()?.iter();
                Box::new(move |event| {
                    values.next().flatten().into_iter().for_each(|value| set(event, value))
                })
            }
            Access::Flag(_, set) => {
                let mut values = column.bool()?.iter();
                Box::new(move |event| set(event, values.next().flatten().unwrap_or_default()))
            }
        });
    }
    for _ in 0..frame.height() {
        let mut event = Event::default();
        fillers.iter_mut().for_each(|fill| fill(&mut event));
        visit(&event);
    }
    Ok(())
}
