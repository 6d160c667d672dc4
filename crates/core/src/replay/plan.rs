//! The questions of a replay, and the asking of them.

use std::collections::VecDeque;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use toolhone_base::{Result, key};

use super::cases::{Case, Kind, Stage};
use super::tally::{Effect, Replayed, Tally, Verdict};
use super::{Answer, Chooser, Listed};
use crate::labelled::Split;
use crate::stats::rounded;
use crate::text;
use crate::trials::Trials;

/// A replay has up to so many of the tool's own requests, and half as many of its rivals'.
const MOST_OWN: usize = 40;
/// A draft is not called better before it has had the chance to steal this often.
const FEWEST_RIVALS: usize = 4;
/// The requests that share a list. They are too few for a verdict, so no one order of tools decides.
const BATCH_OWN: usize = 4;
const BATCH_RIVALS: usize = 2;
/// Steps of this share of a list spread a tool's places evenly, however many batches there are.
const GOLDEN_SECTION: f64 = 0.618_034;
/// Fewer words may stand in a draft by chance.
const FEWEST_QUOTED: usize = 4;
/// A long paste says what it wants early, in characters.
const LONGEST_REQUEST: usize = 2000;

pub struct Plan {
    pub(super) batches: Vec<Batch>,
}

pub(super) struct Batch {
    pub tools: Vec<Listed>,
    /// Of the tool whose text is replayed.
    pub place: usize,
    pub requests: Vec<Posed>,
}

pub(super) struct Posed {
    pub request: String,
    pub kind: Kind,
    /// The places of the other tools that are right.
    pub right: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    Decided,
    TheEnd,
}

#[derive(Serialize, JsonSchema)]
pub struct Replay {
    #[serde(flatten)]
    pub replayed: Replayed,
    pub differed: Vec<Pair>,
    /// Requests to which the model gave no usable answer. They are in no other count.
    pub unanswered: usize,
    /// False if it stopped for want of calls.
    pub is_finished: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Pair {
    pub request: String,
    pub kind: Kind,
    pub effect: Effect,
    /// What the model chose with each text.
    pub present: Option<String>,
    pub draft: Option<String>,
}

impl Stage<'_> {
    /// On the requests that have shaped none of the tool's drafts, and that this text does not quote.
    pub fn plan_for(&self, tool: usize, draft: &str, trials: &Trials) -> Plan {
        let id = &self.study.catalog.tools[tool].id;
        let (earlier, words) =
            (trials.trials.iter().filter(|it| it.tool == *id), text::words(draft).join(" "));
        let mut cases = self.cases(tool);
        cases.retain(|case| {
            let its = text::words(case.request);
            case.split != Split::History
                && !earlier.clone().any(|trial| trial.shaped_by.contains(&case.key))
                && (its.len() < FEWEST_QUOTED || !words.contains(&its.join(" ")))
        });
        self.plan(tool, &cases)
    }

    /// Two of the tool's own requests for each of a rival's, in batches that had the same tools on offer.
    pub fn plan(&self, tool: usize, cases: &[Case<'_>]) -> Plan {
        let own = cases.iter().filter(|case| case.is_own()).take(MOST_OWN).collect_vec();
        let mut rivals =
            cases.iter().filter(|case| !case.is_own()).take(FEWEST_RIVALS.max(own.len() / 2));
        let mut mixed =
            own.chunks(2).flat_map(|two| two.iter().copied().chain(rivals.next())).collect_vec();
        mixed.extend(rivals.filter(|_| !own.is_empty()));
        let mut waiting: VecDeque<_> =
            mixed.into_iter().map(|case| (case, self.offered(case))).collect();
        let mut batches = Vec::new();
        while let Some(offered) = waiting.front().map(|(_, offered)| offered.clone()) {
            let (mut taken, mut room) = (Vec::new(), [BATCH_RIVALS, BATCH_OWN]);
            waiting.retain(|(case, its)| {
                let room = &mut room[usize::from(case.is_own())];
                let joins = *room > 0 && *its == offered;
                *room -= usize::from(joins);
                taken.extend(joins.then_some(*case));
                !joins
            });
            batches.push(self.batch(tool, &taken, offered, batches.len()));
        }
        Plan { batches }
    }

    fn batch(&self, tool: usize, cases: &[&Case<'_>], offered: Vec<usize>, number: usize) -> Batch {
        let most = self.settings.judge.llm.as_ref().map_or(usize::MAX, |llm| llm.max_tools.0);
        let nearness = self.nearness(cases.iter().map(|case| case.request));
        let near = |other: &usize| nearness.get(other).copied().unwrap_or(0.0);
        let nearest = offered.into_iter().sorted_by(|a, b| near(b).total_cmp(&near(a)));
        let others = cases.iter().flat_map(|case| case.right.clone()).chain(nearest);
        let mut list = others.filter(|&other| other != tool).unique().take(most - 1).collect_vec();
        let id = self.study.catalog.tools[tool].id.as_bytes();
        fastrand::Rng::with_seed(key(&[id, &(number as u64).to_le_bytes()])).shuffle(&mut list);
        let along =
            (fastrand::Rng::with_seed(key(&[id])).f64() + number as f64 * GOLDEN_SECTION).fract();
        let place = (along * (list.len() + 1) as f64) as usize;
        list.insert(place, tool);
        let posed = |case: &&Case<'_>| Posed {
            request: text::clip(case.request, LONGEST_REQUEST).into(),
            kind: case.kind,
            right: list.iter().positions(|it| case.right.contains(it)).collect(),
        };
        Batch {
            tools: list.iter().map(|&it| self.listed(it, &list)).collect(),
            place,
            requests: cases.iter().map(posed).collect(),
        }
    }
}

impl Batch {
    fn with(&self, draft: &str) -> Vec<Listed> {
        let mut tools = self.tools.clone();
        tools[self.place].description = text::one_line(draft);
        tools
    }

    /// For the tool's own request, whether a right tool was chosen; for a rival's, whether this one was.
    fn went_to_it(&self, posed: &Posed, choice: Option<usize>) -> bool {
        choice.is_some_and(|it| {
            it == self.place || (posed.kind != Kind::Rival && posed.right.contains(&it))
        })
    }
}

impl Plan {
    fn requests(&self) -> impl Iterator<Item = (&Batch, &Posed)> {
        self.batches.iter().flat_map(|batch| batch.requests.iter().map(move |posed| (batch, posed)))
    }

    pub fn pairs(&self) -> usize {
        self.requests().count()
    }

    /// The most calls that are still to be made, and the bytes of tools and requests in them.
    pub fn cost(&self, draft: &str, model: &dyn Chooser) -> (usize, usize) {
        let mut cost = (0, 0);
        for batch in &self.batches {
            for tools in [batch.tools.clone(), batch.with(draft)].into_iter().dedup() {
                let listed: usize =
                    tools.iter().map(|it| it.name.len() + it.description.len()).sum();
                for posed in
                    batch.requests.iter().filter(|it| !model.remembers(&tools, &it.request))
                {
                    cost = (cost.0 + 1, cost.1 + listed + posed.request.len());
                }
            }
        }
        cost
    }

    /// The requests on which the present text fails: it misses the tool's own, or takes a rival's.
    pub fn failures(&self, model: &dyn Chooser) -> Result<Vec<&str>> {
        let mut failures = Vec::new();
        for (batch, posed) in self.requests() {
            if let Answer::Chose(choice) = model.choose(&batch.tools, &posed.request)?
                && batch.went_to_it(posed, choice) == (posed.kind == Kind::Rival)
            {
                failures.push(&*posed.request);
            }
        }
        Ok(failures)
    }

    /// Each batch is asked with one text and then with the other, so that the model can cache the list.
    pub fn run(&self, draft: &str, model: &dyn Chooser, until: Until) -> Result<Replay> {
        let rivals =
            self.requests().filter(|(_, it)| it.kind == Kind::Rival).count().min(FEWEST_RIVALS);
        let (mut tally, mut differed, mut unanswered) = (Tally::default(), Vec::new(), 0);
        let (mut verdict, mut is_finished) = (Verdict::Unclear, true);
        'batches: for batch in &self.batches {
            let before =
                batch.requests.iter().map(|posed| model.choose(&batch.tools, &posed.request));
            let (before, drafted): (Vec<Answer>, _) = (before.try_collect()?, batch.with(draft));
            for (posed, before) in batch.requests.iter().zip(before) {
                let after = match before {
                    Answer::Chose(_) => model.choose(&drafted, &posed.request)?,
                    other => other,
                };
                let (before, after) = match (before, after) {
                    (Answer::Chose(before), Answer::Chose(after)) => (before, after),
                    (_, Answer::Withheld) => {
                        is_finished = false;
                        break 'batches;
                    }
                    _ => {
                        unanswered += 1;
                        continue;
                    }
                };
                let effect = tally.add(
                    posed.kind != Kind::Rival,
                    batch.went_to_it(posed, before),
                    batch.went_to_it(posed, after),
                );
                differed.extend(effect.map(|effect| {
                    let [present, draft] =
                        [before, after].map(|it| Some(batch.tools[it?].name.clone()));
                    Pair {
                        request: text::quotable(&posed.request),
                        kind: posed.kind,
                        effect,
                        present,
                        draft,
                    }
                }));
                verdict = match tally.verdict() {
                    Verdict::Better if (tally.steals.draft.total as usize) < rivals => {
                        Verdict::Unclear
                    }
                    verdict => verdict,
                };
                if verdict != Verdict::Unclear && until == Until::Decided {
                    break 'batches;
                }
            }
        }
        let replayed =
            Replayed { verdict, tally, evidence: rounded(tally.evidence()), model: model.name() };
        Ok(Replay { replayed, differed, unanswered, is_finished })
    }
}
