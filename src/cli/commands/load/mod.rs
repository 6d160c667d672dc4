mod block;

use std::path::PathBuf;

use toolhone_base::{Level, SessionId};
use toolhone_loader::{Description, Loaded};

use crate::cli::prelude::*;
use crate::publish::snapshot_or_originals;

/// Print a session's tool descriptions, and record which side of each trial it is on
#[derive(clap::Args)]
pub struct Args {
    /// The id that the session has in the logs. Without it, no text that is on trial is served
    #[arg(long, value_name = "ID", value_parser = session_id())]
    session: Option<SessionId>,
    /// index prints each card; the others print a description and a schema [default: index]
    #[arg(long, value_parser = one_of::<Level>())]
    level: Option<Level>,
    /// Write the persuasive texts into a marked block of this file; with --level, every tool
    #[arg(long, value_name = "FILE", conflicts_with = "session")]
    into: Option<PathBuf>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Loaded>("load", Effect::Appends, &["load --session s1", "load --into AGENTS.md"])
        .listing("tools")];

pub fn run(args: Args, Workspace { folders, settings, .. }: &Workspace) -> Result<Reply> {
    let (mut snapshot, level) =
        snapshot_or_originals(folders, settings, args.level.unwrap_or(Level::Index))?;
    snapshot.tools.retain(|tool| !tool.learnt || args.into.is_none());
    let mut loaded = snapshot.load(folders, args.session.as_ref(), level, "load");
    let server = |tool: &Description| tool.tool.split('/').next().unwrap_or_default().to_owned();
    // Names are unique only within a server.
    let needs_headings = loaded.tools.first().map(server) != loaded.tools.last().map(server);
    if args.into.is_some() && args.level.is_none() {
        // The client has the tools already, so a card would only add to the bill.
        loaded = loaded.tools.into_iter().filter(Description::is_augmented).collect();
    }
    let mut blocks = Vec::new();
    for tools in loaded.tools.chunk_by(|a, b| server(a) == server(b)) {
        blocks.extend(needs_headings.then(|| format!("# {}", server(&tools[0]))));
        blocks.extend(tools.iter().map(|tool| tool.text.clone()));
    }
    let Some(file) = args.into else {
        return Ok(Reply::answer(&loaded, blocks.join("\n\n"))?.verbatim());
    };
    let state = if block::write(&file, &blocks.join("\n\n"))? { "now" } else { "already" };
    Reply::new(
        &loaded,
        format!(
            "{} {state} has {}, {}",
            file.display(),
            count(loaded.tools.len(), "text"),
            count(loaded.tokens, "token")
        ),
    )
}
