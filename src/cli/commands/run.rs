use std::path::PathBuf;

use toolhone_base::warnings::OrWarn;
use toolhone_clients::Program;

use crate::apply::Ledger;
use crate::cli::prelude::*;
use crate::knowledge::Knowledge;
use crate::night;
use crate::report::{REPORT, Report};

/// Do a whole night: read logs, find underuse, write cards and drafts, judge trials, publish
#[derive(clap::Args, Default)]
pub struct Args {
    /// Logs to read besides tool-usage-metrics/ and the configured sources; `-` is standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Report>("run", Effect::Updates, &["run", "run --quiet ~/.claude/projects"])];

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    let mut known = Knowledge::open_to_publish(context)?;
    Program::running().and_then(|program| program.refresh_copy()).or_warn();
    let earlier = REPORT.read_if_whole(&context.folders)?;
    let last_night = earlier.as_ref().map(|report| &report.night);
    let night =
        night::run(&mut known, &args.paths, last_night, |step| context.global.narrate(step))?;
    let mut report =
        Report::new(night, earlier.as_ref(), context.settings.compress.level, context.now);
    report.leave_out(&Ledger::in_force(&context.folders)?);
    REPORT.write(&context.folders, &report)?;
    if context.is_personal() {
        report.make_personal();
    }
    let reply = Reply::new(&report, super::report::in_words(&report, context.is_detailed()))?;
    Ok(Reply { is_essential: report.is_news(earlier.as_ref()), ..reply })
}
