//! Tells toolhone's own output from files that a person wrote or edited.
//!
//! Each output folder has a ledger of hashes that is committed with it, so a fresh clone knows too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use toolhone_base::{Code, Error, Result, text};

use crate::{allowance, files};

const LEDGER: &str = ".generated";
const HEADER: &str =
    "# toolhone ledger 1: a file that no longer has its hash is yours. Commit this.\n";

/// Who a file belongs to, with its text.
pub enum Ownership {
    Absent,
    Ours(String),
    Theirs(String),
}

/// An output folder, and the changes planned for it.
pub struct Generated {
    folder: PathBuf,
    /// Pairs of file name and hash.
    ledger: BTreeSet<(String, String)>,
    /// New content by file name; `None` removes the file.
    planned: BTreeMap<String, Option<String>>,
}

impl Generated {
    pub fn open(folder: PathBuf) -> Result<Self> {
        let text = files::read_text_if_present(&folder.join(LEDGER))?.unwrap_or_default();
        // The ledger comes with the repository, so it must not be able to name files elsewhere.
        let inside = |name: &str| {
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
        };
        let ledger = (text.lines().filter_map(|line| line.split_once("  ")))
            .filter(|(_, name)| inside(name))
            .map(|(hash, name)| (name.to_owned(), hash.to_owned()))
            .collect();
        Ok(Generated { folder, ledger, planned: BTreeMap::new() })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn ownership(&self, name: &str) -> Result<Ownership> {
        Ok(match files::read_text_if_present(&self.path(name))? {
            None => Ownership::Absent,
            // A power cut can leave a new file empty, and nobody's edit is lost with one.
            Some(text) if text.is_empty() && name.ends_with(".json") => Ownership::Ours(text),
            Some(text) if self.ledger.contains(&(name.to_owned(), hash(&text))) => {
                Ownership::Ours(text)
            }
            Some(text) => Ownership::Theirs(text),
        })
    }

    /// Plans to write `content`. If the file is a person's, returns their text instead.
    pub fn offer(&mut self, name: &str, content: String) -> Result<Option<String>> {
        // A second hash is one that an interrupted commit left.
        let listed = self.ledger.range((name.to_owned(), String::new())..);
        let is_settled = listed.take_while(|(listed, _)| listed == name).count() == 1;
        match self.ownership(name)? {
            Ownership::Theirs(text) if hash(&text) != hash(&content) => return Ok(Some(text)),
            Ownership::Ours(text) if text == content && is_settled => {}
            _ => drop(self.planned.insert(name.to_owned(), Some(content))),
        }
        Ok(None)
    }

    /// Plans to remove our files that are not `wanted`. Returns those that stay because they were edited.
    pub fn retain(&mut self, wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
        let unwanted: BTreeSet<String> =
            self.ledger.iter().map(|(name, _)| name.clone()).filter(|name| !wanted(name)).collect();
        let mut edited = Vec::new();
        for name in unwanted {
            match self.ownership(&name)? {
                Ownership::Theirs(_) => edited.push(self.path(&name)),
                _ => drop(self.planned.insert(name, None)),
            }
        }
        Ok(edited)
    }

    /// Carries out the plan.
    pub fn commit(mut self) -> Result<()> {
        if self.planned.is_empty() {
            return Ok(());
        }
        let folder = allowance::real(&self.folder);
        let mut parents = self
            .planned
            .keys()
            .filter_map(|name| Path::new(name).parent())
            .collect::<BTreeSet<_>>()
            .into_iter();
        if let Some(link) =
            parents.find(|name| !allowance::real(&folder.join(name)).starts_with(&folder))
        {
            let message = "this link leads out of its folder, so nothing was written";
            return Err(Error::new(Code::WrongState, message, "Remove the link")
                .at(&self.folder.join(link), None));
        }
        let fresh: BTreeSet<(String, String)> = (self.planned.iter())
            .filter_map(|(name, content)| Some((name.clone(), hash(content.as_ref()?))))
            .collect();
        // Old and new hashes are both listed while files change, so a crash makes none look edited.
        self.ledger.extend(fresh.iter().cloned());
        self.write_ledger()?;
        for (name, content) in &self.planned {
            let path = self.path(name);
            match content {
                Some(content) => files::replace(&path, content.as_bytes())?,
                None => {
                    files::remove(&path)?;
                    path.parent().into_iter().for_each(files::remove_if_empty);
                }
            }
        }
        self.ledger.retain(|entry| !self.planned.contains_key(&entry.0) || fresh.contains(entry));
        self.write_ledger()
    }

    fn write_ledger(&self) -> Result<()> {
        let lines: String =
            self.ledger.iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect();
        files::replace(&self.path(LEDGER), format!("{HEADER}{lines}").as_bytes())
    }
}

fn hash(content: &str) -> String {
    text::digest(content.trim_end())
}
