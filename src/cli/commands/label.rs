use toolhone_base::ToolId;

use crate::cli::prelude::*;
use crate::knowledge::Knowledge;
use crate::teach;

/// Say which tool really fitted a request, in place of the judge and the log
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("answer").required(true))]
pub struct Args {
    /// A request's id, as `teach` shows it beside each sample
    #[arg(value_parser = |id: &str| u64::from_str_radix(id, 16).map_err(|_| "expected 16 hexadecimal digits"))]
    request: u64,
    /// The tool that fitted
    #[arg(group = "answer")]
    tool: Option<String>,
    /// No tool fitted
    #[arg(long, group = "answer")]
    none: bool,
    /// Remove the label
    #[arg(long, group = "answer")]
    undo: bool,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    request_id: String,
    tool: Option<ToolId>,
    labelled: bool,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output>("label", Effect::Updates, &["label 00000000000000ff --undo"])];

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let (known, request) = (Knowledge::open(workspace)?, format!("{:016x}", args.request));
    let tool = args.tool.map(|tool| known.tool_id(&tool)).transpose()?;
    let mut is_stored = args.undo;
    known.store.parts(..).scan(|event| is_stored |= event.request.id == args.request)?;
    if !is_stored {
        return Err(Error::usage(
            format!("the store has no request {request}"),
            "Copy an id from `toolhone teach`",
        ));
    }
    teach::correct(known.folders, |corrections| match args.undo {
        true => drop(corrections.labels.remove(&request)),
        false => drop(corrections.labels.insert(request.clone(), tool.clone())),
    })?;
    let answer =
        if args.undo { "what the evidence shows" } else { tool.as_deref().unwrap_or("no tool") };
    let text = format!("Request {request} counts for {answer}");
    Reply::new(&Output { request_id: request, tool, labelled: !args.undo }, text)
}
