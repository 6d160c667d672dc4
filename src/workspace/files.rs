//! Reading what people saved, and writing so that a crash leaves the old file or the new one.

use std::fs::{self, File};
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::rehearsal;
use crate::error::{At, Code, Error, Result, json_cause};
use crate::text::count;

/// The largest settings file, catalog, card or template.
const LARGEST_TEXT: u64 = 256 << 20;

/// Begins the name of a file that is being written.
const UNFINISHED: &str = ".toolhone-unfinished-";

pub(super) fn utf16_in(opening: &[u8]) -> Option<&'static Encoding> {
    match opening {
        [0xFF, 0xFE, ..] | [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Turns UTF-16 into UTF-8 and drops a byte order mark. Other bytes pass as they are.
pub fn decoded<'a>(mut input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    if input.fill_buf()?.starts_with(b"\xEF\xBB\xBF") {
        input.consume(3);
    }
    let encoding = utf16_in(input.fill_buf()?);
    Ok(match encoding {
        None => Box::new(input),
        _ => Box::new(
            DecodeReaderBytesBuilder::new().encoding(encoding).strip_bom(true).build(input),
        ),
    })
}

/// Standard input, unless reading it would wait on a person.
pub fn standard_input() -> Result<io::Stdin> {
    if io::stdin().is_terminal() {
        let message = "`-` reads standard input, which is a terminal";
        return Err(Error::new(Code::Usage, message, "Pipe the data in, or name a file"));
    }
    Ok(io::stdin())
}

/// A file of a reasonable size. `-` is standard input.
pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let input: Box<dyn Read> = match path == Path::new("-") {
        true => Box::new(standard_input()?),
        false => Box::new(File::open(path).at("read", path)?),
    };
    let size = fs::metadata(path).map_or(0, |file| file.len().min(LARGEST_TEXT));
    let mut bytes = Vec::with_capacity(size as usize + 1);
    input.take(LARGEST_TEXT + 1).read_to_end(&mut bytes).at("read", path)?;
    if bytes.len() as u64 > LARGEST_TEXT {
        let message = format!("larger than the limit of {} MiB", LARGEST_TEXT >> 20);
        return Err(
            Error::new(Code::BadFile, message, "Check that this is the right file").at(path, None)
        );
    }
    Ok(bytes)
}

/// A text file however it was saved, with `\n` line ends. `-` is standard input.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read_bytes(path)?;
    let (text, _, is_garbled) = utf16_in(&bytes).unwrap_or(UTF_8).decode(&bytes);
    if is_garbled {
        let line = text.find('\u{FFFD}').map(|at| crate::text::line_at(&text, at));
        let message = "this is not UTF-8 or UTF-16 text";
        return Err(Error::new(Code::BadFile, message, "Save the file as UTF-8").at(path, line));
    }
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into()
    })
}

/// `read_text` drops the mark, but some clients refuse a file that has one.
pub fn has_byte_order_mark(path: &Path) -> bool {
    let mut opening = [0; 3];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut opening));
    read.is_ok() && Encoding::for_bom(&opening).is_some()
}

pub fn read_text_if_present(path: &Path) -> Result<Option<String>> {
    match read_text(path) {
        Err(error) if error.code() == Code::MissingPath => Ok(None),
        other => other.map(Some),
    }
}

/// A path as people write it: from `folder`, or from the home folder after `~`.
pub fn resolve(folder: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// Size, and time of the last change in nanoseconds.
pub fn stamp(size: u64, changed: io::Result<SystemTime>) -> (u64, u64) {
    let changed = changed.ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
    (size, changed.map_or(0, |since| since.as_nanos() as u64))
}

/// The entries of a folder in name order; none if it does not exist.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.at("list", folder)?,
    };
    let paths: io::Result<Vec<_>> = listing.map(|entry| Ok(entry?.path())).collect();
    let mut paths = paths.at("list", folder)?;
    paths.sort();
    Ok(paths)
}

/// Writes beside the target and renames.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    write_beside(path, content, None, false)
}

/// For what cannot be made again after a power cut.
pub fn replace_durably(path: &Path, content: &[u8]) -> Result<()> {
    write_beside(path, content, None, true)
}

/// For a path that a person named. It may be a link or a device, which a rename would replace.
pub fn write_output(path: &Path, content: &[u8]) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if !found.is_file() && !rehearsal::protects(path) => {
            fs::write(path, content).at("write", path)
        }
        _ => replace(path, content),
    }
}

pub(super) fn write_beside(
    path: &Path,
    content: &[u8],
    permissions: Option<fs::Permissions>,
    durable: bool,
) -> Result<()> {
    if rehearsal::protects(path) {
        let action = if path.exists() { "update" } else { "create" };
        rehearsal::withholds(action, &path.to_string_lossy(), count(content.len(), "byte"));
        return Ok(());
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).at("create", folder)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(UNFINISHED);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.tempfile_in(folder).at("write", path)?;
    if let Some(permissions) = permissions {
        file.as_file().set_permissions(permissions).at("write", path)?;
    }
    file.as_file_mut().write_all(content).at("write", path)?;
    if durable {
        file.as_file().sync_data().at("write", path)?;
    }
    file.persist(path).map(drop).map_err(|failed| Error::io("write", path, &failed.error))
}

/// Adds whole lines in one write, so that writers do not interleave.
pub fn append(path: &Path, lines: &str) -> Result<()> {
    if rehearsal::protects(path) {
        rehearsal::withholds(
            "append",
            &path.to_string_lossy(),
            count(lines.lines().count(), "line"),
        );
        return Ok(());
    }
    let open = || File::options().create(true).append(true).open(path);
    let file =
        open().or_else(|_| path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| open()));
    file.and_then(|mut file| file.write_all(lines.as_bytes())).at("write", path)
}

/// Removes what a killed process was writing, in a folder and those directly within it. Sessions
/// write without the lock, so their folders are left alone.
pub fn sweep(folder: &Path) {
    let is_locked = |entry: &walkdir::DirEntry| {
        !matches!(entry.file_name().to_str(), Some("sessions" | "seen" | "journal"))
    };
    let entries =
        walkdir::WalkDir::new(folder).max_depth(2).into_iter().filter_entry(is_locked).flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(UNFINISHED))
    {
        // It is tried again on the next run.
        let _ = remove(entry.path());
    }
}

/// Removes a folder if nothing is left in it.
pub fn remove_if_empty(folder: &Path) {
    if !rehearsal::protects(folder) {
        let _ = fs::remove_dir(folder);
    }
}

pub fn remove(path: &Path) -> Result<()> {
    if rehearsal::protects(path) {
        rehearsal::withholds("remove", &path.to_string_lossy(), "");
        return Ok(());
    }
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.at("remove", path),
    }
}

/// A JSON file of toolhone's own, which carries its format's version.
pub trait Stored: Serialize + DeserializeOwned {
    const VERSION: u32;
    /// What to do when the file cannot be read.
    const IF_DAMAGED: &str;

    fn read(path: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let bytes = match fs::read(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other.at("read", path)?,
        };
        let damaged = |cause: serde_json::Error| {
            let message = format!("the file is damaged: {}", json_cause(&cause));
            Error::new(Code::DamagedState, message, Self::IF_DAMAGED).at(path, Some(cause.line()))
        };
        let text = simdutf8::basic::from_utf8(&bytes)
            .map_err(serde::de::Error::custom)
            .map_err(damaged)?;
        // Our own files open with their version, which saves a pass over a large one.
        let version = match text.starts_with(&format!("{{\"version\":{},", Self::VERSION)) {
            true => Self::VERSION,
            false => serde_json::from_str::<Header>(text).map_err(damaged)?.version,
        };
        if version > Self::VERSION {
            let message =
                format!("has format {version}; this toolhone reads up to {}", Self::VERSION);
            let hint = "Upgrade toolhone; the file was left untouched";
            return Err(Error::new(Code::NewerState, message, hint).at(path, None));
        }
        serde_json::from_str(text).map(Some).map_err(damaged)
    }

    fn write(&self, path: &Path) -> Result<()> {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            version: u32,
            #[serde(flatten)]
            content: &'a T,
        }
        let versioned = Versioned { version: Self::VERSION, content: self };
        replace_durably(path, &serde_json::to_vec(&versioned).map_err(Error::internal)?)
    }
}
