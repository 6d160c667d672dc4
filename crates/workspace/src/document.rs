//! Somebody else's text file, changed in one place and otherwise saved exactly as it was.

use std::fs;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use toolhone_base::{At, Code, Error, Result};

use crate::files;

pub struct Document {
    pub path: PathBuf,
    /// None if there is no such file.
    pub bytes: Option<Vec<u8>>,
    /// Without a byte order mark, and with its own line ends.
    pub text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Document> {
        Document::of(path, files::unless(Code::MissingPath, files::read_bytes(path))?)
    }

    pub fn of(path: &Path, bytes: Option<Vec<u8>>) -> Result<Document> {
        let text = files::text_of(bytes.as_deref().unwrap_or_default(), path)?;
        Ok(Document { path: path.into(), bytes, text })
    }

    /// Text of ours, with the file's line ends.
    pub fn adapt(&self, text: &str) -> String {
        let line_end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        text.replace("\r\n", "\n").replace('\n', line_end)
    }

    /// In the encoding that the file's byte order mark names, if it has one.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let marked = format!("\u{FEFF}{text}");
        match Encoding::for_bom(self.bytes.as_deref().unwrap_or_default()) {
            None => text.into(),
            Some((it, _)) if it == UTF_16LE => {
                marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            Some((it, _)) if it == UTF_16BE => {
                marked.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            Some(_) => marked.into(),
        }
    }

    /// Writes through a link, keeps the permissions, and refuses if the file has changed meanwhile.
    pub fn save(&self, bytes: &[u8]) -> Result<()> {
        if Document::read(&self.path)?.bytes != self.bytes {
            let message = "another program changed the file just now";
            return Err(Error::new(Code::Locked, message, "Try again").at(&self.path, None));
        }
        let real = self.path.canonicalize().at("open", &self.path);
        if let Some(real) = files::unless(Code::MissingPath, real)? {
            return files::write_beside(
                &real,
                bytes,
                Some(fs::metadata(&real).at("read", &real)?),
                true,
            );
        }
        // A link whose target is yet to be made stays a link.
        let target = fs::read_link(&self.path).map(|target| self.path.with_file_name(target));
        files::replace(target.as_deref().unwrap_or(&self.path), bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::path::Path;

    #[test]
    fn any_encoding_is_saved_as_it_was() {
        let saved: [&[u8]; 4] =
            [b"\xEF\xBB\xBFa\r\n", b"\xFF\xFEa\0\xE9\0", b"\xFE\xFF\0a\0b", b"a\xC3\xA9"];
        for bytes in saved {
            let document = Document::of(Path::new("f"), Some(bytes.into())).unwrap();
            assert!(document.text.contains('a') && !document.text.contains('\0'));
            assert_eq!(document.encode(&document.text), bytes);
        }
        let refused = Document::of(Path::new("f"), Some(b"\ncaf\xE9\n".into())).err().unwrap();
        assert_eq!(refused.to_string(), "f:2: this is not UTF-8 or UTF-16 text");
    }
}
