use toolhone_workspace::layers::Setting;
use toolhone_workspace::places;

use crate::cli::prelude::*;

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
        format!(
            "{:<50} # {}\n",
            format!("{key} = {value}"),
            workspace.folders.show(origin.as_ref())
        )
    };
    let text: String = settings.iter().map(line).collect();
    let output = Output {
        workspace: workspace.folders.root.display().to_string(),
        user_file: places::user_file().map(|path| path.display().to_string()),
        settings,
    };
    Ok(Reply::answer(&output, text)?.verbatim())
}
