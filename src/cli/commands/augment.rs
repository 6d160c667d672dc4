use std::path::PathBuf;

use toolhone_core::drafts::Drafted;

use crate::by_hand;
use crate::cli::prelude::*;
use crate::knowledge::Knowledge;

/// Draft a persuasive text for each underused tool, or for the named ones
///
/// It starts no trial, and leaves alone texts that you edited and texts that are being served.
#[derive(clap::Args)]
pub struct Args {
    /// `server/name`, or a name that only one server has
    #[arg(value_name = "TOOL")]
    tools: Vec<String>,
    /// Labelled requests to draft from, as for `eval` [default: the workspace's]
    #[arg(long, value_name = "PATH")]
    requests: Option<PathBuf>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Drafted>("augment", Effect::Updates, &["augment", "augment git_diff"])
        .listing("drafts")];

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let drafted = by_hand::augment(
        Knowledge::open_to_publish(workspace)?.with_requests(args.requests),
        &args.tools,
    )?;
    let written = drafted.drafts.iter().map(|draft| {
        let note = match draft.replay {
            Some(score) if score.wins + score.steals > 0 => format!(
                "by its words alone it wins {} and steals {}",
                count(score.wins, "request"),
                score.steals
            ),
            Some(_) => "written".into(),
            None if draft.edited => "yours, left as it is".into(),
            None => "left as it is".into(),
        };
        format!("{}: {}; {note}\n", draft.path, count(draft.tokens, "token"))
    });
    let declined = drafted
        .declined
        .iter()
        .map(|declined| format!("{}: no draft, because {}\n", declined.tool, declined.reason));
    let text: String = written.chain(declined).collect();
    Reply::new(
        &drafted,
        if text.is_empty() {
            "No tool is underused. Name one to draft for it all the same.".into()
        } else {
            text
        },
    )
}
