//! Faults in the cards on disk: too long, or out of step with the catalog.

use std::collections::BTreeSet;
use std::path::PathBuf;

use toolhone_base::{Result, json_cause, warn};
use toolhone_core::Tool;
use toolhone_core::cards::{Compressed, OverBudget, Overrun, tool_list};
use toolhone_core::catalog::Catalog;
use toolhone_core::text::{self, count};
use toolhone_workspace::{Folders, Ownership, files};

use super::finding::{Fault, Finding, Lint};
use crate::compress::{CardFile, Compression};

const REGENERATE: &str = "Run `toolhone compress`";
/// The mark for a whole catalog: 75 tools of 40 tokens.
const CATALOG_BUDGET: usize = 3000;

pub fn check(
    folders: &Folders,
    allowed: Option<usize>,
    catalog: &Catalog,
    compression: &Compression,
) -> Result<Vec<Finding>> {
    let (savings, folder, mut findings) = (&compression.savings, &folders.compressed, Vec::new());
    for OverBudget { tool, tokens, reason } in &savings.over_budget {
        let fix = match reason {
            Overrun::Warning => "Shorten the warning or the first sentence",
            Overrun::RequiredParameters => "Require fewer parameters, or shorten their names",
            Overrun::LongName => "Shorten the name or the first sentence",
            // That it is longer is no fault of the maintainer's.
            Overrun::KeepsChoice => continue,
            Overrun::Edited => "Shorten the card, or delete it to have it generated",
        };
        let file = catalog.position(tool).map_or("", |index| &compression.tools[index].file);
        let (budget, reason, path) =
            (savings.budget, reason.in_words(), folders.show(&folder.join(file)));
        let message =
            format!("the card has {tokens} tokens, over the budget of {budget} ({reason})");
        findings.push(Lint::CardOverBudget.fault(message, fix).at(Some(tool), path, None));
    }
    let (allowed, tools) = (allowed.unwrap_or(CATALOG_BUDGET), count(savings.tools, "tool"));
    let lengthened = savings.over_budget.iter().filter(|it| it.reason == Overrun::KeepsChoice);
    let tokens =
        savings.card_tokens - lengthened.map(|it| it.tokens - savings.budget).sum::<usize>();
    if tokens > allowed {
        let [tokens, allowed] = [tokens, allowed].map(text::thousands);
        let message = format!(
            "the cards of {tools} have {tokens} tokens in all, over the budget of {allowed}"
        );
        let fix = "Offer fewer tools, lower `compress.budget`, or raise `check.catalog_budget`";
        findings.push(Lint::CatalogOverBudget.fault(message, fix).at(
            None,
            folders.show(&folders.catalog),
            None,
        ));
    }
    if !folder.exists() {
        if savings.tools > 0 {
            let folder = folders.show(folder);
            warn!(
                "{folder}/: no cards yet, so only the catalog was checked. {REGENERATE} to write them"
            );
        }
        return Ok(findings);
    }
    let page = files::read_text_if_present(&folder.join(tool_list::FILE))?.unwrap_or_default();
    let sections = tool_list::sections(&page);
    let page = folders.show(&folder.join(tool_list::FILE));
    for (tool, compressed) in
        catalog.tools.iter().zip(&compression.tools).filter(|(tool, _)| !tool.is_learnt)
    {
        let docs_ref =
            sections.get(&*tool_list::heading(&tool.id)).map(|it| tool_list::docs_ref(&page, it));
        let file = compression.files.ownership(&compressed.file)?;
        let path = folder.join(&compressed.file);
        for (fault, line) in drift(tool, compressed, &file, docs_ref) {
            findings.push(fault.at(Some(&tool.id), folders.show(&path), line));
        }
    }
    let expected: BTreeSet<PathBuf> =
        compression.tools.iter().map(|it| folder.join(&it.file)).collect();
    for server in files::entries(folder)?.iter().filter(|entry| entry.is_dir()) {
        for path in files::entries(server)? {
            if files::has_extension(&path, "json") && !expected.contains(&path) {
                let fix = "Run `toolhone compress`; if the card was edited, delete it";
                let fault = Lint::Drift.fault("the card's tool is not in the catalog", fix);
                findings.push(fault.at(None, folders.show(&path), None));
            }
        }
    }
    Ok(findings)
}

/// How a card's file is out of step with its tool, and on which lines. `docs_ref` is where the tool is now.
fn drift(
    tool: &Tool,
    compressed: &Compressed,
    file: &Ownership,
    docs_ref: Option<String>,
) -> Vec<(Fault, Option<usize>)> {
    let (Ownership::Ours(source) | Ownership::Theirs(source)) = file else {
        return vec![(Lint::Drift.fault("the tool has no card", REGENERATE), None)];
    };
    let line_of = |field: &str| Some(text::line_at(source, source.find(&format!("\"{field}\""))?));
    let by_hand = |field: &str, value: &str| match file {
        Ownership::Theirs(_) => {
            format!("Set `{field}` to \"{value}\" once the card is right, or delete the card")
        }
        _ => REGENERATE.into(),
    };
    let card: CardFile = match serde_json::from_str(source) {
        Ok(card) => card,
        Err(cause) => {
            let message = format!("the card cannot be read: {}", json_cause(&cause));
            let fault = Lint::Drift.fault(message, "Correct it, or delete it to have it generated");
            return vec![(fault, Some(cause.line()))];
        }
    };
    let mut faults = Vec::new();
    if card.source.is_some_and(|source| source != tool.fingerprint()) {
        let message = "the definition has changed since the card was made";
        faults.push((
            Lint::Drift.fault(message, by_hand("source", &tool.fingerprint())),
            line_of("source"),
        ));
    }
    if docs_ref.as_ref() != Some(&card.docs_ref) {
        let message = format!("`{}` is not where {} has this tool", card.docs_ref, tool_list::FILE);
        let fix = match compressed.docs_ref.contains('#') {
            true => by_hand("docs_ref", &compressed.docs_ref),
            false => format!("Delete {}, and run `toolhone compress`", tool_list::FILE),
        };
        faults.push((Lint::StaleDocsRef.fault(message, fix), line_of("docs_ref")));
    }
    faults
}
