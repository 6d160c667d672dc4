use itertools::Itertools;
use serde_json::Value;
use toolhone_base::SessionId;
use toolhone_base::time::DAY_MS;
use toolhone_core::json::Lenient;
use toolhone_core::text::one_line;

use crate::audit::{Audited, audit};
use crate::cli::prelude::*;

/// List past discoveries and every stage of past routes
#[derive(clap::Args)]
pub struct Args {
    /// Only this session's
    #[arg(long, value_name = "ID", value_parser = session_id())]
    session: Option<SessionId>,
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

pub fn run(args: Args, Workspace { folders, settings, now, .. }: &Workspace) -> Result<Reply> {
    let since = args.since.unwrap_or(now.timestamp_millis() - 30 * DAY_MS);
    let entries = audit(folders, settings, *now, args.session.as_ref(), since)?;
    let line = |Audited { time, session, kind, details }: &Audited| {
        let field = |name: &str| {
            details.get(name).filter(|value| !value.is_null()).map(Value::plain).unwrap_or_default()
        };
        let what = match details.get("tools").and_then(|tools| tools.as_array()) {
            Some(tools) if tools.is_empty() => "nothing beyond the core".into(),
            Some(tools) => tools
                .iter()
                .map(|found| format!("{} ({})", found["tool"].plain(), found["reasons"][0].plain()))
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
    Reply::answer(&Output { entries }, text)
}
