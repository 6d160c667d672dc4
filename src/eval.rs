//! Scores descriptions on labelled requests.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use toolhone_base::settings::{self, Settings};
use toolhone_base::{Code, Error, Level, Result, ToolId, warn};
use toolhone_core::Tool;
use toolhone_core::cards::View;
use toolhone_core::catalog::Catalog;
use toolhone_core::discovery::Tiers;
use toolhone_core::drafts::{DraftFiles, Saved};
use toolhone_core::judge::{CONFIDENT, Chat, Judge, Lesson, Profile, Ranking, Vectors};
use toolhone_core::labelled::{Labelled, Split};
use toolhone_core::stats::{Rate, TWO_SIDED, rounded};
use toolhone_models::Configured;
use toolhone_workspace::Folders;

use crate::compress::Evidence;
use crate::labelled::Requests;
use crate::texts::Texts;
use crate::{catalog, compress};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, strum::Display)]
#[derive(strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Backend {
    Lexical,
    Embeddings,
    #[serde(rename = "llm")]
    #[strum(serialize = "llm")]
    LanguageModel,
}

#[derive(Serialize, JsonSchema)]
pub struct Evaluation {
    pub backend: Backend,
    /// Says what did the choosing, and so what the figures mean.
    pub selector: &'static str,
    pub cases: usize,
    pub history: usize,
    pub variants: Vec<Scores>,
    /// Each case under the original descriptions, if that was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Choice>,
}

#[derive(Serialize, JsonSchema)]
pub struct Choice {
    pub request: String,
    pub expected: Vec<ToolId>,
    /// The best tool. Below a confidence of 0.7, the judge's answer is "none".
    pub best: Option<ToolId>,
    pub confidence: f64,
    pub reasons: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Scores {
    pub variant: &'static str,
    /// Of the requests that need a tool.
    pub top_1: Option<f64>,
    pub recall_at_5: Option<f64>,
    /// Of the requests that need none, those that got no confident answer.
    pub none: Option<f64>,
    /// Of the requests that name tools under `not`, those for which none of them came first.
    pub avoided: Option<f64>,
    /// Of the requests that need a tool, those that got a confident answer; and of those, the right ones.
    pub confident: Option<f64>,
    pub confident_right: Option<f64>,
    /// The 95% interval of each of those shares.
    pub intervals: BTreeMap<&'static str, (f64, f64)>,
    /// Against the originals: requests that a changed tool gains rightly, and takes from the right tool.
    pub won: usize,
    pub stolen: usize,
    pub confusions: Vec<Confusion>,
}

#[derive(PartialEq, Serialize, JsonSchema)]
pub struct Confusion {
    pub expected: ToolId,
    pub chosen: ToolId,
    pub count: usize,
}

/// With `learn`, cases whose `split` is `history` teach the judge; they are never scored.
pub fn evaluate(
    folders: &Folders,
    settings: &Settings,
    path: &Path,
    backend: Backend,
    learn: bool,
    explain: bool,
) -> Result<Evaluation> {
    let catalog = catalog::load(folders, &settings.aliases)?;
    let labelled = Requests::named(path, folders, &catalog, None)?;
    let (history, cases): (Vec<_>, Vec<_>) =
        labelled.into_iter().partition(|case| case.split == Split::History);
    let history = if learn { history } else { Vec::new() };
    let taught = history.iter().flat_map(|case| case.tools.iter().map(move |&tool| (case, tool)));
    let lessons: Vec<Lesson<'_>> = taught
        .map(|(case, tool)| Lesson {
            tool,
            request: &case.request,
            session: 0,
            weight: 1.0 / case.tools.len() as f32,
        })
        .collect();
    let mut models = Configured::new(folders, &settings.judge);
    models.embeddings = backend == Backend::Embeddings;
    let model = models.language_model().filter(|_| backend == Backend::LanguageModel);
    if backend == Backend::LanguageModel && model.is_none() {
        return Err(Error::new(
            Code::BadSetting,
            "no language model is configured",
            "Add `[judge.llm]` to toolhone.toml",
        ));
    }
    let (mut variants, mut choices) = (Vec::new(), Vec::new());
    let mut originals: Vec<Ranking> = Vec::new();
    for (variant, tools) in described(folders, &settings.compress, &catalog, &history)? {
        let profiles: Vec<Profile> = tools.par_iter().map(Profile::of).collect();
        let requests = cases.iter().map(|case| &*case.request).collect_vec();
        let vectors = Vectors::of(&models, &profiles, &lessons, requests.clone())?;
        let judge = Judge::new(&profiles, &lessons, &vectors);
        let mut rankings: Vec<Ranking> = judge.rank_all(requests, &vectors).collect();
        for (model, (case, ranking)) in model.iter().cycle().zip(cases.iter().zip(&mut rankings)) {
            folders.create_state()?;
            if !model.rerank(&case.request, &tools, ranking)? && ranking.best().is_some() {
                warn!(
                    "some requests got no usable answer from the language model, or `judge.llm.max_calls` was reached; they count as answered with none"
                );
                (ranking.confidence, ranking.declined) = (0.0, true);
            }
        }
        if originals.is_empty() {
            originals.clone_from(&rankings);
            let (mut ranker, id) = (judge.ranker(&vectors), |tool: usize| tools[tool].id.clone());
            choices.extend(cases.iter().zip(&rankings).filter(|_| explain).map(
                |(case, ranking)| {
                    Choice {
                        request: case.request.clone(),
                        expected: case.tools.iter().copied().map(id).collect(),
                        best: ranking.best().map(id),
                        confidence: rounded(ranking.confidence.into()),
                        reasons: ranking
                            .best()
                            .map(|best| ranker.reasons(&case.request, best))
                            .unwrap_or_default(),
                    }
                },
            ));
        }
        variants.push(score(variant, &catalog, &tools, &cases, &rankings, &originals));
    }
    let selector = match backend {
        Backend::LanguageModel => {
            "the configured language model, choosing among a retriever's five best; it is asked to choose, and is not an agent at work"
        }
        _ => {
            "a retriever, not an agent: it shows what the words make findable, not what a model would choose"
        }
    };
    Ok(Evaluation {
        backend,
        selector,
        cases: cases.len(),
        history: history.len(),
        variants,
        choices,
    })
}

/// The catalog under each kind of description. Cards are fitted to the `history`, and to no request that is scored.
fn described(
    folders: &Folders,
    settings: &settings::Compress,
    catalog: &Catalog,
    history: &[Labelled],
) -> Result<Vec<(&'static str, Vec<Tool>)>> {
    let (evidence, level) =
        (Evidence::default().with(history, catalog), settings.level.max(Level::Cards));
    let compression = compress::compress(folders, settings, catalog, &evidence, &Tiers::default())?;
    let texts = Texts::open(folders, catalog)?;
    let seen_as =
        |tool: &Tool, view: &View| Tool { definition: view.applied_to(tool), ..tool.clone() };
    let cards = catalog
        .tools
        .iter()
        .zip(&compression.tools)
        .map(|(tool, compressed)| seen_as(tool, &compressed.views[level.slot()]));
    let mut augmented = catalog.tools.clone();
    for (index, tool) in augmented.iter_mut().enumerate() {
        if let Some(Saved { text: description, .. }) = texts.read(index)? {
            *tool = seen_as(tool, &View { description, schema: tool.schema().clone() });
        }
    }
    let has_drafts = augmented != catalog.tools;
    Ok([("original", catalog.tools.clone()), ("card", cards.collect())]
        .into_iter()
        .chain(has_drafts.then_some(("augmented", augmented)))
        .collect())
}

fn score(
    variant: &'static str,
    catalog: &Catalog,
    tools: &[Tool],
    cases: &[Labelled],
    rankings: &[Ranking],
    originals: &[Ranking],
) -> Scores {
    let [mut top_1, mut recall, mut none, mut avoided, mut confident, mut confident_right] =
        [Rate::default(); 6];
    let (mut won, mut stolen, mut confusions) = (0, 0, BTreeMap::new());
    for ((case, ranking), original) in cases.iter().zip(rankings).zip(originals) {
        let is_right =
            |ranking: &Ranking| ranking.best().is_some_and(|best| case.tools.contains(&best));
        let is_barred =
            |ranking: &Ranking| ranking.best().is_some_and(|best| case.not.contains(&best));
        let is_changed = ranking.best().is_some_and(|best| tools[best] != catalog.tools[best]);
        if !case.not.is_empty() {
            avoided.add(!is_barred(ranking));
        }
        let Some(&expected) = case.tools.first() else {
            stolen += usize::from(is_changed && is_barred(ranking) && !is_barred(original));
            if case.needs_no_tool() {
                none.add(ranking.answer().is_none());
            }
            continue;
        };
        top_1.add(is_right(ranking));
        recall.add(ranking.tools.iter().any(|(tool, _)| case.tools.contains(tool)));
        confident.add(ranking.confidence >= CONFIDENT && ranking.best().is_some());
        ranking.answer().into_iter().for_each(|_| confident_right.add(is_right(ranking)));
        won += usize::from(is_changed && is_right(ranking) && !is_right(original));
        stolen += usize::from(is_changed && !is_right(ranking) && is_right(original));
        ranking
            .best()
            .filter(|_| !is_right(ranking))
            .into_iter()
            .for_each(|chosen| *confusions.entry((expected, chosen)).or_insert(0) += 1);
    }
    let id = |index: usize| catalog.tools[index].id.clone();
    let confusion = |((expected, chosen), count)| Confusion {
        expected: id(expected),
        chosen: id(chosen),
        count,
    };
    let confusions =
        confusions.into_iter().map(confusion).sorted_by_key(|it| Reverse(it.count)).collect();
    let rates = [
        ("top_1", top_1),
        ("recall_at_5", recall),
        ("none", none),
        ("avoided", avoided),
        ("confident", confident),
        ("confident_right", confident_right),
    ];
    let interval = |&(name, rate): &(_, Rate)| {
        let (low, high) = rate.wilson(TWO_SIDED);
        (rate.total > 0).then_some((name, (rounded(low), rounded(high))))
    };
    let intervals = rates.iter().filter_map(interval).collect();
    let [top_1, recall_at_5, none, avoided, confident, confident_right] =
        rates.map(|(_, rate)| rate.share().map(rounded));
    Scores {
        variant,
        top_1,
        recall_at_5,
        none,
        avoided,
        intervals,
        confident,
        confident_right,
        won,
        stolen,
        confusions,
    }
}
