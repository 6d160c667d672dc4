//! The skills, sub-agents and tools that the catalog learns from the transcripts and the disk.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Material;
use super::asks::Asked;
use super::sessions::{How, Offered};
use crate::catalog::{Learnt, LearntSkill};
use crate::clients::abbreviated;
use crate::clients::skills::Reach;
use crate::model::{EntryKind, Offer, Via};

pub fn learnt(material: &Material<'_>, asks: &[Asked]) -> Learnt {
    let Material { sessions, setups, offers, known, .. } = material;
    let texts = &sessions.texts;
    let mut skills: BTreeMap<String, LearntSkill> = BTreeMap::new();

    // The newest listing of each kind in each project says what is there now.
    let (mut newest, mut descriptions) = (HashMap::default(), HashMap::default());
    let mut tools = std::collections::BTreeSet::new();
    for (index, session) in sessions.all.iter().enumerate() {
        for Offered { id, detail, .. } in
            session.offers.iter().filter(|it| it.offer != Offer::Withdrawn)
        {
            let (id, detail) = (texts.get(*id), texts.get(*detail));
            let Some(kind) = EntryKind::of_skill_or_agent(id) else {
                tools.extend((id.contains('/') && !id.starts_with("server/")).then_some(id));
                continue;
            };
            newest.insert((session.client, session.project, kind), index);
            // A listing over its budget cuts descriptions, or drops them.
            let known: &mut &str = descriptions.entry(id).or_default();
            if !known.starts_with(detail.trim_end_matches(['…', '.'])) {
                *known = detail;
            }
        }
    }
    for (&(client, project, kind), &index) in &newest {
        for id in
            offers[index].tokens.keys().filter(|id| EntryKind::of_skill_or_agent(id) == Some(kind))
        {
            let skill = skills.entry(id.to_string()).or_default();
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
        for id in used.chain(asked).filter(|id| EntryKind::of_skill_or_agent(id).is_some()) {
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

    let mut reaches: BTreeMap<String, Reach> = BTreeMap::new();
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
    Learnt {
        skills,
        tools: tools.into_iter().map(str::to_owned).collect(),
        places: places.collect(),
    }
}
