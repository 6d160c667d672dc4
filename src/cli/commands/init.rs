use std::collections::BTreeMap;
use std::path::Path;

use toolhone_base::warn;
use toolhone_base::warnings::OrWarn;
use toolhone_clients::servers::{self, Consent, Others, Server};
use toolhone_clients::{Client, setup};
use toolhone_core::catalog::Listing;
use toolhone_core::text::shell;
use toolhone_workspace::places::abbreviated;
use toolhone_workspace::{dry_run, here};

use crate::catalog::save;
use crate::cli::prelude::*;

/// Make a workspace from the transcripts and MCP servers on this machine
///
/// It reads the settings of each client that it knows, from Claude Code to VS Code. It
/// copies no secret, and changes nothing outside the workspace.
#[derive(clap::Args)]
pub struct Args {
    /// Also start the named servers, or all, and add their tools to the catalog
    #[arg(long, value_name = "SERVER", num_args = 0..)]
    import: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    workspace: String,
    sources: Vec<String>,
    servers: Vec<Found>,
}

#[derive(Serialize, JsonSchema)]
struct Found {
    server: String,
    clients: Vec<Client>,
    /// How many of its tools the catalog has; null until it is imported.
    tools: Option<usize>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output>("init", Effect::Reaches, &["init", "init --import"]).listing("servers")];

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    let here = here()?;
    let found: Vec<Server> =
        Client::all().flat_map(|client| servers::of(client, &here, Others::Projects)).collect();
    let mut by_name: BTreeMap<String, Vec<&Server>> = BTreeMap::new();
    for (index, server) in found.iter().enumerate() {
        let overrules = |later: &Server| {
            (later.client, &later.name) == (server.client, &server.name)
                && later.consent == Consent::Given
                && applies(later, &here)
        };
        let is_overruled = applies(server, &here) && found[index + 1..].iter().any(overrules);
        if server.is_enabled && !is_overruled {
            by_name.entry(server.catalog_name(&context.settings.aliases)).or_default().push(server);
        }
    }
    let is_named = |(name, entries): &(&String, &Vec<&Server>), wanted: &String| {
        *name == wanted || entries.iter().any(|entry| entry.name == *wanted)
    };
    if let Some(unknown) = args
        .import
        .iter()
        .flatten()
        .find(|wanted| !by_name.iter().any(|server| is_named(&server, wanted)))
    {
        let hint = format!("They have: {}", text::series(&by_name.keys().collect::<Vec<_>>(), 20));
        return Err(Error::usage(format!("no client's settings have a server `{unknown}`"), hint));
    }
    let _lock = context.folders.lock()?;
    let (sources, catalog) = (setup::transcripts(), context.catalog()?);
    setup::write_settings(
        &context.folders,
        &context.settings,
        context.now.date_naive(),
        &sources,
        &found,
        &here,
    )?;
    let mut servers = Vec::new();
    for server @ (name, entries) in &by_name {
        let is_chosen = args.import.iter().flatten().any(|wanted| is_named(&server, wanted));
        let is_wanted = is_chosen || args.import.as_ref().is_some_and(Vec::is_empty);
        let known = catalog
            .files
            .contains_key(name)
            .then(|| catalog.tools.iter().filter(|tool| tool.server == *name).count());
        let imported = (is_wanted.then(|| to_start(entries, &here, is_chosen)).flatten())
            .filter(|_| !dry_run::withholds("start", name, "to list its tools"))
            .map(|server| import(context, name, server));
        let mut clients: Vec<Client> = entries.iter().map(|entry| entry.client).collect();
        clients.dedup();
        let tools = imported.and_then(|tools| tools.or_warn()).or(known);
        servers.push(Found { server: name.clone(), clients, tools });
    }
    let output = Output {
        workspace: context.folders.root.display().to_string(),
        sources: sources.iter().map(|source| abbreviated(source)).collect(),
        servers,
    };
    Reply::new(&output, page(&output, args.import.is_some()))
}

fn applies(server: &Server, here: &Path) -> bool {
    server.project.as_ref().is_none_or(|project| here.starts_with(project))
}

/// Of the entries under one name, one that its client would start. Where the client's answer
/// cannot be read, naming the server stands for it.
fn to_start<'a>(entries: &[&'a Server], here: &Path, is_chosen: bool) -> Option<&'a Server> {
    let with = |consent| entries.iter().copied().filter(move |entry| entry.consent == consent);
    let chosen = (with(Consent::Given).min_by_key(|entry| !applies(entry, here)))
        .or_else(|| with(Consent::Unknown).next().filter(|_| is_chosen));
    let Some(chosen) = chosen else {
        let Server { name, file, client, consent, .. } = entries[0];
        let remedy = match consent {
            Consent::Unknown => {
                format!("If you trust it, run `toolhone init --import {}`", shell::quoted(name))
            }
            _ => format!("Approve it, or trust the folder, in {} first", client.title),
        };
        warn!(
            "{}: `{name}` was not started, since you are not known to have approved it. {remedy}",
            abbreviated(file)
        );
        return None;
    };
    let identity = |server: &Server| (server.command(), server.address().map(str::to_owned));
    if let Some(other) = entries.iter().find(|other| identity(other) != identity(chosen)) {
        warn!(
            "`{}` is one server in {} and another in {}; only the first was imported. If their tools differ, rename one",
            chosen.name,
            abbreviated(&chosen.file),
            abbreviated(&other.file)
        );
    }
    Some(chosen)
}

fn import(context: &Context<'_>, name: &str, server: &Server) -> Result<usize> {
    context.global.narrate(&format!("asking {name} for its tools"));
    let tools = server.list_tools(context.patience())?;
    if tools.is_empty() {
        return Ok(0);
    }
    let listing = Listing::new(tools, name)?;
    Ok(save(context, name, listing.tools)?.tools)
}

fn page(output: &Output, has_imported: bool) -> Page {
    let or_else =
        |lines: Vec<String>, none: &str| if lines.is_empty() { vec![none.into()] } else { lines };
    let server = |found: &Found| {
        let clients: Vec<&str> = found.clients.iter().map(|client| client.into_str()).collect();
        format!(
            "- {} ({}): {}",
            found.server,
            clients.join(", "),
            found.tools.map_or("not imported".into(), |tools| count(tools, "tool"))
        )
    };
    let mut page = Page::default();
    page.section("Workspace", [output.workspace.clone()]);
    let sources = output.sources.iter().map(|source| format!("- {source}")).collect();
    page.section(
        "Transcripts",
        or_else(sources, "None found. Name your logs under `scavenge.sources` in toolhone.toml."),
    );
    page.section(
        "Servers",
        or_else(
            output.servers.iter().map(server).collect(),
            "None found. Add tools with `toolhone import`.",
        ),
    );
    let importing = ["Start those servers once, to list their tools:", "$ toolhone init --import"];
    let importing = importing
        .into_iter()
        .filter(|_| !has_imported && output.servers.iter().any(|server| server.tools.is_none()));
    page.section(
        "Next",
        importing.chain(["Get your first report:", "$ toolhone run"]).map(str::to_owned),
    );
    page
}
