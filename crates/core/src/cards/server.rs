//! Cards, made for a whole server at once so that they tell its tools apart.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use toolhone_base::{Tokenizer, ToolId};

use super::card::Card;
use super::fitting::{Draft, Siblings};
use super::phrases::phrases;
use crate::tool::Tool;

/// How many calls of a tool passed each parameter, by tool id.
pub type ParameterUse = HashMap<ToolId, HashMap<String, u64>>;

/// A card for each tool of one server.
pub fn cards(
    tools: &[Tool],
    usage: &ParameterUse,
    tokenizer: Tokenizer,
    budget: usize,
) -> Vec<Card> {
    let phrases = phrases(tools);
    let siblings = Siblings::of(tools, &phrases);
    let fit = |index: usize, others: &[&Tool]| {
        let mut draft = Draft::new(&tools[index], &phrases[index], tokenizer, budget);
        draft.order_optional(usage.get(&tools[index].id), &siblings);
        draft.fill(&siblings, others)
    };
    let mut cards: Vec<Card> =
        (0..tools.len()).into_par_iter().map(|index| fit(index, &[])).collect();
    let by_tldr = (0..cards.len()).into_group_map_by(|&index| cards[index].tldr.clone());
    for alike in by_tldr.values().filter(|alike| alike.len() > 1) {
        for &index in alike {
            let differs = |other: &&Tool| other.description() != tools[index].description();
            let others = alike.iter().map(|&other| &tools[other]).filter(differs);
            cards[index] = fit(index, &others.collect_vec());
        }
    }
    cards
}
