//! Which few tools a live request needs. `docs/discovery.md` describes the method.

mod building;
mod directory;
mod matching;
mod shape;
mod signals;
mod tiers;

use std::borrow::Cow;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};
use toolhone_base::{EntryKind, Result, Tier, ToolId};

use crate::drafts::Render;
use crate::event::BY_JUDGE;
use crate::judge::Vectors;
use crate::stats::rounded;
use crate::text;

pub use directory::{Directory, Entry};
pub use matching::{Match, Query};
pub use tiers::Tiers;

/// The most that a discovery gives unless more are asked for.
const USUAL_MOST: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Auto,
    Suggest,
    /// Listed only because more were asked for.
    Skip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    AlwaysLoaded,
    Triggered,
    Skill,
    Workflow,
    Pattern,
}

#[derive(Clone, Copy)]
pub enum Breadth {
    Confident,
    Best(usize),
    All,
}

#[derive(Serialize, JsonSchema)]
pub struct Discovery<'a> {
    pub core: Vec<Found<'a>>,
    /// Best first, without the core.
    pub tools: Vec<Found<'a>>,
    /// The tokens of every `text` in `core` and `tools`.
    pub total_token_cost: usize,
    pub pattern: Option<Found<'a>>,
    /// What to load, in order.
    pub plan: Vec<Step<'a>>,
    /// With `--prompt`.
    pub prompt: Option<String>,
    /// A limit left some out.
    #[serde(skip)]
    pub has_more: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Found<'a> {
    pub tool: &'a ToolId,
    pub kind: EntryKind,
    pub score: f64,
    pub action: Action,
    pub reasons: Vec<String>,
    pub gated: bool,
    pub deprecated: bool,
    /// Its card, with the session's persuasive text if it gets one.
    pub text: Cow<'a, str>,
    pub token_cost: usize,
    /// A skill's or a workflow's file.
    pub path: Option<&'a str>,
    #[serde(skip)]
    pub entry: &'a Entry,
    /// Something in the request points to it, however little.
    #[serde(skip)]
    pub is_related: bool,
    #[serde(skip)]
    triggers: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Step<'a> {
    pub stage: Stage,
    pub name: &'a ToolId,
    pub action: Action,
}

impl<'a> Found<'a> {
    fn new(entry: &'a Entry, score: f32, reasons: Vec<String>, triggers: Vec<String>) -> Self {
        let (is_related, score) = (score > 0.0, rounded(score.into()));
        let action = match score as f32 {
            matching::AUTO.. => Action::Auto,
            matching::SUGGEST.. => Action::Suggest,
            _ => Action::Skip,
        };
        Found {
            tool: &entry.id,
            kind: entry.kind,
            score,
            action,
            reasons,
            gated: entry.gated,
            deprecated: entry.deprecated,
            text: Cow::Borrowed(&entry.text),
            token_cost: entry.tokens,
            path: entry.guidance.path.as_deref(),
            entry,
            is_related,
            triggers,
        }
    }
}

impl Directory {
    pub fn discover(
        &self,
        query: &Query,
        vectors: &Vectors,
        breadth: Breadth,
        eligible: impl Fn(&Entry) -> bool,
    ) -> Discovery<'_> {
        let always = |entry| Found::new(entry, 1.0, vec!["always loaded".into()], Vec::new());
        let core = self.entries.iter().filter(|entry| entry.tier == Tier::Core && eligible(entry));
        let core = core.map(always).collect_vec();
        let (least, most) = match breadth {
            Breadth::Confident => (matching::SUGGEST, USUAL_MOST),
            Breadth::Best(number) => (0.0, number),
            Breadth::All => (0.0, usize::MAX),
        };
        let found = |found: Match<'_>| {
            let (score, reasons, triggers) = match found.veto {
                Some(scenario) => (0.0, vec![format!("like its not-example `{scenario}`")], vec![]),
                None => (found.score, self.reasons(query, vectors, &found), found.triggers),
            };
            Found::new(&self.entries[found.index], score, reasons, triggers)
        };
        let matches = self.matches(query, vectors, !matches!(breadth, Breadth::All), eligible);
        let mut wanted = matches
            .into_iter()
            .filter(|found| found.entry.tier != Tier::Core && found.score >= least);
        let mut tools: Vec<Found<'_>> = wanted.by_ref().take(most).map(found).collect();
        tools.sort_by(|a, b| b.score.total_cmp(&a.score));
        let pattern = self.pattern(query);
        let stage = |found: &Found<'_>| match found.kind {
            _ if found.entry.tier == Tier::Core => Stage::AlwaysLoaded,
            EntryKind::Tool | EntryKind::Server => Stage::Triggered,
            EntryKind::Skill | EntryKind::Agent => Stage::Skill,
            EntryKind::Workflow => Stage::Workflow,
            EntryKind::Pattern => Stage::Pattern,
        };
        let planned =
            core.iter().chain(&tools).chain(&pattern).filter(|it| it.action != Action::Skip);
        let steps = planned.map(|it| Step { stage: stage(it), name: it.tool, action: it.action });
        let plan = steps.sorted_by_key(|step| step.stage).collect();
        let total_token_cost = core.iter().chain(&tools).map(|found| found.token_cost).sum();
        let has_more = matches!(breadth, Breadth::Best(_)) && wanted.next().is_some();
        Discovery { core, tools, total_token_cost, pattern, plan, prompt: None, has_more }
    }

    fn pattern(&self, query: &Query) -> Option<Found<'_>> {
        let situation = query.situation();
        let scored = self.patterns.iter().map(|entry| {
            let fired = entry.signals.fire(&entry.guidance, &situation);
            Found::new(entry, matching::bounds(entry, &fired).0, fired.triggers, Vec::new())
        });
        scored.filter(|it| it.action != Action::Skip).min_by(|a, b| b.score.total_cmp(&a.score))
    }
}

impl Discovery<'_> {
    /// What the journal keeps of it, which has none of the request's words.
    pub fn record(&self, query: &Query, via: &str) -> Map<String, Value> {
        let noted = |found: &Found<'_>| match found.triggers.is_empty() {
            true => json!({"tool": found.tool, "reasons": [BY_JUDGE]}),
            false => json!({"tool": found.tool, "reasons": found.triggers}),
        };
        Map::from_iter([
            ("query".into(), text::digest(&query.request).into()),
            ("via".into(), via.into()),
            ("core".into(), self.core.iter().map(|found| &**found.tool).collect()),
            ("tools".into(), self.tools.iter().map(noted).collect()),
        ])
    }

    pub fn as_prompt(&self, templates: &dyn Render) -> Result<String> {
        let explained = |found: &Found<'_>| {
            let (mut values, guidance) = (json!(found), &found.entry.guidance);
            (values["use_for"], values["not_for"]) =
                (json!(guidance.use_for), json!(guidance.not_for));
            (values["examples"], values["not_examples"]) =
                (json!(guidance.examples), json!(guidance.not_examples));
            values
        };
        let all = || self.core.iter().chain(&self.tools);
        let values = json!({
            "tools": all().map(explained).collect::<Vec<_>>(),
            "mistakes": all().flat_map(|found| found.entry.promotion.iter().chain(&found.entry.mistakes)).collect::<Vec<_>>(),
            "pattern": self.pattern,
        });
        Ok(templates.render("discovery.tera", &values)?.trim().into())
    }
}
