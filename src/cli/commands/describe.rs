use schemars::JsonSchema;
use serde::Serialize;

use serde_json::{Map, Value};

use super::{Effect, Reply, Spec};
use crate::catalog::Catalog;
use crate::error::Result;
use crate::workspace::Workspace;

/// Print a tool's original definition, in full
#[derive(clap::Args)]
pub struct Args {
    /// `server/name`, or a name that only one server has
    tool: String,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    tool: String,
    description: String,
    #[serde(rename = "inputSchema")]
    schema: Value,
    /// The definition's other fields, such as `name` and `annotations`.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub const SPECS: &[Spec] = &[Spec::of::<Output>("describe", Effect::Reads, &["describe git_log"])];

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let catalog = Catalog::load(workspace)?;
    let tool = catalog.find(&args.tool, &workspace.settings.aliases)?;
    let mut rest = tool.definition.clone();
    rest.retain(|field, _| !matches!(field.as_str(), "tool" | "description" | "inputSchema"));
    let result = Output {
        tool: tool.id.clone(),
        description: tool.description().into(),
        schema: tool.schema().clone(),
        rest,
    };
    let text = format!("{}\n\n{}\n\n{:#}", tool.id, tool.description().trim(), tool.schema());
    Ok(Reply::new(&result, text)?.essential_if(true).verbatim())
}
