use schemars::JsonSchema;
use serde::Serialize;

use super::{Effect, Reply, Spec};
use crate::error::Result;
use crate::workspace::Workspace;
use crate::workspace::layers::{self, Setting};

/// Show each setting's value, and where it came from
///
/// --set comes first, then TOOLHONE_SECTION_KEY, the workspace's toolhone.toml, and your own file.
#[derive(clap::Args)]
pub struct Args {}

#[derive(Serialize, JsonSchema)]
struct Output {
    workspace: String,
    user_file: Option<String>,
    settings: Vec<Setting>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output>("config", Effect::Reads, &["config", "config --filter origin!=default"])
        .listing("settings")];

pub fn run(_: Args, workspace: &Workspace) -> Result<Reply> {
    let settings = workspace.layers.explain(&workspace.settings);
    let line = |Setting { key, value, origin }: &Setting| {
        format!("{:<50} # {}\n", format!("{key} = {value}"), workspace.show(origin.as_ref()))
    };
    let text: String = settings.iter().map(line).collect();
    let output = Output {
        workspace: workspace.root.display().to_string(),
        user_file: layers::user_file().map(|path| path.display().to_string()),
        settings,
    };
    Ok(Reply::new(&output, text)?.essential_if(true).verbatim())
}
