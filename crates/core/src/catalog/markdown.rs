//! Tools from a Markdown list: a heading, a bullet or a table row for each.

use itertools::Itertools;
use pulldown_cmark::{CodeBlockKind, Event as Markdown, Parser, Tag};
use serde_json::{Map, Value, json};

use crate::{pattern, text};

const SECTION_TITLES: &str = "tools tool overview introduction usage example examples parameters \
    params arguments args input inputs output outputs returns notes note contents installation \
    configuration license description errors features schema";

#[derive(Default)]
struct Draft {
    name: String,
    /// A heading's level; zero for a bullet or a row.
    level: usize,
    /// The name is plainly an identifier, and no title of a group.
    is_certain: bool,
    description: Vec<String>,
    properties: Map<String, Value>,
    required: Vec<String>,
    schema: Option<Value>,
}

/// The first layout that yields tools wins: headings, then bullets and rows.
pub fn tools(markdown: &str) -> Vec<Value> {
    let mut drafts = by_headings(markdown);
    if !drafts.iter().any(|draft| draft.is_certain) {
        let listed = by_items(markdown);
        if listed.iter().any(|draft| draft.is_certain) || drafts.is_empty() {
            drafts = listed;
        }
    }
    let level =
        drafts.iter().find(|draft| draft.is_certain).or(drafts.last()).map(|draft| draft.level);
    drafts
        .into_iter()
        .filter(|draft| draft.is_certain || Some(draft.level) == level)
        .map(Draft::finish)
        .collect()
}

impl Draft {
    fn named(written: &str, level: usize) -> Option<Draft> {
        let found = pattern!(r"^(?:\d+\.\s+|(?i:tool):\s*)?\**(`?)([\p{L}\p{N}_][\p{L}\p{N}_./\\-]*)(?:\(.*\))?`?\**:?$").captures(written.trim())?;
        let name = found[2].replace('\\', "");
        let is_certain =
            !found[1].is_empty() || name.contains('_') || name.starts_with(char::is_lowercase);
        let is_title = found[1].is_empty() && text::listed(SECTION_TITLES, &name.to_lowercase());
        (!is_title).then(|| Draft { name, level, is_certain, ..Draft::default() })
    }

    /// Reads a line as a parameter; false if it is none.
    fn parameter(&mut self, line: &str) -> bool {
        let bullet = pattern!(
            r"^\s*[-*+]\s+(?:\**`([^`]+)`\**|\*\*([\w.-]+)\*\*|([a-z_][\w.-]*))\s*(\([^)]*\))?\s*(?:[:–—-]\s*(.*))?$"
        );
        let (name, notes, description) = match (bullet.captures(line), cells(line)) {
            (Some(found), _) => {
                let part = |group| found.get(group).map_or("", |part| part.as_str());
                ([part(1), part(2), part(3)].concat(), part(4).to_lowercase(), part(5).to_owned())
            }
            (None, cells) if cells.len() > 1 => {
                let name = cells[0].trim_matches(['`', '*']);
                if !name.starts_with(|c: char| c.is_lowercase() || c == '_')
                    && !cells[0].contains('`')
                {
                    return true;
                }
                let notes =
                    cells[1..cells.len() - 1].join(" ").to_lowercase().replace("yes", "required");
                (name.to_owned(), notes, cells[cells.len() - 1].to_owned())
            }
            _ => return false,
        };
        let closing = pattern!(r"\([^)]*(?i:required|optional)[^)]*\)$").find(&description);
        let notes =
            format!("{notes} {}", closing.map_or("", |found| found.as_str()).to_lowercase());
        let mut property = Map::new();
        let kind = pattern!(r"\b(?:string|number|integer|boolean|array|object)\b").find(&notes);
        property.extend(kind.map(|kind| {
            ("type".to_owned(), if notes.contains("[]") { "array" } else { kind.as_str() }.into())
        }));
        property.extend(
            (!description.is_empty())
                .then(|| ("description".to_owned(), description.trim().into())),
        );
        if notes.contains("required") && !notes.contains("not required") {
            self.required.push(name.clone());
        }
        self.properties.insert(name, property.into());
        true
    }

    fn body(&mut self, line: &str) {
        let label = pattern!(
            r"(?i)^\s*(?:[-*+]\s+|#+\s*)?\**(?:param(?:eter)?s|arg(?:ument)?s|inputs?)\**:?\**:?\s*(?:none)?$"
        );
        if !label.is_match(line) && !self.parameter(line) {
            let prose =
                pattern!(r"(?i)^\s*(?:[-*+]\s+)?(?:\**description\**:\**\s*)?").replace(line, "");
            self.description.push(prose.into_owned());
        }
    }

    fn finish(self) -> Value {
        let mut schema = json!({"type": "object", "properties": self.properties});
        if !self.required.is_empty() {
            schema["required"] = self.required.into();
        }
        json!({"name": self.name, "description": self.description.join("\n").trim(), "inputSchema": self.schema.unwrap_or(schema)})
    }
}

fn cells(line: &str) -> Vec<&str> {
    let row = line.trim().strip_prefix('|').unwrap_or_default();
    row.split_terminator('|').map(str::trim).collect()
}

fn by_headings(markdown: &str) -> Vec<Draft> {
    let (mut drafts, mut is_open, mut read): (Vec<Draft>, _, _) = (Vec::new(), false, 0);
    let blocks = Parser::new(markdown).into_offset_iter().filter(|(event, span)| match event {
        Markdown::Start(Tag::Heading { .. }) => markdown[span.clone()].starts_with('#'),
        other => matches!(other, Markdown::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))),
    });
    for (event, span) in blocks.chain([(Markdown::Rule, markdown.len()..markdown.len())]) {
        let (before, block) = (&markdown[read..span.start], markdown[span.clone()].trim_end());
        read = span.end
            + usize::from(
                markdown[span.end..].starts_with('\n') && !markdown[..span.end].ends_with('\n'),
            );
        let mut current = drafts.last_mut().filter(|_| is_open);
        current.iter_mut().for_each(|draft| before.lines().for_each(|line| draft.body(line)));
        match (event, current) {
            (Markdown::Start(Tag::Heading { level, .. }), Some(draft))
                if level as usize > draft.level && draft.is_certain =>
            {
                draft.body(block)
            }
            (Markdown::Start(Tag::Heading { level, .. }), current) => {
                let named = Draft::named(&block[level as usize..], level as usize);
                is_open =
                    named.is_some() || current.is_some_and(|draft| level as usize > draft.level);
                drafts.extend(named);
            }
            (Markdown::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), Some(draft)) => {
                let code = block.lines().dropping_back(1).skip(1).join("\n");
                match serde_json::from_str::<Value>(&code) {
                    Ok(schema) if schema["type"] == "object" => {
                        draft.schema.get_or_insert(schema);
                    }
                    _ if language.ends_with("text") => draft.description.push(code),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    drafts
}

fn by_items(markdown: &str) -> Vec<Draft> {
    let item = pattern!(
        r"^(?:[-*+]|\d+\.)\s+(\*\*[^*]+\*\*|`[^`]+`|[\w./-]+)(?:\s*[:–—]\s*|\s+-\s+|\s*$)(.*)"
    );
    let mut drafts: Vec<Draft> = Vec::new();
    let mut is_open = false;
    for line in markdown.lines() {
        let row = cells(line);
        let named = match item.captures(line) {
            Some(found) => Draft::named(&found[1], 0)
                .map(|draft| Draft { description: vec![found[2].into()], ..draft }),
            None if row.len() > 1 => (Draft::named(row[0], 0).filter(|draft| draft.is_certain))
                .map(|draft| Draft { description: vec![row[1].into()], ..draft }),
            None => None,
        };
        match (named, drafts.last_mut()) {
            (Some(draft), _) => {
                is_open = true;
                drafts.push(draft);
            }
            (None, Some(draft)) if is_open && line.starts_with([' ', '\t']) => draft.body(line),
            _ => is_open &= line.trim().is_empty(),
        }
    }
    drafts
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn headings_bullets_and_rows_give_the_same_tools() {
        let headings = "# Weather\n## Tools\n### forecast\nGet the forecast.\n#### Parameters\n\
            - `city` (string, required): Where\n### `Alerts`\nList alerts.\n## License\nMIT";
        let bullets = "## Tools\n- **forecast** - Get the forecast.\n  - `city` (string, required): Where\n\
            - `Alerts`: List alerts.";
        let city = json!({"type": "object", "properties": {"city": {"type": "string", "description": "Where"}}, "required": ["city"]});
        let alerts = json!({"name": "Alerts", "description": "List alerts.", "inputSchema": {"type": "object", "properties": {}}});
        let expected = [
            json!({"name": "forecast", "description": "Get the forecast.", "inputSchema": city}),
            alerts.clone(),
        ];
        assert_eq!(tools(headings), expected);
        assert_eq!(tools(bullets), expected);
        assert_eq!(tools("| Tool | Does |\n|---|---|\n| `Alerts` | List alerts. |"), [alerts]);
        assert!(tools("# Read me\nNothing here.").is_empty());
    }
}
