//! Puts toolhone into clients' settings and the crontab, and takes it out again.

use std::path::{Path, PathBuf};

use chrono::NaiveTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolhone_base::{Code, Error, Level, Result, key, warn};
use toolhone_workspace::places::abbreviated;
use toolhone_workspace::{Document, Folders, StateFile, dry_run, files};

use crate::clients::Client;
use crate::launch::{Shell, launches, line_runs, our_words, proxy_words, runs};
use crate::servers::Server;
use crate::settings_file::{is_toml, parse_settings};
use crate::undo::{Undo, diff};
use crate::{Program, cron, edit, remote};

const CRONTAB: &str = "crontab";

pub(crate) const SWITCH: &str = "TOOLHONE_DISABLE";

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

const LEDGER: StateFile<Ledger> =
    StateFile::new("installed.json", 2, "Delete the file; `uninstall` also works without it");

/// A change to one file, or to the crontab.
pub struct Change {
    document: Document,
    /// None removes the file.
    after: Option<Vec<u8>>,
    parts: Vec<Part>,
    /// What its diff must not show, though no pattern would know it.
    secrets: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Changed {
    pub target: String,
    /// The lines that go and come, with secrets redacted.
    pub diff: String,
}

/// Plans changes for one workspace, and leaves any other's entries alone.
pub struct Installer<'a> {
    folders: &'a Folders,
    /// The program, `-C` and the workspace.
    words: Vec<String>,
    program: Program,
    pub changes: Vec<Change>,
}

impl<'a> Installer<'a> {
    pub fn new(folders: &'a Folders) -> Result<Self> {
        let program = Program::running()?;
        Ok(Installer {
            folders,
            words: our_words(&program.path(), folders)?,
            program,
            changes: Vec::new(),
        })
    }

    /// The planned change to a target; at first, one that changes nothing.
    fn change_of(&mut self, target: &Path) -> Result<&mut Change> {
        let known = self.changes.iter().position(|change| change.document.path == target);
        if known.is_none() {
            let document = match target == CRONTAB {
                true => Document::of(target, Some(cron::read()?))?,
                false => Document::read(target)?,
            };
            self.changes.push(Change {
                after: document.bytes.clone(),
                document,
                parts: vec![],
                secrets: vec![],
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

    /// `prompt_cards` goes on the hook's command line. The settings may have a use for prompts without it.
    pub fn add_hook(
        &mut self,
        client: Client,
        project: Option<&Path>,
        prompt_cards: Option<usize>,
        settings: &toolhone_base::settings::Hook,
    ) -> Result<()> {
        let (Some(hooks), Some(file)) = (&client.hooks, client.hooks_file(project)) else {
            return Ok(());
        };
        let shell = if cfg!(windows) { hooks.shell_on_windows } else { Shell::Posix };
        let cards = prompt_cards.map_or(String::new(), |cards| format!(" --prompt-cards {cards}"));
        let command = format!("{} hook --client {client}{cards}", shell.line(&self.words));
        let mut events = hooks.session_events.to_vec();
        events.extend(
            (settings.hints || prompt_cards.unwrap_or(settings.prompt_cards) > 0)
                .then_some(hooks.prompt_event),
        );
        self.set_hooks(&file, &events, &command)
    }

    fn set_hooks(&mut self, file: &Path, events: &[&str], command: &str) -> Result<()> {
        let folders = self.folders;
        let is_ours = |line: &str| line_runs(line, "hook", folders);
        self.edit(file, Part::Hook, |source| {
            edit::set_hooks(file, source, &is_ours, events, command)
        })
    }

    pub fn add_proxy(
        &mut self,
        server: &Server,
        catalog_name: &str,
        level: Option<Level>,
        may_be_shared: bool,
    ) -> Result<()> {
        let (folders, before, Server { name, file, keys, .. }) =
            (self.folders, server.proxy(), server);
        let refuse = |why: &str| {
            warn!("{}: `{name}` {why}, so it was left as it is", abbreviated(file));
            Ok(())
        };
        if !may_be_shared && server.client.servers_file(None).as_ref() != Some(&server.file) {
            return refuse(
                "is in a file that others may share, where this machine's paths would not work (--project allows it)",
            );
        }
        if before.as_ref().is_some_and(|proxy| !runs(proxy, "proxy", folders)) {
            return refuse("is already behind another workspace's proxy");
        }
        let mut words = self.words.clone();
        words.extend(["proxy".into(), format!("--server={catalog_name}")]);
        words.extend(level.map(|level| format!("--level={level}")));
        let Some(command) = server.command() else {
            return match (
                server.address(),
                server.address().and_then(|_| server.obstacle_to_proxy()),
            ) {
                (None, _) => refuse("has no command and no address"),
                (_, Some(obstacle)) => refuse(obstacle),
                (Some(url), None) => self.add_remote_proxy(server, url, words),
            };
        };
        if command.len() == 1 && command[0].contains(' ') && !Path::new(&command[0]).exists() {
            return refuse("has its arguments in `command`, and not in `args`");
        }
        words.push("--".into());
        let part = Part::Proxy(name.clone());
        let passed = (server.client.servers.variables_to_pass)();
        self.edit(file, part.clone(), |source| {
            edit::pass_variables(file, source, keys, &passed, true)
        })?;
        if before.as_ref() == Some(&words) {
            return Ok(());
        }
        words.push(command[0].clone());
        let dropped = before.map_or(0, |proxy| proxy.len());
        self.edit(file, part, |source| {
            edit::relaunch(file, source, keys, &words[0], dropped, &words[1..])
        })
    }

    fn add_remote_proxy(
        &mut self,
        server: &Server,
        url: &str,
        mut words: Vec<String>,
    ) -> Result<()> {
        let Server { name, file, keys, front, .. } = server;
        words.extend(server.proxy_arguments(url));
        self.change_of(file)?.secrets.extend(server.secrets());
        self.edit(file, Part::Proxy(name.clone()), |source| match front {
            Some(before) if *before == words => Ok(source.into()),
            Some(before) => {
                edit::relaunch(file, source, keys, &words[0], before.len() - 1, &words[1..])
            }
            None => server.behind_proxy(source, url, &words),
        })
    }

    pub fn add_cron(&mut self, time: NaiveTime) -> Result<()> {
        self.set_cron(Some((time, &format!("{} run --quiet", Shell::Posix.line(&self.words)))))
    }

    fn set_cron(&mut self, entry: Option<(NaiveTime, &str)>) -> Result<()> {
        let folders = self.folders;
        let is_ours = |line: &str| line_runs(line, "run", folders);
        self.edit(Path::new(CRONTAB), Part::Cron, |table| {
            Ok(cron::with_entry(table, &is_ours, entry))
        })
    }

    /// Every file that an installation from this workspace has changed.
    pub fn installed_targets(&self) -> Result<Vec<PathBuf>> {
        Ok(LEDGER
            .read_or_default(self.folders)?
            .records
            .into_iter()
            .map(|record| record.target)
            .collect())
    }

    /// Takes the chosen parts out of a file, or out of `crontab`.
    pub fn remove(&mut self, target: &Path, is_chosen: &dyn Fn(&Part) -> bool) -> Result<()> {
        let (folders, ledger) = (self.folders, LEDGER.read_or_default(self.folders)?);
        // While nobody else has touched the file, our changes are undone to the byte.
        let change = self.change_of(target)?;
        let entries =
            parse_settings(target, &change.document.text).ok().filter(|_| target != CRONTAB);
        for (keys, _) in launches(entries.as_ref().unwrap_or_default(), Vec::new()) {
            let entry = keys.iter().fold(entries.as_ref().unwrap_or_default(), |it, key| &it[key]);
            change.secrets.extend(remote::secrets_of_front(entry));
        }
        for record in ledger.records.iter().rev().filter(|record| record.target == target) {
            let untouched = change.after.as_ref().filter(|bytes| key(&[bytes]) == record.written);
            let undo = record.undo.as_ref().filter(|_| record.parts.iter().all(is_chosen));
            if let (Some(bytes), Some(undo)) = (untouched, undo) {
                change.after = undo.apply(bytes);
            }
        }
        if target == CRONTAB {
            return if is_chosen(&Part::Cron) { self.set_cron(None) } else { Ok(()) };
        }
        let settings = parse_settings(target, &Document::of(target, change.after.clone())?.text)?;
        if is_chosen(&Part::Hook) && !is_toml(target) {
            self.set_hooks(target, &[], "")?;
        }
        for (keys, launch) in launches(&settings, Vec::new()) {
            let part = Part::Proxy(keys.last().cloned().unwrap_or_default());
            let entry = keys.iter().fold(&settings, |value, key| &value[key]);
            if remote::front(entry).is_some() && is_chosen(&part) && runs(&launch, "proxy", folders)
            {
                self.edit(target, part, |source| {
                    remote::without_proxy(target, source, &keys, entry)
                })?;
                continue;
            }
            let ours = proxy_words(&launch).filter(|&words| {
                words < launch.len() && is_chosen(&part) && runs(&launch, "proxy", folders)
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

    /// Drops what would change nothing, and describes the rest.
    pub fn preview(&mut self) -> Vec<Changed> {
        self.changes.retain(|change| change.after != change.document.bytes);
        let changed = |it: &Change| Changed {
            target: abbreviated(&it.document.path),
            diff: it.secrets.iter().fold(diff(&it.document, it.after.clone()), |diff, secret| {
                diff.replace(secret, "[redacted]")
            }),
        };
        self.changes.iter().map(changed).collect()
    }

    /// Changes each target. Of an installation, it notes how to undo that.
    pub fn apply(mut self, is_installation: bool) -> Result<Vec<Changed>> {
        if is_installation {
            self.program.settle()?;
        }
        let (folders, mut ledger, mut changed) =
            (self.folders, LEDGER.read_or_default(self.folders)?, self.preview());
        for (Change { document, after, parts, .. }, changed) in
            self.changes.into_iter().zip(&mut changed)
        {
            let target = document.path.clone();
            folders.create_state()?;
            let folder = target.parent().filter(|_| target != Path::new(CRONTAB));
            if let Some(after) = after.as_ref().filter(|_| is_installation) {
                ledger.records.push(Record {
                    target: target.clone(),
                    parts,
                    undo: Some(Undo::between(document.bytes.as_deref(), after)),
                    made_folder: folder.is_some_and(|folder| !folder.exists()),
                    written: key(&[after]),
                });
                LEDGER.write(folders, &ledger)?;
            }
            let action = if document.bytes.is_some() { "update" } else { "create" };
            match after {
                _ if dry_run::withholds(action, &changed.target, &changed.diff) => {}
                Some(_) if target == *CRONTAB && document.bytes != Some(cron::read()?) => {
                    let message = "another program changed the crontab just now";
                    return Err(Error::new(Code::Locked, message, "Try again"));
                }
                Some(table) if target == *CRONTAB => cron::write(&table)?,
                Some(bytes) => document.save(&bytes)?,
                None => {
                    files::remove(&target)?;
                    let is_ours =
                        ledger.records.iter().any(|it| it.target == target && it.made_folder);
                    folder.filter(|_| is_ours).into_iter().for_each(files::remove_if_empty);
                }
            }
        }
        Ok(changed)
    }
}
