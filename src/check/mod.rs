//! The gate for a server's maintainer: faults in the catalog, its cards and the manifest.

mod base;
mod cards;
mod definitions;
mod finding;
mod requests;
mod skills;

use itertools::Itertools;
use toolhone_base::settings::Settings;
use toolhone_base::{EntryKind, Result, Tier, warn};
use toolhone_core::catalog::{Catalog, by_server};
use toolhone_core::discovery::Tiers;
use toolhone_core::labelled::Labelled;
use toolhone_core::manifest::Manifest;
use toolhone_core::text::{self, count};
use toolhone_workspace::{Folders, files};

use crate::compress;

use base::Base;
pub use finding::Finding;
use finding::Lint;
pub use requests::Compared;

/// Fewer give the judge too little to tell a tool from its neighbours. Chosen by judgement.
const FEWEST_EXAMPLES: usize = 3;
const FEWEST_NOT_EXAMPLES: usize = 2;

/// `base` names the commit whose wording the labelled requests are compared with.
pub fn check(
    folders: &Folders,
    settings: &Settings,
    catalog: &Catalog,
    labelled: &[Labelled],
    base: Option<&str>,
) -> Result<(Vec<Finding>, Option<Compared>)> {
    let compression = compress::compress(
        folders,
        &settings.compress,
        catalog,
        &compress::Evidence::default(),
        &Tiers::default(),
    )?;
    let allowed = settings.check.catalog_budget.map(|budget| budget.0);
    let mut findings = cards::check(folders, allowed, catalog, &compression)?;
    findings.extend(of_manifest(folders.show(&folders.manifest_file()), catalog));
    findings.extend(skills::check(folders, settings.scavenge.clients, catalog)?);
    let imported = catalog.tools.iter().filter(|tool| !tool.is_learnt).cloned().collect_vec();
    for tools in by_server(&imported) {
        let Some(path) = catalog.files.get(&tools[0].server) else { continue };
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
            findings.extend(
                faults.into_iter().map(|it| it.at(Some(&tool.id), folders.show(path), line)),
            );
        }
    }
    let base = (!labelled.is_empty()).then(|| Base::find(folders, catalog, base)).transpose()?;
    let (compared, lost) =
        base.map(|base| requests::check(folders, catalog, labelled, base)).unzip();
    findings.extend(lost.into_iter().flatten());
    let ignored = &settings.check.ignore;
    for entry in ignored {
        if entry.split(':').next().unwrap_or_default().parse::<Lint>().is_err() {
            let expected = text::expected::<Lint>();
            warn!("toolhone.toml: `check.ignore` has the unknown code `{entry}`; {expected}");
        }
    }
    findings.retain(|finding| {
        let of_tool = format!("{}:{}", finding.code, finding.tool.as_deref().unwrap_or_default());
        !ignored.iter().any(|entry| entry == finding.code.into_str() || *entry == of_tool)
    });
    findings.sort_by(|a, b| (&a.path, a.line, a.code).cmp(&(&b.path, b.line, b.code)));
    Ok((findings, compared))
}

fn of_manifest(path: String, catalog: &Catalog) -> Vec<Finding> {
    let Manifest { mistakes, entries, .. } = &catalog.manifest;
    let mistakes = mistakes
        .iter()
        .map(|it| Lint::Manifest.fault(&it.message, &it.fix).at(None, path.clone(), Some(it.line)));
    let shown = entries
        .iter()
        .filter(|it| it.kind == EntryKind::Tool && it.guidance.tier != Some(Tier::Internal));
    let thin = shown.filter_map(|entry| {
        let examples = entry.guidance.examples.len();
        let not_examples = entry.guidance.not_examples.len();
        (examples < FEWEST_EXAMPLES || not_examples < FEWEST_NOT_EXAMPLES).then(|| {
            let id = catalog
                .find(&entry.name)
                .map_or(entry.name.as_str().into(), |tool| tool.id.clone());
            let message = format!(
                "it has {} and {}",
                count(examples, "example"),
                count(not_examples, "not-example")
            );
            let fault = Lint::FewExamples
                .fault(message, "Give it at least three `examples` and two `not_examples`");
            fault.at(Some(&id), path.clone(), Some(entry.line))
        })
    });
    mistakes.chain(thin).collect()
}
