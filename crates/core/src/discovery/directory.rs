//! Everything that a live request needs, in one file that a night prepares.

use serde::{Deserialize, Serialize};
use toolhone_base::{EntryKind, Tier, ToolId};

use super::signals::Signals;
use crate::guidance::Guidance;
use crate::judge::Judge;
use crate::stats::Rate;
use crate::tool::Tool;

#[derive(Serialize, Deserialize)]
pub struct Directory {
    /// In the judge's order.
    pub entries: Vec<Entry>,
    pub patterns: Vec<Entry>,
    pub judge: Judge,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Entry {
    pub id: ToolId,
    pub server: String,
    pub name: String,
    pub kind: EntryKind,
    pub tier: Tier,
    pub gated: bool,
    pub deprecated: bool,
    /// Its card, and that card's tokens.
    pub text: String,
    pub tokens: usize,
    /// Of its past calls.
    pub success: Rate,
    /// What the Teacher has seen agents get wrong with it.
    pub mistakes: Vec<String>,
    /// That another tool is used in its place. A trial or a gate forbids saying so.
    pub promotion: Option<String>,
    pub guidance: Guidance,
    pub(super) signals: Signals,
}

impl Entry {
    /// It is specialized, and has no card and no history yet.
    pub fn new(tool: &Tool) -> Entry {
        Entry {
            id: tool.id.clone(),
            server: tool.server.clone(),
            name: tool.name.clone(),
            kind: tool.kind,
            gated: tool.is_gated(),
            deprecated: tool.is_deprecated(),
            guidance: tool.guidance.clone(),
            signals: Signals::of(&tool.guidance),
            ..Entry::default()
        }
    }
}
