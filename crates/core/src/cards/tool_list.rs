//! `TOOL_LIST.md`: every tool in full, and the lines at which each stands.

use std::collections::BTreeMap;
use std::iter;
use std::ops::{Range, RangeInclusive};

use itertools::Itertools;
use pulldown_cmark::{Event as Markdown, HeadingLevel, Parser, Tag};

use super::schema;
use crate::text;
use crate::tool::Tool;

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
    let fence = text::fence(content);
    format!("{fence}{language}\n{content}\n{fence}\n")
}

/// The lines of each section, by heading. Read from the page, so they hold for an edited one too.
pub fn sections(page: &str) -> BTreeMap<&str, RangeInclusive<usize>> {
    let starts = page.match_indices('\n').map(|(at, _)| at + 1).collect_vec();
    let line = |byte: usize| starts.partition_point(|&start| start <= byte) + 1;
    let headings = Parser::new(page).into_offset_iter().filter_map(|(event, span)| {
        matches!(event, Markdown::Start(Tag::Heading { level: HeadingLevel::H2, .. }))
            .then_some(span)
    });
    let spans = headings.chain(iter::once(page.len()..page.len())).tuple_windows();
    let section = |(heading, next): (Range<usize>, Range<usize>)| {
        let lines = line(heading.start)..=line(page[..next.start].trim_end().len());
        (page[heading].trim_end(), lines)
    };
    spans.map(section).collect()
}
