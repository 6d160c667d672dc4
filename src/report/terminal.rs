//! The report and its parts as plain text. The caller wraps it and adds any colour.

use std::cmp::Reverse;

use itertools::Itertools;
use toolhone_base::{ErrorKind, Level};
use toolhone_core::cards::{Overrun, Savings};
use toolhone_core::kind_of_target;
use toolhone_core::stats::{Rate, TWO_SIDED};
use toolhone_core::teacher::{Teaching, ToolHealth};
use toolhone_core::text::{self, count, percent, thousands};
use toolhone_core::trials::Summary;

use super::action::Action;
use super::depth::{Depth, first};
use super::evidence::findings;
use super::overview::{self, Places};
use super::{Report, results};
use crate::night::Night;
use crate::page::Page;

pub const SAVINGS_NOTE: &str =
    "Saved only where the proxy, an export or `load` replaces the originals; the hook adds text.";

const TO_DO: &str = "To do";
const DATA: &str = "Data";
/// A longer text to add to a file would fill the screen.
const LONGEST_ADDITION: usize = 160;

fn action(action: &Action, depth: Depth, whole: &str) -> Vec<String> {
    let apply = action.apply.iter().map(|command| format!("  $ {command}"));
    // Where `apply` can do it, the way by hand is kept for the whole report.
    if let Some(brief) = action.brief.as_ref().filter(|_| depth != Depth::ALL) {
        return [format!("- {brief}")].into_iter().chain(apply).collect();
    }
    let addition = action.addition.iter().flat_map(|addition| {
        match depth == Depth::ALL
            || (addition.len() <= LONGEST_ADDITION && !addition.contains('\n'))
        {
            true => addition.lines().map(|line| format!("  + {line}")).collect(),
            false => vec![format!("  (it is long; `{whole}` prints it)")],
        }
    });
    let by_hand = action.command.iter().map(|command| format!("  $ {command}"));
    [format!("- {}", action.text)].into_iter().chain(addition).chain(by_hand).chain(apply).collect()
}

/// With so many actions, and so many items of each other list.
pub fn report(report: &Report, actions: Depth, depth: Depth) -> Page {
    let (night, mut page, is_whole) = (&report.night, Page::default(), depth == Depth::ALL);
    let history = &night.overview;
    page.section("Only", report.scope.clone());
    let actions = first(&report.actions, actions, |it| action(it, depth, report.whole()));
    page.section(TO_DO, if actions.is_empty() { vec!["Nothing.".into()] } else { actions });
    page.section(
        "Since the last night",
        first(&report.changes, depth, |change| vec![format!("- {change}")]),
    );
    for (heading, lines) in results::sections(night, depth) {
        page.section(heading, lines);
    }
    page.section(overview::BILL, overview::bill(history, depth));
    page.section(overview::UNUSED, overview::unused(history, depth));
    savings(&mut page, &night.compress, report.level, depth);
    page.section(overview::SKIPPED, overview::skipped(history, depth, Places::Shown));
    if is_whole || night.has_other_logs() || night.teach.flagged().next().is_some() {
        findings(&mut page, &night.teach, depth);
    }
    page.section(
        "Trials",
        first(report.trials(), depth, |trial| vec![format!("- {}", trial_line(trial))]),
    );
    page.section("Failing", failing(night, depth, Places::Shown));
    if is_whole {
        oddities(&mut page, &night.teach);
    }
    let rest = (!is_whole && night.scavenge.sessions > 0)
        .then(|| format!("`{}` shows every item, with its evidence.", report.whole()));
    page.section(DATA, report.data().into_iter().chain(rest));
    page
}

/// A transcript's errors are told by their messages. Of other logs only the kinds are known.
pub fn failing(night: &Night, depth: Depth, places: Places) -> Vec<String> {
    let mut lines = overview::failures(&night.overview, depth, places);
    if depth == Depth::ALL || night.has_other_logs() {
        lines.extend(failed_calls(&night.teach, depth));
    }
    lines
}

/// For a small screen: so many actions, and the first answer to each question in two lines.
pub fn summary(report: &Report, actions: Depth, width: usize) -> Page {
    let mut page = Page { is_dense: true, ..self::report(report, actions, Depth(1)) };
    for (_, lines) in
        page.sections.iter_mut().filter(|(heading, _)| heading != TO_DO || actions.0 == 1)
    {
        let is_to_paste =
            |line: &&String| ["$ ", "+ "].iter().any(|mark| line.trim_start().starts_with(mark));
        let command = lines.iter().skip(1).take_while(is_to_paste).last().cloned();
        // Wrapping leaves the ends of lines unused.
        let first = text::clip(&lines[0], (2 * width).saturating_sub(30)).into();
        *lines = [first].into_iter().chain(command).collect();
    }
    // What to do is worth more lines than where it came from.
    page.sections
        .retain(|(heading, _)| heading != DATA || actions.0.min(report.actions.len()) <= 1);
    page.sections.push((format!("See the rest with `{}`.", report.whole()), Vec::new()));
    page
}

pub fn savings(page: &mut Page, savings: &Savings, level: Level, depth: Depth) {
    if Savings::at(&savings.tokens, Level::Original) == 0 {
        return;
    }
    let is_whole = depth == Depth::ALL;
    let saved = |tokens, level| {
        let share = Savings::saved(tokens, level);
        format!(
            "{} ({} {})",
            thousands(Savings::at(tokens, level)),
            percent(share.abs()),
            if share < 0.0 { "more" } else { "saved" }
        )
    };
    let levels: Vec<String> = Level::RENDERED[1..]
        .iter()
        .chain([&Level::Tiered])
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
    lines.push(SAVINGS_NOTE.into());
    lines.extend(lengthened(savings, depth));
    let over: Vec<String> = savings
        .over_budget
        .iter()
        .filter(|over| over.reason != Overrun::KeepsChoice)
        .map(|over| format!("{} ({}, {})", over.tool, over.tokens, over.reason.in_words()))
        .collect();
    lines
        .extend((is_whole && !over.is_empty()).then(|| {
            format!("Cards over {} tokens: {}.", savings.budget, text::series(&over, 20))
        }));
    page.section(&format!("Tokens (whole definitions, {})", savings.tokenizer), lines);
}

pub fn trial_line(trial: &Summary) -> String {
    let attempt = text::when(trial.attempt > 1, format!(" (attempt {})", trial.attempt));
    format!("{} [{}]{attempt}: {}", trial.tool, trial.state, trial.account())
}

/// Which tools have no card within the budget, and why. Those that keep their originals come first.
pub fn lengthened(savings: &Savings, depth: Depth) -> Vec<String> {
    let all = savings.lengthened.iter().sorted_by_key(|it| (!it.keeps_original, Reverse(it.lost)));
    first(all.collect_vec(), depth, |it| vec![format!("- {}", it.in_words())])
}

pub fn health(page: &mut Page, teaching: &Teaching, depth: Depth) {
    page.section("Failing", failed_calls(teaching, depth));
    if depth == Depth::ALL {
        oddities(page, teaching);
    }
}

fn failed_calls(teaching: &Teaching, depth: Depth) -> Vec<String> {
    let is_whole = depth == Depth::ALL;
    let mut failing: Vec<_> = teaching
        .tools
        .iter()
        .filter(|tool| tool.failed > 0 && (is_whole || !tool.builtin))
        // Its calls count for the skill or sub-agent that it ran, so a rate of the rest would mislead.
        .filter(|tool| !(tool.builtin && kind_of_target(&tool.tool).is_some()))
        .collect();
    // By how high the rate surely is, so that neither a busy tool nor one bad call leads.
    let rate =
        |tool: &ToolHealth| Rate { count: tool.failed, total: tool.calls }.wilson(TWO_SIDED).0;
    failing.sort_by(|a, b| a.builtin.cmp(&b.builtin).then(rate(b).total_cmp(&rate(a))));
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
    lines
}

pub fn oddities(page: &mut Page, teaching: &Teaching) {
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
