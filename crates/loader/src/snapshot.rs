//! Everything that a session needs at its start, rendered and counted beforehand.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolhone_base::{Code, EntryKind, Error, Level, Result, Tier, Tokenizer, ToolId, TrialId};
use toolhone_workspace::{Folders, StateFile};

pub const SNAPSHOT: StateFile<Snapshot> =
    StateFile::new("snapshot.json", 1, "Run `toolhone run` to publish it again");

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub published: DateTime<Utc>,
    pub tokenizer: Tokenizer,
    pub tools: Vec<Published>,
}

impl Snapshot {
    pub fn read(folders: &Folders) -> Result<Snapshot> {
        SNAPSHOT.read(folders)?.ok_or_else(|| {
            let (message, hint) = ("no snapshot has been published", "Run `toolhone run` first");
            let missing = Error::new(Code::NoSnapshot, message, hint).with_example("toolhone run");
            missing.at(&folders.state(SNAPSHOT.name), None)
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Published {
    pub tool: ToolId,
    pub server: String,
    pub name: String,
    /// Of the original definition, to notice when a server has changed it.
    pub fingerprint: String,
    pub tldr: String,
    pub quick_params: String,
    /// What the original says of parameters that the schema does not describe, for a loader that leaves schemas alone.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub parameter_notes: String,
    pub docs_ref: String,
    pub kind: EntryKind,
    pub tier: Tier,
    pub read_only: bool,
    #[serde(default)]
    pub needs_a_person: bool,
    /// It was learnt from this user's transcripts or disk, and stays out of files that may be tracked.
    #[serde(default)]
    pub learnt: bool,
    /// For each of `Level::RENDERED`.
    pub levels: Vec<Rendering>,
    pub persuasion: Option<Persuasion>,
}

#[derive(Serialize, Deserialize)]
pub struct Rendering {
    pub description: String,
    pub schema: Box<RawValue>,
    /// Of the text that `load` prints.
    pub tokens: usize,
}

/// A persuasive text, and who gets it.
#[derive(Serialize, Deserialize)]
pub struct Persuasion {
    /// None in an A/A check, where both arms get the card.
    pub text: Option<String>,
    /// For each of `Level::RENDERED`.
    pub tokens: Vec<usize>,
    /// None once the text is everyone's.
    pub split: Option<Split>,
}

#[derive(Serialize, Deserialize)]
pub struct Split {
    pub trial: TrialId,
    /// The id of the phase, which salts the hash.
    pub salt: TrialId,
    pub share: f64,
}

impl Published {
    pub fn at(&self, level: Level) -> Option<&Rendering> {
        self.levels.get(level.slot())
    }

    /// The tool as text, with a persuasive text in place of its description if one is given.
    pub fn text(&self, level: Level, persuasive: Option<&str>) -> String {
        let Published { name, tldr, quick_params, docs_ref, .. } = self;
        match self.at(level).filter(|_| level != Level::Index) {
            Some(Rendering { description, schema, .. }) => {
                format!("{name}: {}\nSchema: {schema}", persuasive.unwrap_or(description.trim()))
            }
            None => card_text(name, persuasive.unwrap_or(tldr), quick_params, docs_ref),
        }
    }
}

pub fn card_text(name: &str, description: &str, quick_params: &str, docs_ref: &str) -> String {
    format!("{name}: {description}\nParams: {quick_params}\nDocs: {docs_ref}")
}

/// A persuasive text as a definition's description. An open schema needs the parameters told.
pub fn persuasive_description(text: &str, quick_params: &str, level: Level) -> String {
    if level == Level::Index { format!("{text}\nParams: {quick_params}") } else { text.into() }
}
