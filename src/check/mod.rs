//! The gate for a server's maintainer: faults in the catalog, its cards and the manifest.

mod cards;
mod definitions;
mod skills;

use schemars::JsonSchema;
use serde::Serialize;

use crate::catalog::{self, Catalog};
use crate::error::Result;
use crate::model::{EntryKind, Tier, Tool, named_enum};
use crate::pipeline::compressing::Compression;
use crate::text::count;
use crate::workspace::{Workspace, files};

named_enum! {
    /// `docs/cards.md` explains each.
    Lint {
        CardOverBudget = "card-over-budget",
        CatalogOverBudget = "catalog-over-budget",
        StaleDocsRef = "stale-docs-ref",
        Drift = "drift",
        MissingPurpose = "missing-purpose",
        UnclearPurpose = "unclear-purpose",
        UndocumentedParameter = "undocumented-parameter",
        TooAlike = "too-alike",
        NameLimit = "name-limit",
        DescriptionLimit = "description-limit",
        HiddenCharacters = "hidden-characters",
        PlantedInstruction = "planted-instruction",
        Manifest = "manifest",
        FewExamples = "few-examples",
        FrontMatter = "front-matter",
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    pub code: Lint,
    pub tool: Option<String>,
    pub path: String,
    pub line: Option<usize>,
    pub message: String,
    pub fix: String,
}

/// A fault in one tool's definition, before it is given a place.
struct Fault {
    code: Lint,
    message: String,
    fix: &'static str,
}

pub fn check(
    workspace: &Workspace,
    catalog: &Catalog,
    compression: &Compression,
) -> Result<Vec<Finding>> {
    let mut findings = cards::check(workspace, catalog, compression)?;
    findings.extend(of_manifest(workspace, catalog));
    findings.extend(skills::check(workspace, catalog));
    let own: Vec<Tool> = catalog.tools.iter().filter(|tool| !tool.is_learnt).cloned().collect();
    for (tools, path) in catalog::by_server(&own)
        .filter_map(|tools| Some((tools, catalog.files.get(&tools[0].server)?)))
    {
        let source = files::read_text(path)?;
        for (tool, faults) in tools.iter().zip(definitions::check(tools)) {
            let name = serde_json::Value::from(tool.name.as_str()).to_string();
            let names_it = |line: &str| {
                line.split("\"name\"")
                    .skip(1)
                    .any(|rest| rest.trim_start_matches([':', ' ']).starts_with(&name))
            };
            let line = faults
                .first()
                .and_then(|_| source.lines().position(names_it))
                .map(|index| index + 1);
            let placed = |Fault { code, message, fix }| Finding {
                code,
                tool: Some(tool.id.clone()),
                path: workspace.show(path),
                line,
                message,
                fix: fix.into(),
            };
            findings.extend(faults.into_iter().map(placed));
        }
    }
    let ignored = &workspace.settings.check.ignore;
    for entry in ignored {
        if let Err(expected) = entry.split(':').next().unwrap_or_default().parse::<Lint>() {
            workspace.warn(format!(
                "toolhone.toml: `check.ignore` has the unknown code `{entry}`; {expected}"
            ));
        }
    }
    findings.retain(|finding| {
        let of_tool = format!("{}:{}", finding.code, finding.tool.as_deref().unwrap_or_default());
        !ignored.iter().any(|entry| entry == finding.code.name() || *entry == of_tool)
    });
    findings.sort_by(|a, b| (&a.path, a.line, a.code).cmp(&(&b.path, b.line, b.code)));
    Ok(findings)
}

fn of_manifest(workspace: &Workspace, catalog: &Catalog) -> Vec<Finding> {
    let finding = |code, tool, line, message, fix| Finding {
        code,
        tool,
        path: workspace.show(&workspace.manifest_file()),
        line: Some(line),
        message,
        fix,
    };
    let mistakes = catalog.manifest.mistakes.iter().map(|mistake| {
        finding(Lint::Manifest, None, mistake.line, mistake.message.clone(), mistake.fix.clone())
    });
    let shown = catalog.manifest.entries.iter().filter(|entry| {
        entry.kind == EntryKind::Tool && entry.guidance.tier != Some(Tier::Internal)
    });
    let thin = shown.filter_map(|entry| {
        let (examples, not_examples) =
            (entry.guidance.examples.len(), entry.guidance.not_examples.len());
        (examples < 3 || not_examples < 2).then(|| {
            let id = catalog
                .find(&entry.name, &workspace.settings.aliases)
                .map_or(entry.name.clone(), |tool| tool.id.clone());
            let message = format!(
                "it has {} and {}",
                count(examples, "example"),
                count(not_examples, "not-example")
            );
            finding(
                Lint::FewExamples,
                Some(id),
                entry.line,
                message,
                "Give it at least three `examples` and two `not_examples`".into(),
            )
        })
    });
    mistakes.chain(thin).collect()
}
