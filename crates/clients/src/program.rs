//! The path by which hooks, proxies and cron start toolhone. It must outlast a runner's cache.

use std::path::{Path, PathBuf};
use std::{env, fs};

use toolhone_base::{At, Result};
use toolhone_workspace::places::{abbreviated, local_data};
use toolhone_workspace::{dry_run, files};

pub struct Program {
    running: PathBuf,
    /// Where it is copied to, if it runs from a cache.
    copy: Option<PathBuf>,
}

/// As `uvx`, `pipx run`, `npx`, `pnpm dlx` and `bunx` keep one.
fn is_cache(folder: &Path) -> bool {
    let (name, has) = (folder.file_name().unwrap_or_default().to_string_lossy(), |file| {
        folder.join(file).exists()
    });
    // An environment of Python's has the tag too, and so has Cargo's folder, but people keep those.
    (has("CACHEDIR.TAG") && !has("pyvenv.cfg") && !has(".rustc_info.json"))
        || ["_npx", "dlx"].contains(&&*name)
        || ["dlx-", "bunx-"].iter().any(|opening| name.starts_with(opening))
}

impl Program {
    pub fn running() -> Result<Program> {
        let running =
            env::current_exe().and_then(dunce::canonicalize).at("find", Path::new("toolhone"))?;
        let copy = local_data().filter(|_| running.ancestors().any(is_cache));
        let copy = copy.map(|data| {
            data.join("toolhone/bin").join(format!("toolhone{}", env::consts::EXE_SUFFIX))
        });
        Ok(Program { running, copy })
    }

    pub(crate) fn path(&self) -> PathBuf {
        // A package manager's link outlives an upgrade, and the file behind it does not.
        let is_link = |link: &PathBuf| {
            dunce::canonicalize(link).is_ok_and(|it| it == self.running)
                && !link.ancestors().any(is_cache)
        };
        let linked = || which::which_all("toolhone").into_iter().flatten().find(is_link);
        self.copy.clone().or_else(linked).unwrap_or_else(|| self.running.clone())
    }

    /// Makes `path` good.
    pub(crate) fn settle(&self) -> Result<()> {
        let Some(copy) = &self.copy else { return Ok(()) };
        let bytes = fs::read(&self.running).at("read", &self.running)?;
        let is_there = fs::read(copy).is_ok_and(|present| present == bytes);
        if is_there || dry_run::withholds("create", &abbreviated(copy), "a copy of this program") {
            return Ok(());
        }
        // A hook may start it at any moment, so it must come whole and ready to run.
        let fresh = copy.with_extension("new");
        files::replace(&fresh, &bytes)?;
        let ready = fs::metadata(&self.running)
            .and_then(|it| fs::set_permissions(&fresh, it.permissions()));
        ready.and_then(|()| fs::rename(&fresh, copy)).at("write", copy)
    }

    /// Keeps an earlier copy at the version that its user runs, whose files an older one might not read.
    pub fn refresh_copy(&self) -> Result<()> {
        if self.copy.as_ref().is_some_and(|copy| copy.exists()) { self.settle() } else { Ok(()) }
    }
}
