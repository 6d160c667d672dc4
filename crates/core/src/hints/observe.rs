//! What came of each hint, and of each moment at which the control arm would have had one.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use toolhone_base::ToolId;

use super::evidence::Opportunity;
use super::trial::HintTrial;
use crate::catalog::Catalog;
use crate::judge::{Judge, Profile, Vectors};
use crate::teacher::episode::{Episode, episodes};
use crate::teacher::history::History;
use crate::teacher::judging::Rankings;
use crate::trials::{EARLY_MS, Observer, WINDOW_MS};

/// A hint is obeyed in its request, or in the next.
const IN_TIME: usize = 2;

/// Counts the sessions whose day ended within `closing`. What was counted stays, though its events expire.
pub fn observe(trial: &mut HintTrial, history: &History, catalog: &Catalog, closing: Range<i64>) {
    let mut exposed: BTreeMap<u32, Vec<_>> = BTreeMap::new();
    for (phase, exposures) in &history.exposures {
        for (&(session, time, arm), (share, tool)) in
            exposures.iter().cartesian_product(trial.exposure(phase))
        {
            exposed.entry(session).or_default().push((time, tool, arm, share));
        }
    }
    let closed = exposed.into_iter().filter_map(|(session, mut exposures)| {
        exposures.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        let closes = exposures[0].0 + WINDOW_MS;
        closing
            .contains(&closes)
            .then(|| (session, exposures, closes, episodes(history, session, i64::MIN..closes)))
    });
    let closed = closed.collect_vec();
    let texts = closed.iter().flat_map(|(.., all)| all).map(|it| it.request.text).collect_vec();
    if texts.is_empty() {
        return;
    }
    // By the descriptions alone, which no hint can have moved.
    let judge = Judge::unschooled(&catalog.tools.iter().map(Profile::of).collect_vec());
    let rankings = Rankings::of(history, &texts, &judge, &Vectors::default());
    for (session, exposures, closes, all) in closed {
        let opportunity = |(time, tool, arm, share): (i64, ToolId, _, _)| {
            let requests = history
                .requests_of(session)
                .iter()
                .filter(|it| it.time.abs_diff(time) <= EARLY_MS as u64);
            let prompt =
                requests.min_by_key(|it| it.time.abs_diff(time)).filter(|_| time < closes)?;
            let (before, rest) =
                all.split_at(all.iter().rposition(|it| it.request.time <= prompt.time)?);
            let (in_time, later) = rest.split_at(IN_TIME.min(rest.len()));
            let server = tool.strip_prefix("server/");
            let uses = |episode: &Episode<'_>| {
                let used = episode
                    .steps
                    .iter()
                    .filter(|it| it.is_call || it.is_use)
                    .map(|it| history.name(it.tool));
                used.into_iter()
                    .any(|id| *id == tool || (server.is_some() && id.server() == server))
            };
            let misused = catalog.position(&tool).is_some_and(|index| {
                let observer =
                    Observer { history, tool: index as u32, judged_as: index, rankings: &rankings };
                later.iter().any(|episode| uses(episode) && observer.fits(episode) == Some(false))
            });
            // A use that a complaint brought about is no use of the agent's own accord.
            let used = in_time
                .iter()
                .enumerate()
                .any(|(at, episode)| uses(episode) && (at == 0 || !episode.is_repair));
            // A skill that is loaded already need not be loaded again, in either arm.
            let is_loaded = tool.starts_with("skill/") && before.iter().any(uses);
            (!is_loaded).then(|| Opportunity {
                tool: tool.clone(),
                arm,
                share,
                used,
                succeeded: rest[0].succeeded,
                misused,
            })
        };
        let opportunities = exposures.into_iter().filter_map(opportunity).collect_vec();
        // The same on every night, wherever the events that were read begin.
        let first =
            history.requests_of(session).iter().find(|it| it.time >= closes - WINDOW_MS - EARLY_MS);
        if let Some(first) = first.filter(|_| !opportunities.is_empty()) {
            trial.sessions.insert(format!("{:016x}", first.id), opportunities);
        }
    }
}
