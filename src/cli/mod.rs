//! The command line. The only module that prints.

mod commands;
mod lists;
mod options;
mod output;
mod screen;
mod spec;

use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use clap::error::ErrorKind;
use clap::{ArgMatches, ColorChoice, CommandFactory, FromArgMatches, Parser};

use crate::error::{Code, Error, Result};
use crate::text;
use crate::workspace::Workspace;
use crate::workspace::rehearsal::Rehearsal;
use commands::Command;
use options::{Context, Global, Mode};
use output::{Aside, Printer, Reply};

/// Tunes the descriptions of AI agents' tools from evidence.
///
/// With no command it runs a night and prints the report: in the workspace if there is one here,
/// and else in your personal one, on the transcripts of Claude Code, Codex and Gemini CLI.
#[derive(Parser)]
#[command(name = "toolhone", version, max_term_width = 100, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Option<Command>,
}

/// Whether the one answer has been given, by the command or by its time limit.
static ANSWERED: Mutex<bool> = Mutex::new(false);

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let started = Instant::now();
    let words = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words: Vec<String> = words.take_while(|word| word != "--").collect();
    let has = |flag: &str| words.iter().any(|word| word == flag);
    let mut printer = Printer {
        mode: Mode::Text,
        quiet: false,
        no_color: has("--no-color"),
        dry_run: has("--dry-run"),
        spec: None,
        started,
    };
    let parser =
        Cli::command().color(if printer.no_color { ColorChoice::Never } else { ColorChoice::Auto });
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
    printer.spec = commands::specs().find(|spec| spec.name == name);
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
    let (spec, listing) = (
        printer.spec.ok_or_else(|| Error::internal("the command has no description"))?,
        global.listing(),
    );
    listing.check(spec)?;
    let (workspace, rehearsal) = open(
        global,
        match command {
            Command::Init(_) => Purpose::SetUp,
            Command::Allow(_) => Purpose::Allow,
            _ => Purpose::Work,
        },
    )?;
    if global.personal {
        workspace.settle_personal()?;
    }
    let mut reply = command.run(&Context { workspace: &workspace, global });
    aside.warnings = workspace.warnings();
    aside.plan = rehearsal.map(|rehearsal| rehearsal.finish(&workspace)).unwrap_or_default();
    if let Ok(reply) = &mut reply {
        aside.shaped = listing.apply(spec, reply);
    }
    reply
}

#[derive(PartialEq)]
enum Purpose {
    Work,
    /// The folder need not exist yet.
    SetUp,
    /// The workspace need not be allowed yet.
    Allow,
}

fn open(global: &Global, purpose: Purpose) -> Result<(Workspace, Option<Rehearsal>)> {
    let mut workspace = match global.dir.as_deref() {
        Some(named)
            if global.personal
                && env::var_os("TOOLHONE_DIR").as_deref() != Some(named.as_os_str()) =>
        {
            return Err(Error::new(
                Code::Usage,
                "-g and -C each choose a workspace",
                "Give one of them",
            ));
        }
        _ if global.personal => Workspace::personal(&global.settings)?,
        Some(new) if purpose == Purpose::SetUp && !new.exists() => {
            Workspace::at(std::path::absolute(new).map_err(Error::internal)?, &global.settings)?
        }
        folder => Workspace::open(folder, &global.settings)?,
    };
    if purpose != Purpose::Allow {
        workspace.check_allowance()?;
    }
    if global.verbose > 0 {
        workspace.narrator =
            Some(|step| output::tell(&format!("{} {step}", chrono::Utc::now().format("%T%.3f"))));
        workspace.step(&format!("in {}", workspace.root.display()));
    }
    let rehearsal = global.dry_run.then(|| Rehearsal::begin(&mut workspace)).transpose()?;
    Ok((workspace, rehearsal))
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
    names.map(|(name, _)| name).collect::<Vec<_>>().join(" ")
}

fn name_despite_errors() -> String {
    Cli::command()
        .ignore_errors(true)
        .try_get_matches()
        .map(|matches| name_in(&matches))
        .unwrap_or_default()
}

fn explain(name: &str, as_schema: bool) -> ExitCode {
    let root = Cli::command();
    let said = if as_schema {
        format!("{:#}\n", spec::schema(&root, name))
    } else {
        spec::signatures(&root, name)
    };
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
    let explanation = refusal.render().to_string();
    let mut paragraphs = explanation.split("\n\n").map(text::one_line);
    let message = paragraphs.next().unwrap_or_default().trim_start_matches("error: ").to_owned();
    let tip = paragraphs.find_map(|paragraph| paragraph.strip_prefix("tip: ").map(str::to_owned));
    let spec = commands::specs().find(|spec| spec.name == name);
    let error = Error::new(Code::Usage, message, tip.unwrap_or("See the command's --help".into()));
    Printer { spec, ..printer }.print(Err(error), &Aside::default())
}
