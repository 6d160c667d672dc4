//! Reads what is new in the logs into the store.

mod exclusions;
mod finding;
mod names;
mod reading;
mod repeats;
mod spans;
mod summary;
mod undated;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use itertools::Itertools;
use reading::{Amendment, Format1, Log, Reader};
use serde_json::json;
use summary::{NAMED, advice_on_unknown};
use toolhone_base::settings::{Scavenge, Settings};
use toolhone_base::{Code, Error, Result, time, warn};
use toolhone_core::text;
use toolhone_loader::journal;
use toolhone_logs::{Options, READERS_VERSION};
use toolhone_store::{Cursor, Progress, Store};
use toolhone_workspace::{Folders, files};

pub use exclusions::{Exclusions, Traces};
pub use spans::HELD;
pub use summary::Scavenged;

/// Also gives the number of stored events that went because they are forgotten or excluded.
pub fn scavenge(
    folders: &Folders,
    settings: &Settings,
    now: DateTime<Utc>,
    store: &mut Store,
    paths: &[PathBuf],
) -> Result<(Scavenged, usize)> {
    let logs = finding::find(folders, &settings.scavenge, paths)?;
    let mut exclusions = Exclusions::of(folders, &settings.scavenge, now)?;
    exclusions.expire(store)?;
    let mut removed = 0;
    if store.progress().exclusions != exclusions.digest() {
        removed = exclusions.enforce(store)?;
    }
    let mut progress = progress_under_present_rules(settings, store.progress(), &exclusions);
    let is_changed = |log: &Log| {
        log.input.stamp.is_none()
            || log.cursor(&progress).map(|cursor| cursor.stamp) != log.input.stamp
    };
    let changed: Vec<&Log> = logs.iter().filter(|log| is_changed(log)).collect();
    let before = store.totals().calls_ending(|_| true);
    let mut result = Scavenged::default();
    let is_upgrade = store.progress().generation > 0 && store.progress().readers == 0;
    let options = Options {
        generation: progress.generation,
        is_upgrade,
        servers_in: finding::servers_in,
        ..Options::new(settings, now)
    };
    let staging = store.staging()?;
    let may_have_forgotten = options.is_upgrade && exclusions.has_cutoff();
    let format_1 = may_have_forgotten.then(|| left_by_format_1(store)).transpose()?;
    let spans = toolhone_logs::Spans::new(&folders.state(""));
    let reader = Reader {
        spans: &spans,
        options,
        progress: &progress,
        exclusions: &exclusions,
        amendments: &[],
        format_1: format_1.as_ref(),
    };
    let (mut readings, mut staged) = reader.read_all(&changed, &staging)?;
    let (amendments, ledger) = repeats::amendments(folders, store.progress(), &changed, &readings);
    if amendments.iter().any(|amendment| *amendment != Amendment::default()) {
        (readings, staged) =
            Reader { amendments: &amendments, ..reader }.read_all(&changed, &staging)?;
    }
    let traces = readings.iter_mut().map(|reading| std::mem::take(&mut reading.traces));
    let joined = spans::join(spans, folders, options, &exclusions, &staging)?;
    staged.extend(joined.staged);
    let has_learnt = exclusions.learn(traces.chain(joined.found))?;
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
            Ok((notes, _)) if notes.is_newer => warn!(
                "{}: a newer toolhone wrote some of its lines, so the file is kept. Upgrade to read them",
                log.name
            ),
            Ok((notes, read)) => {
                formats.insert(&log.name, (notes.format, notes.is_unknown));
                let cursor = |stamp| Cursor {
                    stamp,
                    read,
                    lines: notes.lines,
                    format: notes.format.map(|format| format.into_str().into()),
                    is_unknown: notes.is_unknown,
                    correctable: notes.correctable.zip(amendment.written.or(log.changed())),
                };
                let is_veiled =
                    reading.is_covered || progress.cursors.contains_key(&log.veiled_name());
                let name = if is_veiled { log.veiled_name() } else { log.name.clone() };
                progress.cursors.remove(&log.name);
                progress.cursors.extend(log.input.stamp.map(|stamp| (name, cursor(stamp))));
                if log.input.path.starts_with(folders.state(""))
                    && (notes.is_unknown || notes.skipped.is_some())
                {
                    let damage = format!("{}: the journal is damaged", log.name);
                    folders.set_aside(&log.input.path, &damage, "its whole lines were read");
                }
                result.note(&log.name, notes);
            }
            Err(cause) => {
                warn!(
                    "{}: cannot read: {cause}. Mend or remove the file; it is tried again on the next run",
                    log.name
                );
                result.unreadable_files.push(log.name.clone());
            }
        }
    }
    let mut named_is_readable = None;
    for log in logs.iter().filter(|log| !log.input.path.starts_with(folders.state(""))) {
        let known = formats.get(&log.name).copied().or_else(|| {
            log.cursor(&progress).map(|cursor| {
                (cursor.format.as_ref().and_then(|it| it.parse().ok()), cursor.is_unknown)
            })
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
    let present: BTreeSet<String> =
        logs.iter().flat_map(|log| [log.name.clone(), log.veiled_name()]).collect();
    progress.cursors.retain(|name, _| present.contains(name) || folders.root.join(name).exists());
    if named_is_readable == Some(false) && result.formats.is_empty() {
        let names: Vec<&String> =
            result.unknown_files.iter().chain(&result.unreadable_files).collect();
        let message = format!("nothing readable in {}", text::series(&names, NAMED));
        return Err(Error::new(Code::NothingReadable, message, advice_on_unknown(&names)));
    }
    ledger.map(|ledger| ledger.write(folders)).transpose()?;
    store.commit(&staging, staged, &ranks, progress)?;
    drop(staging);
    spans::hold(folders, joined.held, now)?;
    if has_learnt {
        removed += exclusions.enforce(store)?;
        exclusions.prune_journal()?;
    }
    fold_journal(folders, now, &logs, store.progress())?;
    result.new_calls = store.totals().calls_ending(|_| true).saturating_sub(before);
    let unknown = formats.iter().filter(|(_, (_, is_unknown))| *is_unknown).map(|(name, _)| *name);
    result.warn(&unknown.collect_vec());
    if result.files == 0 && store.totals().sessions == 0 && !settings.scavenge.clients {
        let folder = folders.show(&folders.metrics);
        warn!(
            "{folder}/: no logs found. Put usage records there, or name a folder of transcripts: toolhone run ~/.claude/projects"
        );
    }
    Ok((result, removed))
}

fn left_by_format_1(store: &Store) -> Result<Format1> {
    let mut undated = foldhash::HashSet::default();
    store.parts(..).scan(|event| undated.extend(event.undated.then_some(event.id)))?;
    Ok(Format1 { progress: store.progress().clone(), undated })
}

/// Cursors hold only for the readers and settings under which they were made.
fn progress_under_present_rules(
    settings: &Settings,
    progress: &Progress,
    exclusions: &Exclusions<'_>,
) -> Progress {
    let Scavenge { outcomes, decisions, mappings, retain_days, .. } = &settings.scavenge;
    let tokenizer = settings.compress.tokenizer;
    let rules = json!([READERS_VERSION, outcomes, decisions, mappings, retain_days, tokenizer]);
    let (rules, exclusions) = (text::digest(&rules.to_string()), exclusions.digest());
    match (&progress.rules, &progress.exclusions) == (&rules, &exclusions) {
        true => progress.clone(),
        false => Progress {
            rules,
            exclusions,
            generation: progress.generation + 1,
            readers: READERS_VERSION,
            cursors: BTreeMap::new(),
        },
    }
}

/// Deletes journal files that are wholly in the store and too old to be written again.
fn fold_journal(
    folders: &Folders,
    now: DateTime<Utc>,
    logs: &[Log],
    progress: &Progress,
) -> Result<()> {
    let folder = folders.state(journal::FOLDER);
    let yesterday = time::date(now.timestamp_millis() - time::DAY_MS).to_string();
    let is_old = |path: &Path| {
        path.parent() == Some(&folder)
            && path.file_name().is_some_and(|name| *name.to_string_lossy() < *yesterday)
    };
    // The service may have added to a file since it was read.
    let _turn = journal::take_turn(folders)?;
    let is_stored = |log: &Log| {
        let stamp = fs::metadata(&log.input.path).map(|it| files::stamp(it.len(), it.modified()));
        log.cursor(progress).is_some_and(|cursor| Some(cursor.stamp) == stamp.ok())
    };
    logs.iter()
        .filter(|log| is_old(&log.input.path) && is_stored(log))
        .try_for_each(|log| files::remove(&log.input.path))?;
    journal::prune_sessions(folders, now.into())
}
