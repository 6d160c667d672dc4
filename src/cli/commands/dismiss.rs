use toolhone_base::ToolId;

use crate::cli::prelude::*;
use crate::knowledge::Knowledge;
use crate::teach;

/// Stop reporting a tool as underused, for good
#[derive(clap::Args)]
pub struct Args {
    /// `server/name`, or a name that only one server has
    tool: String,
    /// Why, for whoever reads the report later
    #[arg(long, default_value = "")]
    reason: String,
    /// Report the tool again
    #[arg(long, conflicts_with = "reason")]
    undo: bool,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    tool: ToolId,
    dismissed: bool,
}

pub const SPECS: &[Spec] = &[Spec::of::<Output>(
    "dismiss",
    Effect::Updates,
    &["dismiss git_log --reason 'the shell is fine'"],
)];

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let known = Knowledge::open(workspace)?;
    let tool = known.tool_id(&args.tool)?;
    teach::correct(known.folders, |corrections| match args.undo {
        true => drop(corrections.dismissed.remove(&tool)),
        false => drop(corrections.dismissed.insert(tool.clone(), args.reason)),
    })?;
    let text = format!(
        "{tool} will {}be reported from the next night on",
        if args.undo { "" } else { "not " }
    );
    Reply::new(&Output { tool, dismissed: !args.undo }, text)
}
