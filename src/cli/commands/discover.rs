use toolhone_base::SessionId;
use toolhone_base::warnings::OrWarn;
use toolhone_core::discovery::{Breadth, Discovery, Found, Query};
use toolhone_loader::is_disabled;
use toolhone_loader::journal::{self, Happening};

use crate::cli::prelude::*;
use crate::cli::values::given;
use crate::discover;
use crate::templates::Templates;

/// Find the few tools that a request needs
///
/// With --limit N it gives the N best, whatever their confidence. `audit` lists past discoveries.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    situation: Situation,
    /// `all` gives every tool but the internal ones
    #[arg(long, value_parser = ["discovered", "all"], default_value = "discovered")]
    tools: String,
    /// Print a prompt, from the template discovery.tera
    #[arg(long)]
    prompt: bool,
}

#[derive(clap::Args)]
#[group(skip)]
#[command(about = None, long_about = None)]
pub(super) struct Situation {
    /// What the user asked; `-` is standard input
    request: String,
    /// An earlier turn, which counts for less; give the oldest first
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    earlier: Vec<String>,
    /// What the last tool printed; `-` is standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    recent_output: Option<String>,
    /// A tool that was used lately
    #[arg(long = "recent-tool", value_name = "TOOL", value_delimiter = ',')]
    recent_tools: Vec<String>,
    /// The id that the session has in the logs
    #[arg(long, value_name = "ID", value_parser = session_id())]
    session: Option<SessionId>,
}

impl Situation {
    /// The query and the session.
    pub fn read(self) -> Result<(Query, Option<SessionId>)> {
        let Situation { request, earlier, recent_output, recent_tools, session } = self;
        let (request, recent_output) = (given(request)?, given(recent_output.unwrap_or_default())?);
        Ok((Query { request, earlier, recent_output, recent_tools }, session))
    }
}

pub const SPECS: &[Spec] = &[Spec::of::<Discovery<'_>>(
    "discover",
    Effect::Appends,
    &["discover 'show me git history'", "discover 'who calls this?' --limit 3 --prompt"],
)
.listing("tools")];

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    let ((query, session), folders) = (args.situation.read()?, &context.folders);
    let directory = discover::read_directory(folders)?;
    let breadth = match context.global.limit {
        _ if args.tools == "all" => Breadth::All,
        Some(limit) => Breadth::Best(limit.saturating_add(context.global.cursor.unwrap_or(0))),
        None => Breadth::Confident,
    };
    let vectors = discover::vectors(folders, &directory, &query);
    let mut discovery = directory.discover(&query, &vectors, breadth, |_| true);
    if !is_disabled() {
        discover::persuade(folders, &mut discovery, session.as_ref()).or_warn();
    }
    let record = Happening::Discovery(discovery.record(&query, "discover"));
    journal::note(folders, session.as_ref(), [record]);
    discovery.prompt =
        args.prompt.then(|| discovery.as_prompt(&Templates::load(folders)?)).transpose()?;
    let reply = match &discovery.prompt {
        Some(prompt) => Reply::answer(&discovery, prompt)?.verbatim(),
        None => Reply::answer(&discovery, page(&discovery))?,
    };
    Ok(Reply { has_more: discovery.has_more, ..reply })
}

fn page(discovery: &Discovery<'_>) -> Page {
    let line = |found: &Found<'_>| {
        let gated = if found.gated { ", gated" } else { "" };
        format!(
            "- {} ({}, {:.2}{gated}): {}",
            found.tool,
            found.action,
            found.score,
            found.reasons.join("; ")
        )
    };
    let core: Vec<&str> = discovery.core.iter().map(|found| &**found.tool).collect();
    let mut page = Page::default();
    page.section("Always loaded", (!core.is_empty()).then(|| core.join(", ")));
    let nothing = discovery
        .tools
        .is_empty()
        .then(|| "Nothing with confidence. --limit 5 gives the best all the same.".into());
    page.section("Discovered", discovery.tools.iter().map(line).chain(nothing));
    page.section("Pattern", discovery.pattern.iter().map(line));
    page.section("Cost", [count(discovery.total_token_cost, "token")]);
    page
}
