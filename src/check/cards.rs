//! Faults in the cards on disk: too long, or out of step with the catalog.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Finding, Lint};
use crate::catalog::Catalog;
use crate::compress::{Overrun, tool_list};
use crate::error::{Result, json_cause};
use crate::pipeline::compressing::{CardFile, Compression};
use crate::text::{self, count};
use crate::workspace::{Ownership, Workspace, files};

const REGENERATE: &str = "Run `toolhone compress`";
/// The mark for a whole catalog: 75 tools of 40 tokens.
const CATALOG_BUDGET: usize = 3000;

pub fn check(
    workspace: &Workspace,
    catalog: &Catalog,
    compression: &Compression,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let mut add = |code, tool: Option<&str>, path: &PathBuf, line, message: String, fix: &str| {
        findings.push(Finding {
            code,
            tool: tool.map(str::to_owned),
            path: workspace.show(path),
            line,
            message,
            fix: fix.into(),
        });
    };
    let (savings, folder) = (&compression.savings, workspace.compressed_folder());
    for over in &savings.over_budget {
        let fix = match over.reason {
            Overrun::Warning => "Shorten the warning or the first sentence",
            Overrun::RequiredParameters => "Require fewer parameters, or shorten their names",
            Overrun::LongName => "Shorten the name or the first sentence",
            Overrun::Edited => "Shorten the card, or delete it to have it generated",
        };
        let file = catalog.position(&over.tool).map_or("", |index| &compression.tools[index].file);
        let message = format!(
            "the card has {} tokens, over the budget of {} ({})",
            over.tokens,
            savings.budget,
            over.reason.name().replace('_', " ")
        );
        add(Lint::CardOverBudget, Some(&over.tool), &folder.join(file), None, message, fix);
    }
    let allowed = workspace.settings.check.catalog_budget.map_or(CATALOG_BUDGET, |budget| budget.0);
    if savings.card_tokens > allowed {
        let message = format!(
            "the cards of {} have {} tokens in all, over the budget of {}",
            count(savings.tools, "tool"),
            text::thousands(savings.card_tokens),
            text::thousands(allowed)
        );
        add(
            Lint::CatalogOverBudget,
            None,
            &workspace.catalog_folder(),
            None,
            message,
            "Offer fewer tools, lower `compress.budget`, or raise `check.catalog_budget`",
        );
    }
    if savings.tools == 0 && !folder.exists() {
        return Ok(findings);
    }
    if !folder.exists() {
        workspace.warn(format!(
            "{}/: no cards yet, so only the catalog was checked. {REGENERATE} to write them",
            workspace.show(&folder)
        ));
        return Ok(findings);
    }
    let page = files::read_text_if_present(&folder.join(tool_list::FILE))?.unwrap_or_default();
    let sections = tool_list::sections(&page);
    for (tool, compressed) in
        catalog.tools.iter().zip(&compression.tools).filter(|(tool, _)| !tool.is_learnt)
    {
        let (id, path) = (Some(tool.id.as_str()), folder.join(&compressed.file));
        let (source, is_edited) = match compression.files.ownership(&compressed.file)? {
            Ownership::Absent => {
                add(Lint::Drift, id, &path, None, "the tool has no card".into(), REGENERATE);
                continue;
            }
            Ownership::Ours(source) => (source, false),
            Ownership::Theirs(source) => (source, true),
        };
        let line_of = |field: &str| {
            source
                .lines()
                .position(|line| line.contains(&format!("\"{field}\"")))
                .map(|index| index + 1)
        };
        let by_hand = |field: &str, value: &str| {
            if is_edited {
                format!("Set `{field}` to \"{value}\" once the card is right, or delete the card")
            } else {
                REGENERATE.into()
            }
        };
        let card: CardFile = match serde_json::from_str(&source) {
            Ok(card) => card,
            Err(cause) => {
                add(
                    Lint::Drift,
                    id,
                    &path,
                    Some(cause.line()),
                    format!("the card cannot be read: {}", json_cause(&cause)),
                    "Correct it, or delete it to have it generated",
                );
                continue;
            }
        };
        if card.source.is_some_and(|source| source != tool.fingerprint()) {
            add(
                Lint::Drift,
                id,
                &path,
                line_of("source"),
                "the definition has changed since the card was made".into(),
                &by_hand("source", &tool.fingerprint()),
            );
        }
        let section = sections.get(&*tool_list::heading(&tool.id));
        let right = section.map(|lines| {
            tool_list::docs_ref(&workspace.show(&folder.join(tool_list::FILE)), lines)
        });
        if right.as_ref() != Some(&card.docs_ref) {
            let message =
                format!("`{}` is not where {} has this tool", card.docs_ref, tool_list::FILE);
            let fix = if compressed.docs_ref.contains('#') {
                by_hand("docs_ref", &compressed.docs_ref)
            } else {
                format!("Delete {}, and run `toolhone compress`", tool_list::FILE)
            };
            add(Lint::StaleDocsRef, id, &path, line_of("docs_ref"), message, &fix);
        }
    }
    let expected: BTreeSet<PathBuf> =
        compression.tools.iter().map(|compressed| folder.join(&compressed.file)).collect();
    for server in files::entries(&folder)?.iter().filter(|entry| entry.is_dir()) {
        for path in files::entries(server)?.iter().filter(|path| {
            path.extension().is_some_and(|extension| extension == "json")
                && !expected.contains(*path)
        }) {
            add(
                Lint::Drift,
                None,
                path,
                None,
                "the card's tool is not in the catalog".into(),
                "Run `toolhone compress`; if the card was edited, delete it",
            );
        }
    }
    Ok(findings)
}
