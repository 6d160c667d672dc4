//! The Teacher's result, with what drafts, trials and discovery need of its working.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use toolhone_base::settings::Settings;
use toolhone_base::{Result, ToolId};

use super::episode::{Episode, episodes};
use super::history::History;
use super::judging::Rankings;
use super::labels::Corrections;
use super::{Teaching, judging, teach};
use crate::cards::OwnRequests;
use crate::catalog::Catalog;
use crate::judge::{Chat, Judge, Lesson, Models, Profile};
use crate::stats::Rate;
use crate::text;

/// The requests of each tool that drafts are written from and replayed against.
const CASES_PER_TOOL: usize = 80;
/// Those that its card is tested on, and their length in characters.
const CARD_REQUESTS: usize = 20;
const LONGEST_CARD_REQUEST: usize = 400;
/// A request that took more than two tools is no case for any one of them.
const LEAST_CASE_WEIGHT: f32 = 0.5;

pub struct Study<'a> {
    pub catalog: &'a Catalog,
    pub history: &'a History,
    pub models: &'a dyn Models,
    pub episodes: Vec<Episode<'a>>,
    pub profiles: Vec<Profile>,
    pub rankings: Rankings,
    pub teaching: Teaching,
    lessons: Vec<Lesson<'a>>,
    cases: OnceLock<Vec<Lesson<'a>>>,
}

impl<'a> Study<'a> {
    /// Judges each request, and then each tool. `mended` says when each kept text took effect.
    pub fn new(
        catalog: &'a Catalog,
        history: &'a History,
        models: &'a dyn Models,
        reviewer: Option<Box<dyn Chat + '_>>,
        corrections: &Corrections,
        mended: &BTreeMap<ToolId, i64>,
        settings: &Settings,
    ) -> Result<Self> {
        let sessions = (0..history.sessions.len() as u32).into_par_iter();
        let mut episodes: Vec<_> =
            sessions.flat_map_iter(|it| episodes(history, it, i64::MIN..i64::MAX)).collect();
        // Sessions are numbered as the store yields them, which must not decide anything.
        episodes.par_sort_by_key(|episode| {
            let opening = &history.requests_of(episode.request.session)[0];
            (opening.time, opening.id)
        });
        let profiles: Vec<Profile> = catalog.tools.par_iter().map(Profile::of).collect();
        let lessons = judging::lessons(history, &episodes, &profiles);
        let mut rankings =
            judging::rank_undecided(history, &episodes, &profiles, &lessons, models)?;
        if let Some(chat) = reviewer {
            judging::consult(&*chat, catalog, history, &episodes, &mut rankings);
        }
        let (teaching, cases) = Default::default();
        let study = Study {
            catalog,
            history,
            models,
            episodes,
            profiles,
            rankings,
            teaching,
            lessons,
            cases,
        };
        Ok(Study { teaching: teach(&study, corrections, mended, settings), ..study })
    }

    /// A judge that has learnt everything, over the catalog's tools and then its extras.
    pub fn judge(&self) -> Result<Judge> {
        let extras = self.catalog.extras.iter().map(Profile::of);
        let profiles = self.profiles.iter().cloned().chain(extras).collect_vec();
        Judge::with(self.models, &profiles, &self.lessons)
    }

    /// For each catalog tool, the window's sessions that called it, out of all.
    pub fn sessions_by_tool(&self) -> Vec<Rate> {
        let history = self.history;
        let recent = history.requests.iter().filter(|request| request.time >= history.since);
        let mut sessions: HashSet<u32> = recent.map(|request| request.session).collect();
        let calls = history.steps.iter().filter(|step| step.is_call && step.time >= history.since);
        let calls = calls.filter(|call| history.sessions[call.session as usize].is_named);
        let used: HashSet<_> = calls.map(|call| (call.tool, call.session)).collect();
        sessions.extend(used.iter().map(|&(_, session)| session));
        let mut rates = vec![Rate { count: 0, total: sessions.len() as u64 }; history.catalog_size];
        for (tool, _) in used.into_iter().filter(|&(tool, _)| history.in_catalog(tool)) {
            rates[tool as usize].count += 1;
        }
        rates
    }

    /// For each tool, its newest distinct requests whose labels are not in doubt.
    pub fn cases(&self) -> &[Lesson<'a>] {
        self.cases.get_or_init(|| {
            let mut cases = Vec::new();
            for (tool, opportunities) in self.teaching.opportunities.iter().enumerate() {
                let trusted = opportunities.iter().rev().filter(|it| !it.is_served);
                let requests = trusted.map(|it| self.episodes[it.episode].request);
                let distinct = requests.filter(|it| it.text != 0).unique_by(|it| it.text);
                cases.extend(
                    distinct.take(CASES_PER_TOOL).map(|it| self.history.lesson(tool, it, 1.0)),
                );
            }
            cases.extend(self.lessons.iter().filter(|lesson| lesson.weight >= LEAST_CASE_WEIGHT));
            cases.retain(|case| !self.catalog.tools[case.tool].is_typed_in(case.request));
            cases.into_iter().unique_by(|case| (case.tool, case.request)).collect()
        })
    }

    /// The requests that each tool's card must still win.
    pub fn own_requests(&self) -> OwnRequests {
        let by_tool = self.cases().iter().into_group_map_by(|case| case.tool).into_iter();
        let own = |(tool, cases): (usize, Vec<&Lesson<'_>>)| {
            let requests = cases
                .iter()
                .take(CARD_REQUESTS)
                .map(|it| text::clip(it.request, LONGEST_CARD_REQUEST).into());
            (self.catalog.tools[tool].id.clone(), requests.collect())
        };
        by_tool.map(own).collect()
    }
}
