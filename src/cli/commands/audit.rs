use schemars::JsonSchema;
use serde::Serialize;

use super::{Effect, Reply, Spec, date, some_text};
use crate::cli::lists::cell;
use crate::error::Result;
use crate::model::time::DAY_MS;
use crate::pipeline::auditing::{self, Audited};
use crate::text::one_line;
use crate::workspace::Workspace;

/// List past discoveries and every stage of past routes
#[derive(clap::Args)]
pub struct Args {
    /// Only this session's
    #[arg(long, value_name = "ID", value_parser = some_text())]
    session: Option<String>,
    /// From this date or time on [default: 30 days ago]
    #[arg(long, value_name = "DATE", value_parser = date)]
    since: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    entries: Vec<Audited>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output>("audit", Effect::Reads, &["audit --session s1"]).listing("entries")];

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let since = args.since.unwrap_or(workspace.now.timestamp_millis() - 30 * DAY_MS);
    let entries = auditing::audit(workspace, args.session.as_deref(), since)?;
    let line = |Audited { time, session, kind, details }: &Audited| {
        let field = |name: &str| {
            details.get(name).filter(|value| !value.is_null()).map(cell).unwrap_or_default()
        };
        let what = match details.get("tools").and_then(|tools| tools.as_array()) {
            Some(tools) if tools.is_empty() => "nothing beyond the core".into(),
            Some(tools) => tools
                .iter()
                .map(|found| format!("{} ({})", cell(&found["tool"]), cell(&found["reasons"][0])))
                .collect::<Vec<_>>()
                .join(", "),
            None => format!(
                "round {} {} {} {}: {}",
                field("round"),
                field("stage"),
                field("status"),
                field("tool"),
                field("reason")
            ),
        };
        format!(
            "- {}\n",
            one_line(&format!(
                "{} {session} {kind} {}: {what}",
                time.format("%F %T"),
                field("query")
            ))
        )
    };
    let text = if entries.is_empty() {
        "No discovery and no route is on record for that time.".into()
    } else {
        entries.iter().map(line).collect::<String>()
    };
    Ok(Reply::new(&Output { entries }, text)?.essential_if(true))
}
