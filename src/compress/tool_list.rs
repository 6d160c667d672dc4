//! `TOOL_LIST.md`: every tool in full, and the lines at which each stands.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::schema;
use crate::model::Tool;
use crate::text;

pub const FILE: &str = "TOOL_LIST.md";

pub fn render(tools: &[Tool]) -> String {
    let mut page = String::from(
        "# Tools\n\nThe full documentation of every tool. Each card's `docs_ref` points here.\n",
    );
    for tool in tools {
        page += &format!("\n{}\n\n{}", heading(&tool.id), section(tool));
    }
    page
}

/// A tool's description and schema. Both are fenced, so that nothing in them is read as Markdown.
pub fn section(tool: &Tool) -> String {
    let description = tool.description().replace('\r', "");
    let described = match description.trim() {
        "" => "No description.\n".into(),
        _ => fenced("text", description.trim_matches('\n').trim_end()),
    };
    format!(
        "{described}\n{}",
        fenced("json", &format!("{:#}", schema::tidy(tool.schema(), &tool.name)))
    )
}

pub fn heading(id: &str) -> String {
    format!("## `{}`", text::printable(&text::one_line(id)).replace('`', "'"))
}

/// A card's pointer to its lines in the page.
pub fn docs_ref(page: &str, lines: &RangeInclusive<usize>) -> String {
    format!("{page}#L{}-{}", lines.start(), lines.end())
}

fn fenced(language: &str, content: &str) -> String {
    let fence = "`".repeat(3.max(text::longest_backtick_run(content) + 1));
    format!("{fence}{language}\n{content}\n{fence}\n")
}

/// The lines of each section, by heading. Read from the page, so they hold for an edited one too.
pub fn sections(page: &str) -> BTreeMap<&str, RangeInclusive<usize>> {
    let mut sections = BTreeMap::new();
    let (mut current, mut fence) = (None, None);
    for (line, number) in page.lines().map(str::trim_end).zip(1..) {
        let backticks = line.len() - line.trim_start_matches('`').len();
        match fence {
            Some(length) if backticks >= length && backticks == line.len() => fence = None,
            None if backticks >= 3 => fence = Some(backticks),
            None if line.starts_with("## ") => current = Some((line, number)),
            _ => {}
        }
        if let Some((heading, first)) = current.filter(|_| !line.is_empty()) {
            sections.insert(heading, first..=number);
        }
    }
    sections
}
