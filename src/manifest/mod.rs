//! `tool_manifest.yaml`, which people write and toolhone only reads.

mod entry;
pub mod front_matter;
mod yaml;

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::model::{EntryKind, Guidance};
use crate::text;
use crate::workspace::files;
use front_matter::FrontMatter;
use yaml::{Node, Value};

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

#[derive(Clone)]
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
    /// Fails only if the file cannot be read. What is wrong within it is in `mistakes`.
    pub fn read(path: &Path) -> Result<Manifest> {
        let Some(source) = files::read_text_if_present(path)? else {
            return Ok(Manifest::default());
        };
        let mut manifest = Manifest::parse(&source);
        for index in 0..manifest.entries.len() {
            manifest.read_file_of(index, path.parent().unwrap_or(path));
        }
        Ok(manifest)
    }

    pub fn parse(source: &str) -> Manifest {
        let mut manifest = Manifest::default();
        match yaml::parse(source) {
            Ok(Node { value: Value::Empty, .. }) => {}
            Ok(Node { value: Value::Map(sections), .. }) => {
                sections.iter().for_each(|(name, section)| manifest.section(name, section));
            }
            Ok(other) => manifest.refuse(
                other.line,
                "the file is not a map of sections",
                "Begin it with `tools:`",
            ),
            Err((line, cause)) => manifest.refuse(
                line,
                format!("not valid YAML: {cause}"),
                "Correct the line; quote text that has `: ` in it",
            ),
        }
        manifest
    }

    /// The built-in processing patterns, each replaced by the manifest's of the same name.
    pub fn patterns(&self) -> Vec<Entry> {
        let mut patterns = Manifest::parse(BUILT_IN_PATTERNS).entries;
        for own in self.entries.iter().filter(|entry| entry.kind == EntryKind::Pattern) {
            match patterns.iter_mut().find(|pattern| pattern.name == own.name) {
                // One that is only described anew keeps its rules.
                Some(pattern) if own.guidance.rules.is_empty() => {
                    let rules = std::mem::take(&mut pattern.guidance.rules);
                    pattern.guidance = Guidance { rules, ..own.guidance.clone() };
                }
                Some(pattern) => *pattern = own.clone(),
                None => patterns.push(own.clone()),
            }
        }
        patterns
    }

    fn section(&mut self, name: &str, section: &Node) {
        let Some(&(_, kind)) = SECTIONS.iter().find(|(known, _)| *known == name) else {
            // A version, notes or anchors may stand beside the sections.
            if let Some(meant) = text::nearest(name, SECTIONS.map(|(known, _)| known)) {
                self.note(
                    section.line,
                    format!("unknown section `{name}`"),
                    format!("Did you mean `{meant}`?"),
                );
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
                _ => self.refuse(
                    item.line,
                    format!("an entry of `{name}` has no name"),
                    "Add `name:` to it",
                ),
            }
        }
    }

    fn entry(&mut self, kind: EntryKind, name: &str, node: &Node) {
        let name = match node.get("server").and_then(Node::text).filter(|_| kind == EntryKind::Tool)
        {
            Some(server) if !name.contains('/') => format!("{server}/{name}"),
            _ => name.to_owned(),
        };
        let twin = self.entries.iter().find(|entry| entry.kind == kind && entry.name == name);
        if let Some(line) = twin.map(|twin| twin.line) {
            return self.refuse(
                node.line,
                format!("`{name}` is already on line {line}"),
                "Join the two entries",
            );
        }
        let guidance = self.guidance(node);
        self.entries.push(Entry {
            kind,
            name,
            line: node.line,
            guidance,
            file: None,
            is_explicit_only: false,
        });
    }

    /// A skill with no description of its own takes the one in its file's front matter.
    fn read_file_of(&mut self, index: usize, folder: &Path) {
        let Entry { guidance, line, file, is_explicit_only, .. } = &mut self.entries[index];
        let Some(written) = guidance.path.clone() else { return };
        let mut path = files::resolve(folder, Path::new(&written));
        if path.is_dir() {
            path.push("SKILL.md");
        }
        let Ok(front) = FrontMatter::read(&path) else {
            let line = *line;
            return self.note(
                line,
                format!("cannot read `{written}`"),
                "Correct `path`; it starts from the manifest's folder",
            );
        };
        (*file, *is_explicit_only) = (Some(path), front.is_explicit_only());
        if guidance.description.is_empty() {
            entry::describe(guidance, front.field("description"));
        }
    }

    pub fn note(&mut self, line: usize, message: impl Into<String>, fix: impl Into<String>) {
        self.mistakes.push(Mistake {
            line,
            message: message.into(),
            fix: fix.into(),
            is_fatal: false,
        });
    }

    pub fn refuse(&mut self, line: usize, message: impl Into<String>, fix: impl Into<String>) {
        self.mistakes.push(Mistake {
            line,
            message: message.into(),
            fix: fix.into(),
            is_fatal: true,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::Manifest;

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
        let example = include_str!("../../tool_manifest.yaml");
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
