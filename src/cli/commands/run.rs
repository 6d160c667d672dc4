use std::path::PathBuf;

use super::{Context, Effect, Reply, Spec};
use crate::error::{Code, Result};
use crate::pipeline::{Pipeline, REPORT_FILE};
use crate::report::Report;
use crate::workspace::files::Stored;

/// Do a whole night: read logs, find underuse, write cards and drafts, judge trials, publish
#[derive(clap::Args, Default)]
pub struct Args {
    /// Logs to read besides tool-usage-metrics/ and the configured sources; `-` is standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Report>("run", Effect::Updates, &["run", "run --quiet ~/.claude/projects"])];

pub fn run(args: Args, workspace: &Context<'_>) -> Result<Reply> {
    let mut pipeline = Pipeline::open_to_publish(workspace)?;
    let path = workspace.state(REPORT_FILE);
    let earlier = match Report::read(&path) {
        Err(damaged) if damaged.code() == Code::DamagedState => None,
        other => other?,
    };
    let mut report = Report::new(
        pipeline.night(&args.paths, earlier.as_ref().map(|earlier| &earlier.night))?,
        earlier.as_ref(),
        workspace.settings.compress.level,
        workspace.now,
    );
    report.write(&path)?;
    if workspace.is_personal() {
        report.make_personal();
    }
    Ok(Reply::new(&report, super::report::in_words(&report, workspace.is_detailed()))?
        .essential_if(report.is_news(earlier.as_ref())))
}
