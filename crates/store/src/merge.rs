//! Joins new parts to the store: each event once, and few files for each day.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use toolhone_base::Result;

use crate::batch::Batch;
use crate::columns::Column;
use crate::keys::{Keys, Section};
use crate::part::{Part, in_parallel};
use crate::staging::{Staged, Staging};

/// Repeated ids that are settled in one pass, which bounds memory.
const IDS_AT_ONCE: usize = 900_000;
/// Parts below this size are folded together, into parts of at most twice the size.
const SMALL_PART: usize = 20_000;

/// A part, and the rows to leave out of it.
pub struct Pruned {
    pub part: Part,
    pub dropped: Vec<u32>,
}

/// Orders copies of one event; the least stays. Of equal revisions that is the earliest, then the
/// one already stored, then the one from the log that ranks first.
type Standing = (Reverse<u64>, u64, Option<u32>, u32, u32);

/// Marks every row that repeats an event. `log_ranks` gives each log's place among the others.
pub fn deduplicate(
    folder: &Path,
    stored: Vec<Part>,
    staged: Vec<Staged>,
    log_ranks: &[u32],
) -> Result<Vec<Pruned>> {
    let (repeated, concerned) = repeated_ids(folder, &stored, &staged)?;
    let unranked = stored.into_iter().map(|part| (part, None));
    let parts: Vec<_> =
        unranked.chain(staged.into_iter().map(|staged| (staged.part, Some(staged.runs)))).collect();
    let mut dropped = vec![Vec::new(); parts.len()];
    for ids in repeated.chunks(IDS_AT_ONCE) {
        let mut best: HashMap<u64, Option<Standing>> = ids.iter().map(|&id| (id, None)).collect();
        let is_concerned = |(index, _): &(usize, _)| concerned.get(*index) != Some(&false);
        for (index, (part, runs)) in parts.iter().enumerate().filter(is_concerned) {
            for row in
                part.read(folder, Some(&[Column::EventId, Column::Revision, Column::Time]))?.iter()
            {
                let Some(best) = best.get_mut(&row.nonzero(Column::EventId)) else { continue };
                let rank = runs.as_ref().map(|runs| {
                    let run = runs[..runs.partition_point(|&(start, _)| start <= row.index)].last();
                    run.and_then(|&(_, log)| log_ranks.get(log).copied()).unwrap_or_default()
                });
                let [revision, time] = [Column::Revision, Column::Time].map(|it| row.nonzero(it));
                let standing = (Reverse(revision), time, rank, index as u32, row.index as u32);
                if let Some(rival) = best.replace(standing) {
                    let (.., part, row) = rival.max(standing);
                    dropped[part as usize].push(row);
                    *best = Some(rival.min(standing));
                }
            }
        }
    }
    Ok(parts
        .into_iter()
        .zip(dropped)
        .map(|((part, _), dropped)| Pruned { part, dropped })
        .collect())
}

/// With whether each stored part has any of them.
fn repeated_ids(
    folder: &Path,
    stored: &[Part],
    staged: &[Staged],
) -> Result<(Vec<u64>, Vec<bool>)> {
    let ids = |part: &Part| {
        let rows = part.read(folder, Some(&[Column::EventId]))?;
        Result::<_>::Ok(rows.iter().map(|row| row.nonzero(Column::EventId)).collect_vec())
    };
    let mut fresh = Vec::with_capacity(staged.iter().map(|staged| staged.part.rows).sum());
    // A few parts at a time, so that their ids are not all held twice.
    for some in staged.chunks(32) {
        in_parallel(some, |staged| ids(&staged.part))?
            .into_iter()
            .for_each(|ids| fresh.extend(ids));
    }
    fresh.par_sort_unstable();
    let mut repeated: Vec<u64> =
        fresh.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
    let keys: Keys = fresh.iter().copied().filter(|_| !stored.is_empty()).collect();
    let known = in_parallel(stored, |part| {
        let ids = part.may_hold(folder, Section::Events, &keys).then(|| ids(part)).transpose()?;
        Ok(ids.into_iter().flatten().filter(|id| fresh.binary_search(id).is_ok()).collect_vec())
    })?;
    let concerned = known.iter().map(|ids| !ids.is_empty()).collect();
    repeated.extend(known.into_iter().flatten());
    repeated.par_sort_unstable();
    repeated.dedup();
    Ok((repeated, concerned))
}

/// Writes anew the parts that lose rows, and folds the small ones of each day together.
pub fn rewrite(folder: &Path, staging: &Staging, parts: Vec<Pruned>) -> Result<Vec<Part>> {
    let mut groups: Vec<Vec<Pruned>> = Vec::new();
    let mut open: BTreeMap<NaiveDate, (usize, usize)> = BTreeMap::new();
    for pruned in parts {
        let rows = pruned.part.rows - pruned.dropped.len();
        match open.get_mut(&pruned.part.day) {
            _ if rows == 0 => {}
            _ if rows >= SMALL_PART => groups.push(vec![pruned]),
            Some((group, total)) if *total < SMALL_PART => {
                *total += rows;
                groups[*group].push(pruned);
            }
            _ => {
                open.insert(pruned.part.day, (groups.len(), rows));
                groups.push(vec![pruned]);
            }
        }
    }
    in_parallel(&groups, |group| match &group[..] {
        [only] if only.dropped.is_empty() => Ok(only.part.clone()),
        _ => join(folder, staging, group, |_, text| text.into()),
    })
}

/// One part of the rows that remain, with what `edit` makes of their texts.
pub fn join(
    folder: &Path,
    staging: &Staging,
    group: &[Pruned],
    edit: impl Fn(Column, &str) -> Cow<'_, str>,
) -> Result<Part> {
    let mut batch = Batch::default();
    for Pruned { part, dropped } in group {
        let (rows, dropped) = (part.read(folder, None)?, HashSet::from_iter(dropped));
        rows.iter()
            .filter(|row| !dropped.contains(&(row.index as u32)))
            .for_each(|row| batch.copy(row, &edit));
    }
    let mut part = staging.write(group[0].part.day, batch)?;
    part.joined = group.iter().map(|it| (it.part.hash, it.part.rows - it.dropped.len())).collect();
    Ok(part)
}
