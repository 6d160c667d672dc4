//! Writes a persuasive text from a template, out of the original's own sentences and the evidence.

use std::collections::BTreeSet;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::VariantArray;
use toolhone_base::{Error, Result, Tokenizer};

use super::facts::Facts;
use super::screen::{Score, Screen};
use crate::labelled::request_key;
use crate::tokens::CountTokens;
use crate::tool::Tool;
use crate::trials::Drawn;
use crate::{pattern, text};

/// How an attempt tries to persuade. Each has a template of its name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[derive(strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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
    /// The keys of the requests that it was written from, or chosen on.
    pub shaped_by: BTreeSet<u64>,
    pub score: Score,
}

pub struct Writer<'a> {
    pub templates: &'a dyn Render,
    pub screen: &'a Screen<'a>,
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
    /// The text, reworked while it draws other tools' requests. `quoting` are the facts with labelled requests.
    pub fn by_template(&self, plain: &Facts, quoting: Facts) -> Result<Draft> {
        let Writer { index, tool, approach, .. } = *self;
        let mut shaped_by = BTreeSet::new();
        let (mut facts, words) = (quoting, |facts: &Facts| render(self.templates, approach, facts));
        // The built-in templates have no use for the words that recur in requests, but a person's own may.
        let without_topics = facts.without_topics();
        if words(&facts)? == words(&without_topics)? {
            facts = without_topics;
        } else {
            shaped_by.extend(self.screen.requests_of(index).map(request_key));
        }
        let is_plain = words(&facts)? == words(&plain.without_topics())?;
        shaped_by
            .extend(facts.requests.iter().chain(&facts.not_requests).map(|it| request_key(it)));
        let mut text = self.fitted(facts.clone())?;
        let mut drawn = self.screen.drawn(index, tool, &text);
        let merit =
            |score: Score| (score.is_acceptable(), score.wins as i64 - 2 * score.steals as i64);
        while !drawn.stolen.is_empty() {
            let (mut best, mut score) = (None, drawn.score());
            for rework in facts.reworks(&drawn.stolen, score.is_acceptable()) {
                let reworded = self.fitted(rework.clone())?;
                if reworded == text {
                    continue;
                }
                let its = self.screen.drawn(index, tool, &reworded);
                if merit(its.score()) > merit(score) {
                    (score, best) = (its.score(), Some((rework, reworded, its)));
                }
            }
            let Some(better) = best else { break };
            shaped_by.extend(drawn.won.iter().chain(&drawn.stolen).map(|it| request_key(it)));
            (facts, text, drawn) = better;
        }
        let origin = if is_plain { Drawn::FromDefinition } else { Drawn::FromRequests };
        Ok(Draft {
            text,
            approach,
            by_model: false,
            drawn: origin,
            shaped_by,
            score: drawn.score(),
        })
    }

    /// Leaves out the least important facts until the text fits. Warnings always stay.
    fn fitted(&self, mut facts: Facts) -> Result<String> {
        loop {
            let text = render(self.templates, self.approach, &facts)?;
            if self.fits(&text) || !facts.shorten() {
                return Ok(text);
            }
        }
    }

    /// A file ends with a newline, which some count.
    pub(super) fn fits(&self, text: &str) -> bool {
        self.tokenizer.count(text) < self.budget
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
pub(super) fn tidied(text: &str) -> String {
    let paragraphs = pattern!(r"\n[ \t]*\n").split(text).map(text::one_line);
    paragraphs.filter(|paragraph| !paragraph.is_empty()).join("\n\n")
}
