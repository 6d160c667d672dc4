//! What the words of a draft win and steal, by the built-in judge. It needs no model.

use std::cmp::Reverse;

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::judge::{Lesson, Profile, Rewording};
use crate::tool::Tool;

/// The share of the best score at which a model might well choose a tool instead.
const NEARLY_CHOSEN: f32 = 0.7;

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

/// The requests that go to a tool under a new text, and did not before.
pub struct Taken<'a> {
    pub won: Vec<&'a str>,
    pub stolen: Vec<&'a str>,
}

impl Taken<'_> {
    pub fn score(&self) -> Score {
        Score { wins: self.won.len(), steals: self.stolen.len() }
    }
}

pub struct Screen<'a> {
    tools: usize,
    cases: &'a [Lesson<'a>],
    rewording: Rewording<'a>,
}

impl<'a> Screen<'a> {
    pub fn new(tools: &[Tool], cases: &'a [Lesson<'a>]) -> Self {
        // Without the manifest, which an agent does not read.
        let described = |tool| Profile::described(tool, Tool::description(tool), tool.schema());
        let requests = cases.iter().map(|case| case.request).collect();
        let rewording = Rewording::new(tools.par_iter().map(described).collect(), requests);
        Screen { tools: tools.len(), cases, rewording }
    }

    pub fn drawn(&self, index: usize, tool: &Tool, text: &str) -> Taken<'a> {
        let drawn = self.rewording.drawn(index, &Profile::described(tool, text, tool.schema()));
        let (mut won, mut stolen) = (Vec::new(), Vec::new());
        for (position, _) in drawn.into_iter().filter(|&(_, fit)| fit >= REAL_MATCH) {
            let (case, before) = (self.cases[position], &self.rewording.before[position]);
            won.extend((case.tool == index).then_some(case.request));
            stolen.extend((before.best() == Some(case.tool)).then_some(case.request));
        }
        Taken { won, stolen }
    }

    pub fn requests_of(&self, index: usize) -> impl Iterator<Item = &'a str> {
        self.cases.iter().filter(move |case| case.tool == index).map(|case| case.request)
    }

    /// The tools that share requests with this one, the closest first: it is nearly chosen for
    /// theirs, or they for its.
    pub fn neighbours(&self, index: usize) -> Vec<usize> {
        let mut shared = vec![0_usize; self.tools];
        for (case, ranking) in self.cases.iter().zip(&self.rewording.before) {
            let close = ranking
                .tools
                .iter()
                .filter(|it| it.1 >= NEARLY_CHOSEN && ranking.fit >= REAL_MATCH);
            for &(tool, _) in close.filter(|it| (it.0 == index) != (case.tool == index)) {
                shared[if tool == index { case.tool } else { tool }] += 1;
            }
        }
        let its = self.cases.iter().filter(|case| case.tool == index).count();
        let close = shared.iter().positions(|&count| count >= 2.max(its / 4));
        close.sorted_by_key(|&tool| Reverse(shared[tool])).collect()
    }
}
