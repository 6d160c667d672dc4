//! What a command says to people, before it is fitted to their screen.

use std::fmt;

use toolhone_core::text::one_line;

/// Lines under headings. A heading stands at the margin, and everything under it is indented.
#[derive(Default)]
pub struct Page {
    pub sections: Vec<(String, Vec<String>)>,
    /// No empty line stands between sections.
    pub is_dense: bool,
}

impl Page {
    pub fn section(&mut self, heading: &str, lines: impl IntoIterator<Item = String>) {
        let lines: Vec<String> =
            lines.into_iter().map(|line| line.replace(['\n', '\r'], " ")).collect();
        if !lines.is_empty() {
            self.sections.push((one_line(heading), lines));
        }
    }
}

impl fmt::Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (heading, lines)) in self.sections.iter().enumerate() {
            writeln!(out, "{}{heading}", if index == 0 || self.is_dense { "" } else { "\n" })?;
            lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        }
        Ok(())
    }
}
