use super::{Context, Effect, Reply, Spec, given, some_text};
use crate::discovery::{Breadth, Directory, Discovery, Found, Query};
use crate::error::Result;
use crate::loader;
use crate::render::Templates;
use crate::text::{Page, count};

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
    #[arg(long, value_name = "ID", value_parser = some_text())]
    session: Option<String>,
}

impl Situation {
    /// The query and the session.
    pub fn read(self) -> Result<(Query, Option<String>)> {
        let Situation { request, earlier, recent_output, recent_tools, session } = self;
        Ok((
            Query {
                request: given(request)?,
                earlier,
                recent_output: given(recent_output.unwrap_or_default())?,
                recent_tools,
            },
            session,
        ))
    }
}

pub const SPECS: &[Spec] = &[Spec::of::<Discovery<'_>>(
    "discover",
    Effect::Appends,
    &["discover 'show me git history'", "discover 'who calls this?' --limit 3 --prompt"],
)
.listing("tools")];

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    let ((query, session), directory) = (args.situation.read()?, Directory::read(context)?);
    let breadth = match context.global.limit {
        _ if args.tools == "all" => Breadth::All,
        Some(limit) => Breadth::Best(limit.saturating_add(context.global.cursor.unwrap_or(0))),
        None => Breadth::Confident,
    };
    let mut discovery = directory.discover(context, &query, breadth, |_| true);
    if !loader::is_disabled() {
        discovery
            .persuade(context, session.as_deref())
            .unwrap_or_else(|fault| context.warn_of(&fault));
    }
    discovery.record(context, session.as_deref(), &query, "discover");
    discovery.prompt =
        args.prompt.then(|| discovery.as_prompt(&Templates::load(context)?)).transpose()?;
    let reply = match &discovery.prompt {
        Some(prompt) => Reply::new(&discovery, prompt)?.verbatim(),
        None => Reply::new(&discovery, page(&discovery))?,
    };
    Ok(reply.essential_if(true).with_more(discovery.has_more))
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
    let core: Vec<&str> = discovery.core.iter().map(|found| found.tool).collect();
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
