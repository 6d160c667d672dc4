//! The skills, sub-agents, servers and tools that are known to exist, and the names that they go by.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use toolhone_base::{EntryKind, ToolId};
use toolhone_clients::skills::{name_by_place, plugin_in};
use toolhone_core::catalog::{Catalog, skill_id};
use toolhone_core::text::orders::{Mention, Noun, Word, spoken};
use toolhone_core::{Via, split_mcp_name};

use super::server_names::splits;
use super::sessions::{How, Sessions, owner, short_name};
use super::setups::Setups;

/// A first word that this many skills share is their maker's, and people leave it out.
const FAMILY: usize = 3;

/// What a text is taken to name.
#[derive(Clone)]
pub struct Target {
    pub id: ToolId,
    /// The words may be meant in their ordinary sense: "use git", "run the code review".
    pub is_doubtful: bool,
}

#[derive(Default)]
pub struct Known {
    /// The ids that a listing, a file or the catalog gives.
    established: HashSet<ToolId>,
    /// The skills whose folder has another name, by the id that a log would make of their path.
    by_place: HashMap<ToolId, ToolId>,
    /// The established and the ones that were used, by each name in lower case.
    by_name: BTreeMap<String, BTreeSet<ToolId>>,
}

impl Known {
    pub fn new(sessions: &Sessions, setups: &Setups, catalog: &Catalog) -> Known {
        let listed: HashSet<_> =
            sessions.all.iter().flat_map(|it| &it.offers).map(|it| it.id).collect();
        let mut established: HashSet<ToolId> =
            listed.iter().map(|&id| sessions.texts.get(id).into()).collect();
        for (_, setup) in &setups.all {
            established.extend(setup.found.installed.keys().cloned());
            established.extend(setup.offered.iter().map(|standing| standing.id.clone()));
        }
        established.extend(
            catalog.tools.iter().filter(|tool| !tool.is_learnt).map(|tool| tool.id.clone()),
        );
        let installed = setups.all.iter().flat_map(|(_, setup)| &setup.found.installed);
        let by_place = installed
            .map(|(id, it)| (ToolId::new(it.kind, &name_by_place(&it.file)), id.clone()))
            .filter(|(place, _)| !established.contains(place))
            .collect();
        let mut known = Known { established, by_place, by_name: BTreeMap::new() };
        let deeds = sessions.all.iter().flat_map(|session| &session.deeds);
        let used: HashSet<_> = deeds
            .filter(|deed| matches!(deed.how, How::Called | How::Via(Via::Typed)))
            .map(|deed| deed.id)
            .collect();
        let used =
            used.into_iter().filter_map(|id| known.id_of_use(sessions.texts.get(id), How::Called));
        let mut ids: BTreeSet<ToolId> = used.chain(known.established.iter().cloned()).collect();
        ids.extend(ids.iter().filter_map(|id| owner(id)).collect::<Vec<_>>());
        ids.retain(|id| id.contains('/'));
        let mut families: BTreeMap<&str, usize> = BTreeMap::new();
        for (first, _) in ids.iter().filter_map(|id| short_name(id).split_once('-')) {
            *families.entry(first).or_default() += 1;
        }
        for id in &ids {
            let (kind, name) = id.split_once('/').unwrap_or_default();
            let mut names = vec![name, short_name(id)];
            if kind == "server" {
                names.extend(plugin_in(id).into_iter().chain(name.rsplit('_').next()));
            }
            let tail = short_name(id).split_once('-');
            let tail = tail.filter(|(first, rest)| families[first] >= FAMILY && rest.contains('-'));
            for name in names.into_iter().chain(tail.map(|(_, rest)| rest)) {
                known.by_name.entry(name.to_lowercase()).or_default().insert(id.clone());
            }
        }
        known
    }

    /// The id that a use counts for. A file that was read may be of a skill that nobody has installed.
    pub fn id_of_use(&self, id: &str, how: How) -> Option<ToolId> {
        let Some(kind) = EntryKind::of_skill_or_agent(id) else { return Some(id.into()) };
        let name = &id[kind.into_str().len() + 1..];
        let is_certain = matches!(how, How::Called | How::CalledInVain | How::Via(Via::Typed));
        let is_used = || self.by_name.get(&name.to_lowercase()).is_some_and(|ids| ids.contains(id));
        skill_id(kind, name, |id| self.established.contains(id))
            .map(ToolId)
            .or_else(|| self.at_place(id).cloned())
            .or_else(|| (is_certain || is_used()).then(|| id.into()))
    }

    /// The skill in the folder that `id` names, if its own name is another.
    pub fn at_place(&self, id: &str) -> Option<&ToolId> {
        self.by_place.get(id)
    }

    /// The one that a name means, or the tool of a known server that `mcp__server__tool` does.
    fn named(&self, name: &str, noun: Option<Noun>, plugin: Option<&str>) -> Option<ToolId> {
        if split_mcp_name(name).is_none() {
            return self.plainly_named(name, noun, plugin);
        }
        splits(name.strip_prefix("mcp__")?).find_map(|(server, tool)| {
            let server = self.plainly_named(server, Some(Noun::Server), None)?;
            Some(ToolId::new(server.strip_prefix("server/")?, tool))
        })
    }

    /// Where several have the name, one of the `plugin` comes first.
    fn plainly_named(
        &self,
        name: &str,
        noun: Option<Noun>,
        plugin: Option<&str>,
    ) -> Option<ToolId> {
        let name = name.strip_prefix("mcp__").unwrap_or(name);
        let fits = |id: &&ToolId| match (noun, EntryKind::of_skill_or_agent(id)) {
            (Some(Noun::Server), _) => id.starts_with("server/"),
            (Some(Noun::Skill | Noun::Agent), kind) => kind.is_some(),
            _ => true,
        };
        let candidates = self.by_name.get(&name.to_lowercase())?.iter().filter(fits);
        let best = candidates.min_by_key(|id| {
            let (kind, whole) = id.split_once('/').unwrap_or_default();
            let is_of_its_kind = noun.is_some_and(|noun| noun.into_str() == kind);
            (
                plugin.is_none() || plugin_in(id) != plugin,
                !is_of_its_kind,
                !whole.eq_ignore_ascii_case(name),
            )
        });
        best.cloned()
    }

    /// What a stored mention names. `from` is the command that has it.
    pub fn target(&self, mention: &Mention, from: &str) -> Option<Target> {
        let Mention { name, noun, is_certain } = mention;
        let plugin = from.split_once(':').map(|(plugin, _)| plugin);
        let is_compound = name.contains(['-', ':', '_']);
        if let Some(id) = self.named(name, *noun, plugin) {
            return Some(Target { id, is_doubtful: noun.is_none() && !is_compound });
        }
        // Where logs list nothing, being asked for by a plain name is all that shows a tool.
        let id = match (noun, split_mcp_name(name)) {
            (_, Some((server, tool))) => ToolId::new(server, tool),
            (Some(noun @ (Noun::Skill | Noun::Agent)), _) if *is_certain => ToolId::new(noun, name),
            _ => return None,
        };
        Some(Target { id, is_doubtful: false })
    }

    /// The known name that a person's words open with, and how many words it takes.
    pub fn spoken(&self, words: &[Word], noun_before: Option<Noun>) -> Option<(usize, Target)> {
        let (length, id, is_doubtful) = spoken(words, noun_before, |name, noun, length| {
            let by_beginning = || {
                self.server_beginning(name).filter(|_| length == 1 && noun == Some(Noun::Server))
            };
            // Any tool of a known server is taken as named, so the words after it must not join its name.
            let is_whole = length == 1 || split_mcp_name(name).is_none();
            self.named(name, noun, None).filter(|_| is_whole).or_else(by_beginning)
        })?;
        Some((length, Target { id, is_doubtful }))
    }

    /// The names that mean this one and no other, in lower case.
    pub fn names_of(&self, id: &ToolId) -> impl Iterator<Item = String> {
        let its = self.by_name.iter().filter(move |(name, ids)| {
            ids.contains(id) && self.named(name, None, None).as_ref() == Some(id)
        });
        its.map(|(name, _)| name.clone())
    }

    /// The only server whose name begins with this word: "the chrome mcp".
    fn server_beginning(&self, word: &str) -> Option<ToolId> {
        let start = format!("{}-", word.to_lowercase());
        let named =
            self.by_name.range(start.clone()..).take_while(|(name, _)| name.starts_with(&start));
        let mut servers: BTreeSet<&ToolId> =
            named.flat_map(|(_, ids)| ids).filter(|id| id.starts_with("server/")).collect();
        servers.pop_first().filter(|_| servers.is_empty()).cloned()
    }
}
