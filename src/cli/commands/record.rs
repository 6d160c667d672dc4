use serde_json::{Value, json};
use toolhone_base::{Decision, Outcome};
use toolhone_logs::{usage_decision, usage_outcome};
use toolhone_workspace::allowance::Written;
use toolhone_workspace::files;

use crate::cli::prelude::*;

const IGNORED: &str = "recorded-*.jsonl";

/// Append one usage record, or an outside verdict on a session, to tool-usage-metrics/
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Args {
    /// The id that the session has in the logs
    #[arg(long, value_name = "ID", value_parser = some_text())]
    session: String,
    /// Leave it out for a request in which no tool was called
    #[arg(long, group = "what")]
    tool: Option<String>,
    /// The user's request
    #[arg(long, group = "what", allow_hyphen_values = true)]
    context: Option<String>,
    /// used, missed, misused or not_applicable [default: a plain call, which the judge weighs]
    #[arg(long, requires = "tool", value_parser = |word: &str| usage_decision(word).ok_or("expected used, missed, misused or not_applicable"))]
    decision: Option<Decision>,
    /// success, failure, denied, cancelled or unknown
    #[arg(long, value_parser = |word: &str| usage_outcome(word).ok_or("expected success, failure, denied, cancelled or unknown"))]
    outcome: Option<Outcome>,
    /// What was used in place of a missed tool
    #[arg(long, value_name = "TOOL", requires = "tool")]
    alternative: Option<String>,
    /// Joins records into one request; with --verdict, judges only that request
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// How long the call took
    #[arg(long, value_name = "MILLISECONDS")]
    duration_ms: Option<u64>,
    /// Why the call failed
    #[arg(long, allow_hyphen_values = true)]
    error: Option<String>,
    /// The project's folder or name
    #[arg(long)]
    project: Option<String>,
    /// success or failure, as tests or a person judged it. It outranks what the logs suggest
    #[arg(long, group = "what", conflicts_with_all = ["tool", "context", "outcome"], value_parser = verdict)]
    verdict: Option<Outcome>,
    /// Where the verdict came from, such as "tests passed"
    #[arg(long, requires = "verdict", allow_hyphen_values = true)]
    note: Option<String>,
}

fn verdict(word: &str) -> Result<Outcome, &'static str> {
    usage_outcome(word)
        .filter(|outcome| matches!(outcome, Outcome::Success | Outcome::Failure))
        .ok_or("expected success or failure")
}

#[derive(Serialize, JsonSchema)]
struct Output {
    path: String,
    record: Value,
}

pub const SPECS: &[Spec] = &[Spec::of::<Output>(
    "record",
    Effect::Appends,
    &["record --session s1 --tool git_log --context 'who changed this?' --outcome success"],
)];

pub fn run(args: Args, workspace: &Workspace) -> Result<Reply> {
    let clean =
        |words: &Option<String>| words.as_deref().map(|words| text::redact(words).into_owned());
    let mut record = json!({
        "timestamp": workspace.now,
        "session_id": args.session,
        "tool_name": args.tool,
        "context": clean(&args.context),
        "usage_decision": args.decision,
        "outcome": args.outcome,
        "alternative_tool": clean(&args.alternative),
        "request_id": args.request_id,
        "duration_ms": args.duration_ms,
        "error": clean(&args.error),
        "project": args.project,
        "verdict": args.verdict,
        "note": clean(&args.note),
    });
    record
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    let path =
        workspace.folders.metrics.join(format!("recorded-{}.jsonl", workspace.now.date_naive()));
    workspace.may_write(Written::Metrics)?;
    let ignore = path.with_file_name(".gitignore");
    let ignored = files::read_text_if_present(&ignore)?.unwrap_or_default();
    if !ignored.lines().any(|line| line == IGNORED) {
        files::append(&ignore, &format!("\n# These quote requests.\n{IGNORED}\n"))?;
    }
    files::append(&path, &format!("{record}\n"))?;
    Reply::new(&Output { path: workspace.folders.show(&path), record }, "")
}
