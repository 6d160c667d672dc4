//! Scores descriptions on labelled requests.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::texts::Texts;
use super::{compressing, studying};
use crate::catalog::Catalog;
use crate::compress::View;
use crate::discovery::Tiers;
use crate::error::{Code, Error, Result, json_cause};
use crate::judge::{CONFIDENT, Judge, Lesson, Profile, Ranking, SHORTLIST, Vectors};
use crate::model::{Level, Tool, named_enum};
use crate::stats::{Rate, rounded};
use crate::store::Totals;
use crate::workspace::{Workspace, files};

named_enum! {
    Backend {
        Lexical = "lexical",
        Embeddings = "embeddings",
        LanguageModel = "llm",
    }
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
    pub expected: Vec<String>,
    /// The best tool. Below a confidence of 0.7, the judge's answer is "none".
    pub best: Option<String>,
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
    /// Of the requests that need a tool, those that got a confident answer; and of those, the right ones.
    pub confident: Option<f64>,
    pub confident_right: Option<f64>,
    /// Against the originals: requests that a changed tool gains rightly, and takes from the right tool.
    pub won: usize,
    pub stolen: usize,
    pub confusions: Vec<Confusion>,
}

#[derive(PartialEq, Serialize, JsonSchema)]
pub struct Confusion {
    pub expected: String,
    pub chosen: String,
    pub count: usize,
}

#[derive(Deserialize)]
struct Line {
    #[serde(alias = "context", alias = "query")]
    request: String,
    #[serde(alias = "tool", alias = "tool_name")]
    tools: Value,
    #[serde(default)]
    split: String,
}

struct Case {
    request: String,
    tools: Vec<usize>,
    is_history: bool,
}

/// With `learn`, cases whose `split` is `history` teach the judge; they are never scored.
pub fn evaluate(
    workspace: &Workspace,
    path: &Path,
    backend: Backend,
    learn: bool,
    explain: bool,
) -> Result<Evaluation> {
    let catalog = Catalog::load(workspace)?;
    let (history, cases): (Vec<Case>, Vec<Case>) =
        read_cases(workspace, path, &catalog)?.into_iter().partition(|case| case.is_history);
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
    let model = studying::language_model(workspace).filter(|_| backend == Backend::LanguageModel);
    if backend == Backend::LanguageModel && model.is_none() {
        return Err(Error::new(
            Code::BadSetting,
            "no language model is configured",
            "Add `[judge.llm]` to toolhone.toml",
        ));
    }
    let (mut variants, mut choices) = (Vec::new(), Vec::new());
    let mut originals: Vec<Ranking> = Vec::new();
    for (variant, tools) in described(workspace, &catalog)? {
        let profiles: Vec<Profile> = tools.par_iter().map(Profile::of).collect();
        let texts = history
            .iter()
            .chain(&cases)
            .map(|case| &*case.request)
            .chain(profiles.iter().map(|profile| &*profile.summary));
        let vectors = if backend == Backend::Embeddings {
            studying::vectors(workspace, texts)?
        } else {
            Vectors::default()
        };
        let judge = Judge::new(&profiles, &lessons, &vectors);
        let mut rankings: Vec<Ranking> = cases
            .par_iter()
            .map_init(
                || judge.ranker(&vectors),
                |ranker, case| ranker.rank(&case.request, SHORTLIST),
            )
            .collect();
        for (model, (case, ranking)) in model.iter().cycle().zip(cases.iter().zip(&mut rankings)) {
            workspace.create_state()?;
            if !model.rerank(&case.request, &tools, ranking)? && ranking.best().is_some() {
                workspace.warn("some requests got no usable answer from the language model, or `judge.llm.max_calls` was reached; they count as answered with none");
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

/// The catalog under each kind of description.
fn described(workspace: &Workspace, catalog: &Catalog) -> Result<Vec<(&'static str, Vec<Tool>)>> {
    let (compression, texts) = (
        compressing::compress(workspace, catalog, &Totals::default(), &Tiers::default())?,
        Texts::open(workspace, catalog)?,
    );
    let seen_as =
        |tool: &Tool, view: &View| Tool { definition: view.applied_to(tool), ..tool.clone() };
    let cards = catalog
        .tools
        .iter()
        .zip(&compression.tools)
        .map(|(tool, compressed)| seen_as(tool, &compressed.views[Level::Index.slot()]));
    let mut augmented = catalog.tools.clone();
    for (index, tool) in augmented.iter_mut().enumerate() {
        if let Some((description, _)) = texts.read(index)? {
            *tool = seen_as(tool, &View { description, schema: tool.schema().clone() });
        }
    }
    let has_drafts = augmented != catalog.tools;
    Ok([("original", catalog.tools.clone()), ("card", cards.collect())]
        .into_iter()
        .chain(has_drafts.then_some(("augmented", augmented)))
        .collect())
}

fn read_cases(workspace: &Workspace, path: &Path, catalog: &Catalog) -> Result<Vec<Case>> {
    const SHAPE: &str = r#"Write one case a line, like {"request": "what changed?", "tools": ["git_diff"]}; an empty list means that no tool fits"#;
    let source = files::read_text(path)?;
    let lines: Result<Vec<(usize, Line)>, _> = match source.trim_start().starts_with('[') {
        true => serde_json::from_str::<Vec<Line>>(&source)
            .map(|lines| lines.into_iter().map(|line| (1, line)).collect())
            .map_err(|cause| (cause.line(), cause)),
        false => {
            let numbered =
                (1..).zip(source.split('\n')).filter(|(_, line)| !line.trim().is_empty());
            numbered
                .map(|(number, line)| {
                    serde_json::from_str(line)
                        .map(|line| (number, line))
                        .map_err(|cause| (number, cause))
                })
                .collect()
        }
    };
    let lines = lines.map_err(|(line, cause)| {
        Error::new(Code::BadFile, json_cause(&cause), SHAPE).at(path, Some(line))
    })?;
    if lines.is_empty() {
        return Err(Error::new(Code::NothingReadable, "holds no cases", SHAPE).at(path, None));
    }
    let mut known: BTreeMap<String, usize> = BTreeMap::new();
    let mut cases = Vec::new();
    for (number, Line { request, tools, split }) in lines {
        let mut positions = Vec::new();
        let listed = tools.as_array().map_or(std::slice::from_ref(&tools), Vec::as_slice);
        for tool in listed.iter().filter(|tool| !tool.is_null()) {
            let name = [tool, &tool["name"], &tool["function"]["name"]].map(Value::as_str);
            let name = name.into_iter().flatten().next().ok_or_else(|| {
                Error::new(Code::BadFile, "a tool has no name", SHAPE).at(path, Some(number))
            })?;
            if !known.contains_key(name) {
                let tool = catalog
                    .find(name, &workspace.settings.aliases)
                    .map_err(|unknown| unknown.at(path, Some(number)))?;
                known
                    .extend(catalog.position(&tool.id).map(|position| (name.to_owned(), position)));
            }
            positions.extend(known.get(name));
        }
        cases.push(Case { request, tools: positions, is_history: split == "history" });
    }
    Ok(cases)
}

fn score(
    variant: &'static str,
    catalog: &Catalog,
    tools: &[Tool],
    cases: &[Case],
    rankings: &[Ranking],
    originals: &[Ranking],
) -> Scores {
    let [mut top_1, mut recall, mut none, mut confident, mut confident_right] =
        [Rate::default(); 5];
    let (mut won, mut stolen, mut confusions) = (0, 0, BTreeMap::new());
    for ((case, ranking), original) in cases.iter().zip(rankings).zip(originals) {
        let is_right =
            |ranking: &Ranking| ranking.best().is_some_and(|best| case.tools.contains(&best));
        let Some(&expected) = case.tools.first() else {
            none.add(ranking.answer().is_none());
            continue;
        };
        top_1.add(is_right(ranking));
        recall.add(ranking.tools.iter().any(|(tool, _)| case.tools.contains(tool)));
        confident.add(ranking.confidence >= CONFIDENT && ranking.best().is_some());
        ranking.answer().into_iter().for_each(|_| confident_right.add(is_right(ranking)));
        let is_changed = ranking.best().is_some_and(|best| tools[best] != catalog.tools[best]);
        won += usize::from(is_changed && is_right(ranking) && !is_right(original));
        stolen += usize::from(is_changed && !is_right(ranking) && is_right(original));
        ranking
            .best()
            .filter(|_| !is_right(ranking))
            .into_iter()
            .for_each(|chosen| *confusions.entry((expected, chosen)).or_insert(0) += 1);
    }
    let id = |index: usize| catalog.tools[index].id.clone();
    let mut confusions: Vec<_> = confusions
        .into_iter()
        .map(|((expected, chosen), count)| Confusion {
            expected: id(expected),
            chosen: id(chosen),
            count,
        })
        .collect();
    confusions.sort_by_key(|confusion| Reverse(confusion.count));
    let [top_1, recall_at_5, none, confident, confident_right] =
        [top_1, recall, none, confident, confident_right].map(|rate| rate.share().map(rounded));
    Scores {
        variant,
        top_1,
        recall_at_5,
        none,
        confident,
        confident_right,
        won,
        stolen,
        confusions,
    }
}
