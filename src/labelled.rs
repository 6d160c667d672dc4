//! Reads labelled requests: a maintainer's own lines, and skills' trigger tests.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use toolhone_base::{Code, Error, Result, json_cause};
use toolhone_clients::skills::files_under;
use toolhone_core::catalog::{Catalog, Resolved};
use toolhone_core::json::Lenient;
use toolhone_core::labelled::{Labelled, Split};
use toolhone_core::text;
use toolhone_workspace::{Folders, allowance, files};

use crate::catalog::skill_file;

const SHAPE: &str = r#"Write one case a line, like {"request": "what changed?", "tools": ["git_diff"], "not": ["git_log"]}; with no tools in either list, no tool fits"#;
const DEEPEST: usize = 6;

#[derive(Deserialize)]
struct Line {
    #[serde(alias = "context", alias = "query", alias = "prompt")]
    request: String,
    #[serde(default, alias = "tool", alias = "tool_name", deserialize_with = "present")]
    tools: Option<Value>,
    not: Option<Value>,
    should_trigger: Option<bool>,
    #[serde(alias = "skill_name")]
    skill: Option<String>,
    #[serde(default)]
    split: String,
}

/// `null` says that no tool fits, which a missing field does not.
fn present<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(field).map(Some)
}

/// Trigger tests inside an object.
#[derive(Deserialize)]
struct Wrapped<'a> {
    #[serde(borrow, alias = "tests", alias = "queries", alias = "cases")]
    evals: Vec<&'a RawValue>,
    #[serde(alias = "skill_name")]
    skill: Option<String>,
}

/// What could be read, and why the rest could not.
#[derive(Default)]
pub struct Requests {
    labelled: Vec<Labelled>,
    faults: Vec<Error>,
}

impl Requests {
    /// The workspace's file, and the trigger tests in each skill's `evals` folder.
    pub fn of_workspace(folders: &Folders, catalog: &Catalog) -> Requests {
        let mut requests = Requests::default();
        if folders.requests.exists() {
            requests.add_path(&folders.requests, folders, catalog, None);
        }
        for (skill, folder) in skill_folders(folders, catalog) {
            requests.add_trigger_tests(&folder.join("evals"), folders, catalog, Some(skill));
        }
        requests
    }

    /// Those of a file or folder that a person named. Trigger tests that name no skill are `tool`'s.
    pub fn named(
        path: &Path,
        folders: &Folders,
        catalog: &Catalog,
        tool: Option<usize>,
    ) -> Result<Vec<Labelled>> {
        let mut requests = Requests::default();
        requests.add_path(path, folders, catalog, tool);
        Some(requests.all()?).filter(|all| !all.is_empty()).ok_or_else(|| {
            Error::new(Code::NothingReadable, "holds no cases", SHAPE).at(path, None)
        })
    }

    pub fn all(self) -> Result<Vec<Labelled>> {
        self.faults.into_iter().next().map_or(Ok(self.labelled), Err)
    }

    /// For a night, which must not stop for a request whose tool has gone.
    pub fn readable(self) -> Vec<Labelled> {
        self.faults.iter().take(1).for_each(Error::warn);
        self.labelled
    }

    fn add_path(&mut self, path: &Path, folders: &Folders, catalog: &Catalog, tool: Option<usize>) {
        if path.is_dir() {
            files_under(path, DEEPEST, ".jsonl")
                .iter()
                .for_each(|file| self.add_path(file, folders, catalog, tool));
            return self.add_trigger_tests(path, folders, catalog, tool);
        }
        match files::read_text(path) {
            Ok(source) => {
                self.add(&source, path, catalog, &|| owner(path, folders, catalog).or(tool))
            }
            Err(fault) => self.faults.push(fault),
        }
    }

    /// Such a folder has other kinds of JSON too.
    fn add_trigger_tests(
        &mut self,
        folder: &Path,
        folders: &Folders,
        catalog: &Catalog,
        tool: Option<usize>,
    ) {
        for file in files_under(folder, DEEPEST, ".json") {
            if let Some(source) =
                files::read_text(&file).ok().filter(|it| it.contains("\"should_trigger\""))
            {
                self.add(&source, &file, catalog, &|| owner(&file, folders, catalog).or(tool));
            }
        }
    }

    fn add(
        &mut self,
        source: &str,
        path: &Path,
        catalog: &Catalog,
        owner: &dyn Fn() -> Option<usize>,
    ) {
        let bad = |cause: serde_json::Error, first_line: usize| {
            Error::new(Code::BadFile, json_cause(&cause), SHAPE)
                .at(path, Some(first_line + cause.line().saturating_sub(1)))
        };
        let (records, named) = match serde_json::from_str::<Wrapped<'_>>(source) {
            _ if source.trim_start().starts_with('[') => {
                match serde_json::from_str::<Vec<&RawValue>>(source) {
                    Ok(records) => (records.into_iter().map(RawValue::get).collect_vec(), None),
                    Err(cause) => return self.faults.push(bad(cause, 1)),
                }
            }
            Ok(Wrapped { evals, skill }) => (evals.into_iter().map(RawValue::get).collect(), skill),
            Err(_) => (source.split('\n').filter(|line| !line.trim().is_empty()).collect(), None),
        };
        let (names, owner) = (catalog.names(), std::cell::LazyCell::new(owner));
        let position = |name: &str| match names.resolve_written(name) {
            Resolved::Known(position) => Ok(position),
            _ => catalog.index_of(name),
        };
        let positions = |tools: &Option<Value>| -> Result<Vec<usize>> {
            let listed =
                tools.iter().flat_map(|tools| tools.items()).filter(|tool| !tool.is_null());
            let named = listed.map(|tool| {
                let name = [tool, &tool["name"], &tool["function"]["name"]]
                    .into_iter()
                    .find_map(Value::as_str);
                position(
                    name.ok_or_else(|| Error::new(Code::BadFile, "a tool has no name", SHAPE))?,
                )
            });
            named.collect()
        };
        let label = |line: Line| {
            let (mut tools, mut not) = (positions(&line.tools)?, positions(&line.not)?);
            match line.should_trigger {
                Some(should) => {
                    if tools.is_empty() {
                        let hint = "Give each test a `skill`, name the file after the skill, or keep it in the skill's folder";
                        let nameless = || {
                            owner.ok_or_else(|| {
                                Error::new(Code::BadFile, "does not say which skill it tests", hint)
                            })
                        };
                        tools.push(
                            line.skill
                                .as_deref()
                                .or(named.as_deref())
                                .map_or_else(nameless, position)?,
                        );
                    }
                    if !should {
                        not.append(&mut tools);
                    }
                }
                None if line.tools.is_none() && line.not.is_none() => {
                    return Err(Error::new(Code::BadFile, "missing field `tools`", SHAPE));
                }
                None => {}
            }
            if let Some(&both) = tools.iter().find(|tool| not.contains(tool)) {
                let message = format!("{} is in both `tools` and `not`", catalog.tools[both].id);
                return Err(Error::new(Code::BadFile, message, "Take it out of one"));
            }
            let split = match &*line.split {
                "history" => Split::History,
                "test" => Split::Test,
                _ => Split::Unsaid,
            };
            Ok(Labelled { request: line.request, tools, not, split })
        };
        for record in records {
            let line = || text::line_at(source, record.as_ptr().addr() - source.as_ptr().addr());
            let read = serde_json::from_str(record).map_err(|cause| bad(cause, line()));
            match read.and_then(|it| label(it).map_err(|fault| fault.at(path, Some(line())))) {
                Ok(labelled) => self.labelled.push(labelled),
                Err(fault) if self.faults.len() < MOST_FAULTS => self.faults.push(fault),
                Err(_) => return,
            }
        }
    }
}

/// A file with more faults than this is some other file, and is read no further.
const MOST_FAULTS: usize = 100;

fn skill_folders(folders: &Folders, catalog: &Catalog) -> impl Iterator<Item = (usize, PathBuf)> {
    catalog.tools.iter().enumerate().filter_map(|(position, tool)| {
        let file = skill_file(folders, tool)?;
        Some((position, file.parent().filter(|_| file.ends_with("SKILL.md"))?.to_owned()))
    })
}

/// The skill in whose folder a file lies; or else the tool that the file, or a folder just above it, is named after.
fn owner(file: &Path, folders: &Folders, catalog: &Catalog) -> Option<usize> {
    let file = allowance::real(&std::path::absolute(file).ok()?);
    let holders =
        skill_folders(folders, catalog).map(|(skill, folder)| (skill, allowance::real(&folder)));
    let holder = holders
        .filter(|(_, folder)| file.starts_with(folder))
        .max_by_key(|(_, folder)| folder.as_os_str().len());
    let named = |path: &Path| {
        catalog.tools.iter().position(|tool| path.file_stem() == Some(tool.name.as_ref()))
    };
    holder.map(|(skill, _)| skill).or_else(|| file.ancestors().take(3).find_map(named))
}
