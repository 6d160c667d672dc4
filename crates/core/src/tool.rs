//! A tool's original definition.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};
use toolhone_base::{EntryKind, Tier, ToolId};

use crate::guidance::Guidance;
use crate::json::Lenient;
use crate::{gating, text};

/// One tool of one server, as `tools/list` gave it; or a skill or a workflow in that shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub id: ToolId,
    pub server: String,
    pub name: String,
    pub definition: Map<String, Value>,
    pub kind: EntryKind,
    pub guidance: Guidance,
    /// It was learnt from logs or from this user's disk, so no tracked file may speak of it.
    pub is_learnt: bool,
}

/// What a definition's `_meta` says of a skill or a sub-agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    pub file: Option<String>,
    /// Only a person can start it.
    pub explicit_only: bool,
}

impl Skill {
    const KEY: &str = "toolhone/skill";

    pub fn definition(&self, name: &str, description: &str) -> Map<String, Value> {
        Map::from_iter([
            ("name".into(), json!(name)),
            ("description".into(), json!(description)),
            ("inputSchema".into(), json!({"type": "object"})),
            ("_meta".into(), json!({Skill::KEY: self})),
        ])
    }

    pub fn of(definition: &Map<String, Value>) -> Option<Skill> {
        Skill::deserialize(definition.get("_meta")?.get(Skill::KEY)?).ok()
    }
}

impl Tool {
    pub fn new(server: &str, definition: Map<String, Value>) -> Self {
        let name = definition.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
        let (id, server) = (ToolId::new(server, &name), server.to_owned());
        // A server cannot pass its tool off as a skill, which is seldom gated.
        let kind = EntryKind::of_skill_or_agent(&id).filter(|_| Skill::of(&definition).is_some());
        let (kind, guidance) = (kind.unwrap_or_default(), Guidance::default());
        Tool { id, server, name, definition, kind, guidance, is_learnt: false }
    }

    /// One with no more than these fields.
    pub fn from_json(server: &str, definition: Value) -> Self {
        Tool::new(server, definition.as_object().cloned().unwrap_or_default())
    }

    /// Whether it was learnt from traces, which give its whole definition.
    pub fn is_traced(&self) -> bool {
        self.is_learnt
            && self.kind == EntryKind::Tool
            && self.definition.contains_key("inputSchema")
    }

    /// Whether the model may not call it, so that it is never missed or promoted.
    pub fn is_explicit_only(&self) -> bool {
        Skill::of(&self.definition).is_some_and(|skill| skill.explicit_only)
    }

    /// Whether a request is this tool's own command, so that no model chose it.
    pub fn is_typed_in(&self, request: &str) -> bool {
        request.strip_prefix('/').and_then(|rest| rest.split_whitespace().next())
            == Some(&self.name)
    }

    pub fn field(&self, name: &str) -> &Value {
        self.definition.get(name).unwrap_or(&Value::Null)
    }

    pub fn description(&self) -> &str {
        self.field("description").text()
    }

    pub fn schema(&self) -> &Value {
        self.field("inputSchema")
    }

    /// Changes when what the model reads of the tool changes.
    pub fn fingerprint(&self) -> String {
        let schema = serde_json::to_string(&InKeyOrder(self.schema())).unwrap_or_default();
        text::digest(&format!("{}\n{}\n{schema}", self.name, self.description()))
    }

    /// Whether the tool may change something, so that only a person may promote it.
    pub fn is_gated(&self) -> bool {
        self.is_said_to_be_gated().unwrap_or_else(|| match self.kind {
            EntryKind::Tool => !gating::plainly_reads(&self.name, self.description()),
            // It acts through tools that the client still guards.
            _ => gating::says_it_acts(self.description()),
        })
    }

    /// By its server or by the manifest. The manifest can overrule a guess, but not the server.
    pub fn is_said_to_be_gated(&self) -> Option<bool> {
        let hints = self.field("annotations");
        // The protocol defines these two only for tools that are not read-only.
        let implies = hints["idempotentHint"].is_boolean() || hints["destructiveHint"].is_boolean();
        let by_server =
            hints["readOnlyHint"].as_bool().map(|reads| !reads).or(implies.then_some(true));
        self.guidance.gated.filter(|&gated| gated).or(by_server).or(self.guidance.gated)
    }

    /// Whether its server wants a person at each call.
    pub fn needs_a_person(&self) -> bool {
        self.field("_meta")["anthropic/requiresUserInteraction"] == true
    }

    /// Whether the server says that the tool only reads, and the manifest does not object.
    pub fn is_read_only(&self) -> bool {
        self.field("annotations")["readOnlyHint"] == true && !self.is_gated()
    }

    pub fn is_internal(&self) -> bool {
        self.guidance.tier == Some(Tier::Internal)
    }

    pub fn is_deprecated(&self) -> bool {
        self.guidance.deprecated
            || self.field("deprecated") == true
            || text::announces_deprecation(self.description())
    }
}

/// Serialises as if every object were sorted, without the copy that sorting would take.
struct InKeyOrder<'a>(&'a Value);

impl Serialize for InKeyOrder<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_unstable_by_key(|&(name, _)| name);
                out.collect_map(fields.into_iter().map(|(name, value)| (name, InKeyOrder(value))))
            }
            Value::Array(items) => out.collect_seq(items.iter().map(InKeyOrder)),
            scalar => scalar.serialize(out),
        }
    }
}

pub fn is_skill_or_agent(id: &str) -> bool {
    EntryKind::of_skill_or_agent(id).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn annotations_decide_gating_and_verbs_stand_in_for_them() {
        let gated = |definition| Tool::from_json("s", definition).is_gated();
        assert!(gated(json!({"name": "lookup", "annotations": {"readOnlyHint": false}})));
        assert!(!gated(json!({"name": "run_report", "annotations": {"readOnlyHint": true}})));
        assert!(gated(json!({"name": "deleteRow"})));
        assert!(gated(json!({"name": "tidy", "description": "This tool removes old rows."})));
        assert!(!gated(json!({"name": "list_commits", "description": "Lists what was deleted."})));
    }
}
