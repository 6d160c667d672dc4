//! Finds calls that both the proxy and a transcript recorded, where no id joins the two.

use std::collections::BTreeSet;
use std::path::Path;

use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};

use super::columns::each_event;
use super::part::Part;
use super::staging::Writer;
use crate::error::{Error, Result};
use crate::model::{Event, Kind};
use crate::text;

/// A call may wait this long for a person's approval before it reaches the proxy.
const LONGEST_GAP_MS: i64 = 10 * 60 * 1000;

/// Supersedes the proxy's row of each such call, on and around `days`.
pub fn supersede_relayed(
    folder: &Path,
    parts: &[Part],
    days: &BTreeSet<NaiveDate>,
    writer: &mut Writer<'_>,
) -> Result<()> {
    let is_near = |part: &&Part| {
        [part.day.pred_opt(), Some(part.day), part.day.succ_opt()]
            .iter()
            .flatten()
            .any(|day| days.contains(day))
    };
    let scan = |visit: &mut dyn FnMut(&Event<'_>)| {
        let mut near = parts.iter().filter(is_near);
        near.try_for_each(|part| {
            each_event(&part.read(folder, None)?, &mut *visit).map_err(Error::internal)
        })
    };
    let mut relayed = Vec::new();
    let mut transcribed: HashMap<u64, HashMap<String, BTreeSet<(i64, u64)>>> = HashMap::default();
    scan(&mut |event| match event.kind {
        Kind::Call | Kind::Superseded if event.client == Event::PROXY => {
            relayed.push((
                event.kind == Kind::Call,
                event.time,
                event.arguments_digest,
                spelling(event.tool),
                event.id,
            ));
        }
        Kind::Call if !event.builtin => {
            transcribed
                .entry(event.arguments_digest)
                .or_default()
                .entry(spelling(event.tool))
                .or_default()
                .insert((event.time, event.id));
        }
        _ => {}
    })?;
    // Rows that are already superseded sort first, and so keep their partners.
    relayed.sort();
    let mut twins = HashSet::default();
    for (is_live, time, digest, tool, id) in relayed {
        let Some(candidates) = transcribed.get_mut(&digest) else { continue };
        let named = candidates.iter_mut().filter(|(name, _)| name.ends_with(&tool));
        let nearest = named.filter_map(|(name, calls)| {
            let around = [calls.range(..(time, 0)).next_back(), calls.range((time, 0)..).next()];
            let call =
                *around.into_iter().flatten().min_by_key(|(other, _)| (time - other).abs())?;
            Some((((time - call.0).abs(), name), call, calls))
        });
        if let Some(((..=LONGEST_GAP_MS, _), call, calls)) = nearest.min_by(|a, b| a.0.cmp(&b.0)) {
            calls.remove(&call);
            twins.extend(is_live.then_some(id));
        }
    }
    if twins.is_empty() {
        return Ok(());
    }
    scan(&mut |event| {
        if twins.contains(&event.id) {
            writer.push(&event.superseded());
        }
    })
}

/// Clients change punctuation in names, and some put the server in front.
fn spelling(tool: &str) -> String {
    text::words(tool).concat()
}
