//! Joins the manifest to the catalog.

use std::collections::BTreeMap;

use super::{Catalog, Names, Resolved};
use crate::manifest::Entry;
use crate::model::{EntryKind, Guidance, Skill, Tier, Tool};
use crate::text;

/// An entry of the manifest alone, in a tool's shape.
fn as_tool(entry: &Entry) -> Tool {
    let Guidance { description, use_for, .. } = &entry.guidance;
    let description = if description.is_empty() { use_for } else { description };
    let mut definition =
        Skill { file: entry.guidance.path.clone(), explicit_only: entry.is_explicit_only }
            .definition(&entry.name, description);
    if entry.file.is_none() {
        definition.shift_remove("_meta");
    }
    let tool = Tool::new(entry.kind.name(), definition);
    let is_catalogued = matches!(entry.kind, EntryKind::Skill | EntryKind::Workflow);
    let id = if is_catalogued { tool.id.clone() } else { entry.name.clone() };
    Tool { id, kind: entry.kind, guidance: entry.guidance.clone(), ..tool }
}

impl Catalog {
    pub(super) fn take_guidance(&mut self, aliases: &BTreeMap<String, String>) {
        let entries = self.manifest.entries.clone();
        let of_kind = |kind| entries.iter().filter(move |entry| entry.kind == kind);
        let names = Names::new(self, aliases);
        let resolved: Vec<_> = of_kind(EntryKind::Tool)
            .map(|entry| (entry, names.resolve_written(&entry.name)))
            .collect();
        let mut lines: BTreeMap<usize, usize> = BTreeMap::new();
        for (entry, resolved) in resolved {
            match resolved {
                Resolved::Known(index) => match lines.insert(index, entry.line) {
                    Some(line) => self.manifest.refuse(
                        entry.line,
                        format!("`{}` is already on line {line}", self.tools[index].id),
                        "Join the two entries",
                    ),
                    None => self.tools[index].guidance = entry.guidance.clone(),
                },
                Resolved::Ambiguous(ids) => {
                    let message = format!("`{}` could mean {}", entry.name, text::series(&ids, 4));
                    match entry.guidance.tier == Some(Tier::Internal)
                        || entry.guidance.gated == Some(true)
                    {
                        true => self.manifest.refuse(entry.line, message, "Write the whole id"),
                        false => self.manifest.note(entry.line, message, "Write the whole id"),
                    }
                }
                Resolved::Unknown(_) => {
                    let fix = match self.nearest(&entry.name) {
                        Some(tool) => format!("Did you mean `{}`?", tool.id),
                        None => "Import its server; until then only `discover` knows it".into(),
                    };
                    self.manifest.note(
                        entry.line,
                        format!("the catalog has no tool `{}`", entry.name),
                        fix,
                    );
                    self.extras.push(as_tool(entry));
                }
            }
        }
        for entry in of_kind(EntryKind::Server) {
            let (server, shared) =
                (aliases.get(&entry.name).unwrap_or(&entry.name), &entry.guidance);
            let meant = text::nearest(server, self.files.keys().map(String::as_str));
            if let Some(meant) = meant.filter(|_| !self.files.contains_key(server)) {
                let message = format!("the catalog has no server `{server}`");
                self.manifest.note(entry.line, message, format!("Did you mean `{meant}`?"));
            }
            for Tool { guidance, .. } in self.tools.iter_mut().filter(|tool| tool.server == *server)
            {
                guidance.tier = guidance.tier.or(shared.tier);
                guidance.gated = guidance.gated.or(shared.gated);
                guidance.deprecated |= shared.deprecated;
                guidance.tags.extend(shared.tags.iter().chain(&shared.keywords).cloned());
            }
            self.extras.push(as_tool(entry));
        }
        for entry in of_kind(EntryKind::Skill).chain(of_kind(EntryKind::Workflow)) {
            let tool = as_tool(entry);
            match self.tools.iter_mut().find(|other| other.id == tool.id) {
                Some(imported) if imported.kind == tool.kind => imported.guidance = tool.guidance,
                Some(_) => self.manifest.note(
                    entry.line,
                    format!("a server's tool is also `{}`", tool.id),
                    "Rename one",
                ),
                None => self.tools.push(tool),
            }
        }
        self.tools.sort_by(|a, b| a.id.cmp(&b.id));
    }

    /// The processing patterns, in a tool's shape.
    pub fn patterns(&self) -> Vec<Tool> {
        self.manifest.patterns().iter().map(as_tool).collect()
    }
}
