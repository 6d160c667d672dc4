//! Tools from a Markdown list: a heading, a bullet or a table row for each.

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

/// By lines, and not as CommonMark, in which a tag such as `<br>` hides the heading after it.
fn by_headings(markdown: &str) -> Vec<Draft> {
    let mut drafts: Vec<Draft> = Vec::new();
    let mut is_open = false;
    let mut lines = markdown.lines();
    while let Some(line) = lines.next() {
        let level = line.len() - line.trim_start_matches('#').len();
        let fence = &line[..line.len() - line.trim_start_matches('`').len()];
        let current = drafts.last_mut().filter(|_| is_open);
        if fence.len() >= 3 {
            let block: Vec<&str> =
                lines.by_ref().take_while(|line| line.trim_end() != fence).collect();
            let schema = serde_json::from_str::<Value>(&block.join("\n"))
                .ok()
                .filter(|schema| schema["type"] == "object");
            match (current, schema) {
                (Some(draft), Some(schema)) => _ = draft.schema.get_or_insert(schema),
                (Some(draft), None) if line.ends_with("text") => {
                    draft.description.push(block.join("\n"))
                }
                _ => {}
            }
        } else if level > 0
            && current.as_ref().is_none_or(|draft| level <= draft.level || !draft.is_certain)
        {
            let named = Draft::named(&line[level..], level);
            is_open = named.is_some() || current.is_some_and(|draft| level > draft.level);
            drafts.extend(named);
        } else if let Some(draft) = current {
            draft.body(line);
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

    #[test]
    fn html_hides_no_heading_and_no_schema() {
        let page = "<details>\n### get_a\n<br>\n```json\n{\"type\": \"object\"}\n```\n</details>\n###get_b";
        let tools = tools(page);
        assert_eq!(Vec::from_iter(tools.iter().map(|tool| &tool["name"])), ["get_a", "get_b"]);
        assert_eq!(tools[0]["inputSchema"], json!({"type": "object"}));
    }
}
