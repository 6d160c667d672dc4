//! Front matter that a client would refuse or misread.

use std::collections::BTreeMap;
use std::path::PathBuf;

use toolhone_base::{EntryKind, Result, ToolId};
use toolhone_clients::Client;
use toolhone_clients::skills::{Finder, front_matter};
use toolhone_core::catalog::Catalog;
use toolhone_core::manifest::front_matter::Flaw;
use toolhone_core::{Tool, text};
use toolhone_workspace::{Folders, here};

use super::finding::{Finding, Lint};
use crate::catalog::{Learnt, skill_file, skills};

/// A file, and the clients that read it.
struct Subject {
    id: ToolId,
    kind: EntryKind,
    clients: Vec<Client>,
}

pub fn check(folders: &Folders, reads_clients: bool, catalog: &Catalog) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (file, tool) in imported(folders, catalog) {
        if skills::definition(folders, &file).is_ok_and(|(_, now)| now != tool.definition) {
            let message = "the front matter has changed since it was imported";
            let fault = Lint::Drift.fault(message, "Import its folder again");
            findings.push(fault.at(Some(&tool.id), folders.show(&file), None));
        }
    }
    let mut places = Learnt::read(folders)?.places;
    let present = Client::hooked().filter(|client| reads_clients && client.is_present());
    places.extend(present.map(|client| (client, here().ok())));
    for (file, subject) in subjects(folders, catalog, places) {
        for (line, flaw) in front_matter(&file).map(|front| front.flaws).unwrap_or_default() {
            let (Some(effect), (cause, fix)) = (effect(flaw, &subject), explained(flaw)) else {
                continue;
            };
            let fault = Lint::FrontMatter.fault(format!("{cause}, so {effect}"), fix);
            findings.push(fault.at(Some(&subject.id), skills::shown(folders, &file), Some(line)));
        }
    }
    Ok(findings)
}

/// The workspace's own files, which any client may be given, and the user's. A plugin's are not theirs.
fn subjects(
    folders: &Folders,
    catalog: &Catalog,
    places: Vec<(Client, Option<PathBuf>)>,
) -> BTreeMap<PathBuf, Subject> {
    let mut subjects = BTreeMap::new();
    let of_manifest =
        catalog.manifest.entries.iter().filter(|entry| entry.kind == EntryKind::Skill);
    let of_manifest = of_manifest.filter_map(|entry| {
        Some((entry.file.clone()?, ToolId::new("skill", &entry.name), entry.kind))
    });
    let imported =
        imported(folders, catalog).map(|(file, tool)| (file, tool.id.clone(), tool.kind));
    for (file, id, kind) in of_manifest.chain(imported) {
        // Each client has its own form of sub-agent, and a folder of `agents` is Claude Code's.
        let clients = if kind == EntryKind::Agent {
            vec![Client::ClaudeCode]
        } else {
            Client::hooked().collect()
        };
        subjects.insert(file, Subject { id, kind, clients });
    }
    let mut finder = Finder::default();
    for (client, project) in places {
        let found = finder.find(client, project.as_deref()).installed.into_values();
        // A command needs no front matter, and Codex's sub-agents are TOML.
        let has_front = |file: &PathBuf, kind| {
            file.ends_with("SKILL.md") || (kind == EntryKind::Agent && client != Client::Codex)
        };
        for installed in found.filter(|it| it.plugin.is_none() && has_front(&it.file, it.kind)) {
            let (id, kind) = (installed.id(), installed.kind);
            let subject =
                subjects.entry(installed.file).or_insert(Subject { id, kind, clients: Vec::new() });
            subject.clients.extend((!subject.clients.contains(&client)).then_some(client));
        }
    }
    subjects
}

fn imported<'a>(
    folders: &'a Folders,
    catalog: &'a Catalog,
) -> impl Iterator<Item = (PathBuf, &'a Tool)> {
    let is_in_manifest = |name: &str| {
        catalog.manifest.entries.iter().any(|entry| entry.name == name && entry.file.is_some())
    };
    let imported =
        catalog.tools.iter().filter(move |tool| !tool.is_learnt && !is_in_manifest(&tool.name));
    imported.filter_map(|tool| Some((skill_file(folders, tool)?, tool)))
}

fn explained(flaw: Flaw) -> (&'static str, &'static str) {
    let quote = "Put the value in double quotes, or write it as a block after `>-`";
    match flaw {
        Flaw::Absent => (
            "there is no front matter between two lines of `---`, from the first line on",
            "Begin the file with `---`, `name:`, `description:` and `---`",
        ),
        Flaw::ByteOrderMark => {
            ("the file begins with a byte order mark", "Save it as UTF-8 without one")
        }
        Flaw::NoName => ("there is no `name`", "Add one"),
        Flaw::NoDescription => {
            ("there is no `description`", "Say what it does, and when to use it")
        }
        Flaw::Loose | Flaw::Broken => {
            ("this field is not valid YAML, as with an unquoted colon or an unclosed quote", quote)
        }
        Flaw::RepeatedKey => ("this field stands twice", "Remove one"),
        Flaw::CutAtHash => ("YAML takes ` #` for the start of a comment", quote),
        Flaw::LongName => ("the name has over 64 characters", "Shorten it"),
        Flaw::OddName => ("the name has more than small letters, digits, `-` and `_`", "Rename it"),
        Flaw::ForeignField => ("the client does not know this field", "Remove it"),
        Flaw::LongDescription => (
            "the description has over 1,024 characters",
            "Shorten it, and put when to use it first",
        ),
    }
}

/// None if none of its clients minds.
fn effect(flaw: Flaw, subject: &Subject) -> Option<String> {
    let refusing = subject
        .clients
        .iter()
        .filter(|client| (client.skills.refuses)(subject.kind).contains(&flaw));
    let refusing: Vec<&str> = refusing.map(|client| client.title).collect();
    match flaw {
        _ if !refusing.is_empty() => {
            Some(format!("{} will not load it", text::series(&refusing, 3)))
        }
        Flaw::CutAtHash => Some("the model never reads the rest of the description".into()),
        Flaw::Absent | Flaw::NoDescription | Flaw::Broken
            if subject.clients.contains(&Client::ClaudeCode) =>
        {
            Some("Claude Code describes it by the first line of its body".into())
        }
        Flaw::LongDescription if subject.clients.contains(&Client::Codex) => {
            Some("Codex cuts it".into())
        }
        _ => None,
    }
}
