//! Adds what was received to the journal. Requests that wait together share one flush to disk.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use chrono::NaiveDate;
use foldhash::HashSet;
use tokio::sync::oneshot;
use toolhone_base::{At, Result};
use toolhone_loader::journal;
use toolhone_logs::Reception;
use toolhone_workspace::{Folders, clock};

use super::body::Share;

/// A night goes over a file that has grown from its start, so none grows beyond this.
const LARGEST_FILE: u64 = 64 << 20;

struct Entry {
    reception: Reception,
    is_kept: oneshot::Sender<bool>,
    /// The room that it takes, also if its sender has left.
    _share: Share,
}

pub struct Spool(Sender<Entry>);

/// The file that is being added to.
struct Current {
    path: PathBuf,
    day: NaiveDate,
    length: u64,
    /// The keys of the definitions that it has.
    definitions: HashSet<u64>,
}

impl Spool {
    /// `ending` is that of its files' names.
    pub fn start(folders: Folders, ending: &'static str, complain: fn(&str)) -> Spool {
        let (sender, entries): (_, Receiver<Entry>) = mpsc::channel();
        thread::spawn(move || {
            let (mut current, mut was_kept) = (None, true);
            while let Ok(first) = entries.recv() {
                let group = Vec::from_iter([first].into_iter().chain(entries.try_iter()));
                // After a failure the file may end in half a line, so the next group begins another.
                let written = append(&folders, ending, current.take(), &group);
                if let Some(fault) = written.as_ref().err().filter(|_| was_kept) {
                    complain(&format!("{fault}; senders are told to try again"));
                }
                (was_kept, current) = (written.is_ok(), written.ok());
                group
                    .into_iter()
                    .for_each(|entry| entry.is_kept.send(was_kept).unwrap_or_default());
            }
        });
        Spool(sender)
    }

    /// True once it is safely on disk.
    pub async fn keep(&self, reception: Reception, share: Share) -> bool {
        let (is_kept, answer) = oneshot::channel();
        self.0.send(Entry { reception, is_kept, _share: share }).is_ok() && answer.await == Ok(true)
    }
}

fn append(
    folders: &Folders,
    ending: &str,
    current: Option<Current>,
    group: &[Entry],
) -> Result<Current> {
    let (_turn, day) = (journal::take_turn(folders)?, clock()?.date_naive());
    // A night may have deleted the file, and `forget` may have rewritten it.
    let is_fit = |it: &Current| {
        it.day == day
            && it.length < LARGEST_FILE
            && fs::metadata(&it.path).is_ok_and(|file| file.len() == it.length)
    };
    let mut current = current.filter(is_fit).unwrap_or_else(|| {
        let name = format!("{day}-{:016x}{ending}", fastrand::u64(..));
        let path = folders.state(journal::FOLDER).join(name);
        Current { path, day, length: 0, definitions: HashSet::default() }
    });
    current.write(group).at("write", &current.path).map(|()| current)
}

impl Current {
    fn write(&mut self, group: &[Entry]) -> io::Result<()> {
        let folder = self.path.parent().filter(|_| self.length == 0);
        folder.map_or(Ok(()), fs::create_dir_all)?;
        let mut file = BufWriter::new(File::options().create(true).append(true).open(&self.path)?);
        for Entry { reception, .. } in group {
            let new = reception.definitions.iter().filter(|(key, _)| self.definitions.insert(*key));
            for lines in new.map(|(_, line)| line).chain([&reception.lines]) {
                file.write_all(lines)?;
                self.length += lines.len() as u64;
            }
        }
        file.into_inner()?.sync_data()?;
        // A new file is safe only once its name is, and its folder's. Windows cannot open a folder.
        let mut folders =
            folder.iter().flat_map(|it| it.ancestors().take(2)).filter(|_| cfg!(unix));
        folders.try_for_each(|folder| File::open(folder)?.sync_all())
    }
}
