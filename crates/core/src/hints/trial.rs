//! The one trial of all hints, from its first opportunity to its verdict. This is a stored format.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::settings::Experiments;
use toolhone_base::{ToolId, TrialId};

use super::cue::Cue;
use super::evidence::{Evidence, Opportunity, USUAL};
use crate::stats::{Rate, SHOWN, Side, Table, sign_evidence};
use crate::text::{self, count};
use crate::trials::{MOST_NIGHTS, Metric, Rule, SKEWED, TRIAL_SHARE, Verdict, WORTHWHILE_LIFT};

/// The share of outcomes that is taken to be known.
const KNOWN: f64 = 0.9;

/// What the hook needs, as the snapshot has it.
#[derive(Serialize, Deserialize)]
pub struct Hints {
    salt: String,
    pub share: f64,
    pub cues: Vec<Cue>,
}

impl Hints {
    /// What a session is hashed with for one tool. Its exposure has the same id.
    pub fn phase(&self, tool: &ToolId) -> TrialId {
        TrialId(format!("{}/{}/{tool}", self.salt, self.share))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Testing,
    /// Hints raise use, and the guards have yet to pass.
    RaisesUse,
    /// The guards have passed, and a holdback is still watched.
    Kept,
    Default,
    Reverted(Verdict),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Dropped {
    #[strum(to_string = "its hints were ignored")]
    Ignored,
    #[strum(to_string = "its hints did harm")]
    Harmful,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HintTrial {
    /// Empty until there is something to hint at.
    salt: String,
    pub(super) stage: Stage,
    /// When it entered that stage.
    since: DateTime<Utc>,
    /// The last night that counted.
    pub counted: DateTime<Utc>,
    /// By the id of a request of the session.
    pub(super) sessions: BTreeMap<String, Vec<Opportunity>>,
    dropped: BTreeMap<ToolId, Dropped>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "HintsSummary")]
pub struct Summary {
    pub stage: Stage,
    /// The sessions that have been counted.
    pub sessions: usize,
    /// How often the tool was used, and the request succeeded.
    pub usage: Sides,
    pub outcome: Sides,
    pub tools: Vec<ToolSummary>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "HintSides")]
pub struct Sides {
    pub with: Rate,
    pub without: Rate,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ToolSummary {
    pub tool: ToolId,
    pub usage: Sides,
    pub dropped: Option<Dropped>,
}

impl HintTrial {
    fn rule(settings: &Experiments) -> Rule {
        Rule {
            require_improvement: settings.require_improvement,
            ..Rule::new(USUAL, KNOWN, 0.0, 1, settings.nights.get())
        }
    }

    /// Whether a tool with a cue gets hints.
    pub fn has(&self, tool: &ToolId) -> bool {
        !matches!(self.stage, Stage::Reverted(_)) && !self.dropped.contains_key(tool)
    }

    pub fn has_begun(&self) -> bool {
        !self.salt.is_empty()
    }

    /// Begins it, if it has not begun, or has rested after a failure.
    pub fn begin(&mut self, settings: &Experiments, now: DateTime<Utc>) {
        let rest = TimeDelta::days(settings.cooldown_nights.min(MOST_NIGHTS).into());
        if !self.has_begun()
            || (matches!(self.stage, Stage::Reverted(_)) && now >= self.since + rest)
        {
            let salt = format!("hints-{}", &text::digest(&now.to_rfc3339())[..12]);
            *self = HintTrial { salt, since: now, counted: now, ..HintTrial::default() };
        }
    }

    /// None if there is nothing to say in any session.
    pub fn published(
        &self,
        cues: impl Iterator<Item = Cue>,
        settings: &Experiments,
    ) -> Option<Hints> {
        let share = match self.stage {
            Stage::Testing => TRIAL_SHARE,
            Stage::RaisesUse | Stage::Kept => HintTrial::rule(settings).holdback_share,
            Stage::Default | Stage::Reverted(_) => 1.0,
        };
        let cues = cues.filter(|cue| self.has(&cue.tool)).collect_vec();
        (self.has_begun() && !cues.is_empty()).then(|| Hints {
            salt: self.salt.clone(),
            share,
            cues,
        })
    }

    /// The treatment's share and the tool, if an exposure is this trial's.
    pub(super) fn exposure(&self, phase: &TrialId) -> Option<(f64, ToolId)> {
        let (salt, share, tool) = phase.splitn(3, '/').collect_tuple()?;
        Some((share.parse().ok().filter(|it| *it > 0.0 && salt == self.salt)?, tool.into()))
    }

    pub(super) fn evidence(&self, tool: Option<&ToolId>) -> Evidence<'_> {
        Evidence(
            self.sessions
                .values()
                .map(|all| {
                    all.iter().filter(|it| tool.is_none_or(|tool| it.tool == *tool)).collect()
                })
                .collect(),
        )
    }

    /// Drops the tools whose hints fail, and decides for the rest.
    pub fn review(&mut self, settings: &Experiments, now: DateTime<Utc>) {
        let rule = HintTrial::rule(settings);
        let tools = self
            .sessions
            .values()
            .flatten()
            .map(|it| &it.tool)
            .unique()
            .filter(|tool| self.has(tool));
        let dropped = tools
            .filter_map(|tool| Some((tool.clone(), failure(&self.evidence(Some(tool)))?)))
            .collect_vec();
        self.dropped.extend(dropped);

        let evidence = self.evidence(None);
        let log = |metric, side, margin| evidence.log(metric, side, margin);
        let is_skewed = evidence
            .table(Metric::Usage, |it| it.share == TRIAL_SHARE)
            .log_evidence_of_skew(TRIAL_SHARE)
            >= SKEWED.ln();
        let holdback = TimeDelta::days(rule.nights.min(MOST_NIGHTS).into());
        let stage = match (self.stage, rule.weigh(&log, None)) {
            (Stage::Default | Stage::Reverted(_), _) => self.stage,
            _ if is_skewed => Stage::Reverted(Verdict::InvalidData),
            (_, harm @ (Verdict::WorseOutcomes | Verdict::MoreMisuse)) => Stage::Reverted(harm),
            (Stage::Kept, _) if now >= self.since + holdback => Stage::Default,
            (Stage::Kept, _) | (_, Verdict::Keep) => Stage::Kept,
            (_, Verdict::Ineffective) => Stage::Reverted(Verdict::Ineffective),
            _ if log(Metric::Usage, Side::Above, 0.0) >= SHOWN.ln() => Stage::RaisesUse,
            _ => self.stage,
        };
        if stage != self.stage {
            (self.stage, self.since) = (stage, now);
        }
    }

    /// `hinted` are the tools that get hints now.
    pub fn summary<'a>(&'a self, hinted: impl Iterator<Item = &'a ToolId>) -> Summary {
        let evidence = self.evidence(None);
        let sides = |metric, tool: Option<&ToolId>| {
            let Table { control, treatment } =
                evidence.table(metric, |it| tool.is_none_or(|tool| it.tool == *tool));
            Sides { with: treatment, without: control }
        };
        let of_tool = |tool: &ToolId| ToolSummary {
            tool: tool.clone(),
            usage: sides(Metric::Usage, Some(tool)),
            dropped: self.dropped.get(tool).copied(),
        };
        Summary {
            stage: self.stage,
            sessions: self.sessions.len(),
            usage: sides(Metric::Usage, None),
            outcome: sides(Metric::Outcome, None),
            tools: hinted.chain(self.dropped.keys()).sorted().dedup().map(of_tool).collect(),
        }
    }
}

/// Of one tool's hints.
fn failure(evidence: &Evidence<'_>) -> Option<Dropped> {
    let usage = evidence.table(Metric::Usage, |_| true);
    let Rate { count: used, total } = usage.treatment;
    let lift = usage.treatment.share()? - usage.control.share().unwrap_or(0.0);
    let is_ignored =
        lift < WORTHWHILE_LIFT && sign_evidence((total - used) as usize, used as usize) >= SHOWN;
    let harm = Rule::harm_by(&|metric, side, margin| evidence.log(metric, side, margin));
    harm.map(|_| Dropped::Harmful).or(is_ignored.then_some(Dropped::Ignored))
}

impl Sides {
    pub fn in_words(&self) -> String {
        let Sides { with, without } = self;
        format!(
            "{} of {} with the hint, {} of {} without",
            with.count, with.total, without.count, without.total
        )
    }
}

impl Summary {
    /// What is known, and what is not yet.
    pub fn in_words(&self) -> String {
        let known = match self.stage {
            Stage::Testing if self.sessions == 0 => {
                let tools = count(self.tools.len(), "tool");
                return format!(
                    "Hints for {tools} go to half of the sessions. None has been counted yet; a session counts a day later."
                );
            }
            Stage::Testing => "It is not shown yet that hints raise use, nor that they do no harm",
            Stage::RaisesUse => {
                "Hints raise use, so four in five sessions get them. It is not shown yet that they do no harm"
            }
            Stage::Kept => {
                "Hints are kept: they raise use, and outcomes are not worse by 10 points. One session in five is still held back"
            }
            Stage::Default => "Hints were kept, and every session gets them",
            Stage::Reverted(Verdict::WorseOutcomes) => "Hints have stopped, because outcomes fell",
            Stage::Reverted(Verdict::MoreMisuse) => "Hints have stopped, because misuse rose",
            Stage::Reverted(Verdict::InvalidData) => {
                "Hints have stopped, because the arms were uneven"
            }
            Stage::Reverted(_) => {
                "Hints have stopped, because they raised use by less than 10 points"
            }
        };
        format!(
            "The tool was used in {}; the request succeeded in {}. {known}.",
            self.usage.in_words(),
            self.outcome.in_words()
        )
    }
}
