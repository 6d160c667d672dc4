//! `toolhone.toml`. `docs/settings.md` describes each key.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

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

#[derive(Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Paths {
    pub catalog: PathBuf,
    pub metrics: PathBuf,
    pub compressed: PathBuf,
    pub augmented: PathBuf,
    pub templates: PathBuf,
    pub manifest: PathBuf,
    pub state: PathBuf,
}

impl Default for Paths {
    fn default() -> Self {
        Paths {
            catalog: "catalog".into(),
            metrics: "tool-usage-metrics".into(),
            compressed: "compressed".into(),
            augmented: "augmented".into(),
            templates: "templates".into(),
            manifest: "tool_manifest.yaml".into(),
            state: ".toolhone".into(),
        }
    }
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

#[derive(Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Compress {
    pub budget: AtLeast<10>,
    pub tokenizer: Tokenizer,
    pub level: Level,
}

impl Default for Compress {
    fn default() -> Self {
        Compress { budget: AtLeast(40), tokenizer: Tokenizer::default(), level: Level::default() }
    }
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

#[derive(Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct LanguageModel {
    pub url: Option<String>,
    pub command: Vec<String>,
    pub model: String,
    pub api_key_env: Option<String>,
    pub timeout_seconds: NonZeroU32,
    pub retries: u32,
    pub max_calls: usize,
    pub write_drafts: bool,
}

impl Default for LanguageModel {
    fn default() -> Self {
        LanguageModel {
            url: None,
            command: Vec::new(),
            model: "default".into(),
            api_key_env: None,
            timeout_seconds: const { NonZeroU32::new(60).unwrap() },
            retries: 2,
            max_calls: 200,
            write_drafts: false,
        }
    }
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Teach {
    pub threshold: Share,
    pub min_opportunities: AtLeast<1>,
    pub window_days: NonZeroU32,
    /// The first words of a shell command, to the tool whose job it does.
    pub substitutes: BTreeMap<String, String>,
}

impl Default for Teach {
    fn default() -> Self {
        Teach {
            threshold: Share(0.7),
            min_opportunities: AtLeast(5),
            window_days: const { NonZeroU32::new(90).unwrap() },
            substitutes: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augment {
    pub budget: AtLeast<40>,
}

impl Default for Augment {
    fn default() -> Self {
        Augment { budget: AtLeast(200) }
    }
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Experiments {
    pub max_running: usize,
    pub max_added_tokens: usize,
    pub require_approval: bool,
    pub require_improvement: bool,
    pub nights: NonZeroU32,
    pub retry_nights: u32,
    pub cooldown_nights: u32,
}

impl Default for Experiments {
    fn default() -> Self {
        Experiments {
            max_running: 5,
            max_added_tokens: 1000,
            require_approval: false,
            require_improvement: false,
            nights: const { NonZeroU32::new(90).unwrap() },
            retry_nights: 7,
            cooldown_nights: 90,
        }
    }
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tiers {
    pub max_core: usize,
    /// Shares of sessions.
    pub core_above: Share,
    pub specialized_below: Share,
}

impl Default for Tiers {
    fn default() -> Self {
        Tiers { max_core: 5, core_above: Share(0.5), specialized_below: Share(0.2) }
    }
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hook {
    pub max_tokens: usize,
    /// Servers that every project has, by the client's name, beyond what its settings show.
    pub servers: Vec<String>,
    pub prompt_cards: usize,
}

impl Default for Hook {
    fn default() -> Self {
        Hook { max_tokens: 2000, servers: Vec::new(), prompt_cards: 0 }
    }
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Route {
    pub threshold: Share,
    /// The gated tools that may be called.
    pub allow: Vec<String>,
}

impl Default for Route {
    fn default() -> Self {
        Route { threshold: Share(0.7), allow: Vec::new() }
    }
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
