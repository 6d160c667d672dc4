//! The block of an instructions file in which `apply` keeps its lines.

use std::ops::Range;

pub const BEGIN: &str = "<!-- toolhone apply: begin -->";
pub const END: &str = "<!-- toolhone apply: end -->";

/// With its marks.
pub fn block(source: &str) -> Option<Range<usize>> {
    let start = source.find(BEGIN)?;
    Some(start..start + source[start..].find(END)? + END.len())
}

pub fn without_block(source: &str) -> String {
    block(source)
        .map_or(source.into(), |block| [&source[..block.start], &source[block.end..]].concat())
}
