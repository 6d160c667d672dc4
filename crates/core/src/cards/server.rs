//! Cards, made for a whole server at once so that they tell its tools apart.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use toolhone_base::{Tokenizer, ToolId};

use super::card::Card;
use super::details::Siblings;
use super::fitting::Draft;
use super::levels::{View, definition_tokens};
use super::phrases::{Phrase, is_skill_like, phrases};
use super::triggers;
use crate::tokens::CountTokens;
use crate::tool::Tool;

/// How many calls of a tool passed each parameter, by tool id.
pub type ParameterUse = HashMap<ToolId, HashMap<String, u64>>;

/// Of a skill's whole definition.
const WORTHWHILE_SAVING: f64 = 0.3;

pub struct Server<'a> {
    pub tools: &'a [Tool],
    phrases: Vec<Vec<Phrase>>,
    pub siblings: Siblings<'a>,
    usage: &'a ParameterUse,
    tokenizer: Tokenizer,
}

impl<'a> Server<'a> {
    pub fn new(tools: &'a [Tool], usage: &'a ParameterUse, tokenizer: Tokenizer) -> Self {
        let phrases = phrases(tools);
        Server { tools, siblings: Siblings::of(tools, &phrases), phrases, usage, tokenizer }
    }

    /// One for each tool, with the draft from which it can grow.
    pub fn cards(&self, budget: usize) -> Vec<(Card, Draft<'a>)> {
        let tools = self.tools;
        let first = |index| {
            // The card of a short skill would otherwise be nearly all of it.
            let budget =
                self.worthwhile_budget(index).map_or(budget, |it| it.clamp(budget * 3 / 4, budget));
            self.card(index, budget, &[])
        };
        let mut cards: Vec<_> = (0..tools.len()).into_par_iter().map(first).collect();
        let by_tldr = (0..cards.len()).into_group_map_by(|&index| cards[index].0.tldr.clone());
        for alike in by_tldr.values().filter(|alike| alike.len() > 1) {
            for &index in alike {
                let differs = |other: &&Tool| other.description() != tools[index].description();
                let others = alike.iter().map(|&other| &tools[other]).filter(differs);
                cards[index] = self.card(index, budget, &others.collect_vec());
            }
        }
        cards
    }

    /// The budget at which a skill's card still saves a good part of its whole definition. Its
    /// description is all that a card can shorten.
    pub fn worthwhile_budget(&self, index: usize) -> Option<usize> {
        let (tool, tokenizer) = (&self.tools[index], self.tokenizer);
        is_skill_like(tool, &self.phrases[index]).then(|| {
            let whole = definition_tokens(&tool.name, &View::original(tool), tokenizer);
            let uncut = Card {
                tldr: tool.description().into(),
                quick_params: "none".into(),
                overrun: None,
            };
            tokenizer
                .count(&uncut.text(&tool.name))
                .saturating_sub((whole as f64 * WORTHWHILE_SAVING) as usize)
        })
    }

    /// It says something that none of the `alike` tools does.
    fn card(&self, index: usize, budget: usize, alike: &[&Tool]) -> (Card, Draft<'a>) {
        let tool = &self.tools[index];
        let mut draft = Draft::new(tool, &self.phrases[index], self.tokenizer, budget);
        draft.order_optional(self.usage.get(&tool.id), &self.siblings);
        (draft.fill(&self.siblings, alike), draft)
    }

    pub fn trigger_phrases(&self, index: usize) -> Vec<String> {
        let phrases = &self.phrases[index];
        triggers::trigger_phrases(phrases, is_skill_like(&self.tools[index], phrases))
    }
}
