//! The files of persuasive texts.

use toolhone_base::{Code, Error, Result};
use toolhone_core::catalog::{self, Catalog};
use toolhone_core::drafts::{DraftFiles, Saved};
use toolhone_core::trials::{Purpose, Trial, Trials};
use toolhone_core::{Tool, is_skill_or_agent, text};
use toolhone_workspace::{Folders, Generated, Ownership};

use crate::catalog::Learnt;

/// The persuasive texts of a workspace.
pub struct Texts<'a> {
    folders: &'a Folders,
    tracked: Generated,
    /// Our drafts for learnt tools, and those that were drawn from requests.
    private: Generated,
    /// For each catalog tool, its file's name, and whether that is among the private ones.
    names: Vec<(String, bool)>,
}

impl<'a> Texts<'a> {
    pub fn open(folders: &'a Folders, catalog: &Catalog) -> Result<Self> {
        let tracked = Generated::open(folders.augmented.clone())?;
        let private = Generated::open(folders.state(Learnt::DRAFTS))?;
        let has_private = folders.state(Learnt::DRAFTS).exists();
        let name = |(tool, stem): (&Tool, String)| {
            let name = format!("{stem}-persuasive.md");
            // A person may write a text for any tool in the usual place.
            let is_private = (tool.is_learnt || (has_private && private.path(&name).exists()))
                && !tracked.path(&name).exists();
            (name, is_private)
        };
        let names =
            catalog.tools.iter().zip(catalog::file_stems(&catalog.tools)).map(name).collect();
        Ok(Texts { folders, tracked, private, names })
    }

    fn place(&self, index: usize) -> (&Generated, &str) {
        let (name, is_private) = &self.names[index];
        (if *is_private { &self.private } else { &self.tracked }, name)
    }

    /// Plans to remove a tool's text, if it is ours.
    pub fn remove(&mut self, index: usize) -> Result<()> {
        let (name, is_private) = &self.names[index];
        let files = if *is_private { &mut self.private } else { &mut self.tracked };
        files.retain(|other| other != name).map(drop)
    }

    /// A whole folder goes missing through a wrong branch or a lost mount, and not by decision. So
    /// that must end no trial.
    pub fn check_folders(&self, catalog: &Catalog, trials: &Trials) -> Result<()> {
        let lost_texts = Some(&self.folders.augmented).filter(|folder| !folder.exists());
        let missing = catalog.files.is_empty().then_some(&self.folders.catalog).or(lost_texts);
        // What is learnt comes and goes, and its drafts are in neither folder.
        let was_learnt =
            |server: &str| self.folders.state(Learnt::CARDS).join(text::file_name(server)).is_dir();
        let needs_it = |trial: &&Trial| match catalog.position(&trial.tool) {
            Some(index) => {
                lost_texts.is_some() && !self.names[index].1 && !catalog.tools[index].is_learnt
            }
            None => !is_skill_or_agent(&trial.tool) && !trial.tool.server().is_some_and(was_learnt),
        };
        let mut with_text =
            trials.trials.iter().filter(|it| it.is_served() && it.purpose != Purpose::SetUpCheck);
        let Some((folder, trial)) = missing.zip(with_text.find(needs_it)) else { return Ok(()) };
        let message = format!("is missing, and going on would end the trial of {}", trial.tool);
        let hint = format!("Restore it, or run `toolhone experiment stop {}`", trial.id);
        Err(Error::new(Code::WrongState, message, hint).at(folder, None))
    }

    pub fn commit(self) -> Result<()> {
        self.tracked.commit().and_then(|()| self.private.commit())
    }
}

impl DraftFiles for Texts<'_> {
    fn read(&self, index: usize) -> Result<Option<Saved>> {
        let (files, name) = self.place(index);
        let (text, is_edited) = match files.ownership(name)? {
            Ownership::Absent => return Ok(None),
            Ownership::Ours(text) => (text, false),
            Ownership::Theirs(text) => (text, true),
        };
        Ok(text::non_empty(text.trim()).map(|text| Saved { text: text.into(), is_edited }))
    }

    fn offer(&mut self, index: usize, text: &str, is_private: bool) -> Result<bool> {
        if self.names[index].1 != is_private {
            self.remove(index)?;
            self.names[index].1 = is_private;
        }
        let files = if is_private { &mut self.private } else { &mut self.tracked };
        Ok(files.offer(&self.names[index].0, format!("{text}\n"))?.is_none())
    }

    fn path(&self, index: usize) -> String {
        let (files, name) = self.place(index);
        self.folders.show(&files.path(name))
    }
}
