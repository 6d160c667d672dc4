//! In the runtime's place, in a build without the `embeddings` feature.

use std::path::Path;

use toolhone_base::{Code, Error, Result};

use super::RECORD;

pub fn check() -> Result<()> {
    Embedder::load(Path::new("")).map(drop)
}

pub enum Embedder {}

impl Embedder {
    pub fn load(_: &Path) -> Result<Self> {
        let hint = "Install a prebuilt toolhone, or build it with `--features embeddings`; or set `judge.embeddings = false`";
        Err(Error::new(
            Code::WrongState,
            "this build of toolhone cannot run the embedding model",
            hint,
        ))
    }

    pub fn records<'a>(&self, _: impl Iterator<Item = &'a str>) -> Result<Vec<[u8; RECORD]>> {
        match *self {}
    }
}
