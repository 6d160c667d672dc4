//! A language model's drafts. It is shown where the present text fails, writes a few, and replay picks one.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Value, json};
use strum::VariantArray;
use toolhone_base::Result;

use super::facts::{Facts, is_clean};
use super::jobs;
use super::writer::{Approach, Draft, Writer, tidied};
use crate::json::Lenient;
use crate::judge::Chat;
use crate::replay::{Case, Kind, Stage, Until, may_shape};
use crate::trials::Drawn;
use crate::{pattern, text};

/// English has about seven and a half, and the example and the warnings need room too.
const WORDS_IN_TEN_TOKENS: usize = 4;
/// The tool's own requests that the model is shown, and that the candidates are compared on; and
/// half as many of its rivals'.
const SHOWN: usize = 6;
const COMPARED: usize = 8;
/// With fewer requests left that the model was not shown, the candidates are compared on all.
const FEWEST_UNSEEN: usize = 3;
/// Of a request that is shown, in characters.
const LONGEST_SHOWN: usize = 400;

/// The most calls that one tool's draft takes, retries apart.
pub const MOST_WRITING_CALLS: usize = {
    let candidates = Approach::VARIANTS.len();
    candidates + (SHOWN + COMPARED) * 3 / 2 + COMPARED * 3 / 2 * (candidates + 2)
};

/// Why a model's text was not taken.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Flaw {
    #[strum(to_string = "it gave no usable answer")]
    Unusable,
    #[strum(to_string = "it was over the budget")]
    TooLong,
    #[strum(to_string = "it made a claim that the original and the logs lack")]
    Invented,
    #[strum(to_string = "it was not in whole sentences")]
    Fragments,
    #[strum(to_string = "it set the tool against one that does another job")]
    WrongRival,
    #[strum(to_string = "it held a secret or an instruction")]
    Unclean,
    #[strum(to_string = "its words drew as many of other tools' requests as of its own")]
    Steals,
}

impl Writer<'_> {
    /// The best of the model's candidates and the template's draft. With no sound candidate, also why.
    pub fn by_model(
        &self,
        model: &dyn Chat,
        stage: &Stage<'_>,
        facts: &Facts,
        template: &Draft,
    ) -> Result<Result<Draft, Flaw>> {
        let shaping = may_shape(&stage.cases(self.index));
        let first = |cases: &[Case<'_>], own: usize| -> Vec<usize> {
            let of =
                |is_own, most| cases.iter().positions(move |it| it.is_own() == is_own).take(most);
            of(true, own).chain(of(false, own / 2)).collect()
        };
        let cases = first(&shaping, SHOWN + COMPARED)
            .into_iter()
            .map(|it| shaping[it].clone())
            .collect_vec();
        let baseline = stage.plan(self.index, &cases);
        let failures = baseline.failures(model)?;
        let fails = |case: &Case<'_>| case.kind == Kind::Missed || failures.contains(&case.request);
        let cases = cases.into_iter().sorted_by_key(|case| !fails(case)).collect_vec();
        let shown = |is_own: bool, fails_now: bool| {
            let shown = first(&cases, SHOWN).into_iter().map(|it| &cases[it]);
            let wanted = shown.filter(|case| case.is_own() == is_own && fails(case) == fails_now);
            wanted
                .filter(|case| is_clean(case.request))
                .map(|case| text::clip(case.request, LONGEST_SHOWN))
                .collect_vec()
        };
        let values = facts.values();
        let mut brief = json!({
            "name": self.tool.name,
            "description": format!("{} {}", values["summary"].text(), values["triggers"].text()).trim(),
            "limits": values["limits"],
            "prefer_it_to": values["alternative"],
            "asked_for_by": values["asked_by"],
            "wrongly_chosen_for": shown(false, true),
            "rightly_chosen_for": shown(true, false),
            "should_be_chosen_for": shown(true, true),
        });
        brief
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|_, value| *value != "" && *value != json!([])));

        let (mut candidates, mut flaw) = (Vec::new(), Flaw::Unusable);
        for approach in [self.approach]
            .into_iter()
            .chain(Approach::VARIANTS.iter().copied())
            .unique_by(|it| *it as u8)
        {
            let Some(text) =
                model.write(&brief, manner(approach), self.budget * WORDS_IN_TEN_TOKENS / 10)?
            else {
                continue;
            };
            match self.checked(&text, &brief, facts, stage) {
                Ok(text) => candidates.push((text, approach)),
                Err(its) => flaw = its,
            }
        }
        if candidates.is_empty() {
            return Ok(Err(flaw));
        }

        let seen: BTreeSet<usize> = first(&cases, SHOWN).into_iter().collect();
        let unseen = (0..cases.len())
            .filter(|it| !seen.contains(it))
            .map(|it| cases[it].clone())
            .collect_vec();
        let has_enough = unseen.iter().filter(|it| it.is_own()).count() >= FEWEST_UNSEEN;
        let plan = if has_enough { stage.plan(self.index, &unseen) } else { baseline };
        let mut best: Option<(i64, Draft)> = None;
        let written = candidates
            .into_iter()
            .unique_by(|it| it.0.clone())
            .map(|(text, approach)| (text, approach, true));
        let template_text = template
            .score
            .is_acceptable()
            .then(|| (template.text.clone(), template.approach, false));
        for (text, approach, by_model) in written.chain(template_text) {
            let replay = plan.run(&text, model, Until::TheEnd)?;
            let merit = replay.replayed.tally.merit();
            if replay.is_finished && best.as_ref().is_none_or(|(best, _)| merit > *best) {
                let shaped_by = cases
                    .iter()
                    .map(|case| case.key)
                    .chain(template.shaped_by.iter().copied())
                    .collect();
                let (drawn, score) = (
                    if by_model { Drawn::FromRequests } else { template.drawn },
                    self.screen.drawn(self.index, self.tool, &text).score(),
                );
                best = Some((merit, Draft { text, approach, by_model, drawn, shaped_by, score }));
            }
        }
        Ok(best.map(|(_, draft)| draft).ok_or(Flaw::Unusable))
    }

    /// The text with what it must not lack, if it passes every check.
    fn checked(
        &self,
        written: &str,
        brief: &Value,
        facts: &Facts,
        stage: &Stage<'_>,
    ) -> Result<String, Flaw> {
        let written = tidied(&text::printable(written));
        let known =
            format!("{} {} {brief}", self.tool.description(), self.tool.schema()).to_lowercase();
        let claims = pattern!(
            r"(?i-u)[0-9]+(?:\.[0-9]+)?%?|https?://[!-~]+|\b(?:best|most|[a-z]{4,}est|always|never fails|guaranteed?|instant(?:ly)?|perfect(?:ly)?|faster|twice|times)\b"
        );
        let is_invented = |claim: regex::Match<'_>| {
            !known.contains(&claim.as_str().to_lowercase())
                && !text::listed("request suggest interest manifest", claim.as_str())
        };
        let is_word_list = pattern!(r"(?:, [^ ,.]+){6}").is_match(&written);
        let comparisons = pattern!(
            r"(?i-u)\b(?:prefer[a-z]*(?: [a-z]+){0,2} (?:to|over)|instead of|rather than|better than|unlike)(?: (?:using|calling|the|a))* `?([a-z0-9_:-]+)"
        );
        let is_wrong_rival = comparisons.captures_iter(&written).any(|found| {
            let is_tool = jobs::well_known(&found[1]).is_some()
                || stage.study.catalog.tools.iter().any(|it| it.name == found[1]);
            is_tool && !facts.grounds.alternative.to_lowercase().contains(&found[1].to_lowercase())
        });
        let example = facts
            .example
            .iter()
            .filter(|call| !written.contains(*call))
            .map(|call| format!("Example: `{call}`."));
        let when_not = (!written.to_lowercase().contains("not ")).then(|| {
            match facts.values()["limits"][0].as_str() {
                Some(limit) => format!("{limit}."),
                None => "Do not use it for other kinds of work.".into(),
            }
        });
        let warnings = facts
            .cautions()
            .into_iter()
            .filter(|it| !written.contains(it.trim_start_matches("Warning: ")));
        let text =
            tidied(&format!("{written}\n\n{}", example.chain(when_not).chain(warnings).join(" ")));
        Err(if !written.ends_with(['.', '!', '?', '。', '`', '"', ')']) || is_word_list {
            Flaw::Fragments
        } else if !self.fits(&text) {
            Flaw::TooLong
        } else if claims.find_iter(&written).any(is_invented) {
            Flaw::Invented
        } else if is_wrong_rival {
            Flaw::WrongRival
        } else if !is_clean(&text) {
            Flaw::Unclean
        } else if !self.screen.drawn(self.index, self.tool, &text).score().is_acceptable() {
            Flaw::Steals
        } else {
            return Ok(text);
        })
    }
}

fn manner(approach: Approach) -> &'static str {
    match approach {
        Approach::UseCases => "Name each kind of request that it should be chosen for.",
        Approach::Contrast => "Say what those requests have in common, which sets this tool apart.",
        Approach::Metaphor => {
            "Say in the words of those requests what job it is the specialist for."
        }
    }
}
