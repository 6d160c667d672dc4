//! Somebody else's text file, changed in one place and otherwise saved exactly as it was.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::files;
use crate::error::{At, Code, Error, Result};

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf16 {
        is_big_endian: bool,
    },
    /// Some older code page: each byte stands for itself.
    Bytes,
}

pub struct Document {
    pub path: PathBuf,
    /// None if there is no such file.
    pub bytes: Option<Vec<u8>>,
    /// Without a byte order mark, and with its own line ends.
    pub text: String,
    encoding: Encoding,
    has_mark: bool,
}

impl Document {
    pub fn read(path: &Path) -> Result<Document> {
        match files::read_bytes(path) {
            Err(missing) if missing.code() == Code::MissingPath => Document::of(path, None),
            other => Document::of(path, Some(other?)),
        }
    }

    pub fn of(path: &Path, bytes: Option<Vec<u8>>) -> Result<Document> {
        let raw = bytes.as_deref().unwrap_or_default();
        let (encoding, text) = match (files::utf16_in(raw), str::from_utf8(raw)) {
            (Some(utf16), _) => {
                let text = utf16.decode_without_bom_handling_and_without_replacement(raw);
                let hint = "Save the file as UTF-8";
                let broken = || Error::new(Code::BadFile, "not valid UTF-16", hint).at(path, None);
                let is_big_endian = utf16 == encoding_rs::UTF_16BE;
                (Encoding::Utf16 { is_big_endian }, text.ok_or_else(broken)?.into_owned())
            }
            (None, Ok(text)) => (Encoding::Utf8, text.to_owned()),
            (None, Err(_)) => (Encoding::Bytes, raw.iter().copied().map(char::from).collect()),
        };
        let has_mark = text.starts_with('\u{FEFF}');
        let text = text.strip_prefix('\u{FEFF}').unwrap_or(&text).to_owned();
        Ok(Document { path: path.into(), bytes, text, encoding, has_mark })
    }

    /// Text of ours, with the file's line ends and only the characters that it can hold.
    pub fn adapt(&self, text: &str) -> String {
        let line_end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let text = text.replace("\r\n", "\n").replace('\n', line_end);
        match self.encoding {
            Encoding::Bytes => text.replace(|character: char| !character.is_ascii(), "?"),
            _ => text,
        }
    }

    pub fn encode(&self, text: &str) -> Vec<u8> {
        let text = if self.has_mark { format!("\u{FEFF}{text}") } else { text.to_owned() };
        match self.encoding {
            Encoding::Utf8 => text.into_bytes(),
            Encoding::Utf16 { is_big_endian } => {
                let bytes = if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                text.encode_utf16().flat_map(bytes).collect()
            }
            Encoding::Bytes => text.chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect(),
        }
    }

    /// Writes through a link, keeps the permissions, and refuses if the file has changed meanwhile.
    pub fn save(&self, bytes: &[u8]) -> Result<()> {
        if Document::read(&self.path)?.bytes != self.bytes {
            let message = "another program changed the file just now";
            return Err(Error::new(Code::Locked, message, "Try again").at(&self.path, None));
        }
        match self.path.canonicalize() {
            Ok(real) => {
                let permissions = fs::metadata(&real).at("read", &real)?.permissions();
                files::write_beside(&real, bytes, Some(permissions), true)
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                // A link whose target is yet to be made stays a link.
                let target =
                    fs::read_link(&self.path).map(|target| self.path.with_file_name(target));
                files::replace(target.as_deref().unwrap_or(&self.path), bytes)
            }
            Err(cause) => Err(Error::io("open", &self.path, &cause)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::Document;

    #[test]
    fn any_encoding_is_saved_as_it_was() {
        let saved: [&[u8]; 4] =
            [b"\xEF\xBB\xBFa\r\n", b"\xFF\xFEa\0\xE9\0", b"\0a\0b", b"caf\xE9\n"];
        for bytes in saved {
            let document = Document::of(Path::new("f"), Some(bytes.into())).unwrap();
            assert!(document.text.contains('a') && !document.text.contains('\0'));
            assert_eq!(document.encode(&document.text), bytes);
        }
    }
}
