//! The command line. The only module that prints.

mod commands;
mod output;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, FromArgMatches, Parser};

use crate::error::{Code, Error};
use crate::workspace::Workspace;
use commands::Command;
use output::{Mode, Printer, Reply};

/// Tunes the descriptions of AI agents' tools from evidence.
#[derive(Parser)]
#[command(
    name = "toolhone",
    version,
    max_term_width = 100,
    args_override_self = true,
    arg_required_else_help = true
)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// The workspace [default: the nearest folder with toolhone.toml, else this one]
    #[arg(short = 'C', long = "dir", global = true, env = "TOOLHONE_DIR", value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print one JSON object: {"ok", "result" or "error", "meta"}
    #[arg(long, global = true)]
    json: bool,
    /// Print only warnings and errors; with `run`, also the report if a person should look
    #[arg(short, long, global = true)]
    quiet: bool,
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let started = Instant::now();
    let parsed = Cli::command().try_get_matches().and_then(|matches| {
        let name = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand())
            .map(|(name, _)| name);
        Ok((Cli::from_arg_matches(&matches)?, name.collect::<Vec<_>>().join(" ")))
    });
    let (Cli { global, command }, name) = match parsed {
        Ok(parsed) => parsed,
        Err(refusal) => return refuse(&refusal, started),
    };
    let printer = Printer {
        mode: if global.json { Mode::Json } else { Mode::Text },
        quiet: global.quiet,
        command: name,
        started,
    };
    match Workspace::open(global.dir.as_deref()) {
        Ok(workspace) => {
            let reply = command.run(&workspace);
            printer.print(reply, &workspace.warnings())
        }
        Err(error) => printer.print(Err(error), &[]),
    }
}

/// Help, the version, or a usage error in the form that was asked for.
fn refuse(refusal: &clap::Error, started: Instant) -> ExitCode {
    let wants_json = std::env::args_os()
        .take_while(|argument| argument != "--")
        .any(|argument| argument == "--json");
    if !wants_json || matches!(refusal.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
        // A closed pipe is no failure.
        let _ = refusal.print();
        return ExitCode::from(if refusal.use_stderr() { Code::Usage.exit_status() } else { 0 });
    }
    let explanation = refusal.render().to_string();
    let mut paragraphs = explanation.split("\n\n").map(crate::text::one_line);
    let message = paragraphs.next().unwrap_or_default().trim_start_matches("error: ").to_owned();
    let tip = paragraphs.find_map(|paragraph| paragraph.strip_prefix("tip: ").map(str::to_owned));
    let error = Error::new(Code::Usage, message, tip.unwrap_or("See the command's --help".into()))
        .with_example("toolhone --help");
    Printer { mode: Mode::Json, quiet: false, command: String::new(), started }
        .print(Err::<Reply, _>(error), &[])
}
