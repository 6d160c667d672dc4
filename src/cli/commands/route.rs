use std::ffi::OsString;

use serde_json::Value;
use toolhone_base::json_cause;
use toolhone_core::Tool;
use toolhone_net::mcp;

use super::discover::Situation;
use crate::cli::prelude::*;
use crate::cli::values::given;
use crate::route::{Execution, Policy, Request, Round, Routed, route};

/// Pick one tool for a request, review the pick and gate it; with --execute, also call it
///
/// A result feeds the next round, three times at most. `audit` lists every stage afterwards.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    situation: Situation,
    /// Consider only this server's tools
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// The call's arguments, once for each round; `-` is standard input [default: the model's]
    #[arg(long, value_name = "JSON")]
    arguments: Vec<String>,
    /// Let a tool that writes or executes be called: its name, SERVER/* or *
    #[arg(long, value_name = "TOOL")]
    allow: Vec<String>,
    /// Never call this tool
    #[arg(long, value_name = "TOOL")]
    deny: Vec<String>,
    /// Make the approved call
    #[arg(long, requires = "command")]
    execute: bool,
    /// The server's command
    #[arg(last = true, requires = "execute")]
    command: Vec<OsString>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Routed>("route", Effect::Reaches, &["route 'which files are staged?'"])];

fn object(written: String) -> Result<Value> {
    let refusal = |cause: &str| {
        Error::usage(
            format!("--arguments is not a JSON object: {cause}"),
            r#"Write it like '{"path": "src"}'"#,
        )
    };
    serde_json::from_str(&given(written)?)
        .map(Value::Object)
        .map_err(|cause| refusal(&json_cause(&cause)))
}

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    let (query, session) = args.situation.read()?;
    let arguments: Vec<Value> = args.arguments.into_iter().map(object).collect::<Result<_>>()?;
    let allow = [args.allow, context.settings.route.allow.clone()].concat();
    // It has been allowed; a person who is there gets the last word.
    let confirm = |tool: &Tool, arguments: &Value| {
        context.ask(&format!("Call {} with {arguments}?", tool.id)).unwrap_or(true)
    };
    let request = Request {
        query,
        session: session.as_ref(),
        server: args.server.as_deref(),
        policy: Policy {
            threshold: context.settings.route.threshold.0,
            allow: &allow,
            deny: &args.deny,
        },
        arguments: &arguments,
        execution: args.execute.then_some(Execution {
            command: &args.command,
            limit: context.patience(),
            confirm: &confirm,
        }),
    };
    let (routed, mut page) = (route(context, request)?, Page::default());
    for (round, number) in routed.rounds.iter().zip(1..) {
        let which =
            if routed.rounds.len() > 1 { format!("Round {number}: ") } else { String::new() };
        let tool = round.selected_tool.as_ref().map_or("no tool".into(), |selected| {
            format!("{} at {:.2}", selected.tool, selected.confidence)
        });
        page.section(&format!("{which}{tool}, {}", round.status), lines(round));
    }
    Reply::answer(&routed, page)
}

fn lines(round: &Round) -> Vec<String> {
    let others: Vec<String> = round
        .alternatives
        .iter()
        .map(|other| format!("{} ({:.2})", other.tool, other.confidence))
        .collect();
    let said = round.result.as_ref().map(mcp::text_of).unwrap_or_default();
    (round.trail.iter().map(|step| format!("- {}: {}", step.stage, step.reason)))
        .chain((!others.is_empty()).then(|| format!("Alternatives: {}", text::series(&others, 3))))
        .chain(said.lines().map(|line| format!("| {line}")))
        .collect()
}
