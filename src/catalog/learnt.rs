//! What a night has learnt of this user's skills, sub-agents and tools. It is private, so it is kept
//! in the state folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Catalog;
use crate::clients::Client;
use crate::error::{Code, Result};
use crate::model::{EntryKind, Guidance, Skill, Tool};
use crate::workspace::Workspace;
use crate::workspace::files::Stored;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Learnt {
    /// Skills and sub-agents, by id.
    pub skills: BTreeMap<String, LearntSkill>,
    /// The ids of servers' tools that were announced or called.
    pub tools: BTreeSet<String>,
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

impl Stored for Learnt {
    const VERSION: u32 = 1;
    const IF_DAMAGED: &str = "Run `toolhone run`, which learns it again";
}

impl Learnt {
    pub const FILE: &str = "learnt/tools.json";
    /// The folders of these tools' cards and drafts, within the state folder.
    pub const CARDS: &str = "learnt/compressed";
    pub const DRAFTS: &str = "learnt/augmented";

    /// A damaged file is as good as none, since every night learns it all again.
    pub fn of(workspace: &Workspace) -> Result<Learnt> {
        match Learnt::read(&workspace.state(Learnt::FILE)) {
            Err(damaged) if damaged.code() == Code::DamagedState => Ok(Learnt::default()),
            other => other.map(Option::unwrap_or_default),
        }
    }
}

impl Catalog {
    /// Takes these in place of what was learnt before. The workspace's own entries stand.
    pub fn learn(&mut self, learnt: Learnt) {
        self.tools.retain(|tool| !tool.is_learnt || tool.guidance != Guidance::default());
        let tool = |(id, skill): (&String, &LearntSkill)| {
            let (kind, (_, name)) = (EntryKind::of_skill_or_agent(id)?, id.split_once('/')?);
            let facts = Skill { file: skill.file.clone(), explicit_only: skill.is_explicit_only };
            let tool = Tool::new(kind.name(), facts.definition(name, &skill.description));
            Some(Tool { is_learnt: true, ..tool })
        };
        let mut new = Vec::new();
        for tool in learnt.skills.iter().filter_map(tool) {
            match self.position(&tool.id).map(|index| &mut self.tools[index]) {
                None => new.push(tool),
                // The manifest may only guide a skill, and leave its description to be learnt.
                Some(own) if own.is_learnt || own.description().is_empty() => {
                    (own.definition, own.is_learnt) = (tool.definition, true)
                }
                Some(_) => {}
            }
        }
        self.tools.extend(new);
        self.tools.sort_by(|a, b| a.id.cmp(&b.id));
        self.learnt = learnt;
    }
}
