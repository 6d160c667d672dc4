//! OpenTelemetry traces. The spans of one may lie in any order, in several files, and on both sides
//! of a night. So a run gathers the spans of all its logs, and only then joins them.

pub(crate) mod frames;
mod held;
pub(crate) mod json;
mod piles;
pub(crate) mod protobuf;
mod request;
mod runs;
pub(crate) mod sent;
pub(crate) mod span;
pub(crate) mod toolset;
pub(crate) mod trace;
mod waiting;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use held::Newest;
use itertools::Itertools;
use piles::Piles;
use rayon::prelude::*;
use runs::{Run, runs};
use span::Span;
use toolhone_base::key;
use toolhone_base::time::DAY_MS;
use toolhone_core::event::{Event, What};
use toolhone_core::{ToolName, text};
use toolset::{ByKey, Toolsets};
use trace::Trace;

use crate::Options;
use crate::formats::Format;
use crate::output::Output;
use crate::transcript::Transcript;

pub use held::Held;

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The spans that a run has read so far.
pub struct Spans {
    folder: PathBuf,
    by_trace: Piles<Span>,
    pub(crate) toolsets: Toolsets,
    /// The names of their logs, by key.
    sources: Mutex<BTreeMap<u64, String>>,
}

/// For each service, list of definitions and day, when the list was first and last seen.
type Sightings = BTreeMap<(String, u64, i64), (i64, i64)>;

/// The traces that have something new, with the others of their sessions.
pub struct Joined {
    by_session: Piles<Run<'static>>,
    toolsets: ByKey,
    sources: BTreeMap<u64, String>,
    sightings: Sightings,
}

impl Spans {
    /// What memory cannot hold goes into nameless files in `folder`.
    pub fn new(folder: &Path) -> Spans {
        let (toolsets, sources) = Default::default();
        Spans { folder: folder.into(), by_trace: Piles::new(folder), toolsets, sources }
    }

    pub fn is_empty(&self) -> bool {
        locked(&self.sources).is_empty()
    }

    pub(crate) fn add(&self, span: Span, source: &str, line: u64) {
        let place = (key(&[source.as_bytes()]), line);
        locked(&self.sources).entry(place.0).or_insert_with(|| text::redact_name(source).into());
        let span = Span { place, is_held: false, ..span };
        self.by_trace.add(&span.trace, &span);
    }

    /// Joins them with what the last run held, and gives what this one holds. `may_hold` is asked
    /// about each trace's session and time.
    pub fn join(
        self,
        earlier: Held,
        now: i64,
        may_hold: impl Fn(&str, i64) -> bool + Sync,
    ) -> io::Result<(Joined, Held)> {
        earlier.spans.iter().for_each(|span| self.by_trace.add(&span.trace, span));
        let (mut toolsets, mut sources) = (earlier.toolsets, earlier.sources);
        toolsets.append(&mut self.toolsets.lock());
        sources.append(&mut locked(&self.sources));
        let by_session = Piles::new(&self.folder);
        let shared: Mutex<(Newest, Sightings)> = Mutex::default();
        self.by_trace.each().try_for_each(|pile| {
            for spans in whole_traces(pile?) {
                let mut is_held = true;
                for run in runs(&spans) {
                    by_session.add(run.session(), &run);
                    is_held &= may_hold(run.session(), run.spans[0].start.unwrap_or(now));
                }
                let (newest, sightings) = &mut *locked(&shared);
                for span in spans.iter().filter(|span| !span.is_held) {
                    let time = span.start.unwrap_or(now);
                    for &toolset in &span.toolsets {
                        let seen = sightings.entry((span.service.clone(), toolset, time / DAY_MS));
                        let (first, last) = seen.or_insert((time, time));
                        (*first, *last) = (time.min(*first), time.max(*last));
                    }
                }
                if is_held {
                    newest.add(spans, now);
                }
            }
            io::Result::Ok(())
        })?;
        let (newest, sightings) = std::mem::take(&mut *locked(&shared));
        let held = newest.held(&toolsets, &sources, now);
        Ok((Joined { by_session, toolsets, sources, sightings }, held))
    }
}

/// Each trace's spans, the earliest first. A sender that had no answer sends its batch again.
fn whole_traces(mut spans: Vec<Span>) -> impl Iterator<Item = Vec<Span>> {
    spans.sort_by(|a, b| {
        (&a.trace, &a.id, a.is_held, a.place).cmp(&(&b.trace, &b.id, b.is_held, b.place))
    });
    spans.dedup_by(|a, b| (&a.trace, &a.id) == (&b.trace, &b.id));
    let mut spans = spans.into_iter().peekable();
    std::iter::from_fn(move || {
        let trace = spans.peek()?.trace.clone();
        let of_trace = spans.peeking_take_while(|span| span.trace == trace);
        Some(of_trace.sorted_by_key(|span| (span.start.is_none(), span.start)).collect())
    })
}

impl Joined {
    /// Gives every event to `sink`, with the state that `begin` made for its share of the work.
    pub fn emit<State: Send>(
        self,
        options: Options<'_>,
        begin: impl Fn() -> State + Sync,
        sink: impl Fn(&mut State, &Event<'_>) + Sync,
    ) -> io::Result<Vec<State>> {
        let Joined { by_session, toolsets, sources, sightings } = self;
        let states = (0..rayon::current_num_threads()).map(|_| Mutex::new(begin())).collect_vec();
        let unused = Spans::new(Path::new(""));
        by_session.each().try_for_each(|pile| {
            let mut transcript = Transcript::default();
            let mut runs = pile?;
            runs.sort_by_cached_key(|it| {
                (it.session().to_owned(), it.spans[0].start, it.spans[0].trace.clone())
            });
            let has_news =
                |runs: &&[Run]| runs.iter().flat_map(|run| &*run.spans).any(|span| !span.is_held);
            for session in runs.chunk_by(|a, b| a.session() == b.session()).filter(has_news) {
                let mut waiting = None;
                for run in session {
                    let trace = Trace::new(run, &toolsets);
                    trace.write(&mut transcript, &mut waiting, &sources, options.is_upgrade);
                }
            }
            let mut state = locked(&states[rayon::current_thread_index().unwrap_or(0)]);
            let mut sink = |event: &Event<'_>| sink(&mut state, event);
            let mut output = Output::new("", options, &unused, &mut sink);
            output.notes.format = Some(Format::Otlp);
            transcript.emit(&mut output);
            io::Result::Ok(())
        })?;
        definitions(&sightings, &toolsets, |event| sink(&mut locked(&states[0]), event));
        let unlocked =
            |state: Mutex<State>| state.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(states.into_iter().map(unlocked).collect())
    }
}

/// A row for each day's first sighting of a definition, and one for its last.
fn definitions(sightings: &Sightings, toolsets: &ByKey, mut sink: impl FnMut(&Event<'_>)) {
    for ((client, toolset, day), &(first, last)) in sightings {
        let Some(toolset) = toolsets.get(toolset) else { continue };
        let described =
            toolset.tools.iter().filter(|it| !(it.description.is_empty() && it.schema.is_empty()));
        // The store keeps the highest revision of a row, and of equal ones the earliest.
        let ends = [("first", first, 0), ("last", last, last as u64)];
        for (tool, (end, time, revision)) in described.cartesian_product(ends) {
            let (description, schema, annotations) =
                (&*tool.description, &*tool.schema, &*tool.annotations);
            let witness = toolset.witness;
            let content =
                [client, &*tool.name, description, schema, annotations, witness.into_str()];
            let content = key(&content.map(str::as_bytes));
            sink(&Event {
                id: key(&[
                    b"definition",
                    &content.to_le_bytes(),
                    &day.to_le_bytes(),
                    end.as_bytes(),
                ]),
                revision,
                time,
                client,
                format: Format::Otlp.into_str(),
                name: ToolName::written(&tool.name),
                what: What::Definition { description, schema, annotations, witness: Some(witness) },
                ..Event::default()
            });
        }
    }
}
