//! Which sessions are read, of more than memory should hold.

use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};
use toolhone_base::{Result, key};
use toolhone_core::catalog::Catalog;
use toolhone_core::event::{Event, Kind, What};
use toolhone_store::Store;

use super::scope::Scope;

/// A tool with more calls and decisions than this is well seen in any sample.
const RARE: usize = 1000;
/// The most sessions that are read on top of the shard.
const MOST_ADDED: usize = 50_000;

pub struct Sample {
    pub shard: u64,
    pub shards: u64,
    /// Sessions that are read whatever their shard.
    pub whole: HashSet<u64>,
}

fn hash(session: &str) -> u64 {
    key(&[b"sample", session.as_bytes()])
}

impl Sample {
    pub fn shard(shard: u64, shards: u64) -> Sample {
        Sample { shard, shards, whole: HashSet::default() }
    }

    /// For a span of so many `events` and `shards`; with the number of events in the scope. A sample
    /// would leave a rare tool too few of its logged decisions, so all its sessions are added.
    pub fn of(
        store: &Store,
        catalog: &Catalog,
        first_day: NaiveDate,
        scope: &Scope,
        (events, shards): (u64, u64),
    ) -> Result<(u64, Sample)> {
        let names = catalog.names();
        let mut positions: HashMap<u64, Option<usize>> = HashMap::default();
        let mut tools = vec![(false, Vec::new()); catalog.tools.len()];
        let (mut in_scope, mut sizes) = (0, vec![0_u64; shards as usize]);
        store.scan(first_day.., |event| {
            if !(Kind::from(event.what).is_activity() && scope.has(event)) {
                return;
            }
            let session = hash(&event.session);
            in_scope += 1;
            sizes[(session % shards) as usize] += 1;
            let known = positions.entry(event.name.spelling());
            let position = *known.or_insert_with(|| names.position(event.name));
            if let Some((is_decided, sessions)) = position.map(|position| &mut tools[position]) {
                if let What::Call(call) | What::Decision(call) = event.what {
                    *is_decided |= call.decision.is_some();
                }
                sessions.extend((sessions.len() <= RARE).then_some(session));
            }
        })?;
        tools.retain(|(is_decided, sessions)| *is_decided && sessions.len() <= RARE);
        tools.sort_by_key(|(_, sessions)| sessions.len());
        let mut whole = HashSet::default();
        for (_, sessions) in tools {
            if whole.len() < MOST_ADDED {
                whole.extend(sessions);
            }
        }
        let needed = (shards * in_scope).div_ceil(events.max(1)).clamp(1, shards);
        // A few huge sessions may leave the first shard empty.
        let first = sizes.iter().position(|&size| 2 * size * shards >= in_scope);
        let shard = first.filter(|_| needed == shards).unwrap_or(0) as u64;
        Ok((in_scope, Sample { shard, shards: needed, whole }))
    }

    pub fn has(&self, event: &Event<'_>) -> bool {
        match &*event.session {
            _ if self.shards == 1 => true,
            // Only its request knows the session, and may be in any shard.
            "" if event.request.id != 0 => true,
            "" => event.id % self.shards == self.shard,
            session => {
                let session = hash(session);
                session % self.shards == self.shard || self.whole.contains(&session)
            }
        }
    }
}
