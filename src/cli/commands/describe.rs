use serde_json::json;

use super::Reply;
use crate::catalog::Catalog;
use crate::error::Result;
use crate::workspace::Workspace;

/// Print a tool's original definition, in full
#[derive(clap::Args)]
pub struct Args {
    /// `server/name`, or a name that only one server has
    tool: String,
}

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let catalog = Catalog::load(workspace)?;
    let tool = catalog.find(&args.tool, &workspace.settings.aliases)?;
    let mut result = json!(tool.definition);
    (result["tool"], result["description"]) = (json!(tool.id), json!(tool.description()));
    let text = format!("{}\n\n{}\n\n{:#}", tool.id, tool.description().trim(), tool.schema());
    Ok(Reply::new(&result, text)?.essential_if(true).verbatim())
}
