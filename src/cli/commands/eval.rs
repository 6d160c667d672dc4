use std::path::PathBuf;

use toolhone_core::text::clip;

use crate::cli::prelude::*;
use crate::eval::{Backend, Evaluation, evaluate};

/// Score the original, card and augmented descriptions on labelled requests
///
/// The selector is a retriever unless a language model is chosen, and never an agent at work.
#[derive(clap::Args)]
pub struct Args {
    /// JSON lines such as {"request": "what changed?", "tools": ["git_diff"], "not": ["git_log"]}, or skills' `should_trigger` tests
    cases: PathBuf,
    /// What chooses [default: embeddings if configured, else lexical]
    #[arg(long, value_parser = one_of::<Backend>())]
    backend: Option<Backend>,
    /// Do not learn from the cases whose `split` is "history"; they are never scored
    #[arg(long)]
    no_history: bool,
    /// Also show each request's best tool, with the confidence and the reasons
    #[arg(long)]
    explain: bool,
}

pub const SPECS: &[Spec] =
    &[Spec::of::<Evaluation>("eval", Effect::Reads, &["eval cases.jsonl"]).listing("variants")];

const LEGEND: &str = "Under each figure is its 95% interval. none: requests that need no tool and got none. avoided: no tool \
    under `not` came first. confident: answered at 0.7 or more; of those, the right ones. won, stolen: requests that a changed text draws, rightly and wrongly.";

pub fn run(args: Args, Workspace { folders, settings, .. }: &Workspace) -> Result<Reply> {
    let backend = args.backend.unwrap_or(if settings.judge.embeddings {
        Backend::Embeddings
    } else {
        Backend::Lexical
    });
    let evaluation =
        evaluate(folders, settings, &args.cases, backend, !args.no_history, args.explain)?;
    let share =
        |share: Option<f64>| share.map_or("-".into(), |share| format!("{:.1}%", share * 100.0));
    let rows = evaluation.variants.iter().flat_map(|scores| {
        let shares = [
            scores.top_1,
            scores.recall_at_5,
            scores.none,
            scores.avoided,
            scores.confident,
            scores.confident_right,
        ];
        let shares = shares.map(|figure| format!("{:>10}", share(figure))).concat();
        let intervals = ["top_1", "recall_at_5", "none", "avoided", "confident", "confident_right"]
            .map(|name| {
                let interval = scores
                    .intervals
                    .get(name)
                    .map(|(low, high)| format!("{:.0}-{:.0}%", low * 100.0, high * 100.0));
                format!("{:>10}", interval.unwrap_or_default())
            });
        [
            format!("{:<10}{shares}{:>6}{:>7}", scores.variant, scores.won, scores.stolen),
            format!("{:<10}{}", "", intervals.concat()).trim_end().into(),
        ]
    });
    let header = ["top-1", "recall@5", "none", "avoided", "confident", "of those"]
        .map(|name| format!("{name:>10}"));
    let header = format!("{:<10}{}{:>6}{:>7}", "text", header.concat(), "won", "stolen");
    let mut page = Page::default();
    page.section(
        "Choices",
        evaluation.choices.iter().map(|choice| {
            let best = choice.best.as_deref().unwrap_or("none");
            let expected = choice.expected.first().map_or("none", |id| id);
            format!(
                "- \"{}\": {best} at {:.2}, {expected} expected; {}",
                clip(&choice.request, 80),
                choice.confidence,
                choice.reasons.join("; ")
            )
        }),
    );
    page.section(
        &format!("{}, {} learnt first", count(evaluation.cases, "request"), evaluation.history),
        [header].into_iter().chain(rows).chain([LEGEND.into()]),
    );
    for (index, scores) in evaluation.variants.iter().enumerate() {
        let earlier = || evaluation.variants[..index].iter().flat_map(|scores| &scores.confusions);
        let new = scores.confusions.iter().filter(|pair| !earlier().any(|known| known == *pair));
        page.section(
            &format!(
                "{} confused, with the {} texts",
                if index == 0 { "Most" } else { "Newly" },
                scores.variant
            ),
            new.take(5).map(|pair| {
                format!(
                    "- {} chosen for {}, {}",
                    pair.chosen,
                    pair.expected,
                    count(pair.count, "time")
                )
            }),
        );
    }
    page.section(&format!("Selector ({backend})"), [format!("It is {}.", evaluation.selector)]);
    Reply::answer(&evaluation, page)
}
