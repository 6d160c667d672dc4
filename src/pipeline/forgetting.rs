//! What must not be in the store: excluded projects, expired days, and what a person had forgotten.

use std::collections::BTreeSet;
use std::fs;

use chrono::NaiveDate;
use regex::RegexSet;
use serde::{Deserialize, Serialize};

use crate::catalog::Learnt;
use crate::error::{At, Code, Error, Result};
use crate::loader::journal;
use crate::model::{Event, key, time};
use crate::store::Store;
use crate::text;
use crate::workspace::Workspace;
use crate::workspace::files::{self, Stored};

const FILE: &str = "forgotten.json";
/// State that was derived from requests, and that the next night makes again or does not need.
const DERIVED: [&str; 5] = [super::REPORT_FILE, Learnt::FILE, Learnt::CARDS, "cache", "damaged"];

/// Names are kept as hashes, so that forgetting leaves no trace of them.
#[derive(Default, Serialize, Deserialize)]
struct Forgotten {
    sessions: BTreeSet<u64>,
    projects: BTreeSet<u64>,
    before: Option<i64>,
}

impl Stored for Forgotten {
    const VERSION: u32 = 1;
    const IF_DAMAGED: &str = "Restore the file; or delete it, and repeat each `toolhone forget`";
}

pub struct Exclusions {
    forgotten: Forgotten,
    projects: RegexSet,
    expired_before: Option<i64>,
}

impl Exclusions {
    pub fn of(workspace: &Workspace) -> Result<Self> {
        let settings = &workspace.settings.scavenge;
        let patterns = settings.exclude_projects.iter().map(|pattern| {
            let pattern = if pattern.starts_with('~') {
                workspace.resolve(pattern.as_ref()).to_string_lossy().into()
            } else {
                normal(pattern)
            };
            // A pattern matches whole folders: the project, one above it, or one anywhere in its path.
            format!(
                "(?:^|/){}(?:/|$)",
                regex::escape(normal(&pattern).trim_start_matches('/')).replace(r"\*", ".*")
            )
        });
        let projects = RegexSet::new(patterns).map_err(|cause| {
            Error::new(
                Code::BadSetting,
                format!("`scavenge.exclude_projects`: {cause}"),
                "Shorten the list",
            )
        })?;
        let expired_before = settings
            .retain_days
            .map(|days| workspace.now.timestamp_millis() - i64::from(days.get()) * time::DAY_MS);
        Ok(Exclusions {
            forgotten: Forgotten::read(&workspace.state(FILE))?.unwrap_or_default(),
            projects,
            expired_before,
        })
    }

    pub fn cover(&self, event: &Event<'_>) -> bool {
        let Forgotten { sessions, projects, before } = &self.forgotten;
        let in_project = || {
            let project = normal(event.project);
            let mut folders = project
                .match_indices('/')
                .map(|(end, _)| &project[..end])
                .chain([&*project])
                .chain(project.rsplit('/').next());
            self.projects.is_match(&project)
                || folders.any(|folder| projects.contains(&key(&[folder.as_bytes()])))
        };
        Some(event.time) < self.expired_before.max(*before)
            || (!sessions.is_empty() && sessions.contains(&key(&[event.session.as_bytes()])))
            || (!(event.project.is_empty() || (projects.is_empty() && self.projects.is_empty()))
                && in_project())
    }

    pub fn digest(&self) -> String {
        text::digest(&serde_json::json!([self.forgotten, self.projects.patterns()]).to_string())
    }

    /// Removes what is covered from the store. Returns how many events that was.
    pub fn enforce(&self, store: &mut Store, workspace: &Workspace) -> Result<usize> {
        let removed = match self.expired_before {
            _ if store.progress().exclusions != self.digest() => {
                store.remove(NaiveDate::MAX, |event| self.cover(event))?
            }
            Some(before) => {
                return store.remove(time::date(before.max(0)), |event| self.cover(event));
            }
            None => 0,
        };
        if removed > 0 {
            remove_derived(workspace)?;
        }
        Ok(removed)
    }
}

fn normal(project: &str) -> String {
    project.replace('\\', "/").trim_end_matches('/').into()
}

fn remove_derived(workspace: &Workspace) -> Result<()> {
    for path in DERIVED.iter().chain(&["store/damaged"]).map(|name| workspace.state(name)) {
        if path.is_dir() {
            fs::remove_dir_all(&path).at("remove", &path)?
        } else {
            files::remove(&path)?
        }
    }
    Ok(())
}

/// Removes events for good: they are not read again, though their logs remain.
pub fn forget(
    workspace: &Workspace,
    store: &mut Store,
    sessions: &[String],
    projects: &[String],
    before: Option<i64>,
) -> Result<usize> {
    let mut exclusions = Exclusions::of(workspace)?;
    let digest = |name: &str| key(&[name.as_bytes()]);
    exclusions.forgotten.sessions.extend(sessions.iter().map(|session| digest(session.trim())));
    exclusions.forgotten.projects.extend(projects.iter().map(|project| digest(&normal(project))));
    exclusions.forgotten.before = exclusions.forgotten.before.max(before);
    // First the rule, so that a crash cannot leave the events gone but free to return.
    exclusions.forgotten.write(&workspace.state(FILE))?;
    sessions
        .iter()
        .try_for_each(|session| files::remove(&journal::session_file(workspace, session.trim())))?;
    exclusions.enforce(store, workspace)
}
