use std::path::{Path, PathBuf};

use toolhone_workspace::files;

use crate::apply::Ledger;
use crate::cli::prelude::*;
use crate::cli::screen;
use crate::knowledge::Knowledge;
use crate::night;
use crate::report::{Depth, Focus, Report, html, markdown, terminal};
use crate::teach::Scope;
use crate::templates::Templates;

/// Show the last night's report: in the terminal, as Markdown, or as one HTML page
#[derive(clap::Args)]
pub struct Args {
    /// Show every item, with its evidence, and not only one screen
    #[arg(long)]
    all: bool,
    /// Write a self-contained page; `-` is standard output
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write Markdown, for a pull request; `-` is standard output
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Only events from this date or time on (UTC)
    #[arg(long, value_name = "DATE", value_parser = date)]
    since: Option<i64>,
    /// Only events before this date or time
    #[arg(long, value_name = "DATE", value_parser = date)]
    until: Option<i64>,
    /// Only this project's events: its folder, or the folder's name
    #[arg(long, value_name = "PATH", value_parser = some_text())]
    project: Option<String>,
    /// Only this server's tools
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,
    /// Only this tool
    #[arg(long = "tool", value_name = "TOOL")]
    tools: Vec<String>,
}

pub const SPECS: &[Spec] = &[Spec::of::<Report>(
    "report",
    Effect::Updates,
    &["report", "report --html report.html", "report --server code --since 2026-10-15"],
)
.listing("tools")];

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    let level = context.settings.compress.level;
    let scope = Scope { since: args.since, until: args.until, project: args.project };
    let mut report = match Report::of_last_night(context)?.filter(|_| scope.is_everything()) {
        Some(report) => report,
        None => Report::new(
            night::survey(Knowledge::open_to_survey(context)?, &scope)?,
            None,
            level,
            context.now,
        ),
    };
    report.narrow(&scope, &Focus { servers: &args.servers, tools: &args.tools })?;
    report.add_staleness(context.now);
    report.leave_out(&Ledger::in_force(&context.folders)?);
    if context.is_personal() {
        report.make_personal();
    }
    let (mut printed, mut written) = (None, Vec::new());
    let page = args
        .html
        .map(|path| Ok((path, html::render(&report, &Templates::load(&context.folders)?)?)));
    for rendered in
        page.into_iter().chain(args.markdown.map(|path| Ok((path, markdown::render(&report)))))
    {
        match rendered? {
            (path, content) if path == Path::new("-") => printed = Some(content),
            (path, content) => {
                files::write_output(&path, content.as_bytes())?;
                written.push(format!("Wrote {}", path.display()));
            }
        }
    }
    Ok(match printed {
        Some(content) => Reply::answer(&report, content)?.verbatim(),
        None if !written.is_empty() => Reply::new(&report, written.join("\n"))?,
        None => Reply::answer(&report, in_words(&report, args.all || context.is_detailed()))?,
    })
}

/// Everything; or as much as fits one screen, with room for the prompt.
pub(super) fn in_words(report: &Report, is_whole: bool) -> String {
    let page =
        |(actions, items)| terminal::report(report, Depth(actions), Depth(items)).to_string();
    if is_whole {
        return page((Depth::ALL.0, Depth::ALL.0));
    }
    let fits = |page: &String| screen::fitted(page, false).lines().count() < screen::size().1;
    // What to do matters most, so the other lists give way first.
    let pages = (1..=5).rev().map(|items| page((5, items)));
    let summary = |actions| terminal::summary(report, Depth(actions), screen::size().0).to_string();
    pages.chain((2..=5).rev().map(summary)).find(fits).unwrap_or_else(|| summary(1))
}
