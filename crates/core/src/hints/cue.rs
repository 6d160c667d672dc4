//! The prompts on which a tool is worth a hint.

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use toolhone_base::{EntryKind, Result, ToolId};

use crate::judge::Topic;
use crate::teacher::{Study, Verdict};
use crate::text::orders::{self, Force, Noun, orders};
use crate::tool::Tool;
use crate::{split_mcp_name, text};

/// Of a prompt, in bytes. What follows is mostly pasted.
const OPENING: usize = 6000;
/// The underused tools that the judge speaks for, the most missed first.
const MOST_TOPICS: usize = 20;
/// The newest requests that set how sure it must be.
const CALIBRATION: usize = 3000;
/// Of what a tool does, in characters.
const LONGEST_SUMMARY: usize = 100;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cue {
    /// A tool, a skill, a sub-agent or a whole server.
    pub tool: ToolId,
    /// In lower case.
    pub names: Vec<String>,
    /// Its name in ordinary words has been understood as its name.
    pub is_spoken: bool,
    /// The commands that are known to ask for it.
    pub commands: Vec<String>,
    pub topic: Option<Topic>,
    pub does: String,
}

/// Why a tool fits a prompt, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Occasion {
    Command,
    Named,
    Judged,
}

impl Cue {
    pub fn kind(&self) -> EntryKind {
        match self.tool.server() {
            Some("server") => EntryKind::Server,
            _ => EntryKind::of_skill_or_agent(&self.tool).unwrap_or_default(),
        }
    }

    /// The cues that fit a prompt, the surest first.
    pub fn fitting<'a>(cues: &'a [Cue], prompt: &str) -> Vec<(&'a Cue, Occasion)> {
        let prompt = prompt[..prompt.floor_char_boundary(OPENING)].trim_start();
        let command = Cue::command_of(prompt).unwrap_or_default();
        let is_typed = |name: &str| {
            !command.is_empty() && (name == command || name.rsplit(':').next() == Some(command))
        };
        let (named, asked) =
            (named(cues, prompt), std::cell::LazyCell::new(|| Topic::features(prompt)));
        let occasion = |cue: &'a Cue| match () {
            // The client loads what is typed.
            _ if is_typed(cue.tool.name()) => None,
            _ if cue.commands.iter().any(|it| is_typed(it)) => Some((cue, Occasion::Command)),
            _ if named.contains(&&cue.tool) => Some((cue, Occasion::Named)),
            // Named and not ordered, it is what the prompt is about, or against.
            _ if cue.topic.as_ref()?.is_sure(&asked) && !cue.is_in(&spaced(prompt)) => {
                Some((cue, Occasion::Judged))
            }
            _ => None,
        };
        cues.iter().filter_map(occasion).sorted_by_key(|it| it.1).collect()
    }

    /// The command that a prompt starts: `/name`, or Codex's `$name`.
    pub fn command_of(prompt: &str) -> Option<&str> {
        prompt
            .strip_prefix(['/', '$'])?
            .split(char::is_whitespace)
            .next()
            .filter(|it| !it.is_empty() && !it.contains('/'))
    }

    fn is_in(&self, spaced_prompt: &str) -> bool {
        self.names.iter().any(|name| spaced_prompt.contains(&spaced(name)))
    }

    fn is_called(&self, name: &str, noun: Option<Noun>) -> bool {
        let name = name.to_lowercase();
        let name = match (split_mcp_name(&name), self.kind()) {
            (Some((server, _)), EntryKind::Server) => server,
            (Some((_, tool)), _) => tool,
            (None, _) => name.trim_start_matches("mcp__"),
        };
        let is_its_noun = match noun {
            Some(Noun::Skill | Noun::Agent) => {
                matches!(self.kind(), EntryKind::Skill | EntryKind::Agent)
            }
            Some(Noun::Server) => matches!(self.kind(), EntryKind::Server | EntryKind::Tool),
            _ => true,
        };
        is_its_noun && self.names.iter().any(|known| known == name)
    }
}

fn spaced(words: &str) -> String {
    words.to_lowercase().replace(['-', '_'], " ")
}

/// The tools that a prompt orders to be used. Its sentences are read only if it has one of their names.
fn named<'a>(cues: &'a [Cue], prompt: &str) -> Vec<&'a ToolId> {
    let spaced = spaced(prompt);
    let mentioned = cues.iter().filter(|cue| cue.is_in(&spaced)).collect_vec();
    if mentioned.is_empty() {
        return Vec::new();
    }
    let called =
        |name: &str, noun, _| mentioned.iter().copied().find(|cue| cue.is_called(name, noun));
    let found = orders(prompt, |words, noun| {
        let (length, cue, is_doubtful) = orders::spoken(words, noun, called)?;
        (cue.is_spoken || !is_doubtful).then_some((length, &cue.tool))
    });
    let firm = found.into_iter().filter(|it| {
        it.force >= Force::Ordered && !matches!(it.occasion, orders::Occasion::When(_))
    });
    firm.map(|order| order.target).collect()
}

/// The cues of the skipped tools, with those of the underused; and none of a tool that is not to be promoted.
pub fn with_underused(skipped: &[Cue], study: &Study<'_>) -> Result<Vec<Cue>> {
    let Study { catalog, teaching, history, episodes, .. } = study;
    let mut cues: BTreeMap<ToolId, Cue> =
        skipped.iter().map(|cue| (cue.tool.clone(), cue.clone())).collect();
    let underused = teaching
        .with_verdict(Verdict::Underused)
        .filter_map(|it| Some((it, catalog.position(&it.tool)?)));
    let mut judge = None;
    for (finding, index) in underused.take(MOST_TOPICS) {
        let tool = &catalog.tools[index];
        let names = vec![tool.name.to_lowercase()];
        let cue = cues.entry(tool.id.clone()).or_insert(Cue {
            tool: tool.id.clone(),
            names,
            ..Cue::default()
        });
        // Only something of the user's may ask for a tool that can change things.
        if tool.is_gated() || finding.rests_on_asks() {
            continue;
        }
        let its: HashSet<usize> =
            teaching.opportunities[index].iter().map(|it| it.episode).collect();
        let requests = |are_its: bool| {
            let chosen = episodes
                .iter()
                .enumerate()
                .rev()
                .filter(|(at, it)| (its.contains(at) || it.called(index as u32)) == are_its);
            chosen
                .map(|(_, it)| it.request.text)
                .unique()
                .take(CALIBRATION)
                .map(|it| history.texts.get(it))
                .collect_vec()
        };
        let described =
            catalog.tools.iter().filter(|other| other.id != tool.id).map(Tool::description);
        let judge = match &judge {
            Some(judge) => judge,
            None => judge.insert(study.judge()?),
        };
        cue.topic = judge.topic(
            index,
            &requests(true),
            &requests(false).into_iter().chain(described).collect_vec(),
        );
        let lead = text::sentences(tool.description())
            .into_iter()
            .next()
            .map(|it| it.text)
            .unwrap_or_default();
        cue.does = text::clip(
            if text::planted_instruction(&lead).is_none() { &lead } else { "" },
            LONGEST_SUMMARY,
        )
        .into();
    }
    let is_barred =
        |tool: &Tool| tool.is_internal() || tool.is_explicit_only() || tool.is_deprecated();
    let is_promotable = |cue: &Cue| {
        !catalog.get(&cue.tool).is_some_and(is_barred)
            && !teaching.dismissed.contains_key(&cue.tool)
            && !teaching.finding(&cue.tool).is_some_and(|it| it.needs_repair)
    };
    Ok(cues.into_values().filter(is_promotable).collect())
}
