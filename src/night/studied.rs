//! What a night's findings rest on, and whether they can stand for another night.
//!
//! A few events cannot move a verdict that rests on a hundred times as many, and studying a large
//! window takes most of a night. So such a study is kept until enough is new.

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolhone_base::key;
use toolhone_core::discovery::Directory;
use toolhone_core::text;

use crate::discover;
use crate::knowledge::Knowledge;
use crate::teach::CORRECTIONS;

/// A study of fewer requests is quick, and is always made afresh.
const LARGE: usize = 100_000;
/// New events, as a share of the requests studied, from which a study is made afresh.
const NEWS: f64 = 0.01;
const LONGEST: TimeDelta = TimeDelta::days(7);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Studied {
    /// When the findings were made.
    pub time: DateTime<Utc>,
    /// The requests and calls that had come into the store, or gone, by then.
    pub events: u64,
    /// Of all else that findings, drafts and tiers depend on.
    digest: String,
}

impl Studied {
    pub fn of(known: &Knowledge<'_>) -> Studied {
        let Knowledge { folders, settings, catalog, store, trials, .. } = known;
        let texts =
            walkdir::WalkDir::new(&folders.augmented).sort_by_file_name().into_iter().flatten();
        let others =
            [folders.state(CORRECTIONS.name), folders.manifest_file(), folders.requests.clone()];
        let files = texts.map(walkdir::DirEntry::into_path).chain(others);
        let files = files.filter_map(|path| Some(key(&[&std::fs::read(path).ok()?]))).collect_vec();
        let tools =
            catalog.tools.iter().map(|it| (&it.id, it.fingerprint(), it.is_gated())).collect_vec();
        let states = trials.trials.iter().map(|it| (&it.id, it.state, it.live_phase().is_some()));
        let (version, generation) = (env!("CARGO_PKG_VERSION"), store.progress().generation);
        let all = json!([version, settings, generation, files, tools, states.collect_vec()]);
        let digest = text::digest(&all.to_string());
        Studied { time: known.now, events: store.totals().turnover, digest }
    }

    /// Whether findings over this many `requests` are still good, given what they would rest on `now`.
    pub fn stands(&self, requests: usize, now: impl FnOnce() -> Studied) -> bool {
        requests >= LARGE && {
            let now = now();
            now.digest == self.digest
                && (TimeDelta::zero()..LONGEST).contains(&(now.time - self.time))
                && (now.events.abs_diff(self.events) as f64) < NEWS * requests as f64
        }
    }
}

/// The directory that was made with the findings over so many requests, if they are still good.
pub fn still_standing(
    studied: &Studied,
    requests: usize,
    known: &Knowledge<'_>,
) -> Option<Directory> {
    studied
        .stands(requests, || Studied::of(known))
        .then(|| discover::read_directory(known.folders).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_study_stands_and_only_while_little_is_new() {
        let studied = |day, events, digest: &str| Studied {
            time: DateTime::UNIX_EPOCH + TimeDelta::days(day),
            events,
            digest: digest.into(),
        };
        let stands = |requests, now| studied(1, 500_000, "a").stands(requests, || now);
        assert!(stands(200_000, studied(7, 501_999, "a")));
        assert!(!stands(99_999, studied(1, 500_000, "a")));
        for now in [
            studied(2, 502_000, "a"),
            studied(8, 500_000, "a"),
            studied(0, 500_000, "a"),
            studied(2, 500_000, "b"),
        ] {
            assert!(!stands(200_000, now));
        }
    }
}
