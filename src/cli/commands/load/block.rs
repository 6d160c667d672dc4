//! A marked block in a file that every session of a project reads, such as `AGENTS.md`.

use std::path::Path;

use toolhone_base::{Code, Error, Result};
use toolhone_core::text;
use toolhone_workspace::Document;

const BEGIN: &str = "<!-- toolhone:begin -->";
const END: &str = "<!-- toolhone:end -->";

/// Puts `texts` between the marks, or in a new block at the end. Returns whether the file changed.
pub fn write(path: &Path, texts: &str) -> Result<bool> {
    let document = Document::read(path)?;
    let source = &document.text;
    let place = |mark: &str, from: usize| {
        let stands_alone = |&(at, _): &(usize, &str)| {
            at >= from && (at == 0 || source[..at].ends_with(['\n', '\r']))
        };
        source.match_indices(mark).find(stands_alone).map(|(at, _)| at)
    };
    let block = document.adapt(&block(texts));
    let edited = match place(BEGIN, 0).map(|begin| (begin, place(END, begin))) {
        Some((begin, Some(end))) => [&source[..begin], &block, &source[end + END.len()..]].concat(),
        Some((begin, None)) => {
            let hint = format!("Add a line `{END}` where the block ends, or remove this one");
            let unclosed = Error::new(Code::BadFile, "toolhone's block is never closed", hint);
            return Err(unclosed.at(path, Some(text::line_at(source, begin))));
        }
        None => {
            let gap = match source.chars().last() {
                None => "",
                Some('\n') => "\n",
                // A bare CR and the next LF would pass for a CRLF file.
                Some('\r') => "",
                Some(_) => "\n\n",
            };
            [source.clone(), document.adapt(gap), block, document.adapt("\n")].concat()
        }
    };
    let is_changed = edited != *source;
    if is_changed {
        document.save(&document.encode(&edited))?;
    }
    Ok(is_changed)
}

/// Fenced, because clients take an `@path` outside code as an order to include that file.
fn block(texts: &str) -> String {
    if texts.is_empty() {
        return format!("{BEGIN}\n{END}");
    }
    let texts = text::printable(texts).replace("<!-- toolhone:", "<!- toolhone:");
    let fence = text::fence(&texts);
    format!("{BEGIN}\n## Tools\n\n{fence}text\n{texts}\n{fence}\n{END}")
}
