//! Writes the parts of format 1 anew: with every column, and without the secrets that it let pass.

use std::borrow::Cow;
use std::path::Path;

use toolhone_base::Result;
use toolhone_core::text::{redact, redact_name};

use crate::columns::Column;
use crate::merge::{self, Pruned};
use crate::part::{Part, in_parallel};
use crate::staging::Staging;

pub fn from_format_1(folder: &Path, staging: &Staging, parts: &[Part]) -> Result<Vec<Part>> {
    let whole = |part: &Part| [Pruned { part: part.clone(), dropped: Vec::new() }];
    in_parallel(parts, |part| merge::join(folder, staging, &whole(part), redacted))
}

fn redacted(column: Column, text: &str) -> Cow<'_, str> {
    use Column::*;
    match column {
        Request | Topic | Command | Detail => redact(text),
        Session | Client | ClientVersion | Project | Server | Tool | Alternative | Source => {
            redact_name(text)
        }
        _ => text.into(),
    }
}
