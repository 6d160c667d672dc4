use toolhone_core::text::one_line;

use crate::catalog::{self, Learnt};
use crate::check::{self, Finding};
use crate::cli::prelude::*;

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

pub fn run(_: Args, Workspace { folders, settings, .. }: &Workspace) -> Result<Reply> {
    let catalog = catalog::load_despite_mistakes(folders, &settings.aliases)?;
    let reads_disk = settings.scavenge.clients || !Learnt::read(folders)?.places.is_empty();
    if catalog.files.is_empty() && !folders.manifest_file().exists() && !reads_disk {
        let empty = Error::new(
            Code::MissingPath,
            "there is no catalog to check",
            "Add a server with `toolhone import`",
        );
        return Err(empty.at(&folders.catalog, None));
    }
    let findings = check::check(folders, settings, &catalog)?;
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
    Ok(Reply::of_check(&Output { passed, tools: catalog.tools.len(), findings }, text, passed)?
        .verbatim())
}
