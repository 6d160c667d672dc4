//! The newest traces, which are kept for the next run in case more of their spans come.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolhone_base::time::DAY_MS;

use super::span::Span;
use super::toolset::ByKey;

const MOST_SPANS: usize = 50_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Held {
    /// The time of the run that held them.
    pub since: i64,
    pub(super) spans: Vec<Span>,
    pub(super) toolsets: ByKey,
    pub(super) sources: BTreeMap<u64, String>,
}

/// By the time of their last span, and their id.
#[derive(Default)]
pub(super) struct Newest {
    traces: BTreeMap<(i64, String), Vec<Span>>,
    spans: usize,
}

impl Newest {
    pub fn add(&mut self, spans: Vec<Span>, now: i64) {
        let last = spans.iter().filter_map(|span| span.end.or(span.start)).max();
        self.spans += spans.len();
        // A wrong clock must not make a trace the newest for good.
        self.traces.insert((last.unwrap_or(now).min(now), spans[0].trace.clone()), spans);
        while self.spans > MOST_SPANS
            && let Some((_, oldest)) = self.traces.pop_first()
        {
            self.spans -= oldest.len();
        }
    }

    /// Those of the last day in which there were any.
    pub fn held(mut self, toolsets: &ByKey, sources: &BTreeMap<u64, String>, now: i64) -> Held {
        let newest = self.traces.keys().next_back().map_or(0, |(time, _)| *time);
        let recent = self.traces.split_off(&(newest - DAY_MS, String::new()));
        let mut held = Held { since: now, ..Held::default() };
        for span in recent.into_values().flatten() {
            let its =
                span.toolsets.iter().filter_map(|key| Some((*key, toolsets.get(key)?.clone())));
            held.toolsets.extend(its);
            held.sources
                .extend(sources.get(&span.place.0).map(|name| (span.place.0, name.clone())));
            held.spans.push(Span { is_held: true, ..span });
        }
        held
    }
}
