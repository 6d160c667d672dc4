//! What people decide: starting, pinning and stopping texts, and correcting the Teacher.

use super::starting::Starter;
use super::texts::Texts;
use super::{Pipeline, studying};
use crate::catalog::Names;
use crate::error::{Code, Error, Result};
use crate::experiment::{Drawn, Ending, Purpose, State, Trial, Trials};
use crate::teacher::Corrections;
use crate::workspace::files::Stored;

impl Pipeline<'_> {
    /// Starts a tool's trial at a person's word, whatever would have made a night wait.
    pub fn start(mut self, tool: &str, purpose: Purpose) -> Result<Trial> {
        let requested = self.prepare()?;
        let (workspace, index) = (self.workspace, self.position(tool)?);
        let tool = self.catalog.tools[index].clone();
        Texts::open(workspace, &self.catalog)?.end_outdated(
            workspace,
            &self.catalog,
            &mut self.trials,
        )?;
        match self.trials.current_mut(&tool.id).filter(|trial| trial.is_served()) {
            Some(trial)
                if purpose == Purpose::Pin
                    || (trial.purpose == Purpose::Pin && purpose == Purpose::Test) =>
            {
                trial.end(
                    Ending::Outdated,
                    if purpose == Purpose::Pin {
                        "a person pinned the text"
                    } else {
                        "a person put the text on trial"
                    },
                    workspace.now,
                );
            }
            Some(trial) => {
                let hint = format!("Run `toolhone experiment stop {}` first", tool.id);
                return Err(Error::new(
                    Code::WrongState,
                    format!("{} already has a text that is {}", tool.id, trial.state),
                    hint,
                ));
            }
            None => {}
        }
        let has_text = Texts::open(workspace, &self.catalog)?.read(index)?;
        let mut started = None;
        let act = |starter: &Starter<'_>, trials: &mut Trials| {
            let attempt =
                trials.next(&tool.id, &workspace.settings.experiments, workspace.now).attempt;
            if let Some(rival) = trials
                .rival_of(&tool.id, &starter.rivals(index))
                .filter(|_| purpose == Purpose::Test)
            {
                let message = format!(
                    "{} competes for the same requests, and its trial is running",
                    rival.tool
                );
                return Err(Error::new(
                    Code::WrongState,
                    message,
                    format!(
                        "Wait for its verdict, or run `toolhone experiment stop {}`",
                        rival.tool
                    ),
                ));
            }
            let drawn = trials.drawn(&tool.id, has_text.as_ref().map(|(text, _)| &**text));
            let drafted = || trials.current(&tool.id).map(|draft| draft.text.clone());
            // What the person read is what is tried.
            let text = if purpose == Purpose::SetUpCheck {
                Some(String::new())
            } else {
                has_text.clone().map(|(text, _)| text).or_else(drafted)
            };
            if has_text.is_none() && drawn == Drawn::FromRequests && purpose != Purpose::SetUpCheck
            {
                return Ok(());
            }
            let text = text.ok_or_else(|| {
                let message = format!("no draft for {} wins more requests than it steals", tool.id);
                Error::new(
                    Code::WrongState,
                    message,
                    "Write one yourself, as augmented/<server>/<tool>-persuasive.md",
                )
            })?;
            let trial = trials.propose(
                &tool,
                &text,
                workspace.settings.compress.tokenizer.count(&text),
                attempt,
                workspace.now,
            );
            trial.purpose = purpose;
            (trial.is_own, trial.drawn) =
                (has_text.as_ref().is_some_and(|(_, is_own)| *is_own), drawn);
            match purpose {
                Purpose::Pin => {
                    trial.enter(State::Kept, "pinned by a person; untested", workspace.now)
                }
                _ => starter.start(trial, index, "started by a person")?,
            }
            started = Some(trial.clone());
            Ok(())
        };
        let needs_draft = has_text.is_none() && purpose != Purpose::SetUpCheck;
        self.with_drafts(&requested, Some(needs_draft.then_some(index).as_slice()), false, act)?;
        started.ok_or_else(|| {
            let message = format!(
                "a text for {} was drafted from requests just now, and nobody has read it",
                tool.id
            );
            let hint = "Read it, where `toolhone augment` says, and run this again";
            Error::new(Code::WrongState, message, hint)
        })
    }

    /// Ends a tool's draft, trial or kept text at a person's word.
    pub fn stop(mut self, tool: &str) -> Result<Trial> {
        let id = match self.trials.trials.iter().find(|trial| trial.id == tool) {
            Some(trial) if trial.state == State::Reverted => {
                let message = format!("the trial {} has ended already", trial.id);
                return Err(Error::new(
                    Code::WrongState,
                    message,
                    "See `toolhone experiment list`",
                ));
            }
            Some(trial) => trial.tool.clone(),
            None => self.catalog.tools[self.position(tool)?].id.clone(),
        };
        let trial = self.trials.current_mut(&id).ok_or_else(|| {
            Error::new(
                Code::WrongState,
                format!("{id} has no draft, trial or kept text"),
                "See `toolhone experiment list`",
            )
        })?;
        trial.end(Ending::Stopped, "stopped by a person", self.workspace.now);
        let stopped = trial.clone();
        self.commit(self.compression()?)?;
        Ok(stopped)
    }

    /// The id of a catalog tool, or of one that only the logs have.
    pub fn tool_id(&self, written: &str) -> Result<String> {
        let aliases = &self.workspace.settings.aliases;
        let names = Names::new(&self.catalog, aliases);
        match self
            .store
            .totals()
            .calls
            .iter()
            .any(|calls| names.id(&calls.server, &calls.tool, calls.builtin) == written)
        {
            true => Ok(written.into()),
            false => Ok(self.catalog.find(written, aliases)?.id.clone()),
        }
    }

    /// Changes what people have told the Teacher.
    pub fn correct(&self, change: impl FnOnce(&mut Corrections)) -> Result<()> {
        let path = self.workspace.state(studying::CORRECTIONS_FILE);
        let mut corrections = Corrections::read(&path)?.unwrap_or_default();
        change(&mut corrections);
        corrections.write(&path)
    }
}
