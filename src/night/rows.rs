//! One row for each tool, with its three texts.

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::{Level, Tier, ToolId};
use toolhone_core::Tool;
use toolhone_core::cards::{Compressed, LevelTokens};
use toolhone_core::teacher::{Teaching, Verdict};
use toolhone_core::trials::Purpose;

use crate::knowledge::Knowledge;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ToolRow {
    pub tool: ToolId,
    pub server: String,
    pub tier: Tier,
    pub gated: bool,
    pub verdict: Option<Verdict>,
    pub calls: u64,
    pub failed: u64,
    pub opportunities: u64,
    pub missed: u64,
    /// Of its whole definition, at each level.
    pub tokens: LevelTokens,
    pub original: String,
    pub card: String,
    /// Its latest persuasive text, whether or not that is served.
    pub augmented: Option<String>,
}

pub fn rows(known: &Knowledge<'_>, compressed: &[Compressed], teaching: &Teaching) -> Vec<ToolRow> {
    let Knowledge { catalog, trials, tiers, .. } = known;
    let findings: HashMap<&str, _> =
        teaching.findings.iter().map(|finding| (&*finding.tool, finding)).collect();
    let health: HashMap<&str, _> =
        teaching.tools.iter().map(|health| (&*health.tool, health)).collect();
    let with_text = trials.trials.iter().filter(|trial| trial.purpose != Purpose::SetUpCheck);
    let texts: HashMap<&str, _> = with_text.map(|trial| (&*trial.tool, &trial.text)).collect();
    let row = |(tool, compressed): (&Tool, &Compressed)| {
        let (finding, health, tier) =
            (findings.get(&*tool.id), health.get(&*tool.id), tiers.of(tool));
        let tokens = |level: Level| {
            (
                level,
                if level == Level::Tiered && tier != Tier::Core {
                    0
                } else {
                    compressed.tokens[level.slot()]
                },
            )
        };
        ToolRow {
            tool: tool.id.clone(),
            server: tool.server.clone(),
            tier,
            gated: tool.is_gated(),
            verdict: finding.map(|finding| finding.verdict),
            calls: health.map_or(0, |health| health.calls),
            failed: health.map_or(0, |health| health.failed),
            opportunities: finding.map_or(0, |finding| finding.opportunities),
            missed: finding.map_or(0, |finding| finding.missed),
            tokens: Level::RENDERED.into_iter().chain([Level::Tiered]).map(tokens).collect(),
            original: tool.description().trim().into(),
            card: compressed.card.text(&tool.name),
            augmented: texts.get(&*tool.id).map(|text| text.to_string()),
        }
    };
    catalog.tools.iter().zip(compressed).map(row).collect()
}
