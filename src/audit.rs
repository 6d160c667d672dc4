//! The trail of discoveries and routes, from the store and from the journal that no night has read.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use indicatif::ProgressBar;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};
use toolhone_base::settings::Settings;
use toolhone_base::{At, Result, SessionId, time};
use toolhone_core::event::{Event, Kind, What};
use toolhone_loader::journal;
use toolhone_logs::{Options, Spans, find_logs, read_log};
use toolhone_store::Store;
use toolhone_workspace::Folders;

use crate::scavenge::{Exclusions, Traces};

#[derive(Serialize, JsonSchema)]
pub struct Audited {
    pub time: DateTime<Utc>,
    pub session: SessionId,
    /// `discovery` or `route`.
    pub kind: Kind,
    /// A discovery's `query`, `via`, `core` and `tools`; a route's `query`, `round`, `stage`,
    /// `status`, `tool`, `confidence` and `reason`.
    pub details: Map<String, Value>,
}

/// The oldest first.
pub fn audit(
    folders: &Folders,
    settings: &Settings,
    now: DateTime<Utc>,
    session: Option<&SessionId>,
    since: i64,
) -> Result<Vec<Audited>> {
    let mut trail = BTreeMap::new();
    let exclusions = Exclusions::of(folders, &settings.scavenge, now)?;
    let mut note = |event: &Event<'_>| {
        let (What::Discovery { json } | What::Route { json }) = event.what else { return };
        let is_wanted = event.time >= since && session.is_none_or(|it| **it == *event.session);
        if is_wanted && !exclusions.cover(event, &mut Traces::default()) {
            let time = time::instant(event.time);
            let details = serde_json::from_str(json).unwrap_or_default();
            let audited =
                Audited { time, session: event.session.0.into(), kind: event.what.into(), details };
            trail.insert((event.time, event.source.to_owned(), event.line), audited);
        }
    };
    let (folder, options) = (folders.state(journal::FOLDER), Options::new(settings, now));
    let logs = if folder.exists() { find_logs(&folder)? } else { Vec::new() };
    let spans = Spans::new(&folders.state(""));
    for log in logs.iter().filter(|log| !journal::is_received(&log.path)) {
        let name = folders.show(&log.path);
        let read = log.read(&ProgressBar::hidden(), |text| {
            read_log(text, &name, 0, options, &spans, &mut note)
        });
        read.at("read", &log.path)?;
    }
    Store::open(folders)?.parts(time::date(since)..).scan(note)?;
    Ok(trail.into_values().collect())
}
