use super::Reply;
use crate::error::Result;
use crate::experiment::Trial;
use crate::pipeline::{self, Pipeline, REPORT_FILE};
use crate::report::Report;
use crate::report::terminal::{self, Depth};
use crate::workspace::Workspace;
use crate::workspace::files::Stored;

/// Show the last night's report
#[derive(clap::Args)]
pub struct Args {
    /// Show every item, with its evidence, and not only the first few
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let level = workspace.settings.compress.level;
    let report = match Report::read(&workspace.state(REPORT_FILE))? {
        // A person may have started or stopped a trial since.
        Some(Report { mut night, generated, changes, .. }) => {
            night.experiments =
                pipeline::read_trials(workspace)?.trials.iter().map(Trial::summary).collect();
            Report { changes, ..Report::new(night, None, level, generated) }
        }
        None => Report::new(Pipeline::open(workspace)?.survey()?, None, level, workspace.now),
    };
    Ok(Reply::new(
        &report,
        terminal::report(&report, if args.all { Depth::ALL } else { Depth::SCREEN }),
    )?
    .essential_if(true))
}
