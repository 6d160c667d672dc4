//! Makes the directory from what a night has found.

use std::mem;

use itertools::Itertools;
use toolhone_base::{Result, Tier, Tokenizer};

use super::directory::{Directory, Entry};
use super::tiers::Tiers;
use crate::catalog::Catalog;
use crate::judge::{Judge, Profile};
use crate::stats::Rate;
use crate::teacher::{HABIT, Study, Teaching, UnknownName, Verdict};
use crate::tokens::CountTokens;
use crate::tool::Tool;
use crate::trials::Trials;

/// Above this share of calls with invalid parameters, a prompt warns of them.
const OFTEN_INVALID: f64 = 0.2;

impl Directory {
    /// It has no texts until it is refreshed.
    pub fn of_study(study: &Study<'_>) -> Result<Directory> {
        let entries = study.catalog.tools.iter().chain(&study.catalog.extras);
        let entries = entries.map(|tool| taught(tool, &study.teaching)).collect();
        Ok(Directory { entries, patterns: Vec::new(), judge: study.judge()? })
    }

    /// From definitions alone, with no history and no manifest.
    pub fn of_tools(tools: &[Tool]) -> Directory {
        let judge = Judge::unschooled(&tools.iter().map(Profile::of).collect_vec());
        Directory { entries: tools.iter().map(Entry::new).collect(), patterns: Vec::new(), judge }
    }

    /// Brings all that needs no study up to date: tiers, gates, triggers, and each tool's `card`.
    pub fn refresh(
        &mut self,
        catalog: &Catalog,
        card: impl Fn(usize) -> String,
        tiers: &Tiers,
        trials: &Trials,
        tokenizer: Tokenizer,
    ) {
        let entry = |tool: &Tool, text: String| Entry {
            tier: tiers.of(tool),
            tokens: tokenizer.count(&text),
            text,
            ..Entry::new(tool)
        };
        let plain = |tool: &Tool| entry(tool, format!("{}: {}", tool.name, tool.description()));
        let on_trial = trials.on_trial();
        for known in &mut self.entries {
            let carded = catalog.position(&known.id).map(|at| entry(&catalog.tools[at], card(at)));
            let extra = || catalog.extras.iter().find(|extra| extra.id == known.id).map(plain);
            let Some(fresh) = carded.or_else(extra) else {
                // The judge knows entries by position, so one that has left can only be hidden.
                known.tier = Tier::Internal;
                continue;
            };
            let Entry { success, mistakes, promotion, .. } = mem::take(known);
            let promotion = promotion.filter(|_| !fresh.gated && !on_trial.contains(&fresh.id));
            *known = Entry { success, mistakes, promotion, ..fresh };
        }
        self.patterns = catalog.patterns().iter().map(plain).collect();
    }
}

/// With what the Teacher has seen agents get wrong.
fn taught(tool: &Tool, teaching: &Teaching) -> Entry {
    let (id, mut entry) = (&tool.id, Entry::new(tool));
    // Names come from logs, and must not be able to carry a sentence into a prompt.
    let is_plain = |name: &str| {
        name.len() <= 64 && name.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
    };
    let underused =
        teaching.finding(id).filter(|it| it.verdict == Verdict::Underused && !it.needs_repair);
    let usual = underused.and_then(|finding| finding.alternatives.first()).map(|other| &other.tool);
    let confused = teaching.confusions.iter().find(|pair| pair.fitting == *id).map(|it| &it.called);
    let instead =
        usual.or(confused).filter(|it| it.split(' ').count() <= 3 && it.split(' ').all(is_plain));
    entry.promotion =
        instead.map(|it| format!("Using `{it}` where `{id}` fits the request better."));
    let mut invented = teaching.unknown_names.iter().filter(|it| it.nearest.as_ref() == Some(id));
    if let Some(UnknownName { name, .. }) = invented.find(|it| it.count > 1 && is_plain(&it.name)) {
        entry.mistakes.push(format!("Calling `{name}`, which does not exist; the tool is `{id}`."));
    }
    if let Some(health) = teaching.tools.iter().find(|health| health.tool == *id) {
        entry.success = Rate { count: health.succeeded, total: health.succeeded + health.failed };
        if health.failed >= HABIT && health.invalid_parameter_rate > Some(OFTEN_INVALID) {
            let mistake =
                format!("Calling `{id}` with invalid parameters; read its full definition first.");
            entry.mistakes.push(mistake);
        }
    }
    entry
}
