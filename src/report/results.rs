//! What came of the hints, and of the changes that were applied.

use toolhone_core::hints::Summary;
use toolhone_core::stats::Rate;
use toolhone_core::text::{self, count, thousands};

use super::depth::{Depth, first};
use crate::apply::typed;
use crate::night::Night;
use crate::overview::{Change, FollowUp};

/// Each heading with its lines.
pub fn sections(night: &Night, depth: Depth) -> [(&'static str, Vec<String>); 2] {
    let hints =
        night.hints.iter().filter(|_| night.has_prompt_hook).flat_map(|it| hints(it, depth));
    let applied =
        first(night.overview.applied.iter().rev(), depth, |it| vec![format!("- {}", followed(it))]);
    [("Hints", hints.collect()), ("Before and after what you applied (not randomised)", applied)]
}

fn hints(summary: &Summary, depth: Depth) -> Vec<String> {
    let told = summary.tools.iter().filter(|it| depth == Depth::ALL || it.dropped.is_some());
    let tools = first(told, depth, |it| {
        let dropped = it.dropped.map_or(String::new(), |why| format!("; dropped, because {why}"));
        vec![format!("- {}: used in {}{dropped}", it.tool, it.usage.in_words())]
    });
    [summary.in_words()].into_iter().chain(tools).collect()
}

fn followed(
    FollowUp { key, time, sessions, bill, skips, failures, still_listed, .. }: &FollowUp,
) -> String {
    let opening = format!("{}, on {}", typed(key), time.date_naive());
    if *sessions == 0 {
        return format!("{opening}: no session has begun since.");
    }
    let rates = |what: &str, Change { before, after }: &Change<Rate>| {
        let rate = |rate: &Rate| format!("{} of {}", thousands(rate.count), thousands(rate.total));
        (before.total + after.total > 0)
            .then(|| format!("{what} {} before and {} after", rate(before), rate(after)))
    };
    let bill = bill.map(|Change { before, after }| {
        format!(
            "listings cost {} tokens a session before and {} after",
            thousands(before),
            thousands(after)
        )
    });
    let listed = (!still_listed.is_empty())
        .then(|| format!("the newest session still had {}", text::series(still_listed, 3)));
    let found: Vec<String> =
        [bill, rates("skips were", skips), rates("failed calls were", failures), listed]
            .into_iter()
            .flatten()
            .collect();
    let found = if found.is_empty() { "nothing to compare yet".into() } else { found.join("; ") };
    format!("{opening}, and {} since: {found}.", count(sessions, "session"))
}
