//! Finds calls that both the proxy and a transcript recorded, where no id joins the two.

use std::collections::BTreeSet;
use std::path::Path;

use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};
use toolhone_base::Result;
use toolhone_core::event::{Event, PROXY_CLIENT, What};
use toolhone_core::text;

use crate::part::Part;
use crate::staging::Writer;

/// A call may wait this long for a person's approval before it reaches the proxy.
const LONGEST_GAP_MS: i64 = 10 * 60 * 1000;

/// Supersedes the proxy's row of each such call, on and around `days`.
pub fn supersede_relayed(
    folder: &Path,
    parts: &[Part],
    days: &BTreeSet<NaiveDate>,
    writer: &mut Writer<'_>,
) -> Result<()> {
    let is_near = |day: NaiveDate| {
        [day.pred_opt(), Some(day), day.succ_opt()].iter().flatten().any(|it| days.contains(it))
    };
    let scan = |visit: &mut dyn FnMut(&Event<'_>)| {
        let mut near = parts.iter().filter(|part| is_near(part.day));
        near.try_for_each(|it| {
            it.read(folder, None).map(|it| it.iter().for_each(|row| visit(&row.event())))
        })
    };
    let mut relayed = Vec::new();
    let mut transcribed: HashMap<u64, HashMap<String, BTreeSet<(i64, u64)>>> = HashMap::default();
    scan(
        &mut |&Event { id, time, client, name, what, .. }| match (what, client == PROXY_CLIENT) {
            (What::Call(call), true) => {
                relayed.push((true, time, call.digest, spelling(name.tool), id))
            }
            (What::Superseded { digest }, true) => {
                relayed.push((false, time, digest, spelling(name.tool), id))
            }
            (What::Call(call), false) if !name.builtin => {
                let by_name = transcribed.entry(call.digest).or_default();
                by_name.entry(spelling(name.tool)).or_default().insert((time, id));
            }
            _ => {}
        },
    )?;
    // Rows that are already superseded sort first, and so keep their partners.
    relayed.sort();
    let mut doubled = HashSet::default();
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
            doubled.extend(is_live.then_some(id));
        }
    }
    if doubled.is_empty() {
        return Ok(());
    }
    scan(&mut |event| {
        if doubled.contains(&event.id) {
            writer.push(&event.superseded());
        }
    })
}

/// Clients change punctuation in names, and some put the server in front.
fn spelling(tool: &str) -> String {
    text::words(tool).concat()
}
