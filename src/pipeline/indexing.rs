//! Sets the tiers, and prepares the directory that `discover` and `route` read.

use super::Pipeline;
use super::compressing::Compressed;
use super::studying::Study;
use crate::catalog::Catalog;
use crate::discovery::{Directory, Entry, Holds, Tiers};
use crate::error::Result;
use crate::experiment::Trials;
use crate::loader::snapshot::card_text;
use crate::model::{Tier, Tool};
use crate::stats::Rate;
use crate::teacher::{Teaching, Verdict};
use crate::workspace::Workspace;

/// Above this share of calls with invalid parameters, a prompt warns of them.
const OFTEN_INVALID: f64 = 0.2;

fn on_trial(trials: &Trials) -> foldhash::HashSet<&str> {
    trials
        .trials
        .iter()
        .filter(|trial| trial.live_phase().is_some())
        .map(|trial| &*trial.tool)
        .collect()
}

pub fn tiers(
    workspace: &Workspace,
    catalog: &Catalog,
    study: &Study<'_>,
    trials: &Trials,
    before: &Tiers,
) -> Tiers {
    let underused =
        study.teaching.findings.iter().filter(|finding| finding.verdict == Verdict::Underused);
    let holds = Holds {
        underused: underused.map(|finding| &*finding.tool).collect(),
        on_trial: on_trial(trials),
    };
    before.revised(&catalog.tools, &study.sessions_by_tool(), &holds, &workspace.settings.tiers)
}

/// A directory that has learnt from the study. It has no texts until it is refreshed.
pub fn directory(workspace: &Workspace, catalog: &Catalog, study: &Study<'_>) -> Result<Directory> {
    let entry = |tool: &Tool| {
        let health = study.teaching.tools.iter().find(|health| health.tool == tool.id);
        let success = health.map(|health| Rate {
            count: health.succeeded,
            total: health.succeeded + health.failed,
        });
        let mut entry = Entry::new(tool, Tier::Specialized, String::new(), 0);
        let [promotion, mistakes @ ..] = mistakes(&study.teaching, tool);
        (entry.success, entry.promotion) = (success.unwrap_or_default(), promotion);
        entry.mistakes = mistakes.into_iter().flatten().collect();
        entry
    };
    Ok(Directory {
        entries: catalog.tools.iter().chain(&catalog.extras).map(entry).collect(),
        patterns: Vec::new(),
        judge: study.judge(workspace, &catalog.extras)?,
    })
}

/// Brings all that needs no study up to date: cards, tiers, gates and triggers.
pub fn refresh(pipeline: &Pipeline<'_>, compressed: &[Compressed], directory: &mut Directory) {
    let Pipeline { workspace, catalog, trials, tiers, .. } = pipeline;
    let entry = |tool: &Tool, text: String| {
        let tokens = workspace.settings.compress.tokenizer.count(&text);
        Entry::new(tool, tiers.of(tool), text, tokens)
    };
    let plain = |tool: &Tool| entry(tool, format!("{}: {}", tool.name, tool.description()));
    let carded = |index: usize| {
        let (tool, Compressed { card, docs_ref, .. }) = (&catalog.tools[index], &compressed[index]);
        entry(tool, card_text(&tool.name, &card.tldr, &card.quick_params, docs_ref))
    };
    let on_trial = on_trial(trials);
    for known in &mut directory.entries {
        let extra = || catalog.extras.iter().find(|extra| extra.id == known.id).map(plain);
        let Some(mut fresh) = catalog.position(&known.id).map(carded).or_else(extra) else {
            // The judge knows entries by position, so one that has left can only be hidden.
            known.tier = Tier::Internal;
            continue;
        };
        (fresh.success, fresh.mistakes) = (known.success, std::mem::take(&mut known.mistakes));
        fresh.promotion =
            known.promotion.take().filter(|_| !fresh.gated && !on_trial.contains(&*fresh.id));
        *known = fresh;
    }
    directory.patterns = catalog.patterns().iter().map(plain).collect();
}

/// The first of them promotes the tool.
fn mistakes(teaching: &Teaching, tool: &Tool) -> [Option<String>; 3] {
    let id = &tool.id;
    // Names come from logs, and must not be able to carry a sentence into a prompt.
    let is_plain = |name: &str| {
        name.len() <= 64 && name.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
    };
    let underused = teaching
        .finding(id)
        .filter(|finding| finding.verdict == Verdict::Underused && !finding.needs_repair);
    let usual = underused.and_then(|finding| finding.alternatives.first()).map(|other| &other.tool);
    let confused =
        teaching.confusions.iter().find(|pair| pair.fitting == *id).map(|pair| &pair.called);
    let instead = usual
        .or(confused)
        .filter(|other| other.split(' ').count() <= 3 && other.split(' ').all(is_plain));
    let invented = teaching
        .unknown_names
        .iter()
        .find(|name| name.nearest.as_ref() == Some(id) && name.count > 1 && is_plain(&name.name));
    let is_misused = teaching.tools.iter().any(|health| {
        health.tool == *id
            && health.failed >= 3
            && health.invalid_parameter_rate > Some(OFTEN_INVALID)
    });
    [
        instead.map(|other| format!("Using `{other}` where `{id}` fits the request better.")),
        invented.map(|unknown| {
            format!("Calling `{}`, which does not exist; the tool is `{id}`.", unknown.name)
        }),
        is_misused.then(|| {
            format!("Calling `{id}` with invalid parameters; read its full definition first.")
        }),
    ]
}
