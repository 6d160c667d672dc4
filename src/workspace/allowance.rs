//! What a workspace may do beyond its own folder. Its files may have come with a clone, so each
//! such thing counts only once this user has allowed it, with the very value that it has.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml::Table;

use super::files::{self, Stored};
use super::{Workspace, layers};
use crate::error::{Code, Error, Result};
use crate::model::named_enum;
use crate::text;

/// Settings, each with its value.
pub type Grants = BTreeMap<String, Value>;

/// What this user has allowed one workspace. It is kept outside, where no clone can write.
#[derive(Default, Serialize, Deserialize)]
pub struct Allowance {
    workspace: String,
    /// A hash of each value, which may hold a key.
    grants: BTreeMap<String, String>,
}

impl Stored for Allowance {
    const VERSION: u32 = 1;
    const IF_DAMAGED: &str = "Delete the file, and run `toolhone allow` again";
}

fn file(root: &Path) -> Option<PathBuf> {
    let name = text::digest(&root.to_string_lossy());
    Some(layers::user_file()?.with_file_name("allowed").join(format!("{name}.json")))
}

fn hash(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    text::sha256(value.to_string().as_bytes())
}

fn is_allowed(root: &Path, key: &str, value: &Value) -> Result<bool> {
    let stored = file(root).map(|file| Allowance::read(&file)).transpose()?.flatten();
    Ok(stored.is_some_and(|allowance| allowance.grants.get(key) == Some(&hash(value))))
}

fn ungating(tool: &str) -> (String, Value) {
    (format!("{tool}.gated"), false.into())
}

/// The settings of a workspace's file that start, send or open something; and those of them that
/// were taken out of `settings`, since they are not allowed.
pub(super) fn screen(root: &Path, settings: &mut Table, own: &Table) -> Result<(Grants, Grants)> {
    let of = |table: &Table, section: &str, name: &str| table.get(section)?.get(name).cloned();
    let wants_approval = of(own, "experiments", "require_approval") == Some(true.into());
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

named_enum! {
    /// The folders that toolhone writes to, by their settings.
    Written {
        State = "paths.state",
        Compressed = "paths.compressed",
        Augmented = "paths.augmented",
        Catalog = "paths.catalog",
        Metrics = "paths.metrics",
        Model = "judge.model_folder",
    }
}

impl Written {
    const ALL: [Written; 6] = [
        Written::State,
        Written::Compressed,
        Written::Augmented,
        Written::Catalog,
        Written::Metrics,
        Written::Model,
    ];
}

impl Workspace {
    /// The real place of a folder that toolhone writes to, if the workspace itself puts it outside.
    fn outside(&self, folder: Written) -> Option<Value> {
        let place = real(&match folder {
            Written::State => self.resolve(&self.settings.paths.state),
            Written::Compressed => self.compressed_folder(),
            Written::Augmented => self.augmented_folder(),
            Written::Catalog => self.catalog_folder(),
            Written::Metrics => self.metrics_folder(),
            Written::Model => self.resolve(self.settings.judge.model_folder.as_ref()?),
        });
        let is_free = place.starts_with(real(&self.root))
            || self.layers.is_the_users(folder.name())
            || self.is_personal();
        (!is_free).then(|| place.to_string_lossy().into())
    }

    /// To be asked before anything is written there.
    pub fn may_write(&self, folder: Written) -> Result<()> {
        match self.outside(folder) {
            Some(place) if !is_allowed(&self.root, folder.name(), &place)? => {
                let message = format!("`{folder}` leads outside the workspace, to {place}");
                let hint = "If you want files written there, run `toolhone allow`";
                Err(Error::new(Code::WrongState, message, hint).at(&self.root, None))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a workspace whose nights would write outside it, and warns of settings left out.
    pub fn check_allowance(&self) -> Result<()> {
        let withheld: Vec<_> = self.layers.withheld.keys().map(|key| format!("`{key}`")).collect();
        if !withheld.is_empty() {
            self.warn(format!(
                "toolhone.toml sets {}, which you have not allowed, so that is ignored. Read the file, then run `toolhone allow`",
                text::series(&withheld, 3)
            ));
        }
        [Written::State, Written::Compressed, Written::Augmented]
            .into_iter()
            .try_for_each(|folder| self.may_write(folder))
    }

    /// Whether the manifest's word that a tool only reads is enough to call it.
    pub fn may_ungate(&self, tool: &str) -> Result<bool> {
        let (key, value) = ungating(tool);
        Ok(self.is_personal() || is_allowed(&self.root, &key, &value)?)
    }

    /// Allows all that the workspace now asks for, and nothing else.
    pub fn allow<'a>(&self, ungated: impl Iterator<Item = &'a str>) -> Result<Grants> {
        let folders =
            Written::ALL.map(|folder| Some((folder.name().into(), self.outside(folder)?)));
        let mut grants = self.layers.asked.clone();
        grants.extend(folders.into_iter().flatten().chain(ungated.map(ungating)));
        let hashes = grants.iter().map(|(key, value)| (key.clone(), hash(value))).collect();
        let allowance = Allowance { workspace: self.root.display().to_string(), grants: hashes };
        match allowance.grants.is_empty() {
            true => self.revoke()?,
            false => allowance.write(&self.allowance_file()?)?,
        }
        Ok(grants)
    }

    pub fn revoke(&self) -> Result<()> {
        files::remove(&self.allowance_file()?)
    }

    fn allowance_file(&self) -> Result<PathBuf> {
        file(&self.root).ok_or_else(|| {
            let message = "there is no home folder in which to keep what you allow";
            Error::new(Code::MissingPath, message, "Set HOME or XDG_CONFIG_HOME")
        })
    }
}
