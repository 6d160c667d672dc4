use std::env;
use std::ffi::OsString;
use std::process::{ExitCode, ExitStatus};

use serde_json::{Map, Value};
use toolhone_base::{Level, SessionId};
use toolhone_loader::is_disabled;
use toolhone_net::web;

use crate::cli::context::Opening;
use crate::cli::options::Global;
use crate::cli::output::{self, complain};
use crate::cli::prelude::*;
use crate::cli::values::{header_from_variable, is_web_address};
use crate::proxy::{self, Options};

/// Stand in front of an MCP server: shorten its tool list, and journal its calls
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
    /// In place of a command: the address of a remote server, or a variable that holds it
    #[arg(long, conflicts_with = "command", value_parser = web_address)]
    url: Option<String>,
    /// A header for that server, with the environment variable that holds its value
    #[arg(long = "header", value_name = "NAME=VARIABLE", requires = "url")]
    headers: Vec<String>,
    /// The environment variable that holds a bearer token for that server
    #[arg(long, value_name = "VARIABLE", requires = "url")]
    bearer: Option<String>,
    /// The server's command
    #[arg(last = true, required_unless_present = "url")]
    command: Vec<OsString>,
}

pub const SPECS: &[Spec] = &[Spec::of::<Map<String, Value>>(
    "proxy",
    Effect::Reaches,
    &["proxy --server git --level lean -- uvx mcp-server-git"],
)];

pub fn relay(
    Args { server, level, session, url, headers, bearer, command }: Args,
    global: &Global,
) -> ExitCode {
    if global.dry_run {
        let reach = url.map_or_else(
            || format!("start {}", command[0].display()),
            |url| format!("call {}", web::origin(&url)),
        );
        complain(&format!("this is a dry run. A real one would {reach}, and journal its calls"));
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
    let options = Options { workspace, server, level, session, complain };
    let ended = match url {
        Some(url) => proxy::relay_remote(&url, given_headers(&headers, bearer), options)
            .map(|()| ExitCode::SUCCESS),
        None => proxy::relay(&command, options)
            .map(|it| it.map_or(Code::Peer.exit_status().into(), end_like)),
    };
    match ended {
        Ok(status) => status,
        Err(fault) => {
            output::tell(&format!("error: {fault}\n\nhint: {}", fault.hint()));
            fault.code().exit_status().into()
        }
    }
}

fn web_address(written: &str) -> Result<String, &'static str> {
    let address =
        Some(written.to_owned()).filter(|it| is_web_address(it)).or_else(|| env::var(written).ok());
    address
        .filter(|it| is_web_address(it))
        .ok_or("expected an http or https address, or a variable that holds one")
}

/// As in a client, a header whose variable is not set is left out.
fn given_headers(named: &[String], bearer: Option<String>) -> Vec<(String, String)> {
    let bearer = bearer.map(|variable| header_from_variable(&format!("Authorization={variable}")));
    let bearer = bearer.map(|header| header.map(|(name, token)| (name, format!("Bearer {token}"))));
    let headers = named.iter().map(|written| header_from_variable(written)).chain(bearer);
    headers
        .flat_map(|header| {
            header.inspect_err(|fault| complain(&format!("{fault}, so it is left out")))
        })
        .collect()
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
