//! One server's tools: as it lists them, and as the agent is shown them.

use std::borrow::Cow;
use std::env;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use toolhone_base::{EntryKind, Level, SessionId, Tier, warn};
use toolhone_clients::Rules;
use toolhone_core::catalog::loose;
use toolhone_core::discovery::Directory;
use toolhone_core::json::Lenient;
use toolhone_core::{ProxyTool, Tool, text};
use toolhone_loader::journal::{self, Happening};
use toolhone_loader::{Published, Snapshot, persuasive_description, persuasive_texts};
use toolhone_net::mcp;
use toolhone_workspace::Workspace;

use super::raw::{Fields, fields, parsed, set};
use crate::arguments;

/// A tool as the server last listed it.
pub struct Listed {
    pub definition: Box<RawValue>,
    /// It is the tool that the snapshot has, unchanged.
    is_known: bool,
    pub is_listed: bool,
    pub is_read_only: bool,
    /// A client's rule names it, or its server wants a person there, so no wrapper may reach it.
    pub is_guarded: bool,
}

pub struct ToolList {
    pub options: Options,
    /// By name. Read once, so that texts stay the same for the life of the process.
    published: HashMap<String, Published>,
    /// Without internal tools. For a client that calls from a cached list, the snapshot stands in.
    pub tools: IndexMap<String, Listed>,
    /// Read at the first search.
    pub directory: Option<Directory>,
    rules: Rules,
    is_for_claude: bool,
    pub has_listed: bool,
}

impl ToolList {
    pub fn new(mut options: Options) -> ToolList {
        let mut published = HashMap::default();
        if let Some(workspace) = &options.workspace {
            let server =
                workspace.settings.aliases.get(&options.server).unwrap_or(&options.server).clone();
            let mut tools = match (options.level != Level::Original)
                .then(|| Snapshot::read(&workspace.folders))
            {
                Some(Ok(snapshot)) => snapshot.tools,
                None => Vec::new(),
                Some(Err(fault)) => {
                    warn!("{fault}, so the originals are served. {}", fault.hint());
                    Vec::new()
                }
            };
            let is_exact = tools.iter().any(|tool| tool.server == server);
            tools.retain(|tool| {
                tool.kind == EntryKind::Tool
                    && if is_exact {
                        tool.server == server
                    } else {
                        loose(&tool.server) == loose(&server)
                    }
            });
            // Most of a snapshot is schemas, and two of each tool's four are never served.
            for (slot, rendering) in
                tools.iter_mut().flat_map(|tool| tool.levels.iter_mut().enumerate())
            {
                if ![Level::Original.slot(), options.level.slot()].contains(&slot) {
                    (rendering.description, rendering.schema) = Default::default();
                }
            }
            options.server = tools.first().map_or(server, |tool| tool.server.clone());
            published.extend(tools.into_iter().map(|tool| (tool.name.clone(), tool)));
        }
        if published.is_empty() {
            options.level = Level::Original;
        }
        let here = env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from).or(env::current_dir().ok());
        let workspace = options.workspace.as_ref().filter(|_| options.level == Level::Tiered);
        let rules = workspace.map(|it| {
            Rules::about(&options.server, &here.unwrap_or_default(), &it.settings.aliases)
        });
        ToolList {
            rules: rules.unwrap_or_default(),
            options,
            published,
            tools: IndexMap::new(),
            directory: None,
            is_for_claude: false,
            has_listed: false,
        }
    }

    /// Learns who the client is, from either generation's request.
    pub fn meet(&mut self, params: &Value) {
        let client = params
            .get("clientInfo")
            .unwrap_or(&params["_meta"]["io.modelcontextprotocol/clientInfo"]);
        self.is_for_claude |= client["name"] == "claude-code";
    }

    /// A page of the tool list as the agent gets it; none if it stays as it is.
    pub fn rewrite<'a>(
        &mut self,
        page: &'a RawValue,
        is_first: bool,
        is_stateless: bool,
    ) -> Option<Fields<'a>> {
        let mut page = fields(page.get())?;
        let originals = page.get("tools")?.clone();
        let originals: Vec<&RawValue> = serde_json::from_str(originals.get()).ok()?;
        if is_first {
            self.tools.clear();
        }
        if !std::mem::replace(&mut self.has_listed, true) {
            self.note_serving();
        }
        let mut listed = self.shortened(&originals)?;
        let cursor = parsed(page.get("nextCursor").map(|cursor| &**cursor));
        if mcp::next_cursor(&cursor, is_stateless).is_none()
            && self.tools.values().any(|tool| tool.is_known)
        {
            let hidden: Vec<&str> = self.hidden().collect();
            for &added in ProxyTool::offered(self.options.level, !hidden.is_empty()) {
                let definition =
                    added.definition(&self.name_of(added), &self.options.server, &hidden);
                listed.push(Cow::Owned(to_raw_value(&definition).ok()?));
            }
        }
        set(&mut page, "tools", &listed)?;
        Some(page)
    }

    fn note_serving(&self) {
        let Options { workspace: Some(workspace), server, level, session, .. } = &self.options
        else {
            return;
        };
        let served = Happening::Served { server: server.clone(), level: *level };
        journal::note(&workspace.folders, session.as_ref(), [served]);
        journal::mark_seen(&workspace.folders, &format!("proxy-{server}"));
    }

    fn shortened<'a>(&mut self, originals: &[&'a RawValue]) -> Option<Vec<Cow<'a, RawValue>>> {
        let Options { workspace, level, session, .. } = &self.options;
        let workspace = workspace.as_ref().filter(|_| *level != Level::Original)?;
        let identify = |original: &RawValue| {
            let tool = Tool::new("", serde_json::from_str(original.get()).unwrap_or_default());
            let published = self.published.get(&tool.name);
            let is_internal = published.is_some_and(|published| published.tier == Tier::Internal);
            let known = published.filter(|published| published.fingerprint == tool.fingerprint());
            let is_read_only =
                tool.is_read_only() && published.is_none_or(|published| published.read_only);
            let is_guarded = tool.needs_a_person() || self.rules.single_out(&tool.name);
            (!is_internal).then_some((tool.name, known, is_read_only, is_guarded))
        };
        let tools: Vec<_> = originals
            .iter()
            .filter_map(|&original| Some((original, identify(original)?)))
            .collect();
        let known: Vec<&Published> =
            tools.iter().filter_map(|(_, (_, known, ..))| *known).collect();
        let mut texts =
            persuasive_texts(&workspace.folders, &known, session.as_ref(), "proxy").into_iter();
        let mut listed = Vec::new();
        for (original, (name, known, is_read_only, is_guarded)) in tools {
            let text = known.and_then(|_| texts.next()?);
            let is_listed = *level != Level::Tiered
                || is_guarded
                || text.is_some()
                || known.is_none_or(|tool| tool.tier == Tier::Core);
            if is_listed {
                let short = known.and_then(|tool| self.at_level(original, tool, text));
                listed.push(short.map_or(Cow::Borrowed(original), Cow::Owned));
            }
            self.tools.insert(
                name,
                Listed {
                    definition: original.to_owned(),
                    is_known: known.is_some(),
                    is_listed,
                    is_read_only,
                    is_guarded,
                },
            );
        }
        Some(listed)
    }

    fn at_level(
        &self,
        original: &RawValue,
        tool: &Published,
        text: Option<&str>,
    ) -> Option<Box<RawValue>> {
        let (level, mut definition) = (self.options.level, fields(original.get())?);
        let (rendering, full) = (tool.at(level)?, &tool.at(Level::Original)?.description);
        let description = text.map_or(rendering.description.clone(), |text| {
            persuasive_description(text, &tool.quick_params, level)
        });
        if description != *full {
            set(&mut definition, "description", &description)?;
        }
        // A schema that lost nothing stays as the server wrote it.
        if rendering.schema.get() != tool.at(Level::Original)?.schema.get() {
            set(&mut definition, "inputSchema", &rendering.schema)?;
        }
        if self.is_for_claude {
            let given = definition.get("_meta").cloned();
            let mut meta = given.as_ref().and_then(|meta| fields(meta.get())).unwrap_or_default();
            let is_default = text.is_some() && tool.persuasion.as_ref()?.split.is_none();
            if (tool.tier == Tier::Core || is_default) && !meta.contains_key("anthropic/alwaysLoad")
            {
                set(&mut meta, "anthropic/alwaysLoad", &true)?;
            }
            let hint = parsed(meta.get("anthropic/searchHint").map(|hint| &**hint));
            let hint = search_hint(hint.text(), full, &description);
            if !hint.is_empty() {
                set(&mut meta, "anthropic/searchHint", &hint)?;
            }
            if !meta.is_empty() {
                set(&mut definition, "_meta", &meta)?;
            }
        }
        to_raw_value(&definition).ok()
    }

    pub fn hidden(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().filter(|(_, tool)| !tool.is_listed).map(|(name, _)| name.as_str())
    }

    /// One of our tools gives way to a server's of the same name.
    pub fn name_of(&self, added: ProxyTool) -> String {
        let is_taken = self.tools.contains_key(added.into_str())
            || self.published.contains_key(added.into_str());
        format!("{}{added}", if is_taken { "toolhone_" } else { "" })
    }

    pub fn added_tool(&mut self, name: &str) -> Option<ProxyTool> {
        let added = ProxyTool::in_name(name).filter(|&added| {
            ProxyTool::offered(self.options.level, true).contains(&added)
                && self.name_of(added) == name
        })?;
        if !self.has_listed && self.tools.is_empty() {
            self.list_from_snapshot();
        }
        Some(added)
    }

    fn list_from_snapshot(&mut self) {
        for (name, tool) in self.published.iter().filter(|(_, tool)| tool.tier != Tier::Internal) {
            let definition = definition_at(tool, Level::Original)
                .and_then(|definition| to_raw_value(&definition).ok());
            let is_guarded = tool.needs_a_person || self.rules.single_out(name);
            let listed = |definition| Listed {
                is_guarded,
                definition,
                is_known: true,
                is_listed: tool.tier == Tier::Core || is_guarded,
                is_read_only: tool.read_only,
            };
            self.tools.extend(definition.map(|definition| (name.clone(), listed(definition))));
        }
        self.tools.sort_keys();
    }

    /// A tool as `find_tools` shows it.
    pub fn lean_definition(&self, name: &str) -> Option<Value> {
        definition_at(self.published.get(name)?, Level::Lean)
    }

    /// The whole definition, if the agent was shown less than it takes to call the tool.
    pub fn withheld_definition(&self, name: &str) -> Option<String> {
        match self.tools.get(name) {
            _ if self.options.level < Level::Lean => None,
            Some(tool) => tool.is_known.then(|| tool.definition.get().to_owned()),
            None if self.has_listed => None,
            None => Some(
                definition_at(
                    self.published.get(name).filter(|tool| tool.tier != Tier::Internal)?,
                    Level::Original,
                )?
                .to_string(),
            ),
        }
    }

    pub fn is_breached(&self, name: &str, given: &str) -> bool {
        let definition = self
            .withheld_definition(name)
            .and_then(|json| serde_json::from_str::<Value>(&json).ok());
        let given = serde_json::from_str(given).unwrap_or_default();
        definition.is_some_and(|definition| {
            arguments::breach(&definition["inputSchema"], &given).is_some()
        })
    }
}

fn definition_at(tool: &Published, level: Level) -> Option<Value> {
    let rendering = tool.at(level)?;
    Some(
        json!({"name": tool.name, "description": rendering.description, "inputSchema": parsed(Some(&rendering.schema))}),
    )
}

/// The server's own hint, and then the words that the agent is no longer shown.
fn search_hint(given: &str, full: &str, shown: &str) -> String {
    if shown.starts_with(full.trim_end_matches('.')) {
        return given.into();
    }
    // Words stay whole, since a search for `readFile` or `s3` may not split them as we do.
    let words = |text: &str| {
        let words =
            text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect::<Vec<_>>()
    };
    let mut seen: HashSet<String> = words(shown).into_iter().chain(words(given)).collect();
    let removed = words(full)
        .into_iter()
        .filter(|word| !text::is_stop_word(word) && seen.insert(word.clone()));
    [given.to_owned()].into_iter().chain(removed).join(" ").trim().into()
}

pub struct Options {
    /// None for a plain relay, when the workspace cannot be used.
    pub workspace: Option<Workspace>,
    pub server: String,
    pub level: Level,
    pub session: Option<SessionId>,
    /// Is told of each fault of ours, once.
    pub complain: fn(&str),
}
