//! What was asked for and skipped, tool by tool.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::ToolId;
use toolhone_clients::Client;
use toolhone_core::text::orders::Force;
use toolhone_core::{Asker, is_skill_or_agent};

use super::asks::Asked;
use super::material::{Material, Sample};

const SAMPLES: usize = 3;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub id: ToolId,
    pub asked: usize,
    pub skipped: usize,
    /// The sessions in which it was skipped.
    pub sessions: usize,
    /// What had asked, in most of the skips.
    pub asked_by: Asker,
    /// The name of that command, hook or file, if it has one.
    pub asked_in: Option<String>,
    /// The latest skips.
    pub samples: Vec<Sample>,
    /// The client of the latest skip.
    pub client: Client,
    /// It was skipped in one of the latest sessions.
    pub is_current: bool,
    /// A person can load it by typing its name.
    pub is_typeable: bool,
}

/// The most skipped first.
pub fn skipped(material: &Material<'_>, asks: &[Asked]) -> Vec<Skipped> {
    let mut by_tool: BTreeMap<&str, Vec<&Asked>> = BTreeMap::new();
    asks.iter().for_each(|asked| by_tool.entry(&asked.id).or_default().push(asked));
    let all = by_tool.values().filter_map(|asks| of_tool(material, asks));
    all.sorted_by_key(|skipped| Reverse(skipped.skipped)).collect()
}

fn of_tool(material: &Material<'_>, asks: &[&Asked]) -> Option<Skipped> {
    let skips: Vec<&Asked> = asks.iter().copied().filter(|asked| asked.was_skipped).collect();
    let sessions = skips.iter().map(|skip| skip.session).collect::<BTreeSet<_>>();
    let last = *skips.last()?;
    // One skip may be a misreading, unless the same plain order was obeyed at other times.
    let is_same_order =
        |asked: &&Asked| !asked.was_skipped && (asked.by, &asked.from) == (last.by, &last.from);
    let is_sure = last.by == Asker::Command
        && is_skill_or_agent(&last.id)
        && last.force >= Force::Ordered
        && asks.iter().any(is_same_order);
    let mut askers: BTreeMap<(Asker, &str), usize> = BTreeMap::new();
    skips.iter().for_each(|skip| *askers.entry((skip.by, &skip.from)).or_default() += 1);
    let ((asked_by, asked_in), _) = askers.into_iter().min_by_key(|&(_, count)| Reverse(count))?;
    let session = &material.sessions.all[last.session];
    let installed =
        material.setups.of(session).and_then(|setup| setup.found.installed.get(&last.id));
    let is_hidden = material.setups.of(session).is_some_and(|setup| setup.found.hides(&last.id));
    (sessions.len() >= 2 || is_sure).then(|| Skipped {
        id: last.id.clone(),
        asked: asks.len(),
        skipped: skips.len(),
        sessions: sessions.len(),
        asked_by,
        asked_in: Some(asked_in.to_owned()).filter(|name| !name.is_empty()),
        samples: skips.iter().rev().take(SAMPLES).map(|skip| material.sample(skip.place)).collect(),
        client: session.client,
        is_current: material.is_latest(last.session) && !is_hidden,
        is_typeable: installed.map_or(last.id.starts_with("skill/"), |it| it.is_typeable),
    })
}
