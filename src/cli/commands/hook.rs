use std::io::BufReader;
use std::panic;
use std::process::ExitCode;

use serde_json::{Map, Value};
use toolhone_base::{json_cause, warnings};
use toolhone_clients::Client;
use toolhone_workspace::files;

use crate::cli::context::Opening;
use crate::cli::options::Global;
use crate::cli::output;
use crate::cli::prelude::*;
use crate::hook;

/// Answer a hook of Claude Code, Codex or Gemini CLI with this session's persuasive texts, or a prompt's hints
///
/// It reads the client's JSON and prints the client's JSON, or nothing. It always exits 0.
#[derive(clap::Args)]
pub struct Args {
    /// Whose hook this is [default: told from the input]
    #[arg(long, value_parser = one_of::<Client>())]
    client: Option<Client>,
    /// On a prompt's hook, add up to this many cards that fit it [default: `hook.prompt_cards`]
    #[arg(long, value_name = "N")]
    prompt_cards: Option<usize>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Map<String, Value>>("hook", Effect::Appends, &["hook --client claude-code"])];

pub fn answer(args: Args, global: &Global) -> ExitCode {
    if let Some(limit) = global.timeout {
        std::thread::spawn(move || {
            std::thread::sleep(limit);
            std::process::exit(0);
        });
    }
    match panic::catch_unwind(|| respond(&args, global)) {
        Ok(Ok(Some(response))) => drop(output::emit(format!("{response}\n").as_bytes(), 0)),
        Ok(Err(fault)) => output::tell(&format!("toolhone: {fault}. {}", fault.hint())),
        Ok(Ok(None)) | Err(_) => {}
    }
    ExitCode::SUCCESS
}

fn respond(args: &Args, global: &Global) -> Result<Option<Value>> {
    let input = files::decoded(files::standard_input()?);
    // Only as far as the object's end, since a client may leave the pipe open.
    let input = serde::Deserialize::deserialize(&mut serde_json::Deserializer::from_reader(
        BufReader::new(input),
    ))
    .map_err(|cause| {
        Error::new(
            Code::BadFile,
            format!("the input is not a hook's: {}", json_cause(&cause)),
            "Let a client run this, through `toolhone install hook`",
        )
    })?;
    let (Workspace { folders, settings, .. }, _dry_run) = global.open(Opening::Work)?;
    let prompt_cards = args.prompt_cards.unwrap_or(settings.hook.prompt_cards);
    let response = hook::respond(&folders, &settings, &input, args.client, prompt_cards);
    warnings::take().iter().for_each(|warning| output::tell(&format!("toolhone: {warning}")));
    response
}
