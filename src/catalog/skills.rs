//! A maintainer's folder of skills and sub-agents, as entries of the catalog.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use toolhone_base::{At, Code, EntryKind, Error, Result, warn};
use toolhone_clients::skills::{declared_name, files_under, front_matter, has_explicit_policy};
use toolhone_core::Skill;
use toolhone_core::json::Lenient;
use toolhone_workspace::Folders;
use toolhone_workspace::places::abbreviated;

use super::saving::read_listing;

const DEEPEST: usize = 8;

/// Whether `import` should take the path for skills, and not for a list of tools.
pub fn is_skills(path: &Path) -> bool {
    path.is_dir() || path.ends_with("SKILL.md")
}

/// For each kind that the folders have, all its definitions: theirs, and those imported from elsewhere.
pub fn definitions(
    folders: &Folders,
    named: &[&PathBuf],
) -> Result<BTreeMap<EntryKind, Vec<Value>>> {
    let (mut found, mut roots) = (BTreeMap::new(), Vec::new());
    for folder in named {
        let root = folder.canonicalize().at("open", folder)?;
        let files = files_in(&root);
        if files.is_empty() {
            let message = "has no SKILL.md, and no sub-agent in an `agents` folder";
            let hint = "Name a folder of skills, or the files of tools one by one";
            return Err(Error::new(Code::BadFile, message, hint).at(folder, None));
        }
        for (kind, file) in files {
            let (name, definition) = definition(folders, &file)?;
            let named: &mut BTreeMap<String, Map<String, Value>> = found.entry(kind).or_default();
            if let Some(namesake) = named.get(&name).and_then(Skill::of).and_then(|it| it.file) {
                let shown = folders.show(&file);
                warn!("{shown}: passed over, because {namesake} is also `{name}`. Rename one");
            }
            named.entry(name).or_insert(definition);
        }
        roots.push(root);
    }
    let with_earlier = |(kind, mut named): (EntryKind, BTreeMap<String, Map<String, Value>>)| {
        let path = folders.catalog.join(format!("{kind}.json"));
        let earlier = if path.exists() { read_listing(&path)?.tools } else { Vec::new() };
        for definition in earlier {
            let file = Skill::of(&definition).and_then(|it| it.file).map(|it| folders.resolve(it));
            if file.is_none_or(|file| !roots.iter().any(|root| file.starts_with(root))) {
                named.entry(definition["name"].text().into()).or_insert(definition);
            }
        }
        Ok((kind, named.into_values().map(Value::Object).collect()))
    };
    found.into_iter().map(with_earlier).collect()
}

fn files_in(root: &Path) -> Vec<(EntryKind, PathBuf)> {
    let skills = files_under(root, DEEPEST, "SKILL.md");
    // A skill may keep prompts of its own in an `agents` folder.
    let is_agent = |file: &PathBuf| {
        file.parent().is_some_and(|folder| folder.ends_with("agents"))
            && !file.ends_with("README.md")
            && !skills
                .iter()
                .filter_map(|skill| skill.parent())
                .any(|skill| file.starts_with(skill))
    };
    let agents: Vec<PathBuf> =
        files_under(root, DEEPEST, ".md").into_iter().filter(is_agent).collect();
    let skills = skills.into_iter().map(|file| (EntryKind::Skill, file));
    skills.chain(agents.into_iter().map(|file| (EntryKind::Agent, file))).collect()
}

/// A file's path from the workspace, or else from the home folder.
pub fn shown(folders: &Folders, file: &Path) -> String {
    if file.starts_with(&folders.root) { folders.show(file) } else { abbreviated(file) }
}

/// The name and the definition that a file gives.
pub fn definition(folders: &Folders, file: &Path) -> Result<(String, Map<String, Value>)> {
    let front = front_matter(file)?;
    let (name, shown) = (declared_name(&front, file), shown(folders, file));
    let explicit_only = front.is_explicit_only() || has_explicit_policy(file);
    let definition =
        Skill { file: Some(shown), explicit_only }.definition(&name, front.field("description"));
    Ok((name, definition))
}
