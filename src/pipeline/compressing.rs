//! Makes the cards and `TOOL_LIST.md`, and counts what each level saves.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::catalog::{self, Catalog, Learnt, Names, Resolved};
use crate::compress::{self, Card, Overrun, ParameterUse, View, tool_list};
use crate::discovery::Tiers;
use crate::error::{Result, json_cause};
use crate::model::{EntryKind, Level, Tier, Tool};
use crate::proxy;
use crate::store::Totals;
use crate::tokens::Tokenizer;
use crate::workspace::{Generated, Workspace};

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
    /// Cards that a person edited, which were left as they are.
    pub edited: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ServerSavings {
    pub server: String,
    pub tools: usize,
    pub tokens: LevelTokens,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct OverBudget {
    pub tool: String,
    pub tokens: usize,
    pub reason: Overrun,
}

/// One tool, compressed.
pub struct Compressed {
    pub card: Card,
    pub card_tokens: usize,
    pub docs_ref: String,
    /// The card's file, within the compressed folder.
    pub file: String,
    is_edited: bool,
    pub views: [View; 4],
    pub tokens: [usize; 4],
}

/// The result for each catalog tool, and the files that are yet to be written.
pub struct Compression {
    pub tools: Vec<Compressed>,
    pub savings: Savings,
    pub files: Generated,
    pub learnt_files: Generated,
}

/// The parts of a card's file that a person's edit can change.
#[derive(Deserialize)]
pub struct CardFile {
    pub tldr: String,
    #[serde(default)]
    pub quick_params: String,
    #[serde(default)]
    pub docs_ref: String,
    #[serde(default)]
    description: String,
    /// The fingerprint of the definition that it was made from.
    pub source: Option<String>,
}

pub fn compress(
    workspace: &Workspace,
    catalog: &Catalog,
    totals: &Totals,
    tiers: &Tiers,
) -> Result<Compression> {
    let settings = &workspace.settings.compress;
    let usage = parameter_use(workspace, catalog, totals);
    let (learnt, own): (Vec<Tool>, Vec<Tool>) =
        catalog.tools.iter().cloned().partition(|tool| tool.is_learnt);
    let mut files = Generated::open(workspace.compressed_folder())?;
    // With no catalog at all, the cards are more likely all that is left than out of date.
    let own_cards = cards_of(workspace, &own, &usage, &mut files, !catalog.files.is_empty())?;
    let mut learnt_files = Generated::open(workspace.state(Learnt::CARDS))?;
    let learnt_cards = cards_of(workspace, &learnt, &usage, &mut learnt_files, true)?;
    // A client lists its skills itself, so their cards save nothing.
    let mut savings = Savings {
        tools: own.len(),
        tokenizer: settings.tokenizer,
        budget: settings.budget.0,
        ..Savings::default()
    };
    savings.count(&own, &own_cards, tiers);
    let mut cards = [own_cards.into_iter(), learnt_cards.into_iter()];
    let tools = catalog.tools.iter().filter_map(|tool| cards[usize::from(tool.is_learnt)].next());
    Ok(Compression { tools: tools.collect(), savings, files, learnt_files })
}

/// Compresses the tools whose cards share a folder, and plans its files.
fn cards_of(
    workspace: &Workspace,
    tools: &[Tool],
    usage: &ParameterUse,
    files: &mut Generated,
    removes_orphans: bool,
) -> Result<Vec<Compressed>> {
    let (tokenizer, budget) =
        (workspace.settings.compress.tokenizer, workspace.settings.compress.budget.0);
    let servers: Vec<&[Tool]> = catalog::by_server(tools).collect();
    let (cards, page) = rayon::join(
        || {
            servers
                .par_iter()
                .flat_map_iter(|tools| compress::cards(tools, usage, tokenizer, budget))
                .collect::<Vec<Card>>()
        },
        || tool_list::render(tools),
    );
    let page_path = workspace.show(&files.path(tool_list::FILE));
    let edited_page =
        if tools.is_empty() { None } else { files.offer(tool_list::FILE, page.clone())? };
    let sections = tool_list::sections(edited_page.as_deref().unwrap_or(&page));
    let mut chosen = Vec::new();
    for ((tool, mut card), stem) in tools.iter().zip(cards).zip(catalog::file_stems(tools)) {
        let docs_ref = match sections.get(&*tool_list::heading(&tool.id)) {
            Some(lines) => tool_list::docs_ref(&page_path, lines),
            None => {
                workspace.warn(format!("{page_path}: was edited, and lacks some tools. Delete it to have it written again"));
                page_path.clone()
            }
        };
        let file = format!("{stem}.json");
        let theirs = files.offer(&file, card_file(tool, &card, &docs_ref))?;
        if let Some(theirs) = &theirs {
            match serde_json::from_str::<CardFile>(theirs) {
                Ok(CardFile { tldr, quick_params, description, .. }) => {
                    let ours = serde_json::from_str::<CardFile>(&card_file(tool, &card, &docs_ref));
                    let is_only_edit = ours.is_ok_and(|ours| {
                        (&ours.tldr, &ours.quick_params) == (&tldr, &quick_params)
                            && ours.description != description
                    });
                    if is_only_edit && !description.is_empty() {
                        let path = workspace.show(&files.path(&file));
                        workspace.warn(format!(
                            "{path}: its `description` is not served. Edit `tldr` instead"
                        ));
                    }
                    card = Card { tldr, quick_params, overrun: Some(Overrun::Edited) }
                }
                Err(cause) => workspace.warn(format!(
                    "{}:{}: {}. The generated card is served until you correct or delete this one",
                    workspace.show(&files.path(&file)),
                    cause.line(),
                    json_cause(&cause)
                )),
            }
        }
        chosen.push((card, docs_ref, theirs.is_some(), file));
    }
    let wanted: BTreeSet<&str> = chosen
        .iter()
        .map(|(.., file)| file.as_str())
        .chain((!chosen.is_empty()).then_some(tool_list::FILE))
        .collect();
    if removes_orphans {
        for orphan in files.retain(|name| wanted.contains(name))? {
            workspace.warn(format!("{}: its tool has left the catalog, but it was edited, so it stays. Delete it when you no longer need it", workspace.show(&orphan)));
        }
    }
    let finish =
        |(tool, (card, docs_ref, is_edited, file)): (&Tool, (Card, String, bool, String))| {
            let views = View::all(tool, &card, tokenizer);
            let tokens = views
                .each_ref()
                .map(|view| compress::definition_tokens(&tool.name, view, tokenizer));
            Compressed {
                card_tokens: tokenizer.count(&card.text(&tool.name)),
                card,
                docs_ref,
                file,
                is_edited,
                views,
                tokens,
            }
        };
    Ok(tools.par_iter().zip(chosen).map(finish).collect())
}

fn card_file(tool: &Tool, card: &Card, docs_ref: &str) -> String {
    let mut file = json!({
        "name": tool.name,
        "tldr": card.tldr,
        "quick_params": card.quick_params,
        "docs_ref": docs_ref,
        "description": format!("Load on demand from {docs_ref}"),
        "source": tool.fingerprint(),
    });
    if let Some(reason) = card.overrun {
        file["over_budget"] = reason.name().into();
    }
    format!("{file:#}\n")
}

fn parameter_use(workspace: &Workspace, catalog: &Catalog, totals: &Totals) -> ParameterUse {
    let names = Names::new(catalog, &workspace.settings.aliases);
    let mut usage = ParameterUse::default();
    for calls in totals.calls.iter().filter(|calls| !calls.arguments.is_empty()) {
        let Resolved::Known(index) = names.resolve(&calls.server, &calls.tool, calls.builtin)
        else {
            continue;
        };
        let counts = usage.entry(catalog.tools[index].id.clone()).or_default();
        for (name, _) in calls.arguments.split(',').filter_map(|field| field.rsplit_once(':')) {
            *counts.entry(name.into()).or_default() += calls.count;
        }
    }
    usage
}

/// A server's core tools, and the tools that its proxy adds to find and call the rest.
fn tiered_tokens(
    server: &[Tool],
    compressed: &[Compressed],
    tiers: &Tiers,
    tokenizer: Tokenizer,
) -> usize {
    let core = server.iter().zip(compressed).filter(|(tool, _)| tiers.of(tool) == Tier::Core);
    let hidden = server
        .iter()
        .filter(|tool| tool.kind == EntryKind::Tool && tiers.of(tool) == Tier::Specialized);
    let hidden: Vec<&str> = hidden.map(|tool| &*tool.name).collect();
    let added = proxy::own::offered(Level::Tiered, !hidden.is_empty()).iter().map(|&own| {
        let tool =
            Tool::new("", proxy::own::definition(own, own.name(), &server[0].server, &hidden));
        compress::definition_tokens(&tool.name, &View::original(&tool), tokenizer)
    });
    core.map(|(_, compressed)| compressed.tokens[Level::Tiered.slot()]).chain(added).sum()
}

impl Savings {
    fn count(&mut self, originals: &[Tool], tools: &[Compressed], tiers: &Tiers) {
        let edited = originals.iter().zip(tools).filter(|(_, compressed)| compressed.is_edited);
        self.edited = edited.map(|(tool, _)| tool.id.clone()).collect();
        self.tokens =
            Level::RENDERED.into_iter().chain([Level::Tiered]).map(|level| (level, 0)).collect();
        self.card_tokens = tools.iter().map(|tool| tool.card_tokens).sum();
        let mut rest = tools;
        for server in catalog::by_server(originals) {
            let own;
            (own, rest) = rest.split_at(server.len());
            let sum =
                |level: Level| (level, own.iter().map(|tool| tool.tokens[level.slot()]).sum());
            let mut tokens: LevelTokens = Level::RENDERED.map(sum).into();
            tokens.insert(Level::Tiered, tiered_tokens(server, own, tiers, self.tokenizer));
            tokens
                .iter()
                .for_each(|(level, count)| *self.tokens.entry(*level).or_default() += count);
            self.servers.push(ServerSavings {
                server: server[0].server.clone(),
                tools: own.len(),
                tokens,
            });
        }
        self.servers.sort_by_key(|server| std::cmp::Reverse(server.tokens[&Level::Original]));
        let over = originals
            .iter()
            .zip(tools)
            .filter(|(_, compressed)| compressed.card_tokens > self.budget);
        let reasoned = over.filter_map(|(tool, compressed)| {
            Some(OverBudget {
                tool: tool.id.clone(),
                tokens: compressed.card_tokens,
                reason: compressed.card.overrun?,
            })
        });
        self.over_budget = reasoned.collect();
    }

    pub fn at(tokens: &LevelTokens, level: Level) -> usize {
        tokens.get(&level).copied().unwrap_or(0)
    }

    /// The share of the originals' tokens that a level saves.
    pub fn saved(tokens: &LevelTokens, level: Level) -> f64 {
        1.0 - Savings::at(tokens, level) as f64 / Savings::at(tokens, Level::Original).max(1) as f64
    }
}
