//! Which further phrase of a description is worth most to its card.

use foldhash::HashSet;
use itertools::Itertools;
use toolhone_base::Tokenizer;

use super::params::Parameters;
use super::phrases::{Bond, Phrase, Role};
use crate::text;
use crate::tokens::CountTokens;
use crate::tool::Tool;

/// These were chosen on the skills that `docs/measurements.md` names. Each is against a new term.
const WANTED_TERM: f64 = 3.0;
const REPEATED_TERM: f64 = 0.1;
/// A skill's pointer to another has the words of that one's requests.
const POINTER: f64 = 0.1;

/// Phrases that are weighed; later ones seldom say what a tool is for. A skill's triggers are many.
const WEIGHED: usize = 16;
const WEIGHED_OF_A_SKILL: usize = 64;

/// A parameter that no more tools than this share is not yet a habit of their server.
const FEW_SIBLINGS: usize = 4;

/// The phrases of one tool, measured once.
pub struct Weighed {
    phrases: Vec<Candidate>,
    is_skill: bool,
}

struct Candidate {
    /// The phrase that it cannot stand without.
    needs: Option<usize>,
    standing: f64,
    /// The tokens and the distinct terms of each form.
    forms: Vec<(usize, Vec<String>)>,
}

impl Weighed {
    pub fn new(phrases: &[Phrase], is_skill: bool, tokenizer: Tokenizer) -> Weighed {
        let candidate = |(index, phrase): (usize, &Phrase)| {
            let needs = match phrase.bond {
                Bond::None => None,
                Bond::Leans => index.checked_sub(1),
                Bond::Item => phrases[..index].iter().rposition(|it| it.bond != Bond::Item),
            };
            let standing = match phrase.role {
                Role::Trigger => 1.0,
                Role::Redirect if is_skill => POINTER,
                _ => 1.0 / (1.0 + index as f64 / 4.0),
            };
            let measured = |form: &String| {
                (
                    tokenizer.count(form) + 1,
                    text::terms(form).into_iter().sorted().dedup().collect(),
                )
            };
            Candidate { needs, standing, forms: phrase.forms.iter().map(measured).collect() }
        };
        let most = if is_skill { WEIGHED_OF_A_SKILL } else { WEIGHED };
        Weighed {
            phrases: phrases.iter().enumerate().take(most).map(candidate).collect(),
            is_skill,
        }
    }

    /// Each phrase and form that may fit in `room` and brings words that set the tool apart, the best first.
    pub fn options(
        &self,
        taken: &[Option<usize>],
        said: &str,
        room: usize,
        siblings: &Siblings<'_>,
        wanted: &[String],
    ) -> Vec<(usize, usize)> {
        let said: HashSet<String> = text::terms(said).into_iter().collect();
        let value = |term: &String| {
            let (rarity, is_said) = (siblings.rarity(term), said.contains(term));
            let weight = if wanted.contains(term) { WANTED_TERM } else { 1.0 };
            match (self.is_skill, is_said) {
                (true, true) => rarity.sqrt() * REPEATED_TERM,
                (true, false) => rarity.sqrt() * weight,
                (false, true) => 0.0,
                (false, false) => rarity * weight,
            }
        };
        let mut options = Vec::new();
        for (index, phrase) in self.phrases.iter().enumerate() {
            if phrase.needs.is_some_and(|needed| taken[needed].is_none()) {
                continue;
            }
            let paid = taken[index].map_or(0, |form| phrase.forms[form].0);
            let longer =
                phrase.forms.iter().enumerate().filter(|(form, _)| Some(*form) > taken[index]);
            for (form, (tokens, terms)) in longer {
                let cost = tokens.saturating_sub(paid).max(1);
                // A tool's sentences are few and long, and would lose to every short remark.
                let price = if self.is_skill { cost as f64 } else { (cost as f64).sqrt() };
                let had = taken[index].map_or(&[][..], |form| &phrase.forms[form].1);
                let worth = phrase.standing
                    * terms.iter().filter(|it| !had.contains(it)).map(value).sum::<f64>()
                    / price;
                options.extend((worth > 0.0 && cost <= room + 1).then_some((worth, index, form)));
            }
        }
        options.sort_by(|a, b| b.0.total_cmp(&a.0));
        options.into_iter().map(|(_, index, form)| (index, form)).collect()
    }
}

/// What the tools of one server have in common.
pub struct Siblings<'a> {
    count: usize,
    terms: std::collections::HashMap<String, usize>,
    parameters: std::collections::HashMap<&'a str, usize>,
}

impl<'a> Siblings<'a> {
    pub fn of(tools: &'a [Tool], phrases: &[Vec<Phrase>]) -> Self {
        let terms = phrases
            .iter()
            .flat_map(|its| its.iter().flat_map(|it| text::terms(it.whole())).unique());
        let optional = tools.iter().flat_map(|tool| Parameters::of(tool.schema()).optional);
        Siblings {
            count: tools.len(),
            terms: terms.counts(),
            parameters: optional.counts_by(|it| it.0),
        }
    }

    fn rarity(&self, term: &str) -> f64 {
        (1.0 + self.count as f64 / self.terms.get(term).map_or(1.0, |&count| count as f64)).ln()
    }

    /// Whether a parameter is a habit of the server, and none of one tool's own.
    pub fn is_usual(&self, parameter: &str) -> bool {
        self.parameters
            .get(parameter)
            .is_some_and(|&tools| tools > FEW_SIBLINGS.max(self.count / 2))
    }
}
