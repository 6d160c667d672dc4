use std::collections::BTreeSet;
use std::path::PathBuf;

use toolhone_base::warnings::OrWarn;
use toolhone_clients::install::{Installer, Part};
use toolhone_clients::servers::{self, Others};
use toolhone_clients::{Client, cron};
use toolhone_workspace::here;

use super::install::{Output, carry_out};
use crate::cli::prelude::*;

/// Take out what `install` added for this workspace, and nothing else
#[derive(clap::Args)]
pub struct Args {
    /// Only this part [default: all]
    #[arg(value_parser = ["hook", "proxy", "cron"])]
    part: Option<String>,
    /// Only from in front of these servers
    #[arg(value_name = "SERVER")]
    servers: Vec<String>,
    /// Only from this client
    #[arg(long = "client", value_parser = one_of::<Client>())]
    clients: Vec<Client>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output>("uninstall", Effect::Removes, &["uninstall --yes"]).listing("changes")];

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    let wants = |part: &str| args.part.as_ref().is_none_or(|wanted| wanted == part);
    let is_chosen = |part: &Part| match part {
        Part::Hook => wants("hook"),
        Part::Cron => wants("cron"),
        Part::Proxy(server) => {
            wants("proxy") && (args.servers.is_empty() || args.servers.contains(server))
        }
    };
    let (mut installer, here) = (Installer::new(&context.folders)?, here()?);
    let mut targets: BTreeSet<PathBuf> = BTreeSet::new();
    if args.clients.is_empty() {
        targets.extend(installer.installed_targets()?);
        // A machine without cron has no entry to remove.
        targets.extend((wants("cron") && cron::read().is_ok()).then(|| "crontab".into()));
    }
    for client in
        Client::all().filter(|client| args.clients.is_empty() || args.clients.contains(client))
    {
        targets.extend(
            [None, Some(&*here)].map(|project| client.hooks_file(project)).into_iter().flatten(),
        );
        targets.extend(
            servers::of(client, &here, Others::Projects).into_iter().map(|server| server.file),
        );
    }
    for target in targets {
        // One broken file must not keep toolhone in the others.
        installer.remove(&target, &is_chosen).or_warn();
    }
    carry_out(installer, context, false, "")
}
