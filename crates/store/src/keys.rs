//! Beside each part, short hashes of what it holds, so that a night opens only the parts that
//! concern it. They only ever rule a part out: one whose file is missing or damaged is read.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use strum::VariantArray;
use toolhone_base::{At, Result, key};
use xxhash_rust::xxh3::xxh3_64;

use crate::columns::Column;
use crate::part::Part;
use crate::rows::Rows;

pub const FOLDER: &str = "keys-1";
/// Among the traits, it stands for rows without a time.
pub const UNDATED: &str = "undated";
/// For each section, its length in bytes and its checksum.
const HEADER: usize = 16 * Section::VARIANTS.len();

#[derive(Clone, Copy, strum::VariantArray)]
pub enum Section {
    Events,
    Requests,
    Sessions,
    /// The names of its formats and kinds.
    Traits,
}

/// The low halves of ids and of names' keys, sorted.
#[derive(Default)]
pub struct Keys(Vec<u32>);

impl FromIterator<u64> for Keys {
    fn from_iter<Ids: IntoIterator<Item = u64>>(ids: Ids) -> Keys {
        let mut keys: Vec<u32> = ids.into_iter().map(|id| id as u32).collect();
        keys.dedup();
        // Without a key, the code of the sort would be shared with a crate that is built unoptimised.
        keys.sort_unstable_by_key(|&key| key);
        keys.dedup();
        Keys(keys)
    }
}

impl Keys {
    pub fn of_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Keys {
        names.into_iter().map(|name| key(&[name.as_bytes()])).collect()
    }

    /// Of a part that has lost its file of keys.
    pub fn of_rows(rows: &Rows) -> [Keys; 4] {
        let numbers = |column| rows.iter().filter_map(|row| row.number(column)).collect();
        let names =
            |column| rows.iter().map(move |row| row.text(column)).filter(|it| !it.is_empty());
        let undated = rows.iter().any(|row| row.flag(Column::Undated)).then_some(UNDATED);
        [
            numbers(Column::EventId),
            numbers(Column::RequestId),
            Keys::of_names(names(Column::Session)),
            Keys::of_names(names(Column::Format).chain(names(Column::Kind)).chain(undated)),
        ]
    }

    /// Whether any is in `stored`, which is sorted too. The longer list is crossed in leaps.
    fn meet(&self, stored: &[[u8; 4]]) -> bool {
        let (mut ours, mut theirs) = (&self.0[..], stored);
        while let (Some(&sought), Some(&found)) = (ours.first(), theirs.first()) {
            match u32::from_le_bytes(found) {
                found if found == sought => return true,
                found if found < sought => {
                    theirs = leap(theirs, |it| u32::from_le_bytes(*it) < sought)
                }
                found => ours = leap(ours, |it| *it < found),
            }
        }
        false
    }
}

/// What is left of a sorted list after those that are too small.
fn leap<T>(sorted: &[T], is_too_small: impl Fn(&T) -> bool) -> &[T] {
    let mut reach = 2;
    while sorted.get(reach).is_some_and(&is_too_small) {
        reach *= 2;
    }
    &sorted[sorted[..reach.min(sorted.len())].partition_point(is_too_small)..]
}

impl Part {
    pub fn keys_file(&self, folder: &Path) -> PathBuf {
        folder.join(FOLDER).join(format!("{:016x}", self.hash))
    }

    pub fn write_keys(&self, folder: &Path, sections: [Keys; 4]) -> Result<()> {
        let sections =
            sections.map(|keys| keys.0.into_iter().map(u32::to_le_bytes).collect::<Vec<_>>());
        let sections = sections.each_ref().map(|section| section.as_flattened());
        let header = sections.map(|it| [it.len() as u64, xxh3_64(it)].map(u64::to_le_bytes));
        let path = self.keys_file(folder);
        let bytes = [header.as_flattened().as_flattened(), &sections.concat()].concat();
        fs::create_dir_all(folder.join(FOLDER))
            .and_then(|()| fs::write(&path, bytes))
            .at("write", &path)
    }

    pub fn may_hold(&self, folder: &Path, section: Section, sought: &Keys) -> bool {
        !sought.0.is_empty()
            && self
                .read_keys(folder, section)
                .is_none_or(|stored| sought.meet(stored.as_chunks().0))
    }

    fn read_keys(&self, folder: &Path, section: Section) -> Option<Vec<u8>> {
        let (mut file, mut header) = (File::open(self.keys_file(folder)).ok()?, [0; HEADER]);
        file.read_exact(&mut header).ok()?;
        let number = |at: usize| u64::from_le_bytes(header.as_chunks().0[at]);
        let at = 2 * section as usize;
        let before = (0..at).step_by(2).map(number).try_fold(HEADER as u64, u64::checked_add)?;
        file.seek(SeekFrom::Start(before)).ok()?;
        let mut bytes = Vec::with_capacity((number(at) as usize).min(4 * self.rows));
        file.take(number(at)).read_to_end(&mut bytes).ok()?;
        (xxh3_64(&bytes) == number(at + 1)).then_some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_lists_meet_exactly_when_they_share_a_key() {
        let stored: Vec<[u8; 4]> = (0..500_u32).map(|it| (it * 7).to_le_bytes()).collect();
        for (step, first) in [(1, 1), (7, 3), (13, 1), (999, 5), (1, 3493), (1, 3494)] {
            for length in [0, 1, 2, 5, 6, 7, 300] {
                let sought = (0..length).map(|it| first + it * step);
                let shared = sought.clone().any(|it| it % 7 == 0 && it < 3500);
                assert_eq!(
                    sought.collect::<Keys>().meet(&stored),
                    shared,
                    "{step} {first} {length}"
                );
            }
        }
    }
}
