//! Keeps the files in `augmented/` and the trials' drafts in step, and writes new drafts.

use std::cell::OnceCell;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::studying::{self, Study};
use crate::augment::{Approach, Augmenter, Draft, Facts, Replay, Score};
use crate::catalog::{self, Catalog, Learnt};
use crate::compress::{self, Phrase};
use crate::error::{Code, Error, Result};
use crate::experiment::{Ending, Purpose, State, Trials};
use crate::judge::{Usage, Vocabulary};
use crate::model::{EntryKind, Tool};
use crate::render::Templates;
use crate::teacher::Verdict;
use crate::text;
use crate::workspace::{Generated, Ownership, Workspace};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Drafted {
    pub drafts: Vec<DraftFile>,
    /// Underused tools that got no draft.
    pub declined: Vec<Declined>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct DraftFile {
    pub tool: String,
    pub path: String,
    pub tokens: usize,
    /// A person wrote or edited it.
    pub edited: bool,
    /// For a text that was written just now.
    pub approach: Option<Approach>,
    pub by_model: bool,
    pub replay: Option<Score>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Declined {
    pub tool: String,
    pub reason: String,
    pub needs_repair: bool,
}

/// The persuasive texts of a workspace.
pub struct Texts {
    tracked: Generated,
    /// Our drafts for learnt tools.
    private: Generated,
    /// For each catalog tool, its file's name, and whether that is among the private ones.
    names: Vec<(String, bool)>,
}

impl Texts {
    pub fn open(workspace: &Workspace, catalog: &Catalog) -> Result<Self> {
        let tracked = Generated::open(workspace.augmented_folder())?;
        let name = |(tool, stem): (&Tool, String)| {
            let name = format!("{stem}-persuasive.md");
            // A person may write a text for any tool in the usual place.
            let is_private = tool.is_learnt && !tracked.path(&name).exists();
            (name, is_private)
        };
        let names =
            catalog.tools.iter().zip(catalog::file_stems(&catalog.tools)).map(name).collect();
        Ok(Texts { tracked, private: Generated::open(workspace.state(Learnt::DRAFTS))?, names })
    }

    fn place(&self, index: usize) -> (&Generated, &str) {
        let (name, is_private) = &self.names[index];
        (if *is_private { &self.private } else { &self.tracked }, name)
    }

    /// Plans to write a tool's text. False if its file is a person's.
    fn offer(&mut self, index: usize, text: &str) -> Result<bool> {
        let (name, is_private) = &self.names[index];
        let files = if *is_private { &mut self.private } else { &mut self.tracked };
        Ok(files.offer(name, format!("{text}\n"))?.is_none())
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
            trial.is_served()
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

pub struct Drafter<'a> {
    pub workspace: &'a Workspace,
    pub catalog: &'a Catalog,
    pub study: &'a Study<'a>,
    templates: &'a Templates,
    cases: &'a [Usage<'a>],
    /// Built only on a night that writes or starts something.
    tools: OnceCell<(Augmenter<'a>, Vocabulary<'a>)>,
    phrases: OnceCell<Vec<Vec<Phrase>>>,
}

impl<'a> Drafter<'a> {
    pub fn new(
        workspace: &'a Workspace,
        catalog: &'a Catalog,
        study: &'a Study<'a>,
        templates: &'a Templates,
        cases: &'a [Usage<'a>],
    ) -> Self {
        Drafter {
            workspace,
            catalog,
            study,
            templates,
            cases,
            tools: OnceCell::new(),
            phrases: OnceCell::new(),
        }
    }

    pub fn cases(&self) -> &'a [Usage<'a>] {
        self.cases
    }

    /// The tools that share requests with this one.
    pub fn neighbours(&self, index: usize) -> Vec<usize> {
        self.tools().0.replay.neighbours(index)
    }

    fn tools(&self) -> &(Augmenter<'a>, Vocabulary<'a>) {
        self.tools.get_or_init(|| {
            let (settings, replay) =
                (&self.workspace.settings, Replay::new(&self.catalog.tools, self.cases));
            let augmenter = Augmenter {
                templates: self.templates,
                replay,
                tokenizer: settings.compress.tokenizer,
                budget: settings.augment.budget.0,
            };
            (augmenter, Vocabulary::new(self.cases))
        })
    }

    /// Drafts for the underused tools, or for those `asked` for, if any are, and registers every text as a draft.
    /// `refresh` writes our own waiting drafts again from today's evidence.
    pub fn draft(
        &self,
        texts: &mut Texts,
        trials: &mut Trials,
        asked: Option<&[usize]>,
        refresh: bool,
    ) -> Result<Drafted> {
        let (workspace, mut drafted) = (self.workspace, Drafted::default());
        let (tokenizer, budget) =
            (workspace.settings.compress.tokenizer, workspace.settings.augment.budget.0);
        for (index, tool) in self
            .catalog
            .tools
            .iter()
            .enumerate()
            .filter(|(index, _)| asked.is_none_or(|asked| asked.contains(index)))
        {
            let mut present = texts.read(index)?;
            let (current, next) = (
                trials.current(&tool.id),
                trials.next(&tool.id, &workspace.settings.experiments, workspace.now),
            );
            let is_served = current.is_some_and(|trial| trial.is_served());
            let finding = self
                .study
                .teaching
                .finding(&tool.id)
                .filter(|finding| finding.verdict == Verdict::Underused);
            let was_outdated = current.is_none() && next.was_outdated;
            let is_wanted = asked.is_some()
                || ((finding.is_some() || (was_outdated && present.is_some()))
                    && next.pause.is_none()
                    && !next.was_stopped);
            let is_fresh = current.is_some_and(|draft| {
                draft.original == tool.fingerprint() && draft.attempt == next.attempt
            }) && present.is_some()
                && !refresh;
            let mut written = None;
            if asked.is_none()
                && present.is_none()
                && finding.is_some_and(|finding| finding.needs_repair)
            {
                drafted.declined.push(Declined {
                    tool: tool.id.clone(),
                    reason: "most of its calls fail: it needs a repair, not persuasion".into(),
                    needs_repair: true,
                });
            } else if is_wanted
                && !is_served
                && !is_fresh
                && !present.as_ref().is_some_and(|(_, is_theirs)| *is_theirs)
            {
                match self.write(index, Approach::of_attempt(next.attempt))? {
                    Ok(draft) if texts.offer(index, &draft.text)? => {
                        present = Some((draft.text.clone(), false));
                        written = Some(draft);
                    }
                    Ok(_) => {}
                    Err(Score { wins, steals }) => {
                        let reason = format!(
                            "every wording drew other tools' requests in replay (at best {wins} won, {steals} stolen)"
                        );
                        drafted.declined.push(Declined {
                            tool: tool.id.clone(),
                            reason,
                            needs_repair: false,
                        });
                        present = None;
                    }
                }
            }
            let Some((text, edited)) = present else {
                trials.trials.retain(|trial| trial.tool != tool.id || trial.state != State::Draft);
                continue;
            };
            let (files, name) = texts.place(index);
            let (path, tokens) = (workspace.show(&files.path(name)), tokenizer.count(&text));
            if tokens > budget {
                workspace.warn(format!("{path}: has {}, over the budget of {budget}. It is used as it is; shorten it or raise `augment.budget`", text::count(tokens, "token")));
            }
            if !is_served
                && (asked.is_some()
                    || (!next.spent.contains(&text) && (edited || next.pause.is_none())))
            {
                let trial = trials.propose(tool, &text, tokens, next.attempt, workspace.now);
                trial.is_own = edited;
                if trial.audit.is_empty() {
                    trial.enter(
                        State::Draft,
                        if edited { "written by a person" } else { "drafted from the evidence" },
                        workspace.now,
                    );
                }
            }
            let (approach, replay) =
                written.as_ref().map(|draft| (draft.approach, draft.replay)).unzip();
            drafted.drafts.push(DraftFile {
                tool: tool.id.clone(),
                path,
                tokens,
                edited,
                approach,
                by_model: written.is_some_and(|draft| draft.by_model),
                replay,
            });
        }
        Ok(drafted)
    }

    fn write(&self, index: usize, approach: Approach) -> Result<Result<Draft, Score>> {
        let ((augmenter, vocabulary), tools) = (self.tools(), &self.catalog.tools);
        let tool = &tools[index];
        let of_all = || self.catalog.servers().flat_map(compress::phrases).collect();
        let phrases = &self.phrases.get_or_init(of_all)[index];
        let finding = self.study.teaching.finding(&tool.id);
        let usual = finding
            .and_then(|finding| finding.alternatives.first())
            .map(|alternative| &alternative.tool);
        let rivals: Vec<_> = self
            .neighbours(index)
            .into_iter()
            .map(|other| &tools[other])
            .filter(|other| Some(&other.id) != usual && (tool.is_learnt || !other.is_learnt))
            .collect();
        let facts =
            Facts::gather(tool, phrases, finding, vocabulary.of(index), &rivals, self.catalog);
        let writes =
            self.workspace.settings.judge.llm.as_ref().is_some_and(|model| model.write_drafts);
        if let Some(model) = studying::language_model(self.workspace).filter(|_| writes) {
            match augmenter.rewritten(&model, index, tool, &facts, approach) {
                Ok(Ok(draft)) => return Ok(Ok(draft)),
                Ok(Err(fault)) => self.workspace.warn(format!(
                    "{}: a template stood in for the language model's draft, because {fault}",
                    tool.id
                )),
                Err(fault) => self.workspace.warn_of(&fault),
            }
        }
        augmenter.draft(index, tool, facts, approach)
    }
}
