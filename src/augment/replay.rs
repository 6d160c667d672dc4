//! Replays past requests against descriptions alone, to see what a draft wins and steals.

use std::rc::Rc;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::judge::{Judge, Profile, Ranking, SHORTLIST, Usage, Vectors};
use crate::model::Tool;

/// Below this fit, a ranking rests on a stray word, and says nothing about the tools.
const REAL_MATCH: f32 = 2.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    /// The tool's own requests that now go to it.
    pub wins: usize,
    /// Other tools' requests that went to the right tool and now go to this one.
    pub steals: usize,
}

impl Score {
    pub fn is_acceptable(self) -> bool {
        self.steals == 0 || self.wins > self.steals
    }
}

pub struct Replay<'a> {
    profiles: Rc<[Profile]>,
    cases: Vec<Usage<'a>>,
    before: Vec<Ranking>,
}

impl<'a> Replay<'a> {
    pub fn new(tools: &[Tool], cases: &[Usage<'a>]) -> Self {
        // Without the manifest, which an agent does not read.
        let described = |tool| Profile::described(tool, Tool::description(tool), tool.schema());
        let profiles: Vec<Profile> = tools.par_iter().map(described).collect();
        Replay { before: rank(&profiles, cases), profiles: profiles.into(), cases: cases.into() }
    }

    fn after(&self, index: usize, tool: &Tool, text: &str) -> Vec<Ranking> {
        let mut profiles = self.profiles.to_vec();
        profiles[index] = Profile::described(tool, text, tool.schema());
        rank(&profiles, &self.cases)
    }

    /// A replay of only the requests for which this text is among the best.
    pub fn contested(&self, index: usize, tool: &Tool, text: &str) -> Replay<'a> {
        let all = self.cases.iter().zip(&self.before).zip(self.after(index, tool, text));
        let close = all.filter(|(_, after)| after.score_of(index) > 0.0);
        let (cases, before) = close.map(|((case, before), _)| (*case, before.clone())).unzip();
        Replay { profiles: self.profiles.clone(), cases, before }
    }

    /// Also gives the stolen requests.
    pub fn score(&self, index: usize, tool: &Tool, text: &str) -> (Score, Vec<&'a str>) {
        let (mut wins, mut stolen) = (0, Vec::new());
        for ((case, before), after) in
            self.cases.iter().zip(&self.before).zip(self.after(index, tool, text))
        {
            let is_drawn = after.best() == Some(index)
                && before.best() != Some(index)
                && after.fit >= REAL_MATCH;
            wins += usize::from(is_drawn && case.tool == index);
            stolen.extend((is_drawn && before.best() == Some(case.tool)).then_some(case.request));
        }
        (Score { wins, steals: stolen.len() }, stolen)
    }

    /// The tools that share requests with this one, the closest first: it is nearly chosen for
    /// theirs, or they for its.
    pub fn neighbours(&self, index: usize) -> Vec<usize> {
        let mut shared = vec![0_usize; self.profiles.len()];
        for (case, ranking) in
            self.cases.iter().zip(&self.before).filter(|(_, ranking)| ranking.fit >= REAL_MATCH)
        {
            for &(tool, _) in
                ranking.tools.iter().filter(|&&(tool, score)| tool != case.tool && score >= 0.7)
            {
                if tool == index || case.tool == index {
                    shared[if tool == index { case.tool } else { tool }] += 1;
                }
            }
        }
        let own = self.cases.iter().filter(|case| case.tool == index).count();
        let mut close: Vec<usize> =
            (0..shared.len()).filter(|&tool| shared[tool] >= 2.max(own / 4)).collect();
        close.sort_by_key(|&tool| std::cmp::Reverse(shared[tool]));
        close
    }
}

fn rank(profiles: &[Profile], cases: &[Usage<'_>]) -> Vec<Ranking> {
    let vectors = Vectors::default();
    let judge = Judge::new(profiles, &[], &vectors);
    let ranked = cases
        .par_chunks(cases.len().div_ceil(rayon::current_num_threads()).max(1))
        .flat_map_iter(|cases| {
            let mut ranker = judge.ranker(&vectors);
            cases.iter().map(move |case| ranker.rank(case.request, SHORTLIST))
        });
    ranked.collect()
}
