//! Writes a persuasive text for an underused tool, from its original and the evidence.

mod example;
mod facts;
mod replay;

use serde::Serialize;

use crate::error::Result;
use crate::judge::language_model::LanguageModel;
use crate::model::{Tool, named_enum};
use crate::render::Templates;
use crate::text::{self, pattern};
use crate::tokens::Tokenizer;
pub use facts::Facts;
pub use replay::{Replay, Score};

named_enum! {
    /// How an attempt tries to persuade. Each has a template of its name.
    Approach {
        UseCases = "use-cases",
        Contrast = "contrast",
        Metaphor = "metaphor",
    }
}

impl Approach {
    const ALL: [Approach; 3] = [Approach::UseCases, Approach::Contrast, Approach::Metaphor];

    pub fn of_attempt(attempt: u32) -> Self {
        Approach::ALL[attempt.saturating_sub(1) as usize % Approach::ALL.len()]
    }
}

#[derive(Serialize)]
pub struct Draft {
    #[serde(skip)]
    pub text: String,
    pub approach: Approach,
    /// A language model wrote it, and no template.
    pub by_model: bool,
    /// Words of requests went into it.
    #[serde(skip)]
    pub is_from_requests: bool,
    pub replay: Score,
}

pub struct Augmenter<'a> {
    pub templates: &'a Templates,
    pub replay: Replay<'a>,
    pub tokenizer: Tokenizer,
    pub budget: usize,
}

/// Renders every approach with and without evidence, so that a broken template stops a night
/// before it has changed anything.
pub fn check_templates(templates: &Templates) -> Result<()> {
    let mut trials = Approach::ALL
        .iter()
        .flat_map(|approach| [Facts::default(), Facts::sample()].map(|facts| (*approach, facts)));
    trials.try_for_each(|(approach, facts)| render(templates, approach, &facts).map(drop))
}

impl Augmenter<'_> {
    /// The text, reworked while that does better in replay. `Err` holds the score of one that had to
    /// be dropped.
    pub fn draft(
        &self,
        index: usize,
        tool: &Tool,
        mut facts: Facts,
        approach: Approach,
    ) -> Result<Result<Draft, Score>> {
        // The built-in templates have no use for the words of requests, but a person's own may.
        let plain = facts.without_topics();
        let is_from_requests =
            render(self.templates, approach, &facts)? != render(self.templates, approach, &plain)?;
        if !is_from_requests {
            facts = plain;
        }
        let mut text = self.fitted(approach, facts.clone())?;
        let (mut score, mut stolen) = self.replay.score(index, tool, &text);
        let merit =
            |score: Score| (score.is_acceptable(), score.wins as i64 - 2 * score.steals as i64);
        while !stolen.is_empty() {
            let mut best = None;
            for rework in facts.reworks(&stolen, score.is_acceptable()) {
                let reworded = self.fitted(approach, rework.clone())?;
                if reworded == text {
                    continue;
                }
                let replayed = self.replay.score(index, tool, &reworded);
                if merit(replayed.0) > merit(score) {
                    (score, best) = (replayed.0, Some((rework, reworded, replayed.1)));
                }
            }
            let Some(better) = best else { break };
            (facts, text, stolen) = better;
        }
        let draft = Draft { text, approach, by_model: false, is_from_requests, replay: score };
        Ok(if score.is_acceptable() { Ok(draft) } else { Err(score) })
    }

    /// A language model's version of a draft, if it passes every check. `Err` says why not.
    pub fn rewritten(
        &self,
        model: &LanguageModel<'_>,
        index: usize,
        tool: &Tool,
        facts: &Facts,
        approach: Approach,
    ) -> Result<Result<Draft, &'static str>> {
        let given = serde_json::json!(facts.values());
        let Some(text) = model.write(&given, approach.name(), self.budget * 6 / 10)? else {
            return Ok(Err("it gave no usable answer"));
        };
        let text = tidied(&text::printable(&text));
        let known = format!("{} {} {given}", tool.description(), tool.schema()).to_lowercase();
        let claims = pattern!(
            r"(?i-u)[0-9]+(?:\.[0-9]+)?%?|https?://[!-~]+|\b(?:best|most|[a-z]{4,}est|always|never fails|guaranteed?|instant(?:ly)?|perfect(?:ly)?|faster|twice|times)\b"
        );
        let is_invented = |claim: regex::Match<'_>| {
            !known.contains(&claim.as_str().to_lowercase())
                && !text::listed("request suggest interest manifest", claim.as_str())
        };
        let faults = [
            (self.tokenizer.count(&text) > self.budget, "it was over the budget"),
            (
                claims.find_iter(&text).any(is_invented),
                "it made a claim that the original and the logs lack",
            ),
            (
                !facts
                    .warnings
                    .iter()
                    .chain(&facts.example)
                    .all(|kept| text.contains(kept.as_str())),
                "it left out a warning or the example",
            ),
            (!text.to_lowercase().contains("not "), "it did not say when not to use the tool"),
            (
                text::planted_instruction(&text).is_some() || text::redact(&text) != text,
                "it held a secret or an instruction",
            ),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(applies, _)| *applies) {
            return Ok(Err(fault));
        }
        let (replay, _) = self.replay.score(index, tool, &text);
        Ok(if replay.is_acceptable() {
            Ok(Draft { text, approach, by_model: true, is_from_requests: true, replay })
        } else {
            Err("it stole as many requests as it won")
        })
    }

    /// Leaves out the least important facts until the text fits. Warnings always stay.
    fn fitted(&self, approach: Approach, mut facts: Facts) -> Result<String> {
        loop {
            let text = render(self.templates, approach, &facts)?;
            // A file ends with a newline, which some count.
            if self.tokenizer.count(&text) < self.budget || !facts.shorten() {
                return Ok(text);
            }
        }
    }
}

fn render(templates: &Templates, approach: Approach, facts: &Facts) -> Result<String> {
    let name = format!("{approach}.tera");
    let text = tidied(&templates.render(&name, &facts.values())?);
    if text.is_empty() && !facts.is_blank() {
        Err(templates.refusal(&name, None, "the template gives no text"))
    } else {
        Ok(text)
    }
}

/// One line for each paragraph, so that templates can be laid out for reading.
fn tidied(text: &str) -> String {
    let paragraphs = pattern!(r"\n[ \t]*\n").split(text).map(text::one_line);
    paragraphs.filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n")
}
