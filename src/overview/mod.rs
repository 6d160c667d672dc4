//! What a person's whole history says: what sessions pay, what is never used, what is asked for and
//! skipped, and what keeps failing.

mod applied;
mod asks;
mod bill;
mod cues;
mod failures;
mod known;
mod learning;
mod material;
mod offers;
mod server_names;
mod sessions;
mod setups;
mod skipped;
mod touched;
mod usage;

use std::collections::BTreeMap;

use bill::Results;
use known::Known;
use material::Material;
use offers::Offers;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sessions::Sessions;
use toolhone_base::ToolId;
use toolhone_core::catalog::Catalog;
use toolhone_core::hints::Cue;
use toolhone_core::teacher::history::Requested;
use usage::Used;

use crate::apply::Ledger;
use crate::catalog::Learnt;

pub use applied::{Change, FollowUp};
pub use bill::{Bill, Part};
pub use failures::{Cause, Failure, of_inventions};
pub use material::Sample;
pub use server_names::settle_servers;
pub use sessions::SessionsBuilder;
pub use setups::Setups;
pub use skipped::Skipped;
pub use usage::{ENOUGH_SESSIONS, Prospect, Unused};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overview {
    /// The sessions of coding agents that these answers come from.
    pub transcripts: usize,
    pub bill: Vec<Bill>,
    /// The tools whose results cost the most.
    pub results: Vec<Results>,
    pub used: Vec<Used>,
    pub unused: Vec<Unused>,
    pub skipped: Vec<Skipped>,
    pub failures: Vec<Failure>,
    pub broken_hooks: Vec<Failure>,
    /// What came of each change that `apply` made, the oldest first.
    pub applied: Vec<FollowUp>,
}

/// The overview, with what the rest of a night needs of its working.
pub struct Overviewed {
    pub overview: Overview,
    pub requested: Vec<Requested>,
    pub learnt: Learnt,
    pub cues: Vec<Cue>,
}

/// `dismissed` are the tools of which a person wants to hear no more.
pub fn overview(
    sessions: &Sessions,
    setups: &Setups,
    catalog: &Catalog,
    dismissed: &BTreeMap<ToolId, String>,
    ledger: &Ledger,
    window_days: u32,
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
        applied: ledger.standing().map(|it| applied::follow(&material, &asks, it)).collect(),
    };
    let cues = cues::cues(&material, &asks, window_days);
    let learnt = learning::learnt(&material, &asks);
    let requested = asks.into_iter().map(|asked| Requested {
        // Of a whole server, the Teacher can speak only once one of its tools has done the job.
        tool: asked.used.filter(|_| asked.id.starts_with("server/")).unwrap_or(asked.id),
        request: asked.request,
        was_skipped: asked.was_skipped,
        by: asked.by,
        from: asked.from,
        complaint: asked.complaint,
    });
    Overviewed { overview, requested: requested.collect(), learnt, cues }
}
