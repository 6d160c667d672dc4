//! Sets the tiers, and prepares the directory that `discover` and `route` read.

use super::compressing::Compressed;
use super::studying::Study;
use crate::catalog::Catalog;
use crate::discovery::{Directory, Entry, Holds, Tiers};
use crate::error::Result;
use crate::experiment::Trials;
use crate::loader::snapshot::card_text;
use crate::model::Tool;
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

pub fn directory(
    workspace: &Workspace,
    catalog: &Catalog,
    study: &Study<'_>,
    compressed: &[Compressed],
    trials: &Trials,
    tiers: &Tiers,
) -> Result<Directory> {
    let entry = |tool: &Tool, text: String| {
        let tokens = workspace.settings.compress.tokenizer.count(&text);
        Entry::new(tool, tiers.of(tool), text, tokens)
    };
    let on_trial = on_trial(trials);
    let catalogued =
        catalog.tools.iter().zip(compressed).map(|(tool, Compressed { card, docs_ref, .. })| {
            let health = study.teaching.tools.iter().find(|health| health.tool == tool.id);
            let success = health.map(|health| Rate {
                count: health.succeeded,
                total: health.succeeded + health.failed,
            });
            // Saying that a tool is passed over promotes it, which a trial or a gate forbids.
            let may_promote = !on_trial.contains(&*tool.id) && !tool.is_gated();
            let mut entry =
                entry(tool, card_text(&tool.name, &card.tldr, &card.quick_params, docs_ref));
            (entry.success, entry.mistakes) =
                (success.unwrap_or_default(), mistakes(&study.teaching, tool, may_promote));
            entry
        });
    let plain = |tool: &Tool| entry(tool, format!("{}: {}", tool.name, tool.description()));
    Ok(Directory {
        entries: catalogued.chain(catalog.extras.iter().map(plain)).collect(),
        patterns: catalog.patterns().iter().map(plain).collect(),
        judge: study.judge(workspace, &catalog.extras)?,
    })
}

fn mistakes(teaching: &Teaching, tool: &Tool, may_promote: bool) -> Vec<String> {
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
    let instead = usual.or(confused).filter(|other| {
        may_promote && other.split(' ').count() <= 3 && other.split(' ').all(is_plain)
    });
    let invented = teaching
        .unknown_names
        .iter()
        .find(|name| name.nearest.as_ref() == Some(id) && name.count > 1 && is_plain(&name.name));
    let is_misused = teaching.tools.iter().any(|health| {
        health.tool == *id
            && health.failed >= 3
            && health.invalid_parameter_rate > Some(OFTEN_INVALID)
    });
    let mistakes = [
        instead.map(|other| format!("Using `{other}` where `{id}` fits the request better.")),
        invented.map(|unknown| {
            format!("Calling `{}`, which does not exist; the tool is `{id}`.", unknown.name)
        }),
        is_misused.then(|| {
            format!("Calling `{id}` with invalid parameters; read its full definition first.")
        }),
    ];
    mistakes.into_iter().flatten().collect()
}
