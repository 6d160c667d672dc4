use chrono::NaiveTime;
use clap::Subcommand;
use toolhone_base::Level;
use toolhone_clients::Client;
use toolhone_clients::install::{Changed, Installer};
use toolhone_clients::servers::{self, Others};
use toolhone_workspace::here;

use crate::cli::prelude::*;

/// Add the hook, the proxy or the nightly cron entry, after a preview
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    part: Part,
}

#[derive(Subcommand)]
enum Part {
    /// Have each session of Claude Code, Codex or Gemini CLI get its persuasive texts and hints
    Hook {
        /// Only for this client [default: each of the three that is on this machine]
        #[arg(long = "client", value_parser = one_of::<Client>())]
        clients: Vec<Client>,
        /// In this project's settings, and not in yours
        #[arg(long)]
        project: bool,
        /// Also add up to this many fitting cards to each prompt
        #[arg(long, value_name = "N")]
        prompt_cards: Option<usize>,
    },
    /// Put the proxy in front of servers, in every client that has them
    Proxy {
        /// As the client names it
        #[arg(value_name = "SERVER", required = true)]
        servers: Vec<String>,
        /// Only in this client
        #[arg(long = "client", value_parser = one_of::<Client>())]
        clients: Vec<Client>,
        /// How much of each tool the agent sees [default: `compress.level`]
        #[arg(long, value_parser = one_of::<Level>())]
        level: Option<Level>,
        /// Also in this project's files, such as .mcp.json, which then hold this machine's paths
        #[arg(long)]
        project: bool,
    },
    /// Have cron run the night
    Cron {
        /// The local time
        #[arg(long, value_name = "HH:MM", default_value = "03:00", value_parser = |time: &str| NaiveTime::parse_from_str(time, "%H:%M"))]
        at: NaiveTime,
    },
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Output {
    /// Empty if all was as asked already.
    changes: Vec<Changed>,
}

pub const SPECS: &[Spec] = &[
    Spec::of::<Output>("install hook", Effect::Updates, &["install hook --yes"]).listing("changes"),
    Spec::of::<Output>(
        "install proxy",
        Effect::Updates,
        &["install proxy code --level lean --yes"],
    )
    .listing("changes"),
    Spec::of::<Output>("install cron", Effect::Updates, &["install cron --at 03:00 --yes"])
        .listing("changes"),
];

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    if !context.folders.is_set_up() {
        let hint = "Run `toolhone init` first, or name the workspace with -C";
        return Err(Error::new(Code::WrongState, "this is no workspace", hint)
            .at(&context.folders.root, None));
    }
    let (mut installer, here, mut next) = (Installer::new(&context.folders)?, here()?, "");
    match args.part {
        Part::Hook { clients, project, prompt_cards } => {
            for client in with_hooks(clients)? {
                installer.add_hook(
                    client,
                    project.then_some(&here),
                    prompt_cards,
                    &context.settings.hook,
                )?;
                if client == Client::Codex {
                    next = "Codex skips a hook until you trust it: start `codex`, and see /hooks.";
                }
            }
        }
        Part::Proxy { servers: names, clients, level, project } => {
            if let Some(other) = clients.iter().find(|client| !client.servers.takes_proxy) {
                let hint = "Put `toolhone -C WORKSPACE proxy --server NAME --` before the server's command yourself";
                return Err(Error::usage(
                    format!("toolhone cannot rewrite the servers of {}", other.title),
                    hint,
                ));
            }
            let clients = if clients.is_empty() {
                Client::all().filter(|it| it.servers.takes_proxy).collect()
            } else {
                clients
            };
            let found: Vec<_> = clients
                .into_iter()
                .flat_map(|client| servers::of(client, &here, Others::Projects))
                .filter(|server| server.plugin.is_none())
                .collect();
            if let Some(unknown) =
                names.iter().find(|name| found.iter().all(|server| server.name != **name))
            {
                let meant = text::suggestion(unknown, found.iter().map(|server| &*server.name));
                let hint = meant.unwrap_or("`toolhone init` lists them. For a project's server, run this in the project, with -C".into());
                return Err(Error::usage(
                    format!(
                        "no client's settings have a server `{unknown}` that toolhone can wrap"
                    ),
                    hint,
                ));
            }
            for server in found.iter().filter(|server| names.contains(&server.name)) {
                installer.add_proxy(
                    server,
                    &server.catalog_name(&context.settings.aliases),
                    level,
                    project,
                )?;
            }
            next = "Restart the client to use it.";
        }
        Part::Cron { at } => installer.add_cron(at)?,
    }
    carry_out(installer, context, true, next)
}

fn with_hooks(named: Vec<Client>) -> Result<Vec<Client>> {
    let present = || Client::hooked().filter(|client| client.is_present()).collect();
    let clients: Vec<Client> = if named.is_empty() { present() } else { named };
    match clients.iter().find(|client| client.hooks.is_none()) {
        Some(other) => Err(Error::usage(
            format!("toolhone has no hook for {other}"),
            "Use `toolhone install proxy`, or `toolhone load --into FILE`",
        )),
        None if clients.is_empty() => Err(Error::usage(
            "found none of Claude Code, Codex and Gemini CLI",
            "Name one with --client",
        )),
        None => Ok(clients),
    }
}

/// Shows the changes, asks, and makes them.
pub(super) fn carry_out(
    mut installer: Installer<'_>,
    context: &Context<'_>,
    is_installation: bool,
    next: &str,
) -> Result<Reply> {
    let changes = installer.preview();
    if changes.is_empty() {
        return Reply::new(&Output { changes }, "Nothing to change.");
    }
    if !consent(&changes, context)? {
        return Reply::new(&Output { changes: Vec::new() }, "Nothing was changed.");
    }
    let changes = installer.apply(is_installation)?;
    let done = |change: &Changed| format!("Changed {}\n", change.target);
    let text = match (context.global.dry_run, context.global.yes) {
        (true, _) => shown(&changes).trim_end().to_owned(),
        (_, was_not_asked) => [
            if was_not_asked { shown(&changes) } else { String::new() },
            changes.iter().map(done).collect(),
            next.into(),
        ]
        .concat(),
    };
    Ok(Reply::new(&Output { changes }, text)?.verbatim())
}

pub(super) fn shown(changes: &[Changed]) -> String {
    changes.iter().map(|change| format!("{}\n{}\n", change.target, change.diff)).collect()
}

/// Shows the changes and asks. With nobody to ask, it fails.
pub(super) fn consent(changes: &[Changed], context: &Context<'_>) -> Result<bool> {
    context.ask(&format!("{}Make these changes?", shown(changes))).ok_or_else(|| {
        let message = format!(
            "these changes need your consent, so none was made:\n\n{}",
            shown(changes).trim_end()
        );
        Error::usage(message, "Run it again with --yes")
            .with_detail("changes", serde_json::json!(changes))
    })
}
