//! What each level saves.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use toolhone_base::{EntryKind, Level, Tier, Tokenizer, ToolId, settings};

use super::card::{Card, Overrun};
use super::choice::Lengthened;
use super::levels::{View, definition_tokens};
use crate::catalog::by_server;
use crate::discovery::Tiers;
use crate::proxy_tool::ProxyTool;
use crate::tool::Tool;

/// Tokens of whole definitions at each level.
pub type LevelTokens = BTreeMap<Level, usize>;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Savings {
    pub tools: usize,
    pub tokenizer: Tokenizer,
    pub tokens: LevelTokens,
    pub servers: Vec<ServerSavings>,
    /// The first two lines of every card.
    pub card_tokens: usize,
    pub budget: usize,
    pub over_budget: Vec<OverBudget>,
    /// Tools for which a card within the budget lost requests that the original wins.
    #[serde(default)]
    pub lengthened: Vec<Lengthened>,
    /// Cards that a person edited, which were left as they are.
    pub edited: Vec<ToolId>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ServerSavings {
    pub server: String,
    pub tools: usize,
    pub tokens: LevelTokens,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct OverBudget {
    pub tool: ToolId,
    pub tokens: usize,
    pub reason: Overrun,
}

/// One tool, compressed.
pub struct Compressed {
    pub card: Card,
    pub card_tokens: usize,
    pub lengthened: Option<Lengthened>,
    pub docs_ref: String,
    /// The card's file, within the compressed folder.
    pub file: String,
    pub is_edited: bool,
    pub views: [View; 4],
    pub tokens: [usize; 4],
}

impl Savings {
    pub fn of(
        tools: &[Tool],
        cards: &[Compressed],
        tiers: &Tiers,
        settings: &settings::Compress,
    ) -> Savings {
        let (tokenizer, budget) = (settings.tokenizer, settings.budget.0);
        let mut savings = Savings { tools: tools.len(), tokenizer, budget, ..Savings::default() };
        let mut rest = cards;
        for server in by_server(tools) {
            let its;
            (its, rest) = rest.split_at(server.len());
            let sum =
                |level: Level| (level, its.iter().map(|tool| tool.tokens[level.slot()]).sum());
            let mut tokens: LevelTokens = Level::RENDERED.map(sum).into();
            tokens.insert(Level::Tiered, tiered_tokens(server, its, tiers, tokenizer));
            savings.servers.push(ServerSavings {
                server: server[0].server.clone(),
                tools: its.len(),
                tokens,
            });
        }
        savings.servers.sort_by_key(|server| Reverse(server.tokens[&Level::Original]));
        let total =
            |&level: &Level| (level, savings.servers.iter().map(|it| it.tokens[&level]).sum());
        savings.tokens = Level::VARIANTS.iter().map(total).collect();
        for (tool, Compressed { card, card_tokens: tokens, is_edited, lengthened, .. }) in
            tools.iter().zip(cards)
        {
            savings.card_tokens += tokens;
            savings.lengthened.extend(lengthened.clone());
            savings.edited.extend(is_edited.then(|| tool.id.clone()));
            let over = |reason| OverBudget { tool: tool.id.clone(), tokens: *tokens, reason };
            savings.over_budget.extend(card.overrun.filter(|_| *tokens > budget).map(over));
        }
        savings
    }

    pub fn at(tokens: &LevelTokens, level: Level) -> usize {
        tokens.get(&level).copied().unwrap_or(0)
    }

    /// The share of the originals' tokens that a level saves.
    pub fn saved(tokens: &LevelTokens, level: Level) -> f64 {
        1.0 - Savings::at(tokens, level) as f64 / Savings::at(tokens, Level::Original).max(1) as f64
    }
}

/// A server's core tools, and the tools that its proxy adds to find and call the rest.
fn tiered_tokens(
    server: &[Tool],
    cards: &[Compressed],
    tiers: &Tiers,
    tokenizer: Tokenizer,
) -> usize {
    let core = server.iter().zip(cards).filter(|(tool, _)| tiers.of(tool) == Tier::Core);
    let hidden =
        server.iter().filter(|it| it.kind == EntryKind::Tool && tiers.of(it) == Tier::Specialized);
    let hidden: Vec<&str> = hidden.map(|tool| &*tool.name).collect();
    let added = ProxyTool::offered(Level::Tiered, !hidden.is_empty()).iter().map(|added| {
        let tool =
            Tool::from_json("", added.definition(added.into_str(), &server[0].server, &hidden));
        definition_tokens(&tool.name, &View::original(&tool), tokenizer)
    });
    core.map(|(_, compressed)| compressed.tokens[Level::Tiered.slot()]).chain(added).sum()
}
