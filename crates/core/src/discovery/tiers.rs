//! Which tools are always loaded.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use toolhone_base::{Tier, ToolId, settings};

use crate::stats::Rate;
use crate::teacher::{Study, Verdict};
use crate::tool::Tool;
use crate::trials::Trials;

/// The tools that usage has made core. It is kept, since a tool between the bounds keeps its tier.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Tiers {
    core: BTreeSet<ToolId>,
}

/// What keeps a tool from moving.
#[derive(Default)]
struct Holds<'a> {
    /// Hiding these would make their underuse worse.
    underused: HashSet<&'a ToolId>,
    /// Moving these either way would change what the control arm sees.
    on_trial: HashSet<&'a ToolId>,
}

impl Tiers {
    pub fn after(&self, study: &Study<'_>, trials: &Trials, settings: &settings::Tiers) -> Tiers {
        let underused =
            study.teaching.with_verdict(Verdict::Underused).map(|it| &it.tool).collect();
        let holds = Holds { underused, on_trial: trials.on_trial() };
        self.revised(&study.catalog.tools, &study.sessions_by_tool(), &holds, settings)
    }

    pub fn of(&self, tool: &Tool) -> Tier {
        let by_usage = if self.core.contains(&tool.id) { Tier::Core } else { Tier::Specialized };
        if tool.is_explicit_only() {
            Tier::Internal
        } else {
            tool.guidance.tier.unwrap_or(by_usage)
        }
    }

    /// `sessions` has, for each tool, the sessions that called it out of all.
    fn revised(
        &self,
        tools: &[Tool],
        sessions: &[Rate],
        holds: &Holds<'_>,
        settings: &settings::Tiers,
    ) -> Tiers {
        let is_held = |tool: &Tool| {
            self.core.contains(&tool.id)
                && (holds.underused.contains(&tool.id) || holds.on_trial.contains(&tool.id))
        };
        let earns =
            |tool: &Tool, sessions: Rate| match (sessions.share(), self.core.contains(&tool.id)) {
                (None, was_core) => was_core,
                (Some(share), true) => share >= settings.specialized_below.0,
                (Some(share), false) => {
                    share > settings.core_above.0
                        && !holds.on_trial.contains(&tool.id)
                        && !tool.is_deprecated()
                }
            };
        let free = tools
            .iter()
            .zip(sessions)
            .filter(|(it, _)| it.guidance.tier.is_none() && (!it.is_learnt || it.is_traced()));
        let mut candidates =
            free.filter(|(tool, rate)| is_held(tool) || earns(tool, **rate)).collect_vec();
        candidates.sort_by_key(|(tool, sessions)| (!is_held(tool), Reverse(sessions.count)));
        let declared = tools.iter().filter(|tool| tool.guidance.tier == Some(Tier::Core)).count();
        let held = candidates.iter().filter(|(tool, _)| is_held(tool)).count();
        candidates.truncate(settings.max_core.saturating_sub(declared).max(held));
        Tiers { core: candidates.into_iter().map(|(tool, _)| tool.id.clone()).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names that are core after a night with these shares, in percent.
    fn night(before: &str, shares: [u64; 3], holds: &Holds<'_>, max_core: usize) -> String {
        let tools =
            ["a", "b", "c"].map(|name| Tool::from_json("s", serde_json::json!({"name": name})));
        let before =
            Tiers { core: before.chars().map(|name| ToolId(format!("s/{name}"))).collect() };
        let settings = settings::Tiers { max_core, ..settings::Tiers::default() };
        let after = before.revised(
            &tools,
            &shares.map(|count| Rate { count, total: 100 }),
            holds,
            &settings,
        );
        after.core.iter().map(|id| &id[2..]).collect()
    }

    #[test]
    fn between_the_bounds_a_tool_keeps_its_tier() {
        assert_eq!(night("", [51, 50, 20], &Holds::default(), 5), "a");
        assert_eq!(night("abc", [50, 20, 19], &Holds::default(), 5), "ab");
        assert_eq!(night("a", [60, 90, 80], &Holds::default(), 2), "bc");
    }

    #[test]
    fn underuse_and_trials_hold_a_tool_in_place() {
        let [a, b] = ["s/a", "s/b"].map(ToolId::from);
        let holds =
            Holds { underused: [&a].into_iter().collect(), on_trial: [&b].into_iter().collect() };
        assert_eq!(night("ab", [0, 0, 90], &holds, 2), "ab");
        assert_eq!(night("", [0, 90, 90], &holds, 5), "c");
    }
}
