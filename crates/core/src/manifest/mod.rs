//! `tool_manifest.yaml`, which people write and toolhone only reads.

mod entry;
pub mod front_matter;
mod yaml;

use std::path::PathBuf;

use front_matter::FrontMatter;
use toolhone_base::EntryKind;
use yaml::{Node, Value};

use crate::guidance::Guidance;
use crate::text;

const BUILT_IN_PATTERNS: &str = include_str!("patterns.yaml");
const SECTIONS: [(&str, EntryKind); 5] = [
    ("tools", EntryKind::Tool),
    ("mcp_servers", EntryKind::Server),
    ("skills", EntryKind::Skill),
    ("workflows", EntryKind::Workflow),
    ("processing_patterns", EntryKind::Pattern),
];

#[derive(Default)]
pub struct Manifest {
    pub entries: Vec<Entry>,
    pub mistakes: Vec<Mistake>,
}

#[derive(Clone, Default)]
pub struct Entry {
    pub kind: EntryKind,
    pub name: String,
    pub line: usize,
    pub guidance: Guidance,
    /// The file that its `path` leads to.
    pub file: Option<PathBuf>,
    /// That file lets only a person start it.
    pub is_explicit_only: bool,
}

pub struct Mistake {
    pub line: usize,
    pub message: String,
    pub fix: String,
    /// Going on could show what was meant to be hidden, or call what was meant to be gated.
    pub is_fatal: bool,
}

impl Manifest {
    pub fn parse(source: &str) -> Manifest {
        let mut manifest = Manifest::default();
        match yaml::parse(source) {
            Ok(Node { value: Value::Empty, .. }) => {}
            Ok(Node { value: Value::Map(sections), .. }) => {
                sections.iter().for_each(|(name, section)| manifest.section(name, section));
            }
            Ok(Node { line, .. }) => {
                manifest.refuse(line, "the file is not a map of sections", "Begin it with `tools:`")
            }
            Err((line, cause)) => {
                let fix = "Correct the line; quote text that has `: ` in it";
                manifest.refuse(line, format!("not valid YAML: {cause}"), fix)
            }
        }
        manifest
    }

    /// The built-in processing patterns, each replaced by the manifest's of the same name.
    pub fn patterns(&self) -> Vec<Entry> {
        let mut patterns = Manifest::parse(BUILT_IN_PATTERNS).entries;
        for given in self.entries.iter().filter(|entry| entry.kind == EntryKind::Pattern) {
            match patterns.iter_mut().find(|pattern| pattern.name == given.name) {
                // One that is only described anew keeps its rules.
                Some(pattern) if given.guidance.rules.is_empty() => {
                    let rules = std::mem::take(&mut pattern.guidance.rules);
                    pattern.guidance = Guidance { rules, ..given.guidance.clone() };
                }
                Some(pattern) => *pattern = given.clone(),
                None => patterns.push(given.clone()),
            }
        }
        patterns
    }

    fn section(&mut self, name: &str, section: &Node) {
        let Some(&(_, kind)) = SECTIONS.iter().find(|(known, _)| *known == name) else {
            // A version, notes or anchors may stand beside the sections.
            if let Some(fix) = text::suggestion(name, SECTIONS.map(|(known, _)| known)) {
                self.note(section.line, format!("unknown section `{name}`"), fix);
            }
            return;
        };
        if let Value::Map(entries) = &section.value {
            return entries.iter().for_each(|(name, node)| self.entry(kind, name, node));
        }
        for item in section.items() {
            match (&item.value, item.get("name").or(item.get("id")).and_then(Node::text)) {
                (_, Some(name)) => self.entry(kind, name, item),
                (Value::Text(name), _) => {
                    self.entry(kind, name, &Node { line: item.line, value: Value::Empty })
                }
                (Value::Map(one), _) if one.len() == 1 && one[0].1.text().is_none() => {
                    self.entry(kind, &one[0].0, &one[0].1)
                }
                _ => {
                    let message = format!("an entry of `{name}` has no name");
                    self.refuse(item.line, message, "Add `name:` to it")
                }
            }
        }
    }

    fn entry(&mut self, kind: EntryKind, name: &str, node: &Node) {
        let name = match node.get("server").and_then(Node::text).filter(|_| kind == EntryKind::Tool)
        {
            Some(server) if !name.contains('/') => format!("{server}/{name}"),
            _ => name.to_owned(),
        };
        let earlier = self.entries.iter().find(|entry| entry.kind == kind && entry.name == name);
        if let Some(line) = earlier.map(|earlier| earlier.line) {
            return self.repeated(&name, node.line, line);
        }
        let guidance = self.guidance(node);
        self.entries.push(Entry { kind, name, line: node.line, guidance, ..Entry::default() });
    }

    pub fn note(&mut self, line: usize, message: impl Into<String>, fix: impl Into<String>) {
        let (message, fix) = (message.into(), fix.into());
        self.mistakes.push(Mistake { line, message, fix, is_fatal: false });
    }

    pub fn refuse(&mut self, line: usize, message: impl Into<String>, fix: impl Into<String>) {
        let (message, fix) = (message.into(), fix.into());
        self.mistakes.push(Mistake { line, message, fix, is_fatal: true });
    }
    pub(crate) fn repeated(&mut self, name: &str, line: usize, first: usize) {
        self.refuse(line, format!("`{name}` is already on line {first}"), "Join the two entries");
    }
}

impl Entry {
    /// Takes in the file that its `path` leads to. With no description of its own, it has the file's.
    pub fn take_file(&mut self, path: PathBuf, front: &FrontMatter) {
        (self.file, self.is_explicit_only) = (Some(path), front.is_explicit_only());
        if self.guidance.description.is_empty() {
            entry::describe(&mut self.guidance, front.field("description"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn maps_and_lists_say_the_same() {
        let fields = "description: 'Logs. Use for: history. Not for: diffs', keywords: [no, 404]";
        let read = |source: String| {
            let manifest = Manifest::parse(&source);
            assert!(manifest.mistakes.is_empty(), "{source}");
            (manifest.entries[0].name.clone(), manifest.entries[0].guidance.clone())
        };
        let (name, guidance) = read(format!("tools:\n  log: {{{fields}}}"));
        assert_eq!((&*name, &*guidance.use_for, &*guidance.not_for), ("log", "history.", "diffs"));
        assert_eq!(guidance.keywords, ["no", "404"]);
        assert_eq!(read(format!("tools:\n- {{name: log, {fields}}}")).1, guidance);
        assert_eq!(read(format!("tools:\n- log: {{{fields}}}")).1, guidance);
    }

    #[test]
    fn no_mutation_panics_the_reader_and_each_mistake_has_a_line_and_a_fix() {
        let example = include_str!("../../../../tool_manifest.yaml");
        let sample =
            [&example[..1200], "\n", &example[example.find("skills:").unwrap()..]].concat();
        let scraps = ": ,- ,\n,\n  ,\t,[,],{,},&a ,*a,<<: ,!!set ,? ,|,>,',\",#,---\n,~,.nan,-1,é検,Use for:,\0";
        let scraps: Vec<&[u8]> = scraps.split(',').map(str::as_bytes).collect();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..crate::mutation::rounds() {
            let mut mutated = sample.clone().into_bytes();
            for _ in 0..random.usize(1..5) {
                mutated = crate::mutation::of_text(&mutated, &scraps, &mut random);
            }
            let source = String::from_utf8_lossy(&mutated);
            for mistake in Manifest::parse(&source).mistakes {
                let lines = 1..=source.lines().count() + 1;
                assert!(
                    lines.contains(&mistake.line) && !mistake.fix.is_empty(),
                    "{}: {source}",
                    mistake.message
                );
            }
        }
    }

    #[test]
    fn the_built_in_patterns_have_no_mistake() {
        assert!(Manifest::parse(super::BUILT_IN_PATTERNS).mistakes.is_empty());
        assert_eq!(Manifest::parse("# nothing yet").patterns().len(), 4);
    }
}
