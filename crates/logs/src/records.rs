//! Splits a stream into records: lines, whole documents, or the elements of a top-level array.

use std::io::{self, Read};
use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr3};
use serde::de::IgnoredAny;

/// The longest line, document or array element.
pub const LONGEST_RECORD: usize = if cfg!(test) { 1 << 20 } else { 256 << 20 };
const CHUNK: usize = 1 << 18;

#[derive(Clone, Copy)]
pub struct Record<Bytes> {
    /// Empty if the record is too long.
    pub bytes: Bytes,
    pub line: u64,
    /// Counts top-level arrays, so that the elements of one can be told from those of the next.
    pub array: u64,
    /// Something after it shows that it was written to its end.
    pub terminated: bool,
    pub too_long: bool,
}

impl<Bytes: AsRef<[u8]>> Record<Bytes> {
    pub fn with_bytes<Other>(&self, bytes: Other) -> Record<Other> {
        let Record { line, array, terminated, too_long, .. } = *self;
        Record { bytes, line, array, terminated, too_long }
    }

    pub fn to_owned(&self) -> Record<Vec<u8>> {
        self.with_bytes(self.bytes.as_ref().to_vec())
    }

    pub fn borrowed(&self) -> Record<&[u8]> {
        self.with_bytes(self.bytes.as_ref())
    }
}

pub struct Records<R> {
    input: R,
    buffer: Vec<u8>,
    unread: Range<usize>,
    exhausted: bool,
    /// The line at the start of the unread bytes.
    line: u64,
    /// Values span lines. Otherwise a newline ends any record, which confines damage to its line.
    multiline: bool,
    in_array: bool,
    arrays: u64,
}

impl<R: Read> Records<R> {
    pub fn new(input: R) -> io::Result<Self> {
        let mut records = Records {
            input,
            buffer: vec![0; CHUNK],
            unread: 0..0,
            exhausted: false,
            line: 1,
            multiline: false,
            in_array: false,
            arrays: 0,
        };
        while records.unread.end < CHUNK / 4
            && !spans_lines_or_ends(records.rest())
            && records.fill()?
        {}
        records.multiline = spans_lines(records.rest());
        Ok(records)
    }

    /// The lines that will read the same once more is appended.
    pub fn complete_lines(&self) -> u64 {
        if self.multiline { 0 } else { self.line - 1 }
    }

    pub fn next(&mut self) -> io::Result<Option<Record<&[u8]>>> {
        if !self.skip_separators()? {
            return Ok(None);
        }
        let line = self.line;
        let by_brackets = self.multiline || self.in_array;
        let mut scan = Brackets { stop_at_newline: !self.multiline, ..Brackets::default() };
        let (mut scanned, mut too_long) = (0, false);
        let (length, terminated) = loop {
            let fresh = &self.rest()[scanned..];
            if let Some(end) = if by_brackets { scan.end(fresh) } else { memchr(b'\n', fresh) } {
                break (scanned + end, true);
            }
            scanned = self.unread.len();
            if scanned > LONGEST_RECORD {
                self.advance(scanned);
                (scanned, too_long) = (0, true);
            }
            if !self.fill()? {
                break (scanned, false);
            }
        };
        let start = self.unread.start;
        match self.multiline {
            true => self.advance(length),
            false => self.unread.start += length,
        }
        too_long |= length > LONGEST_RECORD;
        let bytes =
            if too_long { &[] } else { self.buffer[start..start + length].trim_ascii_end() };
        Ok(Some(Record { bytes, line, array: self.arrays, terminated, too_long }))
    }

    fn rest(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }

    fn advance(&mut self, length: usize) {
        self.line += memchr_iter(b'\n', &self.rest()[..length]).count() as u64;
        self.unread.start += length;
    }

    /// Moves to the first byte of a record; false at the end of the input.
    fn skip_separators(&mut self) -> io::Result<bool> {
        loop {
            if self.unread.len() < 3 && self.fill()? {
                continue;
            }
            match *self.rest() {
                [] => return Ok(false),
                [b'\n', ..] => {
                    self.line += 1;
                    self.in_array &= self.multiline;
                }
                // Joining files leaves their byte order marks inside.
                [0xEF, 0xBB, 0xBF, ..] => self.unread.start += 2,
                [b' ' | b'\t' | b'\r' | b',' | 0 | 0x1E, ..] => {}
                [b']', ..] if self.in_array => self.in_array = false,
                [b'[', b'{' | b'[' | b']' | b' ' | b'\t' | b'\r' | b'\n', ..] if !self.in_array => {
                    self.in_array = true;
                    self.arrays += 1;
                }
                _ => return Ok(true),
            }
            self.unread.start += 1;
        }
    }

    /// Reads more; false if there is none.
    fn fill(&mut self) -> io::Result<bool> {
        if self.exhausted {
            return Ok(false);
        }
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        if self.buffer.len() - self.unread.end < CHUNK / 2 {
            self.buffer.resize(self.unread.end + CHUNK, 0);
        }
        let count = loop {
            match self.input.read(&mut self.buffer[self.unread.end..]) {
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                other => break other?,
            }
        };
        self.unread.end += count;
        self.exhausted = count == 0;
        Ok(count > 0)
    }
}

/// Whether the head already has enough lines to show its layout.
fn spans_lines_or_ends(head: &[u8]) -> bool {
    memchr_iter(b'\n', head.trim_ascii_start()).nth(3).is_some()
}

/// Whether the first value goes on past its line, unlike a damaged first line of JSONL.
fn spans_lines(head: &[u8]) -> bool {
    let head = head.trim_ascii();
    let Some(first_end) = memchr(b'\n', head) else { return false };
    if matches!(head[..first_end].trim_ascii(), b"[" | b"{" | b"[{") {
        return true;
    }
    let mut values = serde_json::Deserializer::from_slice(head).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => values.byte_offset() > first_end,
        Some(Err(cause)) => {
            cause.is_eof()
                && !matches!(&head[first_end..], [b'\n', b'{', b'"', ..] if head[0] == b'{')
        }
        None => false,
    }
}

/// Finds where a value ends, across reads.
#[derive(Default)]
struct Brackets {
    stop_at_newline: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
    started: bool,
}

impl Brackets {
    fn end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() {
            if self.in_string && !self.escaped {
                at += memchr3(b'"', b'\\', b'\n', &bytes[at..])?;
            }
            let started = std::mem::replace(&mut self.started, true);
            match bytes[at] {
                b'\n' if self.stop_at_newline || self.depth == 0 => return Some(at),
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                // No string holds a raw newline, so its closing quote is missing.
                b'\n' => self.in_string = false,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth == 1 => return Some(at + 1),
                b'}' | b']' if self.depth > 1 => self.depth -= 1,
                b',' | b']' if self.depth == 0 && started => return Some(at),
                _ => {}
            }
            at += 1;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<(u64, String)> {
        let mut records = Records::new(text.as_bytes()).unwrap();
        let mut found = Vec::new();
        while let Some(record) = records.next().unwrap() {
            found.push((record.line, String::from_utf8_lossy(record.bytes).replace('"', "'")));
        }
        found
    }

    #[test]
    fn a_damaged_first_line_does_not_swallow_the_rest() {
        let expected = [(1, "{'a':".into()), (2, "{'b':1}".into())];
        assert_eq!(split("{\"a\":\n{\"b\":1}\r\n\n"), expected);
    }

    #[test]
    fn arrays_give_their_elements_with_their_lines() {
        let expected = [(2, "{\n'a': '}\\''\n}".into()), (5, "{'b': []}".into())];
        assert_eq!(split("[\n{\n\"a\": \"}\\\"\"\n},\n{\"b\": []}\n]\n"), expected);
        assert_eq!(split("[{},{}]\n[{}]").len(), 3);
    }

    #[test]
    fn a_line_over_the_limit_costs_only_itself() {
        let text = format!("{{}}\n{}\n{{}}\n", "x".repeat(LONGEST_RECORD * 2));
        assert_eq!(split(&text), [(1, "{}".into()), (2, String::new()), (3, "{}".into())]);
    }
}
