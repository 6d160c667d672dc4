//! Makes the cards and `TOOL_LIST.md`, and counts what each level saves.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::json;
use toolhone_base::{Result, ToolId, json_cause, settings, warn};
use toolhone_core::Tool;
use toolhone_core::cards::{
    Card, Compressed, Overrun, OwnRequests, ParameterUse, Savings, View, cards, definition_tokens,
    tool_list,
};
use toolhone_core::catalog::{self, Catalog};
use toolhone_core::discovery::Tiers;
use toolhone_core::labelled::Labelled;
use toolhone_core::tokens::CountTokens;
use toolhone_store::Totals;
use toolhone_workspace::{Folders, Generated};

use crate::catalog::Learnt;

/// The result for each catalog tool, and the files that are yet to be written.
pub struct Compression {
    pub tools: Vec<Compressed>,
    pub savings: Savings,
    pub files: Generated,
    pub learnt_files: Generated,
}

/// What is known of how the tools are used.
#[derive(Default)]
pub struct Evidence {
    pub requests: OwnRequests,
    pub parameters: ParameterUse,
    /// Their descriptions are persuasive texts, of which a card would drop the very sentences that won.
    pub adopted: BTreeSet<ToolId>,
}

impl Evidence {
    /// A request for which several tools are right is no test of any one.
    pub fn with(mut self, labelled: &[Labelled], catalog: &Catalog) -> Evidence {
        for Labelled { request, tools, .. } in labelled {
            if let [tool] = tools[..] {
                self.requests
                    .entry(catalog.tools[tool].id.clone())
                    .or_default()
                    .push(request.clone());
            }
        }
        self
    }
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
    folders: &Folders,
    settings: &settings::Compress,
    catalog: &Catalog,
    evidence: &Evidence,
    tiers: &Tiers,
) -> Result<Compression> {
    let (learnt, imported): (Vec<Tool>, Vec<Tool>) =
        catalog.tools.iter().cloned().partition(|tool| tool.is_learnt);
    let mut files = Generated::open(folders.compressed.clone())?;
    // With no catalog at all, the cards are more likely all that is left than out of date.
    let cards =
        cards_of(folders, settings, &imported, evidence, &mut files, !catalog.files.is_empty())?;
    let mut learnt_files = Generated::open(folders.state(Learnt::CARDS))?;
    let learnt_cards = cards_of(folders, settings, &learnt, evidence, &mut learnt_files, true)?;
    // A client lists its skills itself, so their cards save nothing.
    let savings = Savings::of(&imported, &cards, tiers, settings);
    let mut cards = [cards.into_iter(), learnt_cards.into_iter()];
    let tools = catalog.tools.iter().filter_map(|tool| cards[usize::from(tool.is_learnt)].next());
    Ok(Compression { tools: tools.collect(), savings, files, learnt_files })
}

pub fn parameter_use(catalog: &Catalog, totals: &Totals) -> ParameterUse {
    let (names, mut usage) = (catalog.names(), ParameterUse::default());
    for calls in totals.calls.iter().filter(|calls| !calls.arguments.is_empty()) {
        let Some(index) = names.position(calls.name.borrowed()) else { continue };
        let counts = usage.entry(catalog.tools[index].id.clone()).or_default();
        for (name, _) in calls.arguments.split(',').filter_map(|field| field.rsplit_once(':')) {
            *counts.entry(name.into()).or_default() += calls.count;
        }
    }
    usage
}

/// Compresses the tools whose cards share a folder, and plans its files.
fn cards_of(
    folders: &Folders,
    settings: &settings::Compress,
    tools: &[Tool],
    evidence: &Evidence,
    files: &mut Generated,
    removes_orphans: bool,
) -> Result<Vec<Compressed>> {
    let (tokenizer, budget) = (settings.tokenizer, settings.budget.0);
    let of_all = || cards(tools, &evidence.requests, &evidence.parameters, tokenizer, budget);
    let (cards, page) = rayon::join(of_all, || tool_list::render(tools));
    let page_path = folders.show(&files.path(tool_list::FILE));
    let edited_page =
        if tools.is_empty() { None } else { files.offer(tool_list::FILE, page.clone())? };
    let sections = tool_list::sections(edited_page.as_deref().unwrap_or(&page));
    let mut chosen = Vec::new();
    for ((tool, (mut card, mut lengthened)), stem) in
        tools.iter().zip(cards).zip(catalog::file_stems(tools))
    {
        if evidence.adopted.contains(&tool.id) {
            card = Card {
                tldr: tool.description().into(),
                overrun: Some(Overrun::KeepsChoice),
                ..card
            };
        }
        let docs_ref = match sections.get(&*tool_list::heading(&tool.id)) {
            Some(lines) => tool_list::docs_ref(&page_path, lines),
            None => {
                warn!(
                    "{page_path}: was edited, and lacks some tools. Delete it to have it written again"
                );
                page_path.clone()
            }
        };
        let file = format!("{stem}.json");
        let theirs = files.offer(&file, card_file(tool, &card, &docs_ref))?;
        let path = folders.show(&files.path(&file));
        match theirs.as_deref().map(serde_json::from_str) {
            Some(Ok(CardFile { tldr, quick_params, description, .. })) => {
                let is_only_edit = (&card.tldr, &card.quick_params) == (&tldr, &quick_params);
                if is_only_edit && !description.is_empty() && description != on_demand(&docs_ref) {
                    warn!("{path}: its `description` is not served. Edit `tldr` instead");
                }
                card = Card { tldr, quick_params, overrun: Some(Overrun::Edited) };
                lengthened = None;
            }
            Some(Err(cause)) => {
                let (line, cause) = (cause.line(), json_cause(&cause));
                warn!(
                    "{path}:{line}: {cause}. The generated card is served until you correct or delete this one"
                )
            }
            None => {}
        }
        chosen.push((card, lengthened, docs_ref, theirs.is_some(), file));
    }
    let wanted: BTreeSet<&str> = chosen
        .iter()
        .map(|(.., file)| file.as_str())
        .chain((!chosen.is_empty()).then_some(tool_list::FILE))
        .collect();
    if removes_orphans {
        for orphan in files.retain(|name| wanted.contains(name))? {
            warn!(
                "{}: its tool has left the catalog, but it was edited, so it stays. Delete it when you no longer need it",
                folders.show(&orphan)
            );
        }
    }
    let finish =
        |(tool, (card, lengthened, docs_ref, is_edited, file)): (&Tool, (Card, _, _, _, _))| {
            let views = View::all(tool, &card, tokenizer);
            let tokens =
                views.each_ref().map(|view| definition_tokens(&tool.name, view, tokenizer));
            let card_tokens = tokenizer.count(&card.text(&tool.name));
            Compressed { card_tokens, card, lengthened, docs_ref, file, is_edited, views, tokens }
        };
    Ok(tools.par_iter().zip(chosen).map(finish).collect())
}

fn card_file(tool: &Tool, card: &Card, docs_ref: &str) -> String {
    let mut file = json!({
        "name": tool.name,
        "tldr": card.tldr,
        "quick_params": card.quick_params,
        "docs_ref": docs_ref,
        "description": on_demand(docs_ref),
        "source": tool.fingerprint(),
    });
    if let Some(reason) = card.overrun {
        file["over_budget"] = reason.into_str().into();
    }
    format!("{file:#}\n")
}

fn on_demand(docs_ref: &str) -> String {
    format!("Load on demand from {docs_ref}")
}
