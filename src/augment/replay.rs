//! Replays past requests against descriptions alone, to see what a draft wins and steals.

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::vocabulary::Usage;
use crate::judge::{Judge, Profile, Ranking, SHORTLIST, Vectors};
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
    profiles: Vec<Profile>,
    cases: &'a [Usage<'a>],
    before: Vec<Ranking>,
}

impl<'a> Replay<'a> {
    pub fn new(tools: &[Tool], cases: &'a [Usage<'a>]) -> Self {
        // Without the manifest, which an agent does not read.
        let profiles: Vec<Profile> = tools
            .par_iter()
            .map(|tool| Profile::described(tool, tool.description(), tool.schema()))
            .collect();
        Replay { before: rank(&profiles, cases), profiles, cases }
    }

    /// Also gives the stolen requests.
    pub fn score(&self, index: usize, tool: &Tool, text: &str) -> (Score, Vec<&'a str>) {
        let mut profiles = self.profiles.clone();
        profiles[index] = Profile::described(tool, text, tool.schema());
        let (mut wins, mut stolen) = (0, Vec::new());
        for ((case, before), after) in
            self.cases.iter().zip(&self.before).zip(rank(&profiles, self.cases))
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
