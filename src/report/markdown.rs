//! The report for a pull request.

use itertools::Itertools;
use toolhone_base::Level;
use toolhone_core::cards::{LevelTokens, Savings};
use toolhone_core::teacher::Finding;
use toolhone_core::text::{self, percent, thousands};

use super::depth::Depth;
use super::overview::{self, Places};
use super::terminal::{self, SAVINGS_NOTE};
use super::{Report, evidence, results};
use crate::overview::Bill;

/// Keeps a report within the 65,536 characters that GitHub allows a comment.
const MOST_ITEMS: usize = 25;
const LONGEST_BAR: u64 = 24;
const LEVELS: [Level; 4] = [Level::Cards, Level::Lean, Level::Index, Level::Tiered];

/// One line that opens no tag, link, list, table cell or mention.
fn inert(words: &str) -> String {
    let mut inert = String::new();
    let words = text::printable(&text::one_line(words));
    let characters: Vec<char> = words.chars().collect();
    for (at, &character) in characters.iter().enumerate() {
        let is_word = |at: Option<usize>| {
            at.and_then(|at| characters.get(at)).is_some_and(|c| c.is_alphanumeric())
        };
        match character {
            // Within a word it cannot begin emphasis, and names are full of them.
            '_' if is_word(at.checked_sub(1)) && is_word(Some(at + 1)) => inert.push('_'),
            '<' => inert += "&lt;",
            '&' => inert += "&amp;",
            // GitHub makes links of these whatever the escaping; a word joiner is not seen, and parts them.
            '@' | '#' => inert.extend(["\\", &character.to_string(), "&#8288;"]),
            ':' | '.'
                if inert.ends_with("www") || characters[at + 1..].starts_with(&['/', '/']) =>
            {
                inert.extend(["&#8288;", &character.to_string()])
            }
            '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '|' | '~' | '$' => {
                inert.extend(['\\', character])
            }
            '-' | '+' if at == 0 => inert.extend(['\\', character]),
            _ => inert.push(character),
        }
    }
    inert
}

fn code(command: &str) -> String {
    let command = text::printable(&text::one_line(command));
    let fence = "`".repeat(text::longest_backtick_run(&command) + 1);
    format!("{fence} {command} {fence}")
}

/// A fenced block within a list's item.
fn block(lines: &str) -> String {
    let lines = text::printable(lines);
    let fence = text::fence(&lines);
    [&*fence]
        .into_iter()
        .chain(lines.lines())
        .chain([&*fence])
        .map(|line| format!("\n  {line}"))
        .collect()
}

/// Each part of each client's bill, with a bar that needs no image.
fn bill_chart(bills: &[Bill]) -> String {
    let largest = bills.iter().flat_map(|bill| bill.parts.values()).max().copied().unwrap_or(1);
    let rows = bills.iter().flat_map(|bill| {
        overview::parts(&bill.parts).into_iter().map(move |(part, tokens)| {
            let bar = "█".repeat((tokens * LONGEST_BAR).div_ceil(largest) as usize);
            vec![bill.client.title.into(), part.in_words().into(), thousands(tokens), bar]
        })
    });
    table("Client | Part | Median tokens | Size", "---|---|--:|---", rows)
}

fn limited(lines: impl IntoIterator<Item = String>) -> String {
    let mut lines = lines.into_iter();
    let shown: String = lines.by_ref().take(MOST_ITEMS).map(|line| line + "\n").collect();
    match lines.count() {
        0 => shown,
        rest => format!("{shown}\n… and {rest} more.\n"),
    }
}

fn list<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    limited(
        lines
            .into_iter()
            .map(|line| format!("- {}", inert(line.trim_start().trim_start_matches("- ")))),
    )
}

fn table(heading: &str, alignment: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let row =
        |cells: Vec<String>| format!("| {} |", cells.iter().map(|cell| inert(cell)).join(" | "));
    let rows = limited(rows.into_iter().map(row));
    if rows.is_empty() { rows } else { format!("| {heading} |\n|{alignment}|\n{rows}\n") }
}

pub fn render(report: &Report) -> String {
    let (night, savings) = (&report.night, &report.night.compress);
    let scope =
        report.scope.as_ref().map_or(String::new(), |scope| format!(" Only {}.", inert(scope)));
    let mut page =
        format!("# toolhone report\n\nAs of {}.{scope}\n", report.generated.format("%F %R UTC"));
    let mut section = |heading: &str, body: String| {
        page += &format!(
            "\n## {heading}\n\n{}\n",
            Some(body.trim_end()).filter(|body| !body.is_empty()).unwrap_or("Nothing.")
        );
    };
    let actions = report.actions.iter().map(|action| {
        format!(
            "- [ ] {}{}{}",
            inert(&action.text),
            action
                .command
                .iter()
                .chain(&action.apply)
                .map(|command| format!(" {}", code(command)))
                .join(""),
            action.addition.as_deref().map(block).unwrap_or_default()
        )
    });
    section("To do", limited(actions));
    section("Since the last night", list(&report.changes));
    let (history, depth) = (&night.overview, Depth(MOST_ITEMS / 2 - 1));
    for (heading, lines) in
        results::sections(night, depth).into_iter().filter(|it| !it.1.is_empty())
    {
        section(heading, list(&lines));
    }
    if history.transcripts > 0 {
        section(overview::BILL, bill_chart(&history.bill) + &list(&overview::bill(history, depth)));
        section(overview::UNUSED, list(&overview::unused(history, depth)));
        section(overview::SKIPPED, list(&overview::skipped(history, depth, Places::Withheld)));
    }

    let tokens = |name: &str, tools: usize, tokens: &LevelTokens| {
        let at = |level| {
            format!(
                "{} ({})",
                thousands(Savings::at(tokens, level)),
                percent(Savings::saved(tokens, level))
            )
        };
        [name.into(), thousands(tools), thousands(Savings::at(tokens, Level::Original))]
            .into_iter()
            .chain(LEVELS.map(at))
            .collect()
    };
    let servers =
        savings.servers.iter().map(|server| tokens(&server.server, server.tools, &server.tokens));
    let all = (savings.servers.len() > 1).then(|| tokens("All", savings.tools, &savings.tokens));
    let rows = table(
        "Server | Tools | Original | Cards | Lean | Index | Tiered",
        "---|--:|--:|--:|--:|--:|--:",
        all.into_iter().chain(servers),
    );
    if Savings::at(&savings.tokens, Level::Original) > 0 {
        let note = format!("Whole definitions by {}, with the share saved.", savings.tokenizer);
        section(
            "Tokens",
            format!(
                "{rows}{note} {SAVINGS_NOTE}\n\n{}",
                list(&terminal::lengthened(savings, depth))
            ),
        );
    }

    let flagged = || night.teach.flagged();
    let rows = flagged().map(|finding| {
        vec![
            finding.tool.to_string(),
            finding.verdict.to_string(),
            evidence::counts(finding),
            evidence::instead(finding, ""),
        ]
    });
    // Requests are private, and a pull request is not.
    let grounds = flagged().take(MOST_ITEMS).map(|finding| {
        let without_requests = Finding { samples: Vec::new(), ..finding.clone() };
        format!("{}: {}", finding.tool, evidence::details(&without_requests, Depth::ALL).join(" "))
    });
    let rows = table("Tool | Verdict | Missed | Used instead", "---|---|--:|---", rows);
    section(
        "Passed over",
        format!(
            "{rows}{}\n{}",
            list(&grounds.collect::<Vec<_>>()),
            evidence::tally(&night.teach).unwrap_or_default()
        )
        .trim_start()
        .into(),
    );

    let trials = report
        .trials()
        .into_iter()
        .map(|trial| vec![trial.tool.to_string(), trial.state.to_string(), trial.account()]);
    section("Trials", table("Tool | State | How it stands", "---|---|---", trials));
    section("Failing", list(&terminal::failing(night, depth, Places::Withheld)));
    section("Data", list(&report.data()));
    page
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_becomes_text_and_names_stay_readable() {
        assert_eq!(
            super::inert("a|b\n<i>*[x](y)* git_log"),
            "a\\|b &lt;i\\>\\*\\[x\\](y)\\* git_log"
        );
    }
}
