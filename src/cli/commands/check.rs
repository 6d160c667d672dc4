use schemars::JsonSchema;
use serde::Serialize;

use super::{Effect, Reply, Spec};
use crate::catalog::Catalog;
use crate::check::{self, Finding};
use crate::discovery::Tiers;
use crate::error::{Code, Error, Result};
use crate::pipeline::compressing;
use crate::store::Totals;
use crate::text::{count, one_line};
use crate::workspace::Workspace;

/// Check the catalog, its cards, the manifest and skills' front matter. Changes nothing; exits 1 on any finding
#[derive(clap::Args)]
pub struct Args {}

#[derive(Serialize, JsonSchema)]
struct Output {
    passed: bool,
    tools: usize,
    findings: Vec<Finding>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output>("check", Effect::Reads, &["check"]).listing("findings")];

pub fn run(_: Args, workspace: &Workspace) -> Result<Reply> {
    let catalog = Catalog::load_despite_mistakes(workspace)?;
    let reads_disk = workspace.settings.scavenge.clients || !catalog.learnt.places.is_empty();
    if catalog.files.is_empty() && !workspace.manifest_file().exists() && !reads_disk {
        let empty = Error::new(
            Code::MissingPath,
            "there is no catalog to check",
            "Add a server with `toolhone import`",
        );
        return Err(empty.at(&workspace.catalog_folder(), None));
    }
    let findings = check::check(
        workspace,
        &catalog,
        &compressing::compress(workspace, &catalog, &Totals::default(), &Tiers::default())?,
    )?;
    let describe = |finding: &Finding| {
        let line = finding.line.map_or(String::new(), |line| format!(":{line}"));
        let tool =
            finding.tool.as_ref().map_or(String::new(), |tool| format!("{}: ", one_line(tool)));
        format!(
            "{}{line}: {}: {tool}{}\n  fix: {}\n",
            finding.path, finding.code, finding.message, finding.fix
        )
    };
    let text = format!(
        "{}{} in {}",
        findings.iter().map(describe).collect::<String>(),
        count(findings.len(), "finding"),
        count(catalog.tools.len(), "tool")
    );
    let passed = findings.is_empty();
    let reply = Reply::new(&Output { passed, tools: catalog.tools.len(), findings }, text)?;
    Ok(reply.essential_if(!passed).with_status(u8::from(!passed)).verbatim())
}
