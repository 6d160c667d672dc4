use std::path::PathBuf;

use toolhone_base::{ToolId, warn};
use toolhone_core::replay::{FEWEST_DECIDING, Replay, Tally, Verdict};
use toolhone_core::text::{clip, one_line, shell, thousands};

use crate::cli::output::tell;
use crate::cli::prelude::*;
use crate::knowledge::Knowledge;
use crate::replay::{self, Prepared};

/// For an estimate that needs no provider's tokenizer.
const BYTES_A_TOKEN: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// `server/name`, or a name that only one server has
    tool: String,
    /// Labelled requests, as for `eval`, or a skill's `should_trigger` tests [default: the workspace's]
    #[arg(long, value_name = "PATH")]
    requests: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    tool: ToolId,
    /// The draft's file.
    path: String,
    /// The pairs that were at hand, and the most calls that they would have taken.
    planned_pairs: usize,
    planned_calls: usize,
    #[serde(flatten)]
    replay: Replay,
}

pub fn run(args: Args, context: &Context<'_>) -> Result<Reply> {
    let open = || Ok(Knowledge::open_to_publish(context)?.with_requests(args.requests.clone()));
    let prepared = replay::prepare(context, open, &args.tool, |model, calls| {
        let plan = format!(
            "There is no draft yet. Writing one takes up to {calls} calls of {}, which is shown past requests.",
            model.title()
        );
        agreed(context, &plan, calls)
    })?;
    let Prepared { model, plan, text, path, .. } = &prepared;
    let ((calls, bytes), tool, pairs) =
        (plan.cost(text, model), prepared.tool().clone(), plan.pairs());
    let tokens = thousands((bytes / BYTES_A_TOKEN).div_ceil(100) * 100);
    let outlook = format!(
        "Replaying {tool} on {} takes up to {} of {}, with about {tokens} tokens in all. It stops as soon as the result is clear.",
        count(pairs, "request"),
        count(calls, "call"),
        model.title()
    );
    if calls > 0 {
        agreed(context, &outlook, calls)?;
    }
    let replay = prepared.run()?;
    let text = match replay.is_finished || !context.global.dry_run {
        true => context.advice(&page(&tool, path, &replay).to_string()),
        false => outlook,
    };
    if !replay.is_finished && !context.global.dry_run {
        warn!("`judge.llm.max_calls` was reached. Answers are cached, so run this again to go on");
    }
    Reply::answer(
        &Output { tool, path: path.clone(), planned_pairs: pairs, planned_calls: calls, replay },
        text,
    )
}

fn agreed(context: &Context<'_>, plan: &str, calls: usize) -> Result<()> {
    if context.global.yes && !context.global.quiet {
        tell(plan);
    }
    match context.ask(&format!("{plan} Go on?")) {
        Some(true) => Ok(()),
        Some(false) => {
            Err(Error::usage("the model was not asked", "Run it again when you want it to be"))
        }
        None => Err(Error::usage(
            format!("the model is not asked without your consent. {plan}"),
            "Run it again with --yes",
        )
        .with_detail("calls", calls)),
    }
}

fn page(
    tool: &ToolId,
    path: &str,
    Replay { replayed, differed, unanswered, is_finished }: &Replay,
) -> Page {
    let Tally { pairs, chosen, steals, .. } = replayed.tally;
    let quoted = shell::quoted(tool);
    let next = match replayed.verdict {
        _ if !is_finished => "It is not finished.".into(),
        Verdict::Better => format!(
            "That shows what the model chooses, and not how the work ends. Read {path}, then ship it, or try it with `toolhone experiment start {quoted}`."
        ),
        Verdict::Worse => format!("Its trial will not start. Edit {path}, and replay it again."),
        Verdict::Unclear if pairs < 2 * FEWEST_DECIDING => format!(
            "A verdict takes at least {FEWEST_DECIDING} pairs that differ, so give it more requests."
        ),
        Verdict::Unclear => {
            "The two texts are too alike for these requests to tell them apart.".into()
        }
    };
    let rates = [("its own", chosen), ("other tools'", steals)].map(|(whose, sides)| match sides.draft.total {
        0 => format!("None of {whose} requests was at hand."),
        total => format!("Of {total} of {whose} requests, it was chosen for {} with the present text, and for {} with the draft.", sides.present.count, sides.draft.count),
    });
    let unanswered = (*unanswered > 0)
        .then(|| format!("{} got no usable answer.", count(unanswered, "request")));
    let mut page = Page::default();
    page.section(
        &format!("{tool} {}, by {}", replayed.in_words(), replayed.model),
        rates.into_iter().chain(unanswered).chain([next]),
    );
    page.section(
        "Pairs that differed",
        differed.iter().map(|pair| {
            let [present, draft] =
                [&pair.present, &pair.draft].map(|choice| choice.as_deref().unwrap_or("none"));
            format!(
                "- {}: \"{}\" ({present}, then {draft})",
                pair.effect,
                clip(&one_line(&pair.request), 100)
            )
        }),
    );
    page
}
