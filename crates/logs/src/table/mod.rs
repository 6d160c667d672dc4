//! Usage records as a table. Each row becomes a line of JSON, on the line that it had, and is read as any other.

mod dates;
mod separated;

use std::collections::VecDeque;
use std::io::{self, Read};

use dates::Dates;
use itertools::Itertools;
use serde_json::{Map, Value};
use toolhone_base::settings::{MappedField, Scavenge};
use toolhone_core::json::Lenient;
use toolhone_core::pattern;
use unicode_normalization::UnicodeNormalization;

use crate::formats::usage::fields::{folded, recognises};

pub use separated::{HEAD, Header};

/// Its line, and its cells.
type Row = (u64, Vec<Value>);

pub struct Columns {
    names: Vec<String>,
    contents: Vec<Content>,
    has_semicolons: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Time,
    Count,
    Duration,
    Arguments,
    Names,
    Text,
}

/// None if these are not the names of a record's fields.
fn contents(names: &[String], settings: &Scavenge) -> Option<Vec<Content>> {
    let has = |path: &str| {
        names.iter().any(|name| {
            path.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    };
    let mapping = settings.mappings.iter().find(|mapping| {
        has(&mapping.session_id)
            && mapping.fields.iter().any(|(field, path)| field.is_telling() && has(path))
    });
    let content = |name: &String| {
        let mapped = mapping.and_then(|it| it.fields.iter().find(|(_, path)| *path == name));
        let mapped = mapped.map(|(field, _): (&MappedField, _)| serde_json::json!(field));
        match folded(mapped.as_ref().map_or(name, Lenient::text), &mut [0; 24]) {
            b"timestamp" | b"@timestamp" | b"time" | b"ts" | b"date" => Content::Time,
            b"durationms" => Content::Duration,
            b"inputtokens" | b"outputtokens" => Content::Count,
            b"arguments" | b"args" => Content::Arguments,
            b"tools" | b"availabletools" | b"toolsoffered" => Content::Names,
            _ => Content::Text,
        }
    };
    let sample = names.iter().map(|name| (name.clone(), "x")).collect();
    (names.len() > 1 && (mapping.is_some() || recognises(&sample, settings)))
        .then(|| names.iter().map(content).collect())
}

impl Columns {
    pub fn named(names: Vec<String>, settings: &Scavenge) -> Columns {
        let contents =
            contents(&names, settings).unwrap_or_else(|| vec![Content::Text; names.len()]);
        Columns { names, contents, has_semicolons: false }
    }

    pub fn records(self, rows: impl Iterator<Item = io::Result<Row>>) -> impl Read {
        let (dates, waiting, ready) = Default::default();
        Records { rows: rows.fuse(), columns: self, line: 1, dates, waiting, ready }
    }

    /// Those that are written as text.
    fn times<'a>(&self, cells: &'a [Value]) -> impl Iterator<Item = &'a str> {
        let times = self.contents.iter().zip(cells).filter(|(it, _)| **it == Content::Time);
        times.filter_map(|(_, cell)| cell.as_str()).filter(|cell| !cell.is_empty())
    }
}

struct Records<Rows> {
    rows: Rows,
    columns: Columns,
    /// Of the next byte of JSON.
    line: u64,
    dates: Dates,
    /// The rows since a date that could be read two ways, until another settles it.
    waiting: Vec<Row>,
    ready: VecDeque<u8>,
}

impl<Rows: Iterator<Item = io::Result<Row>>> Read for Records<Rows> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.len() < buffer.len() {
            let Some((line, cells)) = self.rows.next().transpose()? else {
                self.dates.doubt().map_or(Ok(()), |doubt| Err(io::Error::other(doubt)))?;
                break;
            };
            for cell in self.columns.times(&cells) {
                self.dates.learn(cell, line).map_err(io::Error::other)?;
            }
            self.waiting.push((line, cells));
            if self.dates.doubt().is_none() {
                std::mem::take(&mut self.waiting)
                    .into_iter()
                    .try_for_each(|row| self.write(row))?;
            }
        }
        self.ready.read(buffer)
    }
}

impl<Rows> Records<Rows> {
    fn write(&mut self, (line, cells): Row) -> io::Result<()> {
        let Columns { names, contents, has_semicolons } = &self.columns;
        self.ready.extend((self.line..line).map(|_| b'\n'));
        self.line = self.line.max(line) + 1;
        let mut record = Map::new();
        let time = self.dates.read(&self.columns.times(&cells).collect_vec());
        for ((name, content), cell) in names.iter().zip(contents).zip(cells) {
            let value = match (content, cell) {
                (Content::Time, Value::String(cell)) => time.clone().unwrap_or(cell).into(),
                (Content::Count | Content::Duration, Value::String(cell)) => {
                    number(&cell, *content, *has_semicolons).into()
                }
                (Content::Names, Value::String(cell)) => listed_names(&cell),
                (Content::Arguments, cell) => cell.unquoted().into_owned(),
                (_, cell) => cell,
            };
            record.entry(name).or_insert(value);
        }
        serde_json::to_writer(&mut self.ready, &record)?;
        self.ready.push_back(b'\n');
        Ok(())
    }
}

/// A list in JSON, or as a person, a database or Python writes one.
fn listed_names(cell: &str) -> Value {
    let names = || cell.split(|it| ",;| []{}'\"".contains(it)).filter(|name| !name.is_empty());
    serde_json::from_str(cell).map_or_else(|_| names().collect(), Value::Array)
}

/// Without a unit or marks between thousands, and with a point for a decimal comma. What could be
/// read two ways gets a question mark, and so is reported.
fn number(cell: &str, content: Content, has_semicolons: bool) -> String {
    let cell = cell.nfkc().collect::<String>();
    let cell = cell.trim_end_matches("ms").trim_end_matches("tokens").trim_end();
    let grouped = pattern!(r"^([1-9][0-9]{0,2}(?:[,.'’ ][0-9]{3})+)(?:[.,]([0-9]{1,2}))?$");
    // A duration may have three decimals. Semicolons come with either mark for those.
    let may_be_decimal =
        content == Content::Duration && pattern!(r"^[0-9]+[.,][0-9]{3}$").is_match(cell);
    match grouped.captures(cell) {
        Some(_) if may_be_decimal && has_semicolons => format!("{cell}?"),
        Some(found) if !(may_be_decimal && cell.contains('.')) => {
            let whole = found[1].replace(|it: char| !it.is_ascii_digit(), "");
            format!("{whole}.{}", found.get(2).map_or("0", |it| it.as_str()))
        }
        _ => cell.replace(',', "."),
    }
}
