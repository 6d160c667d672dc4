use std::ffi::OsString;
use std::process::{ExitCode, ExitStatus};

use serde_json::{Map, Value};
use toolhone_base::{Level, SessionId};
use toolhone_loader::is_disabled;

use crate::cli::context::Opening;
use crate::cli::options::Global;
use crate::cli::output;
use crate::cli::prelude::*;
use crate::proxy::{self, Options};

/// Stand in front of a stdio MCP server: shorten its tool list, and journal its calls
///
/// Everything else passes through. On any fault of toolhone's, the agent gets the originals.
#[derive(clap::Args)]
pub struct Args {
    /// The server's name in the catalog
    #[arg(long, value_name = "NAME", value_parser = some_text())]
    server: String,
    /// How much of each tool the agent sees [default: `compress.level`]
    #[arg(long, value_parser = one_of::<Level>())]
    level: Option<Level>,
    /// The id of the one session that this process serves. Without it, no text on trial is served
    #[arg(long, value_name = "ID", value_parser = session_id())]
    session: Option<SessionId>,
    /// The server's command
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub const SPECS: &[Spec] = &[Spec::of::<Map<String, Value>>(
    "proxy",
    Effect::Reaches,
    &["proxy --server git --level lean -- uvx mcp-server-git"],
)];

fn complain(warning: &str) {
    output::tell(&format!("toolhone: {warning}"));
}

pub fn relay(Args { server, level, session, command }: Args, global: &Global) -> ExitCode {
    if global.dry_run {
        complain(&format!(
            "this is a dry run. A real one would start {}, and journal its calls",
            command[0].display()
        ));
        return ExitCode::SUCCESS;
    }
    let opened = (!is_disabled()).then(|| global.open(Opening::Work));
    let workspace = match opened {
        Some(Ok((workspace, _))) if workspace.folders.is_set_up() => Ok(Some(workspace)),
        Some(Ok((workspace, _))) => {
            Err(format!("{} is no workspace", workspace.folders.root.display()))
        }
        Some(Err(fault)) => Err(fault.to_string()),
        None => Ok(None),
    };
    let workspace = workspace
        .map_err(|cause| complain(&format!("{cause}, so the originals are served")))
        .unwrap_or_default();
    let level = level
        .or(workspace.as_ref().map(|workspace| workspace.settings.compress.level))
        .unwrap_or_default();
    match proxy::relay(&command, Options { workspace, server, level, session, complain }) {
        Ok(status) => status.map_or(Code::Peer.exit_status().into(), end_like),
        Err(fault) => {
            output::tell(&format!("error: {fault}\n\nhint: {}", fault.hint()));
            fault.code().exit_status().into()
        }
    }
}

/// With the server's status; or, if a signal ended it, by the same signal.
fn end_like(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        // Those that dump core would leave one of ours, which says nothing.
        use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
        if [SIGHUP, SIGINT, SIGKILL, SIGTERM].contains(&signal) {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        return ExitCode::from(128 + signal as u8);
    }
    std::process::exit(status.code().unwrap_or(1))
}
