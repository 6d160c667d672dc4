//! `mcp__a__b__c` does not say where its server's name ends, and a client turns "Jira (work)" into
//! `Jira__work_`. The servers that are known to exist settle it.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use toolhone_base::ToolId;
use toolhone_core::catalog::loose;
use toolhone_core::is_skill_or_agent;
use toolhone_core::teacher::history::TextId;

use super::sessions::{How, Sessions};
use super::setups::Setups;

/// Each way to read `a__b__c` as a server and a tool, the longest server first.
pub fn splits(name: &str) -> impl Iterator<Item = (&str, &str)> {
    (1..name.len()).rev().filter_map(|at| {
        let (server, rest) = name.split_at_checked(at)?;
        Some((server, rest.strip_prefix("__").filter(|tool| !tool.is_empty())?))
    })
}

/// Gives each tool to the server that the settings or a listing show to be its own.
pub fn settle_servers(sessions: &mut Sessions, setups: &Setups) {
    let Sessions { texts, all, results } = sessions;
    let offered = all.iter().flat_map(|session| &session.offers).map(|offered| offered.id);
    let deeds = all.iter().flat_map(|session| &session.deeds);
    let ids = offered.chain(deeds.filter(|deed| deed.how != How::Ran).map(|deed| deed.id));
    let ids = ids.unique().map(|id| (id, texts.get(id).to_owned())).collect_vec();
    let listed = ids.iter().map(|(_, id)| id).filter(|id| id.starts_with("server/"));
    let servers: HashSet<String> =
        listed.map(|id| loose(id)).chain(setups.loose_servers().cloned()).collect();
    let is_server = |name: &str| servers.contains(&loose(&ToolId::new("server", name)));
    let settled = |(id, text): &(TextId, String)| {
        let (server, tool) = text.split_once('/').filter(|_| !is_skill_or_agent(text))?;
        let whole = format!("{server}__{tool}");
        let mut longer = splits(&whole).take_while(|(its, _)| its.len() > server.len());
        let (server, tool) = longer.find(|(server, _)| is_server(server))?;
        Some((*id, texts.id(&ToolId::new(server, tool))))
    };
    let moved: HashMap<TextId, TextId> = ids.iter().filter_map(settled).collect();
    for session in all {
        let offers = session.offers.iter_mut().map(|offered| &mut offered.id);
        let deeds = session.deeds.iter_mut().map(|deed| &mut deed.id);
        let problems = session.problems.iter_mut().map(|problem| &mut problem.tool);
        for id in offers.chain(deeds).chain(problems) {
            *id = *moved.get(id).unwrap_or(id);
        }
    }
    for (from, to) in moved {
        if let Some((calls, tokens)) = results.remove(&from) {
            let sum = results.entry(to).or_default();
            *sum = (sum.0 + calls, sum.1 + tokens);
        }
    }
}
