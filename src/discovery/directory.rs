//! Everything that a live request needs, in one file that a night prepares.

use std::fs;
use std::io::ErrorKind;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::signals::Signals;
use crate::error::{At, Code, Error, Result};
use crate::judge::Judge;
use crate::model::{EntryKind, Guidance, Tier, Tool};
use crate::stats::Rate;
use crate::workspace::{Workspace, files};

/// The file is made afresh each night, so a new layout needs a new number and no migration.
const HEADER: &[u8] = b"toolhone directory 1\n";

#[derive(Serialize, Deserialize)]
pub struct Directory {
    /// In the judge's order.
    pub entries: Vec<Entry>,
    pub patterns: Vec<Entry>,
    pub judge: Judge,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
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
    pub fn new(tool: &Tool, tier: Tier, text: String, tokens: usize) -> Entry {
        Entry {
            id: tool.id.clone(),
            server: tool.server.clone(),
            name: tool.name.clone(),
            kind: tool.kind,
            tier,
            gated: tool.is_gated(),
            deprecated: tool.is_deprecated(),
            text,
            tokens,
            success: Rate::default(),
            mistakes: Vec::new(),
            promotion: None,
            guidance: tool.guidance.clone(),
            signals: Signals::of(&tool.guidance),
        }
    }
}

impl Directory {
    pub const FILE: &str = "directory.bin";

    pub fn read(workspace: &Workspace) -> Result<Directory> {
        let path = workspace.state(Directory::FILE);
        let refusal = |code, message| {
            Error::new(code, message, "Run `toolhone run`")
                .at(&path, None)
                .with_example("toolhone run")
        };
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                return Err(refusal(Code::NoSnapshot, "no night has published this yet"));
            }
            other => other.at("read", &path)?,
        };
        let checked = bytes
            .strip_prefix(HEADER)
            .and_then(<[u8]>::split_first_chunk)
            .filter(|(hash, body)| u64::from_le_bytes(**hash) == xxh3_64(body));
        let directory = checked.and_then(|(_, body)| postcard::from_bytes(body).ok());
        directory.ok_or_else(|| {
            refusal(Code::DamagedState, "the file is damaged, or from another version")
        })
    }

    pub fn write(&self, workspace: &Workspace) -> Result<()> {
        let body = postcard::to_stdvec(self).map_err(Error::internal)?;
        files::replace(
            &workspace.state(Directory::FILE),
            &[HEADER, &xxh3_64(&body).to_le_bytes(), &body].concat(),
        )
    }
}
