//! Labelled requests that a change of wording has lost, by the built-in judge.

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use toolhone_clients::skills::front_matter;
use toolhone_core::Tool;
use toolhone_core::catalog::Catalog;
use toolhone_core::judge::{Judge, Profile, Vectors};
use toolhone_core::labelled::Labelled;
use toolhone_core::text::{self, count};
use toolhone_workspace::Folders;

use super::base::{Base, reworded};
use super::finding::{Finding, Lint};
use crate::catalog::skill_file;

#[derive(Serialize, JsonSchema)]
pub struct Compared {
    /// The wording that today's was compared with.
    pub base: String,
    pub requests: usize,
    /// Tools that are new, or have other words.
    pub reworded: usize,
}

/// What went wrong with a request: the tool whose words are to blame, and the other one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Lost { tool: usize, to: Option<usize> },
    Taken { tool: usize, from: Option<usize> },
}

pub fn check(
    folders: &Folders,
    catalog: &Catalog,
    labelled: &[Labelled],
    base: Base,
) -> (Compared, Vec<Finding>) {
    let file = |tool: &Tool| skill_file(folders, tool);
    // A skill that was edited and not imported again is judged as it is on disk.
    let on_disk =
        |tool: &Tool| Some(reworded(tool, front_matter(&file(tool)?).ok()?.field("description")));
    let now = catalog
        .tools
        .iter()
        .map(|tool| Some(on_disk(tool).unwrap_or(tool.clone())).filter(|it| !it.is_learnt))
        .collect_vec();
    let before = base.tools.into_iter().map(|tool| tool.filter(|it| !it.is_learnt)).collect_vec();
    let is_changed = |tool: usize| {
        now[tool].as_ref().map(Tool::fingerprint) != before[tool].as_ref().map(Tool::fingerprint)
    };
    let [chosen_before, chosen_now] = [&before, &now].map(|tools| {
        let profile = |tool: &Option<Tool>| {
            tool.as_ref().map_or_else(Profile::default, |it| {
                Profile::described(it, it.description(), it.schema())
            })
        };
        let (judge, vectors) = (
            Judge::unschooled(&tools.par_iter().map(profile).collect::<Vec<_>>()),
            Vectors::default(),
        );
        judge
            .rank_all(labelled.iter().map(|it| &*it.request).collect(), &vectors)
            .map(|it| it.best())
            .collect::<Vec<_>>()
    });

    // Any change moves every score a little, so a loss counts only where a changed tool has a part in it.
    let mut losses: BTreeMap<Loss, Vec<&str>> = BTreeMap::new();
    for (label, (before, now)) in labelled.iter().zip(chosen_before.into_iter().zip(chosen_now)) {
        let among = |tools: &[usize], choice: Option<usize>| choice.filter(|it| tools.contains(it));
        let owner = among(&label.tools, before).filter(|_| among(&label.tools, now).is_none());
        let loss = match (owner, now) {
            (Some(tool), to) if is_changed(tool) => Loss::Lost { tool, to },
            (Some(_), Some(tool)) if is_changed(tool) => Loss::Taken { tool, from: owner },
            (None, Some(tool))
                if now != before && label.not.contains(&tool) && is_changed(tool) =>
            {
                Loss::Taken { tool, from: None }
            }
            _ => continue,
        };
        losses.entry(loss).or_default().push(&label.request);
    }
    let finding = |(loss, requests): (Loss, Vec<&str>)| {
        let (id, some) =
            (|tool: usize| &catalog.tools[tool].id, count(requests.len(), "labelled request"));
        let such = format!(
            "{}\"{}\"",
            if requests.len() > 1 { ", such as " } else { ": " },
            text::clip(&text::one_line(&text::quotable(requests[0])), 100)
        );
        let (tool, fault) = match loss {
            Loss::Lost { tool, to } => {
                let winner = to.map_or("no tool".into(), |to| id(to).to_string());
                let fix = "Say again what those requests ask for, or change their labels";
                (
                    tool,
                    Lint::LostRequests
                        .fault(format!("its new wording loses {some} to {winner}{such}"), fix),
                )
            }
            Loss::Taken { tool, from } => {
                let whose =
                    from.map_or("that it is not for".into(), |from| format!("from {}", id(from)));
                let fix = "Narrow its description, or change those labels";
                (
                    tool,
                    Lint::StolenRequests
                        .fault(format!("its new wording takes {some} {whose}{such}"), fix),
                )
            }
        };
        let tool = &catalog.tools[tool];
        let path = file(tool)
            .or_else(|| catalog.files.get(&tool.server).cloned())
            .unwrap_or(folders.manifest_file());
        fault.at(Some(&tool.id), folders.show(&path), None)
    };
    let reworded = (0..now.len()).filter(|&tool| is_changed(tool)).count();
    (
        Compared { base: base.name, requests: labelled.len(), reworded },
        losses.into_iter().map(finding).collect(),
    )
}
