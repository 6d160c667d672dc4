//! `experiment replay`: one tool's draft against its present text, at a person's word.

use toolhone_base::{Code, Error, Level, Result, ToolId};
use toolhone_core::Tool;
use toolhone_core::cards::Compressed;
use toolhone_core::drafts::{DraftFiles, MOST_WRITING_CALLS, Wanted};
use toolhone_core::replay::{Plan, Replay, Stage, Until};
use toolhone_core::teacher::history::History;
use toolhone_core::tokens::CountTokens;
use toolhone_core::trials::{Reason, State};
use toolhone_models::{Configured, LanguageModel};
use toolhone_workspace::Workspace;

use crate::knowledge::{Knowledge, TRIALS};
use crate::publish::default_view;
use crate::teach::{Scope, Teacher};
use crate::{by_hand, night};

/// What a model reads of each tool today: our rendering where toolhone serves it, and else the original.
pub fn present_texts(
    known: &Knowledge<'_>,
    cards: &[Compressed],
    history: &History,
) -> Vec<String> {
    let present = |(tool, card): (&Tool, &Compressed)| {
        let proxied = history
            .servings
            .get(&tool.server)
            .and_then(|servings| servings.iter().max())
            .map(|&(_, level)| level);
        default_view(tool, card, &known.trials, proxied.unwrap_or(Level::Original)).description
    };
    known.catalog.tools.iter().zip(cards).map(present).collect()
}

/// A replay that is ready to run. It holds no lock, since a model may take many minutes.
pub struct Prepared<'a> {
    workspace: &'a Workspace,
    pub model: LanguageModel<'a>,
    tool: Tool,
    pub text: String,
    /// The text's file.
    pub path: String,
    pub plan: Plan,
}

/// Drafts first if the tool has no text. `may_write` is asked before a model does that, with the most calls.
pub fn prepare<'a>(
    workspace: &'a Workspace,
    open: impl Fn() -> Result<Knowledge<'a>>,
    wanted: &str,
    may_write: impl FnOnce(&LanguageModel<'_>, usize) -> Result<()>,
) -> Result<Prepared<'a>> {
    let Workspace { folders, settings, .. } = workspace;
    let model = Configured::new(folders, &settings.judge).language_model().ok_or_else(|| {
        let hint = "Add `[judge.llm]` to your settings; or, to use a client of yours this once, add `--set judge.llm.client=claude-code` (or `codex`)";
        Error::new(Code::BadSetting, "a replay needs a language model, and none is configured", hint)
    })?;
    let opened = || {
        let mut known = open()?;
        night::catch_up(&mut known, &Scope::default())?;
        let index = known.position(wanted)?;
        known.read_labelled(Some(index)).map(|()| (known, index))
    };
    let (mut known, mut index) = opened()?;
    if known.read_texts()?.read(index)?.is_none() {
        if settings.judge.llm.iter().any(|llm| llm.write_drafts) {
            may_write(&model, MOST_WRITING_CALLS)?;
        }
        by_hand::with_drafts(
            known,
            Teacher::unaided(folders, settings),
            Wanted::Named(&[index]),
            |_, _| Ok(()),
        )?;
        (known, index) = opened()?;
    }
    let (texts, tool) = (known.read_texts()?, known.catalog.tools[index].clone());
    // A dry run has written no file.
    let text = texts
        .read(index)?
        .map(|saved| saved.text)
        .or_else(|| Some(known.trials.current(&tool.id)?.text.clone()));
    let text = text.ok_or_else(|| by_hand::no_draft(&tool.id))?;

    let (history, teacher) =
        (known.window().history(&Scope::default())?, Teacher::unaided(folders, settings));
    let study = teacher.study(&known.catalog, &history, &known.trials)?;
    let mut present = present_texts(&known, &known.compress()?.tools, &history);
    // A text that is everyone's already is replayed against what it replaced.
    if present[index].starts_with(&text) {
        present[index] = tool.description().into();
    }
    let plan = Stage::new(&study, settings, &known.labelled, present).plan_for(
        index,
        &text,
        &known.trials,
    );
    if plan.pairs() == 0 {
        let message =
            format!("{} has no request to replay, but for any that shaped its draft", tool.id);
        return Err(Error::new(
            Code::WrongState,
            message,
            "Give labelled requests with --requests, or run a night once the logs have some",
        ));
    }
    Ok(Prepared { workspace, model, path: texts.path(index), tool, text, plan })
}

impl Prepared<'_> {
    pub fn tool(&self) -> &ToolId {
        &self.tool.id
    }

    /// Asks the model, and notes the verdict on the text's trial.
    pub fn run(&self) -> Result<Replay> {
        let Prepared { workspace: Workspace { folders, settings, now, .. }, tool, text, .. } = self;
        let replay = self.plan.run(text, &self.model, Until::Decided)?;
        if replay.replayed.tally.pairs == 0 && replay.unanswered > 0 {
            let hint = "Check `[judge.llm]`. The model must answer with a tool's name, or with JSON such as {\"tool\": \"NAME\"}";
            return Err(Error::new(Code::Peer, "the language model gave no usable answer", hint));
        }
        if replay.is_finished {
            let _lock = folders.lock()?;
            let mut trials = TRIALS.read_or_default(folders)?;
            if trials.with_text(tool, text).is_none()
                && !trials.current(&tool.id).is_some_and(|it| it.is_served())
            {
                let attempt = trials.next(&tool.id, &settings.experiments, *now).attempt;
                let trial = trials.propose(
                    tool,
                    text,
                    settings.compress.tokenizer.count(text),
                    attempt,
                    *now,
                );
                trial.is_edited = true;
                trial.enter(State::Draft, Reason::Written, *now);
            }
            for trial in
                trials.trials.iter_mut().filter(|it| it.tool == tool.id && it.text == *text)
            {
                trial.replayed = Some(replay.replayed.clone());
            }
            TRIALS.write(folders, &trials)?;
        }
        Ok(replay)
    }
}
