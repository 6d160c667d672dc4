//! Decides which tools get a draft, and keeps their files and the trials' drafts in step.

use std::cell::OnceCell;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::settings::Settings;
use toolhone_base::warnings::OrWarn;
use toolhone_base::{Result, ToolId, warn};

use super::facts::Facts;
use super::grounds::Grounds;
use super::original::Original;
use super::screen::{Score, Screen};
use super::writer::{Approach, Draft, Render, Writer};
use crate::cards::{Phrase, phrases};
use crate::judge::Vocabulary;
use crate::replay::{Case, Stage, may_shape};
use crate::teacher::{Study, Verdict};
use crate::text;
use crate::tokens::CountTokens;
use crate::tool::Tool;
use crate::trials::{Drawn, Reason, State, Trial, Trials};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Drafted {
    pub drafts: Vec<DraftFile>,
    /// Underused tools that got no draft.
    pub declined: Vec<Declined>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct DraftFile {
    pub tool: ToolId,
    pub path: String,
    pub tokens: usize,
    /// A person wrote or edited it.
    pub edited: bool,
    /// For a text that was written just now.
    pub approach: Option<Approach>,
    pub by_model: bool,
    /// What the built-in judge makes of its words.
    pub replay: Option<Score>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Declined {
    pub tool: ToolId,
    pub reason: String,
    pub needs_repair: bool,
}

impl Declined {
    /// With the best score of the drafts that were tried; none were for a tool that needs a repair.
    fn new(tool: &Tool, tried: Option<Score>) -> Declined {
        let reason = match tried {
            None => "most of its calls fail: it needs a repair, not persuasion".into(),
            Some(Score { wins, steals }) => format!(
                "every wording drew other tools' requests (at best {wins} won, {steals} stolen)"
            ),
        };
        Declined { tool: tool.id.clone(), reason, needs_repair: tried.is_none() }
    }
}

/// A persuasive text as its file has it.
#[derive(Clone, PartialEq)]
pub struct Saved {
    pub text: String,
    /// A person wrote or edited it.
    pub is_edited: bool,
}

/// Where the texts are kept. Tools are known by their position in the catalog.
pub trait DraftFiles {
    fn read(&self, tool: usize) -> Result<Option<Saved>>;
    /// Plans to write a text in the place of our earlier one. False if its file is a person's.
    fn offer(&mut self, tool: usize, text: &str, is_private: bool) -> Result<bool>;
    fn path(&self, tool: usize) -> String;
}

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// The underused tools that have no draft.
    Missing,
    /// All of the underused tools: our own waiting drafts are written again from today's evidence.
    Afresh,
    /// These tools, underused or not; likewise again.
    Named(&'a [usize]),
}

pub struct Drafter<'a> {
    pub stage: &'a Stage<'a>,
    pub(super) study: &'a Study<'a>,
    pub(super) settings: &'a Settings,
    pub(super) now: DateTime<Utc>,
    templates: &'a dyn Render,
    /// These are built only on a night that writes or starts something.
    screen: OnceCell<Screen<'a>>,
    vocabulary: OnceCell<Vocabulary<'a>>,
    phrases: OnceCell<Vec<Vec<Phrase>>>,
}

impl<'a> Drafter<'a> {
    pub fn new(stage: &'a Stage<'a>, templates: &'a dyn Render, now: DateTime<Utc>) -> Self {
        let (screen, vocabulary, phrases) = Default::default();
        let (study, settings) = (stage.study, stage.settings);
        Drafter { stage, study, settings, now, templates, screen, vocabulary, phrases }
    }

    pub(super) fn screen(&self) -> &Screen<'a> {
        self.screen.get_or_init(|| Screen::new(&self.study.catalog.tools, self.study.cases()))
    }

    /// Writes the wanted drafts, and registers every text that is not being served as a draft.
    pub fn draft(
        &self,
        wanted: Wanted<'_>,
        files: &mut dyn DraftFiles,
        trials: &mut Trials,
    ) -> Result<Drafted> {
        let Settings { compress, augment, experiments, .. } = self.settings;
        let mut drafted = Drafted::default();
        let is_named = matches!(wanted, Wanted::Named(_));
        for (index, tool) in self.study.catalog.tools.iter().enumerate() {
            if matches!(wanted, Wanted::Named(named) if !named.contains(&index)) {
                continue;
            }
            let (mut saved, mut written, mut mentions) = (files.read(index)?, None, None);
            let current = trials.current(&tool.id);
            let next = trials.next(&tool.id, experiments, self.now);
            let is_served = current.is_some_and(Trial::is_served);
            let underused =
                self.study.teaching.finding(&tool.id).filter(|it| it.verdict == Verdict::Underused);
            let was_outdated = current.is_none() && next.was_outdated && saved.is_some();
            let is_due =
                (underused.is_some() || was_outdated) && next.pause.is_none() && !next.was_stopped;
            let is_fresh = |draft: &Trial| {
                draft.original == tool.fingerprint()
                    && draft.attempt == next.attempt
                    && draft.drawn != Drawn::Unknown
            };
            let stands = saved.as_ref().is_some_and(|saved| {
                saved.is_edited
                    || (matches!(wanted, Wanted::Missing) && current.is_some_and(is_fresh))
            });
            if !is_named && saved.is_none() && underused.is_some_and(|it| it.needs_repair) {
                drafted.declined.push(Declined::new(tool, None));
            } else if (is_named || is_due) && !is_served && !stands {
                let (draft, command) = self.write(index, Approach::of_attempt(next.attempt))?;
                if !draft.score.is_acceptable() {
                    drafted.declined.push(Declined::new(tool, Some(draft.score)));
                    saved = None;
                } else if files.offer(
                    index,
                    &draft.text,
                    tool.is_learnt || draft.drawn == Drawn::FromRequests,
                )? {
                    saved = Some(Saved { text: draft.text.clone(), is_edited: false });
                    (written, mentions) = (Some(draft), command);
                }
            }
            let Some(Saved { text, is_edited }) = saved else {
                trials.trials.retain(|trial| trial.tool != tool.id || trial.state != State::Draft);
                continue;
            };
            let (path, tokens, budget) =
                (files.path(index), compress.tokenizer.count(&text), augment.budget.0);
            if tokens > budget {
                let size = text::count(tokens, "token");
                warn!(
                    "{path}: has {size}, over the budget of {budget}. It is used as it is; shorten it or raise `augment.budget`"
                );
            }
            let may_be_tried = !next.spent.contains(&text) && (is_edited || next.pause.is_none());
            if !is_served && (is_named || may_be_tried) {
                let drawn =
                    written.as_ref().map_or(trials.drawn(&tool.id, Some(&text)), |it| it.drawn);
                let trial = trials.propose(tool, &text, tokens, next.attempt, self.now);
                (trial.is_edited, trial.drawn) = (is_edited, drawn);
                if let Some(draft) = &written {
                    (trial.shaped_by, trial.mentions) = (draft.shaped_by.clone(), mentions);
                }
                if trial.audit.is_empty() {
                    let reason = if is_edited { Reason::Written } else { Reason::Drafted };
                    trial.enter(State::Draft, reason, self.now);
                }
            }
            let (approach, replay) = written.as_ref().map(|it| (it.approach, it.score)).unzip();
            let (tool, edited, by_model) =
                (tool.id.clone(), is_edited, written.is_some_and(|it| it.by_model));
            drafted.drafts.push(DraftFile {
                tool,
                path,
                tokens,
                edited,
                approach,
                by_model,
                replay,
            });
        }
        Ok(drafted)
    }

    /// Also gives the command that the draft names.
    fn write(&self, index: usize, approach: Approach) -> Result<(Draft, Option<ToolId>)> {
        let (Study { catalog, models, .. }, screen) = (self.study, self.screen());
        let tool = &catalog.tools[index];
        let phrases = self.phrases.get_or_init(|| catalog.servers().flat_map(phrases).collect());
        let original = Original::of(tool, &phrases[index]);
        let grounds = Grounds::of(index, &original, screen.neighbours(index), phrases, self.study);
        let command = grounds.command.clone();
        let topics = self.vocabulary.get_or_init(|| Vocabulary::new(self.study.cases())).of(index);
        let facts = Facts::gather(tool, original, grounds, topics);
        let (own, not): (Vec<_>, Vec<_>) =
            may_shape(&self.stage.labelled(index)).into_iter().partition(Case::is_own);
        let quoting = facts
            .clone()
            .with_requests(own.iter().map(|it| it.request), not.iter().map(|it| it.request));
        let (tokenizer, budget) =
            (self.settings.compress.tokenizer, self.settings.augment.budget.0);
        let writer =
            Writer { templates: self.templates, screen, tokenizer, budget, index, tool, approach };
        let template = writer.by_template(&facts, quoting)?;
        let chat = models.chat().filter(|chat| chat.may_write_drafts());
        match chat.and_then(|chat| writer.by_model(&*chat, self.stage, &facts, &template).or_warn())
        {
            Some(Ok(draft)) => return Ok((draft, command)),
            Some(Err(flaw)) => warn!(
                "{}: a template stood in for the language model's draft, because {flaw}",
                tool.id
            ),
            None => {}
        }
        Ok((template, command))
    }
}
