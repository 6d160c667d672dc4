use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use signal_hook::consts::SIGINT;
use toolhone_clients::install::Changed;

use super::install::{consent, shown};
use crate::apply::{APPLIED, Ledger, Plan, Steps, typed};
use crate::by_hand;
use crate::cli::prelude::*;
use crate::knowledge::Knowledge;
use crate::report::{Action, Report};

/// Carry out actions of the report in your client's own files, after a preview; or take them back
///
/// It deletes nothing. With no key, on a terminal, it offers a list to tick.
#[derive(clap::Args)]
pub struct Args {
    /// As the report gives it
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    /// Restore what these actions changed
    #[arg(long)]
    undo: bool,
}

#[derive(Default, Serialize, JsonSchema)]
struct Output {
    /// Empty if all was as asked already.
    changes: Vec<Changed>,
    /// What could not be done for you.
    by_hand: Vec<String>,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Output>("apply", Effect::Updates, &["apply", "apply --undo"]).listing("changes")];

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    let Workspace { folders, settings, now, .. } = context.workspace;
    let actions = if args.undo {
        Vec::new()
    } else {
        Report::of_last_night(context)?.map(|it| it.actions).unwrap_or_default()
    };
    let (mut keys, offered) =
        (args.keys, choices(&actions, &Ledger::in_force(folders)?, args.undo));
    if keys.is_empty() && offered.is_empty() {
        return Reply::new(
            &Output::default(),
            if args.undo { "Nothing to undo." } else { "Nothing to apply." },
        );
    } else if keys.is_empty() {
        keys = ticked(&offered, context)?;
    }
    let lock = folders.lock()?;
    let mut plan = Plan::new(APPLIED.read_or_default(folders)?);
    let (mut by_hand, mut retired, mut applied) = (Vec::new(), Vec::new(), Vec::new());
    for key in keys.iter().unique_by(|key| typed(key)) {
        let action = actions.iter().find(|action| typed(&action.key) == typed(key));
        // What was undone is applied again only while the report still proposes it.
        let earlier = plan
            .ledger()
            .find(key)
            .filter(|it| it.stands() || args.undo)
            .map(|it| (it.key.clone(), it.subjects.clone(), it.lever.clone()));
        let wanted = action
            .and_then(|it| Some((it.key.clone(), it.subjects.clone(), it.lever.clone()?)))
            .or(earlier);
        match (wanted, action) {
            (Some(_), _) if args.undo => plan.undo(key)?,
            (Some((key, subjects, lever)), _) => {
                let Steps { edits, by_hand: left, retired: trial } =
                    lever.steps(folders, settings)?;
                let is_by_hand = edits.is_empty();
                let key = plan.apply(&key, &subjects, &lever, edits, *now)?;
                let is_new = key.is_some();
                applied.extend(key);
                by_hand
                    .extend(left.into_iter().filter(|_| is_new || is_by_hand || trial.is_none()));
                retired.extend(trial.filter(|_| is_new));
            }
            (None, Some(action)) => by_hand.push(action.by_hand()),
            (None, None) => {
                return Err(unknown(key, &offered, args.undo));
            }
        }
    }
    let changes = plan.preview();
    if !changes.is_empty() && !consent(&changes, context)? {
        return Reply::new(&Output::default(), "Nothing was changed.");
    }
    plan.carry_out(folders, args.undo)?;
    drop(lock);
    if !retired.is_empty() {
        by_hand::retire(Knowledge::open_to_publish(context)?, &retired)?;
    }
    let undo = format!(
        "toolhone {}apply --undo {}",
        text::when(context.is_personal(), "-g "),
        applied.iter().map(|it| text::shell::quoted(&typed(it)).to_string()).join(" ")
    );
    let done = match (changes.is_empty(), context.global.dry_run) {
        (true, _) => text::when(by_hand.is_empty(), "Nothing to change.\n"),
        (false, true) => shown(&changes),
        (false, false) => {
            let changed: String =
                changes.iter().map(|change| format!("Changed {}\n", change.target)).collect();
            let next = text::when(
                !args.undo,
                format!("It holds from the next session on. `{undo}` takes it back.\n"),
            );
            format!("{}{changed}{next}", text::when(context.global.yes, shown(&changes)))
        }
    };
    let left: String = by_hand.iter().map(|step| format!("By hand: {step}\n")).collect();
    let reply = Reply::new(&Output { changes, by_hand }, format!("{done}{left}").trim_end())?;
    Ok(Reply { is_essential: !left.is_empty(), ..reply.verbatim() })
}

/// Keys, each with what it does.
fn choices(actions: &[Action], ledger: &Ledger, is_undo: bool) -> Vec<(String, String)> {
    if is_undo {
        return ledger
            .standing()
            .rev()
            .map(|it| {
                (
                    typed(&it.key),
                    format!(
                        "{}, applied on {}",
                        text::series(&it.subjects, 3),
                        it.time.date_naive()
                    ),
                )
            })
            .collect();
    }
    actions
        .iter()
        .filter(|it| it.lever.is_some() && !it.is_done(ledger))
        .map(|it| (typed(&it.key), it.brief.as_ref().unwrap_or(&it.text).clone()))
        .collect()
}

fn ticked(choices: &[(String, String)], context: &Context<'_>) -> Result<Vec<String>> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) || context.global.yes {
        let keys = choices.iter().map(|(key, _)| key).collect_vec();
        return Err(Error::usage(
            "no key was given",
            format!("Name any of {}", text::series(&keys, usize::MAX)),
        ));
    }
    let width = crate::cli::screen::size().0.saturating_sub(8);
    let items = choices
        .iter()
        .map(|(_, words)| text::clip(&text::one_line(&text::printable(words)), width).to_string());
    let list = dialoguer::MultiSelect::new()
        .with_prompt("Space ticks, Enter goes on, and Esc leaves")
        .items(items)
        .report(false);
    // An interrupt would end the program with the cursor hidden.
    let is_over = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, is_over.clone())
        .map_err(Error::internal)?;
    let ticked = list.interact_opt().ok().flatten().unwrap_or_default();
    is_over.store(true, Ordering::SeqCst);
    dialoguer::console::Term::stderr().show_cursor().map_err(Error::internal)?;
    Ok(ticked.into_iter().map(|at| choices[at].0.clone()).collect())
}

fn unknown(key: &str, choices: &[(String, String)], is_undo: bool) -> Error {
    let keys = choices.iter().map(|(key, _)| &**key).collect_vec();
    let known = (!keys.is_empty()).then(|| format!("Name any of {}", text::series(&keys, 10)));
    let hint = text::suggestion(&typed(key), keys)
        .or(known)
        .unwrap_or("See `toolhone report --all`".into());
    Error::usage(
        if is_undo {
            format!("nothing was applied as `{key}`")
        } else {
            format!("the report has no action `{key}`")
        },
        hint,
    )
}
