//! One file for each command: its flags, its description, and what it says.

mod allow;
mod apply;
mod audit;
mod augment;
mod check;
mod compress;
mod config;
mod describe;
mod discover;
mod dismiss;
mod doctor;
mod eval;
mod experiment;
mod forget;
mod generate;
pub mod hook;
mod import;
mod init;
mod install;
mod label;
mod load;
mod model;
pub mod proxy;
mod record;
mod report;
mod route;
mod run;
mod scavenge;
mod serve;
mod teach;
mod uninstall;

use std::panic::{self, AssertUnwindSafe};

use clap::Subcommand;

use crate::cli::prelude::*;

macro_rules! commands {
    ($($variant:ident => $module:ident),+; $($relay:ident => $relay_module:ident),+) => {
        #[derive(Subcommand)]
        pub enum Command { $($variant($module::Args),)+ $($relay($relay_module::Args)),+ }

        impl Command {
            fn dispatch(self, context: &Context<'_>) -> Result<Reply> {
                match self {
                    $(Command::$variant(args) => $module::run(args, context),)+
                    $(Command::$relay(_))|+ => Err(Error::internal("a relay has no reply")),
                }
            }
        }

        pub const SPECS: &[&[Spec]] = &[$($module::SPECS,)+ $($relay_module::SPECS),+];
    };
}

commands! {
    Init => init,
    Run => run,
    Report => report,
    Apply => apply, Install => install,
    Uninstall => uninstall,
    Doctor => doctor,
    Import => import,
    Scavenge => scavenge,
    Teach => teach,
    Compress => compress,
    Augment => augment,
    Experiment => experiment,
    Check => check,
    Eval => eval,
    Record => record,
    Dismiss => dismiss,
    Label => label,
    Forget => forget,
    Model => model,
    Config => config,
    Allow => allow,
    Generate => generate,
    Load => load,
    Describe => describe,
    Discover => discover,
    Route => route,
    Audit => audit,
    Serve => serve;
    Hook => hook,
    Proxy => proxy
}

impl Default for Command {
    fn default() -> Self {
        Command::Run(run::Args::default())
    }
}

impl Command {
    pub fn run(self, context: &Context<'_>) -> Result<Reply> {
        panic::catch_unwind(AssertUnwindSafe(|| self.dispatch(context)))
            .unwrap_or_else(|_| Err(Error::internal("toolhone crashed; standard error says where")))
    }

    pub fn waits_for_servers(&self) -> bool {
        matches!(self, Command::Import(_) | Command::Init(_) | Command::Route(_))
    }
}
