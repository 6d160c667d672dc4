//! A tool as a log names it. `catalog::Names` finds its id.

use serde::{Deserialize, Serialize};
use toolhone_base::{EntryKind, key};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize)]
pub struct ToolName<Text = String> {
    pub server: Text,
    pub tool: Text,
    /// The tool is the client's own, so it is never a catalog tool.
    pub builtin: bool,
}

impl<'a> ToolName<&'a str> {
    /// Bare, an id, or `mcp__server__tool`.
    pub fn written(name: &'a str) -> Self {
        let (server, tool) = split_mcp_name(name).unwrap_or(("", name));
        ToolName { server, tool, builtin: false }
    }

    /// A hash by which its id is remembered.
    #[inline]
    pub fn spelling(self) -> u64 {
        key(&[self.server.as_bytes(), self.tool.as_bytes(), &[self.builtin.into()]])
    }

    pub fn owned(self) -> ToolName {
        ToolName { server: self.server.into(), tool: self.tool.into(), builtin: self.builtin }
    }
}

impl ToolName {
    /// In a coding agent's transcript, where a bare name is the client's own tool.
    pub fn in_client(name: &str) -> Self {
        let named = ToolName::bare(name);
        ToolName { builtin: named.server.is_empty(), ..named }
    }

    /// Anywhere else, where a bare name may be a catalog tool.
    pub fn bare(name: &str) -> Self {
        ToolName::written(name).owned()
    }

    pub fn on_server(server: &str, tool: &str) -> Self {
        ToolName { server, tool, builtin: false }.owned()
    }

    pub fn borrowed(&self) -> ToolName<&str> {
        ToolName { server: &self.server, tool: &self.tool, builtin: self.builtin }
    }
}

/// `mcp__linear__get_issue` gives `linear` and `get_issue`.
pub fn split_mcp_name(name: &str) -> Option<(&str, &str)> {
    let (server, tool) = name.strip_prefix("mcp__")?.split_once("__")?;
    (!server.is_empty() && !tool.is_empty()).then_some((server, tool))
}

/// The clients' own tools that run a skill or a sub-agent: the arguments that may name it, and
/// what runs if none does.
pub const LAUNCHERS: [(&str, EntryKind, &[&str], &str); 13] = [
    ("Skill", EntryKind::Skill, &["skill", "command", "name"], ""),
    ("SlashCommand", EntryKind::Skill, &["command"], ""),
    ("activate_skill", EntryKind::Skill, &["name"], ""),
    ("skill", EntryKind::Skill, &["skill", "name"], ""),
    ("skills", EntryKind::Skill, &["skill"], ""),
    ("load_skill", EntryKind::Skill, &["name"], ""),
    ("task", EntryKind::Agent, &["subagent_type", "agent_type"], ""),
    ("agent", EntryKind::Agent, &["subagent_type"], "general-purpose"),
    ("Agent", EntryKind::Agent, &["subagent_type"], "general-purpose"),
    ("Task", EntryKind::Agent, &["subagent_type"], "general-purpose"),
    ("spawn_agent", EntryKind::Agent, &["agent_type"], "default"),
    ("invoke_agent", EntryKind::Agent, &["agent_name"], ""),
    ("delegate_to_agent", EntryKind::Agent, &["agent_name"], ""),
];

/// What a client's own tool runs, if that is a skill or a sub-agent.
pub fn kind_of_target(tool: &str) -> Option<EntryKind> {
    LAUNCHERS.iter().find(|(name, ..)| *name == tool).map(|&(_, kind, ..)| kind)
}
