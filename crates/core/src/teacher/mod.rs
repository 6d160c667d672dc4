//! Finds the tools that are passed over. `docs/teacher.md` describes the method.

mod delivery;
pub mod episode;
mod finding;
mod health;
pub mod history;
pub mod judging;
mod labels;
mod offers;
mod study;
mod substitutes;
mod verdict;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use health::{NeverLoaded, Uncatalogued, Unused};
use history::{History, Step};
use itertools::Itertools;
use labels::{Instead, Label, Labeller};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use substitutes::Substitutes;
use toolhone_base::settings::Settings;
use toolhone_base::{Decision, ToolId};
use verdict::Weigher;

use crate::judge::Ranking;
use crate::stats::{self, ONE_SIDED, Rate};
use crate::tool::Tool;

pub use delivery::{IdleTrigger, Regression, Undiscovered};
pub use finding::{Finding, Verdict};
pub use health::{Invented, ToolHealth, UnknownName};
pub use labels::Corrections;
pub(crate) use offers::{Availability, Offers};
pub use study::Study;

/// Fewer events than this say nothing: twice can be chance.
pub const HABIT: u64 = 3;
/// A tool needs a repair if more than this share of its calls surely fails; a little under half,
/// so that a few calls can show it.
const BROKEN: f64 = 0.4;
/// A call is out of place if the judge prefers another tool with this confidence. It is low, since
/// a wrong "needs a repair" keeps a tool from its trial.
const LEANING: f32 = 0.4;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Teaching {
    /// The most pressing first.
    pub findings: Vec<Finding>,
    pub dismissed: BTreeMap<ToolId, String>,
    pub requests: usize,
    /// Those of the requests whose words the logs do not have.
    #[serde(default)]
    pub without_words: usize,
    /// Events of the window that were not studied, because it was too large.
    pub left_out: u64,
    pub tools: Vec<ToolHealth>,
    pub unused: Vec<Unused>,
    pub confusions: Vec<Confusion>,
    pub unknown_names: Vec<UnknownName>,
    #[serde(default)]
    pub invented: Vec<Invented>,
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
    pub fitting: ToolId,
    pub called: ToolId,
    pub count: u64,
}

#[derive(Clone, Copy)]
pub struct Opportunity {
    pub episode: usize,
    /// Something else did the job, so the label may well be wrong.
    pub is_served: bool,
}

impl Teaching {
    pub fn finding(&self, tool: &ToolId) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.tool == *tool)
    }

    pub fn with_verdict(&self, verdict: Verdict) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.verdict == verdict)
    }

    /// The underused, then the suspected.
    pub fn flagged(&self) -> impl Iterator<Item = &Finding> {
        self.with_verdict(Verdict::Underused).chain(self.with_verdict(Verdict::Suspected))
    }
}

/// Evidence from before the window counts only where that has too little, and misses from before a
/// tool's text was kept are mended already.
fn teach(
    study: &Study<'_>,
    corrections: &Corrections,
    mended: &BTreeMap<ToolId, i64>,
    settings: &Settings,
) -> Teaching {
    let Study { catalog, history, episodes, rankings, .. } = study;
    let substitutes = Substitutes::new(catalog, history, &settings.teach.substitutes);
    let offers = Offers::new(history, settings);
    let labeller = Labeller::new(history, rankings, substitutes, offers, corrections);
    let mut by_tool: Vec<Vec<Label<'_>>> = vec![Vec::new(); history.tools.len()];
    let mut usual_success = Rate::default();
    let mended = history.tools.iter().map(|tool| mended.get(&tool.id).copied()).collect_vec();

    for label in labeller.label_all(episodes) {
        if let (Some(good), None) = (label.succeeded, label.instead) {
            usual_success.add(good);
        }
        if Some(label.time) >= mended[label.tool as usize] {
            by_tool[label.tool as usize].push(label);
        }
    }
    let calls = health::calls_by_tool(history);
    let is_listed = |index: usize| {
        let is_shown = |tool: &Tool| !tool.is_internal() && !tool.is_explicit_only();
        catalog.tools.get(index).map_or(!by_tool[index].is_empty(), is_shown)
            && !corrections.dismissed.contains_key(&history.tools[index].id)
    };
    let judged =
        (0..by_tool.len()).into_par_iter().filter(|&index| is_listed(index)).map(|index| {
            let (tool, labels) = (&history.tools[index].id, &by_tool[index]);
            let weigher =
                Weigher { tool, episodes, history, usual_success, settings: &settings.teach };
            let recent =
                labels.iter().filter(|label| label.time >= history.since).copied().collect_vec();
            let mut finding = weigher.finding(&recent);
            if finding.verdict == Verdict::InsufficientEvidence && recent.len() < labels.len() {
                finding = weigher.dated(labels);
            }
            finding.gated = catalog.tools.get(index).is_some_and(Tool::is_gated);
            finding.in_catalog = index < history.catalog_size;
            finding.needs_repair = needs_repair(index, &calls[index], study);
            finding
        });
    let mut findings: Vec<Finding> = judged.collect();
    findings.sort_by_cached_key(|it| (it.verdict, Reverse(it.missed), it.tool.clone()));
    let of_catalog = &by_tool[..history.catalog_size];
    let opportunity =
        |label: &Label<'_>| Opportunity { episode: label.episode, is_served: label.is_served };
    Teaching {
        findings,
        dismissed: corrections.dismissed.clone(),
        requests: episodes.len(),
        without_words: episodes
            .iter()
            .filter(|it| history.texts.get(it.request.text).is_empty())
            .count(),
        left_out: history.left_out,
        tools: health::health(history, &calls),
        unused: health::unused(catalog, &calls, history, settings.compress.tokenizer),
        confusions: confusions(history, of_catalog),
        unknown_names: health::unknown_names(catalog, history, &calls),
        invented: health::invented(catalog, history),
        never_loaded: health::never_loaded(history, &calls),
        uncatalogued: health::uncatalogued(history, &catalog.names()),
        regressions: delivery::regressions(catalog, history, &calls),
        undiscovered: delivery::undiscovered(catalog, history, &calls),
        idle_triggers: delivery::idle_triggers(history, &calls),
        opportunities: of_catalog.iter().map(|its| its.iter().map(opportunity).collect()).collect(),
    }
}

/// Whether most of its calls fail, leaving out those made where it did not belong.
fn needs_repair(tool: usize, calls: &[&Step], Study { history, rankings, .. }: &Study<'_>) -> bool {
    let belongs = |call: &&Step| {
        let request = history.requests.get(call.request as usize);
        let ranking = request.and_then(|request| rankings.get(request.text));
        let leaning =
            ranking.filter(|ranking| ranking.confidence >= LEANING).and_then(Ranking::best);
        call.decision.map_or(leaning.is_none_or(|best| best == tool), |it| it == Decision::Used)
    };
    let recent = calls.iter().copied().filter(|call| call.time >= history.since);
    let failed = health::failures(recent.filter(belongs));
    failed.count >= HABIT && failed.count * 2 > failed.total && failed.wilson(ONE_SIDED).0 > BROKEN
}

fn confusions(history: &History, by_tool: &[Vec<Label<'_>>]) -> Vec<Confusion> {
    let pairs = by_tool.iter().flatten().filter_map(|label| match label.instead {
        Some(Instead::Tool(called)) if !label.is_served => Some((label.tool, called)),
        _ => None,
    });
    let pairs = stats::commonest(pairs.filter(|&(_, called)| history.in_catalog(called)));
    let id = |tool| history.name(tool).clone();
    let confusion =
        |((fitting, called), count)| Confusion { fitting: id(fitting), called: id(called), count };
    pairs.into_iter().filter(|(_, count)| *count >= HABIT).map(confusion).collect()
}
