//! Reading what people saved, and writing so that a crash leaves the old file or the new one.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use toolhone_base::text::count;
use toolhone_base::{At, Code, Error, Result};

use crate::dry_run;

/// The largest settings file, catalog, card or template.
const LARGEST_TEXT: u64 = 256 << 20;

/// Begins the name of a file that is being written.
const UNFINISHED: &str = ".toolhone-unfinished-";

/// The one place where bytes become text: UTF-8 passes, and a byte order mark may name UTF-16.
pub fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// The text of a file's bytes, with its own line ends.
pub(crate) fn text_of(bytes: &[u8], path: &Path) -> Result<String> {
    let mut text = Vec::with_capacity(bytes.len());
    decoded(bytes).read_to_end(&mut text).at("read", path)?;
    String::from_utf8(text).map_err(|cause| {
        let before = &cause.as_bytes()[..cause.utf8_error().valid_up_to()];
        let line = before.split(|&byte| byte == b'\n').count();
        let message = "this is not UTF-8 or UTF-16 text";
        Error::new(Code::BadFile, message, "Save the file as UTF-8").at(path, Some(line))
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
pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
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
    let text = text_of(&read_bytes(path)?, path)?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

/// `read_text` drops the mark, but some clients refuse a file that has one.
pub fn has_byte_order_mark(path: &Path) -> bool {
    let mut opening = [0; 3];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut opening));
    read.is_ok() && Encoding::for_bom(&opening).is_some()
}

pub fn read_text_if_present(path: &Path) -> Result<Option<String>> {
    unless(Code::MissingPath, read_text(path))
}

/// Takes one kind of failure for the file's absence.
pub fn unless<T>(code: Code, read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.code() == code => Ok(None),
        other => other.map(Some),
    }
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension == wanted)
}

/// Size, and time of the last change in nanoseconds.
pub fn stamp(size: u64, changed: io::Result<SystemTime>) -> (u64, u64) {
    let changed = changed.ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
    (size, changed.map_or(0, |since| since.as_nanos() as u64))
}

/// The entries of a folder in name order; none if it does not exist.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = unless(Code::MissingPath, fs::read_dir(folder).at("list", folder))?;
    let paths = listing.into_iter().flatten().map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>().at("list", folder)?;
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
        Ok(found) if !found.is_file() && !dry_run::protects(path) => {
            fs::write(path, content).at("write", path)
        }
        _ => replace(path, content),
    }
}

pub(crate) fn write_beside(
    path: &Path,
    content: &[u8],
    like: Option<fs::Metadata>,
    durable: bool,
) -> Result<()> {
    if dry_run::protects(path) {
        let action = if path.exists() { "update" } else { "create" };
        dry_run::withholds(action, &path.to_string_lossy(), count(content.len(), "byte"));
        return Ok(());
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).at("create", folder)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(UNFINISHED);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.tempfile_in(folder).at("write", path)?;
    if let Some(like) = like {
        // Only root may give a file away, and only root would take one by replacing it.
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            let _ = fchown(file.as_file(), Some(like.uid()), Some(like.gid()));
        }
        file.as_file().set_permissions(like.permissions()).at("write", path)?;
    }
    file.as_file_mut().write_all(content).at("write", path)?;
    if durable {
        file.as_file().sync_data().at("write", path)?;
    }
    file.persist(path).map(drop).map_err(|failed| Error::io("write", path, &failed.error))
}

/// Adds whole lines in one write, so that writers do not interleave.
pub fn append(path: &Path, lines: &str) -> Result<()> {
    if dry_run::protects(path) {
        let size = count(lines.lines().count(), "line");
        dry_run::withholds("append", &path.to_string_lossy(), size);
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
    if !dry_run::protects(folder) {
        let _ = fs::remove_dir(folder);
    }
}

pub fn remove(path: &Path) -> Result<()> {
    if dry_run::protects(path) {
        dry_run::withholds("remove", &path.to_string_lossy(), "");
        return Ok(());
    }
    unless(Code::MissingPath, fs::remove_file(path).at("remove", path)).map(drop)
}

/// The bytes of a file that have been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub length: u64,
    pub hash: u64,
}
