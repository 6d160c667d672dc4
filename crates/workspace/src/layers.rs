//! Where settings come from: flags, then the environment, the workspace, the user's file, defaults.

use std::env;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use toml::Table;
use toolhone_base::settings::{self, Settings};
use toolhone_base::{Code, Error, Result, text};

use crate::allowance::{self, Grants};
use crate::{SETTINGS_FILE, files, places};

/// Variables with our prefix that are not settings.
const OTHER_VARIABLES: &str = "DIR NOW OUTPUT DISABLE";

pub struct Layers {
    /// Each origin with what it sets, the weakest first.
    origins: Vec<(String, Table)>,
    workspace_file: String,
    /// The settings of the workspace's file that need the user's leave, and those that lack it.
    pub(super) asked: Grants,
    pub(super) withheld: Grants,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct Setting {
    pub key: String,
    pub value: Value,
    /// `default`, a file's path, a variable's name or `--set`.
    pub origin: String,
}

impl Layers {
    /// The personal workspace's file is the user's own, and needs no leave.
    pub(super) fn read(root: &Path, is_personal: bool, flags: &[String]) -> Result<Layers> {
        let read = |path: PathBuf| -> Result<(String, Table)> {
            let source = files::read_text_if_present(&path)?;
            let table = source.map(|source| of_file(&path, &source)).transpose()?;
            Ok((path.display().to_string(), table.unwrap_or_default()))
        };
        let users = places::user_file().map(read).transpose()?.unwrap_or_default();
        let (workspace_file, mut shared) = read(root.join(SETTINGS_FILE))?;
        let (asked, withheld) = match is_personal {
            true => Default::default(),
            false => allowance::screen(root, &mut shared, &users.1)?,
        };
        keep_exclusions(&mut shared, &users.1);
        let mut layers = vec![users, (workspace_file.clone(), shared)];
        for (name, value) in env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if let Some(key) = key_of_variable(&name)?.filter(|_| !value.is_empty()) {
                layers.push((name.to_string(), of_assignment(&key, &value, &name)?));
            }
        }
        for flag in flags {
            let hint = "Write it like --set teach.threshold=0.6";
            let bare = || Error::new(Code::Usage, format!("`--set {flag}` has no `=`"), hint);
            let (key, value) = flag.split_once('=').ok_or_else(bare)?;
            layers.push(("--set".into(), of_assignment(key.trim(), value.trim(), "--set")?));
        }
        Ok(Layers { origins: layers, workspace_file, asked, withheld })
    }

    /// Whether a setting comes from the user's own file, the environment or a flag.
    pub(super) fn is_the_users(&self, key: &str) -> bool {
        let path: Vec<String> = key.split('.').map(str::to_owned).collect();
        self.origin(&path).is_some_and(|origin| origin != self.workspace_file)
    }

    fn origin(&self, path: &[String]) -> Option<&str> {
        let sets = |table: &Table| {
            let first = table.get(&path[0]);
            path[1..].iter().fold(first, |value, name| value?.get(name)).is_some()
        };
        self.origins.iter().rfind(|(_, table)| sets(table)).map(|(origin, _)| &**origin)
    }

    pub(super) fn settings(&self) -> Result<Settings> {
        let mut merged = Table::new();
        self.origins.iter().for_each(|(_, table)| merge(&mut merged, table));
        merged.try_into().map_err(Error::internal)
    }

    /// Every setting in force, with its origin.
    pub fn explain(&self, settings: &Settings) -> Vec<Setting> {
        let described = |(path, value): (Vec<String>, Value)| Setting {
            key: path.join("."),
            origin: self.origin(&path).unwrap_or("default").into(),
            value,
        };
        leaves(Vec::new(), serde_json::json!(settings)).into_iter().map(described).collect()
    }
}

/// A workspace adds to the projects that the user excludes, and cannot take one off.
fn keep_exclusions(shared: &mut Table, users: &Table) {
    let users = users.get("scavenge").and_then(|it| it.get("exclude_projects")?.as_array());
    let listed = shared.get_mut("scavenge").and_then(|section| section.get_mut("exclude_projects"));
    if let (Some(listed), Some(users)) = (listed.and_then(toml::Value::as_array_mut), users) {
        listed.extend(users.iter().cloned());
    }
}

fn leaves(path: Vec<String>, value: Value) -> Vec<(Vec<String>, Value)> {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let inner = |(name, value)| leaves([path.clone(), vec![name]].concat(), value);
            fields.into_iter().flat_map(inner).collect()
        }
        leaf => vec![(path, leaf)],
    }
}

fn merge(into: &mut Table, from: &Table) {
    for (key, value) in from {
        match (into.get_mut(key).and_then(toml::Value::as_table_mut), value.as_table()) {
            (Some(into), Some(from)) => merge(into, from),
            _ => drop(into.insert(key.clone(), value.clone())),
        }
    }
}

/// A file is checked on its own, so that an error can name its line.
fn of_file(path: &Path, source: &str) -> Result<Table> {
    toml::from_str::<Settings>(source).and_then(|_| source.parse()).map_err(|cause| {
        let line = cause.span().map(|span| text::line_at(source, span.start));
        let written = line.and_then(|line| source.lines().nth(line - 1)).unwrap_or_default();
        let message = format!("{} (in `{}`)", cause.message(), text::clip(written.trim(), 60));
        let hint = match written.contains('\\') && written.contains('"') {
            true => "A backslash in double quotes begins an escape. Put the path in single quotes"
                .into(),
            false => advice(cause.message()),
        };
        Error::new(Code::BadSetting, message, hint).at(path, line)
    })
}

/// The value is TOML if that fits the key, and else plain text.
fn of_assignment(key: &str, value: &str, origin: &str) -> Result<Table> {
    let checked = |value: &str| {
        let source = format!("{key} = {value}");
        toml::from_str::<Settings>(&source).and_then(|_| source.parse::<Table>())
    };
    let quoted = toml::Value::from(value).to_string();
    let is_toml = value.parse::<toml::Value>().is_ok();
    let first = checked(if is_toml { value } else { &quoted });
    first.or_else(|cause| checked(&quoted).or(Err(cause))).map_err(|cause| {
        let message = format!("{origin}: `{key}`: {}", cause.message());
        Error::new(Code::BadSetting, message, advice(cause.message()))
    })
}

/// `TOOLHONE_TEACH_WINDOW_DAYS` sets `teach.window_days`.
fn key_of_variable(name: &str) -> Result<Option<String>> {
    let rest = name.strip_prefix("TOOLHONE_").filter(|rest| !text::listed(OTHER_VARIABLES, rest));
    let Some(written) = rest.map(str::to_lowercase) else { return Ok(None) };
    let mut every = Settings::default();
    every.judge.llm = Some(settings::LanguageModel::default());
    let keys: Vec<Vec<String>> =
        leaves(Vec::new(), serde_json::json!(every)).into_iter().map(|(path, _)| path).collect();
    let spellings: Vec<String> = keys.iter().map(|path| path.join("_")).collect();
    if let Some(found) = spellings.iter().position(|spelling| *spelling == written) {
        return Ok(Some(keys[found].join(".")));
    }
    // Other variables may share the prefix; only one that begins like a section is a mistake.
    if !keys.iter().any(|path| written.starts_with(&format!("{}_", path[0]))) {
        return Ok(None);
    }
    let meant = text::nearest(&written, spellings.iter().map(String::as_str));
    let hint = meant.map(|meant| format!("Did you mean TOOLHONE_{}?", meant.to_uppercase()));
    let hint = hint.unwrap_or("Unset it; `toolhone config` lists the settings".into());
    Err(Error::new(Code::BadSetting, format!("the variable {name} names no setting"), hint))
}

/// serde writes "unknown field `a`, expected one of `b`, `c`".
fn advice(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let written = quoted.next().filter(|_| message.starts_with("unknown"));
    let meant = written.and_then(|written| text::suggestion(written, quoted));
    meant.unwrap_or("Correct it, or remove it to use the default".into())
}
