//! The rows of a CSV file.

use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder, Terminator};
use itertools::Itertools;
use serde_json::Value;
use toolhone_base::settings::Scavenge;

use super::{Columns, contents};

/// The header must lie within so many bytes.
pub const HEAD: u64 = 64 << 10;

pub struct Header {
    separator: u8,
    /// Title rows come before it.
    offset: usize,
    columns: Columns,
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
            let columns = Columns { names, contents, has_semicolons: separator == b';' };
            Some(Header { separator, offset, columns })
        })
    }

    /// `text` is the whole file, from the start of the `head` that had the header.
    pub fn records(self, head: &[u8], mut text: impl Read) -> io::Result<impl Read> {
        io::copy(&mut text.by_ref().take(self.offset as u64), &mut io::sink())?;
        let titles = memchr::memchr_iter(b'\n', &head[..self.offset]).count() as u64;
        let mut parser = parser(self.separator);
        // Otherwise a row would end at its carriage return, and be counted on the line before.
        if head.contains(&b'\n') {
            parser.terminator(Terminator::Any(b'\n'));
        }
        let (mut parser, mut row) = (parser.from_reader(text), ByteRecord::new());
        let names = self.columns.names.clone();
        let mut next = move || {
            while parser.read_byte_record(&mut row)? {
                let cells = cells(&row);
                // Exports that were joined repeat their header.
                if cells == names || cells.iter().all(String::is_empty) {
                    continue;
                }
                // The row's own position would be that of any empty lines before it.
                let within = memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
                let ended = parser.position().line() - within;
                let line = titles + row.position().map_or(1, |start| start.line().max(ended - 1));
                if cells.iter().skip(names.len()).any(|cell| !cell.is_empty()) {
                    return Err(io::Error::other(format!(
                        "line {line} has more cells than the header, so a separator in a text is not in quotes"
                    )));
                }
                let value = |cell: String| match &*cell {
                    "" | "NULL" | r"\N" => Value::Null,
                    _ => cell.into(),
                };
                return Ok(Some((line, cells.into_iter().map(value).collect())));
            }
            Ok(None)
        };
        Ok(self.columns.records(std::iter::from_fn(move || next().transpose())))
    }
}
