//! `toolhone.toml`. `docs/settings.md` describes each key.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::kinds::{Decision, Level, Outcome, Tokenizer};

/// A client's name for a server, to the catalog's.
pub type Aliases = BTreeMap<String, String>;

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub paths: Paths,
    pub aliases: Aliases,
    pub scavenge: Scavenge,
    pub compress: Compress,
    pub check: Check,
    pub judge: Judge,
    pub teach: Teach,
    pub augment: Augment,
    pub experiments: Experiments,
    pub tiers: Tiers,
    pub hook: Hook,
    pub route: Route,
    pub configured: Vec<Configured>,
}

#[derive(Debug, SmartDefault, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Paths {
    #[default("catalog")]
    pub catalog: PathBuf,
    #[default("tool-usage-metrics")]
    pub metrics: PathBuf,
    #[default("compressed")]
    pub compressed: PathBuf,
    #[default("augmented")]
    pub augmented: PathBuf,
    #[default("templates")]
    pub templates: PathBuf,
    #[default("tool_manifest.yaml")]
    pub manifest: PathBuf,
    #[default("labelled-requests.jsonl")]
    pub requests: PathBuf,
    #[default(".toolhone")]
    pub state: PathBuf,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scavenge {
    /// Also read the transcripts of this user's clients, wherever those keep them.
    pub clients: bool,
    pub sources: Vec<PathBuf>,
    pub exclude_projects: Vec<String>,
    pub retain_days: Option<NonZeroU32>,
    pub outcomes: BTreeMap<String, Outcome>,
    pub decisions: BTreeMap<String, Decision>,
    pub mappings: Vec<Mapping>,
}

/// Where another JSONL format keeps the fields of a usage record. Values are dotted paths.
#[derive(Debug, Deserialize, Serialize)]
pub struct Mapping {
    /// Paths and the values that they must have for a line to be read.
    #[serde(default)]
    pub when: BTreeMap<String, serde_json::Value>,
    pub session_id: String,
    #[serde(flatten)]
    pub fields: BTreeMap<MappedField, String>,
}

#[derive(Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum MappedField {
    ToolName,
    Context,
    UsageDecision,
    Outcome,
    Timestamp,
    Server,
    AlternativeTool,
    RequestId,
    EventId,
    DurationMs,
    Error,
    Project,
    Client,
    Arguments,
    Command,
    Tools,
    InputTokens,
    OutputTokens,
}

impl MappedField {
    /// Whether a line with this field says anything about tools.
    pub fn is_telling(&self) -> bool {
        matches!(self, MappedField::ToolName | MappedField::Context)
    }
}

#[derive(Debug, SmartDefault, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Compress {
    #[default(AtLeast(40))]
    pub budget: AtLeast<10>,
    pub tokenizer: Tokenizer,
    pub level: Level,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    /// For all cards together.
    pub catalog_budget: Option<AtLeast<1>>,
    /// Codes, or `code:server/tool`.
    pub ignore: Vec<String>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Judge {
    pub embeddings: bool,
    pub model_folder: Option<PathBuf>,
    pub llm: Option<LanguageModel>,
}

#[derive(Debug, SmartDefault, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct LanguageModel {
    pub url: Option<String>,
    pub command: Vec<String>,
    pub client: Option<HeadlessClient>,
    #[default(DEFAULT_MODEL.into())]
    pub model: String,
    pub api_key_env: Option<String>,
    #[default(const { NonZeroU32::new(60).unwrap() })]
    pub timeout_seconds: NonZeroU32,
    #[default(2)]
    pub retries: u32,
    #[default(200)]
    pub max_calls: usize,
    /// In one question of a replay.
    #[default(AtLeast(100))]
    pub max_tools: AtLeast<2>,
    pub write_drafts: bool,
}

const DEFAULT_MODEL: &str = "default";

impl LanguageModel {
    pub fn named_model(&self) -> Option<&str> {
        Some(&*self.model).filter(|model| *model != DEFAULT_MODEL)
    }
}

/// A client of the user's that can stand as the language model.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HeadlessClient {
    ClaudeCode,
    Codex,
}

#[derive(Debug, SmartDefault, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Teach {
    #[default(Share(0.7))]
    pub threshold: Share,
    #[default(AtLeast(5))]
    pub min_opportunities: AtLeast<1>,
    #[default(const { NonZeroU32::new(90).unwrap() })]
    pub window_days: NonZeroU32,
    /// The first words of a shell command, to the tool whose job it does.
    pub substitutes: BTreeMap<String, String>,
}

#[derive(Debug, SmartDefault, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augment {
    #[default(AtLeast(200))]
    pub budget: AtLeast<40>,
}

#[derive(Debug, SmartDefault, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Experiments {
    #[default(5)]
    pub max_running: usize,
    #[default(1000)]
    pub max_added_tokens: usize,
    pub require_approval: bool,
    pub require_improvement: bool,
    #[default(const { NonZeroU32::new(90).unwrap() })]
    pub nights: NonZeroU32,
    #[default(7)]
    pub retry_nights: u32,
    #[default(90)]
    pub cooldown_nights: u32,
    /// Where the documented SQL writes the sessions that it has gathered.
    pub gathered: Option<PathBuf>,
}

#[derive(Debug, SmartDefault, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tiers {
    #[default(5)]
    pub max_core: usize,
    /// Shares of sessions.
    #[default(Share(0.5))]
    pub core_above: Share,
    #[default(Share(0.2))]
    pub specialized_below: Share,
}

#[derive(Debug, SmartDefault, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hook {
    #[default(2000)]
    pub max_tokens: usize,
    /// Servers that every project has, by the client's name, beyond what its settings show.
    pub servers: Vec<String>,
    pub prompt_cards: usize,
    #[default(true)]
    pub hints: bool,
}

#[derive(Debug, SmartDefault, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Route {
    #[default(Share(0.7))]
    pub threshold: Share,
    /// The gated tools that may be called.
    pub allow: Vec<String>,
}

/// The servers that a client's settings had when `init` looked.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Configured {
    pub client: String,
    /// None for every project.
    pub project: Option<String>,
    pub seen: chrono::NaiveDate,
    pub servers: Vec<String>,
}

/// A whole number with a floor. Checking while parsing lets the error name the line.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(try_from = "i64")]
pub struct AtLeast<const FLOOR: usize>(pub usize);

impl<const FLOOR: usize> TryFrom<i64> for AtLeast<FLOOR> {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        let valid = usize::try_from(number).ok().filter(|&number| number >= FLOOR);
        valid.map(AtLeast).ok_or_else(|| format!("{number} is too small; the least is {FLOOR}"))
    }
}

/// A fraction from 0 to 1.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        let valid = (0.0..=1.0).contains(&share).then_some(Share(share));
        valid.ok_or_else(|| format!("{share} is not a fraction from 0 to 1"))
    }
}
