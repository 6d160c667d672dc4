//! Whether two tools do the same job. A draft sets its tool against no other.

use foldhash::HashSet;

use crate::text::{self, listed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Read,
    Write,
    Remove,
    Run,
}

const VERBS: [(Action, &str); 4] = [
    (
        Action::Read,
        "read get list show view fetch retrieve return display describe inspect load open download \
        browse check count explain summarise summarize analyse analyze compare audit review validate extract scrape \
        search find grep glob query look lookup locate discover explore",
    ),
    (
        Action::Write,
        "write edit create add update set replace apply patch change modify rename move insert append \
        save upload generate build make convert post send merge commit push deploy configure implement link assign \
        reply record import transition manage",
    ),
    (Action::Remove, "delete remove drop clear close cancel unlink stop"),
    (Action::Run, "run execute exec evaluate start trigger click navigate press"),
];

/// The clients' own tools and everyday programs, with what they do. Any other name in a log may be a private one.
const WELL_KNOWN: [(&str, &str); 6] = [
    (
        "bash shell sh exec exec_command run_shell_command terminal python git gh",
        "Run a shell command",
    ),
    ("read read_file cat ls", "Read a file or a folder"),
    ("write write_file edit apply_patch replace sed awk", "Edit a file, or its code or text"),
    ("glob grep grep_search rg ripgrep search find", "Search files for text or a pattern"),
    ("curl wget webfetch web_fetch browser", "Fetch a web page or URL"),
    ("websearch web_search google_web_search", "Search the web or the internet"),
];

/// Words that any tool's description may have.
const NO_SUBJECT: &str = "tool given specifi specif current new exist one use inform detail result name id request \
    user option whole everi each within across includ data";

/// Stems of what stands in code, and of what a search of text goes by.
const CODE: &str = "function symbol caller refer definit class method code usag import";
const TEXT_SEARCH: &str = "regex regular pattern";

pub fn well_known(name: &str) -> Option<&'static str> {
    WELL_KNOWN.iter().find(|(names, _)| listed(names, &name.to_lowercase())).map(|(_, does)| *does)
}

/// The verb that a word is, as in an order, and its action.
pub fn verb(word: &str) -> Option<(String, Action)> {
    let word = word.to_lowercase();
    let forms = [Some(&*word), word.strip_suffix('s'), word.strip_suffix("es")];
    let action = |form: &str| VERBS.iter().find(|(_, verbs)| listed(verbs, form)).map(|it| it.0);
    forms.into_iter().flatten().find_map(|form| Some((form.to_owned(), action(form)?)))
}

pub struct Job {
    pub action: Option<Action>,
    /// The stems of what it works on.
    subjects: HashSet<String>,
}

impl Job {
    /// From a tool's name, and the sentence that says what it does.
    pub fn of(name: &str, lead: &str) -> Job {
        let (name, lead) = (text::words(name), text::words(lead));
        let action = lead.iter().take(2).chain(&name).find_map(|word| verb(word)).map(|it| it.1);
        let nouns = name.iter().chain(&lead).filter(|word| !text::is_stop_word(word));
        // A verb is no subject, but "commits" is.
        let nouns = nouns.filter(|word| {
            verb(word).is_none_or(|(verb, _)| verb != **word) && Some(*word) != lead.first()
        });
        Job {
            action,
            subjects: nouns
                .map(|word| text::stem(word))
                .filter(|it| !listed(NO_SUBJECT, it))
                .collect(),
        }
    }

    pub fn apart_from(mut self, words: &str) -> Job {
        let terms = text::terms(words);
        self.subjects.retain(|subject| !terms.contains(subject));
        self
    }

    /// A shell can be put to any job.
    fn is_a_shell(&self) -> bool {
        self.action == Some(Action::Run)
            && ["shell", "bash", "termin"].iter().any(|it| self.subjects.contains(*it))
    }

    pub fn can_be_done_by(&self, other: &Job) -> bool {
        let is_about = |job: &Job, stems| job.subjects.iter().any(|it| listed(stems, it));
        // A search of the text is how one finds anything in code without a tool for it.
        let is_in_code = self.action == Some(Action::Read)
            && is_about(self, CODE)
            && is_about(other, TEXT_SEARCH);
        other.is_a_shell()
            || (self.action.is_some()
                && self.action == other.action
                && (is_in_code || self.likeness(other) > 0.0))
    }

    /// The share of their subjects that they have in common.
    pub fn likeness(&self, other: &Job) -> f64 {
        let shared = self.subjects.intersection(&other.subjects).count();
        shared as f64 / (self.subjects.len() + other.subjects.len() - shared).max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_set_only_against_what_does_its_job() {
        let against = |name, lead, other| {
            Job::of(name, lead).can_be_done_by(&Job::of(other, well_known(other).unwrap()))
        };
        assert!(against("find_callers", "Find the callers of a function.", "Grep"));
        assert!(against("save_note", "Writes a note to a file.", "Bash"));
        assert!(!against("save_note", "Writes a note to a file.", "Read"));
        assert!(!against("find_flights", "Search for flights to a city.", "Grep"));
        assert!(!against("helper", "", "Read"));
    }
}
