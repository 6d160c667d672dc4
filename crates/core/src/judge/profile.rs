//! What the judge reads of a tool.

use foldhash::HashMap;

use super::features::features;
use crate::cards::schema;
use crate::json::Lenient;
use crate::tool::Tool;
use crate::{pattern, text};

const NAME_WEIGHT: f32 = 6.0;
const KEYWORD_WEIGHT: f32 = 2.0;
const EXAMPLE_WEIGHT: f32 = 0.7;
const PARAMETER_WEIGHT: f32 = 0.35;

#[derive(Clone, Default)]
pub struct Profile {
    /// The text that stands for the tool among sentence vectors.
    pub summary: String,
    pub(super) features: HashMap<u64, f32>,
    /// The weighted count of its words.
    pub(super) length: f32,
}

impl Profile {
    pub fn of(tool: &Tool) -> Profile {
        let mut profile = Profile::described(tool, tool.description(), tool.schema());
        let guidance = &tool.guidance;
        for prose in [&guidance.description, &guidance.use_for] {
            if !prose.is_empty() && prose != tool.description() {
                profile.add(prose, 1.0);
                profile.summary.extend([" ", prose]);
            }
        }
        guidance.keywords.iter().for_each(|keyword| profile.add(keyword, KEYWORD_WEIGHT));
        guidance.tags.iter().for_each(|tag| profile.add(tag, 1.0));
        guidance.examples.iter().for_each(|example| profile.add(&example.scenario, EXAMPLE_WEIGHT));
        profile
    }

    /// The tool under another description and schema.
    pub fn described(tool: &Tool, description: &str, parameters: &serde_json::Value) -> Profile {
        // What a tool is not for must not draw those requests to it.
        let exclusion = pattern!(
            r"(?i-u:not (?:recommended )?for:|(?:do not|don't) use (?:it |this |this tool )?(?:for|when|to) )[^.\n]*"
        );
        let description = exclusion.replace_all(description, "");
        let summary = format!(
            "{}: {}",
            text::words(&tool.name).join(" "),
            text::clip(description.trim(), 1500)
        );
        let mut profile = Profile { summary, ..Profile::default() };
        profile.add(&tool.name, NAME_WEIGHT);
        profile.add(&tool.server, 1.0);
        profile.add(&description, 1.0);
        for (name, property) in schema::resolved(parameters, parameters)["properties"].fields() {
            let words =
                [name, property["description"].text()].into_iter().chain(property["enum"].texts());
            words.for_each(|words| profile.add(words, PARAMETER_WEIGHT));
        }
        profile
    }

    pub fn add(&mut self, words: &str, weight: f32) {
        let (found, length) = features(&text::words(words));
        self.count(found, length, weight);
    }
    pub(super) fn count(&mut self, features: Vec<u64>, words: usize, weight: f32) {
        features.into_iter().for_each(|it| *self.features.entry(it).or_default() += weight);
        self.length += words as f32 * weight;
    }
}
