//! When an order holds.

use serde::{Deserialize, Serialize};

use super::passages::Passage;
use crate::{pattern, text};

/// Headings that say nothing of when their rules hold.
const GENERAL_HEADINGS: &str = "rule general instruct workflow tool skill agent import guidelin \
    convent note mcp requir mandatori critic";
/// Stems that do not narrow a step down: "before creating every commit".
const GENERAL_STEMS: &str = "everi each ani make creat open submit write chang code work git new \
    messag alway must go through use run";
/// The most words of a clause that are kept to know its topic by.
const TOPIC_WORDS: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    Now,
    /// For a purpose, given by its stems.
    For(Vec<String>),
    /// Under a condition, given by its stems.
    When(Vec<String>),
    /// Before a shell command, such as `git commit`.
    Before(String),
    /// In place of a tool or a program.
    InsteadOf(String),
}

impl Occasion {
    /// For the name that ends at `name_end`. `previous` is the sentence before.
    pub(super) fn of(passage: &Passage, name_end: usize, previous: &str) -> Occasion {
        let (sentence, after) = (&passage.sentence, &passage.sentence[name_end..]);
        let step = pattern!(r"(?i)\bbefore ([^,.]*)").captures(sentence);
        let substitute = pattern!(
            r"(?i-u)\b(?:instead of|rather than|in place of) (?:the |using |running )?`?((?:git |gh )?[a-z][\w-]*)"
        );
        let forbidden =
            pattern!(r"(?i-u)^(?:never|do not|don't) (?:run|use|call) `((?:git |gh )?[a-z][\w-]*)");
        let purpose = pattern!(r"(?i)\b(?:for|to) ([^,.]*)").captures(after);
        let purpose =
            purpose.or_else(|| pattern!(r"(?i)^\W*(?:all|every) (.*?) must\b").captures(sentence));
        if let Some(condition) = condition(sentence) {
            Occasion::When(topic(condition))
        } else if let Some((command, rest)) = step.and_then(|found| step_in(&found[1])) {
            // "Before committing changes to the parser" is not about every commit.
            if rest.is_empty() { Occasion::Before(command.into()) } else { Occasion::When(rest) }
        } else if let Some(found) = substitute.captures(after).or(forbidden.captures(previous)) {
            Occasion::InsteadOf(found[1].into())
        } else {
            let topic = topic(purpose.as_ref().map_or(&passage.heading, |found| &found[1]));
            let is_general = topic.iter().all(|stem| text::listed(GENERAL_HEADINGS, stem));
            if is_general { Occasion::Now } else { Occasion::For(topic) }
        }
    }

    /// In a standing rule, "for commits" and "when committing" hold wherever that command runs.
    pub fn of_rule(self) -> Occasion {
        let (Occasion::For(topic) | Occasion::When(topic)) = &self else { return self };
        match step_in(&topic.join(" ")) {
            Some((command, rest)) if rest.is_empty() => Occasion::Before(command.into()),
            _ => self,
        }
    }
}

fn topic(clause: &str) -> Vec<String> {
    text::terms(clause).into_iter().take(TOPIC_WORDS).collect()
}

/// The command that a clause speaks of, and the stems that narrow it down.
fn step_in(clause: &str) -> Option<(&'static str, Vec<String>)> {
    let step = pattern!(r"(?i-u)\b(?:(commit)[a-z]*|(push)[a-z]*|prs?\b|pull requests?)");
    let found = step.captures(clause)?;
    let command = found.get(1).map(|_| "git commit").or(found.get(2).map(|_| "git push"));
    let mut rest = text::terms(&step.replace_all(clause, ""));
    rest.retain(|stem| !text::listed(GENERAL_STEMS, stem));
    rest.truncate(TOPIC_WORDS);
    Some((command.unwrap_or("gh pr"), rest))
}

fn condition(sentence: &str) -> Option<&str> {
    // These have the word, and set no condition.
    let idle = pattern!(
        r"(?i-u)\b(?:check|see|verify|determine|decide|confirm|explain|tell me|find out|how and) (?:if|when)\b",
        r"|\bwhen (?:this [a-z]+ is )?(?:invoked|called|run|executed)\b",
        r"|\bfor (?:each|every|all|this|these|that|the|now)\b"
    );
    let clause = pattern!(
        r"(?i)\b(?:if|when|whenever|after|once|in case)\b([^,]*)|^\W*(?:for|on|upon) ([^,]*),",
        r"|\bfor ((?:complex|large|big|hard|difficult|tricky|risky|major|small|simple)\b[^,.]*)"
    );
    let is_idle = |found: &regex::Captures<'_>| {
        let word = found.get_match().as_str().find(char::is_alphabetic).unwrap_or(0);
        idle.find_iter(sentence).any(|it| it.range().contains(&(found.get_match().start() + word)))
    };
    let found = clause.captures_iter(sentence).find(|found| !is_idle(found))?;
    text::first_group(&found)
}
