use serde_json::json;

use super::Reply;
use crate::catalog::Catalog;
use crate::check::{self, Finding};
use crate::error::{Code, Error, Result};
use crate::pipeline::compressing;
use crate::store::Totals;
use crate::text::{count, one_line};
use crate::workspace::Workspace;

/// Check the catalog and its cards, for CI. Changes nothing; exits 1 on any finding
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, workspace: &Workspace) -> Result<Reply> {
    let catalog = Catalog::load(workspace)?;
    if catalog.files.is_empty() {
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
        &compressing::compress(workspace, &catalog, &Totals::default())?,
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
    let result =
        json!({"passed": findings.is_empty(), "tools": catalog.tools.len(), "findings": findings});
    Ok(Reply::new(&result, text)?
        .essential_if(!findings.is_empty())
        .with_status(u8::from(!findings.is_empty()))
        .verbatim())
}
