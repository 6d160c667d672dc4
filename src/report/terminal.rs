//! The report and its parts as plain text. The caller wraps it and adds any colour.

use std::fmt::Write;

use super::Report;
use crate::experiment::{State, Summary};
use crate::model::{ErrorKind, Level};
use crate::pipeline::compressing::Savings;
use crate::pipeline::scavenged::Scavenged;
use crate::teacher::{Finding, Teaching, Verdict};
use crate::text::{self, count, one_line, percent, thousands};

/// How many items each list shows.
#[derive(Clone, Copy)]
pub struct Depth(pub usize);

impl Depth {
    pub const SCREEN: Depth = Depth(3);
    pub const ALL: Depth = Depth(usize::MAX);
}

/// Lines under headings. A heading stands at the margin, and everything under it is indented.
#[derive(Default)]
pub struct Page(pub String);

impl Page {
    pub fn section(&mut self, heading: &str, lines: impl IntoIterator<Item = String>) {
        let mut lines = lines.into_iter().peekable();
        if lines.peek().is_some() {
            let gap = if self.0.is_empty() { "" } else { "\n" };
            let _ = writeln!(self.0, "{gap}{heading}");
            lines.for_each(|line| self.0.extend(["  ", &line.replace(['\n', '\r'], " "), "\n"]));
        }
    }
}

/// The lines of the first few items, and a count of the rest.
fn first<T>(
    items: impl IntoIterator<Item = T>,
    depth: Depth,
    lines: impl Fn(T) -> Vec<String>,
) -> Vec<String> {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(depth.0).flat_map(lines).collect();
    shown.extend(
        Some(items.count())
            .filter(|&rest| rest > 0)
            .map(|rest| format!("… and {rest} more (toolhone report --all)")),
    );
    shown
}

pub fn report(report: &Report, depth: Depth) -> String {
    let (night, mut page) = (&report.night, Page::default());
    let actions = first(&report.actions, Depth(depth.0.saturating_add(1)), |action| {
        [
            Some(format!("- {}", action.text)),
            action.command.as_ref().map(|command| format!("  $ {command}")),
        ]
        .into_iter()
        .flatten()
        .collect()
    });
    page.section("To do", if actions.is_empty() { vec!["Nothing.".into()] } else { actions });
    page.section(
        "Since the last night",
        first(&report.changes, depth, |change| vec![format!("- {change}")]),
    );
    savings(&mut page, &night.compress, report.level, depth);
    findings(&mut page, &night.teach, depth);
    let mut trials: Vec<&Summary> = night.experiments.iter().rev().collect();
    trials.sort_by_key(|trial| {
        [State::Running, State::Kept, State::Draft, State::Reverted]
            .iter()
            .position(|state| *state == trial.state)
    });
    page.section("Trials", first(trials, depth, |trial| vec![format!("- {}", trial_line(trial))]));
    health(&mut page, &night.teach, depth);
    page.section("Data", data(&night.scavenge));
    page.0
}

pub fn savings(page: &mut Page, savings: &Savings, level: Level, depth: Depth) {
    if savings.tools == 0 {
        return;
    }
    let is_whole = depth.0 == usize::MAX;
    let saved = |tokens, level| {
        format!(
            "{} ({} saved)",
            thousands(Savings::at(tokens, level)),
            percent(Savings::saved(tokens, level))
        )
    };
    let levels: Vec<String> = Level::ALL[1..]
        .iter()
        .map(|&level| format!("{level} {}", saved(&savings.tokens, level)))
        .collect();
    let original = |tokens| thousands(Savings::at(tokens, Level::Original));
    let mut lines = vec![format!(
        "{}: {} tokens; {}",
        count(savings.tools, "tool"),
        original(&savings.tokens),
        levels.join(", ")
    )];
    if is_whole {
        lines.extend(savings.servers.iter().map(|server| {
            format!(
                "- {}: {}, {} tokens; {level} {}",
                server.server,
                count(server.tools, "tool"),
                original(&server.tokens),
                saved(&server.tokens, level)
            )
        }));
    } else if savings.servers.len() > 1 {
        let largest: Vec<String> = savings
            .servers
            .iter()
            .take(depth.0)
            .map(|server| format!("{} {}", server.server, original(&server.tokens)))
            .collect();
        lines.push(format!("Most go to {}.", text::series(&largest, depth.0)));
    }
    lines.push(
        "Saved only where an export or `load` replaces the originals; adding text saves nothing."
            .into(),
    );
    let over: Vec<String> = savings
        .over_budget
        .iter()
        .map(|over| {
            format!("{} ({}, {})", over.tool, over.tokens, over.reason.name().replace('_', " "))
        })
        .collect();
    lines
        .extend((is_whole && !over.is_empty()).then(|| {
            format!("Cards over {} tokens: {}.", savings.budget, text::series(&over, 20))
        }));
    page.section(&format!("Tokens (whole definitions, {})", savings.tokenizer), lines);
}

pub fn findings(page: &mut Page, teaching: &Teaching, depth: Depth) {
    let with = |verdict: Verdict| {
        teaching.findings.iter().filter(move |finding| finding.verdict == verdict)
    };
    let flagged = with(Verdict::Underused).chain(with(Verdict::Suspected));
    let mut lines = first(flagged, depth, |finding| finding_lines(finding, depth));
    if teaching.requests > 0 && !teaching.findings.is_empty() {
        let [underused, suspected, healthy, unknown] = [
            Verdict::Underused,
            Verdict::Suspected,
            Verdict::Healthy,
            Verdict::InsufficientEvidence,
        ]
        .map(|verdict| thousands(with(verdict).count()));
        lines.push(format!("Over {}: {underused} underused, {suspected} suspected, {healthy} healthy, {unknown} with too little evidence.", count(teaching.requests, "request")));
    }
    page.section("Passed over", lines);
}

fn finding_lines(finding: &Finding, depth: Depth) -> Vec<String> {
    let (low, high) = finding.interval.unwrap_or((0.0, 1.0));
    let counts = format!(
        "missed {} of {} (95%: {:.0}-{})",
        thousands(finding.missed),
        thousands(finding.opportunities),
        low * 100.0,
        percent(high)
    );
    let instead = finding.alternatives.iter().take(2).map(|other| {
        format!(
            "{} ({})",
            if other.shell { format!("shell `{}`", other.tool) } else { other.tool.clone() },
            other.count
        )
    });
    let instead = Some(instead.collect::<Vec<_>>().join(", "))
        .filter(|list| !list.is_empty())
        .map_or("no tool was used".into(), |list| format!("used instead: {list}"));
    let mut lines = vec![format!("- {} is {}: {counts}; {instead}", finding.tool, finding.verdict)];
    lines.extend(
        finding
            .needs_repair
            .then(|| "  It needs a repair, not persuasion: most of its own calls fail.".into()),
    );
    let is_whole = depth.0 == usize::MAX;
    lines.extend(
        finding.missing.iter().filter(|_| is_whole).map(|missing| format!("  Missing: {missing}.")),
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
            "  Misses by evidence: {}. Earlier {}, lately {}.",
            kinds.join(", "),
            rate(finding.trend.earlier),
            rate(finding.trend.later)
        ));
        lines.push(format!(
            "  Success with it: {}; without: {}.",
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
            "  \"{}\" ({}:{}{id})",
            text::clip(&sample.request, if is_whole { 160 } else { 60 }),
            sample.source,
            sample.line
        ));
    }
    lines
}

pub fn trial_line(trial: &Summary) -> String {
    let attempt =
        if trial.attempt > 1 { format!(" (attempt {})", trial.attempt) } else { String::new() };
    format!("{} [{}]{attempt}: {}", trial.tool, trial.state, trial.reason)
}

pub fn health(page: &mut Page, teaching: &Teaching, depth: Depth) {
    let is_whole = depth.0 == usize::MAX;
    let mut failing: Vec<_> = teaching
        .tools
        .iter()
        .filter(|tool| tool.failed > 0 && (is_whole || !tool.builtin))
        .collect();
    failing.sort_by_key(|tool| (tool.builtin, std::cmp::Reverse(tool.failed)));
    let mut lines = first(failing, depth, |tool| {
        let errors: Vec<String> = tool
            .top_errors
            .iter()
            .filter(|error| error.kind != ErrorKind::Other)
            .take(2)
            .map(|error| format!("; {} {}", error.count, error.kind.in_words()))
            .collect();
        vec![format!(
            "- {}: {} of {} failed{}",
            tool.tool,
            thousands(tool.failed),
            count(tool.calls, "call"),
            errors.concat()
        )]
    });
    lines.extend(first(&teaching.unknown_names, depth, |unknown| {
        let nearest = unknown
            .nearest
            .as_ref()
            .map_or(String::new(), |nearest| format!("; the nearest tool is {nearest}"));
        let how = if unknown.in_text {
            "written as text and never run"
        } else {
            "to a tool that does not exist"
        };
        vec![format!(
            "- {}: {} {how}{nearest}",
            if unknown.name.is_empty() { "(no name)" } else { &unknown.name },
            count(unknown.count, "call")
        )]
    }));
    page.section("Failing", lines);
    if is_whole {
        page.section(
            "Confused",
            teaching.confusions.iter().map(|pair| {
                format!(
                    "- {} was called {} where {} fitted",
                    pair.called,
                    count(pair.count, "time"),
                    pair.fitting
                )
            }),
        );
        page.section(
            "Announced, and never loaded",
            teaching.never_loaded.iter().map(|server| {
                format!(
                    "- {} (in {}): {}",
                    server.server,
                    count(server.sessions, "session"),
                    text::series(&server.tools, 6)
                )
            }),
        );
        page.section(
            "Never called",
            teaching.unused.iter().map(|server| {
                let which = if server.whole_server {
                    "the whole server".into()
                } else {
                    text::series(&server.tools, 6)
                };
                format!("- {} ({}): {which}", server.server, count(server.tokens, "token"))
            }),
        );
    }
}

pub fn data(scavenged: &Scavenged) -> Vec<String> {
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
