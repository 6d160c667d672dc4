//! Gathers what the Teacher reads, with whichever back ends are configured.

use foldhash::HashMap;
use rayon::prelude::*;

use crate::catalog::Catalog;
use crate::compress::{View, definition_tokens};
use crate::error::Result;
use crate::experiment::Trials;
use crate::judge::language_model::LanguageModel;
use crate::judge::{Judge, Lesson, Profile, Ranking, Usage, Vectors, embedding};
use crate::model::Tool;
use crate::stats::Rate;
use crate::teacher::episode::{Episode, episodes};
use crate::teacher::history::{History, TextId};
use crate::teacher::{self, Corrections, Material, Teaching, judging};
use crate::text;
use crate::workspace::Workspace;
use crate::workspace::files::Stored;

pub const CORRECTIONS_FILE: &str = "corrections.json";
/// The requests of each tool that drafts are written from and replayed against.
const CASES_PER_TOOL: usize = 80;

impl Stored for Corrections {
    const VERSION: u32 = 1;
    const IF_DAMAGED: &str =
        "Restore the file; or delete it, and repeat each `dismiss` and `label`";
}

/// The Teacher's result, with what drafts and trials need of its working.
pub struct Study<'a> {
    pub history: &'a History,
    pub episodes: Vec<Episode<'a>>,
    pub profiles: Vec<Profile>,
    lessons: Vec<Lesson<'a>>,
    pub rankings: HashMap<TextId, Ranking>,
    pub teaching: Teaching,
}

pub fn corrections(workspace: &Workspace) -> Result<Corrections> {
    Ok(Corrections::read(&workspace.state(CORRECTIONS_FILE))?.unwrap_or_default())
}

pub fn study<'a>(
    workspace: &Workspace,
    catalog: &Catalog,
    history: &'a History,
    trials: &Trials,
) -> Result<Study<'a>> {
    let corrections = corrections(workspace)?;
    let sessions = (0..history.sessions.len() as u32).into_par_iter();
    let mut episodes: Vec<Episode<'a>> =
        sessions.flat_map_iter(|session| episodes(history, session, i64::MAX)).collect();
    // Sessions are numbered as the store yields them, which must not decide anything.
    let opening = |episode: &Episode<'_>| {
        &history.requests[history.sessions[episode.request.session as usize].requests.start]
    };
    episodes.par_sort_by_key(|episode| (opening(episode).time, opening(episode).id));
    let profiles: Vec<Profile> = catalog.tools.par_iter().map(Profile::of).collect();
    let (lessons, undecided) =
        (judging::lessons(history, &episodes, &profiles), judging::undecided(&episodes));
    let texts = lessons
        .iter()
        .map(|lesson| lesson.request)
        .chain(undecided.iter().map(|&text| history.texts.get(text)));
    let vectors = match undecided.is_empty() || profiles.is_empty() {
        true => Vectors::default(),
        false => vectors_if_configured(
            workspace,
            texts.chain(profiles.iter().map(|profile| &*profile.summary)),
        )?,
    };
    let mut rankings = judging::rank_held_out(history, &undecided, &profiles, &lessons, &vectors);
    if let Some(model) = language_model(workspace) {
        consult(&model, workspace, catalog, history, &episodes, &mut rankings);
    }
    let tokenizer = workspace.settings.compress.tokenizer;
    let cost = |index: usize| {
        let tool = &catalog.tools[index];
        definition_tokens(&tool.name, &View::original(tool), tokenizer)
    };
    let (since, mended) = (history.since, trials.kept_since());
    let settings = &workspace.settings;
    let teaching = teacher::teach(&Material {
        catalog,
        history,
        episodes: &episodes,
        rankings: &rankings,
        corrections: &corrections,
        settings,
        since,
        mended: &mended,
        cost: &cost,
    });
    for tool in settings.teach.substitutes.values() {
        if let Err(unknown) = catalog.find(tool, &settings.aliases) {
            workspace
                .warn(format!("toolhone.toml: `teach.substitutes`: {unknown}. {}", unknown.hint()));
        }
    }
    Ok(Study { history, episodes, profiles, lessons, rankings, teaching })
}

impl<'a> Study<'a> {
    /// A judge that has learnt everything, over the catalog's tools and then `others`.
    pub fn judge(&self, workspace: &Workspace, others: &[Tool]) -> Result<Judge> {
        let profiles: Vec<Profile> =
            self.profiles.iter().cloned().chain(others.iter().map(Profile::of)).collect();
        let texts = self
            .lessons
            .iter()
            .map(|lesson| lesson.request)
            .chain(profiles.iter().map(|profile| &*profile.summary));
        Ok(Judge::new(&profiles, &self.lessons, &vectors_if_configured(workspace, texts)?))
    }

    /// For each catalog tool, the window's sessions that called it, out of all.
    pub fn sessions_by_tool(&self) -> Vec<Rate> {
        let history = self.history;
        let recent = history.requests.iter().filter(|request| request.time >= history.since);
        let mut sessions: foldhash::HashSet<u32> = recent.map(|request| request.session).collect();
        let calls = history.steps.iter().filter(|step| {
            step.is_call
                && step.time >= history.since
                && history.sessions[step.session as usize].is_named
        });
        let used: foldhash::HashSet<(u32, u32)> =
            calls.map(|call| (call.tool, call.session)).collect();
        sessions.extend(used.iter().map(|&(_, session)| session));
        let mut rates = vec![Rate { count: 0, total: sessions.len() as u64 }; history.catalog_size];
        for (tool, _) in used.into_iter().filter(|&(tool, _)| history.in_catalog(tool)) {
            rates[tool as usize].count += 1;
        }
        rates
    }

    /// For each tool, its newest distinct requests whose labels are not in doubt.
    pub fn cases(&self) -> Vec<Usage<'a>> {
        let of_tool = |(tool, opportunities): (usize, &Vec<teacher::Opportunity>)| {
            let mut seen = foldhash::HashSet::default();
            let trusted = opportunities
                .iter()
                .rev()
                .filter(|opportunity| !opportunity.is_served)
                .map(|opportunity| self.episodes[opportunity.episode].request);
            let distinct = trusted
                .filter(|request| request.text != 0 && seen.insert(request.text))
                .take(CASES_PER_TOOL);
            distinct
                .map(|request| Usage {
                    tool,
                    request: self.history.texts.get(request.text),
                    session: request.session,
                })
                .collect::<Vec<_>>()
        };
        let mut cases: Vec<Usage<'a>> =
            self.teaching.opportunities.iter().enumerate().flat_map(of_tool).collect();
        let mut known: foldhash::HashSet<(usize, &str)> =
            cases.iter().map(|case| (case.tool, case.request)).collect();
        let lessons = self
            .lessons
            .iter()
            .filter(|lesson| lesson.weight >= 0.5 && known.insert((lesson.tool, lesson.request)));
        cases.extend(lessons.map(|lesson| Usage {
            tool: lesson.tool,
            request: lesson.request,
            session: lesson.session,
        }));
        cases
    }
}

pub fn vectors<'a>(workspace: &Workspace, texts: impl Iterator<Item = &'a str>) -> Result<Vectors> {
    workspace.create_state()?;
    embedding::vectors(&workspace.model_folder(), &workspace.state("cache"), texts)
}

pub fn vectors_if_configured<'a>(
    workspace: &Workspace,
    texts: impl Iterator<Item = &'a str>,
) -> Result<Vectors> {
    if workspace.settings.judge.embeddings {
        vectors(workspace, texts)
    } else {
        Ok(Vectors::default())
    }
}

pub fn language_model(workspace: &Workspace) -> Option<LanguageModel<'_>> {
    let settings = workspace.settings.judge.llm.as_ref()?;
    Some(LanguageModel::new(settings, workspace.state("cache/llm"), workspace.root.clone()))
}

/// Asks the model about the newest requests that look like misses, and then about the others.
fn consult(
    model: &LanguageModel<'_>,
    workspace: &Workspace,
    catalog: &Catalog,
    history: &History,
    episodes: &[Episode<'_>],
    rankings: &mut HashMap<TextId, Ranking>,
) {
    let best = |episode: &Episode<'_>| rankings.get(&episode.request.text).and_then(Ranking::best);
    let mut queue: Vec<(bool, TextId)> = episodes
        .iter()
        .rev()
        .filter_map(|episode| Some((episode.called(best(episode)? as u32), episode.request.text)))
        .collect();
    queue.sort_by_key(|&(was_called, _)| was_called);
    let (mut asked, mut unanswered) = (foldhash::HashSet::default(), 0);
    for (_, text) in queue.into_iter().filter(|(_, text)| asked.insert(*text)) {
        let Some(ranking) = rankings.get_mut(&text) else { continue };
        match model.rerank(history.texts.get(text), &catalog.tools, ranking) {
            Ok(answered) => unanswered += usize::from(!answered),
            Err(fault) => {
                workspace.warn(format!("{fault}; the built-in judge stood in. {}", fault.hint()))
            }
        }
    }
    if unanswered > 0 {
        let cause = if model.is_spent() {
            "`judge.llm.max_calls` was reached; answers are cached, so later nights go further"
        } else {
            "it gave no usable answer"
        };
        workspace.warn(format!(
            "the built-in judge stood in for the language model on {}: {cause}",
            text::count(unanswered, "request")
        ));
    }
}
