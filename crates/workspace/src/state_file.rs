//! A JSON file of toolhone's own, which carries its format's version.

use std::fs;
use std::io::Read;
use std::marker::PhantomData;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toolhone_base::{At, Code, Error, Result, json_cause};

use crate::files;
use crate::folders::Folders;

pub struct StateFile<T> {
    /// Within the state folder.
    pub name: &'static str,
    version: u32,
    /// What to do when the file cannot be read.
    if_damaged: &'static str,
    content: PhantomData<T>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

impl<T: Serialize + DeserializeOwned> StateFile<T> {
    pub const fn new(name: &'static str, version: u32, if_damaged: &'static str) -> Self {
        StateFile { name, version, if_damaged, content: PhantomData }
    }

    /// Whether it is there and opens as this version does. That is quick, however large it is.
    pub fn is_at_hand(&self, folders: &Folders) -> bool {
        let (opening, mut found) = (self.opening(), String::new());
        let file = fs::File::open(folders.state(self.name));
        file.and_then(|file| file.take(opening.len() as u64).read_to_string(&mut found)).is_ok()
            && found == opening
    }

    fn opening(&self) -> String {
        format!("{{\"version\":{},", self.version)
    }

    pub fn read(&self, folders: &Folders) -> Result<Option<T>> {
        self.read_at(&folders.state(self.name))
    }

    pub fn read_or_default(&self, folders: &Folders) -> Result<T>
    where
        T: Default,
    {
        self.read(folders).map(Option::unwrap_or_default)
    }

    /// A damaged file is set aside, with a warning that ends in `remedy`.
    pub fn read_or_set_aside(&self, folders: &Folders, remedy: &str) -> Result<Option<T>> {
        self.read(folders).or_else(|fault| {
            if fault.code() != Code::DamagedState {
                return Err(fault);
            }
            folders.set_aside(&folders.state(self.name), &fault.to_string(), remedy);
            Ok(None)
        })
    }

    /// For a file that every night makes again, so that a damaged one is as good as none.
    pub fn read_if_whole(&self, folders: &Folders) -> Result<Option<T>> {
        files::unless(Code::DamagedState, self.read(folders)).map(Option::flatten)
    }

    pub fn write(&self, folders: &Folders, content: &T) -> Result<()> {
        self.write_at(&folders.state(self.name), content)
    }

    pub fn read_at(&self, path: &Path) -> Result<Option<T>> {
        let read = files::unless(Code::MissingPath, fs::read(path).at("read", path))?;
        let Some(bytes) = read else { return Ok(None) };
        let damaged = |cause: serde_json::Error| {
            let message = format!("the file is damaged: {}", json_cause(&cause));
            Error::new(Code::DamagedState, message, self.if_damaged).at(path, Some(cause.line()))
        };
        let text = simdutf8::basic::from_utf8(&bytes).map_err(serde::de::Error::custom);
        let (text, known) = (text.map_err(damaged)?, self.version);
        // Our own files open with their version, which saves a pass over a large one.
        let version = match text.starts_with(&self.opening()) {
            true => known,
            false => serde_json::from_str::<Versioned<()>>(text).map_err(damaged)?.version,
        };
        if version > known {
            let message = format!("has format {version}; this toolhone reads up to {known}");
            let hint = "Upgrade toolhone; the file was left untouched";
            return Err(Error::new(Code::NewerState, message, hint).at(path, None));
        }
        serde_json::from_str(text).map(Some).map_err(damaged)
    }

    pub fn write_at(&self, path: &Path, content: &T) -> Result<()> {
        let versioned = Versioned { version: self.version, content };
        files::replace_durably(path, &serde_json::to_vec(&versioned).map_err(Error::internal)?)
    }
}
