//! Findings in words, for every form of the report.

use super::terminal::{Depth, first};
use crate::clients::abbreviated;
use crate::teacher::{Finding, Teaching, Verdict};
use crate::text::{self, Page, count, percent, thousands};

/// The underused, then the suspected.
pub fn flagged(teaching: &Teaching) -> impl Iterator<Item = &Finding> {
    teaching
        .findings
        .iter()
        .filter(|finding| matches!(finding.verdict, Verdict::Underused | Verdict::Suspected))
}

pub fn findings(page: &mut Page, teaching: &Teaching, depth: Depth) {
    let lines = first(flagged(teaching), depth, |finding| {
        let headline = format!(
            "- {} is {}: missed {}; {}",
            finding.tool,
            finding.verdict,
            counts(finding),
            instead(finding)
        );
        [headline]
            .into_iter()
            .chain(details(finding, depth).iter().map(|line| format!("  {line}")))
            .collect()
    });
    page.section("Passed over", lines.into_iter().chain(tally(teaching)));
}

pub fn tally(teaching: &Teaching) -> Option<String> {
    let with = |verdict| {
        thousands(teaching.findings.iter().filter(|finding| finding.verdict == verdict).count())
    };
    let [underused, suspected, healthy, unknown] =
        [Verdict::Underused, Verdict::Suspected, Verdict::Healthy, Verdict::InsufficientEvidence]
            .map(with);
    let left_out = match teaching.left_out {
        0 => String::new(),
        events => {
            format!(
                " They are a sample of sessions; about {} were left out.",
                count(events, "event")
            )
        }
    };
    (teaching.requests > 0 && !teaching.findings.is_empty()).then(|| {
        format!("Over {}: {underused} underused, {suspected} suspected, {healthy} healthy, {unknown} with too little evidence.{left_out}", count(teaching.requests, "request"))
    })
}

pub fn counts(finding: &Finding) -> String {
    let (low, high) = finding.interval.unwrap_or((0.0, 1.0));
    format!(
        "{} of {} (95%: {:.0}-{})",
        thousands(finding.missed),
        thousands(finding.opportunities),
        low * 100.0,
        percent(high)
    )
}

pub fn alternatives(finding: &Finding) -> impl Iterator<Item = (String, u64)> {
    finding.alternatives.iter().map(|other| {
        (
            if other.shell { format!("shell `{}`", other.tool) } else { other.tool.clone() },
            other.count,
        )
    })
}

pub fn instead(finding: &Finding) -> String {
    let named: Vec<String> =
        alternatives(finding).take(2).map(|(name, count)| format!("{name} ({count})")).collect();
    if named.is_empty() {
        "no tool was used".into()
    } else {
        format!("used instead: {}", named.join(", "))
    }
}

pub fn details(finding: &Finding, depth: Depth) -> Vec<String> {
    let mut lines = Vec::new();
    lines.extend(
        finding
            .needs_repair
            .then(|| "It needs a repair, not persuasion: most of its own calls fail.".into()),
    );
    let is_whole = depth == Depth::ALL;
    lines.extend(
        finding.missing.iter().filter(|_| is_whole).map(|missing| format!("Missing: {missing}.")),
    );
    if is_whole {
        let rate = |rate: crate::stats::Rate| {
            rate.share()
                .map_or("unknown".into(), |share| format!("{} of {}", percent(share), rate.total))
        };
        let kinds: Vec<String> = finding
            .evidence
            .iter()
            .map(|(kind, rate)| format!("{kind} {} of {}", rate.count, rate.total))
            .collect();
        lines.push(format!(
            "Misses by evidence: {}. Earlier {}, lately {}.",
            kinds.join(", "),
            rate(finding.trend.earlier),
            rate(finding.trend.later)
        ));
        lines.push(format!(
            "Success with it: {}; without: {}.",
            rate(finding.success_when_used),
            rate(finding.success_when_missed)
        ));
    }
    for sample in
        finding.samples.iter().filter(|sample| !sample.request.is_empty()).take(if is_whole {
            usize::MAX
        } else {
            usize::from(finding.verdict == Verdict::Underused)
        })
    {
        let id = if is_whole { format!(", request {}", sample.request_id) } else { String::new() };
        lines.push(format!(
            "\"{}\" ({}:{}{id})",
            text::clip(&sample.request, if is_whole { 160 } else { 60 }),
            abbreviated(sample.source.as_ref()),
            sample.line
        ));
    }
    lines
}
