use std::path::PathBuf;

use crate::cli::prelude::*;
use crate::knowledge::Knowledge;
use crate::night;
use crate::report::data;
use crate::scavenge::Scavenged;

/// Read what is new in the logs into the store
///
/// Formats are recognised by content, also in gzip and zstd files. A line or a document may have
/// up to 256 MiB and 128 levels. Secrets are redacted, and tool results are not kept.
#[derive(clap::Args)]
pub struct Args {
    /// Logs to read besides tool-usage-metrics/ and the configured sources; `-` is standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub const SPECS: &[Spec] = &[Spec::of::<Scavenged>(
    "scavenge",
    Effect::Updates,
    &["scavenge", "scavenge ~/.claude/projects"],
)];

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let mut known = Knowledge::open(workspace)?;
    let mut scavenged = night::read_logs(&mut known, &args.paths)?;
    scavenged.total(known.store.totals(), &known.catalog, &workspace.settings.scavenge);
    Reply::new(&scavenged, data(&scavenged, true).join("\n"))
}
