use toolhone_base::time::DAY_MS;
use toolhone_base::{SessionId, warn};

use crate::cli::prelude::*;
use crate::forget::forget;
use crate::knowledge::Knowledge;

/// Remove events from the store and from all that was made of them, and never read them again
///
/// The logs themselves are not touched.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Args {
    /// A session's id
    #[arg(long = "session", value_name = "ID", group = "what", value_parser = session_id())]
    sessions: Vec<SessionId>,
    /// A project's folder, with those inside it; or the folder's name
    #[arg(long = "project", value_name = "PATH", group = "what", value_parser = some_text())]
    projects: Vec<String>,
    /// Everything before this date or time (UTC)
    #[arg(long, value_name = "DATE", group = "what", value_parser = date)]
    before: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    removed: usize,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output>("forget", Effect::Removes, &["forget --before 2026-10-05"])];

pub fn run(args: Args, workspace: &Context<'_>) -> Result<Reply> {
    let known = Knowledge::open(workspace)?;
    let now = workspace.now.timestamp_millis();
    if args.before > Some(now + 2 * DAY_MS) {
        let hint = "Check the year. To forget everything so far, give tomorrow's date";
        return Err(Error::usage("--before is in the future", hint));
    }
    // Logs that are yet to be written must not be swallowed.
    let before = args.before.map(|before| before.min(now + 1));
    let removed = forget(known, &args.sessions, &args.projects, before)?;
    if removed == 0 {
        warn!(
            "the store had no such event; check the spelling. Any that turn up later will be left out"
        );
    }
    let done = if workspace.global.dry_run { "Would forget" } else { "Forgot" };
    Reply::new(&Output { removed }, format!("{done} {}", count(removed, "event")))
}
