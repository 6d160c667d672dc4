//! Keeps the files in `augmented/` and the trials' drafts in step, and writes new drafts.

use std::cell::OnceCell;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::studying::{self, Study};
use super::texts::Texts;
use crate::augment::{Approach, Augmenter, Draft, Facts, Replay, Score};
use crate::catalog::Catalog;
use crate::compress::{self, Phrase};
use crate::error::Result;
use crate::experiment::{Drawn, State, Trials};
use crate::judge::{Usage, Vocabulary};
use crate::render::Templates;
use crate::teacher::Verdict;
use crate::text;
use crate::workspace::Workspace;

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
                draft.original == tool.fingerprint()
                    && draft.attempt == next.attempt
                    && draft.drawn != Drawn::Unknown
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
                    Ok(draft)
                        if texts.offer(
                            index,
                            &draft.text,
                            tool.is_learnt || draft.is_from_requests,
                        )? =>
                    {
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
            let (path, tokens) = (workspace.show(&texts.path(index)), tokenizer.count(&text));
            if tokens > budget {
                workspace.warn(format!("{path}: has {}, over the budget of {budget}. It is used as it is; shorten it or raise `augment.budget`", text::count(tokens, "token")));
            }
            if !is_served
                && (asked.is_some()
                    || (!next.spent.contains(&text) && (edited || next.pause.is_none())))
            {
                let drawn = match written.as_ref().map(|draft| draft.is_from_requests) {
                    Some(true) => Drawn::FromRequests,
                    Some(false) => Drawn::FromDefinition,
                    None => trials.drawn(&tool.id, Some(&text)),
                };
                let trial = trials.propose(tool, &text, tokens, next.attempt, workspace.now);
                (trial.is_own, trial.drawn) = (edited, drawn);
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
