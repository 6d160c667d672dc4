//! The report as one page. Everything is worked out here; the template only lays it out.

use base64::Engine;
use itertools::Itertools;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolhone_base::{Level, Result, ToolId};
use toolhone_core::cards::Savings;
use toolhone_core::drafts::Render;
use toolhone_core::teacher::{Finding, Teaching, Verdict};
use toolhone_core::text::{self, count, percent, thousands};
use toolhone_core::trials::{Metric, PhaseSummary, Summary};

use super::depth::Depth;
use super::overview::{self, Places};
use super::terminal::{self, SAVINGS_NOTE};
use super::{Report, evidence};
use crate::night::ToolRow;
use crate::overview::{Bill, Overview};
use crate::page::Page;
use crate::templates::Templates;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// A chart with more bars than this is a table, and there is one.
const MOST_BARS: usize = 16;

pub fn render(report: &Report, templates: &Templates) -> Result<String> {
    let (night, savings) = (&report.night, &report.night.compress);
    // A checkout may have changed the line ends, and a browser hashes the script without them.
    let script = SCRIPT.replace('\r', "");
    let level = if report.level == Level::Original { Level::Cards } else { report.level };
    let mut health = Page::default();
    health.section("Failing", terminal::failing(night, Depth::ALL, Places::Withheld));
    terminal::oddities(&mut health, &night.teach);
    let items = |lines: &Vec<String>| {
        lines.iter().map(|line| line.trim_start_matches("- ").to_owned()).collect::<Vec<_>>()
    };
    let at_level = |level: Level| {
        let saved = Savings::saved(&savings.tokens, level);
        json!({"level": level, "tokens": thousands(Savings::at(&savings.tokens, level)), "saved": (saved > 0.0 && savings.tools > 0).then(|| percent(saved))})
    };
    let servers = night.tools.iter().map(|row| &row.server).sorted().dedup().collect_vec();
    let size = match savings.tools {
        0 => count(night.scavenge.sessions, "session"),
        tools => format!("{} on {}", count(tools, "tool"), count(savings.servers.len(), "server")),
    };
    let values = json!({
        "generated": report.generated.format("%F %R UTC").to_string(),
        "scope": report.scope,
        "size": size,
        "overview": (night.overview.transcripts > 0).then(|| history(&night.overview)),
        "actions": report.actions,
        "changes": report.changes,
        "results": super::results::sections(night, Depth::ALL).map(|(heading, lines)| json!({"heading": heading, "lines": items(&lines)})),
        "level": level, "tokenizer": savings.tokenizer,
        "levels": savings.tokens.keys().map(|&level| at_level(level)).collect::<Vec<_>>(),
        "savings_note": SAVINGS_NOTE.replace('`', ""),
        "lengthened": items(&terminal::lengthened(savings, Depth::ALL)),
        "servers": servers,
        "server_bars": server_bars(savings, level),
        "tally": evidence::tally(&night.teach),
        "usage_bars": usage_bars(&night.teach),
        "instead_bars": instead_bars(&night.teach),
        "findings": night.teach.flagged().map(finding).collect::<Vec<_>>(),
        "trials": report.trials().into_iter().map(trial).collect::<Vec<_>>(),
        "health": health.sections.iter().map(|(heading, lines)| json!({"heading": heading, "lines": items(lines)})).collect::<Vec<_>>(),
        "data": report.data(),
        "tools": night.tools.iter().map(|row| tool(row, level)).collect::<Vec<_>>(),
        "style": STYLE,
        "script_hash": base64::engine::general_purpose::STANDARD.encode(Sha256::digest(&script)),
        "script": script,
    });
    Ok(text::printable(&templates.render("report.html.tera", &values)?))
}

fn history(history: &Overview) -> Value {
    let largest =
        history.bill.iter().flat_map(|bill| bill.parts.values()).max().copied().unwrap_or(0);
    let chart = |bill: &Bill| {
        let bars = overview::parts(&bill.parts).into_iter().map(|(part, tokens)| {
            json!({"name": part.in_words(), "width": width(tokens, largest), "figures": thousands(tokens)})
        });
        json!({"client": bill.client.title, "sessions": count(bill.sessions, "session"), "bars": bars.collect::<Vec<_>>()})
    };
    json!({
        "charts": history.bill.iter().filter(|bill| !bill.parts.is_empty()).map(chart).collect::<Vec<_>>(),
        "sections": [
            {"id": "bill", "heading": overview::BILL, "items": outline(overview::bill(history, Depth::ALL))},
            {"id": "unused", "heading": overview::UNUSED, "items": outline(overview::unused(history, Depth::ALL))},
            {"id": "skipped", "heading": overview::SKIPPED, "items": outline(overview::skipped(history, Depth::ALL, Places::Shown))},
        ],
    })
}

/// Each line with those indented under it.
fn outline(lines: Vec<String>) -> Vec<Value> {
    let item = |lines: &[String]| {
        let details: Vec<&str> = lines[1..].iter().map(|line| line.trim_start()).collect();
        json!({"line": lines[0].trim_start_matches("- "), "details": details})
    };
    lines.chunk_by(|_, next| next.starts_with(' ')).map(item).collect()
}

/// In percent of the chart.
fn width(part: u64, whole: u64) -> String {
    format!("{:.1}", (100.0 * part as f64 / whole.max(1) as f64).min(100.0))
}

fn server_bars(savings: &Savings, level: Level) -> Vec<Value> {
    let original = |tokens| Savings::at(tokens, Level::Original) as u64;
    let largest = savings.servers.iter().map(|server| original(&server.tokens)).max().unwrap_or(0);
    let bars = savings.servers.iter().take(MOST_BARS).map(|server| {
        let (before, after) = (original(&server.tokens), Savings::at(&server.tokens, level) as u64);
        let figures = format!("{} → {}", thousands(before), thousands(after));
        json!({"name": server.server, "first": width(after, largest), "second": width(before.saturating_sub(after), largest), "figures": figures})
    });
    bars.collect()
}

fn usage_bars(teaching: &Teaching) -> Vec<Value> {
    let shown: Vec<&Finding> = teaching
        .findings
        .iter()
        .filter(|finding| finding.opportunities > 0)
        .take(MOST_BARS)
        .collect();
    let most = shown.iter().map(|finding| finding.opportunities).max().unwrap_or(0);
    let bars = shown.iter().map(|Finding { tool, missed, opportunities, .. }| {
        let figures = format!("missed {} of {}", thousands(missed), thousands(opportunities));
        json!({"name": tool, "first": width(opportunities - missed, most), "second": width(*missed, most), "figures": figures})
    });
    bars.collect()
}

fn instead_bars(teaching: &Teaching) -> Vec<Value> {
    let pairs = teaching.flagged().flat_map(|finding| {
        evidence::alternatives(finding).take(2).map(|(other, times)| (times, other, &finding.tool))
    });
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_by_key(|&(times, ..)| std::cmp::Reverse(times));
    let most = pairs.first().map_or(0, |&(times, ..)| times);
    let bar = |(times, other, tool): &(u64, String, &ToolId)| json!({"name": other.replace('`', ""), "aside": format!("instead of {tool}"), "first": "0", "second": width(*times, most), "figures": count(times, "time")});
    pairs.iter().take(MOST_BARS).map(bar).collect()
}

fn finding(finding: &Finding) -> Value {
    json!({"tool": finding.tool, "verdict": finding.verdict, "counts": evidence::counts(finding), "instead": evidence::instead(finding, evidence::USED_INSTEAD), "details": evidence::details(finding, Depth::ALL)})
}

fn trial(trial: &Summary) -> Value {
    let phases = [("Test", &trial.test), ("Holdback", &trial.holdback)];
    let phases = phases.into_iter().filter_map(|(name, phase)| {
        Some((
            name,
            phase.as_ref().filter(|phase| phase.control.sessions + phase.treatment.sessions > 0)?,
        ))
    });
    let phase = |(name, phase): (&str, &PhaseSummary)| {
        let sessions = format!(
            "{} with the card, {} with the text",
            count(phase.control.sessions, "session"),
            thousands(phase.treatment.sessions)
        );
        let charts =
            [Metric::Usage, Metric::Outcome, Metric::Misuse].map(|metric| band(phase, metric));
        json!({"name": name, "sessions": sessions, "nights": phase.nights.len(), "charts": charts})
    };
    json!({"tool": trial.tool, "state": trial.state, "reason": trial.account(), "phases": phases.map(phase).collect::<Vec<_>>()})
}

/// The bounds night by night, as a polygon in a box 100 wide and 100 high.
fn band(phase: &PhaseSummary, metric: Metric) -> Value {
    // Before the first night, nothing is known.
    let bounds: Vec<(f64, f64)> = [(-1.0, 1.0)]
        .into_iter()
        .chain(phase.nights.iter().map(|night| night.bounds[metric]))
        .collect();
    let point = |night: usize, bound: f64| {
        format!(
            "{:.1},{:.1} ",
            100.0 * night as f64 / phase.nights.len().max(1) as f64,
            50.0 - 50.0 * bound
        )
    };
    let upper = bounds.iter().enumerate().map(|(night, bounds)| point(night, bounds.1));
    let lower = bounds.iter().enumerate().rev().map(|(night, bounds)| point(night, bounds.0));
    let (low, high) = bounds[bounds.len() - 1];
    json!({"metric": metric, "points": upper.chain(lower).collect::<String>(), "latest": format!("{:+.0} to {:+.0} points", low * 100.0, high * 100.0)})
}

fn tool(row: &ToolRow, level: Level) -> Value {
    let number = |number: u64| json!({"value": number, "shown": thousands(number)});
    let tokens = |level| Savings::at(&row.tokens, level) as u64;
    let verdict = row.verdict.filter(|&verdict| verdict != Verdict::InsufficientEvidence);
    json!({
        "id": row.tool, "server": row.server, "tier": row.tier, "gated": row.gated,
        "verdict": verdict.map(|verdict| verdict.to_string()).unwrap_or_default(),
        "numbers": ([row.calls, row.failed, row.missed, tokens(Level::Original), tokens(level)].map(number)),
        "original": row.original, "card": row.card, "augmented": row.augmented,
    })
}
