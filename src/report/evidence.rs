//! Findings in words, for every form of the report.

use itertools::Itertools;
use toolhone_core::stats::Rate;
use toolhone_core::teacher::{Finding, Teaching, Verdict};
use toolhone_core::text::{self, count, one_line, percent, thousands};
use toolhone_workspace::places::abbreviated;

use super::depth::{Depth, first};
use crate::page::Page;
use crate::scavenge::Scavenged;

pub const USED_INSTEAD: &str = "used instead: ";

pub fn findings(page: &mut Page, teaching: &Teaching, depth: Depth) {
    let lines = first(teaching.flagged(), depth, |finding| {
        let headline = format!(
            "- {} is {}: missed {}; {}",
            finding.tool,
            finding.verdict,
            counts(finding),
            instead(finding, USED_INSTEAD)
        );
        [headline]
            .into_iter()
            .chain(details(finding, depth).iter().map(|line| format!("  {line}")))
            .collect()
    });
    page.section("Passed over", lines.into_iter().chain(tally(teaching)));
}

pub fn tally(teaching: &Teaching) -> Option<String> {
    let with = |verdict| thousands(teaching.with_verdict(verdict).count());
    let [underused, suspected, healthy, unknown] =
        [Verdict::Underused, Verdict::Suspected, Verdict::Healthy, Verdict::InsufficientEvidence]
            .map(with);
    let events = count(teaching.left_out, "event");
    let left_out = text::when(
        teaching.left_out > 0,
        format!(" They are a sample of sessions; about {events} were left out."),
    );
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
            if other.shell { format!("shell `{}`", other.tool) } else { other.tool.to_string() },
            other.count,
        )
    })
}

/// With `label` before the names, if there are any.
pub fn instead(finding: &Finding, label: &str) -> String {
    let named =
        alternatives(finding).take(2).map(|(name, count)| format!("{name} ({count})")).join(", ");
    if named.is_empty() { "no tool was used".into() } else { format!("{label}{named}") }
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
        let rate = |rate: Rate| {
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

/// `with_outcomes` adds how the calls went, which a person's overview tells better.
pub fn data(scavenged: &Scavenged, with_outcomes: bool) -> Vec<String> {
    let Scavenged { sessions, requests, calls, failed, denied, cancelled, .. } = *scavenged;
    if sessions == 0 && calls == 0 {
        return vec!["No events yet.".into()];
    }
    let newest =
        scavenged.newest.map_or(String::new(), |newest| format!(", up to {}", newest.date_naive()));
    let mut lines = vec![
        format!(
            "{}, {}, {} ({} new){newest}.",
            count(sessions, "session"),
            count(requests, "request"),
            count(calls, "call"),
            thousands(scavenged.new_calls)
        ),
        format!(
            "Of the calls, {} went to catalog tools; {} failed, {} were denied and {} cancelled.",
            thousands(scavenged.catalog_calls),
            thousands(failed),
            thousands(denied),
            thousands(cancelled)
        ),
    ];
    lines.truncate(if with_outcomes { 2 } else { 1 });
    let faults = [
        (scavenged.skipped_lines as usize, "skipped line"),
        (scavenged.unknown_values.len(), "unknown value"),
        (scavenged.unknown_files.len(), "unrecognised file"),
        (scavenged.unreadable_files.len(), "unreadable file"),
    ];
    let faults: Vec<String> = faults
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, noun)| count(number, noun))
        .collect();
    lines.extend(
        (!faults.is_empty()).then(|| one_line(&format!("Left out: {}.", text::series(&faults, 4)))),
    );
    lines
}
