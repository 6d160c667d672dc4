//! Which skills, sub-agents and servers were used, and which were on offer and never used.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::{ToolId, time};
use toolhone_clients::Client;
use toolhone_clients::skills::plugin_in;

use super::asks::Asked;
use super::material::Material;
use super::sessions::{How, owner};
use super::touched::Touched;

/// Fewer sessions than this may just not have needed it yet.
pub const ENOUGH_SESSIONS: usize = 10;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Used {
    pub id: ToolId,
    /// Tool calls only.
    pub calls: u64,
    /// Also typed and read.
    pub uses: u64,
    pub sessions: usize,
}

/// Whether something that was never used can go, or why not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Prospect {
    Removable,
    /// All that its plugin brings can go, with the plugin.
    RemovableWithPlugin,
    /// The latest sessions or the settings no longer have it.
    Gone,
    /// It comes with the client, or its file is not to be found.
    NotTheUsers,
    /// It was asked for, or its plugin is in use.
    Wanted,
    TooNew,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Unused {
    pub id: ToolId,
    pub offered_sessions: usize,
    /// What it cost the last session that had it. A deferred definition costs nothing.
    pub tokens: u32,
    pub plugin: Option<String>,
    /// When that session began.
    pub last_offered: DateTime<Utc>,
    /// The client of that session.
    pub client: Client,
    /// As that client's settings name it.
    pub name: String,
    pub prospect: Prospect,
}

/// The most used first.
pub fn used(material: &Material<'_>) -> Vec<Used> {
    let Material { sessions, known, setups, .. } = material;
    let mut all: BTreeMap<ToolId, Used> = BTreeMap::new();
    for session in &sessions.all {
        let mut seen = HashSet::default();
        for deed in &session.deeds {
            let is_call = matches!(deed.how, How::Called | How::CalledInVain);
            let is_use = is_call || matches!(deed.how, How::Via(via) if via.is_use());
            let id = is_use.then(|| owner(sessions.texts.get(deed.id))).flatten();
            let Some(id) = id.and_then(|id| known.id_of_use(&id, deed.how)) else { continue };
            let id = setups.as_configured(id);
            let used =
                all.entry(id.clone()).or_insert_with(|| Used { id: id.clone(), ..Used::default() });
            used.calls += u64::from(is_call);
            used.uses += 1;
            used.sessions += usize::from(seen.insert(id));
        }
    }
    all.into_values().sorted_by_key(|used| Reverse(used.uses)).collect()
}

/// The dearest first.
pub fn unused(
    material: &Material<'_>,
    asks: &[Asked],
    dismissed: &BTreeMap<ToolId, String>,
) -> Vec<Unused> {
    let Material { sessions, offers, .. } = material;
    let mut offered: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (index, offers) in
        offers.iter().enumerate().filter(|(index, _)| sessions.all[*index].is_a_persons)
    {
        offers.tokens.keys().for_each(|id| offered.entry(id).or_default().push(index));
    }
    let touched = Touched::of(material);
    let wanted = asks.iter().map(|asked| &asked.id).chain(dismissed.keys());
    let wanted: BTreeSet<ToolId> =
        wanted.filter_map(|id| owner(id)).map(|id| material.setups.as_configured(id)).collect();
    let (mut all, mut kept_plugins) = (Vec::new(), HashSet::default());
    for (id, indexes) in offered {
        let last = indexes[indexes.len() - 1];
        let (session, plugin) = (&sessions.all[last], plugin_of(material, id, last));
        let is_used = touched.has(id);
        let prospect = match prospect(material, id, &indexes) {
            Prospect::Removable if wanted.contains(id) => Prospect::Wanted,
            other => other,
        };
        if is_used || matches!(prospect, Prospect::Wanted | Prospect::TooNew) {
            kept_plugins.extend(plugin.clone());
        }
        let written = (indexes.iter().rev().filter(|_| id.starts_with("server/")))
            .flat_map(|&index| &sessions.all[index].offers)
            .find(|it| sessions.texts.get(it.id) == id);
        all.extend((!is_used).then(|| {
            Unused {
                id: id.into(),
                offered_sessions: indexes.len(),
                tokens: offers[last].tokens[id],
                plugin,
                last_offered: time::instant(session.start.time),
                client: session.client,
                name: written
                    .map_or(id.split_once('/').unwrap_or_default().1, |it| {
                        sessions.texts.get(it.description)
                    })
                    .into(),
                prospect,
            }
        }));
    }
    // A plugin's commands may be in use though no listing has them.
    let deeds =
        sessions.all.iter().flat_map(|session| &session.deeds).filter(|deed| deed.how != How::Ran);
    let ids: HashSet<_> = deeds.map(|deed| deed.id).collect();
    kept_plugins.extend(
        ids.into_iter()
            .filter_map(|id| plugin_in(&owner(sessions.texts.get(id))?).map(str::to_owned)),
    );
    kept_plugins
        .extend(material.setups.all.iter().flat_map(|(_, setup)| setup.unasked.plugins.clone()));
    for unused in all.iter_mut().filter(|unused| unused.prospect == Prospect::Removable) {
        // Of a plugin that stays, Claude Code cannot hide one skill.
        let is_bound = unused.client == Client::ClaudeCode && unused.id.starts_with("skill/");
        match unused.plugin.as_ref().map(|plugin| kept_plugins.contains(plugin)) {
            Some(false) => unused.prospect = Prospect::RemovableWithPlugin,
            Some(true) if is_bound => unused.prospect = Prospect::Wanted,
            _ => {}
        }
    }
    all.sort_by_key(|unused| Reverse(unused.tokens));
    all
}

/// The disk knows whether a prefix is a plugin or a folder of commands. Without it, it is a plugin.
fn plugin_of(material: &Material<'_>, id: &str, session: usize) -> Option<String> {
    let setup = material.setups.of(&material.sessions.all[session]);
    let standing =
        setup.and_then(|setup| setup.offered.iter().find(|standing| *standing.id == *id));
    standing.map_or_else(|| plugin_in(id).map(str::to_owned), |standing| standing.plugin.clone())
}

/// `indexes` are the sessions that had it, the oldest first.
fn prospect(material: &Material<'_>, id: &str, indexes: &[usize]) -> Prospect {
    let Material { sessions, offers, setups, .. } = material;
    let last = indexes[indexes.len() - 1];
    let session = &sessions.all[last];
    // A project that had it, and whose later listing lacks it, shows that it was taken away.
    let mut had: HashMap<_, usize> = HashMap::default();
    had.extend(
        indexes
            .iter()
            .map(|&index| ((sessions.all[index].client, sessions.all[index].project), index)),
    );
    let was_dropped = (last + 1..offers.len()).any(|later| {
        offers[later].has_listing_for(id)
            && had.contains_key(&(sessions.all[later].client, sessions.all[later].project))
    });
    let setup = setups.of(session);
    let is_on_disk = setup.is_some_and(|setup| setup.found.installed.contains_key(id));
    let has_files =
        setup.is_some_and(|setup| setup.project.is_some() && !setup.found.installed.is_empty());
    let is_users_file = is_on_disk && session.client == Client::ClaudeCode;
    if was_dropped || !material.is_latest(last) || setup.is_some_and(|setup| setup.found.hides(id))
    {
        Prospect::Gone
    } else if (session.client.bundles(id) && !is_users_file)
        || (has_files && !is_on_disk && !id.starts_with("server/"))
    {
        Prospect::NotTheUsers
    } else if indexes.len() < ENOUGH_SESSIONS {
        Prospect::TooNew
    } else {
        Prospect::Removable
    }
}
