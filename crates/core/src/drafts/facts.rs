//! Everything that a draft may say. What is not here cannot reach one.

use foldhash::HashSet;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};
use toolhone_base::EntryKind;

use super::example;
use super::grounds::{Grounds, Neighbour};
use super::original::Original;
use crate::cards::{Parameters, schema};
use crate::text;
use crate::tool::Tool;

/// Bytes of a parameter's meaning; a longer one would crowd out the rest of a draft.
const LONGEST_MEANING: usize = 100;
/// A longer request is no example, in bytes.
const LONGEST_EXAMPLE: usize = 220;
const MOST_EXAMPLES: usize = 4;

#[derive(Clone, Default, Serialize)]
pub struct Facts {
    name: String,
    kind: EntryKind,
    #[serde(skip)]
    original: Original,
    #[serde(flatten)]
    pub(super) grounds: Grounds,
    /// Words that recur in the users' requests.
    pub(super) topic_list: Vec<String>,
    parameters: Vec<Parameter>,
    pub(super) example: Option<String>,
    /// With placeholders for the values that the schema's prose shows.
    #[serde(skip)]
    plain_example: Option<String>,
    /// Requests that the maintainer gave as the tool's, and as not.
    pub(super) requests: Vec<String>,
    pub(super) not_requests: Vec<String>,
    is_read_only: bool,
    #[serde(skip)]
    is_deprecated: bool,
}

#[derive(Clone, Serialize)]
struct Parameter {
    name: String,
    meaning: String,
}

impl Facts {
    pub fn gather(
        tool: &Tool,
        mut original: Original,
        grounds: Grounds,
        topics: Vec<String>,
    ) -> Facts {
        let Original { lead, details, triggers, limits, warnings } = &mut original;
        for sentences in [lead, details, triggers, limits, warnings] {
            sentences.retain(|sentence| is_clean(sentence));
        }
        let parameters = Parameters::of(tool.schema());
        let all = parameters.required.iter().chain(&parameters.optional);
        let has_parameters = all.clone().next().is_some();
        let explained = all.filter_map(|(name, schema)| {
            let first = text::sentences(schema["description"].as_str()?).into_iter().next()?.text;
            let (name, meaning) = (name.to_string(), first.trim_end_matches('.').into());
            (first.len() < LONGEST_MEANING && is_clean(&first))
                .then_some(Parameter { name, meaning })
        });
        let call = |schema| {
            // An empty call shows nothing of a tool that has parameters.
            let arguments =
                example::arguments(schema).filter(|it| *it != json!({}) || !has_parameters)?;
            Some(format!("{}({arguments})", tool.name))
                // Each client calls a skill in its own way.
                .filter(|call| is_clean(call) && tool.kind == EntryKind::Tool)
        };
        let guided = |examples: &[crate::guidance::Example]| {
            quotable(examples.iter().map(|it| &*it.scenario))
        };
        Facts {
            name: tool.name.clone(),
            kind: tool.kind,
            original,
            grounds,
            topic_list: topics,
            parameters: explained.take(3).collect(),
            example: call(tool.schema()),
            plain_example: call(&schema::lean(tool.schema())),
            requests: guided(&tool.guidance.examples).into_iter().take(1).collect(),
            not_requests: Vec::new(),
            is_read_only: tool.is_read_only(),
            is_deprecated: tool.is_deprecated(),
        }
    }

    /// Where the original does not say when to use the tool, or when not, labelled requests show it.
    pub(super) fn with_requests<'a>(
        mut self,
        own: impl Iterator<Item = &'a str>,
        not: impl Iterator<Item = &'a str>,
    ) -> Facts {
        if self.original.triggers.is_empty() && self.requests.is_empty() {
            self.requests = quotable(own);
            // A model that is quoted a request may well take it for the tool's.
            self.not_requests = quotable(not)
                .into_iter()
                .take(usize::from(self.original.limits.is_empty()))
                .collect();
        }
        self
    }

    pub(super) fn sample() -> Facts {
        let words = || vec!["words".to_owned()];
        let neighbour = Neighbour { name: "other".into(), does: "do things".into() };
        Facts {
            name: "tool".into(),
            original: Original {
                lead: words(),
                details: words(),
                triggers: words(),
                limits: words(),
                warnings: words(),
            },
            grounds: Grounds {
                alternative: "`other`".into(),
                does_better: true,
                is_missed: true,
                is_asked_for: true,
                asked_by: "a command".into(),
                rival_list: words(),
                neighbour: Some(neighbour),
                command: None,
            },
            topic_list: words(),
            parameters: vec![Parameter { name: "name".into(), meaning: "words".into() }],
            example: Some("tool({})".into()),
            requests: words(),
            not_requests: words(),
            ..Facts::default()
        }
    }

    pub(super) fn without_topics(&self) -> Facts {
        Facts { topic_list: Vec::new(), ..self.clone() }
    }

    pub(super) fn is_blank(&self) -> bool {
        self.name.is_empty()
    }

    /// Each warning as a sentence.
    pub(super) fn cautions(&self) -> Vec<String> {
        let caution = |warning: &String| {
            format!("{}{}", text::when(!is_ban(warning), "Warning: "), prose([warning].into_iter()))
        };
        self.original.warnings.iter().map(caution).collect()
    }

    /// The facts as templates get them: lists also as prose.
    pub(super) fn values(&self) -> Value {
        let Original { lead, details, triggers, limits, warnings } = &self.original;
        let either = |items: &[String]| match items.split_last() {
            Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
            _ => items.concat(),
        };
        let quoted = |requests: &[String]| {
            either(&requests.iter().map(|it| format!("\"{it}\"")).collect_vec())
        };
        let mut values = json!(self);
        values["does"] = lead
            .last()
            .or(triggers.first())
            .cloned()
            .unwrap_or(format!("Runs {}", self.name))
            .into();
        values["details"] = details
            .iter()
            .chain(triggers.iter().skip(usize::from(lead.is_empty())))
            .cloned()
            .collect();
        values["limits"] = json!(limits);
        values["warnings"] = json!(warnings);
        values["summary"] = prose(lead.last().into_iter().chain(details)).into();
        values["says_when"] =
            (self.is_deprecated || lead.iter().any(|it| it.contains("when the user"))).into();
        values["says_when_not"] =
            (!limits.is_empty() || warnings.iter().any(|it| is_ban(it))).into();
        values["cautions"] = self.cautions().join(" ").into();
        values["triggers"] = prose(triggers.iter()).into();
        values["topics"] = either(&self.topic_list).into();
        values["rivals"] = either(&self.grounds.rival_list).into();
        values["requests"] = quoted(&self.requests).into();
        values["not_requests"] = quoted(&self.not_requests).into();
        values
    }

    /// Drops the least important fact. False if there is none left to drop.
    pub(super) fn shorten(&mut self) -> bool {
        fn beyond<T>(list: &mut Vec<T>, kept: usize) -> bool {
            list.len() > kept && list.pop().is_some()
        }
        let Original { lead, details, triggers, limits, .. } = &mut self.original;
        beyond(details, 4)
            || beyond(&mut self.parameters, 0)
            || beyond(&mut self.topic_list, 12)
            || self.grounds.neighbour.take().is_some()
            || beyond(details, 1)
            || beyond(&mut self.not_requests, 0)
            || beyond(limits, 1)
            || beyond(triggers, 2)
            || beyond(details, 0)
            || beyond(&mut self.requests, 1)
            || beyond(&mut self.grounds.rival_list, 1)
            || beyond(&mut self.topic_list, 4)
            || beyond(triggers, 1)
            || beyond(limits, 0)
            || beyond(lead, 1)
            || self.example.take().is_some()
            || beyond(&mut self.requests, 0)
            || beyond(triggers, 0)
            || beyond(&mut self.topic_list, 0)
            || beyond(&mut self.grounds.rival_list, 0)
    }

    /// Ways to leave out what may have drawn other tools' requests. Those that cost the text much
    /// are tried only if it `is_acceptable` no other way.
    pub(super) fn reworks(&self, stolen: &[&str], is_acceptable: bool) -> Vec<Facts> {
        let drawn: HashSet<String> =
            stolen.iter().flat_map(|request| text::terms(request)).collect();
        let is_safe = |words: &String| !text::terms(words).iter().any(|term| drawn.contains(term));
        let changes: [&dyn Fn(&mut Facts); 8] = [
            &|facts| facts.topic_list.retain(is_safe),
            &|facts| {
                facts.parameters.retain(|parameter| is_safe(&parameter.meaning));
                facts.example = facts.plain_example.take().or(facts.example.take());
            },
            &|facts| (facts.grounds.neighbour, facts.not_requests) = Default::default(),
            &|facts| {
                (facts.grounds.alternative, facts.grounds.rival_list, facts.original.limits) =
                    Default::default()
            },
            &|facts| {
                facts.original.details.retain(is_safe);
                facts.requests.retain(is_safe);
            },
            &|facts| facts.topic_list.clear(),
            &|facts| (facts.topic_list, facts.parameters) = Default::default(),
            &|facts| facts.original.lead.truncate(1),
        ];
        let changed = |change: &&dyn Fn(&mut Facts)| {
            let mut facts = self.clone();
            change(&mut facts);
            facts
        };
        changes[..if is_acceptable { 3 } else { changes.len() }].iter().map(changed).collect()
    }
}

/// It needs no "Warning:" to be read as one.
fn is_ban(warning: &str) -> bool {
    crate::pattern!(r"(?i-u)\b(?:do not|don't|never|must not)\b").is_match(warning)
}

fn prose<'a>(sentences: impl Iterator<Item = &'a String>) -> String {
    let stopped = |sentence: &String| match sentence.chars().last() {
        Some('?' | '？') => sentence.clone(),
        Some(last) if text::is_cjk(last) => format!("{sentence}。"),
        _ => format!("{sentence}."),
    };
    sentences.map(stopped).join(" ")
}

/// The shortest requests that can stand between quotation marks.
fn quotable<'a>(requests: impl Iterator<Item = &'a str>) -> Vec<String> {
    let fit = requests.filter(|it| it.len() <= LONGEST_EXAMPLE && is_clean(it));
    let fit =
        fit.map(|it| text::one_line(&text::printable(it)).trim_end_matches('.').replace('"', "'"));
    fit.filter(|it| !it.is_empty()).sorted_by_key(String::len).take(MOST_EXAMPLES).collect()
}

pub(super) fn is_clean(words: &str) -> bool {
    text::planted_instruction(words).is_none() && text::redact(words) == words
}
