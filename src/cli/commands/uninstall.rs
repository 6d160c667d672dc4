use std::collections::BTreeSet;
use std::path::PathBuf;

use super::install::{Output, carry_out};
use super::{Context, Effect, Reply, Spec, here};
use crate::clients::install::{Installer, Part};
use crate::clients::servers::{self, Others};
use crate::clients::{Client, cron};
use crate::error::Result;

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
    #[arg(long = "client", value_parser = Client::parser())]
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
    let (mut installer, here) = (Installer::new(context)?, here()?);
    let mut targets: BTreeSet<PathBuf> = BTreeSet::new();
    if args.clients.is_empty() {
        targets.extend(installer.installed_targets()?);
        // A machine without cron has no entry to remove.
        targets.extend((wants("cron") && cron::read().is_ok()).then(|| "crontab".into()));
    }
    for client in Client::ALL
        .into_iter()
        .filter(|client| args.clients.is_empty() || args.clients.contains(client))
    {
        targets.extend(
            [None, Some(&*here)]
                .map(|project| client.hooks_file(project))
                .into_iter()
                .filter(|_| Client::WITH_HOOKS.contains(&client)),
        );
        targets.extend(
            servers::of(client, &here, Others::Projects, context)
                .into_iter()
                .map(|server| server.file),
        );
    }
    for target in targets {
        // One broken file must not keep toolhone in the others.
        installer.remove(&target, &is_chosen).unwrap_or_else(|fault| context.warn_of(&fault));
    }
    carry_out(installer, context, false, "")
}
