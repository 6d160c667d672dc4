//! The trail of discoveries and routes, from the store and from the journal that no night has read.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use indicatif::ProgressBar;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::exclusions::{Exclusions, Traces};
use crate::error::{At, Result};
use crate::loader::journal;
use crate::model::{Event, Kind, time};
use crate::scavenger::{self, Options};
use crate::store::Store;
use crate::workspace::Workspace;

#[derive(Serialize, JsonSchema)]
pub struct Audited {
    pub time: DateTime<Utc>,
    pub session: String,
    /// `discovery` or `route`.
    pub kind: Kind,
    /// A discovery's `query`, `via`, `core` and `tools`; a route's `query`, `round`, `stage`,
    /// `status`, `tool`, `confidence` and `reason`.
    pub details: Map<String, Value>,
}

/// The oldest first.
pub fn audit(workspace: &Workspace, session: Option<&str>, since: i64) -> Result<Vec<Audited>> {
    let (mut trail, exclusions) = (BTreeMap::new(), Exclusions::of(workspace)?);
    let mut note = |event: &Event<'_>| {
        let is_wanted = matches!(event.kind, Kind::Discovery | Kind::Route) && event.time >= since;
        if is_wanted
            && !exclusions.cover(event, &mut Traces::default())
            && session.is_none_or(|session| session == event.session)
        {
            let details = serde_json::from_str(event.detail).unwrap_or_default();
            let audited = Audited {
                time: time::instant(event.time),
                session: event.session.into(),
                kind: event.kind,
                details,
            };
            trail.insert((event.time, event.source.to_owned(), event.line), audited);
        }
    };
    let folder = workspace.state(journal::FOLDER);
    let options = Options {
        changed: 0,
        is_upgrade: false,
        tokenizer: workspace.settings.compress.tokenizer,
        settings: &workspace.settings.scavenge,
        generation: 0,
        now: workspace.now.timestamp_millis(),
    };
    if folder.exists() {
        for log in scavenger::find_logs(&folder, &mut |warning| workspace.warn(warning))? {
            let name = workspace.show(&log.path);
            log.read(&ProgressBar::hidden(), |text| {
                scavenger::read_log(text, &name, 0, options, &mut note)
            })
            .at("read", &log.path)?;
        }
    }
    Store::open(workspace)?.scan(time::date(since).., note)?;
    Ok(trail.into_values().collect())
}
