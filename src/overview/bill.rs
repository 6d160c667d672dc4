//! What a session pays before the person types, and which tools' results cost the most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::ToolId;
use toolhone_clients::Client;
use toolhone_core::event::Offer;

use super::sessions::{Offered, Session, Sessions, owner};

/// How many entries and tools are named.
const DEAREST: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Skills,
    Agents,
    ToolNames,
    ToolDefinitions,
    ServerInstructions,
    Hooks,
}

impl Part {
    pub fn in_words(self) -> &'static str {
        match self {
            Part::Skills => "skills",
            Part::Agents => "sub-agents",
            Part::ToolNames => "tool names",
            Part::ToolDefinitions => "tool definitions",
            Part::ServerInstructions => "server instructions",
            Part::Hooks => "hooks",
        }
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Bill {
    pub client: Client,
    /// The sessions whose logs show any part.
    pub sessions: usize,
    /// The median tokens that a session starts with, among the sessions that show the part.
    pub parts: BTreeMap<Part, u64>,
    /// The same of the newest session alone.
    pub newest: BTreeMap<Part, u64>,
    /// The dearest skills, sub-agents and servers of the newest session.
    pub dearest: Vec<Cost>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    pub id: ToolId,
    pub tokens: u64,
}

/// The results of one tool, over the whole history.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Results {
    pub tool: ToolId,
    pub calls: u64,
    /// Reckoned at four bytes a token.
    pub tokens: u64,
}

/// The entries of each part's first listing. What a client adds later, the session did not start with.
fn opening<'a>(sessions: &Sessions, session: &'a Session) -> Vec<(Part, &'a Offered)> {
    let mut first = BTreeMap::new();
    let paid = session.offers.iter().filter(|offered| offered.tokens > 0).map(|offered| {
        let part = match (sessions.texts.get(offered.id).split_once('/'), offered.offer) {
            (Some(("skill", _)), _) => Part::Skills,
            (Some(("agent", _)), _) => Part::Agents,
            (Some(("server", _)), _) => Part::ServerInstructions,
            (_, Offer::Deferred) => Part::ToolNames,
            _ => Part::ToolDefinitions,
        };
        (part, offered)
    });
    paid.filter(|(part, offered)| *first.entry(*part).or_insert(offered.place) == offered.place)
        .collect()
}

pub fn parts(sessions: &Sessions, session: &Session) -> BTreeMap<Part, u64> {
    let mut parts = BTreeMap::from([(Part::Hooks, u64::from(session.hook_tokens))]);
    for (part, offered) in opening(sessions, session) {
        *parts.entry(part).or_default() += u64::from(offered.tokens);
    }
    parts.retain(|_, tokens| *tokens > 0);
    parts
}

/// One for each client that has sessions, the busiest first.
pub fn bills(sessions: &Sessions) -> Vec<Bill> {
    let of_client = |client: Client| {
        let begun: Vec<&Session> =
            sessions.all.iter().filter(|it| it.client == client && it.is_a_persons).collect();
        let mut billed: Vec<_> =
            begun.iter().map(|&session| (session, parts(sessions, session))).collect();
        billed.retain(|(_, parts)| !parts.is_empty());
        let mut sizes: BTreeMap<Part, Vec<u64>> = BTreeMap::new();
        billed
            .iter()
            .flat_map(|(_, parts)| parts)
            .for_each(|(part, size)| sizes.entry(*part).or_default().push(*size));
        let newest = billed.iter().max_by_key(|(session, _)| session.start.time);
        let mut entries: BTreeMap<ToolId, u64> = BTreeMap::new();
        for (_, offered) in newest.iter().flat_map(|(session, _)| opening(sessions, session)) {
            if let Some(owner) = owner(sessions.texts.get(offered.id)) {
                *entries.entry(owner).or_default() += u64::from(offered.tokens);
            }
        }
        let costs = entries.into_iter().map(|(id, tokens)| Cost { id, tokens });
        let dearest = costs.sorted_by_key(|cost| Reverse(cost.tokens)).take(DEAREST).collect();
        (!begun.is_empty()).then(|| Bill {
            client,
            sessions: billed.len(),
            parts: sizes.into_iter().map(|(part, sizes)| (part, median(sizes))).collect(),
            newest: newest.map(|(_, parts)| parts.clone()).unwrap_or_default(),
            dearest,
        })
    };
    Client::agents().filter_map(of_client).sorted_by_key(|bill| Reverse(bill.sessions)).collect()
}

pub fn median(mut sizes: Vec<u64>) -> u64 {
    sizes.sort_unstable();
    sizes[(sizes.len() - 1) / 2].midpoint(sizes[sizes.len() / 2])
}

pub fn results(sessions: &Sessions) -> Vec<Results> {
    let sized = sessions.results.iter().filter(|(_, (_, tokens))| *tokens > 0);
    let result = |(&tool, &(calls, tokens))| Results {
        tool: sessions.texts.get(tool).into(),
        calls,
        tokens,
    };
    sized
        .map(result)
        .sorted_by_key(|it| (Reverse(it.tokens), it.tool.clone()))
        .take(DEAREST)
        .collect()
}
