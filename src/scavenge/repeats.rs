//! What only a whole log shows of its records: that they are a copy, or that they have come again.

use foldhash::HashMap;
use toolhone_store::Progress;
use toolhone_workspace::Folders;

use super::reading::{Amendment, Log, Reading};
use super::undated::{Ledger, Sighting};

/// An amendment for each log, and the ledger if it has changed.
pub fn amendments(
    folders: &Folders,
    earlier: &Progress,
    logs: &[&Log],
    readings: &[Reading],
) -> (Vec<Amendment>, Option<Ledger>) {
    // A pipe cannot be read again.
    if logs.iter().any(|log| log.input.stamp.is_none()) {
        return (logs.iter().map(|_| Amendment::default()).collect(), None);
    }
    let originals: HashMap<u64, i64> =
        earlier.cursors.values().filter_map(|cursor| cursor.correctable).collect();
    let amendment = |(log, reading): (&&Log, &Reading)| {
        let records = reading.notes.as_ref().ok().and_then(|(notes, _)| notes.correctable);
        let written = records.and_then(|records| originals.get(&records).copied());
        Amendment { written: written.filter(|&it| Some(it) < log.changed()), ..Default::default() }
    };
    let mut amendments: Vec<Amendment> = logs.iter().zip(readings).map(amendment).collect();
    let sightings = logs.iter().zip(readings).map(|(log, reading)| Sighting {
        name: &log.name,
        lines: reading.notes.as_ref().map_or(&[], |(notes, _)| &notes.undated),
        has_only_grown: reading.has_only_grown,
        is_empty: log.input.stamp.is_some_and(|(size, _)| size == 0),
        is_new_file: log.cursor(earlier).is_some_and(|it| log.input.was_made_after(it.stamp)),
    });
    let sightings: Vec<Sighting<'_>> = sightings.collect();
    if sightings.iter().all(|sighting| sighting.lines.is_empty() && !sighting.is_empty) {
        return (amendments, None);
    }
    let mut ledger = Ledger::read(folders);
    for (amendment, ids) in amendments.iter_mut().zip(ledger.settle(&sightings)) {
        amendment.ids = ids;
    }
    (amendments, Some(ledger))
}
