//! Writes a persuasive text for an underused tool, from its original and the evidence.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::VariantArray;
use toolhone_base::{Error, Result, Tokenizer};

use super::facts::{Facts, is_clean};
use super::replay::{Replay, Score};
use crate::judge::Chat;
use crate::tokens::CountTokens;
use crate::tool::Tool;
use crate::trials::Drawn;
use crate::{pattern, text};

/// English has about seven and a half, and a model overshoots.
const WORDS_IN_TEN_TOKENS: usize = 6;

/// How an attempt tries to persuade. Each has a template of its name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[derive(strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Approach {
    UseCases,
    Contrast,
    Metaphor,
}

impl Approach {
    pub fn of_attempt(attempt: u32) -> Self {
        Approach::VARIANTS[attempt.saturating_sub(1) as usize % Approach::VARIANTS.len()]
    }
}

/// The templates. Text from logs and catalogs enters as values, so it is never run.
pub trait Render {
    fn render(&self, name: &str, values: &Value) -> Result<String>;
    /// An error that names the template's file.
    fn refusal(&self, name: &str, line: Option<usize>, message: &str) -> Error;
}

pub struct Draft {
    pub text: String,
    pub approach: Approach,
    /// A language model wrote it, and no template.
    pub by_model: bool,
    pub drawn: Drawn,
    pub replay: Score,
}

pub struct Writer<'a> {
    pub templates: &'a dyn Render,
    pub replay: &'a Replay<'a>,
    pub tokenizer: Tokenizer,
    pub budget: usize,
    /// The tool's position in the catalog.
    pub index: usize,
    pub tool: &'a Tool,
    pub approach: Approach,
}

/// Renders every approach with and without evidence, so that a broken template stops a night
/// before it has changed anything.
pub fn check_templates(templates: &dyn Render) -> Result<()> {
    for (&approach, facts) in
        Approach::VARIANTS.iter().cartesian_product(&[Facts::default(), Facts::sample()])
    {
        render(templates, approach, facts)?;
    }
    Ok(())
}

impl Writer<'_> {
    /// The text, reworked while that does better in replay.
    pub fn by_template(&self, mut facts: Facts) -> Result<Draft> {
        let Writer { index, tool, approach, .. } = *self;
        // The built-in templates have no use for the words of requests, but a person's own may.
        let plain = facts.without_topics();
        let words = |facts| render(self.templates, approach, facts);
        let drawn = if words(&facts)? == words(&plain)? {
            facts = plain;
            Drawn::FromDefinition
        } else {
            Drawn::FromRequests
        };
        let mut text = self.fitted(facts.clone())?;
        let (mut score, mut stolen) = self.replay.score(index, tool, &text);
        let merit =
            |score: Score| (score.is_acceptable(), score.wins as i64 - 2 * score.steals as i64);
        while !stolen.is_empty() {
            let mut best = None;
            for rework in facts.reworks(&stolen, score.is_acceptable()) {
                let reworded = self.fitted(rework.clone())?;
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
        Ok(Draft { text, approach, by_model: false, drawn, replay: score })
    }

    /// A language model's version of a draft, if it passes every check. `Err` says why not.
    pub fn by_model(&self, model: &dyn Chat, facts: &Facts) -> Result<Result<Draft, &'static str>> {
        let Writer { index, tool, approach, .. } = *self;
        let given = facts.values();
        let Some(text) =
            model.write(&given, approach.into_str(), self.budget * WORDS_IN_TEN_TOKENS / 10)?
        else {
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
        let mut needed = facts.warnings.iter().chain(&facts.example);
        let (replay, _) = self.replay.score(index, tool, &text);
        Ok(Err(if self.tokenizer.count(&text) > self.budget {
            "it was over the budget"
        } else if claims.find_iter(&text).any(is_invented) {
            "it made a claim that the original and the logs lack"
        } else if !needed.all(|kept| text.contains(kept)) {
            "it left out a warning or the example"
        } else if !text.to_lowercase().contains("not ") {
            "it did not say when not to use the tool"
        } else if !is_clean(&text) {
            "it held a secret or an instruction"
        } else if !replay.is_acceptable() {
            "it stole as many requests as it won"
        } else {
            let drawn = Drawn::FromRequests;
            return Ok(Ok(Draft { text, approach, by_model: true, drawn, replay }));
        }))
    }

    /// Leaves out the least important facts until the text fits. Warnings always stay.
    fn fitted(&self, mut facts: Facts) -> Result<String> {
        loop {
            let text = render(self.templates, self.approach, &facts)?;
            // A file ends with a newline, which some count.
            if self.tokenizer.count(&text) < self.budget || !facts.shorten() {
                return Ok(text);
            }
        }
    }
}

fn render(templates: &dyn Render, approach: Approach, facts: &Facts) -> Result<String> {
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
    paragraphs.filter(|paragraph| !paragraph.is_empty()).join("\n\n")
}
