//! Joins new parts to the store: each event once, and few files for each day.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use chrono::NaiveDate;
use foldhash::HashMap;
use polars::prelude::{
    BooleanChunked, DataFrame, KeyValueMetadata, NewChunkedArray, ParquetWriter, StatisticsOptions,
};
use rayon::prelude::*;

use super::batch::plain_schema;
use super::columns::{self, numbers};
use super::part::{Part, in_parallel};
use super::staging::{Staged, Staging};
use crate::error::{Error, Result};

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
type Standing = (Reverse<i64>, i64, Option<u32>, u32, u32);

/// Marks every row that repeats an event. `log_ranks` gives each log's place among the others.
pub fn deduplicate(
    folder: &Path,
    stored: Vec<Part>,
    staged: Vec<Staged>,
    log_ranks: &[u32],
) -> Result<Vec<Pruned>> {
    let repeated = repeated_ids(folder, &stored, &staged)?;
    let unranked = stored.into_iter().map(|part| (part, None));
    let parts: Vec<_> =
        unranked.chain(staged.into_iter().map(|staged| (staged.part, Some(staged.runs)))).collect();
    let mut dropped = vec![Vec::new(); parts.len()];
    for ids in repeated.chunks(IDS_AT_ONCE) {
        let mut best: HashMap<i64, Option<Standing>> = ids.iter().map(|&id| (id, None)).collect();
        for (index, (part, runs)) in parts.iter().enumerate() {
            let frame = part.read(folder, Some(&["event_id", "revision", "time"]))?;
            let column = |name| numbers(&frame, name).map_err(Error::internal);
            let (revisions, times) = (column("revision")?, column("time")?);
            for (row, id) in column("event_id")?.iter().enumerate() {
                let Some(best) = best.get_mut(id) else { continue };
                let rank = runs.as_ref().map(|runs| {
                    let run = runs[..runs.partition_point(|&(start, _)| start <= row)].last();
                    run.and_then(|&(_, log)| log_ranks.get(log).copied()).unwrap_or_default()
                });
                let standing =
                    (Reverse(revisions[row]), times[row], rank, index as u32, row as u32);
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

fn repeated_ids(folder: &Path, stored: &[Part], staged: &[Staged]) -> Result<Vec<i64>> {
    let ids = |part: &Part| {
        numbers(&part.read(folder, Some(&["event_id"]))?, "event_id").map_err(Error::internal)
    };
    let mut fresh = Vec::with_capacity(staged.iter().map(|staged| staged.part.rows).sum());
    for staged in staged {
        fresh.extend(ids(&staged.part)?);
    }
    if fresh.is_empty() {
        return Ok(fresh);
    }
    fresh.par_sort_unstable();
    let mut repeated: Vec<i64> =
        fresh.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
    // Ids are hashes, so their low bits rule nearly all of a large store out without a search.
    let mut may_be_fresh = vec![false; 1 << 16];
    fresh.iter().for_each(|&id| may_be_fresh[usize::from(id as u16)] = true);
    let is_fresh =
        |id: &i64| may_be_fresh[usize::from(*id as u16)] && fresh.binary_search(id).is_ok();
    let known = in_parallel(stored, |part| {
        Ok(ids(part)?.iter().copied().filter(is_fresh).collect::<Vec<_>>())
    });
    repeated.extend(known?.into_iter().flatten());
    repeated.par_sort_unstable();
    repeated.dedup();
    Ok(repeated)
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
    in_parallel(&groups, |group| join(folder, staging, group))
}

fn join(folder: &Path, staging: &Staging, group: &[Pruned]) -> Result<Part> {
    let first = &group[0];
    if group.len() == 1 && first.dropped.is_empty() {
        return Ok(first.part.clone());
    }
    let mut joined = remaining(folder, first)?;
    for pruned in &group[1..] {
        joined.vstack_mut_owned(remaining(folder, pruned)?).map_err(Error::internal)?;
    }
    write(staging, first.part.day, joined)
}

fn write(staging: &Staging, day: NaiveDate, mut frame: DataFrame) -> Result<Part> {
    frame.rechunk_mut();
    let mut bytes = Vec::new();
    // Days are told apart by folder, and statistics of text would copy requests into the footer.
    let writer = ParquetWriter::new(&mut bytes)
        .with_statistics(StatisticsOptions::empty())
        .with_key_value_metadata(Some(KeyValueMetadata::Static(vec![plain_schema()])))
        .set_parallel(false);
    let written = writer.finish(&mut frame);
    staging.write(day, frame.height(), written.map(|_| bytes))
}

fn remaining(folder: &Path, Pruned { part, dropped }: &Pruned) -> Result<DataFrame> {
    let frame = columns::widened(part.read(folder, None)?).map_err(Error::internal)?;
    if dropped.is_empty() {
        return Ok(frame);
    }
    let mut keep = vec![true; frame.height()];
    dropped.iter().for_each(|&row| keep[row as usize] = false);
    frame.filter(&BooleanChunked::from_slice("keep".into(), &keep)).map_err(Error::internal)
}
