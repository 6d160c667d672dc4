//! A verdict for each tool, with the evidence for it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::episode::Episode;
use super::history::History;
use super::labels::{Evidence, Instead, Label};
use crate::model::{named_enum, time};
use crate::stats::{Rate, rounded};
use crate::text::{self, percent};
use crate::workspace::settings::Teach;

/// For one-sided 95% bounds.
const ONE_SIDED: f64 = 1.645;
const SAMPLES: usize = 3;

named_enum! {
    Verdict {
        Underused = "underused",
        Suspected = "suspected",
        Healthy = "healthy",
        InsufficientEvidence = "insufficient_evidence",
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub tool: String,
    pub verdict: Verdict,
    pub summary: String,
    /// What a firmer verdict would need.
    pub missing: Option<String>,
    pub opportunities: u64,
    pub missed: u64,
    /// Of the misses, those that rest on the judge alone and whose request succeeded all the same.
    pub served: u64,
    /// Requests in transcripts that only the judge takes for misses. They are in no other count.
    #[serde(default)]
    pub guessed: usize,
    pub sessions: usize,
    /// The 95% interval of the share missed.
    pub interval: Option<(f64, f64)>,
    pub alternatives: Vec<Alternative>,
    /// For each kind of evidence, misses out of opportunities.
    pub evidence: BTreeMap<Evidence, Rate>,
    pub success_when_used: Rate,
    pub success_when_missed: Rate,
    pub trend: Trend,
    pub samples: Vec<Sample>,
    /// Its own calls fail so often that avoiding it is reasonable.
    pub needs_repair: bool,
    pub gated: bool,
    /// Only a catalog tool can get a text; a client's own cannot.
    pub in_catalog: bool,
}

impl Finding {
    /// Whether most of its misses are skips.
    pub fn rests_on_asks(&self) -> bool {
        self.evidence.get(&Evidence::Asked).is_some_and(|asked| 2 * asked.count > self.missed)
    }

    /// For a finding that rests on requests from before the window.
    pub(super) fn dated(mut self, window_days: u32) -> Self {
        if self.verdict == Verdict::Underused {
            self.verdict = Verdict::Suspected;
            self.summary =
                self.summary.replace(" was the better choice", " may have been the better choice");
            self.missing = Some(format!(
                "recent evidence: too little is from the logs' last {window_days} days"
            ));
        }
        self
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Alternative {
    pub tool: String,
    pub count: u64,
    /// It is a shell command, and no tool.
    pub shell: bool,
}

/// Misses out of opportunities, before and after the middle of the time that they span.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Trend {
    pub earlier: Rate,
    pub later: Rate,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    /// For `toolhone label`.
    pub request_id: String,
    pub request: String,
    pub evidence: Evidence,
    pub time: chrono::DateTime<chrono::Utc>,
    pub source: String,
    pub line: u32,
}

/// `usual_success` is how often requests succeed when any fitting tool is used.
pub fn finding(
    tool: &str,
    labels: &[Label<'_>],
    episodes: &[Episode<'_>],
    history: &History,
    usual_success: Rate,
    settings: &Teach,
) -> Finding {
    let of = |labels| counted(tool, labels, episodes, history, usual_success, settings);
    let sure: Vec<Label<'_>> = labels.iter().filter(|label| !label.is_guess).copied().collect();
    let without_guesses = Finding { guessed: labels.len() - sure.len(), ..of(&sure) };
    if without_guesses.guessed == 0 || without_guesses.verdict == Verdict::Underused {
        return without_guesses;
    }
    // Guesses make a verdict only where those requests did clearly worse.
    Some(of(labels)).filter(|all| all.verdict == Verdict::Underused).unwrap_or(without_guesses)
}

fn counted(
    tool: &str,
    labels: &[Label<'_>],
    episodes: &[Episode<'_>],
    history: &History,
    usual_success: Rate,
    settings: &Teach,
) -> Finding {
    let request = |label: &Label<'_>| episodes[label.episode].request;
    let rate = |counted: &dyn Fn(&Label<'_>) -> bool| {
        let mut rate = Rate::default();
        labels
            .iter()
            .filter(|label| counted(label))
            .for_each(|label| rate.add(label.instead.is_some()));
        rate
    };
    let success = |missed: bool| {
        let mut rate = Rate::default();
        labels
            .iter()
            .filter(|label| label.instead.is_some() == missed)
            .filter_map(|label| label.succeeded)
            .for_each(|good| rate.add(good));
        rate
    };
    let mut evidence: BTreeMap<Evidence, Rate> = BTreeMap::new();
    labels
        .iter()
        .for_each(|label| evidence.entry(label.evidence).or_default().add(label.instead.is_some()));
    let times = || labels.iter().map(|label| request(label).time);
    let middle = times().min().unwrap_or(0).midpoint(times().max().unwrap_or(0));
    let tally = Tally {
        all: rate(&|_| true),
        on_offer: rate(&|label| label.on_offer),
        direct: rate(&|label| {
            label.on_offer && (label.evidence != Evidence::Judge || label.instead.is_none())
        }),
        unserved: rate(&|label| label.on_offer && !label.is_served),
        success_when_used: success(false),
        success_when_missed: success(true),
        usual_success,
    };
    let (verdict, missing) = tally.verdict(settings);
    let alternatives = alternatives(labels, history);
    let (low, high) = tally.all.wilson(1.96);
    Finding {
        tool: tool.into(),
        verdict,
        summary: summary(tool, verdict, tally.all, &alternatives),
        missing,
        opportunities: tally.all.total,
        missed: tally.all.count,
        served: labels.iter().filter(|label| label.is_served).count() as u64,
        guessed: 0,
        sessions: labels.iter().map(|label| request(label).session).collect::<HashSet<_>>().len(),
        interval: tally.all.share().map(|_| (rounded(low), rounded(high))),
        alternatives,
        evidence,
        success_when_used: tally.success_when_used,
        success_when_missed: tally.success_when_missed,
        trend: Trend {
            earlier: rate(&|label| request(label).time < middle),
            later: rate(&|label| request(label).time >= middle),
        },
        samples: samples(labels, episodes, history),
        needs_repair: false,
        gated: false,
        in_catalog: false,
    }
}

/// Misses out of opportunities, by how much is known of them.
struct Tally {
    all: Rate,
    on_offer: Rate,
    /// On offer, and without the misses that rest on the judge alone.
    direct: Rate,
    /// On offer, and without the judged misses whose request succeeded all the same.
    unserved: Rate,
    success_when_used: Rate,
    success_when_missed: Rate,
    usual_success: Rate,
}

impl Tally {
    fn verdict(&self, settings: &Teach) -> (Verdict, Option<String>) {
        let (threshold, fewest) = (settings.threshold.0, settings.min_opportunities.0 as u64);
        let is_over = |rate: Rate| {
            rate.total >= fewest && rate.share().is_some_and(|share| share > threshold)
        };
        // With the default threshold: surely missed more often than used.
        let is_shown = |rate: Rate| is_over(rate) && rate.wilson(ONE_SIDED).0 > threshold / 1.4;
        let usual = self.usual_success.share().unwrap_or(0.0);
        let with_tool = (self.success_when_used.count as f64 + 4.0 * usual)
            / (self.success_when_used.total as f64 + 4.0);
        let misses_cost = self.success_when_missed.wilson(2.0).1 < with_tool;
        let needs = |what: &str| Some(what.to_owned());
        // Where most judged misses went well, the judge is more likely drawing other tools' requests.
        let served = 1.0 - self.unserved.count as f64 / self.on_offer.count.max(1) as f64;
        if is_shown(self.direct)
            || (is_shown(self.unserved) && served <= 0.75)
            || (is_shown(self.on_offer) && misses_cost && served <= 0.6)
        {
            (Verdict::Underused, None)
        } else if is_shown(self.on_offer) {
            (
                Verdict::Suspected,
                needs("proof that it would have done better: what was used instead mostly worked"),
            )
        } else if is_shown(self.all) && !is_shown(self.on_offer) {
            (
                Verdict::Suspected,
                needs(
                    "proof that it was on offer: the logs neither list it nor show its server in use",
                ),
            )
        } else if self.all.total < fewest {
            (
                Verdict::InsufficientEvidence,
                needs(&format!("at least {fewest} opportunities; there were {}", self.all.total)),
            )
        } else if is_over(self.all) {
            (
                Verdict::InsufficientEvidence,
                needs("more opportunities: with so few, the share missed could be chance"),
            )
        } else {
            (Verdict::Healthy, None)
        }
    }
}

fn alternatives(labels: &[Label<'_>], history: &History) -> Vec<Alternative> {
    let mut counts: BTreeMap<(&str, bool), u64> = BTreeMap::new();
    for label in labels {
        match label.instead {
            Some(Instead::Tool(tool)) => {
                *counts.entry((history.name(tool), false)).or_default() += 1
            }
            Some(Instead::Command(job)) => *counts.entry((job, true)).or_default() += 1,
            Some(Instead::Nothing) | None => {}
        }
    }
    let mut alternatives: Vec<_> = counts
        .into_iter()
        .map(|((tool, shell), count)| Alternative { tool: tool.into(), count, shell })
        .collect();
    alternatives.sort_by_key(|alternative| Reverse(alternative.count));
    alternatives
}

fn summary(tool: &str, verdict: Verdict, all: Rate, alternatives: &[Alternative]) -> String {
    let Some(share) = all.share() else {
        return format!("No request in the logs is known to fit {tool}");
    };
    let counts = format!(
        "missed in {} of {} ({})",
        text::thousands(all.count),
        text::thousands(all.total),
        percent(share)
    );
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

/// Recent misses with the strongest evidence, each with different words.
fn samples(labels: &[Label<'_>], episodes: &[Episode<'_>], history: &History) -> Vec<Sample> {
    let mut misses: Vec<_> = labels
        .iter()
        .filter(|label| label.instead.is_some())
        .map(|label| (label, episodes[label.episode].request))
        .collect();
    misses.sort_unstable_by_key(|(label, request)| {
        (label.is_served, label.evidence, Reverse(request.time), request.id)
    });
    let mut seen = HashSet::default();
    let distinct =
        misses.into_iter().filter(|(_, request)| seen.insert(request.text)).take(SAMPLES);
    let sample = |(label, request): (&Label<'_>, &super::history::Request)| Sample {
        request_id: format!("{:016x}", request.id),
        request: text::clip(&text::one_line(history.texts.get(request.text)), 160).into(),
        evidence: label.evidence,
        time: time::instant(request.time),
        source: history.texts.get(request.source).into(),
        line: request.line,
    };
    distinct.map(sample).collect()
}
