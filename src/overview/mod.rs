//! What a person's whole history says: what sessions pay, what is never used, what is asked for and
//! skipped, and what keeps failing.

mod asks;
mod bill;
mod failures;
mod known;
mod learning;
mod offers;
mod sessions;
mod setups;
mod skipped;
mod usage;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Learnt};
use crate::model::time;
use crate::teacher::history::Requested;
pub use bill::{Bill, Part, Results};
pub use failures::{Cause, Failure};
use known::Known;
use offers::Offers;
pub use sessions::SessionsBuilder;
use sessions::{Place, Sessions};
pub use setups::Setups;
pub use skipped::Skipped;
pub use usage::{Prospect, Unused, Used};

/// An action needs its cause to show in one of a client's newest sessions, this many of them.
const LATEST: usize = 10;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overview {
    /// The sessions of Claude Code, Codex and Gemini CLI that these answers come from.
    pub transcripts: usize,
    pub bill: Vec<Bill>,
    /// The tools whose results cost the most.
    pub results: Vec<Results>,
    pub used: Vec<Used>,
    pub unused: Vec<Unused>,
    pub skipped: Vec<Skipped>,
    pub failures: Vec<Failure>,
    pub broken_hooks: Vec<Failure>,
}

/// A place in the logs.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    pub time: DateTime<Utc>,
    pub source: String,
    pub line: u32,
}

/// The overview, with what the rest of a night needs of its working.
#[derive(Default)]
pub struct Overviewed {
    pub overview: Overview,
    pub requested: Vec<Requested>,
    pub learnt: Learnt,
}

/// Everything that the answers are drawn from.
struct Material<'a> {
    sessions: &'a Sessions,
    setups: &'a Setups,
    catalog: &'a Catalog,
    known: Known,
    /// For each session.
    offers: Vec<Offers>,
}

impl Material<'_> {
    /// Sessions that were opened and left say nothing of what still happens.
    fn is_latest(&self, index: usize) -> bool {
        let client = self.sessions.all[index].client;
        let later = self.sessions.all[index + 1..].iter();
        later.filter(|it| it.client == client && !it.turns.is_empty()).nth(LATEST - 1).is_none()
    }

    fn sample(&self, place: Place) -> Sample {
        let source = self.sessions.texts.get(place.source).into();
        Sample { time: time::instant(place.time), source, line: place.line }
    }
}

/// `dismissed` are the tools of which a person wants to hear no more.
pub fn overview(
    sessions: &Sessions,
    setups: &Setups,
    catalog: &Catalog,
    dismissed: &BTreeMap<String, String>,
) -> Overviewed {
    let (known, offers) = (Known::new(sessions, setups, catalog), Offers::of_all(sessions, setups));
    let material = Material { sessions, setups, catalog, known, offers };
    let asks = asks::asks(&material);
    let (failures, broken_hooks) = failures::failures(&material);
    let mut skipped = skipped::skipped(&material, &asks);
    skipped.retain(|skipped| !dismissed.contains_key(&skipped.id));
    let overview = Overview {
        transcripts: sessions.all.len(),
        bill: bill::bills(sessions),
        results: bill::results(sessions),
        used: usage::used(&material),
        unused: usage::unused(&material, &asks, dismissed),
        skipped,
        failures,
        broken_hooks,
    };
    let learnt = learning::learnt(&material, &asks);
    let requested = asks.into_iter().map(|asked| Requested {
        // Of a whole server, the Teacher can speak only once one of its tools has done the job.
        tool: asked.used.filter(|_| asked.id.starts_with("server/")).unwrap_or(asked.id),
        request: asked.request,
        was_skipped: asked.was_skipped,
        complaint: asked.complaint,
    });
    Overviewed { overview, requested: requested.collect(), learnt }
}
