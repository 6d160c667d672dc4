//! What must not be in the store: excluded projects, expired days, and what a person had forgotten.

use std::collections::BTreeSet;
use std::fs;

use chrono::{DateTime, NaiveDate, Utc};
use regex::RegexSet;
use serde::{Deserialize, Serialize};
use toolhone_base::settings::Scavenge;
use toolhone_base::{Code, Error, Result, SessionId, key, time};
use toolhone_core::event::{Event, LogKind, What};
use toolhone_core::text;
use toolhone_loader::journal;
use toolhone_logs::{kind_of_log, without_covered};
use toolhone_store::Store;
use toolhone_workspace::{Folders, StateFile, files};

const FORGOTTEN: StateFile<Forgotten> = StateFile::new(
    "forgotten.json",
    2,
    "Restore the file; or delete it, and repeat each `toolhone forget`",
);

/// Names are kept as hashes, so that forgetting leaves no trace of them.
#[derive(Default, Serialize, Deserialize)]
struct Forgotten {
    sessions: BTreeSet<u64>,
    projects: BTreeSet<u64>,
    before: Option<i64>,
    #[serde(default)]
    traces: Traces,
}

/// What the rules have been found to imply.
#[derive(Default, Serialize, Deserialize)]
pub struct Traces {
    /// The sessions of forgotten projects, and the events and requests that no rule would know
    /// again: those without a time, and those that a resumed session copies.
    lasting: BTreeSet<u64>,
    /// The sessions of excluded projects, which return when the setting changes.
    excluded: BTreeSet<u64>,
    /// A digest of that setting.
    patterns: String,
}

impl Traces {
    pub fn add(&mut self, event: u64) {
        self.lasting.insert(event);
    }
}

pub struct Exclusions<'a> {
    folders: &'a Folders,
    forgotten: Forgotten,
    projects: RegexSet,
    expired_before: Option<i64>,
}

fn hash(name: &str) -> u64 {
    key(&[name.as_bytes()])
}

fn normal(project: &str) -> String {
    project.replace('\\', "/").trim_end_matches('/').into()
}

impl<'a> Exclusions<'a> {
    pub fn of(folders: &'a Folders, settings: &Scavenge, now: DateTime<Utc>) -> Result<Self> {
        let patterns = settings.exclude_projects.iter().map(|pattern| {
            let pattern = if pattern.starts_with('~') {
                folders.resolve(pattern).to_string_lossy().into()
            } else {
                normal(pattern)
            };
            // A pattern matches whole folders: the project, one above it, or one anywhere in its path.
            let folders = regex::escape(normal(&pattern).trim_start_matches('/'));
            format!("(?:^|/){}(?:/|$)", folders.replace(r"\*", ".*"))
        });
        let projects = RegexSet::new(patterns).map_err(|cause| {
            let message = format!("`scavenge.exclude_projects`: {cause}");
            Error::new(Code::BadSetting, message, "Shorten the list")
        })?;
        let expired_before = settings
            .retain_days
            .map(|days| now.timestamp_millis() - i64::from(days.get()) * time::DAY_MS);
        let mut forgotten = FORGOTTEN.read_or_default(folders)?;
        let traces = &mut forgotten.traces;
        let patterns = text::digest(&projects.patterns().join("\n"));
        if traces.patterns != patterns {
            (traces.patterns, traces.excluded) = (patterns, BTreeSet::new());
        }
        Ok(Exclusions { folders, forgotten, projects, expired_before })
    }

    /// Adds rules for good.
    pub fn forget(
        &mut self,
        sessions: &[SessionId],
        projects: &[String],
        before: Option<i64>,
    ) -> Result<()> {
        // The log has a name as it was written, and the store as it was redacted.
        let hashes = |name: &str| [hash(name), hash(&text::redact_name(name))];
        self.forgotten.sessions.extend(sessions.iter().flat_map(|name| hashes(name)));
        self.forgotten.projects.extend(projects.iter().flat_map(|name| hashes(&normal(name))));
        self.forgotten.before = self.forgotten.before.max(before);
        FORGOTTEN.write(self.folders, &self.forgotten)
    }

    pub fn has_cutoff(&self) -> bool {
        self.expired_before.max(self.forgotten.before).is_some()
    }

    fn is_empty(&self) -> bool {
        let Forgotten { sessions, projects, traces, .. } = &self.forgotten;
        sessions.is_empty()
            && projects.is_empty()
            && traces.lasting.is_empty()
            && self.projects.is_empty()
    }

    /// Whether an event must stay out. What follows from that for others is added to `found`.
    pub fn cover(&self, event: &Event<'_>, found: &mut Traces) -> bool {
        let Forgotten { sessions, projects, before, traces } = &self.forgotten;
        let is_old = Some(event.time) < self.expired_before.max(*before);
        found.lasting.extend((is_old && event.undated).then_some(event.id));
        if self.is_empty() {
            return is_old;
        }
        let (session, project) = (hash(&event.session), normal(event.project));
        let mut folders = (project.match_indices('/').map(|(end, _)| &project[..end]))
            .chain([&*project])
            .chain(project.rsplit('/').next());
        let is_excluded = !project.is_empty() && self.projects.is_match(&project);
        let is_in_forgotten = !project.is_empty() && folders.any(|it| projects.contains(&hash(it)));
        if !event.session.is_empty() && (is_excluded || is_in_forgotten) {
            let names = [session, hash(&text::redact_name(&event.session))];
            if is_in_forgotten { &mut found.lasting } else { &mut found.excluded }.extend(names);
        }
        let is_named = sessions.contains(&session);
        if is_named
            && kind_of_log(event.format) == LogKind::Transcripts
            && !matches!(event.what, What::Definition { .. })
        {
            found.lasting.insert(event.id);
            found.lasting.extend(text::non_empty(event.request.text).map(hash));
        }
        let is_traced = [session, event.id].iter().any(|hash| traces.lasting.contains(hash));
        is_old
            || is_excluded
            || is_in_forgotten
            || is_named
            || is_traced
            || traces.excluded.contains(&session)
    }

    /// Whether a bare "yes" carries on a request that was forgotten.
    pub fn cover_topic(&self, event: &Event<'_>) -> bool {
        !event.request.topic.is_empty()
            && kind_of_log(event.format) == LogKind::Transcripts
            && self.forgotten.traces.lasting.contains(&hash(event.request.topic))
    }

    /// True if any of it is new.
    pub fn learn(&mut self, found: impl IntoIterator<Item = Traces>) -> Result<bool> {
        let traces = &mut self.forgotten.traces;
        let before = traces.lasting.len() + traces.excluded.len();
        for Traces { lasting, excluded, .. } in found {
            traces.lasting.extend(lasting);
            traces.excluded.extend(excluded);
        }
        let is_new = traces.lasting.len() + traces.excluded.len() > before;
        if is_new {
            FORGOTTEN.write(self.folders, &self.forgotten)?;
        }
        Ok(is_new)
    }

    pub fn digest(&self) -> String {
        let Forgotten { sessions, projects, before, traces } = &self.forgotten;
        text::digest(&serde_json::json!([sessions, projects, before, traces.patterns]).to_string())
    }

    /// Whether the events of a session at a time must stay out.
    pub fn cover_session(&self, session: &str, project: &str, time: i64) -> bool {
        let event = Event { time, project, session: SessionId(session), ..Event::default() };
        self.cover(&event, &mut Traces::default())
    }

    /// Takes covered sessions' lines out of the journal files that are not yet deleted.
    pub fn prune_journal(&self) -> Result<()> {
        for path in files::entries(&self.folders.state(journal::FOLDER))? {
            let _turn = journal::take_turn(self.folders)?;
            let Ok(bytes) = fs::read(&path) else { continue };
            let kept = without_covered(&bytes, |session, project, time| {
                self.cover_session(session, project, time)
            });
            if kept.len() < bytes.len() {
                files::replace_durably(&path, &kept)?;
            }
        }
        Ok(())
    }

    /// Removes what is covered from the store, and gives the number of events. Each is first
    /// noted, so that a crash cannot leave it gone but free to return.
    pub fn enforce(&mut self, store: &mut Store) -> Result<usize> {
        if self.is_empty() && !self.has_cutoff() {
            return Ok(0);
        }
        self.remove(store, NaiveDate::MAX)
    }

    /// The same for the days that have expired.
    pub fn expire(&mut self, store: &mut Store) -> Result<usize> {
        let last_day = self.expired_before.map(|before| time::date(before.max(0)));
        last_day.map_or(Ok(0), |last_day| self.remove(store, last_day))
    }

    fn remove(&mut self, store: &mut Store, last_day: NaiveDate) -> Result<usize> {
        let mut found = Traces::default();
        store.parts(..=last_day).scan(|event| {
            self.cover(event, &mut found);
        })?;
        self.learn([found])?;
        store.remove(last_day, |event| {
            self.cover(event, &mut Traces::default()) || self.cover_topic(event)
        })
    }
}
