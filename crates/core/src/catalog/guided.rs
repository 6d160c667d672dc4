//! Joins the manifest to the catalog.

use std::collections::BTreeMap;

use toolhone_base::{EntryKind, Tier, ToolId};

use super::Catalog;
use super::names::Resolved;
use crate::guidance::Guidance;
use crate::manifest::{Entry, Mistake};
use crate::text;
use crate::tool::{Skill, Tool};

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
    let tool = Tool::new(entry.kind.into_str(), definition);
    let is_catalogued = matches!(entry.kind, EntryKind::Skill | EntryKind::Workflow);
    let id = if is_catalogued { tool.id.clone() } else { ToolId(entry.name.clone()) };
    Tool { id, kind: entry.kind, guidance: entry.guidance.clone(), ..tool }
}

impl Catalog {
    pub(super) fn take_guidance(&mut self) {
        let entries = self.manifest.entries.clone();
        let of_kind = |kind| entries.iter().filter(move |entry| entry.kind == kind);
        let names = self.names();
        let resolved: Vec<_> = of_kind(EntryKind::Tool)
            .map(|entry| (entry, names.resolve_written(&entry.name)))
            .collect();
        let mut lines: BTreeMap<usize, usize> = BTreeMap::new();
        for (entry, resolved) in resolved {
            match resolved {
                Resolved::Known(index) => match lines.insert(index, entry.line) {
                    Some(line) => self.manifest.repeated(&self.tools[index].id, entry.line, line),
                    None => self.tools[index].guidance = entry.guidance.clone(),
                },
                Resolved::Ambiguous(ids) => {
                    let message = format!("`{}` could mean {}", entry.name, text::series(&ids, 4));
                    let Guidance { tier, gated, .. } = entry.guidance;
                    let is_fatal = tier == Some(Tier::Internal) || gated == Some(true);
                    let (line, fix) = (entry.line, "Write the whole id".into());
                    self.manifest.mistakes.push(Mistake { line, message, fix, is_fatal });
                }
                Resolved::Unknown(_) => {
                    let fix = match self.nearest(&entry.name) {
                        Some(tool) => format!("Did you mean `{}`?", tool.id),
                        None => "Import its server; until then only `discover` knows it".into(),
                    };
                    let message = format!("the catalog has no tool `{}`", entry.name);
                    self.manifest.note(entry.line, message, fix);
                    self.extras.push(as_tool(entry));
                }
            }
        }
        for entry in of_kind(EntryKind::Server) {
            let server = self.aliases.get(&entry.name).unwrap_or(&entry.name);
            let shared = &entry.guidance;
            let meant = text::suggestion(server, self.files.keys().map(String::as_str));
            if let Some(fix) = meant.filter(|_| !self.files.contains_key(server)) {
                self.manifest.note(
                    entry.line,
                    format!("the catalog has no server `{server}`"),
                    fix,
                );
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
                Some(_) => {
                    let message = format!("a server's tool is also `{}`", tool.id);
                    self.manifest.note(entry.line, message, "Rename one")
                }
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
