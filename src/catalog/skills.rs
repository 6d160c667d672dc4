//! A maintainer's folder of skills and sub-agents, as entries of the catalog.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::Listing;
use crate::clients::abbreviated;
use crate::clients::skills::{declared_name, files_under};
use crate::error::{At, Code, Error, Result};
use crate::manifest::front_matter::{FrontMatter, forbids_implicit_use};
use crate::model::{EntryKind, Skill};
use crate::workspace::Workspace;

const DEEPEST: usize = 8;

/// Whether `import` should take the path for skills, and not for a list of tools.
pub fn is_skills(path: &Path) -> bool {
    path.is_dir() || path.ends_with("SKILL.md")
}

/// For each kind that the folders have, all its definitions: theirs, and those imported from elsewhere.
pub fn definitions(
    workspace: &Workspace,
    folders: &[&PathBuf],
) -> Result<BTreeMap<EntryKind, Vec<Value>>> {
    let (mut found, mut roots) = (BTreeMap::new(), Vec::new());
    for folder in folders {
        let root = folder.canonicalize().at("open", folder)?;
        let files = files_in(&root);
        if files.is_empty() {
            let message = "has no SKILL.md, and no sub-agent in an `agents` folder";
            let hint = "Name a folder of skills, or the files of tools one by one";
            return Err(Error::new(Code::BadFile, message, hint).at(folder, None));
        }
        for (kind, file) in files {
            let (name, definition) = definition(workspace, &file)?;
            let named: &mut BTreeMap<String, Map<String, Value>> = found.entry(kind).or_default();
            if let Some(twin) = named.get(&name).and_then(Skill::of).and_then(|it| it.file) {
                let shown = workspace.show(&file);
                workspace.warn(format!(
                    "{shown}: passed over, because {twin} is also `{name}`. Rename one"
                ));
            }
            named.entry(name).or_insert(definition);
        }
        roots.push(root);
    }
    let with_earlier = |(kind, mut named): (EntryKind, BTreeMap<String, Map<String, Value>>)| {
        let path = workspace.catalog_folder().join(format!("{kind}.json"));
        let earlier =
            if path.exists() { Listing::read(&path, workspace)?.tools } else { Vec::new() };
        for definition in earlier {
            let file = Skill::of(&definition)
                .and_then(|it| it.file)
                .map(|it| workspace.resolve(it.as_ref()));
            if file.is_none_or(|file| !roots.iter().any(|root| file.starts_with(root))) {
                named
                    .entry(definition["name"].as_str().unwrap_or_default().into())
                    .or_insert(definition);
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
pub fn shown(workspace: &Workspace, file: &Path) -> String {
    if file.starts_with(&workspace.root) { workspace.show(file) } else { abbreviated(file) }
}

/// The name and the definition that a file gives.
pub fn definition(workspace: &Workspace, file: &Path) -> Result<(String, Map<String, Value>)> {
    let front = FrontMatter::read(file)?;
    let (name, shown) = (declared_name(&front, file), shown(workspace, file));
    let explicit_only = front.is_explicit_only() || forbids_implicit_use(file);
    let definition =
        Skill { file: Some(shown), explicit_only }.definition(&name, front.field("description"));
    Ok((name, definition))
}
