//! What a night has learnt of this user's skills, sub-agents and tools. It is private, so it is kept
//! in the state folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toolhone_base::{EntryKind, Result, ToolId};
use toolhone_clients::Client;
use toolhone_core::{Skill, Tool};
use toolhone_workspace::{Folders, StateFile};

pub const LEARNT: StateFile<Learnt> =
    StateFile::new("learnt/tools.json", 1, "Run `toolhone run`, which learns it again");

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Learnt {
    /// Skills and sub-agents, by id.
    pub skills: BTreeMap<ToolId, LearntSkill>,
    /// The ids of servers' tools that were announced or called.
    pub tools: BTreeSet<ToolId>,
    /// The clients and projects whose logs list the things of a kind, so that any other is not there.
    #[serde(default)]
    pub listings: BTreeSet<(Client, String, EntryKind)>,
    /// The servers that each one's latest log announced, and its settings do not have.
    #[serde(default)]
    pub servers: Vec<(Client, String, Vec<String>)>,
    /// Where the disk was read: a client, and a project or else the user's own folders.
    pub places: Vec<(Client, Option<PathBuf>)>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LearntSkill {
    /// Empty if it is known only by name.
    pub description: String,
    pub file: Option<String>,
    pub is_explicit_only: bool,
    /// The clients and projects whose latest logs have it.
    pub listed_in: BTreeSet<(Client, String)>,
}

impl Learnt {
    /// The folders of these tools' cards and drafts, within the state folder.
    pub const CARDS: &str = "learnt/compressed";
    pub const DRAFTS: &str = "learnt/augmented";

    /// A damaged file is as good as none, since every night learns it all again.
    pub fn read(folders: &Folders) -> Result<Learnt> {
        LEARNT.read_if_whole(folders).map(Option::unwrap_or_default)
    }

    pub fn definitions(&self) -> impl Iterator<Item = Tool> {
        self.skills.iter().filter_map(|(id, skill)| {
            let facts = Skill { file: skill.file.clone(), explicit_only: skill.is_explicit_only };
            let kind = EntryKind::of_skill_or_agent(id)?;
            Some(Tool::new(kind.into_str(), facts.definition(id.name(), &skill.description)))
        })
    }
}
