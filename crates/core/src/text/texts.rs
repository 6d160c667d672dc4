//! Each distinct text once, under a number. They lie end to end, since there may be millions.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A position in `Texts`. Zero is the empty text.
pub type TextId = u32;

#[derive(Default)]
pub struct Texts {
    joined: String,
    /// Where each text ends, from the one whose id is 1.
    ends: Vec<usize>,
    /// With half of each hash, so that the table grows without reading the texts.
    ids: HashTable<(u32, TextId)>,
    hasher: RandomState,
}

/// The table looks at both ends of a hash.
fn doubled(half: u32) -> u64 {
    u64::from(half) << 32 | u64::from(half)
}

impl Texts {
    pub fn id(&mut self, text: &str) -> TextId {
        if text.is_empty() {
            return 0;
        }
        let hash = self.hasher.hash_one(text) as u32;
        let is_same = |&(its, id): &(u32, TextId)| its == hash && self.get(id) == text;
        if let Some(&(_, id)) = self.ids.find(doubled(hash), is_same) {
            return id;
        }
        self.joined.push_str(text);
        self.ends.push(self.joined.len());
        let id = self.last_id();
        self.ids.insert_unique(doubled(hash), (hash, id), |&(its, _)| doubled(its));
        id
    }

    #[inline]
    pub fn get(&self, id: TextId) -> &str {
        let end = |id: TextId| id.checked_sub(1).map_or(0, |at| self.ends[at as usize]);
        &self.joined[end(id.saturating_sub(1))..end(id)]
    }

    pub fn last_id(&self) -> TextId {
        self.ends.len() as TextId
    }

    /// In the order of their ids, from the empty one.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..=self.last_id()).map(|id| self.get(id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_texts_share_an_id_and_no_others_do() {
        let mut texts = Texts::default();
        assert_eq!(["ab", "", "a", "é", "ab"].map(|text| texts.id(text)), [1, 0, 2, 3, 1]);
        assert_eq!(Vec::from_iter(texts.iter()), ["", "ab", "a", "é"]);
        // So many that some have the same half of a hash.
        for _ in 0..2 {
            (4..300_000).for_each(|number| assert_eq!(texts.id(&number.to_string()), number));
        }
    }
}
