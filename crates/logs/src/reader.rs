//! What a format's reader does, and what readers share.

use foldhash::{HashMap, HashSet};
use toolhone_base::key;

use crate::output::Output;
use crate::records::Record;

/// Why a record could not be read.
pub enum Fault {
    Json(serde_json::Error),
    Content(&'static str),
    /// A later version of toolhone wrote it.
    Newer,
}

impl From<serde_json::Error> for Fault {
    fn from(cause: serde_json::Error) -> Self {
        Fault::Json(cause)
    }
}

pub trait Reader {
    /// Must change nothing before its record has parsed: a repaired copy may follow.
    fn read(&mut self, record: &Record<&[u8]>, output: &mut Output<'_>) -> Result<(), Fault>;

    fn finish(self: Box<Self>, _output: &mut Output<'_>) {}
}

/// Gives equal things in one file different ids, and the same ids in any copy of the file.
#[derive(Default)]
pub struct Occurrences {
    once: HashSet<u64>,
    repeats: HashMap<u64, u64>,
}

impl Occurrences {
    pub fn next(&mut self, content: u64) -> u64 {
        if self.once.insert(content) {
            return content;
        }
        let repeats = self.repeats.entry(content).or_default();
        *repeats += 1;
        key(&[&content.to_le_bytes(), &repeats.to_le_bytes()])
    }
}

/// The calls of one log, by the ids that their model gave them. Some models count from 0 in each reply.
#[derive(Default)]
pub struct CallIds(HashMap<String, u64>);

impl CallIds {
    /// The call's own id. `record` is that of the record which has it, in any copy of the log.
    pub fn begin(&mut self, record: u64, given: &str) -> u64 {
        self.adopt(key(&[&record.to_le_bytes(), given.as_bytes()]), given)
    }

    /// For a call whose own id comes from elsewhere.
    pub fn adopt(&mut self, id: u64, given: &str) -> u64 {
        self.0.insert(given.into(), id);
        id
    }

    pub fn get(&self, given: &str) -> Option<u64> {
        self.0.get(given).copied()
    }
}
