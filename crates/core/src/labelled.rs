//! Requests for which a maintainer has said which tool is right.

use toolhone_base::key;

use crate::text;

/// Tools are known by their position in the catalog.
#[derive(Clone)]
pub struct Labelled {
    pub request: String,
    pub tools: Vec<usize>,
    /// These must not be chosen. With no `tools`, any other may well be right.
    pub not: Vec<usize>,
    pub split: Split,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Split {
    /// It may be learnt from, and so is never scored.
    History,
    /// It is only ever scored.
    Test,
    Unsaid,
}

impl Labelled {
    pub fn needs_no_tool(&self) -> bool {
        self.tools.is_empty() && self.not.is_empty()
    }
}

/// The same for requests that differ only in case and punctuation.
pub fn request_key(request: &str) -> u64 {
    key(&[text::words(request).join(" ").as_bytes()])
}
