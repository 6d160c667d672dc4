//! One change to a file, which can be found again and taken out after the rest of the file has changed.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolhone_base::{Code, Error, Result};
use toolhone_clients::Switch;
use toolhone_core::text;
use toolhone_core::text::marked::{BEGIN, END, block};
use toolhone_workspace::Document;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    Setting {
        switch: Switch,
        previous: Option<Value>,
    },
    /// The first place that has `original`.
    Text {
        original: String,
        written: String,
    },
    /// In our marked block of an instructions file. Its mark says which line it is, once that is edited.
    Line {
        line: String,
        mark: String,
    },
}

impl From<Switch> for Edit {
    fn from(switch: Switch) -> Edit {
        Edit::Setting { switch, previous: None }
    }
}

impl Edit {
    /// It takes the place of an earlier line about the same thing.
    pub fn line(about: &str, words: &str) -> Edit {
        // Outside code, a client takes `@path` for an order to include that file.
        let line =
            text::one_line(&text::printable(words)).replace("<!--", "<!-").replace('@', "＠");
        Edit::Line {
            mark: format!("<!-- {} {} -->", &text::digest(about)[..6], &text::digest(&line)[..4]),
            line,
        }
    }

    /// Whether a file still has it.
    pub fn is_in(&self, document: &Document) -> Result<bool> {
        Ok(match self {
            Edit::Setting { switch, .. } => {
                switch.is(switch.found(&document.path, &document.text)?.as_ref())
            }
            Edit::Text { written, .. } => document.text.contains(written),
            Edit::Line { mark, .. } => document.text.contains(mark),
        })
    }

    /// The text with the edit, and the edit with what it replaced. None if it is there already.
    pub fn make(&self, document: &Document, source: &str) -> Result<Option<(String, Edit)>> {
        let path = &document.path;
        Ok(match self {
            Edit::Setting { switch, .. } => match switch.found(path, source)? {
                found if switch.is(found.as_ref()) => None,
                previous => Some((
                    switch.turn(path, source)?,
                    Edit::Setting { switch: switch.clone(), previous },
                )),
            },
            Edit::Text { original, written } => (!source.contains(written)
                && source.contains(original))
            .then(|| (source.replacen(original, written, 1), self.clone())),
            Edit::Line { mark, .. } if source.contains(mark) => None,
            Edit::Line { line, mark } => {
                let item = document.adapt(&format!("- {line} {mark}\n"));
                let about = mark.rsplitn(3, ' ').last().unwrap_or(mark);
                if let Some(earlier) = source.split_inclusive('\n').find(|it| it.contains(about)) {
                    return Edit::Text { original: earlier.into(), written: item.to_string() }
                        .make(document, source);
                }
                let edited = match block(source) {
                    Some(block) => {
                        [&source[..block.end - END.len()], &item, &source[block.end - END.len()..]]
                            .concat()
                    }
                    None => {
                        let gap = if source.is_empty() {
                            ""
                        } else if source.ends_with('\n') {
                            "\n"
                        } else {
                            "\n\n"
                        };
                        format!(
                            "{source}{}{item}{}",
                            document.adapt(&format!("{gap}{BEGIN}\n")),
                            document.adapt(&format!("{END}\n"))
                        )
                    }
                };
                Some((edited, self.clone()))
            }
        })
    }

    /// The text without the edit. A person who has put it back themselves has undone it.
    pub fn take_back(&self, document: &Document, source: &str) -> Result<String> {
        let path = &document.path;
        let edited = |place: &str| {
            let message =
                format!("{place} has been edited since `apply` wrote it, so nothing was undone");
            Error::new(Code::WrongState, message, "Change that place by hand, to what it was or to what `apply` wrote, and run this again").at(path, None)
        };
        match self {
            Edit::Setting { switch, previous } => match switch.found(path, source)? {
                found if switch.is(found.as_ref()) => switch.put(path, source, previous.as_ref()),
                found if found == *previous || found.is_none() => Ok(source.into()),
                _ => Err(edited(&format!("`{}`", switch.name()))),
            },
            Edit::Text { original, written } if source.contains(written) => {
                Ok(source.replacen(written, original, 1))
            }
            Edit::Text { original, .. } if source.contains(original) => Ok(source.into()),
            Edit::Text { .. } => Err(edited("the description")),
            Edit::Line { line, mark } => {
                let (item, opening) = (
                    document.adapt(&format!("- {line} {mark}\n")),
                    document.adapt(&format!("{BEGIN}\n")),
                );
                let has_unmarked = block(source).is_some_and(|block| {
                    source[block]
                        .lines()
                        .any(|it| !it.trim().is_empty() && !it.trim_end().ends_with("-->"))
                });
                if !source.contains(&item) && (source.contains(mark) || has_unmarked) {
                    return Err(edited("toolhone's line"));
                }
                let (source, empty) = (
                    source.replacen(&item, "", 1),
                    format!("{opening}{}", document.adapt(&format!("{END}\n"))),
                );
                Ok(source
                    .replacen(
                        &format!("{}{empty}", document.adapt("\n\n")),
                        &document.adapt("\n"),
                        1,
                    )
                    .replacen(&empty, "", 1))
            }
        }
    }
}
