//! What the overview's answers are drawn from.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::time;
use toolhone_core::catalog::Catalog;

use super::known::Known;
use super::offers::Offers;
use super::sessions::{Place, Sessions};
use super::setups::Setups;

/// An action needs its cause to show in one of a client's newest sessions, this many of them.
const LATEST: usize = 10;

/// A place in the logs.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    pub time: DateTime<Utc>,
    pub source: String,
    pub line: u32,
}

pub struct Material<'a> {
    pub sessions: &'a Sessions,
    pub setups: &'a Setups,
    pub catalog: &'a Catalog,
    pub known: Known,
    /// For each session.
    pub offers: Vec<Offers>,
}

impl Material<'_> {
    /// Sessions that were opened and left say nothing of what still happens.
    pub fn is_latest(&self, index: usize) -> bool {
        let client = self.sessions.all[index].client;
        let later = self.sessions.all[index + 1..].iter();
        later.filter(|it| it.client == client && !it.turns.is_empty()).nth(LATEST - 1).is_none()
    }

    pub fn sample(&self, place: Place) -> Sample {
        let source = self.sessions.texts.get(place.source).into();
        Sample { time: time::instant(place.time), source, line: place.line }
    }
}
