//! The catalog that traces carry. A name is one tool, under the service that first showed it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolhone_base::time::DAY_MS;
use toolhone_base::{EntryKind, Level, Result, key};
use toolhone_core::catalog::{Catalog, Resolved};
use toolhone_core::event::{Event, Kind, What, Witness};
use toolhone_core::{Tool, ToolName};
use toolhone_loader::{Snapshot, persuasive_description};
use toolhone_logs::Format;
use toolhone_store::{Seen, Store};
use toolhone_workspace::{Folders, StateFile};

const TRACED: StateFile<Traced> =
    StateFile::new("learnt/traced.json", 1, "Run `toolhone run`, which learns it again");

/// A better witness outranks a worse one that saw the tool up to this much later.
const HEAD_START: i64 = 7 * DAY_MS;
/// A tool has gone once its service has worked for this long without it.
const GONE_AFTER: i64 = 30 * DAY_MS;
const MOST_VERSIONS: usize = 8;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Traced {
    seen: Seen,
    /// By name, with any server that the name itself gives.
    tools: BTreeMap<String, TracedTool>,
    /// Keys of the descriptions and schemas that we have served in the originals' place. They come
    /// back in the traces, and must not pass for changed originals.
    served: BTreeSet<u64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct TracedTool {
    server: String,
    name: String,
    last_seen: i64,
    /// The one in force is first.
    versions: Vec<Version>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Version {
    definition: Value,
    witness: Witness,
    /// The first that showed it.
    #[serde(default)]
    service: String,
    first: i64,
    last: i64,
}

fn served_key(name: &str, part: &Value) -> u64 {
    let mut part = part.clone();
    part.sort_all_objects();
    key(&[name.as_bytes(), part.to_string().as_bytes()])
}

impl Traced {
    /// A damaged file is as good as none, since the store has it all.
    pub fn read(folders: &Folders) -> Result<Traced> {
        TRACED.read_if_whole(folders).map(Option::unwrap_or_default)
    }

    /// Takes in the definitions that are new in the store. True if there were any.
    pub fn catch_up(folders: &Folders, store: &Store, now: i64) -> Result<bool> {
        let (mut traced, mut has_news) = (Traced::read(folders)?, false);
        let seen = std::mem::take(&mut traced.seen);
        let parts = store.parts(..).unseen(&seen).of_formats(&[Format::Otlp.into_str()]);
        parts.of_kinds(&[Kind::Definition]).scan(|event| has_news |= traced.sight(event, now))?;
        if has_news {
            traced.settle();
            TRACED.write(folders, &Traced { seen: store.seen(), ..traced })?;
        }
        Ok(has_news)
    }

    fn sight(&mut self, event: &Event<'_>, now: i64) -> bool {
        let What::Definition { description, schema, annotations, witness: Some(witness) } =
            event.what
        else {
            return false;
        };
        // A wrong clock must not make a definition the newest for good.
        let (ToolName { server, tool: name, .. }, time) =
            (event.name, event.time.min(now + DAY_MS));
        let schema = serde_json::from_str(schema).unwrap_or_else(|_| json!({"type": "object"}));
        let mut definition =
            json!({"name": name, "description": description, "inputSchema": schema});
        if let Ok(annotations) = serde_json::from_str::<Value>(annotations) {
            definition["annotations"] = annotations;
        }
        let is_ours = |part: &str| self.served.contains(&served_key(name, &definition[part]));
        let is_ours =
            witness != Witness::Loader && (is_ours("description") || is_ours("inputSchema"));
        let tool = self.tools.entry(format!("{server}/{name}")).or_insert_with(|| TracedTool {
            server: server_name(if server.is_empty() { event.client } else { server }),
            name: name.into(),
            last_seen: time,
            versions: Vec::new(),
        });
        tool.last_seen = tool.last_seen.max(time);
        let is_it = |it: &&mut Version| it.witness == witness && it.definition == definition;
        match tool.versions.iter_mut().find(is_it) {
            Some(known) => {
                (known.first, known.last) = (known.first.min(time), known.last.max(time))
            }
            None if is_ours => {}
            None => tool.versions.push(Version {
                definition,
                witness,
                service: event.client.into(),
                first: time,
                last: time,
            }),
        }
        true
    }

    fn settle(&mut self) {
        let mut newest: BTreeMap<String, i64> = BTreeMap::new();
        for tool in self.tools.values_mut() {
            tool.choose();
            let newest = newest.entry(tool.server.clone()).or_default();
            *newest = tool.last_seen.max(*newest);
        }
        self.tools.retain(|_, tool| {
            !tool.versions.is_empty() && tool.last_seen + GONE_AFTER > newest[&tool.server]
        });
    }

    /// The tools that `catalog` does not have already.
    pub fn beyond(&self, catalog: &Catalog) -> Vec<Tool> {
        let names = catalog.names();
        let is_new = |(id, _): &(&String, _)| {
            let (server, tool) = id.split_once('/').unwrap_or_default();
            matches!(names.resolve(ToolName { server, tool, builtin: false }), Resolved::Unknown(_))
        };
        self.tools.iter().filter(is_new).filter_map(|(_, tool)| tool.in_force()).collect()
    }

    /// The imported tools that a loader is given in another form, and so leaves alone.
    pub fn differing<'a>(&self, catalog: &'a Catalog) -> Vec<&'a Tool> {
        let by_loader = self
            .tools
            .values()
            .filter(|it| it.versions.first().is_some_and(|it| it.witness == Witness::Loader));
        let differing = by_loader.filter_map(TracedTool::in_force).filter_map(|traced| {
            let imported = catalog.find(&traced.name).ok().filter(|it| !it.is_learnt)?;
            (imported.fingerprint() != traced.fingerprint()).then_some(imported)
        });
        differing.collect()
    }

    /// The names that two services give to different tools, with those services.
    pub fn clashes(&self) -> impl Iterator<Item = (&str, [&str; 2])> {
        self.tools.values().filter_map(|tool| {
            let (current, others) = tool.versions.split_first()?;
            let other = others.iter().find(|it| {
                it.witness == current.witness
                    && it.service != current.service
                    && it.last + DAY_MS > current.last
            })?;
            Some((&*tool.name, [&*current.service, &*other.service]))
        })
    }

    /// To be called before a snapshot is published.
    pub fn note_served(folders: &Folders, snapshot: &Snapshot) -> Result<()> {
        let mut traced = Traced::read(folders)?;
        let before = traced.served.len();
        for tool in snapshot.tools.iter().filter(|it| it.learnt && it.kind == EntryKind::Tool) {
            let texts = tool.persuasion.iter().filter_map(|it| it.text.as_deref());
            let texts = texts.flat_map(|text| {
                [Level::Cards, Level::Index]
                    .map(|it| json!(persuasive_description(text, &tool.quick_params, it)))
            });
            let parts = tool.levels.iter().flat_map(|it| [json!(it.description), json!(it.schema)]);
            let mut keys = parts.chain(texts).map(|part| served_key(&tool.name, &part));
            let original = [keys.next(), keys.next()];
            traced.served.extend(keys.filter(|key| !original.contains(&Some(*key))));
        }
        if traced.served.len() > before { TRACED.write(folders, &traced) } else { Ok(()) }
    }
}

impl TracedTool {
    fn choose(&mut self) {
        let Some(current) = self.versions.first().cloned() else { return };
        self.versions.sort_by_key(|it| std::cmp::Reverse(it.last + it.witness as i64 * HEAD_START));
        let best = &self.versions[0];
        // While two are served side by side, changing between them would end every trial.
        let is_alongside = current.witness == best.witness
            && current.last > best.first
            && current.last + DAY_MS > best.last;
        if let Some(at) =
            self.versions.iter().position(|it| *it == current).filter(|_| is_alongside)
        {
            self.versions[..=at].rotate_right(1);
        }
        self.versions.truncate(MOST_VERSIONS);
    }

    fn in_force(&self) -> Option<Tool> {
        let tool = Tool::from_json(&self.server, self.versions.first()?.definition.clone());
        Some(Tool { is_learnt: true, ..tool })
    }
}

/// A service may bear a name that ids keep for skills and sub-agents.
fn server_name(service: &str) -> String {
    match service {
        "" => "traces".into(),
        _ if service.parse::<EntryKind>().is_ok() => format!("{service}-service"),
        _ => service.replace('/', "_"),
    }
}
