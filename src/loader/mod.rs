//! From the snapshot and a session id to that session's texts. It takes no lock.

pub mod block;
pub mod journal;
pub mod snapshot;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::catalog::Catalog;
use crate::error::{Code, Error, Result};
use crate::experiment;
use crate::model::{Arm, Level, Tier, named_enum};
use crate::scavenger::journal::What;
use crate::workspace::Workspace;
use crate::workspace::files::Stored;
use journal::Assignments;
use snapshot::{Published, Snapshot};

named_enum! {
    Variant {
        Compressed = "compressed",
        Augmented = "augmented",
        Original = "original",
    }
}

/// The descriptions of one session.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Loaded {
    /// Every tool but the internal ones, in the order of their ids.
    pub tools: Vec<Description>,
    /// The tokens of all the texts.
    pub tokens: usize,
}

/// One tool as a session sees it.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Description {
    /// `<server>/<name>`.
    pub tool: String,
    pub(crate) variant: Variant,
    /// What to put in the prompt.
    pub text: String,
    /// For a caller that builds tool definitions: the description alone.
    pub description: String,
    /// The schema that goes with it.
    #[serde(rename = "inputSchema")]
    #[schemars(with = "serde_json::Value")]
    schema: Option<Box<RawValue>>,
    #[serde(skip)]
    tokens: usize,
    #[serde(skip)]
    pub(crate) is_learnt: bool,
}

impl Loaded {
    fn of(tools: Vec<Description>) -> Loaded {
        Loaded { tokens: tools.iter().map(|tool| tool.tokens).sum(), tools }
    }

    pub(crate) fn retain(&mut self, wanted: fn(&Description) -> bool) {
        self.tools.retain(wanted);
        *self = Loaded::of(std::mem::take(&mut self.tools));
    }
}

impl Description {
    /// The input schema that goes with the description, as JSON.
    pub fn input_schema(&self) -> &str {
        self.schema.as_ref().map_or("{}", |schema| schema.get())
    }

    /// Whether the session gets a persuasive text for this tool.
    pub fn is_augmented(&self) -> bool {
        self.variant == Variant::Augmented
    }
}

pub fn read_snapshot(workspace: &Workspace) -> Result<Snapshot> {
    let path = workspace.state(snapshot::FILE);
    Snapshot::read(&path)?.ok_or_else(|| {
        Error::new(Code::NoSnapshot, "no snapshot has been published", "Run `toolhone run` first")
            .at(&path, None)
            .with_example("toolhone run")
    })
}

/// `route` names the way by which the texts reach the agent.
pub fn load(
    workspace: &Workspace,
    session: Option<&str>,
    level: Level,
    route: &str,
) -> Result<Loaded> {
    let snapshot = match read_snapshot(workspace) {
        Ok(snapshot) => snapshot,
        Err(fault) => return originals(workspace, fault),
    };
    let level = if is_disabled() { Level::Original } else { level };
    let tools: Vec<&Published> =
        snapshot.tools.iter().filter(|tool| tool.tier != Tier::Internal).collect();
    let texts = match level {
        Level::Original => vec![None; tools.len()],
        _ => persuasive_texts(workspace, &tools, session, route),
    };
    let mut loaded = Vec::new();
    for (tool, persuasive) in tools.into_iter().zip(texts) {
        if level == Level::Tiered && tool.tier != Tier::Core && persuasive.is_none() {
            continue;
        }
        let (variant, tokens) = match tool.persuasion.as_ref().filter(|_| persuasive.is_some()) {
            Some(persuasion) => (Variant::Augmented, persuasion.tokens.get(level.slot()).copied()),
            None if level == Level::Original => {
                (Variant::Original, tool.at(level).map(|rendering| rendering.tokens))
            }
            None => (Variant::Compressed, tool.at(level).map(|rendering| rendering.tokens)),
        };
        let description = match persuasive {
            Some(text) => snapshot::persuasive_description(text, &tool.quick_params, level),
            None => tool.at(level).map_or(&tool.tldr, |rendering| &rendering.description).clone(),
        };
        loaded.push(Description {
            tokens: tokens.unwrap_or(0),
            tool: tool.tool.clone(),
            variant,
            is_learnt: tool.learnt,
            text: tool.text(level, persuasive),
            description,
            schema: tool.at(level).map(|rendering| rendering.schema.clone()),
        });
    }
    Ok(Loaded::of(loaded))
}

pub fn is_disabled() -> bool {
    std::env::var_os("TOOLHONE_DISABLE").is_some_and(|value| !value.is_empty() && value != "0")
}

/// The persuasive text of each tool that gets one, and a record of the session's exposures.
/// Without a session, no text that is still on trial or held back.
pub fn persuasive_texts<'a>(
    workspace: &Workspace,
    tools: &[&'a Published],
    session: Option<&str>,
    route: &str,
) -> Vec<Option<&'a str>> {
    let on_trial =
        || tools.iter().filter_map(|tool| Some((tool, tool.persuasion.as_ref()?.split.as_ref()?)));
    let mut assignments = Assignments::default();
    if let Some(session) = session.map(str::trim).filter(|_| on_trial().next().is_some()) {
        assignments = Assignments::read(workspace, session);
        let exposure = |(tool, split): (&&Published, &snapshot::Split)| {
            let first = || (split.salt.clone(), experiment::arm(&split.salt, session, split.share));
            let (salt, arm) = assignments.0.entry(split.trial.clone()).or_insert_with(first);
            What::Exposure {
                trial: salt.clone(),
                tool: tool.tool.clone(),
                arm: *arm,
                route: route.into(),
            }
        };
        let exposures: Vec<What> = on_trial().map(exposure).collect();
        match journal::record(workspace, workspace.now, Some(session), exposures) {
            Ok(()) => assignments
                .write(workspace, session)
                .unwrap_or_else(|fault| workspace.warn_of(&fault)),
            // A treatment that nobody knows of could not be judged.
            Err(fault) => {
                workspace.warn(format!("{fault}; this session takes no part in trials"));
                assignments = Assignments::default();
            }
        }
    }
    let text = |tool: &&'a Published| {
        let persuasion = tool.persuasion.as_ref()?;
        let is_treated = |split: &snapshot::Split| {
            matches!(assignments.0.get(&split.trial), Some((_, Arm::Treatment)))
        };
        persuasion.text.as_deref().filter(|_| persuasion.split.as_ref().is_none_or(is_treated))
    };
    tools.iter().map(text).collect()
}

/// On any fault of ours, the agent gets the originals.
fn originals(workspace: &Workspace, fault: Error) -> Result<Loaded> {
    let Some(catalog) =
        Catalog::load_despite_mistakes(workspace).ok().filter(|catalog| !catalog.tools.is_empty())
    else {
        return Err(fault);
    };
    workspace.warn(format!("{fault}, so these are the originals. {}", fault.hint()));
    let original = |tool: &crate::model::Tool| {
        let text =
            format!("{}: {}\nSchema: {}", tool.name, tool.description().trim(), tool.schema());
        let tokens = workspace.settings.compress.tokenizer.count(&text);
        Description {
            tool: tool.id.clone(),
            variant: Variant::Original,
            is_learnt: tool.is_learnt,
            text,
            description: tool.description().into(),
            schema: to_raw_value(tool.schema()).ok(),
            tokens,
        }
    };
    Ok(Loaded::of(catalog.tools.iter().filter(|tool| !tool.is_internal()).map(original).collect()))
}
