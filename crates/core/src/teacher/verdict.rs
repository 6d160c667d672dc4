//! When a tool counts as underused. `docs/teacher.md` has the table.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;
use toolhone_base::settings::Teach;
use toolhone_base::{ToolId, time};

use super::episode::Episode;
use super::finding::{Alternative, Finding, Sample, Trend, Verdict};
use super::history::History;
use super::labels::{Evidence, Instead, Label};
use crate::stats::{self, ONE_SIDED, Rate, TWO_SIDED, rounded};
use crate::text::{self, percent, thousands};

const SAMPLES: usize = 3;
/// Characters of a sample's request that are shown.
const LONGEST_SAMPLE: usize = 160;
/// The share missed must surely be above the threshold over this. With the default of 0.7 that is
/// one half: missed more often than used.
const SURELY: f64 = 1.4;
/// Where more of the judged misses than this went well, the judge is more likely drawing other
/// tools' requests. The second holds where the misses as a whole did worse.
const MOST_SERVED: f64 = 0.75;
const MOST_SERVED_AT_A_COST: f64 = 0.6;
/// A seldom used tool's success is pulled towards the usual, as if by this many requests.
const PRIOR_REQUESTS: f64 = 4.0;
/// The `z` at which misses did worse. It is strict, since it is asked of every tool.
const CLEARLY_WORSE: f64 = 2.0;

/// What a firmer verdict would need.
#[derive(strum::Display)]
enum Missing {
    #[strum(
        to_string = "proof that it would have done better: what was used instead mostly worked"
    )]
    Benefit,
    #[strum(
        to_string = "proof that it was on offer: the logs neither list it nor show its server in use"
    )]
    Offer,
    #[strum(to_string = "at least {fewest} opportunities; there were {found}")]
    Opportunities { fewest: u64, found: u64 },
    #[strum(to_string = "more opportunities: with so few, the share missed could be chance")]
    Certainty,
    #[strum(to_string = "recent evidence: too little is from the logs' last {0} days")]
    Recency(u32),
}

/// Weighs the labels of one tool.
pub struct Weigher<'a> {
    pub tool: &'a ToolId,
    pub episodes: &'a [Episode<'a>],
    pub history: &'a History,
    /// How often requests succeed when any fitting tool is used.
    pub usual_success: Rate,
    pub settings: &'a Teach,
}

/// Misses out of the opportunities that are `counted`.
fn missed(labels: &[Label<'_>], counted: impl Fn(&Label<'_>) -> bool) -> Rate {
    labels.iter().filter(|label| counted(label)).map(|label| label.instead.is_some()).collect()
}

fn success(labels: &[Label<'_>], when_missed: bool) -> Rate {
    let labels = labels.iter().filter(|label| label.instead.is_some() == when_missed);
    labels.filter_map(|label| label.succeeded).collect()
}

impl Weigher<'_> {
    pub fn finding(&self, labels: &[Label<'_>]) -> Finding {
        let sure = labels.iter().filter(|label| !label.is_guess).copied().collect_vec();
        let without_guesses = Finding { guessed: labels.len() - sure.len(), ..self.counted(&sure) };
        if without_guesses.guessed == 0 || without_guesses.verdict == Verdict::Underused {
            return without_guesses;
        }
        // Guesses make a verdict only where those requests did clearly worse.
        let all = self.counted(labels);
        if all.verdict == Verdict::Underused { all } else { without_guesses }
    }

    /// For labels from before the window, which can only make a tool suspected.
    pub fn dated(&self, labels: &[Label<'_>]) -> Finding {
        let mut finding = self.finding(labels);
        if finding.verdict == Verdict::Underused {
            finding.verdict = Verdict::Suspected;
            finding.summary = summary(&finding);
            finding.missing = Some(Missing::Recency(self.settings.window_days.get()).to_string());
        }
        finding
    }

    fn verdict(&self, labels: &[Label<'_>]) -> (Verdict, Option<Missing>) {
        let threshold = self.settings.threshold.0;
        let fewest = self.settings.min_opportunities.0 as u64;
        let is_over = |rate: Rate| rate.total >= fewest && rate.share() > Some(threshold);
        let is_shown = |rate: Rate| is_over(rate) && rate.wilson(ONE_SIDED).0 > threshold / SURELY;
        let (all, on_offer) = (missed(labels, |_| true), missed(labels, |it| it.on_offer));
        let is_direct = |it: &Label<'_>| it.evidence != Evidence::Judge || it.instead.is_none();
        let direct = missed(labels, |it| it.on_offer && is_direct(it));
        let unserved = missed(labels, |it| it.on_offer && !it.is_served);
        let served = 1.0 - unserved.count as f64 / on_offer.count.max(1) as f64;
        let (used, usual) = (success(labels, false), self.usual_success.share().unwrap_or(0.0));
        let with_tool =
            (used.count as f64 + PRIOR_REQUESTS * usual) / (used.total as f64 + PRIOR_REQUESTS);
        let misses_cost = success(labels, true).wilson(CLEARLY_WORSE).1 < with_tool;
        if is_shown(direct)
            || (is_shown(unserved) && served <= MOST_SERVED)
            || (is_shown(on_offer) && misses_cost && served <= MOST_SERVED_AT_A_COST)
        {
            (Verdict::Underused, None)
        } else if is_shown(on_offer) {
            (Verdict::Suspected, Some(Missing::Benefit))
        } else if is_shown(all) {
            (Verdict::Suspected, Some(Missing::Offer))
        } else if all.total < fewest {
            (
                Verdict::InsufficientEvidence,
                Some(Missing::Opportunities { fewest, found: all.total }),
            )
        } else if is_over(all) {
            (Verdict::InsufficientEvidence, Some(Missing::Certainty))
        } else {
            (Verdict::Healthy, None)
        }
    }

    fn counted(&self, labels: &[Label<'_>]) -> Finding {
        let times = || labels.iter().map(|label| label.time);
        let middle = times().min().unwrap_or(0).midpoint(times().max().unwrap_or(0));
        let ((verdict, missing), all) = (self.verdict(labels), missed(labels, |_| true));
        let (low, high) = all.wilson(TWO_SIDED);
        let mut finding = Finding {
            tool: self.tool.clone(),
            verdict,
            missing: missing.map(|missing| missing.to_string()),
            opportunities: all.total,
            missed: all.count,
            served: labels.iter().filter(|label| label.is_served).count() as u64,
            sessions: HashSet::from_iter(labels.iter().map(|label| label.session)).len(),
            interval: all.share().map(|_| (rounded(low), rounded(high))),
            alternatives: self.alternatives(labels),
            success_when_used: success(labels, false),
            success_when_missed: success(labels, true),
            trend: Trend {
                earlier: missed(labels, |label| label.time < middle),
                later: missed(labels, |label| label.time >= middle),
            },
            samples: self.samples(labels),
            ..Finding::default()
        };
        for label in labels {
            finding.evidence.entry(label.evidence).or_default().add(label.instead.is_some());
        }
        Finding { summary: summary(&finding), ..finding }
    }

    fn alternatives(&self, labels: &[Label<'_>]) -> Vec<Alternative> {
        let named = labels.iter().filter_map(|label| match label.instead? {
            Instead::Tool(tool) => Some((&**self.history.name(tool), false)),
            Instead::Command(job) => Some((job, true)),
            Instead::Nothing => None,
        });
        let alternative = |((tool, shell), count): ((&str, _), _)| Alternative {
            tool: tool.into(),
            count,
            shell,
        };
        stats::commonest(named).into_iter().map(alternative).collect()
    }

    /// Recent misses with the strongest evidence, each with different words.
    fn samples(&self, labels: &[Label<'_>]) -> Vec<Sample> {
        let texts = &self.history.texts;
        let misses = labels.iter().filter(|it| it.instead.is_some());
        let misses = misses.map(|label| (label, self.episodes[label.episode].request));
        let ranked = misses.sorted_unstable_by_key(|(label, request)| {
            (label.is_served, label.evidence, Reverse(request.time), request.id)
        });
        let distinct = ranked.unique_by(|(_, request)| request.text).take(SAMPLES);
        Vec::from_iter(distinct.map(|(label, request)| Sample {
            request_id: format!("{:016x}", request.id),
            request: text::clip(&text::one_line(texts.get(request.text)), LONGEST_SAMPLE).into(),
            evidence: label.evidence,
            time: time::instant(request.time),
            source: texts.get(request.source).into(),
            line: request.line,
        }))
    }
}

fn summary(Finding { tool, verdict, missed, opportunities, alternatives, .. }: &Finding) -> String {
    let Some(share) = (Rate { count: *missed, total: *opportunities }).share().map(percent) else {
        return format!("No request in the logs is known to fit {tool}");
    };
    let counts =
        format!("missed in {} of {} ({share})", thousands(missed), thousands(opportunities));
    let choice = match verdict {
        Verdict::Underused => "was",
        Verdict::Suspected => "may have been",
        _ => return format!("{tool} was {counts}"),
    };
    let instead = match alternatives.first() {
        Some(first) if first.shell => format!("The shell command `{}`", first.tool),
        Some(first) => format!("Alternative {}", first.tool),
        None => "No other tool".into(),
    };
    format!("{instead} was used when {tool} {choice} the better choice: {counts}")
}
