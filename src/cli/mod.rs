//! The command line. The only module that prints.

mod commands;
mod context;
mod help;
mod in_turn;
mod lists;
mod options;
mod output;
mod prelude;
mod reply;
mod screen;
mod spec;
mod values;

use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use clap::error::ErrorKind;
use clap::{ArgMatches, ColorChoice, CommandFactory, FromArgMatches, Parser};
use commands::Command;
use context::{Context, Opening};
use itertools::Itertools;
use options::{Global, Mode};
use output::{Aside, Printer};
use reply::Reply;
use spec::Program;
use toolhone_base::{Code, Error, Result, warnings};
use toolhone_workspace::Workspace;

/// Tunes the descriptions of AI agents' tools from evidence.
///
/// With no command it runs a night and prints the report: in the workspace if there is one here,
/// and else in your personal one, on the transcripts of your coding agents.
#[derive(Parser)]
#[command(name = "toolhone", version, max_term_width = 100, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Option<Command>,
}

static PROGRAM: Program = Program { parser: Cli::command, specs: commands::SPECS, run };

fn run(words: Vec<String>, workspace: &Workspace) -> Result<Result<Reply>, clap::Error> {
    let Cli { global, command } = Cli::try_parse_from(words)?;
    Ok(command.unwrap_or_default().run(&Context { workspace, global: &global, program: &PROGRAM }))
}

/// Whether the one answer has been given, by the command or by its time limit.
static ANSWERED: Mutex<bool> = Mutex::new(false);

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let started = Instant::now();
    let words = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words: Vec<String> = words.take_while(|word| word != "--").collect();
    let has = |flag: &str| words.iter().any(|word| word == flag);
    let (no_color, dry_run) = (has("--no-color"), has("--dry-run"));
    let mut printer =
        Printer { mode: Mode::Text, quiet: false, no_color, dry_run, spec: None, started };
    let parser =
        Cli::command().color(if printer.no_color { ColorChoice::Never } else { ColorChoice::Auto });
    let parser = if has("--help") || has("-h") || words == ["help"] {
        help::grouped(parser)
    } else {
        parser
    };
    let parsed = parser
        .try_get_matches()
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, name_in(&matches))));
    let (Cli { mut global, command }, mut name) = match parsed {
        Ok((Cli { global: Global { schema: true, .. }, .. }, name)) => return explain(&name, true),
        Ok((Cli { global: Global { help_agent: true, .. }, .. }, name)) => {
            return explain(&name, false);
        }
        Ok(parsed) => parsed,
        // A command's description needs none of its arguments.
        Err(_) if has("--schema") || has("--help-agent") => {
            return explain(&name_despite_errors(), has("--schema"));
        }
        Err(refusal) => {
            return refuse(
                &refusal,
                Printer { mode: options::mode(&words, None).unwrap_or(Mode::Text), ..printer },
            );
        }
    };
    if command.is_none() {
        global.personal |= global.dir.is_none() && !Workspace::is_at_hand();
        name = "run".into();
    }
    (printer.quiet, printer.dry_run) = (global.quiet, global.dry_run);
    printer.spec = PROGRAM.spec(&name);
    let mut aside = Aside::default();
    let reply = match command.unwrap_or_default() {
        // These stand between an agent and its tools, so they must go on whatever is wrong.
        Command::Hook(args) => return commands::hook::answer(args, &global),
        Command::Proxy(args) => return commands::proxy::relay(args, &global),
        command => options::mode(&words, Some(&global)).and_then(|mode| {
            printer.mode = mode;
            if let Some(limit) = global.timeout.filter(|_| !matches!(command, Command::Serve(_))) {
                // A server's own limit, which says more, gets its turn first.
                let grace = Duration::from_secs(if command.waits_for_servers() { 2 } else { 0 });
                give_up_after(limit, grace, printer.clone());
            }
            execute(command, &global, &printer, &mut aside)
        }),
    };
    *ANSWERED.lock().unwrap_or_else(PoisonError::into_inner) = true;
    printer.print(reply, &aside)
}

fn execute(
    command: Command,
    global: &Global,
    printer: &Printer,
    aside: &mut Aside,
) -> Result<Reply> {
    let spec = printer.spec.ok_or_else(|| Error::internal("the command has no description"))?;
    let listing = global.listing();
    listing.check(spec)?;
    let (workspace, dry_run) = global.open(match command {
        Command::Init(_) => Opening::SetUp,
        Command::Allow(_) => Opening::Allow,
        _ => Opening::Work,
    })?;
    if global.personal {
        workspace.settle_personal()?;
    }
    let reply = command.run(&Context { workspace: &workspace, global, program: &PROGRAM });
    let mut reply = reply.map_err(|error| {
        let hint = workspace.advice(error.hint());
        error.with_hint(hint)
    });
    aside.warnings = warnings::take().iter().map(|warning| workspace.advice(warning)).collect();
    aside.plan = dry_run.map(|dry_run| dry_run.finish(&workspace.folders)).unwrap_or_default();
    if let Ok(reply) = &mut reply {
        aside.shaped = listing.apply(spec, reply);
    }
    reply
}

/// Ends the process as a crash would, which every change is made to survive.
fn give_up_after(limit: Duration, grace: Duration, printer: Printer) {
    thread::spawn(move || {
        thread::sleep((limit + grace).saturating_sub(printer.started.elapsed()));
        let answered = ANSWERED.lock().unwrap_or_else(PoisonError::into_inner);
        if !*answered {
            let message = format!("not done within {} s", limit.as_secs_f64());
            printer.print(
                Err(Error::new(Code::TimedOut, message, "Allow more time with --timeout")),
                &Aside::default(),
            );
            std::process::exit(Code::TimedOut.exit_status().into());
        }
    });
}

fn name_in(matches: &ArgMatches) -> String {
    let names = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    names.map(|(name, _)| name).join(" ")
}

fn name_despite_errors() -> String {
    Cli::command()
        .ignore_errors(true)
        .try_get_matches()
        .map(|matches| name_in(&matches))
        .unwrap_or_default()
}

fn explain(name: &str, as_schema: bool) -> ExitCode {
    let said =
        if as_schema { format!("{:#}\n", PROGRAM.schema(name)) } else { PROGRAM.signatures(name) };
    output::emit(said.as_bytes(), 0)
}

/// Help, the version, or a usage error in the form that was asked for.
fn refuse(refusal: &clap::Error, printer: Printer) -> ExitCode {
    let is_answer = matches!(refusal.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion);
    let name = if is_answer { String::new() } else { name_despite_errors() };
    // To a client, a hook's status 2 means "block this prompt".
    let is_hook = name == "hook";
    if is_answer || is_hook || !matches!(printer.mode, Mode::Json | Mode::Jsonl) {
        // A closed pipe is no failure.
        let _ = refusal.print();
        return ExitCode::from(if is_answer || is_hook { 0 } else { Code::Usage.exit_status() });
    }
    let mut paragraphs = values::paragraphs(refusal);
    let message = paragraphs.next().unwrap_or_default();
    let tip = paragraphs.find_map(|paragraph| paragraph.strip_prefix("tip: ").map(str::to_owned));
    let spec = PROGRAM.spec(&name);
    let error = Error::new(Code::Usage, message, tip.unwrap_or("See the command's --help".into()));
    Printer { spec, ..printer }.print(Err(error), &Aside::default())
}
