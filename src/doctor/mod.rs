//! Whether the night runs, logs arrive, and texts reach sessions. It changes nothing.

use std::path::Path;

use chrono::{DateTime, TimeDelta, Utc};
use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::Serialize;
use toolhone_base::settings::Settings;
use toolhone_base::{Error, Result, SessionId, time};
use toolhone_clients::launch::{line_runs, runs};
use toolhone_clients::servers::{self, Others};
use toolhone_clients::{Client, cron};
use toolhone_core::catalog::loose;
use toolhone_core::event::{Kind, What, Witness};
use toolhone_core::text::{count, shell};
use toolhone_loader::{Snapshot, is_disabled, journal};
use toolhone_store::Store;
use toolhone_workspace::Folders;

use crate::catalog;
use crate::report::{QUIET_DAYS, REPORT};

mod hooks;

/// One night may be missed without remark.
const LONGEST_PAUSE: TimeDelta = TimeDelta::hours(50);
/// How far back sessions are looked at.
const RECENT: TimeDelta = TimeDelta::days(7);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Health {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub status: Health,
    pub detail: String,
    pub fix: Option<String>,
}

struct Examination<'a> {
    folders: &'a Folders,
    settings: &'a Settings,
    now: DateTime<Utc>,
    here: &'a Path,
    checks: Vec<Check>,
    /// When each client's latest session began, as far as the store knows.
    latest_sessions: HashMap<String, i64>,
    /// A loader has recorded an arm, or reported its tools.
    has_loader: bool,
}

pub fn examine(
    folders: &Folders,
    settings: &Settings,
    now: DateTime<Utc>,
    here: &Path,
) -> Vec<Check> {
    let (checks, latest_sessions, has_loader) = Default::default();
    let mut exam =
        Examination { folders, settings, now, here, checks, latest_sessions, has_loader };
    if !folders.is_set_up() {
        let detail = format!("{} is none", folders.root.display());
        exam.fail("workspace", detail, "Name yours with -C, or run `toolhone init`");
    }
    match catalog::load(folders, &settings.aliases) {
        Ok(catalog) if catalog.tools.is_empty() && !settings.scavenge.clients => exam.fail(
            "catalog",
            "it has no tools",
            "Run `toolhone init --import`, or `toolhone import`",
        ),
        Ok(catalog) => exam.pass("catalog", count(catalog.tools.len(), "tool")),
        Err(fault) => exam.fault("catalog", &fault),
    }
    let snapshot = Snapshot::read(folders).map_err(|fault| exam.fault("snapshot", &fault)).ok();
    exam.night().unwrap_or_else(|fault| exam.fault("night", &fault));
    exam.logs(snapshot.as_ref()).unwrap_or_else(|fault| exam.fault("logs", &fault));
    let before = exam.checks.len();
    for client in Client::all().filter(|client| client.is_present()) {
        exam.hooks(client).unwrap_or_else(|fault| exam.fault(&format!("hook, {client}"), &fault));
        exam.proxies(client, snapshot.as_ref());
    }
    if is_disabled() {
        exam.fail("delivery", "TOOLHONE_DISABLE is set, so agents get the originals", "Unset it");
    } else if exam.has_loader {
        exam.pass("delivery", "a loader has served sessions this week");
    } else if exam.checks.len() == before {
        let fix = "Run `toolhone install hook` or `toolhone install proxy SERVER`, or add a loader to your agent";
        exam.warn("delivery", "no client has this workspace's hook or proxy", fix);
    }
    exam.checks
}

impl Examination<'_> {
    fn add(&mut self, name: &str, status: Health, detail: impl Into<String>, fix: Option<&str>) {
        let (name, detail, fix) = (name.into(), detail.into(), fix.map(str::to_owned));
        self.checks.push(Check { name, status, detail, fix });
    }

    fn pass(&mut self, name: &str, detail: impl Into<String>) {
        self.add(name, Health::Ok, detail, None);
    }

    fn warn(&mut self, name: &str, detail: impl Into<String>, fix: &str) {
        self.add(name, Health::Warning, detail, Some(fix));
    }

    fn fail(&mut self, name: &str, detail: impl Into<String>, fix: &str) {
        self.add(name, Health::Failed, detail, Some(fix));
    }

    fn fault(&mut self, name: &str, fault: &Error) {
        self.fail(name, fault.to_string(), fault.hint());
    }

    fn night(&mut self) -> Result<()> {
        let table = String::from_utf8_lossy(&cron::read().unwrap_or_default()).into_owned();
        let entry = table
            .lines()
            .filter_map(cron::command_of)
            .find(|command| line_runs(command, "run", self.folders));
        match REPORT.read(self.folders)?.map(|report| report.generated) {
            None => self.fail("night", "none has run", "Run `toolhone run`"),
            Some(last) if self.now - last > LONGEST_PAUSE => {
                let fix = "Run `toolhone run` to see why; on a machine that sleeps, use a systemd timer or launchd";
                self.fail("night", format!("the last one ran {}", self.ago(last)), fix);
            }
            Some(last) => self.pass("night", format!("the last one ran {}", self.ago(last))),
        }
        match entry.and_then(|command| shlex::split(&command)) {
            Some(words) if self.can_start("schedule", &words, "cron") => {
                self.pass("schedule", "cron has the night")
            }
            Some(_) => {}
            None => self.warn(
                "schedule",
                "cron has no entry for this workspace",
                "Run `toolhone install cron`, unless a timer runs the night",
            ),
        }
        Ok(())
    }

    fn logs(&mut self, snapshot: Option<&Snapshot>) -> Result<()> {
        for source in self
            .settings
            .scavenge
            .sources
            .iter()
            .filter(|source| !self.folders.resolve(source).exists())
        {
            self.fail(
                "logs",
                format!("{} does not exist", source.display()),
                "Correct `scavenge.sources` in toolhone.toml",
            );
        }
        let store = Store::open(self.folders)?;
        let fix = match self.settings.scavenge.clients {
            true => {
                "If you have used a client since, run `toolhone run`, with any variable that moves its folder"
            }
            false => "Check `scavenge.sources`; `toolhone init` finds the clients' transcripts",
        };
        match store.totals().newest.map(time::instant) {
            None => self.fail("logs", "the store has no events", fix),
            Some(newest) if (self.now - newest).num_days() >= QUIET_DAYS => {
                self.fail("logs", format!("the newest event was {}", self.ago(newest)), fix)
            }
            Some(newest) => self.pass("logs", format!("the newest event was {}", self.ago(newest))),
        }
        let mut starts: HashMap<SessionId, (i64, String)> = HashMap::default();
        let mut exposed: HashSet<SessionId> = HashSet::default();
        store.parts((self.now - RECENT).date_naive()..).scan(|event| {
            self.has_loader |= matches!(
                event.what,
                What::Definition { witness: Some(Witness::Loader), .. }
                    | What::Exposure { route: "trace", .. }
            );
            match Kind::from(event.what) {
                Kind::Exposure => drop(exposed.insert(event.session.0.into())),
                kind if kind.is_activity() && !starts.contains_key(event.session.0) => {
                    starts.insert(event.session.0.into(), (event.time, event.client.into()));
                }
                _ => {}
            }
        })?;
        for (start, client) in starts.values() {
            let latest = self.latest_sessions.entry(client.clone()).or_default();
            *latest = (*start).max(*latest);
        }
        let texts: Vec<_> = snapshot
            .iter()
            .flat_map(|snapshot| &snapshot.tools)
            .filter_map(|tool| tool.persuasion.as_ref())
            .collect();
        let on_trial = texts.iter().filter(|text| text.split.is_some()).count();
        let joined = exposed.iter().filter(|session| starts.contains_key(*session)).count();
        let state =
            format!("{} published, {on_trial} on trial", count(texts.len(), "persuasive text"));
        match (on_trial, exposed.len(), joined) {
            (0, ..) => self.pass("texts", state),
            (_, 0, _) => self.warn(
                "texts",
                format!("{state}; no night has seen a session take part this week"),
                "Start a session in a project that has the tool, then run a night",
            ),
            (_, sessions, 0) => {
                let detail = format!(
                    "{state}; {} took part this week, and the logs have none of them",
                    count(sessions, "session")
                );
                self.fail(
                    "texts",
                    detail,
                    "Give `--session` the id that the logs use, and check that those logs are read",
                );
            }
            (_, sessions, _) => self.pass(
                "texts",
                format!(
                    "{state}; {} took part this week, {joined} of them in the logs",
                    count(sessions, "session")
                ),
            ),
        }
        Ok(())
    }

    fn proxies(&mut self, client: Client, snapshot: Option<&Snapshot>) {
        for server in servers::of(client, self.here, Others::Projects) {
            let Some(words) = server.proxy().filter(|words| runs(words, "proxy", self.folders))
            else {
                continue;
            };
            let name = format!("proxy, {} in {client}", server.name);
            let wanted = loose(&server.catalog_name(&self.settings.aliases));
            let tool = snapshot.and_then(|snapshot| {
                snapshot.tools.iter().find(|tool| loose(&tool.server) == wanted)
            });
            match tool
                .map(|tool| journal::last_seen(self.folders, &format!("proxy-{}", tool.server)))
            {
                _ if !self.can_start(
                    &name,
                    &words,
                    &format!("proxy {}", shell::quoted(&server.name)),
                ) => {}
                None => {
                    let fix = match snapshot {
                        Some(_) => format!(
                            "Run `toolhone init --import {}`, then `toolhone run`",
                            shell::quoted(&server.name)
                        ),
                        None => "Run `toolhone run`".into(),
                    };
                    self.fail(
                        &name,
                        "the snapshot has none of its tools, so it serves the originals",
                        &fix,
                    );
                }
                Some(None) => self.warn(
                    &name,
                    "it is installed, and has not listed its tools yet",
                    "Restart the client",
                ),
                Some(Some(seen)) => self
                    .pass(&name, format!("some client last listed its tools {}", self.ago(seen))),
            }
        }
    }

    fn can_start(&mut self, name: &str, words: &[String], part: &str) -> bool {
        let missing = words
            .first()
            .map(Path::new)
            .filter(|program| program.is_absolute() && !program.is_file());
        if let Some(program) = missing {
            self.fail(
                name,
                format!("{} is no longer there", program.display()),
                &format!("Run `toolhone install {part}` again"),
            );
        }
        missing.is_none()
    }

    fn ago(&self, then: DateTime<Utc>) -> String {
        match (self.now - then).num_hours() {
            ..1 => "within the hour".into(),
            hours @ ..48 => format!("{} ago", count(hours, "hour")),
            hours => format!("{} ago", count(hours / 24, "day")),
        }
    }
}
