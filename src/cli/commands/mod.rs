//! One file for each command: its flags, and what it says.

mod augment;
mod check;
mod compress;
mod describe;
mod dismiss;
mod eval;
mod experiment;
mod forget;
mod import;
mod label;
mod load;
mod model;
mod record;
mod report;
mod run;
mod scavenge;
mod teach;

use clap::Subcommand;

use super::output::Reply;
use crate::error::Result;
use crate::workspace::Workspace;

macro_rules! commands {
    ($($variant:ident => $module:ident),+ $(,)?) => {
        #[derive(Subcommand)]
        pub enum Command { $($variant($module::Args)),+ }

        impl Command {
            pub fn run(self, workspace: &Workspace) -> Result<Reply> {
                match self { $(Command::$variant(args) => $module::run(args, workspace)),+ }
            }
        }
    };
}

commands! {
    Run => run,
    Report => report,
    Import => import,
    Scavenge => scavenge,
    Teach => teach,
    Compress => compress,
    Augment => augment,
    Experiment => experiment,
    Load => load,
    Describe => describe,
    Check => check,
    Eval => eval,
    Record => record,
    Dismiss => dismiss,
    Label => label,
    Forget => forget,
    Model => model,
}
