//! Which sessions are studied, of more than memory should hold.

use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};
use toolhone_base::{Result, key};
use toolhone_core::catalog::Catalog;
use toolhone_core::event::{Event, Kind, What};
use toolhone_store::{Selection, Skim};

use super::scope::Scope;

/// A tool with more calls and decisions than this is well seen in any sample.
const RARE: usize = 1000;
/// The most sessions that are read on top of the sample.
const MOST_ADDED: usize = 50_000;
/// Sessions fall into so many lots by their names, and a sample is some of the lots.
const LOTS: usize = 256;

pub struct Sample {
    lots: [bool; LOTS],
    /// Sessions that are read whatever their lot.
    pub whole: HashSet<u64>,
    /// The requests and calls of the scope, in the lots that are in and in the others.
    pub taken: u64,
    pub left_out: u64,
    /// The catalog's tools that are too rare to be well seen.
    pub rare: HashSet<usize>,
}

fn session_key(event: &Event<'_>) -> u64 {
    key(&[event.session.as_bytes()])
}

fn lot(event: &Event<'_>) -> usize {
    let name = if event.session.is_empty() { event.time as u64 } else { session_key(event) };
    (key(&[b"sample", &name.to_le_bytes()]) % LOTS as u64) as usize
}

impl Sample {
    /// One of so many that together have every session.
    pub fn shard(shard: u64, shards: u64) -> Sample {
        let lots = std::array::from_fn(|lot| lot as u64 % shards == shard);
        Sample { lots, whole: HashSet::default(), taken: 0, left_out: 0, rare: HashSet::default() }
    }

    /// Of at most `room` requests and calls. A sample would leave a rare tool too few of its logged
    /// decisions, so all its sessions are added.
    pub fn of(
        parts: &Selection<'_>,
        catalog: &Catalog,
        scope: &Scope,
        room: u64,
    ) -> Result<Sample> {
        let names = catalog.names();
        let mut positions: HashMap<u64, Option<usize>> = HashMap::default();
        let (mut tools, mut sizes) = (vec![(false, Vec::new()); catalog.tools.len()], [0; LOTS]);
        parts.skim(Skim::Tools, |event| {
            if !(Kind::from(event.what).is_activity() && scope.has(event)) {
                return;
            }
            sizes[lot(event)] += 1;
            let known = positions.entry(event.name.spelling());
            let position = *known.or_insert_with(|| names.position(event.name));
            if let Some((is_decided, sessions)) = position.map(|position| &mut tools[position]) {
                *is_decided |= is_decision(event);
                sessions.extend((sessions.len() <= RARE).then(|| session_key(event)));
            }
        })?;
        let mut sample = Sample::shard(1, 1);
        for (is_in, size) in sample.lots.iter_mut().zip(sizes) {
            // One huge session may fill a lot beyond the room, and be all that there is.
            *is_in = sample.taken + size <= room || sample.taken == 0;
            *(if *is_in { &mut sample.taken } else { &mut sample.left_out }) += size;
        }
        sample.rare = (0..tools.len()).filter(|&tool| tools[tool].1.len() <= RARE).collect();
        tools.retain(|(is_decided, sessions)| *is_decided && sessions.len() <= RARE);
        tools.sort_by_key(|(_, sessions)| sessions.len());
        for (_, sessions) in tools {
            if sample.whole.len() < MOST_ADDED {
                sample.whole.extend(sessions);
            }
        }
        Ok(sample)
    }

    pub fn has(&self, event: &Event<'_>) -> bool {
        // Only its request knows the session, and may be in any lot.
        (event.session.is_empty() && event.request.id != 0)
            || self.lots[lot(event)]
            || self.whole.contains(&session_key(event))
    }
}

pub fn is_decision(event: &Event<'_>) -> bool {
    matches!(event.what, What::Call(call) | What::Decision(call) if call.decision.is_some())
}

/// The first of the newest `days` that together have so many events.
pub fn first_of_newest(
    days: impl DoubleEndedIterator<Item = (NaiveDate, u64)>,
    events: u64,
) -> Option<NaiveDate> {
    let mut left = events;
    days.rev()
        .find(|(_, count)| {
            left = left.saturating_sub(*count);
            left == 0
        })
        .map(|(day, _)| day)
}
