//! Which few tools a live request needs. It reads one file, and counts no token.

mod directory;
mod matching;
mod shape;
mod signals;
mod tiers;

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, json};

use crate::error::Result;
use crate::judge::{Vectors, embedding};
use crate::loader::snapshot::Published;
use crate::loader::{self, journal};
use crate::model::{EntryKind, Level, Tier, named_enum};
use crate::render::Templates;
use crate::scavenger::journal::{BY_JUDGE, What};
use crate::stats::rounded;
use crate::text;
use crate::workspace::Workspace;
pub use directory::{Directory, Entry};
pub use matching::{Match, Query};
pub use tiers::{Holds, Tiers};

/// The most that a discovery gives unless more are asked for.
const USUAL_MOST: usize = 8;

named_enum! {
    Action {
        Auto = "auto",
        Suggest = "suggest",
        /// Listed only because more were asked for.
        Skip = "skip",
    }
}

named_enum! {
    Stage {
        AlwaysLoaded = "always_loaded",
        Triggered = "triggered",
        Skill = "skill",
        Workflow = "workflow",
        Pattern = "pattern",
    }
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
    pub tool: &'a str,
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
    pub name: &'a str,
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
    /// The query's vectors, if the judge uses any. Without them it goes by words alone.
    pub fn vectors(&self, workspace: &Workspace, query: &Query) -> Vectors {
        let computed = self
            .judge
            .uses_embeddings()
            .then(|| embedding::uncached(&workspace.model_folder(), query.texts()));
        computed
            .and_then(|vectors| vectors.map_err(|fault| workspace.warn_of(&fault)).ok())
            .unwrap_or_default()
    }

    pub fn discover(
        &self,
        workspace: &Workspace,
        query: &Query,
        breadth: Breadth,
        eligible: impl Fn(&Entry) -> bool,
    ) -> Discovery<'_> {
        let vectors = self.vectors(workspace, query);
        let always = |entry| Found::new(entry, 1.0, vec!["always loaded".into()], Vec::new());
        let core: Vec<Found<'_>> = self
            .entries
            .iter()
            .filter(|entry| entry.tier == Tier::Core && eligible(entry))
            .map(always)
            .collect();
        let (least, most) = match breadth {
            Breadth::Confident => (matching::SUGGEST, USUAL_MOST),
            Breadth::Best(number) => (0.0, number),
            Breadth::All => (0.0, usize::MAX),
        };
        let found = |found: Match<'_>| {
            let entry = &self.entries[found.index];
            match found.veto {
                Some(scenario) => Found::new(
                    entry,
                    0.0,
                    vec![format!("like its not-example `{scenario}`")],
                    Vec::new(),
                ),
                None => Found::new(
                    entry,
                    found.score,
                    self.reasons(query, &vectors, &found),
                    found.triggers,
                ),
            }
        };
        let matches = self.matches(query, &vectors, !matches!(breadth, Breadth::All), eligible);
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
            core.iter().chain(&tools).chain(&pattern).filter(|found| found.action != Action::Skip);
        let mut plan: Vec<Step<'_>> = planned
            .map(|found| Step { stage: stage(found), name: found.tool, action: found.action })
            .collect();
        plan.sort_by_key(|step| step.stage);
        let total_token_cost = core.iter().chain(&tools).map(|found| found.token_cost).sum();
        Discovery {
            core,
            tools,
            total_token_cost,
            pattern,
            plan,
            prompt: None,
            has_more: matches!(breadth, Breadth::Best(_)) && wanted.next().is_some(),
        }
    }

    fn pattern(&self, query: &Query) -> Option<Found<'_>> {
        let situation = query.situation();
        let scored = self.patterns.iter().map(|entry| {
            let fired = entry.signals.fire(&entry.guidance, &situation);
            Found::new(entry, matching::bounds(entry, &fired).0, fired.triggers, Vec::new())
        });
        scored
            .filter(|found| found.action != Action::Skip)
            .min_by(|a, b| b.score.total_cmp(&a.score))
    }
}

impl Discovery<'_> {
    /// Gives the tools the texts that `load` would, and records the session's exposure to them.
    /// Which tools were found does not depend on the arm, so the arms stay comparable.
    pub fn persuade(&mut self, workspace: &Workspace, session: Option<&str>) -> Result<()> {
        let snapshot = loader::read_snapshot(workspace)?;
        let persuasive: Vec<&Published> =
            snapshot.tools.iter().filter(|tool| tool.persuasion.is_some()).collect();
        let (found, tools): (Vec<&mut Found<'_>>, Vec<&Published>) =
            (self.core.iter_mut().chain(&mut self.tools))
                .filter_map(|found| {
                    let tool = persuasive.iter().find(|tool| tool.tool == found.tool)?;
                    Some((found, *tool))
                })
                .unzip();
        let texts = loader::persuasive_texts(workspace, &tools, session, "discover");
        for ((found, tool), text) in found.into_iter().zip(tools).zip(texts) {
            let tokens = text
                .and(tool.persuasion.as_ref())
                .and_then(|text| text.tokens.get(Level::Index.slot()));
            if let Some(&tokens) = tokens {
                self.total_token_cost = self.total_token_cost + tokens - found.token_cost;
                (found.text, found.token_cost) = (tool.text(Level::Index, text).into(), tokens);
            }
        }
        Ok(())
    }

    pub fn record(&self, workspace: &Workspace, session: Option<&str>, query: &Query, via: &str) {
        let noted = |found: &Found<'_>| match found.triggers.is_empty() {
            true => json!({"tool": found.tool, "reasons": [BY_JUDGE]}),
            false => json!({"tool": found.tool, "reasons": found.triggers}),
        };
        let fields = Map::from_iter([
            ("query".into(), text::digest(&query.request).into()),
            ("via".into(), via.into()),
            ("core".into(), self.core.iter().map(|found| found.tool).collect()),
            ("tools".into(), self.tools.iter().map(noted).collect()),
        ]);
        journal::note(workspace, session, [What::Discovery(fields)]);
    }

    pub fn as_prompt(&self, templates: &Templates) -> Result<String> {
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
