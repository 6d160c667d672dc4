use super::{Effect, Reply, Spec};
use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::report::terminal::{self, Depth};
use crate::teacher::Teaching;
use crate::text::Page;
use crate::workspace::Workspace;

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
    let teaching = Pipeline::open(workspace)?.teach()?;
    let mut page = Page::default();
    terminal::findings(&mut page, &teaching, Depth::ALL);
    terminal::health(&mut page, &teaching, Depth::ALL);
    let text = match teaching.requests {
        _ if !page.sections.is_empty() => page.to_string(),
        0 => "No requests are in the store. Read some logs with `toolhone scavenge PATH`.".into(),
        _ => "No tools are in the catalog. Add some with `toolhone import`.".into(),
    };
    Ok(Reply::new(&teaching, text)?.essential_if(true))
}
