//! Reads what is new in the logs into the store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::{ProgressBar, ProgressStyle};

use super::forgetting::Exclusions;
use super::scavenged::{NAMED, Scavenged};
use crate::catalog::Catalog;
use crate::clients::Client;
use crate::error::{Code, Error, Result};
use crate::loader::journal;
use crate::model::time;
use crate::scavenger::{self, Input, Notes, Options};
use crate::store::{Cursor, Progress, Staged, Staging, Store};
use crate::text::{self};
use crate::workspace::{Workspace, files};

struct Log {
    input: Input,
    name: String,
    /// A person named it or its folder on the command line.
    is_named: bool,
}

/// What reading a log gave, by its position.
type Reading = (usize, std::io::Result<(Notes, scavenger::Fingerprint)>);

pub fn scavenge(
    workspace: &Workspace,
    store: &mut Store,
    catalog: &Catalog,
    paths: &[PathBuf],
) -> Result<Scavenged> {
    let logs = find(workspace, paths)?;
    let exclusions = Exclusions::of(workspace)?;
    exclusions.enforce(store, workspace)?;
    let mut progress = progress_under_present_rules(workspace, store.progress(), &exclusions);
    let is_changed = |log: &Log| {
        log.input.stamp.is_none()
            || progress.cursors.get(&log.name).map(|cursor| cursor.stamp) != log.input.stamp
    };
    let changed: Vec<&Log> = logs.iter().filter(|log| is_changed(log)).collect();
    let before = store.totals().calls_ending(|_| true);
    let mut result = Scavenged::default();

    let staging = store.staging()?;
    let (readings, staged) = read_all(workspace, &changed, &progress, &exclusions, &staging)?;
    // Where a fork copies its parent's events, the log that ends first is the parent.
    let mut order: Vec<(i64, usize)> = readings
        .iter()
        .map(|(index, reading)| (reading.as_ref().map_or(0, |(notes, _)| notes.newest), *index))
        .collect();
    order.sort_unstable();
    let mut ranks = vec![0; changed.len()];
    order.iter().zip(0..).for_each(|(&(_, index), rank)| ranks[index] = rank);
    let mut formats = BTreeMap::new();
    for (index, reading) in readings {
        let log = changed[index];
        match reading {
            Ok((notes, read)) => {
                formats.insert(&log.name, (notes.format, notes.is_unknown));
                let cursor = |stamp| Cursor {
                    stamp,
                    read,
                    lines: notes.lines,
                    format: notes.format,
                    is_unknown: notes.is_unknown,
                };
                progress
                    .cursors
                    .extend(log.input.stamp.map(|stamp| (log.name.clone(), cursor(stamp))));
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
        let known = formats.get(&log.name).copied().or_else(|| {
            progress.cursors.get(&log.name).map(|cursor| (cursor.format, cursor.is_unknown))
        });
        let (format, is_unknown) = known.unwrap_or_default();
        format.into_iter().for_each(|format| *result.formats.entry(format).or_default() += 1);
        result.unknown_files.extend(is_unknown.then(|| log.name.clone()));
        result.files += 1;
        result.files_read += usize::from(formats.contains_key(&log.name));
        if log.is_named && (format.is_some() || is_unknown || known.is_none()) {
            named_is_readable = named_is_readable.max(Some(format.is_some()));
        }
    }
    let present: BTreeSet<&String> = logs.iter().map(|log| &log.name).collect();
    progress.cursors.retain(|name, _| present.contains(name) || workspace.root.join(name).exists());
    if named_is_readable == Some(false) && result.formats.is_empty() {
        let names: Vec<&String> =
            result.unknown_files.iter().chain(&result.unreadable_files).collect();
        let message = format!("nothing readable in {}", text::series(&names, NAMED));
        return Err(Error::new(
            Code::NothingReadable,
            message,
            "Name a supported log, or describe this format under [[scavenge.mappings]] in toolhone.toml",
        ));
    }
    store.commit(&staging, staged, &ranks, progress)?;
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
    Ok(result)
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
    let clients = of_clients.iter().map(|(_, folder)| folder.clone());
    let configured = configured.chain(clients.filter(|_| workspace.settings.scavenge.clients));
    let mut logs = Vec::new();
    for (root, is_named) in paths
        .iter()
        .cloned()
        .map(|path| (path, true))
        .chain(own.chain(configured).map(|path| (path, false)))
    {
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
            cursors: BTreeMap::new(),
        },
    }
}

fn read_all(
    workspace: &Workspace,
    logs: &[&Log],
    progress: &Progress,
    exclusions: &Exclusions,
    staging: &Staging,
) -> Result<(Vec<Reading>, Vec<Staged>)> {
    let options = Options {
        tokenizer: workspace.settings.compress.tokenizer,
        settings: &workspace.settings.scavenge,
        generation: progress.generation,
        now: workspace.now.timestamp_millis(),
    };
    let size = |log: &Log| log.input.stamp.map_or(0, |(size, _)| size);
    let bytes: u64 = logs.iter().map(|log| size(log)).sum();
    // indicatif draws only on a terminal.
    let bar = if bytes > 0 { ProgressBar::new(bytes) } else { ProgressBar::hidden() };
    bar.set_style(
        ProgressStyle::with_template("Reading logs {wide_bar} {bytes}/{total_bytes}")
            .map_err(Error::internal)?,
    );
    let next = AtomicUsize::new(0);
    let by_thread = rayon::broadcast(|_| {
        let (mut writer, mut readings) = (staging.writer(), Vec::new());
        loop {
            writer.log = next.fetch_add(1, Ordering::Relaxed);
            let (index, Some(log)) = (writer.log, logs.get(writer.log)) else { break };
            let earlier = progress
                .cursors
                .get(&log.name)
                .filter(|cursor| cursor.format.is_some() && log.input.begins_with(cursor.read));
            let mut sink = |event: &crate::model::Event<'_>| {
                if !exclusions.cover(event) {
                    writer.push(event);
                }
            };
            let known_lines = earlier.map_or(0, |cursor| cursor.lines);
            readings.push((
                index,
                log.input.read(&bar, |text| {
                    scavenger::read_log(text, &log.name, known_lines, options, &mut sink)
                }),
            ));
            writer.end_log();
        }
        Ok((readings, writer.finish()?))
    });
    bar.finish_and_clear();
    let (readings, staged): (Vec<_>, Vec<_>) =
        by_thread.into_iter().collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let mut readings: Vec<Reading> = readings.into_iter().flatten().collect();
    readings.sort_by_key(|(index, _)| *index);
    Ok((readings, staged.into_iter().flatten().collect()))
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
        progress.cursors.get(&log.name).is_some_and(|cursor| Some(cursor.stamp) == log.input.stamp)
    };
    logs.iter()
        .filter(|log| is_old(&log.input.path) && is_stored(log))
        .try_for_each(|log| files::remove(&log.input.path))?;
    journal::prune_sessions(workspace)
}
