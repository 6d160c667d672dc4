//! What a workspace may do beyond its own folder. Its files may have come with a clone, so each
//! such thing counts only once this user has allowed it, with the very value that it has.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::VariantArray;
use toml::Table;
use toolhone_base::{Code, Error, Result, ToolId, text, warn};

use crate::state_file::StateFile;
use crate::{Workspace, files, places};

/// Settings, each with its value.
pub type Grants = BTreeMap<String, Value>;

/// What this user has allowed one workspace. It is kept outside, where no clone can write.
#[derive(Default, Serialize, Deserialize)]
pub struct Allowance {
    workspace: String,
    /// A hash of each value, which may hold a key.
    grants: BTreeMap<String, String>,
}

const ALLOWANCE: StateFile<Allowance> =
    StateFile::new("allowed", 1, "Delete the file, and run `toolhone allow` again");

fn file(root: &Path) -> Option<PathBuf> {
    let name = text::digest(&root.to_string_lossy());
    Some(places::user_file()?.with_file_name(ALLOWANCE.name).join(format!("{name}.json")))
}

fn hash(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    text::sha256(value.to_string().as_bytes())
}

fn is_allowed(root: &Path, key: &str, value: &Value) -> Result<bool> {
    let stored = file(root).map(|file| ALLOWANCE.read_at(&file)).transpose()?.flatten();
    Ok(stored.is_some_and(|allowance| allowance.grants.get(key) == Some(&hash(value))))
}

fn ungating(tool: &ToolId) -> (String, Value) {
    (format!("{tool}.gated"), false.into())
}

/// The settings of a workspace's file that start, send or open something; and those of them that
/// were taken out of `settings`, since they are not allowed.
pub(super) fn screen(root: &Path, settings: &mut Table, users: &Table) -> Result<(Grants, Grants)> {
    let of = |table: &Table, section: &str, name: &str| table.get(section)?.get(name).cloned();
    let wants_approval = of(users, "experiments", "require_approval") == Some(true.into());
    let (mut asked, mut withheld) = (Grants::new(), Grants::new());
    for (section, name) in
        [("judge", "llm"), ("route", "allow"), ("experiments", "require_approval")]
    {
        let value = serde_json::json!(of(settings, section, name));
        let is_harmless = match &value {
            Value::Null | Value::Bool(true) => true,
            Value::Bool(false) => !wants_approval,
            list => list.as_array().is_some_and(Vec::is_empty),
        };
        if is_harmless {
            continue;
        }
        let key = format!("{section}.{name}");
        if !is_allowed(root, &key, &value)? {
            settings[section].as_table_mut().map(|section| section.remove(name));
            withheld.insert(key.clone(), value.clone());
        }
        asked.insert(key, value);
    }
    Ok((asked, withheld))
}

/// Where a path leads, through any links, though its end may not exist yet.
pub fn real(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut real, part| {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
        real.canonicalize().unwrap_or(real)
    })
}

/// The folders that toolhone writes to, by their settings.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::IntoStaticStr)]
#[derive(strum::VariantArray)]
#[strum(const_into_str)]
pub enum Written {
    #[strum(serialize = "paths.state")]
    State,
    #[strum(serialize = "paths.compressed")]
    Compressed,
    #[strum(serialize = "paths.augmented")]
    Augmented,
    #[strum(serialize = "paths.catalog")]
    Catalog,
    #[strum(serialize = "paths.metrics")]
    Metrics,
    #[strum(serialize = "judge.model_folder")]
    Model,
}

impl Workspace {
    /// The real place of a folder that toolhone writes to, if the workspace itself puts it outside.
    fn outside(&self, folder: Written) -> Option<Value> {
        let place = real(match folder {
            Written::State => &self.folders.named_state,
            Written::Compressed => &self.folders.compressed,
            Written::Augmented => &self.folders.augmented,
            Written::Catalog => &self.folders.catalog,
            Written::Metrics => &self.folders.metrics,
            Written::Model => self.folders.model.as_ref()?,
        });
        let is_free = place.starts_with(real(&self.folders.root))
            || self.layers.is_the_users(folder.into_str())
            || self.is_personal();
        (!is_free).then(|| place.to_string_lossy().into())
    }

    /// To be asked before anything is written there.
    pub fn may_write(&self, folder: Written) -> Result<()> {
        match self.outside(folder) {
            Some(place) if !is_allowed(&self.folders.root, folder.into_str(), &place)? => {
                let message = format!("`{folder}` leads outside the workspace, to {place}");
                let hint = "If you want files written there, run `toolhone allow`";
                Err(Error::new(Code::WrongState, message, hint).at(&self.folders.root, None))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a workspace whose nights would write outside it, and warns of settings left out.
    pub fn check_allowance(&self) -> Result<()> {
        let withheld: Vec<_> = self.layers.withheld.keys().map(|key| format!("`{key}`")).collect();
        if !withheld.is_empty() {
            let keys = text::series(&withheld, 3);
            warn!(
                "toolhone.toml sets {keys}, which you have not allowed, so that is ignored. Read the file, then run `toolhone allow`"
            );
        }
        [Written::State, Written::Compressed, Written::Augmented]
            .into_iter()
            .try_for_each(|folder| self.may_write(folder))
    }

    /// Whether the manifest's word that a tool only reads is enough to call it.
    pub fn may_ungate(&self, tool: &ToolId) -> Result<bool> {
        let (key, value) = ungating(tool);
        Ok(self.is_personal() || is_allowed(&self.folders.root, &key, &value)?)
    }

    /// Allows all that the workspace now asks for, and nothing else.
    pub fn allow<'a>(&self, ungated: impl Iterator<Item = &'a ToolId>) -> Result<Grants> {
        let grant = |&folder: &Written| Some((folder.to_string(), self.outside(folder)?));
        let mut grants = self.layers.asked.clone();
        grants.extend(Written::VARIANTS.iter().filter_map(grant).chain(ungated.map(ungating)));
        let hashes = grants.iter().map(|(key, value)| (key.clone(), hash(value))).collect();
        let allowance =
            Allowance { workspace: self.folders.root.display().to_string(), grants: hashes };
        match allowance.grants.is_empty() {
            true => self.revoke()?,
            false => ALLOWANCE.write_at(&self.allowance_file()?, &allowance)?,
        }
        Ok(grants)
    }

    pub fn revoke(&self) -> Result<()> {
        files::remove(&self.allowance_file()?)
    }

    fn allowance_file(&self) -> Result<PathBuf> {
        file(&self.folders.root).ok_or_else(|| {
            let message = "there is no home folder in which to keep what you allow";
            Error::new(Code::MissingPath, message, "Set HOME or XDG_CONFIG_HOME")
        })
    }
}
