//! Fits what matters most about one tool into the budget.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;
use toolhone_base::Tokenizer;

use super::card::{Card, Overrun};
use super::details::{Siblings, Weighed};
use super::params::Parameters;
use super::phrases::{Bond, Phrase, Role, is_skill_like};
use super::warnings::is_cautious;
use crate::text;
use crate::tokens::CountTokens;
use crate::tool::Tool;

/// The optional parameters that come before further sentences.
const FIRST_OPTIONAL: usize = 1;

pub struct Draft<'a> {
    tool: &'a Tool,
    phrases: Vec<Phrase>,
    parameters: Parameters<'a>,
    tokenizer: Tokenizer,
    budget: usize,
    original_tokens: usize,
    choice: Choice<'a>,
    is_skill: bool,
    weighed: Weighed,
}

/// What a draft holds so far.
#[derive(Clone, Default)]
struct Choice<'a> {
    /// For each phrase, which of its forms.
    forms: Vec<Option<usize>>,
    optional: Vec<&'a str>,
    selector_values: usize,
}

impl<'a> Draft<'a> {
    pub fn new(tool: &'a Tool, phrases: &[Phrase], tokenizer: Tokenizer, budget: usize) -> Self {
        let is_kept =
            |phrase: &Phrase| matches!(phrase.role, Role::Lead | Role::Warning | Role::Deprecation);
        let mut phrases = phrases.to_vec();
        let essential = phrases.iter().filter(|phrase| is_kept(phrase)).count();
        if let Some(lead) = phrases.first_mut().filter(|_| essential > 0) {
            shorten_unbroken(
                lead,
                tokenizer,
                budget.saturating_sub(tokenizer.count(&tool.name) + 8).max(budget / 4),
            );
        }
        let forms = phrases.iter().map(|phrase| is_kept(phrase).then_some(0)).collect();
        let parameters = Parameters::of(tool.schema());
        let original_tokens = tokenizer.count(tool.description().trim());
        let is_skill = is_skill_like(tool, &phrases);
        Draft {
            is_skill,
            weighed: Weighed::new(&phrases, is_skill, tokenizer),
            tool,
            phrases,
            parameters,
            tokenizer,
            budget,
            original_tokens,
            choice: Choice { forms, ..Choice::default() },
        }
    }

    /// Those most used first; then those that are this tool's own before the server's usual ones.
    pub fn order_optional(
        &mut self,
        usage: Option<&HashMap<String, u64>>,
        siblings: &Siblings<'_>,
    ) {
        self.parameters.optional.sort_by_key(|(name, _)| {
            (Reverse(usage.and_then(|usage| usage.get(*name))), siblings.is_usual(name))
        });
    }

    pub fn fill(&mut self, siblings: &Siblings<'_>, alike: &[&Tool]) -> Card {
        self.tell_apart(alike);
        let overrun = self.overrun();
        if overrun.is_some() {
            // Over the budget in any case, the card had better say what the tool does.
            let lead = self.phrases.first().map_or(&[][..], |lead| &lead.forms);
            let brief = lead.iter().rposition(|form| self.tokenizer.count(form) <= self.budget / 3);
            self.choice.forms.iter_mut().take(1).for_each(|form| *form = brief.max(*form));
        }
        let with_role = |role| self.phrases.iter().positions(|it| it.role == role).collect_vec();
        let [leads, warnings, redirects, triggers] =
            [Role::Lead, Role::Warning, Role::Redirect, Role::Trigger].map(with_role);
        if let Some(&trigger) = triggers.first().filter(|_| self.is_skill) {
            // What makes a model pick a skill comes before the rest of its summary.
            self.try_form(trigger, 0);
            warnings.iter().for_each(|&index| self.lengthen(index, usize::MAX));
            while self.add_best_detail(siblings, &[]) {}
            return Card { overrun, ..self.card(&self.choice) };
        }
        leads.iter().for_each(|&index| self.lengthen(index, self.budget / 3));
        if let Some(&first) = redirects.first() {
            self.try_form(first, 0);
        }
        self.name_selector_values();
        warnings.iter().chain(&leads).for_each(|&index| self.lengthen(index, usize::MAX));
        for index in redirects {
            self.try_form(index, 0);
        }
        self.add_optional(FIRST_OPTIONAL);
        while self.add_best_detail(siblings, &[]) {}
        self.add_optional(usize::MAX);
        Card { overrun, ..self.card(&self.choice) }
    }

    fn overrun(&self) -> Option<Overrun> {
        if self.tokens(&self.choice) <= self.budget {
            return None;
        }
        let mut unwarned = self.choice.clone();
        let warnings = unwarned
            .forms
            .iter_mut()
            .zip(&self.phrases)
            .filter(|(_, phrase)| matches!(phrase.role, Role::Warning | Role::Deprecation));
        warnings.for_each(|(form, _)| *form = None);
        Some(match self.parameters.required.len() {
            _ if self.tokens(&unwarned) <= self.budget => Overrun::Warning,
            0 => Overrun::LongName,
            _ => Overrun::RequiredParameters,
        })
    }

    /// Takes the shortest form that none of the `alike` tools has, even if that costs the budget.
    fn tell_apart(&mut self, alike: &[&Tool]) {
        let words = |text: &str| text::words(text).join(" ");
        let alike = alike.iter().map(|other| words(other.description())).collect_vec();
        let is_distinct = |form: &String| alike.iter().all(|other| !other.contains(&words(form)));
        let phrases = self.phrases.iter().enumerate().filter(|_| !alike.is_empty());
        let distinct =
            phrases.filter_map(|(at, it)| Some((at, it.forms.iter().position(is_distinct)?)));
        let distinct = distinct.collect_vec();
        if !distinct.iter().any(|&(index, form)| self.try_form(index, form)) {
            let shortest = distinct.iter().min_by_key(|it| self.phrases[it.0].forms[it.1].len());
            shortest.into_iter().for_each(|&(index, form)| self.choice.forms[index] = Some(form));
        }
    }

    /// Takes the longest form that fits and has at most `tokens`.
    fn lengthen(&mut self, index: usize, tokens: usize) {
        for form in (0..self.phrases[index].forms.len()).rev() {
            if self.tokenizer.count(&self.phrases[index].forms[form]) <= tokens
                && self.try_form(index, form)
            {
                return;
            }
        }
    }

    fn try_form(&mut self, index: usize, form: usize) -> bool {
        self.choice.forms[index] >= Some(form)
            || self.try_change(|choice| choice.forms[index] = Some(form))
    }

    fn try_change(&mut self, change: impl FnOnce(&mut Choice<'a>)) -> bool {
        let mut changed = self.choice.clone();
        change(&mut changed);
        let fits = self.tokens(&changed) <= self.budget;
        if fits {
            self.choice = changed;
        }
        fits
    }

    fn name_selector_values(&mut self) {
        let values = self.parameters.selector.as_ref().map_or(0, |(_, values)| values.len());
        // A single value followed by "…" would say too little to be worth its tokens.
        let _ = (2..=values.min(self.budget))
            .rev()
            .any(|count| self.try_change(|choice| choice.selector_values = count));
    }

    fn add_optional(&mut self, up_to: usize) {
        for (name, _) in
            self.parameters.optional.clone().into_iter().take(up_to.min(self.budget * 2))
        {
            if !self.choice.optional.contains(&name) {
                self.try_change(|choice| choice.optional.push(name));
            }
        }
    }

    /// Adds or lengthens the phrase that is worth most, if any fits.
    fn add_best_detail(&mut self, siblings: &Siblings<'_>, wanted: &[String]) -> bool {
        let said = self.card(&self.choice).text(&self.tool.name);
        let room = self.budget.saturating_sub(self.tokenizer.count(&said));
        let options = self.weighed.options(&self.choice.forms, &said, room, siblings, wanted);
        options.into_iter().any(|(index, form)| self.try_form(index, form))
    }

    /// The TL;DR within a larger budget, which goes first to the `wanted` terms.
    pub fn grow(&mut self, budget: usize, siblings: &Siblings<'_>, wanted: &[String]) -> String {
        self.budget = budget;
        while self.add_best_detail(siblings, wanted) {}
        self.card(&self.choice).tldr
    }

    fn tokens(&self, choice: &Choice<'_>) -> usize {
        self.tokenizer.count(&self.card(choice).text(&self.tool.name))
    }

    fn card(&self, choice: &Choice<'_>) -> Card {
        let chosen = |wanted: &dyn Fn(&Phrase) -> bool| {
            let taken = self.phrases.iter().zip(&choice.forms).filter(|(phrase, _)| wanted(phrase));
            joined(
                taken.filter_map(|(phrase, form)| {
                    Some((phrase.forms[(*form)?].as_str(), phrase.bond))
                }),
            )
        };
        let original = self.tool.description().trim();
        let is_longer = |tldr: &str| {
            tldr.len() > original.len() || self.tokenizer.count(tldr) > self.original_tokens
        };
        let mut quick_params = self.parameters.line(&choice.optional, choice.selector_values);
        let mut tldr = chosen(&|_| true);
        if is_longer(&tldr) {
            // A parameter's warning moves to the parameters, so that the TL;DR never grows.
            let warnings = chosen(&|phrase| phrase.in_schema);
            if !warnings.is_empty() {
                quick_params = format!("{quick_params} ({warnings})");
            }
            tldr = chosen(&|phrase| !phrase.in_schema);
        }
        if is_longer(&tldr) {
            tldr = text::one_line(original);
        }
        if tldr.is_empty() {
            let title = self
                .tool
                .field("title")
                .as_str()
                .or(self.tool.field("annotations")["title"].as_str());
            tldr = format!(
                "{} (no description)",
                text::clip(&text::one_line(title.unwrap_or_default()), 60)
            )
            .trim_start()
            .into();
        }
        Card { tldr, quick_params, overrun: None }
    }
}

fn joined<'a>(phrases: impl Iterator<Item = (&'a str, Bond)>) -> String {
    let mut joined = String::new();
    for (phrase, bond) in phrases {
        match joined.chars().last() {
            None => {}
            Some(_) if bond == Bond::Item => joined.push_str(", "),
            Some(last) if text::is_cjk(last) || last == '）' => joined.push('。'),
            Some('?' | '？') => joined.push(' '),
            Some(_) => joined.push_str(". "),
        }
        joined.push_str(phrase);
    }
    joined
}

/// A lead with no place to cut, and too long for any card, is the one thing cut in mid-phrase.
fn shorten_unbroken(lead: &mut Phrase, tokenizer: Tokenizer, room: usize) {
    let shortest = &lead.forms[0];
    if lead.role != Role::Lead || is_cautious(shortest) || tokenizer.count(shortest) <= room {
        return;
    }
    let spaced = shortest[..shortest.floor_char_boundary(80)].contains(' ');
    let ends = shortest
        .char_indices()
        .take(room * 12)
        .filter(|&(_, c)| c == ' ' || !spaced)
        .map(|(at, _)| at);
    let cuts = ends
        .map(|end| format!("{}…", &shortest[..end]))
        .take_while(|cut| tokenizer.count(cut) <= room);
    let cuts: Vec<String> = cuts.skip(2).collect();
    lead.forms.splice(0..0, cuts);
}
