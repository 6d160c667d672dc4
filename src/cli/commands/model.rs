use clap::Subcommand;
use toolhone_models::embedding;
use toolhone_net::web;
use toolhone_workspace::allowance::Written;
use toolhone_workspace::dry_run;

use crate::cli::prelude::*;

/// Manage the optional sentence-embedding model
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Download all-MiniLM-L6-v2 (90 MB). No other command downloads anything
    Fetch {
        /// A Hugging Face hub or mirror
        #[arg(long, env = "HF_ENDPOINT", default_value = "https://huggingface.co")]
        hub: String,
    },
}

#[derive(Serialize, JsonSchema)]
struct Output {
    path: String,
}

pub const SPECS: &[Spec] = &[Spec::of::<Output>("model fetch", Effect::Reaches, &["model fetch"])];

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let (Action::Fetch { hub }, folder) = (args.action, workspace.folders.model_folder());
    if dry_run::withholds(
        "download",
        &workspace.folders.show(&folder),
        format!("from {}", web::origin(&hub)),
    ) {
        return Reply::new(&Output { path: workspace.folders.show(&folder) }, "");
    }
    workspace.may_write(Written::Model)?;
    workspace.folders.create_state()?;
    embedding::fetch(&hub, &folder)?;
    let next = if workspace.settings.judge.embeddings {
        ""
    } else {
        " To use it, set `embeddings = true` under [judge] in toolhone.toml."
    };
    Reply::new(
        &Output { path: workspace.folders.show(&folder) },
        format!("The model is in {}.{next}", workspace.folders.show(&folder)),
    )
}
