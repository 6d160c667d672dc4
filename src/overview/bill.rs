//! What a session pays before the person types, and which tools' results cost the most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sessions::{Offered, Session, Sessions, owner};
use crate::clients::Client;
use crate::model::{Offer, named_enum};

/// How many entries and tools are named.
const DEAREST: usize = 10;

named_enum! {
    Part {
        Skills = "skills",
        Agents = "agents",
        ToolNames = "tool_names",
        ToolDefinitions = "tool_definitions",
        ServerInstructions = "server_instructions",
        Hooks = "hooks",
    }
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
    pub id: String,
    pub tokens: u64,
}

/// The results of one tool, over the whole history.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Results {
    pub tool: String,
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

fn parts(sessions: &Sessions, session: &Session) -> BTreeMap<Part, u64> {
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
        let own: Vec<&Session> =
            sessions.all.iter().filter(|it| it.client == client && it.is_a_persons).collect();
        let mut billed: Vec<_> =
            own.iter().map(|&session| (session, parts(sessions, session))).collect();
        billed.retain(|(_, parts)| !parts.is_empty());
        let mut sizes: BTreeMap<Part, Vec<u64>> = BTreeMap::new();
        billed
            .iter()
            .flat_map(|(_, parts)| parts)
            .for_each(|(part, size)| sizes.entry(*part).or_default().push(*size));
        let newest = billed.iter().max_by_key(|(session, _)| session.start.time);
        let mut entries: BTreeMap<String, u64> = BTreeMap::new();
        for (_, offered) in newest.iter().flat_map(|(session, _)| opening(sessions, session)) {
            if let Some(owner) = owner(sessions.texts.get(offered.id)) {
                *entries.entry(owner).or_default() += u64::from(offered.tokens);
            }
        }
        let mut dearest: Vec<Cost> =
            entries.into_iter().map(|(id, tokens)| Cost { id, tokens }).collect();
        dearest.sort_by_key(|cost| Reverse(cost.tokens));
        dearest.truncate(DEAREST);
        (!own.is_empty()).then(|| Bill {
            client,
            sessions: billed.len(),
            parts: sizes.into_iter().map(|(part, sizes)| (part, median(sizes))).collect(),
            newest: newest.map(|(_, parts)| parts.clone()).unwrap_or_default(),
            dearest,
        })
    };
    let mut bills: Vec<Bill> = Client::WITH_HOOKS.into_iter().filter_map(of_client).collect();
    bills.sort_by_key(|bill| Reverse(bill.sessions));
    bills
}

fn median(mut sizes: Vec<u64>) -> u64 {
    sizes.sort_unstable();
    sizes[(sizes.len() - 1) / 2].midpoint(sizes[sizes.len() / 2])
}

pub fn results(sessions: &Sessions) -> Vec<Results> {
    let sized = sessions.results.iter().filter(|(_, (_, tokens))| *tokens > 0);
    let mut all: Vec<Results> = sized
        .map(|(&tool, &(calls, tokens))| Results {
            tool: sessions.texts.get(tool).into(),
            calls,
            tokens,
        })
        .collect();
    all.sort_by(|a, b| (b.tokens, &a.tool).cmp(&(a.tokens, &b.tool)));
    all.truncate(DEAREST);
    all
}
