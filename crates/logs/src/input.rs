//! Finds logs and opens them, however they were compressed or encoded.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;
use toolhone_base::{At, Error, Result, warn};
use toolhone_workspace::files::{self, Fingerprint};
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::Xxh3Default;

use crate::databases::write_ahead_log;

/// One log to read.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    pub path: PathBuf,
    /// Size, and time of the last change in nanoseconds. A pipe has neither.
    pub stamp: Option<(u64, u64)>,
}

/// A file that is not read from its start to its end.
pub enum Container {
    Sqlite,
    Parquet,
}

/// The logs at or under `root`. Parts of a folder that cannot be read are warnings.
pub fn find_logs(root: &Path) -> Result<Vec<Input>> {
    find_unclaimed_logs(root, &mut |_| false)
}

/// The same. `claims` is shown each folder, and says whether that is taken care of otherwise.
pub fn find_unclaimed_logs(
    root: &Path,
    claims: &mut dyn FnMut(&Path) -> bool,
) -> Result<Vec<Input>> {
    if root == Path::new("-") {
        files::standard_input()?;
        return Ok(vec![Input { path: root.into(), stamp: None }]);
    }
    let metadata = fs::metadata(root).at("read", root)?;
    if !metadata.is_file() && !metadata.is_dir() {
        return Ok(vec![Input { path: root.into(), stamp: None }]);
    }
    let root = root.canonicalize().at("read", root)?;
    let mut inputs = Vec::new();
    let is_ours = |entry: &DirEntry| {
        !(entry.file_type().is_dir() && claims(entry.path())) && may_hold_logs(entry)
    };
    for entry in WalkDir::new(&root).follow_links(true).into_iter().filter_entry(is_ours) {
        match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
            Ok((metadata, path)) if metadata.is_file() => {
                let (size, changed) = files::stamp(metadata.len(), metadata.modified());
                let ahead = path
                    .extension()
                    .filter(|it| *it == "db")
                    .and_then(|_| fs::metadata(write_ahead_log(&path)).ok());
                let ahead = ahead.map_or((0, 0), |it| files::stamp(it.len(), it.modified()));
                inputs.push(Input { path, stamp: Some((size + ahead.0, changed.max(ahead.1))) });
            }
            Ok((metadata, _)) if metadata.is_dir() => {}
            Ok((_, path)) => warn!(
                "{}: passed over, because reading a pipe or a device could wait for ever. Name it as a PATH to read it",
                path.display()
            ),
            Err(cause) => {
                let path = cause.path().unwrap_or(&root);
                match cause.io_error() {
                    Some(cause) => Error::io("read", path, cause).warn(),
                    None => {
                        warn!("{}: passed over, because it links to its own parent", path.display())
                    }
                }
            }
        }
    }
    Ok(inputs)
}

fn may_hold_logs(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let housekeeping =
        [".git", ".gitignore", ".gitkeep", ".gitattributes", ".DS_Store", ".toolhone"];
    entry.depth() == 0
        || !(housekeeping.contains(&&*name)
            || name == "README.md"
            || name.ends_with(".db-wal")
            || name.ends_with(".db-shm"))
}

impl Input {
    /// By its first bytes.
    pub fn container(&self) -> Option<Container> {
        let mut head = [0; 16];
        self.stamp.and_then(|_| {
            File::open(&self.path).and_then(|mut file| file.read_exact(&mut head)).ok()
        })?;
        match &head {
            b"SQLite format 3\0" => Some(Container::Sqlite),
            [b'P', b'A', b'R', b'1', ..] => Some(Container::Parquet),
            _ => None,
        }
    }

    /// Hands the log's text to `read`, and fingerprints the bytes behind it.
    pub fn read<T>(
        &self,
        progress: &ProgressBar,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> io::Result<(T, Fingerprint)> {
        let raw: Box<dyn Read> = match self.path == Path::new("-") {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(&self.path)?),
        };
        let mut raw = Hashing::new(progress.wrap_read(raw));
        let result = read(&mut files::decoded(decompressed(BufReader::new(&mut raw))?))?;
        Ok((result, raw.fingerprint()))
    }

    /// Whether this is another file than the one that had the stamp, where the system can tell.
    pub fn was_made_after(&self, (size, changed): (u64, u64)) -> bool {
        let made = fs::metadata(&self.path).and_then(|metadata| metadata.created());
        made.is_ok() && files::stamp(size, made).1 > changed
    }

    /// Whether the file still begins with the bytes that were read before, so that it only grew.
    pub fn begins_with(&self, earlier: Fingerprint) -> bool {
        File::open(&self.path).is_ok_and(|file| {
            let mut start = Hashing::new(file.take(earlier.length));
            let copied =
                io::copy(&mut BufReader::with_capacity(1 << 18, &mut start), &mut io::sink());
            copied.is_ok() && start.fingerprint() == earlier
        })
    }
}

fn decompressed<'a>(mut raw: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match raw.fill_buf()? {
        [0x1F, 0x8B, ..] => Box::new(MultiGzDecoder::new(raw)),
        // The second is a skippable frame, with which parallel zstd opens a file.
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(raw)?)
        }
        _ => Box::new(raw),
    })
}

struct Hashing<R> {
    inner: R,
    hasher: Xxh3Default,
    length: u64,
}

impl<R> Hashing<R> {
    fn new(inner: R) -> Self {
        Hashing { inner, hasher: Xxh3Default::new(), length: 0 }
    }

    fn fingerprint(&self) -> Fingerprint {
        Fingerprint { length: self.length, hash: self.hasher.digest() }
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        self.length += count as u64;
        Ok(count)
    }
}
