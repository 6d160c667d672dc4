//! Sentences of Markdown or plain text, each with what its headings and lead-ins make of it.

use crate::pattern;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Setting {
    #[default]
    Plain,
    /// Under a heading or a lead-in that says that all of it is required.
    Required,
    /// Under a condition, or among examples or options.
    Optional,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Prose,
    Heading,
    Item,
    Code,
}

pub struct Passage {
    pub sentence: String,
    pub form: Form,
    pub setting: Setting,
    /// The nearest heading below the title.
    pub heading: String,
}

/// A line this long that goes on in lower case was wrapped.
const WRAPPED: usize = 60;

fn setting_under(lead: &str) -> Setting {
    // "When invoked" introduces what is always done.
    let always = pattern!(r"(?i-u)\bwhen (?:this [a-z]+ is )?(?:invoked|called|run|executed)\b");
    let optional = pattern!(
        r"(?i-u)\b(?:if|when|whenever|unless|after|once|option[a-z]*|consider|may|can|examples?|e\.g",
        r"|usage|related|see also|available|alternatives?|choose|pick|one of|as needed|appropriate",
        r"|next steps?|troubleshooting|references?|integration|hand-?off|suggest[a-z]*|offer",
        r"|recommend[a-z]*|respond|output|called by|pairs|never|avoid|don't|do not|red flags",
        r"|anti-?patterns?|tips?|mistakes|pitfalls|prerequisites?)\b|^[ -@_]*for |(?:^|[ `])--[a-z]"
    );
    let required = pattern!(
        r"(?i-u)\b(?:required|mandatory|(?:launch|run|spawn|invoke|dispatch|load) (?:all|both|these|the following))\b"
    );
    match always.replace_all(lead, "") {
        lead if optional.is_match(&lead) => Setting::Optional,
        lead if required.is_match(&lead) => Setting::Required,
        _ => Setting::Plain,
    }
}

/// Headings or list items that are still open, each with its depth.
#[derive(Default)]
struct Outline(Vec<(usize, Setting)>);

impl Outline {
    fn close(&mut self, depth: usize) {
        self.0.retain(|&(open, _)| open < depth);
    }

    fn settings(&self) -> impl Iterator<Item = Setting> {
        self.0.iter().map(|&(_, setting)| setting)
    }
}

/// Quotations, comments and tables are left out: they report or list, and order nothing.
pub fn passages(text: &str) -> Vec<Passage> {
    let (mut headings, mut items) = (Outline::default(), Outline::default());
    let (mut lead_in, mut heading, mut in_code) = (Setting::Plain, String::new(), false);
    let mut passages = Vec::new();
    let unsaid = pattern!(r#"(?s:<!--.*?-->)|(?m)(?:^| )["“][A-Z][^"”\n]* [^"”\n]*[.!]["”]"#);
    for line in unwrapped(&unsaid.replace_all(text, "")) {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        let level = content.len() - content.trim_start_matches('#').len();
        if content.starts_with("```") || content.starts_with("~~~") {
            in_code = !in_code;
            continue;
        }
        if content.is_empty() || content.starts_with(['>', '|']) {
            continue;
        }
        let marker = pattern!(r"^(?:[-*+]|[0-9]{1,3}[.)]) +(?:\[[ xX]\] +)?").find(content);
        let (form, content) = match marker {
            _ if in_code => (Form::Code, content),
            Some(marker) => (Form::Item, &content[marker.end()..]),
            None if level > 0 && content[level..].starts_with(' ') => {
                (Form::Heading, content[level..].trim())
            }
            None => (Form::Prose, content),
        };
        let introduces = content.trim_end_matches(['*', '_', ' ']).ends_with(':');
        match form {
            Form::Heading => {
                headings.close(level);
                (items, lead_in) = Default::default();
                heading = if level > 1 { content.into() } else { String::new() };
            }
            Form::Prose if indent == 0 => (items, lead_in) = Default::default(),
            Form::Prose | Form::Item => items.close(indent),
            Form::Code => {}
        }
        let around = headings.settings().chain(items.settings()).chain([lead_in]);
        let setting = around.fold(Setting::Plain, |a, b| if b > a { b } else { a });
        passages.extend(sentences(content).map(|sentence| Passage {
            sentence: sentence.into(),
            form,
            setting,
            heading: heading.clone(),
        }));
        match form {
            // A title names the whole text, and sets no condition.
            Form::Heading if level > 1 => headings.0.push((level, setting_under(content))),
            Form::Prose if indent == 0 && introduces => lead_in = setting_under(content),
            Form::Prose if introduces => items.0.push((indent - 1, setting_under(content))),
            Form::Item => items.0.push((indent, setting_under(content))),
            _ => {}
        }
    }
    passages
}

fn unwrapped(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut is_open = false;
    for line in text.lines() {
        let content = line.trim();
        let goes_on = content.trim_start_matches('`').starts_with(char::is_lowercase)
            && !content.starts_with("``");
        match lines.last_mut().filter(|_| is_open && goes_on) {
            Some(before) => before.extend([" ", content]),
            None => lines.push(line.trim_end().into()),
        }
        is_open = content.len() >= WRAPPED && !content.starts_with('#');
    }
    lines
}

fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let ends = pattern!(r#"[.!?;][*_")]* +"#).find_iter(line);
    let ends =
        ends.filter(|end| !["e.g", "i.e"].iter().any(|to| line[..end.start()].ends_with(to)));
    let mut start = 0;
    ends.map(|end| end.end())
        .chain([line.len()])
        .map(move |end| line[std::mem::replace(&mut start, end)..end].trim())
        .filter(|sentence| !sentence.is_empty())
}
