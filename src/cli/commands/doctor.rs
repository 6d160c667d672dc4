use toolhone_workspace::here;

use crate::cli::prelude::*;
use crate::doctor::{self, Check, Health};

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
    let mut checks =
        doctor::examine(&workspace.folders, &workspace.settings, workspace.now, &here()?);
    for fix in checks.iter_mut().flat_map(|check| &mut check.fix) {
        *fix = workspace.advice(fix);
    }
    let healthy = checks.iter().all(|check| check.status != Health::Failed);
    let line = |Check { name, status, detail, fix }: &Check| {
        format!(
            "{status:<8}{name}: {detail}\n{}",
            fix.as_ref().map_or(String::new(), |fix| format!("        {fix}\n"))
        )
    };
    let text: String = checks.iter().map(line).collect();
    Reply::of_check(&Output { healthy, checks }, text, healthy)
}
