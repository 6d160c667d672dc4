//! The manifest's keywords, triggers and rules, matched against a request.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::shape::Shape;
use crate::guidance::{Guidance, Rule};
use crate::text::{self, listed, when};
use crate::tool_name::ToolName;

/// Words that may stand anywhere in a phrase, or nowhere.
const FILLERS: &str = "a an the this that my our it is are was were has have been s";
/// A long text is read at both ends.
const BYTES_AT_EACH_END: usize = 10_000;
/// A request is like an example when they have this share of words in common.
const ALIKE: f32 = 0.6;

/// A text as stems, in order.
#[derive(Default, Serialize, Deserialize, PartialEq)]
pub struct Stems(Vec<String>);

impl Stems {
    pub fn of(written: &str) -> Stems {
        let head = written.floor_char_boundary(BYTES_AT_EACH_END);
        let tail = written.floor_char_boundary(written.len().saturating_sub(BYTES_AT_EACH_END));
        let words = match head < tail {
            true => [text::words(&written[..head]), text::words(&written[tail..])].concat(),
            false => text::words(written),
        };
        Stems(
            words
                .iter()
                .filter(|word| !listed(FILLERS, word))
                .map(|word| text::stem(word))
                .collect(),
        )
    }

    /// Whole words in order, with at most one other between two of them.
    fn contains(&self, phrase: &Stems) -> bool {
        let Some((first, rest)) = phrase.0.split_first() else { return false };
        let follows = |at: usize, stem: &String| {
            (at + 1..=at + 2).find(|&next| self.0.get(next) == Some(stem))
        };
        let mut starts = (0..self.0.len()).filter(|&at| self.0[at] == *first);
        starts.any(|at| rest.iter().try_fold(at, follows).is_some())
    }

    fn meaningful(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|stem| !text::is_stop_word(stem))
    }

    fn shared_with(&self, other: &Stems) -> usize {
        self.meaningful().filter(|stem| other.0.contains(stem)).count()
    }

    /// The share of the shorter text that the longer has. One word in common is chance.
    fn likeness(&self, other: &Stems) -> f32 {
        let sizes = [self, other].map(|stems| stems.meaningful().count());
        let shared = self.shared_with(other).min(other.shared_with(self));
        if shared < 2 && sizes != [1, 1] {
            0.0
        } else {
            shared as f32 / sizes[0].min(sizes[1]) as f32
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Phrase {
    written: String,
    stems: Stems,
}

fn phrases<'a>(written: impl IntoIterator<Item = &'a String>) -> Vec<Phrase> {
    let all = written.into_iter().map(|it| Phrase { written: it.clone(), stems: Stems::of(it) });
    // "commit" and "commits" are one keyword.
    all.unique_by(|phrase| phrase.stems.0.clone()).collect()
}

/// An entry's guidance, stemmed at night so that a request need not wait for it.
#[derive(Default, Serialize, Deserialize)]
pub struct Signals {
    keywords: Vec<Phrase>,
    output_keywords: Vec<Phrase>,
    use_for: Stems,
    not_for: Vec<Stems>,
    examples: Vec<Phrase>,
    not_examples: Vec<Phrase>,
}

/// What is known of a request and its surroundings.
pub struct Situation<'a> {
    /// The request, then each earlier turn from the latest back.
    pub turns: Vec<Stems>,
    pub output: Stems,
    pub recent_tools: Vec<&'a str>,
    pub shape: Shape,
}

/// What an entry's triggers make of a situation.
#[derive(Default)]
pub struct Fired {
    /// One for each keyword of the request and each other trigger; less for an earlier turn's.
    pub strength: f32,
    /// Its one keyword is at odds with what the entry is for.
    pub disagrees: bool,
    /// Of the most confident rule that holds.
    pub rule_confidence: f32,
    /// In the manifest's words, never the user's.
    pub triggers: Vec<String>,
}

impl Signals {
    pub fn of(guidance: &Guidance) -> Signals {
        Signals {
            keywords: phrases(&guidance.keywords),
            output_keywords: phrases(&guidance.output_keywords),
            use_for: Stems::of(&guidance.use_for),
            not_for: guidance.not_for.split([',', ';', '.']).map(Stems::of).collect(),
            examples: phrases(guidance.examples.iter().map(|example| &example.scenario)),
            not_examples: phrases(guidance.not_examples.iter().map(|example| &example.scenario)),
        }
    }

    pub fn has_keywords(&self) -> bool {
        !self.keywords.is_empty()
    }

    pub fn fire(&self, guidance: &Guidance, situation: &Situation<'_>) -> Fired {
        let mut fired = Fired::default();
        let mut turn_of_keyword = None;
        for Phrase { written, stems } in &self.keywords {
            if let Some(age) = situation.turns.iter().position(|turn| turn.contains(stems)) {
                fired.strength += 0.5_f32.powi(age as i32);
                let earlier = when(age > 0, " in an earlier turn");
                fired.triggers.push(format!("keyword `{written}`{earlier}"));
                turn_of_keyword = Some(&situation.turns[age]);
            }
        }
        for keyword in
            self.output_keywords.iter().filter(|keyword| situation.output.contains(&keyword.stems))
        {
            fired.strength += 1.0;
            fired.triggers.push(format!("`{}` in recent output", keyword.written));
        }
        let was_used = |tool: &String| situation.recent_tools.contains(&bare_name(tool));
        for tools in guidance
            .after_tools
            .iter()
            .filter(|tools| !tools.is_empty() && tools.iter().all(was_used))
        {
            fired.strength += 1.0;
            fired.triggers.push(format!("{} used lately", text::series(tools, 6)));
        }
        fired.disagrees =
            fired.triggers.len() == 1 && turn_of_keyword.is_some_and(|turn| !self.agrees(turn));
        let holding = guidance.rules.iter().filter(|rule| holds(rule, situation));
        if let Some(rule) = holding.max_by(|a, b| a.confidence.total_cmp(&b.confidence)) {
            fired.rule_confidence = rule.confidence;
            fired.triggers.push(in_words(rule));
        }
        fired
    }

    fn agrees(&self, request: &Stems) -> bool {
        let against =
            self.not_for.iter().map(|clause| clause.shared_with(request)).max().unwrap_or(0);
        match self.use_for.0.is_empty() {
            true => against < 2,
            false => self.use_for.shared_with(request) >= against.max(1),
        }
    }

    /// The not-example that the request is more like than any example.
    pub fn veto(&self, request: &Stems) -> Option<&str> {
        fn nearest<'a>(phrases: &'a [Phrase], request: &Stems) -> Option<(f32, &'a str)> {
            let scored =
                phrases.iter().map(|phrase| (phrase.stems.likeness(request), &*phrase.written));
            scored.max_by(|a, b| a.0.total_cmp(&b.0))
        }
        let (likeness, scenario) =
            nearest(&self.not_examples, request).filter(|(likeness, _)| *likeness >= ALIKE)?;
        nearest(&self.examples, request)
            .is_none_or(|(other, _)| other < likeness)
            .then_some(scenario)
    }
}

/// A tool's name without its server, however a client joins the two.
pub fn bare_name(name: &str) -> &str {
    let name = ToolName::written(name).tool;
    name.split_once('/').map_or(name, |(_, tool)| tool)
}

fn holds(rule: &Rule, situation: &Situation<'_>) -> bool {
    let has_any = |words: &[String]| {
        words.is_empty() || words.iter().any(|word| situation.turns[0].contains(&Stems::of(word)))
    };
    situation.shape.urls >= rule.min_urls
        && situation.shape.items >= rule.min_items
        && has_any(&rule.keywords)
        && has_any(&rule.services)
}

fn in_words(rule: &Rule) -> String {
    let named = |noun: &str, words: &[String]| {
        words.first().map(|first| format!("{noun} such as `{first}`"))
    };
    let least = |number: usize, noun: &str| {
        (number > 0).then(|| format!("{} or more", text::count(number, noun)))
    };
    let conditions = [
        named("a keyword", &rule.keywords),
        named("a service", &rule.services),
        least(rule.min_urls, "URL"),
        least(rule.min_items, "item"),
    ];
    match conditions.into_iter().flatten().collect::<Vec<_>>() {
        none if none.is_empty() => "no other rule holds".into(),
        conditions => format!("rule: {}", text::series(&conditions, 4)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn keywords_match_whole_words_and_their_stems() {
        let has = |request, keyword| Stems::of(request).contains(&Stems::of(keyword));
        assert!(has("check the Logs", "log") && has("what has changed?", "what changed"));
        assert!(has("add a new test file", "new file") && has("履歴を見せて", "履歴"));
        assert!(!has("fix the login page", "log") && !has("a file that is new", "new file"));
    }
}
