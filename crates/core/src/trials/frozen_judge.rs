//! The judge as it was when a trial began, so that nothing that the trial causes can change it.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use toolhone_base::{Result, ToolId, TrialId};

use super::observe::Observer;
use super::tally::SessionRow;
use crate::judge::{Judge, Lesson, Models, Vectors};
use crate::teacher::Study;
use crate::teacher::history::History;
use crate::teacher::judging::Rankings;

#[derive(Serialize, Deserialize)]
pub struct FrozenJudge {
    /// In the judge's order.
    pub tools: Vec<ToolId>,
    judge: Judge,
}

/// A phase of a trial, and its tool.
pub struct Watch {
    pub phase: TrialId,
    /// The tool's position in the catalog, and for the judge.
    pub tool: usize,
    pub judged_as: usize,
}

impl FrozenJudge {
    /// It learns the misses too: a tool that is seldom called has few successes to be known by.
    pub fn of(study: &Study<'_>) -> Result<Self> {
        let lessons =
            study.cases().iter().map(|&case| Lesson { weight: 1.0, ..case }).collect_vec();
        let tools = study.catalog.tools.iter().map(|tool| tool.id.clone()).collect();
        Ok(FrozenJudge { tools, judge: Judge::with(study.models, &study.profiles, &lessons)? })
    }

    /// For each watch, the rows of its exposed sessions in `history`.
    pub fn observe(
        &self,
        history: &History,
        models: &dyn Models,
        watches: &[&Watch],
    ) -> Result<Vec<Vec<SessionRow>>> {
        let exposures = watches.iter().filter_map(|watch| history.exposures.get(&watch.phase));
        let requests = exposures.flatten().flat_map(|&(session, ..)| history.requests_of(session));
        let texts = requests.map(|request| request.text).filter(|&text| text != 0);
        let texts = texts.sorted_unstable().dedup().collect_vec();
        let vectors = match self.judge.uses_embeddings() {
            true => models.vectors(texts.iter().map(|&text| history.texts.get(text)).collect())?,
            false => Vectors::default(),
        };
        let rankings = &Rankings::of(history, &texts, &self.judge, &vectors);
        let rows = |&&Watch { ref phase, tool, judged_as }: &&Watch| {
            Observer { history, tool: tool as u32, judged_as, rankings }.exposed(phase)
        };
        Ok(watches.iter().map(rows).collect())
    }
}
