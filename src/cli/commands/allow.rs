use crate::catalog;
use crate::cli::prelude::*;

/// Let this workspace's settings start a program, send data, open a gate or write outside it
///
/// Read its toolhone.toml and its manifest first. If such a setting changes, it needs your leave again.
#[derive(clap::Args)]
pub struct Args {
    /// Take the leave back
    #[arg(long)]
    revoke: bool,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// Each setting with its value.
    allowed: Vec<String>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output>("allow", Effect::Updates, &["allow", "allow --revoke"])];

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    if args.revoke {
        workspace.revoke()?;
        return Reply::new(&Output { allowed: Vec::new() }, "This workspace is allowed nothing.");
    }
    let line = |(key, value)| text::redact(&format!("{key} = {value}")).into_owned();
    let tools =
        catalog::load_despite_mistakes(&workspace.folders, &workspace.settings.aliases)?.tools;
    let ungated = tools.iter().filter(|tool| tool.guidance.gated == Some(false));
    let allowed: Vec<String> =
        workspace.allow(ungated.map(|tool| &tool.id))?.into_iter().map(line).collect();
    let text = match allowed.is_empty() {
        true => "This workspace asks for nothing that needs your leave.".into(),
        false => format!("Allowed:\n  {}", allowed.join("\n  ")),
    };
    Ok(Reply::new(&Output { allowed }, text)?.verbatim())
}
