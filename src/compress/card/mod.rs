//! Cards, made for a whole server at once so that they tell its tools apart.

mod draft;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::params::Parameters;
use super::phrases::phrases;
use crate::model::{Tool, named_enum};
use crate::text;
use crate::tokens::Tokenizer;
use draft::Draft;

/// How many calls of a tool passed each parameter, by tool id.
pub type ParameterUse = HashMap<String, HashMap<String, u64>>;

named_enum! {
    /// Why a card is over its budget.
    Overrun {
        Warning = "safety_warning",
        RequiredParameters = "required_parameters",
        LongName = "long_name",
        Edited = "edited",
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Card {
    pub tldr: String,
    pub quick_params: String,
    pub overrun: Option<Overrun>,
}

impl Card {
    /// The two lines that the budget covers.
    pub fn text(&self, name: &str) -> String {
        format!("{name}: {}\nParams: {}", self.tldr, self.quick_params)
    }
}

/// What the tools of one server have in common.
struct Siblings<'a> {
    count: usize,
    terms: HashMap<String, usize>,
    parameters: HashMap<&'a str, usize>,
}

/// A card for each tool of one server.
pub fn cards(
    tools: &[Tool],
    usage: &ParameterUse,
    tokenizer: Tokenizer,
    budget: usize,
) -> Vec<Card> {
    let phrases = phrases(tools);
    let mut siblings =
        Siblings { count: tools.len(), terms: HashMap::default(), parameters: HashMap::default() };
    for (tool, phrases) in tools.iter().zip(&phrases) {
        let terms: HashSet<String> =
            phrases.iter().flat_map(|phrase| text::terms(phrase.whole())).collect();
        terms.into_iter().for_each(|term| *siblings.terms.entry(term).or_default() += 1);
        Parameters::of(tool.schema())
            .optional
            .iter()
            .for_each(|(name, _)| *siblings.parameters.entry(name).or_default() += 1);
    }
    let fit = |index: usize, twins: &[&Tool]| {
        let mut draft = Draft::new(&tools[index], &phrases[index], tokenizer, budget);
        draft.order_optional(usage.get(&tools[index].id), &siblings);
        draft.fill(&siblings, twins)
    };
    let mut cards: Vec<Card> =
        (0..tools.len()).into_par_iter().map(|index| fit(index, &[])).collect();
    let mut by_tldr: HashMap<String, Vec<usize>> = HashMap::default();
    cards
        .iter()
        .enumerate()
        .for_each(|(index, card)| by_tldr.entry(card.tldr.clone()).or_default().push(index));
    for alike in by_tldr.values().filter(|alike| alike.len() > 1) {
        for &index in alike {
            let differs = |other: &&Tool| other.description() != tools[index].description();
            cards[index] = fit(
                index,
                &alike.iter().map(|&other| &tools[other]).filter(differs).collect::<Vec<_>>(),
            );
        }
    }
    cards
}
