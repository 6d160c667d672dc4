use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use toolhone_core::catalog::Listing;
use toolhone_net::{mcp, web};
use toolhone_workspace::dry_run;

use crate::catalog::{Change, read_listing, save, server_of, skills};
use crate::cli::prelude::*;
use crate::cli::values::{header_from_variable, is_web_address};

/// Add a server's tools, or a folder of skills, to the catalog; or bring them up to date
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// Saved tools/list results, OpenAI or Anthropic tool arrays, Markdown lists, or folders of skills; `-` is standard input
    #[arg(value_name = "FILE", group = "source")]
    files: Vec<PathBuf>,
    /// The server's name [default: the file's name]
    #[arg(long, value_name = "NAME", value_parser = server_name)]
    server: Option<String>,
    /// Ask a streamable HTTP server for its tools
    #[arg(long, requires = "server", group = "source")]
    url: Option<String>,
    /// Send a header whose value is in an environment variable. It is never stored
    #[arg(long = "header", value_name = "NAME=VARIABLE", requires = "url")]
    headers: Vec<String>,
    /// Start this stdio server and ask it for its tools
    #[arg(last = true, requires = "server", group = "source")]
    command: Vec<OsString>,
}

fn server_name(name: &str) -> Result<String, &'static str> {
    if name.trim().is_empty() || name.contains('/') {
        Err("a server's name is not empty and has no `/`")
    } else {
        Ok(name.into())
    }
}

#[derive(Serialize, JsonSchema)]
struct Output {
    tools: usize,
    servers: Vec<Change>,
}

pub const SPECS: &[Spec] = &[Spec::of::<Output>(
    "import",
    Effect::Reaches,
    &["import catalog/code.json", "import skills", "import --server git -- uvx mcp-server-git"],
)
.listing("servers")];

pub fn run(args: Args, workspace: &Context<'_>) -> Result<Reply> {
    // Everything is read before anything is written, so that one bad file changes nothing.
    let mut servers: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    let (folders, files): (Vec<_>, Vec<_>) =
        args.files.iter().partition(|path| skills::is_skills(path));
    if args.server.is_some() && !folders.is_empty() {
        let message = "skills belong to no server; their ids are skill/NAME";
        return Err(Error::usage(message, "Leave out --server"));
    }
    let skills = skills::definitions(&workspace.folders, &folders)?;
    servers.extend(skills.into_iter().map(|(kind, definitions)| (kind.to_string(), definitions)));
    for path in files {
        let listing = read_listing(path)?;
        let server = match args.server.clone().or(listing.server) {
            None if path == Path::new("-") => {
                return Err(Error::usage(
                    "standard input has no name to give the server",
                    "Add --server NAME",
                ));
            }
            given => given.unwrap_or_else(|| server_of(path)),
        };
        if args.server.is_none() && servers.contains_key(&server) {
            let hint = "Import them one at a time, each with --server NAME; or give --server once to join them";
            return Err(Error::usage(
                format!("an earlier file also names the server `{server}`"),
                hint,
            )
            .at(path, None));
        }
        servers.entry(server).or_default().extend(listing.tools.into_iter().map(Value::Object));
    }
    let action = if args.url.is_some() { "ask" } else { "start" };
    if let Some(server) = args.server.as_ref().filter(|_| args.files.is_empty())
        && !dry_run::withholds(action, server, "to list its tools")
    {
        servers.insert(server.clone(), ask(&args, server, workspace.patience())?);
    }
    let listings: Vec<_> = servers
        .into_iter()
        .map(|(server, tools)| Ok((Listing::new(tools, &server)?, server)))
        .collect::<Result<_>>()?;
    let _lock = workspace.folders.lock()?;
    let changes: Vec<Change> = listings
        .into_iter()
        .map(|(listing, server)| save(workspace, &server, listing.tools))
        .collect::<Result<_>>()?;
    let tools: usize = changes.iter().map(|change| change.tools).sum();
    let text: String = changes.iter().map(describe).collect();
    Reply::new(&Output { tools, servers: changes }, text)
}

fn ask(args: &Args, server: &str, limit: Duration) -> Result<Vec<Value>> {
    let Some(url) = &args.url else {
        return Ok(mcp::Client::connect(
            mcp::Stdio::start(toolhone_net::command(&args.command))?,
            server,
            limit,
        )?
        .1);
    };
    if !is_web_address(url) {
        return Err(Error::usage(
            "--url is no http or https address",
            "Write it like https://example.org/mcp",
        ));
    }
    let headers =
        args.headers.iter().map(|written| header_from_variable(written)).collect::<Result<_>>()?;
    Ok(mcp::Client::connect(mcp::Http::new(url, headers), &web::origin(url), limit)?.1)
}

fn describe(change: &Change) -> String {
    let kinds =
        [("added", &change.added), ("removed", &change.removed), ("changed", &change.changed)];
    let news: Vec<String> = kinds
        .iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(kind, names)| format!("{kind} {}", text::series(names, 8)))
        .collect();
    let news = match news.is_empty() {
        true => "unchanged".into(),
        false if change.added.len() == change.tools && change.removed.is_empty() => {
            "all new".into()
        }
        false => news.join("; "),
    };
    format!("{}: {}, {news}\n", change.path, count(change.tools, "tool"))
}
