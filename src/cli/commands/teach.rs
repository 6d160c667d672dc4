use toolhone_core::teacher::Teaching;

use crate::cli::prelude::*;
use crate::knowledge::Knowledge;
use crate::night;
use crate::report::{Depth, findings, terminal};
use crate::teach::{Scope, Teacher};

/// Find the tools that are passed over, and show the evidence
#[derive(clap::Args)]
pub struct Args {}

pub const SPECS: &[Spec] = &[Spec::of::<Teaching>(
    "teach",
    Effect::Updates,
    &["teach", "teach --filter verdict=underused --fields tool,missed,opportunities"],
)
.listing("findings")];

pub fn run(_: Args, workspace: &Workspace) -> Result<Reply> {
    let mut known = Knowledge::open(workspace)?;
    let teacher = Teacher::new(&workspace.folders, &workspace.settings);
    night::catch_up(&mut known, &Scope::default())?;
    let history = known.window().history(&Scope::default())?;
    let teaching = teacher.study(&known.catalog, &history, &known.trials)?.teaching;
    let mut page = Page::default();
    findings(&mut page, &teaching, Depth::ALL);
    terminal::health(&mut page, &teaching, Depth::ALL);
    let text = match teaching.requests {
        _ if !page.sections.is_empty() => page.to_string(),
        0 => workspace
            .advice("No requests are in the store. Read some logs with `toolhone scavenge PATH`."),
        _ => workspace.advice("No tools are in the catalog. Add some with `toolhone import`."),
    };
    Reply::answer(&teaching, text)
}
