//! The files of persuasive texts, and the trials that end when theirs changes.

use std::path::PathBuf;

use crate::catalog::{self, Catalog, Learnt};
use crate::error::{Code, Error, Result};
use crate::experiment::{Ending, Purpose, State, Trials};
use crate::model::{EntryKind, Tool};
use crate::workspace::{Generated, Ownership, Workspace};

/// The persuasive texts of a workspace.
pub struct Texts {
    tracked: Generated,
    /// Our drafts for learnt tools, and those that were drawn from requests.
    private: Generated,
    /// For each catalog tool, its file's name, and whether that is among the private ones.
    names: Vec<(String, bool)>,
}

impl Texts {
    pub fn open(workspace: &Workspace, catalog: &Catalog) -> Result<Self> {
        let tracked = Generated::open(workspace.augmented_folder())?;
        let private = Generated::open(workspace.state(Learnt::DRAFTS))?;
        let has_private = workspace.state(Learnt::DRAFTS).exists();
        let name = |(tool, stem): (&Tool, String)| {
            let name = format!("{stem}-persuasive.md");
            // A person may write a text for any tool in the usual place.
            let is_private = (tool.is_learnt || (has_private && private.path(&name).exists()))
                && !tracked.path(&name).exists();
            (name, is_private)
        };
        let names =
            catalog.tools.iter().zip(catalog::file_stems(&catalog.tools)).map(name).collect();
        Ok(Texts { tracked, private, names })
    }

    fn place(&self, index: usize) -> (&Generated, &str) {
        let (name, is_private) = &self.names[index];
        (if *is_private { &self.private } else { &self.tracked }, name)
    }

    pub fn path(&self, index: usize) -> PathBuf {
        let (files, name) = self.place(index);
        files.path(name)
    }

    /// Plans to write a tool's text in the place of our earlier one. False if its file is a person's.
    pub fn offer(&mut self, index: usize, text: &str, is_private: bool) -> Result<bool> {
        if self.names[index].1 != is_private {
            self.remove(index)?;
            self.names[index].1 = is_private;
        }
        let files = if is_private { &mut self.private } else { &mut self.tracked };
        Ok(files.offer(&self.names[index].0, format!("{text}\n"))?.is_none())
    }

    /// Plans to remove a tool's text, if it is ours.
    pub fn remove(&mut self, index: usize) -> Result<()> {
        let (name, is_private) = &self.names[index];
        let files = if *is_private { &mut self.private } else { &mut self.tracked };
        files.retain(|other| other != name).map(drop)
    }

    pub fn commit(self) -> Result<()> {
        self.tracked.commit().and_then(|()| self.private.commit())
    }

    /// A tool's text, and whether it is a person's.
    pub fn read(&self, index: usize) -> Result<Option<(String, bool)>> {
        let (files, name) = self.place(index);
        let (text, is_theirs) = match files.ownership(name)? {
            Ownership::Absent => return Ok(None),
            Ownership::Ours(text) => (text, false),
            Ownership::Theirs(text) => (text, true),
        };
        Ok(Some((text.trim().to_owned(), is_theirs)).filter(|(text, _)| !text.is_empty()))
    }

    /// Ends each trial whose text, original or tool is no longer the one that it began with.
    pub fn end_outdated(
        &self,
        workspace: &Workspace,
        catalog: &Catalog,
        trials: &mut Trials,
    ) -> Result<()> {
        // A whole folder goes missing through a wrong branch or a lost mount, and not by decision.
        let missing = [
            catalog.files.is_empty().then(|| workspace.catalog_folder()),
            Some(workspace.augmented_folder()).filter(|folder| !folder.exists()),
        ];
        let at_stake = trials.trials.iter().find(|trial| {
            // Skills come and go with the client's settings, and their drafts are in neither folder.
            let is_skill = EntryKind::of_skill_or_agent(&trial.tool).is_some();
            let is_private = catalog.position(&trial.tool).is_some_and(|index| self.names[index].1);
            trial.is_served()
                && !is_private
                && !catalog.get(&trial.tool).map_or(is_skill, |tool| tool.is_learnt)
                && trial.purpose != Purpose::SetUpCheck
                && (missing[1].is_some() || catalog.get(&trial.tool).is_none())
        });
        if let Some((folder, trial)) = missing.iter().flatten().next().zip(at_stake) {
            let message = format!("is missing, and going on would end the trial of {}", trial.tool);
            let hint = format!("Restore it, or run `toolhone experiment stop {}`", trial.id);
            return Err(Error::new(Code::WrongState, message, hint).at(folder, None));
        }
        trials
            .trials
            .retain(|trial| trial.state != State::Draft || catalog.get(&trial.tool).is_some());
        for trial in trials.trials.iter_mut().filter(|trial| trial.is_served()) {
            let Some(index) = catalog.position(&trial.tool) else {
                trial.end(Ending::Outdated, "the tool has left the catalog", workspace.now);
                continue;
            };
            match self.read(index)?.map(|(text, _)| text) {
                _ if trial.purpose != Purpose::Pin
                    && trial.original != catalog.tools[index].fingerprint() =>
                {
                    trial.end(Ending::Outdated, "the original definition changed", workspace.now);
                }
                _ if trial.purpose == Purpose::SetUpCheck => {}
                None => trial.end(Ending::Stopped, "its text was deleted", workspace.now),
                Some(text) if text == trial.text => {}
                Some(text) if trial.purpose == Purpose::Pin => {
                    (trial.tokens, trial.text) =
                        (workspace.settings.compress.tokenizer.count(&text), text);
                }
                Some(_) => trial.end(Ending::Outdated, "the draft was edited", workspace.now),
            }
        }
        Ok(())
    }
}
