//! The skills, sub-agents and tools that the catalog learns from the transcripts and the disk.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use toolhone_base::{EntryKind, ToolId};
use toolhone_clients::skills::Reach;
use toolhone_core::event::Offer;
use toolhone_core::{Via, is_skill_or_agent};
use toolhone_workspace::places::abbreviated;

use super::asks::Asked;
use super::material::Material;
use super::sessions::{How, Offered};
use crate::catalog::{Learnt, LearntSkill};

pub fn learnt(material: &Material<'_>, asks: &[Asked]) -> Learnt {
    let Material { sessions, setups, offers, known, .. } = material;
    let texts = &sessions.texts;
    let mut skills: BTreeMap<ToolId, LearntSkill> = BTreeMap::new();

    // The newest listing of each kind in each project says what is there now.
    let (mut newest, mut descriptions) = (HashMap::default(), HashMap::default());
    let mut tools = std::collections::BTreeSet::new();
    for (index, session) in sessions.all.iter().enumerate() {
        for Offered { id, description, .. } in
            session.offers.iter().filter(|it| it.offer != Offer::Withdrawn)
        {
            let (id, description) = (texts.get(*id), texts.get(*description));
            let Some(kind) = EntryKind::of_skill_or_agent(id) else {
                tools.extend((id.contains('/') && !id.starts_with("server/")).then_some(id));
                continue;
            };
            newest.insert((session.client, session.project, kind), index);
            // A listing over its budget cuts descriptions, or drops them.
            let known: &mut &str = descriptions.entry(id).or_default();
            if !known.starts_with(description.trim_end_matches(['…', '.'])) {
                *known = description;
            }
        }
    }
    for (&(client, project, kind), &index) in &newest {
        for id in
            offers[index].tokens.keys().filter(|id| EntryKind::of_skill_or_agent(id) == Some(kind))
        {
            let skill = skills.entry(ToolId::from(&**id)).or_default();
            skill.description = descriptions.get(&**id).copied().unwrap_or_default().into();
            skill.listed_in.insert((client, texts.get(project).into()));
        }
    }

    // Where a log lists nothing, a name is all that is known.
    for (index, session) in sessions.all.iter().enumerate() {
        let used = session
            .deeds
            .iter()
            .filter(|deed| matches!(deed.how, How::Called | How::Via(Via::Typed)));
        let used = used.map(|deed| texts.get(deed.id));
        tools.extend(used.clone().filter(|id| {
            id.contains('/')
                && id.split('/').next().is_none_or(|it| it.parse::<EntryKind>().is_err())
        }));
        let asked = asks[asks.partition_point(|asked| asked.session < index)..]
            .iter()
            .take_while(|asked| asked.session == index)
            .map(|asked| &*asked.id);
        for id in used.chain(asked).filter(|id| is_skill_or_agent(id)) {
            let id = known.id_of_use(id, How::Called).unwrap_or_default();
            let kind = EntryKind::of_skill_or_agent(&id).unwrap_or_default();
            if !newest.contains_key(&(session.client, session.project, kind)) {
                skills
                    .entry(id)
                    .or_default()
                    .listed_in
                    .insert((session.client, texts.get(session.project).into()));
            }
        }
    }

    let mut reaches: BTreeMap<ToolId, Reach> = BTreeMap::new();
    for installed in setups.all.iter().flat_map(|(_, setup)| setup.found.installed.values()) {
        let id = installed.id();
        if reaches.get(&id).is_none_or(|best| installed.reach > *best) {
            reaches.insert(id.clone(), installed.reach);
            let skill = skills.entry(id).or_default();
            (skill.description, skill.file) =
                (installed.description.clone(), Some(abbreviated(&installed.file)));
            skill.is_explicit_only = installed.reach < Reach::Offered;
        }
    }
    let places = setups.all.iter().map(|(client, setup)| (*client, setup.project.clone()));
    let listings = newest
        .into_keys()
        .map(|(client, project, kind)| (client, texts.get(project).into(), kind))
        .collect();
    let mut servers = BTreeMap::new();
    for (index, session) in sessions
        .all
        .iter()
        .enumerate()
        .filter(|(index, _)| offers[*index].has_listing_for("server/"))
    {
        // Where the settings have one, they say whether it is still there.
        let is_set_up = |id: &str| {
            material.setups.of(session).is_some_and(|it| it.offered.iter().any(|it| *it.id == *id))
        };
        let listed = offers[index]
            .tokens
            .keys()
            .filter(|id| !is_set_up(id))
            .filter_map(|id| id.strip_prefix("server/"));
        servers.insert(
            (session.client, texts.get(session.project).to_owned()),
            listed.map_into().collect(),
        );
    }
    let servers = servers
        .into_iter()
        .map(|((client, project), servers)| (client, project, servers))
        .collect();
    Learnt {
        skills,
        listings,
        servers,
        tools: tools.into_iter().map_into().collect(),
        places: places.collect(),
    }
}
