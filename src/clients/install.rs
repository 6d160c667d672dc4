//! Puts toolhone into clients' settings and the crontab, and takes it out again.

use std::path::{Path, PathBuf};

use chrono::NaiveTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::launch::{Shell, launches, line_runs, own_words, proxy_words, runs};
use super::servers::Server;
use super::undo::Undo;
use super::{Client, abbreviated, cron, edit, parse_settings};
use crate::error::{Code, Error, Result};
use crate::model::{Level, key};
use crate::text;
use crate::workspace::files::{self, Stored};
use crate::workspace::{Document, Workspace, rehearsal};

const LEDGER: &str = "installed.json";
const CRONTAB: &str = "crontab";
const SWITCH: &str = "TOOLHONE_DISABLE";

/// One thing that can be installed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Hook,
    Proxy(String),
    Cron,
}

/// What each installation replaced, the oldest first.
#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    records: Vec<Record>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    target: PathBuf,
    parts: Vec<Part>,
    /// Version 1 had none.
    undo: Option<Undo>,
    made_folder: bool,
    /// The hash of what was written.
    written: u64,
}

impl Stored for Ledger {
    const VERSION: u32 = 2;
    const IF_DAMAGED: &str = "Delete the file; `uninstall` also works without it";
}

/// A change to one file, or to the crontab.
pub struct Change {
    document: Document,
    /// None removes the file.
    after: Option<Vec<u8>>,
    parts: Vec<Part>,
}

#[derive(Serialize, JsonSchema)]
pub struct Changed {
    pub target: String,
    /// The lines that go and come, with secrets redacted.
    pub diff: String,
}

/// Plans changes for one workspace, and leaves any other's entries alone.
pub struct Installer<'a> {
    workspace: &'a Workspace,
    /// The program, `-C` and the workspace.
    words: Vec<String>,
    pub changes: Vec<Change>,
}

impl<'a> Installer<'a> {
    pub fn new(workspace: &'a Workspace) -> Result<Self> {
        Ok(Installer { workspace, words: own_words(workspace)?, changes: Vec::new() })
    }

    /// The planned change to a target; at first, one that changes nothing.
    fn change_of(&mut self, target: &Path) -> Result<&mut Change> {
        let known = self.changes.iter().position(|change| change.document.path == target);
        if known.is_none() {
            let document = if target == CRONTAB {
                Document::of(target, Some(cron::read()?))?
            } else {
                Document::read(target)?
            };
            self.changes.push(Change {
                after: document.bytes.clone(),
                document,
                parts: Vec::new(),
            });
        }
        let last = self.changes.len() - 1;
        Ok(&mut self.changes[known.unwrap_or(last)])
    }

    fn edit(
        &mut self,
        target: &Path,
        part: Part,
        edit: impl FnOnce(&str) -> Result<String>,
    ) -> Result<()> {
        let change = self.change_of(target)?;
        let current = Document::of(target, change.after.clone())?;
        let edited = edit(&current.text)?;
        if edited != current.text {
            change.after = Some(current.encode(&edited));
            change.parts.push(part);
        }
        Ok(())
    }

    pub fn add_hook(
        &mut self,
        client: Client,
        project: Option<&Path>,
        prompt_cards: Option<usize>,
    ) -> Result<()> {
        let cards = prompt_cards.map_or(String::new(), |cards| format!(" --prompt-cards {cards}"));
        let (file, command, workspace) = (
            client.hooks_file(project),
            format!("{} hook --client {client}{cards}", Shell::of_hooks(client).line(&self.words)),
            self.workspace,
        );
        let mut events = if client == Client::Gemini {
            vec!["SessionStart"]
        } else {
            vec!["SessionStart", "SubagentStart"]
        };
        if prompt_cards.unwrap_or(workspace.settings.hook.prompt_cards) > 0 {
            events.push(if client == Client::Gemini { "BeforeAgent" } else { "UserPromptSubmit" });
        }
        self.edit(&file, Part::Hook, |source| {
            edit::set_hooks(
                &file,
                source,
                &|line| line_runs(line, "hook", workspace),
                &events,
                &command,
            )
        })
    }

    pub fn add_proxy(
        &mut self,
        server: &Server,
        level: Option<Level>,
        may_be_shared: bool,
    ) -> Result<()> {
        let (workspace, before) = (self.workspace, server.proxy());
        let refuse = |why: &str| {
            workspace.warn(format!(
                "{}: `{}` {why}, so it was left as it is",
                abbreviated(&server.file),
                server.name
            ));
            Ok(())
        };
        let Some(command) = server.command() else {
            return refuse("is a remote server, and the proxy serves only stdio");
        };
        if !may_be_shared && server.client.servers_file(None).as_ref() != Some(&server.file) {
            return refuse(
                "is in a file that others may share, where this machine's paths would not work (--project allows it)",
            );
        }
        if before.as_ref().is_some_and(|proxy| !runs(proxy, "proxy", workspace)) {
            return refuse("is already behind another workspace's proxy");
        }
        if command.len() == 1 && command[0].contains(' ') && !Path::new(&command[0]).exists() {
            return refuse("has its arguments in `command`, and not in `args`");
        }
        let mut words = self.words.clone();
        words.extend(["proxy".into(), format!("--server={}", server.catalog_name(workspace))]);
        words
            .extend(level.map(|level| format!("--level={level}")).into_iter().chain(["--".into()]));
        // Codex hides from a server every variable that its entry does not name.
        if server.client == Client::Codex {
            let home = std::env::var_os("CODEX_HOME").map(|_| "CODEX_HOME");
            let names: Vec<&str> = [SWITCH].into_iter().chain(home).collect();
            self.edit(&server.file, Part::Proxy(server.name.clone()), |source| {
                edit::pass_variables(&server.file, source, &server.keys, &names, true)
            })?;
        }
        if before.as_ref() == Some(&words) {
            return Ok(());
        }
        words.push(command[0].clone());
        let dropped = before.map_or(0, |proxy| proxy.len());
        self.edit(&server.file, Part::Proxy(server.name.clone()), |source| {
            edit::relaunch(&server.file, source, &server.keys, &words[0], dropped, &words[1..])
        })
    }

    pub fn add_cron(&mut self, time: NaiveTime) -> Result<()> {
        let (command, workspace) =
            (format!("{} run --quiet", Shell::Posix.line(&self.words)), self.workspace);
        self.edit(Path::new(CRONTAB), Part::Cron, |table| {
            Ok(cron::with_entry(
                table,
                &|line| line_runs(line, "run", workspace),
                Some((time, &command)),
            ))
        })
    }

    /// Every file that an installation from this workspace has changed.
    pub fn installed_targets(&self) -> Result<Vec<PathBuf>> {
        Ok(self.ledger()?.records.into_iter().map(|record| record.target).collect())
    }

    /// Takes the chosen parts out of a file, or out of `crontab`.
    pub fn remove(&mut self, target: &Path, is_chosen: &dyn Fn(&Part) -> bool) -> Result<()> {
        let (workspace, ledger) = (self.workspace, self.ledger()?);
        // While nobody else has touched the file, our changes are undone to the byte.
        let change = self.change_of(target)?;
        for record in ledger.records.iter().rev().filter(|record| record.target == target) {
            let untouched = change.after.as_ref().filter(|bytes| key(&[bytes]) == record.written);
            let undo = record.undo.as_ref().filter(|_| record.parts.iter().all(is_chosen));
            if let (Some(bytes), Some(undo)) = (untouched, undo) {
                change.after = undo.apply(bytes);
            }
        }
        if target == CRONTAB {
            let is_ours = |line: &str| is_chosen(&Part::Cron) && line_runs(line, "run", workspace);
            return self
                .edit(target, Part::Cron, |table| Ok(cron::with_entry(table, &is_ours, None)));
        }
        let settings = parse_settings(target, &Document::of(target, change.after.clone())?.text)?;
        if is_chosen(&Part::Hook) && !super::is_toml(target) {
            self.edit(target, Part::Hook, |source| {
                edit::set_hooks(target, source, &|line| line_runs(line, "hook", workspace), &[], "")
            })?;
        }
        for (keys, launch) in launches(&settings, Vec::new()) {
            let part = Part::Proxy(keys.last().cloned().unwrap_or_default());
            let ours = proxy_words(&launch).filter(|&words| {
                words < launch.len() && is_chosen(&part) && runs(&launch, "proxy", workspace)
            });
            if let Some(words) = ours {
                self.edit(target, part, |source| {
                    let source = edit::pass_variables(target, source, &keys, &[SWITCH], false)?;
                    edit::relaunch(target, &source, &keys, &launch[words], words, &[])
                })?;
            }
        }
        Ok(())
    }

    fn ledger(&self) -> Result<Ledger> {
        Ok(Ledger::read(&self.workspace.state(LEDGER))?.unwrap_or_default())
    }

    /// Drops what would change nothing, and describes the rest.
    pub fn preview(&mut self) -> Vec<Changed> {
        self.changes.retain(|change| change.after != change.document.bytes);
        self.changes
            .iter()
            .map(|change| Changed {
                target: abbreviated(&change.document.path),
                diff: change.diff(),
            })
            .collect()
    }

    /// Changes each target. Of an installation, it notes how to undo that.
    pub fn apply(mut self, is_installation: bool) -> Result<Vec<Changed>> {
        let (workspace, mut ledger, mut changed) = (self.workspace, self.ledger()?, self.preview());
        for (Change { document, after, parts }, changed) in
            self.changes.into_iter().zip(&mut changed)
        {
            let target = document.path.clone();
            workspace.create_state()?;
            let folder = target.parent().filter(|_| target != Path::new(CRONTAB));
            if let Some(after) = after.as_ref().filter(|_| is_installation) {
                ledger.records.push(Record {
                    target: target.clone(),
                    parts,
                    undo: Some(Undo::between(document.bytes.as_deref(), after)),
                    made_folder: folder.is_some_and(|folder| !folder.exists()),
                    written: key(&[after]),
                });
                ledger.write(&workspace.state(LEDGER))?;
            }
            match after {
                _ if rehearsal::withholds(
                    if document.bytes.is_some() { "update" } else { "create" },
                    &changed.target,
                    &changed.diff,
                ) => {}
                Some(_) if target == *CRONTAB && document.bytes != Some(cron::read()?) => {
                    let message = "another program changed the crontab just now";
                    return Err(Error::new(Code::Locked, message, "Try again"));
                }
                Some(table) if target == *CRONTAB => cron::write(&table)?,
                Some(bytes) => document.save(&bytes)?,
                None => {
                    files::remove(&target)?;
                    let is_ours = ledger
                        .records
                        .iter()
                        .any(|record| record.target == target && record.made_folder);
                    folder.filter(|_| is_ours).into_iter().for_each(files::remove_if_empty);
                }
            }
        }
        Ok(changed)
    }
}

impl Change {
    /// Without context, and of a long line only the part that differs: the rest may hold secrets.
    fn diff(&self) -> String {
        let after = Document::of(&self.document.path, self.after.clone())
            .map(|document| document.text)
            .unwrap_or_default();
        let lines = |text: &str| -> String {
            let piece = |line: &str| {
                if line.len() > 200 {
                    line.trim_end().replace(",\"", ",\n\"").replace("{\"", "{\n\"") + "\n"
                } else {
                    format!("{line}\n")
                }
            };
            text.lines().map(piece).collect()
        };
        let (before, after) = (lines(&self.document.text), lines(&after));
        let diff = similar::TextDiff::from_lines(&before, &after);
        let changed =
            diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
        changed
            .map(|change| format!("{}{}\n", change.tag(), text::redact(change.value().trim_end())))
            .collect()
    }
}
