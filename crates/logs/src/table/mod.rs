//! Usage records as CSV. Each row becomes a line of JSON, on the line that it had, and is read as any other.

mod dates;

use std::collections::VecDeque;
use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder, Terminator};
use dates::Dates;
use itertools::Itertools;
use serde_json::{Map, Value};
use toolhone_base::settings::{MappedField, Scavenge};
use toolhone_core::json::Lenient;
use toolhone_core::{pattern, text};
use unicode_normalization::UnicodeNormalization;

use crate::formats::usage::fields::{folded, recognises};

/// The header must lie within so many bytes.
pub const HEAD: u64 = 64 << 10;

/// Where a table's header is, and what it says.
pub struct Header {
    separator: u8,
    /// Title rows come before it.
    offset: usize,
    names: Vec<String>,
    contents: Vec<Content>,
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

fn parser(separator: u8) -> ReaderBuilder {
    let mut parser = ReaderBuilder::new();
    parser.delimiter(separator).has_headers(false).flexible(true);
    parser
}

fn cells(row: &ByteRecord) -> Vec<String> {
    row.iter().map(|cell| String::from_utf8_lossy(cell).trim().replace("\r\n", "\n")).collect()
}

impl Header {
    /// The first line that names a session's column and a tool's or a request's, whatever parts them.
    pub fn of(head: &[u8], settings: &Scavenge) -> Option<Header> {
        if head.trim_ascii_start().starts_with(b"{") {
            return None;
        }
        let starts =
            [0].into_iter().chain(memchr::memchr2_iter(b'\n', b'\r', head).map(|end| end + 1));
        starts.take(200).cartesian_product(*b",;\t|").find_map(|(offset, separator)| {
            let line = head[offset..].split(|byte| b"\r\n".contains(byte)).next()?;
            let row = parser(separator)
                .buffer_capacity(256)
                .from_reader(line)
                .into_byte_records()
                .next()?
                .ok()?;
            let names = cells(&row);
            let contents = contents(&names, settings)
                .filter(|_| !line.trim_ascii_start().starts_with(b"\"") || !line.contains(&b':'))?;
            Some(Header { separator, offset, names, contents })
        })
    }

    /// `text` is the whole file, from the start of the `head` that had the header.
    pub fn rows(self, head: &[u8], mut text: impl Read) -> io::Result<impl Read> {
        io::copy(&mut text.by_ref().take(self.offset as u64), &mut io::sink())?;
        let titles = memchr::memchr_iter(b'\n', &head[..self.offset]).count();
        let ready = vec![b'\n'; titles].into();
        let (dates, waiting) = Default::default();
        let mut parser = parser(self.separator);
        // Otherwise a row would end at its carriage return, and be counted on the line before.
        if head.contains(&b'\n') {
            parser.terminator(Terminator::Any(b'\n'));
        }
        Ok(Rows {
            parser: parser.from_reader(text),
            header: self,
            titles: titles as u64,
            line: 1,
            dates,
            waiting,
            ready,
        })
    }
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

struct Rows<R> {
    parser: csv::Reader<R>,
    header: Header,
    titles: u64,
    /// Of the next byte of JSON, from the header's.
    line: u64,
    dates: Dates,
    /// The rows since a date that could be read two ways, with their lines, until another settles it.
    waiting: Vec<(u64, Vec<String>)>,
    ready: VecDeque<u8>,
}

impl<R: Read> Read for Rows<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut row = ByteRecord::new();
        while self.ready.len() < buffer.len() && self.parser.read_byte_record(&mut row)? {
            let cells = cells(&row);
            // The row's own position would be that of any empty lines before it.
            let within = memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
            let ended = self.parser.position().line() - within;
            let line = row.position().map_or(1, |start| start.line().max(ended - 1));
            // Exports that were joined repeat their header.
            if cells == self.header.names || cells.iter().all(String::is_empty) {
                continue;
            }
            for (cell, _) in
                cells.iter().zip(&self.header.contents).filter(|(_, it)| **it == Content::Time)
            {
                self.dates.learn(cell, line + self.titles).map_err(io::Error::other)?;
            }
            self.waiting.push((line, cells));
            if self.dates.doubt().is_none() {
                std::mem::take(&mut self.waiting)
                    .into_iter()
                    .try_for_each(|(line, cells)| self.write(line, cells))?;
            }
        }
        match self.dates.doubt().filter(|_| self.parser.is_done()) {
            Some(doubt) => Err(io::Error::other(doubt)),
            None => self.ready.read(buffer),
        }
    }
}

impl<R> Rows<R> {
    fn write(&mut self, line: u64, cells: Vec<String>) -> io::Result<()> {
        let Header { names, contents, .. } = &self.header;
        self.ready.extend((self.line..line).map(|_| b'\n'));
        self.line = self.line.max(line) + 1;
        if cells.iter().skip(names.len()).any(|cell| !cell.is_empty()) {
            let message = format!(
                "line {} has more cells than the header, so a separator in a text is not in quotes",
                line + self.titles
            );
            return Err(io::Error::other(message));
        }
        let mut record = Map::new();
        let times = contents
            .iter()
            .zip(&cells)
            .filter(|(it, cell)| **it == Content::Time && !cell.is_empty());
        let time = self.dates.read(&times.map(|(_, cell)| cell.as_str()).collect_vec());
        for ((name, content), cell) in names.iter().zip(contents).zip(cells) {
            let value = match content {
                _ if cell.is_empty() || text::listed(r"NULL \N", &cell) => Value::Null,
                Content::Time => time.clone().unwrap_or(cell).into(),
                Content::Count | Content::Duration => {
                    number(&cell, *content, self.header.separator).into()
                }
                Content::Names if !cell.starts_with('[') => {
                    cell.split([',', ';', '|', ' ']).collect()
                }
                Content::Names | Content::Arguments => Value::from(cell).unquoted().into_owned(),
                Content::Text => cell.into(),
            };
            record.entry(name).or_insert(value);
        }
        serde_json::to_writer(&mut self.ready, &record)?;
        self.ready.push_back(b'\n');
        Ok(())
    }
}

/// Without a unit or marks between thousands, and with a point for a decimal comma. What could be
/// read two ways gets a question mark, and so is reported.
fn number(cell: &str, content: Content, separator: u8) -> String {
    let cell = cell.nfkc().collect::<String>();
    let cell = cell.trim_end_matches("ms").trim_end_matches("tokens").trim_end();
    let grouped = pattern!(r"^([1-9][0-9]{0,2}(?:[,.'’ ][0-9]{3})+)(?:[.,]([0-9]{1,2}))?$");
    // A duration may have three decimals. Semicolons come with either mark for those.
    let may_be_decimal =
        content == Content::Duration && pattern!(r"^[0-9]+[.,][0-9]{3}$").is_match(cell);
    match grouped.captures(cell) {
        Some(_) if may_be_decimal && separator == b';' => format!("{cell}?"),
        Some(found) if !(may_be_decimal && cell.contains('.')) => {
            let whole = found[1].replace(|it: char| !it.is_ascii_digit(), "");
            format!("{whole}.{}", found.get(2).map_or("0", |it| it.as_str()))
        }
        _ => cell.replace(',', "."),
    }
}
