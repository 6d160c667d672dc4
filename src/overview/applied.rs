//! What came of each change that `apply` made. Nothing here is randomised.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::ToolId;
use toolhone_core::stats::Rate;

use super::asks::{self, Asked};
use super::bill::{self, Part};
use super::material::Material;
use super::sessions::{How, Mishap, Session, owner};
use crate::apply::{Applied, Lever};

/// The sessions on each side of a change whose bills are compared.
const BILLS: usize = 10;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct FollowUp {
    pub key: String,
    pub time: DateTime<Utc>,
    pub subjects: Vec<String>,
    /// The sessions that have begun since.
    pub sessions: usize,
    /// The median tokens of a session's listings, where the logs have those on both sides.
    pub bill: Option<Change<u64>>,
    /// Of the times that its subjects were asked for.
    pub skips: Change<Rate>,
    /// Of its subjects' calls; of all calls, where things were switched off.
    pub failures: Change<Rate>,
    /// What was switched off, and has been asked for since.
    pub asked_for: Vec<ToolId>,
    /// What was switched off, and the newest listing still has.
    pub still_listed: Vec<ToolId>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Change<T> {
    pub before: T,
    pub after: T,
}

pub fn follow(material: &Material<'_>, asks: &[Asked], applied: &Applied) -> FollowUp {
    let Material { sessions, offers, .. } = material;
    let (time, is_switch) =
        (applied.time.timestamp_millis(), matches!(applied.lever, Lever::SwitchOff { .. }));
    let its = sessions.all.iter().enumerate().filter(|(_, it)| {
        it.is_a_persons && applied.lever.client().is_none_or(|client| client == it.client)
    });
    let (after, before): (Vec<_>, Vec<_>) =
        its.partition(|(_, session)| session.start.time >= time);
    let is_subject =
        |id: &str| applied.subjects.iter().any(|it| it == id || owner(id).as_deref() == Some(it));

    // Projects differ in what they list, so those with sessions since are compared with themselves.
    let projects: BTreeSet<_> = after.iter().map(|(_, it)| it.project).collect();
    let has_earlier = before.iter().any(|(_, it)| projects.contains(&it.project));
    let bill = |side: &[(usize, &Session)]| {
        let compared =
            side.iter().rev().filter(|(_, it)| !has_earlier || projects.contains(&it.project));
        let listed = compared.map(|(_, it)| {
            bill::parts(sessions, it)
                .into_iter()
                .filter(|it| it.0 != Part::Hooks)
                .map(|it| it.1)
                .sum()
        });
        Some(listed.filter(|&tokens: &u64| tokens > 0).take(BILLS).collect_vec())
            .filter(|it| !it.is_empty())
            .map(bill::median)
    };
    let skips = |side: &[(usize, &Session)]| {
        let asks = asks.iter().filter(|it| {
            is_subject(&it.id) && side.binary_search_by_key(&it.session, |it| it.0).is_ok()
        });
        asks.map(|asked| asked.was_skipped).collect()
    };
    let failures = |side: &[(usize, &Session)]| {
        let counts = |id| is_switch || is_subject(sessions.texts.get(id));
        let calls = side
            .iter()
            .flat_map(|(_, it)| &it.deeds)
            .filter(|it| matches!(it.how, How::Called | How::CalledInVain) && counts(it.id));
        let failed = side.iter().flat_map(|(_, it)| &it.problems).filter(|it| {
            matches!(it.mishap, Mishap::FailedCall | Mishap::FailedElsewhere) && counts(it.tool)
        });
        Rate { count: failed.count() as u64, total: calls.count() as u64 }
    };
    let switched = || after.iter().filter(|_| is_switch);
    let wanted = switched().flat_map(|&(index, session)| {
        let in_vain = session
            .deeds
            .iter()
            .filter(|it| it.how == How::CalledInVain)
            .map(|it| ToolId::from(sessions.texts.get(it.id)));
        asks::named(material, index).into_iter().chain(in_vain)
    });
    let newest = switched().next_back().into_iter().flat_map(|&(index, _)| {
        applied
            .subjects
            .iter()
            .filter(move |id| offers[index].has_listing_for(id) && offers[index].has(id))
    });
    FollowUp {
        key: applied.key.clone(),
        time: applied.time,
        subjects: applied.subjects.clone(),
        sessions: after.len(),
        bill: bill(&before).zip(bill(&after)).map(|(before, after)| Change { before, after }),
        skips: Change { before: skips(&before), after: skips(&after) },
        failures: Change { before: failures(&before), after: failures(&after) },
        asked_for: wanted
            .filter(|id| is_subject(id))
            .filter_map(|id| owner(&id))
            .sorted()
            .dedup()
            .collect(),
        still_listed: newest.map(|id| ToolId::from(&**id)).collect(),
    }
}
