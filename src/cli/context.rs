//! What a command may ask of its surroundings.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::ops::Deref;
use std::time::Duration;

use chrono::Utc;
use toolhone_base::{Error, Result};
use toolhone_core::catalog::Catalog;
use toolhone_core::text;
use toolhone_workspace::Workspace;
use toolhone_workspace::dry_run::DryRun;

use super::options::{Detail, Global};
use super::output;
use super::spec::Program;
use crate::catalog;

/// An open workspace, with the flags of this call.
pub struct Context<'a> {
    pub workspace: &'a Workspace,
    pub global: &'a Global,
    pub program: &'static Program,
}

impl Deref for Context<'_> {
    type Target = Workspace;
    fn deref(&self) -> &Workspace {
        self.workspace
    }
}

impl Context<'_> {
    pub fn catalog(&self) -> Result<Catalog> {
        catalog::load(&self.folders, &self.settings.aliases)
    }

    /// How long a server has for an answer.
    pub fn patience(&self) -> Duration {
        self.global.timeout.unwrap_or(Duration::from_secs(30))
    }

    pub fn is_detailed(&self) -> bool {
        self.global.response_format == Some(Detail::Detailed)
    }

    /// The answer to a question; none if there is nobody to ask.
    pub fn ask(&self, question: &str) -> Option<bool> {
        if self.global.yes || self.global.dry_run {
            return Some(true);
        }
        (io::stdin().is_terminal() && io::stderr().is_terminal()).then(|| {
            let mut answer = String::new();
            let asked = write!(io::stderr(), "{} [y/N] ", text::printable(question));
            asked.and_then(|()| io::stdin().read_line(&mut answer)).is_ok()
                && matches!(&*answer.trim().to_lowercase(), "y" | "yes")
        })
    }
}

#[derive(PartialEq)]
pub enum Opening {
    Work,
    /// The folder need not exist yet.
    SetUp,
    /// The workspace need not be allowed yet.
    Allow,
}

impl Global {
    pub fn open(&self, opening: Opening) -> Result<(Workspace, Option<DryRun>)> {
        let mut workspace = match self.dir.as_deref() {
            Some(named)
                if self.personal
                    && env::var_os("TOOLHONE_DIR").as_deref() != Some(named.as_os_str()) =>
            {
                return Err(Error::usage("-g and -C each choose a workspace", "Give one of them"));
            }
            _ if self.personal => Workspace::personal(&self.settings)?,
            Some(new) if opening == Opening::SetUp && !new.exists() => {
                Workspace::at(std::path::absolute(new).map_err(Error::internal)?, &self.settings)?
            }
            folder => Workspace::open(folder, &self.settings)?,
        };
        if opening != Opening::Allow {
            workspace.check_allowance()?;
        }
        self.narrate(&format!("in {}", workspace.folders.root.display()));
        let dry_run = self.dry_run.then(|| DryRun::begin(&mut workspace.folders)).transpose()?;
        Ok((workspace, dry_run))
    }

    /// Tells of a step, if that was asked for.
    pub fn narrate(&self, step: &str) {
        if self.verbose > 0 {
            output::tell(&format!("{} {step}", Utc::now().format("%T%.3f")));
        }
    }
}
