//! Tells a record with no time and no id that has come again from one that was only copied.
//!
//! One line cannot show which it is, but its log can: a copy repeats a known log, while the file
//! that follows a rotation goes its own way. So each log's undated lines are remembered, as hashes.

use std::collections::BTreeMap;
use std::fs;
use std::mem::take;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use toolhone_base::{Error, Result, key};
use toolhone_workspace::{Folders, files};

const FILE: &str = "store/undated-1.bin";

/// A new log may repeat a known line or two by chance, but hardly opens with this many.
const SURE_OPENING: usize = 3;

/// A hash of each line's values, and its event's id.
type Lines = Vec<(u64, u64)>;

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// By a hash of the log's name. One with no lines was emptied, as a rotation does it.
    logs: BTreeMap<u64, Lines>,
    /// The lines that have left their logs.
    retired: Lines,
}

/// The undated lines of a log that has changed, under the ids that its reader gave them.
pub struct Sighting<'a> {
    pub name: &'a str,
    pub lines: &'a [(u64, u64)],
    /// Its bytes still begin with those that were read before.
    pub has_only_grown: bool,
    pub is_empty: bool,
    /// The file under its name is not the one that was read before.
    pub is_new_file: bool,
}

fn begins_with(lines: &[(u64, u64)], opening: &[(u64, u64)]) -> bool {
    (1..=lines.len()).contains(&opening.len()) && lines.iter().zip(opening).all(|(a, b)| a.0 == b.0)
}

/// Whether a name is another with a number or a date added, as `usage.jsonl.1.gz` is.
fn is_numbered_after(name: &str, original: &str) -> bool {
    let letters = |name: &str| {
        let plain = name.trim_end_matches(".gz").trim_end_matches(".zst");
        plain.replace(|c: char| !c.is_alphabetic(), "")
    };
    name.len() > original.len() && letters(name) == letters(original)
}

impl Ledger {
    /// Without it, a line is known by its bytes.
    pub fn read(folders: &Folders) -> Ledger {
        let bytes = fs::read(folders.state(FILE)).unwrap_or_default();
        postcard::from_bytes(&bytes).unwrap_or_default()
    }

    pub fn write(&self, folders: &Folders) -> Result<()> {
        let bytes = postcard::to_stdvec(self).map_err(Error::internal)?;
        files::replace_durably(&folders.state(FILE), &bytes)
    }

    /// For each log, the ids that must take the place of its reader's.
    pub fn settle(&mut self, sightings: &[Sighting<'_>]) -> Vec<HashMap<u64, u64>> {
        let before = self.logs.clone();
        let remembered = || self.retired.iter().chain(before.values().flatten());
        let mut known: HashMap<u64, u64> = remembered().copied().collect();
        let mut taken: HashSet<u64> = remembered().map(|&(_, id)| id).collect();
        let mut renamings = Vec::new();
        for sighting in sightings {
            if sighting.lines.is_empty() {
                let earlier_lines = self.logs.get_mut(&key(&[sighting.name.as_bytes()]));
                self.retired
                    .extend(earlier_lines.filter(|_| sighting.is_empty).into_iter().flat_map(take));
                renamings.push(HashMap::default());
                continue;
            }
            let inherited = inherited(sighting, sightings, &before, &known);
            let (mut settled, mut renaming) = (Lines::new(), HashMap::default());
            for &(values, given) in sighting.lines {
                let mut unused =
                    std::iter::successors(Some(given), |id| Some(key(&[&id.to_le_bytes()])));
                let id =
                    inherited.get(&values).copied().or_else(|| unused.find(|id| taken.insert(*id)));
                let id = id.unwrap_or(given);
                renaming.extend((id != given).then_some((given, id)));
                settled.push((values, id));
            }
            known.extend(settled.iter().copied());
            let earlier = self.logs.insert(key(&[sighting.name.as_bytes()]), settled);
            let has_left = |(values, id): &(u64, u64)| inherited.get(values) != Some(id);
            self.retired.extend(earlier.into_iter().flatten().filter(has_left));
            renamings.push(renaming);
        }
        renamings
    }
}

/// The ids of those of a log's lines that have been counted already.
fn inherited(
    sighting: &Sighting<'_>,
    all: &[Sighting<'_>],
    before: &BTreeMap<u64, Lines>,
    known: &HashMap<u64, u64>,
) -> HashMap<u64, u64> {
    let earlier = |name: &str| before.get(&key(&[name.as_bytes()])).map_or(&[][..], Vec::as_slice);
    let (lines, earlier_lines) = (sighting.lines, earlier(sighting.name));
    let mut heirs = (all.iter()).filter(|other| {
        begins_with(other.lines, earlier_lines) && !begins_with(earlier(other.name), earlier_lines)
    });
    let was_emptied = before.get(&key(&[sighting.name.as_bytes()])).is_some_and(Vec::is_empty);
    let is_rotated = was_emptied || heirs.clone().next().is_some();
    // After that, even the very same bytes are new events.
    let was_moved =
        sighting.is_new_file && heirs.any(|heir| is_numbered_after(heir.name, sighting.name));
    let is_reformatted =
        begins_with(lines, earlier_lines) && (!is_rotated || lines.len() == earlier_lines.len());
    if !was_moved && (is_reformatted || (sighting.has_only_grown && !earlier_lines.is_empty())) {
        return earlier_lines.iter().copied().collect();
    }
    if was_moved || was_emptied {
        return HashMap::default();
    }
    // A log that was renamed or copied, and may have grown since.
    let originals =
        before.values().filter(|other| **other != earlier_lines && begins_with(lines, other));
    let original = originals.max_by_key(|other| other.len()).map_or(&[][..], Vec::as_slice);
    if is_rotated && original.len() < lines.len().min(2) {
        return HashMap::default();
    }
    // Logs that were joined, trimmed, sorted or edited are mostly known.
    let rest = &lines[original.len()..];
    let mut inherited: HashMap<u64, u64> =
        rest.iter().filter_map(|(values, _)| Some((*values, *known.get(values)?))).collect();
    let opening = rest.iter().take_while(|(values, _)| known.contains_key(values)).count();
    if 2 * inherited.len() <= rest.len() && opening < SURE_OPENING {
        inherited.clear();
    }
    inherited.extend(original.iter().copied());
    inherited
}
