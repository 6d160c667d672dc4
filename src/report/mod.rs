//! What a maintainer reads: one value, rendered in several ways.

mod action;
mod advice;
mod depth;
mod evidence;
mod focus;
pub mod html;
pub mod markdown;
mod overview;
mod results;
mod tasks;
pub mod terminal;
mod wording;

use std::collections::BTreeSet;

use action::ActionKind;
use chrono::{DateTime, Utc};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::{Level, Result, ToolId};
use toolhone_core::cards::Savings;
use toolhone_core::teacher::Verdict;
use toolhone_core::text::{self, count};
use toolhone_core::trials::{Purpose, State, Summary};
use toolhone_workspace::{StateFile, Workspace, personal};

use crate::apply::Ledger;
use crate::knowledge::{REPORT_FILE, TRIALS};
use crate::night::Night;

pub use action::Action;
pub use depth::Depth;
pub use evidence::{data, findings};
pub use focus::Focus;
pub use tasks::QUIET_DAYS;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub generated: DateTime<Utc>,
    /// The level whose saving is the headline.
    pub level: Level,
    /// The filters in force, in words.
    pub scope: Option<String>,
    /// What to do now, the most pressing first.
    pub actions: Vec<Action>,
    /// What is new since the night before.
    pub changes: Vec<String>,
    /// It is the personal workspace's, whose commands need `-g`.
    #[serde(skip)]
    is_personal: bool,
    #[serde(flatten)]
    pub night: Night,
}

pub const REPORT: StateFile<Report> =
    StateFile::new(REPORT_FILE, 2, "Run `toolhone run` to make it again");

impl Report {
    pub fn new(night: Night, earlier: Option<&Report>, level: Level, now: DateTime<Utc>) -> Report {
        let changes = earlier.map(|earlier| changes(&earlier.night, &night)).unwrap_or_default();
        let mut actions = tasks::about_set_up(&night, now).map_into().collect_vec();
        actions.extend(advice::of(
            &night.overview,
            night.hints.as_ref().filter(|_| !night.has_prompt_hook),
        ));
        actions.extend(
            [tasks::about_tools(&night), tasks::about_servers(&night)]
                .into_iter()
                .flatten()
                .map_into(),
        );
        Report { generated: now, level, scope: None, actions, changes, is_personal: false, night }
    }

    /// With the trials as they now stand, since a person may have started or stopped one.
    pub fn of_last_night(
        Workspace { folders, settings, .. }: &Workspace,
    ) -> Result<Option<Report>> {
        let Some(Report { mut night, generated, changes, .. }) = REPORT.read(folders)? else {
            return Ok(None);
        };
        night.experiments = TRIALS.read_or_default(folders)?.summaries();
        Ok(Some(Report { changes, ..Report::new(night, None, settings.compress.level, generated) }))
    }

    /// Leaves out the actions that have been applied, and what follows those that have been undone.
    pub fn leave_out(&mut self, ledger: &Ledger) {
        let stands = |key: &str| ledger.standing().any(|it| it.key == key);
        self.night.overview.applied.retain(|it| stands(&it.key));
        self.actions.retain(|it| !it.is_done(ledger));
        self.actions.splice(0..0, self.night.overview.applied.iter().filter_map(advice::undoing));
    }

    /// For a report that is read long after its night.
    pub fn add_staleness(&mut self, now: DateTime<Utc>) {
        if let days @ 3.. = (now - self.generated).num_days() {
            let text =
                format!("This report is {} old; no night has run since.", count(days, "day"));
            self.actions
                .insert(0, Action::new(ActionKind::SetUp, "night", text).by("toolhone doctor"));
        }
    }

    /// Makes its commands choose the personal workspace.
    pub fn make_personal(&mut self) {
        self.is_personal = true;
        for command in self
            .actions
            .iter_mut()
            .flat_map(|action| action.command.iter_mut().chain(&mut action.apply))
        {
            if let Some(rest) = command.strip_prefix("toolhone ") {
                *command = format!("toolhone -g {rest}");
            }
        }
        let to_set_up = self.actions.iter_mut().filter(|action| action.kind == ActionKind::SetUp);
        to_set_up.for_each(|action| action.text = personal::with_personal_flag(&action.text));
    }

    /// The command that shows every item.
    fn whole(&self) -> &'static str {
        if self.is_personal { "toolhone -g report --all" } else { "toolhone report --all" }
    }

    /// How good the data is, in words.
    pub fn data(&self) -> Vec<String> {
        let studied = Some(self.night.studied.time).filter(|&time| time < self.generated);
        let kept = studied.map(|time| {
            format!(
                "The findings are those of {}; under 1% of their evidence is new.",
                time.date_naive()
            )
        });
        evidence::data(&self.night.scavenge, self.night.has_other_logs())
            .into_iter()
            .chain(kept)
            .collect()
    }

    /// Running trials first, and within a state the newest.
    pub fn trials(&self) -> Vec<&Summary> {
        let order = [State::Running, State::Kept, State::Draft, State::Reverted];
        let mut trials: Vec<&Summary> = self.night.experiments.iter().rev().collect();
        trials.sort_by_key(|trial| order.iter().position(|state| *state == trial.state));
        trials
    }

    /// Whether a person should look: something changed, is newly to be done, or has stopped.
    pub fn is_news(&self, earlier: Option<&Report>) -> bool {
        let is_new = |action: &Action| {
            earlier
                .is_none_or(|earlier| earlier.actions.iter().all(|known| known.key != action.key))
        };
        let has_begun = earlier.is_none() && !self.night.experiments.is_empty();
        has_begun || !self.changes.is_empty() || self.actions.iter().any(is_new)
    }
}

fn changes(before: &Night, now: &Night) -> Vec<String> {
    let mut changes = Vec::new();
    for trial in &now.experiments {
        let earlier = before.experiments.iter().find(|earlier| earlier.id == trial.id);
        let is_default = trial.state == State::Kept && trial.assignment.is_none();
        let stage = |trial: &Summary| (trial.state, trial.assignment.is_some());
        let change = match trial.state {
            _ if earlier.map(stage) == Some(stage(trial)) => continue,
            State::Draft => "has a new draft",
            State::Running => "went on trial",
            State::Kept if trial.purpose == Purpose::Pin => "was pinned",
            State::Kept if is_default => "has passed its holdback",
            State::Kept => "was kept",
            State::Reverted => "was reverted",
        };
        changes.push(format!("{} {change}", trial.tool));
    }
    let underused = |night: &Night| -> BTreeSet<ToolId> {
        night.teach.with_verdict(Verdict::Underused).map(|it| it.tool.clone()).collect()
    };
    let (was, is) = (underused(before), underused(now));
    for (tools, state) in [(is.difference(&was), "Newly"), (was.difference(&is), "No longer")] {
        // A running trial's own text moves the finding, which is no news of the tool.
        let is_on_trial = |tool: &ToolId| {
            before
                .experiments
                .iter()
                .any(|trial| trial.tool == *tool && trial.state == State::Running)
        };
        let tools: Vec<&ToolId> = tools.filter(|tool| !is_on_trial(tool)).collect();
        changes.extend(
            (!tools.is_empty()).then(|| format!("{state} underused: {}", text::series(&tools, 4))),
        );
    }
    let stage = |night: &Night| night.hints.as_ref().map(|it| it.stage).unwrap_or_default();
    changes.extend(
        now.hints
            .iter()
            .filter(|_| stage(before) != stage(now))
            .map(|it| format!("Hints: {}", it.in_words())),
    );
    let tokens = |night: &Night| Savings::at(&night.compress.tokens, Level::Original);
    if (before.compress.tools, tokens(before)) != (now.compress.tools, tokens(now)) {
        changes.push(format!(
            "The catalog went from {} and {} to {} and {}",
            count(before.compress.tools, "tool"),
            count(tokens(before), "token"),
            text::thousands(now.compress.tools),
            text::thousands(tokens(now))
        ));
    }
    changes
}
