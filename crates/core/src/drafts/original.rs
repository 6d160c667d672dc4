//! The whole sentences of a description, by what they say. A draft is built from these.

use itertools::Itertools;

use crate::cards::{Phrase, Role, is_trigger};
use crate::pattern;
use crate::text::{self, Sentence};
use crate::tool::Tool;

/// Fewer words than this are a label or a remark.
const FEWEST_WORDS: usize = 3;

/// No sentence has its closing stop.
#[derive(Clone, Default)]
pub struct Original {
    /// What it does: its forms, the shortest first. None where the description only says when to use it.
    pub lead: Vec<String>,
    pub details: Vec<String>,
    /// When to use it, and when not.
    pub triggers: Vec<String>,
    pub limits: Vec<String>,
    pub warnings: Vec<String>,
}

impl Original {
    pub fn of(tool: &Tool, phrases: &[Phrase]) -> Original {
        let mut original = Original::default();
        let sentences = text::sentences(tool.description());
        let sentence_of = |phrase: &Phrase| {
            let words = phrase.whole().to_lowercase();
            sentences
                .iter()
                .position(|it| !it.is_list_item && it.text.to_lowercase().contains(&words))
        };
        let mut roles = vec![Role::Detail; sentences.len()];
        for phrase in phrases {
            let position = sentence_of(phrase);
            let whole = position.map_or(phrase.whole(), |it| &sentences[it].text);
            match phrase.role {
                Role::Lead
                    if position.is_none_or(|it| is_trigger(&sentences[it]))
                        && sentences.iter().any(is_trigger) =>
                {
                    continue;
                }
                Role::Lead => {
                    // Without its opener, "A tool for searching…" would be no sentence.
                    let needs_opener = pattern!(r"^[A-Z][a-z]+ing\b").is_match(phrase.whole());
                    original.lead =
                        if needs_opener { vec![whole.into()] } else { phrase.forms.clone() };
                    original.lead =
                        original.lead.iter().filter_map(|form| finished(form)).dedup().collect();
                }
                Role::Warning => original.warnings.push(bare(whole).into()),
                Role::Deprecation => {
                    original.warnings.insert(0, format!("This {} is deprecated", tool.kind))
                }
                Role::Redirect => original.limits.extend(
                    finished(whole).filter(|_| position.is_none_or(|it| roles[it] == Role::Detail)),
                ),
                Role::Trigger | Role::Detail => continue,
            }
            position.into_iter().for_each(|it| roles[it] = phrase.role);
        }
        let rest = sentences
            .iter()
            .zip(roles)
            .map(|(sentence, role)| (sentence, role != Role::Detail))
            .collect_vec();
        let (mut follows_kept, mut is_reference) = (false, false);
        for run in
            rest.chunk_by(|a, b| a.0.is_list_item && b.0.is_list_item && a.0.label == b.0.label)
        {
            let (sentence, is_placed) = run[0];
            let items = || {
                run.iter()
                    .filter(|(it, is_placed)| !is_placed && !it.text.ends_with(':'))
                    .map(|(it, _)| uncapitalised(bare(&it.text)))
                    .join("; ")
            };
            let (list, words) = match sentence.label.as_str() {
                _ if is_placed => (None, String::new()),
                label if label.starts_with("not ") => {
                    (Some(&mut original.limits), format!("Do not use it for {}", items()))
                }
                _ if pattern!(r"(?i)^not for ").is_match(&sentence.text) => {
                    (Some(&mut original.limits), sentence.text.clone())
                }
                _ if pattern!(r"^Use (?:this (?:tool |skill )?|it )?to ")
                    .is_match(&sentence.text) =>
                {
                    (Some(&mut original.triggers), sentence.text.clone())
                }
                label if is_trigger(sentence) => {
                    (Some(&mut original.triggers), trigger(label, sentence, items))
                }
                _ if !is_reference && is_prose(sentence, follows_kept) => {
                    (Some(&mut original.details), sentence.text.clone())
                }
                _ => (None, String::new()),
            };
            follows_kept = is_placed || list.is_some();
            // What follows a heading that is left out is about that heading.
            is_reference |=
                !follows_kept && (!sentence.label.is_empty() || is_labelled(&sentence.text));
            list.into_iter().for_each(|list| list.extend(finished(&words)));
        }
        original.take_guidance(tool);
        original
    }

    /// The manifest's words are the maintainer's own too.
    fn take_guidance(&mut self, tool: &Tool) {
        for (list, opener, words) in [
            (&mut self.triggers, "Use it for", &tool.guidance.use_for),
            (&mut self.limits, "Do not use it for", &tool.guidance.not_for),
        ] {
            if list.is_empty() && !words.is_empty() {
                list.extend(finished(&format!("{opener} {}", uncapitalised(words))));
            }
        }
    }
}

/// Under a heading such as "Best for:", the heading is part of the sentence.
fn trigger(label: &str, sentence: &Sentence, items: impl Fn() -> String) -> String {
    let is_whole = !sentence.is_list_item && crate::cards::opens_trigger(&sentence.text);
    let is_condition = label.contains("when") || label.contains("trigger");
    match () {
        _ if is_whole => sentence.text.clone(),
        _ if is_condition || pattern!(r"(?i)^(?:when|if) ").is_match(&sentence.text) => {
            format!("Use it in these cases: {}", items())
        }
        _ => format!("Use it for {}", items()),
    }
}

fn is_labelled(sentence: &str) -> bool {
    pattern!(r"^[A-Za-z ]{1,20}: ").is_match(sentence)
}

/// It stands in running text, and needs nothing that a draft leaves out.
fn is_prose(sentence: &Sentence, follows_kept: bool) -> bool {
    let Sentence { text, label, is_list_item } = sentence;
    let leans = pattern!(
        r"^(?:Th(?:is|at|ese|ose|ey|en)|It|Or|And|But|Otherwise|However|Each|For example)\b"
    );
    !is_list_item
        && (label.is_empty()
            || text::listed("note important purpose description summary overview", label))
        && text.ends_with(['.', '!', '。'])
        && !text.starts_with(char::is_lowercase)
        && (text.split(' ').count() >= FEWEST_WORDS || text.ends_with('。'))
        && !pattern!(r"[{}]|^\(|\b(?:below|above|following)\b").is_match(text)
        && !is_labelled(text)
        && (follows_kept || !leans.is_match(text))
}

/// Without its stop. A listing may have cut it short, and then it ends with its last whole clause.
fn finished(sentence: &str) -> Option<String> {
    let open_quotation = sentence.rfind('"').filter(|_| sentence.matches('"').count() % 2 == 1);
    let cut = open_quotation.or(sentence.strip_suffix('…').map(str::len));
    let whole =
        cut.map_or(Some(sentence), |end| Some(&sentence[..sentence[..end].rfind([',', ';'])?]))?;
    let lacks_subject = pattern!(r"^(?:(?i:not)|Useful|Best|Ideal|Helpful|Good) (?:for|when) ");
    let whole = lacks_subject.replace(bare(whole), |found: &regex::Captures<'_>| {
        format!("It is {}", found[0].to_lowercase())
    });
    text::non_empty(&whole).map(str::to_owned)
}

fn bare(sentence: &str) -> &str {
    sentence.trim_end_matches([' ', '.', '!', ':', ',', '。'])
}

/// A name or an abbreviation keeps its capital.
pub fn uncapitalised(words: &str) -> String {
    match pattern!(r"^([A-Z])([a-z]*(?:[ ,].*)?)$").captures(words) {
        Some(found) if !words.starts_with("I ") => {
            format!("{}{}", found[1].to_lowercase(), &found[2])
        }
        _ => words.into(),
    }
}
