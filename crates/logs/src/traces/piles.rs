//! Sorts more spans than memory holds into piles, each of which it does hold.

use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::marker::PhantomData;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::SpooledTempFile;
use toolhone_base::key;

/// Twice this many files may be open, and macOS allows a process 256.
const PILES: usize = 96;
/// A pile moves to a nameless file at this size.
const IN_MEMORY: usize = 256 << 10;

type Pile = io::Result<BufWriter<SpooledTempFile>>;

pub struct Piles<T>(Vec<Mutex<Pile>>, PhantomData<fn(T)>);

impl<T: Serialize + DeserializeOwned + Send> Piles<T> {
    pub fn new(folder: &Path) -> Self {
        let pile = |_| Mutex::new(Ok(BufWriter::new(SpooledTempFile::new_in(IN_MEMORY, folder))));
        Piles((0..PILES).map(pile).collect(), PhantomData)
    }

    /// `item` is a `T`, which may borrow. Items with one name go on one pile. A failed write is reported when that is read.
    pub fn add(&self, name: &str, item: &impl Serialize) {
        let line = serde_json::to_vec(item).map_err(io::Error::from);
        let pile = &self.0[key(&[name.as_bytes()]) as usize % PILES];
        let mut pile = pile.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(file) = &mut *pile
            && let Err(cause) =
                line.and_then(|line| file.write_all(&line).and(file.write_all(b"\n")))
        {
            *pile = Err(cause);
        }
    }

    /// Each pile in turn, on every core.
    pub fn each(self) -> impl ParallelIterator<Item = io::Result<Vec<T>>> {
        self.0.into_par_iter().map(|pile| {
            let mut file =
                pile.into_inner().unwrap_or_else(PoisonError::into_inner)?.into_inner()?;
            file.rewind()?;
            BufReader::new(file).lines().map(|line| Ok(serde_json::from_str(&line?)?)).collect()
        })
    }
}
