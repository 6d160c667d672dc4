//! The fields of one entry.

use std::str::FromStr;

use toolhone_base::Tier;

use super::Manifest;
use super::yaml::{Node, Value};
use crate::guidance::{Example, Guidance, Rule};
use crate::{pattern, text};

const FIELDS: &str = "name id server description use_for not_for keywords load_trigger tier gated \
    deprecated tags triggers rules examples not_examples path";
const TRIGGERS: &str = "keyword in_output after_tools";
const CONDITIONS: &str = "keywords services min_urls min_items confidence";
const RULE_CONFIDENCE: f32 = 0.85;

/// Splits a description at its "Use for:" and "Not for:".
pub fn describe(guidance: &mut Guidance, description: &str) {
    let marks = pattern!(r"(?i)\**\b(use|not)\sfor\**:\**");
    let mut parts = marks.split(description).map(text::one_line);
    guidance.description = parts.next().unwrap_or_default();
    for (mark, part) in marks.captures_iter(description).zip(parts) {
        let is_use = mark[1].eq_ignore_ascii_case("use");
        add(if is_use { &mut guidance.use_for } else { &mut guidance.not_for }, &part);
    }
}

fn add(prose: &mut String, more: &str) {
    prose.extend([if prose.is_empty() { "" } else { " " }, more]);
}

impl Manifest {
    pub(super) fn guidance(&mut self, entry: &Node) -> Guidance {
        let mut guidance = Guidance::default();
        if let Some(description) = entry.text() {
            describe(&mut guidance, description);
            return guidance;
        }
        for (field, node) in self.fields(entry) {
            match field.replace('-', "_").as_str() {
                "name" | "id" | "server" => {}
                "description" => describe(&mut guidance, &self.prose(node)),
                "use_for" => add(&mut guidance.use_for, &self.words(node).join(", ")),
                "not_for" => add(&mut guidance.not_for, &self.words(node).join(", ")),
                "keywords" => guidance.keywords.extend(self.words(node)),
                "tags" => guidance.tags = self.words(node),
                "load_trigger" => self.load_trigger(&mut guidance, node),
                "tier" => guidance.tier = self.tier(node),
                "gated" => guidance.gated = self.switch(node),
                "deprecated" => guidance.deprecated = self.switch(node) == Some(true),
                "triggers" => {
                    node.items().iter().for_each(|item| self.trigger(&mut guidance, item))
                }
                "rules" => {
                    guidance.rules = node.items().iter().map(|rule| self.rule(rule)).collect()
                }
                "examples" => guidance.examples = self.examples(node),
                "not_examples" => guidance.not_examples = self.examples(node),
                "path" => guidance.path = Some(self.prose(node)).filter(|path| !path.is_empty()),
                _ => self.unknown(field, node, FIELDS),
            }
        }
        guidance
    }

    fn load_trigger(&mut self, guidance: &mut Guidance, node: &Node) {
        let Some(written) = node.text() else {
            return node.items().iter().for_each(|item| self.trigger(guidance, item));
        };
        match written.to_lowercase().as_str() {
            "always" => guidance.tier = guidance.tier.or(Some(Tier::Core)),
            "manual" | "never" => guidance.is_manual = true,
            "keyword" | "keywords" | "keyword_match" | "on_demand" | "auto" => {}
            // Anything else says in words when to load it.
            _ => add(&mut guidance.use_for, written),
        }
    }

    fn trigger(&mut self, guidance: &mut Guidance, trigger: &Node) {
        if trigger.text().is_some() {
            return guidance.keywords.extend(self.words(trigger));
        }
        let typed = trigger.get("type").and_then(Node::text).zip(trigger.get("value"));
        let fields = self.fields(trigger).iter().map(|(kind, node)| (kind.as_str(), node));
        for (kind, node) in typed.map_or_else(|| fields.collect(), |typed| vec![typed]) {
            match kind {
                "keyword" | "keywords" => guidance.keywords.extend(self.words(node)),
                "in_output" | "output" => guidance.output_keywords.extend(self.words(node)),
                "after_tools" | "tool_pattern" => guidance.after_tools.push(self.words(node)),
                _ => self.unknown(kind, node, TRIGGERS),
            }
        }
    }

    fn rule(&mut self, written: &Node) -> Rule {
        let mut rule = Rule { confidence: RULE_CONFIDENCE, ..Rule::default() };
        for (condition, node) in self.fields(written) {
            match condition.as_str() {
                "keywords" | "keyword" => rule.keywords = self.words(node),
                "services" | "service" => rule.services = self.words(node),
                "min_urls" => rule.min_urls = self.number(node, usize::MAX),
                "min_items" => rule.min_items = self.number(node, usize::MAX),
                "confidence" => rule.confidence = self.number(node, 1.0),
                _ => {
                    self.unknown(condition, node, CONDITIONS);
                    // Without the condition that was meant, the rule would fire too often.
                    rule.min_items = usize::MAX;
                }
            }
        }
        rule
    }

    fn examples(&mut self, list: &Node) -> Vec<Example> {
        let mut examples = Vec::new();
        for item in list.items() {
            let mut example =
                Example { scenario: item.text().unwrap_or_default().into(), ..Example::default() };
            for (field, node) in if item.text().is_some() { &[] } else { self.fields(item) } {
                match field.as_str() {
                    "scenario" => example.scenario = self.prose(node),
                    "command" => example.command = self.prose(node),
                    "reasoning" => example.reasoning = self.prose(node),
                    _ => self.unknown(field, node, "scenario command reasoning"),
                }
            }
            if example.scenario.is_empty() {
                let fix = "Add the request, as a user would write it";
                self.note(item.line, "an example has no `scenario`", fix);
            } else {
                examples.push(example);
            }
        }
        examples
    }

    fn tier(&mut self, node: &Node) -> Option<Tier> {
        let written = self.prose(node).to_lowercase().replace("specialised", "specialized");
        let tier = text::non_empty(&written)?.parse().ok();
        if tier.is_none() {
            let fix = format!("Correct it; {}", text::expected::<Tier>());
            self.refuse(node.line, format!("unknown tier `{written}`"), fix);
        }
        tier
    }

    fn switch(&mut self, node: &Node) -> Option<bool> {
        match self.prose(node).to_lowercase().as_str() {
            "" => None,
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            other => {
                let message = format!("`{other}` is neither true nor false");
                self.refuse(node.line, message, "Write `true` or `false`");
                None
            }
        }
    }

    fn number<T: FromStr + PartialOrd + Default>(&mut self, node: &Node, most: T) -> T {
        let written = self.prose(node);
        let fits = |number: &T| (&T::default()..=&most).contains(&number);
        written.parse().ok().filter(fits).unwrap_or_else(|| {
            let fix = "Write a count as a whole number, and a confidence from 0 to 1";
            self.refuse(node.line, format!("`{written}` is not a number that fits here"), fix);
            T::default()
        })
    }

    /// A list of texts, or one text with commas.
    fn words(&mut self, node: &Node) -> Vec<String> {
        let words: Vec<String> = match node.text() {
            Some(listed) => listed.split(',').map(text::one_line).collect(),
            None => node.items().iter().map(|item| self.prose(item)).collect(),
        };
        words.into_iter().filter(|word| !word.is_empty()).collect()
    }

    fn prose(&mut self, node: &Node) -> String {
        if matches!(node.value, Value::List(_) | Value::Map(_)) {
            let message = "expected text, and found a list or a map";
            self.refuse(node.line, message, "Put the text in quotes");
        }
        node.text().unwrap_or_default().into()
    }

    fn fields<'a>(&mut self, node: &'a Node) -> &'a [(String, Node)] {
        match &node.value {
            Value::Map(fields) => return fields,
            Value::Empty => {}
            _ => {
                let fix = "Write each field as `name: value`";
                self.refuse(node.line, "expected a map of fields", fix)
            }
        }
        &[]
    }

    fn unknown(&mut self, field: &str, node: &Node, known: &str) {
        let fix = text::suggestion(field, known.split(' '));
        let fix = fix.unwrap_or(format!("Remove it; known here are {}", known.replace(' ', ", ")));
        self.note(node.line, format!("unknown field `{field}`"), fix);
    }
}
