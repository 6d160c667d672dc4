//! What a person decides between nights: drafting, and starting, pinning and stopping texts.

use itertools::Itertools;
use toolhone_base::{Code, Error, Result, ToolId, TrialId};
use toolhone_core::drafts::{DraftFiles, Drafted, Drafter, Saved, Starter, Wanted};
use toolhone_core::replay::Stage;
use toolhone_core::tokens::CountTokens;
use toolhone_core::trials::{Drawn, Ending, Purpose, Reason, State, Trial, Trials};

use crate::knowledge::Knowledge;
use crate::teach::{Scope, Teacher};
use crate::templates::Templates;
use crate::{experiment, night, replay};

/// Drafts for the named tools, or else for every underused one.
pub fn augment(mut known: Knowledge<'_>, tools: &[String]) -> Result<Drafted> {
    night::catch_up(&mut known, &Scope::default())?;
    let named: Vec<usize> = tools.iter().map(|tool| known.position(tool)).collect::<Result<_>>()?;
    let wanted = if named.is_empty() { Wanted::Afresh } else { Wanted::Named(&named) };
    known.read_labelled(named.iter().copied().exactly_one().ok())?;
    let teacher = Teacher::new(known.folders, known.settings);
    Ok(with_drafts(known, teacher, wanted, |_, _| Ok(()))?.0)
}

/// Starts a tool's trial, whatever would have made a night wait.
pub fn start(mut known: Knowledge<'_>, tool: &str, purpose: Purpose) -> Result<Trial> {
    night::catch_up(&mut known, &Scope::default())?;
    let Knowledge { folders, settings, now, .. } = known;
    let index = known.position(tool)?;
    known.read_labelled(None)?;
    let tool = known.catalog.tools[index].clone();
    let (id, saved) = (&tool.id, known.read_texts()?.read(index)?);
    if let Some(trial) = known.trials.current_mut(id).filter(|trial| trial.is_served()) {
        let reason = match (trial.purpose, purpose) {
            (_, Purpose::Pin) => Reason::PinnedInstead,
            (Purpose::Pin, Purpose::Test) => Reason::TriedInstead,
            _ => {
                let message = format!("{id} already has a text that is {}", trial.state);
                return Err(refusal(message, format!("Run `toolhone experiment stop {id}` first")));
            }
        };
        trial.end(Ending::Outdated, reason, now);
    }
    let needs_draft = saved.is_none() && purpose != Purpose::SetUpCheck;
    let act = |starter: &Starter<'_, '_>, trials: &mut Trials| {
        let rival =
            trials.rival_of(id, &starter.rivals(index)).filter(|_| purpose == Purpose::Test);
        if let Some(Trial { tool: rival, .. }) = rival {
            let message =
                format!("{rival} competes for the same requests, and its trial is running");
            return Err(refusal(
                message,
                format!("Wait for its verdict, or run `toolhone experiment stop {rival}`"),
            ));
        }
        let drawn = trials.drawn(id, saved.as_ref().map(|saved| &*saved.text));
        if needs_draft && drawn == Drawn::FromRequests {
            return Ok(None);
        }
        // What the person read is what is tried.
        let text = match (&saved, trials.current(id)) {
            _ if purpose == Purpose::SetUpCheck => String::new(),
            (Some(Saved { text, .. }), _) | (None, Some(Trial { text, .. })) => text.clone(),
            (None, None) => return Err(no_draft(id)),
        };
        if let Some(worse) = trials
            .with_text(&tool, &text)
            .and_then(Trial::replayed_worse)
            .filter(|_| purpose == Purpose::Test)
        {
            let message = format!("the text for {id} {}", worse.in_words());
            return Err(refusal(message, "Edit it, or replay it with another model"));
        }
        let attempt = trials.next(id, &settings.experiments, now).attempt;
        let tokens = settings.compress.tokenizer.count(&text);
        let trial = trials.propose(&tool, &text, tokens, attempt, now);
        (trial.purpose, trial.drawn) = (purpose, drawn);
        trial.is_edited = saved.is_some_and(|saved| saved.is_edited);
        match purpose {
            Purpose::Pin => trial.enter(State::Kept, Reason::Pinned, now),
            _ => starter.start(trial, index, "started by a person")?,
        }
        Ok(Some(trial.clone()))
    };
    with_drafts(
        known,
        Teacher::new(folders, settings),
        Wanted::Named(needs_draft.then_some(index).as_slice()),
        act,
    )?
    .1
    .ok_or_else(|| {
        let message =
            format!("a text for {id} was drafted from requests just now, and nobody has read it");
        refusal(message, "Read it, where `toolhone augment` says, and run this again")
    })
}

/// Ends a tool's draft, trial or kept text.
pub fn stop(mut known: Knowledge<'_>, wanted: &str) -> Result<Trial> {
    let refused = |message| refusal(message, "See `toolhone experiment list`");
    let id = match known.trials.trials.iter().find(|trial| &*trial.id == wanted) {
        Some(Trial { state: State::Reverted, .. }) => {
            return Err(refused(format!("the trial {wanted} has ended already")));
        }
        Some(trial) => trial.tool.clone(),
        None => known.catalog.find(wanted)?.id.clone(),
    };
    let trial = known.trials.current_mut(&id);
    let trial = trial.ok_or_else(|| refused(format!("{id} has no draft, trial or kept text")))?;
    trial.end(Ending::Stopped, Reason::Stopped, known.now);
    let stopped = trial.clone();
    known.publish(known.compress()?, None).map(|_| stopped)
}

/// Ends the trials whose texts the model now reads without toolhone.
pub fn retire(mut known: Knowledge<'_>, applied: &[TrialId]) -> Result<()> {
    let live = known
        .trials
        .trials
        .iter_mut()
        .filter(|it| applied.contains(&it.id) && it.state != State::Reverted);
    live.for_each(|trial| trial.end(Ending::Stopped, Reason::Applied, known.now));
    known.publish(known.compress()?, None).map(drop)
}

pub fn no_draft(tool: &ToolId) -> Error {
    let hint = "Write one yourself, as augmented/<server>/<tool>-persuasive.md";
    refusal(format!("no draft for {tool} wins more requests than it steals"), hint)
}

fn refusal(message: String, hint: impl Into<String>) -> Error {
    Error::new(Code::WrongState, message, hint)
}

/// Drafts, lets `then` act on the trials, and publishes.
pub fn with_drafts<T>(
    mut known: Knowledge<'_>,
    teacher: Teacher<'_>,
    wanted: Wanted<'_>,
    then: impl FnOnce(&Starter<'_, '_>, &mut Trials) -> Result<T>,
) -> Result<(Drafted, T)> {
    let Knowledge { folders, settings, now, .. } = known;
    let (templates, cards) = (Templates::for_drafts(folders)?, known.compress()?);
    let history = known.window().history(&Scope::default())?;
    let mut texts = known.read_texts()?;
    let study = teacher.study(&known.catalog, &history, &known.trials)?;
    let present = replay::present_texts(&known, &cards.tools, &history);
    let stage = Stage::new(&study, settings, &known.labelled, present);
    let drafter = &Drafter::new(&stage, &templates, now);
    let freeze_judge = &experiment::freezer(folders, &study);
    let drafted = drafter.draft(wanted, &mut texts, &mut known.trials)?;
    let done = then(
        &Starter { drafter, compressed: &cards.tools, hinted: &[], freeze_judge },
        &mut known.trials,
    )?;
    texts.commit()?;
    known.publish(cards, None).map(|_| (drafted, done))
}
