//! Carries out the report's actions in people's own files, and takes them back. `docs/apply.md` has the rules.

mod edit;
mod levers;
mod source;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use toolhone_base::{Code, Error, Result, key};
use toolhone_clients::install::Changed;
use toolhone_clients::undo::{Undo, diff};
use toolhone_workspace::places::abbreviated;
use toolhone_workspace::{Document, Folders, StateFile, dry_run, files};

use edit::Edit;
pub use levers::{Lever, Steps};

pub const APPLIED: StateFile<Ledger> = StateFile::new(
    "applied.json",
    1,
    "Restore the file; or delete it, after which `apply --undo` knows of no earlier change",
);

/// The oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    applied: Vec<Applied>,
}

#[derive(Serialize, Deserialize)]
pub struct Applied {
    /// The action's; with a number, if an earlier change has that.
    pub key: String,
    pub time: DateTime<Utc>,
    pub subjects: Vec<String>,
    pub lever: Lever,
    /// None once it has been undone.
    files: Vec<Touched>,
}

#[derive(Serialize, Deserialize)]
struct Touched {
    path: PathBuf,
    edits: Vec<Edit>,
    undo: Undo,
    /// The hash of what was written.
    written: u64,
    made_folder: bool,
}

/// A key as it is typed, with no need of quotation marks.
pub fn typed(key: &str) -> String {
    key.replace(' ', "-")
}

impl Applied {
    pub fn stands(&self) -> bool {
        !self.files.is_empty()
    }
}

impl Ledger {
    pub fn standing(&self) -> impl DoubleEndedIterator<Item = &Applied> + Clone {
        self.applied.iter().filter(|it| it.stands())
    }

    /// Only the changes that their files still have, since a person may take one back by hand.
    pub fn in_force(folders: &Folders) -> Result<Ledger> {
        let mut ledger = APPLIED.read_or_default(folders)?;
        let holds = |Touched { path, edits, .. }: &Touched| {
            Document::read(path)
                .ok()
                .is_none_or(|file| edits.iter().any(|it| it.is_in(&file).unwrap_or(true)))
        };
        ledger.applied.retain(|it| it.files.iter().any(holds));
        Ok(ledger)
    }

    /// Undone or not.
    pub fn find(&self, key: &str) -> Option<&Applied> {
        self.applied.iter().find(|it| typed(&it.key) == typed(key))
    }

    /// Whether an action is one that has been carried out.
    pub fn covers(&self, subjects: &[String], lever: &Lever) -> bool {
        let is_switch = |lever: &Lever| matches!(lever, Lever::SwitchOff { .. });
        let alike = self.standing().filter(|it| {
            is_switch(lever) && is_switch(&it.lever) && it.lever.client() == lever.client()
        });
        let is_covered = |id: &String| alike.clone().any(|it| it.subjects.contains(id));
        self.standing().any(|it| it.lever == *lever)
            || (!subjects.is_empty() && subjects.iter().all(is_covered))
    }
}

/// Changes to files, none of which is made before `carry_out`.
pub struct Plan {
    ledger: Ledger,
    /// Each file with its new bytes; none removes it.
    files: Vec<(Document, Option<Vec<u8>>)>,
    /// The folders that we made, and that go if they are left empty.
    made_folders: Vec<PathBuf>,
}

impl Plan {
    pub fn new(ledger: Ledger) -> Plan {
        Plan { ledger, files: Vec::new(), made_folders: Vec::new() }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Plans those of the edits that are not in place, and gives the key that undoes them, if there are any.
    pub fn apply(
        &mut self,
        key: &str,
        subjects: &[String],
        lever: &Lever,
        edits: Vec<(PathBuf, Edit)>,
        time: DateTime<Utc>,
    ) -> Result<Option<String>> {
        let mut by_file: BTreeMap<PathBuf, Vec<Edit>> = BTreeMap::new();
        edits.into_iter().for_each(|(path, edit)| by_file.entry(path).or_default().push(edit));
        let mut files = Vec::new();
        for (path, edits) in by_file {
            files.extend(touch(&path, planned(&mut self.files, &path)?, &edits)?);
        }
        let mut keys =
            [key.into()].into_iter().chain((2..).map(|number| format!("{key}.{number}")));
        let key = keys.find(|key| self.ledger.standing().all(|it| it.key != *key));
        let Some(key) = key.filter(|_| !files.is_empty()) else { return Ok(None) };
        self.ledger.applied.retain(|it| it.key != key);
        self.ledger.applied.push(Applied {
            key: key.clone(),
            time,
            subjects: subjects.into(),
            lever: lever.clone(),
            files,
        });
        Ok(Some(key))
    }

    /// Plans to take back what was applied under a key.
    pub fn undo(&mut self, wanted: &str) -> Result<()> {
        let Some(position) =
            self.ledger.applied.iter().position(|it| typed(&it.key) == typed(wanted))
        else {
            return Ok(());
        };
        let (applied, later) = self.ledger.applied.split_at_mut(position + 1);
        for touched in std::mem::take(&mut applied[position].files) {
            let later =
                later.iter_mut().flat_map(|it| &mut it.files).filter(|it| it.path == touched.path);
            take_back(&touched, later.collect(), planned(&mut self.files, &touched.path)?)?;
            self.made_folders
                .extend(touched.path.parent().filter(|_| touched.made_folder).map(Path::to_owned));
        }
        Ok(())
    }

    fn changed(&self) -> impl Iterator<Item = &(Document, Option<Vec<u8>>)> {
        self.files.iter().filter(|(document, after)| document.bytes != *after)
    }

    pub fn preview(&self) -> Vec<Changed> {
        self.changed()
            .map(|(document, after)| Changed {
                target: abbreviated(&document.path),
                diff: diff(document, after.clone()),
            })
            .collect()
    }

    /// What is applied is noted before its files change, and what is undone after, so an interruption loses no undo.
    pub fn carry_out(self, folders: &Folders, is_undo: bool) -> Result<()> {
        let earlier = APPLIED.read_or_default(folders)?;
        if !is_undo {
            APPLIED.write(folders, &self.ledger)?;
        }
        let changed: Vec<_> = self.changed().collect();
        for (done, (document, after)) in changed.iter().enumerate() {
            if let Err(failure) = put(document, after) {
                // All or nothing.
                for (document, after) in &changed[..done] {
                    put(&Document::of(&document.path, after.clone())?, &document.bytes)?;
                }
                return APPLIED.write(folders, &earlier).and(Err(failure));
            }
        }
        self.made_folders.iter().for_each(|folder| files::remove_if_empty(folder));
        if is_undo { APPLIED.write(folders, &self.ledger) } else { Ok(()) }
    }
}

fn put(document: &Document, bytes: &Option<Vec<u8>>) -> Result<()> {
    let (action, path) =
        (if document.bytes.is_some() { "update" } else { "create" }, &document.path);
    if path.metadata().is_ok_and(|it| it.permissions().readonly()) {
        let hint = "Make it writable; or, if another program writes it, make the change there";
        return Err(Error::new(
            Code::WrongState,
            "the file is read-only, so nothing was changed",
            hint,
        )
        .at(path, None));
    }
    match bytes {
        _ if dry_run::withholds(action, &abbreviated(path), diff(document, bytes.clone())) => {
            Ok(())
        }
        Some(bytes) => document.save(bytes),
        None => files::remove(path),
    }
}

/// A file's bytes as the plan has them so far.
fn planned<'a>(
    files: &'a mut Vec<(Document, Option<Vec<u8>>)>,
    path: &Path,
) -> Result<&'a mut Option<Vec<u8>>> {
    let position =
        files.iter().position(|(document, _)| document.path == path).unwrap_or(files.len());
    if position == files.len() {
        let document = Document::read(path)?;
        let bytes = document.bytes.clone();
        files.push((document, bytes));
    }
    Ok(&mut files[position].1)
}

/// Makes the edits that are not in place, and says how to undo that.
fn touch(path: &Path, bytes: &mut Option<Vec<u8>>, wanted: &[Edit]) -> Result<Option<Touched>> {
    let document = Document::of(path, bytes.clone())?;
    let (mut text, mut edits) = (document.text.clone(), Vec::new());
    for edit in wanted {
        if let Some((edited, made)) = edit.make(&document, &text)? {
            text = edited;
            edits.push(made);
        }
    }
    if edits.is_empty() {
        return Ok(None);
    }
    let after = bytes.insert(document.encode(&text));
    let made_folder = path.parent().is_some_and(|folder| !folder.exists());
    Ok(Some(Touched {
        path: path.into(),
        edits,
        undo: Undo::between(document.bytes.as_deref(), after),
        written: key(&[after]),
        made_folder,
    }))
}

/// While nobody else has changed the file, it is wound back to the byte, and the `later` changes are
/// made again. Otherwise each edit is taken out of the file as it now is.
fn take_back(
    touched: &Touched,
    later: Vec<&mut Touched>,
    bytes: &mut Option<Vec<u8>>,
) -> Result<()> {
    let wound =
        later.iter().rev().map(|it| &**it).chain([touched]).try_fold(bytes.clone(), |bytes, it| {
            bytes.filter(|bytes| key(&[bytes]) == it.written).map(|bytes| it.undo.apply(&bytes))
        });
    if let Some(wound) = wound {
        *bytes = wound;
        for later in later {
            let again = touch(&touched.path, bytes, &later.edits)?;
            again.into_iter().for_each(|again| {
                *later = Touched { made_folder: later.made_folder || touched.made_folder, ..again }
            });
        }
    } else if bytes.is_some() {
        let document = Document::of(&touched.path, bytes.clone())?;
        let text = touched
            .edits
            .iter()
            .rev()
            .try_fold(document.text.clone(), |text, edit| edit.take_back(&document, &text))?;
        *bytes = Some(document.encode(&text));
    }
    Ok(())
}
