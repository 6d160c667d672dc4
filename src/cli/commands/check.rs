use std::path::PathBuf;

use toolhone_core::text::one_line;

use crate::catalog::{self, Learnt};
use crate::check::{self, Compared, Finding};
use crate::cli::prelude::*;
use crate::labelled::Requests;

/// Check the catalog, its cards, the manifest and skills' front matter. Changes nothing; exits 1 on any finding
#[derive(clap::Args)]
pub struct Args {
    /// Labelled requests that a change of wording must not lose, as for `eval` [default: the workspace's]
    #[arg(long, value_name = "PATH")]
    requests: Option<PathBuf>,
    /// The commit or branch with the earlier wording [default: the pull request's base, or the main branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    passed: bool,
    tools: usize,
    findings: Vec<Finding>,
    /// None where there are no labelled requests.
    compared: Option<Compared>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output>("check", Effect::Reads, &["check"]).listing("findings")];

pub fn run(args: Args, Workspace { folders, settings, .. }: &Workspace) -> Result<Reply> {
    let catalog = catalog::load_despite_mistakes(folders, &settings.aliases)?;
    let reads_disk = settings.scavenge.clients || !Learnt::read(folders)?.places.is_empty();
    if catalog.files.is_empty()
        && catalog.tools.is_empty()
        && !folders.manifest_file().exists()
        && !reads_disk
    {
        let empty = Error::new(
            Code::MissingPath,
            "there is no catalog to check",
            "Add a server with `toolhone import`",
        );
        return Err(empty.at(&folders.catalog, None));
    }
    let labelled = match &args.requests {
        Some(path) => Requests::named(path, folders, &catalog, None)?,
        None => Requests::of_workspace(folders, &catalog).all()?,
    };
    if labelled.is_empty() && args.base.is_some() {
        return Err(Error::usage(
            "--base needs labelled requests, and there are none",
            "Name them with --requests",
        ));
    }
    let (findings, compared) =
        check::check(folders, settings, &catalog, &labelled, args.base.as_deref())?;
    let comparison =
        compared.as_ref().map_or(String::new(), |Compared { base, requests, reworded }| {
            format!(
                "; {} reworded since {base}, and tried on {}",
                count(reworded, "tool"),
                count(requests, "labelled request")
            )
        });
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
        "{}{} in {}{comparison}",
        findings.iter().map(describe).collect::<String>(),
        count(findings.len(), "finding"),
        count(catalog.tools.len(), "tool")
    );
    let passed = findings.is_empty();
    Ok(Reply::of_check(
        &Output { passed, tools: catalog.tools.len(), findings, compared },
        text,
        passed,
    )?
    .verbatim())
}
