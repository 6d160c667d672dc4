//! The requests that a tool's text can be tried on, and the tools that were on offer for each.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use toolhone_base::settings::Settings;
use toolhone_base::{Decision, Outcome, key};

use super::Listed;
use crate::judge::{Judge, Lesson, Vectors};
use crate::labelled::{Labelled, Split, request_key};
use crate::teacher::episode::Episode;
use crate::teacher::history::{Request, Step};
use crate::teacher::{Availability, Offers, Study};
use crate::text;

/// The newest of a tool's own requests, and of all others, that are looked at.
const MOST_OWN: usize = 200;
const MOST_OTHERS: usize = 3000;
/// Where nobody has split the requests, one in so many may shape a draft.
const SHAPING_ONE_IN: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "RequestKind")]
pub enum Kind {
    Missed,
    Used,
    /// It is labelled as the tool's.
    Labelled,
    /// Something else was right.
    Rival,
}

/// Tools are known by their position in the history, which begins with the catalog.
#[derive(Clone)]
pub struct Case<'a> {
    pub request: &'a str,
    pub key: u64,
    pub kind: Kind,
    pub split: Split,
    /// The other tools that were right.
    pub(super) right: Vec<usize>,
    /// None for a labelled request.
    logged: Option<&'a Request>,
}

impl<'a> Case<'a> {
    pub fn is_own(&self) -> bool {
        self.kind != Kind::Rival
    }

    /// None if the label says nothing of the tool.
    fn of_label(label: &'a Labelled, tool: usize) -> Option<Self> {
        let is_own = label.tools.contains(&tool);
        (is_own || label.not.contains(&tool) || !label.tools.is_empty() || label.needs_no_tool())
            .then(|| Case {
                request: &label.request,
                key: request_key(&label.request),
                kind: if is_own { Kind::Labelled } else { Kind::Rival },
                split: label.split,
                right: label.tools.iter().copied().filter(|&other| other != tool).collect(),
                logged: None,
            })
    }
}

/// Those that a draft may be written from. The rest are left to try it on.
pub fn may_shape<'a>(cases: &[Case<'a>]) -> Vec<Case<'a>> {
    let has_history = cases.iter().any(|case| case.split == Split::History);
    let mut unsplit = [0, 0];
    let shapes = |case: &&Case<'_>| match case.split {
        Split::Unsaid if case.logged.is_some() || !has_history => {
            let seen = &mut unsplit[usize::from(case.is_own())];
            *seen += 1;
            *seen % SHAPING_ONE_IN == 1
        }
        split => split == Split::History,
    };
    cases.iter().filter(shapes).cloned().collect()
}

/// All that replays are set up from.
pub struct Stage<'a> {
    pub study: &'a Study<'a>,
    pub settings: &'a Settings,
    labelled: &'a [Labelled],
    /// What a model reads of each catalog tool today.
    present: Vec<String>,
    offers: OnceCell<Offers<'a>>,
    judge: OnceCell<Judge>,
}

impl<'a> Stage<'a> {
    pub fn new(
        study: &'a Study<'a>,
        settings: &'a Settings,
        labelled: &'a [Labelled],
        present: Vec<String>,
    ) -> Self {
        let (offers, judge) = Default::default();
        Stage { study, settings, labelled, present, offers, judge }
    }

    /// The labelled requests that name a tool, as right or as wrong.
    pub fn labelled(&self, tool: usize) -> Vec<Case<'a>> {
        let named =
            self.labelled.iter().filter(|it| it.tools.contains(&tool) || it.not.contains(&tool));
        named.filter_map(|label| Case::of_label(label, tool)).collect()
    }

    /// The tool's own requests, then its rivals', each once. Their order does not depend on any draft.
    pub fn cases(&self, tool: usize) -> Vec<Case<'a>> {
        let labelled = self.labelled.iter().filter_map(|label| Case::of_label(label, tool));
        let all = labelled.chain(self.logged(tool)).filter(|case| !case.request.trim().is_empty());
        let (own, others): (Vec<_>, Vec<_>) = all.partition(Case::is_own);
        let (used, missed): (Vec<_>, Vec<_>) = own
            .iter()
            .cloned()
            .sorted_by_key(|case| key(&[&case.key.to_le_bytes()]))
            .partition(|it| it.kind == Kind::Used);

        // The requests that it is likeliest to steal come first.
        let lessons =
            own.iter().map(|case| Lesson { tool, request: case.request, session: 0, weight: 1.0 });
        let vectors = Vectors::default();
        let judge = Judge::new(&self.study.profiles, &lessons.collect_vec(), &vectors);
        let rankings = judge.rank_all(others.iter().map(|case| case.request).collect(), &vectors);
        let nearness: Vec<f32> =
            rankings.map(|ranking| ranking.score_of(tool) * ranking.fit).collect();
        let nearest = others
            .into_iter()
            .zip(nearness)
            .sorted_by(|a, b| b.1.total_cmp(&a.1).then(a.0.key.cmp(&b.0.key)));
        let (unserved, served): (Vec<_>, Vec<_>) =
            nearest.map(|(case, _)| case).partition(|it| it.right.is_empty());

        let history: HashSet<u64> = self
            .labelled
            .iter()
            .filter(|it| it.split == Split::History)
            .map(|it| request_key(&it.request))
            .collect();
        let cases =
            missed.into_iter().interleave(used).chain(served.into_iter().interleave(unserved));
        let split = |case: Case<'a>| Case {
            split: if history.contains(&case.key) { Split::History } else { case.split },
            ..case
        };
        cases.unique_by(|case| case.key).map(split).collect()
    }

    fn logged(&self, tool: usize) -> impl Iterator<Item = Case<'a>> {
        let Study { history, episodes, teaching, catalog, .. } = self.study;
        let fitted: HashMap<usize, bool> =
            teaching.opportunities[tool].iter().map(|it| (it.episode, it.is_served)).collect();
        let was_right = |episode: &Episode<'_>, step: &Step| match step.decision {
            Some(decision) => decision == Decision::Used,
            None => {
                (step.is_use || step.outcome == Outcome::Success)
                    && episode.succeeded != Some(false)
            }
        };
        let kind = |position: usize, episode: &Episode<'_>| match (
            fitted.get(&position),
            episode.called(tool as u32),
        ) {
            // The judge alone takes it for a miss, and may well be wrong.
            (Some(true), _) => None,
            (Some(false), false) => Some(Kind::Missed),
            (_, true)
                if catalog.tools[tool].is_typed_in(history.texts.get(episode.request.text)) =>
            {
                None
            }
            (Some(false), true) => Some(Kind::Used),
            (None, true)
                if episode.steps.iter().any(|it| {
                    it.tool as usize == tool && it.decision == Some(Decision::Misused)
                }) =>
            {
                Some(Kind::Rival)
            }
            (None, true) => episode
                .steps
                .iter()
                .any(|it| it.tool as usize == tool && was_right(episode, it))
                .then_some(Kind::Used),
            (None, false) => {
                let was_served = episode.succeeded == Some(true)
                    || episode.steps.iter().any(|it| was_right(episode, it));
                (was_served
                    && self.offers().of(tool as u32, episode.request) == Availability::Shown)
                    .then_some(Kind::Rival)
            }
        };
        let (mut cases, mut room, mut seen) =
            (Vec::new(), [MOST_OTHERS, MOST_OWN], HashSet::default());
        for (position, episode) in episodes
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, it)| it.request.text != 0 && !it.is_repair)
        {
            let may_be_own = fitted.contains_key(&position) || episode.called(tool as u32);
            if room[usize::from(may_be_own)] == 0 {
                continue;
            }
            let Some(kind) =
                kind(position, episode).filter(|_| seen.insert((episode.request.text, may_be_own)))
            else {
                continue;
            };
            room[usize::from(may_be_own)] -= 1;
            let right = episode.steps.iter().filter(|it| {
                kind == Kind::Rival && history.in_catalog(it.tool) && was_right(episode, it)
            });
            let right = right
                .map(|step| step.tool as usize)
                .filter(|&other| other != tool)
                .take(1)
                .collect();
            let request = history.texts.get(episode.request.text);
            cases.push(Case {
                request,
                key: request_key(request),
                kind,
                split: Split::Unsaid,
                right,
                logged: Some(episode.request),
            });
        }
        cases.into_iter()
    }

    fn offers(&self) -> &Offers<'a> {
        self.offers.get_or_init(|| Offers::new(self.study.history, self.settings))
    }

    /// The tools that the model had for a request. A client's own are not among them.
    pub(super) fn offered(&self, case: &Case<'_>) -> Vec<usize> {
        let Study { catalog, history, .. } = self.study;
        let shown =
            catalog.tools.iter().positions(|tool| !tool.is_internal() && !tool.is_explicit_only());
        let Some(request) = case.logged else { return shown.collect() };
        let announced =
            history.sessions[request.session as usize].offers.iter().map(|offer| offer.0);
        let others = announced
            .filter(|&it| !history.in_catalog(it) && !history.name(it).starts_with("server/"));
        let all = shown.chain(others.dedup().map(|it| it as usize));
        all.filter(|&it| self.offers().of(it as u32, request) == Availability::Shown).collect()
    }

    /// How well each catalog tool fits any of these texts.
    pub(super) fn nearness<'t>(&self, texts: impl Iterator<Item = &'t str>) -> HashMap<usize, f32> {
        let (vectors, mut nearness) = (Vectors::default(), HashMap::default());
        let mut ranker =
            self.judge.get_or_init(|| Judge::unschooled(&self.study.profiles)).ranker(&vectors);
        for (tool, score) in
            texts.flat_map(|text| ranker.rank(text, self.study.profiles.len()).tools)
        {
            *nearness.entry(tool).or_default() += score;
        }
        nearness
    }

    /// By its own name, unless that could be taken for another of the `list`.
    pub(super) fn listed(&self, tool: usize, list: &[usize]) -> Listed {
        let history = self.study.history;
        let id = |tool: usize| history.name(tool as u32);
        let is_clear = id(tool).name() != "none"
            && list.iter().filter(|&&other| id(other).name() == id(tool).name()).count() == 1;
        let logged = || history.texts.get(history.tools[tool].description);
        let description =
            text::one_line(self.present.get(tool).map_or_else(logged, String::as_str));
        Listed {
            name: if is_clear { id(tool).name().into() } else { id(tool).to_string() },
            description,
        }
    }
}
