//! What a night's findings rest on, and whether they can stand for another night.
//!
//! A few events cannot move a verdict that rests on a hundred times as many, and studying a large
//! window takes most of a night. So such a study is kept until enough is new.

use chrono::{DateTime, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Pipeline;
use super::studying::CORRECTIONS_FILE;
use crate::text;

/// A study of fewer requests is quick, and is always made afresh.
const LARGE: usize = 100_000;
/// New events, as a share of the requests studied, from which a study is made afresh.
const NEWS: f64 = 0.01;
const LONGEST: TimeDelta = TimeDelta::days(7);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Basis {
    /// When the findings were made.
    pub time: DateTime<Utc>,
    /// The requests and calls that had come into the store, or gone, by then.
    pub events: u64,
    /// Of all else that findings, drafts and tiers depend on.
    digest: String,
}

impl Basis {
    pub fn of(pipeline: &Pipeline<'_>) -> Basis {
        let Pipeline { workspace, catalog, store, trials, .. } = pipeline;
        let texts = walkdir::WalkDir::new(workspace.augmented_folder())
            .sort_by_file_name()
            .into_iter()
            .flatten();
        let files = texts
            .map(walkdir::DirEntry::into_path)
            .chain([workspace.state(CORRECTIONS_FILE), workspace.manifest_file()]);
        let files: Vec<_> = files
            .filter_map(|path| Some(crate::model::key(&[&std::fs::read(path).ok()?])))
            .collect();
        let tools: Vec<_> = catalog
            .tools
            .iter()
            .map(|tool| (&tool.id, tool.fingerprint(), tool.is_gated()))
            .collect();
        let states: Vec<_> = trials
            .trials
            .iter()
            .map(|trial| (&trial.id, trial.state, trial.live_phase().is_some()))
            .collect();
        let all = json!([
            env!("CARGO_PKG_VERSION"),
            workspace.settings,
            store.progress().generation,
            files,
            tools,
            states
        ]);
        Basis {
            time: workspace.now,
            events: store.totals().turnover,
            digest: text::digest(&all.to_string()),
        }
    }

    /// Whether findings over this many `requests` are still good, on the basis that there is `now`.
    pub fn stands(&self, requests: usize, now: impl FnOnce() -> Basis) -> bool {
        requests >= LARGE && {
            let now = now();
            now.digest == self.digest
                && (TimeDelta::zero()..LONGEST).contains(&(now.time - self.time))
                && (now.events.abs_diff(self.events) as f64) < NEWS * requests as f64
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_study_stands_and_only_while_little_is_new() {
        let basis = |day, events, digest: &str| Basis {
            time: DateTime::UNIX_EPOCH + TimeDelta::days(day),
            events,
            digest: digest.into(),
        };
        let stands = |requests, now| basis(1, 500_000, "a").stands(requests, || now);
        assert!(stands(200_000, basis(7, 501_999, "a")));
        assert!(!stands(99_999, basis(1, 500_000, "a")));
        for now in [
            basis(2, 502_000, "a"),
            basis(8, 500_000, "a"),
            basis(0, 500_000, "a"),
            basis(2, 500_000, "b"),
        ] {
            assert!(!stands(200_000, now));
        }
    }
}
