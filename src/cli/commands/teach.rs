use super::Reply;
use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::report::terminal::{self, Depth, Page};
use crate::workspace::Workspace;

/// Find the tools that are passed over, and show the evidence
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, workspace: &Workspace) -> Result<Reply> {
    let teaching = Pipeline::open(workspace)?.teach()?;
    let mut page = Page::default();
    terminal::findings(&mut page, &teaching, Depth::ALL);
    terminal::health(&mut page, &teaching, Depth::ALL);
    if page.0.is_empty() {
        page.0 = match teaching.requests {
            0 => {
                "No requests are in the store. Read some logs with `toolhone scavenge PATH`.".into()
            }
            _ => "No tools are in the catalog. Add some with `toolhone import`.".into(),
        };
    }
    Ok(Reply::new(&teaching, page.0)?.essential_if(true))
}
