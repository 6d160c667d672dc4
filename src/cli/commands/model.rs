use clap::Subcommand;
use serde_json::json;

use super::Reply;
use crate::error::Result;
use crate::judge::embedding;
use crate::pipeline::studying;
use crate::workspace::Workspace;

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

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let (Action::Fetch { hub }, folder) = (args.action, studying::model_folder(workspace));
    workspace.create_state()?;
    embedding::fetch(&hub, &folder)?;
    let next = if workspace.settings.judge.embeddings {
        ""
    } else {
        " To use it, set `embeddings = true` under [judge] in toolhone.toml."
    };
    Reply::new(
        &json!({"path": workspace.show(&folder)}),
        format!("The model is in {}.{next}", workspace.show(&folder)),
    )
}
