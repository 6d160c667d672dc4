//! The rows of one phase of a trial: a file for each night on which sessions close, and their sums.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use toolhone_base::time::DAY_MS;
use toolhone_base::{Code, Result, warn};
use toolhone_core::trials::{Phase, SessionRow, Tally};
use toolhone_store::{Seen, session_rows};
use toolhone_workspace::{Folders, StateFile, files};

/// Each holds a folder for each phase.
pub const FOLDERS: [&str; 2] = ["experiments/sessions", "cache/sums"];

const SUMS: StateFile<Sums> =
    StateFile::new("sums.json", 1, "Run `toolhone run`, which adds the rows up again");

#[derive(Default, Serialize, Deserialize)]
struct Sums {
    /// A digest of what the rows depend on besides their events.
    basis: String,
    seen: Seen,
    /// By the number of the night.
    nights: BTreeMap<u32, Tally>,
}

pub struct Settled<'a> {
    folders: &'a Folders,
    folder: PathBuf,
    sums_file: PathBuf,
    started: i64,
    sums: Sums,
    has_lost_rows: bool,
}

impl<'a> Settled<'a> {
    /// Under another `basis` than before, every event is news again.
    pub fn open(folders: &'a Folders, phase: &Phase, basis: String) -> Result<Self> {
        let [folder, sums_file] = FOLDERS.map(|it| folders.state(it).join(&*phase.id));
        [&folder, &sums_file].into_iter().for_each(|folder| files::sweep(folder));
        let sums_file = sums_file.join(SUMS.name);
        let sums = files::unless(Code::DamagedState, SUMS.read_at(&sums_file))?;
        let (sums, started) =
            (sums.flatten().unwrap_or_default(), phase.started.timestamp_millis());
        let mut settled =
            Settled { folders, folder, sums_file, started, sums, has_lost_rows: false };
        if settled.sums.basis != basis {
            (settled.sums.basis, settled.sums.seen) = (basis, Seen::default());
        }
        let number =
            |file: &PathBuf| file.file_stem()?.to_str()?.strip_prefix("night-")?.parse().ok();
        let on_disk: BTreeSet<u32> =
            files::entries(&settled.folder)?.iter().filter_map(number).collect();
        let summed: BTreeSet<u32> = settled.sums.nights.keys().copied().collect();
        for &night in on_disk.symmetric_difference(&summed) {
            let rows = settled.read(night)?;
            settled.sums.nights.extend((!rows.is_empty()).then(|| (night, Tally::of(&rows))));
        }
        Ok(settled)
    }

    /// The parts of the store, and the files of gathered sessions, that the rows have in them.
    pub fn seen(&self) -> &Seen {
        &self.sums.seen
    }

    fn file(&self, night: u32) -> PathBuf {
        self.folder.join(format!("night-{night:04}.parquet"))
    }

    fn night_of(&self, closes: i64) -> u32 {
        ((closes - self.started).max(0) as u64).div_ceil(DAY_MS as u64) as u32
    }

    /// Of a file that is lost, the sessions are settled again from the events that are left.
    fn read(&mut self, night: u32) -> Result<Vec<SessionRow>> {
        let file = self.file(night);
        match session_rows::read(&file) {
            Err(fault) if matches!(fault.code(), Code::DamagedState | Code::MissingPath) => {
                let name = self.folders.show(&file);
                warn!(
                    "{name}: missing or damaged; the trial counts those sessions again from the store"
                );
                self.sums.nights.remove(&night);
                self.has_lost_rows = true;
                files::remove(&file).map(|()| Vec::new())
            }
            rows => rows,
        }
    }

    /// Gives each session this row, unless the one that it has is fuller.
    pub fn take(&mut self, rows: Vec<SessionRow>) -> Result<()> {
        let mut fresh: HashMap<u64, SessionRow> = HashMap::default();
        for row in rows {
            let known = fresh.entry(row.session).or_insert(row);
            *known = if row.replaces(known) { row } else { *known };
        }
        let mut changed: BTreeMap<u32, Vec<SessionRow>> = BTreeMap::new();
        for night in Vec::from_iter(self.sums.nights.keys().copied().filter(|_| !fresh.is_empty()))
        {
            let is_fresh = |session| fresh.contains_key(&session);
            if session_rows::has_any(&self.file(night), is_fresh).is_ok_and(|has_any| !has_any) {
                continue;
            }
            let mut known = self.read(night)?;
            known.retain(|known| match fresh.get(&known.session) {
                Some(row) if row.replaces(known) => false,
                Some(_) => fresh.remove(&known.session).is_some(),
                None => true,
            });
            changed.insert(night, known);
        }
        let mut by_night: BTreeMap<u32, Vec<SessionRow>> = BTreeMap::new();
        fresh
            .into_values()
            .for_each(|row| by_night.entry(self.night_of(row.closes)).or_default().push(row));
        for (night, rows) in by_night {
            if !changed.contains_key(&night) && self.sums.nights.contains_key(&night) {
                changed.insert(night, self.read(night)?);
            }
            changed.entry(night).or_default().extend(rows);
        }
        for (night, mut rows) in changed {
            rows.sort_unstable_by_key(|row| row.session);
            session_rows::write(&self.file(night), &rows)?;
            self.sums.nights.insert(night, Tally::of(&rows));
        }
        Ok(())
    }

    /// Notes what has been gone through, once all its rows are taken. False if a file turned out to
    /// be lost meanwhile, so that it all has to be gone through again.
    pub fn save(&mut self, seen: Seen) -> Result<bool> {
        let is_whole = !std::mem::take(&mut self.has_lost_rows);
        self.sums.seen = if is_whole { seen } else { Seen::default() };
        SUMS.write_at(&self.sums_file, &self.sums).map(|()| is_whole)
    }

    /// The sums of the sessions that have closed by `now`, the earliest first.
    pub fn closed(&mut self, now: i64) -> Result<Vec<Tally>> {
        let tonight = self.night_of(now);
        let mut tallies =
            Vec::from_iter(self.sums.nights.range(..tonight).map(|(_, tally)| *tally));
        if self.sums.nights.contains_key(&tonight) {
            tallies.push(Tally::of(self.read(tonight)?.iter().filter(|row| row.closes <= now)));
        }
        Ok(tallies)
    }
}
