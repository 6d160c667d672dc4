use schemars::JsonSchema;
use serde::Serialize;

use super::{Effect, Reply, Spec, here};
use crate::doctor::{self, Check, Health};
use crate::error::Result;
use crate::workspace::Workspace;

/// Check that the night runs, logs arrive and texts reach sessions; exits 1 if not
#[derive(clap::Args)]
pub struct Args {}

#[derive(Serialize, JsonSchema)]
struct Output {
    healthy: bool,
    checks: Vec<Check>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output>("doctor", Effect::Reads, &["doctor"]).listing("checks")];

pub fn run(_: Args, workspace: &Workspace) -> Result<Reply> {
    let checks = doctor::examine(workspace, &here()?);
    let healthy = checks.iter().all(|check| check.status != Health::Failed);
    let line = |Check { name, status, detail, fix }: &Check| {
        format!(
            "{status:<8}{name}: {detail}\n{}",
            fix.as_ref().map_or(String::new(), |fix| format!("        {fix}\n"))
        )
    };
    let text: String = checks.iter().map(line).collect();
    Ok(Reply::new(&Output { healthy, checks }, text)?
        .essential_if(!healthy)
        .with_status(u8::from(!healthy)))
}
