//! Text fitted to the terminal. Colour only repeats what the words say.

use std::{env, io};

use anstyle::{AnsiColor, Style};
use comfy_table::presets::NOTHING;
use comfy_table::{ColumnConstraint, Table};
use itertools::Itertools;
use serde_json::Value;
use toolhone_core::json::Lenient;
use toolhone_core::text;

pub const HEADING: Style = Style::new().bold();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();

/// Columns and rows. A pipe or a mail gets a roomy screen.
pub fn size() -> (usize, usize) {
    let declared = |name: &str| env::var(name).ok().and_then(|number| number.parse().ok());
    let (width, height) = terminal_size::terminal_size_of(io::stdout())
        .map(|(width, height)| (width.0.into(), height.0.into()))
        .unzip();
    (
        declared("COLUMNS").or(width).unwrap_or(100).max(30),
        declared("LINES").or(height).unwrap_or(50),
    )
}

pub fn painted(words: &str, style: Style, in_colour: bool) -> String {
    if in_colour { format!("{style}{words}{style:#}") } else { words.into() }
}

/// Wraps each line under its own indentation. Commands, additions and paths stay whole, to be pasted.
pub fn fitted(page: &str, in_colour: bool) -> String {
    let (width, page) = (size().0, text::printable(page));
    let lines: Vec<&str> = page.lines().collect();
    let fit = |(index, line): (usize, &&str)| {
        let content = line.trim_start_matches([' ', '-']);
        let indent = " ".repeat(line.len() - content.len());
        let (marks, _) = line.split_at(indent.len());
        let options = textwrap::Options::new(width)
            .initial_indent(marks)
            .subsequent_indent(&indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        let is_heading = indent.is_empty()
            && !line.is_empty()
            && lines.get(index + 1).is_some_and(|next| next.starts_with("  "));
        match content.starts_with("$ ") || content.starts_with("+ ") {
            true => painted(line, COMMAND, in_colour) + "\n",
            false => {
                painted(&textwrap::fill(content, options), HEADING, in_colour && is_heading) + "\n"
            }
        }
    };
    lines.iter().enumerate().map(fit).collect()
}

/// A list's items as rows under their field names; anything else as one row for each field.
fn rows(value: &Value) -> (Vec<String>, Vec<Vec<String>>) {
    let fields = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let Value::Array(items) = value else {
        return (
            Vec::new(),
            fields(value).iter().map(|(name, value)| vec![name.clone(), value.plain()]).collect(),
        );
    };
    let names: Vec<String> =
        items.first().map(fields).unwrap_or_default().keys().cloned().collect();
    let row = |item: &Value| {
        names
            .iter()
            .map(|name| if item[name].is_null() { String::new() } else { item[name].plain() })
            .collect()
    };
    (names.clone(), items.iter().map(row).collect())
}

/// For `cut` and `awk`: tabs between fields, no heading, and no tab or line end within a field.
pub fn tab_separated(value: &Value) -> String {
    let escaped = |cell: &String| {
        text::printable(cell).replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n")
    };
    rows(value).1.iter().map(|row| row.iter().map(escaped).join("\t") + "\n").collect()
}

/// Columns in line, for as many as fit the screen.
pub fn table(value: &Value, in_colour: bool) -> String {
    let (names, rows) = rows(value);
    let width = size().0;
    let longest = (width / rows.first().map_or(1, Vec::len).clamp(1, 2) - 2)
        .min(if names.len() > 3 { 40 } else { width });
    let shown = |row: &Vec<String>| {
        row.iter()
            .map(|cell| text::clip(&text::printable(&text::one_line(cell)), longest).into())
            .collect()
    };
    let rows = [&names].into_iter().filter(|names| !names.is_empty()).chain(&rows).map(shown);
    let mut table = Table::new();
    table.load_style(NOTHING).add_rows::<Vec<Vec<String>>>(rows.collect());
    let widths =
        table.column_max_content_widths().into_iter().map(|column| usize::from(column) + 2);
    let ends = widths.scan(0, |end, column| {
        *end += column;
        Some(*end)
    });
    let fitting = ends.take_while(|&end| end <= width + 2).count().max(1);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if index >= fitting {
            column.set_constraint(ColumnConstraint::Hidden);
        }
    }
    let line = |(index, line): (usize, String)| {
        painted(line.trim_end(), HEADING, in_colour && index == 0 && !names.is_empty()) + "\n"
    };
    let unshown =
        names.get(fitting..).filter(|names| !names.is_empty()).map(|names| names.join(", "));
    let note =
        unshown.map(|names| fitted(&format!("Not shown: {names}. Choose with --fields."), false));
    table.lines().enumerate().map(line).chain(note).collect()
}
