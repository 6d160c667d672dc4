//! The wording that a change started from.

use std::env;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use foldhash::HashMap;
use toolhone_base::{Code, Error, Level, Result};
use toolhone_core::Tool;
use toolhone_core::catalog::{Catalog, Listing};
use toolhone_core::manifest::front_matter::FrontMatter;
use toolhone_loader::SNAPSHOT;
use toolhone_workspace::{Folders, files};

use crate::catalog::skill_file;

/// Where work usually starts, the likeliest first.
const USUAL: [&str; 6] = ["origin/HEAD", "origin/main", "origin/master", "main", "master", "HEAD"];

pub struct Base {
    pub name: String,
    /// For each catalog tool; none for one that is new.
    pub tools: Vec<Option<Tool>>,
}

impl Base {
    /// The commit that this work branched from; outside git, what was last published.
    pub fn find(folders: &Folders, catalog: &Catalog, named: Option<&str>) -> Result<Base> {
        let of_pull_request = || {
            let variable = |name| env::var(name).ok().filter(|it| !it.is_empty());
            variable("GITHUB_BASE_REF")
                .map(|branch| format!("origin/{branch}"))
                .or(variable("CI_MERGE_REQUEST_DIFF_BASE_SHA"))
        };
        let is_in_git = git(&folders.root, &["rev-parse", "--git-dir"]).is_some();
        let at = |name: &str| {
            let commit = git(
                &folders.root,
                &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")],
            )?;
            // A shallow clone may have both commits, and not where they part.
            let fork = git(&folders.root, &["merge-base", commit.trim(), "HEAD"]).unwrap_or(commit);
            Some(Base { name: name.into(), tools: at_commit(fork.trim(), folders, catalog) })
        };
        if let Some(name) =
            named.map(str::to_owned).or_else(|| of_pull_request().filter(|_| is_in_git))
        {
            let hint = "Fetch it first (in GitHub Actions, check out with `fetch-depth: 0`), or name another with --base";
            let missing = || {
                Error::new(
                    Code::WrongState,
                    format!("git has no `{name}` to compare the wording with"),
                    hint,
                )
            };
            return at(&name).ok_or_else(|| missing().at(&folders.root, None));
        }
        match USUAL.into_iter().filter(|_| is_in_git).find_map(at) {
            Some(base) if base.tools.iter().any(Option::is_some) => Ok(base),
            _ => published(folders, catalog),
        }
    }
}

fn published(folders: &Folders, catalog: &Catalog) -> Result<Base> {
    let Some(snapshot) = SNAPSHOT.read_if_whole(folders)? else {
        return Ok(Base {
            name: "the last import".into(),
            tools: catalog.tools.iter().cloned().map(Some).collect(),
        });
    };
    let earlier = |tool: &Tool| {
        let original = snapshot.tools.iter().find(|it| it.tool == tool.id)?.at(Level::Original)?;
        let mut tool = reworded(tool, &original.description);
        tool.definition
            .insert("inputSchema".into(), serde_json::from_str(original.schema.get()).ok()?);
        Some(tool)
    };
    Ok(Base {
        name: "the last `compress` or night".into(),
        tools: catalog.tools.iter().map(earlier).collect(),
    })
}

/// A skill as its file had it, and any other tool as the catalog had it.
fn at_commit(commit: &str, folders: &Folders, catalog: &Catalog) -> Vec<Option<Tool>> {
    let read = |path: &Path| {
        let name = path.file_name()?.to_str()?;
        git(path.parent()?, &["cat-file", "blob", &format!("{commit}:./{name}")])
    };
    let listed = |(server, path): (&String, &std::path::PathBuf)| {
        let listing = read(path).and_then(|source| Listing::parse(&source, path).ok());
        listing
            .into_iter()
            .flat_map(|it| it.tools)
            .map(|it| Tool::new(server, it))
            .map(|it| (it.id.clone(), it))
            .collect::<Vec<_>>()
    };
    let mut listed: HashMap<_, _> = catalog.files.iter().flat_map(listed).collect();
    let earlier = |tool: &Tool| {
        let file = skill_file(folders, tool).and_then(|file| read(&file));
        file.map(|source| reworded(tool, FrontMatter::parse(&source).field("description")))
            .or_else(|| listed.remove(&tool.id))
    };
    catalog.tools.iter().map(earlier).collect()
}

pub fn reworded(tool: &Tool, description: &str) -> Tool {
    let mut tool = tool.clone();
    tool.definition.insert("description".into(), description.into());
    tool
}

/// What git prints, if it is there and succeeds.
fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    let output = command.args(arguments).current_dir(folder).stdin(Stdio::null()).output().ok();
    io::read_to_string(files::decoded(&*output.filter(|it| it.status.success())?.stdout)).ok()
}
