//! Finds the tools that are passed over. It opens no file and reads no clock.

mod delivery;
pub mod episode;
mod finding;
mod health;
pub mod history;
pub mod judging;
mod labels;
mod offers;
mod substitutes;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Names};
use crate::judge::Ranking;
use crate::model::Decision;
use crate::stats::Rate;
use crate::workspace::settings::Settings;
use delivery::{IdleTrigger, Regression, Undiscovered};
use episode::Episode;
pub use finding::{Finding, Verdict};
pub use health::{NeverLoaded, ToolHealth, Uncatalogued, UnknownName, Unused};
use history::{History, Step, TextId, ToolId};
pub use labels::Corrections;
use labels::{Instead, Label, Labeller};
use offers::Offers;
use substitutes::Substitutes;

/// Everything that the Teacher reads.
pub struct Material<'a> {
    pub catalog: &'a Catalog,
    pub history: &'a History,
    pub episodes: &'a [Episode<'a>],
    pub rankings: &'a HashMap<TextId, Ranking>,
    pub corrections: &'a Corrections,
    pub settings: &'a Settings,
    /// The start of the window. Older evidence counts only where the window has too little.
    pub since: i64,
    /// For tools with a kept text, when it was kept: earlier misses are mended already.
    pub mended: &'a BTreeMap<String, i64>,
    /// The tokens of a catalog tool's definition.
    pub cost: &'a (dyn Fn(usize) -> usize + Sync),
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Teaching {
    /// The most pressing first.
    pub findings: Vec<Finding>,
    pub dismissed: BTreeMap<String, String>,
    pub requests: usize,
    /// Events of the window that were not studied, because it was too large.
    pub left_out: u64,
    pub tools: Vec<ToolHealth>,
    pub unused: Vec<Unused>,
    pub confusions: Vec<Confusion>,
    pub unknown_names: Vec<UnknownName>,
    pub never_loaded: Vec<NeverLoaded>,
    pub uncatalogued: Vec<Uncatalogued>,
    pub regressions: Vec<Regression>,
    pub undiscovered: Vec<Undiscovered>,
    pub idle_triggers: Vec<IdleTrigger>,
    /// For each catalog tool, the requests that fitted it.
    #[serde(skip)]
    pub opportunities: Vec<Vec<Opportunity>>,
}

/// A catalog tool that is called where another fits.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Confusion {
    pub fitting: String,
    pub called: String,
    pub count: u64,
}

#[derive(Clone, Copy)]
pub struct Opportunity {
    pub episode: usize,
    /// Something else did the job, so the label may well be wrong.
    pub is_served: bool,
}

impl Teaching {
    pub fn finding(&self, tool: &str) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.tool == tool)
    }
}

pub fn teach(material: &Material<'_>) -> Teaching {
    let Material { catalog, history, episodes, rankings, corrections, settings, .. } = *material;
    let names = Names::new(catalog, &settings.aliases);
    let substitutes = Substitutes::new(catalog, history, &names, &settings.teach.substitutes);
    let labeller =
        Labeller::new(history, rankings, substitutes, Offers::new(history, settings), corrections);
    let mut by_tool: Vec<Vec<Label<'_>>> = vec![Vec::new(); history.tools.len()];
    let mut usual_success = Rate::default();
    let mended: Vec<i64> = history
        .tools
        .iter()
        .map(|tool| material.mended.get(&tool.id).copied().unwrap_or(i64::MIN))
        .collect();
    for label in labeller.label_all(episodes) {
        label
            .succeeded
            .filter(|_| label.instead.is_none())
            .into_iter()
            .for_each(|good| usual_success.add(good));
        if episodes[label.episode].request.time >= mended[label.tool as usize] {
            by_tool[label.tool as usize].push(label);
        }
    }
    let calls = health::calls_by_tool(history);
    let is_listed = |index: usize| {
        (index < history.catalog_size || !by_tool[index].is_empty())
            && !catalog
                .tools
                .get(index)
                .is_some_and(|tool| tool.is_internal() || tool.is_explicit_only())
            && !corrections.dismissed.contains_key(&history.tools[index].id)
    };
    let judged = by_tool.par_iter().enumerate().filter(|(index, _)| is_listed(*index)).map(
        |(index, labels)| {
            let find = |labels: &[Label<'_>]| {
                finding::finding(
                    history.name(index as ToolId),
                    labels,
                    episodes,
                    history,
                    usual_success,
                    &settings.teach,
                )
            };
            let recent: Vec<Label<'_>> = labels
                .iter()
                .filter(|label| episodes[label.episode].request.time >= material.since)
                .copied()
                .collect();
            let mut finding = find(&recent);
            if finding.verdict == Verdict::InsufficientEvidence && recent.len() < labels.len() {
                finding = find(labels).dated(settings.teach.window_days.get());
            }
            finding.gated = catalog.tools.get(index).is_some_and(|tool| tool.is_gated());
            finding.in_catalog = index < history.catalog_size;
            finding.needs_repair =
                needs_repair(index as ToolId, &calls[index], material.since, history, rankings);
            finding
        },
    );
    let mut findings: Vec<Finding> = judged.collect();
    findings.sort_by(|a, b| {
        (a.verdict, Reverse(a.missed), &a.tool).cmp(&(b.verdict, Reverse(b.missed), &b.tool))
    });
    let opportunity =
        |label: &Label<'_>| Opportunity { episode: label.episode, is_served: label.is_served };
    Teaching {
        findings,
        dismissed: corrections.dismissed.clone(),
        requests: episodes.len(),
        left_out: history.left_out,
        tools: health::health(history, &calls),
        unused: health::unused(catalog, &calls, history, material.cost),
        confusions: confusions(history, &by_tool[..history.catalog_size]),
        unknown_names: health::unknown_names(catalog, history, &calls),
        never_loaded: health::never_loaded(history, &calls),
        uncatalogued: health::uncatalogued(history, &names),
        regressions: delivery::regressions(catalog, history, &calls),
        undiscovered: delivery::undiscovered(catalog, history, &calls),
        idle_triggers: delivery::idle_triggers(history, &calls),
        opportunities: by_tool[..history.catalog_size]
            .iter()
            .map(|labels| labels.iter().map(opportunity).collect())
            .collect(),
    }
}

/// Whether most of its calls fail, leaving out those made where it did not belong.
fn needs_repair(
    tool: ToolId,
    calls: &[&Step],
    since: i64,
    history: &History,
    rankings: &HashMap<TextId, Ranking>,
) -> bool {
    let belongs = |call: &&Step| {
        let ranking = history
            .requests
            .get(call.request as usize)
            .and_then(|request| rankings.get(&request.text));
        let fits_another = ranking.is_some_and(|ranking| {
            ranking.best().is_some_and(|best| best != tool as usize) && ranking.confidence >= 0.4
        });
        call.decision.map_or(!fits_another, |decision| decision == Decision::Used)
    };
    let failures =
        health::failures(calls.iter().copied().filter(|call| call.time >= since).filter(belongs));
    failures.count >= 3 && failures.count * 2 > failures.total && failures.wilson(1.645).0 > 0.4
}

fn confusions(history: &History, by_tool: &[Vec<Label<'_>>]) -> Vec<Confusion> {
    let mut counts: BTreeMap<(ToolId, ToolId), u64> = BTreeMap::new();
    for label in by_tool.iter().flatten() {
        if let Some(Instead::Tool(called)) = label.instead.filter(|_| !label.is_served) {
            *counts.entry((label.tool, called)).or_default() +=
                u64::from(history.in_catalog(called));
        }
    }
    let repeated = counts.into_iter().filter(|(_, count)| *count >= 3);
    let mut confusions: Vec<_> = repeated
        .map(|((fitting, called), count)| Confusion {
            fitting: history.name(fitting).into(),
            called: history.name(called).into(),
            count,
        })
        .collect();
    confusions.sort_by_key(|confusion| Reverse(confusion.count));
    confusions
}
