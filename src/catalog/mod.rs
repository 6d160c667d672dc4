//! The files of the catalog: each server's tools, the manifest, and what nights have learnt.

mod learnt;
mod saving;
pub mod skills;
mod traced;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolhone_base::settings::Aliases;
use toolhone_base::{Code, Error, Result, warn};
use toolhone_clients::skills::front_matter;
use toolhone_core::catalog::Catalog;
use toolhone_core::manifest::{Manifest, Mistake};
use toolhone_core::{Skill, Tool, text};
use toolhone_workspace::{Folders, files, places};

pub use learnt::{LEARNT, Learnt, LearntSkill};
pub use saving::{Change, read_listing, save, server_of};

pub use traced::Traced;

pub fn load(folders: &Folders, aliases: &Aliases) -> Result<Catalog> {
    let catalog = load_despite_mistakes(folders, aliases)?;
    let (path, mistakes) = (folders.manifest_file(), &catalog.manifest.mistakes);
    if let Some(fatal) = mistakes.iter().find(|mistake| mistake.is_fatal) {
        let error = Error::new(Code::BadFile, &fatal.message, &fatal.fix);
        return Err(error.at(&path, Some(fatal.line)).with_example("toolhone check"));
    }
    if let [Mistake { line, message, fix, .. }, more @ ..] = &mistakes[..] {
        let others = format!(" (`toolhone check` shows {} more)", more.len());
        warn!(
            "{}:{line}: {message}{}. {fix}",
            folders.show(&path),
            text::when(!more.is_empty(), others)
        );
    }
    Ok(catalog)
}

pub fn load_despite_mistakes(folders: &Folders, aliases: &Aliases) -> Result<Catalog> {
    let manifest = read_manifest(&folders.manifest_file())?;
    let (mut tools, mut servers) = (Vec::new(), BTreeMap::new());
    for path in files::entries(&folders.catalog)? {
        let is_hidden =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if is_hidden || !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) {
            continue;
        }
        let listing = saving::read_listing(&path)?;
        let server = listing.server.unwrap_or_else(|| saving::server_of(&path));
        if let Some(other) = servers.insert(server.clone(), path.clone()) {
            let message = format!("{} also holds the server `{server}`", other.display());
            return Err(
                Error::new(Code::BadFile, message, "Remove one of the two files").at(&path, None)
            );
        }
        tools.extend(listing.tools.into_iter().map(|definition| Tool::new(&server, definition)));
    }
    let imported = Catalog { tools, aliases: aliases.clone(), ..Catalog::default() };
    let tools = [Traced::read(folders)?.beyond(&imported), imported.tools].concat();
    let mut catalog = Catalog::new(tools, servers, manifest, aliases.clone());
    catalog.learn(Learnt::read(folders)?.definitions());
    Ok(catalog)
}

/// With the front matter of the files that it names.
fn read_manifest(path: &Path) -> Result<Manifest> {
    let mut manifest = Manifest::parse(&files::read_text_if_present(path)?.unwrap_or_default());
    for index in 0..manifest.entries.len() {
        let entry = &mut manifest.entries[index];
        let (Some(written), line) = (entry.guidance.path.clone(), entry.line) else { continue };
        let file = places::resolve(path.parent().unwrap_or(path), written.as_ref());
        let file = if file.is_dir() { file.join("SKILL.md") } else { file };
        let fix = "Correct `path`; it starts from the manifest's folder";
        match front_matter(&file) {
            Ok(front) => entry.take_file(file, &front),
            Err(_) => manifest.note(line, format!("cannot read `{written}`"), fix),
        }
    }
    Ok(manifest)
}

/// The file of a skill or a sub-agent, if it has one.
pub fn skill_file(folders: &Folders, tool: &Tool) -> Option<PathBuf> {
    Some(folders.resolve(Skill::of(&tool.definition)?.file?))
}
