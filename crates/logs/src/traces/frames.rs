//! The binary files of the Collector's file exporter, in which each batch follows its length.

use std::io::{self, Read};

use prost::bytes::Bytes;
use toolhone_base::json_cause;

use super::{json, protobuf};
use crate::formats::Format;
use crate::output::Output;
use crate::records::LONGEST_RECORD;

/// So many of a file's first bytes show its framing.
pub const HEAD: u64 = 64;
const ZSTD: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];
/// Opens each `resource_spans` of a batch.
const FIRST_FIELD: u8 = 0x0A;

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    /// Four bytes of length, then protobuf or JSON, which may be compressed on its own.
    Prefixed,
    /// The body of a request, saved as it came.
    Bare,
}

impl Framing {
    pub fn of(head: &[u8]) -> Option<Framing> {
        let is_binary = |byte: &u8| matches!(byte, 0x01..=0x08 | 0x0E..=0x1A);
        match head {
            // No batch is long enough for its length to begin like a text.
            [0..=8, _, _, _, FIRST_FIELD, ..] => Some(Framing::Prefixed),
            [0..=8, _, _, _, rest @ ..]
                if rest.starts_with(&ZSTD) || rest.starts_with(b"{\"resource") =>
            {
                Some(Framing::Prefixed)
            }
            [FIRST_FIELD, ..] if head.iter().any(is_binary) => Some(Framing::Bare),
            _ => None,
        }
    }

    /// None at the end, also if the last batch is still being written.
    fn next(self, input: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
        let mut length = [0; 4];
        if self == Framing::Bare {
            return bounded(input).map(|batch| Some(batch).filter(|it| !it.is_empty()));
        } else if let Err(cause) = input.read_exact(&mut length) {
            return if cause.kind() == io::ErrorKind::UnexpectedEof {
                Ok(None)
            } else {
                Err(cause)
            };
        }
        let length = u32::from_be_bytes(length) as usize;
        if length > LONGEST_RECORD {
            return Err(too_long());
        }
        Ok(Some(bounded(input.take(length as u64))?).filter(|batch| batch.len() == length))
    }
}

fn too_long() -> io::Error {
    let limit = LONGEST_RECORD >> 20;
    io::Error::new(
        io::ErrorKind::FileTooLarge,
        format!("a batch is longer than the limit of {limit} MiB"),
    )
}

fn bounded(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(LONGEST_RECORD as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > LONGEST_RECORD { Err(too_long()) } else { Ok(bytes) }
}

/// A batch counts as a line.
pub fn read(mut input: impl Read, framing: Framing, output: &mut Output<'_>) -> io::Result<()> {
    output.notes.format = Some(Format::Otlp);
    loop {
        output.line += 1;
        let batch = match framing.next(&mut input) {
            Ok(Some(batch)) => batch,
            Ok(None) => return Ok(()),
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                output.notes.ends_early = true;
                return Ok(());
            }
            Err(cause) if cause.kind() == io::ErrorKind::FileTooLarge => {
                output
                    .skip(format!("{cause}, or its length is damaged; nothing after it was read"));
                return Ok(());
            }
            Err(cause) => return Err(cause),
        };
        if output.is_new()
            && let Err(reason) = take(batch, output)
        {
            output.skip(reason);
        }
        // More that is added to a bare batch is part of it.
        output.notes.lines = if framing == Framing::Bare { 0 } else { output.line };
    }
}

fn take(mut batch: Vec<u8>, output: &mut Output<'_>) -> Result<(), String> {
    if batch.starts_with(&ZSTD) {
        let unpacked = zstd::Decoder::with_buffer(&batch[..]).and_then(bounded);
        batch = unpacked.map_err(|cause| format!("not valid zstd ({cause})"))?;
    }
    let visit = |span, resource: &_| output.take_span(span, resource);
    match batch.first() {
        Some(b'{') => json::each_span(&batch, visit)
            .map_err(|cause| format!("not valid JSON ({})", json_cause(&cause))),
        _ => protobuf::each_span(Bytes::from(batch), visit)
            .map_err(|_| "not a batch of traces in OTLP's protobuf".into()),
    }
}
