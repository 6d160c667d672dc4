//! The front matter of a skill, a command or a sub-agent, as people write it.

use super::yaml::{self, Node};
use crate::{pattern, text};

/// Codex refuses a longer name.
const LONGEST_NAME: usize = 64;
/// Codex cuts a description here, and Claude Code at 1,536 characters.
pub const LONGEST_DESCRIPTION: usize = 1024;
const LISTS: &str = "skills tools disallowedTools allowed-tools disallowed-tools";
const GEMINI_AGENT_FIELDS: &str = "kind name description display_name tools mcp_servers model \
    temperature max_turns timeout_mins agent_card_url auth";

/// What keeps some client from reading a file as its writer meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// The file does not open with `---`, or that is never closed.
    Absent,
    ByteOrderMark,
    NoName,
    NoDescription,
    /// One line is not YAML, such as a plain text with `: ` in it. Most clients mend that.
    Loose,
    /// A field is not YAML in a way that most clients do not mend.
    Broken,
    RepeatedKey,
    /// YAML takes the rest of the description for a comment.
    CutAtHash,
    LongName,
    /// The name has more than small letters, digits, `-` and `_`.
    OddName,
    /// A field that Gemini CLI does not know in a sub-agent.
    ForeignField,
    LongDescription,
}

#[derive(Default)]
pub struct FrontMatter {
    /// The fields that hold text, the last of each name first.
    fields: Vec<(String, String)>,
    /// Each with its line.
    pub flaws: Vec<(usize, Flaw)>,
    /// The first line of what follows, which Claude Code takes for a missing description.
    pub opening: String,
}

impl FrontMatter {
    pub fn parse(source: &str) -> FrontMatter {
        let fenced = pattern!(r"(?ms)\A---[ \t]*\n(.*?)^---[ \t]*$").captures(source);
        let body = &source[fenced.as_ref().map_or(0, |found| found.get_match().end())..];
        let opening =
            body.lines().map(|line| line.trim_matches(['#', ' '])).find(|line| !line.is_empty());
        let mut front =
            FrontMatter { opening: opening.unwrap_or_default().into(), ..Self::default() };
        let Some(fenced) = fenced else {
            front.flaws.push((1, Flaw::Absent));
            return front;
        };
        // Field by field, so that one which is not YAML does not cost the others.
        let block = &fenced[1];
        let starts: Vec<usize> =
            pattern!(r"(?m)^[^\s#-]").find_iter(block).map(|found| found.start()).collect();
        let mut line = text::line_at(block, starts.first().copied().unwrap_or(0)) + 1;
        for (start, end) in starts.iter().zip(starts.iter().skip(1).chain([&block.len()])) {
            front.take(&block[*start..*end], line);
            line += block[*start..*end].lines().count();
        }
        for (field, flaw) in [("name", Flaw::NoName), ("description", Flaw::NoDescription)] {
            front.flaws.extend(front.field(field).is_empty().then_some((1, flaw)));
        }
        front
    }

    fn take(&mut self, written: &str, line: usize) {
        let Some((key, rest)) = written.split_once(':') else {
            // It may only close a list or a map.
            self.flaws.extend((!written.starts_with([']', '}'])).then_some((line, Flaw::Broken)));
            return;
        };
        let (key, rest) = (key.trim_matches([' ', '"', '\'']), rest.trim());
        let parsed = yaml::parse(written).ok();
        let node = parsed.as_ref().and_then(|fields| fields.get(key));
        let value = match (node, node.and_then(Node::text)) {
            (_, Some(value)) => value.to_owned(),
            (Some(_), None) if !rest.starts_with(['[', '{']) && !text::listed(LISTS, key) => {
                String::new()
            }
            _ => text::one_line(rest).trim_matches('"').to_owned(),
        };
        let is_unclosed = rest.starts_with(['"', '\'']) && !rest[1..].contains(&rest[..1]);
        let is_plain = !rest.starts_with(['"', '\'', '|', '>']);
        let length = value.chars().count();
        let not_yaml = if is_unclosed || rest.contains('\n') { Flaw::Broken } else { Flaw::Loose };
        let has_hash = is_plain && rest.lines().next().is_some_and(|first| first.contains(" #"));
        let flaws = [
            (node.is_none(), not_yaml),
            (self.fields.iter().any(|(known, _)| known == key), Flaw::RepeatedKey),
            (key == "description" && node.is_some() && has_hash, Flaw::CutAtHash),
            (key == "description" && length > LONGEST_DESCRIPTION, Flaw::LongDescription),
            (key == "name" && length > LONGEST_NAME, Flaw::LongName),
            (key == "name" && !pattern!(r"^[a-z0-9_-]*$").is_match(&value), Flaw::OddName),
            (!text::listed(GEMINI_AGENT_FIELDS, key), Flaw::ForeignField),
        ];
        self.flaws.extend(flaws.iter().filter_map(|&(is_so, flaw)| is_so.then_some((line, flaw))));
        self.fields.insert(0, (key.into(), value));
    }

    /// Empty if it is not there.
    pub fn field(&self, name: &str) -> &str {
        self.fields.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    /// The items of a field that is a YAML list, or words with commas or spaces between them.
    pub fn list(&self, name: &str) -> impl Iterator<Item = String> {
        let items = self.field(name).split([',', ' ', '[', ']', '"', '\'']);
        items.filter(|item| item.len() > 1).map(str::to_owned)
    }

    /// The tools that it allows or forbids by name.
    pub fn tool_rules(&self) -> Vec<String> {
        let fields = LISTS.split(' ').filter(|field| *field != "skills");
        fields.flat_map(|field| self.list(field)).collect()
    }

    pub fn is_explicit_only(&self) -> bool {
        text::listed("true yes", &self.field("disable-model-invocation").to_lowercase())
    }
}

/// The `description` field of a file as it was saved, from the line end before it to the end of its value,
/// and what follows on that line. None if another value could not stand there alone.
pub fn description_span(source: &str) -> Option<(&str, &str)> {
    let block = pattern!(r"(?ms)\A---[ \t\r]*\n.*?^---[ \t\r]*$").find(source)?.as_str();
    let field = pattern!(
        r#"\n["']?description["']?[ \t]*:[^\n]*\n(?:(?:[ \t\r]*\n)*[ \t]+[^\s][^\n]*\n)*"#
    );
    let found = field.find_iter(block).last()?;
    let goes_on = !pattern!(r#"\A\s*(?:#|---|["']?[A-Za-z0-9_-]+["']?[ \t]*:)"#)
        .is_match(&block[found.end()..]);
    let is_anchored = pattern!(r"\A[^:]*:\s*&").is_match(found.as_str());
    let value =
        |field: &str| Some(yaml::parse(field).ok()?.get("description")?.text()?.trim().to_owned());
    let (field, whole) = (found.as_str().trim_end(), value(found.as_str()));
    // Comments stay.
    let mut ends = pattern!(r"\s+#").find_iter(field).map(|it| it.start());
    let end =
        ends.find(|&end| whole.is_some() && value(&field[..end]) == whole).unwrap_or(field.len());
    let rest = block[found.start() + end..].split_inclusive('\n').next()?;
    (!goes_on && !is_anchored).then_some((&field[..end], rest))
}

/// Whether the text of a skill's `agents/openai.yaml` keeps Codex's model from choosing it.
pub fn forbids_implicit_use(policy: &str) -> bool {
    let root = yaml::parse(policy).unwrap_or_default();
    root.get("policy").and_then(|it| it.get("allow_implicit_invocation")?.text()) == Some("false")
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn a_description_is_read_however_it_is_written() {
        let cases: [(&str, &[(usize, Flaw)]); 7] = [
            ("description: \"Plans trips: by rail.\"", &[]),
            ("description: >-\n  Plans trips:\n  by rail.", &[]),
            ("description:\n  \"Plans trips:\n  by rail.\"\ntools:\n- Read", &[]),
            ("description: Plans trips: by rail.", &[(3, Flaw::Loose)]),
            ("description: Plans\n  trips: by rail.", &[(3, Flaw::Broken)]),
            (
                "description: 'Plans trips: by rail.'\nargument-hint: [from] [to]",
                &[(4, Flaw::Loose), (4, Flaw::ForeignField)],
            ),
            ("description: Old\ndescription: 'Plans trips: by rail.'", &[(4, Flaw::RepeatedKey)]),
        ];
        for (fields, flaws) in cases {
            let front = FrontMatter::parse(&format!("--- \nname: trips\n{fields}\n---"));
            assert_eq!(
                (front.field("description"), &*front.flaws),
                ("Plans trips: by rail.", flaws)
            );
        }
    }

    #[test]
    fn what_a_client_would_lose_is_a_flaw() {
        let cut = FrontMatter::parse("---\nname: a\ndescription: Closes issue #12 now\n---\n");
        assert_eq!(
            (cut.field("description"), &*cut.flaws),
            ("Closes issue", &[(3, Flaw::CutAtHash)][..])
        );
        let bare = FrontMatter::parse("\n# Plans trips\n");
        assert_eq!((&*bare.opening, &*bare.flaws), ("Plans trips", &[(1, Flaw::Absent)][..]));
    }
}
