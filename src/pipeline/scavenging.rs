//! Reads what is new in the logs into the store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::exclusions::Exclusions;
use super::forgetting;
use super::reading::{Format1, Log, Reader};
use super::repeats::{self, Amendment};
use super::scavenged::{NAMED, Scavenged, advice_on_unknown};
use crate::catalog::Catalog;
use crate::clients::Client;
use crate::error::{Code, Error, Result};
use crate::loader::journal;
use crate::model::time;
use crate::scavenger::{self, Input, Options};
use crate::store::{Cursor, Progress, Store};
use crate::text;
use crate::workspace::{Workspace, files};

/// Also gives the number of stored events that went because they are forgotten or excluded.
pub fn scavenge(
    workspace: &Workspace,
    store: &mut Store,
    catalog: &Catalog,
    paths: &[PathBuf],
) -> Result<(Scavenged, usize)> {
    let logs = find(workspace, paths)?;
    let mut exclusions = Exclusions::of(workspace)?;
    exclusions.expire(store, workspace)?;
    let mut removed = 0;
    if store.progress().exclusions != exclusions.digest() {
        removed = exclusions.enforce(store, workspace)?;
    }
    let mut progress = progress_under_present_rules(workspace, store.progress(), &exclusions);
    let is_changed = |log: &Log| {
        log.input.stamp.is_none()
            || log.cursor(&progress).map(|cursor| cursor.stamp) != log.input.stamp
    };
    let changed: Vec<&Log> = logs.iter().filter(|log| is_changed(log)).collect();
    let before = store.totals().calls_ending(|_| true);
    let mut result = Scavenged::default();
    let options = Options {
        tokenizer: workspace.settings.compress.tokenizer,
        settings: &workspace.settings.scavenge,
        generation: progress.generation,
        now: workspace.now.timestamp_millis(),
        changed: 0,
        is_upgrade: store.progress().generation > 0 && store.progress().readers == 0,
    };
    let staging = store.staging()?;
    let may_have_forgotten = options.is_upgrade && exclusions.has_cutoff();
    let format_1 = may_have_forgotten.then(|| left_by_format_1(store)).transpose()?;
    let reader = Reader {
        options,
        progress: &progress,
        exclusions: &exclusions,
        amendments: &[],
        format_1: format_1.as_ref(),
    };
    let (mut readings, mut staged) = reader.read_all(&changed, &staging)?;
    let (amendments, ledger) =
        repeats::amendments(workspace, store.progress(), &changed, &readings);
    if amendments.iter().any(|amendment| *amendment != Amendment::default()) {
        (readings, staged) =
            Reader { amendments: &amendments, ..reader }.read_all(&changed, &staging)?;
    }
    let traces = readings.iter_mut().map(|reading| std::mem::take(&mut reading.traces));
    let has_learnt = exclusions.learn(workspace, traces)?;
    // Where a fork copies its parent's events, the log that ends first is the parent.
    let mut order: Vec<(i64, usize)> = readings
        .iter()
        .map(|reading| reading.notes.as_ref().map_or(0, |(notes, _)| notes.newest))
        .zip(0..)
        .collect();
    order.sort_unstable();
    let mut ranks = vec![0; changed.len()];
    order.iter().zip(0..).for_each(|(&(_, index), rank)| ranks[index] = rank);
    let mut formats = BTreeMap::new();
    for ((log, reading), amendment) in changed.iter().zip(readings).zip(amendments) {
        match reading.notes {
            Ok((notes, _)) if notes.is_newer => workspace.warn(format!(
                "{}: a newer toolhone wrote some of its lines, so the file is kept. Upgrade to read them",
                log.name
            )),
            Ok((notes, read)) => {
                formats.insert(&log.name, (notes.format, notes.is_unknown));
                let cursor = |stamp| Cursor {
                    stamp,
                    read,
                    lines: notes.lines,
                    format: notes.format,
                    is_unknown: notes.is_unknown,
                    correctable: notes.correctable.zip(amendment.written.or(log.changed())),
                };
                let is_veiled = reading.is_covered || progress.cursors.contains_key(&log.veiled_name());
                let name = if is_veiled { log.veiled_name() } else { log.name.clone() };
                progress.cursors.remove(&log.name);
                progress.cursors.extend(log.input.stamp.map(|stamp| (name, cursor(stamp))));
                if log.input.path.starts_with(workspace.state(""))
                    && (notes.is_unknown || notes.skipped.is_some())
                {
                    let damage = format!("{}: the journal is damaged", log.name);
                    workspace.set_aside(&log.input.path, &damage, "its whole lines were read");
                }
                result.note(workspace, &log.name, notes);
            }
            Err(cause) => {
                workspace.warn(format!("{}: cannot read: {cause}. Mend or remove the file; it is tried again on the next run", log.name));
                result.unreadable_files.push(log.name.clone());
            }
        }
    }
    let mut named_is_readable = None;
    for log in logs.iter().filter(|log| !log.input.path.starts_with(workspace.state(""))) {
        let known = formats
            .get(&log.name)
            .copied()
            .or_else(|| log.cursor(&progress).map(|cursor| (cursor.format, cursor.is_unknown)));
        let (format, is_unknown) = known.unwrap_or_default();
        format.into_iter().for_each(|format| *result.formats.entry(format).or_default() += 1);
        result.unknown_files.extend(is_unknown.then(|| log.name.clone()));
        result.files += 1;
        result.files_read += usize::from(formats.contains_key(&log.name));
        if log.is_named && (format.is_some() || is_unknown || known.is_none()) {
            named_is_readable = named_is_readable.max(Some(format.is_some()));
        }
    }
    let present: BTreeSet<String> =
        logs.iter().flat_map(|log| [log.name.clone(), log.veiled_name()]).collect();
    progress.cursors.retain(|name, _| present.contains(name) || workspace.root.join(name).exists());
    if named_is_readable == Some(false) && result.formats.is_empty() {
        let names: Vec<&String> =
            result.unknown_files.iter().chain(&result.unreadable_files).collect();
        let message = format!("nothing readable in {}", text::series(&names, NAMED));
        return Err(Error::new(Code::NothingReadable, message, advice_on_unknown(&names)));
    }
    ledger.map(|ledger| ledger.write(workspace)).transpose()?;
    store.commit(&staging, staged, &ranks, progress)?;
    drop(staging);
    if has_learnt {
        removed += exclusions.enforce(store, workspace)?;
        forgetting::prune_journal(workspace, &exclusions)?;
    }
    fold_journal(workspace, &logs, store.progress())?;
    result.total(workspace, store, catalog);
    result.new_calls = result.calls.saturating_sub(before);
    result.warn(
        workspace,
        &formats
            .iter()
            .filter(|(_, (_, is_unknown))| *is_unknown)
            .map(|(name, _)| *name)
            .collect::<Vec<_>>(),
    );
    Ok((result, removed))
}

fn left_by_format_1(store: &Store) -> Result<Format1> {
    let mut undated = foldhash::HashSet::default();
    store.scan(.., |event| undated.extend(event.undated.then_some(event.id)))?;
    Ok(Format1 { progress: store.progress().clone(), undated })
}

fn find(workspace: &Workspace, paths: &[PathBuf]) -> Result<Vec<Log>> {
    let own = [workspace.metrics_folder(), workspace.state(journal::FOLDER)]
        .into_iter()
        .filter(|path| path.exists());
    let configured =
        workspace.settings.scavenge.sources.iter().map(|source| workspace.resolve(source)).filter(
            |source| {
                if !source.exists() {
                    workspace.warn(format!(
                    "{}: this source does not exist. Correct `scavenge.sources` in toolhone.toml",
                    source.display()
                ));
                }
                source.exists()
            },
        );
    let of_clients: Vec<(Client, PathBuf)> = (Client::WITH_HOOKS.into_iter())
        .flat_map(|client| {
            client.real_transcripts().into_iter().map(move |folder| (client, folder))
        })
        .collect();
    let is_log = |input: &Input| {
        let mut within = of_clients
            .iter()
            .filter_map(|(client, folder)| Some((client, input.path.strip_prefix(folder).ok()?)));
        within.all(|(client, path)| client.is_transcript(path))
    };
    // Codex moves a session into a second folder, which need not have existed at `init`.
    let configured: Vec<PathBuf> = configured.collect();
    let is_read = |client: Client| {
        let mut real = configured.iter().flat_map(|source| source.canonicalize());
        workspace.settings.scavenge.clients
            || client.real_transcripts().first().is_some_and(|usual| real.any(|it| it == *usual))
    };
    let clients = of_clients.iter().filter(|(client, _)| is_read(*client));
    let configured = configured.iter().chain(clients.map(|(_, folder)| folder)).cloned();
    let (mut logs, mut roots) = (Vec::new(), BTreeSet::new());
    for (root, is_named) in paths
        .iter()
        .cloned()
        .map(|path| (path, true))
        .chain(own.chain(configured).map(|path| (path, false)))
    {
        if !roots.insert(root.canonicalize().unwrap_or(root.clone())) {
            continue;
        }
        let inputs = scavenger::find_logs(&root, &mut |warning| workspace.warn(warning))?;
        logs.extend(
            inputs.into_iter().filter(|input| root.is_file() || is_log(input)).map(|input| Log {
                name: workspace.show(&input.path),
                input,
                is_named,
            }),
        );
    }
    logs.sort_by(|a, b| a.name.cmp(&b.name));
    logs.dedup_by(|later, first| later.name == first.name);
    Ok(logs)
}

/// Cursors hold only for the readers and settings under which they were made.
fn progress_under_present_rules(
    workspace: &Workspace,
    progress: &Progress,
    exclusions: &Exclusions,
) -> Progress {
    let settings = &workspace.settings.scavenge;
    let rules = serde_json::json!([
        scavenger::READERS_VERSION,
        settings.outcomes,
        settings.decisions,
        settings.mappings,
        settings.retain_days,
        workspace.settings.compress.tokenizer
    ]);
    let (rules, exclusions) = (text::digest(&rules.to_string()), exclusions.digest());
    match (&progress.rules, &progress.exclusions) == (&rules, &exclusions) {
        true => progress.clone(),
        false => Progress {
            rules,
            exclusions,
            generation: progress.generation + 1,
            readers: scavenger::READERS_VERSION,
            cursors: BTreeMap::new(),
        },
    }
}

/// Deletes journal files that are wholly in the store and too old to be written again.
fn fold_journal(workspace: &Workspace, logs: &[Log], progress: &Progress) -> Result<()> {
    let folder = workspace.state(journal::FOLDER);
    let yesterday = time::date(workspace.now.timestamp_millis() - time::DAY_MS).to_string();
    let is_old = |path: &Path| {
        path.parent() == Some(&folder)
            && path.file_name().is_some_and(|name| *name.to_string_lossy() < *yesterday)
    };
    let is_stored = |log: &Log| {
        log.cursor(progress).is_some_and(|cursor| Some(cursor.stamp) == log.input.stamp)
    };
    logs.iter()
        .filter(|log| is_old(&log.input.path) && is_stored(log))
        .try_for_each(|log| files::remove(&log.input.path))?;
    journal::prune_sessions(workspace)
}
